"""Turn each multiway test into a balanced subtree of binary ones."""

from dataclasses import replace
from typing import Any

import numpy as np

from sapwood.engine.tree import nodes as layout
from sapwood.model.splits import Split, read_split
from sapwood.model.statistics import Statistics
from sapwood.model.tree import Tree


def to_binary(tree: Tree) -> Tree:
    """A binary tree that sends every row to the same leaf."""
    if len(tree.arrays.tables) == 0 or tree.is_oblique:
        return tree
    arrays, margins = tree.arrays, tree.arrays.margins_by_node().tolist()
    old, weights = arrays.nodes.tolist(), Statistics(tree).weights.tolist()
    nodes, leaves, new_margins, listed = list[Any](), list[int](), list[int](), list[int]()
    # An old node, and if it is partly converted, its test with each branch's codes and the branches that remain.
    queue: list[tuple[int, tuple[Split, list[list[int]], int, int] | None]] = [(0, None)]
    for index, (node, part) in enumerate(queue):
        if old[node][1] <= 0:
            nodes.append(old[node])
            leaves.append(node)
            continue
        split, codes, start, stop = part or _whole(read_split(arrays, node, margins[node]))
        first, middle = node + old[node][1], (start + stop) // 2
        test = split.column << layout.COLUMN_SHIFT
        if start <= split.missing_branch < stop:
            test |= layout.SAW_MISSING * split.saw_missing | (split.missing_branch >= middle)
        else:  # no missing value gets here
            sides = (sum(weights[first + a : first + b]) for a, b in ((start, middle), (middle, stop)))
            test |= next(sides) <= next(sides)
        if split.limits:
            threshold = split.limits[middle - 1]
            new_margins.append(split.margins[middle - 1])
        else:
            left = sorted(code for branch in codes[start:middle] for code in branch)
            threshold, test = len(listed), test | layout.CATEGORY_LIST
            listed += [len(left), *left]
        nodes.append((threshold, len(queue) - index, test))
        for low, high in (start, middle), (middle, stop):
            queue.append((first + low, None) if high - low == 1 else (node, (split, codes, low, high)))

    order = tree.leaves().searchsorted(leaves)
    grown = arrays._replace(
        nodes=np.array(nodes, layout.NODE),
        categories=np.array(listed, np.int32),
        tables=np.empty(0),
        leaf_rows=arrays.leaf_rows[order],
        leaf_weights=arrays.leaf_weights[order],
        leaf_losses=arrays.leaf_losses[order] if len(arrays.leaf_losses) else arrays.leaf_losses,
        margins=np.array(new_margins, np.int16),
    )
    return replace(tree, arrays=grown)


def _whole(split: Split) -> tuple[Split, list[list[int]], int, int]:
    codes: list[list[int]] = [[] for _ in range(split.n_branches)]
    for code, branch in split.branches.items():
        codes[branch].append(code)
    return split, codes, 0, split.n_branches
