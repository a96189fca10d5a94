"""Turn chosen nodes into leaves."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sapwood.engine import SQUARED_ERROR, nearest_above, sum_paths
from sapwood.model.codec import Cells, write_leaves
from sapwood.model.grafting import keep_top
from sapwood.model.statistics import Statistics
from sapwood.model.tree import Tree


def cut_back(statistics: Statistics, ends: NDArray[np.bool_]) -> Tree:
    """The tree with each node of `ends` as a leaf that holds the training rows of its subtree."""
    tree, arrays = statistics.tree, statistics.tree.arrays
    ends = ends | statistics.is_leaf
    if (ends == statistics.is_leaf).all():
        return tree
    stays = sum_paths(statistics.parents, ends) == ends
    old = np.flatnonzero(stays & ends)
    weights, losses = statistics.weights[old], arrays.leaf_losses
    if tree.task.classes is None:
        with np.errstate(over="ignore"):
            losses = statistics.impurities(SQUARED_ERROR)[old] * weights
    cells = _cells_of(statistics, old)
    return replace(
        tree, arrays=keep_top(arrays, np.flatnonzero(stays), ends, cells, statistics.rows[old], weights, losses)
    )


def refill_leaves(tree: Tree) -> Tree:
    """Give the leaves of a tree that stores its nodes' values those values, and the squared errors about them."""
    statistics, arrays = Statistics(tree), tree.arrays
    cells = _cells_of(statistics, statistics.leaves)
    losses = arrays.leaf_losses if tree.task.classes else arrays.node_squared_losses[statistics.leaves]
    return replace(tree, arrays=write_leaves(arrays, cells, arrays.leaf_rows, arrays.leaf_weights, losses))


def _cells_of(statistics: Statistics, old: NDArray[Any]) -> Cells:
    """Return the cells that some nodes would have as leaves."""
    if statistics.tree.task.classes is None:
        means = statistics.values[old]
        owners, slots = np.indices(means.shape).reshape(2, -1)
        return Cells(old[owners], slots, means.ravel(), np.ones(means.size))
    table, weights = _class_weights(statistics, old), statistics.weights[old]
    counts = np.diff(table.indptr)
    divisors = np.where((counts == 1).repeat(counts), table.data, np.where(weights > 0, weights, 1).repeat(counts))
    return Cells(old.repeat(counts), table.indices, table.data, divisors)


def _class_weights(statistics: Statistics, old: NDArray[Any]) -> Any:
    """A sparse array of the `old` nodes × slots. None of them lies below another. One with no weight has its shares."""
    cells, indices = statistics.cells, np.full(len(statistics.parents), -1)
    indices[old] = np.arange(len(old))
    if not len(statistics.tree.arrays.node_values):
        indices = indices[nearest_above(statistics.parents, indices >= 0)]
    cells = cells.take(indices[cells.owners] >= 0)
    owners = indices[cells.owners]
    amounts = np.where(statistics.weights[old][owners] > 0, cells.weights, cells.shares)
    table = sparse.csr_array((amounts, (owners, cells.slots)), (len(old), len(statistics.tree.task.of_slots)))
    table.eliminate_zeros()
    return table
