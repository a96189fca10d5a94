"""Send dense rows down trees. The *items* of a block are rows in one tree, or the trees of one row.

One path is a chain of loads that each wait for the last. So all the items of a block step down one level together, with
no branch on the data, and their cache misses overlap.
"""

from typing import Any

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.simd import bits, every, load, prefetch, reinterpret, store, where
from sapwood.engine.compiler.structs import Floats, Longs, Struct, doubles_of, run, size, tail
from sapwood.engine.inputs.matrix import value_at
from sapwood.engine.inputs.sorting import INDEX
from sapwood.engine.predict.perfect_tops import add_exit
from sapwood.engine.predict.state import BLOCK, Block, Traversal, add_answer, finish_rows, reach_leaf, row_at
from sapwood.engine.tree.nodes import (
    CATEGORY_LIST,
    COLUMN_SHIFT,
    KIND,
    WEIGHTED_SUM,
    TreeStruct,
    branch_of,
    count_branches,
    simple_branch,
    tested_value,
)

_AT_ONCE, _NODE_WORDS = 8, 16  # items in a vector, and the float64 that their nodes take
# Items take this many steps between the passes that drop those in leaves. More save passes, but waste steps on those.
_STEPS = 2


@inline
def _tree_of(block: Block, item: int, is_one_row: bool) -> TreeStruct:
    """Return the tree that an item is in."""
    return block.traversal.forest.trees[block.tree + (block.positions[item] if is_one_row else 0)]


@inline
def _read_nodes(block: Block, values: Any, is_one_row: bool) -> None:
    """Copy each item's node, and its row's value in that node's column. No read waits for another item's."""
    nodes, column_step = _tree_of(block, 0, False).nodes, 1 if is_one_row else block.traversal.matrix.column_step
    for i in range(block.count):
        own = tail(_tree_of(block, i, True).nodes if is_one_row else nodes, block.current[i])
        value = values[(0 if is_one_row else block.starts[i]) + (own[0].test >> COLUMN_SHIFT) * column_step]
        store(block.nodes, 2 * i, load(doubles_of(own), 0, 2))
        block.values[i] = value


@kernel
def move_by_tables(block: Block) -> None:
    """Move the items whose test has a list or a table, which `_move_items` leaves where they are.

    This stage reads the block's `nodes` and `values`, and the matrix for a weighted sum. It advances `current`.
    """
    is_one_row = block.is_one_row
    for i in range(block.count):
        if reinterpret(block.nodes[2 * i + 1]) >> 32 & CATEGORY_LIST:
            tree, value = _tree_of(block, i, is_one_row), block.values[i]
            node = tree.nodes[block.current[i]]
            if node.test & KIND == WEIGHTED_SUM:
                row = 0 if is_one_row else block.rows[block.positions[i]]
                value = tested_value(tree, node.test, node.threshold, block.traversal.matrix, row)
            block.current[i] += node.child + branch_of(tree, node.test, node.threshold, value)


@inline
def _move_items(block: Block, is_one_row: bool) -> None:
    """Move every item one step, unless it is in a leaf."""
    nodes, has_tables = _tree_of(block, 0, False).nodes, 0
    for first in range(0, block.count, _AT_ONCE):
        words, at = load(block.nodes, 2 * first, _NODE_WORDS), load(block.current, first, _AT_ONCE)
        threshold, rest = every(words, 2, 0), reinterpret(every(words, 2, 1))
        child, test = (rest << 32) >> 32, rest >> 32
        branch = simple_branch(test, threshold, load(block.values, first, _AT_ONCE))
        is_simple = test & CATEGORY_LIST == 0
        store(block.current, first, where((child > 0) & is_simple, at + child + branch, at))
        has_tables |= bits(is_simple) ^ (2**_AT_ONCE - 1)
        for i in range(0 if is_one_row else _AT_ONCE):
            prefetch(nodes, block.current[first + i])
    if has_tables and block.traversal.forest.move_by_tables:  # lanes past the last item may raise a false alarm
        run(block.traversal.forest.move_by_tables, block)


@inline
def _descend(block: Block, is_one_row: bool) -> None:
    """Take the items to their leaves, with no branch on the data, and leave those in `reached`."""
    current, starts, indices, matrix = block.current, block.starts, block.positions, block.traversal.matrix
    n_items, nodes = block.count, _tree_of(block, 0, False).nodes
    for i in range(0 if is_one_row else n_items):
        indices[i], starts[i] = i, block.rows[i] * matrix.row_step
    while block.count:
        for _ in range(_STEPS):
            if matrix.is_single and not is_one_row:
                _read_nodes(block, matrix.singles, is_one_row)
            else:
                _read_nodes(block, matrix.doubles, is_one_row)
            _move_items(block, is_one_row)
        kept = 0
        for i in range(block.count):
            at, start, index = current[i], starts[i], indices[i]
            goes_on = (_tree_of(block, i, True).nodes if is_one_row else nodes)[at].child > 0
            block.reached[index], current[kept], starts[kept], indices[kept] = at, at, start, index
            kept += goes_on
        block.count = kept
    block.count = n_items


@inline
def _traverse_block(block: Block) -> None:
    """Send the block's rows through one tree, and record their leaves or add their answers."""
    traversal, index = block.traversal, block.tree
    if traversal.cross_top:
        run(traversal.cross_top, block)
    else:
        block.count = block.stop - block.start
        for i in range(block.count):
            block.current[i], block.rows[i] = 0, row_at(traversal, block.start + i)
    _descend(block, False)
    tree = traversal.forest.trees[index]
    for i in range(block.count if size(tree.cells) else 0):
        prefetch(tree.cells, -tree.nodes[block.reached[i]].child)
    for i in range(block.count):
        reach_leaf(traversal, index, block.reached[i], block.rows[i])


@kernel
def traverse_rows(block: Block, start: int, stop: int) -> None:
    """Send a stretch of rows through the trees. Each row's answers are added in the order of the trees."""
    traversal = block.traversal
    for chunk_start in range(start, stop, traversal.chunk):
        chunk_stop = min(chunk_start + traversal.chunk, stop)
        block.chunk_start, block.start, block.stop = chunk_start, chunk_start, chunk_stop
        if traversal.make_keys:
            run(traversal.make_keys, block)
        for tree in range(traversal.first_tree, traversal.stop_tree):
            for first in range(chunk_start, chunk_stop, BLOCK):
                if traversal.cancelled:
                    return
                block.tree, block.start, block.stop = tree, first, min(first + BLOCK, chunk_stop)
                _traverse_block(block)
        finish_rows(traversal, chunk_start, chunk_stop)


@inline
def _traverse_trees(block: Block, n_trees: int) -> None:
    """Add the one row's answers from some trees, starting at `block.tree`."""
    traversal, exits, trees, count = block.traversal, block.rows, tail(block.traversal.forest.trees, block.tree), 0
    if traversal.cross_top:
        block.count = n_trees
        run(traversal.cross_top, block)
    for i in range(n_trees):
        exits[i] = exits[i] if traversal.cross_top else 1
        block.current[count], block.positions[count] = (exits[i] & INDEX) - 1, i
        count += exits[i] & INDEX != 0
    block.count = count
    _descend(block, True)
    for i in range(n_trees):
        if exits[i] & INDEX:
            add_answer(traversal, trees[i], block.reached[i], 1.0, traversal.sums)
        else:
            add_exit(traversal.tops, exits[i], size(traversal.sums), traversal.sums)


@kernel
def traverse_row(block: Block) -> None:
    """Fill the traversal's `sums` with the mean answer for its one row of float64. Set `block.is_finite`."""
    traversal, sums, n_trees = block.traversal, block.traversal.sums, size(block.traversal.forest.trees)
    for slot in range(size(sums)):
        sums[slot] = 0.0
    if traversal.make_keys:
        run(traversal.make_keys, block)
    for first in range(0, n_trees, BLOCK):
        block.tree = first
        _traverse_trees(block, min(BLOCK, n_trees - first))
    is_finite = True
    for slot in range(size(sums)):
        sums[slot] /= n_trees
        is_finite &= abs(sums[slot]) < np.inf
    block.is_finite = is_finite


class Fractions(Struct):
    """This stack holds the nodes that fractions of one row have yet to visit, and the share that goes to each."""

    traversal: Traversal
    nodes: Longs
    shares: Floats


def make_fractions(traversal: Traversal, n_nodes: int) -> Fractions:
    """Allocate one thread's stack, for a tree of so many nodes."""
    return Fractions(traversal=traversal, nodes=np.empty(n_nodes + 1, np.int64), shares=np.empty(n_nodes + 1))


@kernel
def traverse_divided(fractions: Fractions, start: int, stop: int) -> None:
    """Add one tree's answers, sending a row that lacks a value down every branch by its share, as C4.5 does."""
    traversal = fractions.traversal
    tree, nodes, shares = traversal.forest.trees[0], fractions.nodes, fractions.shares
    for index in range(start, stop):
        row, nodes[0], shares[0], count = traversal.rows[index], 0, 1.0, 1
        while count and not traversal.cancelled:
            count -= 1
            at, share = nodes[count], shares[count]
            while tree.nodes[at].child > 0:
                node = tree.nodes[at]
                value = value_at(traversal.matrix, row, node.test >> COLUMN_SHIFT)
                if value != value:
                    for child in range(at + node.child, at + node.child + count_branches(tree, node)):
                        nodes[count], shares[count] = child, share * tree.shares[child]
                        count += shares[count] > 0
                    break
                at += node.child + branch_of(tree, node.test, node.threshold, value)
            if tree.nodes[at].child <= 0:
                add_answer(traversal, tree, at, share, tail(traversal.sums, row * size(traversal.forest.outputs)))
