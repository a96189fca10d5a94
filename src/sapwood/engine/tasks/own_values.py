"""Search by the value that each side predicts: for absolute error, Poisson deviance and monotonic constraints.

The search sorts a lane and scores every cut, one output at a time. The outputs' entries list the rows in the same
order, so one sort serves all.

Under a monotonic constraint, a cut is allowed if its sides' values are in the right order and within the node's bounds.
Their midpoint then bounds both subtrees, as in scikit-learn. A constrained classifier has two classes, and the share of
the second stands for its value.
"""

import math
from typing import Any

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel, routine
from sapwood.engine.compiler.simd import (
    bit_length,
    first_bit,
    full,
    highest,
    lane_numbers,
    load,
    maximum,
    minimum,
    store,
    vector_of,
)
from sapwood.engine.compiler.structs import (
    Floats,
    Ints,
    Struct,
    own_field,
    size,
    tail,
    zeroed,
    zeroed_fields,
)
from sapwood.engine.inputs.sorting import INDEX, sort_items
from sapwood.engine.node.criteria import (
    ABSOLUTE_ERROR,
    BY_OWN_VALUES,
    POISSON,
    SQUARED_ERROR,
    TIE,
    gain_if_allowed,
    poisson_score,
    side_scores,
    term,
)
from sapwood.engine.node.state import LANES, WIDE, Problem, Workspace, entries_of, pending_of, values_of
from sapwood.engine.tasks.medians import Medians, make_medians, prefix_errors, sort_targets


class OwnValues(Struct):
    """This struct holds the scratch of `score_columns`, and the values and losses that `relabel` keeps by node."""

    medians: Medians
    lefts: Floats  # by cut: the sum, or the absolute error, of the left side
    rights: Floats  # by cut: the sum, or the absolute error, of the right side
    left_values: Floats  # by cut, under constraints: what the left side predicts
    right_values: Floats  # by cut, under constraints: what the right side predicts
    counts: Ints  # by cut: the rows on the left
    values: Floats  # nodes × slots
    losses: Floats  # nodes × (weight × impurity, weight × squared error)


own_values_of = own_field("own_values", OwnValues)


def make_own_values(problem: Problem) -> OwnValues:
    """Allocate the scratch of `relabel` and `score_columns`."""
    n_rows = problem.ranks.matrix.n_rows + WIDE
    return OwnValues(
        medians=make_medians(problem),
        counts=zeroed(n_rows, np.int32),
        values=zeroed(2 * n_rows * problem.n_slots, np.float64),
        losses=zeroed(4 * n_rows, np.float64),
        **zeroed_fields(np.float64, n_rows, "lefts", "rights", "left_values", "right_values"),
    )


@kernel
def relabel(workspace: Workspace) -> None:
    """Record the node's values and losses, and make the task's own loss the one that its split must reduce.

    This stage reads the node statistics, the entries and `workspace.bounds`. It writes `own_values.values` and
    `.losses`, and in a regression each slot's `left`. For absolute error and Poisson deviance it replaces `node.loss`
    and `node.tolerance`. The first also sorts the targets into `own_values.medians`, and the second rewrites the
    amounts and the slots' totals.
    """
    problem, node, own_values, index = (
        workspace.problem,
        workspace.node,
        own_values_of(workspace),
        pending_of(workspace).node,
    )
    entries, values, count = entries_of(workspace), values_of(workspace), node.count // node.n_outputs
    own, loss, squared = tail(own_values.values, index * problem.n_slots), 0.0, node.squared_loss
    floor, ceiling = (
        (workspace.bounds[2 * index], workspace.bounds[2 * index + 1]) if size(problem.monotonic) else (-np.inf, np.inf)
    )
    if node.criterion != SQUARED_ERROR:
        own[0] = own[1] = 0.0
        for segment in range(node.n_segments):
            own[node.segment_slots[segment]] = node.slots[node.segment_slots[segment]].total / node.weight
        if not floor <= own[1] <= ceiling:
            own[1] = min(max(own[1], floor), ceiling)
            own[0] = 1 - own[1]
    for segment in range(node.n_segments if node.criterion == SQUARED_ERROR else 0):
        slot, start = node.slots[node.segment_slots[segment]], segment * count
        slot.left = value = slot.mean  # `left` keeps the value that the search's sums are centred on
        if problem.own_criterion == ABSOLUTE_ERROR:
            value, error = sort_targets(workspace, own_values.medians, start, count, start + 2 * segment)
            slot.left, loss = value, loss + error
        for i in range(start, start + count if problem.own_criterion == POISSON else 0):
            values[i].amount = amount = entries[i].weight * values[i].target  # not centred, so that zeros stay zero
            slot.total += amount
            loss += amount * math.log(values[i].target / value) if amount else 0.0
        own[node.segment_slots[segment]] = value = min(max(value, floor), ceiling)
        squared += (value - slot.mean) ** 2 * node.weight / node.n_outputs**2
    if problem.own_criterion in BY_OWN_VALUES:
        node.loss = max(loss, 0.0) / node.n_outputs
        node.tolerance = TIE * node.loss
    own_values.losses[2 * index], own_values.losses[2 * index + 1] = node.loss, squared


@inline
def _amount(workspace: Workspace, entry: Any, value: Any) -> float:
    """Return what an entry adds to a side's sum: a regression's amount, or its weight if it is of the second class."""
    return value.amount if workspace.node.criterion == SQUARED_ERROR else entry.weight * entry.slot


@routine
def _line_up_rows(workspace: Workspace, index: int, count: int) -> None:
    """Sort a lane's rows, and note each one's key, with the weight and the number of rows up to it."""
    group, scan = workspace.group, workspace.scan
    items, entries = workspace.sorter.items, entries_of(workspace)
    low = workspace.group.low[index]
    for i in range(count):
        items[i] = group.keys[i * group.width + index] - low << 32 | i
    sort_items(workspace.sorter, items, count, bit_length(group.high[index] - low))
    weight = 0.0
    for i in range(count):
        weight += entries[items[i] & INDEX].weight
        scan.weights[i], scan.keys[i] = weight, low + (items[i] >> 32)
        scan.gains[i], own_values_of(workspace).counts[i] = 0.0, i + 1


@routine
def _line_up_keys(workspace: Workspace, index: int) -> int:
    """Sum a lane of one output by key, and return how many keys are present.

    Each key then stands for all its rows in the arrays that `_line_up_rows` would fill, and `lefts` holds its amount.
    Few keys thus need no sort.
    """
    group, scan = workspace.group, workspace.scan
    own_values, entries = own_values_of(workspace), entries_of(workspace)
    values = values_of(workspace)
    keys, low = tail(group.keys, index), group.low[index]
    span, sums = group.high[index] - group.low[index] + 1, scan.before
    for key in range(span):
        store(sums, 4 * key, full(0.0, 4))
    for i in range(workspace.node.count):
        at = 4 * (keys[i * group.width] - low)
        store(
            sums,
            at,
            load(sums, at, 4) + vector_of((1.0, entries[i].weight, _amount(workspace, entries[i], values[i]), 0.0)),
        )
    count, rows, weight = 0, 0.0, 0.0
    for key in range(span):
        rows, weight = rows + sums[4 * key], weight + sums[4 * key + 1]
        scan.weights[count], scan.keys[count], scan.gains[count] = weight, low + key, 0.0
        own_values.counts[count], own_values.lefts[count] = rows, sums[4 * key + 2]
        count += sums[4 * key] > 0
    return count


@inline
def _sum_sides(workspace: Workspace, start: int, count: int, by_keys: bool) -> None:
    """Write the sums of both sides of each cut. Each sums from its own end, so a side of zeros sums to zero."""
    entries, values, items = (
        tail(entries_of(workspace), start),
        tail(values_of(workspace), start),
        workspace.sorter.items,
    )
    lefts, rights = own_values_of(workspace).lefts, own_values_of(workspace).rights
    for i in range(0 if by_keys else count):
        lefts[i] = _amount(workspace, entries[items[i] & INDEX], values[items[i] & INDEX])
    right = left = 0.0
    for i in range(count - 1, -1, -1):
        rights[i], right = right, right + lefts[i]
    for i in range(count):
        lefts[i] = left = left + lefts[i]


@routine
def _add_output(workspace: Workspace, segment: int, count: int, by_keys: bool) -> None:
    """Add one output's part to the score of each cut, and under constraints note the sides' values."""
    problem, node, own_values, scan = workspace.problem, workspace.node, own_values_of(workspace), workspace.scan
    criterion, start, centre = problem.own_criterion, segment * count, node.slots[node.segment_slots[segment]].left
    if criterion == ABSOLUTE_ERROR:
        at, items = start + 2 * segment, workspace.sorter.items
        skip = 0 if size(problem.monotonic) else size(own_values.lefts)  # an empty tail asks for no medians
        prefix_errors(
            own_values.medians, start, at, items, count, -1, own_values.lefts, tail(own_values.left_values, skip)
        )
        prefix_errors(
            own_values.medians, start, at, items, count, 1, own_values.rights, tail(own_values.right_values, skip)
        )
    elif criterion == POISSON and centre == 0:
        return
    else:
        _sum_sides(workspace, start, count, by_keys)
    for i in range(0, count - 1, LANES):
        if i + LANES < count and scan.keys[i] == scan.keys[i + LANES]:  # no cut lies among equal keys
            continue
        left, right = load(own_values.lefts, i, LANES), load(own_values.rights, i, LANES)
        left_weight = load(scan.weights, i, LANES)
        right_weight = maximum(node.weight / node.n_outputs - left_weight, node.weight * 2.0**-52)
        left_value, right_value = left / left_weight, right / right_weight
        if criterion == ABSOLUTE_ERROR:
            score = node.loss - (left + right)
            left_value, right_value = load(own_values.left_values, i, LANES), load(own_values.right_values, i, LANES)
        elif criterion == POISSON:
            score = poisson_score(left, right, left_weight, right_weight, centre)
        elif criterion == SQUARED_ERROR:
            score = left * left_value + right * right_value
        else:
            left_terms = term(criterion, left) + term(criterion, left_weight - left)
            left_score, right_score = side_scores(
                node, criterion, left_terms, term(criterion, right) + term(criterion, right_weight - right), left_weight
            )
            score = left_score + right_score
        store(scan.gains, i, load(scan.gains, i, LANES) + score * (1 / node.n_outputs))
        if size(problem.monotonic):
            offset = centre if (criterion == ABSOLUTE_ERROR) | (criterion == SQUARED_ERROR) else 0.0
            store(own_values.left_values, i, left_value + offset)
            store(own_values.right_values, i, right_value + offset)


@routine
def _scan_lane(workspace: Workspace, index: int) -> None:
    """Score every allowed cut of a lane, and write the lowest of the best into the group."""
    problem, node, group, scan, own_values = (
        workspace.problem,
        workspace.node,
        workspace.group,
        workspace.scan,
        own_values_of(workspace),
    )
    count, span = node.count // node.n_outputs, group.high[index] - group.low[index] + 1
    # The four sums of each key must fit in `scan.before`, and a median needs the rows themselves.
    by_keys = 4 * span <= count + LANES and node.n_outputs == 1 and problem.own_criterion != ABSOLUTE_ERROR
    if by_keys:
        count = _line_up_keys(workspace, index)
    else:
        _line_up_rows(workspace, index, count)
    for segment in range(node.n_outputs):
        _add_output(workspace, segment, count, by_keys)

    direction = problem.monotonic[group.columns[index]] if size(problem.monotonic) else 0
    best = full(-np.inf, LANES)
    for i in range(0, count - 1, LANES):
        position, key, following = (
            load(own_values.counts, i, LANES),
            load(scan.keys, i, LANES),
            load(scan.keys, i + 1, LANES),
        )
        score = load(scan.gains, i, LANES)
        divides = (key != following) & (lane_numbers(LANES) < count - 1 - i) & (score > -np.inf)
        if problem.is_random:
            divides &= (key <= group.drawn_cuts[index]) & (following > group.drawn_cuts[index])
        if direction:
            left, right = load(own_values.left_values, i, LANES), load(own_values.right_values, i, LANES)
            at = 2 * pending_of(workspace).node
            divides &= (minimum(left, right) >= workspace.bounds[at]) & (
                maximum(left, right) <= workspace.bounds[at + 1]
            )
            divides &= (right - left) * float(direction) >= 0
        gain = gain_if_allowed(
            node, score, load(scan.weights, i, LANES) * float(node.n_outputs), position * node.n_outputs, divides
        )
        store(scan.gains, i, gain)
        best = maximum(best, gain)
    group.best_gains[index], i = highest(best), 0
    while scan.gains[i] < group.best_gains[index] - node.tolerance:
        i += 1
    group.best_cuts[index] = scan.keys[i]
    if direction:
        group.middles[index] = own_values.left_values[i] / 2 + own_values.right_values[i] / 2


@kernel
def score_columns(workspace: Workspace) -> None:
    """Find each varying lane's best cut by the task's own criterion, stopping at a perfect one.

    This stage reads the group's keys, the entries, `workspace.bounds` and what `relabel` wrote. It writes
    `group.best_gains` and `group.best_cuts`, and `group.middles` for a constrained column.
    """
    group, lanes = workspace.group, workspace.group.varying
    store(group.best_gains, 0, full(-np.inf, LANES))
    while lanes:
        index = first_bit(lanes)
        lanes &= lanes - 1
        _scan_lane(workspace, index)
        if group.best_gains[index] * group.penalty_factor[index] >= workspace.node.loss - workspace.node.tolerance:
            break
