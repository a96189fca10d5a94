"""Grow trees from `Ranks`, `Targets` and `Limits`. None of those changes, so one ranking serves many targets."""

import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.grow.c45 import finish_c45, prune_and_refill
from sapwood.engine.grow.driver import grow_out, start_tree
from sapwood.engine.grow.limits import Limits
from sapwood.engine.grow.problem import make_problem, merge_equal_rows
from sapwood.engine.grow.root import clear
from sapwood.engine.grow.workspace import return_workspace, take_workspace
from sapwood.engine.inputs.ranking import Ranks
from sapwood.engine.inputs.targets import Targets
from sapwood.engine.node.state import Workspace
from sapwood.engine.tree.arrays import TreeArrays

Weights = NDArray[np.float64] | int
"""Weights are given for each row, or as a number of even draws with replacement, which the tree's seed makes."""


def grow(
    ranks: Ranks, targets: Targets, weights: Weights, limits: Limits, seed: int, node_seed: int | None = None
) -> TreeArrays:
    """Grow one tree on the rows with a weight, in the calling thread.

    With a `node_seed`, the result is what would grow in the node that has that seed, given its rows.
    """
    job = Job(ranks, targets, limits)
    tree = job.grow(weights, seed, node_seed)
    job.release()
    return tree


class Job:
    """A job grows many trees that differ only in their weights and seeds, on any threads.

    Each thread keeps its workspace from one tree to the next.
    """

    def __init__(self, ranks: Ranks, targets: Targets, limits: Limits) -> None:
        """Make the problem that the trees share."""
        self._matrix, self._limits = ranks.matrix, limits
        self._problem = make_problem(ranks, targets, limits, len(ranks.n_levels))
        merge_equal_rows(self._problem, targets)
        self._workspaces: dict[int, Workspace] = {}

    def _workspace(self) -> Workspace:
        """Return the calling thread's workspace."""
        if (thread := threading.get_ident()) not in self._workspaces:
            self._workspaces[thread] = take_workspace(self._problem)
        return self._workspaces[thread]

    def grow(self, weights: Weights, seed: int, node_seed: int | None = None) -> TreeArrays:
        """Grow a tree, as the function `grow` does. Raise `CancelledError` if the job is cancelled."""
        workspace = self._workspace()
        if isinstance(weights, int):  # one call of a kernel then does all, and threads seldom wait for each other
            workspace.seed, workspace.n_draws, workspace.n_nodes = seed, weights, 0
            return grow_out(workspace)
        start_tree(workspace, weights, seed)
        if node_seed is not None:
            workspace.stack["seed"][0] = node_seed
        if self._limits.min_cases:
            return finish_c45(workspace, grow_out(workspace), self._matrix, weights, self._limits)
        del weights  # the entries hold them now
        return grow_out(workspace)

    def ways_to_merge(self, nodes: NDArray[np.int64]) -> NDArray[np.float64]:
        """Return the logarithm of the ways to merge at some splits of this thread's last CHAID tree."""
        return self._workspace().chaid.log_ways[nodes]

    def prune_c45(self, tree: TreeArrays, weights: NDArray[np.float64]) -> TreeArrays:
        """Prune a C4.5 tree that grew on these rows, at the job's confidence."""
        return prune_and_refill(self._workspace(), tree, weights, self._limits)

    @property
    def can_share_a_tree(self) -> bool:
        """Say whether a tree's subtrees come out the same if they grow apart, in a `SharedTree`."""
        # A random cut's position between two values is drawn by its node's number in the whole tree.
        return self._problem.has_usual_stages and not self._limits.is_random

    def trees_under_way(self) -> float:
        """Add up, over the unfinished trees, the share of the weight that has reached a leaf."""
        shares = (each.settled_weight / (each.weight or 1) for each in list(self._workspaces.values()))
        return sum(share for share in shares if share < 1 - 1e-9)

    def cancel(self) -> None:
        """Make every thread stop at its next node. The job can grow nothing more."""
        self._problem.cancelled, self._workspaces = True, {}

    def release(self) -> None:
        """Let go of the workspaces, once no thread is growing a tree."""
        workspaces, self._workspaces = self._workspaces, {}
        for workspace in workspaces.values():
            return_workspace(workspace)


class OpenNode(NamedTuple):
    """An open node belongs to a `SharedTree`, and its subtree is yet to grow."""

    n_entries: int
    depth: int
    pending: Any  # its `PENDING` record

    @classmethod
    def of(cls, pending: Any) -> OpenNode:
        """Copy a node off a workspace's stack."""
        return cls(int(pending["stop"] - pending["start"]), int(pending["depth"]), pending.copy())


class Subtree(NamedTuple):
    """A subtree has grown from an open node of a `SharedTree`."""

    arrays: TreeArrays
    children: list[OpenNode]  # if its root alone was split, and they may be split in turn
    gain: float  # of that split, or −inf for a leaf


class SharedTree:
    """A shared tree grows its subtrees on several threads, which all work in the entries of the thread that made it."""

    def __init__(self, job: Job, weights: NDArray[np.float64], seed: int) -> None:
        """Start the tree in the calling thread's workspace, and leave its root open."""
        self._job, self._first, self._seed = job, job._workspace(), seed
        start_tree(self._first, weights, seed)
        self.root = OpenNode.of(self._first.stack[0])

    def grow(self, node: OpenNode, only_split: bool) -> Subtree:
        """Grow a node's subtree, or only split the node and leave its children open."""
        workspace, first = self._job._workspace(), self._first
        workspace.entries, workspace.values, workspace.unit = first.entries, first.values, first.unit
        workspace.min_gain, workspace.node.min_weight = first.min_gain, first.node.min_weight
        if "n_merged" in vars(first):
            workspace.n_merged = first.n_merged
        workspace.weight_scale, workspace.seed = first.weight_scale, self._seed
        clear(workspace)
        workspace.stack[0], workspace.n_stacked = node.pending, 1
        workspace.stack["node"][0] = 0
        if only_split:
            workspace.max_depth = min(workspace.max_depth, node.depth + 1)
        tree = grow_out(workspace)
        # The children were closed as leaves, but they are still where they were stacked.
        is_open = only_split and len(tree.nodes) > 1 and workspace.max_depth < workspace.problem.max_depth
        gain = workspace.last_gain if len(tree.nodes) > 1 else -np.inf
        return Subtree(tree, list(map(OpenNode.of, workspace.stack[1::-1])) if is_open else [], gain)

    def close(self) -> None:
        """Drop the workspaces, which cannot serve another tree since they share their entries."""
        self._job._workspaces = {}
