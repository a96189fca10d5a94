"""Search a node from sums over its rows, for rows that lie in many places. Sums of different places add up.

The sums of a *bin* of rows are one row of numbers. A cut sends the bins up to it left.
"""

import math

import numpy as np

from sapwood.engine.compiler.jit import inline, kernel
from sapwood.engine.compiler.simd import add_lanes, full, lane, lane_numbers, load, maximum, prefetch, store, where
from sapwood.engine.compiler.structs import Floats, Longs, Shorts, Struct, size, tail
from sapwood.engine.grow.root import order_columns
from sapwood.engine.inputs.matrix import Matrix, count_below, dense_value_at, prefetch_value
from sapwood.engine.inputs.random import derive, draw_share
from sapwood.engine.node.criteria import (
    SQUARED_ERROR,
    TIE,
    bin_bound,
    gain_if_allowed,
    score_totals,
    side_scores,
    slot_bound,
    term,
)
from sapwood.engine.node.state import AHEAD, LANES, Node, Workspace
from sapwood.engine.split.categorical import order_counted
from sapwood.engine.split.columns import draw_column, turn_of

# The first two combine by their maximum. Last come the classes' weights, or the amount, its size and its square.
MINUS_LOW, HIGH, COUNT, WEIGHT, SQUARED_WEIGHTS, AMOUNTS = range(6)
ABSOLUTE, SQUARES = AMOUNTS + 1, AMOUNTS + 2
# A value's bin is 1 more than the edges below it, and 0 if it is missing. A tally may join 2, 4, 8 or 16 neighbours.
N_EDGES, MOST_SHIFT = 2**12, 4
_MOST_INVERTED = 500.0


class Binning(Struct):
    matrix: Matrix
    edges: Floats  # columns × `N_EDGES`, ascending
    bins: Shorts  # rows × columns


@kernel
def bin_rows(binning: Binning) -> None:
    matrix = binning.matrix
    for row in range(matrix.n_rows):
        for column in range(matrix.n_columns):
            value = dense_value_at(matrix, row, column)
            below = count_below(tail(binning.edges, column * N_EDGES), N_EDGES, value)
            binning.bins[row * matrix.n_columns + column] = (below + 1) * (value == value)


class BinSums(Struct):
    """Some rows to add to the sums of some columns. Bin 0 of all holds every row, with the range of the target."""

    matrix: Matrix
    bins: Shorts
    targets: Floats  # by row, like the weights: numbers, or classes
    weights: Floats
    is_regression: bool
    centre: float
    rows: Longs
    columns: Longs
    shifts: Longs  # for each of those columns; −1 if its bins are its codes, from 1
    starts: Longs  # and where they start
    width: int
    sums: Floats


@inline
def _add(binned: BinSums, index: int, value: float, target: float, weight: float) -> None:
    sums = tail(binned.sums, index * binned.width)
    sums[MINUS_LOW], sums[HIGH] = max(sums[MINUS_LOW], -value), max(sums[HIGH], value)
    sums[COUNT], sums[WEIGHT] = sums[COUNT] + 1, sums[WEIGHT] + weight
    sums[SQUARED_WEIGHTS] += weight * weight
    if binned.is_regression:
        amount = weight * (target - binned.centre)
        sums[AMOUNTS], sums[ABSOLUTE] = sums[AMOUNTS] + amount, sums[ABSOLUTE] + abs(amount)
        sums[SQUARES] += amount * (target - binned.centre)
    else:
        sums[AMOUNTS + int(target)] += weight


@kernel
def add_rows(binned: BinSums) -> None:
    matrix, rows = binned.matrix, binned.rows
    for i in range(size(rows)):
        row, ahead = rows[i], rows[min(i + AHEAD, size(rows) - 1)]
        target, weight = binned.targets[row], binned.weights[row]
        prefetch(binned.bins, ahead * matrix.n_columns)
        _add(binned, 0, target, target, weight)
        for index in range(size(binned.columns)):
            column = binned.columns[index]
            prefetch_value(matrix, ahead, column)
            value = dense_value_at(matrix, row, column)
            if binned.shifts[index] >= 0:
                own = (binned.bins[row * matrix.n_columns + column] - 1 >> binned.shifts[index]) + 1
            else:
                own = int(value) + 1 if value == value else 0
            _add(binned, binned.starts[index] + own, value if own else 0.0, target, weight)


class Cuts(Struct):
    """Each array has a row for each kind of sum, `stride` long."""

    node: Node
    stride: int
    before: Floats  # all that goes left of each bin
    inside: Floats
    gains: Floats  # of the cut after each bin
    bounds: Floats  # on any cut inside it


@kernel
def score_sums(node: Node, weight: float, squared_deviations: float) -> None:
    """Given its segments and their totals."""
    score_totals(node, weight, squared_deviations)
    node.tolerance = TIE * max(node.loss, 0.0)


@kernel
def score_cuts(cuts: Cuts) -> None:
    node, stride, is_regression = cuts.node, cuts.stride, cuts.node.criterion == SQUARED_ERROR
    for i in range(0, stride, LANES):
        before, inside = tail(cuts.before, i), tail(cuts.inside, i)
        start_weight, weight = load(before, WEIGHT * stride, LANES), load(inside, WEIGHT * stride, LANES)
        stop_weight = start_weight + weight
        stop_count = load(before, COUNT * stride, LANES) + load(inside, COUNT * stride, LANES)
        start_terms = left_terms = right_terms = slot_bounds = full(0.0, LANES)
        for segment in range(node.n_segments):
            slot = node.segment_slots[segment]
            earlier = load(before, (AMOUNTS + slot) * stride, LANES)
            amount = load(inside, (AMOUNTS + slot) * stride, LANES)
            rise = (load(inside, ABSOLUTE * stride, LANES) + amount) * 0.5 if is_regression else amount
            total = node.slots[slot].total
            start_terms += term(node.criterion, earlier)
            left_terms += term(node.criterion, earlier + amount)
            right_terms += term(node.criterion, total - (earlier + amount))
            slot_bounds += slot_bound(node, total, earlier, rise, rise - amount, start_weight, stop_weight)
        left, right = side_scores(node, left_terms, right_terms, stop_weight)
        store(cuts.gains, i, gain_if_allowed(node, left + right, stop_weight, stop_count, stop_count < node.count))
        outside = side_scores(node, start_terms, right_terms, start_weight)[0] + right
        squares = load(inside, SQUARES * stride, LANES) if is_regression else weight
        store(cuts.bounds, i, maximum(bin_bound(node, slot_bounds, outside, squares, start_weight, stop_weight), 0.0))


@kernel
def order_summed(workspace: Workspace, count: int) -> float:
    """Give the tallied categories of the first lane their places, and return the trust in them."""
    return order_counted(workspace, 0, count, workspace.problem.category_penalty)[0]


@kernel
def list_columns(workspace: Workspace, tree_seed: int, seed: int) -> None:
    """Leave in `swaps` the columns as a node would draw them."""
    order_columns(workspace, tree_seed)
    turn = turn_of(workspace, seed)
    for drawn in range(size(workspace.swaps)):
        workspace.swaps[drawn] = draw_column(workspace, seed, drawn, turn)


@kernel
def child_seed(seed: int, branch: int) -> int:
    return derive(seed, branch)


class Draws(Struct):
    counts: Floats  # first how often each row is expected to be drawn, and then how often it is


@kernel
def draw_counts(draws: Draws, seed: int, first_row: int) -> None:
    """A Poisson count for each row, which depends on its number and on no other row."""
    last_rate, limits = -1.0, full(0.0, LANES)  # the chances of at most 0, 1, 2, ... draws
    for i in range(size(draws.counts)):
        rate, share = draws.counts[i], draw_share(~seed, first_row + i)
        if rate == last_rate and share < lane(limits, LANES - 1):  # the usual case, with no branch to mispredict
            draws.counts[i] = add_lanes(where(limits <= share, full(1.0, LANES), 0.0))
        elif rate > _MOST_INVERTED:  # the normal curve, by Box and Muller
            angle = 2 * np.pi * draw_share(derive(seed, -3), first_row + i)
            draws.counts[i] = max(np.rint(rate + math.sqrt(-2 * rate * math.log1p(-share)) * math.cos(angle)), 0.0)
        else:
            last_rate, count, draws.counts[i] = rate, 0, 0.0
            chance = limit = math.exp(-rate)
            while count < LANES or (limit <= share and chance > 0):
                limits = where(lane_numbers(LANES) == count, limit, limits)
                draws.counts[i], count = draws.counts[i] + (limit <= share), count + 1
                chance *= rate / count
                limit += chance
