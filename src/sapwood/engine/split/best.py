"""Find a node's best split, a group of columns at a time.

Every way of scoring is exact; the choice among them is one of speed alone.
"""

import math
from typing import Any

import numpy as np

from sapwood.engine.compiler.jit import inline, kernel
from sapwood.engine.compiler.simd import (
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
from sapwood.engine.compiler.structs import run, size, tail
from sapwood.engine.node.criteria import POISSON
from sapwood.engine.node.state import LANES, Workspace, entries_of, pending_of
from sapwood.engine.split.categorical import order_nominal_lanes
from sapwood.engine.split.columns import (
    NO_KEY,
    draw_column,
    highest_by_column,
    lowest_by_column,
    next_group,
    turn_of,
    undo_draws,
)
from sapwood.engine.split.histogram import fill_histogram, score_histogram
from sapwood.engine.split.pairwise import score_directly
from sapwood.engine.split.sorted_scan import scan_lane
from sapwood.engine.tree.nodes import COLUMN_SHIFT, MISSING_GOES_RIGHT, SAW_MISSING, THRESHOLD

MAX_BINS = 1024
MAX_CELLS = 2**16  # buckets × segments
# What buckets cost, for each entry and for each node, in comparisons of one entry with one cut.
_DIRECT_WORK, _DIRECT_SETUP = 110, 10_000


@kernel
def search_lanes(workspace: Workspace) -> None:
    """Leave each lane's best gain and lowest such cut in the group. Lanes that cannot win may be left short of it."""
    node, group, to_beat = workspace.node, workspace.group, workspace.group.to_beat
    n_rows, span = node.count // node.n_outputs, highest(load(group.high, 0, LANES) - load(group.low, 0, LANES))
    n_cuts, is_binned = min(n_rows, span), False
    bounds = full(-np.inf, LANES)
    per_segment = node.count / node.n_segments
    problem = workspace.problem
    n_cuts = 1 if problem.is_random else n_cuts
    is_few = (
        n_cuts * (group.width + 1) <= _DIRECT_WORK * (4 if problem.score_columns else 1) + _DIRECT_SETUP / node.count
    )
    if problem.score_columns and not (is_few and problem.own_criterion == POISSON and not size(problem.monotonic)):
        run(problem.score_columns, workspace)
        return
    if is_few:
        n_cuts = score_directly(workspace, n_cuts, n_rows < span)
    else:
        wanted = int(min(per_segment / 2, 4 * math.sqrt(n_rows)))
        if span < max(2 * wanted, 2 * per_segment if span < 128 else 0.0):  # a bin a key leaves nothing to search
            wanted = span + 1
        wanted = min(wanted, MAX_BINS, MAX_CELLS // node.n_segments - 3)
        is_binned = wanted > min(span, 4)
        if is_binned:
            fill_histogram(workspace, wanted)
            bounds = score_histogram(workspace)
            n_cuts = workspace.histogram.count - 1
        else:
            bounds, n_cuts = full(np.inf, LANES), 0

    varying, penalty_factor = group.varying >> lane_numbers(LANES) & 1 == 1, load(group.penalty_factor, 0, LANES)
    best, cuts = full(-np.inf, LANES), full(NO_KEY, LANES)
    for i in range(n_cuts):
        best = maximum(best, load(group.gains, i * LANES, LANES))
    best = highest_by_column(best, group.width)
    store(group.best_gains, 0, where(varying, best, -np.inf))
    if not bits(varying & (maximum(best, bounds) * penalty_factor > to_beat)):
        return
    for i in range(n_cuts):
        is_best = load(group.gains, i * LANES, LANES) >= best - node.tolerance
        cuts = where(is_best, minimum(cuts, load(group.cuts, i * LANES, LANES)), cuts)
    store(group.best_cuts, 0, lowest_by_column(cuts, group.width))

    bar = max(highest(where(varying, best * penalty_factor, -np.inf)), to_beat) - 2 * node.tolerance
    hopeful = bits(varying & (bounds * penalty_factor >= max(bar, 0.0)))
    while hopeful:
        index = first_bit(hopeful)
        hopeful &= hopeful - 1
        if lane(bounds, index) * group.penalty_factor[index] >= bar:
            scan_lane(workspace, index, is_binned, max(bar, 0.0) / group.penalty_factor[index])
            bar = max(bar, group.best_gains[index] * group.penalty_factor[index] - 2 * node.tolerance)


@inline
def _keep_winner(workspace: Workspace, pending: Any) -> None:
    """Take the group's best lane, the first in a tie, if it beats the node's best split so far."""
    group, tolerance = workspace.group, workspace.node.tolerance
    gains = load(group.best_gains, 0, LANES) * load(group.penalty_factor, 0, LANES)
    top = highest(gains)
    if not top > pending.gain + tolerance:
        return
    index = first_bit(bits(gains >= top - tolerance))
    cut, missing_left = group.best_cuts[index], group.missing_left >> index & 1
    group.splitting_lane = index
    if missing_left & (cut == group.low[index]):  # missing against known is written with the missing on the right
        cut, missing_left, group.splitting_lane = group.high[index], 0, -1
    pending.gain, pending.cut, pending.middle = top, cut, group.middles[index]
    pending.test = group.columns[index] << COLUMN_SHIFT | THRESHOLD
    if group.with_missing >> index & 1:
        pending.test |= SAW_MISSING | MISSING_GOES_RIGHT * (1 - missing_left)
    if group.nominal >> index & 1:
        group.winner, group.splitting_lane = index, -1
        run(workspace.problem.keep_categories, workspace)


@inline
def _part_two_rows(workspace: Workspace, pending: Any) -> bool:
    """The first column that varies parts two rows perfectly. Say whether that was a plain test on a threshold."""
    ranks, entries, turn = workspace.problem.ranks, entries_of(workspace), turn_of(workspace.draw, pending.seed)
    first = tail(ranks.packed, entries[0].row * ranks.row_bytes)
    second = tail(ranks.packed, entries[1].row * ranks.row_bytes)
    drawn = index = one = other = 0
    while one == other and drawn < workspace.draw.n_columns:
        index, drawn = draw_column(workspace.draw, pending.seed, drawn, turn), drawn + 1
        column = ranks.columns[index]
        one, other = int32_at(first, column.offset) & column.mask, int32_at(second, column.offset) & column.mask
    undo_draws(workspace.draw, drawn)
    if one == other:
        return True
    if ranks.columns[index].is_nominal | (min(one, other) == 0):
        return False
    pending.gain, pending.cut, pending.test = (
        workspace.node.loss,
        min(one, other),
        index << COLUMN_SHIFT | THRESHOLD,
    )
    return True


@kernel
def find_split(workspace: Workspace) -> None:
    """Write the node's best binary split into its task, or a gain of −inf."""
    problem, node, group = workspace.problem, workspace.node, workspace.group
    group.n_drawn, any_varied = 0, False
    pending = pending_of(workspace)
    pending.gain, pending.n_branches, group.splitting_lane = -np.inf, 2, -1
    is_free = not (problem.relabel or problem.is_random or node.min_count or node.min_weight > 0)
    if (node.count == 2) & (node.n_outputs == 1) & is_free and _part_two_rows(workspace, pending):
        return
    while next_group(workspace, pending.seed, any_varied):
        order_nominal_lanes(workspace)
        if not group.varying:
            continue
        if group.is_extra:
            group.varying &= bits(load(group.columns, 0, LANES) == group.columns[first_bit(group.varying)])
        any_varied = True
        if problem.is_random:
            run(problem.draw_cuts, workspace)
        group.to_beat = pending.gain + node.tolerance
        run(problem.search_lanes, workspace)
        _keep_winner(workspace, pending)
        if pending.gain >= node.loss - node.tolerance:  # nothing can beat a perfect split
            break
    undo_draws(workspace.draw, group.n_drawn)
    if problem.max_leaves or problem.search_columns:  # other searches come before the division
        group.splitting_lane = -1
