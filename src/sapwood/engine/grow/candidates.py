"""Find each column's best test at one node, by the searches that grow trees."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import kernel
from sapwood.engine.compiler.structs import Struct, run, size
from sapwood.engine.grow.driver import grow_out, start_tree
from sapwood.engine.grow.limits import Limits
from sapwood.engine.grow.problem import loss_scale, make_problem
from sapwood.engine.grow.workspace import take_workspace
from sapwood.engine.inputs.ranking import Ranks
from sapwood.engine.inputs.targets import Targets
from sapwood.engine.node.selection import CANDIDATE, CandidateRecords, split_information
from sapwood.engine.node.state import Workspace, pending_of
from sapwood.engine.node.statistics import compute_statistics
from sapwood.engine.node.stopping import may_search
from sapwood.engine.split.merging import Significance, last_test
from sapwood.engine.split.per_column_scratch import per_column_of
from sapwood.engine.tree.arrays import TreeArrays

_ROUNDING = 1e-14  # of the node's impurity: a smaller gain is none


class Root(NamedTuple):
    """Some limits are measured against the root of the tree that a node belongs to."""

    weight: float
    unit: float  # the weight that counts as one row


class _Listing(Struct):
    """This is what `_search_columns` reads and writes."""

    workspace: Workspace
    found: CandidateRecords  # by column


@kernel
def _search_columns(listing: _Listing) -> None:
    """Search the root of a started tree once for each column, and write the figures in the engine's own units.

    C4.5 lists all its columns itself, so it is searched once.
    """
    workspace = listing.workspace
    problem, node, workspace.n_stacked = workspace.problem, workspace.node, 0
    pending = pending_of(workspace)
    compute_statistics(workspace, pending)
    if problem.relabel:
        run(problem.relabel, workspace)
    if problem.divides_rows:
        run(problem.search, workspace)
        return
    for column in range(size(listing.found) if may_search(workspace, 0) else 0):
        workspace.draw.order[0], workspace.group.penalty_factor[0] = column, 1.0
        run(problem.search, workspace)
        if pending.gain > -np.inf:
            candidate, factor = listing.found[column], workspace.group.penalty_factor[0]
            candidate.has_test, candidate.penalty_factor, candidate.split_information = True, factor, np.nan
            if pending.gain > _ROUNDING * node.loss * factor:
                candidate.gain = pending.gain / factor / node.weight * node.n_outputs
            if not problem.by_ranks:
                best = per_column_of(workspace).best
                candidate.split_information = split_information(node, best.information, best.n_branches)


class Merges(NamedTuple):
    """This is how CHAID merged one column's categories. A code is 0 for missing values, and else a bin or level + 1."""

    groups: list[list[int]]  # the codes of each group at the start
    steps: NDArray[Any]  # a `MERGE` record for each
    log_ways: float
    found: Significance  # of the groups that are left, if there are several


class Stumps:
    """One workspace grows the best test of any one column, among the rows with a weight, whatever it gains.

    The rows are those of a node below `root`, or else of a root. The table must be dense.
    """

    n_drawable = 1

    def __init__(
        self,
        ranks: Ranks,
        targets: Targets,
        weights: NDArray[np.float64],
        limits: Limits,
        root: Root | None = None,
        keeps_two: bool = True,
    ) -> None:
        """Lift the limits that would leave the node a leaf. CHAID's merging `keeps_two` groups, unless told not to."""
        n_drawable = len(ranks.n_levels) if limits.min_cases else min(self.n_drawable, len(ranks.n_levels))
        free: dict[str, Any] = {"max_leaves": None, "min_impurity_decrease": 0.0, "needs_gain": False, "oblique": None}
        plain = {"max_depth": 1, "max_columns": n_drawable, "is_random": False, "shuffle_columns": False}
        if limits.chaid:
            free |= {"needs_gain": not keeps_two, "chaid": limits.chaid._replace(alpha_split=1.0)}
        problem = make_problem(ranks, targets, replace(limits, **free, **plain), n_drawable)  # type: ignore[arg-type]
        problem.seeks_each, problem.has_usual_stages = True, False
        self._workspace, self._weights, self._root = take_workspace(problem), weights, root

    def _start(self) -> None:
        """Start a tree on the node's rows, with the limits that its root would set."""
        workspace, problem = self._workspace, self._workspace.problem
        start_tree(workspace, self._weights, 0)
        if self._root:
            workspace.weight = self._root.weight / workspace.weight_scale * problem.n_outputs
            workspace.node.min_weight = problem.min_weight_share_leaf * workspace.weight
            workspace.unit = self._root.unit / workspace.weight_scale

    def stump(self, column: int) -> TreeArrays:
        """Grow a tree of one test, on this column, or a leaf if it has none."""
        self._start()
        self._workspace.draw.order[0], self._workspace.group.penalty_factor[0] = column, 1.0
        return grow_out(self._workspace)

    @property
    def penalty_factor(self) -> float:
        """Return what the category penalty left of the last stump's gain."""
        return float(self._workspace.group.penalty_factor[0])

    def merges(self) -> Merges:
        """Return how CHAID came to the last stump, whose node must have been searched."""
        chaid, merging = self._workspace.chaid, self._workspace.chaid.merging
        groups: list[list[int]] = [[] for _ in range(merging.n_groups)]
        for code, group in zip(chaid.codes[: chaid.n_codes].tolist(), chaid.groups.tolist(), strict=False):
            groups[group].append(code)
        steps, log_ways = merging.merges[: merging.n_groups - merging.n_left].copy(), float(chaid.log_ways[0])
        return Merges(groups, steps, log_ways, last_test(merging, log_ways))


class _Search(Stumps):
    """This also finds the figures of all columns."""

    def __init__(self, ranks: Ranks, targets: Targets, weights: NDArray[np.float64], limits: Limits, root: Root | None):
        """Search the node, and leave each column's figures in `found`, with gains in units of impurity."""
        super().__init__(ranks, targets, weights, limits, root)
        self._start()
        self.found, self.least_gain = np.zeros(len(ranks.n_levels), CANDIDATE), -np.inf
        _search_columns(_Listing(workspace=self._workspace, found=self.found))
        if limits.min_cases:
            self.found, self.least_gain = self._workspace.c45.candidates, self._workspace.c45.least_gain
            self.found["penalty_factor"] = 1.0
        else:
            with np.errstate(over="ignore"):
                self.found["gain"][self.found["gain"] > 0] *= loss_scale(self._workspace.problem)


class Candidates:
    """These are the best tests of all columns at one node.

    `figures` has a `CANDIDATE` record for each column. A test with less than `least_gain` cannot win.
    """

    def __init__(self, first: _Search, unpenalised: _Search | None) -> None:
        """Take each column's test from the first search, or from the unpenalised one if only that found any."""
        self.figures, self.least_gain = first.found, first.least_gain
        self._searches = [first] * len(self.figures)
        if unpenalised:
            for column in np.flatnonzero(unpenalised.found["has_test"] & ~self.figures["has_test"]):
                self.figures[column], self._searches[column] = unpenalised.found[column], unpenalised
                self.figures["penalty_factor"][column] = 0.0

    def stump(self, column: int) -> TreeArrays:
        """Return a column's test as a tree, with the statistics of its branches. C4.5's have only their figures."""
        return self._searches[column].stump(column)


def candidates(
    ranks: Ranks, targets: Targets, weights: NDArray[np.float64], limits: Limits, root: Root | None = None
) -> Candidates:
    """Find each column's best test among the rows with a weight, whatever it gains. The table must be dense.

    The rows are those of a node below `root`, or else of a root. A column that the category penalty rules out gets
    the test that it would have had, with a penalty factor of 0.
    """
    first = _Search(ranks, targets, weights, limits, root)
    if not limits.category_penalty or first.found["has_test"][ranks.n_levels > 0].all():
        return Candidates(first, None)
    return Candidates(first, _Search(ranks, targets, weights, replace(limits, category_penalty=False), root))
