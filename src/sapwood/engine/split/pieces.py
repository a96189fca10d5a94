"""Sort an ordered lane, and find and measure cuts in pieces of it.

A *piece* is a stretch of the sorted known values, with or without all the entries that lack the value. Its `cut` is
where it is best divided, and `missing` says which side those entries then take.
"""

from typing import Any

from sapwood.engine.compiler.jit import inline, routine
from sapwood.engine.compiler.structs import Longs, tail
from sapwood.engine.compiler.vectors import bit_length
from sapwood.engine.inputs.sorting import INDEX, sort_items
from sapwood.engine.node.criteria import SQUARED_ERROR, TIE, score_totals
from sapwood.engine.node.merit import BY_ERROR, BY_RATIO, choose_cut, information_of
from sapwood.engine.node.state import Grower, Node, entries_of, values_of
from sapwood.engine.split.scan import score_run

NO_MISSING, MISSING_RIGHT, MISSING_LEFT = range(3)


@routine
def sort_lane(grower: Grower, index: int) -> None:
    """Sort a lane's entries into `sorter.items`, missing values last."""
    group, items, count = grower.group, grower.sorter.items, grower.node.count
    keys, low, high, width, n_highest = tail(group.keys, index), group.low[index], group.high[index], group.width, 0
    for i in range(count):
        items[i] = keys[i * width] - low << 32 | i
        n_highest += keys[i * width] == high
    sort_items(grower.sorter, items, count, bit_length(high - low))
    grower.survey.n_known = count - n_highest * (group.with_missing >> index & 1)


@inline
def row_at(grower: Grower, place: int) -> int:
    return entries_of(grower)[grower.sorter.items[place] & INDEX].row


@routine
def line_up(grower: Grower, start: int, stop: int, missing: int) -> tuple[Longs, int]:
    """A piece's items with its missing values at one end, and their number."""
    items, run, n_known = grower.sorter.items, grower.survey.run, grower.survey.n_known
    n_missing = grower.node.count - n_known if missing else 0
    if not missing or (missing == MISSING_RIGHT and stop == n_known):
        return tail(items, start), stop - start + n_missing
    known_at, missing_at = (n_missing, 0) if missing == MISSING_LEFT else (0, stop - start)
    for i in range(stop - start):
        run[known_at + i] = items[start + i]
    for i in range(n_missing):
        run[missing_at + i] = items[n_known + i]
    return run, stop - start + n_missing


@routine
def describe_part(grower: Grower, items: Longs, count: int, criterion: int) -> None:
    """Sum some of the node's entries into `survey.part`, which takes the node's limits."""
    node, part, entries, values = grower.node, grower.survey.part, entries_of(grower), values_of(grower)
    is_whole = count == node.count
    weight = node.weight if is_whole else 0.0
    spread = node.loss * node.n_outputs if is_whole else 0.0
    for segment in range(node.n_segments):
        slot = node.segment_slots[segment]
        part.slots[slot].total = node.slots[slot].total if is_whole else 0.0
    for i in range(0 if is_whole else count):
        entry, amount = entries[items[i] & INDEX], values[items[i] & INDEX].amount
        part.slots[entry.slot].total += amount
        weight += entry.weight
        if criterion == SQUARED_ERROR:
            spread += amount * amount / entry.weight
    part.n_segments = 0
    for segment in range(node.n_segments):
        part.segment_slots[part.n_segments] = slot = node.segment_slots[segment]
        part.n_segments += (part.slots[slot].total > 0) | (criterion == SQUARED_ERROR)
    part.criterion, part.count, part.tolerance = criterion, count, node.tolerance
    part.min_count, part.min_weight = node.min_count, node.min_weight
    score_totals(part, weight, spread)


@routine
def majority(grower: Grower, node: Node) -> float:
    """The weight of the heaviest class, summed over the outputs."""
    outputs, total, most, previous = grower.problem.outputs, 0.0, 0.0, -1
    for segment in range(node.n_segments):
        slot = node.segment_slots[segment]
        if outputs[slot] != previous:
            total, most, previous = total + most, 0.0, outputs[slot]
        most = max(most, node.slots[slot].total)
    return total + most


@inline
def _rewind(part: Node) -> None:
    for segment in range(part.n_segments):
        part.slots[part.segment_slots[segment]].left = 0.0


@routine
def _count_majorities(grower: Grower, items: Longs, count: int) -> None:
    """Write into `survey.merits` the weight that the two sides of each cut predict rightly."""
    part, merits, maxima, entries = grower.survey.part, grower.survey.merits, grower.survey.maxima, entries_of(grower)
    for backwards in range(2):
        _rewind(part)
        for output in range(part.n_outputs):
            maxima[output] = 0.0
        right = 0.0
        for step in range(count - 1):
            entry = entries[items[count - 1 - step if backwards else step] & INDEX]
            slot, output = part.slots[entry.slot], grower.problem.outputs[entry.slot]
            slot.left += entry.weight
            most = max(maxima[output], slot.left)
            right, maxima[output] = right - maxima[output] + most, most
            if backwards:
                merits[count - 2 - step] += right
            else:
                merits[step] = right


@inline
def score_part(grower: Grower, items: Longs, count: int) -> float:
    """Score every cut of the part that was last described."""
    _rewind(grower.survey.part)
    return score_run(grower, grower.survey.part, items, count, 0.0, 0)


@routine
def find_cut(grower: Grower, piece: Any, criterion: int, merit: int) -> None:
    """Set a piece's best cut, trying both routes of its missing values; or a gain of −1. Leaves it described."""
    part, scan, merits = grower.survey.part, grower.scan, grower.survey.merits
    n_routes, n_missing = 2 if piece.missing else 1, grower.node.count - grower.survey.n_known
    piece.gain, best, part.merit = -1.0, -1.0, merit
    for route in range(n_routes):
        missing = MISSING_RIGHT + route if piece.missing else NO_MISSING
        items, count = line_up(grower, piece.start, piece.stop, missing)
        if not route:
            describe_part(grower, items, count, criterion)
        if items[0] >> 32 == items[count - 1] >> 32 or score_part(grower, items, count) < 0:
            continue
        if merit == BY_ERROR:
            _count_majorities(grower, items, count)
        at = choose_cut(part, scan.gains, merits, scan.weights, count - 1)
        gain, tolerance = scan.gains[at], TIE if merit == BY_RATIO else part.tolerance
        worth = merits[at] if (merit == BY_ERROR) | (merit == BY_RATIO) else gain
        breaks_tie = merit == BY_ERROR and worth >= best - tolerance and gain > piece.gain + tolerance
        if piece.gain < 0 or worth > best + tolerance or breaks_tie:
            piece.gain, best, piece.missing = gain, worth, missing
            piece.cut = piece.start + at + 1 - n_missing * (missing == MISSING_LEFT)
    if piece.gain >= 0 and piece.cut == piece.start:  # missing against known is written with the missing on the right
        piece.cut, piece.missing = piece.stop, MISSING_RIGHT


@routine
def cut_piece(grower: Grower, index: int, count: int) -> None:
    """Replace one of `count` pieces by its two sides."""
    pieces = grower.survey.pieces
    for i in range(count, index, -1):
        pieces[i] = pieces[i - 1]
    left, right = pieces[index], pieces[index + 1]
    left.stop = right.start = left.cut
    left.missing, right.missing = int(left.missing == MISSING_LEFT), int(left.missing == MISSING_RIGHT)


@routine
def measure_pieces(grower: Grower, count: int) -> None:
    """Fill in `survey.test` for the test that has the first pieces as its branches."""
    node, part, test = grower.node, grower.survey.part, grower.survey.test
    score = right = test.information = 0.0
    for i in range(count):
        piece = grower.survey.pieces[i]
        items, length = line_up(grower, piece.start, piece.stop, piece.missing)
        describe_part(grower, items, length, node.criterion)
        score, test.information = score + part.score, test.information + information_of(node, part.weight)
        right += majority(grower, part) if node.merit == BY_ERROR else 0.0
    test.n_branches, test.gain = count, max(score - node.score, 0.0)
    test.error_gain = (right - majority(grower, node)) / node.n_outputs if node.merit == BY_ERROR else 0.0
