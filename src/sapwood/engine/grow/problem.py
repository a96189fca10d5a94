"""Turn ranks, targets and limits into the `Problem` that a fit's kernels share, and choose its stages."""

import math

import numpy as np

from sapwood.engine.compiler.kernels import address_of_stage
from sapwood.engine.grow.finishing import finish_tree
from sapwood.engine.grow.limits import Limits, Oblique
from sapwood.engine.grow.root import init_root
from sapwood.engine.inputs.equal_rows import find_leaders
from sapwood.engine.inputs.ranking import Ranks
from sapwood.engine.inputs.targets import Targets
from sapwood.engine.node.criteria import BY_OWN_VALUES, ENTROPY, SQUARED_ERROR, STATISTICS_BY
from sapwood.engine.node.partition import divide_by_ranks
from sapwood.engine.node.selection import BY_GAIN
from sapwood.engine.node.state import Problem
from sapwood.engine.split.best import find_split, search_lanes
from sapwood.engine.split.bins import BinnedRanks
from sapwood.engine.split.c45 import choose_as_c45
from sapwood.engine.split.categorical import keep_categories, order_categories
from sapwood.engine.split.chaid import choose_as_chaid, make_rules
from sapwood.engine.split.chains import grow_chain
from sapwood.engine.split.dividing import divide_by_values, fetch_shared
from sapwood.engine.split.listed_categories import try_categories
from sapwood.engine.split.oblique import divide_oblique, find_oblique_split
from sapwood.engine.split.per_column import search_each_column
from sapwood.engine.split.projections import MAX_TERMS
from sapwood.engine.split.random import draw_cuts
from sapwood.engine.split.sparse import divide_sparse, fewest_by_columns, find_sparse_split, gather_sparse
from sapwood.engine.tasks.own_values import relabel, score_columns
from sapwood.engine.tree.nodes import CATEGORIES, WEIGHTED_SUM, table_length

# A dense table grows chains if so few of its values differ from their columns' commonest. Those of columns with few
# values count double, since their chains are short. On made-up tables, chains gained 1.3 to 3.2 times below this share,
# and within a tenth either way above it.
_MOST_SHARE_FOR_CHAINS, _FEW_VALUES = 0.15, 16
_FEWEST_ROWS_FOR_CHAINS, _FEWEST_LEVELS_FOR_CHAINS = 2**10, 3  # or making the lists would not pay


def loss_scale(problem: Problem) -> float:
    """Return the factor that turns a loss in the engine's units into weight × impurity."""
    if problem.criterion == ENTROPY:
        return 1 / (problem.n_outputs * math.log(2))
    return problem.target_scale * (problem.target_scale if problem.own_criterion == SQUARED_ERROR else 1)


def make_problem(ranks: Ranks, targets: Targets, limits: Limits, n_drawable: int) -> Problem:
    """Put a fit into the kernels' terms, and choose the stages that it needs."""
    n_rows, table = len(ranks.matrix), ranks.struct_with_values if limits.is_random else ranks.struct
    max_branches, nominal = min(limits.max_branches, n_rows + 1), table.columns[table.columns["is_nominal"]]
    problem = Problem(
        ranks=table,
        rows=targets.rows,
        slots=targets.slots,
        targets=targets.values,
        target_scale=targets.scale,
        outputs=targets.outputs,
        n_outputs=targets.n_outputs,
        n_slots=len(targets.outputs),
        n_categories=int(nominal["span"].max(initial=-1)) + 1,
        n_levels=ranks.n_levels,
        widest=max(max_branches, int(ranks.n_levels.max()) + 2) if limits.is_multiway else 2,
        criterion=STATISTICS_BY.get(limits.criterion, limits.criterion),
        own_criterion=limits.criterion,
        is_random=limits.is_random,
        monotonic=np.array(limits.monotonic, np.int32),
        selection=limits.selection,
        is_multiway=limits.is_multiway,
        max_branches=max_branches,
        needs_gain=limits.needs_gain,
        min_cases=limits.min_cases,
        divides_rows=limits.min_cases > 0,
        max_depth=min(limits.max_depth or n_rows, n_rows),
        max_leaves=min(limits.max_leaves or 0, 2 * n_rows),
        n_drawable=n_drawable,
        max_columns=limits.max_columns,
        min_rows_split=min(limits.min_rows_split, n_rows + 1),
        min_rows_leaf=min(limits.min_rows_leaf, n_rows),
        min_weight_share_leaf=limits.min_weight_share_leaf,
        shuffle_columns=limits.shuffle_columns,
        category_penalty=limits.category_penalty,
        most_exact=limits.most_exact,
    )
    if least := limits.min_impurity_decrease:
        least = least / targets.scale / (targets.scale if limits.criterion == SQUARED_ERROR else 1)
        # The engine sums entropy in nats, and over the outputs.
        problem.min_gain_share = least * (targets.n_outputs * math.log(2) if limits.criterion == ENTROPY else 1)
    if limits.is_multiway:
        problem.longest_table = table_length(CATEGORIES, problem.widest)
    _prepare_stages(problem, has_nominal=len(nominal) > 0)
    if limits.chaid and isinstance(ranks, BinnedRanks):
        *alphas, _, counts, _ = limits.chaid
        problem.chaid = make_rules(ranks, alphas[0], alphas[1], np.array(counts))
        problem.search = address_of_stage(choose_as_chaid)
    if limits.oblique:
        _allow_sums(problem, limits.oblique)
    if table.matrix.is_sparse:
        problem.fewest_by_columns = fewest_by_columns(problem)
    if n_drawable == table.n_columns:
        _allow_chains(problem, ranks)
    return problem


def merge_equal_rows(problem: Problem, targets: Targets) -> None:
    """Let one entry stand for all the rows that are equal, if they are many and no rule counts a node's rows."""
    has_penalty = problem.category_penalty and problem.n_categories
    counts_rows = problem.min_rows_split > 2 or problem.min_rows_leaf > 1 or has_penalty
    is_usual = problem.by_ranks and not (problem.relabel or problem.search_columns or problem.ranks.matrix.is_sparse)
    if is_usual and not counts_rows and (leaders := find_leaders(problem.ranks, targets)) is not None:
        problem.leaders = leaders


def _allow_chains(problem: Problem, ranks: Ranks) -> None:
    """Let large nodes grow as chains, if the table is mostly zeros and nothing needs each node's entries apart."""
    table = problem.ranks
    if problem.max_leaves or problem.relabel or problem.search_columns or not problem.by_ranks:
        return
    if not table.matrix.is_sparse:
        is_small = table.matrix.n_rows < _FEWEST_ROWS_FOR_CHAINS or problem.max_depth < _FEWEST_LEVELS_FOR_CHAINS
        if is_small or problem.is_random:
            return
        if (ranks.shares_of_others * np.where(ranks.n_values > _FEW_VALUES, 1, 2)).mean() > _MOST_SHARE_FOR_CHAINS:
            return
        ranks.add_lists()
        problem.try_categories = address_of_stage(try_categories) if problem.n_categories else 0
        # A column's first use reads its whole list, which should be no longer than the node.
        problem.fewest_by_columns = len(table.by_column) * problem.n_outputs // table.n_columns
    problem.grow_chain, problem.has_usual_stages = address_of_stage(grow_chain), False


def _allow_sums(problem: Problem, oblique: Oblique) -> None:
    """Let tests also weigh several columns: those whose values span a range that is not extreme."""
    spans = np.array(oblique.spans)
    usable = (spans > 2.0**-400) & (spans < 2.0**400)  # so that the product of two stays within float64
    if usable.sum() < 2:
        return
    problem.sum_columns = np.flatnonzero(usable).astype(np.int32)
    problem.sum_scales = np.ldexp(1.0, -np.frexp(np.where(usable, spans, 1))[1])
    problem.sum_breadth, problem.sum_share = oblique.breadth, oblique.most_share
    problem.term_share, problem.refines_sums = oblique.term_share, oblique.refines
    problem.longest_table = table_length(WEIGHTED_SUM, MAX_TERMS)
    problem.has_usual_stages = False
    problem.search_columns, problem.divide_columns = problem.search, problem.divide
    problem.search, problem.divide = address_of_stage(find_oblique_split), address_of_stage(divide_oblique)


def _prepare_stages(problem: Problem, has_nominal: bool) -> None:
    """Choose the stages that the problem needs, and store their addresses in it.

    Binary splits that are chosen by gain are searched and divided on ranks. All others get the per-column search, or
    C4.5's, and are divided by value.
    """
    problem.init_root, problem.finish = address_of_stage(init_root), address_of_stage(finish_tree)
    if has_nominal and not problem.is_multiway:
        problem.order_categories, problem.keep_categories = (
            address_of_stage(order_categories),
            address_of_stage(keep_categories),
        )
    problem.by_ranks = problem.selection == BY_GAIN and not (problem.is_multiway or problem.needs_gain)
    if problem.by_ranks:
        is_sparse = problem.ranks.matrix.is_sparse
        if problem.own_criterion in BY_OWN_VALUES or len(problem.monotonic):
            problem.relabel, problem.score_columns = address_of_stage(relabel), address_of_stage(score_columns)
            problem.gather_sparse = address_of_stage(gather_sparse) if is_sparse else 0
        if is_sparse and not problem.relabel:
            problem.search = address_of_stage(find_sparse_split)
        else:
            problem.search, problem.search_lanes = address_of_stage(find_split), address_of_stage(search_lanes)
        problem.divide = address_of_stage(divide_sparse if is_sparse else divide_by_ranks)
        problem.draw_cuts = address_of_stage(draw_cuts) if problem.is_random else 0
        problem.tries_both_routes = problem.ranks.has_missing
        problem.has_usual_stages = not (is_sparse or problem.relabel)
    else:
        problem.search = address_of_stage(choose_as_c45 if problem.min_cases else search_each_column)
        problem.divide = address_of_stage(divide_by_values)
        problem.fetch_shared = address_of_stage(fetch_shared) if problem.divides_rows else 0
