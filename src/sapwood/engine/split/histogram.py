"""Sum a node's entries into bins of neighbouring keys, score the bins' edges, and bound the cuts inside them.

The bins are made anew for each node and lane. They approximate nothing: `sorted_scan.py` searches every bin whose bound
could still win.
"""

import numpy as np

from sapwood.engine.compiler.kernels import inline, routine
from sapwood.engine.compiler.simd import (
    Vector,
    bit_length,
    bits,
    every,
    full,
    highest,
    lane_numbers,
    load,
    maximum,
    rarely,
    store,
    vector_of,
    where,
)
from sapwood.engine.compiler.structs import Floats, Ints, tail
from sapwood.engine.node.criteria import SQUARED_ERROR, bin_bound, gain_if_allowed, side_scores, slot_bound, term
from sapwood.engine.node.state import BATCH, LANES, MOMENTS, WIDE, Node, Workspace, entries_of, values_of

_ALL_MOMENTS = MOMENTS * LANES


@inline
def bin_of(key: Vector, commonest: Vector, shift: Vector, origin: Vector) -> Vector:
    """Return the bin of a key.

    Bins are 2**shift keys wide, but the column's commonest key has its own, so that a crowd of ties is never sorted.
    """
    return (key - commonest + where(key > commonest, (1 << shift) - 1, 0) >> shift) - origin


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


@routine
def fill_histogram(workspace: Workspace, wanted: int) -> None:
    """Sum each varying lane into at most `wanted` + 2 bins, numbered from 1.

    A cell holds a class's weight, or a regression's `MOMENTS`. The cells of a batch of entries are first located by
    vector arithmetic, which leaves only the additions to be done lane by lane.
    """
    node, group, histogram = workspace.node, workspace.group, workspace.histogram
    entries, keys, sums, lanes = entries_of(workspace), group.keys, histogram.sums, group.varying
    values, width, low, high = values_of(workspace), group.width, load(group.low, 0, LANES), load(group.high, 0, LANES)
    for index in range(LANES):
        group.commonest[index] = _commonest_key(workspace, index & width - 1) if lanes >> (index & width - 1) & 1 else 0
    commonest = load(group.commonest, 0, LANES)
    shift = maximum(bit_length(high - low) - bit_length(wanted), 0)
    shift = where((high - low) >> shift >= wanted, shift + 1, shift)
    origin = bin_of(low, commonest, shift, full(1, LANES))
    histogram.count = count = highest(bin_of(high, commonest, shift, origin)) + 1
    store(histogram.shifts, 0, shift)
    store(histogram.origins, 0, origin)

    is_regression, cells = node.criterion == SQUARED_ERROR, histogram.cells
    moment_bits = bit_length(MOMENTS - 1) * is_regression
    for cell in range(node.n_segments * count << moment_bits):
        store(sums, cell * LANES, full(0.0, LANES))
    for bin in range(count if node.min_count else 0):
        store(histogram.counts, bin * LANES, full(0, LANES))
    segment = 0
    for first in range(0, node.count, BATCH):
        last = min(first + BATCH, node.count)
        for at in range(0, (last - first) * width, WIDE):
            found = bin_of(load(keys, first * width + at, WIDE), commonest, shift, origin)
            store(cells, at, found * LANES + (lane_numbers(WIDE) & width - 1) << moment_bits)
        start = first
        while start < last:
            stop, own = min(node.segment_stops[segment], last), tail(sums, segment * count * LANES << moment_bits)
            if is_regression:
                for i in range(start, stop):
                    weight, amount = entries[i].weight, values[i].amount
                    moments = vector_of((weight, amount, abs(amount), amount * amount / weight))
                    _add_at(own, tail(cells, (i - first) * width), lanes, moments)
            else:
                for i in range(start, stop):
                    _add_at(own, tail(cells, (i - first) * width), lanes, full(entries[i].weight, 1))
            start, segment = stop, segment + (stop == node.segment_stops[segment])
        for at in range(0, (last - first) * width if node.min_count else 0, width):
            for index in range(LANES):
                if lanes >> index & 1:
                    histogram.counts[cells[at + index] >> moment_bits] += 1


@inline
def score_bin(
    node: Node, sums: Floats, count: int, bin: int, start_weight: Vector, start_score: Vector, wants_bound: bool
) -> tuple[Vector, Vector, Vector, Vector]:
    """Score the cut after one of `count` bins in each lane, given the weight and the score of all that lies before it.

    Return the bin's weight, the scores of the cut's two sides, and if wanted the most that a cut inside the bin gains.
    The bin's first sums become running sums from the left, so the bins must be scored in order.
    """
    is_regression, inside = node.criterion == SQUARED_ERROR, full(0.0, LANES)
    step = _ALL_MOMENTS if is_regression else LANES
    for segment in range(node.n_segments):
        at = (segment * count + bin) * step
        inside += every(load(sums, at, _ALL_MOMENTS), MOMENTS, 0) if is_regression else load(sums, at, LANES)
    stop_weight = start_weight + inside
    left_terms = right_terms = bound = squares = full(0.0, LANES)
    for segment in range(node.n_segments):
        at, total = (segment * count + bin) * step, node.slots[node.segment_slots[segment]].total
        if is_regression:
            moments = load(sums, at, _ALL_MOMENTS)
            amount = every(moments, MOMENTS, 1)
            rise = (every(moments, MOMENTS, 2) + amount) * 0.5
            squares += every(moments, MOMENTS, 3)
        else:
            rise = amount = load(sums, at, LANES)
            squares += amount
        before = load(sums, at - step, LANES)
        store(sums, at, before + amount)
        left_terms += term(node.criterion, before + amount)
        right_terms += term(node.criterion, total - (before + amount))
        if wants_bound:
            bound += slot_bound(node, total, before, rise, rise - amount, start_weight, stop_weight)
    left_score, right_score = side_scores(node, left_terms, right_terms, stop_weight)
    if wants_bound:
        bound = maximum(bin_bound(node, bound, start_score + right_score, squares, start_weight, stop_weight), 0.0)
    return inside, left_score, right_score, bound


@routine
def score_histogram(workspace: Workspace) -> Vector:
    """Write the gain of the cut after each bin and the bound inside it, and return each lane's highest bound.

    The gains and cuts go to the group. A bin with nothing to search inside it has a bound of −inf.
    """
    node, group, histogram = workspace.node, workspace.group, workspace.histogram
    sums, count = histogram.sums, histogram.count
    commonest, high = load(group.commonest, 0, LANES), load(group.high, 0, LANES)
    shift, origin = load(histogram.shifts, 0, LANES), load(histogram.origins, 0, LANES)
    varying = group.varying >> lane_numbers(LANES) & 1 == 1
    any_inside = bits(shift > 0) != 0
    start_weight = start_score = full(0.0, LANES)
    start_count, top_bound = full(0, LANES), full(-np.inf, LANES)
    for bin in range(1, count):
        inside, left, right, bound = score_bin(node, sums, count, bin, start_weight, start_score, any_inside)
        cut, stop_weight, stop_count = last_key_of(bin, commonest, shift, origin), start_weight + inside, start_count
        searchable = (inside > 0) & (shift > 0) & (cut != commonest)
        if node.min_count:
            stop_count = start_count + load(histogram.counts, bin * LANES, LANES)
            store(histogram.counts, bin * LANES, stop_count)
            searchable &= (stop_count > node.min_count) & (node.count - start_count > node.min_count)
        gain = gain_if_allowed(node, left + right, stop_weight, stop_count, (cut < high) & varying)
        store(group.gains, (bin - 1) * LANES, gain)
        store(group.cuts, (bin - 1) * LANES, cut)
        if any_inside:
            bound = where(searchable, bound, -np.inf)
            store(histogram.bounds, bin * LANES, bound)
            store(histogram.weights, bin * LANES, stop_weight)
            top_bound = maximum(top_bound, bound)
        start_weight, start_score, start_count = stop_weight, left, stop_count
    return top_bound
