"""Move the items of a block whose tests have lists or tables: many categories, many branches, or a weighted sum."""

from typing import Any

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.structs import tail
from sapwood.engine.inputs.sorting import INDEX
from sapwood.engine.predict.state import Block, tree_of
from sapwood.engine.tree.nodes import COLUMN_SHIFT, KIND, N_KEYS, TERMS, WEIGHTED_SUM, branch_of, sum_branch


@inline
def _move(block: Block, values: Any, is_one_row: bool) -> None:
    """Do as `move_by_tables`, on the matrix's `singles` or `doubles`.

    Sums take a term each in turn. One sum at a time would end at a point that the processor cannot foresee.
    """
    current, sums, open_sums, step, n_sums = (
        block.current,
        block.sums,
        block.waiting,
        block.traversal.matrix.column_step,
        0,
    )
    first = tree_of(block, 0, False)
    for i in range(block.n_waiting):
        item = current[block.waiting[i]]
        tree, start = (
            tree_of(block, item >> 32, True) if is_one_row else first,
            0 if is_one_row else block.starts[item >> 32],
        )
        node = tree.nodes[item & INDEX]
        if node.test & KIND == WEIGHTED_SUM:
            own, table = sums[n_sums], int(node.threshold)
            own.item, own.table, own.n_terms, own.start = (
                block.waiting[i],
                table,
                int(tree.tables[table + N_KEYS]),
                start,
            )
            own.number, own.total, open_sums[n_sums], n_sums = item >> 32, 0.0, n_sums, n_sums + 1
        else:
            value = values[start + (node.test >> COLUMN_SHIFT) * step]
            current[block.waiting[i]] = item + node.child + branch_of(tree, node.test, node.threshold, value)
    n_open, term = n_sums, 0
    while n_open:
        count, n_open = n_open, 0
        for i in range(count):
            open_sums[n_open] = index = open_sums[i]
            own = sums[index]
            pair = tail(
                (tree_of(block, own.number, True) if is_one_row else first).tables, own.table + TERMS + 3 * term
            )
            own.total += pair[1] * values[own.start + int(pair[0]) * step]
            n_open += term + 1 < own.n_terms
        term += 1
    for i in range(n_sums):
        own = sums[i]
        tree, item = tree_of(block, own.number, True) if is_one_row else first, current[own.item]
        current[own.item] = item + tree.nodes[item & INDEX].child + sum_branch(tail(tree.tables, own.table), own.total)


@kernel
def move_by_tables(block: Block) -> None:
    """Move the items that `dense.py` has left where they are.

    This stage reads the matrix, and uses up the block's `waiting`. It advances `current`.
    """
    matrix = block.traversal.matrix
    if block.is_one_row:
        _move(block, matrix.doubles, True)
    elif matrix.is_single:
        _move(block, matrix.singles, False)
    else:
        _move(block, matrix.doubles, False)
