"""Send a block of rows along a *chain*: a long run of nodes that each turn off only a few of the rows.

Columns that are mostly zeros make such trees. The rows at a node are a set of bits, and a few vector comparisons test
the whole block at once, whatever the size of the set. Rows that leave in small sets become items for `dense.py`.
"""

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.simd import bits, count_bits, first_bit, load, rarely
from sapwood.engine.compiler.structs import Floats, Longs, doubles_of, tail
from sapwood.engine.predict.state import BLOCK, Block, copy_row, row_at
from sapwood.engine.tree.nodes import COLUMN_SHIFT, KIND, THRESHOLD, branch_of

_WORDS = BLOCK // 64  # in a set of rows
COLUMN_KEYS = BLOCK + 8  # not a power of two, or a row's values would contend for one cache set
FEWEST_IN_A_SET = 16  # rows for which a set pays: it costs as much to test as this many single rows


@kernel
def make_columns(block: Block) -> None:
    """Lay a chunk of rows out by column, once for all trees.

    This stage reads the matrix from the block's `start` to its `stop`, and writes its `keys` as float64, blocks ×
    columns × `COLUMN_KEYS`.
    """
    traversal, matrix = block.traversal, block.traversal.matrix
    for i in range(block.stop - block.start):
        columns = tail(doubles_of(block.keys), i // BLOCK * COLUMN_KEYS * matrix.n_columns + i % BLOCK)
        copy_row(traversal, block.start + i, columns, COLUMN_KEYS)


@inline
def _send_right(values: Floats, threshold: float, missing_too: bool, rows: Longs, right: Longs) -> int:
    """Write the set of the rows whose values go right, and return its size."""
    count = 0
    for word in range(_WORDS):
        above = 0
        for half in range(2):
            own = load(values, 64 * word + 32 * half, 32)
            above |= (bits(own <= threshold) ^ 2**32 - 1 if missing_too else bits(own > threshold)) << 32 * half
        right[word] = rows[word] & above
        count += count_bits(right[word])
    return count


@inline
def _make_items(block: Block, rows: Longs, at: int) -> None:
    """Hand a set of rows on to `dense.py`, at a node."""
    count = block.count
    for word in range(_WORDS):
        left = rows[word]
        while left:
            block.current[count], block.rows[count] = (
                at,
                row_at(block.traversal, block.start + 64 * word + first_bit(left)),
            )
            count, left = count + 1, left & left - 1
    block.count = count


@kernel
def follow_chains(block: Block) -> None:
    """Send a block of rows down one tree for as long as they stay in large sets.

    This stage reads the block's `keys`, `tree`, `start` and `stop`. Every row becomes an item, in `current`, `rows` and
    `count`. The stack of waiting sets borrows `starts` for their bits, `waiting` for their nodes and `reached` for
    their sizes.
    """
    tree, n_columns = block.traversal.forest.trees[block.tree], block.traversal.matrix.n_columns
    columns = tail(doubles_of(block.keys), (block.start - block.chunk_start) // BLOCK * COLUMN_KEYS * n_columns)
    at, count, n_waiting, block.count = 0, block.stop - block.start, 0, 0
    for word in range(_WORDS):
        block.starts[word] = -1 if count >= 64 * word + 64 else (1 << max(count - 64 * word, 0)) - 1
    while n_waiting >= 0:
        node, rows, others = (
            tree.nodes[at],
            tail(block.starts, n_waiting * _WORDS),
            tail(block.starts, (n_waiting + 1) * _WORDS),
        )
        if count < FEWEST_IN_A_SET or node.child <= 0 or node.test & KIND != THRESHOLD:
            _make_items(block, rows, at)
            n_waiting -= 1
            at, count = block.waiting[max(n_waiting, 0)], block.reached[max(n_waiting, 0)]
            continue
        values = tail(columns, (node.test >> COLUMN_SHIFT) * COLUMN_KEYS)
        if branch_of(tree, node.test, node.threshold, np.nan):
            n_others = _send_right(values, node.threshold, True, rows, others)
        else:
            n_others = _send_right(values, node.threshold, False, rows, others)
        at, other = at + node.child, at + node.child + 1
        if rarely(2 * n_others > count):  # a branch, so that the next node need not wait for this one's count
            at, other, n_others = other, at, count - n_others
            for word in range(_WORDS):
                others[word] ^= rows[word]
        for word in range(_WORDS):
            rows[word] ^= others[word]
        count -= n_others
        if n_others >= FEWEST_IN_A_SET:
            block.waiting[n_waiting], block.reached[n_waiting] = at, count
            at, count, n_waiting = other, n_others, n_waiting + 1
        elif n_others:
            _make_items(block, others, other)
