"""Prune as C4.5 does (Quinlan, 1993): by a pessimistic estimate of errors, with subtree raising.

The training rows are sent down the tree. A *visit* to a node works out the errors of its subtree on a stretch of
entries, which it may reorder. *Shared* entries, which lack the node's value, are scaled down for each child in turn and
back up after it, so no entry is ever stored twice.
"""

import math
from statistics import NormalDist
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, kernel, routine
from sapwood.engine.compiler.simd import where
from sapwood.engine.compiler.structs import Floats, Ints, Struct, record, size, tail, zeroed
from sapwood.engine.inputs.matrix import value_at
from sapwood.engine.node.state import WIDE, Workspace
from sapwood.engine.node.stopping import SLACK
from sapwood.engine.split.dividing import division_of, sort_into_branches, takes_shared
from sapwood.engine.tree.nodes import COLUMN_SHIFT, TreeStruct, count_branches

VISIT = record(
    node=np.int64,
    prunes=np.bool_,  # or only estimates
    start=np.int64,
    stop=np.int64,
    branch=np.int64,  # the one being visited; after the last, the heaviest is visited with all the entries
    n_shared=np.int64,
    heaviest=np.int64,
    as_leaf=np.float64,  # the node's estimated errors as a leaf
    as_tree=np.float64,  # the sum of the estimated errors of the branches visited so far
)
PRUNE_SLACK = 0.1 + SLACK  # C4.5 takes the simpler tree if it is within 0.1 estimated errors


class Bound(Struct):
    """A bound holds the confidence at which errors are estimated."""

    confidence: float
    deviations: float  # the normal quantile of 1 − confidence
    rows: Floats  # by node, for `_estimate_all`
    errors: Floats  # by node, for `_estimate_all`


class Pruner(Struct):
    """A pruner holds a tree that is being pruned, and the stack of visits that stands in for recursion."""

    workspace: Workspace  # whose root holds the training entries
    tree: TreeStruct  # edited in place: nodes that are cut off stay in the array
    stops: Ints  # by node: where its entries end, in its parent's visit
    shares: Floats  # by node: its share of its parent's weight with a known value
    visits: Annotated[NDArray[Any], VISIT]  # by depth
    sums: Floats  # by slot, 0 between uses
    bound: Bound
    raises: bool


def _make_bound(confidence: float) -> Bound:
    """Look up the normal quantile of a confidence."""
    return Bound(confidence=confidence, deviations=-NormalDist().inv_cdf(confidence))


def make_pruner(workspace: Workspace, tree: TreeStruct, confidence: float, raises: bool) -> Pruner:
    """Allocate what `visit_all` needs to prune a tree in place."""
    n_nodes = len(tree.nodes)
    return Pruner(
        workspace=workspace,
        tree=tree,
        stops=np.empty(n_nodes, np.int32),
        shares=np.empty(n_nodes),
        visits=zeroed(n_nodes + 2, VISIT),
        sums=np.zeros(workspace.problem.n_slots),
        bound=_make_bound(confidence),
        raises=raises,
    )


def estimate_errors(rows: NDArray[np.float64], top_shares: NDArray[np.float64], confidence: float) -> NDArray[Any]:
    """Return the upper bound on each node's errors as a leaf, as a mean over the outputs.

    `top_shares` is nodes × outputs: the share of the heaviest class.
    """
    bound, estimates = _make_bound(confidence), np.zeros(len(rows))
    bound.rows = rows
    for own in top_shares.T:
        bound.errors = rows * np.maximum(1 - own, 0)
        _estimate_all(bound)
        estimates += bound.errors / top_shares.shape[1]
    return estimates


@inline
def _upper_bound(bound: Bound, rows: float, errors: float) -> float:
    """Return the errors at the one-sided Wilson score bound, with a correction for continuity."""
    if errors + 0.5 >= rows:
        return rows
    rate, z = (errors + 0.5) / rows, bound.deviations
    standard_error = math.sqrt(rate * (1 - rate) / rows + (z / (2 * rows)) ** 2)
    return rows * (rate + z * z / (2 * rows) + z * standard_error) / (1 + z * z / rows)


@routine
def _estimate(bound: Bound, rows: float, errors: float) -> float:
    """Return a leaf's estimated errors. Below one error, interpolate from the exact binomial bound for none."""
    if rows < SLACK:
        return 0.0
    if errors >= 1:
        return _upper_bound(bound, rows, errors)
    at_none = rows * (1 - bound.confidence ** (1 / rows))
    return at_none + errors * (max(_upper_bound(bound, rows, 1.0), 1.0) - at_none)


@kernel
def _estimate_all(bound: Bound) -> None:
    """Replace each count of training errors by its estimate."""
    for i in range(size(bound.rows)):
        bound.errors[i] = _estimate(bound, bound.rows[i], bound.errors[i])


@routine
def _errors_as_leaf(pruner: Pruner, visit: Any) -> float:
    """Return the estimated errors of one leaf that holds all of a visit's entries."""
    workspace, sums, entries = pruner.workspace, pruner.sums, pruner.workspace.entries
    slot, run = 0, 0.0
    for i in range(visit.start, visit.stop):  # a class's entries lie mostly together
        if entries[i].slot != slot:
            sums[slot], slot, run = sums[slot] + run, entries[i].slot, 0.0
        run += entries[i].weight
    sums[slot] += run
    by_slot, weight, most = size(sums) <= visit.stop - visit.start, 0.0, 0.0
    for i in range(size(sums) if by_slot else visit.stop - visit.start):
        slot = i if by_slot else entries[visit.start + i].slot
        weight, most, sums[slot] = weight + sums[slot], max(most, sums[slot]), 0.0
    return _estimate(pruner.bound, weight / workspace.unit, (weight - most) / workspace.unit)


@routine
def _open(pruner: Pruner, visit: Any) -> None:
    """Sort the entries of an inner node by branch, with the shared ones first."""
    workspace, split, count = pruner.workspace, pruner.tree.nodes[visit.node], visit.stop - visit.start
    entries, free, first = workspace.entries, size(workspace.problem.rows) + WIDE, visit.node + split.child
    visit.heaviest = first + sort_into_branches(workspace, pruner.tree, split, visit.start, free, count)
    for i in range(count):
        entries[visit.start + i] = entries[free + i]
    visit.branch, visit.as_tree, visit.n_shared = 0, 0.0, division_of(workspace).stops[0]
    for branch in range(count_branches(pruner.tree, split)):
        pruner.stops[first + branch] = visit.start + division_of(workspace).stops[branch + 1]
        pruner.shares[first + branch] = division_of(workspace).shares[branch + 1]


@inline
def _stretch_of_branch(pruner: Pruner, visit: Any) -> tuple[int, int, int]:
    """Return the child being visited, and the start and stop of its entries, the shared ones included."""
    child = visit.node + pruner.tree.nodes[visit.node].child + visit.branch
    return child, pruner.stops[child - 1] - visit.n_shared if visit.branch else visit.start, pruner.stops[child]


@routine
def _take_back_shared(pruner: Pruner, visit: Any) -> None:
    """Restore the shared entries' weights, and move them on to just before the next branch's entries."""
    child, start, stop = _stretch_of_branch(pruner, visit)
    entries, matrix, share = pruner.workspace.entries, pruner.workspace.problem.ranks.matrix, pruner.shares[child]
    column, factor = pruner.tree.nodes[visit.node].test >> COLUMN_SHIFT, 1 / share if takes_shared(share) else 1.0
    aside, n_aside = tail(entries, size(pruner.workspace.problem.rows) + WIDE), 0
    for i in range(start, stop):
        value = value_at(matrix, entries[i].row, column)
        aside[n_aside] = entries[i]
        entries[i - n_aside] = aside[n_aside]
        aside[n_aside].weight *= factor
        n_aside += value != value
    for i in range(n_aside):
        entries[stop - n_aside + i] = aside[i]


@inline
def _decide(pruner: Pruner, visit: Any, as_branch: float) -> float:
    """Make a visited node a leaf, keep it, or raise its heaviest branch. Return its errors, or −1 if it was raised."""
    split = pruner.tree.nodes[visit.node]
    if visit.prunes:
        if visit.as_leaf <= min(visit.as_tree, as_branch) + PRUNE_SLACK:
            split.child = 0
            return visit.as_leaf
        if as_branch <= visit.as_tree + PRUNE_SLACK:
            pruner.tree.nodes[visit.node] = pruner.tree.nodes[visit.heaviest]
            split.child += visit.heaviest - visit.node
            return -1.0
    return visit.as_tree


@kernel
def visit_all(pruner: Pruner) -> None:
    """Prune the whole tree bottom up, in `pruner.tree.nodes`. The workspace's entries are left in another order."""
    visits, nodes, entries, depth = pruner.visits, pruner.tree.nodes, pruner.workspace.entries, 0
    visits[0].node, visits[0].prunes, visits[0].start, visits[0].stop = 0, True, 0, pruner.workspace.stack[0].stop
    errors = -1.0  # of the visit that has just ended; −1 when one is to begin
    while depth >= 0 and not pruner.workspace.problem.cancelled:
        visit = visits[depth]
        split = nodes[visit.node]
        if errors < 0:
            if split.child <= 0 or visit.prunes:
                visit.as_leaf = _errors_as_leaf(pruner, visit)
            if split.child <= 0:
                errors, depth = visit.as_leaf, depth - 1
                continue
            _open(pruner, visit)
        n_branches, below = count_branches(pruner.tree, split), visits[depth + 1]
        if errors >= 0 and visit.branch < n_branches:
            if visit.n_shared and pruner.shares[visit.node + split.child + visit.branch]:
                _take_back_shared(pruner, visit)
            visit.as_tree, visit.branch, errors = visit.as_tree + errors, visit.branch + 1, -1.0
        if visit.branch < n_branches:
            below.node, start, below.stop = _stretch_of_branch(pruner, visit)
            share, below.prunes = pruner.shares[below.node], visit.prunes
            below.start = where(takes_shared(share), start, start + visit.n_shared)
            for i in range(start, start + visit.n_shared * takes_shared(share)):
                entries[i].weight *= share
            depth += 1
        elif errors < 0 and visit.prunes and pruner.raises and nodes[visit.heaviest].child > 0:
            below.node, below.prunes, below.start, below.stop = visit.heaviest, False, visit.start, visit.stop
            depth += 1
        else:
            errors = _decide(pruner, visit, errors if errors >= 0 else np.inf)
            depth -= errors >= 0
