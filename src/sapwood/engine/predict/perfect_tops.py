"""Cross the first levels of each tree in a few instructions a step.

A *perfect top* is those levels as a perfect binary tree in heap order, so the children of node i are 2i and 2i + 1. Its
every test is `(key & mask) + wrap > limit` on unsigned integers. A number's key orders as it does, and a missing one's
is the highest, which a `wrap` of 1 makes the lowest. A category's key is its bit. A leaf, or a test of another kind, is
passed down unchanged. Below the last level, an *exit* gives a leaf's answers, or the node from which `dense.py` goes
on.
"""

import numpy as np
from numpy import uint64

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.simd import Vector, load, maximum, minimum, reinterpret, store, where
from sapwood.engine.compiler.structs import Floats, Longs, size, tail, zeroed
from sapwood.engine.inputs.matrix import Matrix
from sapwood.engine.inputs.sorting import INDEX, sortable
from sapwood.engine.predict.state import Block, PerfectTops, Traversal, add_answer, row_at
from sapwood.engine.tree.nodes import CATEGORY_MASK, COLUMN_SHIFT, KIND, MASK_CODES, THRESHOLD, TreeStruct, branch_of

TILE = 8  # rows whose keys lie together; and how many rows, or trees, step together
_LEVELS = 8  # at most: each further level saves a slower step, but doubles every tree's table
_WIDTH = 2**_LEVELS
_PART = _WIDTH + 8  # not a power of two, or all trees' first levels would contend for one cache set
# The parts of a top's table. An exit is (where its answers start) << 32 | (the node to go on from, plus 1; or 0).
_COLUMNS, _MASKS, _WRAPS, _LIMITS, _EXITS, _TABLE = range(0, 6 * _PART, _PART)
_MOST_SLOTS = 64  # up to this many, an exit's answers are written out in full: quick to add, but larger with each slot
_SIGN = -(2**63)
_MISSING_BIT = MASK_CODES + 1


def top_bytes(n_slots: int) -> int:
    """Return the most memory that one tree's perfect top can take."""
    return 8 * (_TABLE + _WIDTH * n_slots * (n_slots <= _MOST_SLOTS))


def make_tops(traversal: Traversal) -> PerfectTops:
    """Build the perfect tops of a traversal's forest, with answers that suit its way of voting."""
    n_trees, n_slots = len(traversal.forest.trees), len(traversal.forest.outputs)
    traversal.tops = PerfectTops(
        tables=np.zeros((n_trees + TILE) * _TABLE, np.int64),
        depth=min(max(len(tree.nodes) for tree in traversal.forest.trees).bit_length() + 1, _LEVELS),
        answers=zeroed((n_trees * _WIDTH + 1) * n_slots * (n_slots <= _MOST_SLOTS), np.float64),
    )
    _fill_tops(traversal)
    return traversal.tops


@inline
def _fill_test(traversal: Traversal, tree: TreeStruct, at: int, table: Longs) -> bool:
    """Write a node's test at the start of `table`, and say whether it could. If not, the zeros send all rows left."""
    node = tree.nodes[at]
    column = node.test >> COLUMN_SHIFT
    if node.child <= 0 or node.test & KIND != (CATEGORY_MASK if traversal.forest.is_nominal[column] else THRESHOLD):
        return False
    table[_COLUMNS], missing_branch = column * TILE, branch_of(tree, node.test, node.threshold, np.nan)
    if traversal.forest.is_nominal[column]:
        table[_MASKS] = ~int(node.threshold) & (1 << _MISSING_BIT) - 1 | missing_branch << _MISSING_BIT
    else:
        table[_MASKS], table[_WRAPS] = -1, 1 - missing_branch
        table[_LIMITS] = (sortable(node.threshold) ^ _SIGN) + table[_WRAPS]
    return True


@kernel
def _fill_tops(traversal: Traversal) -> None:
    """Write every tree's tests level by level, and then its exits and the answers of those that are leaves."""
    tops, n_slots = traversal.tops, size(traversal.forest.outputs)
    n_answers = n_slots
    for index in range(size(traversal.forest.trees)):
        tree, table = traversal.forest.trees[index], tail(tops.tables, index * _TABLE)
        exits, previous = tail(table, _EXITS), -1
        for level in range(tops.depth):  # `exits` holds each level's nodes in turn
            for position in range((1 << level) - 1, -1, -1):
                at = exits[position]
                is_test = _fill_test(traversal, tree, at, tail(table, (1 << level) + position))
                exits[2 * position] = at + tree.nodes[at].child * is_test
                exits[2 * position + 1] = exits[2 * position] + is_test
        for position in range(1 << tops.depth):
            at = exits[position]
            if tree.nodes[at].child > 0 or not size(tops.answers):
                exits[position] = at + 1
            elif at != previous:  # its copies cannot be reached
                add_answer(traversal, tree, at, 1.0, tail(tops.answers, n_answers))
                exits[position], n_answers = n_answers << 32, n_answers + n_slots
            previous = at


@inline
def _copy_row(values: Floats, matrix: Matrix, row: int, keys: Longs) -> None:
    """Copy a row's values, as the bits of float64, into its lane of a tile of keys."""
    values, step = tail(values, row * matrix.row_step), matrix.column_step
    for column in range(matrix.n_columns):
        keys[column * TILE] = reinterpret(np.float64(values[column * step]))


@inline
def _category_keys(codes: Vector) -> Vector:
    """Return a key with one bit set for each code. Codes beyond a mask share one bit, and NaN has its own."""
    bit = where(codes == codes, minimum(maximum(codes, 0.0), MASK_CODES), _MISSING_BIT)
    return 1 << (reinterpret(bit + 2.0**52) & 63)  # adding 2**52 leaves a whole number in the low bits


@kernel
def make_keys(block: Block) -> None:
    """Make the keys of a chunk of rows, once for all trees.

    This stage reads the matrix from the block's `start` to its `stop`, and writes its `keys` as tiles × columns ×
    `TILE`. The last tile may end in stale keys.
    """
    traversal, matrix = block.traversal, block.traversal.matrix
    for first in range(block.start, block.stop, TILE):
        keys = tail(block.keys, (first - block.start) * matrix.n_columns)
        for i in range(min(TILE, block.stop - first)):
            row = row_at(traversal, first + i)
            if matrix.is_single:
                _copy_row(matrix.singles, matrix, row, tail(keys, i))
            else:
                _copy_row(matrix.doubles, matrix, row, tail(keys, i))
        for column in range(matrix.n_columns):
            values = reinterpret(load(keys, column * TILE, TILE))
            if traversal.forest.is_nominal[column]:
                store(keys, column * TILE, _category_keys(values))
            else:
                store(keys, column * TILE, where(values == values, sortable(values) ^ _SIGN, -1))


@inline
def _step(tables: Longs, keys: Longs, lane: int, is_one_row: bool, at: int) -> int:
    """Return the child that one lane's row goes to from the node `at` of a perfect top."""
    table, keys = tail(tables, lane * _TABLE if is_one_row else 0), tail(keys, 0 if is_one_row else lane)
    key = uint64(keys[table[_COLUMNS + at]] & table[_MASKS + at]) + uint64(table[_WRAPS + at])
    return 2 * at + (key > uint64(table[_LIMITS + at]))  # type: ignore[return-value]


@inline
def _step_tile(tables: Longs, depth: int, keys: Longs, is_one_row: bool, indices: Longs) -> None:
    """Cross the first table with eight rows, or eight tables with one row, and leave the nodes reached in `indices`.

    Eight separate variables stay in registers, and their steps overlap.
    """
    a = b = c = d = e = f = g = h = 1
    for _ in range(depth):
        a, b = _step(tables, keys, 0, is_one_row, a), _step(tables, keys, 1, is_one_row, b)
        c, d = _step(tables, keys, 2, is_one_row, c), _step(tables, keys, 3, is_one_row, d)
        e, f = _step(tables, keys, 4, is_one_row, e), _step(tables, keys, 5, is_one_row, f)
        g, h = _step(tables, keys, 6, is_one_row, g), _step(tables, keys, 7, is_one_row, h)
    indices[0], indices[1], indices[2], indices[3], indices[4], indices[5], indices[6], indices[7] = (
        a,
        b,
        c,
        d,
        e,
        f,
        g,
        h,
    )


@inline
def add_exit(tops: PerfectTops, way: int, n_slots: int, sums: Floats) -> None:
    """Add the answers of an exit, which are zeros unless it is a leaf."""
    answers = tail(tops.answers, way >> 32)
    for at in range(0, n_slots - 3, 4):
        store(sums, at, load(sums, at, 4) + load(answers, at, 4))
    if n_slots & 2:
        store(sums, n_slots & -4, load(sums, n_slots & -4, 2) + load(answers, n_slots & -4, 2))
    if n_slots & 1:
        sums[n_slots - 1] += answers[n_slots - 1]


@inline
def _leave(block: Block, exits: Longs, n_slots: int, n_added: int) -> None:
    """Add the answers of the rows that have reached a leaf, and make items of the others."""
    traversal, indices, count, start = block.traversal, block.reached, 0, block.start
    for i in range(block.stop - start):
        way, row = exits[indices[i]], row_at(traversal, start + i)
        add_exit(traversal.tops, way, n_added, tail(traversal.sums, row * n_slots))
        block.current[count], block.rows[count] = (way & INDEX) - 1, row
        count += way & INDEX != 0
    block.count = count


@kernel
def cross_top(block: Block) -> None:
    """Send a block of rows through one tree's perfect top.

    This stage reads the block's `keys`, `tree`, `start` and `stop`. Rows whose exit has answers add them to the
    traversal's `sums`. The others become the block's items, in `current`, `rows` and `count`.
    """
    tops, n_columns, n_slots = (
        block.traversal.tops,
        block.traversal.matrix.n_columns,
        size(block.traversal.forest.outputs),
    )
    table, depth = tail(tops.tables, block.tree * _TABLE), tops.depth
    keys = tail(block.keys, (block.start - block.chunk_start) * n_columns)
    for first in range(0, block.stop - block.start, TILE):
        _step_tile(table, depth, tail(keys, first * n_columns), False, tail(block.reached, first))
    exits = tail(table, _EXITS - (1 << depth))
    if n_slots == 1:  # the common cases get loops of their own
        _leave(block, exits, 1, 1)
    elif n_slots == 2:
        _leave(block, exits, 2, 2)
    else:
        _leave(block, exits, n_slots, n_slots if size(tops.answers) else 0)


@kernel
def cross_many_tops(block: Block) -> None:
    """Send one row through the perfect tops of several trees.

    This stage reads the block's `keys`, takes `count` trees from `tree` on, and writes each one's exit to `rows`.
    """
    tables, depth = tail(block.traversal.tops.tables, block.tree * _TABLE), block.traversal.tops.depth
    for first in range(0, block.count, TILE):
        _step_tile(tail(tables, first * _TABLE), depth, block.keys, True, tail(block.rows, first))
    for i in range(block.count):
        block.rows[i] = tables[i * _TABLE + _EXITS - (1 << depth) + block.rows[i]]
