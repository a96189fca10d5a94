"""Rank the stored values of a sparse matrix, each column's together with one zero."""

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.structs import Longs, Struct, tail, zeroed
from sapwood.engine.inputs.matrix import Matrix
from sapwood.engine.inputs.ranks import COLUMN, RankStruct
from sapwood.engine.inputs.sorting import INDEX, Sorter, make_sorter, sort_by_keys, sortable

_ZERO = -1  # the source of the zero that is added to each column


class _Scratch(Struct):
    """This struct holds the stored values column by column, each column's zero first."""

    ends: Longs  # by column: how far it has been filled
    keys: Longs  # each value as `sortable` gives it
    sources: Longs  # row << 32 | index among the row's stored values
    sorter: Sorter


def rank_sparse(matrix: Matrix) -> RankStruct:
    """Rank every column of a sparse matrix, in the calling thread."""
    n_stored, n_columns = len(matrix.doubles), matrix.n_columns
    counts = np.bincount(matrix.columns, minlength=n_columns)
    ranks = RankStruct(
        matrix=matrix,
        columns=np.zeros(n_columns, COLUMN),
        n_columns=n_columns,
        distinct=zeroed(n_stored + n_columns, np.float64),
        distinct_starts=np.empty(n_columns, np.int64),
        by_row=np.empty(n_stored, np.int32),
        by_column=np.empty(n_stored, np.int64),
        column_starts=np.append(0, counts.cumsum()),
    )
    keys, sources = np.empty((2, n_stored + n_columns), np.int64)
    sorter = make_sorter(int(counts.max()) + 1)
    scratch = _Scratch(ends=np.empty(n_columns, np.int64), keys=keys, sources=sources, sorter=sorter)
    _rank_stored(ranks, scratch)
    return ranks


@inline
def _transpose(ranks: RankStruct, scratch: _Scratch) -> None:
    """Regroup the stored values by column, into the scratch's `keys` and `sources`."""
    matrix = ranks.matrix
    for index in range(ranks.n_columns):
        first = ranks.column_starts[index] + index
        scratch.keys[first], scratch.sources[first], scratch.ends[index] = 0, _ZERO, first + 1
    for row in range(matrix.n_rows):
        for at in range(matrix.starts[row], matrix.starts[row + 1]):
            position = scratch.ends[matrix.columns[at]]
            scratch.ends[matrix.columns[at]] = position + 1
            scratch.keys[position], scratch.sources[position] = (
                sortable(matrix.doubles[at]),
                row << 32 | at - matrix.starts[row],
            )


@kernel
def _rank_stored(ranks: RankStruct, scratch: _Scratch) -> None:
    """Sort each column, and write `by_row`, `by_column`, the distinct values and the column's record."""
    _transpose(ranks, scratch)
    n_distinct = n_ranked = 0
    for index in range(ranks.n_columns):
        column, first = ranks.columns[index], ranks.column_starts[index] + index
        keys, count = tail(scratch.keys, first), scratch.ends[index] - first
        sort_by_keys(scratch.sorter, keys, count)
        rank = previous = 0
        for i in range(count):
            position = scratch.sorter.items[i] & INDEX
            source, is_new = scratch.sources[first + position], i == 0 or keys[position] != previous
            rank, previous = rank + is_new, keys[position]
            if source == _ZERO:
                column.commonest = rank  # `distinct` has zeros to begin with
                continue
            at = ranks.matrix.starts[source >> 32] + (source & INDEX)
            ranks.by_row[at], ranks.by_column[n_ranked] = rank, rank << 32 | source >> 32
            n_ranked += 1
            if is_new:
                ranks.distinct[n_distinct + rank - 1] = ranks.matrix.doubles[at]
        column.n_values, ranks.distinct_starts[index] = rank, n_distinct
        n_distinct += rank
