"""Draw a node's columns into the lanes of a group, and fetch their keys."""

from sapwood.engine.compiler.kernels import inline, routine
from sapwood.engine.compiler.simd import (
    Vector,
    bits,
    first_bit,
    full,
    head,
    lane_numbers,
    load,
    maximum,
    minimum,
    store,
    swap,
    where,
)
from sapwood.engine.compiler.structs import run
from sapwood.engine.inputs.random import derive, draw
from sapwood.engine.node.state import LANES, WIDE, ColumnDraw, Workspace
from sapwood.engine.split.fetching import NO_KEY, fetch_ranks


@inline
def repeated(vector: Vector, width: int) -> Vector:
    """Return the first `width` lanes, repeated to fill a vector."""
    return where(width == LANES, vector, where(width == 4, full(head(vector, 4), LANES), full(head(vector, 2), LANES)))


@inline
def highest_by_column(vector: Vector, width: int) -> Vector:
    """Return in each lane the highest of the lanes that stand for the same column of a narrow group."""
    vector = where(width < LANES, maximum(vector, swap(vector, 4)), vector)
    return where(width < 4, maximum(vector, swap(vector, 2)), vector)


@inline
def lowest_by_column(keys: Vector, width: int) -> Vector:
    """Return in each lane the lowest of the lanes that stand for the same column of a narrow group."""
    return 0 - highest_by_column(0 - keys, width)


@inline
def order_columns(columns: ColumnDraw, seed: int) -> None:
    """Put the columns in the tree's own order, from which its nodes draw."""
    for column in range(columns.n_columns):
        index = draw(derive(seed, -2), column, column + 1) if columns.shuffles else column
        columns.order[column] = columns.order[index]
        columns.order[index] = column


@inline
def turn_of(columns: ColumnDraw, seed: int) -> int:
    """Return how far a node rotates the tree's order. Where every column is searched, the order decides only ties."""
    return draw(seed, 2, columns.n_columns) if columns.shuffles else 0


@inline
def draw_column(columns: ColumnDraw, seed: int, drawn: int, turn: int) -> int:
    """Return a node's next column, after it has `drawn` so many.

    If all columns are searched, go round the tree's order, rotated by `turn`. Otherwise take one step of a Fisher–Yates
    shuffle, and note the swap for `undo_draws`.
    """
    order, n_columns = columns.order, columns.n_columns
    if columns.max_columns == n_columns:
        return order[where(drawn < turn, drawn + n_columns, drawn) - turn]
    other = drawn + draw(seed, drawn + 2, n_columns - drawn)
    index = order[other]
    order[other], order[drawn], columns.swaps[drawn] = order[drawn], index, other
    return index


@routine
def _draw_group(workspace: Workspace, seed: int, drawn: int, stop: int) -> int:
    """Fill the lanes with the node's next columns, and return how many it has now drawn, at most `stop`.

    A column known to be constant counts as drawn and takes no lane. Each column is written to the next lane regardless,
    and kept by advancing `n_lanes`, which saves an unpredictable branch.
    """
    problem, group, order, ranks = workspace.problem, workspace.group, workspace.draw.order, workspace.problem.ranks
    n_columns, start, end = workspace.draw.n_columns, workspace.node.start, workspace.node.start + workspace.node.count
    turn = turn_of(workspace.draw, seed)
    two_rows = workspace.node.count == 2 * problem.n_outputs  # the first column that varies parts them perfectly
    n_lanes, capacity, nominal, missing_left = 0, where(two_rows, 4, LANES), 0, 0
    while drawn < stop and n_lanes < capacity:
        index = draw_column(workspace.draw, seed, drawn, turn)
        column, state = ranks.columns[index], workspace.column_states[index]
        may_vary = (start < state.constant_from) | (end > state.constant_to)
        group.columns[n_lanes], group.offsets[n_lanes], group.masks[n_lanes] = index, column.offset, column.mask
        nominal |= (column.is_nominal & may_vary) << n_lanes
        n_lanes += may_vary
        if problem.tries_both_routes:
            may_lack = column.has_missing & ((start < state.complete_from) | (end > state.complete_to))
            twice = may_lack & may_vary & (not column.is_nominal)
            if twice & (n_lanes == capacity):  # it must wait for the next group
                n_lanes -= 1
                if problem.max_columns < n_columns:
                    order[drawn], order[workspace.draw.swaps[drawn]] = order[workspace.draw.swaps[drawn]], index
                break
            group.columns[n_lanes], group.offsets[n_lanes], group.masks[n_lanes] = index, column.offset, column.mask
            missing_left |= twice << n_lanes
            n_lanes += twice
        drawn += 1
    group.n_lanes, group.nominal, group.missing_left = n_lanes, nominal, missing_left
    group.width = where(n_lanes > 4, LANES, where(n_lanes > 2, 4, 2))
    return drawn


@inline
def undo_draws(columns: ColumnDraw, drawn: int) -> None:
    """Put the columns back in the tree's order, so that a node's draws depend on its seed alone."""
    order = columns.order
    if columns.max_columns < columns.n_columns:
        for index in range(drawn - 1, -1, -1):
            other = columns.swaps[index]
            order[index], order[other] = order[other], order[index]


@routine
def _gather_keys(workspace: Workspace) -> None:
    """Fetch the lanes' ranks, and give missing values a key just beyond the known ones, on each lane's side.

    Set the group's `low`, `high`, `varying` and `with_missing`. Note which columns are constant or complete here, so
    that the node's descendants waste no lane on them.
    """
    node, group, keys, width = workspace.node, workspace.group, workspace.group.keys, workspace.group.width
    lanes, used = lane_numbers(LANES) & width - 1, (1 << group.n_lanes) - 1
    offsets = where(lanes < group.n_lanes, repeated(load(group.offsets, 0, LANES), width), 0)
    masks = where(lanes < group.n_lanes, repeated(load(group.masks, 0, LANES), width), 0)
    if workspace.problem.gather_sparse:
        run(workspace.problem.gather_sparse, workspace)
        low, high = repeated(load(group.low, 0, LANES), width), repeated(load(group.high, 0, LANES), width)
    else:
        low, high = fetch_ranks(workspace, offsets, masks)

    constant, complete = bits(low == high) & used, bits(low > 0) & group.missing_left
    while constant:
        state = workspace.column_states[group.columns[first_bit(constant)]]
        state.constant_from, state.constant_to = node.start, node.start + node.count
        constant &= constant - 1
    while complete:
        state = workspace.column_states[group.columns[first_bit(complete)]]
        state.complete_from, state.complete_to = node.start, node.start + node.count
        complete &= complete - 1

    missing = (low == 0) & (high > 0) & (group.nominal >> lanes & 1 == 0)
    goes_left = group.missing_left >> lanes & 1 == 1
    high = where(goes_left & (low > 0), low, high)  # with nothing missing here, the column's first lane does it all
    group.with_missing = bits(missing)
    if group.with_missing:
        known_low, n_keys = full(NO_KEY, WIDE), node.count * width
        store(keys, n_keys, full(0, WIDE))
        for i in range(0, n_keys, WIDE):
            known_low = minimum(known_low, load(keys, i, WIDE) - 1 & NO_KEY)  # a missing value's 0 wraps to the top
        below_known = lowest_by_column(head(minimum(known_low, swap(known_low, LANES)), LANES), width)
        stand_in = where(missing, where(goes_left, below_known, high + 1), 0)
        for i in range(0, n_keys, WIDE):
            key = load(keys, i, WIDE)
            # The shift makes a mask of the keys that are 0. LLVM would turn a `where` into a slow masked store.
            store(keys, i, key | (stand_in & ((key - 1) >> 31)))
        low, high = where(missing, where(goes_left, stand_in, below_known + 1), low), maximum(high, stand_in)
    store(group.low, 0, low)
    store(group.high, 0, high)
    group.varying = bits(high > low) & used


@inline
def next_group(workspace: Workspace, seed: int, has_test: bool) -> bool:
    """Draw the node's next columns into the lanes and fetch their keys, or return False if none is left to search.

    The searches loop on this, from a `group.n_drawn` of 0. As in scikit-learn, constant columns count towards
    `max_columns`, and the draw goes on beyond that until the search `has_test`, or has a column that varies.
    """
    group, columns = workspace.group, workspace.draw
    while group.n_drawn < (columns.max_columns if has_test else columns.n_columns) and not workspace.problem.cancelled:
        group.is_extra, group.splitting_lane = group.n_drawn >= columns.max_columns, -1
        stop = columns.n_columns if group.is_extra else columns.max_columns
        group.n_drawn = _draw_group(workspace, seed, group.n_drawn, stop)
        if group.n_lanes:
            _gather_keys(workspace)
            return True
    return False
