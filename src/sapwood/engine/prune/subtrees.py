"""Find the subtrees that do not pay for their leaves. Each pass takes every node's parent, and none recurses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.structs import Floats, Longs, Struct, size
from sapwood.engine.node.criteria import TIE


class _Links(Struct):
    """This struct holds each split's *group*: itself, and the splits below it that are pruned only when it is."""

    parents: Longs
    gains: Floats  # by node: the fall in loss that its group brings
    costs: Floats  # by node: the leaves that its group adds
    alphas: Floats  # by node: its group's gain for each leaf added
    heaps: Longs  # the top of a skew heap of the groups below each node, highest alpha first; 0 for none
    lefts: Longs  # by node: its left child in a heap
    rights: Longs  # by node: its right child in a heap


@inline
def _merged(links: _Links, one: int, other: int) -> int:
    """Merge two skew heaps (Sleator and Tarjan, 1986), and return the top of the result."""
    lefts, rights, last = links.lefts, links.rights, 0  # the root is in no heap, so its `lefts` can hold the result
    while one and other:
        if links.alphas[other] > links.alphas[one]:
            one, other = other, one
        lefts[last], last, following = one, one, rights[one]
        rights[one], one = lefts[one], following
    lefts[last] = one + other
    return lefts[0]


@kernel
def _find_alphas(links: _Links) -> None:
    """Form the groups bottom up, and then cap each node's alpha at its parent's."""
    gains, costs, alphas, heaps = links.gains, links.costs, links.alphas, links.heaps
    for node in range(size(alphas) - 1, -1, -1):
        if costs[node]:
            top = heaps[node]
            while top and alphas[top] * costs[node] >= gains[node] * (1 - TIE):
                gains[node], costs[node] = gains[node] + gains[top], costs[node] + costs[top]
                alphas[top] = np.inf
                top = _merged(links, links.lefts[top], links.rights[top])
            alphas[node], links.lefts[node] = gains[node] / costs[node], top
            if node:
                heaps[links.parents[node]] = _merged(links, heaps[links.parents[node]], node)
    for node in range(1, size(alphas)):
        alphas[node] = min(alphas[node], alphas[links.parents[node]])


def weakest_links(parents: NDArray[np.int64], gains: NDArray[Any], costs: NDArray[Any]) -> NDArray[np.float64]:
    """Return for each split the price of a leaf from which it no longer pays, given its gain and the leaves it adds.

    These are the alphas of cost-complexity pruning (Breiman et al., 1984). A leaf has −inf. Bottom up, a split absorbs
    the groups below it that would outlast it. That is O(n log n).
    """
    links = _Links(parents=parents, gains=gains.astype(np.float64), costs=costs.astype(np.float64))
    links.alphas = np.full(len(parents), -np.inf)
    links.heaps, links.lefts, links.rights = np.zeros((3, len(parents)), np.int64)
    _find_alphas(links)
    return links.alphas


class _Replacement(Struct):
    """This struct holds each node's loss as a leaf, and that of its subtree once it is pruned."""

    parents: Longs
    as_leaf: Floats
    as_tree: Floats
    slack: float


@kernel
def _replace(state: _Replacement) -> None:
    """Add to each parent's `as_tree`, bottom up, each child's loss as a leaf if that is no worse, or else as a tree."""
    for node in range(size(state.parents) - 1, 0, -1):
        as_leaf, as_tree = state.as_leaf[node], state.as_tree[node]
        state.as_tree[state.parents[node]] += as_leaf if as_leaf <= as_tree * (1 + TIE) + state.slack else as_tree


def no_worse_as_leaves(
    parents: NDArray[np.int64], is_leaf: NDArray[np.bool_], as_leaf: NDArray[np.float64], slack: float
) -> NDArray[np.bool_]:
    """Mark, bottom up, the nodes whose loss as a leaf is within `slack` of that of what is left of their subtree."""
    state = _Replacement(parents=parents, as_leaf=as_leaf, as_tree=np.where(is_leaf, np.inf, 0), slack=slack)
    _replace(state)
    return as_leaf <= state.as_tree * (1 + TIE) + slack
