"""Find a node's best split one column at a time.

This search serves multiway tests, the selection rules that bins cannot bound (classification error and gain ratio), and
algorithms that stop at a gain of zero. It sorts each column in full or sums it by category, so it is slower than
`best.py`.
"""

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.simd import first_bit
from sapwood.engine.compiler.structs import run
from sapwood.engine.node.selection import BY_ERROR, BY_RATIO, is_better
from sapwood.engine.node.state import Workspace, pending_of
from sapwood.engine.split.categorical import order_nominal_lanes
from sapwood.engine.split.category_histogram import (
    categories_of,
    clear_counts,
    count_categories,
    is_penalised,
    penalty_factor_of,
)
from sapwood.engine.split.columns import next_group, undo_draws
from sapwood.engine.split.discretisation import find_intervals, keep_intervals
from sapwood.engine.split.intervals import sort_lane
from sapwood.engine.split.multiway import assign_branches, keep_branches, lacks_levels, measure_categories
from sapwood.engine.split.per_column_scratch import per_column_of
from sapwood.engine.tree.nodes import COLUMN_SHIFT


@inline
def _test_lane(workspace: Workspace, index: int) -> None:
    """Find a lane's best test, and write its figures, after the category penalty, into `per_column.test`."""
    problem, group, test = workspace.problem, workspace.group, per_column_of(workspace).test
    most = problem.max_leaves - workspace.n_leaves + 1 if problem.max_leaves else problem.widest
    if problem.is_multiway:
        group.penalty_factor[index] = 1.0
    if problem.is_multiway and group.nominal >> index & 1:
        count, test.n_branches = count_categories(workspace, index), 0
        if is_penalised(workspace, index) and count > 2:
            group.penalty_factor[index] = penalty_factor_of(workspace.node, categories_of(workspace), index, count)
        n_branches = assign_branches(workspace, index)
        if group.penalty_factor[index] > 0 and 2 <= n_branches <= most - lacks_levels(workspace, index):
            measure_categories(workspace, index, n_branches)
        clear_counts(workspace, index)
    else:
        sort_lane(workspace, index)
        find_intervals(workspace, min(problem.max_branches, most))
    test.gain, test.error_gain = test.gain * group.penalty_factor[index], test.error_gain * group.penalty_factor[index]


@inline
def _keep_lane(workspace: Workspace, index: int) -> None:
    """Make the lane's test the best so far: copy its figures to `per_column.best`, and write it into `pending`."""
    group, pending, test, best = (
        workspace.group,
        pending_of(workspace),
        per_column_of(workspace).test,
        per_column_of(workspace).best,
    )
    best.n_branches, best.gain, best.error_gain = test.n_branches, test.gain, test.error_gain
    best.information = test.information
    pending.gain = max(test.error_gain, 0.0) if workspace.node.selection == BY_ERROR else test.gain
    pending.test = group.columns[index] << COLUMN_SHIFT
    if not group.nominal >> index & 1:
        keep_intervals(workspace, group.columns[index])
    elif workspace.problem.is_multiway:
        keep_branches(workspace, index)
    else:
        group.winner, pending.n_branches = index, 2
        group.best_cuts[index] = group.low[index] + (
            workspace.sorter.items[per_column_of(workspace).intervals[0].stop - 1] >> 32
        )
        run(workspace.problem.keep_categories, workspace)


@kernel
def search_each_column(workspace: Workspace) -> None:
    """Find the node's best split by its selection rule, drawing on until some column has a test.

    This stage reads the node statistics, the entries, the ranks and `pending.seed`. It writes `per_column.best`, and
    the `gain` (−inf if there is no split), `test`, `threshold` and `n_branches` of `pending`, with any table, list or
    margin that the test needs. The column drawn first wins a tie.
    """
    problem, node, group, pending, best = (
        workspace.problem,
        workspace.node,
        workspace.group,
        pending_of(workspace),
        per_column_of(workspace).best,
    )
    group.n_drawn, is_settled = 0, False
    pending.gain, best.n_branches = -np.inf, 0
    while not is_settled and next_group(workspace, pending.seed, best.n_branches > 0):
        if not problem.is_multiway:
            order_nominal_lanes(workspace)
        lanes = group.varying
        while lanes and not is_settled:
            index = first_bit(lanes)
            lanes &= lanes - 1
            _test_lane(workspace, index)
            if is_better(node, per_column_of(workspace).test, best):
                _keep_lane(workspace, index)
                is_settled = group.is_extra or (node.selection < BY_RATIO and best.gain >= node.loss - node.tolerance)
            is_settled |= problem.cancelled
    undo_draws(workspace.draw, group.n_drawn)
    if problem.needs_gain and pending.gain <= node.tolerance:
        pending.gain = -np.inf
