"""Measure how much the loss of a forest's out-of-bag answer rises when a set of columns takes another row's values.

This is permutation importance (Breiman, 2001), with the other row drawn with replacement, and the same for all trees.
Only the sets on a row's path can change its leaf, so only those are tried, each from the node where it sends the row
another way. A *pair* is a row of the block and a set.
"""

import threading
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.simd import where
from sapwood.engine.compiler.structs import Bytes, Floats, Longs, Struct, size, tail, zeroed
from sapwood.engine.inputs.matrix import Matrix, matrix_struct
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
    tested_value_with,
)

_CELLS_A_BLOCK, _MOST_ROWS = 2**20, 4096  # a longer block reuses each tree's cached nodes more, but Ctrl-C waits longer


class _Shuffle(Struct):
    """This struct holds the forest and its rows, and one thread's sums for a block of them."""

    trees: Annotated[list[TreeStruct], TreeStruct]
    n_trees: int
    left_out: Bytes  # trees × a bit for each of `rows`
    rows: Longs
    matrix: Matrix
    targets: Floats  # all rows × outputs: numbers divided by `unit`, or slots
    unit: float
    outputs: Longs  # by slot
    n_outputs: int
    is_regression: bool
    sets: Longs  # by column
    n_sets: int
    parted: Longs  # by set: the last visit in which it sent the row another way
    n_visits: int
    counts: Floats  # by row of the block: its trees
    sums: Floats  # rows of the block × slots
    shifts: Floats  # pairs × slots: what the shuffle adds to the sums; 0 between blocks
    is_listed: Bytes  # by pair
    pairs: Longs  # those with a shift, up to `count`
    changes: Floats  # of their losses
    count: int


@inline
def _add_leaf(tree: TreeStruct, leaf: int, sums: Floats, factor: float) -> None:
    """Add a leaf's answer, times a factor, to the slots."""
    number, is_last = 0, False
    while not is_last:
        slot, value, is_last = read_cell(tree, tree.nodes[leaf], number)
        sums[slot], number = sums[slot] + value * factor, number + 1


@inline
def _child(shuffle: _Shuffle, tree: TreeStruct, at: int, row: int, changed: int, donor: int) -> int:
    """Return the node that a row goes to next, with the donor's values in the set `changed`."""
    node = tree.nodes[at]
    value = tested_value_with(tree, node.test, node.threshold, shuffle.matrix, row, shuffle.sets, changed, donor)
    return at + node.child + branch_of(tree, node.test, node.threshold, value)


@inline
def _leaf(shuffle: _Shuffle, tree: TreeStruct, at: int, row: int, changed: int, donor: int) -> int:
    """Follow `_child` to the end."""
    while tree.nodes[at].child > 0:
        at = _child(shuffle, tree, at, row, changed, donor)
    return at


@inline
def _visit(shuffle: _Shuffle, tree: TreeStruct, row: int, place: int) -> None:
    """Add one tree's answer for the row at a place in the block, and the shift that each set on its path gives it."""
    n_slots, at, leaf, factor = size(shuffle.outputs), 0, _leaf(shuffle, tree, 0, row, -1, row), 1 / shuffle.unit
    _add_leaf(tree, leaf, tail(shuffle.sums, place * n_slots), factor)
    shuffle.counts[place] += 1
    shuffle.n_visits += 1
    while at != leaf:
        node, following = tree.nodes[at], _child(shuffle, tree, at, row, -1, row)
        is_sum = node.test & KIND == WEIGHTED_SUM
        table = tail(tree.tables, int(node.threshold) if is_sum else 0)
        for term in range(int(table[N_KEYS]) if is_sum else 1):
            changed = shuffle.sets[int(table[TERMS + 3 * term]) if is_sum else node.test >> COLUMN_SHIFT]
            if shuffle.parted[changed] == shuffle.n_visits:
                continue
            donor = shuffle.rows[draw(derive(0, row), changed, size(shuffle.rows))]
            other, pair = _child(shuffle, tree, at, row, changed, donor), place * shuffle.n_sets + changed
            if other != following:
                shifts = tail(shuffle.shifts, pair * n_slots)
                _add_leaf(tree, _leaf(shuffle, tree, other, row, changed, donor), shifts, factor)
                _add_leaf(tree, leaf, shifts, -factor)
                shuffle.pairs[shuffle.count], shuffle.parted[changed] = pair, shuffle.n_visits
                shuffle.count, shuffle.is_listed[pair] = shuffle.count + 1 - shuffle.is_listed[pair], 1
        at = following


@kernel
def _shuffle_block(shuffle: _Shuffle, start: int, stop: int) -> None:
    """List the pairs of a stretch of `rows` whose answers move, with the rise in their squared error or Brier score."""
    n_slots, n_bytes, shuffle.count = size(shuffle.outputs), (size(shuffle.rows) + 7) // 8, 0
    for number in range(shuffle.n_trees):
        for index in range(start, stop):
            if shuffle.left_out[number * n_bytes + index // 8] >> (7 - index % 8) & 1:
                _visit(shuffle, shuffle.trees[number], shuffle.rows[index], index - start)
    for i in range(shuffle.count):
        pair, change = shuffle.pairs[i], 0.0
        place, shifts = pair // shuffle.n_sets, tail(shuffle.shifts, pair * n_slots)
        targets = tail(shuffle.targets, shuffle.rows[start + place] * shuffle.n_outputs)
        for slot in range(n_slots):
            target, shift = targets[shuffle.outputs[slot]], shifts[slot] / shuffle.counts[place]
            truth = where(shuffle.is_regression, target, 1.0 * (target == slot))
            change += shift * (shift + 2 * (shuffle.sums[place * n_slots + slot] / shuffle.counts[place] - truth))
            shifts[slot] = 0.0
        shuffle.changes[i], shuffle.is_listed[pair] = change, 0


class Shuffler:
    """A shuffler takes `step` rows at a time, on any threads."""

    def __init__(
        self,
        trees: Sequence[TreeArrays],
        left_out: NDArray[np.uint8],
        matrix: Any,
        rows: NDArray[np.int64],
        **fields: Any,
    ) -> None:
        """Take the other fields of `_Shuffle` that all threads share, from `targets` to `n_sets`."""
        self._shared = fields | {"trees": [tree.as_struct() for tree in trees], "n_trees": len(trees), "rows": rows}
        self._shared |= {"left_out": left_out, "matrix": matrix_struct(matrix)}
        self._n_sets, self._n_slots, self._own = fields["n_sets"], len(fields["outputs"]), threading.local()
        self.step = min(_CELLS_A_BLOCK // (self._n_sets * self._n_slots) + 1, _MOST_ROWS, len(rows))

    def list_changes(self, start: int) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
        """Return the places among `rows`, and the sets, of a block's pairs that change the loss; and those changes."""
        if (state := getattr(self._own, "state", None)) is None:
            n_pairs = self.step * self._n_sets
            state = self._own.state = _Shuffle(**self._shared, parted=np.zeros(self._n_sets, np.int64))
            state.shifts, state.is_listed = zeroed(n_pairs * self._n_slots, np.float64), np.zeros(n_pairs, np.uint8)
            state.pairs, state.changes = np.empty(n_pairs + 1, np.int64), np.empty(n_pairs)
        state.counts, state.sums = np.zeros(self.step), np.zeros(self.step * self._n_slots)
        _shuffle_block(state, start, min(start + self.step, len(state.rows)))
        places, sets = np.divmod(state.pairs[: state.count], self._n_sets)
        return places + start, sets, state.changes[: state.count].copy()
