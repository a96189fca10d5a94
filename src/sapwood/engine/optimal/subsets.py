"""A subset holds the rows that the search has reached, in every order in which a test may cut them.

Each test is a cut in an *ordering*: rows whose keys are at or below the cut go left.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import kernel, routine
from sapwood.engine.compiler.structs import Floats, Ints, Longs, Struct, record, size, tail, zeroed
from sapwood.engine.inputs.random import derive
from sapwood.engine.inputs.sorting import INDEX

CUTS = 16  # tried at once: more share a pass over the rows, but with older bounds. Their sides fill an int32's bits
SIDES = 2 * CUTS  # their left sides, then their right sides

# A row stands for all training rows with the same keys and class. `amount` and `slot` suit the subset last entered.
ROW = record(weight=np.float64, amount=np.float64, count=np.float64, sides=np.int32, slot=np.int32)
# An interval holds the cuts strictly between two positions in an ordering, and the least that their two sides can cost.
INTERVAL = record(ordering=np.int64, start=np.int32, stop=np.int32, left=np.float64, right=np.float64)
# A trial is a cut that is being tried. `position` rows go left, and `interval` is its index in `Subset.opened`.
TRIAL = record(ordering=np.int64, position=np.int64, key=np.int64, interval=np.int64)


class Goal(Struct):
    """A goal holds what all threads share. A tree's cost is its loss plus the `price` of each of its leaves."""

    n_orderings: int
    keys: Ints  # orderings × rows
    targets: Floats  # by row: a number, or a class
    n_classes: int  # 0 for a regression
    min_count: float  # of a leaf
    price: float
    slack: float  # costs this close are equal
    cancelled: bool


class Scratch(Struct):
    """A scratch is one thread's scratch space."""

    rows: Annotated[NDArray[Any], ROW]
    class_weights: Floats
    totals: Floats  # slots × sides: each class's weight
    remaining: Floats  # slots × sides: the part of that weight which a scan has yet to pass
    scores: Floats  # 2 × rows


class Subset(Struct):
    """A subset holds some rows, and the state of the search for their best first cut."""

    goal: Goal
    scratch: Scratch
    n_rows: int
    items: Longs  # orderings × rows, sorted: key << 32 | row
    count: float  # of the training rows that they stand for
    n_slots: int  # classes present
    loss: float  # as a leaf
    first_hash: int  # with `second_hash`, a 128-bit Zobrist hash of the rows, which names them in the cache
    second_hash: int
    heap: Annotated[NDArray[Any], INTERVAL]  # the lowest bound first, from index 1
    n_open: int
    opened: Annotated[NDArray[Any], INTERVAL]  # those that the trials cut
    trials: Annotated[NDArray[Any], TRIAL]
    n_trials: int
    n_tried: int
    costs: Floats  # by side: of its best tree
    # By side, a lower bound on the cost with leaves of any size. Unlike `costs`, it never falls as rows are added.
    bounds: Floats
    cost: float  # to beat
    bound: float  # the least that the leaf, and the cuts that are no longer open, can cost
    ordering: int  # of the best cut, if one has beaten the first cost; else −1
    key: int


def make_scratch(goal: Goal, rows: NDArray[Any]) -> Scratch:
    """Allocate one thread's scratch space, with its own copy of the rows."""
    totals, remaining = (zeroed(max(goal.n_classes, 1) * SIDES, np.float64) for _ in range(2))
    scores, class_weights = zeroed(2 * len(rows), np.float64), np.zeros(goal.n_classes)
    return Scratch(rows=rows.copy(), class_weights=class_weights, totals=totals, remaining=remaining, scores=scores)


def make_subset(goal: Goal, scratch: Scratch) -> Subset:
    """Allocate a subset with the capacity for all rows."""
    return Subset(
        goal=goal,
        scratch=scratch,
        items=zeroed(len(goal.keys) + 1, np.int64),
        heap=zeroed(len(goal.keys) // 2 + 2, INTERVAL),
        opened=np.empty(CUTS, INTERVAL),
        trials=np.empty(CUTS, TRIAL),
        costs=np.empty(SIDES),
        bounds=np.empty(SIDES),
    )


@routine
def _sum_classes(subset: Subset) -> None:
    """Write the subset's loss as a leaf, and give each row a slot among the classes that are present.

    With two classes, a row's amount is its weight with a sign.
    """
    rows, targets, weights = subset.scratch.rows, subset.goal.targets, subset.scratch.class_weights
    for label in range(size(weights)):
        weights[label] = 0.0
    for i in range(subset.n_rows):
        weights[int(targets[subset.items[i] & INDEX])] += rows[subset.items[i] & INDEX].weight
    subset.n_slots, subset.loss, most = 0, 0.0, 0.0
    for label in range(size(weights)):
        subset.loss, most = subset.loss + min(weights[label], most), max(weights[label], most)
        weights[label], subset.n_slots = subset.n_slots, subset.n_slots + (weights[label] > 0)
    for i in range(subset.n_rows):
        row = rows[subset.items[i] & INDEX]
        row.slot = int(weights[int(targets[subset.items[i] & INDEX])])
        row.amount = row.weight * (2 * row.slot - 1)


@routine
def _sum_numbers(subset: Subset) -> None:
    """Write the subset's squared error as a leaf, and each row's amount: its weighted distance from the mean."""
    rows, targets = subset.scratch.rows, subset.goal.targets
    origin, weight, offset, subset.loss = targets[subset.items[0] & INDEX], 0.0, 0.0, 0.0
    for i in range(subset.n_rows):
        row = subset.items[i] & INDEX
        weight, offset = weight + rows[row].weight, offset + rows[row].weight * (targets[row] - origin)
    for i in range(subset.n_rows):
        row = subset.items[i] & INDEX
        residual = (targets[row] - origin) - offset / weight
        rows[row].amount = rows[row].weight * residual
        subset.loss += rows[row].amount * residual


@kernel
def enter(subset: Subset, parent: Subset, ordering: int, key: int, is_right: int) -> None:
    """Fill a subset with its parent's rows on one side of a cut, and compute their hashes and statistics.

    The rows stay sorted in every ordering. The subset may be its own parent.
    """
    goal, items, source, count = subset.goal, subset.items, parent.items, 0
    keys = tail(goal.keys, ordering * size(goal.targets))
    for i in range(goal.n_orderings * parent.n_rows):
        items[count] = item = source[i]
        count += (keys[item & INDEX] > key) == is_right
    subset.n_rows, first, second, n_counted = count // goal.n_orderings, 0, 0, 0.0
    for i in range(subset.n_rows):
        first, second = first ^ derive(0, items[i] & INDEX), second ^ derive(1, items[i] & INDEX)
        n_counted += subset.scratch.rows[items[i] & INDEX].count
    subset.first_hash, subset.second_hash, subset.count = first, second, n_counted
    if goal.n_classes:
        _sum_classes(subset)
    else:
        _sum_numbers(subset)
