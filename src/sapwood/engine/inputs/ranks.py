"""Define a table's ranks, which stand for its values in all trees. Rank 0 is a missing value.

Ranks lie row by row, in one to four bytes each: the deep nodes, which are most nodes, then find all the columns
of a row in a cache line or two.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, routine
from sapwood.engine.compiler.simd import bit_length, bits, load, prefetch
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
    span=np.int64,  # highest − lowest + 1 where the values are whole and close enough to count; else 0
)
TILE = 256  # rows that stay in the cache while each column of a block is read
BYTES_COMPARED = 32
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
    ranks: Ints  # by row
    lows: Floats  # by column of the table, which all threads share: its lowest value
    highs: Floats  # likewise its highest, or infinity unless its values are whole
    counts: Ints  # for each column in turn, by cell
    starts: Longs  # where each column's counts start, and the last one's end
    cells: Ints  # two tiles


@routine
def pack(ranks: RankStruct, column: Any, own: Ints, start: int, count: int) -> None:
    """Write some ranks into a column's bytes of the rows from `start` on, lowest byte first."""
    row_bytes, width = ranks.row_bytes, bit_length(column.mask)
    packed = tail(ranks.packed, start * row_bytes + column.offset)
    for row in range(count if width <= 8 else 0):
        packed[row * row_bytes] = own[row]
    for row in range(count if width > 8 else 0):
        at, rank = row * row_bytes, own[row]
        prefetch(packed, at + AHEAD * row_bytes)
        packed[at], packed[at + 1] = rank, rank >> 8
        if width > 16:
            packed[at + 2] = rank >> 16
        if width > 24:
            packed[at + 3] = rank >> 24


@inline
def differing_bytes(one: Bytes, other: Bytes, start: int, stop: int) -> int:
    """Return a bit for each of the `BYTES_COMPARED` from `start` in which two rows differ, up to `stop`."""
    differ = bits(load(one, start, BYTES_COMPARED) != load(other, start, BYTES_COMPARED))
    return differ & (1 << min(stop - start, BYTES_COMPARED)) - 1
