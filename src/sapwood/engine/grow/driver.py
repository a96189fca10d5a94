"""Run the kernels that grow one tree in a workspace, and copy the tree out."""

from concurrent.futures import CancelledError

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.grow.loop import grow_nodes
from sapwood.engine.grow.problem import loss_scale
from sapwood.engine.grow.root import init_root
from sapwood.engine.grow.workspace import enlarge
from sapwood.engine.node.criteria import SQUARED_ERROR
from sapwood.engine.node.state import Workspace
from sapwood.engine.tree.arrays import TreeArrays, copy_records, type_for_counts
from sapwood.engine.tree.nodes import CELL, KIND, ONE_CELL
from sapwood.runtime.numerics import safe_scale

_NONE, _NO_CELLS, _NO_CATEGORIES, _NO_TABLES = (np.empty(0, kind) for kind in (np.uint8, CELL, np.int32, np.float64))


def start_tree(workspace: Workspace, weights: NDArray[np.float64], seed: int) -> None:
    """Start a tree on the rows with a weight."""
    scale = safe_scale(weights)
    workspace.row_weights = weights if scale == 1 else weights / scale
    workspace.weight_scale, workspace.seed, workspace.n_draws = scale, seed, 0
    init_root(workspace)
    workspace.row_weights = np.empty(0)  # the entries hold them now


def grow_out(workspace: Workspace) -> TreeArrays:
    """Run `grow_nodes` to the end, enlarging the arrays that it asks for, and return a copy of the tree."""
    problem, tree = workspace.problem, workspace.tree
    while lacking := grow_nodes(workspace):
        enlarge(workspace, lacking)
    if problem.cancelled:
        raise CancelledError
    n_leaves, is_regression = workspace.n_leaves, problem.criterion == SQUARED_ERROR
    grown = TreeArrays(
        copy_records(tree.nodes[: workspace.n_nodes]),
        copy_records(tree.cells[:n_cells]) if (n_cells := workspace.n_cells) else _NO_CELLS,
        tree.categories[:n_listed].copy() if (n_listed := workspace.n_listed) else _NO_CATEGORIES,
        tree.tables[:n_tabled].copy() if (n_tabled := workspace.n_tabled) else _NO_TABLES,
        workspace.leaf_rows[:n_leaves].astype(type_for_counts(workspace.most_rows)),
        workspace.leaf_weights[:n_leaves].astype(type_for_counts(workspace.most_weight)),
        workspace.leaf_losses[:n_leaves].astype(type_for_counts(workspace.most_loss)) if is_regression else _NONE,
        workspace.margins[: workspace.n_margins].astype(np.int16),
    )
    if problem.target_scale != 1:
        grown.nodes["threshold"][grown.nodes["test"] & KIND == ONE_CELL] *= problem.target_scale
        grown.cells["amount"] *= problem.target_scale
    return _with_node_values(grown, workspace) if problem.relabel else grown


def _with_node_values(grown: TreeArrays, workspace: Workspace) -> TreeArrays:
    """Add to a tree every node's value and losses, which the relabel stage recorded, in the target's own units."""
    problem, n_nodes, scale = workspace.problem, len(grown.nodes), workspace.problem.target_scale
    with np.errstate(over="ignore", invalid="ignore"):
        own, squared = workspace.own_values.losses[: 2 * n_nodes].reshape(-1, 2).T * workspace.weight_scale
        return grown._replace(
            node_values=workspace.own_values.values[: n_nodes * problem.n_slots].reshape(n_nodes, -1) * scale,
            node_losses=own * loss_scale(problem),
            node_squared_losses=squared * scale * scale,
        )
