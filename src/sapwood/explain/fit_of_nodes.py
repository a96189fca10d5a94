"""How well each node's answer fits its training rows. Arrays follow the numbers of `tree_`."""

import math

import numpy as np
from numpy.typing import NDArray

from sapwood.model.view import UNDEFINED, TreeView

Numbers = NDArray[np.float64]
_ROUNDING = 1e-6  # a square root halves the digits of a share


def is_leaf_with_weight(tree: TreeView) -> NDArray[np.bool_]:
    return (tree.feature == UNDEFINED) & (tree.weighted_n_node_samples > 0)


def accuracies(tree: TreeView) -> Numbers:
    """Nodes × outputs: the share of the rows, by their sample weights, that have the class that the node answers."""
    choices, shares, factors = tree.choices, tree.top_shares, real_factors(tree)
    if tree.decision.has_rule or (tree.stores_answers and tree.max_n_classes == 2):
        return np.take_along_axis(real_shares(tree), choices, axis=1)
    if factors is None:
        return shares.clip(max=1)
    real = shares[:, 0] * tree.weighted_n_node_samples / factors[choices[:, 0]]
    real /= np.where(tree.observed_weights > 0, tree.observed_weights, np.nan)
    return np.where(shares < 1, real.round(12)[:, None], 1.0)


def real_shares(tree: TreeView) -> Numbers:
    """Nodes × the classes of one output: their shares of the rows, before any class weight or constraint."""
    if tree.stores_answers and tree.max_n_classes == 2:
        seconds = _unmoved_shares(tree)
        return without_class_weights(tree, np.column_stack([1 - seconds, seconds]))
    return without_class_weights(tree, tree.value[:, 0])


def real_factors(tree: TreeView) -> Numbers | None:
    """The class weights, if they can be taken out again: those of several outputs are multiplied in each row."""
    factors = tree.class_factors
    return (
        None if factors is None or tree.n_outputs > 1 or tree.prior is not None else np.where(factors > 0, factors, 1)
    )


def without_class_weights(tree: TreeView, shares: Numbers) -> Numbers:
    """Shares of the rows, from a last axis of the classes' shares of the weight."""
    if (factors := real_factors(tree)) is None:
        return shares
    return shares / factors / (shares / factors).sum(axis=-1, keepdims=True)


def _unmoved_shares(tree: TreeView) -> Numbers:
    """The second class's share before `monotonic_cst` moved it; NaN in the rare case that the tree does not tell.

    A node's Gini impurity gives the size of one class's lead in weight, but not whose it is. Two children's leads add
    up to their parent's, which settles that. Under a tied parent, the child with the higher answer has the lead.
    """
    moved, weights, parents = tree.value[:, 0, 1], tree.weighted_n_node_samples, tree.parent[1:]
    sizes = np.sqrt(np.maximum(1 - 2 * tree.squared_errors, 0))  # of two classes, the squared error is the Gini
    leads = sizes * (weights / weights[0])
    siblings = tree.children_left[parents] + tree.children_right[parents] - np.arange(1, len(moved))
    agrees = np.sign(leads[parents] ** 2 + leads[1:] ** 2 - leads[siblings] ** 2)
    is_tied, orders = sizes[parents] < _ROUNDING, np.sign(moved[1:] - moved[siblings])
    signs = [np.sign(moved[0] - 0.5)]
    for parent, tied, order, agreement in zip(parents.tolist(), is_tied, orders, agrees, strict=True):
        signs.append((order or math.nan) if tied else signs[parent] * agreement)
    shares = np.where(sizes < _ROUNDING, 0.5, (1 + np.array(signs) * sizes) / 2)
    return np.where(abs(shares - moved) < _ROUNDING**2, moved, shares.round(12))
