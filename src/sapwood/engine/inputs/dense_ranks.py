"""Rank a dense table, a block of columns at a time, each in the way that suits its values."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import kernel
from sapwood.engine.compiler.simd import WIDEST, bit_length
from sapwood.engine.inputs.counted_ranks import count_block, measure
from sapwood.engine.inputs.matrix import Matrix
from sapwood.engine.inputs.ranks import AHEAD, COLUMN, TILE, RankStruct, RunAll, Scratch
from sapwood.engine.inputs.sorted_ranks import make_items, make_table, rank_items
from sapwood.engine.inputs.sorting import make_sorter

# A block of columns has about this many values. Larger ones need fewer calls, but more scratch, and share out worse.
_VALUES_A_TASK = 2**17


def _blocks(indices: NDArray[np.int64], step: int) -> list[NDArray[np.int64]]:
    """Cut some columns' indices into blocks of `step`."""
    return [indices[first : first + step] for first in range(0, len(indices), step)]


def _count_together(n_columns: int) -> int:
    """Return the fewest columns in a block that is counted. That is so quick that reading the rows takes longer."""
    return min(max(n_columns // 16, 4), 64)


def rank_dense(matrix: Matrix, is_nominal: NDArray[np.bool_], run_all: RunAll) -> RankStruct:
    """Rank every column."""
    n_rows, n_columns = matrix.n_rows, len(is_nominal)
    columns = np.zeros(n_columns, COLUMN)
    columns["is_nominal"] = is_nominal
    ranks, step = RankStruct(matrix=matrix, columns=columns, n_columns=n_columns), max(1, _VALUES_A_TASK // n_rows)
    run_all(
        lambda block: measure(ranks, block[0], block[-1] + 1),
        _blocks(np.arange(n_columns), max(step, 8, _count_together(n_columns))),
    )
    spans = columns["span"]
    _lay_out(ranks)
    ranks.packed = np.zeros(n_rows * ranks.row_bytes + WIDEST, np.uint8)
    sorted_, counted, scratches = (spans == 0).nonzero()[0], spans.nonzero()[0], dict[int, Scratch]()
    n_counted = max(step, _count_together(len(counted)))

    def rank_block(block: NDArray[np.int64]) -> None:
        """Rank a block of columns that are all counted or all sorted, in the calling thread's scratch space."""
        if (thread := threading.get_ident()) not in scratches:  # fresh memory costs as much as sorting it
            scratches[thread] = own = Scratch(ranks=np.empty(n_rows * min(n_counted, len(counted) or 1), np.int32))
            if width := min(step, len(sorted_)):
                own.keys, own.items = np.empty((2, width * n_rows + AHEAD), np.int64)
                own.sorter, (own.is_cut, own.lengths) = make_sorter(n_rows), np.empty((2, width), np.int64)
                own.tied = np.empty(n_rows, np.int64)
                own.table = make_table(n_rows)
        (scratch := scratches[thread]).indices = block
        if spans[block[0]]:
            scratch.counts = np.zeros(sum(spans[block].tolist()) + len(block) + TILE, np.int32)
            return count_block(ranks, scratch)
        n_left = make_items(ranks, scratch)
        items, lengths = scratch.items[: n_left * n_rows].reshape(n_left, n_rows), scratch.lengths[:n_left].tolist()
        if min(lengths, default=n_rows) == n_rows:
            items.sort()  # one call, which matters to a small table
        else:
            for column_items, length in zip(items, lengths, strict=True):
                column_items[:length].sort()
        return rank_items(ranks, scratch)

    run_all(rank_block, _blocks(sorted_, step) + _blocks(counted, n_counted))
    ranks.has_missing = bool(columns["has_missing"].any())
    return ranks


def list_distinct(ranks: RankStruct, values: NDArray[Any], run_all: RunAll) -> None:
    """Fill in each ordered column's distinct values, for the searches that turn a value into a rank."""
    counts = ranks.columns["n_values"] * ~ranks.columns["is_nominal"]
    starts, distinct = np.cumsum(counts, dtype=np.int64) - counts, np.empty(counts.sum())

    def list_column(index: int) -> None:
        """Write one column's values."""
        distinct[starts[index] :][: counts[index]] = np.unique(values[:, index])[: counts[index]]

    run_all(list_column, range(len(counts)))
    ranks.distinct_starts, ranks.distinct = starts, distinct


@kernel
def _lay_out(ranks: RankStruct) -> None:
    """Give each column as many bytes of a row as its ranks could need, and write its `offset` and `mask`."""
    for index in range(ranks.n_columns):
        column, n_rows = ranks.columns[index], ranks.matrix.n_rows
        most = column.span if column.span and (column.span <= n_rows or column.is_nominal) else n_rows
        width = (bit_length(most) + 7) // 8
        column.offset, column.mask = ranks.row_bytes, min(1 << 8 * width, 2**31) - 1
        ranks.row_bytes += width
