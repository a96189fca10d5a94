"""Rank the columns that cannot be counted.

A column of few values is hashed, and only those are sorted. Any other is packed into *items*, each a value's leading
bits above its row, which NumPy sorts as plain integers.
"""

from typing import Any

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel, routine
from sapwood.engine.compiler.simd import bit_length, prefetch, rarely, where
from sapwood.engine.compiler.structs import Ints, Longs, size, tail
from sapwood.engine.inputs.matrix import dense_value_at, prefetch_value
from sapwood.engine.inputs.ranks import AHEAD, TILE, RankStruct, Scratch, pack
from sapwood.engine.inputs.sorting import INDEX, make_sorter, sort_by_keys, sortable

_MISSING_KEY = -(0x7FF8 << 48)  # below −inf
# A column is hashed if its values repeat this often, and are so few that their table stays in the cache.
_REPEATS, _MOST_HASHED, _MOST_TRIES, _HASHED = 8, 2**11 - 1, 32, -1
_ODD = 0x9E3779B97F4A7C15 - 2**64  # spreads keys over a table
_MANY_ZEROS = 0.2  # of a column that is sorted: leaving out so many saves more than it costs


def make_scratch(n_rows: int, width: int) -> Scratch:
    """Allocate the scratch for blocks of so many columns. A column's values fill its table to an eighth at most."""
    scratch = Scratch(ranks=np.empty(n_rows, np.int32), sorter=make_sorter(n_rows), tied=np.empty(n_rows, np.int64))
    scratch.keys, scratch.items = np.empty((2, width * n_rows + AHEAD), np.int64)
    scratch.is_cut, scratch.lengths = np.empty((2, width), np.int64)
    scratch.table = np.empty(8 << min(n_rows // _REPEATS, _MOST_HASHED).bit_length(), np.int32)
    return scratch


@routine
def _rank_by_hashing(ranks: RankStruct, column: Any, scratch: Scratch, keys: Longs, counts: Longs) -> bool:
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
    pack(ranks, column, own, 0, n_rows)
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
def make_items(ranks: RankStruct, scratch: Scratch) -> int:
    """Rank those of a block's columns that can be hashed. Write the others' items, and return how many they are.

    As many of a key's leading bits as fit beside the row nearly always settle the order. Missing values have 0.
    """
    matrix, n_rows, row_bits = ranks.matrix, ranks.matrix.n_rows, bit_length(ranks.matrix.n_rows)
    for start in range(0, n_rows, TILE):
        for position in range(size(scratch.indices)):
            index, keys = scratch.indices[position], tail(scratch.keys, position * n_rows)
            for row in range(start, min(start + TILE, n_rows)):
                prefetch_value(matrix, row + AHEAD, index)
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
def _settle_ties(scratch: Scratch, keys: Longs, run: Longs, count: int, mask: int) -> None:
    """Sort items with the same leading bits by their whole keys."""
    for i in range(count):
        scratch.tied[i] = keys[run[i] & mask]
    sort_by_keys(scratch.sorter, scratch.tied, count)
    for i in range(count):
        scratch.tied[i] = run[scratch.sorter.items[i] & INDEX]
    for i in range(count):
        run[i] = scratch.tied[i]


@kernel
def rank_items(ranks: RankStruct, scratch: Scratch) -> None:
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
            item, ahead = items[at], items[at + AHEAD] & mask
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
        pack(ranks, column, own, 0, n_rows)
