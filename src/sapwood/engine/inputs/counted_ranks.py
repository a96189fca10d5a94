"""Rank the columns of whole numbers that lie close together, by counting each value.

A value's *cell* is its distance from its column's lowest, from 1, or 0 if it is missing. Cells are packed first, and
are the ranks unless the column has gaps. A wide table in row order is read *across*, many columns at a time.
"""

from typing import Any

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.simd import first_bit, int32_at, where
from sapwood.engine.compiler.structs import Floats, Ints, size, tail
from sapwood.engine.inputs.matrix import Matrix, dense_value_at, prefetch_value
from sapwood.engine.inputs.ranks import BYTES_COMPARED, TILE, RankStruct, Scratch, differing_bytes, pack

FEWEST_ACROSS = 16  # columns: fewer would not fill the vectors
_ROWS_AHEAD = 4


@inline
def _is_fraction(value: float) -> bool:
    """Say whether a value is known, finite and not whole."""
    return bool(abs(value - np.floor(value)) > 0)


@inline
def _fetch_ahead(matrix: Matrix, row: int, first: int, count: int) -> None:
    """Start to bring a later row's part of some columns into the cache. The processor does not foresee the jump."""
    for at in range(first, first + count, 16 if matrix.is_single else 8):
        prefetch_value(matrix, row + _ROWS_AHEAD, at)


@inline
def _measure_row(values: Any, count: int, lows: Floats, highs: Floats) -> None:
    """Widen some neighbouring columns' ranges by one row's values."""
    for i in range(count):
        value, lowest, highest = np.float64(values[i]), lows[i], highs[i]
        lows[i] = np.fmin(lowest, value)
        highs[i] = where(_is_fraction(value), np.inf, where(value > highest, value, highest))


@kernel
def measure(ranks: RankStruct, scratch: Scratch, first: int, stop: int) -> None:
    """Write the range of each of a stretch of columns, and a `span` for those that can be ranked by counting."""
    matrix, lows, highs, count = ranks.matrix, tail(scratch.lows, first), tail(scratch.highs, first), stop - first
    for start in range(0, matrix.n_rows, TILE):
        end, n_whole = min(start + TILE, matrix.n_rows), 0
        for i in range(count):
            n_whole += highs[i] < np.inf
        is_across = matrix.column_step == 1 and n_whole >= max(FEWEST_ACROSS, count >> 2)
        for row in range(start, end if is_across else start):
            _fetch_ahead(matrix, row, first, count)
            if matrix.is_single:
                _measure_row(tail(matrix.singles, row * matrix.row_step + first), count, lows, highs)
            else:
                _measure_row(tail(matrix.doubles, row * matrix.row_step + first), count, lows, highs)
        for i in range(0 if is_across else count):
            lowest, highest, has_fraction = lows[i], highs[i], False
            for row in range(start, end if highest < np.inf else 0):
                value = dense_value_at(matrix, row, first + i)
                has_fraction |= _is_fraction(value)
                lowest, highest = where(value < lowest, value, lowest), where(value > highest, value, highest)
            lows[i], highs[i] = lowest, where(has_fraction, np.inf, highest)
    for i in range(count):
        column = ranks.columns[first + i]
        if highs[i] >= lows[i] and (column.is_nominal or highs[i] - lows[i] < 2 * matrix.n_rows):
            column.span = int(highs[i] - lows[i]) + 1


@inline
def _cell_of(value: float, lowest: float) -> Any:
    """Return a value's cell."""
    return np.int32(where(value == value, value - lowest + 1, 0.0))


@inline
def _count_down(values: Any, step: int, count: int, lowest: float, cells: Ints, counts: Ints) -> None:
    """Write the cells of some values that lie `step` apart, and count them.

    Those like the first are counted at once. In a column that is mostly zeros, each would wait for the last.
    """
    for i in range(count):
        cells[i] = _cell_of(np.float64(values[i * step]), lowest)
    first, others, n_others = cells[0], tail(cells, TILE), 0
    for i in range(count):
        others[n_others] = cell = cells[i]
        n_others += cell != first
    counts[first] += count - n_others
    for i in range(n_others):
        counts[others[i]] += 1


@kernel
def count_down(ranks: RankStruct, scratch: Scratch) -> None:
    """Pack and count the cells of a block's columns, a tile of each in turn. The counts must start at 0."""
    matrix, cells = ranks.matrix, scratch.cells
    for start in range(0, matrix.n_rows, TILE):
        count = min(TILE, matrix.n_rows - start)
        for position in range(size(scratch.indices)):
            index, counts = scratch.indices[position], tail(scratch.counts, scratch.starts[position])
            at, lowest = start * matrix.row_step + index * matrix.column_step, scratch.lows[index]
            if matrix.is_single:
                _count_down(tail(matrix.singles, at), matrix.row_step, count, lowest, cells, counts)
            else:
                _count_down(tail(matrix.doubles, at), matrix.row_step, count, lowest, cells, counts)
            pack(ranks, ranks.columns[index], cells, start, count)


@inline
def _pack_row(values: Any, count: int, lows: Floats, packed: Any) -> None:
    """Write the cells of some neighbouring columns in one row."""
    for i in range(count):
        packed[i] = _cell_of(np.float64(values[i]), lows[i])


@kernel
def count_across(ranks: RankStruct, scratch: Scratch) -> None:
    """Do as `count_down`, for neighbouring columns of a byte each. Cells like the first row's are counted at once."""
    matrix, first, count = ranks.matrix, scratch.indices[0], size(scratch.indices)
    top, lows, counts = tail(ranks.packed, ranks.columns[first].offset), tail(scratch.lows, first), scratch.counts
    for row in range(matrix.n_rows):
        packed = tail(top, row * ranks.row_bytes)
        _fetch_ahead(matrix, row, first, count)
        if matrix.is_single:
            _pack_row(tail(matrix.singles, row * matrix.row_step + first), count, lows, packed)
        else:
            _pack_row(tail(matrix.doubles, row * matrix.row_step + first), count, lows, packed)
    for row in range(matrix.n_rows):
        packed = tail(top, row * ranks.row_bytes)
        for start in range(0, count, BYTES_COMPARED):
            others = differing_bytes(packed, top, start, count)
            while others:
                i, others = start + first_bit(others), others & others - 1
                counts[scratch.starts[i] + packed[i]] += 1
    for i in range(count):
        n_others = 0
        for at in range(scratch.starts[i], scratch.starts[i + 1]):
            n_others += counts[at]
        counts[scratch.starts[i] + top[i]] = matrix.n_rows - n_others


@inline
def _counts_to_ranks(column: Any, counts: Ints) -> None:
    """Replace each cell's count by its rank, and complete the column's record."""
    column.has_missing = counts[0] > 0
    rank = most = 0
    for cell in range(column.span + 1):
        rank += (cell > 0) & ((counts[cell] > 0) | column.is_nominal)
        if counts[cell] > most:
            most, column.commonest = counts[cell], rank
        counts[cell] = rank
    column.n_values, column.n_commonest = rank, most


@kernel
def close_gaps(ranks: RankStruct, scratch: Scratch) -> None:
    """Complete the records of a block's counted columns, and turn their cells into ranks."""
    n_rows, own = ranks.matrix.n_rows, scratch.cells
    for start in range(0, n_rows, TILE):
        count = min(TILE, n_rows - start)
        for position in range(size(scratch.indices)):
            column, counts = ranks.columns[scratch.indices[position]], tail(scratch.counts, scratch.starts[position])
            if not start:
                _counts_to_ranks(column, counts)
            if column.n_values < column.span:
                packed, row_bytes, mask = tail(ranks.packed, column.offset), ranks.row_bytes, column.mask
                for i in range(count):
                    own[i] = counts[int32_at(packed, (start + i) * row_bytes) & mask]
                pack(ranks, column, own, start, count)
