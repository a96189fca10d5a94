"""Hash the rows of a matrix, so that equal rows are found without comparing them."""

from typing import Any

import numpy as np
from numpy import int64, uint64
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.simd import reinterpret
from sapwood.engine.compiler.structs import Ints, Longs, Struct, size
from sapwood.engine.inputs.matrix import Matrix, dense_value_at, matrix_struct
from sapwood.engine.inputs.random import derive

_MISSING = int(np.float64(np.nan).view(np.int64))  # one bit pattern for every NaN
_ROWS_A_BLOCK = 512  # enough for long reads down a column, and few enough that their hashes stay in the cache


class _Hashing(Struct):
    """A row's hash is the sum of a term for each column. Zeros add nothing, so sparse and dense rows agree."""

    matrix: Matrix
    factors: Longs  # by column: an odd number, or 0 to leave the column out
    starts: Longs  # where each column's `level_terms` start, and the last one's end; empty if no column has levels
    level_terms: Longs  # for each level of a column, and then for a blank
    hashes: Longs  # by row; 0 at first


@inline
def _term(state: _Hashing, value: float, column: int, has_levels: bool) -> int:
    """Return what one value adds to its row's hash.

    Whole numbers differ only in their high bits, so those are folded down before they are multiplied.
    """
    if has_levels:
        blank = state.starts[column + 1] - 1
        return state.level_terms[state.starts[column] + int(value) if value == value else blank] * state.factors[column]
    pattern = uint64(reinterpret(value + 0.0) if value == value else _MISSING)
    return int64((pattern ^ (pattern >> uint64(33))) * uint64(state.factors[column]))  # type: ignore[return-value]


@inline
def _add_column(state: _Hashing, column: int, start: int, stop: int) -> None:
    """Add one dense column's terms to the hashes of a stretch of rows."""
    matrix, hashes = state.matrix, state.hashes
    has_levels = size(state.starts) > 0 and state.starts[column + 1] > state.starts[column]
    for row in range(start, stop):
        hashes[row] += _term(state, float(dense_value_at(matrix, row, column)), column, has_levels)


@kernel
def _hash_matrix(state: _Hashing) -> None:
    """Read the matrix in the order in which it lies, and write each row's hash."""
    matrix, hashes = state.matrix, state.hashes
    by_column = matrix.column_step > 1 or size(state.starts) > 0
    for start in range(0, matrix.n_rows, _ROWS_A_BLOCK):
        stop = min(start + _ROWS_A_BLOCK, matrix.n_rows)
        for column in range(matrix.n_columns if by_column else 0):
            _add_column(state, column, start, stop)
        for row in range(start, stop):
            total = hashes[row]
            if matrix.is_sparse:
                for at in range(matrix.starts[row], matrix.starts[row + 1]):
                    total += _term(state, matrix.doubles[at], matrix.columns[at], False)
            elif not by_column:
                for column in range(matrix.n_columns):
                    total += _term(state, float(dense_value_at(matrix, row, column)), column, False)
            hashes[row] = derive(total, 0)


def hash_matrix(matrix: Any, factors: NDArray[np.uint64], level_terms: list[NDArray[np.uint64]]) -> NDArray[np.uint64]:
    """Hash each row of an encoded table.

    `factors` has an odd number for each column, or 0 to leave it out. `level_terms` is empty, or has for each column
    a term for each of its levels, if it has any, and then one for a blank.
    """
    hashes = np.zeros(len(matrix), np.uint64)
    state = _Hashing(matrix=matrix_struct(matrix), hashes=hashes.view(np.int64), factors=factors.view(np.int64))
    if level_terms:
        state.starts = np.cumsum([0, *map(len, level_terms)])
        state.level_terms = np.concatenate(level_terms).view(np.int64)
    _hash_matrix(state)
    return hashes


class _Numbering(Struct):
    """This struct holds the hash table that `_number` fills, and its results."""

    hashes: Longs
    table: Ints  # open addressing: 1 + the number of the hash that lies there, or 0 if none does
    numbers: Longs  # by row
    firsts: Longs  # by number: the first row that has it


@kernel
def _number(state: _Numbering) -> int:
    """Number the distinct hashes by linear probing, and return how many there are."""
    hashes, table, count = state.hashes, state.table, 0
    for row in range(size(hashes)):
        at = hashes[row] & size(table) - 1
        while table[at] and hashes[state.firsts[table[at] - 1]] != hashes[row]:
            at = at + 1 & size(table) - 1
        if not table[at]:
            state.firsts[count], count = row, count + 1
            table[at] = count
        state.numbers[row] = table[at] - 1
    return count


def number_hashes(hashes: NDArray[np.uint64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return each row's number and each number's first row, where hashes are numbered in order of appearance."""
    state = _Numbering(hashes=hashes.view(np.int64), table=np.zeros(2 << len(hashes).bit_length(), np.int32))
    state.numbers, state.firsts = np.empty((2, len(hashes)), np.int64)
    return state.numbers, state.firsts[: _number(state)]
