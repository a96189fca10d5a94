"""Draw a node's columns and a tree's rows where no one machine holds the rows."""

import math

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import kernel
from sapwood.engine.compiler.simd import add_lanes, full, lane, lane_numbers, where
from sapwood.engine.compiler.structs import Floats, Struct, size
from sapwood.engine.grow.limits import Limits
from sapwood.engine.inputs.random import derive, draw_share
from sapwood.engine.node.state import LANES, ColumnDraw
from sapwood.engine.split.columns import draw_column, order_columns, turn_of

_MOST_INVERTED = 500.0  # the highest rate that is drawn exactly: exp(−rate) underflows not far above this


@kernel
def _list_columns(columns: ColumnDraw, tree_seed: int, seed: int) -> None:
    """Leave in `swaps` the columns as a node would draw them."""
    order_columns(columns, tree_seed)
    turn = turn_of(columns, seed)
    for drawn in range(columns.n_columns):
        columns.swaps[drawn] = draw_column(columns, seed, drawn, turn)


def draw_columns(n_columns: int, limits: Limits, tree_seed: int, node_seed: int) -> list[int]:
    """List all columns in the order in which a node of a local tree with the same seeds would draw them."""
    columns = ColumnDraw(n_columns=n_columns, max_columns=limits.max_columns, shuffles=limits.shuffle_columns)
    columns.order, columns.swaps = np.zeros((2, n_columns), np.int32)
    _list_columns(columns, tree_seed, node_seed)
    return columns.swaps.tolist()


@kernel
def child_seed(seed: int, branch: int) -> int:
    """Return the seed of a node's child."""
    return derive(seed, branch)


class _Draws(Struct):
    """This struct carries the rows' rates into `_draw_counts`, and their counts out."""

    counts: Floats  # first how often each row is expected to be drawn, and then how often it is


@kernel
def _draw_counts(draws: _Draws, seed: int, first_row: int) -> None:
    """Replace each row's rate by a Poisson count, which depends on the row's number and on no other row.

    This is the Poisson bootstrap of online bagging (Oza and Russell, 2001). A count comes from inverting the cumulative
    distribution, whose first values are kept in a vector while the rate stays the same.
    """
    last_rate, limits = -1.0, full(0.0, LANES)  # the chances of at most 0, 1, 2, ... draws
    for i in range(size(draws.counts)):
        rate, share = draws.counts[i], draw_share(~seed, first_row + i)
        if rate == last_rate and share < lane(limits, LANES - 1):  # the usual case, with no branch to mispredict
            draws.counts[i] = add_lanes(where(limits <= share, full(1.0, LANES), 0.0))
        elif rate > _MOST_INVERTED:  # the normal approximation, by the Box–Muller transform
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


def draw_counts(rates: NDArray[np.float64], seed: int, first_row: int) -> NDArray[np.float64]:
    """Draw a Poisson count for each of the rows from `first_row` on, given how often each is expected."""
    draws = _Draws(counts=rates.copy())
    _draw_counts(draws, seed, first_row)
    return draws.counts
