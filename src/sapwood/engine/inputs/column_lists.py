"""List each column's rows that do not have its commonest value, for a dense table in which those are few."""

import numpy as np

from sapwood.engine.compiler.kernels import kernel
from sapwood.engine.compiler.simd import WIDEST, bit_length, first_bit, int32_at
from sapwood.engine.compiler.structs import Bytes, Ints, Longs, Struct, tail
from sapwood.engine.inputs.ranks import BYTES_COMPARED, RankStruct, RunAll, differing_bytes
from sapwood.engine.inputs.sorting import Sorter, make_sorter, sort_items

_COLUMNS_A_TASK = 128  # whose ranks fill two cache lines or more


class _Listing(Struct):
    """This struct holds what all tasks share, and one task's sorter."""

    commonest: Bytes  # a packed row with every column's commonest rank
    owners: Ints  # by byte of a row: its column
    ends: Longs  # by column: where its list has been filled to
    sorter: Sorter


@kernel
def _list_others(ranks: RankStruct, listing: _Listing, first_column: int, stop_column: int) -> None:
    """Write a stretch of columns into `by_column`."""
    first = ranks.columns[first_column].offset
    stop = ranks.columns[stop_column].offset if stop_column < ranks.n_columns else ranks.row_bytes
    for row in range(ranks.matrix.n_rows):
        packed, last = tail(ranks.packed, row * ranks.row_bytes), -1
        for start in range(first, stop, BYTES_COMPARED):
            others = differing_bytes(packed, listing.commonest, start, stop)
            while others:
                index, others = listing.owners[start + first_bit(others)], others & others - 1
                if index != last:  # a column of several bytes may differ in each
                    column, last = ranks.columns[index], index
                    ranks.by_column[listing.ends[index]] = (int32_at(packed, column.offset) & column.mask) << 32 | row
                    listing.ends[index] += 1
    for index in range(first_column, stop_column):
        start, stop, column = ranks.column_starts[index], ranks.column_starts[index + 1], ranks.columns[index]
        if column.n_values + column.has_missing > 2:
            sort_items(listing.sorter, tail(ranks.by_column, start), stop - start, bit_length(column.n_values))


def list_columns(ranks: RankStruct, run_all: RunAll) -> None:
    """Give a dense table's ranks the `by_column` and `column_starts` that a sparse one has."""
    columns = ranks.columns
    counts = ranks.matrix.n_rows - columns["n_commonest"].astype(np.int64)
    starts = np.append(0, counts.cumsum())
    ranks.column_starts, ranks.by_column = starts, np.empty(starts[-1] + WIDEST, np.int64)  # vectors read beyond
    owners = np.arange(len(columns), dtype=np.int32).repeat(np.diff(columns["offset"], append=ranks.row_bytes))
    commonest = np.zeros(len(owners) + WIDEST, np.uint8)
    commonest[: len(owners)] = columns["commonest"][owners] >> 8 * (np.arange(len(owners)) - columns["offset"][owners])
    ends = starts[:-1].copy()

    def list_from(first: int) -> None:
        """List one task's columns."""
        own = counts[first : first + _COLUMNS_A_TASK]
        listing = _Listing(commonest=commonest, owners=owners, ends=ends, sorter=make_sorter(int(own.max()) + 1))
        _list_others(ranks, listing, first, first + len(own))

    run_all(list_from, range(0, len(counts), _COLUMNS_A_TASK))
