"""Sum a nominal lane by category, and judge how far the differences between its categories can be trusted."""

import math

from sapwood.engine.compiler.jit import inline, routine
from sapwood.engine.compiler.structs import tail
from sapwood.engine.compiler.vectors import bit_length, full, lane, load, store, vector_of, where
from sapwood.engine.inputs.sorting import sort_items
from sapwood.engine.node.state import Grower, entries_of, values_of

_LEAST_TRUST = 0.05  # for a column with some rows to each category: it may still split a node that nothing else can
_DEVIATIONS = 4
COPIES = 4
TALLIES = 4
COUNT, _WEIGHT, _SQUARED_WEIGHTS, _AMOUNT = range(TALLIES)


@routine
def tally_lane(grower: Grower, index: int) -> int:
    """Sum a lane's entries by category and segment; return the number of categories present."""
    node, categories, items = grower.node, grower.categories, grower.sorter.items
    entries, keys, pairs = entries_of(grower), tail(grower.group.keys, index), categories.pairs
    in_segment, in_node = categories.in_segment, categories.in_node
    values, width = values_of(grower), grower.group.width
    low, n_codes = grower.group.low[index], grower.group.high[index] - grower.group.low[index] + 1
    start = count = n_pairs = 0
    in_order = True
    for segment in range(node.n_segments):
        stop = node.segment_stops[segment]
        # A common category's sums would wait on each other, so a long segment takes turns among copies of the table.
        last_copy, room = where(stop - start > 8 * n_codes, COPIES - 1, 0), categories.room
        for i in range(start, stop):
            at, weight = (keys[i * width] + (i & last_copy) * room) * TALLIES, entries[i].weight
            added = vector_of((1.0, weight, weight * weight, values[i].amount))
            store(in_segment, at, load(in_segment, at, TALLIES) + added)
        for copy in range(1, last_copy + 1):
            copied = tail(in_segment, copy * room * TALLIES)
            for at in range(low * TALLIES, (low + n_codes) * TALLIES, TALLIES):
                store(in_segment, at, load(in_segment, at, TALLIES) + load(copied, at, TALLIES))
                store(copied, at, full(0.0, TALLIES))
        by_code = n_codes <= 2 * (stop - start) + 4  # find the codes present among all codes, or among the entries
        for i in range(n_codes if by_code else stop - start):
            code = low + i if by_code else keys[(start + i) * width]
            tally, known = load(in_segment, code * TALLIES, TALLIES), load(in_node, code * TALLIES, TALLIES)
            pair, is_present = pairs[n_pairs], lane(tally, COUNT) > 0
            pair.category, pair.segment = code, segment
            pair.amount, items[count] = lane(tally, _AMOUNT), code << 32 | count
            n_pairs, count = n_pairs + is_present, count + (is_present & (lane(known, COUNT) == 0))
            store(in_node, code * TALLIES, known + tally)
            store(in_segment, code * TALLIES, full(0.0, TALLIES))
        start, in_order = stop, by_code & (segment == 0)

    if not in_order:
        sort_items(grower.sorter, items, count, bit_length(grower.group.high[index]))
    present = tail(categories.present, index * categories.room)
    for i in range(count):
        present[i].code = present[i].place = code = items[i] >> 32
        present[i].weight, categories.lookup[code] = in_node[code * TALLIES + _WEIGHT], i
    for i in range(n_pairs):
        pairs[i].category = categories.lookup[pairs[i].category]
    categories.n_pairs, categories.counts[index] = n_pairs, count
    return count


@inline
def clear_tally(grower: Grower, index: int) -> None:
    categories = grower.categories
    for i in range(categories.counts[index]):
        store(categories.in_node, categories.present[index * categories.room + i].code * TALLIES, full(0.0, TALLIES))


@inline
def is_penalised(grower: Grower, index: int) -> bool:
    problem = grower.problem
    return problem.category_penalty and problem.n_levels[grower.group.columns[index]] > problem.most_exact


@routine
def trust_in(grower: Grower, index: int, count: int) -> float:
    """The share of the differences between categories that new rows can be expected to show.

    As in an analysis of variance, chance accounts for a part of them. A category of one row counts for nothing, and
    the weight of such rows is also the chance that a new row brings an unseen category (Good and Turing).
    """
    node, categories = grower.node, grower.categories
    present, spreads = tail(categories.present, index * categories.room), categories.scores
    squared_means = 0.0
    for segment in range(node.n_segments):
        squared_means += (node.slots[node.segment_slots[segment]].total / node.weight) ** 2
    for i in range(count):
        spreads[i] = squared_means * present[i].weight
    for i in range(categories.n_pairs):
        pair = categories.pairs[i]
        mean = node.slots[node.segment_slots[pair.segment]].total / node.weight
        spreads[pair.category] += pair.amount * (pair.amount / present[pair.category].weight - 2 * mean)
    between = repeated_between = repeated_weight = freedom = squared_weights = 0.0
    for i in range(count):
        tally = tail(categories.in_node, present[i].code * TALLIES)
        is_repeated = tally[COUNT] > node.n_outputs
        between, squared_weights = between + spreads[i], squared_weights + tally[_SQUARED_WEIGHTS]
        repeated_between += is_repeated * spreads[i]
        repeated_weight += is_repeated * tally[_WEIGHT]
        freedom += is_repeated * tally[_SQUARED_WEIGHTS] / tally[_WEIGHT]
    typical = squared_weights / node.weight
    by_chance = node.squared_loss * max(freedom - typical, 0.0) / (node.weight / node.n_outputs - typical)
    # Very many branches leave too few rows for any other test, so chance must be ruled out.
    is_wide = grower.problem.is_multiway and count > grower.problem.max_branches
    if is_wide and repeated_between <= by_chance * (1 + _DEVIATIONS * math.sqrt(2 / (count - 1))):
        return 0.0
    trust = (repeated_between - by_chance) / between if between > node.tolerance else 0.0
    return (
        max(trust, _LEAST_TRUST if 2 * count <= node.count // node.n_outputs + 1 else 0.0)
        * repeated_weight
        / node.weight
    )
