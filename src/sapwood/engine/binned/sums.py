"""Sum rows in bins of their values. The sums of a bin are one row of numbers, and those of different rows add up."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.simd import prefetch
from sapwood.engine.compiler.structs import Floats, Longs, Shorts, Struct, size, tail
from sapwood.engine.inputs.matrix import Matrix, count_below, dense_value_at, matrix_struct, prefetch_value
from sapwood.engine.node.state import AHEAD

# These index a bin's sums. `MINUS_LOW` and `HIGH` give the range of its values, and combine by their maximum.
# From `AMOUNTS` on lie the classes' weights, or the weighted sums of the centred target, its magnitude and its square.
MINUS_LOW, HIGH, COUNT, WEIGHT, SQUARED_WEIGHTS, AMOUNTS = range(6)
ABSOLUTE, SQUARES = AMOUNTS + 1, AMOUNTS + 2
# A value's bin is 1 more than the edges below it, and 0 if it is missing. Sums may join 2, 4, 8 or 16 neighbours.
# Narrower bins bound the cuts inside them more tightly, but make more sums to send between machines.
N_EDGES, MOST_SHIFT = 2**12, 4

Sums = NDArray[np.float64]  # of a bin, or bins × those


def empty_sums(n_bins: int, width: int) -> Sums:
    """Return the sums of bins that hold no rows."""
    sums = np.zeros((n_bins, width))
    sums[:, :COUNT] = -np.inf
    return sums


def add_sums(first: Sums, *others: Sums) -> Sums:
    """Return the sums that several sets of rows have together, bin by bin."""
    total = first.copy()
    for other in others:
        total[:, COUNT:] += other[:, COUNT:]
        np.maximum(total[:, :COUNT], other[:, :COUNT], out=total[:, :COUNT])
    return total


class _Binning(Struct):
    """This struct holds what `_bin_rows` reads and writes."""

    matrix: Matrix
    edges: Floats  # columns × `N_EDGES`, ascending
    bins: Shorts  # rows × columns


@kernel
def _bin_rows(binning: _Binning) -> None:
    """Write the bin of every value, by a binary search of its column's edges."""
    matrix = binning.matrix
    for row in range(matrix.n_rows):
        for column in range(matrix.n_columns):
            value = dense_value_at(matrix, row, column)
            below = count_below(tail(binning.edges, column * N_EDGES), N_EDGES, value)
            binning.bins[row * matrix.n_columns + column] = (below + 1) * (value == value)


def bin_rows(matrix: NDArray[Any], edges: NDArray[np.float64]) -> NDArray[np.int16]:
    """Return the bin of every value, row by row, given columns × `N_EDGES` of ascending edges."""
    binning = _Binning(matrix=matrix_struct(matrix), edges=edges.copy(), bins=np.empty(matrix.size, np.int16))
    _bin_rows(binning)
    return binning.bins


class _Adding(Struct):
    """This struct names the rows to add to the sums of some columns.

    Row 0 of `sums` takes every row, with the range of the target.
    """

    matrix: Matrix
    bins: Shorts
    targets: Floats  # by row: numbers, or classes
    weights: Floats  # by row
    is_regression: bool
    centre: float
    rows: Longs
    columns: Longs
    shifts: Longs  # for each of `columns`: 2**shift neighbouring bins are joined; −1 if its bins are its codes, from 1
    starts: Longs  # for each of `columns`: where its bins start in `sums`
    width: int
    sums: Floats


@inline
def _add(adding: _Adding, index: int, value: float, target: float, weight: float) -> None:
    """Add one row to the sums of one bin."""
    sums = tail(adding.sums, index * adding.width)
    sums[MINUS_LOW], sums[HIGH] = max(sums[MINUS_LOW], -value), max(sums[HIGH], value)
    sums[COUNT], sums[WEIGHT] = sums[COUNT] + 1, sums[WEIGHT] + weight
    sums[SQUARED_WEIGHTS] += weight * weight
    if adding.is_regression:
        amount = weight * (target - adding.centre)
        sums[AMOUNTS], sums[ABSOLUTE] = sums[AMOUNTS] + amount, sums[ABSOLUTE] + abs(amount)
        sums[SQUARES] += amount * (target - adding.centre)
    else:
        sums[AMOUNTS + int(target)] += weight


@kernel
def _add_rows(adding: _Adding) -> None:
    """Add each of the rows to the node's total, and to its bin in each of the columns."""
    matrix, rows = adding.matrix, adding.rows
    for i in range(size(rows)):
        row, ahead = rows[i], rows[min(i + AHEAD, size(rows) - 1)]
        target, weight = adding.targets[row], adding.weights[row]
        prefetch(adding.bins, ahead * matrix.n_columns)
        _add(adding, 0, target, target, weight)
        for index in range(size(adding.columns)):
            column = adding.columns[index]
            prefetch_value(matrix, ahead, column)
            value = dense_value_at(matrix, row, column)
            if adding.shifts[index] >= 0:
                own = (adding.bins[row * matrix.n_columns + column] - 1 >> adding.shifts[index]) + 1
            else:
                own = int(value) + 1 if value == value else 0
            _add(adding, adding.starts[index] + own, value if own else 0.0, target, weight)


class Adder:
    """An adder sums any of a table's rows into bins. `bins` is from `bin_rows`, and codes need none."""

    def __init__(self, matrix: NDArray[Any], targets: NDArray[Any], is_regression: bool, bins: Any = None) -> None:
        """Wrap the table and its targets for the kernel."""
        self._adding = _Adding(
            matrix=matrix_struct(matrix), targets=targets.astype(np.float64), is_regression=is_regression
        )
        if bins is not None:
            self._adding.bins = bins

    def add(self, sums: Sums, rows: Any, weights: Any, centre: float, columns: list[tuple[int, int, int]]) -> None:
        """Add some rows to `sums`, with numbers taken about `centre`. `weights` has one for every row of the table.

        Each of `columns` is a column, its shift or else −1 if its codes are its bins, and where its bins start.
        """
        adding = self._adding
        adding.sums, adding.width, adding.rows, adding.weights = sums, sums.shape[1], rows, weights
        adding.centre = centre
        adding.columns, adding.shifts, adding.starts = np.array(columns, np.int64).reshape(-1, 3).T.copy()
        _add_rows(adding)
