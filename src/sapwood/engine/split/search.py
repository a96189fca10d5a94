"""Find a node's best split, a group of columns at a time.

Every way of scoring is exact; the choice among them is one of speed alone.
"""

import math
from typing import Any

import numpy as np

from sapwood.engine.compiler.jit import inline, kernel
from sapwood.engine.compiler.structs import run, size, tail
from sapwood.engine.compiler.vectors import (
    bits,
    first_bit,
    full,
    highest,
    int32_at,
    lane,
    lane_numbers,
    load,
    maximum,
    minimum,
    store,
    where,
)
from sapwood.engine.node.criteria import POISSON
from sapwood.engine.node.state import LANES, Grower, entries_of, task_of
from sapwood.engine.split.buckets import fill_buckets, score_buckets
from sapwood.engine.split.categories import order_nominal_lanes
from sapwood.engine.split.direct import score_directly
from sapwood.engine.split.gather import (
    NO_KEY,
    draw_column,
    draw_group,
    gather_keys,
    highest_by_column,
    lowest_by_column,
    turn_of,
    undo_draws,
)
from sapwood.engine.split.scan import scan_lane
from sapwood.engine.tree.nodes import COLUMN_SHIFT, MISSING_GOES_RIGHT, SAW_MISSING, THRESHOLD

MAX_BUCKETS = 1024
MAX_CELLS = 2**16  # buckets × segments
# What buckets cost, for each entry and for each node, in comparisons of one entry with one cut.
_DIRECT_WORK, _DIRECT_SETUP = 110, 10_000


@kernel
def search_lanes(grower: Grower) -> None:
    """Leave each lane's best gain and lowest such cut in the group. Lanes that cannot win may be left short of it."""
    node, group, to_beat = grower.node, grower.group, grower.group.to_beat
    n_rows, span = node.count // node.n_outputs, highest(load(group.high, 0, LANES) - load(group.low, 0, LANES))
    n_cuts, bucketed = min(n_rows, span), False
    bounds = full(-np.inf, LANES)
    per_segment = node.count / node.n_segments
    problem = grower.problem
    n_cuts = 1 if problem.is_random else n_cuts
    is_few = (
        n_cuts * (group.width + 1) <= _DIRECT_WORK * (4 if problem.scan_numbers else 1) + _DIRECT_SETUP / node.count
    )
    if problem.scan_numbers and not (is_few and problem.own_criterion == POISSON and not size(problem.directions)):
        run(problem.scan_numbers, grower)
        return
    if is_few:
        n_cuts = score_directly(grower, n_cuts, n_rows < span)
    else:
        wanted = int(min(per_segment / 2, 4 * math.sqrt(n_rows)))
        if span < max(2 * wanted, 2 * per_segment if span < 128 else 0.0):  # a bucket a key leaves nothing to search
            wanted = span + 1
        wanted = min(wanted, MAX_BUCKETS, MAX_CELLS // node.n_segments - 3)
        bucketed = wanted > min(span, 4)
        if bucketed:
            fill_buckets(grower, wanted)
            bounds = score_buckets(grower)
            n_cuts = grower.buckets.count - 1
        else:
            bounds, n_cuts = full(np.inf, LANES), 0

    varying, trust = group.varying >> lane_numbers(LANES) & 1 == 1, load(group.trust, 0, LANES)
    best, cuts = full(-np.inf, LANES), full(NO_KEY, LANES)
    for i in range(n_cuts):
        best = maximum(best, load(group.gains, i * LANES, LANES))
    best = highest_by_column(best, group.width)
    store(group.best_gains, 0, where(varying, best, -np.inf))
    if not bits(varying & (maximum(best, bounds) * trust > to_beat)):
        return
    for i in range(n_cuts):
        is_best = load(group.gains, i * LANES, LANES) >= best - node.tolerance
        cuts = where(is_best, minimum(cuts, load(group.cuts, i * LANES, LANES)), cuts)
    store(group.best_cuts, 0, lowest_by_column(cuts, group.width))

    bar = max(highest(where(varying, best * trust, -np.inf)), to_beat) - 2 * node.tolerance
    hopeful = bits(varying & (bounds * trust >= max(bar, 0.0)))
    while hopeful:
        index = first_bit(hopeful)
        hopeful &= hopeful - 1
        if lane(bounds, index) * group.trust[index] >= bar:
            scan_lane(grower, index, bucketed, max(bar, 0.0) / group.trust[index])
            bar = max(bar, group.best_gains[index] * group.trust[index] - 2 * node.tolerance)


@inline
def _keep_winner(grower: Grower, task: Any) -> None:
    """Take the group's best lane, the first in a tie, if it beats the node's best split so far."""
    group, tolerance = grower.group, grower.node.tolerance
    gains = load(group.best_gains, 0, LANES) * load(group.trust, 0, LANES)
    top = highest(gains)
    if not top > task.gain + tolerance:
        return
    index = first_bit(bits(gains >= top - tolerance))
    cut, missing_left = group.best_cuts[index], group.missing_left >> index & 1
    group.splitting_lane = index
    if missing_left & (cut == group.low[index]):  # missing against known is written with the missing on the right
        cut, missing_left, group.splitting_lane = group.high[index], 0, -1
    task.gain, task.threshold, task.middle = top, cut, group.middles[index]
    task.test = group.columns[index] << COLUMN_SHIFT | THRESHOLD
    if group.with_missing >> index & 1:
        task.test |= SAW_MISSING | MISSING_GOES_RIGHT * (1 - missing_left)
    if group.nominal >> index & 1:
        group.winner, group.splitting_lane = index, -1
        run(grower.problem.keep_categories, grower)


@inline
def _part_two_rows(grower: Grower, task: Any) -> bool:
    """The first column that varies parts two rows perfectly. Say whether that was a plain test on a threshold."""
    ranks, entries, turn = grower.problem.ranks, entries_of(grower), turn_of(grower, task.seed)
    first = tail(ranks.packed, entries[0].row * ranks.row_bytes)
    second = tail(ranks.packed, entries[1].row * ranks.row_bytes)
    drawn = index = one = other = 0
    while one == other and drawn < ranks.n_columns:
        index, drawn = draw_column(grower, task.seed, drawn, turn), drawn + 1
        column = ranks.columns[index]
        one, other = int32_at(first, column.offset) & column.mask, int32_at(second, column.offset) & column.mask
    undo_draws(grower, drawn)
    if one == other:
        return True
    if ranks.columns[index].is_nominal | (min(one, other) == 0):
        return False
    task.gain, task.threshold, task.test = grower.node.loss, min(one, other), index << COLUMN_SHIFT | THRESHOLD
    return True


@kernel
def find_split(grower: Grower) -> None:
    """Write the node's best binary split into its task, or a gain of −inf.

    As in scikit-learn, constant columns count towards `max_columns`, and the draw goes on until one varies.
    """
    problem, node, group = grower.problem, grower.node, grower.group
    n_columns, drawn, any_varied = problem.ranks.n_columns, 0, False
    task = task_of(grower)
    task.gain, task.n_branches, group.splitting_lane = -np.inf, 2, -1
    is_free = not (problem.annotate or problem.is_random or node.min_count or node.min_weight > 0)
    if (node.count == 2) & (node.n_outputs == 1) & is_free and _part_two_rows(grower, task):
        return
    while drawn < (problem.max_columns if any_varied else n_columns) and not problem.cancelled:
        is_extra, group.splitting_lane = drawn >= problem.max_columns, -1
        drawn = draw_group(grower, task.seed, drawn, n_columns if is_extra else problem.max_columns)
        if not group.n_lanes:
            continue
        gather_keys(grower)
        order_nominal_lanes(grower)
        if not group.varying:
            continue
        if is_extra:
            group.varying &= bits(load(group.columns, 0, LANES) == group.columns[first_bit(group.varying)])
        any_varied = True
        if problem.is_random:
            run(problem.draw_cuts, grower)
        group.to_beat = task.gain + node.tolerance
        run(problem.search_lanes, grower)
        _keep_winner(grower, task)
        if task.gain >= node.loss - node.tolerance:  # nothing can beat a perfect split
            break
    undo_draws(grower, drawn)
    if problem.max_leaves or problem.search_columns:  # other searches come before the division
        group.splitting_lane = -1
