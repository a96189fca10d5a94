"""Nominal columns: put a node's categories in an order whose best cut is the best subset, for the ordinary search."""

from sapwood.engine.compiler.jit import inline, kernel, routine
from sapwood.engine.compiler.structs import Floats, run, tail
from sapwood.engine.compiler.vectors import (
    bits,
    first_bit,
    full,
    lane_numbers,
    load,
    store,
    where,
)
from sapwood.engine.inputs.seeds import derive, draw
from sapwood.engine.inputs.sorting import INDEX, sort_by_keys, sortable
from sapwood.engine.node.criteria import SQUARED_ERROR, gain_if_allowed, side_scores, term
from sapwood.engine.node.merit import BY_ERROR, choose_cut
from sapwood.engine.node.state import LANES, Grower, task_of
from sapwood.engine.split.tally import COUNT, TALLIES, clear_tally, is_penalised, tally_lane, trust_in
from sapwood.engine.tree.nodes import CATEGORY_LIST, CATEGORY_MASK, MASK_CODES, MISSING_GOES_RIGHT, SAW_MISSING

_FEW_ENTRIES = 32  # these often hold only two categories, which is cheap to find out
MAX_EXHAUSTIVE = 12
N_SUBSETS = 2 ** (MAX_EXHAUSTIVE - 1)  # the last category stays on the right


@routine
def _order_by_component(grower: Grower, index: int, count: int, rounds: int) -> None:
    """Order the categories along the first principal component of their means, found by power iteration.

    With two classes or one output that is the order of their means, and one round finds it.
    """
    node, categories = grower.node, grower.categories
    present, pairs = tail(categories.present, index * categories.room), categories.pairs
    scores, direction, strength = categories.scores, categories.direction, 0.0
    for segment in range(node.n_segments):
        direction[segment] = 1 + draw(0, node.segment_slots[segment], 2**20) / 2**20
    for done in range(1, rounds + 1):
        mean = length = 0.0
        for segment in range(node.n_segments):
            mean += direction[segment] * node.slots[node.segment_slots[segment]].total / node.weight
        for i in range(count):
            scores[i] = -mean * present[i].weight
        for i in range(categories.n_pairs):
            scores[pairs[i].category] += pairs[i].amount * direction[pairs[i].segment]
        for i in range(count):
            scores[i] /= present[i].weight
        if done == rounds:
            break
        for segment in range(node.n_segments):
            direction[segment] = 0.0
        for i in range(categories.n_pairs):
            direction[pairs[i].segment] += pairs[i].amount * scores[pairs[i].category]
        for segment in range(node.n_segments):
            length = max(length, abs(direction[segment]))
        if not abs(length - strength) > 1e-10 * length:
            break
        for segment in range(node.n_segments):
            direction[segment] /= length
        strength = length

    for i in range(count):
        categories.keys[i] = sortable(scores[i])
    sort_by_keys(grower.sorter, categories.keys, count)
    for place in range(count):
        present[grower.sorter.items[place] & INDEX].place = place


@routine
def _sum_subsets(values: Floats, count: int, sums: Floats) -> None:
    """`sums[subset]` for every subset, as a bit mask, of the first `count` values. Clears the values."""
    first = full(0.0, LANES)
    for i in range(min(count, 3)):
        first = where(lane_numbers(LANES) >> i & 1 == 1, first + values[i], first)
    store(sums, 0, first)
    for i in range(3, count):
        for subset in range(0, 1 << i, LANES):
            store(sums, subset + (1 << i), load(sums, subset, LANES) + values[i])
    for i in range(count + 1):
        values[i] = 0.0


@routine
def _add_majorities(grower: Grower, segment: int, n_subsets: int, sums: Floats, merits: Floats) -> None:
    """Given each segment's `sums` in turn, leave in `merits` the weight that each subset's sides predict rightly."""
    node, outputs = grower.node, grower.problem.outputs
    slot, most_left, most_right = node.segment_slots[segment], tail(merits, N_SUBSETS), tail(merits, 2 * N_SUBSETS)
    is_first = segment == 0 or outputs[node.segment_slots[segment - 1]] != outputs[slot]
    for i in range(n_subsets):
        old_left, old_right = (0.0, 0.0) if is_first else (most_left[i], most_right[i])
        most_left[i], most_right[i] = max(old_left, sums[i]), max(old_right, node.slots[slot].total - sums[i])
        merits[i] = (merits[i] if segment else 0.0) + (most_left[i] - old_left) + (most_right[i] - old_right)


@routine
def _order_by_best_subset(grower: Grower, index: int, count: int) -> None:
    """Try every subset, and give the best one's categories place 0 and the others place 1."""
    node, categories = grower.node, grower.categories
    present, pairs, values = tail(categories.present, index * categories.room), categories.pairs, categories.scores
    sums, left_terms = categories.subsets, tail(categories.subsets, N_SUBSETS)
    right_terms, counts = tail(left_terms, N_SUBSETS), tail(left_terms, 2 * N_SUBSETS)
    merits, n_subsets, next_pair = tail(left_terms, 3 * N_SUBSETS), 1 << count - 1, 0
    for i in range(count):
        values[i] = categories.in_node[present[i].code * TALLIES + COUNT]
    _sum_subsets(values, count - 1, counts)
    for segment in range(node.n_segments):
        while next_pair < categories.n_pairs and pairs[next_pair].segment == segment:
            values[pairs[next_pair].category] = pairs[next_pair].amount
            next_pair += 1
        _sum_subsets(values, count - 1, sums)
        total = node.slots[node.segment_slots[segment]].total
        for at in range(0, n_subsets, LANES):
            left = term(node.criterion, load(sums, at, LANES))
            right = term(node.criterion, total - load(sums, at, LANES))
            store(left_terms, at, left + load(left_terms, at, LANES) if segment else left)
            store(right_terms, at, right + load(right_terms, at, LANES) if segment else right)
        if node.merit == BY_ERROR:
            _add_majorities(grower, segment, n_subsets, sums, merits)
    for i in range(count):
        values[i] = present[i].weight
    _sum_subsets(values, count - 1, sums)

    gains = left_terms
    for at in range(0, n_subsets, LANES):
        subset, weight = lane_numbers(LANES) + at, load(sums, at, LANES)
        left, right = side_scores(node, load(left_terms, at, LANES), load(right_terms, at, LANES), weight)
        gain = gain_if_allowed(node, left + right, weight, load(counts, at, LANES), (subset > 0) & (subset < n_subsets))
        store(gains, at, gain)
    chosen = max(choose_cut(node, gains, merits, sums, n_subsets), 1)
    for i in range(count):
        present[i].place = 1 - (chosen >> i & 1)


@inline
def _order_by_chance(grower: Grower, index: int, count: int) -> None:
    """Give each category place 0 or 1 by the toss of a coin, with one at least in each."""
    present = tail(grower.categories.present, index * grower.categories.room)
    seed = derive(task_of(grower).seed, -3 - grower.group.columns[index])
    n_right = 0
    for i in range(count):
        present[i].place = draw(seed, i, 2)
        n_right += present[i].place
    if n_right % count == 0:
        present[draw(seed, count, count)].place ^= 1


@inline
def order_tallied(grower: Grower, index: int, count: int, penalty: bool) -> tuple[float, int]:
    """Give a lane's categories their places, if they are to be trusted. Return the trust, and the number of places."""
    node, problem = grower.node, grower.problem
    trust = trust_in(grower, index, count) if penalty and count > 2 else 1.0
    if not trust > 0:
        return 0.0, 1
    if problem.is_random and not penalty:
        _order_by_chance(grower, index, count)
        return trust, 2
    one_dimension = node.n_segments == (1 if node.criterion == SQUARED_ERROR else 2)
    order_suffices = penalty or problem.scan_numbers != 0 or (one_dimension and not (node.min_count or node.min_weight))
    if not order_suffices and count <= MAX_EXHAUSTIVE:
        _order_by_best_subset(grower, index, count)
        return trust, 2
    _order_by_component(grower, index, count, 1 if one_dimension else 8 if penalty else 200)
    return trust, count


@kernel
def order_categories(grower: Grower) -> None:
    """Replace the keys of each nominal lane by their categories' places, and apply the category penalty."""
    node, group, categories = grower.node, grower.group, grower.categories
    lanes, width = group.reordered, group.width
    while lanes:
        index = first_bit(lanes)
        lanes &= lanes - 1
        present, keys = tail(categories.present, index * categories.room), tail(group.keys, index)
        count = tally_lane(grower, index)
        trust, last = order_tallied(grower, index, count, is_penalised(grower, index))
        if trust > 0:
            for i in range(count):
                categories.lookup[present[i].code] = present[i].place
            for i in range(0, node.count * width, width):
                keys[i] = categories.lookup[keys[i]]
        else:
            group.varying &= ~(1 << index)
        for copy in range(index, LANES, width):
            group.low[copy], group.high[copy], group.trust[copy] = 0, last - 1, trust if last > 1 else 1.0
        clear_tally(grower, index)


@inline
def order_nominal_lanes(grower: Grower) -> None:
    node, group = grower.node, grower.group
    store(group.trust, 0, full(1.0, LANES))
    # Two categories, or two rows, can be parted in one way only.
    several = bits(load(group.high, 0, LANES) - load(group.low, 0, LANES) > 1) * (node.count > 2 * node.n_outputs)
    group.reordered = group.nominal & group.varying & several
    if group.reordered and node.count <= _FEW_ENTRIES and not grower.problem.is_random:
        low, high, inside = load(group.low, 0, LANES), load(group.high, 0, LANES), 0
        for i in range(node.count):
            key = load(group.keys, i * group.width, LANES)
            inside |= bits((low < key) & (key < high))
        group.reordered &= inside
    if group.reordered:
        run(grower.problem.order_categories, grower)


@kernel
def keep_categories(grower: Grower) -> None:
    """Write the winning lane's subset into the node's task. A list stays in the tree only if the split is made."""
    group, categories, task = grower.group, grower.categories, task_of(grower)
    if not group.reordered >> group.winner & 1:
        tally_lane(grower, group.winner)
        clear_tally(grower, group.winner)
    present, count = tail(categories.present, group.winner * categories.room), categories.counts[group.winner]
    cut, listed = group.best_cuts[group.winner], tail(grower.tree.categories, grower.n_listed)
    with_first, lead = present[0].place <= cut, 0.0
    for i in range(count):
        lead += where((present[i].place <= cut) == with_first, present[i].weight, -present[i].weight)
    lighter = with_first == (lead <= 0)
    n_listed = mask = 0
    for i in range(count):
        if (present[i].place <= cut) == lighter and present[i].code > 0:
            n_listed += 1
            listed[n_listed] = code = present[i].code - 1
            mask |= 1 << min(code, MASK_CODES)
    listed[0] = n_listed
    if present[0].code == 0:
        task.test |= SAW_MISSING | MISSING_GOES_RIGHT * (with_first != lighter)
    task.test |= CATEGORY_LIST if mask >> MASK_CODES else CATEGORY_MASK
    task.threshold = grower.n_listed if mask >> MASK_CODES else mask
