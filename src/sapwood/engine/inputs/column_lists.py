"""List each column's rows that do not have its commonest value, for a dense table in which those are few."""

import numpy as np

from sapwood.engine.compiler.kernels import kernel
from sapwood.engine.compiler.simd import WIDEST, bit_length, int32_at
from sapwood.engine.compiler.structs import Longs, Struct, tail
from sapwood.engine.inputs.ranks import TILE, RankStruct, RunAll
from sapwood.engine.inputs.sorting import Sorter, make_sorter, sort_items

_COLUMNS_A_TASK = 64  # whose ranks fill a cache line or more


class _Listing(Struct):
    """This struct holds where each column's list has been filled to, and one task's sorter."""

    ends: Longs
    sorter: Sorter


@kernel
def _list_others(ranks: RankStruct, listing: _Listing, first_column: int, stop_column: int) -> None:
    """Write a stretch of columns into `by_column`."""
    n_rows, found = ranks.matrix.n_rows, listing.sorter.items
    for first in range(0, n_rows, TILE):
        for index in range(first_column, stop_column):
            column, count = ranks.columns[index], 0
            packed, row_bytes, mask, commonest = (
                tail(ranks.packed, column.offset),
                ranks.row_bytes,
                column.mask,
                column.commonest,
            )
            for row in range(first, min(first + TILE, n_rows)):
                rank = int32_at(packed, row * row_bytes) & mask
                found[count] = rank << 32 | row
                count += rank != commonest
            for i in range(count):
                ranks.by_column[listing.ends[index] + i] = found[i]
            listing.ends[index] += count
    for index in range(first_column, stop_column):
        start, stop, column = ranks.column_starts[index], ranks.column_starts[index + 1], ranks.columns[index]
        if column.n_values + column.has_missing > 2:
            sort_items(listing.sorter, tail(ranks.by_column, start), stop - start, bit_length(column.n_values))


def list_columns(ranks: RankStruct, run_all: RunAll) -> None:
    """Give a dense table's ranks the `by_column` and `column_starts` that a sparse one has."""
    counts = ranks.matrix.n_rows - ranks.columns["n_commonest"].astype(np.int64)
    starts = np.append(0, counts.cumsum())
    ranks.column_starts, ranks.by_column = starts, np.empty(starts[-1] + WIDEST, np.int64)  # vectors read beyond
    ends = starts[:-1].copy()

    def list_from(first: int) -> None:
        """List one task's columns."""
        own = counts[first : first + _COLUMNS_A_TASK]
        _list_others(ranks, _Listing(ends=ends, sorter=make_sorter(max(int(own.max()), TILE))), first, first + len(own))

    run_all(list_from, range(0, len(counts), _COLUMNS_A_TASK))
