"""From training rows and a greedy tree to the optimal one."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.engine import MergedRows, Search
from sapwood.learn.optimal.orderings import list_orderings, read_values
from sapwood.learn.optimal.plans import Sample, plan_of, tree_of
from sapwood.learn.optimal.watch import watch
from sapwood.model.ensemble import Ensemble
from sapwood.model.tree import Tree
from sapwood.model.view import TreeView
from sapwood.runtime.memory import free_if_short
from sapwood.runtime.numerics import safe_scale

_SHARED_FROM = 2**13  # rows × orderings: smaller tasks are not worth handing to another thread
_LIGHTEST = 1e-300  # scaling must not round a weight to 0


class Budget(NamedTuple):
    max_depth: int
    min_rows_leaf: int
    leaf_penalty: float
    cache_bytes: float
    n_threads: int


class Weighted(NamedTuple):
    """The training rows that have a weight."""

    matrix: NDArray[Any]
    targets: NDArray[Any]  # numbers, or the classes' codes
    weights: NDArray[np.float64]


class Optimum(NamedTuple):
    tree: Tree
    lower_bound: float  # on the mean loss with the penalty. An optimal tree's own is tighter
    is_optimal: bool
    is_interrupted: bool = False


def _merge_rows(
    sample: Sample, targets: NDArray[Any], weights: NDArray[np.float64]
) -> tuple[Any, tuple[Any, Any, Any], float, float]:
    """Rows that no test can part become one, or one for each class.

    Return a training row for each, their targets, weights and counts,
     the loss inside them, and the loss that no tree avoids.
    """
    codes = np.column_stack([values.codes.astype(np.int32) for values in sample.columns])
    _, first, groups = np.unique(codes.view(f"V{codes[0].nbytes}")[:, 0], return_index=True, return_inverse=True)
    if targets.dtype.kind == "f":
        gaps, totals = targets - targets[first][groups], np.bincount(groups, weights)
        offsets = np.bincount(groups, weights * gaps) / totals
        merged = targets[first] + offsets
        inside = float(weights @ (gaps - offsets[groups]) ** 2)
        unavoidable, owners = inside, groups
    else:
        _, first, owners = np.unique(groups * (targets.max() + 1) + targets, return_index=True, return_inverse=True)
        totals, most = np.bincount(owners, weights), np.zeros(groups.max() + 1)
        np.maximum.at(most, groups[first], totals)
        merged = targets[first].astype(np.float64)
        inside, unavoidable = 0.0, float(totals.sum() - most.sum())
    return first, (merged, totals, np.bincount(owners)), inside, unavoidable


def _check_memory(n_items: int, budget: Budget) -> None:
    needed = 8 * n_items * (3 + (budget.n_threads + 1) * budget.max_depth)
    if (free := free_if_short(needed)) is not None:
        raise MemoryError(
            f"The search for an optimal tree would need about {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is "
            "free. Use fewer rows or columns, or a lower max_depth."
        )


class _Posed:
    """The search's problem. Posing it takes several times as long as growing the greedy tree, so it minds the clock."""

    def __init__(self, greedy: Tree, rows: Weighted, budget: Budget, deadline: float | None) -> None:
        def in_time[Output](work: Callable[..., Output], *arguments: Any) -> Output:
            if deadline is not None and time.monotonic() >= deadline:
                raise TimeoutError
            return work(*arguments)

        matrix, targets, weights = rows
        root, classes = TreeView(greedy).root, greedy.task.classes
        self.unit = 1.0 if classes else safe_scale(targets)
        scaled = targets if classes else targets / self.unit
        shares = np.maximum(weights / safe_scale(weights), _LIGHTEST)
        self.total = float(shares.sum())
        columns = [in_time(read_values, column) for column in matrix.T]
        kinds = [column.kind for column in greedy.schema.columns]
        self.sample = sample = Sample(columns, list_orderings(kinds, columns, scaled, shares, root), targets, weights)
        first, merged, self._inside, self._unavoidable = in_time(_merge_rows, sample, scaled, shares)
        _check_memory(len(first) * len(sample.orderings), budget)
        keys = np.array([in_time(sample.keys, i, first) for i in range(len(sample.orderings))], np.int32)
        self.rows = MergedRows(keys, *merged, greedy.task.sizes[0] if classes else 0)
        leaves = in_time(Ensemble([greedy]).leaves, matrix, 1)[:, 0]
        self.start = in_time(plan_of, root, sample, leaves, np.arange(len(matrix)))

    def mean_bound(self, bound: float) -> float:
        """From the search's bound, which knows only merged rows."""
        return max(bound + self._inside, self._unavoidable) / self.total * self.unit * self.unit


def find_optimum(greedy: Tree, rows: Weighted, budget: Budget, deadline: float | None) -> Optimum:
    """`deadline` is by `time.monotonic`."""
    try:
        posed = _Posed(greedy, rows, budget, deadline)
    except (TimeoutError, KeyboardInterrupt) as stop:
        return Optimum(greedy, budget.leaf_penalty, False, isinstance(stop, KeyboardInterrupt))
    most_leaves = min(len(posed.rows.weights), len(rows.weights) // budget.min_rows_leaf)
    keys, depth = posed.rows.keys, max(min(budget.max_depth, most_leaves - 1), 1)
    if not len(keys):
        return Optimum(greedy, budget.leaf_penalty, True)
    penalty = min(budget.leaf_penalty * posed.total / posed.unit / posed.unit, 1e200)
    with ThreadPoolExecutor(1, "sapwood") as pool, ThreadPoolExecutor(budget.n_threads) as helpers:
        task_size = keys.size * (keys.shape[1] if depth > 3 else 1)
        is_shared = budget.n_threads > 1 and task_size > _SHARED_FROM
        search = Search(
            posed.rows, budget.min_rows_leaf, penalty, budget.cache_bytes, helpers.map if is_shared else map
        )
        plan, is_interrupted = watch(search, pool.submit(search.run, posed.start, depth), depth, deadline)
    tree = tree_of(plan, posed.sample, greedy)
    return Optimum(tree, posed.mean_bound(search.bound), search.is_optimal, is_interrupted)
