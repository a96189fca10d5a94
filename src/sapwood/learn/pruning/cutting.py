"""Turn chosen nodes into leaves."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sapwood.engine.grow.interface import TreeArrays, narrowed
from sapwood.engine.node.criteria import SQUARED_ERROR
from sapwood.engine.tree import nodes as layout
from sapwood.engine.tree.passes import nearest_above, sum_paths
from sapwood.model.statistics import Statistics
from sapwood.model.tree import Tree, stretches


def cut_back(statistics: Statistics, ends: NDArray[np.bool_]) -> Tree:
    """The tree with each node of `ends` as a leaf that holds the training rows of its subtree."""
    tree, arrays = statistics.tree, statistics.tree.arrays
    ends = ends | statistics.is_leaf
    if (ends == statistics.is_leaf).all():
        return tree
    stays = sum_paths(statistics.parents, ends) == ends
    kept, indices = np.flatnonzero(stays), np.cumsum(stays) - 1
    nodes, inner, leaves = arrays.nodes.take(kept), np.flatnonzero(~ends[kept]), np.flatnonzero(ends[kept])
    nodes["child"][inner] = indices[tree.first_children(kept[inner])] - inner
    old = kept[leaves]
    cells = _fill_leaves(nodes, leaves, statistics, old)

    kinds = nodes["test"] & layout.KIND
    listing, tabling = np.flatnonzero(kinds == layout.CATEGORY_LIST), np.flatnonzero(kinds >= layout.INTERVALS)
    weights, losses = statistics.weights[old], arrays.leaf_losses
    if tree.outputs.classes is None:
        with np.errstate(over="ignore"):
            losses = statistics.impurities(SQUARED_ERROR)[old] * weights
    grown = TreeArrays(
        nodes,
        cells,
        _keep_stretches(nodes, listing, arrays.categories, lambda starts: arrays.categories[starts] + 1),
        _keep_stretches(nodes, tabling, arrays.tables, partial(layout.table_lengths, arrays.tables, kinds[tabling])),
        narrowed(statistics.rows[old]),
        narrowed(weights),
        losses,
        arrays.margins[(stays & ~ends)[arrays.has_threshold()]],
    )
    if len(arrays.node_values):
        grown = grown._replace(**{name: getattr(arrays, name)[kept] for name in TreeArrays._field_defaults})
    return replace(tree, arrays=grown)


def refill_leaves(tree: Tree) -> Tree:
    """Give the leaves of a tree that stores its nodes' values those values, and the squared errors about them."""
    statistics, arrays = Statistics(tree), tree.arrays
    cells = _fill_leaves(arrays.nodes, statistics.leaves, statistics, statistics.leaves)
    losses = arrays.leaf_losses if tree.outputs.classes else arrays.node_squared_losses[statistics.leaves]
    return replace(tree, arrays=arrays._replace(cells=cells, leaf_losses=losses))


def _class_weights(statistics: Statistics, old: NDArray[Any]) -> Any:
    """A sparse array of the `old` nodes × slots. None of them lies below another. One with no weight has its shares."""
    cells, indices = statistics.cells, np.full(len(statistics.parents), -1)
    indices[old] = np.arange(len(old))
    if not len(statistics.tree.arrays.node_values):
        indices = indices[nearest_above(statistics.parents, indices >= 0)]
    cells = cells.take(indices[cells.owners] >= 0)
    owners = indices[cells.owners]
    amounts = np.where(statistics.weights[old][owners] > 0, cells.weights, cells.shares)
    table = sparse.csr_array((amounts, (owners, cells.slots)), (len(old), len(statistics.tree.outputs.of_slots)))
    table.eliminate_zeros()
    return table


def _fill_leaves(nodes: NDArray[Any], leaves: NDArray[Any], statistics: Statistics, old: NDArray[Any]) -> NDArray[Any]:
    """Write into `leaves` the values of the `old` nodes, and return their cells."""
    if statistics.tree.outputs.classes is None:
        means, divisors = statistics.values[old], np.ones(len(old))
        (owners, slots), amounts, alone = np.indices(means.shape).reshape(2, -1), means.ravel(), means[:, 0]
    else:
        table, divisors, alone = _class_weights(statistics, old), statistics.weights[old], np.ones(len(old))
        owners, slots, amounts = np.arange(len(old)).repeat(np.diff(table.indptr)), table.indices, table.data
        divisors[divisors == 0] = 1
    counts = np.bincount(owners, minlength=len(old))
    has_many = counts > 1
    in_cells, stops = has_many[owners], np.cumsum(counts * has_many)
    cells = np.empty(stops[-1], layout.CELL)
    cells["slot"], cells["amount"] = slots[in_cells], amounts[in_cells]
    cells["slot"][stops[has_many] - 1] ^= -1
    nodes["test"][leaves] = np.where(has_many, layout.MANY_CELLS, layout.ONE_CELL)
    nodes["child"][leaves] = -np.where(has_many, stops - counts, slots[np.cumsum(counts) - 1])
    nodes["threshold"][leaves] = np.where(has_many, divisors, alone)
    return cells


def _keep_stretches(nodes: NDArray[Any], users: NDArray[Any], array: NDArray[Any], lengths_at: Any) -> NDArray[Any]:
    """The parts of a side array that these nodes point to, which then point into the result."""
    starts = nodes["threshold"][users].astype(np.int64)
    lengths = lengths_at(starts).astype(np.int64)
    nodes["threshold"][users] = np.cumsum(lengths) - lengths
    return array[stretches(starts, lengths)]
