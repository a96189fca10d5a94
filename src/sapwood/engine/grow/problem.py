"""Turn targets and settings into the `Problem` that all trees of a fit share."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.jit import prepare
from sapwood.engine.grow.finishing import finish_tree
from sapwood.engine.grow.root import init_root
from sapwood.engine.inputs.ranks import Ranks
from sapwood.engine.node.criteria import BY_OWN_VALUES, DESCRIBED_BY, ENTROPY, FOR_NUMBERS, SQUARED_ERROR
from sapwood.engine.node.partition import divide_by_ranks
from sapwood.engine.node.selection import BY_GAIN
from sapwood.engine.node.state import MAX_TERMS, Problem
from sapwood.engine.split.best import find_split, search_lanes
from sapwood.engine.split.c45 import choose_as_c45
from sapwood.engine.split.categorical import keep_categories, order_categories
from sapwood.engine.split.dividing import divide_by_values, fetch_shared
from sapwood.engine.split.oblique import divide_oblique, find_oblique_split
from sapwood.engine.split.per_column import search_each_column
from sapwood.engine.split.random import draw_cuts
from sapwood.engine.split.sparse import divide_sparse, find_sparse_split, gather_sparse
from sapwood.engine.tasks.own_values import relabel, score_columns
from sapwood.engine.tree.nodes import CATEGORIES, WEIGHTED_SUM, table_length

MAX_ENTRIES = 2**30 - 1  # rows × outputs: node numbers are 32 bits


class Sums(NamedTuple):
    """How hard to look for weighted sums, and how readily to take them. `Problem` has the meanings."""

    sum_breadth: float
    sum_share: float
    term_share: float
    refines_sums: bool


# A single tree wants the best sums, with few terms. A forest wants trees that differ.
TO_READ, TO_AVERAGE = Sums(1.0, 1.0, 0.005, True), Sums(2.0, 0.5, 0.0, False)


@dataclass(frozen=True)
class Settings:
    criterion: int
    max_columns: int
    selection: int = BY_GAIN
    max_depth: int | None = None
    max_leaves: int | None = None
    min_rows_split: int = 2
    min_rows_leaf: int = 1
    min_weight_share_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    shuffle_columns: bool = False
    category_penalty: bool = False
    most_exact: int = 0  # a column of up to this many categories has no penalty
    ignored: tuple[int, ...] = ()  # columns that no node may test
    is_multiway: bool = False
    max_branches: int = 2
    is_random: bool = False
    monotonic: tuple[int, ...] = ()  # monotonic constraints, by column
    sums: Sums | None = None
    needs_gain: bool = False  # a gain of zero makes a leaf
    min_cases: float = 0.0  # if set, splits are chosen as in C4.5, and rows that lack a value are divided
    # What is done to each tree once it has grown.
    confidence: float | None = None  # of C4.5's pruning
    raises_subtrees: bool = True
    ccp_alpha: float = 0.0


def safe_scale(values: NDArray[np.float64]) -> float:
    """What to divide by so that products of a few values stay in range: a power of two, 1 unless they are extreme."""
    exponent = math.frexp(max(values.max(), -values.min()))[1]
    return 1.0 if abs(exponent) < 100 else math.ldexp(1.0, exponent - 1)


def loss_scale(problem: Problem) -> float:
    """What turns a loss in the engine into weight × impurity."""
    if problem.criterion == ENTROPY:
        return 1 / (problem.n_outputs * math.log(2))
    return problem.target_scale * (problem.target_scale if problem.own_criterion == SQUARED_ERROR else 1)


def make_problem(
    ranks: Ranks, n_levels: NDArray[np.int32], targets: NDArray[Any], outputs: NDArray[np.int32], settings: Settings
) -> Problem:
    """`targets` is rows × outputs: numbers for a regression, else each class's slot. `outputs` has each slot's."""
    (n_rows, n_outputs), n_slots = targets.shape, len(outputs)
    max_branches = min(settings.max_branches, n_rows + 1)
    nominal = ranks.columns[ranks.columns["is_nominal"]]
    problem = Problem(
        ranks=ranks,
        n_outputs=n_outputs,
        n_slots=n_slots,
        n_categories=int(nominal["span"].max(initial=-1)) + 1,
        outputs=outputs,
        n_levels=n_levels,
        widest=max(max_branches, int(n_levels.max()) + 2) if settings.is_multiway else 2,
        criterion=DESCRIBED_BY.get(settings.criterion, settings.criterion),
        own_criterion=settings.criterion,
        is_random=settings.is_random,
        monotonic=np.array(settings.monotonic, np.int32),
        selection=settings.selection,
        is_multiway=settings.is_multiway,
        max_branches=max_branches,
        needs_gain=settings.needs_gain,
        min_cases=settings.min_cases,
        divides_rows=settings.min_cases > 0,
        max_depth=min(settings.max_depth or n_rows, n_rows),
        max_leaves=min(settings.max_leaves or 0, 2 * n_rows),
        max_columns=settings.max_columns,
        min_rows_split=min(max(settings.min_rows_split, 2 * settings.min_rows_leaf), n_rows + 1),
        min_rows_leaf=min(settings.min_rows_leaf, n_rows),
        min_weight_share_leaf=settings.min_weight_share_leaf,
        min_gain_share=settings.min_impurity_decrease,
        shuffle_columns=settings.shuffle_columns,
        category_penalty=settings.category_penalty,
        most_exact=settings.most_exact,
        target_scale=1.0,
    )
    if settings.criterion in FOR_NUMBERS:
        problem.target_scale = scale = safe_scale(targets)
        problem.rows = np.tile(np.arange(n_rows, dtype=np.int32), n_outputs)
        problem.slots = np.repeat(np.arange(n_outputs, dtype=np.int32), n_rows)
        problem.targets = targets.T.ravel() / scale
        problem.min_gain_share = problem.min_gain_share / scale / (scale if settings.criterion == SQUARED_ERROR else 1)
    else:
        slots = targets.ravel().astype(np.min_scalar_type(n_slots))  # NumPy sorts narrow integers in linear time
        order = np.argsort(slots, kind="stable")
        problem.rows, problem.slots = (order // n_outputs).astype(np.int32), slots[order].astype(np.int32)
    if settings.criterion == ENTROPY:
        problem.min_gain_share *= n_outputs * math.log(2)  # the engine sums nats over outputs
    if settings.is_multiway:
        problem.longest_table = table_length(CATEGORIES, problem.widest)
    _prepare_stages(problem, has_nominal=len(nominal) > 0)
    return problem


def allow_sums(problem: Problem, sums: Sums, spans: NDArray[np.float64]) -> None:
    """Let tests also weigh several columns: those whose values span a range, in `spans`, that is not extreme."""
    usable = (spans > 2.0**-400) & (spans < 2.0**400)
    if usable.sum() < 2:
        return
    problem.sum_columns = np.flatnonzero(usable).astype(np.int32)
    problem.sum_scales = np.ldexp(1.0, -np.frexp(np.where(usable, spans, 1))[1])
    problem.sum_breadth, problem.sum_share, problem.term_share, problem.refines_sums = sums
    problem.longest_table = table_length(WEIGHTED_SUM, MAX_TERMS)
    problem.has_usual_stages = False
    problem.search_columns, problem.divide_columns = problem.search, problem.divide
    problem.search, problem.divide = prepare(find_oblique_split), prepare(divide_oblique)


def _prepare_stages(problem: Problem, has_nominal: bool) -> None:
    problem.init_root, problem.finish = prepare(init_root), prepare(finish_tree)
    if has_nominal and not problem.is_multiway:
        problem.order_categories, problem.keep_categories = prepare(order_categories), prepare(keep_categories)
    problem.by_ranks = problem.selection == BY_GAIN and not (problem.is_multiway or problem.needs_gain)
    if problem.by_ranks:
        is_sparse = problem.ranks.matrix.is_sparse
        if problem.own_criterion in BY_OWN_VALUES or len(problem.monotonic):
            problem.relabel, problem.score_columns = prepare(relabel), prepare(score_columns)
            problem.gather_sparse = prepare(gather_sparse) if is_sparse else 0
        if is_sparse and not problem.relabel:
            problem.search = prepare(find_sparse_split)
        else:
            problem.search, problem.search_lanes = prepare(find_split), prepare(search_lanes)
        problem.divide = prepare(divide_sparse if is_sparse else divide_by_ranks)
        problem.draw_cuts = prepare(draw_cuts) if problem.is_random else 0
        problem.tries_both_routes = problem.ranks.has_missing
        problem.has_usual_stages = not (is_sparse or problem.relabel)
    else:
        problem.search = prepare(choose_as_c45 if problem.min_cases else search_each_column)
        problem.divide = prepare(divide_by_values)
        problem.fetch_shared = prepare(fetch_shared) if problem.divides_rows else 0
