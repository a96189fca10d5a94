"""Finish a grown C4.5 tree: collapse it, move its thresholds, prune it and fill its leaves anew (Quinlan, 1993)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import address_of_stage
from sapwood.engine.grow.driver import grow_out, start_tree
from sapwood.engine.grow.limits import Limits
from sapwood.engine.node.state import Workspace
from sapwood.engine.prune.pessimistic import make_pruner, visit_all
from sapwood.engine.split.c45 import collapse
from sapwood.engine.split.dividing import follow_source
from sapwood.engine.tree.arrays import TreeArrays, copy_records

_ROUNDING = 1e-6  # of a threshold's margin: a value this close to the midpoint is not above it


def finish_c45(
    workspace: Workspace, grown: TreeArrays, matrix: Any, weights: NDArray[np.float64], limits: Limits
) -> TreeArrays:
    """Finish the tree that has just grown in the workspace. Each threshold is lowered to a training value."""
    collapse(workspace)
    nodes, chosen = copy_records(workspace.tree.nodes[: workspace.n_nodes]), np.flatnonzero(grown.has_threshold())
    slack = np.where(grown.margins > 0, np.ldexp(_ROUNDING, grown.margins.astype(np.int32) - 1023), 0)
    columns, highest = grown.columns()[chosen], nodes["threshold"][chosen] + slack
    for column in np.unique(columns):
        values, own = np.sort(matrix[weights > 0, column]), columns == column
        lowered = values[values.searchsorted(highest[own], side="right") - 1]
        nodes["threshold"][chosen[own]] = lowered + 0.0  # never -0.0: each processor sorts the two zeros its own way
    return prune_and_refill(workspace, grown._replace(nodes=nodes), weights, limits)


def prune_and_refill(
    workspace: Workspace, tree: TreeArrays, weights: NDArray[np.float64], limits: Limits
) -> TreeArrays:
    """Prune a tree's tests, unless the confidence is None, and fill its leaves with the rows that then reach them."""
    source = tree._replace(nodes=copy_records(tree.nodes)).as_struct()
    if limits.confidence is not None:
        start_tree(workspace, weights, 0)
        visit_all(make_pruner(workspace, source, limits.confidence, limits.raises_subtrees))
    workspace.c45.source, workspace.search = source, address_of_stage(follow_source)
    start_tree(workspace, weights, 0)
    refilled = grow_out(workspace)
    workspace.search = workspace.problem.search
    return refilled
