"""Search one lane entry by entry: inside the bins that could still win, or all of it where bins would not pay.

An *item* packs a key and an entry's index as key << 32 | index, so sorting items sorts the entries.
"""

import numpy as np
from numpy import uint64

from sapwood.engine.compiler.kernels import inline, routine
from sapwood.engine.compiler.simd import bit_length, full, highest, lane_numbers, load, maximum, store
from sapwood.engine.compiler.structs import Longs, tail
from sapwood.engine.inputs.sorting import INDEX, sort_items
from sapwood.engine.node.criteria import gain_if_allowed, one_term, side_scores, term
from sapwood.engine.node.state import LANES, Node, Workspace, entries_of, values_of
from sapwood.engine.split.histogram import bin_of, last_key_of


@routine
def score_run(workspace: Workspace, node: Node, items: Longs, length: int, weight: float, count: int) -> float:
    """Score the cut after each of some sorted items, into `scan.gains`, and return the best gain.

    `weight`, `count` and the slots' `left` must sum the node's entries that come before the items. An entry changes
    only its own slot's term, so a cut costs the same however many classes there are. The running sums have loops of
    their own, which leaves the logarithms and divisions to loops over vectors.
    """
    scan = workspace.scan
    entries, slots, criterion = entries_of(workspace), node.slots, node.criterion
    values = values_of(workspace)
    before, after, totals, weights, keys = scan.before, scan.after, scan.gains, scan.weights, scan.keys
    left_terms = right_terms = 0.0
    for segment in range(node.n_segments):
        left_terms += one_term(criterion, slots[node.segment_slots[segment]].left)
    for i in range(length):
        entry = entries[items[i] & INDEX]
        slot = slots[entry.slot]
        weight += entry.weight
        before[i], totals[i], weights[i], keys[i] = slot.left, slot.total, weight, items[i] >> 32
        after[i] = slot.left = slot.left + values[items[i] & INDEX].amount
    for segment in range(node.n_segments):
        slot = slots[node.segment_slots[segment]]
        right_terms += one_term(criterion, slot.total - slot.left)

    # What each entry adds to its side's terms. Each side sums from its own end, so rounding cannot swamp a light one.
    for i in range(0, length, LANES):
        old, new, total = load(before, i, LANES), load(after, i, LANES), load(totals, i, LANES)
        store(before, i, term(criterion, new) - term(criterion, old))
        store(after, i, term(criterion, total - old) - term(criterion, total - new))
    for i in range(length):
        before[i] = left_terms = left_terms + before[i]
        j = length - 1 - i
        after[j], right_terms = right_terms, right_terms + after[j]

    gains, best = scan.gains, full(-np.inf, LANES)
    for i in range(0, length - 1, LANES):
        index, left_weight = lane_numbers(LANES) + (i + 1), load(weights, i, LANES)
        divides = (load(keys, i, LANES) != load(keys, i + 1, LANES)) & (index < length)
        left_score, right_score = side_scores(
            node, node.criterion, load(before, i, LANES), load(after, i, LANES), left_weight
        )
        gain = gain_if_allowed(node, left_score + right_score, left_weight, index + count, divides)
        store(gains, i, gain)
        best = maximum(best, gain)
    return highest(best)


@inline
def _scan_run(workspace: Workspace, index: int, items: Longs, length: int, weight: float, count: int) -> None:
    """Score a run of sorted items, and update the lane's best gain and cut. The lowest cut wins a tie."""
    node, group, gains, keys = workspace.node, workspace.group, workspace.scan.gains, workspace.scan.keys
    top, known = score_run(workspace, node, items, length, weight, count), group.best_gains[index]
    if top >= max(known - node.tolerance, 0.0):
        i = 0
        while gains[i] < max(top, known) - node.tolerance:
            i += 1
        cut = group.low[index] + keys[i]
        if top > known + node.tolerance or cut < group.best_cuts[index]:
            group.best_cuts[index] = cut
        group.best_gains[index] = max(top, known)


@routine
def scan_lane(workspace: Workspace, index: int, is_binned: bool, bar: float) -> None:
    """Improve a lane's best cut by searching the bins whose bounds reach `bar`, or with no bins all its entries."""
    node, group, histogram, items = workspace.node, workspace.group, workspace.histogram, workspace.sorter.items
    keys, bounds, low = tail(group.keys, index), tail(histogram.bounds, index), group.low[index]
    commonest, shift, origin = group.commonest[index], histogram.shifts[index], histogram.origins[index]
    n_lanes, step = histogram.n_lanes, histogram.n_lanes * histogram.n_moments
    picked, width, lowest, breadth = 0, group.width, low, group.high[index] - low
    if is_binned:
        first, last = 1, histogram.count - 1
        while first < last and not bounds[first * n_lanes] >= bar:
            first += 1
        while first < last and not bounds[last * n_lanes] >= bar:
            last -= 1
        lowest = last_key_of(first - 1, commonest, shift, origin) + 1
        breadth = last_key_of(last, commonest, shift, origin) - lowest
    # Each loop writes every entry, and keeps it by advancing the count, which avoids a branch.
    near, is_wide = workspace.scan.keys, is_binned & (2 * breadth > group.high[index] - low)
    if is_wide:
        for i in range(node.count):
            near[picked] = i
            picked += bounds[bin_of(keys[i * width], commonest, shift, origin) * n_lanes] >= bar
    else:  # a cheap test first: one unsigned comparison tries both ends of the range
        for i in range(node.count):
            near[picked] = i
            picked += int(uint64(keys[i * width] - lowest) <= uint64(breadth))
    n_near, picked = picked, 0
    for i in range(n_near):
        key = keys[near[i] * width]
        items[picked] = key - low << 32 | near[i]
        picked += is_wide | (not is_binned) or bounds[bin_of(key, commonest, shift, origin) * n_lanes] >= bar
    sort_items(workspace.sorter, items, picked, bit_length(group.high[index] - low))

    start = 0
    while start < picked:
        stop, previous, weight, count = picked, 0, 0.0, 0
        if is_binned:  # neighbouring bins make one run, which starts from the histogram's running sums
            bin = bin_of(low + (items[start] >> 32), commonest, shift, origin)
            stop, previous = start + 1, bin - 1
            while stop < picked:
                following = bin_of(low + (items[stop] >> 32), commonest, shift, origin)
                if following > bin + 1:
                    break
                stop, bin = stop + 1, following
            weight, count = histogram.weights[previous * n_lanes + index], histogram.counts[previous * n_lanes + index]
        if items[start] >> 32 != items[stop - 1] >> 32:
            for segment in range(node.n_segments):
                left = histogram.sums[(segment * histogram.count + previous) * step + index] if is_binned else 0.0
                node.slots[node.segment_slots[segment]].left = left
            _scan_run(workspace, index, tail(items, start), stop - start, weight, count)
        start = stop
