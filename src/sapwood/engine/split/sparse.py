"""Search and divide a node of a sparse matrix, visiting only the values that are not zero.

A large node reads the drawn columns, whose values are in order already. A small one reads its own rows, and sorts what
they store. The zeros are never summed: a cut below them is scored from its left side's sums, and a cut above them from
the node's totals less its right side's.
"""

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel, routine
from sapwood.engine.compiler.simd import bit_length
from sapwood.engine.compiler.structs import (
    Ints,
    Longs,
    Struct,
    own_field,
    size,
    tail,
    zeroed,
)
from sapwood.engine.inputs.matrix import index_of
from sapwood.engine.inputs.random import derive, draw
from sapwood.engine.inputs.sorting import INDEX, sort_items
from sapwood.engine.node.partition import move, stack_children, write_split
from sapwood.engine.node.state import WIDE, Problem, Workspace, entries_of, pending_of, values_of
from sapwood.engine.split.columns import NO_KEY, draw_column, turn_of, undo_draws
from sapwood.engine.split.random import draw_rank
from sapwood.engine.split.sorted_scan import score_run
from sapwood.engine.tree.nodes import COLUMN_SHIFT

# These estimates choose between reading by columns and by rows. In visits to one value of a column, they are the costs
# of finding a column in a row, of drawing a column, and of listing and of sorting one of a row's values.
_LOOK_UP, _DRAW, _LIST, _SORT = 16, 12, 3, 12


class SparseScratch(Struct):
    """This struct holds the scratch of the sparse stages, which find a node's entries by their rows."""

    positions: Longs  # by row: stamp << 32 | its last entry, in the node that had that stamp
    links: Ints  # by entry: the same row's entry before it, or −1
    stamp: int  # rises for each node, so that `positions` never needs clearing
    stamped_node: int  # the tree's number << 32 | the node
    n_stored: int  # the values that the rows of that node's entries store
    counts: Longs  # by column, 0 between uses
    present: Ints  # the columns in which the node stores a value
    items: Longs
    run: Longs


sparse_of = own_field("sparse", SparseScratch)


def make_sparse_scratch(problem: Problem) -> SparseScratch:
    """Allocate the scratch of the sparse stages."""
    ranks, capacity = problem.ranks, len(problem.rows) + WIDE
    return SparseScratch(
        positions=zeroed(ranks.matrix.n_rows, np.int64),
        links=zeroed(capacity, np.int32),
        counts=zeroed(ranks.n_columns, np.int64),
        present=zeroed(ranks.n_columns + 1, np.int32),
        items=zeroed(len(ranks.by_row) * problem.n_outputs + capacity, np.int64),
        run=zeroed(capacity, np.int64),
    )


@routine
def _stamp(workspace: Workspace) -> None:
    """Note where each of the node's rows has its entries, unless that is done."""
    scratch, entries, starts = sparse_of(workspace), entries_of(workspace), workspace.problem.ranks.matrix.starts
    own = workspace.n_trees << 32 | pending_of(workspace).node
    if scratch.stamped_node == own:
        return
    scratch.stamp, scratch.stamped_node, n_stored = scratch.stamp + 1, own, 0
    indices, stamp, has_links = scratch.positions, scratch.stamp, workspace.node.n_outputs > 1
    for i in range(workspace.node.count):
        row = entries[i].row
        if has_links:
            scratch.links[i] = indices[row] & INDEX if indices[row] >> 32 == stamp else -1
        indices[row], n_stored = stamp << 32 | i, n_stored + starts[row + 1] - starts[row]
    scratch.n_stored = n_stored


@routine
def _read_column(workspace: Workspace, column: int, items: Longs) -> int:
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


@routine
def _write_keys(workspace: Workspace, column: int, keys: Ints, step: int) -> None:
    """Write every entry's rank in a column, by looking in its row or by reading the column, whichever is cheaper."""
    ranks, count, zero = (
        workspace.problem.ranks,
        workspace.node.count,
        workspace.problem.ranks.columns[column].commonest,
    )
    if count * _LOOK_UP < ranks.column_starts[column + 1] - ranks.column_starts[column]:
        for i in range(count):
            at = index_of(ranks.matrix, entries_of(workspace)[i].row, column)
            keys[i * step] = ranks.by_row[at] if at >= 0 else zero
        return
    _stamp(workspace)
    for i in range(count):
        keys[i * step] = zero
    for i in range(_read_column(workspace, column, sparse_of(workspace).run)):
        keys[(sparse_of(workspace).run[i] & INDEX) * step] = sparse_of(workspace).run[i] >> 32


@kernel
def gather_sparse(workspace: Workspace) -> None:
    """Fetch the lanes' keys from a sparse matrix, zeros included, for the searches that need them all.

    This stage reads `group.columns`, the entries and the sparse ranks. It writes `group.keys`, `group.low` and
    `group.high`.
    """
    group = workspace.group
    for index in range(group.width):
        keys, low, high = tail(group.keys, index), NO_KEY, 0
        _write_keys(workspace, group.columns[min(index, group.n_lanes - 1)], keys, group.width)
        for i in range(0, workspace.node.count * group.width, group.width):
            low, high = min(low, keys[i]), max(high, keys[i])
        group.low[index], group.high[index] = low, high


@kernel
def divide_sparse(workspace: Workspace) -> None:
    """Make the pending split on a column of a sparse matrix.

    This stage reads `pending`, the entries and the sparse ranks. It writes the tree's node, the children's entries and
    `cut_rows`, and stacks the children.
    """
    split = write_split(workspace)
    _write_keys(workspace, split.test >> COLUMN_SHIFT, workspace.scan.keys, 1)
    stack_children(workspace, move(workspace, split, True, workspace.scan.keys, 1, pending_of(workspace).cut))


@routine
def _try_run(workspace: Workspace, column: int, run: Longs, count: int, is_last: bool, drawn: int) -> None:
    """Score the cuts of a sorted run, and write the best into `pending` if it beats the best so far.

    The run holds the node's first entries, or if `is_last` its last ones after a stand-in for the zeros. A nonzero
    `drawn` is the one cut that a random tree allows.
    """
    node, pending, scan, entries, values = (
        workspace.node,
        pending_of(workspace),
        workspace.scan,
        entries_of(workspace),
        values_of(workspace),
    )
    for segment in range(node.n_segments):
        slot = node.slots[node.segment_slots[segment]]
        slot.left = slot.total if is_last else 0.0
    weight = node.weight if is_last else 0.0
    for i in range(count if is_last else 0):
        node.slots[entries[run[i] & INDEX].slot].left -= values[run[i] & INDEX].amount
        weight -= entries[run[i] & INDEX].weight
    gain, i = score_run(workspace, node, run, count, weight, node.count - count if is_last else 0), 0
    if drawn:
        while i + 1 < count and scan.keys[i + 1] <= drawn:
            i += 1
        gain = scan.gains[i] if i + 1 < count and scan.keys[i] <= drawn else -np.inf
    wins_tie = not workspace.problem.shuffle_columns and column < pending.test >> COLUMN_SHIFT
    if gain >= 0 and gain > pending.gain + (-node.tolerance if wins_tie else node.tolerance):
        while scan.gains[i] < gain - node.tolerance:
            i += 1
        pending.gain, pending.test, pending.cut = gain, column << COLUMN_SHIFT, scan.keys[i]


@routine
def _try_column(workspace: Workspace, column: int, items: Longs, count: int) -> bool:
    """Search a column, given its items that are not zero in order. Return whether it varies."""
    run, zero, has_zeros = (
        sparse_of(workspace).run,
        workspace.problem.ranks.columns[column].commonest,
        count < workspace.node.count,
    )
    n_below = 0
    for i in range(count):
        is_below = (items[i] >> 32 < zero) | (not has_zeros)
        run[i + 1 - is_below], n_below = items[i], n_below + is_below
    run[n_below], length = zero << 32 | workspace.node.count, count + has_zeros
    low, high = run[0] >> 32, run[length - 1] >> 32
    if low == high:
        return False
    drawn = draw_rank(workspace, column, low, high) if workspace.problem.is_random else 0
    if n_below:
        _try_run(workspace, column, run, n_below + has_zeros, False, drawn)
    if n_below < count:
        _try_run(workspace, column, tail(run, n_below), length - n_below, True, drawn)
    return True


@inline
def _list_present(workspace: Workspace) -> int:
    """Count the node's values in each column, and list the columns that have any."""
    scratch, matrix, entries, n_present = sparse_of(workspace), workspace.problem.ranks.matrix, entries_of(workspace), 0
    for i in range(workspace.node.count):
        for at in range(matrix.starts[entries[i].row], matrix.starts[entries[i].row + 1]):
            scratch.present[n_present] = column = matrix.columns[at]
            n_present += scratch.counts[column] == 0
            scratch.counts[column] -= 1  # negative until the column is drawn
    return n_present


@routine
def _try_present(workspace: Workspace, first: int, stop: int, n_present: int, wants_all: bool) -> bool:
    """Draw and search some of the listed columns: all of them, or else up to the first that varies."""
    problem, scratch, entries, matrix = (
        workspace.problem,
        sparse_of(workspace),
        entries_of(workspace),
        workspace.problem.ranks.matrix,
    )
    present, counts, seed, end, varied = (
        scratch.present,
        scratch.counts,
        derive(pending_of(workspace).seed, -2),
        1,
        False,
    )
    for i in range(first, stop):
        if problem.shuffle_columns:
            other = i + draw(seed, i, n_present - i)
            present[i], present[other] = present[other], present[i]
        counts[present[i]], end = end, end - counts[present[i]]
    for i in range(workspace.node.count):
        for at in range(matrix.starts[entries[i].row], matrix.starts[entries[i].row + 1]):
            index = counts[matrix.columns[at]]
            if index > 0:
                scratch.items[index], counts[matrix.columns[at]] = problem.ranks.by_row[at] << 32 | i, index + 1
    start, perfect = 1, workspace.node.loss - workspace.node.tolerance
    for i in range(first, stop):
        column, items, count = present[i], tail(scratch.items, start), counts[present[i]] - start
        start, counts[column] = start + count, 0
        if (wants_all or not varied) and not (problem.shuffle_columns and pending_of(workspace).gain >= perfect):
            if count > 1:
                sort_items(workspace.sorter, items, count, bit_length(problem.ranks.columns[column].n_values))
            varied |= _try_column(workspace, column, items, count)
    return varied


@inline
def _search_by_rows(workspace: Workspace, n_draws: int) -> None:
    """Search the columns that the node's own rows store, taking as many as `n_draws` among all would hit.

    At least one is taken. If none of them varies, go on to the first that does.
    """
    n_present, n_columns, seed, n_hits = (
        _list_present(workspace),
        workspace.problem.ranks.n_columns,
        pending_of(workspace).seed,
        0,
    )
    for i in range(n_present):  # how many of them a draw among all columns would take
        n_hits += draw(derive(seed, -1), i, n_columns - i) < n_draws - n_hits
    n_hits = min(max(n_hits, 1), n_present)
    if not _try_present(workspace, 0, n_hits, n_present, True):
        _try_present(workspace, n_hits, n_present, n_present, False)
    for i in range(n_present):
        sparse_of(workspace).counts[sparse_of(workspace).present[i]] = 0


@kernel
def find_sparse_split(workspace: Workspace) -> None:
    """Find the node's best threshold among its drawn columns, reading by columns or by rows, whichever is cheaper.

    This stage reads the node statistics, the entries, the sparse ranks and `pending.seed`. It writes the `gain` (−inf
    if there is no split), `test`, `cut` and `n_branches` of `pending`.
    """
    problem, node, pending, scratch, ranks = (
        workspace.problem,
        workspace.node,
        pending_of(workspace),
        sparse_of(workspace),
        workspace.problem.ranks,
    )
    pending.gain, pending.test, pending.n_branches = -np.inf, 0, 2
    _stamp(workspace)
    # The entry after the node's last is borrowed as the stand-in for its zeros, with no weight.
    entry, value = entries_of(workspace)[node.count], values_of(workspace)[node.count]
    slot, weight, amount = entry.slot, entry.weight, value.amount
    entry.slot, entry.weight, value.amount = node.segment_slots[0], 0.0, 0.0
    by_columns = problem.max_columns * (size(ranks.by_row) / ranks.n_columns + _DRAW)
    if by_columns < scratch.n_stored * (_LIST + _SORT * problem.max_columns / ranks.n_columns):
        turn, varied, drawn = turn_of(workspace.draw, pending.seed), False, 0
        affordable = min(ranks.n_columns, problem.max_columns * scratch.n_stored * _LIST / by_columns)
        while drawn < problem.max_columns or (not varied and drawn < affordable):
            column = draw_column(workspace.draw, pending.seed, drawn, turn)
            count = _read_column(workspace, column, scratch.items)
            varied |= count > 0 and _try_column(workspace, column, scratch.items, count)
            drawn += 1
        undo_draws(workspace.draw, drawn)
        if not varied:
            _search_by_rows(workspace, 1)
    else:
        _search_by_rows(workspace, problem.max_columns)
    entry.slot, entry.weight, value.amount = slot, weight, amount
