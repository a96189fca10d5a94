"""What one tree adds to the figures of the rows that it did not draw."""

from sapwood.engine.compiler.jit import inline, kernel
from sapwood.engine.compiler.structs import Floats, Longs, Struct, size, tail
from sapwood.engine.inputs.matrix import Matrix, value_at
from sapwood.engine.inputs.random import derive, draw
from sapwood.engine.tree.nodes import (
    COLUMN_SHIFT,
    KIND,
    N_KEYS,
    ONE_CELL,
    TERMS,
    WEIGHTED_SUM,
    TreeStruct,
    branch_of,
    tested_value,
    tested_value_with,
)


class Shuffle(Struct):
    """Lists, for some rows, each column on their path with the loss that another row's value in it would add."""

    tree: TreeStruct
    matrix: Matrix
    targets: Floats  # rows × outputs: numbers divided by `unit`, or slots
    unit: float
    n_outputs: int
    is_regression: bool
    rows: Longs
    seed: int
    seen: Longs  # by column: 1 + the last row whose path had it
    indices: Longs  # row × columns + column, for each result
    changes: Floats
    count: int


@inline
def _loss(shuffle: Shuffle, leaf: int, row: int) -> float:
    """The squared error or the Brier score, less a constant, summed over the outputs."""
    node, targets, loss = shuffle.tree.nodes[leaf], tail(shuffle.targets, row * shuffle.n_outputs), 0.0
    at, is_last, output = -node.child, False, 0
    while not is_last:
        if node.test & KIND == ONE_CELL:
            slot, value, is_last = at, node.threshold, True
        else:
            cell = shuffle.tree.cells[at]
            slot, value, is_last, at = max(cell.slot, ~cell.slot), cell.amount / node.threshold, cell.slot < 0, at + 1
        if shuffle.is_regression:
            loss += (value / shuffle.unit - targets[slot]) ** 2
        else:
            while output + 1 < shuffle.n_outputs and targets[output] < slot:
                output += 1
            loss += value * (value - 2 * (targets[output] == slot))
    return loss


@inline
def _leaf(shuffle: Shuffle, at: int, row: int, column: int, value: float) -> int:
    """Where a row goes from a node, with `value` in `column`."""
    tree = shuffle.tree
    while tree.nodes[at].child > 0:
        node = tree.nodes[at]
        own = tested_value_with(tree, node.test, node.threshold, shuffle.matrix, row, column, value)
        at += node.child + branch_of(tree, node.test, node.threshold, own)
    return at


@kernel
def shuffle_columns(shuffle: Shuffle, start: int, stop: int) -> None:
    tree, matrix, rows, shuffle.count = shuffle.tree, shuffle.matrix, shuffle.rows, 0
    for index in range(start, stop):
        row, at = rows[index], 0
        leaf = _leaf(shuffle, 0, row, -1, 0.0)
        loss = _loss(shuffle, leaf, row)
        while at != leaf:
            node = tree.nodes[at]
            is_sum = node.test & KIND == WEIGHTED_SUM
            table = tail(tree.tables, int(node.threshold) if is_sum else 0)
            for term in range(int(table[N_KEYS]) if is_sum else 1):
                column = int(table[TERMS + 3 * term]) if is_sum else node.test >> COLUMN_SHIFT
                if shuffle.seen[column] != row + 1:
                    donor, shuffle.seen[column] = rows[draw(derive(shuffle.seed, row), column, size(rows))], row + 1
                    change = (
                        _loss(shuffle, _leaf(shuffle, at, row, column, value_at(matrix, donor, column)), row) - loss
                    )
                    shuffle.indices[shuffle.count] = row * matrix.n_columns + column
                    shuffle.changes[shuffle.count] = change
                    shuffle.count += change != 0
            value = tested_value(tree, node.test, node.threshold, matrix, row)
            at += node.child + branch_of(tree, node.test, node.threshold, value)


class Sizes(Struct):
    """Sums the answers that a tree would give had it split no node with fewer rows than each of some sizes."""

    parents: Longs
    node_rows: Longs
    values: Floats  # nodes × slots
    sizes: Longs  # ascending
    leaves: Longs  # of the rows at `indices`
    indices: Longs
    sums: Floats  # places × sizes × slots
    squares: Floats  # places × sizes


@kernel
def add_by_size(state: Sizes) -> None:
    n_sizes, n_slots = size(state.sizes), size(state.values) // size(state.parents)
    for i in range(size(state.indices)):
        node = state.leaves[i]
        for k in range(n_sizes):
            while node and state.node_rows[state.parents[node]] < state.sizes[k]:
                node = state.parents[node]
            at = state.indices[i] * n_sizes + k
            for slot in range(n_slots):
                value = state.values[node * n_slots + slot]
                state.sums[at * n_slots + slot] += value
                state.squares[at] += value * value
