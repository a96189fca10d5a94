"""Grow a *chain*: a run of nodes that each peel a few rows off, as columns that are mostly zeros make them.

Each node costs only its columns' values that are not zero, and the rows that leave. The others stay where they are, and
their statistics follow by subtraction. The splits are those that the usual stages would make.
"""

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel, routine
from sapwood.engine.compiler.simd import bit_length, int32_at
from sapwood.engine.compiler.structs import Longs, tail
from sapwood.engine.inputs.matrix import index_of
from sapwood.engine.inputs.random import derive
from sapwood.engine.inputs.sorting import INDEX, sort_items
from sapwood.engine.node.criteria import SQUARED_ERROR, TIE, one_term, set_scores
from sapwood.engine.node.partition import write_split
from sapwood.engine.node.state import Workspace, entries_of, pending_of, push, values_of
from sapwood.engine.node.stopping import may_search
from sapwood.engine.split.by_columns import (
    borrow_stand_in,
    list_of,
    return_stand_in,
    search_by_columns,
    sparse_of,
    stamp_node,
)
from sapwood.engine.tree.nodes import COLUMN_SHIFT

# A chain ends when its entries, weight or loss have shrunk to this share. The rest is then packed and summed afresh,
# before subtraction has cost more than a few bits.
_LEAST_SHARE = 1 / 16


@routine
def _row_with_zero(workspace: Workspace, column: int) -> int:
    """Return a row of the stamped node that has a zero in a column."""
    ranks, entries, i = workspace.problem.ranks, entries_of(workspace), 0
    own = ranks.columns[column]
    while (
        index_of(ranks.matrix, entries[i].row, column) >= 0
        if ranks.matrix.is_sparse
        else int32_at(ranks.packed, entries[i].row * ranks.row_bytes + own.offset) & own.mask != own.commonest
    ):
        i += 1
    return entries[i].row


@inline
def _note_cut_rows(workspace: Workspace, column: int, items: Longs, count: int, n_below: int) -> None:
    """Note the rows on either side of the pending cut, given that so many of a column's items lie below it."""
    entries, zero, cut = (
        entries_of(workspace),
        workspace.problem.ranks.columns[column].commonest,
        pending_of(workspace).cut,
    )
    is_zero_above = (count < workspace.node.count) & (cut < zero) and (n_below == count or items[n_below] >> 32 > zero)
    below = _row_with_zero(workspace, column) if cut == zero else entries[items[n_below - 1] & INDEX].row
    above = _row_with_zero(workspace, column) if is_zero_above else entries[items[n_below] & INDEX].row
    workspace.cut_rows[workspace.n_nodes >> 1] = below << 32 | above


@inline
def _take_out(workspace: Workspace, items: Longs, count: int, to: int, step: int) -> None:
    """Copy some items' entries to `to`, `to + step` and so on, and take them out of the node and its statistics."""
    node, entries, values, order = workspace.node, entries_of(workspace), values_of(workspace), workspace.sorter.items
    for i in range(count):
        order[i] = (items[i] & INDEX) << 32 | i
    sort_items(workspace.sorter, order, count, bit_length(sparse_of(workspace).length))  # keeps each slot's together
    weight, squares, terms, is_regression = node.weight, 0.0, 0.0, node.criterion == SQUARED_ERROR
    deviations = node.squared_loss * node.n_outputs
    for segment in range(node.n_segments):
        deviations += node.slots[node.segment_slots[segment]].total ** 2 / weight * node.n_outputs
    for i in range(count):
        workspace.entries[to + i * step] = entry = entries[order[i] >> 32]
        value = values[order[i] >> 32]
        if is_regression:
            workspace.values[to + i * step].target = value.target
            deviations -= value.amount * value.amount / entry.weight
        node.slots[entry.slot].total -= value.amount
        weight, entry.weight = weight - entry.weight, 0.0
    for segment in range(node.n_segments):
        total = node.slots[node.segment_slots[segment]].total
        squares, terms = squares + total * total, terms + one_term(node.criterion, total)
    set_scores(node, weight, squares, terms, deviations)
    node.count, node.tolerance = node.count - count, TIE * max(node.loss, 0.0)


@inline
def _peel(workspace: Workspace, step: int) -> int:
    """Make the pending split. Stack the child with no zeros in its column, and make the other the pending node.

    The usual partition reverses a right child's entries, and a leaf's last bits depend on their order. So `step` is −1
    if the node's would now be reversed, and the same is returned for the new pending node.
    """
    node, pending, child = workspace.node, pending_of(workspace), workspace.n_nodes
    column = pending.test >> COLUMN_SHIFT
    items, count, n_below = list_of(workspace, column), sparse_of(workspace).listed[column] & INDEX, 0
    while n_below < count and items[n_below] >> 32 <= pending.cut:
        n_below += 1
    _note_cut_rows(workspace, column, items, count, n_below)
    write_split(workspace)
    side = int(pending.cut >= workspace.problem.ranks.columns[column].commonest)  # the one that is peeled off
    n_peeled = count - n_below if side else n_below
    start, stop, depth, seed = pending.start, pending.stop, pending.depth + 1, pending.seed
    at, own_step = start - node.start, -step if side else step
    _take_out(
        workspace, tail(items, n_below * side), n_peeled, node.free + at + (n_peeled - 1) * (own_step < 0), own_step
    )
    workspace.n_nodes, workspace.n_leaves = child + 2, workspace.n_leaves + 1
    push(workspace, child + side, start, start + n_peeled, depth, derive(seed, side), node.free + at, node.held + at)
    at += n_peeled
    push(
        workspace,
        child + 1 - side,
        start + n_peeled,
        stop,
        depth,
        derive(seed, 1 - side),
        node.free + at,
        node.held + at,
    )
    workspace.n_stacked -= 1
    return -own_step


@kernel
def grow_chain(workspace: Workspace) -> None:
    """Split the pending node, then its child that has the zeros, and so on, for as long as that is cheap.

    This stage reads the node statistics, the entries, the ranks' lists and `pending`. It writes the tree's nodes and
    `cut_rows`, and stacks every child that it leaves unsplit. If it makes no split, it stacks nothing.
    """
    node, entries, values = workspace.node, entries_of(workspace), values_of(workspace)
    length, least_weight, least_loss = node.count, node.weight * _LEAST_SHARE, node.loss * _LEAST_SHARE
    stamp_node(workspace)
    held, step = borrow_stand_in(workspace), 1
    while search_by_columns(workspace, 0) and pending_of(workspace).gain + node.tolerance >= workspace.min_gain:
        step = _peel(workspace, step)
        is_large = (node.count > length * _LEAST_SHARE) & (node.weight > least_weight) & (node.loss > least_loss)
        if workspace.problem.cancelled or not (is_large and may_search(workspace, pending_of(workspace).depth)):
            break
    return_stand_in(workspace, held)
    if node.count < length:
        to, pending_of(workspace).gain = pending_of(workspace).held + (node.count - 1) * (step < 0), np.nan
        for i in range(length):
            if entries[i].weight > 0:
                workspace.entries[to] = entries[i]
                if node.criterion == SQUARED_ERROR:
                    workspace.values[to].target = values[i].target
                to += step
        workspace.n_stacked += 1
