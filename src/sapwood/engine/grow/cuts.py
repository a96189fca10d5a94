"""Find the best cut of each column at one node, a group of columns at a time, and sum its two sides.

That gives what `Stumps` does, without a pass over the rows for each column.
"""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.simd import full, lane, load, store, where
from sapwood.engine.compiler.structs import Floats, Struct, run
from sapwood.engine.grow.candidates import Stumps
from sapwood.engine.inputs.matrix import value_at
from sapwood.engine.node.criteria import SQUARED_ERROR
from sapwood.engine.node.state import LANES, Workspace, entries_of, pending_of, values_of
from sapwood.engine.node.statistics import compute_statistics
from sapwood.engine.node.stopping import may_search
from sapwood.engine.split.categorical import order_nominal_lanes
from sapwood.engine.split.columns import next_group
from sapwood.engine.split.fetching import NO_KEY
from sapwood.engine.tree.nodes import MASK_CODES, MISSING_GOES_RIGHT, SAW_MISSING, simple_branch
from sapwood.engine.tree.thresholds import threshold_between

CUT = np.dtype(
    [
        *((name, np.float64) for name in ("gain", "threshold", "penalty_factor")),
        *((name, np.int64) for name in ("margin", "saw_missing", "missing_left", "rows_left", "is_swapped")),
    ]
)
CutRecords = Annotated[NDArray[Any], CUT]


class _Found(Struct):
    """This is what `_search_cuts` reads and writes."""

    workspace: Workspace
    is_started: bool
    cuts: CutRecords  # by column
    sums: Floats  # columns × slots × (weight, amount) × sides


@inline
def _keep_test(found: _Found, index: int, below: int, above: int) -> None:
    """Write a lane's test, given the rows on either side of its cut. A subset's mask may name the higher keys."""
    workspace, group = found.workspace, found.workspace.group
    cut, column, matrix = found.cuts[group.columns[index]], group.columns[index], workspace.problem.ranks.matrix
    if group.nominal >> index & 1:
        pending = pending_of(workspace)
        group.winner, pending.test = index, 0
        run(workspace.problem.keep_categories, workspace)
        cut.threshold, cut.saw_missing = pending.threshold, pending.test & SAW_MISSING != 0
        cut.missing_left = pending.test & (SAW_MISSING | MISSING_GOES_RIGHT) == SAW_MISSING
        cut.is_swapped = simple_branch(pending.test, pending.threshold, value_at(matrix, below, column))
    else:
        cut.threshold, cut.margin = threshold_between(matrix, column, below, above, 0.5)
        cut.saw_missing, cut.missing_left = group.with_missing >> index & 1, group.missing_left >> index & 1


@inline
def _keep_lanes(found: _Found, kept: int) -> None:
    """Write the threshold and the sides' sums of the lanes whose bits are set."""
    workspace = found.workspace
    node, group, entries, values = workspace.node, workspace.group, entries_of(workspace), values_of(workspace)
    cuts, zero, start = load(group.best_cuts, 0, LANES), full(0.0, LANES), 0
    n_left = row_below = row_above = full(0, LANES)
    below, above = full(-1, LANES), full(NO_KEY, LANES)
    for segment in range(node.n_segments):
        left_weight = right_weight = left_amount = right_amount = zero
        for i in range(start, node.segment_stops[segment]):
            key, weight, amount = load(group.keys, i * group.width, LANES), entries[i].weight, values[i].amount
            is_left = key <= cuts
            left_weight, right_weight = (
                left_weight + where(is_left, weight, zero),
                right_weight + where(is_left, zero, weight),
            )
            left_amount, right_amount = (
                left_amount + where(is_left, amount, zero),
                right_amount + where(is_left, zero, amount),
            )
            is_below, is_above = is_left & (key > below), (key > cuts) & (key < above)
            below, row_below = where(is_below, key, below), where(is_below, entries[i].row, row_below)
            above, row_above = where(is_above, key, above), where(is_above, entries[i].row, row_above)
            n_left = where(is_left, n_left + 1, n_left)
        start = node.segment_stops[segment]
        for index in range(group.n_lanes):
            if kept >> index & 1:
                at = (group.columns[index] * workspace.problem.n_slots + node.segment_slots[segment]) * 4
                found.sums[at], found.sums[at + 1] = lane(left_weight, index), lane(right_weight, index)
                found.sums[at + 2], found.sums[at + 3] = lane(left_amount, index), lane(right_amount, index)
    for index in range(group.n_lanes):
        if kept >> index & 1:
            _keep_test(found, index, lane(row_below, index), lane(row_above, index))
            found.cuts[group.columns[index]].rows_left = lane(n_left, index)


@kernel
def _search_cuts(found: _Found) -> None:
    """Search the root of a started tree for the columns in its order. A column's first lane wins a tie."""
    workspace = found.workspace
    group, workspace.n_stacked = workspace.group, 0
    if not found.is_started:
        compute_statistics(workspace, pending_of(workspace))
    group.n_drawn, group.to_beat, found.is_started = 0, -np.inf, True
    while may_search(workspace, 0) and next_group(workspace, 0, True):
        kept = 0
        order_nominal_lanes(workspace)
        for index in range(group.n_lanes):  # no lane competes with another, so the search needs no penalty
            found.cuts[group.columns[index]].penalty_factor = group.penalty_factor[index]
        store(group.penalty_factor, 0, full(1.0, LANES))
        if group.varying:
            run(workspace.problem.search_lanes, workspace)
        for index in range(group.n_lanes):
            cut, is_second = found.cuts[group.columns[index]], group.missing_left >> index & 1
            if group.varying >> index & 1 and group.best_gains[index] > cut.gain + workspace.node.tolerance:
                cut.gain, kept = group.best_gains[index], (kept & ~(is_second << index >> 1)) | 1 << index
        _keep_lanes(found, kept)


class Cuts(Stumps):
    """One workspace finds the cuts of ordered columns, and of those with up to `most_levels` categories."""

    n_drawable, most_levels, _found = LANES, MASK_CODES, None

    @property
    def is_usable(self) -> bool:
        """Tell whether tests are cuts that are chosen by a gain that sums give."""
        problem = self._workspace.problem
        return problem.by_ranks and not problem.relabel and problem.n_outputs == 1

    def find(self, columns: Sequence[int]) -> list[tuple[Any, NDArray[np.float64], NDArray[np.float64]]]:
        """For up to `LANES` columns, return a `CUT`, whose gain is −inf if there is none, and the sides' statistics.

        Those are sides × slots of weights, and the same of means, which only a regression has. They and `rows_left`
        take the lower keys for the left, which they are not if the cut `is_swapped`.
        """
        workspace, problem = self._workspace, self._workspace.problem
        if self._found is None:
            self._start()
            cuts, sums = np.zeros(problem.ranks.n_columns, CUT), np.zeros(problem.ranks.n_columns * problem.n_slots * 4)
            cuts["gain"] = -np.inf
            self._found = _Found(workspace=workspace, cuts=cuts, sums=sums)
        workspace.draw.order[: len(columns)] = columns
        workspace.draw.n_columns = workspace.draw.max_columns = len(columns)
        _search_cuts(self._found)
        weights, amounts = self._found.sums.reshape(-1, problem.n_slots, 2, 2)[list(columns)].transpose(2, 0, 3, 1)
        if problem.criterion == SQUARED_ERROR:
            gaps = np.divide(amounts, weights, out=np.zeros_like(amounts), where=weights > 0)
            amounts = (workspace.node.slots["mean"][0] + gaps) * problem.target_scale
        return list(zip(self._found.cuts[list(columns)], weights * workspace.weight_scale, amounts, strict=True))
