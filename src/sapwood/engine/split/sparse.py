"""Search and divide a node of a sparse matrix, visiting only the values that are not zero.

A large node reads the drawn columns, as in `by_columns.py`. A small one reads its own rows, and sorts what they store.
"""

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel, routine
from sapwood.engine.compiler.simd import bit_length
from sapwood.engine.compiler.structs import (
    Ints,
    size,
    tail,
)
from sapwood.engine.inputs.matrix import index_of
from sapwood.engine.inputs.random import derive, draw
from sapwood.engine.inputs.sorting import INDEX, sort_items
from sapwood.engine.node.partition import move, stack_children, write_split
from sapwood.engine.node.state import Problem, Workspace, entries_of, pending_of
from sapwood.engine.split.by_columns import (
    borrow_stand_in,
    read_column,
    return_stand_in,
    search_by_columns,
    sparse_of,
    stamp_node,
    try_column,
)
from sapwood.engine.split.fetching import NO_KEY
from sapwood.engine.tree.nodes import COLUMN_SHIFT

# These estimates choose between reading by columns and by rows. In visits to one value of a column, they are the costs
# of finding a column in a row, of drawing a column, and of listing and of sorting one of a row's values.
_LOOK_UP, _DRAW, _LIST, _SORT = 16, 60, 3, 12


def fewest_by_columns(problem: Problem) -> int:
    """Return the fewest entries of a node of a sparse matrix for which reading by columns should be the cheaper."""
    ranks, n_stored = problem.ranks, len(problem.ranks.by_row)
    by_columns = problem.max_columns * (n_stored / ranks.n_columns + _DRAW)
    a_row = max(n_stored, 1) / ranks.matrix.n_rows * (_LIST + _SORT * problem.max_columns / ranks.n_columns)
    return int(by_columns / a_row) + 1


@routine
def _write_keys(workspace: Workspace, column: int, keys: Ints, step: int) -> None:
    """Write every entry's rank in a column, by looking in its row or by reading the column, whichever is cheaper."""
    ranks, count, zero = (
        workspace.problem.ranks,
        workspace.node.count,
        workspace.problem.ranks.columns[column].commonest,
    )
    if count * _LOOK_UP < ranks.column_starts[column + 1] - ranks.column_starts[column]:
        for i in range(count):
            at = index_of(ranks.matrix, entries_of(workspace)[i].row, column)
            keys[i * step] = ranks.by_row[at] if at >= 0 else zero
        return
    stamp_node(workspace)
    for i in range(count):
        keys[i * step] = zero
    for i in range(read_column(workspace, column, sparse_of(workspace).run)):
        keys[(sparse_of(workspace).run[i] & INDEX) * step] = sparse_of(workspace).run[i] >> 32


@kernel
def gather_sparse(workspace: Workspace) -> None:
    """Fetch the lanes' keys from a sparse matrix, zeros included, for the searches that need them all.

    This stage reads `group.columns`, the entries and the sparse ranks. It writes `group.keys`, `group.low` and
    `group.high`.
    """
    group = workspace.group
    for index in range(group.width):
        keys, low, high = tail(group.keys, index), NO_KEY, 0
        _write_keys(workspace, group.columns[min(index, group.n_lanes - 1)], keys, group.width)
        for i in range(0, workspace.node.count * group.width, group.width):
            low, high = min(low, keys[i]), max(high, keys[i])
        group.low[index], group.high[index] = low, high


@kernel
def divide_sparse(workspace: Workspace) -> None:
    """Make the pending split on a column of a sparse matrix.

    This stage reads `pending`, the entries and the sparse ranks. It writes the tree's node, the children's entries and
    `cut_rows`, and stacks the children.
    """
    split = write_split(workspace)
    _write_keys(workspace, split.test >> COLUMN_SHIFT, workspace.scan.keys, 1)
    stack_children(workspace, move(workspace, split, True, workspace.scan.keys, 1, pending_of(workspace).cut))


@inline
def _list_present(workspace: Workspace) -> int:
    """Count the node's values in each column, and list the columns that have any."""
    scratch, matrix, entries, n_present = sparse_of(workspace), workspace.problem.ranks.matrix, entries_of(workspace), 0
    for i in range(workspace.node.count):
        for at in range(matrix.starts[entries[i].row], matrix.starts[entries[i].row + 1]):
            scratch.present[n_present] = column = matrix.columns[at]
            n_present += scratch.counts[column] == 0
            scratch.counts[column] -= 1  # negative until the column is drawn
    return n_present


@routine
def _try_present(workspace: Workspace, first: int, stop: int, n_present: int, wants_all: bool) -> bool:
    """Draw and search some of the listed columns: all of them, or else up to the first that varies."""
    problem, scratch, entries, matrix = (
        workspace.problem,
        sparse_of(workspace),
        entries_of(workspace),
        workspace.problem.ranks.matrix,
    )
    present, counts, seed, end, varied = (
        scratch.present,
        scratch.counts,
        derive(pending_of(workspace).seed, -2),
        1,
        False,
    )
    for i in range(first, stop):
        if problem.shuffle_columns:
            other = i + draw(seed, i, n_present - i)
            present[i], present[other] = present[other], present[i]
        counts[present[i]], end = end, end - counts[present[i]]
    for i in range(workspace.node.count):
        for at in range(matrix.starts[entries[i].row], matrix.starts[entries[i].row + 1]):
            index = counts[matrix.columns[at]]
            if index > 0:
                scratch.items[index], counts[matrix.columns[at]] = problem.ranks.by_row[at] << 32 | i, index + 1
    start, perfect = 1, workspace.node.loss - workspace.node.tolerance
    for i in range(first, stop):
        column, items, count = present[i], tail(scratch.items, start), counts[present[i]] - start
        start, counts[column] = start + count, 0
        if (wants_all or not varied) and not (problem.shuffle_columns and pending_of(workspace).gain >= perfect):
            if count > 1:
                sort_items(workspace.sorter, items, count, bit_length(problem.ranks.columns[column].n_values))
            varied |= try_column(workspace, column, items, count)
    return varied


@inline
def _search_by_rows(workspace: Workspace, n_draws: int) -> None:
    """Search the columns that the node's own rows store, taking as many as `n_draws` among all would hit.

    At least one is taken. If none of them varies, go on to the first that does.
    """
    n_present, n_columns, seed, n_hits = (
        _list_present(workspace),
        workspace.problem.ranks.n_columns,
        pending_of(workspace).seed,
        0,
    )
    for i in range(n_present):  # how many of them a draw among all columns would take
        n_hits += draw(derive(seed, -1), i, n_columns - i) < n_draws - n_hits
    n_hits = min(max(n_hits, 1), n_present)
    if not _try_present(workspace, 0, n_hits, n_present, True):
        _try_present(workspace, n_hits, n_present, n_present, False)
    for i in range(n_present):
        sparse_of(workspace).counts[sparse_of(workspace).present[i]] = 0


@kernel
def find_sparse_split(workspace: Workspace) -> None:
    """Find the node's best threshold among its drawn columns, reading by columns or by rows, whichever is cheaper.

    This stage reads the node statistics, the entries, the sparse ranks and `pending.seed`. It writes the `gain` (−inf
    if there is no split), `test`, `cut` and `n_branches` of `pending`.
    """
    problem, pending, starts, n_stored = (
        workspace.problem,
        pending_of(workspace),
        workspace.problem.ranks.matrix.starts,
        0,
    )
    pending.gain, pending.test, pending.n_branches = -np.inf, 0, 2
    stamp_node(workspace)
    held, n_columns = borrow_stand_in(workspace), problem.ranks.n_columns
    if workspace.node.count < problem.fewest_by_columns:
        _search_by_rows(workspace, problem.max_columns)
    else:
        for i in range(workspace.node.count):
            n_stored += starts[entries_of(workspace)[i].row + 1] - starts[entries_of(workspace)[i].row]
        affordable = n_stored * _LIST / (size(problem.ranks.by_row) / n_columns + _DRAW)
        if not search_by_columns(workspace, int(min(n_columns, affordable))):
            _search_by_rows(workspace, 1)
    return_stand_in(workspace, held)
