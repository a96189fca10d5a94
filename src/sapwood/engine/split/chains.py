"""Grow a *chain*: a run of nodes that each peel a few rows off, as columns that are mostly zeros make them.

Each node costs only its columns' values that are not zero, and the rows that leave. The others stay where they are, and
their statistics follow by subtraction. The splits are those that the usual stages would make. A nominal column is the
exception: counting its categories passes over all the entries that the chain began with.
"""

from typing import Any

import numpy as np
from numpy import int64, uint64

from sapwood.engine.compiler.kernels import inline, kernel, routine
from sapwood.engine.compiler.simd import bit_length, int32_at, where
from sapwood.engine.compiler.structs import size
from sapwood.engine.inputs.matrix import index_of
from sapwood.engine.inputs.random import derive
from sapwood.engine.inputs.sorting import INDEX, sort_items
from sapwood.engine.node.criteria import SQUARED_ERROR, TIE, one_term, set_scores
from sapwood.engine.node.partition import keep_lists, mark_left_categories, write_split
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
from sapwood.engine.split.fetching import NO_KEY
from sapwood.engine.tree.nodes import COLUMN_SHIFT, KIND, MISSING_GOES_RIGHT, THRESHOLD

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
def _side_of(workspace: Workspace, split: Any, rank: int) -> tuple[int, int]:
    """Return the side that a rank goes to, and for a threshold how far its key lies past the cut."""
    if split.test & KIND != THRESHOLD:
        return 1 - workspace.goes_left[rank], 0
    gap = where((rank == 0) & (split.test & MISSING_GOES_RIGHT != 0), NO_KEY, rank) - pending_of(workspace).cut - 1
    return int(gap >= 0), gap


@inline
def _list_leaving(workspace: Workspace, split: Any) -> tuple[int, int]:
    """List in `sorter.items` the entries that go to the side with no zeros. Return that side, and their number.

    For a threshold, also note the rows on either side of the cut, as `node/partition.py` does.
    """
    column, entries, leaving, n_leaving = split.test >> COLUMN_SHIFT, entries_of(workspace), workspace.sorter.items, 0
    items, count = list_of(workspace, column), sparse_of(workspace).listed[column] & INDEX
    has_zeros, zero = count < workspace.node.count, workspace.problem.ranks.columns[column].commonest
    staying, gap = _side_of(workspace, split, zero if has_zeros else items[count >> 1] >> 32)
    zeros = uint64(gap << 32 | INDEX)
    below, above = (zeros, zeros) if has_zeros else (uint64(0), ~uint64(0))
    for i in range(count):
        side, gap = _side_of(workspace, split, items[i] >> 32)
        item = uint64(gap << 32 | items[i] & INDEX)
        below, above = where(item > below, item, below), where(item < above, item, above)
        leaving[n_leaving] = (items[i] & INDEX) << 32 | n_leaving
        n_leaving += side != staying
    if split.test & KIND == THRESHOLD:
        low = _row_with_zero(workspace, column) if below == zeros else entries[int64(below) & INDEX].row
        high = _row_with_zero(workspace, column) if above == zeros else entries[int64(above) & INDEX].row
        workspace.cut_rows[workspace.n_nodes >> 1] = low << 32 | high
    return 1 - staying, n_leaving


@inline
def _take_out(workspace: Workspace, count: int, to: int, step: int) -> None:
    """Copy the listed entries to `to`, `to + step` and so on, and take them out of the node and its statistics."""
    node, entries, values, order = workspace.node, entries_of(workspace), values_of(workspace), workspace.sorter.items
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
        weight, entry.weight, value.amount = weight - entry.weight, 0.0, 0.0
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
    split = write_split(workspace)
    keep_lists(workspace, pending)
    if split.test & KIND != THRESHOLD:
        mark_left_categories(workspace, split, 1)
    side, n_peeled = _list_leaving(workspace, split)
    if split.test & KIND != THRESHOLD:
        mark_left_categories(workspace, split, 0)
    start, stop, depth, seed = pending.start, pending.stop, pending.depth + 1, pending.seed
    at, own_step = start - node.start, -step if side else step
    _take_out(workspace, n_peeled, node.free + at + (n_peeled - 1) * (own_step < 0), own_step)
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
        has_room = size(workspace.tree.categories) > workspace.n_listed + workspace.problem.n_categories
        if workspace.problem.cancelled or not (
            is_large and has_room and may_search(workspace, pending_of(workspace).depth)
        ):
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
