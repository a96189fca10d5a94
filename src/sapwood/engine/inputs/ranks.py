"""Define a table's ranks, which stand for its values in all trees. Rank 0 is a missing value.

Ranks lie row by row, in one to four bytes each: the deep nodes, which are most nodes, then find all the columns
of a row in a cache line or two.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import routine
from sapwood.engine.compiler.simd import bit_length, prefetch
from sapwood.engine.compiler.structs import Bytes, Floats, Ints, Longs, Struct, record, tail
from sapwood.engine.inputs.matrix import Matrix
from sapwood.engine.inputs.sorting import Sorter

type RunAll = Callable[[Callable[[Any], object], Sequence[Any]], object]  # does a task on each input, on any threads

COLUMN = record(
    offset=np.int32,  # of its rank in a row's bytes
    mask=np.int32,  # keeps its rank's bytes of the four that are read
    commonest=np.int32,  # the rank that most rows have
    n_commonest=np.int32,  # of a dense table: how many have it
    n_values=np.int32,  # distinct and known: its highest rank
    is_nominal=np.bool_,  # its rank is its category's code + 1, and has no order
    has_missing=np.bool_,
    lowest=np.float64,
    highest=np.float64,  # infinite unless the values are whole
    span=np.int64,  # highest − lowest + 1 where the values are whole and close enough to count; else 0
)
TILE = 256  # rows that stay in the cache while each column of a block is read
AHEAD = 16  # rows: a prefetch must be early enough to arrive, and late enough to stay in the cache


class RankStruct(Struct):
    """Kernels read a table's ranks from this struct, with a `COLUMN` record for each column."""

    matrix: Matrix
    columns: Annotated[NDArray[Any], COLUMN]
    packed: Bytes  # rows × `row_bytes`, with some to spare for wide reads
    n_columns: int
    row_bytes: int
    has_missing: bool
    distinct: Floats  # each column's values by rank from 1, if they have been listed
    distinct_starts: Longs
    # Instead of `packed`, a sparse matrix has the ranks of its stored values. `commonest` is the rank of zero.
    # `column_lists.py` can give a dense one `column_starts` and `by_column` too.
    by_row: Ints  # in the order of the stored values
    column_starts: Longs
    by_column: Longs  # rank << 32 | row, ascending within a column


class Scratch(Struct):
    """One thread ranks a block of columns in this scratch space."""

    indices: Longs  # of the block's columns
    sorter: Sorter
    keys: Longs  # columns × rows: each value as `sortable` gives it
    items: Longs  # columns × rows: a key's leading bits, and the row
    is_cut: Longs  # by column: whether its items lack some of their keys' bits; or `_HASHED` if it needs none
    lengths: Longs  # by column that has items: how many. Among many zeros, only the first has one
    table: Ints  # open addressing: 1 + the number of the value that lies there, or 0
    tied: Longs  # the whole keys of a run of items with the same leading bits
    ranks: Ints  # columns × rows
    counts: Ints  # for each column in turn: by whole value, with the missing ones first; then room for a tile


@routine
def pack(ranks: RankStruct, column: Any, own: Ints, start: int, stop: int) -> None:
    """Write one column's ranks into its bytes of a stretch of rows, lowest byte first."""
    packed, row_bytes, width = tail(ranks.packed, column.offset), ranks.row_bytes, bit_length(column.mask)
    for row in range(start, stop if width <= 8 else start):
        packed[row * row_bytes] = own[row]
    for row in range(start, stop if width > 8 else start):
        at, rank = row * row_bytes, own[row]
        prefetch(packed, at + AHEAD * row_bytes)
        packed[at], packed[at + 1] = rank, rank >> 8
        if width > 16:
            packed[at + 2] = rank >> 16
        if width > 24:
            packed[at + 3] = rank >> 24
