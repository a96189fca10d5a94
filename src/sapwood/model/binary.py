"""Turn each multiway test into a balanced subtree of binary ones."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from sapwood.engine import BY_NODE
from sapwood.model.codec import Split, TreeWriter, read_cells, read_split
from sapwood.model.statistics import Statistics
from sapwood.model.tree import Tree


def to_binary(tree: Tree) -> Tree:
    """Return a binary tree that sends every row to the same leaf."""
    if len(tree.arrays.tables) == 0 or (tree.is_oblique and not _has_wide_tests(tree)):
        return tree
    arrays, margins, weights = tree.arrays, tree.arrays.margins_by_node().tolist(), Statistics(tree).weights.tolist()
    is_leaf, first_children, tests = arrays.is_leaf(), list[int](), list[tuple[int, Split, int, bool, Any]]()
    # An old node, and if it is partly converted, its test with each branch's codes and the branches that remain.
    queue: list[tuple[int, tuple[Split, list[list[int]], int, int] | None]] = [(0, None)]
    for index, (node, part) in enumerate(queue):
        first_children.append(0 if is_leaf[node] else len(queue))
        if is_leaf[node]:
            continue
        split, codes, start, stop = part or _whole(read_split(arrays, node, margins[node]))
        first, middle = int(arrays.first_children(node)), (start + stop) // 2
        if start <= split.missing_branch < stop:
            route = split.missing_branch >= middle, split.saw_missing
        else:  # no missing value gets here
            sides = (sum(weights[first + a : first + b]) for a, b in ((start, middle), (middle, stop)))
            route = next(sides) <= next(sides), False
        tests.append((index, split, *route, middle - 1 if split.limits else list(chain(*codes[start:middle]))))
        for low, high in (start, middle), (middle, stop):
            queue.append((first + low, None) if high - low == 1 else (node, (split, codes, low, high)))

    writer = TreeWriter(np.array(first_children))
    for index, split, missing, saw_missing, left in tests:
        if split.terms:
            writer.copy_tests(np.array([index]), arrays, np.array([queue[index][0]]))
        elif split.limits:
            writer.write_thresholds(index, split.column, missing, saw_missing, split.limits[left], split.margins[left])
        else:
            writer.write_subset(index, split.column, missing, saw_missing, left)
    olds, moved_to, cells = np.array([node for node, _ in queue]), np.empty(len(is_leaf), np.int64), read_cells(arrays)
    moved_to[olds] = np.arange(len(olds))
    order = arrays.leaves().searchsorted(olds[is_leaf[olds]])
    leaves = (
        each[order] if len(each) else each for each in (arrays.leaf_rows, arrays.leaf_weights, arrays.leaf_losses)
    )
    binary = replace(tree, arrays=writer.finish(cells._replace(owners=moved_to[cells.owners]), *leaves))
    if len(arrays.node_values):  # a new node lies between an old one and its children, and has no median of its own
        binary = replace(binary, arrays=binary.arrays._replace(**_stored_values(tree, binary, olds)))
    noted = ((index, split, tree.notes_by_node.get(queue[index][0])) for index, split, *_ in tests)
    # CHAID's figures are those of a whole test.
    return binary.with_notes(
        {at: note for at, split, note in noted if note and (note.is_by_hand or split.n_branches == 2)}
    )


def _stored_values(tree: Tree, binary: Tree, olds: Any) -> dict[str, Any]:
    """Give each old node its own values, and each new one its parent's, with its share of the losses."""
    shares = Statistics(binary).weights / np.maximum(Statistics(tree).weights[olds], 1e-300)
    values, *losses = (getattr(tree.arrays, name)[olds] for name in BY_NODE)
    return dict(zip(BY_NODE, [values, *(each * shares for each in losses)], strict=True))


def _has_wide_tests(tree: Tree) -> bool:
    arrays = tree.arrays
    return len(arrays.nodes) != 2 * len(arrays.leaf_rows) - 1 or bool(arrays.has_branch_by_category().any())


def _whole(split: Split) -> tuple[Split, list[list[int]], int, int]:
    codes: list[list[int]] = [[] for _ in range(split.n_branches)]
    for code, branch in split.branches.items():
        codes[branch].append(code)
    return split, codes, 0, split.n_branches
