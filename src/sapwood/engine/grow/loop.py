"""Grow one tree, depth first or best first.

Pending nodes lie on a stack. Each in turn has its statistics computed, and is then closed as a leaf, or searched and
divided, which stacks its children. Under a limit on leaves, a searched node first waits in a heap, and the one with the
highest gain is divided whenever the stack is empty.
"""

from typing import Any

from sapwood.engine.compiler.kernels import inline, kernel, routine
from sapwood.engine.compiler.structs import run, size
from sapwood.engine.node.partition import keep_lists
from sapwood.engine.node.state import Workspace, pending_of
from sapwood.engine.node.statistics import close_leaf, close_lone_entry, compute_statistics
from sapwood.engine.node.stopping import may_search

# What `grow_nodes` returns: it has finished, or needs a longer array and should then be called again.
DONE, MORE_CATEGORIES, MORE_TABLES, MORE_NODES, MORE_CELLS, MORE_STACK, MORE_ENTRIES = range(7)


@inline
def _goes_first(pending: Any, other: Any) -> bool:
    """Say whether a waiting node is divided before another: the higher gain wins, and then the older node."""
    return (pending.gain > other.gain) | (pending.gain == other.gain) & (pending.node < other.node)


@routine
def _wait(workspace: Workspace, pending: Any) -> None:
    """Put a searched node into the heap of those that wait to be divided."""
    heap = workspace.heap
    workspace.n_waiting = at = workspace.n_waiting + 1
    while at > 1 and _goes_first(pending, heap[at >> 1]):
        heap[at] = heap[at >> 1]
        at >>= 1
    heap[at] = pending


@routine
def _stack_best_waiting(workspace: Workspace) -> None:
    """Move the best waiting node from the heap to the empty stack."""
    heap, last, at = workspace.heap, workspace.heap[workspace.n_waiting], 1
    workspace.stack[0] = heap[1]
    workspace.n_stacked, workspace.n_waiting = 1, workspace.n_waiting - 1
    while 2 * at <= workspace.n_waiting:
        child = 2 * at + (2 * at < workspace.n_waiting and _goes_first(heap[2 * at + 1], heap[2 * at]))
        if not _goes_first(heap[child], last):
            break
        heap[at] = heap[child]
        at = child
    heap[at] = last


@inline
def _lacking(workspace: Workspace) -> int:
    """Return the code of an array that the next node could overflow, or `DONE` if there is none."""
    problem, tree = workspace.problem, workspace.tree
    if size(tree.categories) <= workspace.n_listed + problem.n_categories:
        return MORE_CATEGORIES
    if size(tree.tables) < workspace.n_tabled + problem.longest_table:
        return MORE_TABLES
    if problem.is_multiway:
        if size(tree.nodes) < workspace.n_nodes + problem.widest:
            return MORE_NODES
        if size(tree.cells) < workspace.n_cells + problem.n_slots:
            return MORE_CELLS
        if size(workspace.stack) < workspace.n_stacked + problem.widest:
            return MORE_STACK
    if problem.divides_rows and size(workspace.entries) < workspace.stack[workspace.n_stacked - 1].top + 2 * size(
        workspace.scan.keys
    ):
        return MORE_ENTRIES
    return DONE


@kernel
def grow_nodes(workspace: Workspace) -> int:
    """Grow and finish a tree, starting its root first if it has no nodes.

    Return `DONE`, or the code of an array that must be enlarged. The next call then goes on where this one stopped.
    """
    problem, node = workspace.problem, workspace.node
    if not workspace.n_nodes:
        run(problem.init_root, workspace)
    while (workspace.n_stacked or workspace.n_waiting) and not problem.cancelled:
        if not workspace.n_stacked:
            _stack_best_waiting(workspace)
        lacking = _lacking(workspace)
        if lacking:
            return lacking
        workspace.n_stacked -= 1
        pending = pending_of(workspace)
        if pending.n_shared:
            run(problem.fetch_shared, workspace)
        elif (pending.stop - pending.start == 1) & (not problem.relabel):
            close_lone_entry(workspace, pending)
            continue
        compute_statistics(workspace, pending)
        if problem.relabel:
            run(problem.relabel, workspace)
        # A split that has waited may no longer fit among the leaves that are left.
        is_new = pending.gain != pending.gain or workspace.n_leaves + pending.n_branches - 1 > problem.max_leaves
        may_split = may_search(workspace, pending.depth) & (workspace.n_leaves != problem.max_leaves)
        if may_split and problem.grow_chain and node.count >= problem.fewest_by_columns:
            n_stacked = workspace.n_stacked
            run(problem.grow_chain, workspace)
            if workspace.n_stacked > n_stacked:
                continue
        if may_split & is_new:
            run(workspace.search, workspace)
            may_split = pending.gain + node.tolerance >= workspace.min_gain
            if may_split:
                keep_lists(workspace, pending)
        if not may_split:
            close_leaf(workspace, pending.node)
        elif is_new & (problem.max_leaves > 0):
            _wait(workspace, pending)
        else:
            workspace.n_leaves, workspace.last_gain = workspace.n_leaves + pending.n_branches - 1, pending.gain
            run(problem.divide, workspace)
    if not problem.cancelled:
        run(problem.finish, workspace)
    return DONE
