"""Find a subset's best first cut, by branch and bound over intervals of cuts.

More rows never cost less. So no cut between two that were tried can beat the left side of the lower one plus the right
side of the higher one. The interval with the lowest such bound is cut next, until none can win.
"""

from typing import Any

from sapwood.engine.compiler.kernels import inline, kernel, routine
from sapwood.engine.compiler.structs import tail
from sapwood.engine.inputs.matrix import count_below
from sapwood.engine.optimal.stumps import price_sides
from sapwood.engine.optimal.subsets import CUTS, Subset


@inline
def _bound(interval: Any) -> float:
    """Return the least that any cut in an interval can cost."""
    return interval.left + interval.right


@routine
def _push(subset: Subset, ordering: int, start: int, stop: int, left: float, right: float) -> None:
    """Add an interval to the heap, unless it holds no cut or cannot beat the best cost so far."""
    heap, items = subset.heap, tail(subset.items, ordering * subset.n_rows)
    if items[start] >> 32 == items[stop - 1] >> 32:
        return
    if left + right >= subset.cost - subset.goal.slack:
        subset.bound = min(subset.bound, left + right)
        return
    subset.n_open = at = subset.n_open + 1
    while at > 1 and left + right < _bound(heap[at >> 1]):
        heap[at] = heap[at >> 1]
        at >>= 1
    interval = heap[at]
    interval.ordering, interval.start, interval.stop, interval.left, interval.right = ordering, start, stop, left, right


@inline
def _drop_first(subset: Subset) -> None:
    """Remove the interval with the lowest bound from the heap."""
    heap, last, at = subset.heap, subset.heap[subset.n_open], 1
    subset.n_open -= 1
    while 2 * at <= subset.n_open:
        child = 2 * at + (2 * at < subset.n_open and _bound(heap[2 * at + 1]) < _bound(heap[2 * at]))
        if _bound(heap[child]) >= _bound(last):
            break
        heap[at] = heap[child]
        at = child
    heap[at] = last


@kernel
def open_search(subset: Subset, cap: float) -> None:
    """Start to look for a cut that beats both a leaf and `cap`, with one interval for each ordering."""
    subset.bound = subset.loss + subset.goal.price
    subset.cost, subset.ordering, subset.n_open, subset.n_tried = min(subset.bound, cap), -1, 0, 0
    for ordering in range(subset.goal.n_orderings):
        _push(subset, ordering, 0, subset.n_rows, subset.goal.price, subset.goal.price)


@kernel
def choose_trials(subset: Subset, most: int) -> int:
    """Choose up to `most` cuts, spaced evenly in the most hopeful intervals, and return how many."""
    n_opened = subset.n_trials = 0
    while n_opened < most and subset.n_open and _bound(subset.heap[1]) < subset.cost - subset.goal.slack:
        subset.opened[n_opened] = subset.heap[1]
        n_opened += 1
        _drop_first(subset)
    for index in range(n_opened):
        interval = subset.opened[index]
        items, last = tail(subset.items, interval.ordering * subset.n_rows), interval.start
        for n_left in range((most - subset.n_trials) // (n_opened - index), 0, -1):
            aim = last + (interval.stop - last) // (n_left + 1)
            key, rest = items[aim] >> 32, interval.stop - last
            before = last + count_below(tail(items, last), rest, key << 32)
            after = last + count_below(tail(items, last), rest, key + 1 << 32)
            position = before if before > last and (aim - before <= after - aim or after == interval.stop) else after
            if position == interval.stop:
                break
            trial = subset.trials[subset.n_trials]
            trial.ordering, trial.position, trial.key = interval.ordering, position, items[position - 1] >> 32
            trial.interval, subset.n_trials, last = index, subset.n_trials + 1, position
    return subset.n_trials


@kernel
def record_trials(subset: Subset) -> int:
    """Take in the costs and bounds of the trials' sides, and push the intervals between the trials.

    Return the trial that is the new best cut, or −1.
    """
    winner, start, left = -1, 0, 0.0
    for lane in range(subset.n_trials):
        trial, cost = subset.trials[lane], subset.costs[lane] + subset.costs[CUTS + lane]
        if cost < subset.cost - subset.goal.slack:
            winner, subset.cost, subset.ordering, subset.key = lane, cost, trial.ordering, trial.key
    for lane in range(subset.n_trials):
        trial = subset.trials[lane]
        interval = subset.opened[trial.interval]
        if not lane or subset.trials[lane - 1].interval != trial.interval:
            start, left = interval.start, interval.left
        right = max(subset.bounds[CUTS + lane], interval.right)
        _push(subset, trial.ordering, start, trial.position, left, right)
        start, left = trial.position, max(subset.bounds[lane], left)
        subset.bound = min(subset.bound, left + right)
        if lane + 1 == subset.n_trials or subset.trials[lane + 1].interval != trial.interval:
            _push(subset, trial.ordering, start, interval.stop, left, interval.right)
    subset.n_tried += subset.n_trials
    return winner


@kernel
def close_search(subset: Subset) -> float:
    """Return the least that any tree of these rows can cost, by what has been tried."""
    return min(subset.bound, _bound(subset.heap[1])) if subset.n_open else subset.bound


@kernel
def search_two_levels(subset: Subset) -> None:
    """Run an opened search for a tree of depth two."""
    while not subset.goal.cancelled and choose_trials(subset, CUTS):
        price_sides(subset)
        record_trials(subset)
