"""Let kernels read an encoded table with no copy: float32 or float64 in either order, or sparse by rows."""

from typing import Any

import numpy as np

from sapwood.engine.compiler.kernels import inline, routine
from sapwood.engine.compiler.simd import prefetch, where
from sapwood.engine.compiler.structs import Floats, Ints, Longs, Singles, Struct, tail


class Matrix(Struct):
    """A matrix points at a table's values, which lie in `singles` if it `is_single` and otherwise in `doubles`."""

    singles: Singles
    doubles: Floats
    is_single: bool
    n_rows: int
    n_columns: int
    row_step: int  # in items, not bytes
    column_step: int
    is_sparse: bool  # then `doubles` holds the values that are not zero
    starts: Longs  # if sparse: where each row starts in `doubles`, as in CSR
    columns: Ints  # if sparse: the column of each stored value, ascending within a row unless it `is_loose`
    is_loose: bool  # only in predicting. Values that a row stores for one column then add up


def matrix_struct(values: Any) -> Matrix:
    """Wrap a contiguous array, or `SparseRows`, for the kernels."""
    n_rows, n_columns = values.shape
    matrix = Matrix(n_rows=n_rows, n_columns=n_columns)
    if not isinstance(values, np.ndarray):
        matrix.doubles, matrix.starts = values.values, values.starts
        matrix.columns, matrix.is_sparse = values.columns, True
        matrix.is_loose = values.is_loose
        return matrix
    matrix.row_step, matrix.column_step = (n_columns, 1) if values.flags.c_contiguous else (1, n_rows)
    if values.dtype == np.float32:
        matrix.singles, matrix.is_single = values, True
    else:
        matrix.doubles = values
    return matrix


@inline
def count_below(keys: Any, count: int, value: Any) -> int:
    """Count the sorted `keys[:count]` that are below a value, by a binary search with no branch on the keys."""
    at = 0
    while count > 1:
        half = count >> 1
        at, count = where(keys[at + half] < value, at + half, at), count - half
    return at + (count > 0 and keys[at] < value)


@routine
def index_of(matrix: Matrix, row: int, column: int) -> int:
    """Return where a sparse matrix keeps a value, or −1 for a zero."""
    start, stop = matrix.starts[row], matrix.starts[row + 1]
    at = start + count_below(tail(matrix.columns, start), stop - start, column)
    return at if at < stop and matrix.columns[at] == column else -1


@routine
def _stored_value(matrix: Matrix, row: int, column: int) -> float:
    """Return one value of a sparse matrix."""
    if not matrix.is_loose:
        at = index_of(matrix, row, column)
        return matrix.doubles[at] if at >= 0 else 0.0
    value = 0.0
    for at in range(matrix.starts[row], matrix.starts[row + 1]):
        value += where(matrix.columns[at] == column, matrix.doubles[at], 0.0)
    return value


@inline
def dense_value_at(matrix: Matrix, row: int, column: int) -> float:
    """Return one value of a dense matrix."""
    at = row * matrix.row_step + column * matrix.column_step
    return matrix.singles[at] if matrix.is_single else matrix.doubles[at]


@inline
def value_at(matrix: Matrix, row: int, column: int) -> float:
    """Return one value of a dense or sparse matrix."""
    return _stored_value(matrix, row, column) if matrix.is_sparse else dense_value_at(matrix, row, column)


@inline
def prefetch_value(matrix: Matrix, row: int, column: int) -> None:
    """Start to bring one value of a dense matrix into the cache. Any row is safe."""
    at = row * matrix.row_step + column * matrix.column_step
    if matrix.is_single:
        prefetch(matrix.singles, at)
    else:
        prefetch(matrix.doubles, at)
