"""Cut an ordered column into intervals: by Fayyad and Irani's MDL rule for classes, and by BIC for numbers."""

import math
from typing import Any

from sapwood.engine.compiler.jit import inline, routine
from sapwood.engine.compiler.structs import tail
from sapwood.engine.node.criteria import ENTROPY, SQUARED_ERROR
from sapwood.engine.node.merit import BY_GAIN
from sapwood.engine.node.state import Grower, task_of
from sapwood.engine.split.pieces import (
    MISSING_LEFT,
    MISSING_RIGHT,
    cut_piece,
    describe_part,
    find_cut,
    line_up,
    measure_pieces,
    row_at,
)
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
def _weighed_entropy(grower: Grower) -> float:
    part = grower.survey.part
    return part.n_segments * part.loss / part.weight


@routine
def _shortens_description(grower: Grower, piece: Any) -> bool:
    """Whether the cut of the piece that was last described passes the MDL rule, here in nats."""
    part = grower.survey.part
    n_rows, n_classes = part.weight / part.n_outputs / grower.unit, part.n_segments
    cost = math.log(max(n_rows - 1, 1.0)) + n_classes * math.log(3) + math.log1p(-2 * 3.0**-n_classes)
    cost -= _weighed_entropy(grower)
    for side in range(2):
        start, stop = (piece.cut, piece.stop) if side else (piece.start, piece.cut)
        items, count = line_up(grower, start, stop, piece.missing == (MISSING_RIGHT if side else MISSING_LEFT))
        describe_part(grower, items, count, ENTROPY)
        cost += _weighed_entropy(grower)
    return piece.gain > max(cost * grower.unit, part.tolerance)


@inline
def _improves_bic(grower: Grower, loss: float, gain: float) -> bool:
    """A cut adds a threshold, and a mean for each output, to intervals that leave `loss`."""
    node = grower.node
    n_rows = max(node.weight / node.n_outputs / grower.unit, 2.0)
    price = (node.n_outputs + 1) * math.log(n_rows) / (n_rows * node.n_outputs)
    return gain > max(-loss * math.expm1(-price), node.tolerance)


@routine
def find_intervals(grower: Grower, most: int) -> None:
    """Cut the sorted lane into at most `most` pieces, the best cut first, and measure them.

    Where the rule accepts no cut, or only two pieces are wanted, take the node's best single cut.
    """
    node, survey, pieces = grower.node, grower.survey, grower.survey.pieces
    is_regression, has_missing = node.criterion == SQUARED_ERROR, int(survey.n_known < node.count)
    criterion, loss, count, fresh, n_fresh = SQUARED_ERROR if is_regression else ENTROPY, node.loss, 1, 0, 1
    whole, first = pieces[0], pieces[most]
    whole.start, whole.stop, whole.missing = 0, survey.n_known, has_missing
    while count < most and most > 2:
        for i in range(fresh, fresh + n_fresh):
            find_cut(grower, pieces[i], criterion, BY_GAIN)
            if count == 1:
                pieces[most] = whole
            if not is_regression and pieces[i].gain >= 0 and not _shortens_description(grower, pieces[i]):
                pieces[i].gain = -1.0
        fresh, n_fresh = 0, 2
        for i in range(1, count):
            fresh = i if pieces[i].gain > pieces[fresh].gain + node.tolerance else fresh
        if pieces[fresh].gain < 0 or (is_regression and not _improves_bic(grower, loss, pieces[fresh].gain)):
            break
        loss -= pieces[fresh].gain
        cut_piece(grower, fresh, count)
        count += 1
    if count == 1:
        if most > 2 and criterion == node.criterion and node.merit == BY_GAIN:
            whole.gain = first.gain
        else:
            find_cut(grower, whole, node.criterion, node.merit)
        if whole.gain < 0:
            survey.test.n_branches = 0
            return
        cut_piece(grower, 0, 1)
        count = 2
    measure_pieces(grower, count)


@routine
def keep_intervals(grower: Grower, column: int) -> None:
    """Write the pieces into the node's task, whose test names the column."""
    task, count, matrix = task_of(grower), grower.survey.test.n_branches, grower.problem.ranks.matrix
    pieces, missing_branch = grower.survey.pieces, -1
    for i in range(count):
        missing_branch = i if pieces[i].missing else missing_branch
    if 0 <= missing_branch < count - 1 and pieces[missing_branch].start == pieces[missing_branch].stop:
        for i in range(missing_branch, count - 1):  # a branch of missing values alone comes last
            pieces[i] = pieces[i + 1]
        missing_branch = count - 1
    task.n_branches = count
    task.test |= SAW_MISSING * (missing_branch >= 0)
    if count == 2:
        stop = pieces[0].stop
        threshold, margin = threshold_between(matrix, column, row_at(grower, stop - 1), row_at(grower, stop), 0.5)
        task.threshold, grower.margins[task.node] = threshold, margin
        task.test |= MISSING_GOES_RIGHT * (missing_branch == 1)
        return
    table = tail(grower.tree.tables, grower.n_tabled)
    table[N_BRANCHES], table[MISSING_BRANCH], table[N_KEYS] = count, missing_branch, count - 1
    for i in range(count - 1):
        below, above = row_at(grower, pieces[i].stop - 1), row_at(grower, pieces[i].stop)
        table[KEYS + i], table[KEYS + count - 1 + i] = threshold_between(matrix, column, below, above, 0.5)
    task.test, task.threshold = task.test | INTERVALS, grower.n_tabled
