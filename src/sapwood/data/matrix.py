"""The matrix that the engine reads is an array, or the rows of a large sparse matrix."""

import sys
from typing import Any

import numpy as np

Matrix = Any
"""`SparseRows`, or rows by columns of float32 or float64: aligned, native-endian, contiguous, NaN where missing."""

_FEW_CELLS = 2**22
_SHORT_ROW = 64  # values: so few are as quick to look through as to search
_DENSE_SHARE = 0.1  # from here on an array takes about as much memory, and is faster


class SparseRows:
    """These rows have float64 values. Unless they are *loose*, their columns are sorted, with no repeats or zeros."""

    def __init__(self, rows: Any, is_loose: bool = False) -> None:
        self._rows, self.shape, self.is_loose = rows, rows.shape, is_loose
        self.values = np.require(rows.data, np.float64, ["C", "A"])
        self.starts, self.columns = rows.indptr.astype(np.int64), np.require(rows.indices, np.int32, ["C", "A"])
        self.size = rows.nnz + sum(rows.shape)  # a measure of the work, as an array's is

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> SparseRows:
        return SparseRows(self._rows[rows], self.is_loose)

    def dense(self) -> Any:
        return self._rows.astype(np.float64, copy=False).toarray()


def values_at(matrix: Matrix, rows: Any, columns: Any) -> Any:
    """Return each of these rows' value in one column, or in a column of its own, as float64."""
    if not isinstance(matrix, SparseRows):
        return matrix[rows, columns].astype(np.float64)
    return matrix._rows[rows, np.broadcast_to(columns, len(rows))].astype(np.float64) if len(rows) else np.empty(0)


def read_sparse(X: Any, may_be_loose: bool = False) -> Any:
    """Return a sparse matrix as `SparseRows`, or as an array if that costs little, and anything else as it is.

    Text vectorisers leave rows unsorted, and sorting them can take longer than predicting them.
    """
    if not ((sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(X)):
        return X
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        return X.toarray()  # to be refused as an array is
    rows = sparse.csr_array(X)  # which may share the arrays of X
    rows.check_format(full_check=True)
    n_cells = rows.shape[0] * rows.shape[1]
    if n_cells <= _FEW_CELLS or rows.nnz >= _DENSE_SHARE * n_cells:
        return rows.toarray()
    is_short = rows.nnz <= _SHORT_ROW * rows.shape[0] and rows.dtype.kind != "b"  # booleans do not add up
    is_loose = may_be_loose and is_short and not rows.has_canonical_format
    if not (is_loose or (rows.has_canonical_format and np.count_nonzero(rows.data != 0) == rows.nnz)):
        rows = rows.copy()
        rows.sum_duplicates()
        rows.eliminate_zeros()
    if rows.dtype.kind in "iu" and max(-int(rows.data.min(initial=0)), rows.data.max(initial=0)) >= 2**53:
        raise ValueError("X holds integers so large that float64 would merge some of them. Convert or rescale them.")
    if (blank := np.isnan(rows.data)).any():
        at = blank.argmax()
        raise ValueError(
            f"Input X contains NaN in row {rows.indptr.searchsorted(at, 'right') - 1}, column {rows.indices[at]}, and "
            "a large sparse matrix cannot have missing values. Fill them in, or pass X.toarray()."
        )
    return SparseRows(rows, is_loose)
