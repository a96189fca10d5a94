"""Grow one large tree on several threads, a branch on each.

How the tree is divided depends on its size alone, so the result is the same for any number of threads.
"""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.jit import prepare
from sapwood.engine.grow.interface import TreeArrays, grow_branch, start_tree
from sapwood.engine.grow.root import clear
from sapwood.engine.node.state import Problem, Workspace
from sapwood.model.building import graft
from sapwood.runtime.progress import Progress
from sapwood.runtime.threads import TICK_SECONDS, return_pool, take_pool

_WORK_A_SUBTREE = 2**17  # less is not worth a task
_MOST_BRANCHES, _MOST_LEVELS = 16, 7


def count_work(problem: Problem) -> int:
    """Of one level of a tree: entries × columns drawn, and a little for sending them on."""
    return len(problem.rows) * (problem.max_columns + 4)


def count_subtrees(problem: Problem) -> int:
    """1 unless the tree's branches can grow apart, and are worth it."""
    # A random cut's place between two values is drawn by its node's number in the whole tree.
    if not problem.has_usual_stages or problem.is_random or problem.max_leaves:
        return 1
    return min(count_work(problem) // _WORK_A_SUBTREE, _MOST_BRANCHES) or 1


def grow_in_subtrees(
    own_workspace: Callable[[], Workspace], weights: NDArray[np.float64], seed: int, n_branches: int, n_threads: int
) -> TreeArrays:
    """`own_workspace` gives each thread its workspace. They all work in the entries of the first."""
    first = own_workspace()
    start_tree(first, weights, seed)
    prepare(clear)
    root = first.stack[0].copy()
    n_entries, n_settled = int(root["stop"]), 0

    def grow(task: Any) -> tuple[TreeArrays, list[Any]]:
        is_large = (task["stop"] - task["start"]) * n_branches > 1.5 * n_entries and task["depth"] < _MOST_LEVELS
        return grow_branch(own_workspace(), first, seed, task, only_split=is_large)

    subtrees: dict[tuple[int, ...], TreeArrays] = {}  # by the branches that lead to each
    pool = take_pool(n_threads)
    running: dict[Future[Any], tuple[tuple[int, ...], Any]] = {pool.submit(grow, root): ((), root)}
    try:
        with Progress("Growing a tree") as progress:
            while running:
                for future in wait(running, TICK_SECONDS, FIRST_COMPLETED).done:
                    path, task = running.pop(future)
                    subtrees[path], children = future.result()
                    running |= {
                        pool.submit(grow, child): ((*path, branch), child) for branch, child in enumerate(children)
                    }
                    n_settled += 0 if children else int(task["stop"] - task["start"])
                progress.show(n_settled / n_entries)
    finally:
        first.problem.cancelled = n_settled < n_entries
        return_pool(pool, n_threads, is_idle=not running)
    return _join(subtrees)


def _join(subtrees: dict[tuple[int, ...], TreeArrays]) -> TreeArrays:
    """The lone splits first, level by level, so that the large pieces are copied once."""
    top, large = subtrees[()], dict[int, TreeArrays]()
    firsts: dict[tuple[int, ...], int] = {(): 1}  # where each split's children lie
    for path in sorted(subtrees, key=lambda path: (len(path), path))[1:]:
        leaf = firsts[path[:-1]] + path[-1]
        if (*path, 0) in subtrees:
            firsts[path], top = len(top.nodes), graft(top, {leaf: subtrees[path]})
        else:
            large[leaf] = subtrees[path]
    return graft(top, large) if large else top
