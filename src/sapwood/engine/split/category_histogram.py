"""Sum a nominal lane by category, and compute the penalty factor that discounts the luck of many categories."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, routine
from sapwood.engine.compiler.simd import bit_length, full, lane, load, store, vector_of, where
from sapwood.engine.compiler.structs import Floats, Ints, Longs, Struct, own_field, record, tail, zeroed
from sapwood.engine.inputs.sorting import Sorter, sort_items
from sapwood.engine.node.state import LANES, Node, Problem, Workspace, entries_of, values_of

# The least share of its gain that chance leaves to a column with about two rows a category or more. It may then still
# split a node that nothing else can, while a higher floor would let noise beat real columns. The penalty was chosen on
# the tables of `benchmarks/results/categories.md`.
_LEAST_FACTOR = 0.05
_DEVIATIONS = 4  # standard deviations by which a wide multiway test must beat chance; more also bars weak real ones
COPIES = 4  # of the table of sums: more let more additions overlap, but take longer to merge
N_SUMS = 4
COUNT, _WEIGHT, _SQUARED_WEIGHTS, _AMOUNT = range(N_SUMS)


MAX_EXHAUSTIVE = 12  # categories of which every subset may be tried; each one more doubles the work
N_SUBSETS = 2 ** (MAX_EXHAUSTIVE - 1)  # the last category stays on the right

CATEGORY = record(code=np.int32, position=np.int32, weight=np.float64)  # `code` is the rank: 0 for missing
PAIR = record(category=np.int32, segment=np.int32, amount=np.float64)


class Categories(Struct):
    """The scratch of nominal columns holds a lane's histogram over its categories, and what orders them."""

    capacity: int  # the most categories of a column
    counts: Ints  # by lane: the categories present
    present: Annotated[NDArray[Any], CATEGORY]  # lanes × capacity, in order of code
    pairs: Annotated[NDArray[Any], PAIR]  # each category's amount in each segment
    n_pairs: int
    in_segment: Floats  # copies × codes × (count, weight, squared weights, amount), all 0 between uses
    in_node: Floats  # codes × (count, weight, squared weights, amount), 0 again after `clear_counts`
    lookup: Ints  # by code
    scores: Floats  # by category present
    keys: Longs
    axis: Floats  # by segment: the principal component
    subsets: Floats  # seven arrays of `N_SUBSETS`, for trying every subset
    sorter: Sorter
    outputs: Ints  # by slot
    is_random: bool  # the subset is drawn by chance
    needs_order: bool  # the search that follows can score only the cuts of one order
    most_branches: int  # more categories than this must pass a test of significance; 0 for binary tests


categories_of = own_field("categories", Categories)


def make_categories(n_codes: int, n_pairs: int, n_slots: int, sorter: Sorter) -> Categories:
    """Allocate the scratch of nominal columns."""
    return Categories(
        capacity=n_codes,
        counts=np.empty(LANES, np.int32),
        present=np.empty(n_codes * LANES, CATEGORY),
        pairs=np.empty(n_pairs, PAIR),
        in_segment=zeroed(COPIES * n_codes * N_SUMS, np.float64),
        in_node=zeroed(n_codes * N_SUMS, np.float64),
        lookup=np.empty(n_codes, np.int32),
        scores=np.empty(n_codes + MAX_EXHAUSTIVE),
        keys=np.empty(n_codes, np.int64),
        axis=np.empty(n_slots),
        subsets=np.empty(7 * N_SUBSETS),
        sorter=sorter,
    )


def suit_categories(categories: Categories, problem: Problem) -> None:
    """Copy the problem's settings into scratch that may have served another."""
    categories.outputs, categories.is_random = problem.outputs, problem.is_random
    categories.needs_order, categories.most_branches = (
        bool(problem.score_columns),
        problem.max_branches * problem.is_multiway,
    )


@routine
def count_categories(workspace: Workspace, index: int) -> int:
    """Sum a lane's entries by category and segment, and return the number of categories present.

    Fill in the lane's `present`, with each position set to its code, as well as `pairs` and `in_node`. Call
    `clear_counts` before counting another lane.
    """
    node, categories, items = workspace.node, categories_of(workspace), workspace.sorter.items
    entries, keys, pairs = entries_of(workspace), tail(workspace.group.keys, index), categories.pairs
    in_segment, in_node = categories.in_segment, categories.in_node
    values, width = values_of(workspace), workspace.group.width
    low, n_codes = workspace.group.low[index], workspace.group.high[index] - workspace.group.low[index] + 1
    start = count = n_pairs = 0
    in_order = True
    for segment in range(node.n_segments):
        stop = node.segment_stops[segment]
        # A common category's sums would wait on each other, so a long segment takes turns among copies of the table.
        last_copy, capacity = where(stop - start > 8 * n_codes, COPIES - 1, 0), categories.capacity
        for i in range(start, stop):
            at, weight = (keys[i * width] + (i & last_copy) * capacity) * N_SUMS, entries[i].weight
            added = vector_of((where(weight > 0, 1.0, 0.0), weight, weight * weight, values[i].amount))
            store(in_segment, at, load(in_segment, at, N_SUMS) + added)
        for copy in range(1, last_copy + 1):
            copied = tail(in_segment, copy * capacity * N_SUMS)
            for at in range(low * N_SUMS, (low + n_codes) * N_SUMS, N_SUMS):
                store(in_segment, at, load(in_segment, at, N_SUMS) + load(copied, at, N_SUMS))
                store(copied, at, full(0.0, N_SUMS))
        by_code = n_codes <= 2 * (stop - start) + 4  # find the codes present among all codes, or among the entries
        for i in range(n_codes if by_code else stop - start):
            code = low + i if by_code else keys[(start + i) * width]
            sums_of, known = load(in_segment, code * N_SUMS, N_SUMS), load(in_node, code * N_SUMS, N_SUMS)
            pair, is_present = pairs[n_pairs], lane(sums_of, COUNT) > 0
            pair.category, pair.segment = code, segment
            pair.amount, items[count] = lane(sums_of, _AMOUNT), code << 32 | count
            n_pairs, count = n_pairs + is_present, count + (is_present & (lane(known, COUNT) == 0))
            store(in_node, code * N_SUMS, known + sums_of)
            store(in_segment, code * N_SUMS, full(0.0, N_SUMS))
        start, in_order = stop, by_code & (segment == 0)

    if not in_order:
        sort_items(workspace.sorter, items, count, bit_length(workspace.group.high[index]))
    present = tail(categories.present, index * categories.capacity)
    for i in range(count):
        present[i].code = present[i].position = code = items[i] >> 32
        present[i].weight, categories.lookup[code] = in_node[code * N_SUMS + _WEIGHT], i
    for i in range(n_pairs):
        pairs[i].category = categories.lookup[pairs[i].category]
    categories.n_pairs, categories.counts[index] = n_pairs, count
    return count


@inline
def clear_counts(workspace: Workspace, index: int) -> None:
    """Zero the sums that `count_categories` left in `in_node`, visiting only the categories present."""
    categories = categories_of(workspace)
    for i in range(categories.counts[index]):
        store(categories.in_node, categories.present[index * categories.capacity + i].code * N_SUMS, full(0.0, N_SUMS))


@inline
def is_penalised(workspace: Workspace, index: int) -> bool:
    """Say whether the category penalty applies to a lane's column."""
    problem = workspace.problem
    return problem.category_penalty and problem.n_levels[workspace.group.columns[index]] > problem.most_exact


@routine
def penalty_factor_of(node: Node, categories: Categories, index: int, count: int) -> float:
    """Return the share of the differences between categories that new rows can be expected to show.

    As in an analysis of variance, chance accounts for a part of them. A category of one row counts for nothing, and the
    weight of such rows is also the chance that a new row brings an unseen category (the Good–Turing estimate; Good,
    1953).
    """
    present, explained = tail(categories.present, index * categories.capacity), categories.scores
    squared_means = 0.0
    for segment in range(node.n_segments):
        squared_means += (node.slots[node.segment_slots[segment]].total / node.weight) ** 2
    for i in range(count):
        explained[i] = squared_means * present[i].weight
    for i in range(categories.n_pairs):
        pair = categories.pairs[i]
        mean = node.slots[node.segment_slots[pair.segment]].total / node.weight
        explained[pair.category] += pair.amount * (pair.amount / present[pair.category].weight - 2 * mean)
    between = repeated_between = repeated_weight = freedom = squared_weights = 0.0
    for i in range(count):
        sums_of = tail(categories.in_node, present[i].code * N_SUMS)
        is_repeated = sums_of[COUNT] > node.n_outputs
        between, squared_weights = between + explained[i], squared_weights + sums_of[_SQUARED_WEIGHTS]
        repeated_between += is_repeated * explained[i]
        repeated_weight += is_repeated * sums_of[_WEIGHT]
        freedom += is_repeated * sums_of[_SQUARED_WEIGHTS] / sums_of[_WEIGHT]
    typical = squared_weights / node.weight
    by_chance = node.squared_loss * max(freedom - typical, 0.0) / (node.weight / node.n_outputs - typical)
    # Very many branches leave too few rows for any other test, so chance must be ruled out.
    is_wide = 0 < categories.most_branches < count
    if is_wide and repeated_between <= by_chance * (1 + _DEVIATIONS * math.sqrt(2 / (count - 1))):
        return 0.0
    penalty_factor = (repeated_between - by_chance) / between if between > node.tolerance else 0.0
    return (
        max(penalty_factor, _LEAST_FACTOR if 2 * count <= node.count // node.n_outputs + 1 else 0.0)
        * repeated_weight
        / node.weight
    )
