"""Search a node by reading each column's list of the rows that do not have its commonest value.

That value is called *zero* here, as it is in a sparse matrix. The lists are in order already, so nothing is sorted. The
zeros are never summed: a cut below them is scored from its left side's sums, and a cut above them from the node's
totals less its right side's. An *item* is rank << 32 | entry.
"""

import numpy as np

from sapwood.engine.compiler.kernels import inline, routine
from sapwood.engine.compiler.simd import full, lane, rarely
from sapwood.engine.compiler.structs import (
    Ints,
    Longs,
    Struct,
    own_field,
    run,
    tail,
    zeroed,
    zeroed_fields,
)
from sapwood.engine.inputs.sorting import INDEX
from sapwood.engine.node.criteria import ENTROPY, gain_if_allowed, has_one_dimension, lone_gain
from sapwood.engine.node.state import WIDE, Problem, Workspace, entries_of, pending_of, values_of
from sapwood.engine.split.columns import draw_column, turn_of, undo_draws
from sapwood.engine.split.random import draw_rank
from sapwood.engine.split.sorted_scan import score_run
from sapwood.engine.tree.nodes import COLUMN_SHIFT, MISSING_GOES_RIGHT, SAW_MISSING


class SparseScratch(Struct):
    """This struct holds the scratch of the stages that read lists, which find a node's entries by their rows."""

    positions: Longs  # by row: stamp << 32 | its last entry, in the node that had that stamp
    links: Ints  # by entry: the same row's entry before it, or −1
    stamp: int  # rises for each node, so that `positions` never needs clearing
    stamped_node: int  # the tree's number << 32 | the node
    length: int  # of that node's stretch of entries
    lists: Longs  # that node's items, column by column
    listed: Longs  # by column: the stamp of its items << 32 | their number
    counts: Longs  # for `sparse.py`, like `present` and `items`: by column, 0 between uses
    present: Ints  # the columns in which the node stores a value
    items: Longs
    run: Longs
    turned: Longs  # a column's items under other keys
    penalty_factor: float  # of the column being searched


sparse_of = own_field("sparse", SparseScratch)


def make_sparse_scratch(problem: Problem) -> SparseScratch:
    """Allocate the scratch of the sparse stages."""
    ranks, capacity = problem.ranks, len(problem.rows) + WIDE
    return SparseScratch(
        positions=zeroed(ranks.matrix.n_rows, np.int64),
        links=zeroed(capacity, np.int32),
        lists=zeroed(len(ranks.by_column) * problem.n_outputs + ranks.n_columns, np.int64),
        listed=zeroed(ranks.n_columns, np.int64),
        counts=zeroed(ranks.n_columns, np.int64),
        present=zeroed(ranks.n_columns + 1, np.int32),
        items=zeroed(len(ranks.by_column) * problem.n_outputs + capacity, np.int64),
        **zeroed_fields(np.int64, capacity, "run", "turned"),
        penalty_factor=1.0,
    )


@routine
def stamp_node(workspace: Workspace) -> None:
    """Note where each of the node's rows has its entries, unless that is done."""
    scratch, entries = sparse_of(workspace), entries_of(workspace)
    own = workspace.n_trees << 32 | pending_of(workspace).node
    if scratch.stamped_node == own:
        return
    scratch.stamp, scratch.stamped_node, scratch.length = scratch.stamp + 1, own, workspace.node.count
    indices, stamp, has_links = scratch.positions, scratch.stamp, workspace.node.n_outputs > 1
    for i in range(workspace.node.count):
        row = entries[i].row
        if has_links:
            scratch.links[i] = indices[row] & INDEX if indices[row] >> 32 == stamp else -1
        indices[row] = stamp << 32 | i


@routine
def read_column(workspace: Workspace, column: int, items: Longs) -> int:
    """List the node's entries that are not zero in a column, as rank << 32 | entry in order; return their number."""
    ranks, scratch, count = workspace.problem.ranks, sparse_of(workspace), 0
    indices, stamp, stored, has_links = scratch.positions, scratch.stamp, ranks.by_column, workspace.node.n_outputs > 1
    for at in range(ranks.column_starts[column], ranks.column_starts[column + 1]):
        index = indices[stored[at] & INDEX]
        items[count] = stored[at] & ~INDEX | index & INDEX
        count += index >> 32 == stamp
        if has_links and index >> 32 == stamp:
            entry = scratch.links[index & INDEX]
            while entry >= 0:
                items[count], count, entry = stored[at] & ~INDEX | entry, count + 1, scratch.links[entry]
    return count


@inline
def _to_beat(workspace: Workspace, column: int) -> float:
    """Return the gain that a column must pass. Without a random order of columns, the lower one wins a tie."""
    pending, tolerance = pending_of(workspace), workspace.node.tolerance
    wins_tie = not workspace.problem.shuffle_columns and column < pending.test >> COLUMN_SHIFT
    return pending.gain + (-tolerance if wins_tie else tolerance)


@inline
def _offer(workspace: Workspace, test: int, gain: float, cut: int) -> None:
    """Write a column's best cut into `pending`, if it beats the best so far."""
    pending, factor = pending_of(workspace), sparse_of(workspace).penalty_factor
    if gain >= 0 and gain * factor > _to_beat(workspace, test >> COLUMN_SHIFT):
        pending.gain, pending.test, pending.cut = gain * factor, test, cut


@routine
def _try_run(workspace: Workspace, test: int, ordered: Longs, count: int, is_last: bool, drawn: int) -> None:
    """Offer the best cut of a sorted run.

    The run holds the node's first entries, or if `is_last` its last ones after a stand-in for the zeros. A nonzero
    `drawn` is the one cut that a random tree allows.
    """
    node, scan, entries, values = workspace.node, workspace.scan, entries_of(workspace), values_of(workspace)
    for segment in range(node.n_segments):
        slot = node.slots[node.segment_slots[segment]]
        slot.left = slot.total if is_last else 0.0
    weight = node.weight if is_last else 0.0
    for i in range(count if is_last else 0):
        node.slots[entries[ordered[i] & INDEX].slot].left -= values[ordered[i] & INDEX].amount
        weight -= entries[ordered[i] & INDEX].weight
    n_before = node.count - count if is_last else 0
    while count > 1 and ordered[count - 2] >> 32 == ordered[count - 1] >> 32:  # no cut lies among the last ties
        count -= 1
    gain, i = score_run(workspace, node, ordered, count, weight, n_before), 0
    if drawn:
        while i + 1 < count and scan.keys[i + 1] <= drawn:
            i += 1
        gain = scan.gains[i] if i + 1 < count and scan.keys[i] <= drawn else -np.inf
    if gain * sparse_of(workspace).penalty_factor >= pending_of(workspace).gain - node.tolerance:
        while scan.gains[i] < gain - node.tolerance:
            i += 1
        _offer(workspace, test, gain, scan.keys[i])


@routine
def _try_from_top(workspace: Workspace, test: int, items: Longs, count: int, zero: int) -> None:
    """Offer the best cut among items that all lie above the zeros, for Gini or squared error in one dimension.

    That is the usual case, and takes one pass from the highest item down, which divides only for a cut that may win.
    """
    node, entries, values, first = (
        workspace.node,
        entries_of(workspace),
        values_of(workspace),
        workspace.node.segment_slots[0],
    )
    fair, bar = node.slots[first].total / node.weight, max(pending_of(workspace).gain - 2 * node.tolerance, 0.0)
    best, cut, weight, amount = -np.inf, 0, 0.0, 0.0
    for i in range(count - 1, -1, -1):
        entry, below = entries[items[i] & INDEX], items[i - 1] >> 32 if i else zero
        weight += entry.weight
        amount += values[items[i] & INDEX].amount * (entry.slot == first)
        if below != items[i] >> 32:
            top, bottom = lone_gain(node, amount - fair * weight, weight)
            if rarely(top >= bar * bottom):
                score, weights = full(node.score + top / bottom, 2), full(weight, 2)
                gain = lane(gain_if_allowed(node, score, weights, full(count - i, 2), weights > 0), 0)
                if gain >= max(best - node.tolerance, 0.0):  # the lowest cut wins a tie
                    best, cut, bar = max(best, gain), below, max(bar, gain - 2 * node.tolerance)
    _offer(workspace, test, best, cut)


@routine
def try_keys(workspace: Workspace, test: int, items: Longs, count: int, zero: int) -> bool:
    """Search items that are in order, where all other entries have the key `zero`. Say whether the keys vary."""
    node, ordered, has_zeros, n_below = workspace.node, sparse_of(workspace).run, count < workspace.node.count, 0
    is_plain = has_one_dimension(node) & (node.criterion != ENTROPY) & (not workspace.problem.is_random)
    if is_plain & has_zeros & (items[0] >> 32 > zero):
        _try_from_top(workspace, test, items, count, zero)
        return True
    for i in range(count):
        is_below = (items[i] >> 32 < zero) | (not has_zeros)
        ordered[i + 1 - is_below], n_below = items[i], n_below + is_below
    ordered[n_below], length = zero << 32 | sparse_of(workspace).length, count + has_zeros
    low, high = ordered[0] >> 32, ordered[length - 1] >> 32
    if low == high:
        return False
    drawn = draw_rank(workspace, test >> COLUMN_SHIFT, low, high) if workspace.problem.is_random else 0
    if n_below:
        _try_run(workspace, test, ordered, n_below + has_zeros, False, drawn)
    if n_below < count:
        _try_run(workspace, test, tail(ordered, n_below), length - n_below, True, drawn)
    return True


@routine
def try_column(workspace: Workspace, column: int, items: Longs, count: int) -> bool:
    """Search an ordered column, given its items that are not zero in order. Return whether it varies."""
    own, test, n_missing = workspace.problem.ranks.columns[column], column << COLUMN_SHIFT, 0
    while n_missing < count and items[n_missing] >> 32 == 0:
        n_missing += 1
    if n_missing or (own.commonest == 0 and count < workspace.node.count):
        # Missing values go right, with a key above all others, and then left with their own rank of 0.
        turned, last, test = sparse_of(workspace).turned, own.n_values + 1, test | SAW_MISSING
        for i in range(count):
            turned[i] = items[i + n_missing] if i + n_missing < count else last << 32 | items[i + n_missing - count]
        try_keys(workspace, test | MISSING_GOES_RIGHT, turned, count, own.commonest or last)
    return try_keys(workspace, test, items, count, own.commonest)


@routine
def items_of(workspace: Workspace, column: int) -> int:
    """Bring a column's items in `lists` up to date for the stamped node, and return their number.

    The first use reads the whole table's list. Later ones drop the entries that have left since, which have no weight.
    """
    scratch, entries, count = sparse_of(workspace), entries_of(workspace), 0
    items = list_of(workspace, column)
    if scratch.listed[column] >> 32 != scratch.stamp:
        count = read_column(workspace, column, items)
        scratch.listed[column] = scratch.stamp << 32 | count
    if workspace.node.count < scratch.length:
        count = 0
        for i in range(scratch.listed[column] & INDEX):
            items[count] = item = items[i]
            count += entries[item & INDEX].weight > 0
        scratch.listed[column] = scratch.stamp << 32 | count
    return scratch.listed[column] & INDEX


@inline
def list_of(workspace: Workspace, column: int) -> Longs:
    """Return where a column's items are kept."""
    problem = workspace.problem
    return tail(sparse_of(workspace).lists, problem.ranks.column_starts[column] * problem.n_outputs + column)


@inline
def borrow_stand_in(workspace: Workspace) -> tuple[int, float, float]:
    """Make the entry after the node's last a stand-in for its zeros, with no weight. Return what it held."""
    entry, value = entries_of(workspace)[sparse_of(workspace).length], values_of(workspace)[sparse_of(workspace).length]
    held = entry.slot, entry.weight, value.amount
    entry.slot, entry.weight, value.amount = workspace.node.segment_slots[0], 0.0, 0.0
    return held


@inline
def return_stand_in(workspace: Workspace, held: tuple[int, float, float]) -> None:
    """Put back what `borrow_stand_in` returned."""
    entry, value = entries_of(workspace)[sparse_of(workspace).length], values_of(workspace)[sparse_of(workspace).length]
    entry.slot, entry.weight, value.amount = held


@routine
def search_by_columns(workspace: Workspace, most_drawn: int) -> bool:
    """Write the best split on the drawn columns into `pending`, and return whether any of them varies.

    If none does, the draws go on until one does, up to `most_drawn`.
    """
    pending, varied, drawn = pending_of(workspace), False, 0
    pending.gain, pending.test, pending.n_branches, turn = -np.inf, 0, 2, turn_of(workspace.draw, pending.seed)
    while drawn < workspace.problem.max_columns or (not varied and drawn < most_drawn):
        column = draw_column(workspace.draw, pending.seed, drawn, turn)
        count = items_of(workspace, column)
        if count and workspace.problem.ranks.columns[column].is_nominal:
            workspace.group.columns[0] = column
            run(workspace.problem.try_categories, workspace)
            varied |= workspace.group.varying != 0
        elif count:
            varied |= try_column(workspace, column, list_of(workspace, column), count)
        drawn += 1
    undo_draws(workspace.draw, drawn)
    return varied
