"""Grow a tree in a thread's scratch space, and copy it out."""

from concurrent.futures import CancelledError
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.jit import entry_of
from sapwood.engine.grow.loop import grow
from sapwood.engine.grow.problem import loss_scale, safe_scale
from sapwood.engine.grow.root import clear, init_root
from sapwood.engine.grow.workspace import enlarge
from sapwood.engine.node.criteria import SQUARED_ERROR
from sapwood.engine.node.state import Workspace
from sapwood.engine.tree.nodes import CELL, KIND, NODE, ONE_CELL, THRESHOLD, TreeStruct

_SHARED: dict[str, Any] = {"nodes": NODE, "cells": CELL, "categories": np.int32, "tables": np.float64}
_NONE = np.empty(0, np.uint8)

Weights = NDArray[np.float64] | int
"""Each row's weight, or the number of even draws from the tree's seed that give them."""


class TreeArrays(NamedTuple):
    """A tree's arrays. `nodes.py` describes the first four; the others follow the order of the nodes."""

    nodes: NDArray[Any]
    cells: NDArray[Any]
    categories: NDArray[np.int32]
    tables: NDArray[np.float64]
    leaf_rows: NDArray[Any]  # these three in the narrowest type that holds them exactly
    leaf_weights: NDArray[Any]
    leaf_losses: NDArray[Any]  # weight × mean squared error; empty for classes
    # For each `THRESHOLD` node: no training value is nearer than the power of two with this biased exponent.
    margins: NDArray[np.int16]
    # Medians and bounded values do not add up, so such a tree also keeps these for every node; others leave them empty.
    node_values: NDArray[np.float64] = np.empty((0, 0))
    node_losses: NDArray[np.float64] = np.empty(0)  # weight × impurity
    node_squared_losses: NDArray[np.float64] = np.empty(0)

    def as_struct(self) -> TreeStruct:
        """The tree as the kernels read it."""
        # An array mapped from a file may start anywhere, and one from another machine have its bytes reversed.
        return TreeStruct(**{name: np.require(getattr(self, name), kind, ["C", "A"]) for name, kind in _SHARED.items()})

    def has_threshold(self) -> NDArray[np.bool_]:
        return self.nodes["test"] & KIND == THRESHOLD

    def margins_by_node(self) -> NDArray[np.int32]:
        margins = np.zeros(len(self.nodes), np.int32)
        margins[self.has_threshold()] = self.margins
        return margins


def start_tree(workspace: Workspace, weights: NDArray[np.float64], seed: int) -> None:
    """Start a tree on the rows with a weight."""
    scale = safe_scale(weights)
    workspace.row_weights = weights if scale == 1 else weights / scale
    workspace.weight_scale, workspace.seed, workspace.n_draws = scale, seed, 0
    entry_of(init_root)(workspace)
    workspace.row_weights = np.empty(0)  # the entries hold them now


def grow_tree(workspace: Workspace, weights: Weights, seed: int) -> TreeArrays:
    """Grow a tree on the rows with a weight."""
    if isinstance(weights, int):  # one call then does all, and threads seldom wait for each other
        workspace.seed, workspace.n_draws, workspace.n_nodes = seed, weights, 0
    else:
        start_tree(workspace, weights, seed)
        del weights
    return _grow_out(workspace)


def grow_subtree(workspace: Workspace, weights: NDArray[np.float64], tree_seed: int, node_seed: int) -> TreeArrays:
    """What would grow in one node of a tree, given that node's rows."""
    start_tree(workspace, weights, tree_seed)
    workspace.stack["seed"][0] = node_seed
    return _grow_out(workspace)


def grow_branch(
    workspace: Workspace, first: Workspace, seed: int, pending: Any, only_split: bool
) -> tuple[TreeArrays, list[Any]]:
    """Grow the subtree of a node of the tree that `first` planted; or only split it, and give its children's tasks."""
    workspace.entries, workspace.values, workspace.unit = first.entries, first.values, first.unit
    workspace.min_gain, workspace.node.min_weight = first.min_gain, first.node.min_weight
    workspace.weight_scale, workspace.seed = first.weight_scale, seed
    clear(workspace)
    workspace.stack[0], workspace.n_stacked = pending, 1
    workspace.stack["node"][0] = 0
    if only_split:
        workspace.max_depth = min(workspace.max_depth, pending["depth"] + 1)
    grown = _grow_out(workspace)
    # The children were closed as leaves, and their tasks are still where they were stacked.
    is_open = only_split and len(grown.nodes) > 1 and workspace.max_depth < workspace.problem.max_depth
    return grown, list(workspace.stack[1::-1].copy()) if is_open else []


def _grow_out(workspace: Workspace) -> TreeArrays:
    problem, tree = workspace.problem, workspace.tree
    while lacking := entry_of(grow)(workspace):
        enlarge(workspace, lacking)
    if problem.cancelled:
        raise CancelledError
    n_leaves, is_regression = workspace.n_leaves, problem.criterion == SQUARED_ERROR
    grown = TreeArrays(
        copy_records(tree.nodes[: workspace.n_nodes]),
        copy_records(tree.cells[: workspace.n_cells]),
        tree.categories[: workspace.n_listed].copy(),
        tree.tables[: workspace.n_tabled].copy(),
        workspace.leaf_rows[:n_leaves].astype(_type_for(workspace.most_rows)),
        workspace.leaf_weights[:n_leaves].astype(_type_for(workspace.most_weight)),
        workspace.leaf_losses[:n_leaves].astype(_type_for(workspace.most_loss)) if is_regression else _NONE,
        workspace.margins[: workspace.n_margins].astype(np.int16),
    )
    if problem.target_scale != 1:
        grown.nodes["threshold"][grown.nodes["test"] & KIND == ONE_CELL] *= problem.target_scale
        grown.cells["amount"] *= problem.target_scale
    return _with_node_values(grown, workspace) if problem.relabel else grown


def _with_node_values(grown: TreeArrays, workspace: Workspace) -> TreeArrays:
    problem, n_nodes, scale = workspace.problem, len(grown.nodes), workspace.problem.target_scale
    with np.errstate(over="ignore", invalid="ignore"):
        own, squared = workspace.own_values.losses[: 2 * n_nodes].reshape(-1, 2).T * workspace.weight_scale
        return grown._replace(
            node_values=workspace.own_values.values[: n_nodes * problem.n_slots].reshape(n_nodes, -1) * scale,
            node_losses=own * loss_scale(problem),
            node_squared_losses=squared * scale * scale,
        )


@cache
def _opaque(n_bytes: int) -> np.dtype[Any]:
    return np.dtype(f"V{n_bytes}")


def copy_records(records: NDArray[Any]) -> NDArray[Any]:
    return records.view(_opaque(records.itemsize)).copy().view(records.dtype)  # NumPy would copy field by field


def _type_for(most: float) -> Any:
    """The narrowest type for counts up to this."""
    return np.uint8 if most < 2**8 else np.uint16 if most < 2**16 else np.uint32 if most < 2**32 else np.float64


def narrowed(values: NDArray[Any]) -> NDArray[Any]:
    narrow = values.astype(_type_for(values.max(initial=0)))
    return narrow if (narrow == values).all() else values
