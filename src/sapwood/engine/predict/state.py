"""Define the structs that a prediction works in, and the answer that a leaf gives."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline
from sapwood.engine.compiler.structs import Floats, Ints, Longs, Struct, UnsignedShorts, record, size, tail, zeroed
from sapwood.engine.inputs.matrix import Matrix
from sapwood.engine.tree.nodes import TreeStruct, read_cell

BLOCK = 256  # items on their way at once: enough to overlap their cache misses, few enough to stay in the cache
# An item's weighted sum, while its terms are added. `table` and `start` are where its test and its row lie.
_SUM = record(item=np.int32, number=np.int32, n_terms=np.int64, table=np.int64, start=np.int64, total=np.float64)


class Forest(Struct):
    """A forest holds the trees that predict, and what the kernels need to know of their slots and columns."""

    trees: Annotated[list[TreeStruct], TreeStruct]
    outputs: Ints  # of each slot
    is_nominal: Ints  # by column
    move_by_tables: int  # the address of a stage, unless every test is a threshold


class PerfectTops(Struct):
    """This struct holds the first levels of every tree, in the form that `perfect_tops.py` describes."""

    depth: int
    stride: int  # from one tree's table to the next one's, in each of these arrays
    places: UnsignedShorts  # by node: where its key lies in a tile
    places_if_missing: UnsignedShorts  # the same, for rows that have both sets of keys
    masks: Longs
    limits: Longs
    exits: Ints
    answers: Floats  # leaves × slots; the first leaf's are zeros


class Traversal(Struct):
    """A traversal describes one prediction, which threads share. Give it `sums` or `leaves` to fill."""

    forest: Forest
    first_tree: int
    stop_tree: int
    tops: PerfectTops
    matrix: Matrix
    rows: Longs  # if given, positions count along these rows of the matrix
    sums: Floats  # the matrix's rows × slots, added to
    leaves: Longs  # trees × the matrix's rows
    votes: bool  # add 1 for each leaf's likeliest class, not its shares
    scale: float  # multiplies each answer
    averages: bool  # divide each row's sums by the number of trees, once they are all added
    chunk: int  # this many rows go through every tree before the next ones start, and so stay in the cache
    make_keys: int  # the address of a stage, if there are perfect tops
    cross_top: int  # the address of the stage `cross_top`, or for one row `cross_many_tops`
    cancelled: bool


class Block(Struct):
    """A block holds one thread's *items* on their way down: rows in one tree, or the trees of one row."""

    traversal: Traversal
    chunk_start: int  # the position of the chunk's first row
    start: int  # the position of the block's first row
    stop: int
    tree: int
    count: int  # of the items
    is_one_row: bool
    is_finite: bool  # whether the answer for one row is
    has_missing: bool  # unless `make_keys` has found no missing value in the chunk
    # Items are dropped as they reach their leaves, and each keeps its first index as its *number*.
    current: Longs  # by item: its number << 32 | its node
    values: Floats  # by item: its row's value in its node's column
    waiting: Longs  # the items whose tests have lists or tables
    n_waiting: int
    sums: Annotated[NDArray[Any], _SUM]
    starts: Longs  # by number: where its row's values start in the matrix
    reached: Longs  # by number: the leaf
    rows: Longs  # by number: the row; or for one row, each tree's exit from its perfect top
    keys: Longs  # a chunk's keys for the perfect tops; or for a sparse matrix, a set of rows for each column


def make_block(traversal: Traversal, n_keys: int = 0) -> Block:
    """Allocate one thread's block, with a capacity of `n_keys` keys."""
    current, reached, rows, starts, waiting = np.empty((5, BLOCK), np.int64)
    block = Block(traversal=traversal, current=current, reached=reached, rows=rows, starts=starts, waiting=waiting)
    block.values, block.has_missing = np.empty(BLOCK), True
    if traversal.forest.move_by_tables:
        block.sums = np.empty(BLOCK, _SUM)
    if n_keys:
        block.keys = zeroed(n_keys, np.int64) if traversal.matrix.is_sparse else np.empty(n_keys, np.int64)
    return block


@inline
def row_at(traversal: Traversal, position: int) -> int:
    """Return the row of the matrix that is at a position in the traversal."""
    return traversal.rows[position] if size(traversal.rows) else position


@inline
def _copy_values(values: Any, matrix: Matrix, row: int, to: Floats, step: int) -> None:
    """Copy a row from the matrix's `singles` or `doubles`."""
    values, column_step = tail(values, row * matrix.row_step), matrix.column_step
    for column in range(matrix.n_columns):
        to[column * step] = values[column * column_step]


@inline
def copy_row(traversal: Traversal, position: int, to: Floats, step: int) -> None:
    """Copy the values of the dense row at a position, `step` apart."""
    matrix = traversal.matrix
    if matrix.is_single:
        _copy_values(matrix.singles, matrix, row_at(traversal, position), to, step)
    else:
        _copy_values(matrix.doubles, matrix, row_at(traversal, position), to, step)


@inline
def add_answer(traversal: Traversal, tree: TreeStruct, leaf: int, scale: float, sums: Floats) -> None:
    """Add a leaf's values times `scale` to one row's sums; or under votes, 1 for each output's likeliest class."""
    node, outputs, number = tree.nodes[leaf], traversal.forest.outputs, 0
    choice, most, is_last = read_cell(tree, node, 0)
    if is_last or not traversal.votes:
        sums[choice] += most * scale
        while not is_last:
            number += 1
            slot, value, is_last = read_cell(tree, node, number)
            sums[slot] += value * scale
        return
    while not is_last:
        number += 1
        slot, value, is_last = read_cell(tree, node, number)
        is_next_output = outputs[slot] != outputs[choice]
        sums[choice] += is_next_output
        if is_next_output or value > most:
            choice, most = slot, value
    sums[choice] += 1


@inline
def reach_leaf(traversal: Traversal, index: int, leaf: int, row: int) -> None:
    """Record that a row has reached a leaf of the tree with this index."""
    if size(traversal.leaves):
        traversal.leaves[index * traversal.matrix.n_rows + row] = leaf
    else:
        add_answer(
            traversal,
            traversal.forest.trees[index],
            leaf,
            traversal.scale,
            tail(traversal.sums, row * size(traversal.forest.outputs)),
        )


@inline
def finish_rows(traversal: Traversal, start: int, stop: int) -> None:
    """Turn the sums of a stretch of rows into means over the trees, if the traversal `averages`."""
    sums, n_slots, n_trees = traversal.sums, size(traversal.forest.outputs), size(traversal.forest.trees)
    if traversal.averages:
        for at in range(start * n_slots, stop * n_slots):
            sums[at] /= n_trees


@inline
def tree_of(block: Block, number: int, is_one_row: bool) -> TreeStruct:
    """Return the tree that the item with this number is in."""
    return block.traversal.forest.trees[block.tree + (number if is_one_row else 0)]
