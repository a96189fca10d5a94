"""What a prediction knows and where it works, and the answer that a leaf gives."""

from typing import Annotated

import numpy as np

from sapwood.engine.compiler.jit import inline
from sapwood.engine.compiler.structs import Floats, Ints, Longs, Struct, scratch, size, tail
from sapwood.engine.inputs.matrix import Matrix
from sapwood.engine.tree.nodes import KIND, ONE_CELL, TreeArrays

BLOCK = 256  # rows on their way at once


class Forest(Struct):
    trees: Annotated[list[TreeArrays], TreeArrays]
    outputs: Ints  # of each slot
    is_nominal: Ints  # by column
    move_by_tables: int  # the address of a stage, if any test has a list or a table


class Crowns(Struct):
    """See `crowns.py`."""

    tables: Longs
    depth: int
    answers: Floats  # leaves × slots; the first leaf's are zeros


class Walk(Struct):
    """A prediction, which threads share. Give it `sums` or `leaves` to fill."""

    forest: Forest
    first_tree: int
    stop_tree: int
    crowns: Crowns
    matrix: Matrix
    rows: Longs  # if given, positions count along these rows of the matrix
    sums: Floats  # the matrix's rows × slots, added to
    leaves: Longs  # trees × the matrix's rows
    votes: bool  # add 1 for each leaf's likeliest class, not its shares
    scale: float  # multiplies each answer
    averages: bool  # divide each row's sums by the number of trees, once they are all added
    chunk: int  # these many rows go through every tree before the next ones start, and so stay in the cache
    make_keys: int  # the addresses of two stages, if there are crowns
    cross_crown: int
    cancelled: bool


class Block(Struct):
    """One thread's rows on their way."""

    walk: Walk
    chunk_start: int  # from here, positions
    start: int
    stop: int
    tree: int
    count: int  # of the items
    is_one_row: bool
    walking: Longs  # by item, like the next four: its node
    starts: Longs  # of its row's values
    places: Longs  # that it had among the items at first
    nodes: Floats  # a copy of its node, as two numbers
    values: Floats  # in that node's column
    reached: Longs  # by place, like the next
    rows: Longs  # or for one row, each tree's exit from its crown
    keys: Longs  # of a chunk, for the crowns or for a sparse matrix


def make_block(walk: Walk, n_keys: int = 0) -> Block:
    walking, reached, rows, starts, places = np.empty((5, BLOCK), np.int64)
    block = Block(walk=walk, walking=walking, reached=reached, rows=rows, starts=starts, places=places)
    block.nodes, block.values = np.empty(2 * BLOCK), np.empty(BLOCK)
    if n_keys:
        block.keys = scratch(n_keys, np.int64) if walk.matrix.is_sparse else np.empty(n_keys, np.int64)
    return block


@inline
def row_at(walk: Walk, position: int) -> int:
    return walk.rows[position] if size(walk.rows) else position


@inline
def add_answer(walk: Walk, tree: TreeArrays, leaf: int, scale: float, sums: Floats) -> None:
    node = tree.nodes[leaf]
    if node.test & KIND == ONE_CELL:
        sums[-node.child] += node.threshold * scale
        return
    at, is_last, outputs = -node.child, False, walk.forest.outputs
    choice, most = tree.cells[at].slot, 0.0
    while not is_last:
        cell, at = tree.cells[at], at + 1
        slot, is_last = max(cell.slot, ~cell.slot), cell.slot < 0
        if not walk.votes:
            sums[slot] += cell.amount / node.threshold * scale
        elif outputs[slot] != outputs[choice]:
            sums[choice] += 1
            choice, most = slot, cell.amount
        elif cell.amount > most:
            choice, most = slot, cell.amount
    if walk.votes:
        sums[choice] += 1


@inline
def reach_leaf(walk: Walk, index: int, leaf: int, row: int) -> None:
    """Record that a row has reached a leaf of the tree with this index."""
    if size(walk.leaves):
        walk.leaves[index * walk.matrix.n_rows + row] = leaf
    else:
        add_answer(walk, walk.forest.trees[index], leaf, walk.scale, tail(walk.sums, row * size(walk.forest.outputs)))


@inline
def finish_rows(walk: Walk, start: int, stop: int) -> None:
    sums, n_slots, n_trees = walk.sums, size(walk.forest.outputs), size(walk.forest.trees)
    if walk.averages:
        for at in range(start * n_slots, stop * n_slots):
            sums[at] /= n_trees
