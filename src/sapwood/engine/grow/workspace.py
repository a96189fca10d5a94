"""A thread's scratch space. Arrays are sized for the worst binary tree, but only what a tree reaches takes memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.structs import uncleared, zeroed
from sapwood.engine.grow import loop
from sapwood.engine.inputs.sorting import make_sorter
from sapwood.engine.node.criteria import SQUARED_ERROR
from sapwood.engine.node.state import (
    BATCH,
    CANDIDATE,
    CATEGORY,
    COLUMN_STATE,
    DRAWN,
    ENTRY,
    INTERVAL,
    LANES,
    MAX_TERMS,
    MOMENTS,
    PAIR,
    PENDING,
    SLOT,
    VALUE,
    WIDE,
    Categories,
    Group,
    Histogram,
    Medians,
    Node,
    OwnValues,
    PerColumn,
    Problem,
    Projections,
    Scan,
    SparseScratch,
    Test,
    Workspace,
)
from sapwood.engine.split.best import MAX_BINS, MAX_CELLS
from sapwood.engine.split.categorical import MAX_EXHAUSTIVE, N_SUBSETS
from sapwood.engine.split.category_histogram import COPIES, N_SUMS
from sapwood.engine.tree.nodes import CELL, NODE, TreeStruct

MAX_EXTRA_NODES = 2**26  # beyond the two a row that a binary tree can have
_SMALL, _MOST_SPARE = 2**10, 4
_SPARE: dict[tuple[int, ...], Workspace] = {}
_NO_PROBLEM = Problem()


def _sizes_of(problem: Problem) -> tuple[int, int, int, int]:
    return len(problem.rows), problem.ranks.n_columns, problem.n_slots, problem.n_categories


def _shape_of(problem: Problem) -> tuple[int, ...] | None:
    """What a small problem shares with those that can use its workspace, as the fits of a grid search do."""
    sizes = _sizes_of(problem)
    if not problem.has_usual_stages or max(sizes) > _SMALL:
        return None
    return *(size and 1 << size.bit_length() for size in sizes), problem.criterion == SQUARED_ERROR


def take_workspace(problem: Problem) -> Workspace:
    """Making a workspace takes longer than growing a small tree, so a few are kept."""
    if (shape := _shape_of(problem)) is None:
        sizes = _sizes_of(problem)
        return _make_workspace(problem, problem.ranks.matrix.n_rows, *sizes, problem.max_depth, problem.max_leaves)
    n, n_columns, n_slots, n_codes, _ = shape
    workspace = _SPARE.pop(shape, None) or _make_workspace(problem, n, n, n_columns, n_slots, n_codes, n, 2 * n)
    workspace.problem, workspace.search = problem, problem.search
    _suit(workspace.node, problem)
    return workspace


def return_workspace(workspace: Workspace) -> None:
    """Once no thread uses it."""
    if shape := _shape_of(workspace.problem):
        workspace.problem = _NO_PROBLEM  # which lets go of the table
        if len(_SPARE) >= _MOST_SPARE:
            _SPARE.clear()
        _SPARE[shape] = workspace


def _make_workspace(
    problem: Problem, n_rows: int, n_entries: int, n_columns: int, n_slots: int, n_codes: int, depth: int, n_leaves: int
) -> Workspace:
    capacity = n_entries + WIDE
    n_bins = min(MAX_BINS, 4 * capacity) + WIDE
    n_sums = min(MAX_CELLS, n_bins * n_slots) * LANES * (MOMENTS if problem.criterion == SQUARED_ERROR else 1)
    entries = uncleared((8 if problem.divides_rows else 2) * capacity, ENTRY)
    workspace = Workspace(
        problem=problem,
        search=problem.search,
        entries=entries,
        values=uncleared(2 * capacity, VALUE) if problem.criterion == SQUARED_ERROR else entries.view(VALUE),
        node=make_node(problem, n_slots),
        group=Group(
            keys=uncleared(capacity * LANES, np.int32),
            cuts=uncleared(n_bins * LANES, np.int32),
            gains=uncleared(n_bins * LANES, np.float64),
            **_arrays(np.int32, LANES, "commonest", "low", "high", "best_cuts", "drawn_cuts"),
            **_arrays(np.int32, LANES + 1, "columns", "offsets", "masks"),
            **_arrays(np.float64, LANES, "penalty_factor", "best_gains", "middles"),
        ),
        histogram=Histogram(
            sums=uncleared(n_sums, np.float64),
            counts=np.zeros(n_bins * LANES, np.int32),
            cells=uncleared(BATCH * LANES, np.int32),
            **_arrays(np.int32, LANES, "shifts", "origins"),
            weights=zeroed(n_bins * LANES, np.float64),  # bin 0 must weigh nothing, and count nothing
            bounds=uncleared(n_bins * LANES, np.float64),
        ),
        scan=Scan(
            keys=np.empty(capacity, np.int32), **_uncleared(np.float64, capacity, "before", "after", "gains", "weights")
        ),
        sorter=make_sorter(capacity),
        column_order=np.empty(n_columns, np.int32),
        swaps=np.empty(n_columns, np.int32),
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
    if not problem.by_ranks:
        workspace.per_column = make_per_column(problem)
    if problem.relabel:
        workspace.own_values = _make_own_values(problem)
    if problem.search_columns:
        workspace.projections = _make_projections(problem)
    if problem.ranks.matrix.is_sparse:
        workspace.sparse = SparseScratch(
            positions=zeroed(n_rows, np.int64),
            links=zeroed(capacity, np.int32),
            counts=zeroed(n_columns, np.int64),
            present=zeroed(n_columns + 1, np.int32),
            items=zeroed(len(problem.ranks.by_row) * problem.n_outputs + capacity, np.int64),
            run=zeroed(capacity, np.int64),
        )
    if n_codes:
        workspace.categories = make_categories(n_codes, capacity, n_slots)
    return workspace


def make_categories(n_codes: int, n_pairs: int, n_slots: int) -> Categories:
    return Categories(
        counts=np.empty(LANES, np.int32),
        capacity=n_codes,
        present=np.empty(n_codes * LANES, CATEGORY),
        pairs=np.empty(n_pairs, PAIR),
        goes_left=np.zeros(n_codes, np.int32),
        lookup=np.empty(n_codes, np.int32),
        scores=np.empty(n_codes + MAX_EXHAUSTIVE),
        keys=np.empty(n_codes, np.int64),
        axis=np.empty(n_slots),
        subsets=np.empty(7 * N_SUBSETS),
        in_segment=zeroed(COPIES * n_codes * N_SUMS, np.float64),
        in_node=zeroed(n_codes * N_SUMS, np.float64),
    )


def make_node(problem: Problem, n_slots: int = 0) -> Node:
    n_slots = n_slots or problem.n_slots
    _suit(
        node := Node(slots=np.empty(n_slots, SLOT), **_arrays(np.int32, n_slots, "segment_slots", "segment_stops")),
        problem,
    )
    return node


def _suit(node: Node, problem: Problem) -> None:
    node.criterion, node.selection, node.n_outputs = problem.criterion, problem.selection, problem.n_outputs
    node.min_count = problem.min_rows_leaf * problem.n_outputs if problem.min_rows_leaf > 1 else 0


def _make_own_values(problem: Problem) -> OwnValues:
    n_rows, capacity = problem.ranks.matrix.n_rows + WIDE, len(problem.rows) + 2 * problem.n_outputs
    own_values = OwnValues(
        medians=Medians(
            keys=zeroed(n_rows, np.int64),
            block_sums=zeroed(n_rows, np.float64),
            positions=zeroed(capacity, np.int32),
            **_arrays(np.int32, n_rows, "earlier", "later"),
            **_arrays(np.float64, capacity, "targets", "weights"),
        ),
        counts=zeroed(n_rows, np.int32),
        values=zeroed(2 * n_rows * problem.n_slots, np.float64),
        **_arrays(np.float64, n_rows, "lefts", "rights", "left_values", "right_values"),
        **_arrays(np.float64, 4 * n_rows, "losses", "bounds"),
    )
    own_values.bounds[:2] = -np.inf, np.inf
    return own_values


def _make_projections(problem: Problem) -> Projections:
    capacity, n_drawn = len(problem.rows) + 2 * WIDE, len(problem.sum_columns) + 1
    return Projections(
        columns=np.zeros(n_drawn, DRAWN),
        order=np.zeros(n_drawn, np.int32),
        values=zeroed(n_drawn * capacity, np.float64),
        sums=zeroed(n_drawn * problem.n_slots + LANES, np.float64),
        factors=zeroed(MAX_TERMS * n_drawn, np.float64),
        contrast=zeroed(problem.n_slots + LANES, np.float64),
        projected=zeroed(capacity * LANES, np.float64),
        n_terms=zeroed(LANES, np.int32),
        **_arrays(np.float64, (MAX_TERMS + 2) ** 2, "system", "solution", "coefficients", "best"),
        **_arrays(np.float64, capacity, "weights", "amounts", "product", "sides", "costs", "heights"),
        **_arrays(np.int32, capacity, "first_blanks", "goes_left"),
    )


def make_per_column(problem: Problem) -> PerColumn:
    capacity, widest = len(problem.rows) + WIDE, problem.widest + 2
    return PerColumn(
        part=make_node(problem),
        test=Test(),
        best=Test(),
        run=zeroed(capacity, np.int64),
        ranked_by=zeroed(capacity, np.float64),
        branches=zeroed(capacity, np.int32),
        maxima=np.empty(problem.n_outputs),
        intervals=np.empty(problem.max_branches + 1, INTERVAL),
        candidates=np.empty(problem.ranks.n_columns, CANDIDATE),
        branch_counts=zeroed(widest, np.int32),
        **_arrays(np.float64, widest, "branch_weights", "branch_sums", "branch_terms", "branch_maxima"),
    )


def _arrays(dtype: Any, length: int, *names: str) -> dict[str, NDArray[Any]]:
    return {name: zeroed(length, dtype) for name in names}


def _uncleared(dtype: Any, length: int, *names: str) -> dict[str, NDArray[Any]]:
    return {name: uncleared(length, dtype) for name in names}


def enlarge(workspace: Workspace, lacking: int) -> None:
    """Double the arrays that `grow` has asked for."""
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
