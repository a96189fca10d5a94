"""C4.5's choice of a split. Its gains are in bits for each unit of the node's weight, as its tolerances need."""

import math
from typing import Any

import numpy as np

from sapwood.engine.compiler.jit import inline, kernel, routine
from sapwood.engine.compiler.simd import first_bit
from sapwood.engine.compiler.structs import size, tail
from sapwood.engine.node.criteria import ENTROPY
from sapwood.engine.node.selection import BY_LOG_BRANCHES, information_of
from sapwood.engine.node.state import Workspace, pending_of
from sapwood.engine.split.category_histogram import clear_counts, count_categories
from sapwood.engine.split.columns import draw_group, gather_keys
from sapwood.engine.split.intervals import majority, row_at, score_part, sort_lane, sum_part
from sapwood.engine.split.multiway import LEFT_OUT, measure_categories
from sapwood.engine.tree.nodes import CATEGORIES, COLUMN_SHIFT, KIND, MANY_CELLS, N_BRANCHES, N_KEYS, count_branches
from sapwood.engine.tree.thresholds import threshold_between

SLACK = 1e-6  # numbers this close are equal
BELOW_AVERAGE = _COLLAPSE_SLACK = 1e-3
_LEAST_SIDE, _MOST_CASES = 0.1, 25  # a cut's side needs this share of a class's average weight, up to so many rows
MANY_CATEGORIES = 0.3  # of the training rows
_LOG_2 = math.log(2)


@inline
def _in_bits(workspace: Workspace, nats: float) -> float:
    return nats / _LOG_2 / workspace.node.weight


@inline
def _divisor(workspace: Workspace, information: float, n_branches: int) -> float:
    return math.log2(n_branches) if workspace.node.selection == BY_LOG_BRANCHES else _in_bits(workspace, information)


@routine
def _try_categories(workspace: Workspace, index: int, candidate: Any) -> bool:
    categories, test, least = (
        workspace.categories,
        workspace.per_column.test,
        (workspace.problem.min_cases - SLACK) * workspace.unit,
    )
    count, present = count_categories(workspace, index), tail(categories.present, index * categories.capacity)
    clear_counts(workspace, index)
    first, n_large = int(present[0].code == 0), 0
    present[0].position = LEFT_OUT
    for i in range(first, count):
        present[i].position = i - first
        n_large += present[i].weight >= least
    if n_large < 2:
        return False
    measure_categories(workspace, index, count - first)
    candidate.gain = _in_bits(workspace, test.gain) if test.gain > SLACK * _LOG_2 * workspace.unit else 0.0
    candidate.information = _divisor(workspace, test.information, count)
    return True


@routine
def _try_cuts(workspace: Workspace, index: int, candidate: Any) -> bool:
    problem, node, part, scan, items = (
        workspace.problem,
        workspace.node,
        workspace.per_column.part,
        workspace.scan,
        workspace.sorter.items,
    )
    sort_lane(workspace, index)
    count, is_boolean = workspace.per_column.n_known, problem.n_levels[candidate.column] > 0
    sum_part(workspace, items, count, ENTROPY)
    least = _LEAST_SIDE * part.weight / workspace.unit / problem.n_slots
    least = problem.min_cases if is_boolean or least <= problem.min_cases + SLACK else min(least, _MOST_CASES)
    part.min_weight = (least - SLACK) * workspace.unit
    if count < 2 or score_part(workspace, items, count) < 0:
        return False
    n_cuts, at, best, step = 0, -1, -np.inf if is_boolean else 0.0, SLACK * _LOG_2 * node.weight
    for i in range(count - 1):
        n_cuts += scan.gains[i] >= 0
        if scan.gains[i] > best + step:
            at, best = i, scan.gains[i]
    candidate.gain = _in_bits(workspace, best - math.log(n_cuts) * workspace.unit)
    if not is_boolean and candidate.gain <= SLACK:
        return False
    left, unknown = scan.weights[at], node.weight - part.weight
    information = information_of(node, left) + information_of(node, part.weight - left) + information_of(node, unknown)
    candidate.information = _divisor(workspace, information, 2 + (count < node.count))
    candidate.below, candidate.above = row_at(workspace, at), row_at(workspace, at + 1)
    return True


@routine
def list_candidates(workspace: Workspace) -> int:
    """Put each column's test, if it has one, in `per_column.candidates`, and return their number."""
    problem, group, count, drawn = workspace.problem, workspace.group, 0, 0
    while drawn < problem.ranks.n_columns and not problem.cancelled:
        drawn = draw_group(workspace, 0, drawn, problem.ranks.n_columns)
        if not group.n_lanes:
            continue
        gather_keys(workspace)
        lanes = group.varying
        while lanes:
            index, candidate = first_bit(lanes), workspace.per_column.candidates[count]
            lanes &= lanes - 1
            candidate.column = group.columns[index]
            is_nominal = group.nominal >> index & 1
            count += (
                _try_categories(workspace, index, candidate) if is_nominal else _try_cuts(workspace, index, candidate)
            )
    return count


@routine
def _choose(workspace: Workspace, count: int) -> int:
    """The first candidate with the highest gain ratio among those of at least average gain, or −1."""
    n_levels, candidates = workspace.problem.n_levels, workspace.per_column.candidates
    many, all_have_many = MANY_CATEGORIES * workspace.weight / workspace.unit - SLACK, True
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
def choose_as_c45(workspace: Workspace) -> None:
    """Write the node's split into its task, or a gain of −inf."""
    problem, node, pending = workspace.problem, workspace.node, pending_of(workspace)
    pending.gain = -np.inf
    is_small = node.weight < (2 * problem.min_cases - SLACK) * workspace.unit
    workspace.leaf_losses[pending.node] = errors = node.weight - majority(workspace, node)
    if is_small or errors < SLACK * workspace.unit:
        return
    chosen = _choose(workspace, list_candidates(workspace))
    if chosen < 0:
        return
    candidate = workspace.per_column.candidates[chosen]
    pending.gain, pending.test, pending.n_branches = candidate.gain, candidate.column << COLUMN_SHIFT, 2
    if problem.ranks.columns[candidate.column].is_nominal:
        table, pending.n_branches = tail(workspace.tree.tables, workspace.n_tabled), problem.n_levels[candidate.column]
        table[N_BRANCHES], table[N_KEYS] = pending.n_branches, 0
        pending.test, pending.threshold = pending.test | CATEGORIES, workspace.n_tabled
    else:
        threshold, margin = threshold_between(
            problem.ranks.matrix, candidate.column, candidate.below, candidate.above, 0.5
        )
        pending.threshold, workspace.margins[pending.node] = threshold, margin


@kernel
def collapse(workspace: Workspace) -> None:
    """Cut off, in the tree just grown, each subtree that makes no fewer training errors than its root would alone."""
    tree, errors, leaf = workspace.tree, workspace.leaf_losses, workspace.n_leaves
    for index in range(workspace.n_nodes - 1, -1, -1):
        node, below = tree.nodes[index], 0.0
        leaf -= node.child <= 0
        if node.child > 0:
            for child in range(index + node.child, index + node.child + count_branches(tree, node)):
                below += errors[child]
            node.child *= below < errors[index] - _COLLAPSE_SLACK * workspace.unit
        elif node.test & KIND == MANY_CELLS and workspace.leaf_weights[leaf]:
            at, most = -node.child, tree.cells[-node.child].amount
            while tree.cells[at].slot >= 0:
                at, most = at + 1, max(most, tree.cells[at + 1].amount)
            below = node.threshold - most
        errors[index] = below
