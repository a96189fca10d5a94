"""Measure how much a tree's loss on a row rises when one column takes the value of another row.

This is permutation importance (Breiman, 2001), with the other row drawn with replacement. Only the columns on a row's
path can change its leaf, so only those are tried, each from the node where it sends the row another way.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.structs import Floats, Longs, Struct, size, tail
from sapwood.engine.inputs.matrix import Matrix, matrix_struct, value_at
from sapwood.engine.inputs.random import derive, draw
from sapwood.engine.tree.arrays import TreeArrays
from sapwood.engine.tree.nodes import (
    COLUMN_SHIFT,
    KIND,
    N_KEYS,
    TERMS,
    WEIGHTED_SUM,
    TreeStruct,
    branch_of,
    read_cell,
    tested_value,
    tested_value_with,
)

_RESULTS_A_CALL = 2**18  # a larger buffer needs fewer calls, but more memory, and Ctrl-C waits longer


class _Shuffle(Struct):
    """This struct holds one tree and some rows, and receives the changes in loss that `_shuffle_columns` finds."""

    tree: TreeStruct
    matrix: Matrix
    targets: Floats  # rows × outputs: numbers divided by `unit`, or slots
    unit: float
    n_outputs: int
    is_regression: bool
    rows: Longs
    seed: int
    parted: Longs  # by column: 1 + the last row that another value in it sent another way
    indices: Longs  # row × columns + column, for each result
    changes: Floats
    count: int


@inline
def _loss(shuffle: _Shuffle, leaf: int, row: int) -> float:
    """Return a leaf's squared error on a row, or its Brier score less a constant, summed over the outputs."""
    node, targets, loss = shuffle.tree.nodes[leaf], tail(shuffle.targets, row * shuffle.n_outputs), 0.0
    number, is_last, output = 0, False, 0
    while not is_last:
        slot, value, is_last = read_cell(shuffle.tree, node, number)
        number += 1
        if shuffle.is_regression:
            loss += (value / shuffle.unit - targets[slot]) ** 2
        else:
            while output + 1 < shuffle.n_outputs and targets[output] < slot:
                output += 1
            loss += value * (value - 2 * (targets[output] == slot))
    return loss


@inline
def _leaf(shuffle: _Shuffle, at: int, row: int, column: int, value: float) -> int:
    """Return the leaf that a row reaches from the node `at`, with `value` in `column`."""
    tree = shuffle.tree
    while tree.nodes[at].child > 0:
        node = tree.nodes[at]
        own = tested_value_with(tree, node.test, node.threshold, shuffle.matrix, row, column, value)
        at += node.child + branch_of(tree, node.test, node.threshold, own)
    return at


@kernel
def _shuffle_columns(shuffle: _Shuffle, start: int, stop: int) -> None:
    """List, for a stretch of rows, each column on their path with the loss that another row's value in it would add.

    Changes of zero are left out. The list is `indices` and `changes`, up to `count`.
    """
    tree, matrix, rows, shuffle.count = shuffle.tree, shuffle.matrix, shuffle.rows, 0
    for index in range(start, stop):
        row, at = rows[index], 0
        leaf = _leaf(shuffle, 0, row, -1, 0.0)
        loss = _loss(shuffle, leaf, row)
        while at != leaf:
            node = tree.nodes[at]
            is_sum = node.test & KIND == WEIGHTED_SUM
            table = tail(tree.tables, int(node.threshold) if is_sum else 0)
            branch = branch_of(
                tree, node.test, node.threshold, tested_value(tree, node.test, node.threshold, matrix, row)
            )
            for term in range(int(table[N_KEYS]) if is_sum else 1):
                column = int(table[TERMS + 3 * term]) if is_sum else node.test >> COLUMN_SHIFT
                if shuffle.parted[column] == row + 1:
                    continue
                value = value_at(matrix, rows[draw(derive(shuffle.seed, row), column, size(rows))], column)
                other = branch_of(
                    tree,
                    node.test,
                    node.threshold,
                    tested_value_with(tree, node.test, node.threshold, matrix, row, column, value),
                )
                if other != branch:
                    change = _loss(shuffle, _leaf(shuffle, at + node.child + other, row, column, value), row) - loss
                    shuffle.indices[shuffle.count], shuffle.changes[shuffle.count] = (
                        row * matrix.n_columns + column,
                        change,
                    )
                    shuffle.count, shuffle.parted[column] = shuffle.count + (change != 0), row + 1
            at += node.child + branch


class Shuffler:
    """A shuffler serves the trees of a forest, on any threads. Numbers are divided by `unit`."""

    def __init__(self, matrix: Any, targets: NDArray[Any], unit: float, is_regression: bool) -> None:
        """Wrap what all trees share."""
        self._n_columns, targets = matrix.shape[1], np.ascontiguousarray(targets / unit)
        self._shared = {"matrix": matrix_struct(matrix), "targets": targets, "unit": unit}
        self._shared |= {"n_outputs": targets.shape[1], "is_regression": is_regression}

    def list_changes(
        self, tree: TreeArrays, rows: NDArray[np.int64], seed: int, most_on_a_path: int
    ) -> tuple[Any, Any]:
        """Return each row × columns + column whose shuffling among `rows` changes the loss, and those changes."""
        state = _Shuffle(tree=tree.as_struct(), rows=rows, seed=seed, **self._shared)
        longest, found = min(most_on_a_path, self._n_columns) + 1, []
        step, state.parted = _RESULTS_A_CALL // longest + 1, np.zeros(self._n_columns, np.int64)
        state.indices, state.changes = np.empty(step * longest, np.int64), np.empty(step * longest)
        for start in range(0, len(rows) or 1, step):
            _shuffle_columns(state, start, min(start + step, len(rows)))
            found.append((state.indices[: state.count].copy(), state.changes[: state.count].copy()))
        indices, changes = map(np.concatenate, zip(*found, strict=True))
        return indices, changes
