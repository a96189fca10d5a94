"""Every node's statistics, added up from the leaves' when they are asked for."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine import SQUARED_ERROR, ClassFigures, ClassShares, sum_classes, sum_subtrees
from sapwood.model.codec import read_cells
from sapwood.model.tree import Tree
from sapwood.runtime.numerics import safe_scale

_ROUNDING = 1e-14  # a smaller gain in the impurity of classes is none


class Statistics:
    """Arrays follow the order of the nodes in memory."""

    def __init__(self, tree: Tree) -> None:
        self.tree, self.parents, self.leaves = tree, tree.arrays.parents(), tree.arrays.leaves()
        self.is_leaf = tree.arrays.is_leaf()
        self._is_stored = len(tree.arrays.node_values) > 0

    def sum_leaves(self, of_leaves: NDArray[Any]) -> NDArray[np.float64]:
        """For each node, the sum of a number over the leaves at and below it."""
        table = np.zeros(len(self.parents))
        table[self.leaves] = of_leaves
        return sum_subtrees(self.parents, table)

    def sum_children(self, of_nodes: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(self.parents[1:], of_nodes[1:], len(of_nodes)).astype(np.float64, copy=False)

    @cached_property
    def rows(self) -> NDArray[np.int64]:
        return self.sum_leaves(self.tree.arrays.leaf_rows).astype(np.int64)

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        return self.sum_leaves(self.tree.arrays.leaf_weights)

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        return self.weights / self.weights[0]

    @cached_property
    def branch_shares(self) -> NDArray[np.float64]:
        """Each node's share of its parent's weight."""
        return _per_weight(self.weights.copy(), self.weights[self.parents])

    @cached_property
    def counts(self) -> NDArray[np.float64]:
        """The weights as numbers of rows: scaled to average 1, if they average less."""
        return self.weights / min(self.weights[0] / self.rows[0], 1)

    @cached_property
    def cells(self) -> ClassShares:
        if self._is_stored:
            owners, slots = self.tree.arrays.node_values.nonzero()
            shares = self.tree.arrays.node_values[owners, slots]
            return ClassShares(owners, slots, shares, shares * self.weights[owners])
        owners, slots, amounts, divisors = read_cells(self.tree.arrays)
        return ClassShares(owners, slots, amounts / divisors, amounts * (self.weights[owners] / divisors))

    @cached_property
    def classes(self) -> ClassFigures:
        """Each node's figures on its classes."""
        return sum_classes(self.parents, self.weights, self.tree.task.of_slots, self.cells, not self._is_stored)

    @cached_property
    def spans(self) -> NDArray[np.int64]:
        """Nodes × where each one's subtree starts and stops in preorder."""
        sizes = sum_subtrees(self.parents, np.ones(len(self.parents))).astype(np.int64)
        return np.column_stack([self.tree.preorder, self.tree.preorder + sizes])

    @cached_property
    def _cells_in_preorder(self) -> tuple[NDArray[Any], ClassShares]:
        numbers = self.tree.preorder[self.cells.owners].astype(np.int64)
        order = np.argsort(numbers, kind="stable")
        return numbers[order], self.cells.take(order)

    def values_at(self, node: int) -> NDArray[np.float64]:
        """One node's row of `values`. Among many classes, it does not work out the others."""
        if self._is_stored or not self.tree.task.is_wide:
            return self.values[node]
        numbers, cells = self._cells_in_preorder
        below = cells.take(slice(*numbers.searchsorted(self.spans[node])))
        shares = below.shares if self.is_leaf[node] else below.weights / self.weights[node]
        return np.bincount(below.slots, shares, len(self.tree.task.of_slots)).astype(np.float64, copy=False)

    @cached_property
    def values(self) -> NDArray[np.float64]:
        """Nodes × slots of means or class shares. A leaf's are those that prediction adds up, to the bit."""
        if self._is_stored:
            return self.tree.arrays.node_values
        amounts = np.zeros((len(self.parents), len(self.tree.task.of_slots)))
        if self.tree.task.classes is not None:
            cells = self.cells
            amounts[cells.owners, cells.slots] = cells.weights
            values = _per_weight(sum_subtrees(self.parents, amounts), self.weights[:, None])
            values[cells.owners, cells.slots] = cells.shares
            return values
        owners, slots, means, _ = read_cells(self.tree.arrays)
        amounts[owners, slots], leaves, shares = means, self.leaves, self.shares[:, None]
        means, unit = amounts[leaves], safe_scale(amounts)
        amounts[leaves] = (means / unit - means[0] / unit) * shares[leaves]
        values = (_per_weight(sum_subtrees(self.parents, amounts), shares) + means[0] / unit) * unit
        values[leaves] = means
        return values

    @cached_property
    def unit(self) -> float:
        """Values that are divided by this have squares that stay in range."""
        return 1.0 if self.tree.task.classes or self.tree.criterion != SQUARED_ERROR else safe_scale(self.values)

    def impurities(self, criterion: int) -> NDArray[np.float64]:
        """The mean over the outputs; entropy is in bits."""
        task, arrays = self.tree.task, self.tree.arrays
        if self._is_stored and criterion in (self.tree.criterion, SQUARED_ERROR):
            losses = arrays.node_losses if criterion == self.tree.criterion else arrays.node_squared_losses
            return _per_weight(np.maximum(losses, 0), self.weights)
        if task.classes is not None:
            return self.classes.impurities(criterion)
        between = _per_weight(sum_subtrees(self.parents, self.gains(criterion, self.unit)), self.shares)
        within = _per_weight(self.sum_leaves(np.maximum(self.tree.arrays.leaf_losses, 0)), self.weights)
        with np.errstate(over="ignore"):  # a variance beyond float64 is infinite
            return between * self.unit * self.unit + within

    def gains(self, criterion: int, unit: float) -> NDArray[np.float64]:
        """The impurity that each node's split removes, times its share of the weight, with targets in `unit`."""
        if self.tree.task.classes is None and not self._is_stored:
            values = self.values / unit
            gaps = values - values[self.parents]
            return self.sum_children(self.shares * np.einsum("ij,ij->i", gaps, gaps)) / self.tree.task.count
        losses = self.impurities(criterion) * self.shares / unit / unit
        gains = losses - self.sum_children(losses)
        return np.where(
            self.is_leaf | (gains <= _ROUNDING * (self.shares if self.tree.task.classes else losses)), 0, gains
        )

    def removed_by_column(self) -> NDArray[np.float64]:
        """The sum of the gains of each column's splits. The columns of a weighted sum share its gain."""
        tree, (nodes, columns, shares) = self.tree, self.tree.arrays.tested_columns()
        gains = self.gains(tree.criterion, self.unit)[nodes] * shares
        return np.bincount(columns, gains, len(tree.schema.columns)).astype(np.float64)


def as_observed(tree: Tree) -> Statistics:
    """The statistics of the rows as they were seen, without the class weights. Several outputs then count rows."""
    weighted, observed, factors = Statistics(tree), Statistics(tree), tree.class_factors
    if factors is None:
        return weighted
    if tree.task.count > 1:
        observed.classes, observed.weights = weighted.classes, weighted.rows.astype(np.float64)
        return observed
    cells, n_nodes = weighted.cells, len(weighted.parents)
    own = np.where(factors > 0, factors, 1)[cells.slots]
    shares, weights = cells.shares / own, cells.weights / own
    observed.cells = cells._replace(shares=shares / np.bincount(cells.owners, shares)[cells.owners], weights=weights)
    totals = np.bincount(cells.owners, weights, n_nodes).astype(np.float64)
    observed.weights = totals if len(tree.arrays.node_values) else sum_subtrees(weighted.parents, totals)
    return observed


def _per_weight(sums: NDArray[np.float64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.divide(sums, np.where(weights > 0, weights, 1), out=sums)


def as_shares(amounts: NDArray[np.float64]) -> NDArray[np.float64]:
    """The amounts divided by their sum, or zeros if that is zero."""
    return amounts / (amounts.sum() or 1.0)


def rarer_class(tree: Tree) -> int:
    """Return the code of the rarer of two classes. A converted or older model knows only its trees' counts."""
    if tree.task.rarer is not None:
        return tree.task.rarer
    first, second = (as_observed(tree) if tree.prior is None else Statistics(tree)).values_at(0)
    return int(first >= second)
