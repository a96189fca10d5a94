"""Put subtrees in the place of some of a tree's nodes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine import BY_NODE, TreeArrays, sum_paths
from sapwood.model.codec import Cells, TreeWriter, join, read_cells, rearrange


def graft(tree: TreeArrays, subtrees: Mapping[int, TreeArrays]) -> TreeArrays:
    """Replace some nodes, and whatever lies below them, by subtrees with any kinds of tests.

    No node may lie below another of them. If the tree stores its nodes' values the subtrees must too, and the values
    of the nodes above them stay as they were.
    """
    parts, replaced = [tree, *subtrees.values()], list(subtrees)
    if tree.is_leaf()[replaced].all():
        return hang(parts, replaced)
    ends = np.bincount(replaced, minlength=len(tree.nodes)) > 0
    grafted = hang(parts, replaced, np.flatnonzero(sum_paths(tree.parents(), ends) != ends))
    # The lists, tables and cells of the nodes that were cut off go too.
    leaves = grafted.leaf_rows, grafted.leaf_weights, grafted.leaf_losses
    return keep_top(grafted, np.arange(len(grafted.nodes)), grafted.is_leaf(), read_cells(grafted), *leaves)


def hang(parts: Sequence[TreeArrays], replaced: Sequence[int], dropped: Any = ()) -> TreeArrays:
    """Make one tree, in which the root of each part but the first takes the place of a node of an earlier one.

    The `replaced` nodes, and any that are `dropped`, are numbered through all the parts.
    """
    joined, roots = join(parts), np.cumsum([len(part.nodes) for part in parts])[:-1]
    stays, order = np.ones(len(joined.nodes), bool), np.arange(len(joined.nodes))
    stays[roots], stays[np.asarray(dropped, np.int64)], order[list(replaced)] = False, False, roots
    return rearrange(joined, order[stays], np.cumsum(stays) - 1)


def keep_top(
    tree: TreeArrays, kept: NDArray[np.int64], ends: NDArray[np.bool_], cells: Cells, *leaves: Any
) -> TreeArrays:
    """Keep some nodes, and make leaves of those that `ends` marks, with their rows, weights and losses.

    The cells' owners are numbered as in the old tree.
    """
    moved_to, first_children, inner = np.zeros(len(ends), np.int64), np.zeros(len(kept), np.int64), ~ends[kept]
    moved_to[kept] = np.arange(len(kept))
    first_children[inner] = moved_to[tree.first_children(kept[inner])]
    writer = TreeWriter(first_children)
    writer.copy_tests(np.flatnonzero(inner), tree, kept[inner])
    top = writer.finish(cells._replace(owners=moved_to[cells.owners]), *leaves)
    return top._replace(**{name: getattr(tree, name)[kept] for name in BY_NODE if len(tree.node_values)})


def subtree_of(tree: TreeArrays, node: int) -> TreeArrays:
    """Return a node and all below it as a tree of its own."""
    is_below = sum_paths(tree.parents(), np.arange(len(tree.nodes)) == node) > 0
    return rearrange(tree, np.flatnonzero(is_below), np.cumsum(is_below) - 1)
