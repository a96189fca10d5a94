"""Allocate, reuse and enlarge a thread's workspace.

Arrays are sized for the worst binary tree, but only what a tree reaches takes memory.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.structs import uncleared, zeroed, zeroed_fields
from sapwood.engine.grow import loop
from sapwood.engine.inputs.sorting import make_sorter
from sapwood.engine.node.criteria import SQUARED_ERROR
from sapwood.engine.node.state import (
    BATCH,
    COLUMN_STATE,
    ENTRY,
    LANES,
    MOMENTS,
    PENDING,
    VALUE,
    WIDE,
    ColumnDraw,
    Group,
    Histogram,
    Problem,
    Scan,
    Workspace,
    make_node,
    suit_node,
)
from sapwood.engine.split.best import FINER, MAX_BINS, MAX_CELLS
from sapwood.engine.split.by_columns import make_sparse_scratch
from sapwood.engine.split.c45 import make_c45
from sapwood.engine.split.category_histogram import make_categories, suit_categories
from sapwood.engine.split.chaid import make_chaid
from sapwood.engine.split.dividing import make_division
from sapwood.engine.split.per_column_scratch import make_per_column
from sapwood.engine.split.projections import make_projections
from sapwood.engine.tasks.own_values import make_own_values
from sapwood.engine.tree.nodes import CELL, NODE, TreeStruct

# A multiway tree may pass a binary tree's two nodes a row by this many, which is 1 GiB of nodes. Beyond that, a clear
# error is better than running out of memory.
MAX_EXTRA_NODES = 2**26
# Workspaces are kept for problems with no size above `_SMALL`, and at most `_MOST_SPARE` of them. Higher limits would
# save more allocations, and hold more memory between fits.
_SMALL, _MOST_SPARE = 2**10, 4
_SPARE: dict[tuple[int, ...], Workspace] = {}
_NO_PROBLEM = Problem()


def _sizes_of(problem: Problem) -> tuple[int, int, int, int]:
    """Return a problem's numbers of entries, columns, slots and categories."""
    return len(problem.rows), problem.ranks.n_columns, problem.n_slots, problem.n_categories


def _shape_of(problem: Problem) -> tuple[int, ...] | None:
    """Return the key under which a small problem's workspace is kept, or None if it is not to be kept.

    Sizes are rounded up to powers of two, so that similar problems share a key, as the fits of a grid search do.
    """
    sizes = _sizes_of(problem)
    if not problem.has_usual_stages or max(sizes) > _SMALL:
        return None
    return *(size and 1 << size.bit_length() for size in sizes), problem.criterion == SQUARED_ERROR


def take_workspace(problem: Problem) -> Workspace:
    """Return a workspace for one thread. Making one takes longer than growing a small tree, so a few are kept."""
    if (shape := _shape_of(problem)) is None:
        sizes = problem.ranks.matrix.n_rows, *_sizes_of(problem), problem.max_depth, problem.max_leaves
        workspace = _make_workspace(problem, *sizes)
    else:
        n, n_columns, n_slots, n_codes, _ = shape
        spare = _SPARE.pop(shape, None)
        workspace = spare or _make_workspace(problem, n, n, n_columns, n_slots, n_codes, n, 2 * n)
    workspace.problem, workspace.search, draw = problem, problem.search, workspace.draw
    draw.n_columns, draw.max_columns, draw.shuffles = problem.n_drawable, problem.max_columns, problem.shuffle_columns
    suit_node(workspace.node, problem.criterion, problem.selection, problem.n_outputs, problem.min_rows_leaf)
    if problem.n_categories:
        suit_categories(workspace.categories, problem)
    return workspace


def return_workspace(workspace: Workspace) -> None:
    """Keep a small workspace for a later fit. No thread may still be using it."""
    if shape := _shape_of(workspace.problem):
        workspace.problem = _NO_PROBLEM  # which lets go of the table
        if len(_SPARE) >= _MOST_SPARE:
            _SPARE.clear()
        _SPARE[shape] = workspace


def _make_workspace(
    problem: Problem, n_rows: int, n_entries: int, n_columns: int, n_slots: int, n_codes: int, depth: int, n_leaves: int
) -> Workspace:
    """Allocate a workspace of these sizes, with scratch for only those optional stages that the problem uses."""
    capacity = n_entries + WIDE
    n_bins = min(MAX_BINS * (FINER if problem.seeks_each else 1), 4 * capacity) + WIDE
    n_sums = min(MAX_CELLS, n_bins * n_slots) * LANES * (MOMENTS if problem.criterion == SQUARED_ERROR else 1)
    entries = uncleared((8 if problem.divides_rows else 2) * capacity, ENTRY, is_filled=not problem.divides_rows)
    workspace = Workspace(
        entries=entries,
        values=uncleared(2 * capacity, VALUE, is_filled=True)
        if problem.criterion == SQUARED_ERROR
        else entries.view(VALUE),
        node=make_node(n_slots, problem.criterion, problem.selection, problem.n_outputs, problem.min_rows_leaf),
        group=Group(
            keys=uncleared(capacity * LANES, np.int32, is_filled=True),
            cuts=uncleared(n_bins * LANES, np.int32),
            gains=uncleared(n_bins * LANES, np.float64),
            **zeroed_fields(np.int32, LANES, "commonest", "low", "high", "best_cuts", "drawn_cuts"),
            **zeroed_fields(np.int32, LANES + 1, "columns", "offsets", "masks"),
            **zeroed_fields(np.float64, LANES, "penalty_factor", "best_gains", "middles"),
        ),
        histogram=Histogram(
            sums=uncleared(n_sums, np.float64),
            counts=np.zeros(n_bins * LANES, np.int32),
            **_uncleared(np.int32, BATCH * LANES, "cells", "places"),
            **zeroed_fields(np.int32, LANES, "shifts", "origins"),
            **_uncleared(np.float64, n_bins * LANES, "weights", "bounds"),
        ),
        scan=Scan(
            keys=np.empty(capacity, np.int32), **_uncleared(np.float64, capacity, "before", "after", "gains", "weights")
        ),
        sorter=make_sorter(capacity),
        draw=ColumnDraw(order=np.empty(n_columns, np.int32), swaps=np.empty(n_columns, np.int32)),
        cut_rows=uncleared(n_rows, np.int64),
        column_states=np.empty(n_columns, COLUMN_STATE),
        stack=np.empty(depth + 2, PENDING),
        heap=np.empty(n_leaves + 1, PENDING),
        tree=TreeStruct(
            nodes=uncleared(2 * n_rows, NODE),
            cells=uncleared(capacity, CELL),
            tables=zeroed(problem.longest_table and problem.longest_table + capacity, np.float64),
            categories=np.empty(2 * n_codes + 1, np.int32),
        ),
        **_uncleared(np.int32, 2 * n_rows, "leaf_rows", "margins"),
        **_uncleared(np.float64, 2 * n_rows, "leaf_weights", "leaf_losses"),
    )
    if "leaders" in vars(problem):
        workspace.n_merged = uncleared(n_rows, np.int32)
    if not problem.by_ranks:
        workspace.per_column, workspace.division = make_per_column(problem), make_division(problem)
    if problem.divides_rows:
        workspace.c45 = make_c45(problem)
    if "chaid" in vars(problem):
        workspace.chaid = make_chaid(problem)
    if problem.relabel:
        workspace.own_values, workspace.bounds = make_own_values(problem), zeroed(4 * (n_rows + WIDE), np.float64)
        workspace.bounds[:2] = -np.inf, np.inf
    if problem.search_columns:
        workspace.projections = make_projections(problem)
    if problem.ranks.matrix.is_sparse or problem.grow_chain:
        workspace.sparse = make_sparse_scratch(problem)
    if n_codes:
        workspace.categories = make_categories(n_codes, capacity, n_slots, workspace.sorter)
        workspace.goes_left = np.zeros(n_codes, np.int32)
    return workspace


def _uncleared(dtype: Any, length: int, *names: str) -> dict[str, NDArray[Any]]:
    """Make an `uncleared` array for each of some fields of a struct."""
    return {name: uncleared(length, dtype) for name in names}


def enlarge(workspace: Workspace, lacking: int) -> None:
    """Double the arrays that `grow_nodes` has asked for."""
    tree, problem = workspace.tree, workspace.problem
    if lacking == loop.MORE_NODES and workspace.n_nodes > 2 * len(problem.rows) + MAX_EXTRA_NODES:
        raise MemoryError(
            f"The tree has passed {workspace.n_nodes:,} nodes, since C4.5 gives each category a branch and a column "
            f"has {problem.n_levels.max():,} categories. Drop that column, pool its rare categories, or raise "
            "min_cases."
        )
    by_node = [(workspace, name) for name in ("leaf_rows", "leaf_weights", "leaf_losses", "margins")]
    arrays: dict[int, list[Any]] = {
        loop.MORE_CATEGORIES: [(tree, "categories")],
        loop.MORE_TABLES: [(tree, "tables")],
        loop.MORE_NODES: [(tree, "nodes"), *by_node],
        loop.MORE_CELLS: [(tree, "cells")],
        loop.MORE_STACK: [(workspace, "stack")],
        loop.MORE_ENTRIES: [(workspace, "entries")],
    }
    for owner, name in arrays[lacking]:
        old = getattr(owner, name)
        new = zeroed(2 * len(old), old.dtype)
        new.view(np.uint8)[: old.nbytes] = old.view(np.uint8)
        setattr(owner, name, new)
    if lacking == loop.MORE_ENTRIES:
        workspace.values = workspace.entries.view(VALUE)
