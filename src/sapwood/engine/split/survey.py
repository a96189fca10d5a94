"""Find a node's best split one column at a time: for multiway tests, and for the merits that buckets cannot bound."""

import numpy as np

from sapwood.engine.compiler.jit import inline, kernel
from sapwood.engine.compiler.structs import run
from sapwood.engine.compiler.vectors import first_bit
from sapwood.engine.node.merit import BY_ERROR, BY_RATIO, is_better
from sapwood.engine.node.state import Grower, task_of
from sapwood.engine.split.categories import order_nominal_lanes
from sapwood.engine.split.gather import draw_group, gather_keys, undo_draws
from sapwood.engine.split.intervals import find_intervals, keep_intervals
from sapwood.engine.split.multiway import keep_places, lacks_levels, measure_categories, place_categories
from sapwood.engine.split.pieces import sort_lane
from sapwood.engine.split.tally import clear_tally, is_penalised, tally_lane, trust_in
from sapwood.engine.tree.nodes import COLUMN_SHIFT


@inline
def _test_lane(grower: Grower, index: int) -> None:
    problem, group, test = grower.problem, grower.group, grower.survey.test
    most = problem.max_leaves - grower.n_leaves + 1 if problem.max_leaves else problem.widest
    if problem.is_multiway and group.nominal >> index & 1:
        count, test.n_branches = tally_lane(grower, index), 0
        trust = trust_in(grower, index, count) if is_penalised(grower, index) and count > 2 else 1.0
        n_branches = place_categories(grower, index)
        if trust > 0 and 2 <= n_branches <= most - lacks_levels(grower, index):
            measure_categories(grower, index, n_branches)
        clear_tally(grower, index)
    else:
        trust = 1.0 if problem.is_multiway else group.trust[index]
        sort_lane(grower, index)
        find_intervals(grower, min(problem.max_branches, most))
    test.gain, test.error_gain = test.gain * trust, test.error_gain * trust


@inline
def _keep_lane(grower: Grower, index: int) -> None:
    group, task, test, best = grower.group, task_of(grower), grower.survey.test, grower.survey.best
    best.n_branches, best.gain, best.error_gain = test.n_branches, test.gain, test.error_gain
    best.information = test.information
    task.gain = max(test.error_gain, 0.0) if grower.node.merit == BY_ERROR else test.gain
    task.test = group.columns[index] << COLUMN_SHIFT
    if not group.nominal >> index & 1:
        keep_intervals(grower, group.columns[index])
    elif grower.problem.is_multiway:
        keep_places(grower, index)
    else:
        group.winner, task.n_branches = index, 2
        group.best_cuts[index] = group.low[index] + (grower.sorter.items[grower.survey.pieces[0].stop - 1] >> 32)
        run(grower.problem.keep_categories, grower)


@kernel
def survey_columns(grower: Grower) -> None:
    """Write the node's best split into its task, or a gain of −inf. The draw goes on until a column has a test."""
    problem, node, group, task, best = grower.problem, grower.node, grower.group, task_of(grower), grower.survey.best
    n_columns, drawn, is_settled = problem.ranks.n_columns, 0, False
    task.gain, best.n_branches = -np.inf, 0
    while drawn < (problem.max_columns if best.n_branches else n_columns) and not is_settled:
        is_extra = drawn >= problem.max_columns
        drawn = draw_group(grower, task.seed, drawn, n_columns if is_extra else problem.max_columns)
        if not group.n_lanes:
            continue
        gather_keys(grower)
        if not problem.is_multiway:
            order_nominal_lanes(grower)
        lanes = group.varying
        while lanes and not is_settled:
            index = first_bit(lanes)
            lanes &= lanes - 1
            _test_lane(grower, index)
            if is_better(node, grower.survey.test, best):
                _keep_lane(grower, index)
                is_settled = is_extra or (node.merit < BY_RATIO and best.gain >= node.loss - node.tolerance)
            is_settled |= problem.cancelled
    undo_draws(grower, drawn)
    if problem.needs_gain and task.gain <= node.tolerance:
        task.gain = -np.inf
