"""Choose the nodes that a picture shows."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from sapwood.explain.fit_of_nodes import is_leaf_with_weight
from sapwood.model.view import UNDEFINED, Node, TreeView

_WHOLE_UP_TO = 64  # leaves
_READABLE_TIPS, _READABLE_DEPTH = 20, 8


@dataclass(slots=True)
class Shown:
    """A box: one node, or with `stands_for` the lightest branches of `node` together."""

    node: Node
    parent: int  # its place in the list; −1 for the root
    weight: float
    hidden_leaves: int = 0
    stands_for: int = 0
    empty: list[Node] = field(default_factory=list)  # children that no training row reached


def readable_limits(tree: TreeView) -> tuple[int | None, int | None]:
    """The depth, and the branches of a node, beyond which a large tree is too wide or too tall to read."""
    is_drawn = tree.weighted_n_node_samples > 0
    depths, is_leaf = tree.compute_node_depths()[is_drawn] - 1, tree.feature[is_drawn] == UNDEFINED
    if is_leaf.sum() <= _WHOLE_UP_TO:
        return None, None
    tips = np.cumsum(np.bincount(depths[is_leaf])) + np.bincount(depths, ~is_leaf)
    depth = int((tips <= _READABLE_TIPS).sum()) - 1
    return min(max(depth, 1), _READABLE_DEPTH), _READABLE_TIPS


def choose(
    tree: TreeView, max_depth: int | None, most_branches: int | None = None, path: Collection[int] = ()
) -> list[Shown]:
    """The boxes in preorder. The nodes on `path` are shown whatever the limits."""
    weights = tree.observed_weights
    leaves_before = np.concatenate([[0], np.cumsum(is_leaf_with_weight(tree))])
    deepest = math.inf if max_depth is None else max_depth

    def leaves(node: Node, end: int) -> int:
        return int(leaves_before[end] - leaves_before[node.id])

    boxes: list[Shown] = []
    stack = [(Shown(tree.root, -1, weights[0]), tree.node_count)]  # with the number that follows its subtree
    while stack:
        box, end = stack.pop()
        node, index = box.node, len(boxes)
        boxes.append(box)
        if node.is_leaf or box.stands_for:
            continue
        if node.depth >= deepest and node.id not in path:
            box.hidden_leaves = leaves(node, end)
            continue
        children = node.children
        ends = dict(zip(children, [*(child.id for child in children[1:]), end], strict=True))
        box.empty = [child for child in children if not child.weight and child.id not in path]
        kept = [child for child in children if child.weight or child.id in path]
        if most_branches is not None and len(kept) > most_branches:
            ranked = sorted(kept, key=lambda child: (child.id not in path, -child.weight))
            kept, rest = sorted(ranked[: most_branches - 1], key=lambda child: child.id), ranked[most_branches - 1 :]
            hidden = sum(leaves(child, ends[child]) for child in rest)
            stack.append((Shown(node, index, sum(weights[child.id] for child in rest), hidden, len(rest)), end))
        stack.extend((Shown(child, index, weights[child.id]), ends[child]) for child in reversed(kept))
    return boxes
