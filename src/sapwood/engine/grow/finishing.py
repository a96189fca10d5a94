"""Finish a grown tree: turn its cuts on ranks into thresholds on values, and pack its statistics for copying."""

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.simd import where
from sapwood.engine.compiler.structs import Floats
from sapwood.engine.inputs.matrix import prefetch_value
from sapwood.engine.inputs.random import derive, draw_share
from sapwood.engine.inputs.sorting import INDEX
from sapwood.engine.node.criteria import SQUARED_ERROR
from sapwood.engine.node.state import Workspace
from sapwood.engine.tree.nodes import COLUMN_SHIFT, KIND, MISSING_GOES_RIGHT, SAW_MISSING, THRESHOLD, WEIGHTED_SUM
from sapwood.engine.tree.thresholds import threshold_between

_AHEAD = 8  # splits


@inline
def _prefetch_cut_values(workspace: Workspace, index: int) -> None:
    """Start to fetch the two values that a split's threshold will lie between."""
    split, matrix = workspace.tree.nodes[index], workspace.problem.ranks.matrix
    rows = workspace.cut_rows[index + split.child >> 1]
    prefetch_value(matrix, rows >> 32, split.test >> COLUMN_SHIFT)
    prefetch_value(matrix, rows & INDEX, split.test >> COLUMN_SHIFT)


@inline
def _finish_splits(workspace: Workspace) -> None:
    """Put the thresholds between values, and send missing values with no learned route down the heavier branch."""
    matrix, weights, inner, n_inner = workspace.problem.ranks.matrix, workspace.leaf_weights, workspace.sorter.items, 0
    for index in range(workspace.n_nodes - 1, -1, -1):  # listed first, so that the reads of scattered rows overlap
        inner[n_inner] = index
        n_inner += workspace.tree.nodes[index].child > 0
    for i in range(n_inner):
        if not matrix.is_sparse:
            _prefetch_cut_values(workspace, inner[min(i + _AHEAD, n_inner - 1)])
        index = inner[i]
        split = workspace.tree.nodes[index]
        left, right = weights[index + split.child], weights[index + split.child + 1]
        weights[index] = left + right
        is_ordered = split.test & KIND == THRESHOLD
        is_open = (split.test & SAW_MISSING == 0) & (split.test & KIND != WEIGHTED_SUM)
        split.test |= MISSING_GOES_RIGHT * (is_open & ((right >= left) | (not is_ordered)))
        if is_ordered:
            rows, column = workspace.cut_rows[index + split.child >> 1], split.test >> COLUMN_SHIFT
            share = draw_share(derive(workspace.seed, -1), index) if workspace.problem.is_random else 0.5
            split.threshold, workspace.margins[index] = threshold_between(
                matrix, column, rows >> 32, rows & INDEX, share
            )


@inline
def _rescale(values: Floats, count: int, first: float, second: float) -> float:
    """Multiply the values by `first` and twice by `second`. Return the highest, or infinity unless all are counts."""
    most, are_counts = 0.0, True
    for i in range(count):
        values[i] = value = values[i] * first * second * second
        most = where(value > most, value, most)
        are_counts &= (value == np.floor(value)) & (value >= 0)
    return most if are_counts else np.inf


@kernel
def finish_tree(workspace: Workspace) -> None:
    """Complete the splits, and close the gaps in the arrays that only leaves, or only thresholds, have a value in.

    This stage reads `tree.nodes` and `cut_rows`. After a search on ranks it writes each split's threshold, margin and
    route for missing values. It packs `leaf_rows`, `leaf_weights`, `leaf_losses` and `margins`, restores the units of
    the weights and losses, and sets `n_leaves`, `n_margins`, `most_rows`, `most_weight` and `most_loss`.
    """
    problem, rows, weights, losses = (
        workspace.problem,
        workspace.leaf_rows,
        workspace.leaf_weights,
        workspace.leaf_losses,
    )
    if problem.by_ranks:
        _finish_splits(workspace)
    is_regression, n_leaves, n_margins, most_rows = problem.criterion == SQUARED_ERROR, 0, 0, 0
    for index in range(workspace.n_nodes):
        node = workspace.tree.nodes[index]
        is_leaf = node.child <= 0
        most_rows = max(most_rows, rows[index] * is_leaf)
        rows[n_leaves], weights[n_leaves] = rows[index], weights[index]
        workspace.margins[n_margins] = workspace.margins[index]
        if is_regression:
            losses[n_leaves] = losses[index]
        n_leaves, n_margins = n_leaves + is_leaf, n_margins + (node.test & KIND == THRESHOLD)
    workspace.n_leaves, workspace.n_margins, workspace.most_rows = n_leaves, n_margins, most_rows
    workspace.most_weight = _rescale(weights, n_leaves, workspace.weight_scale, 1.0)
    workspace.most_loss = _rescale(losses, n_leaves * is_regression, workspace.weight_scale, problem.target_scale)
