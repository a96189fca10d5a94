"""Search and divide a node of a sparse matrix, visiting only the values that are not zero.

A large node reads the drawn columns, whose values are in order already. A small one reads its own rows.
"""

import numpy as np

from sapwood.engine.compiler.jit import inline, kernel, routine
from sapwood.engine.compiler.structs import Ints, Longs, size, tail
from sapwood.engine.compiler.vectors import bit_length
from sapwood.engine.inputs.matrix import place_of
from sapwood.engine.inputs.seeds import derive, draw
from sapwood.engine.inputs.sorting import INDEX, sort_items
from sapwood.engine.node.partition import move, stack_children, write_split
from sapwood.engine.node.state import Grower, entries_of, task_of, values_of
from sapwood.engine.split.gather import NO_KEY, draw_column, turn_of, undo_draws
from sapwood.engine.split.random_cuts import draw_rank
from sapwood.engine.split.scan import score_run
from sapwood.engine.tree.nodes import COLUMN_SHIFT

# Costs, in visits to one value of a column.
_LOOK_UP, _DRAW, _LIST, _SORT = 16, 12, 3, 12


@routine
def _stamp(grower: Grower) -> None:
    """Note where each of the node's rows has its entries, unless that is done."""
    room, entries, starts = grower.sparse, entries_of(grower), grower.problem.ranks.matrix.starts
    if room.stamped_node == task_of(grower).node:
        return
    room.stamp, room.stamped_node, n_stored = room.stamp + 1, task_of(grower).node, 0
    places, stamp, has_links = room.places, room.stamp, grower.node.n_outputs > 1
    for i in range(grower.node.count):
        row = entries[i].row
        if has_links:
            room.links[i] = places[row] & INDEX if places[row] >> 32 == stamp else -1
        places[row], n_stored = stamp << 32 | i, n_stored + starts[row + 1] - starts[row]
    room.n_stored = n_stored


@routine
def _read_column(grower: Grower, column: int, items: Longs) -> int:
    """List the node's entries that are not zero in a column, as rank << 32 | entry in order; return their number."""
    ranks, room, count = grower.problem.ranks, grower.sparse, 0
    places, stamp, stored, has_links = room.places, room.stamp, ranks.by_column, grower.node.n_outputs > 1
    for at in range(ranks.column_starts[column], ranks.column_starts[column + 1]):
        place = places[stored[at] & INDEX]
        items[count] = stored[at] & ~INDEX | place & INDEX
        count += place >> 32 == stamp
        if has_links and place >> 32 == stamp:
            entry = room.links[place & INDEX]
            while entry >= 0:
                items[count], count, entry = stored[at] & ~INDEX | entry, count + 1, room.links[entry]
    return count


@routine
def _spread(grower: Grower, column: int, keys: Ints, step: int) -> None:
    """Write the rank of every entry."""
    ranks, count, zero = grower.problem.ranks, grower.node.count, grower.problem.ranks.columns[column].commonest
    if count * _LOOK_UP < ranks.column_starts[column + 1] - ranks.column_starts[column]:
        for i in range(count):
            at = place_of(ranks.matrix, entries_of(grower)[i].row, column)
            keys[i * step] = ranks.by_row[at] if at >= 0 else zero
        return
    _stamp(grower)
    for i in range(count):
        keys[i * step] = zero
    for i in range(_read_column(grower, column, grower.sparse.run)):
        keys[(grower.sparse.run[i] & INDEX) * step] = grower.sparse.run[i] >> 32


@kernel
def gather_sparse(grower: Grower) -> None:
    """Fetch the lanes' keys, zeros included, for the searches that need them all."""
    group = grower.group
    for index in range(group.width):
        keys, low, high = tail(group.keys, index), NO_KEY, 0
        _spread(grower, group.columns[min(index, group.n_lanes - 1)], keys, group.width)
        for i in range(0, grower.node.count * group.width, group.width):
            low, high = min(low, keys[i]), max(high, keys[i])
        group.low[index], group.high[index] = low, high


@kernel
def divide_sparse(grower: Grower) -> None:
    split = write_split(grower)
    _spread(grower, split.test >> COLUMN_SHIFT, grower.scan.keys, 1)
    stack_children(grower, move(grower, split, True, grower.scan.keys, 1, int(split.threshold)))


@routine
def _try_run(grower: Grower, column: int, run: Longs, count: int, is_last: bool, drawn: int) -> None:
    """Keep the best cut in a run that holds the node's first entries, or else its last after a stand-in for zero."""
    node, task, scan, entries, values = grower.node, task_of(grower), grower.scan, entries_of(grower), values_of(grower)
    for segment in range(node.n_segments):
        slot = node.slots[node.segment_slots[segment]]
        slot.left = slot.total if is_last else 0.0
    weight = node.weight if is_last else 0.0
    for i in range(count if is_last else 0):
        node.slots[entries[run[i] & INDEX].slot].left -= values[run[i] & INDEX].amount
        weight -= entries[run[i] & INDEX].weight
    gain, i = score_run(grower, node, run, count, weight, node.count - count if is_last else 0), 0
    if drawn:
        while i + 1 < count and scan.keys[i + 1] <= drawn:
            i += 1
        gain = scan.gains[i] if i + 1 < count and scan.keys[i] <= drawn else -np.inf
    wins_tie = not grower.problem.shuffle_columns and column < task.test >> COLUMN_SHIFT
    if gain >= 0 and gain > task.gain + (-node.tolerance if wins_tie else node.tolerance):
        while scan.gains[i] < gain - node.tolerance:
            i += 1
        task.gain, task.test, task.threshold = gain, column << COLUMN_SHIFT, scan.keys[i]


@routine
def _try_column(grower: Grower, column: int, items: Longs, count: int) -> bool:
    """Search a column, given its items that are not zero in order. Return whether it varies."""
    run, zero, has_zeros = grower.sparse.run, grower.problem.ranks.columns[column].commonest, count < grower.node.count
    n_below = 0
    for i in range(count):
        is_below = (items[i] >> 32 < zero) | (not has_zeros)
        run[i + 1 - is_below], n_below = items[i], n_below + is_below
    run[n_below], length = zero << 32 | grower.node.count, count + has_zeros
    low, high = run[0] >> 32, run[length - 1] >> 32
    if low == high:
        return False
    drawn = draw_rank(grower, column, low, high) if grower.problem.is_random else 0
    if n_below:
        _try_run(grower, column, run, n_below + has_zeros, False, drawn)
    if n_below < count:
        _try_run(grower, column, tail(run, n_below), length - n_below, True, drawn)
    return True


@inline
def _list_present(grower: Grower) -> int:
    """Count the node's values in each column, and list the columns that have any."""
    room, matrix, entries, n_present = grower.sparse, grower.problem.ranks.matrix, entries_of(grower), 0
    for i in range(grower.node.count):
        for at in range(matrix.starts[entries[i].row], matrix.starts[entries[i].row + 1]):
            room.present[n_present] = column = matrix.columns[at]
            n_present += room.counts[column] == 0
            room.counts[column] -= 1  # negative until the column is drawn
    return n_present


@routine
def _try_present(grower: Grower, first: int, stop: int, n_present: int, wants_all: bool) -> bool:
    """Draw and search some of the listed columns: all of them, or else up to the first that varies."""
    problem, room, entries, matrix = grower.problem, grower.sparse, entries_of(grower), grower.problem.ranks.matrix
    present, counts, seed, end, varied = room.present, room.counts, derive(task_of(grower).seed, -2), 1, False
    for i in range(first, stop):
        if problem.shuffle_columns:
            other = i + draw(seed, i, n_present - i)
            present[i], present[other] = present[other], present[i]
        counts[present[i]], end = end, end - counts[present[i]]
    for i in range(grower.node.count):
        for at in range(matrix.starts[entries[i].row], matrix.starts[entries[i].row + 1]):
            place = counts[matrix.columns[at]]
            if place > 0:
                room.items[place], counts[matrix.columns[at]] = problem.ranks.by_row[at] << 32 | i, place + 1
    start, perfect = 1, grower.node.loss - grower.node.tolerance
    for i in range(first, stop):
        column, items, count = present[i], tail(room.items, start), counts[present[i]] - start
        start, counts[column] = start + count, 0
        if (wants_all or not varied) and not (problem.shuffle_columns and task_of(grower).gain >= perfect):
            if count > 1:
                sort_items(grower.sorter, items, count, bit_length(problem.ranks.columns[column].n_values))
            varied |= _try_column(grower, column, items, count)
    return varied


@inline
def _search_by_rows(grower: Grower, n_draws: int) -> None:
    n_present, n_columns, seed, n_hits = _list_present(grower), grower.problem.ranks.n_columns, task_of(grower).seed, 0
    for i in range(n_present):  # how many of them a draw among all columns would take
        n_hits += draw(derive(seed, -1), i, n_columns - i) < n_draws - n_hits
    n_hits = min(max(n_hits, 1), n_present)
    if not _try_present(grower, 0, n_hits, n_present, True):
        _try_present(grower, n_hits, n_present, n_present, False)
    for i in range(n_present):
        grower.sparse.counts[grower.sparse.present[i]] = 0


@kernel
def find_sparse_split(grower: Grower) -> None:
    """Like `find_split`."""
    problem, node, task, room, ranks = grower.problem, grower.node, task_of(grower), grower.sparse, grower.problem.ranks
    task.gain, task.test, task.n_branches = -np.inf, 0, 2
    _stamp(grower)
    # The entry after the node's last is borrowed as the stand-in for its zeros, with no weight.
    entry, value = entries_of(grower)[node.count], values_of(grower)[node.count]
    slot, weight, amount = entry.slot, entry.weight, value.amount
    entry.slot, entry.weight, value.amount = node.segment_slots[0], 0.0, 0.0
    by_columns = problem.max_columns * (size(ranks.by_row) / ranks.n_columns + _DRAW)
    if by_columns < room.n_stored * (_LIST + _SORT * problem.max_columns / ranks.n_columns):
        turn, varied, drawn = turn_of(grower, task.seed), False, 0
        affordable = min(ranks.n_columns, problem.max_columns * room.n_stored * _LIST / by_columns)
        while drawn < problem.max_columns or (not varied and drawn < affordable):
            column = draw_column(grower, task.seed, drawn, turn)
            count = _read_column(grower, column, room.items)
            varied |= count > 0 and _try_column(grower, column, room.items, count)
            drawn += 1
        undo_draws(grower, drawn)
        if not varied:
            _search_by_rows(grower, 1)
    else:
        _search_by_rows(grower, problem.max_columns)
    entry.slot, entry.weight, value.amount = slot, weight, amount
