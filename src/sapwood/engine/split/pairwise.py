"""Score a few cuts by comparing every entry with each, which needs no sort, no table and no branch on the data.

A vector holds a cut for each lane of a full group, and several for each lane of a narrow one.
"""

import numpy as np

from sapwood.engine.compiler.kernels import inline, routine
from sapwood.engine.compiler.simd import Vector, as_floats, first_bit, full, lane_numbers, load, store, where
from sapwood.engine.node.criteria import POISSON, SQUARED_ERROR, gain_if_allowed, poisson_score, side_scores, term
from sapwood.engine.node.state import LANES, Workspace, entries_of, values_of
from sapwood.engine.split.columns import repeated


@inline
def _sum_left(workspace: Workspace, start: int, stop: int, limits: Vector, width: Vector) -> tuple[Vector, Vector]:
    """Return the amount and the weight of those entries of a segment whose keys are below each limit.

    `width` is a vector of the group's width. Its type carries that width, so each width compiles to its own loop.
    """
    entries, values, keys, step = (
        entries_of(workspace),
        values_of(workspace),
        workspace.group.keys,
        workspace.group.width,
    )
    amount = weight = full(0.0, LANES)
    if workspace.node.criterion == SQUARED_ERROR:
        for i in range(start, stop):
            goes_left = as_floats(load(keys, i * step, width)) < limits
            amount += where(goes_left, values[i].amount, 0.0)
            weight += where(goes_left, entries[i].weight, 0.0)
        return amount, weight
    for i in range(start, stop):
        weight += where(as_floats(load(keys, i * step, width)) < limits, entries[i].weight, 0.0)
    return weight, weight


@inline
def _score_cuts(workspace: Workspace, n_cuts: int, at_keys: bool, first: int) -> None:
    """Score a vector of cuts, from the `first` on."""
    node, group = workspace.node, workspace.group
    keys, width, criterion = group.keys, group.width, node.criterion
    is_poisson, number = workspace.problem.own_criterion == POISSON, lane_numbers(LANES) + first >> first_bit(width)
    cut = where(at_keys, load(keys, first, LANES), load(group.low, 0, LANES) + number)
    if workspace.problem.is_random:
        cut = load(group.drawn_cuts, 0, LANES)
    limits = as_floats(cut) + 0.5  # a comparison of floats gives masks as wide as the amounts
    left_weight = left_terms = right_terms = full(0.0, LANES)
    start = 0
    for segment in range(node.n_segments):
        stop = node.segment_stops[segment]
        if width == LANES:
            left, weight = _sum_left(workspace, start, stop, limits, lane_numbers(LANES))
        elif width == 4:
            left, weight = _sum_left(workspace, start, stop, limits, lane_numbers(4))
        else:
            left, weight = _sum_left(workspace, start, stop, limits, lane_numbers(2))
        left_weight += weight
        slot = node.slots[node.segment_slots[segment]]
        if not is_poisson:
            left_terms += term(criterion, left)
            right_terms += term(criterion, slot.total - left)
        elif slot.mean:
            left_terms += poisson_score(
                left, slot.total - left, weight, node.weight / node.n_outputs - weight, slot.mean
            )
        start = stop
    left_count = full(0, LANES)
    if node.min_count:
        for i in range(node.count):
            left_count += where(repeated(load(keys, i * width, LANES), width) <= cut, full(1, LANES), 0)
    left_score, right_score = side_scores(node, criterion, left_terms, right_terms, left_weight)
    score, divides = left_score + right_score, (cut < load(group.high, 0, LANES)) & (number < n_cuts)
    if is_poisson:
        score, divides = left_terms / node.n_outputs, divides & (left_terms > -np.inf)
    store(group.gains, first, gain_if_allowed(node, score, left_weight, left_count, divides))
    store(group.cuts, first, cut)


@routine
def score_pairwise(workspace: Workspace, n_cuts: int, at_keys: bool) -> int:
    """Score `n_cuts` cuts in each lane into `group.gains` and `group.cuts`, and return how many rows they fill.

    The cuts are the drawn one in a random tree, the keys of the first entries if `at_keys`, or else each key from the
    lowest up.
    """
    n_rows = (n_cuts * workspace.group.width + LANES - 1) // LANES
    for row in range(n_rows):
        _score_cuts(workspace, n_cuts, at_keys, row * LANES)
    return n_rows
