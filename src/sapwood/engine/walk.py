"""Send rows down trees."""

from typing import Any

import numpy as np

from sapwood.engine.jit import inline, kernel, routine
from sapwood.engine.matrix import value_at
from sapwood.engine.nodes import (
    CATEGORY_LIST,
    COLUMN_SHIFT,
    KIND,
    WEIGHTED_SUM,
    branch_of,
    count_branches,
    tested_value,
)
from sapwood.engine.sorting import INDEX
from sapwood.engine.structs import Floats, Longs, Struct, run, size, tail
from sapwood.engine.vectors import prefetch, rarely
from sapwood.engine.walk_state import BLOCK, Block, Walk, add_answer, finish_rows, reach_leaf, row_at


@inline
def _descend(block: Block, trees: Any, values: Any, column_step: int, is_one_row: bool, is_plain: bool) -> None:
    """Each pass moves every item one step, and drops those that have arrived.

    No branch depends on the data, so the processor overlaps the steps of many items. Their places stand for rows in
    the first of `trees`, or for the trees of one row.
    """
    walking, reached, starts, count, first_tree = block.walking, block.reached, block.starts, block.count, trees[0]
    first_nodes = first_tree.nodes
    while count:
        kept = 0
        for i in range(count):
            item = walking[i]
            place = item & INDEX
            tree = trees[place] if is_one_row else first_tree
            nodes = tree.nodes if is_one_row else first_nodes
            node = nodes[item >> 32]
            child, test = node.child, node.test
            value = values[(0 if is_one_row else starts[place]) + (test >> COLUMN_SHIFT) * column_step]
            if not is_plain and rarely(test & CATEGORY_LIST != 0) and test & KIND == WEIGHTED_SUM:
                row = 0 if is_one_row else block.rows[place]
                value = tested_value(tree, test, node.threshold, block.walk.matrix, row)
            moved = item + (child + branch_of(tree, test, node.threshold, value, is_plain) << 32)
            reached[place], walking[kept] = item, moved
            prefetch(nodes, moved >> 32)
            kept += child > 0
        count = kept


@routine
def _find_leaves(block: Block) -> None:
    """Each case gets a loop of its own."""
    walk, matrix, trees = block.walk, block.walk.matrix, tail(block.walk.forest.trees, block.tree)
    for i in range(block.count):
        block.starts[i] = block.rows[i] * matrix.row_step
    if matrix.is_single & walk.is_plain:
        _descend(block, trees, matrix.singles, matrix.column_step, False, True)
    elif matrix.is_single:
        _descend(block, trees, matrix.singles, matrix.column_step, False, False)
    elif walk.is_plain:
        _descend(block, trees, matrix.doubles, matrix.column_step, False, True)
    else:
        _descend(block, trees, matrix.doubles, matrix.column_step, False, False)


@inline
def _walk_block(block: Block) -> None:
    walk, index = block.walk, block.tree
    if walk.cross_crown:
        run(walk.cross_crown, block)
    else:
        block.count = block.stop - block.start
        for i in range(block.count):
            block.walking[i], block.rows[i] = i, row_at(walk, block.start + i)
    _find_leaves(block)
    tree = walk.forest.trees[index]
    for i in range(block.count if size(tree.cells) else 0):
        prefetch(tree.cells, -tree.nodes[block.reached[i] >> 32].child)
    for i in range(block.count):
        reach_leaf(walk, index, block.reached[i] >> 32, block.rows[i])


@kernel
def walk_rows(block: Block, start: int, stop: int) -> None:
    """Walk a stretch of rows through the trees. Each row's answers are added in the order of the trees."""
    walk = block.walk
    for chunk_start in range(start, stop, walk.chunk):
        chunk_stop = min(chunk_start + walk.chunk, stop)
        block.chunk_start, block.start, block.stop = chunk_start, chunk_start, chunk_stop
        if walk.make_keys:
            run(walk.make_keys, block)
        for tree in range(walk.first_tree, walk.stop_tree):
            for first in range(chunk_start, chunk_stop, BLOCK):
                if walk.cancelled:
                    return
                block.tree, block.start, block.stop = tree, first, min(first + BLOCK, chunk_stop)
                _walk_block(block)
        finish_rows(walk, chunk_start, chunk_stop)


@kernel
def walk_row(block: Block) -> bool:
    """Fill the walk's `sums` with the mean answer for its one row of float64. Return whether that is finite."""
    walk, sums, n_trees = block.walk, block.walk.sums, size(block.walk.forest.trees)
    for slot in range(size(sums)):
        sums[slot] = 0.0
    for first in range(0, n_trees, BLOCK):
        trees, block.count = tail(walk.forest.trees, first), min(BLOCK, n_trees - first)
        for i in range(block.count):
            block.walking[i] = i
        if walk.is_plain:
            _descend(block, trees, walk.matrix.doubles, 1, True, True)
        else:
            _descend(block, trees, walk.matrix.doubles, 1, True, False)
        for i in range(block.count):
            prefetch(trees[i].cells, -trees[i].nodes[block.reached[i] >> 32].child)
        for i in range(block.count):
            add_answer(walk, trees[i], block.reached[i] >> 32, 1.0, sums)
    is_finite = True
    for slot in range(size(sums)):
        sums[slot] /= n_trees
        is_finite &= abs(sums[slot]) < np.inf
    return is_finite


class Pending(Struct):
    """The nodes that parts of one row have yet to visit."""

    walk: Walk
    nodes: Longs
    shares: Floats


def make_pending(walk: Walk, n_nodes: int) -> Pending:
    return Pending(walk=walk, nodes=np.empty(n_nodes + 1, np.int64), shares=np.empty(n_nodes + 1))


@kernel
def walk_divided(pending: Pending, start: int, stop: int) -> None:
    """Like `walk_rows` for the sums of one tree, but a row that lacks a value goes down every branch by its share."""
    walk = pending.walk
    tree, nodes, shares = walk.forest.trees[0], pending.nodes, pending.shares
    for place in range(start, stop):
        row, nodes[0], shares[0], count = walk.rows[place], 0, 1.0, 1
        while count and not walk.cancelled:
            count -= 1
            at, share = nodes[count], shares[count]
            while tree.nodes[at].child > 0:
                node = tree.nodes[at]
                value = value_at(walk.matrix, row, node.test >> COLUMN_SHIFT)
                if value != value:
                    for child in range(at + node.child, at + node.child + count_branches(tree, node)):
                        nodes[count], shares[count] = child, share * tree.shares[child]
                        count += shares[count] > 0
                    break
                at += node.child + branch_of(tree, node.test, node.threshold, value, False)
            if tree.nodes[at].child <= 0:
                add_answer(walk, tree, at, share, tail(walk.sums, row * size(walk.forest.outputs)))
