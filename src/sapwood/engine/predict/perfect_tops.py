"""Cross the first levels of each tree in five instructions a step.

A *perfect top* is those levels as a perfect binary tree in heap order: the root is 2, and the children of node i are
2i − 1 and 2i. A row goes left if `key & mask < limit` on unsigned integers, with masks only if some column is nominal.
A number's key orders as it does, and a category's key is its bit. A missing number has the highest key. Rows that lack
a value get a second set of keys, in which it has the lowest, for the tests that send it left. A leaf, or a test of
another kind, is passed down unchanged. Below the last level, an *exit* is where a leaf's answers start, or else minus
the node from which `dense.py` goes on.
"""

from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.simd import Vector, bits, load, maximum, minimum, reinterpret, store, where
from sapwood.engine.compiler.structs import Floats, Ints, Longs, doubles_of, size, tail, zeroed
from sapwood.engine.inputs.sorting import sortable
from sapwood.engine.predict.state import Block, PerfectTops, Traversal, add_answer, copy_row, row_at
from sapwood.engine.tree.nodes import (
    CATEGORY_MASK,
    COLUMN_SHIFT,
    KIND,
    MASK_CODES,
    MISSING_GOES_RIGHT,
    THRESHOLD,
    TreeStruct,
    read_cell,
)

TILE = 8  # rows whose keys lie together; and how many rows, or trees, step together
ROW_KEYS = 2  # for each column
MOST_COLUMNS = 2**16 // (ROW_KEYS * TILE)  # a key's place in its tile takes 16 bits
_MOST_LEVELS = 11  # further ones would not stay in the cache
_GAP = 8  # between tables, or all trees' first levels would contend for one cache set
# What it costs a row to take a step below the top, and to go on there at all, in steps of the top.
_STEP_BELOW, _GOING_ON = 3, 6
_UNREACHED = 1  # an exit to the right of a node with no test
_SIGN, _HIGHEST = -(2**63), -2  # the highest key, which the limit −1 still sends left
_MISSING_BIT = MASK_CODES + 1


def make_tops(traversal: Traversal, rows_by_depth: NDArray[np.float64], most_bytes: int) -> PerfectTops:
    """Build the tops that save the most time in so much memory, with answers that suit the traversal's way of voting.

    `rows_by_depth` is the share of a typical tree's rows that pass a test at each depth.
    """
    forest = traversal.forest
    n_trees, n_slots, has_masks = len(forest.trees), len(forest.outputs), bool(forest.is_nominal.any())
    node_bytes, going_on = 16 + 8 * has_masks, np.append(rows_by_depth, np.zeros(_MOST_LEVELS + 1))
    n_padded = -(-n_trees // TILE) * TILE if n_trees > TILE else n_trees  # one row crosses `TILE` of many tops at once
    affordable = min((most_bytes // (n_padded * node_bytes) - _GAP).bit_length() - 1, _MOST_LEVELS)
    depth = min(range(1, affordable + 1), key=lambda d: d + _STEP_BELOW * going_on[d:].sum() + _GOING_ON * going_on[d])
    stride = 2**depth + _GAP
    length, padded = n_trees * stride, n_padded * stride
    n_answers = min((most_bytes - padded * node_bytes) // (8 * n_slots), length) * (going_on[depth] < 3 / 4)
    traversal.tops = PerfectTops(
        depth=depth,
        stride=stride,
        places=zeroed(padded, np.uint16),
        places_if_missing=zeroed(padded, np.uint16),
        masks=zeroed(padded * has_masks, np.int64),
        limits=zeroed(padded, np.int64),
        exits=zeroed(length, np.int32),
        answers=zeroed(int(n_answers) * n_slots, np.float64),
    )
    _fill_tops(traversal)
    return traversal.tops


@inline
def _fill_test(traversal: Traversal, tree: TreeStruct, at: int, to: int) -> bool:
    """Write a node's test at an index of the tables, and say whether it could. If not, all rows go left there."""
    tops, node = traversal.tops, tree.nodes[at]
    column, missing_right = node.test >> COLUMN_SHIFT, node.test & MISSING_GOES_RIGHT
    is_nominal, tops.limits[to] = traversal.forest.is_nominal[column], -1
    if node.test & KIND != (CATEGORY_MASK if is_nominal else THRESHOLD):
        return False
    tops.places[to] = tops.places_if_missing[to] = column * TILE
    if is_nominal:
        tops.masks[to] = ~int(node.threshold) & (1 << _MISSING_BIT) - 1 | missing_right << _MISSING_BIT
        tops.limits[to] = 1
        return True
    tops.limits[to] = (sortable(node.threshold) ^ _SIGN) + 1
    tops.places_if_missing[to] += (1 - missing_right) * traversal.matrix.n_columns * TILE
    if size(tops.masks):
        tops.masks[to] = -1
    return True


@inline
def _write_answers(traversal: Traversal, tree: TreeStruct, exits: Ints, n_written: int, most: int) -> int:
    """Write out the answers of the exits that are leaves, while there is room, and return how much is now in use.

    Leaves with many cells come first, since they have the most rows and are the slowest to read.
    """
    n_slots = fewest = size(traversal.forest.outputs)
    while fewest and size(traversal.tops.answers):
        fewest >>= 1
        for position in range(1 << traversal.tops.depth):
            way, n_cells = exits[position], 1
            if way <= 0 and tree.nodes[-way].child <= 0 and n_written + n_slots <= most:
                while not read_cell(tree, tree.nodes[-way], n_cells - 1)[2]:
                    n_cells += 1
                if n_cells > fewest:
                    add_answer(traversal, tree, -way, 1.0, tail(traversal.tops.answers, n_written))
                    exits[position], n_written = n_written, n_written + n_slots
    return n_written


@kernel
def _fill_tops(traversal: Traversal) -> None:
    """Write every tree's tests level by level, and then its exits and answers."""
    tops, n_trees, n_written = traversal.tops, size(traversal.forest.trees), size(traversal.forest.outputs)
    for index in range(n_trees):
        tree, start = traversal.forest.trees[index], index * tops.stride
        exits = tail(tops.exits, start)
        for level in range(tops.depth):  # `exits` holds each level's nodes in turn
            for position in range((1 << level) - 1, -1, -1):
                at = -exits[position]
                exits[2 * position], exits[2 * position + 1] = -at, _UNREACHED
                if at >= 0 and _fill_test(traversal, tree, at, start + (1 << level) + 1 + position):
                    exits[2 * position] = -at - tree.nodes[at].child
                    exits[2 * position + 1] = exits[2 * position] - 1
        n_written = _write_answers(traversal, tree, exits, n_written, size(tops.answers) * (index + 1) // n_trees)


@inline
def _category_keys(codes: Vector) -> Vector:
    """Return a key with one bit set for each code. Codes beyond a mask share one bit, and NaN has its own."""
    bit = where(codes == codes, minimum(maximum(codes, 0.0), MASK_CODES), _MISSING_BIT)
    return 1 << (reinterpret(bit + 2.0**52) & 63)  # adding 2**52 leaves a whole number in the low bits


@kernel
def make_keys(block: Block) -> None:
    """Make the keys of a chunk of rows, once for all trees.

    This stage reads the matrix from the block's `start` to its `stop`. It writes `has_missing`, and the `keys` as tiles
    × `ROW_KEYS` × columns × `TILE`. The last tile may end in stale keys.
    """
    traversal, n_keys, missing = block.traversal, block.traversal.matrix.n_columns * TILE, 0
    for first in range(block.start, block.stop, TILE):
        keys, count = tail(block.keys, (first - block.start) // TILE * ROW_KEYS * n_keys), min(TILE, block.stop - first)
        for i in range(count):
            copy_row(traversal, first + i, tail(doubles_of(keys), i), TILE)
        for at in range(0, n_keys, TILE):
            values = load(doubles_of(keys), at, TILE)
            if traversal.forest.is_nominal[at // TILE]:
                store(keys, at, _category_keys(values))
            else:
                store(keys, at, where(values == values, sortable(values) ^ _SIGN, _HIGHEST))
            missing |= ~bits(values == values) & (1 << count) - 1
    block.has_missing = missing != 0
    for first in range(0, block.stop - block.start if missing else 0, TILE):
        keys = tail(block.keys, first // TILE * ROW_KEYS * n_keys)
        for at in range(0, n_keys, TILE):
            key = load(keys, at, TILE)
            store(keys, n_keys + at, where(key == _HIGHEST, 0, key))


@inline
def _step(table: Any, keys: Longs, lane: int, at: int) -> int:
    """Return the child that one lane goes to from the node `at` of a perfect top."""
    places, masks, limits, stride, has_masks = table
    own = at + lane * stride
    key = keys[places[own] + (0 if stride else lane)]
    return 2 * at - (uint64(key & masks[own] if has_masks else key) < uint64(limits[own]))  # type: ignore[return-value]


@inline
def _step_tile(table: Any, depth: int, keys: Longs, reached: Longs) -> None:
    """Cross one top with eight rows, or eight with one row, and write the nodes that are reached.

    Eight separate variables stay in registers, and their steps overlap.
    """
    a = b = c = d = e = f = g = h = 2
    for _ in range(depth):
        a, b = _step(table, keys, 0, a), _step(table, keys, 1, b)
        c, d = _step(table, keys, 2, c), _step(table, keys, 3, d)
        e, f = _step(table, keys, 4, e), _step(table, keys, 5, f)
        g, h = _step(table, keys, 6, g), _step(table, keys, 7, h)
    reached[0], reached[1], reached[2], reached[3] = a, b, c, d
    reached[4], reached[5], reached[6], reached[7] = e, f, g, h


@inline
def _table(block: Block, index: int, stride: int, has_masks: bool) -> Any:
    """Return what `_step` needs of the tops from this one on. Lanes are trees `stride` apart, or if that is 0, rows."""
    tops, start = block.traversal.tops, index * block.traversal.tops.stride
    places = tops.places_if_missing if block.has_missing else tops.places
    return tail(places, start), tail(tops.masks, start * has_masks), tail(tops.limits, start), stride, has_masks


@inline
def _first_exit(tops: PerfectTops, index: int) -> int:
    """Return what to add to a node below a tree's top, to get the index of its exit."""
    return index * tops.stride - (1 << tops.depth) - 1


@inline
def add_exit(tops: PerfectTops, way: int, n_slots: int, sums: Floats) -> None:
    """Add the answers of an exit. One that has none adds the zeros with which they start."""
    answers = tail(tops.answers, max(way, 0))
    for at in range(0, n_slots - 3, 4):
        store(sums, at, load(sums, at, 4) + load(answers, at, 4))
    if n_slots & 2:
        store(sums, n_slots & -4, load(sums, n_slots & -4, 2) + load(answers, n_slots & -4, 2))
    if n_slots & 1:
        sums[n_slots - 1] += answers[n_slots - 1]


@inline
def _add_exits(block: Block, first: int, n_slots: int) -> bool:
    """Add the answers of the exits that the block's rows have reached, and say whether some row must go on."""
    traversal, start, signs = block.traversal, block.start, 0
    for i in range(block.stop - start):
        way = traversal.tops.exits[first + block.reached[i]]
        if n_slots <= TILE or way > 0:  # few zeros are quicker to add than to skip
            add_exit(traversal.tops, way, n_slots, tail(traversal.sums, row_at(traversal, start + i) * n_slots))
        signs |= way - 1
    return signs < 0


@inline
def _cross_rows(block: Block, has_masks: bool) -> None:
    """Write the node below the top that each of the block's rows reaches."""
    table, row_keys = _table(block, block.tree, 0, has_masks), ROW_KEYS * block.traversal.matrix.n_columns
    keys, depth = tail(block.keys, (block.start - block.chunk_start) * row_keys), block.traversal.tops.depth
    for first in range(0, block.stop - block.start, TILE):
        _step_tile(table, depth, tail(keys, first * row_keys), tail(block.reached, first))


@kernel
def cross_top(block: Block) -> None:
    """Send a block of rows through one tree's perfect top.

    This stage reads the block's `keys`, `tree`, `start` and `stop`. Rows whose exit has answers add them to the
    traversal's `sums`. The others become the block's items, in `current`, `rows` and `count`.
    """
    traversal, tops, n_slots = block.traversal, block.traversal.tops, size(block.traversal.forest.outputs)
    if size(tops.masks):
        _cross_rows(block, True)
    else:
        _cross_rows(block, False)
    first, start, count = _first_exit(tops, block.tree), block.start, 0
    if not size(tops.answers):
        goes_on = True
    elif n_slots == 1:  # the common cases get loops of their own
        goes_on = _add_exits(block, first, 1)
    elif n_slots == 2:
        goes_on = _add_exits(block, first, 2)
    else:
        goes_on = _add_exits(block, first, n_slots)
    for i in range(block.stop - start if goes_on else 0):
        way = traversal.tops.exits[first + block.reached[i]]
        block.current[count], block.rows[count] = -way, row_at(traversal, start + i)
        count += way <= 0
    block.count = count


@kernel
def cross_many_tops(block: Block) -> None:
    """Send one row through the perfect tops of several trees.

    This stage reads the block's `keys`, takes `count` trees from `tree` on, and writes each one's exit to `rows`.
    """
    tops, depth, stride = block.traversal.tops, block.traversal.tops.depth, max(block.traversal.tops.stride, 1)
    for first in range(0, block.count, TILE):
        if size(tops.masks):
            _step_tile(_table(block, block.tree + first, stride, True), depth, block.keys, tail(block.rows, first))
        else:
            _step_tile(_table(block, block.tree + first, stride, False), depth, block.keys, tail(block.rows, first))
    for i in range(block.count):
        block.rows[i] = tops.exits[_first_exit(tops, block.tree + i) + block.rows[i]]
