"""Draw one cut for each column, as extremely randomised trees do (Geurts, Ernst and Wehenkel, 2006)."""

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel, routine
from sapwood.engine.compiler.simd import full, highest, load, maximum, minimum, store, where
from sapwood.engine.compiler.structs import tail
from sapwood.engine.inputs.matrix import count_below, dense_value_at
from sapwood.engine.inputs.random import draw, draw_share
from sapwood.engine.node.state import LANES, Workspace, entries_of, pending_of

# A binary search of a column's distinct values misses the cache where they are many, while reading the node's own
# values takes a load for each entry. The latter is used for over `_FEW_RANKS` ranks and up to `_FEW_ENTRIES` entries.
_FEW_RANKS, _FEW_ENTRIES = 512, 512


@inline
def draw_rank(workspace: Workspace, column: int, low: int, high: int) -> int:
    """Return a cut between two ranks, by a threshold drawn uniformly between their values.

    Only the cut is kept. `grow/finishing.py` draws the threshold anew, within the gap at that cut.
    """
    if high - low < 2 or workspace.node.count == 2 * workspace.node.n_outputs:
        return low
    ranks, share = workspace.problem.ranks, draw_share(pending_of(workspace).seed, -3 - column)
    values = tail(ranks.distinct, ranks.distinct_starts[column] + low - 1)
    threshold = values[0] * (1 - share) + values[high - low] * share
    return low + count_below(tail(values, 1), high - low - 1, threshold)


@routine
def _draw_among_entries(workspace: Workspace) -> None:
    """Draw every lane's cut as `draw_rank` would, from the values of a small node's own entries."""
    group, matrix, entries, count = (
        workspace.group,
        workspace.problem.ranks.matrix,
        entries_of(workspace),
        workspace.node.count,
    )
    values, shares = group.gains, group.best_gains  # both are free until the cuts are scored
    for index in range(group.n_lanes):
        column = group.columns[index]
        shares[index] = draw_share(pending_of(workspace).seed, -3 - column)
        for i in range(count):
            values[i * LANES + index] = dense_value_at(matrix, entries[i].row, column)
    least, most, share, cuts = full(np.inf, LANES), full(-np.inf, LANES), load(shares, 0, LANES), full(0, LANES)
    for i in range(count):
        least, most = minimum(load(values, i * LANES, LANES), least), maximum(load(values, i * LANES, LANES), most)
    thresholds = least * (1 - share) + most * share
    for i in range(count):
        cuts = maximum(
            cuts, where(load(values, i * LANES, LANES) < thresholds, load(group.keys, i * group.width, LANES), 0)
        )
    store(group.drawn_cuts, 0, cuts)


@kernel
def draw_cuts(workspace: Workspace) -> None:
    """Draw one cut for each lane.

    This stage reads `pending.seed`, the group's keys, `low` and `high`, and the columns' values. It writes
    `group.drawn_cuts`. Both lanes of a column with missing values get the same cut, so their route is still learned.
    """
    group, count = workspace.group, workspace.node.count
    is_wide = highest(load(group.high, 0, LANES) - load(group.low, 0, LANES)) > _FEW_RANKS
    is_near = is_wide and 2 < count <= _FEW_ENTRIES and not workspace.problem.gather_sparse
    if is_near:
        _draw_among_entries(workspace)
    for index in range(group.width):
        column, low, high = group.columns[index], group.low[index], group.high[index]
        if not group.varying >> index & 1:
            cut = low
        elif group.nominal >> index & 1:
            cut = low + draw(pending_of(workspace).seed, -3 - column, high - low)
        else:
            has_missing, goes_left = group.with_missing >> index & 1, group.missing_left >> index & 1
            low, high = low + (has_missing & goes_left), high - (has_missing & ~goes_left)
            cut = (
                max(min(group.drawn_cuts[index], high - 1), low) if is_near else draw_rank(workspace, column, low, high)
            )
        for copy in range(index, LANES, group.width):
            group.drawn_cuts[copy] = cut
