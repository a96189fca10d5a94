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
    """Nodes × outputs: the share of the weight that has the class that the node answers."""
    if tree.stores_answers and tree.max_n_classes == 2:
        seconds = _unmoved_shares(tree)
        return np.where(tree.value.argmax(axis=2)[:, 0], seconds, 1 - seconds)[:, None]
    return tree.value.max(axis=2) / tree.value.sum(axis=2)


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
