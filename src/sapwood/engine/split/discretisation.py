"""Cut an ordered column into intervals, for as long as each cut pays for itself.

Classes use the minimum description length (MDL) rule of Fayyad and Irani (1993). A regression uses the Bayesian
information criterion (BIC; Schwarz, 1978).
"""

import math
from typing import Any

from sapwood.engine.compiler.kernels import inline, routine
from sapwood.engine.compiler.structs import tail
from sapwood.engine.node.criteria import ENTROPY, SQUARED_ERROR
from sapwood.engine.node.selection import BY_GAIN
from sapwood.engine.node.state import Workspace, pending_of
from sapwood.engine.split.intervals import (
    MISSING_LEFT,
    MISSING_RIGHT,
    cut_interval,
    find_cut,
    line_up,
    measure_intervals,
    row_at,
    sum_part,
)
from sapwood.engine.split.per_column_scratch import per_column_of
from sapwood.engine.tree.nodes import (
    INTERVALS,
    KEYS,
    MISSING_BRANCH,
    MISSING_GOES_RIGHT,
    N_BRANCHES,
    N_KEYS,
    SAW_MISSING,
)
from sapwood.engine.tree.thresholds import threshold_between


@inline
def _weighed_entropy(workspace: Workspace) -> float:
    """Return the entropy of `per_column.part` times its number of classes, as the MDL rule needs it."""
    part = per_column_of(workspace).part
    return part.n_segments * part.loss / part.weight


@routine
def _shortens_description(workspace: Workspace, interval: Any) -> bool:
    """Say whether an interval's cut passes the MDL rule, here in nats.

    `per_column.part` must hold the interval's sums, as `find_cut` leaves them. They are overwritten.
    """
    part = per_column_of(workspace).part
    n_rows, n_classes = part.weight / part.n_outputs / workspace.unit, part.n_segments
    cost = math.log(max(n_rows - 1, 1.0)) + n_classes * math.log(3) + math.log1p(-2 * 3.0**-n_classes)
    cost -= _weighed_entropy(workspace)
    for side in range(2):
        start, stop = (interval.cut, interval.stop) if side else (interval.start, interval.cut)
        items, count = line_up(workspace, start, stop, interval.missing == (MISSING_RIGHT if side else MISSING_LEFT))
        sum_part(workspace, items, count, ENTROPY)
        cost += _weighed_entropy(workspace)
    return interval.gain > max(cost * workspace.unit, part.tolerance)


@inline
def _improves_bic(workspace: Workspace, loss: float, gain: float) -> bool:
    """Say whether a cut's gain improves the BIC of intervals that leave `loss`.

    The cut adds as parameters a threshold, and a mean for each output.
    """
    node = workspace.node
    n_rows = max(node.weight / node.n_outputs / workspace.unit, 2.0)
    price = (node.n_outputs + 1) * math.log(n_rows) / (n_rows * node.n_outputs)
    return gain > max(-loss * math.expm1(-price), node.tolerance)


@routine
def find_intervals(workspace: Workspace, most: int) -> None:
    """Cut the sorted lane into at most `most` intervals, the best cut first, and fill in `per_column.test`.

    Where the rule accepts no cut, or only two intervals are wanted, take the node's best single cut.
    """
    node, per_column, intervals = workspace.node, per_column_of(workspace), per_column_of(workspace).intervals
    is_regression, has_missing = node.criterion == SQUARED_ERROR, int(per_column.n_known < node.count)
    criterion, loss, count, fresh, n_fresh = SQUARED_ERROR if is_regression else ENTROPY, node.loss, 1, 0, 1
    whole, first = intervals[0], intervals[most]
    whole.start, whole.stop, whole.missing = 0, per_column.n_known, has_missing
    while count < most and most > 2:
        for i in range(fresh, fresh + n_fresh):
            find_cut(workspace, intervals[i], criterion, BY_GAIN)
            if count == 1:
                intervals[most] = whole
            if not is_regression and intervals[i].gain >= 0 and not _shortens_description(workspace, intervals[i]):
                intervals[i].gain = -1.0
        fresh, n_fresh = 0, 2
        for i in range(1, count):
            fresh = i if intervals[i].gain > intervals[fresh].gain + node.tolerance else fresh
        if intervals[fresh].gain < 0 or (is_regression and not _improves_bic(workspace, loss, intervals[fresh].gain)):
            break
        loss -= intervals[fresh].gain
        cut_interval(workspace, fresh, count)
        count += 1
    if count == 1:
        if most > 2 and criterion == node.criterion and node.selection == BY_GAIN:
            whole.gain = first.gain
        else:
            find_cut(workspace, whole, node.criterion, node.selection)
        if whole.gain < 0:
            per_column.test.n_branches = 0
            return
        cut_interval(workspace, 0, 1)
        count = 2
    measure_intervals(workspace, count)


@routine
def keep_intervals(workspace: Workspace, column: int) -> None:
    """Write the intervals into `pending`, whose test names the column: two as a threshold, and more as a table."""
    pending, count, matrix = (
        pending_of(workspace),
        per_column_of(workspace).test.n_branches,
        workspace.problem.ranks.matrix,
    )
    intervals, missing_branch = per_column_of(workspace).intervals, -1
    for i in range(count):
        missing_branch = i if intervals[i].missing else missing_branch
    if 0 <= missing_branch < count - 1 and intervals[missing_branch].start == intervals[missing_branch].stop:
        for i in range(missing_branch, count - 1):  # a branch of missing values alone comes last
            intervals[i] = intervals[i + 1]
        missing_branch = count - 1
    pending.n_branches = count
    pending.test |= SAW_MISSING * (missing_branch >= 0)
    if count == 2:
        stop = intervals[0].stop
        threshold, margin = threshold_between(matrix, column, row_at(workspace, stop - 1), row_at(workspace, stop), 0.5)
        pending.threshold, workspace.margins[pending.node] = threshold, margin
        pending.test |= MISSING_GOES_RIGHT * (missing_branch == 1)
        return
    table = tail(workspace.tree.tables, workspace.n_tabled)
    table[N_BRANCHES], table[MISSING_BRANCH], table[N_KEYS] = count, missing_branch, count - 1
    for i in range(count - 1):
        below, above = row_at(workspace, intervals[i].stop - 1), row_at(workspace, intervals[i].stop)
        table[KEYS + i], table[KEYS + count - 1 + i] = threshold_between(matrix, column, below, above, 0.5)
    pending.test, pending.threshold = pending.test | INTERVALS, workspace.n_tabled
