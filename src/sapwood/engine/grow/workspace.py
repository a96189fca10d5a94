"""A thread's scratch space. Arrays are sized for the worst binary tree, but only what a tree reaches takes memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.structs import scratch, uncleared
from sapwood.engine.grow import growth
from sapwood.engine.inputs.sorting import make_sorter
from sapwood.engine.node.criteria import SQUARED_ERROR
from sapwood.engine.node.state import (
    BATCH,
    CANDIDATE,
    CATEGORY,
    DRAWN,
    ENTRY,
    KNOWN,
    LANES,
    MAX_TERMS,
    MOMENTS,
    PAIR,
    PIECE,
    SLOT,
    TASK,
    VALUE,
    WIDE,
    Buckets,
    Categories,
    Group,
    Grower,
    Medians,
    Mixer,
    Node,
    Numbers,
    Problem,
    Scan,
    SparseRoom,
    Survey,
    Test,
)
from sapwood.engine.split.categories import MAX_EXHAUSTIVE, N_SUBSETS
from sapwood.engine.split.search import MAX_BUCKETS, MAX_CELLS
from sapwood.engine.split.tally import COPIES, TALLIES
from sapwood.engine.tree.nodes import CELL, NODE, TreeArrays

MAX_EXTRA_NODES = 2**26  # beyond the two a row that a binary tree can have
_SMALL, _MOST_SPARE = 2**10, 4
_SPARE: dict[tuple[int, ...], Grower] = {}
_NO_PROBLEM = Problem()


def _sizes_of(problem: Problem) -> tuple[int, int, int, int]:
    return len(problem.rows), problem.ranks.n_columns, problem.n_slots, problem.n_categories


def _shape_of(problem: Problem) -> tuple[int, ...] | None:
    """What a small problem shares with those that can use its grower, as the fits of a grid search do."""
    sizes = _sizes_of(problem)
    if not problem.has_usual_stages or max(sizes) > _SMALL:
        return None
    return *(size and 1 << size.bit_length() for size in sizes), problem.criterion == SQUARED_ERROR


def take_grower(problem: Problem) -> Grower:
    """Making a grower takes longer than growing a small tree, so a few are kept."""
    if (shape := _shape_of(problem)) is None:
        sizes = _sizes_of(problem)
        return _make_grower(problem, problem.ranks.matrix.n_rows, *sizes, problem.max_depth, problem.max_leaves)
    n, n_columns, n_slots, n_codes, _ = shape
    grower = _SPARE.pop(shape, None) or _make_grower(problem, n, n, n_columns, n_slots, n_codes, n, 2 * n)
    grower.problem, grower.search = problem, problem.search
    _suit(grower.node, problem)
    return grower


def return_grower(grower: Grower) -> None:
    """Once no thread uses it."""
    if shape := _shape_of(grower.problem):
        grower.problem = _NO_PROBLEM  # which lets go of the table
        if len(_SPARE) >= _MOST_SPARE:
            _SPARE.clear()
        _SPARE[shape] = grower


def _make_grower(
    problem: Problem, n_rows: int, n_entries: int, n_columns: int, n_slots: int, n_codes: int, depth: int, n_leaves: int
) -> Grower:
    room = n_entries + WIDE
    n_buckets = min(MAX_BUCKETS, 4 * room) + WIDE
    n_sums = min(MAX_CELLS, n_buckets * n_slots) * LANES * (MOMENTS if problem.criterion == SQUARED_ERROR else 1)
    entries = uncleared((8 if problem.divides_rows else 2) * room, ENTRY)
    grower = Grower(
        problem=problem,
        search=problem.search,
        entries=entries,
        values=uncleared(2 * room, VALUE) if problem.criterion == SQUARED_ERROR else entries.view(VALUE),
        node=make_node(problem, n_slots),
        group=Group(
            keys=uncleared(room * LANES, np.int32),
            cuts=uncleared(n_buckets * LANES, np.int32),
            gains=uncleared(n_buckets * LANES, np.float64),
            **_arrays(np.int32, LANES, "commonest", "low", "high", "best_cuts", "drawn_cuts"),
            **_arrays(np.int32, LANES + 1, "columns", "offsets", "masks"),
            **_arrays(np.float64, LANES, "trust", "best_gains", "middles"),
        ),
        buckets=Buckets(
            sums=uncleared(n_sums, np.float64),
            counts=np.zeros(n_buckets * LANES, np.int32),
            cells=uncleared(BATCH * LANES, np.int32),
            **_arrays(np.int32, LANES, "shifts", "origins"),
            weights=scratch(n_buckets * LANES, np.float64),  # bucket 0 must weigh nothing, and count nothing
            bounds=uncleared(n_buckets * LANES, np.float64),
        ),
        scan=Scan(keys=np.empty(room, np.int32), **_uncleared(np.float64, room, "before", "after", "gains", "weights")),
        sorter=make_sorter(room),
        column_order=np.empty(n_columns, np.int32),
        swaps=np.empty(n_columns, np.int32),
        known=np.empty(n_columns, KNOWN),
        stack=np.empty(depth + 2, TASK),
        heap=np.empty(n_leaves + 1, TASK),
        tree=TreeArrays(
            nodes=uncleared(2 * n_rows, NODE),
            cells=uncleared(room, CELL),
            tables=scratch(problem.longest_table and problem.longest_table + room, np.float64),
            categories=np.empty(2 * n_codes + 1, np.int32),
        ),
        **_uncleared(np.int32, 2 * n_rows, "leaf_rows", "margins"),
        **_uncleared(np.float64, 2 * n_rows, "leaf_weights", "leaf_losses"),
    )
    if not problem.by_ranks:
        grower.survey = make_survey(problem)
    if problem.annotate:
        grower.numbers = _make_numbers(problem)
    if problem.search_columns:
        grower.mixer = _make_mixer(problem)
    if problem.ranks.matrix.is_sparse:
        grower.sparse = SparseRoom(
            places=scratch(n_rows, np.int64),
            links=scratch(room, np.int32),
            counts=scratch(n_columns, np.int64),
            present=scratch(n_columns + 1, np.int32),
            items=scratch(len(problem.ranks.by_row) * problem.n_outputs + room, np.int64),
            run=scratch(room, np.int64),
        )
    if n_codes:
        grower.categories = make_categories(n_codes, room, n_slots)
    return grower


def make_categories(n_codes: int, n_pairs: int, n_slots: int) -> Categories:
    return Categories(
        counts=np.empty(LANES, np.int32),
        room=n_codes,
        present=np.empty(n_codes * LANES, CATEGORY),
        pairs=np.empty(n_pairs, PAIR),
        goes_left=np.zeros(n_codes, np.int32),
        lookup=np.empty(n_codes, np.int32),
        scores=np.empty(n_codes + MAX_EXHAUSTIVE),
        keys=np.empty(n_codes, np.int64),
        direction=np.empty(n_slots),
        subsets=np.empty(7 * N_SUBSETS),
        in_segment=scratch(COPIES * n_codes * TALLIES, np.float64),
        in_node=scratch(n_codes * TALLIES, np.float64),
    )


def make_node(problem: Problem, n_slots: int = 0) -> Node:
    n_slots = n_slots or problem.n_slots
    _suit(
        node := Node(slots=np.empty(n_slots, SLOT), **_arrays(np.int32, n_slots, "segment_slots", "segment_stops")),
        problem,
    )
    return node


def _suit(node: Node, problem: Problem) -> None:
    node.criterion, node.merit, node.n_outputs = problem.criterion, problem.merit, problem.n_outputs
    node.min_count = problem.min_rows_leaf * problem.n_outputs if problem.min_rows_leaf > 1 else 0


def _make_numbers(problem: Problem) -> Numbers:
    n_rows, room = problem.ranks.matrix.n_rows + WIDE, len(problem.rows) + 2 * problem.n_outputs
    numbers = Numbers(
        medians=Medians(
            keys=scratch(n_rows, np.int64),
            block_sums=scratch(n_rows, np.float64),
            places=scratch(room, np.int32),
            **_arrays(np.int32, n_rows, "earlier", "later"),
            **_arrays(np.float64, room, "targets", "weights"),
        ),
        counts=scratch(n_rows, np.int32),
        values=scratch(2 * n_rows * problem.n_slots, np.float64),
        **_arrays(np.float64, n_rows, "lefts", "rights", "left_values", "right_values"),
        **_arrays(np.float64, 4 * n_rows, "losses", "bounds"),
    )
    numbers.bounds[:2] = -np.inf, np.inf
    return numbers


def _make_mixer(problem: Problem) -> Mixer:
    room, n_drawn = len(problem.rows) + 2 * WIDE, len(problem.sum_columns) + 1
    return Mixer(
        columns=np.zeros(n_drawn, DRAWN),
        order=np.zeros(n_drawn, np.int32),
        values=scratch(n_drawn * room, np.float64),
        sums=scratch(n_drawn * problem.n_slots + LANES, np.float64),
        factors=scratch(MAX_TERMS * n_drawn, np.float64),
        contrast=scratch(problem.n_slots + LANES, np.float64),
        projected=scratch(room * LANES, np.float64),
        n_terms=scratch(LANES, np.int32),
        **_arrays(np.float64, (MAX_TERMS + 2) ** 2, "system", "solution", "mix", "best"),
        **_arrays(np.float64, room, "weights", "amounts", "product", "wishes", "stakes", "heights"),
        **_arrays(np.int32, room, "first_blanks", "goes_left"),
    )


def make_survey(problem: Problem) -> Survey:
    room, widest = len(problem.rows) + WIDE, problem.widest + 2
    return Survey(
        part=make_node(problem),
        test=Test(),
        best=Test(),
        run=scratch(room, np.int64),
        merits=scratch(room, np.float64),
        branches=scratch(room, np.int32),
        maxima=np.empty(problem.n_outputs),
        pieces=np.empty(problem.max_branches + 1, PIECE),
        candidates=np.empty(problem.ranks.n_columns, CANDIDATE),
        branch_counts=scratch(widest, np.int32),
        **_arrays(np.float64, widest, "branch_weights", "branch_sums", "branch_terms", "branch_maxima"),
    )


def _arrays(dtype: Any, length: int, *names: str) -> dict[str, NDArray[Any]]:
    return {name: scratch(length, dtype) for name in names}


def _uncleared(dtype: Any, length: int, *names: str) -> dict[str, NDArray[Any]]:
    return {name: uncleared(length, dtype) for name in names}


def enlarge(grower: Grower, lacking: int) -> None:
    """Double the arrays that `grow` has asked for."""
    tree, problem = grower.tree, grower.problem
    if lacking == growth.MORE_NODES and grower.n_nodes > 2 * len(problem.rows) + MAX_EXTRA_NODES:
        raise MemoryError(
            f"The tree has passed {grower.n_nodes:,} nodes, since C4.5 gives each category a branch and a column has "
            f"{problem.n_levels.max():,} categories. Drop that column, pool its rare categories, or raise min_cases."
        )
    by_node = [(grower, name) for name in ("leaf_rows", "leaf_weights", "leaf_losses", "margins")]
    arrays: dict[int, list[Any]] = {
        growth.MORE_CATEGORIES: [(tree, "categories")],
        growth.MORE_TABLES: [(tree, "tables")],
        growth.MORE_NODES: [(tree, "nodes"), *by_node],
        growth.MORE_CELLS: [(tree, "cells")],
        growth.MORE_STACK: [(grower, "stack")],
        growth.MORE_ENTRIES: [(grower, "entries")],
    }
    for owner, name in arrays[lacking]:
        old = getattr(owner, name)
        new = scratch(2 * len(old), old.dtype)
        new.view(np.uint8)[: old.nbytes] = old.view(np.uint8)
        setattr(owner, name, new)
    if lacking == growth.MORE_ENTRIES:
        grower.values = grower.entries.view(VALUE)
