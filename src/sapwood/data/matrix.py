"""The matrix that the engine reads is an array, or the rows of a large sparse matrix."""

import sys
from typing import Any

import numpy as np

Matrix = Any
"""`SparseRows`, or rows by columns of float32 or float64: aligned, native-endian, contiguous, NaN where missing."""

_FEW_CELLS = 2**22
_DENSE_SHARE = 0.1  # from here on an array takes about as much memory, and is faster


class SparseRows:
    """Rows with sorted columns, float64 values, and neither repeats nor stored zeros."""

    def __init__(self, rows: Any) -> None:
        self._rows, self.shape = rows, rows.shape
        self.values = np.require(rows.data, np.float64, ["C", "A"])
        self.starts, self.columns = rows.indptr.astype(np.int64), np.require(rows.indices, np.int32, ["C", "A"])
        self.size = rows.nnz + sum(rows.shape)  # a measure of the work, as an array's is

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> SparseRows:
        return SparseRows(self._rows[rows])

    def dense(self) -> Any:
        return self._rows.astype(np.float64, copy=False).toarray()


def read_sparse(X: Any) -> Any:
    """A sparse matrix as `SparseRows`, or as an array if that costs little. Anything else is returned as it is."""
    if not ((sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(X)):
        return X
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        return X.toarray()  # to be refused as an array is
    rows = sparse.csr_array(X)  # which may share the arrays of X
    rows.check_format(full_check=True)
    n_cells = rows.shape[0] * rows.shape[1]
    if n_cells <= _FEW_CELLS or rows.nnz >= _DENSE_SHARE * n_cells:
        return rows.toarray()
    if not (rows.has_canonical_format and np.count_nonzero(rows.data != 0) == rows.nnz):
        rows = rows.copy()
        rows.sum_duplicates()
        rows.eliminate_zeros()
    if rows.dtype.kind in "iu" and (abs(rows.data.astype(np.float64)) >= 2**53).any():
        raise ValueError("X holds integers so large that float64 would merge some of them. Convert or rescale them.")
    if (blank := np.isnan(rows.data)).any():
        at = blank.argmax()
        raise ValueError(
            f"Input X contains NaN in row {rows.indptr.searchsorted(at, 'right') - 1}, column {rows.indices[at]}, and "
            "a large sparse matrix cannot have missing values. Fill them in, or pass X.toarray()."
        )
    return SparseRows(rows)
