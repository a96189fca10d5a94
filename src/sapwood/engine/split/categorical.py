"""Put a nominal column's categories in an order, so that the scans for a cut find a subset.

For two classes, or one output under squared error, the best subset is a cut in the order of the categories' means
(Breiman et al., 1984). Otherwise, or where limits on a leaf's size void that result, every subset of up to
`MAX_EXHAUSTIVE` categories is tried. More categories are ordered along the first principal component of their means,
which is a heuristic (Coppersmith, Hong and Hosking, 1999). The category penalty and `score_columns` never try every
subset. A missing value is one more category, with code 0.
"""

from sapwood.engine.compiler.kernels import inline, kernel, routine
from sapwood.engine.compiler.simd import (
    bits,
    first_bit,
    full,
    lane_numbers,
    load,
    store,
    where,
)
from sapwood.engine.compiler.structs import Floats, Ints, run, tail
from sapwood.engine.inputs.random import derive, draw
from sapwood.engine.inputs.sorting import INDEX, sort_by_keys, sortable
from sapwood.engine.node.criteria import gain_if_allowed, has_one_dimension, side_scores, term
from sapwood.engine.node.selection import BY_ERROR, choose_cut
from sapwood.engine.node.state import LANES, Node, Workspace, pending_of
from sapwood.engine.split.category_histogram import (
    COUNT,
    MAX_EXHAUSTIVE,
    N_SUBSETS,
    N_SUMS,
    Categories,
    categories_of,
    clear_counts,
    count_categories,
    is_penalised,
    penalty_factor_of,
)
from sapwood.engine.tree.nodes import CATEGORY_LIST, CATEGORY_MASK, MASK_CODES, MISSING_GOES_RIGHT, SAW_MISSING

# A node of so few entries often holds only two categories, which need no order. One pass over its keys finds that out;
# in a larger node the pass would mostly be wasted.
_FEW_ENTRIES = 32


@routine
def _order_by_component(node: Node, categories: Categories, index: int, count: int, rounds: int) -> None:
    """Order the categories along the first principal component of their means, found by power iteration.

    With two classes or one output that is the order of their means, and one round finds it. The starting axis is
    irregular, so that it is unlikely to be orthogonal to the component, but it is the same on every run.
    """
    present, pairs = tail(categories.present, index * categories.capacity), categories.pairs
    scores, axis, strength = categories.scores, categories.axis, 0.0
    for segment in range(node.n_segments):
        axis[segment] = 1 + draw(0, node.segment_slots[segment], 2**20) / 2**20
    for done in range(1, rounds + 1):
        mean = length = 0.0
        for segment in range(node.n_segments):
            mean += axis[segment] * node.slots[node.segment_slots[segment]].total / node.weight
        for i in range(count):
            scores[i] = -mean * present[i].weight
        for i in range(categories.n_pairs):
            scores[pairs[i].category] += pairs[i].amount * axis[pairs[i].segment]
        for i in range(count):
            scores[i] /= present[i].weight
        if done == rounds:
            break
        for segment in range(node.n_segments):
            axis[segment] = 0.0
        for i in range(categories.n_pairs):
            axis[pairs[i].segment] += pairs[i].amount * scores[pairs[i].category]
        for segment in range(node.n_segments):
            length = max(length, abs(axis[segment]))
        if not abs(length - strength) > 1e-10 * length:
            break
        for segment in range(node.n_segments):
            axis[segment] /= length
        strength = length

    for i in range(count):
        categories.keys[i] = sortable(scores[i])
    sort_by_keys(categories.sorter, categories.keys, count)
    for position in range(count):
        present[categories.sorter.items[position] & INDEX].position = position


@routine
def _sum_subsets(values: Floats, count: int, sums: Floats) -> None:
    """Write `sums[subset]` for every subset, as a bit mask, of the first `count` values. Clear the values."""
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
def _add_majorities(node: Node, outputs: Ints, segment: int, n_subsets: int, sums: Floats, ranked_by: Floats) -> None:
    """Add one segment to `ranked_by`, the weight that the two sides of each subset predict rightly.

    Call this for each segment in turn, with that segment's `sums` by subset.
    """
    slot, most_left, most_right = (
        node.segment_slots[segment],
        tail(ranked_by, N_SUBSETS),
        tail(ranked_by, 2 * N_SUBSETS),
    )
    is_first = segment == 0 or outputs[node.segment_slots[segment - 1]] != outputs[slot]
    for i in range(n_subsets):
        old_left, old_right = (0.0, 0.0) if is_first else (most_left[i], most_right[i])
        most_left[i], most_right[i] = max(old_left, sums[i]), max(old_right, node.slots[slot].total - sums[i])
        ranked_by[i] = (ranked_by[i] if segment else 0.0) + (most_left[i] - old_left) + (most_right[i] - old_right)


@routine
def _order_by_best_subset(node: Node, categories: Categories, index: int, count: int) -> None:
    """Try every subset, and give the best one's categories position 0 and the others position 1."""
    present, pairs, values = tail(categories.present, index * categories.capacity), categories.pairs, categories.scores
    sums, left_terms = categories.subsets, tail(categories.subsets, N_SUBSETS)
    right_terms, counts = tail(left_terms, N_SUBSETS), tail(left_terms, 2 * N_SUBSETS)
    ranked_by, n_subsets, next_pair = tail(left_terms, 3 * N_SUBSETS), 1 << count - 1, 0
    for i in range(count):
        values[i] = categories.in_node[present[i].code * N_SUMS + COUNT]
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
        if node.selection == BY_ERROR:
            _add_majorities(node, categories.outputs, segment, n_subsets, sums, ranked_by)
    for i in range(count):
        values[i] = present[i].weight
    _sum_subsets(values, count - 1, sums)

    gains = left_terms
    for at in range(0, n_subsets, LANES):
        subset, weight = lane_numbers(LANES) + at, load(sums, at, LANES)
        left, right = side_scores(
            node, node.criterion, load(left_terms, at, LANES), load(right_terms, at, LANES), weight
        )
        gain = gain_if_allowed(node, left + right, weight, load(counts, at, LANES), (subset > 0) & (subset < n_subsets))
        store(gains, at, gain)
    chosen = max(choose_cut(node, gains, ranked_by, sums, n_subsets), 1)
    for i in range(count):
        present[i].position = 1 - (chosen >> i & 1)


@inline
def _order_by_chance(categories: Categories, index: int, count: int, seed: int) -> None:
    """Give each category position 0 or 1 by the toss of a coin, with one at least in each."""
    present = tail(categories.present, index * categories.capacity)
    n_right = 0
    for i in range(count):
        present[i].position = draw(seed, i, 2)
        n_right += present[i].position
    if n_right % count == 0:
        present[draw(seed, count, count)].position ^= 1


@inline
def order_counted(
    node: Node, categories: Categories, index: int, count: int, penalty: bool, seed: int
) -> tuple[float, int]:
    """Give a lane's counted categories their positions. Return the penalty factor, and the number of positions."""
    factor = penalty_factor_of(node, categories, index, count) if penalty and count > 2 else 1.0
    if not factor > 0:
        return 0.0, 1
    if categories.is_random and not penalty:
        _order_by_chance(categories, index, count, seed)
        return factor, 2
    one_dimension = has_one_dimension(node)
    order_suffices = penalty or categories.needs_order or (one_dimension and not (node.min_count or node.min_weight))
    if not order_suffices and count <= MAX_EXHAUSTIVE:
        _order_by_best_subset(node, categories, index, count)
        return factor, 2
    # More rounds settle the order better, and take longer. A penalised column makes do with a rough one.
    _order_by_component(node, categories, index, count, 1 if one_dimension else 8 if penalty else 200)
    return factor, count


@kernel
def order_categories(workspace: Workspace) -> None:
    """Replace the keys of each nominal lane by their categories' positions, and apply the category penalty.

    This stage reads the entries, `pending.seed` and the keys of the lanes in `group.reordered`. It writes those lanes'
    keys, `low`, `high` and `penalty_factor`, and their `categories.present`. A lane whose penalty factor is 0 is taken
    out of `group.varying`.
    """
    node, group, categories = workspace.node, workspace.group, categories_of(workspace)
    lanes, width = group.reordered, group.width
    while lanes:
        index = first_bit(lanes)
        lanes &= lanes - 1
        present, keys = tail(categories.present, index * categories.capacity), tail(group.keys, index)
        count = count_categories(workspace, index)
        seed = derive(pending_of(workspace).seed, -3 - group.columns[index])
        penalty_factor, last = order_counted(node, categories, index, count, is_penalised(workspace, index), seed)
        if penalty_factor > 0:
            for i in range(count):
                categories.lookup[present[i].code] = present[i].position
            for i in range(0, node.count * width, width):
                keys[i] = categories.lookup[keys[i]]
        else:
            group.varying &= ~(1 << index)
        for copy in range(index, LANES, width):
            group.low[copy], group.high[copy], group.penalty_factor[copy] = (
                0,
                last - 1,
                penalty_factor if last > 1 else 1.0,
            )
        clear_counts(workspace, index)


@inline
def order_nominal_lanes(workspace: Workspace) -> None:
    """Reset the penalty factors, and run `order_categories` on the lanes that may hold over two categories."""
    node, group = workspace.node, workspace.group
    store(group.penalty_factor, 0, full(1.0, LANES))
    # Two categories, or two rows, can be parted in one way only.
    several = bits(load(group.high, 0, LANES) - load(group.low, 0, LANES) > 1) * (node.count > 2 * node.n_outputs)
    group.reordered = group.nominal & group.varying & several
    if group.reordered and node.count <= _FEW_ENTRIES and not workspace.problem.is_random:
        low, high, inside = load(group.low, 0, LANES), load(group.high, 0, LANES), 0
        for i in range(node.count):
            key = load(group.keys, i * group.width, LANES)
            inside |= bits((low < key) & (key < high))
        group.reordered &= inside
    if group.reordered:
        run(workspace.problem.order_categories, workspace)


@kernel
def keep_categories(workspace: Workspace) -> None:
    """Turn the winning lane's cut into a test on a subset, whose lighter side is listed and goes left.

    This stage reads `group.winner`, that lane's best cut and its `categories.present`. It adds the kind and the route
    of missing values to `pending.test`, and sets `pending.threshold` to a bit mask of codes or to the start of their
    list. The list is written just past the used part of `tree.categories`, where the growth loop keeps it only for a
    split that is accepted.
    """
    group, categories, pending = workspace.group, categories_of(workspace), pending_of(workspace)
    if not group.reordered >> group.winner & 1:
        count_categories(workspace, group.winner)
        clear_counts(workspace, group.winner)
    present, count = tail(categories.present, group.winner * categories.capacity), categories.counts[group.winner]
    cut, listed = group.best_cuts[group.winner], tail(workspace.tree.categories, workspace.n_listed)
    with_first, lead = present[0].position <= cut, 0.0
    for i in range(count):
        lead += where((present[i].position <= cut) == with_first, present[i].weight, -present[i].weight)
    lighter = with_first == (lead <= 0)
    n_listed = mask = 0
    for i in range(count):
        if (present[i].position <= cut) == lighter and present[i].code > 0:
            n_listed += 1
            listed[n_listed] = code = present[i].code - 1
            mask |= 1 << min(code, MASK_CODES)
    listed[0] = n_listed
    if present[0].code == 0:
        pending.test |= SAW_MISSING | MISSING_GOES_RIGHT * (with_first != lighter)
    pending.test |= CATEGORY_LIST if mask >> MASK_CODES else CATEGORY_MASK
    pending.threshold = workspace.n_listed if mask >> MASK_CODES else mask
