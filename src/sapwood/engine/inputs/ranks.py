"""Replace each column by its ranks, once, for all trees. Rank 0 is a missing value.

Ranks lie row by row, in one to four bytes each: the deep nodes, which are most nodes, then find all the columns
of a row in a cache line or two.

A column of whole numbers that lie close together is ranked by counting, and so is one of few values, in a hash table.
Any other is packed into *items*, each a value's leading bits above its row, which NumPy sorts as plain integers.
"""

import threading
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, kernel, routine
from sapwood.engine.compiler.simd import WIDEST, bit_length, prefetch, rarely, where
from sapwood.engine.compiler.structs import Bytes, Floats, Ints, Longs, Struct, record, size, tail
from sapwood.engine.inputs.matrix import Matrix, dense_value_at, prefetch_value
from sapwood.engine.inputs.sorting import INDEX, Sorter, make_sorter, sort_by_keys, sortable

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
_MISSING_KEY = -(0x7FF8 << 48)  # below −inf
# A block of columns has about this many values. Larger ones need fewer calls, but more scratch, and share out worse.
_VALUES_A_TASK = 2**17
# A column is hashed if its values repeat this often, and are so few that their table stays in the cache.
_REPEATS, _MOST_HASHED, _MOST_TRIES, _HASHED = 8, 2**11 - 1, 32, -1
_ODD = 0x9E3779B97F4A7C15 - 2**64  # spreads keys over a table
_MANY_ZEROS = 0.2  # of a column that is sorted: leaving out so many saves more than it costs
_TILE = 256  # rows that stay in the cache while each column of a block is read
_AHEAD = 16  # rows: a prefetch must be early enough to arrive, and late enough to stay in the cache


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


class _Scratch(Struct):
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
        lambda block: _measure(ranks, block[0], block[-1] + 1),
        _blocks(np.arange(n_columns), max(step, 8, _count_together(n_columns))),
    )
    spans = columns["span"]
    _lay_out(ranks)
    ranks.packed = np.zeros(n_rows * ranks.row_bytes + WIDEST, np.uint8)
    sorted_, counted, scratches = (spans == 0).nonzero()[0], spans.nonzero()[0], dict[int, _Scratch]()
    n_counted = max(step, _count_together(len(counted)))

    def rank_block(block: NDArray[np.int64]) -> None:
        """Rank a block of columns that are all counted or all sorted, in the calling thread's scratch space."""
        if (thread := threading.get_ident()) not in scratches:  # fresh memory costs as much as sorting it
            scratches[thread] = own = _Scratch(ranks=np.empty(n_rows * min(n_counted, len(counted) or 1), np.int32))
            if width := min(step, len(sorted_)):
                own.keys, own.items = np.empty((2, width * n_rows + _AHEAD), np.int64)
                own.sorter, (own.is_cut, own.lengths) = make_sorter(n_rows), np.empty((2, width), np.int64)
                own.tied = np.empty(n_rows, np.int64)
                own.table = np.empty(8 << min(n_rows // _REPEATS, _MOST_HASHED).bit_length(), np.int32)
        (scratch := scratches[thread]).indices = block
        if spans[block[0]]:
            scratch.counts = np.zeros(sum(spans[block].tolist()) + len(block) + _TILE, np.int32)
            return _count_block(ranks, scratch)
        n_left = _make_items(ranks, scratch)
        items, lengths = scratch.items[: n_left * n_rows].reshape(n_left, n_rows), scratch.lengths[:n_left].tolist()
        for part in (
            [items]
            if min(lengths, default=n_rows) == n_rows
            else (own[:n] for own, n in zip(items, lengths, strict=True))
        ):
            part.sort()
        return _rank_items(ranks, scratch)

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
def _measure(ranks: RankStruct, first: int, stop: int) -> None:
    """Write the range of each of a stretch of columns, and a `span` for those that can be ranked by counting."""
    matrix = ranks.matrix
    for index in range(first, stop):
        column = ranks.columns[index]
        column.lowest, column.highest = where(column.is_nominal, 0.0, np.inf), -np.inf
    for start in range(0, matrix.n_rows, _TILE):
        for index in range(first, stop):
            column = ranks.columns[index]
            lowest, highest, has_fraction = column.lowest, column.highest, False
            for row in range(start, min(start + _TILE, matrix.n_rows) if highest < np.inf else 0):
                value = dense_value_at(matrix, row, index)
                has_fraction |= abs(value - np.floor(value)) > 0
                lowest, highest = where(value < lowest, value, lowest), where(value > highest, value, highest)
            column.lowest, column.highest = lowest, where(has_fraction, np.inf, highest)
    for index in range(first, stop):
        column = ranks.columns[index]
        if column.highest >= column.lowest and (
            column.is_nominal or column.highest - column.lowest < 2 * matrix.n_rows
        ):
            column.span = int(column.highest - column.lowest) + 1


@kernel
def _lay_out(ranks: RankStruct) -> None:
    """Give each column as many bytes of a row as its ranks could need, and write its `offset` and `mask`."""
    for index in range(ranks.n_columns):
        column, n_rows = ranks.columns[index], ranks.matrix.n_rows
        most = column.span if column.span and (column.span <= n_rows or column.is_nominal) else n_rows
        width = (bit_length(most) + 7) // 8
        column.offset, column.mask = ranks.row_bytes, min(1 << 8 * width, 2**31) - 1
        ranks.row_bytes += width


@inline
def _count_values(values: Any, step: int, count: int, lowest: float, cells: Ints, counts: Ints, others: Ints) -> None:
    """Count some whole numbers that lie `step` apart, and write the cell of `counts` that each is counted in.

    Those like the first are counted at once. In a column that is mostly zeros, each would wait for the last.
    """
    for i in range(count):
        value = np.float64(values[i * step])
        cells[i] = int(where(value == value, value - lowest + 1, 0.0))
    first, n_others = cells[0], 0
    for i in range(count):
        others[n_others] = cell = cells[i]
        n_others += cell != first
    counts[first] += count - n_others
    for i in range(n_others):
        counts[others[i]] += 1


@inline
def _counts_to_ranks(column: Any, counts: Ints) -> None:
    """Replace each value's count by its rank, and complete the column's record."""
    column.has_missing = counts[0] > 0
    rank = most = 0
    for cell in range(column.span + 1):
        rank += (cell > 0) & ((counts[cell] > 0) | column.is_nominal)
        if counts[cell] > most:
            most, column.commonest = counts[cell], rank
        counts[cell] = rank
    column.n_values, column.n_commonest = rank, most


@routine
def _pack(ranks: RankStruct, column: Any, own: Ints, start: int, stop: int) -> None:
    """Write one column's ranks into its bytes of a stretch of rows, lowest byte first."""
    packed, row_bytes, width = tail(ranks.packed, column.offset), ranks.row_bytes, bit_length(column.mask)
    for row in range(start, stop if width <= 8 else start):
        packed[row * row_bytes] = own[row]
    for row in range(start, stop if width > 8 else start):
        at, rank = row * row_bytes, own[row]
        prefetch(packed, at + _AHEAD * row_bytes)
        packed[at], packed[at + 1] = rank, rank >> 8
        if width > 16:
            packed[at + 2] = rank >> 16
        if width > 24:
            packed[at + 3] = rank >> 24


@kernel
def _count_block(ranks: RankStruct, scratch: _Scratch) -> None:
    """Rank a block's columns by counting each value, and pack their ranks. The counts must start at 0."""
    matrix, n_rows, indices = ranks.matrix, ranks.matrix.n_rows, scratch.indices
    others = tail(scratch.counts, size(scratch.counts) - _TILE)
    for start in range(0, n_rows, _TILE):
        counts, count = scratch.counts, min(_TILE, n_rows - start)
        for position in range(size(indices)):
            column, cells = ranks.columns[indices[position]], tail(scratch.ranks, position * n_rows + start)
            at = start * matrix.row_step + indices[position] * matrix.column_step
            if matrix.is_single:
                _count_values(tail(matrix.singles, at), matrix.row_step, count, column.lowest, cells, counts, others)
            else:
                _count_values(tail(matrix.doubles, at), matrix.row_step, count, column.lowest, cells, counts, others)
            counts = tail(counts, column.span + 1)
    for start in range(0, n_rows, _TILE):
        counts, stop = scratch.counts, min(start + _TILE, n_rows)
        for position in range(size(indices)):
            column, own = ranks.columns[indices[position]], tail(scratch.ranks, position * n_rows)
            if not start:
                _counts_to_ranks(column, counts)
            for row in range(start, stop if column.n_values < column.span else start):  # with no gaps, cells are ranks
                own[row] = counts[own[row]]
            _pack(ranks, column, own, start, stop)
            counts = tail(counts, column.span + 1)


@routine
def _rank_by_hashing(ranks: RankStruct, column: Any, scratch: _Scratch, keys: Longs, counts: Longs) -> bool:
    """Rank a column by numbering its distinct keys and sorting only those, unless they prove too many."""
    n_rows, table, distinct, own = ranks.matrix.n_rows, scratch.table, scratch.tied, scratch.ranks
    most, count, shift = min(n_rows // _REPEATS, _MOST_HASHED), 0, 65 - bit_length(size(table))
    for at in range(size(table)):
        table[at] = 0
    for row in range(n_rows):
        key = keys[row]
        at, n_tries = (key ^ key >> 29) * _ODD >> shift & size(table) - 1, 0
        while rarely(table[at] == 0 or distinct[table[at] - 1] != key):
            if count == most or n_tries == _MOST_TRIES:
                return False
            if table[at]:
                at, n_tries = at + 1 & size(table) - 1, n_tries + 1
            else:
                distinct[count], counts[count], table[at], count = key, 0, count + 1, count + 1
        own[row] = number = table[at] - 1
        counts[number] += 1
    sort_by_keys(scratch.sorter, distinct, count)
    column.has_missing, most = distinct[scratch.sorter.items[0] & INDEX] == _MISSING_KEY, 0
    for i in range(count):
        number, column.n_values = scratch.sorter.items[i] & INDEX, i + 1 - column.has_missing
        if counts[number] > most:
            most, column.commonest = counts[number], column.n_values
        table[number], column.n_commonest = column.n_values, most
    for row in range(n_rows):
        own[row] = table[own[row]]
    _pack(ranks, column, own, 0, n_rows)
    return True


@inline
def _drop_zeros(keys: Longs, items: Longs, n_rows: int) -> int:
    """Drop the items of all zeros but the first, and return how many items are left."""
    count, is_first = 0, True
    for row in range(n_rows):
        items[count], is_zero = items[row], keys[row] == 0
        count, is_first = count + (is_first | (not is_zero)), is_first & (not is_zero)
    return count


@inline
def _rank_zeros(column: Any, keys: Longs, own: Ints, n_rows: int, n_zeros: int) -> None:
    """Give every zero the rank of the first, and count them."""
    first = 0
    while keys[first]:
        first += 1
    rank = own[first]
    for row in range(first, n_rows):
        own[row] = where(keys[row] == 0, rank, own[row])
    if n_zeros > column.n_commonest or (n_zeros == column.n_commonest and rank < column.commonest):
        column.commonest, column.n_commonest = rank, n_zeros


@kernel
def _make_items(ranks: RankStruct, scratch: _Scratch) -> int:
    """Rank those of a block's columns that can be hashed. Write the others' items, and return how many they are.

    As many of a key's leading bits as fit beside the row nearly always settle the order. Missing values have 0.
    """
    matrix, n_rows, row_bits = ranks.matrix, ranks.matrix.n_rows, bit_length(ranks.matrix.n_rows)
    for start in range(0, n_rows, _TILE):
        for position in range(size(scratch.indices)):
            index, keys = scratch.indices[position], tail(scratch.keys, position * n_rows)
            for row in range(start, min(start + _TILE, n_rows)):
                prefetch_value(matrix, row + _AHEAD, index)
                value = dense_value_at(matrix, row, index)
                keys[row] = where(value == value, sortable(value), _MISSING_KEY)
    n_left = 0
    for position in range(size(scratch.indices)):
        keys, items = tail(scratch.keys, position * n_rows), tail(scratch.items, n_left * n_rows)
        if _rank_by_hashing(ranks, ranks.columns[scratch.indices[position]], scratch, keys, items):
            scratch.is_cut[position] = _HASHED
            continue
        lowest, highest, used, n_zeros = -_MISSING_KEY, _MISSING_KEY, 0, 0
        for row in range(n_rows):
            lowest = min(lowest, keys[row] if keys[row] != _MISSING_KEY else lowest)
            highest, used, n_zeros = max(highest, keys[row]), used | keys[row], n_zeros + (keys[row] == 0)
        shift = max(bit_length(highest - lowest) + row_bits - 61, 0)
        scratch.is_cut[position] = used & (1 << shift) - 1 != 0
        for row in range(n_rows):
            items[row] = (keys[row] != _MISSING_KEY) * ((keys[row] >> shift) - (lowest >> shift) + 1) << row_bits | row
        scratch.lengths[n_left], n_left = (
            n_rows if n_zeros < n_rows * _MANY_ZEROS + 1 else _drop_zeros(keys, items, n_rows),
            n_left + 1,
        )
    return n_left


@routine
def _settle_ties(scratch: _Scratch, keys: Longs, run: Longs, count: int, mask: int) -> None:
    """Sort items with the same leading bits by their whole keys."""
    for i in range(count):
        scratch.tied[i] = keys[run[i] & mask]
    sort_by_keys(scratch.sorter, scratch.tied, count)
    for i in range(count):
        scratch.tied[i] = run[scratch.sorter.items[i] & INDEX]
    for i in range(count):
        run[i] = scratch.tied[i]


@kernel
def _rank_items(ranks: RankStruct, scratch: _Scratch) -> None:
    """Rank each of a block's columns from its sorted items, complete its record, and pack its ranks."""
    n_rows, row_bits, own = ranks.matrix.n_rows, bit_length(ranks.matrix.n_rows), scratch.ranks
    mask, n_sorted = (1 << row_bits) - 1, 0
    for index in range(size(scratch.indices)):
        column, is_cut = ranks.columns[scratch.indices[index]], scratch.is_cut[index]
        if is_cut == _HASHED:
            continue
        keys, items = tail(scratch.keys, index * n_rows), tail(scratch.items, n_sorted * n_rows)
        length, n_sorted = scratch.lengths[n_sorted], n_sorted + 1
        column.has_missing = items[0] >> row_bits == 0
        previous = rank = run = most = at = settled = 0
        while at < length:
            item, ahead = items[at], items[at + _AHEAD] & mask
            differs = (item >> row_bits) != (previous >> row_bits)
            prefetch(own, ahead)
            if is_cut:
                is_tied = (at > 0) & (not differs)
                differs |= keys[(item & mask) * is_tied] != keys[(previous & mask) * is_tied]
                if rarely(differs & is_tied & (at >= settled)):  # go back, and put the tie in order
                    at, settled = at - run, at
                    while settled < length and items[settled] >> row_bits == item >> row_bits:
                        settled += 1
                    _settle_ties(scratch, keys, tail(items, at), settled - at, mask)
                    previous, run = items[at], 0
                    continue
            previous, rank, run = item, rank + differs, where(differs, 1, run + 1)
            own[item & mask], at = rank, at + 1
            if run > most:
                most, column.commonest = run, rank
        column.n_values, column.n_commonest = rank, most
        if length < n_rows:
            _rank_zeros(column, keys, own, n_rows, n_rows - length + 1)
        _pack(ranks, column, own, 0, n_rows)
