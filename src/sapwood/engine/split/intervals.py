"""Sort an ordered lane, and find and measure cuts in intervals of it.

An *interval* is a stretch of the sorted known values, with or without all the entries that lack the value. Its `cut` is
the index at which it is best divided. Its `missing` is nonzero if it has those entries, and after `find_cut` says which
side they take.
"""

from typing import Any

from sapwood.engine.compiler.kernels import inline, routine
from sapwood.engine.compiler.simd import bit_length
from sapwood.engine.compiler.structs import Longs, tail
from sapwood.engine.inputs.sorting import INDEX, sort_items
from sapwood.engine.node.criteria import SQUARED_ERROR, TIE, score_totals
from sapwood.engine.node.selection import BY_ERROR, BY_RATIO, choose_cut, information_of
from sapwood.engine.node.state import Node, Workspace, entries_of, values_of
from sapwood.engine.split.per_column_scratch import per_column_of
from sapwood.engine.split.sorted_scan import score_run

NO_MISSING, MISSING_RIGHT, MISSING_LEFT = range(3)


@routine
def sort_lane(workspace: Workspace, index: int) -> None:
    """Sort a lane's entries into `sorter.items`, missing values last, and set `per_column.n_known`."""
    group, items, count = workspace.group, workspace.sorter.items, workspace.node.count
    keys, low, high, width, n_highest = tail(group.keys, index), group.low[index], group.high[index], group.width, 0
    for i in range(count):
        items[i] = keys[i * width] - low << 32 | i
        n_highest += keys[i * width] == high
    sort_items(workspace.sorter, items, count, bit_length(high - low))
    per_column_of(workspace).n_known = count - n_highest * (group.with_missing >> index & 1)


@inline
def row_at(workspace: Workspace, index: int) -> int:
    """Return the row of the entry at this index of the sorted lane."""
    return entries_of(workspace)[workspace.sorter.items[index] & INDEX].row


@routine
def line_up(workspace: Workspace, start: int, stop: int, missing: int) -> tuple[Longs, int]:
    """Return an interval's items, with any missing values at the end that `missing` names, and their number."""
    items, run, n_known = workspace.sorter.items, per_column_of(workspace).run, per_column_of(workspace).n_known
    n_missing = workspace.node.count - n_known if missing else 0
    if not missing or (missing == MISSING_RIGHT and stop == n_known):
        return tail(items, start), stop - start + n_missing
    known_at, missing_at = (n_missing, 0) if missing == MISSING_LEFT else (0, stop - start)
    for i in range(stop - start):
        run[known_at + i] = items[start + i]
    for i in range(n_missing):
        run[missing_at + i] = items[n_known + i]
    return run, stop - start + n_missing


@routine
def sum_part(workspace: Workspace, items: Longs, count: int, criterion: int) -> None:
    """Sum some of the node's entries into `per_column.part`, which takes the node's limits."""
    node, part, entries, values = (
        workspace.node,
        per_column_of(workspace).part,
        entries_of(workspace),
        values_of(workspace),
    )
    is_whole = count == node.count
    weight = node.weight if is_whole else 0.0
    squared_deviations = node.loss * node.n_outputs if is_whole else 0.0
    for segment in range(node.n_segments):
        slot = node.segment_slots[segment]
        part.slots[slot].total = node.slots[slot].total if is_whole else 0.0
    for i in range(0 if is_whole else count):
        entry, amount = entries[items[i] & INDEX], values[items[i] & INDEX].amount
        part.slots[entry.slot].total += amount
        weight += entry.weight
        if criterion == SQUARED_ERROR:
            squared_deviations += amount * amount / entry.weight
    part.n_segments = 0
    for segment in range(node.n_segments):
        part.segment_slots[part.n_segments] = slot = node.segment_slots[segment]
        part.n_segments += (part.slots[slot].total > 0) | (criterion == SQUARED_ERROR)
    part.criterion, part.count, part.tolerance = criterion, count, node.tolerance
    part.min_count, part.min_weight = node.min_count, node.min_weight
    score_totals(part, weight, squared_deviations)


@routine
def majority(workspace: Workspace, node: Node) -> float:
    """Return the weight of the heaviest class, summed over the outputs."""
    outputs, total, most, previous = workspace.problem.outputs, 0.0, 0.0, -1
    for segment in range(node.n_segments):
        slot = node.segment_slots[segment]
        if outputs[slot] != previous:
            total, most, previous = total + most, 0.0, outputs[slot]
        most = max(most, node.slots[slot].total)
    return total + most


@inline
def _rewind(part: Node) -> None:
    """Zero each slot's left sum, so that a scan can start."""
    for segment in range(part.n_segments):
        part.slots[part.segment_slots[segment]].left = 0.0


@routine
def _count_majorities(workspace: Workspace, items: Longs, count: int) -> None:
    """Write into `per_column.ranked_by` the weight that the two sides of each cut predict rightly."""
    part, ranked_by, maxima, entries = (
        per_column_of(workspace).part,
        per_column_of(workspace).ranked_by,
        per_column_of(workspace).maxima,
        entries_of(workspace),
    )
    for backwards in range(2):
        _rewind(part)
        for output in range(part.n_outputs):
            maxima[output] = 0.0
        right = 0.0
        for step in range(count - 1):
            entry = entries[items[count - 1 - step if backwards else step] & INDEX]
            slot, output = part.slots[entry.slot], workspace.problem.outputs[entry.slot]
            slot.left += entry.weight
            most = max(maxima[output], slot.left)
            right, maxima[output] = right - maxima[output] + most, most
            if backwards:
                ranked_by[count - 2 - step] += right
            else:
                ranked_by[step] = right


@inline
def score_part(workspace: Workspace, items: Longs, count: int) -> float:
    """Score every cut of the items that `sum_part` last summed, into `scan.gains`, and return the best gain."""
    _rewind(per_column_of(workspace).part)
    return score_run(workspace, per_column_of(workspace).part, items, count, 0.0, 0)


@routine
def find_cut(workspace: Workspace, interval: Any, criterion: int, selection: int) -> None:
    """Set an interval's best `cut`, `gain` and route for missing values, or a gain of −1 if it has no cut.

    The interval's sums are left in `per_column.part`.
    """
    part, scan, ranked_by = per_column_of(workspace).part, workspace.scan, per_column_of(workspace).ranked_by
    n_routes, n_missing = 2 if interval.missing else 1, workspace.node.count - per_column_of(workspace).n_known
    interval.gain, best, part.selection = -1.0, -1.0, selection
    for route in range(n_routes):
        missing = MISSING_RIGHT + route if interval.missing else NO_MISSING
        items, count = line_up(workspace, interval.start, interval.stop, missing)
        if not route:
            sum_part(workspace, items, count, criterion)
        if items[0] >> 32 == items[count - 1] >> 32 or score_part(workspace, items, count) < 0:
            continue
        if selection == BY_ERROR:
            _count_majorities(workspace, items, count)
        at = choose_cut(part, scan.gains, ranked_by, scan.weights, count - 1)
        gain, tolerance = scan.gains[at], TIE if selection == BY_RATIO else part.tolerance
        worth = ranked_by[at] if (selection == BY_ERROR) | (selection == BY_RATIO) else gain
        breaks_tie = selection == BY_ERROR and worth >= best - tolerance and gain > interval.gain + tolerance
        if interval.gain < 0 or worth > best + tolerance or breaks_tie:
            interval.gain, best, interval.missing = gain, worth, missing
            interval.cut = interval.start + at + 1 - n_missing * (missing == MISSING_LEFT)
    # Missing against known is written with the missing on the right.
    if interval.gain >= 0 and interval.cut == interval.start:
        interval.cut, interval.missing = interval.stop, MISSING_RIGHT


@routine
def cut_interval(workspace: Workspace, index: int, count: int) -> None:
    """Replace one of `count` intervals by the two sides of its cut."""
    intervals = per_column_of(workspace).intervals
    for i in range(count, index, -1):
        intervals[i] = intervals[i - 1]
    left, right = intervals[index], intervals[index + 1]
    left.stop = right.start = left.cut
    left.missing, right.missing = int(left.missing == MISSING_LEFT), int(left.missing == MISSING_RIGHT)


@routine
def measure_intervals(workspace: Workspace, count: int) -> None:
    """Fill in `per_column.test` for the test whose branches are the first `count` intervals."""
    node, part, test = workspace.node, per_column_of(workspace).part, per_column_of(workspace).test
    score = right = test.information = 0.0
    for i in range(count):
        interval = per_column_of(workspace).intervals[i]
        items, length = line_up(workspace, interval.start, interval.stop, interval.missing)
        sum_part(workspace, items, length, node.criterion)
        score, test.information = score + part.score, test.information + information_of(node, part.weight)
        right += majority(workspace, part) if node.selection == BY_ERROR else 0.0
    test.n_branches, test.gain = count, max(score - node.score, 0.0)
    test.error_gain = (right - majority(workspace, node)) / node.n_outputs if node.selection == BY_ERROR else 0.0
