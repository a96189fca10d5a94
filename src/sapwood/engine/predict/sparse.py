"""Send the rows of a sparse matrix down trees, as sets of bits. All that are zero in a column step together."""

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.simd import first_bit, rarely, where
from sapwood.engine.predict.state import Block, finish_rows, reach_leaf, row_at
from sapwood.engine.tree.nodes import COLUMN_SHIFT, KIND, THRESHOLD, WEIGHTED_SUM, TreeStruct, branch_of, tested_value

_SET = 64  # rows in a set: the bits of an int64


@inline
def _mark(block: Block, count: int) -> float:
    """Note which of the block's rows store a value in each column, and return the least of the values."""
    matrix, stored, least = block.traversal.matrix, block.keys, np.inf
    for i in range(count):
        for at in range(matrix.starts[block.rows[i]], matrix.starts[block.rows[i] + 1]):
            stored[matrix.columns[at]] |= 1 << i
            least = where(matrix.doubles[at] < least, matrix.doubles[at], least)
    return least


@inline
def _clear(block: Block, count: int) -> None:
    """Clear the notes that `_mark` has made."""
    matrix, stored = block.traversal.matrix, block.keys
    for i in range(count):
        for at in range(matrix.starts[block.rows[i]], matrix.starts[block.rows[i] + 1]):
            stored[matrix.columns[at]] = 0


@inline
def _part(block: Block, tree: TreeStruct, at: int, tested: int, usual: int) -> int:
    """Stack those of the tested rows that leave the usual branch, and return them."""
    node, nodes, sets, parted = tree.nodes[at], block.current, block.reached, 0
    while tested:
        bit = tested & -tested
        value = tested_value(tree, node.test, node.threshold, block.traversal.matrix, block.rows[first_bit(bit)])
        branch = branch_of(tree, node.test, node.threshold, value)
        if branch != usual:
            if not (parted and nodes[block.count - 1] == at + node.child + branch):
                nodes[block.count], sets[block.count] = at + node.child + branch, 0
                block.count += 1
            sets[block.count - 1] |= bit
            parted |= bit
        tested ^= bit
    return parted


@inline
def _descend(block: Block, index: int, rows: int, least: float) -> None:
    """Send a set of rows to their leaves in one tree. The *usual* branch is the one that a zero takes.

    The block's `current` and `reached` serve as a stack of nodes, and of the set of rows that waits at each.
    """
    tree, stored = block.traversal.forest.trees[index], block.keys
    block.current[0], block.reached[0], block.count = 0, rows, 1
    while block.count:
        block.count -= 1
        at, rows = block.current[block.count], block.reached[block.count]
        while rows and tree.nodes[at].child > 0:
            node = tree.nodes[at]
            if (node.test & KIND == THRESHOLD) & (node.threshold >= 0) & (node.threshold < least):
                # As with counts of words, the test only asks whether there is a value.
                at, parted = at + node.child, rows & stored[node.test >> COLUMN_SHIFT]
                if parted:
                    block.current[block.count], block.reached[block.count] = at + 1, parted
                    block.count, rows = block.count + 1, rows ^ parted
                continue
            usual = branch_of(tree, node.test, node.threshold, 0.0)
            tested = rows if node.test & KIND == WEIGHTED_SUM else rows & stored[node.test >> COLUMN_SHIFT]
            if tested:
                rows ^= _part(block, tree, at, tested, usual)
            at += node.child
            if rarely(usual != 0):  # a branch, so that the next node need not wait for this one's test
                at += usual
        while rows:
            reach_leaf(block.traversal, index, at, block.rows[first_bit(rows)])
            rows &= rows - 1


@kernel
def traverse_sparse_rows(block: Block, start: int, stop: int) -> None:
    """Send a stretch of sparse rows through the trees. The block needs a key of 0 for each column."""
    traversal = block.traversal
    for first in range(start, stop, _SET):
        count = min(_SET, stop - first)
        for i in range(count):
            block.rows[i] = row_at(traversal, first + i)
        least = _mark(block, count)
        for index in range(traversal.first_tree, traversal.stop_tree):
            if traversal.cancelled:
                return
            _descend(block, index, ~(-2 << count - 1), least)
        _clear(block, count)
        finish_rows(traversal, first, first + count)
