"""Send a node's entries down any kind of test by their values, for the per-column search and C4.5.

C4.5 sends an entry that lacks the value down every branch, with that branch's share of its weight (Quinlan, 1993). Such
*shared* entries are stored once, and join a child only when its turn comes. The heaviest child comes last and reuses
its parent's stretch, so the entries of a whole path need only a few times the capacity of the root's.
"""

from typing import Any

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel, routine
from sapwood.engine.compiler.simd import where
from sapwood.engine.compiler.structs import Floats, Ints, Struct, own_field, tail, zeroed
from sapwood.engine.inputs.matrix import prefetch_value, value_at
from sapwood.engine.inputs.random import derive
from sapwood.engine.node.criteria import SQUARED_ERROR
from sapwood.engine.node.partition import write_split
from sapwood.engine.node.state import AHEAD, WIDE, Problem, Workspace, pending_of, push
from sapwood.engine.node.statistics import close_leaf
from sapwood.engine.node.stopping import SLACK
from sapwood.engine.split.c45 import c45_of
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
    TreeStruct,
    branch_of,
    count_branches,
)

_LEAST_WEIGHT = 1e-300  # an entry that is divided again and again must not come to weigh nothing


class Division(Struct):
    """`sort_into_branches` leaves here where each branch's entries lie. Index 0 stands for the shared entries."""

    stops: Ints  # by branch + 1: where its entries end
    shares: Floats  # by branch + 1: its share of the weight with a known value
    branches: Ints  # by entry: its branch + 1


division_of = own_field("division", Division)


def make_division(problem: Problem) -> Division:
    """Allocate the scratch of `sort_into_branches`."""
    widest, branches = problem.widest + 2, zeroed(len(problem.rows) + WIDE, np.int32)
    return Division(stops=zeroed(widest, np.int32), shares=zeroed(widest, np.float64), branches=branches)


@routine
def sort_into_branches(workspace: Workspace, tree: TreeStruct, split: Any, held: int, free: int, count: int) -> int:
    """Copy entries from `held` to `free` by a stable counting sort on their branches. Return the heaviest branch.

    The shared entries come first. Branch b then lies from `division.stops[b]` to `division.stops[b + 1]`, and has the
    share `division.shares[b + 1]`. The last branch wins a tie in weight.
    """
    division, matrix = division_of(workspace), workspace.problem.ranks.matrix
    entries, moved = tail(workspace.entries, held), tail(workspace.entries, free)
    n_branches, branches, divides = count_branches(tree, split), division.branches, workspace.problem.divides_rows
    counts, weights, column = division.stops, tail(division.shares, 1), split.test >> COLUMN_SHIFT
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
        index = counts[branches[i]]
        moved[index], counts[branches[i]] = entries[i], index + 1
        if workspace.node.criterion == SQUARED_ERROR:
            workspace.values[free + index].target = workspace.values[held + i].target
    known = 0.0
    for branch in range(n_branches):
        weight = 0.0
        for i in range(counts[branch], counts[branch + 1]):
            weight += moved[i].weight
        weights[branch], known = weight, known + weight
    heaviest, slack = 0, SLACK * workspace.unit * divides
    for branch in range(n_branches):
        heaviest = branch if weights[branch] >= weights[heaviest] - slack else heaviest
    for branch in range(n_branches):
        weights[branch] = weights[branch] / known if known else 1 / n_branches
    return heaviest


@inline
def takes_shared(share: float) -> bool:
    """Say whether a branch's share of the known weight is enough for it to get the shared entries."""
    return share > SLACK


@inline
def _route_missing(tree: TreeStruct, split: Any, branch: int) -> None:
    """Make a split send missing values down this branch."""
    if split.test & KIND >= INTERVALS:
        tree.tables[int(split.threshold) + MISSING_BRANCH] = branch
    else:
        split.test = split.test & ~MISSING_GOES_RIGHT | MISSING_GOES_RIGHT * branch


@inline
def _close_empty_leaves(workspace: Workspace, first: int, n_branches: int) -> None:
    """Write each branch that no row took as a leaf with the node's values and no weight."""
    stops, model, settled = division_of(workspace).stops, 0, workspace.settled_weight
    for leaf in range(first, first + n_branches):
        if stops[leaf - first] == stops[leaf - first + 1]:
            if model:
                workspace.tree.nodes[leaf] = workspace.tree.nodes[model]
            else:
                close_leaf(workspace, model := leaf)
            workspace.leaf_rows[leaf], workspace.leaf_weights[leaf], workspace.leaf_losses[leaf] = 0, 0.0, 0.0
    workspace.settled_weight = settled


@kernel
def divide_by_values(workspace: Workspace) -> None:
    """Make the pending split, of any number of branches, and stack the children that hold rows.

    This stage reads `pending`, the entries and the matrix. It writes the tree's node, its empty leaves, the children's
    entries and `workspace.division`. Missing values with no learned route are sent down the heaviest branch.
    """
    pending, tree, stops, shares = (
        pending_of(workspace),
        workspace.tree,
        division_of(workspace).stops,
        division_of(workspace).shares,
    )
    split, first, n_branches = write_split(workspace), workspace.n_nodes, pending.n_branches
    heaviest = sort_into_branches(workspace, tree, split, pending.held, pending.free, workspace.node.count)
    if not split.test & SAW_MISSING:
        _route_missing(tree, split, heaviest)
    workspace.n_nodes += n_branches
    _close_empty_leaves(workspace, first, n_branches)

    start, depth = pending.start, pending.depth + 1
    seed, held = pending.seed, pending.free
    free, top = pending.held, pending.top
    source = pending.source
    # The child that is stacked first is grown last.
    last = heaviest if stops[0] else n_branches - 1
    for turn in range(n_branches):
        branch = last if not turn else n_branches - turn - (n_branches - turn <= last)
        at, stop = stops[branch], stops[branch + 1]
        if at < stop:
            child = push(
                workspace, first + branch, start + at, start + stop, depth, derive(seed, branch), held + at, free + at
            )
            child.top, child.source, child.is_last = top, source + branch, not turn
            child.shared, child.share = held, shares[branch + 1]
            child.n_shared = stops[0] * takes_shared(child.share)


@kernel
def fetch_shared(workspace: Workspace) -> None:
    """Merge a pending node's part of the shared entries with its own, slot by slot.

    This stage runs before the node statistics. It reads the `shared`, `n_shared`, `share` and `is_last` of `pending`.
    It writes the merged entries to a new stretch, points `pending` at that, and forgets which columns were constant.
    """
    pending, entries = pending_of(workspace), workspace.entries
    own, shared, offset, count = (
        pending.held,
        pending.shared,
        pending.held - pending.shared,
        pending.stop - pending.start + pending.n_shared,
    )
    own_stop, shared_stop = own + pending.stop - pending.start, shared + pending.n_shared
    if pending.is_last:
        pending.held, pending.free = pending.free - offset, pending.shared
    else:
        pending.held, pending.free, pending.top = pending.top, pending.top + count, pending.top + 2 * count
    for at in range(pending.held, pending.held + count):
        is_own = (shared == shared_stop) | (own < own_stop) & (entries[own].slot <= entries[shared].slot)
        entries[at] = entries[where(is_own, own, shared)]
        entries[at].weight = max(entries[at].weight * where(is_own, 1.0, pending.share), _LEAST_WEIGHT)
        own, shared = own + is_own, shared + (not is_own)
    pending.start, pending.stop, pending.n_shared = 0, count, 0
    for column in range(workspace.problem.ranks.n_columns):  # `start` and `stop` no longer tell its ancestors
        workspace.column_states[column].constant_to = 0


@kernel
def follow_source(workspace: Workspace) -> None:
    """Copy the node's split from a C4.5 tree instead of searching, so that a pruned tree can be refilled.

    This stage reads the node `pending.source` of `c45.source`. It writes `pending` as a search does, with a gain of 0
    for a split and −inf for a leaf, and moves `pending.source` on to the first child.
    """
    pending, source, tree = pending_of(workspace), c45_of(workspace).source, workspace.tree
    split = source.nodes[pending.source]
    if split.child <= 0:
        pending.gain = -np.inf
        return
    pending.gain, pending.test = 0.0, split.test
    pending.threshold, pending.n_branches = split.threshold, count_branches(source, split)
    workspace.margins[pending.node] = 0
    pending.source += split.child
    if split.test & KIND == CATEGORIES:
        pending.threshold = workspace.n_tabled
        for i in range(KEYS):
            tree.tables[workspace.n_tabled + i] = source.tables[int(split.threshold) + i]
