"""The methods by which any single tree is changed by hand."""

from copy import copy
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from sapwood.data.matrix import Matrix
from sapwood.data.table import Table
from sapwood.estimators.base import BaseModel
from sapwood.estimators.sklearn_compat import InvalidParameterError
from sapwood.estimators.splitting import read_test
from sapwood.explain.arguments import check_whole
from sapwood.explain.text.candidates import tabulate_candidates
from sapwood.learn.dataset import Dataset, with_class_weight, with_prior
from sapwood.learn.editing.editor import Editor, Rankings, collapse
from sapwood.learn.editing.named_tests import count_branches
from sapwood.learn.editing.recounting import recount
from sapwood.learn.editing.replay import Edit, apply, count_children, name_path
from sapwood.learn.fingerprint import take_fingerprint
from sapwood.learn.hashes import hash_rows
from sapwood.learn.metrics import read_in_full
from sapwood.learn.pruning.methods import Data, training_rows
from sapwood.learn.recipe import Pruning, Recipe
from sapwood.model.ensemble import Ensemble
from sapwood.model.provenance import Provenance
from sapwood.model.tree import Tree
from sapwood.model.view import TreeView
from sapwood.runtime.warning import warn

# The subtree that `grow` adds must read the table, and count its rows, as the rest of the tree does.
_FIXED = {"categorical_features", "class_prior", "class_weight", "criterion", "edits", "monotonic_cst"}
_FIXED |= {"costs", "decision_threshold", "pos_label"}


_MANY_MOVED = 0.15  # of the rows


class _Memo:
    """A tree and its edited copies share the rankings of the last table that they were given. No file holds them."""

    rows: Dataset | None = None
    _weights: Any = None

    def rankings_of(self, rows: Dataset, weights: Any) -> Rankings:
        """A caller may have changed an array in place, so rows are known by their hashes."""
        last, hashes = self.rows, rows.hashes
        if not (
            last is not None
            and last.schema == rows.schema
            and np.array_equal(self._weights, weights)
            and np.array_equal(last.hashes, hashes)
            # A ranking reads its thresholds from the old matrix, which may be the caller's own.
            and (
                not last.schema.numeric
                or _is_same_memory(last.matrix, rows.matrix)
                or np.array_equal(hash_rows(last.matrix, last.schema), hashes)
            )
        ):
            self.rows, self._weights, self._rankings = rows, weights, dict[Any, Dataset]()
        return self._rankings


def _is_same_memory(one: Matrix, two: Matrix) -> bool:
    return getattr(one, "__array_interface__", 1) == getattr(two, "__array_interface__", 2)


_UNFITTED = WeakKeyDictionary[BaseModel, _Memo]()  # such trees have no model to hold a memo


class Editable(BaseModel):
    """Each method returns a copy, and adds what it did to the copy's `edits`."""

    edits: Any = None

    if TYPE_CHECKING:

        def _read(self, X: Any, y: Any, sample_weight: Any) -> Dataset: ...
        def _fit_rows(self, training: Dataset) -> Self: ...
        def _recipe_with(self, **changes: Any) -> Recipe: ...
        def _reshaped(self, tree: Tree, **changed: Any) -> Self: ...

    def _started(self, caller: str, data: Data, must_be_own: bool) -> tuple[Self, Editor, Tree]:
        """Open the fitted tree; or for an unfitted one, a copy that is a bare root."""
        if "_fitted_model" in vars(self):
            return self, *self._open(caller, data, must_be_own)
        start = copy(self).set_params(edits=self.edits or [{"edit": "collapse", "path": []}])
        start._validate_params()
        start._fit_rows(rows := start._read(*data))._fitted_model.ensemble.memo = _UNFITTED.setdefault(self, _Memo())
        return start, *start._open(caller, data, must_be_own, rows)

    def _open(self, caller: str, data: Data, must_be_own: bool, rows: Dataset | None = None) -> tuple[Editor, Tree]:
        """Read the rows, unless the tree has just been fitted on them. Return them with the tree as they count it."""
        self._validate_params()
        (tree,) = (model := self._model()).trees
        if self.monotonic_cst is not None:
            raise ValueError(
                f"{caller} could break monotonic_cst. Lift it first, with set_params(monotonic_cst=None).refit(X, y)."
            )
        is_checked = must_be_own and not Pruning.of(self).needs_validation
        if rows is None and is_checked:
            rows = training_rows(tree, tree.class_factors, data, True, ", or first move the tree to these with refit")
        elif rows is None:
            rows = read_in_full(model, data, warns=True)
            if rows.task.classes and rows.targets.min() < 0:
                raise ValueError(
                    f"y has a class in row {rows.targets.min(axis=1).argmin()} that the tree does not know. "
                    "Leave those rows out, or fit again."
                )
            rows = with_class_weight(with_prior(rows, tree.prior), self.class_weight)
        criterion = self._recipe_with().settings(rows).criterion  # which may have been set since the fit
        is_stale = len(tree.arrays.node_values) > 0 or criterion != tree.criterion or not is_checked
        tree = replace(tree, schema=rows.schema, draws=None, criterion=criterion)
        if must_be_own and is_stale:
            tree = recount(tree, rows, self.n_jobs)
        memo = model.ensemble.memo = model.ensemble.memo or _Memo()
        return Editor(
            rows, self._recipe_with, memo.rankings_of(rows, rows.weights is None or rows.weights.copy())
        ), tree

    def _find(self, node: Any) -> int:
        """Return where a node lies in the tree's arrays."""
        (tree,), number = self._model().trees, getattr(node, "id", node)
        if isinstance(number, bool) or not (isinstance(number, Integral) and 0 <= int(number) < len(tree.preorder)):
            raise ValueError(
                f"The tree has no node {number!r}. Its nodes run from 0 to {len(tree.preorder) - 1}, as rules() and "
                "the pictures number them, and each edit numbers them afresh."
            )
        return int(np.argmax(tree.preorder == number))

    def _edited(self, tree: Tree, edit: Edit | None, **changed: Any) -> Self:
        twin = self._reshaped(tree, edits=[*(self.edits or []), edit] if edit else self.edits, **changed)
        twin._fitted_model.ensemble.memo = self._fitted_model.ensemble.memo
        return twin

    def candidates(self, node: int, X: Any, y: Any, sample_weight: Any = None) -> Table:
        """Each column's best test at a node, the best first. Later calls on the same rows reuse their ranking.

        Returns
        -------
        Table
            `column`, `test` and `gain`, and for each branch its `rows` and its `rate` of the class of interest, its
            `prediction`, or its `mean` or `median`. CHAID adds `statistic`, `df` and the adjusted `p`.

        Examples
        --------
        >>> from sapwood import DecisionTreeClassifier
        >>> from sapwood.datasets import load_planets
        >>> DecisionTreeClassifier().candidates(0, *load_planets(return_X_y=True))[["test", "rows", "rate"]]
        test                          rows        rate
        size is Big | size is Small   [350, 450]  [0.5429, 0.4089]
        orbit is Near | orbit is Far  [300, 500]  [0.5300, 0.4300]
        """
        start, editor, tree = self._started("candidates", (X, y, sample_weight), False)
        at = start._find(node)
        if not (rows := editor.rows_at(tree, at)).n_weighted_rows:
            raise ValueError(f"No row reaches node {node}. Choose another.")
        found, model = editor.best_tests(rows, range(len(tree.schema.columns))), start._model()
        view, settings = TreeView(tree, model.decision), editor.recipe_with().settings(editor.rows)
        return tabulate_candidates(view, int(tree.preorder[at]), list(found), settings, model.positive)

    def split(
        self,
        node: int,
        X: Any,
        y: Any,
        column: str | int,
        threshold: Any = None,
        groups: Any = None,
        *,
        missing: int | str | None = None,
        keep_below: bool = False,
        sample_weight: Any = None,
    ) -> Self:
        """A copy in which a node has this test, with leaves below it. An unfitted tree starts as a bare root.

        Parameters
        ----------
        node : int
            Its number in `tree_`, in `rules()` and in the pictures.
        X, y, sample_weight
            The rows that the tree was fitted on.
        column : str or int
            With neither `threshold` nor `groups`, the node gets this column's best test, which `fit` then finds anew.
        threshold : value or list of values, default=None
            A number, a date or an ordered category. Values at or below it go left. Several give several branches.
        groups : list of lists, default=None
            The categories of each branch. Those left out share one more, and None stands for blanks.
        missing : int or "own", default=None
            The branch of blanks, from 0, or a branch of their own. By default they join the one most like them.
        keep_below : bool, default=False
            Keep the tests below the node, which must have as many branches as before.

        Examples
        --------
        >>> from sapwood import DecisionTreeRegressor
        >>> X, y = {"age": [5, 15, 25, 35]}, [0, 10, 12, 30]
        >>> DecisionTreeRegressor().split(0, X, y, "age", [12, 18]).rules()["rule"].tolist()
        ['age ≤ 12', '12 < age ≤ 18', 'age > 18']
        """
        start, editor, tree = self._started("split", (X, y, sample_weight), True)
        at = start._find(node)
        edit: Edit = {"edit": "split", "path": name_path(tree, at)}
        edit["test"] = test = read_test(editor, tree, at, column, threshold, groups, missing)
        if threshold is None and groups is None:
            edit["best"] = {"missing": missing}
        if keep_below:
            if (n_children := count_children(tree, at)) not in (0, count_branches(test)):
                raise ValueError(
                    f"keep_below needs as many branches as node {node} has, {n_children}, and the new test has "
                    f"{count_branches(test)}. Change the test, or leave out keep_below."
                )
            edit["keep_below"] = True
        return start._edited(apply(editor, tree, at, edit), edit)

    def collapse(self, node: int) -> Self:
        """A copy in which a node is a leaf. `collapse(0)` gives a bare root."""
        at, (tree,) = self._find(node), self._model().trees
        return self._edited(collapse(tree, at), {"edit": "collapse", "path": name_path(tree, at)})

    def grow(self, node: int, X: Any, y: Any, sample_weight: Any = None, **limits: Any) -> Self:
        """A copy that is grown automatically below a node, on the rows that the tree was fitted on.

        Parameters
        ----------
        node : int
        X, y, sample_weight
        **limits
            Parameters that differ from the tree's. `max_depth` and `max_leaf_nodes` count from the node, and take the
            place of the tree's own limits on its size and of its pruning.
        """
        allowed = {*self._get_param_names()} - _FIXED
        if unknown := sorted(limits.keys() - allowed):
            raise InvalidParameterError(f"grow has no limit {unknown[0]!r}. It takes {sorted(allowed)}.")
        self._recipe_with(**limits)
        start, editor, tree = self._started("grow", (X, y, sample_weight), True)
        at = start._find(node)
        edit = {"edit": "grow", "path": name_path(tree, at), "limits": limits}
        twin = start._edited(apply(editor, tree, at, edit), edit)
        reached = {"max_depth": len(tree.path_to(at)), "max_leaf_nodes": len(collapse(tree, at).arrays.leaf_rows)}
        for name, size in reached.items():
            if size >= (getattr(self, name, None) or np.inf) and not reached.keys() & limits.keys():
                warn(f"The tree's {name} leaves no room below node {node}. Pass max_depth or max_leaf_nodes to grow.")
        return twin

    def round_thresholds(self, X: Any, y: Any, digits: int = 2, sample_weight: Any = None) -> Self:
        """A copy whose thresholds on numbers have so many significant digits, and whose nodes count the rows anew.

        A threshold keeps more digits where fewer would leave a branch with no rows. Dates and sums stay as they are.

        Examples
        --------
        >>> from sapwood import DecisionTreeRegressor
        >>> X, y = {"rate": [9.1, 13.9, 15.41, 20]}, [0, 0, 1, 1]
        >>> DecisionTreeRegressor().fit(X, y).round_thresholds(X, y).rules()["rule"].tolist()
        ['rate ≤ 15', 'rate > 15']
        """
        check_whole("digits", digits, least=1)
        editor, tree = self._open("round_thresholds", (X, y, sample_weight), True)
        edit = {"edit": "round_thresholds", "digits": min(int(digits), 17)}
        rounded = apply(editor, tree, 0, edit)
        old, new = (Ensemble([each]).leaves(editor.rows.matrix, self.n_jobs) for each in (tree, rounded))
        if (moved := float(np.mean(old != new))) > _MANY_MOVED:
            warn(f"With digits={digits}, {moved:.0%} of the rows go to another leaf. Years and the like need more.")
        return self._edited(rounded, edit)

    def refit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A copy with the same tests, and the statistics and answers of these rows.

        A node that none of them reaches becomes a leaf with its parent's answer.
        """
        editor, tree = self._open("refit", (X, y, sample_weight), False)
        twin = self._edited(recount(tree, editor.rows, self.n_jobs), None)
        old, own = twin._fitted_model.provenance, take_fingerprint(editor.rows)
        earlier = (*old.earlier, old.fingerprint) if old.fingerprint else old.earlier
        twin._fitted_model = replace(twin._fitted_model, provenance=Provenance(old.is_float32, own, earlier=earlier))
        return twin
