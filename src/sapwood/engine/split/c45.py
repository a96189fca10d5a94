"""C4.5's choice of a split. Its gains are in bits for each unit of the node's weight, as its tolerances need."""

import math
from typing import Any

import numpy as np

from sapwood.engine.compiler.jit import inline, kernel, routine
from sapwood.engine.compiler.structs import size, tail
from sapwood.engine.compiler.vectors import first_bit
from sapwood.engine.node.criteria import ENTROPY
from sapwood.engine.node.merit import BY_LOG_BRANCHES, information_of
from sapwood.engine.node.state import Grower, task_of
from sapwood.engine.split.gather import draw_group, gather_keys
from sapwood.engine.split.multiway import LEFT_OUT, measure_categories
from sapwood.engine.split.pieces import describe_part, majority, row_at, score_part, sort_lane
from sapwood.engine.split.tally import clear_tally, tally_lane
from sapwood.engine.tree.nodes import CATEGORIES, COLUMN_SHIFT, KIND, MANY_CELLS, N_BRANCHES, N_KEYS, count_branches
from sapwood.engine.tree.thresholds import threshold_between

SLACK = 1e-6  # numbers this close are equal
BELOW_AVERAGE = _COLLAPSE_SLACK = 1e-3
_LEAST_SIDE, _MOST_CASES = 0.1, 25  # a cut's side needs this share of a class's average weight, up to so many rows
MANY_CATEGORIES = 0.3  # of the training rows
_LOG_2 = math.log(2)


@inline
def _in_bits(grower: Grower, nats: float) -> float:
    return nats / _LOG_2 / grower.node.weight


@inline
def _divisor(grower: Grower, information: float, n_branches: int) -> float:
    return math.log2(n_branches) if grower.node.merit == BY_LOG_BRANCHES else _in_bits(grower, information)


@routine
def _try_categories(grower: Grower, index: int, candidate: Any) -> bool:
    categories, test, least = grower.categories, grower.survey.test, (grower.problem.min_cases - SLACK) * grower.unit
    count, present = tally_lane(grower, index), tail(categories.present, index * categories.room)
    clear_tally(grower, index)
    first, n_large = int(present[0].code == 0), 0
    present[0].place = LEFT_OUT
    for i in range(first, count):
        present[i].place = i - first
        n_large += present[i].weight >= least
    if n_large < 2:
        return False
    measure_categories(grower, index, count - first)
    candidate.gain = _in_bits(grower, test.gain) if test.gain > SLACK * _LOG_2 * grower.unit else 0.0
    candidate.information = _divisor(grower, test.information, count)
    return True


@routine
def _try_cuts(grower: Grower, index: int, candidate: Any) -> bool:
    problem, node, part, scan, items = grower.problem, grower.node, grower.survey.part, grower.scan, grower.sorter.items
    sort_lane(grower, index)
    count, is_boolean = grower.survey.n_known, problem.n_levels[candidate.column] > 0
    describe_part(grower, items, count, ENTROPY)
    least = _LEAST_SIDE * part.weight / grower.unit / problem.n_slots
    least = problem.min_cases if is_boolean or least <= problem.min_cases + SLACK else min(least, _MOST_CASES)
    part.min_weight = (least - SLACK) * grower.unit
    if count < 2 or score_part(grower, items, count) < 0:
        return False
    n_cuts, at, best, step = 0, -1, -np.inf if is_boolean else 0.0, SLACK * _LOG_2 * node.weight
    for i in range(count - 1):
        n_cuts += scan.gains[i] >= 0
        if scan.gains[i] > best + step:
            at, best = i, scan.gains[i]
    candidate.gain = _in_bits(grower, best - math.log(n_cuts) * grower.unit)
    if not is_boolean and candidate.gain <= SLACK:
        return False
    left, unknown = scan.weights[at], node.weight - part.weight
    information = information_of(node, left) + information_of(node, part.weight - left) + information_of(node, unknown)
    candidate.information = _divisor(grower, information, 2 + (count < node.count))
    candidate.below, candidate.above = row_at(grower, at), row_at(grower, at + 1)
    return True


@routine
def list_candidates(grower: Grower) -> int:
    """Put each column's test, if it has one, in `survey.candidates`, and return their number."""
    problem, group, count, drawn = grower.problem, grower.group, 0, 0
    while drawn < problem.ranks.n_columns and not problem.cancelled:
        drawn = draw_group(grower, 0, drawn, problem.ranks.n_columns)
        if not group.n_lanes:
            continue
        gather_keys(grower)
        lanes = group.varying
        while lanes:
            index, candidate = first_bit(lanes), grower.survey.candidates[count]
            lanes &= lanes - 1
            candidate.column = group.columns[index]
            is_nominal = group.nominal >> index & 1
            count += _try_categories(grower, index, candidate) if is_nominal else _try_cuts(grower, index, candidate)
    return count


@routine
def _choose(grower: Grower, count: int) -> int:
    """The first candidate with the highest gain ratio among those of at least average gain, or −1."""
    n_levels, candidates = grower.problem.n_levels, grower.survey.candidates
    many, all_have_many = MANY_CATEGORIES * grower.weight / grower.unit - SLACK, True
    for column in range(size(n_levels)):
        all_have_many &= n_levels[column] >= max(many, 1)
    total, n_averaged = 0.0, 0
    for i in range(count):
        if all_have_many or n_levels[candidates[i].column] < max(many, 1):
            total, n_averaged = total + candidates[i].gain, n_averaged + 1
    chosen, best = -1, 0.0
    for i in range(count if n_averaged else 0):
        ratio = candidates[i].gain / candidates[i].information
        if candidates[i].gain >= total / n_averaged - BELOW_AVERAGE and ratio > best + SLACK:
            chosen, best = i, ratio
    return chosen


@kernel
def choose_as_c45(grower: Grower) -> None:
    """Write the node's split into its task, or a gain of −inf."""
    problem, node, task = grower.problem, grower.node, task_of(grower)
    task.gain = -np.inf
    is_small = node.weight < (2 * problem.min_cases - SLACK) * grower.unit
    grower.leaf_losses[task.node] = errors = node.weight - majority(grower, node)
    if is_small or errors < SLACK * grower.unit:
        return
    chosen = _choose(grower, list_candidates(grower))
    if chosen < 0:
        return
    candidate = grower.survey.candidates[chosen]
    task.gain, task.test, task.n_branches = candidate.gain, candidate.column << COLUMN_SHIFT, 2
    if problem.ranks.columns[candidate.column].is_nominal:
        table, task.n_branches = tail(grower.tree.tables, grower.n_tabled), problem.n_levels[candidate.column]
        table[N_BRANCHES], table[N_KEYS] = task.n_branches, 0
        task.test, task.threshold = task.test | CATEGORIES, grower.n_tabled
    else:
        threshold, margin = threshold_between(
            problem.ranks.matrix, candidate.column, candidate.below, candidate.above, 0.5
        )
        task.threshold, grower.margins[task.node] = threshold, margin


@kernel
def collapse(grower: Grower) -> None:
    """Cut off, in the tree just grown, each subtree that makes no fewer training errors than its root would alone."""
    tree, errors, leaf = grower.tree, grower.leaf_losses, grower.n_leaves
    for index in range(grower.n_nodes - 1, -1, -1):
        node, below = tree.nodes[index], 0.0
        leaf -= node.child <= 0
        if node.child > 0:
            for child in range(index + node.child, index + node.child + count_branches(tree, node)):
                below += errors[child]
            node.child *= below < errors[index] - _COLLAPSE_SLACK * grower.unit
        elif node.test & KIND == MANY_CELLS and grower.leaf_weights[leaf]:
            at, most = -node.child, tree.cells[-node.child].amount
            while tree.cells[at].slot >= 0:
                at, most = at + 1, max(most, tree.cells[at + 1].amount)
            below = node.threshold - most
        errors[index] = below
