"""Find a node's best split one column at a time: for multiway tests, and for the merits that buckets cannot bound."""

import numpy as np

from sapwood.engine.compiler.jit import inline, kernel
from sapwood.engine.compiler.simd import first_bit
from sapwood.engine.compiler.structs import run
from sapwood.engine.node.selection import BY_ERROR, BY_RATIO, is_better
from sapwood.engine.node.state import Workspace, pending_of
from sapwood.engine.split.categorical import order_nominal_lanes
from sapwood.engine.split.category_histogram import clear_counts, count_categories, is_penalised, penalty_factor_of
from sapwood.engine.split.columns import draw_group, gather_keys, undo_draws
from sapwood.engine.split.discretisation import find_intervals, keep_intervals
from sapwood.engine.split.intervals import sort_lane
from sapwood.engine.split.multiway import keep_places, lacks_levels, measure_categories, place_categories
from sapwood.engine.tree.nodes import COLUMN_SHIFT


@inline
def _test_lane(workspace: Workspace, index: int) -> None:
    problem, group, test = workspace.problem, workspace.group, workspace.per_column.test
    most = problem.max_leaves - workspace.n_leaves + 1 if problem.max_leaves else problem.widest
    if problem.is_multiway and group.nominal >> index & 1:
        count, test.n_branches = count_categories(workspace, index), 0
        penalty_factor = (
            penalty_factor_of(workspace, index, count) if is_penalised(workspace, index) and count > 2 else 1.0
        )
        n_branches = place_categories(workspace, index)
        if penalty_factor > 0 and 2 <= n_branches <= most - lacks_levels(workspace, index):
            measure_categories(workspace, index, n_branches)
        clear_counts(workspace, index)
    else:
        penalty_factor = 1.0 if problem.is_multiway else group.penalty_factor[index]
        sort_lane(workspace, index)
        find_intervals(workspace, min(problem.max_branches, most))
    test.gain, test.error_gain = test.gain * penalty_factor, test.error_gain * penalty_factor


@inline
def _keep_lane(workspace: Workspace, index: int) -> None:
    group, pending, test, best = (
        workspace.group,
        pending_of(workspace),
        workspace.per_column.test,
        workspace.per_column.best,
    )
    best.n_branches, best.gain, best.error_gain = test.n_branches, test.gain, test.error_gain
    best.information = test.information
    pending.gain = max(test.error_gain, 0.0) if workspace.node.selection == BY_ERROR else test.gain
    pending.test = group.columns[index] << COLUMN_SHIFT
    if not group.nominal >> index & 1:
        keep_intervals(workspace, group.columns[index])
    elif workspace.problem.is_multiway:
        keep_places(workspace, index)
    else:
        group.winner, pending.n_branches = index, 2
        group.best_cuts[index] = group.low[index] + (
            workspace.sorter.items[workspace.per_column.intervals[0].stop - 1] >> 32
        )
        run(workspace.problem.keep_categories, workspace)


@kernel
def search_each_column(workspace: Workspace) -> None:
    """Write the node's best split into its task, or a gain of −inf. The draw goes on until a column has a test."""
    problem, node, group, pending, best = (
        workspace.problem,
        workspace.node,
        workspace.group,
        pending_of(workspace),
        workspace.per_column.best,
    )
    n_columns, drawn, is_settled = problem.ranks.n_columns, 0, False
    pending.gain, best.n_branches = -np.inf, 0
    while drawn < (problem.max_columns if best.n_branches else n_columns) and not is_settled:
        is_extra = drawn >= problem.max_columns
        drawn = draw_group(workspace, pending.seed, drawn, n_columns if is_extra else problem.max_columns)
        if not group.n_lanes:
            continue
        gather_keys(workspace)
        if not problem.is_multiway:
            order_nominal_lanes(workspace)
        lanes = group.varying
        while lanes and not is_settled:
            index = first_bit(lanes)
            lanes &= lanes - 1
            _test_lane(workspace, index)
            if is_better(node, workspace.per_column.test, best):
                _keep_lane(workspace, index)
                is_settled = is_extra or (node.selection < BY_RATIO and best.gain >= node.loss - node.tolerance)
            is_settled |= problem.cancelled
    undo_draws(workspace, drawn)
    if problem.needs_gain and pending.gain <= node.tolerance:
        pending.gain = -np.inf
