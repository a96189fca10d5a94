"""Find the rows that have the same ranks and the same target, so that a tree can take them as one heavier row."""

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.simd import int32_at, reinterpret
from sapwood.engine.compiler.structs import Floats, Ints, Struct, size, tail, zeroed
from sapwood.engine.inputs.random import derive
from sapwood.engine.inputs.ranks import RankStruct
from sapwood.engine.inputs.targets import Targets

_MOST_DISTINCT = 0.6  # of the rows. Merging then saves a third of a tree's time or more
_FEWEST_ROWS = 2**11
_SAMPLE = 8  # a table is given up if the first of so many parts of it has hardly a repeat


class _Search(Struct):
    """This struct holds the entries of one output, a hash table of them, and the result."""

    rows: Ints
    slots: Ints
    targets: Floats
    table: Ints  # open addressing: 1 + the entry that lies there, or 0
    leaders: Ints  # by row: the first row that is like it


@inline
def _word(ranks: RankStruct, row: int, at: int) -> int:
    """Return four bytes of a row's ranks, with zeros for those past its end."""
    word = int32_at(tail(ranks.packed, row * ranks.row_bytes), at)
    return word & (1 << 8 * min(ranks.row_bytes - at, 4)) - 1


@inline
def _target(search: _Search, entry: int) -> int:
    """Return an entry's slot, or the bits of its number."""
    return reinterpret(search.targets[entry]) if size(search.targets) else search.slots[entry]


@inline
def _are_equal(ranks: RankStruct, search: _Search, one: int, other: int) -> bool:
    """Say whether two entries have the same target and ranks."""
    differences = _target(search, one) ^ _target(search, other)
    for at in range(0, ranks.row_bytes, 4):
        differences |= _word(ranks, search.rows[one], at) ^ _word(ranks, search.rows[other], at)
    return differences == 0


@kernel
def _find_leaders(ranks: RankStruct, search: _Search, most: int) -> bool:
    """Write the leaders, or return False as soon as there are sure or likely to be more than `most`."""
    table, count, n_entries = search.table, 0, size(search.rows)
    for entry in range(n_entries):
        row, mixed = search.rows[entry], _target(search, entry)
        for at in range(0, ranks.row_bytes, 4):
            mixed = (mixed ^ mixed >> 32) * 0x5851F42D4C957F2D + _word(ranks, row, at)
        at = derive(mixed, 0) & size(table) - 1
        while table[at] and not _are_equal(ranks, search, entry, table[at] - 1):
            at = at + 1 & size(table) - 1
        if not table[at]:
            table[at], count = entry + 1, count + 1
        search.leaders[row] = search.rows[table[at] - 1]
        if count > most or (entry == n_entries // _SAMPLE and count > 0.9 * entry):
            return False
    return True


def find_leaders(ranks: RankStruct, targets: Targets) -> NDArray[np.int32] | None:
    """Return for each row of a dense table the first that is equal to it, if many rows repeat. Else return None."""
    n_rows, most = ranks.matrix.n_rows, int(_MOST_DISTINCT * ranks.matrix.n_rows)
    if n_rows < _FEWEST_ROWS or targets.n_outputs > 1 or ranks.columns["n_values"].max() > most:
        return None
    search = _Search(rows=targets.rows, slots=targets.slots, targets=targets.values, leaders=np.empty(n_rows, np.int32))
    search.table = zeroed(2 << most.bit_length(), np.int32)
    return search.leaders if _find_leaders(ranks, search, most) else None
