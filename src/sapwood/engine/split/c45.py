"""Choose a split as C4.5 does (Quinlan, 1993), with the charge for thresholds of Quinlan (1996).

Each column offers one test. Of those with at least the average gain, the highest gain ratio wins. Gains are in bits for
each unit of the node's weight, as C4.5's tolerances need. The constants are part of the algorithm as Weka's J48 runs
it, and are not tuned.
"""

import math
from typing import Any

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel, routine
from sapwood.engine.compiler.simd import first_bit
from sapwood.engine.compiler.structs import Struct, own_field, size, tail
from sapwood.engine.node.criteria import ENTROPY
from sapwood.engine.node.selection import (
    CANDIDATE,
    CandidateRecords,
    in_bits,
    information_of,
    split_information,
)
from sapwood.engine.node.state import Problem, Workspace, pending_of
from sapwood.engine.node.stopping import SLACK
from sapwood.engine.split.category_histogram import categories_of, clear_counts, count_categories
from sapwood.engine.split.columns import next_group
from sapwood.engine.split.intervals import majority, row_at, score_part, sort_lane, sum_part
from sapwood.engine.split.multiway import LEFT_OUT, measure_categories
from sapwood.engine.split.per_column_scratch import per_column_of
from sapwood.engine.tree.nodes import (
    CATEGORIES,
    COLUMN_SHIFT,
    N_BRANCHES,
    N_KEYS,
    TreeStruct,
    count_branches,
    read_cell,
)
from sapwood.engine.tree.thresholds import threshold_between

_BELOW_AVERAGE = _COLLAPSE_SLACK = 1e-3  # tolerances: in bits under the average gain, and in rows of error
_LEAST_SIDE, _MOST_CASES = 0.1, 25  # a cut's side needs this share of a class's average weight, up to so many rows
_MANY_CATEGORIES = 0.3  # of the training rows: a column with so many categories stays out of the average gain
_LOG_2 = math.log(2)


class C45(Struct):
    """C4.5 lists every column's test before it chooses one."""

    candidates: CandidateRecords  # by column
    least_gain: float  # that may win: a little under the average; infinite if no column counts towards that
    source: TreeStruct  # the tree that `follow_source` copies


c45_of = own_field("c45", C45)


def make_c45(problem: Problem) -> C45:
    """Allocate the scratch of C4.5's search."""
    return C45(candidates=np.zeros(problem.ranks.n_columns, CANDIDATE))


@routine
def _try_categories(workspace: Workspace, index: int, candidate: Any) -> bool:
    """Write the figures of a branch for each category into `candidate`, and say whether that test is allowed.

    Two branches must weigh `min_cases`. Missing values add nothing to the gain, but count as a branch in the split
    information.
    """
    categories, test, least = (
        categories_of(workspace),
        per_column_of(workspace).test,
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
    candidate.gain = in_bits(workspace.node, test.gain) if test.gain > SLACK * _LOG_2 * workspace.unit else 0.0
    candidate.split_information = split_information(workspace.node, test.information, count)
    return True


@routine
def _try_cuts(workspace: Workspace, index: int, candidate: Any) -> bool:
    """Write the figures of an ordered lane's best cut into `candidate`, and say whether that test is allowed.

    The cut is chosen by its gain among the known values. Unless the column is boolean, the gain must then exceed a
    charge of the logarithm of the number of allowed cuts.
    """
    problem, node, part, scan, items = (
        workspace.problem,
        workspace.node,
        per_column_of(workspace).part,
        workspace.scan,
        workspace.sorter.items,
    )
    sort_lane(workspace, index)
    count, is_boolean = per_column_of(workspace).n_known, problem.n_levels[workspace.group.columns[index]] > 0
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
    candidate.gain = in_bits(workspace.node, best - math.log(n_cuts) * workspace.unit)
    candidate.n_cuts = 0 if is_boolean else n_cuts
    if not is_boolean and candidate.gain <= SLACK:
        return False
    left, unknown = scan.weights[at], node.weight - part.weight
    information = information_of(node, left) + information_of(node, part.weight - left) + information_of(node, unknown)
    candidate.split_information = split_information(workspace.node, information, 2 + (count < node.count))
    candidate.below, candidate.above = row_at(workspace, at), row_at(workspace, at + 1)
    return True


@routine
def _list_candidates(workspace: Workspace) -> None:
    """Write the figures of each column's test into its candidate."""
    group, candidates = workspace.group, c45_of(workspace).candidates
    group.n_drawn = 0
    while next_group(workspace, 0, False):
        lanes = group.varying
        while lanes:
            index = first_bit(lanes)
            lanes &= lanes - 1
            candidate = candidates[group.columns[index]]
            if group.nominal >> index & 1:
                candidate.has_test = _try_categories(workspace, index, candidate)
            else:
                candidate.has_test = _try_cuts(workspace, index, candidate)


@routine
def _average_gains(workspace: Workspace) -> None:
    """Set the least gain that may win. Columns of very many categories stay out of the average, unless all are such."""
    n_levels, c45 = workspace.problem.n_levels, c45_of(workspace)
    many, all_have_many = max(_MANY_CATEGORIES * workspace.weight / workspace.unit - SLACK, 1), True
    for column in range(size(n_levels)):
        all_have_many &= n_levels[column] >= many
    total, count = 0.0, 0
    for column in range(size(n_levels)):
        candidate = c45.candidates[column]
        candidate.is_averaged = candidate.has_test & (all_have_many | (n_levels[column] < many))
        if candidate.is_averaged:
            total, count = total + candidate.gain, count + 1
    c45.least_gain = total / count - _BELOW_AVERAGE if count else np.inf


@inline
def _choose(c45: C45) -> int:
    """Return the first column with the highest gain ratio among those of at least average gain, or −1."""
    chosen, best = -1, 0.0
    for column in range(size(c45.candidates)):
        candidate = c45.candidates[column]
        if candidate.has_test and candidate.gain >= c45.least_gain:
            ratio = candidate.gain / candidate.split_information
            if ratio > best + SLACK:
                chosen, best = column, ratio
    return chosen


@kernel
def choose_as_c45(workspace: Workspace) -> None:
    """Find the node's split by C4.5's rules.

    This stage reads the node statistics, the entries and the ranks. It writes `c45.candidates`, `c45.least_gain`, and
    the `gain` (−inf if there is no split), `test`, `threshold` and `n_branches` of `pending`, with a table or a margin.
    It leaves the node's training errors in `leaf_losses`.
    """
    problem, node, pending = workspace.problem, workspace.node, pending_of(workspace)
    c45, pending.gain = c45_of(workspace), -np.inf
    for column in range(size(c45.candidates)):
        c45.candidates[column].has_test, c45.candidates[column].gain = False, 0.0
    workspace.leaf_losses[pending.node] = errors = node.weight - majority(workspace, node)  # for `collapse`
    if errors >= SLACK * workspace.unit:
        _list_candidates(workspace)
    _average_gains(workspace)
    column = _choose(c45)
    if column < 0:
        return
    candidate = c45.candidates[column]
    pending.gain, pending.test, pending.n_branches = candidate.gain, column << COLUMN_SHIFT, 2
    if problem.ranks.columns[column].is_nominal:
        table, pending.n_branches = tail(workspace.tree.tables, workspace.n_tabled), problem.n_levels[column]
        table[N_BRANCHES], table[N_KEYS] = pending.n_branches, 0
        pending.test, pending.threshold = pending.test | CATEGORIES, workspace.n_tabled
    else:
        threshold, margin = threshold_between(problem.ranks.matrix, column, candidate.below, candidate.above, 0.5)
        pending.threshold, workspace.margins[pending.node] = threshold, margin


@kernel
def collapse(workspace: Workspace) -> None:
    """Cut off, in the tree just grown, each subtree that makes no fewer training errors than its root would alone.

    Read the errors that `choose_as_c45` left in `leaf_losses`, overwrite them with each subtree's, and set the `child`
    of a collapsed node to 0.
    """
    tree, errors, leaf = workspace.tree, workspace.leaf_losses, workspace.n_leaves
    for index in range(workspace.n_nodes - 1, -1, -1):
        node, below = tree.nodes[index], 0.0
        leaf -= node.child <= 0
        if node.child > 0:
            for child in range(index + node.child, index + node.child + count_branches(tree, node)):
                below += errors[child]
            node.child *= below < errors[index] - _COLLAPSE_SLACK * workspace.unit
        else:
            number, most, is_last = 0, 0.0, False
            while not is_last:
                _, share, is_last = read_cell(tree, node, number)
                number, most = number + 1, max(most, share)
            below = workspace.leaf_weights[leaf] / workspace.weight_scale * (1 - most)
        errors[index] = below
