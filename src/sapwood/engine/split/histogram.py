"""Sum a node's entries into bins of neighbouring keys, score the bins' edges, and bound the cuts inside them.

The bins are made anew for each node and lane. They approximate nothing: `sorted_scan.py` searches every bin whose bound
could still win.
"""

import numpy as np

from sapwood.engine.compiler.kernels import inline, routine
from sapwood.engine.compiler.simd import (
    Vector,
    bit_length,
    count_lanes,
    every,
    first_bit,
    from_bits,
    full,
    head,
    highest,
    lane_numbers,
    load,
    maximum,
    rarely,
    store,
    vector_of,
    where,
    wider,
)
from sapwood.engine.compiler.structs import Floats, Ints, tail
from sapwood.engine.node.criteria import (
    ENTROPY,
    GINI,
    SQUARED_ERROR,
    bin_bound,
    gain_if_allowed,
    side_scores,
    slot_bound,
    term,
)
from sapwood.engine.node.state import BATCH, LANES, MOMENTS, WIDE, Node, Workspace, entries_of, values_of

_NARROW = 4  # the lanes of the histogram of a narrow group


@inline
def bin_of(key: Vector, commonest: Vector, shift: Vector, origin: Vector) -> Vector:
    """Return the bin of a key.

    Bins are 2**shift keys wide, but the column's commonest key has its own, so that a crowd of ties is never sorted.
    """
    return key - (commonest + (origin << shift)) + where(key > commonest, (1 << shift) - 1, 0) >> shift


@inline
def last_key_of(bin: int, commonest: Vector, shift: Vector, origin: Vector) -> Vector:
    """Return the highest key that falls in a bin, which is the cut at its edge."""
    number = origin + bin  # counted from the commonest key's
    return commonest + where(number < 0, ((number + 1) << shift) - 1, number << shift)


@inline
def _commonest_key(workspace: Workspace, index: int) -> int:
    """Return the key of the commonest rank in a lane's column, which may be that of the missing values."""
    group = workspace.group
    rank = workspace.problem.ranks.columns[group.columns[index]].commonest
    return rank if rank else group.low[index] if group.missing_left >> index & 1 else group.high[index]


@inline
def _add_at(sums: Floats, cells: Ints, lanes: int, added: Vector) -> None:
    """Add a vector to the cell of each lane whose bit is set."""
    for index in range(LANES):
        if not rarely(lanes >> index & 1 == 0):  # most lanes are used, so tell LLVM to keep a branch
            store(sums, cells[index], load(sums, cells[index], added) + added)


@inline
def _add_entries(workspace: Workspace, sums: Floats, cells: Ints, start: int, stop: int, lanes: int) -> None:
    """Add a stretch of one segment's entries to their cells."""
    entries, values, width = entries_of(workspace), values_of(workspace), workspace.group.width
    if workspace.histogram.n_moments == 1:
        for i in range(start, stop):
            _add_at(sums, tail(cells, (i - start) * width), lanes, full(entries[i].weight, 1))
    elif workspace.histogram.n_moments == 2:
        for i in range(start, stop):
            _add_at(sums, tail(cells, (i - start) * width), lanes, vector_of((entries[i].weight, values[i].amount)))
    else:
        for i in range(start, stop):
            weight, amount = entries[i].weight, values[i].amount
            moments = vector_of((weight, amount, abs(amount), amount * amount / weight))
            _add_at(sums, tail(cells, (i - start) * width), lanes, moments)


@inline
def _lay_bins(workspace: Workspace, low: Vector, high: Vector, wanted: int) -> tuple[Vector, Vector, Vector]:
    """Choose at most `wanted` + 2 bins for each lane's keys. Write and return what `bin_of` needs to find them."""
    group, histogram, commonest, shift = workspace.group, workspace.histogram, low, full(0, LANES)
    histogram.is_exact = highest(high - low) < wanted
    if not histogram.is_exact:
        for index in range(LANES):
            own = index & group.width - 1
            group.commonest[index] = _commonest_key(workspace, own) if group.varying >> own & 1 else 0
        commonest, shift = load(group.commonest, 0, LANES), maximum(bit_length(high - low) - bit_length(wanted), 0)
        shift = where((high - low) >> shift >= wanted, shift + 1, shift)
    origin = bin_of(low, commonest, shift, full(1, LANES))
    histogram.count = highest(bin_of(high, commonest, shift, origin)) + 1
    histogram.n_moments = 1 if workspace.node.criterion != SQUARED_ERROR else 2 if histogram.is_exact else MOMENTS
    histogram.n_lanes = max(group.width, _NARROW)
    store(group.commonest, 0, commonest)
    store(histogram.shifts, 0, shift)
    store(histogram.origins, 0, origin)
    return commonest, shift, origin


@routine
def fill_histogram(workspace: Workspace, keys: Ints, low: Vector, high: Vector, wanted: int) -> None:
    """Sum each varying lane into bins of its `keys`, numbered from 1.

    The cells of a batch of entries are first located by vector arithmetic, which leaves only the additions to be done
    lane by lane.
    """
    node, group, histogram = workspace.node, workspace.group, workspace.histogram
    commonest, shift, origin = _lay_bins(workspace, low, high, wanted)
    sums, cells, count, width = histogram.sums, histogram.cells, histogram.count, group.width
    lanes, moment_bits = group.varying, first_bit(histogram.n_moments)
    bin_bits, own_cell = first_bit(histogram.n_lanes) + moment_bits, (lane_numbers(WIDE) & width - 1) << moment_bits
    for at in range(0, node.n_segments * count << bin_bits, LANES):
        store(sums, at, full(0.0, LANES))
    for at in range(0, count * histogram.n_lanes if node.min_count else 0, LANES):
        store(histogram.counts, at, full(0, LANES))
    segment = 0
    for first in range(0, node.count, BATCH):
        last, own_keys = min(first + BATCH, node.count), tail(keys, first * width)
        if histogram.is_exact:
            for at in range(0, (last - first) * width, WIDE):
                store(cells, at, (load(own_keys, at, WIDE) - (low - 1) << bin_bits) + own_cell)
        else:
            for at in range(0, (last - first) * width, WIDE):
                store(cells, at, (bin_of(load(own_keys, at, WIDE), commonest, shift, origin) << bin_bits) + own_cell)
        start = first
        while start < last:
            stop, own = min(node.segment_stops[segment], last), tail(sums, segment * count << bin_bits)
            _add_entries(workspace, own, tail(cells, (start - first) * width), start, stop, lanes)
            start, segment = stop, segment + (stop == node.segment_stops[segment])
        for at in range(0, (last - first) * width if node.min_count else 0, width):
            for index in range(LANES):
                if lanes >> index & 1:
                    histogram.counts[cells[at + index] >> moment_bits] += 1


@inline
def _moments(sums: Floats, at: int, n_moments: int, lanes: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    """Return a bin's weight in each lane, its amount, the sum of its positive amounts, and its sum of squares."""
    weight = load(sums, at, lanes)
    if n_moments == 1:
        return weight, weight, weight, weight
    if n_moments == 2:
        pairs = load(sums, at, wider(lanes, 2))
        return every(pairs, 2, 0), every(pairs, 2, 1), weight, weight
    moments = load(sums, at, wider(lanes, MOMENTS))
    amount = every(moments, MOMENTS, 1)
    return every(moments, MOMENTS, 0), amount, (every(moments, MOMENTS, 2) + amount) * 0.5, every(moments, MOMENTS, 3)


@inline
def score_bin(
    node: Node,
    criterion: int,
    sums: Floats,
    count: int,
    bin: int,
    start_weight: Vector,
    start_score: Vector,
    wants_bound: bool,
) -> tuple[Vector, Vector, Vector, Vector]:
    """Score the cut after one of `count` bins in each lane, given the weight and the score of all that lies before it.

    Return the bin's weight, the scores of the cut's two sides, and if wanted the most that a cut inside the bin gains.
    The bin's first sums become running sums from the left, so the bins must be scored in order.
    """
    n_moments = 1 if criterion != SQUARED_ERROR else MOMENTS if wants_bound else 2
    step, n_segments = count_lanes(start_weight) * n_moments, node.n_segments
    inside = left_terms = right_terms = bound = squares = full(0.0, start_weight)
    for segment in range(n_segments if wants_bound else 0):
        inside += _moments(sums, (segment * count + bin) * step, n_moments, inside)[0]
    stop_weight = start_weight + inside
    for segment in range(n_segments):
        at, total = (segment * count + bin) * step, node.slots[node.segment_slots[segment]].total
        weight, amount, rise, own_squares = _moments(sums, at, n_moments, inside)
        before = load(sums, at - step, inside)
        store(sums, at, before + amount)
        left_terms += term(criterion, before + amount)
        right_terms += term(criterion, total - (before + amount))
        if wants_bound:
            squares += own_squares
            bound += slot_bound(node, criterion, total, before, rise, rise - amount, start_weight, stop_weight)
        else:
            inside += weight
    left_score, right_score = side_scores(node, criterion, left_terms, right_terms, start_weight + inside)
    if wants_bound:
        outside = start_score + right_score
        bound = maximum(bin_bound(node, criterion, bound, outside, squares, start_weight, stop_weight), 0.0)
    return inside, left_score, right_score, bound


@inline
def _score_bins(workspace: Workspace, high: Vector, criterion: int, is_exact: bool) -> Vector:
    """Do as `score_histogram`, in vectors as wide as `high`."""
    node, group, histogram = workspace.node, workspace.group, workspace.histogram
    sums, count, commonest = histogram.sums, histogram.count, load(group.commonest, 0, high)
    shift, origin, n_lanes = load(histogram.shifts, 0, high), load(histogram.origins, 0, high), count_lanes(high)
    high = where(from_bits(group.varying, high), high, -1)
    start_weight = start_score = full(0.0, high)
    start_count, top_bound = full(0, high), full(-np.inf, high)
    store(histogram.weights, 0, start_weight)
    for bin in range(1, count):
        inside, left, right, bound = score_bin(
            node, criterion, sums, count, bin, start_weight, start_score, not is_exact
        )
        cut = commonest + (bin - 1) if is_exact else last_key_of(bin, commonest, shift, origin)
        stop_weight, stop_count, at = start_weight + inside, start_count, bin * n_lanes
        searchable = (inside > 0) & (shift > 0) & (cut != commonest)
        if node.min_count:
            stop_count = start_count + load(histogram.counts, at, high)
            store(histogram.counts, at, stop_count)
            searchable &= (stop_count > node.min_count) & (node.count - start_count > node.min_count)
        store(group.gains, at - n_lanes, gain_if_allowed(node, left + right, stop_weight, stop_count, cut < high))
        store(group.cuts, at - n_lanes, cut)
        if not is_exact:
            bound = where(searchable, bound, -np.inf)
            store(histogram.bounds, at, bound)
            store(histogram.weights, at, stop_weight)
            top_bound = maximum(top_bound, bound)
        start_weight, start_score, start_count = stop_weight, left, stop_count
    store(group.gains, (count - 1) * n_lanes, full(-np.inf, high))  # a narrow histogram may end halfway along a row
    return full(top_bound, LANES)


@inline
def _score_by_criterion(workspace: Workspace, high: Vector) -> Vector:
    """Give the common cases loops of their own, whose sums then stay in registers."""
    criterion, is_exact = workspace.node.criterion, workspace.histogram.is_exact
    if criterion == ENTROPY:
        return _score_bins(workspace, high, ENTROPY, is_exact)
    if criterion == GINI:
        return _score_bins(workspace, high, GINI, True) if is_exact else _score_bins(workspace, high, GINI, False)
    if is_exact:
        return _score_bins(workspace, high, SQUARED_ERROR, True)
    return _score_bins(workspace, high, SQUARED_ERROR, False)


@routine
def score_histogram(workspace: Workspace, high: Vector) -> Vector:
    """Write the gain of the cut after each bin and the bound inside it, and return each lane's highest bound.

    The gains and cuts go to the group. A bin with nothing to search inside it has a bound of −inf.
    """
    if workspace.histogram.n_lanes == LANES:
        return _score_by_criterion(workspace, high)
    return _score_by_criterion(workspace, head(high, _NARROW))
