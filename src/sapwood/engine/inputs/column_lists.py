"""List each column's rows that do not have its commonest value, for a dense table in which those are few."""

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import kernel
from sapwood.engine.compiler.simd import WIDEST, bit_length, int32_at
from sapwood.engine.compiler.structs import Longs, Struct, size, tail
from sapwood.engine.inputs.ranks import RankStruct
from sapwood.engine.inputs.sorting import Sorter, make_sorter, sort_items

_SAMPLED_ROWS = 256
_TILE = 256  # rows that stay in the cache while each column is read


class _Listing(Struct):
    """This struct holds a number for each column, and a sorter."""

    counts: Longs
    sorter: Sorter


@kernel
def _count_others(ranks: RankStruct, listing: _Listing, step: int) -> None:
    """Count, in every `step`th row, each column's values other than its commonest."""
    n_rows = ranks.matrix.n_rows
    for first in range(0, n_rows, _TILE * step):
        for index in range(ranks.n_columns):
            column, count = ranks.columns[index], 0
            for row in range(first, min(first + _TILE * step, n_rows), step):
                count += int32_at(ranks.packed, row * ranks.row_bytes + column.offset) & column.mask != column.commonest
            listing.counts[index] += count


@kernel
def _list_others(ranks: RankStruct, listing: _Listing) -> None:
    """Write `by_column`. The counts start as where each column's list does."""
    n_rows, found = ranks.matrix.n_rows, listing.sorter.items
    for first in range(0, n_rows, _TILE):
        for index in range(ranks.n_columns):
            column, count = ranks.columns[index], 0
            for row in range(first, min(first + _TILE, n_rows)):
                rank = int32_at(ranks.packed, row * ranks.row_bytes + column.offset) & column.mask
                found[count] = rank << 32 | row
                count += rank != column.commonest
            for i in range(count):
                ranks.by_column[listing.counts[index] + i] = found[i]
            listing.counts[index] += count
    for index in range(size(listing.counts)):
        start, stop, column = ranks.column_starts[index], ranks.column_starts[index + 1], ranks.columns[index]
        if column.n_values + column.has_missing > 2:
            sort_items(listing.sorter, tail(ranks.by_column, start), stop - start, bit_length(column.n_values))


def count_others(ranks: RankStruct, step: int) -> NDArray[np.int64]:
    """Count each column's values other than its commonest, in every `step`th row."""
    _count_others(ranks, listing := _Listing(counts=np.zeros(ranks.n_columns, np.int64)), step)
    return listing.counts


def estimate_others(ranks: RankStruct) -> NDArray[np.float64]:
    """Estimate each column's share of values other than its commonest."""
    step = ranks.matrix.n_rows // _SAMPLED_ROWS | 1
    return count_others(ranks, step) / len(range(0, ranks.matrix.n_rows, step))


def list_columns(ranks: RankStruct) -> None:
    """Give a dense table's ranks the `by_column` and `column_starts` that a sparse one has."""
    counts = count_others(ranks, 1)
    starts = np.append(0, counts.cumsum())
    ranks.column_starts, ranks.by_column = starts, np.empty(starts[-1] + WIDEST, np.int64)  # vectors read beyond
    _list_others(ranks, _Listing(counts=starts[:-1].copy(), sorter=make_sorter(max(int(counts.max()), _TILE))))
