"""Every node's statistics, added up from the leaves' when they are asked for."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.criteria import SQUARED_ERROR
from sapwood.engine.impurity import impurities
from sapwood.engine.lineage import sum_subtrees
from sapwood.engine.nodes import KIND, MANY_CELLS
from sapwood.engine.problem import safe_scale
from sapwood.model.tree import Tree

_ROUNDING = 1e-14  # a smaller gain in the impurity of classes is none


class Statistics:
    """Arrays follow the order of the nodes in memory."""

    def __init__(self, tree: Tree) -> None:
        self.tree, self.parents, self.leaves = tree, tree.parents(), tree.leaves()
        self.is_leaf = tree.arrays.nodes["child"] <= 0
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

    @property
    def counts(self) -> NDArray[np.float64]:
        """The weights as numbers of rows: scaled to average 1, if they average less."""
        return self.weights / min(self.weights[0] / self.rows[0], 1)

    def leaf_amounts(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Nodes × slots with the leaves' amounts, and what to divide each node's by to get its values."""
        nodes, (owners, slots, cells) = self.tree.arrays.nodes, self.tree.leaf_cells()
        amounts = np.zeros((len(nodes), len(self.tree.outputs.of_slots)))
        amounts[owners, slots] = cells
        return amounts, np.where(nodes["test"] & KIND == MANY_CELLS, nodes["threshold"], 1.0)

    def class_weights(self) -> NDArray[np.float64]:
        """Nodes × slots. A leaf with no weight has its class shares."""
        if self._is_stored:
            return self.tree.arrays.node_values * self.weights[:, None]
        amounts, divisors = self.leaf_amounts()
        empty = np.flatnonzero(self.weights == 0)
        own = amounts[empty] / divisors[empty, None]
        amounts *= (self.weights / divisors)[:, None]
        sums = sum_subtrees(self.parents, amounts)
        sums[empty] = own
        return sums

    @cached_property
    def values(self) -> NDArray[np.float64]:
        """Nodes × slots of means or class shares."""
        if self._is_stored:
            return self.tree.arrays.node_values
        if self.tree.outputs.classes is not None:
            return _per_weight(self.class_weights(), self.weights[:, None])
        amounts, leaves, shares = self.leaf_amounts()[0], self.leaves, self.shares[:, None]
        means, unit = amounts[leaves], safe_scale(amounts)
        amounts[leaves] = (means / unit - means[0] / unit) * shares[leaves]
        values = (_per_weight(sum_subtrees(self.parents, amounts), shares) + means[0] / unit) * unit
        values[leaves] = means
        return values

    @cached_property
    def unit(self) -> float:
        """Values that are divided by this have squares that stay in range."""
        return 1.0 if self.tree.outputs.classes or self.tree.criterion != SQUARED_ERROR else safe_scale(self.values)

    def impurities(self, criterion: int) -> NDArray[np.float64]:
        """The mean over the outputs; entropy is in bits."""
        outputs, arrays = self.tree.outputs, self.tree.arrays
        if self._is_stored and criterion in (self.tree.criterion, SQUARED_ERROR):
            losses = arrays.node_losses if criterion == self.tree.criterion else arrays.node_squared_losses
            return np.maximum(losses, 0) / self.weights
        if outputs.classes is not None:
            of_outputs = (impurities(shares, criterion) for shares in outputs.split(self.values))
            return sum(of_outputs, np.zeros(len(self.parents))) / outputs.count
        between = _per_weight(sum_subtrees(self.parents, self.gains(criterion, self.unit)), self.shares)
        within = _per_weight(self.sum_leaves(np.maximum(self.tree.arrays.leaf_losses, 0)), self.weights)
        with np.errstate(over="ignore"):  # a variance beyond float64 is infinite
            return between * self.unit * self.unit + within

    def gains(self, criterion: int, unit: float) -> NDArray[np.float64]:
        """The impurity that each node's split removes, times its share of the weight, with targets in `unit`."""
        if self.tree.outputs.classes is None and not self._is_stored:
            values = self.values / unit
            gaps = values - values[self.parents]
            return self.sum_children(self.shares * np.einsum("ij,ij->i", gaps, gaps)) / self.tree.outputs.count
        losses = self.impurities(criterion) * self.shares / unit / unit
        gains = losses - self.sum_children(losses)
        return np.where(
            self.is_leaf | (gains <= _ROUNDING * (self.shares if self.tree.outputs.classes else losses)), 0, gains
        )

    def removed_by_column(self) -> NDArray[np.float64]:
        """The sum of the gains of each column's splits. The columns of a weighted sum share its gain."""
        tree, (nodes, columns, shares) = self.tree, self.tree.tested_columns()
        gains = self.gains(tree.criterion, self.unit)[nodes] * shares
        return np.bincount(columns, gains, len(tree.schema.columns)).astype(np.float64)


def _per_weight(sums: NDArray[np.float64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.divide(sums, np.where(weights > 0, weights, 1), out=sums)


def as_shares(amounts: NDArray[np.float64]) -> NDArray[np.float64]:
    """The amounts divided by their sum, or zeros if that is zero."""
    return amounts / (amounts.sum() or 1.0)
