"""Send dense rows down trees. The *items* of a block are rows in one tree, or the trees of one row.

One path is a chain of loads that each wait for the last. So all the items of a block step down one level together, with
no branch on the data, and their cache misses overlap.
"""

from typing import Any

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.simd import prefetch, where
from sapwood.engine.compiler.structs import Floats, Longs, Struct, run, size, tail
from sapwood.engine.inputs.matrix import value_at
from sapwood.engine.inputs.sorting import INDEX
from sapwood.engine.predict.perfect_tops import add_exit
from sapwood.engine.predict.state import (
    BLOCK,
    Block,
    Forest,
    Traversal,
    add_answer,
    finish_rows,
    reach_leaf,
    row_at,
    tree_of,
)
from sapwood.engine.tree.nodes import (
    CATEGORY_LIST,
    COLUMN_SHIFT,
    KIND,
    branch_of,
    count_branches,
    simple_branch,
    threshold_branch,
)

# What items may meet: only thresholds and known values, missing values too, or any test. Each has a loop of its own.
_NUMBERS, _BLANKS, _ANY_TEST = range(3)


@kernel
def has_other_tests(forest: Forest) -> bool:
    """Say whether some test of a forest is not a threshold."""
    for index in range(size(forest.trees)):
        nodes, kinds = forest.trees[index].nodes, 0
        for at in range(size(nodes)):
            kinds |= nodes[at].test * (nodes[at].child > 0)
        if kinds & KIND:
            return True
    return False


@inline
def _read_values(block: Block, values: Any, is_one_row: bool) -> None:
    """Copy the value that each item's node tests. Moving the item in the same loop would make each wait too long."""
    nodes, column_step = tree_of(block, 0, False).nodes, 1 if is_one_row else block.traversal.matrix.column_step
    for i in range(block.count):
        number, at = block.current[i] >> 32, block.current[i] & INDEX
        test = (tree_of(block, number, True).nodes if is_one_row else nodes)[at].test
        block.values[i] = values[(0 if is_one_row else block.starts[number]) + (test >> COLUMN_SHIFT) * column_step]


@inline
def _step_items(block: Block, is_one_row: bool, meets: int) -> None:
    """Move every item one step, and drop those that are in leaves."""
    nodes, current, kept, n_waiting = tree_of(block, 0, False).nodes, block.current, 0, 0
    for i in range(block.count):
        item, value = current[i], block.values[i]
        number, at = item >> 32, item & INDEX
        own = tree_of(block, number, True).nodes if is_one_row else nodes
        test, child, threshold = own[at].test, own[at].child, own[at].threshold
        if meets == _NUMBERS:
            step = child + (value > threshold)
        elif meets == _BLANKS:
            step = child + threshold_branch(test, threshold, value)
        else:
            waits = test & CATEGORY_LIST != 0  # every kind with a list or a table has this bit
            step = where(waits, 0, child + simple_branch(test, threshold, value))
            block.waiting[n_waiting], n_waiting = kept, n_waiting + waits
        prefetch(own, at + step)
        block.reached[number], current[kept] = at, item + step
        kept += child > 0
    block.count, block.n_waiting = kept, n_waiting


@inline
def _descend(block: Block, values: Any, is_one_row: bool) -> None:
    """Take the items to their leaves, and write those to `reached`."""
    move_by_tables = block.traversal.forest.move_by_tables
    while block.count:
        _read_values(block, values, is_one_row)
        if move_by_tables:
            _step_items(block, is_one_row, _ANY_TEST)
        elif block.has_missing or is_one_row:
            _step_items(block, is_one_row, _BLANKS)
        else:
            _step_items(block, is_one_row, _NUMBERS)
        if block.n_waiting:
            run(move_by_tables, block)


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
    tree, matrix, count = traversal.forest.trees[index], traversal.matrix, block.count
    for i in range(count):
        block.current[i], block.starts[i] = i << 32 | block.current[i], block.rows[i] * matrix.row_step
    if matrix.is_single:
        _descend(block, matrix.singles, False)
    else:
        _descend(block, matrix.doubles, False)
    if not (size(tree.cells) or size(traversal.leaves)):  # as in most full trees, each leaf is its own one cell
        sums, n_slots, scale = traversal.sums, size(traversal.forest.outputs), traversal.scale
        for i in range(count):
            leaf = tree.nodes[block.reached[i]]
            sums[block.rows[i] * n_slots - leaf.child] += leaf.threshold * scale
        return
    for i in range(count if size(tree.cells) else 0):
        prefetch(tree.cells, -tree.nodes[block.reached[i]].child)
    for i in range(count):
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
        exits[i] = exits[i] if traversal.cross_top else 0
        block.current[count] = i << 32 | -exits[i]
        count += exits[i] <= 0
    block.count = count
    _descend(block, traversal.matrix.doubles, True)
    for i in range(n_trees):
        if exits[i] <= 0:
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
