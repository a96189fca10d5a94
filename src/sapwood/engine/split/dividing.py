"""Send a node's entries down any kind of test, by their values, dividing those that lack the value if need be.

Such *shared* entries are stored once, and join a child only when its turn comes. The largest child comes last, and
takes the place of its parent, so the entries of a whole path take a few times the room of the root's.
"""

from typing import Any

import numpy as np

from sapwood.engine.compiler.jit import inline, kernel, routine
from sapwood.engine.compiler.structs import tail
from sapwood.engine.compiler.vectors import where
from sapwood.engine.inputs.matrix import prefetch_value, value_at
from sapwood.engine.inputs.seeds import derive
from sapwood.engine.node.criteria import SQUARED_ERROR
from sapwood.engine.node.describe import close_leaf
from sapwood.engine.node.partition import write_split
from sapwood.engine.node.state import AHEAD, Grower, push, task_of
from sapwood.engine.split.c45 import SLACK
from sapwood.engine.tree.nodes import (
    CATEGORIES,
    COLUMN_SHIFT,
    INTERVALS,
    KEYS,
    KIND,
    MISSING_BRANCH,
    MISSING_GOES_RIGHT,
    N_KEYS,
    SAW_MISSING,
    TreeArrays,
    branch_of,
    count_branches,
)

_LEAST_WEIGHT = 1e-300  # an entry that is divided again and again must not come to weigh nothing


@routine
def sort_into_branches(grower: Grower, tree: TreeArrays, split: Any, held: int, free: int, count: int) -> int:
    """Copy entries to `free`: the shared ones, then each branch's, in their order. Return the heaviest branch.

    Branch b then lies from `survey.branch_counts[b]` to `[b + 1]`, and `survey.branch_weights[b + 1]` is its share.
    """
    survey, matrix = grower.survey, grower.problem.ranks.matrix
    entries, moved = tail(grower.entries, held), tail(grower.entries, free)
    n_branches, branches, divides = count_branches(tree, split), survey.branches, grower.problem.divides_rows
    counts, weights, column = survey.branch_counts, tail(survey.branch_weights, 1), split.test >> COLUMN_SHIFT
    test, threshold = split.test, split.threshold
    by_code = test & KIND == CATEGORIES and tree.tables[int(threshold) + N_KEYS] == 0
    for branch in range(n_branches + 1):
        counts[branch] = 0
    for i in range(count):
        prefetch_value(matrix, entries[i + AHEAD].row, column)
        value = value_at(matrix, entries[i].row, column)
        branch = int(value) if by_code & divides else branch_of(tree, test, threshold, value)
        branches[i] = where(divides & (value != value), 0, branch + 1)
    for i in range(count):
        counts[branches[i]] += 1
    start = 0
    for branch in range(n_branches + 1):
        counts[branch], start = start, start + counts[branch]
    for i in range(count):
        place = counts[branches[i]]
        moved[place], counts[branches[i]] = entries[i], place + 1
        if grower.node.criterion == SQUARED_ERROR:
            grower.values[free + place].target = grower.values[held + i].target
    known = 0.0
    for branch in range(n_branches):
        weight = 0.0
        for i in range(counts[branch], counts[branch + 1]):
            weight += moved[i].weight
        weights[branch], known = weight, known + weight
    heaviest, slack = 0, SLACK * grower.unit * divides
    for branch in range(n_branches):
        heaviest = branch if weights[branch] >= weights[heaviest] - slack else heaviest
    for branch in range(n_branches):
        weights[branch] = weights[branch] / known if known else 1 / n_branches
    return heaviest


@inline
def takes_shared(share: float) -> bool:
    return share > SLACK


@inline
def _route_missing(tree: TreeArrays, split: Any, branch: int) -> None:
    if split.test & KIND >= INTERVALS:
        tree.tables[int(split.threshold) + MISSING_BRANCH] = branch
    else:
        split.test = split.test & ~MISSING_GOES_RIGHT | MISSING_GOES_RIGHT * branch


@inline
def _close_empty_leaves(grower: Grower, first: int, n_branches: int) -> None:
    """Give the branches that no row took the values of the node."""
    stops, model, settled = grower.survey.branch_counts, 0, grower.settled_weight
    for leaf in range(first, first + n_branches):
        if stops[leaf - first] == stops[leaf - first + 1]:
            if model:
                grower.tree.nodes[leaf] = grower.tree.nodes[model]
            else:
                close_leaf(grower, model := leaf)
            grower.leaf_rows[leaf], grower.leaf_weights[leaf], grower.leaf_losses[leaf] = 0, 0.0, 0.0
    grower.settled_weight = settled


@kernel
def divide_by_values(grower: Grower) -> None:
    """Make the split in the node's task, and stack its children."""
    task, tree, stops, shares = task_of(grower), grower.tree, grower.survey.branch_counts, grower.survey.branch_weights
    split, first, n_branches = write_split(grower), grower.n_nodes, task.n_branches
    heaviest = sort_into_branches(grower, tree, split, task.held, task.free, grower.node.count)
    if not split.test & SAW_MISSING:
        _route_missing(tree, split, heaviest)
    grower.n_nodes += n_branches
    _close_empty_leaves(grower, first, n_branches)

    start, depth = task.start, task.depth + 1
    seed, held = task.seed, task.free
    free, top = task.held, task.top
    source = task.source
    last = heaviest if stops[0] else n_branches - 1
    for turn in range(n_branches):
        branch = last if not turn else n_branches - turn - (n_branches - turn <= last)
        at, stop = stops[branch], stops[branch + 1]
        if at < stop:
            child = push(
                grower, first + branch, start + at, start + stop, depth, derive(seed, branch), held + at, free + at
            )
            child.top, child.source, child.is_last = top, source + branch, not turn
            child.shared, child.share = held, shares[branch + 1]
            child.n_shared = stops[0] * takes_shared(child.share)


@kernel
def fetch_shared(grower: Grower) -> None:
    """Merge the task's part of the shared entries with its own, slot by slot."""
    task, entries = task_of(grower), grower.entries
    own, shared, offset, count = task.held, task.shared, task.held - task.shared, task.stop - task.start + task.n_shared
    own_stop, shared_stop = own + task.stop - task.start, shared + task.n_shared
    if task.is_last:
        task.held, task.free = task.free - offset, task.shared
    else:
        task.held, task.free, task.top = task.top, task.top + count, task.top + 2 * count
    for at in range(task.held, task.held + count):
        is_own = (shared == shared_stop) | (own < own_stop) & (entries[own].slot <= entries[shared].slot)
        entries[at] = entries[where(is_own, own, shared)]
        entries[at].weight = max(entries[at].weight * where(is_own, 1.0, task.share), _LEAST_WEIGHT)
        own, shared = own + is_own, shared + (not is_own)
    task.start, task.stop, task.n_shared = 0, count, 0
    for column in range(grower.problem.ranks.n_columns):  # its stretch no longer tells which nodes it lies within
        grower.known[column].constant_to = 0


@kernel
def follow_source(grower: Grower) -> None:
    """In place of a search, copy the node's split from `survey.source`, a C4.5 tree."""
    task, source, tree = task_of(grower), grower.survey.source, grower.tree
    split = source.nodes[task.source]
    if split.child <= 0:
        task.gain = -np.inf
        return
    task.gain, task.test = 0.0, split.test
    task.threshold, task.n_branches = split.threshold, count_branches(source, split)
    grower.margins[task.node] = 0
    task.source += split.child  # from now on that of its first child
    if split.test & KIND == CATEGORIES:
        task.threshold = grower.n_tabled
        for i in range(KEYS):
            tree.tables[grower.n_tabled + i] = source.tables[int(split.threshold) + i]
