"""Find the best tree of one split: for a subset, or for both sides of many cuts at once, where a side is a lane."""

from typing import Any

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel, routine
from sapwood.engine.compiler.simd import Vector, absolute, from_bits, full, load, maximum, minimum, store, where
from sapwood.engine.compiler.structs import Floats, Longs, tail
from sapwood.engine.inputs.sorting import INDEX
from sapwood.engine.optimal.subsets import CUTS, SIDES, Subset

_LEAST_SHARE = 1e-15  # rounding can leave a side with a trace of weight


@inline
def _mark_sides(subset: Subset) -> None:
    """Give each row a bit for each side that it is on, visiting only the smaller side of each cut."""
    rows, count, usual = subset.scratch.rows, subset.n_rows, 0
    for lane in range(subset.n_trials):
        usual |= 1 << lane + CUTS * (2 * subset.trials[lane].position < count)
    for i in range(count):
        rows[subset.items[i] & INDEX].sides = usual
    for lane in range(subset.n_trials):
        index, items = subset.trials[lane].position, tail(subset.items, subset.trials[lane].ordering * count)
        start, stop = (0, index) if 2 * index < count else (index, count)
        for i in range(start, stop):
            rows[items[i] & INDEX].sides ^= (1 << CUTS | 1) << lane


@inline
def _add(total: Vector, row: Any, amount: float) -> Vector:
    """Add an amount to the totals of the sides that a row is on."""
    return where(from_bits(row.sides, SIDES), total + amount, total)


@inline
def _is_allowed(subset: Subset, count: Vector, counts: Vector) -> Vector:
    """Say for each side whether a cut after `count` of its `counts` rows leaves enough in both leaves."""
    return minimum(count, counts - count) >= subset.goal.min_count


@inline
def _scan_amounts(
    subset: Subset, amounts: Vector, weights: Vector, counts: Vector, for_numbers: bool, is_limited: bool
) -> tuple[Vector, Vector]:
    """Return the gain of each side's best split, for a regression or two classes.

    The first result keeps to the least size of a leaf, and the second ignores it.
    """
    rows, n_rows, zeros = subset.scratch.rows, subset.n_rows, full(0.0, SIDES)
    means, least = amounts / maximum(weights, 1e-300), maximum(_LEAST_SHARE * weights * weights, 1e-300)
    best = relaxed = zeros
    for ordering in range(subset.goal.n_orderings):
        items = tail(subset.items, ordering * n_rows)
        amount, weight, count = zeros if for_numbers else amounts * -0.5, zeros, zeros
        for i in range(0 if subset.goal.cancelled or items[0] >> 32 == items[n_rows - 1] >> 32 else n_rows - 1):
            row = rows[items[i] & INDEX]
            amount = _add(amount, row, row.amount)
            if for_numbers:
                weight = _add(weight, row, row.weight)
            if is_limited:
                count = _add(count, row, row.count)
            if items[i] >> 32 != items[i + 1] >> 32:
                score = absolute(amount)
                if for_numbers:
                    excess = amount - weight * means
                    score = excess * excess / maximum(weight * (weights - weight), least)
                relaxed = maximum(relaxed, score)
                if is_limited:
                    best = where(_is_allowed(subset, count, counts), maximum(best, score), best)
    best = best if is_limited else relaxed
    if for_numbers:
        return best * weights, relaxed * weights
    return best - absolute(amounts) * 0.5, relaxed - absolute(amounts) * 0.5


@inline
def _scan_classes(subset: Subset, most: Vector, counts: Vector, is_limited: bool) -> tuple[Vector, Vector]:
    """Return what `_scan_amounts` does for any number of classes, at a cost for each row that does not grow with them.

    The left leaf's majority only rises, so for a given class of the right leaf the best cut lies just before one of its
    rows.
    """
    rows, totals, remaining, n_rows = (
        subset.scratch.rows,
        subset.scratch.totals,
        subset.scratch.remaining,
        subset.n_rows,
    )
    best = relaxed = most
    for ordering in range(subset.goal.n_orderings):
        items = tail(subset.items, ordering * n_rows)
        for slot in range(subset.n_slots):
            store(remaining, slot * SIDES, load(totals, slot * SIDES, SIDES))
        majority = at_cut = at_allowed_cut = count = full(0.0, SIDES)
        for i in range(0 if subset.goal.cancelled or items[0] >> 32 == items[n_rows - 1] >> 32 else n_rows):
            row = rows[items[i] & INDEX]
            rest = load(remaining, row.slot * SIDES, SIDES)
            relaxed = maximum(relaxed, at_cut + rest)
            if is_limited:
                best, count = maximum(best, at_allowed_cut + rest), _add(count, row, row.count)
            rest = _add(rest, row, -row.weight)
            store(remaining, row.slot * SIDES, rest)
            majority = maximum(majority, load(totals, row.slot * SIDES, SIDES) - rest)
            if items[i] >> 32 != items[i + 1] >> 32:
                at_cut = majority
                if is_limited:
                    at_allowed_cut = where(_is_allowed(subset, count, counts), majority, at_allowed_cut)
    return (best if is_limited else relaxed) - most, relaxed - most


@routine
def price_sides(subset: Subset) -> None:
    """Fill in the costs and bounds of the trials' sides, with at most one split each."""
    goal, rows, totals, has_many = subset.goal, subset.scratch.rows, subset.scratch.totals, subset.n_slots > 2
    _mark_sides(subset)
    amounts = weights = counts = squares = most = gains = relaxed = full(0.0, SIDES)
    for slot in range(subset.n_slots):
        store(totals, slot * SIDES, most)
    for i in range(subset.n_rows):
        row = rows[subset.items[i] & INDEX]
        weights, counts = _add(weights, row, row.weight), _add(counts, row, row.count)
        if has_many:
            store(totals, row.slot * SIDES, _add(load(totals, row.slot * SIDES, SIDES), row, row.weight))
        else:
            amounts = _add(amounts, row, row.amount)
        if not goal.n_classes:
            squares = _add(squares, row, row.amount * row.amount / row.weight)
    for slot in range(subset.n_slots * has_many):
        most = maximum(most, load(totals, slot * SIDES, SIDES))
    losses = weights - most if has_many else (weights - absolute(amounts)) * 0.5
    if not goal.n_classes:
        losses = squares - amounts * amounts / maximum(weights, 1e-300)

    # Each case gets a loop of its own.
    if goal.min_count > 1:
        if has_many:
            gains, relaxed = _scan_classes(subset, most, counts, True)
        else:
            gains, relaxed = _scan_amounts(subset, amounts, weights, counts, not goal.n_classes, True)
    elif has_many:
        gains, relaxed = _scan_classes(subset, most, counts, False)
    elif goal.n_classes:
        gains, relaxed = _scan_amounts(subset, amounts, weights, counts, False, False)
    else:
        gains, relaxed = _scan_amounts(subset, amounts, weights, counts, True, False)
    costs = maximum(losses - maximum(gains - goal.price, 0.0), 0.0) + goal.price
    bounds = maximum(losses - maximum(relaxed - goal.price, 0.0), 0.0) + goal.price
    store(subset.costs, 0, where(counts >= goal.min_count, costs, np.inf))
    store(subset.bounds, 0, full(0.0, SIDES) if goal.cancelled else bounds)


@routine
def _score_leaves(subset: Subset, items: Longs, step: int, scores: Floats) -> None:
    """Score, at each index, the leaf that runs there from one end: by its heaviest class or the squares it explains."""
    totals, amount, weight, score = subset.scratch.class_weights, 0.0, 0.0, 0.0
    for slot in range(subset.n_slots):
        totals[slot] = 0.0
    for done in range(subset.n_rows):
        index = done if step > 0 else subset.n_rows - 1 - done
        row = subset.scratch.rows[items[index] & INDEX]
        if subset.goal.n_classes:
            totals[row.slot] += row.weight
            score = max(score, totals[row.slot])
        else:
            amount, weight = amount + row.amount, weight + row.weight
            score = amount * amount / weight
        scores[index] = score


@kernel
def search_one_level(subset: Subset) -> None:
    """Run an opened search for a tree of depth one. It takes linear time, and is not cancelled."""
    goal, n_rows, subset.n_open = subset.goal, subset.n_rows, 0
    lefts, rights = subset.scratch.scores, tail(subset.scratch.scores, n_rows)
    for ordering in range(goal.n_orderings if 2 * goal.price < subset.cost else 0):
        items, count = tail(subset.items, ordering * n_rows), 0.0
        _score_leaves(subset, items, 1, lefts)
        _score_leaves(subset, items, -1, rights)
        for i in range(n_rows - 1):
            count += subset.scratch.rows[items[i] & INDEX].count
            if items[i] >> 32 != items[i + 1] >> 32:
                cost = max(subset.loss - (lefts[i] + rights[i + 1] - rights[0]), 0.0) + 2 * goal.price
                subset.bound = min(subset.bound, cost)
                if cost < subset.cost - goal.slack and min(count, subset.count - count) >= goal.min_count:
                    subset.cost, subset.ordering, subset.key = cost, ordering, items[i] >> 32
