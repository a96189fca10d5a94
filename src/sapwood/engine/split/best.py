"""Find a node's binary split of highest gain, a group of columns at a time.

`find_split` draws up to eight columns into lanes, has `search_lanes` find each lane's best cut, and keeps the winner if
it beats the best so far. It stops at a perfect split, or after `max_columns` columns. If none of those varies, it goes
on to the first that does.

`search_lanes` chooses among three scans. All are exact, so the choice is one of speed alone.

- The *pairwise* scan compares every entry with every cut. That is quadratic, but needs no set-up, no sort and no branch
  on the data. It serves the smallest nodes, as well as columns of very few values and random cuts.
- The *histogram* sums the entries into bins of neighbouring keys, scores the cuts at the bins' edges, and bounds the
  gain inside each bin. It serves larger nodes. Where each key gets its own bin, nothing is left to search. In a small
  node each does, once `places.py` has ranked the keys among themselves.
- The *sorted scan* sorts one lane's entries and scores the cut after each. It searches only the bins whose bounds could
  still win. It takes whole lanes where classes are so many for the entries that a histogram would not pay.

An ordered column with missing values takes two lanes: one gives them a key above all others, and one a key below. The
same scans thus learn their route, and try missing against known. If the node has none, `grow/finishing.py` routes them
to the heavier child. A nominal column's keys become positions in an order of its categories, so that a cut stands for a
subset. There a missing value is one more category, and the gain may be scaled by a penalty factor.

Gains within `node.tolerance` are tied, so that rounding picks no winner. The column drawn first wins a tie, then the
lane that sends missing values right, and then the lowest cut.

Optional stages plug in by address. For each group they run in this order:

- `gather_sparse` fetches the keys from a sparse matrix.
- `order_categories` rewrites the keys of nominal lanes.
- `draw_cuts` limits each lane to one random cut.
- `score_columns` replaces the scans for absolute error, Poisson deviance and monotonic constraints; see `tasks/`.
  Unconstrained Poisson deviance keeps the pairwise scan where cuts are few.
- `keep_categories` turns a winning nominal cut into a subset.
"""

import math
from typing import Any

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel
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
from sapwood.engine.node.state import LANES, Node, Workspace, entries_of, pending_of
from sapwood.engine.split.categorical import order_nominal_lanes
from sapwood.engine.split.columns import (
    draw_column,
    highest_by_column,
    lowest_by_column,
    next_group,
    turn_of,
    undo_draws,
)
from sapwood.engine.split.fetching import NO_KEY
from sapwood.engine.split.histogram import fill_histogram, score_histogram
from sapwood.engine.split.pairwise import score_pairwise
from sapwood.engine.split.places import has_few_places, keys_at, place_keys
from sapwood.engine.split.sorted_scan import scan_lane
from sapwood.engine.tree.nodes import COLUMN_SHIFT, MISSING_GOES_RIGHT, SAW_MISSING, THRESHOLD

# More bins leave fewer entries to sort, but take longer to clear and score, and more of the cache.
MAX_BINS = 1024
FINER = 8  # times the bins, where each lane must be searched in full, so that no other rules out its flat stretches
MAX_CELLS = 2**16  # bins × segments, which limits a histogram's memory where classes are many
# The pairwise scan costs an entry about `width + 1` for each cut, and is used where that is less than what a histogram,
# or `score_columns`, costs for each entry and for each node. On a dozen of the benchmark's tables, with AVX2, halving
# or doubling a histogram's costs or its bins changed the time of a fit by under 3%.
_HISTOGRAM_COSTS, _COLUMNS_COSTS = (36, 400), (440, 10_000)


@inline
def _count_bins(node: Node, n_rows: int, span: int, fineness: int) -> int:
    """Return how many bins to ask of a histogram, whose widest lane has keys this far apart."""
    per_segment = node.count / node.n_segments
    wanted = int(
        min(per_segment / 2, 4 * fineness * math.sqrt(n_rows))
    )  # balances scoring their edges against sorting a few
    if span < 4 * max(wanted, per_segment if span < 128 else 0.0):  # a bin for each key needs no bounds and no sort
        wanted = span + 1
    wanted = min(wanted, MAX_BINS * fineness)
    return wanted if (wanted + 3) * node.n_segments <= MAX_CELLS else MAX_CELLS // node.n_segments - 3


@kernel
def search_lanes(workspace: Workspace) -> None:
    """Find each lane's best gain and the lowest cut that has it, by the cheapest scan.

    This stage reads the node statistics, the entries, and the group's keys, `low`, `high`, `varying`, `penalty_factor`
    and `to_beat`. It writes `group.best_gains`, before the penalty, and `group.best_cuts`. A lane that cannot win may
    be left short of its best, and if none can beat `to_beat` no cuts are written.
    """
    node, group, to_beat = workspace.node, workspace.group, workspace.group.to_beat
    keys, low, high, problem = group.keys, load(group.low, 0, LANES), load(group.high, 0, LANES), workspace.problem
    n_rows, span = node.count if node.n_outputs == 1 else node.count // node.n_outputs, highest(high - low)
    n_cuts, bounds = 1 if problem.is_random else min(n_rows, span), full(-np.inf, LANES)
    work, set_up = _COLUMNS_COSTS if problem.score_columns else _HISTOGRAM_COSTS
    is_few = (n_cuts * (group.width + 1) - work) * node.count <= set_up
    if problem.score_columns and not (is_few and problem.own_criterion == POISSON and not size(problem.monotonic)):
        run(problem.score_columns, workspace)
        return
    is_binned = by_places = False
    if is_few:
        n_cuts = score_pairwise(workspace, n_cuts, n_rows < span)
    else:
        by_places = has_few_places(node, span)
        wanted = node.count if by_places else _count_bins(node, n_rows, span, FINER if problem.seeks_each else 1)
        if by_places:
            keys, low, high = workspace.histogram.places, full(0, LANES), place_keys(workspace)
        is_binned = by_places or wanted > min(span, 4)
        if is_binned:
            fill_histogram(workspace, keys, low, high, wanted)
            bounds = score_histogram(workspace, high)
            n_cuts = ((workspace.histogram.count - 1) * workspace.histogram.n_lanes + LANES - 1) // LANES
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
    cuts = lowest_by_column(cuts, group.width)
    store(group.best_cuts, 0, keys_at(workspace, cuts) if by_places else cuts)

    # Scan the lanes whose bounds reach the best gain so far. The slack keeps every cut that could tie.
    bar = max(highest(where(varying, best * penalty_factor, -np.inf)), to_beat) - 2 * node.tolerance
    bar = -np.inf if problem.seeks_each else bar
    hopeful = bits(varying & (bounds * penalty_factor >= max(bar, 0.0)))
    while hopeful:
        index = first_bit(hopeful)
        hopeful &= hopeful - 1
        bar = group.best_gains[index] - 2 * node.tolerance if problem.seeks_each else bar
        if lane(bounds, index) * group.penalty_factor[index] >= bar:
            scan_lane(workspace, index, is_binned, max(bar, 0.0) / group.penalty_factor[index])
            bar = max(bar, group.best_gains[index] * group.penalty_factor[index] - 2 * node.tolerance)


@inline
def _keep_winner(workspace: Workspace, pending: Any) -> None:
    """Write the group's best lane into `pending` if it beats the best split so far. The first lane wins a tie."""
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
    """Split a node of two rows on the first drawn column that varies, since any such column is perfect.

    Return whether that settles the node. It does not if the column is nominal or a row lacks its value.
    """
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
    """Find the node's best binary split among its drawn columns.

    This stage reads the node statistics, the entries, the ranks and `pending.seed`. It writes the `gain` (−inf if there
    is no split), `test`, `n_branches`, `cut` and `middle` of `pending`, and for a subset its `threshold`. It also sets
    `group.splitting_lane`, so that the partition can reuse the winner's keys.
    """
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
        if group.is_extra:  # beyond `max_columns`, only the first column that varies is searched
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
