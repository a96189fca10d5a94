"""Rank the columns of whole numbers that lie close together, by counting each value."""

from typing import Any

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.simd import where
from sapwood.engine.compiler.structs import Ints, size, tail
from sapwood.engine.inputs.matrix import dense_value_at
from sapwood.engine.inputs.ranks import TILE, RankStruct, Scratch, pack


@kernel
def measure(ranks: RankStruct, first: int, stop: int) -> None:
    """Write the range of each of a stretch of columns, and a `span` for those that can be ranked by counting."""
    matrix = ranks.matrix
    for index in range(first, stop):
        column = ranks.columns[index]
        column.lowest, column.highest = where(column.is_nominal, 0.0, np.inf), -np.inf
    for start in range(0, matrix.n_rows, TILE):
        for index in range(first, stop):
            column = ranks.columns[index]
            lowest, highest, has_fraction = column.lowest, column.highest, False
            for row in range(start, min(start + TILE, matrix.n_rows) if highest < np.inf else 0):
                value = dense_value_at(matrix, row, index)
                has_fraction |= abs(value - np.floor(value)) > 0
                lowest, highest = where(value < lowest, value, lowest), where(value > highest, value, highest)
            column.lowest, column.highest = lowest, where(has_fraction, np.inf, highest)
    for index in range(first, stop):
        column = ranks.columns[index]
        if column.highest >= column.lowest and (
            column.is_nominal or column.highest - column.lowest < 2 * matrix.n_rows
        ):
            column.span = int(column.highest - column.lowest) + 1


@inline
def _count_values(values: Any, step: int, count: int, lowest: float, cells: Ints, counts: Ints, others: Ints) -> None:
    """Count some whole numbers that lie `step` apart, and write the cell of `counts` that each is counted in.

    Those like the first are counted at once. In a column that is mostly zeros, each would wait for the last.
    """
    for i in range(count):
        value = np.float64(values[i * step])
        cells[i] = int(where(value == value, value - lowest + 1, 0.0))
    first, n_others = cells[0], 0
    for i in range(count):
        others[n_others] = cell = cells[i]
        n_others += cell != first
    counts[first] += count - n_others
    for i in range(n_others):
        counts[others[i]] += 1


@inline
def _counts_to_ranks(column: Any, counts: Ints) -> None:
    """Replace each value's count by its rank, and complete the column's record."""
    column.has_missing = counts[0] > 0
    rank = most = 0
    for cell in range(column.span + 1):
        rank += (cell > 0) & ((counts[cell] > 0) | column.is_nominal)
        if counts[cell] > most:
            most, column.commonest = counts[cell], rank
        counts[cell] = rank
    column.n_values, column.n_commonest = rank, most


@kernel
def count_block(ranks: RankStruct, scratch: Scratch) -> None:
    """Rank a block's columns by counting each value, and pack their ranks. The counts must start at 0."""
    matrix, n_rows, indices = ranks.matrix, ranks.matrix.n_rows, scratch.indices
    others = tail(scratch.counts, size(scratch.counts) - TILE)
    for start in range(0, n_rows, TILE):
        counts, count = scratch.counts, min(TILE, n_rows - start)
        for position in range(size(indices)):
            column, cells = ranks.columns[indices[position]], tail(scratch.ranks, position * n_rows + start)
            at = start * matrix.row_step + indices[position] * matrix.column_step
            if matrix.is_single:
                _count_values(tail(matrix.singles, at), matrix.row_step, count, column.lowest, cells, counts, others)
            else:
                _count_values(tail(matrix.doubles, at), matrix.row_step, count, column.lowest, cells, counts, others)
            counts = tail(counts, column.span + 1)
    for start in range(0, n_rows, TILE):
        counts, stop = scratch.counts, min(start + TILE, n_rows)
        for position in range(size(indices)):
            column, own = ranks.columns[indices[position]], tail(scratch.ranks, position * n_rows)
            if not start:
                _counts_to_ranks(column, counts)
            for row in range(start, stop if column.n_values < column.span else start):  # with no gaps, cells are ranks
                own[row] = counts[own[row]]
            pack(ranks, column, own, start, stop)
            counts = tail(counts, column.span + 1)
