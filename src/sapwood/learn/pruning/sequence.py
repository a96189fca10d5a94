"""Nested subtrees of one tree, from the whole to the root alone."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sapwood.engine import TIE, nearest_above, weakest_links
from sapwood.learn.pruning.cutting import cut_back
from sapwood.learn.pruning.losses import Loss
from sapwood.model.statistics import Statistics
from sapwood.model.tree import Tree


class Sequence:
    """Each split has a *level*, no higher than its parent's; the subtree at a level has the splits above it."""

    def __init__(self, statistics: Statistics, gains: NDArray[np.float64], levels: NDArray[np.float64]) -> None:
        self.statistics, self.gains, self.levels = statistics, gains, levels

    @cached_property
    def steps(self) -> NDArray[np.float64]:
        """The levels at which the subtree shrinks, ascending. Of levels that are tied, the highest stands for all."""
        levels = np.unique(self.levels[~self.statistics.is_leaf])
        return levels[np.diff(levels, append=np.inf) > TIE * levels]

    @cached_property
    def _lifetimes(self) -> NDArray[np.int64]:
        """For each node, the number of the first subtree in which it has no split. Subtree 0 is the whole."""
        return np.where(self.statistics.is_leaf, 0, self.steps.searchsorted(self.levels) + 1)

    def sum_leaves(self, of_nodes: NDArray[np.float64]) -> NDArray[np.float64]:
        """For each subtree, the sum over its leaves. Summing from the root keeps the small subtrees' exact."""
        changes = np.where(self.statistics.is_leaf, 0, self.statistics.sum_children(of_nodes) - of_nodes)
        by_step = np.bincount(self._lifetimes, changes, len(self.steps) + 1)
        return np.cumsum(np.concatenate([[of_nodes[0]], by_step[:0:-1]]))[::-1]

    def sizes(self) -> NDArray[np.int64]:
        return self.sum_leaves(np.ones(len(self.levels))).astype(np.int64)

    def training_losses(self, loss: Loss) -> NDArray[np.float64]:
        removed = np.bincount(self._lifetimes, loss.gains(self.statistics), len(self.steps) + 1)
        return loss.in_training(self.statistics) + np.cumsum(removed, dtype=np.float64)

    def at(self, level: float) -> Tree:
        return cut_back(self.statistics, self.levels <= level)

    def subtree(self, number: int) -> Tree:
        return self.at(self.steps[number - 1] if number else -np.inf)


def by_weakest_link(tree: Tree, loss: Loss) -> Sequence:
    """Breiman's sequence. A level is an alpha: the training loss that a leaf must save. Empty leaves cost nothing."""
    statistics = Statistics(tree)
    gains, n_branches = loss.gains(statistics), statistics.sum_children(statistics.weights > 0)
    costs = np.where(statistics.is_leaf, 0, np.maximum(n_branches - 1, 1))
    return Sequence(statistics, gains, weakest_links(statistics.parents, gains, costs))


def by_age(tree: Tree, loss: Loss) -> Sequence:
    """The trees that best-first growth passed through. Children lie in memory in the order in which they were made."""
    statistics, levels = Statistics(tree), np.full(len(tree.arrays.nodes), -np.inf)
    inner = tree.arrays.inner_nodes()
    levels[inner] = len(levels) - tree.arrays.first_children(inner)
    return Sequence(statistics, loss.gains(statistics), levels)


def _own_loss(tree: Tree) -> Loss:
    return Loss(tree.criterion, Statistics(tree).unit if tree.task.classes is None else 1.0)


def prune_at(tree: Tree, alpha: float) -> Tree:
    """Minimal cost-complexity pruning on the tree's own impurity. As in scikit-learn, an alpha of 0 prunes nothing."""
    if not alpha:
        return tree
    loss = _own_loss(tree)
    return by_weakest_link(tree, loss).at(alpha * (1 + TIE) / loss.unit / loss.unit)


def pruning_path(tree: Tree) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The alpha of each weakest link in turn, from 0, and the leaves' impurity once it is cut."""
    loss = _own_loss(tree)
    sequence = by_weakest_link(tree, loss)
    statistics, alphas = sequence.statistics, sequence.levels
    is_head = ~statistics.is_leaf & (alphas < alphas[statistics.parents])
    is_head[0] = not statistics.is_leaf[0]
    heads = np.flatnonzero(is_head)
    heads = heads[np.argsort(alphas[heads], kind="stable")]
    owners = nearest_above(statistics.parents, is_head)  # a split is cut with this link
    removed = np.bincount(owners, sequence.gains, len(alphas))[heads]
    impurities = loss.in_training(statistics) + np.cumsum(np.concatenate([[0], removed]))
    return loss.as_given(np.concatenate([[0], alphas[heads]])), loss.as_given(impurities)
