"""Grow one tree, depth first or best first."""

from typing import Any

from sapwood.engine.compiler.jit import inline, kernel, routine
from sapwood.engine.compiler.structs import run, size
from sapwood.engine.node.describe import close_leaf, close_lone_entry, describe
from sapwood.engine.node.state import Grower, task_of
from sapwood.engine.tree.nodes import CATEGORY_LIST, INTERVALS, KIND, N_KEYS, table_length

# What `grow` returns: it has finished, or needs a longer array and should then be called again.
DONE, MORE_CATEGORIES, MORE_TABLES, MORE_NODES, MORE_CELLS, MORE_STACK, MORE_ENTRIES = range(7)
_table_length = inline(table_length)


@inline
def _goes_first(task: Any, other: Any) -> bool:
    return (task.gain > other.gain) | (task.gain == other.gain) & (task.node < other.node)


@routine
def _wait(grower: Grower, task: Any) -> None:
    heap = grower.heap
    grower.n_waiting = at = grower.n_waiting + 1
    while at > 1 and _goes_first(task, heap[at >> 1]):
        heap[at] = heap[at >> 1]
        at >>= 1
    heap[at] = task


@routine
def _stack_best_waiting(grower: Grower) -> None:
    heap, last, at = grower.heap, grower.heap[grower.n_waiting], 1
    grower.stack[0] = heap[1]
    grower.n_stacked, grower.n_waiting = 1, grower.n_waiting - 1
    while 2 * at <= grower.n_waiting:
        child = 2 * at + (2 * at < grower.n_waiting and _goes_first(heap[2 * at + 1], heap[2 * at]))
        if not _goes_first(heap[child], last):
            break
        heap[at] = heap[child]
        at = child
    heap[at] = last


@inline
def _lacking(grower: Grower) -> int:
    """The array, if any, that the next node could overflow."""
    problem, tree = grower.problem, grower.tree
    if size(tree.categories) <= grower.n_listed + problem.n_categories:
        return MORE_CATEGORIES
    if size(tree.tables) < grower.n_tabled + problem.longest_table:
        return MORE_TABLES
    if problem.is_multiway:
        if size(tree.nodes) < grower.n_nodes + problem.widest:
            return MORE_NODES
        if size(tree.cells) < grower.n_cells + problem.n_slots:
            return MORE_CELLS
        if size(grower.stack) < grower.n_stacked + problem.widest:
            return MORE_STACK
    if problem.divides_rows and size(grower.entries) < grower.stack[grower.n_stacked - 1].top + 2 * size(
        grower.scan.keys
    ):
        return MORE_ENTRIES
    return DONE


@inline
def _keep_lists(grower: Grower, task: Any) -> None:
    """A search writes a split's list or table just past those in use."""
    if task.test & KIND == CATEGORY_LIST:
        grower.n_listed += grower.tree.categories[grower.n_listed] + 1
    elif task.test & KIND >= INTERVALS:
        grower.n_tabled += _table_length(task.test, int(grower.tree.tables[grower.n_tabled + N_KEYS]))


@kernel
def grow(grower: Grower) -> int:
    """Grow and finish a tree, planting it first if it has no nodes."""
    problem, node = grower.problem, grower.node
    if not grower.n_nodes:
        run(problem.plant, grower)
    while (grower.n_stacked or grower.n_waiting) and not problem.cancelled:
        if not grower.n_stacked:
            _stack_best_waiting(grower)
        lacking = _lacking(grower)
        if lacking:
            return lacking
        grower.n_stacked -= 1
        task = task_of(grower)
        if task.n_shared:
            run(problem.fetch_shared, grower)
        elif (task.stop - task.start == 1) & (not problem.annotate):
            close_lone_entry(grower, task)
            continue
        describe(grower, task)
        if problem.annotate:
            run(problem.annotate, grower)
        # A split that has waited may no longer fit among the leaves that are left.
        is_new = task.gain != task.gain or grower.n_leaves + task.n_branches - 1 > problem.max_leaves
        may_split = (
            (not node.is_pure)
            & (task.depth < grower.max_depth)
            & (node.count >= problem.min_rows_split * node.n_outputs)
            & (node.weight >= 2 * node.min_weight)
            & (grower.n_leaves != problem.max_leaves)
        )
        if may_split & is_new:
            run(grower.search, grower)
            may_split = task.gain + node.tolerance >= grower.min_gain
            if may_split:
                _keep_lists(grower, task)
        if not may_split:
            close_leaf(grower, task.node)
        elif is_new & (problem.max_leaves > 0):
            _wait(grower, task)
        else:
            grower.n_leaves += task.n_branches - 1
            run(problem.divide, grower)
    if not problem.cancelled:
        run(problem.finish, grower)
    return DONE
