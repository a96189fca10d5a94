"""Rank a dense table, a block of columns at a time, each in the way that suits its values."""

import operator
import threading
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import kernel
from sapwood.engine.compiler.simd import WIDEST, bit_length
from sapwood.engine.inputs.counted_ranks import FEWEST_ACROSS, close_gaps, count_across, count_down, measure
from sapwood.engine.inputs.matrix import Matrix
from sapwood.engine.inputs.ranks import COLUMN, TILE, RankStruct, RunAll, Scratch
from sapwood.engine.inputs.sorted_ranks import make_items, make_scratch, rank_items

# A block of columns has about this many values. Larger ones need fewer calls, but more scratch, and share out worse.
_VALUES_A_TASK = 2**17
_MOST_ACROSS = 256  # columns in a block that is read across: more would share out worse


def _blocks(indices: NDArray[np.int64], step: int) -> list[NDArray[np.int64]]:
    """Cut some columns' indices into blocks of `step`."""
    return [indices[first : first + step] for first in range(0, len(indices), step)]


def _count_together(n_columns: int) -> int:
    """Return the fewest columns in a block that is counted. That is so quick that reading the rows takes longer."""
    return min(max(n_columns // 16, 4), 64)


def _cut_across(start: int, stop: int) -> list[NDArray[np.int64]]:
    """Cut a stretch of columns into blocks that are wide enough to be read across."""
    return np.array_split(np.arange(start, stop), -(-(stop - start) // _MOST_ACROSS))


def _blocks_across(ranks: RankStruct) -> list[NDArray[np.int64]]:
    """Return the blocks of neighbouring columns whose cells take a byte each, in a wide table in row order."""
    if ranks.matrix.column_step > 1 or ranks.n_columns < FEWEST_ACROSS:
        return []
    is_byte = (ranks.columns["span"] > 0) & (ranks.columns["mask"] == 0xFF)
    runs = np.diff(is_byte, prepend=False, append=False).nonzero()[0].reshape(-1, 2).tolist()
    return [block for start, stop in runs if stop - start >= FEWEST_ACROSS for block in _cut_across(start, stop)]


def rank_dense(matrix: Matrix, is_nominal: NDArray[np.bool_], run_all: RunAll) -> RankStruct:
    """Rank every column."""
    n_rows, n_columns = matrix.n_rows, len(is_nominal)
    columns = np.zeros(n_columns, COLUMN)
    columns["is_nominal"] = is_nominal
    ranks, step = RankStruct(matrix=matrix, columns=columns, n_columns=n_columns), max(1, _VALUES_A_TASK // n_rows)
    ranges = Scratch(lows=np.where(is_nominal, 0.0, np.inf), highs=np.full(n_columns, -np.inf))
    is_wide = matrix.column_step == 1 and n_columns >= 2 * FEWEST_ACROSS
    blocks = _cut_across(0, n_columns) if is_wide else _blocks(np.arange(n_columns), max(step, 8))
    run_all(lambda block: measure(ranks, ranges, block[0], block[-1] + 1), blocks)
    spans = columns["span"]
    _lay_out(ranks)
    ranks.packed = np.zeros(n_rows * ranks.row_bytes + WIDEST, np.uint8)
    across, is_down, sorted_ = _blocks_across(ranks), spans > 0, (spans == 0).nonzero()[0]
    for block in across:
        is_down[block] = False
    down, scratches = is_down.nonzero()[0], dict[int, Scratch]()

    def count_block(count: Callable[[RankStruct, Scratch], None], block: NDArray[np.int64]) -> None:
        """Rank a block of columns by counting their values."""
        starts = np.array([0, *accumulate(span + 1 for span in spans[block].tolist())])
        counts, cells = np.zeros(starts[-1], np.int32), np.empty(2 * TILE, np.int32)
        count(ranks, scratch := Scratch(indices=block, lows=ranges.lows, counts=counts, starts=starts, cells=cells))
        close_gaps(ranks, scratch)

    def sort_block(block: NDArray[np.int64]) -> None:
        """Rank a block of columns by sorting, in the calling thread's scratch space."""
        if (thread := threading.get_ident()) not in scratches:  # fresh memory costs as much as sorting it
            scratches[thread] = make_scratch(n_rows, min(step, len(sorted_)))
        (scratch := scratches[thread]).indices = block
        n_left = make_items(ranks, scratch)
        items, lengths = scratch.items[: n_left * n_rows].reshape(n_left, n_rows), scratch.lengths[:n_left].tolist()
        if min(lengths, default=n_rows) == n_rows:
            items.sort()  # one call, which matters to a small table
        else:
            for column_items, length in zip(items, lengths, strict=True):
                column_items[:length].sort()
        rank_items(ranks, scratch)

    tasks = [partial(sort_block, block) for block in _blocks(sorted_, step)]
    tasks += [partial(count_block, count_across, block) for block in across]
    tasks += [partial(count_block, count_down, block) for block in _blocks(down, max(step, _count_together(len(down))))]
    run_all(operator.call, tasks)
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
        column = ranks.columns[index]
        width = (bit_length(column.span or ranks.matrix.n_rows) + 7) // 8
        column.offset, column.mask = ranks.row_bytes, min(1 << 8 * width, 2**31) - 1
        ranks.row_bytes += width
