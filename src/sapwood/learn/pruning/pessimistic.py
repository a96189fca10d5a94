"""Pessimistic pruning, and the rest of what C4.5 does to a tree once it has grown."""

from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.jit import prepare
from sapwood.engine.compiler.structs import zeroed
from sapwood.engine.grow.interface import TreeArrays, copy_records, grow_tree, narrowed, start_tree
from sapwood.engine.node.state import Workspace
from sapwood.engine.prune.pessimistic import PRUNE_SLACK, VISIT, Bound, Pruner, estimate_all, visit_all
from sapwood.engine.prune.subtrees import no_worse_as_leaves
from sapwood.engine.split.c45 import collapse
from sapwood.engine.split.dividing import follow_source
from sapwood.engine.tree.nodes import COLUMN_SHIFT
from sapwood.learn.pruning.cutting import cut_back
from sapwood.model.ensemble import Ensemble
from sapwood.model.statistics import Statistics
from sapwood.model.tree import Tree

_ROUNDING = 1e-6  # of the gap at a cut: a value this close to the midpoint is not above it


def _error_bound(confidence: float) -> Bound:
    return Bound(confidence=confidence, deviations=-NormalDist().inv_cdf(confidence))


def estimate_errors(rows: NDArray[np.float64], top_shares: NDArray[np.float64], confidence: float) -> NDArray[Any]:
    """The upper bound on each node's errors as a leaf, as a mean over the outputs. The shares are nodes × outputs."""
    bound, estimates = _error_bound(confidence), np.zeros(len(rows))
    bound.rows = rows
    for own in top_shares.T:
        bound.errors = rows * np.maximum(1 - own, 0)
        estimate_all(bound)
        estimates += bound.errors / top_shares.shape[1]
    return estimates


def replace_subtrees(tree: Tree, confidence: float) -> Tree:
    """Pessimistic pruning with no raising, which needs no rows."""
    statistics = Statistics(tree)
    estimates = estimate_errors(statistics.counts, statistics.top_shares, confidence)
    return cut_back(statistics, no_worse_as_leaves(statistics.parents, statistics.is_leaf, estimates, PRUNE_SLACK))


def prepare_c45() -> None:
    for kernel in collapse, visit_all, follow_source:
        prepare(kernel)


def collapse_and_snap(
    workspace: Workspace, grown: TreeArrays, matrix: NDArray[Any], weights: NDArray[np.float64]
) -> TreeArrays:
    """The tree just grown, less its useless subtrees, with each threshold lowered to a training value.

    Only its splits are sound until `prune_with_rows` has filled its leaves.
    """
    collapse(workspace)
    nodes, chosen = copy_records(workspace.tree.nodes[: workspace.n_nodes]), np.flatnonzero(grown.has_threshold())
    slack = np.where(grown.margins > 0, np.ldexp(_ROUNDING, grown.margins.astype(np.int32) - 1023), 0)
    columns, limits = nodes["test"][chosen] >> COLUMN_SHIFT, nodes["threshold"][chosen] + slack
    for column in np.unique(columns):
        values, own = np.sort(matrix[weights > 0, column]), columns == column
        nodes["threshold"][chosen[own]] = values[values.searchsorted(limits[own], side="right") - 1]
    return grown._replace(nodes=nodes, margins=np.zeros_like(grown.margins))


def prune_with_rows(
    workspace: Workspace,
    tree: Tree,
    matrix: NDArray[Any],
    weights: NDArray[np.float64],
    confidence: float | None,
    raises: bool,
) -> Tree:
    """Prune a C4.5 tree at `confidence`, unless that is None, and fill its leaves anew."""
    n_nodes, problem = len(tree.arrays.nodes), workspace.problem
    source = tree.arrays._replace(nodes=copy_records(tree.arrays.nodes)).as_struct()
    if confidence is not None:
        pruner = Pruner(
            workspace=workspace,
            tree=source,
            stops=np.empty(n_nodes, np.int32),
            shares=np.empty(n_nodes),
            visits=zeroed(n_nodes + 2, VISIT),
            sums=np.zeros(problem.n_slots),
            bound=_error_bound(confidence),
            raises=raises,
        )
        start_tree(workspace, weights, 0)
        visit_all(pruner)
    # Growing once more along the splits that are left fills the leaves with the rows that now reach them.
    workspace.per_column.source, workspace.search = source, prepare(follow_source)
    tree = replace(tree, arrays=grow_tree(workspace, weights, 0))
    workspace.search = problem.search
    # A divided row counts where `apply` sends it, so that the leaves' rows add up to the table's.
    reached = Ensemble([tree]).stored_leaves(matrix, 1)[weights > 0, 0]
    rows = np.bincount(reached, minlength=len(tree.arrays.nodes))[tree.leaves()]
    return replace(tree, arrays=tree.arrays._replace(leaf_rows=narrowed(rows)))
