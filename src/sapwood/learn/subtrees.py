"""Grow one large tree on several threads, a subtree on each.

How the tree is divided depends on its size alone, so the result is the same for any number of threads.
"""

from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine import Job, OpenNode, SharedTree, TreeArrays
from sapwood.model.grafting import hang
from sapwood.runtime.progress import Progress
from sapwood.runtime.threads import TICK_SECONDS, return_pool, take_pool

Path = tuple[int, ...]  # the branches that lead to a node

_WORK_A_SUBTREE = 2**17  # less is not worth a task
_MOST_SUBTREES, _MOST_LEVELS = 16, 7


def count_subtrees(work: int) -> int:
    """Return how many subtrees are worth growing apart, given the work of one level."""
    return min(work // _WORK_A_SUBTREE, _MOST_SUBTREES) or 1


def grow_in_subtrees(job: Job, weights: NDArray[np.float64], seed: int, n_subtrees: int, n_threads: int) -> TreeArrays:
    """Split the top of a tree until about so many subtrees of like size are left, and grow those on threads."""
    tree = SharedTree(job, weights, seed)
    n_entries, n_settled = tree.root.n_entries, 0

    def grow(node: OpenNode) -> tuple[TreeArrays, list[OpenNode]]:
        return tree.grow(node, only_split=node.n_entries * n_subtrees > 1.5 * n_entries and node.depth < _MOST_LEVELS)

    subtrees: dict[Path, TreeArrays] = {}
    pool = take_pool(n_threads)
    running: dict[Future[Any], tuple[Path, OpenNode]] = {pool.submit(grow, tree.root): ((), tree.root)}
    try:
        with Progress("Growing a tree") as progress:
            while running:
                for future in wait(running, TICK_SECONDS, FIRST_COMPLETED).done:
                    path, node = running.pop(future)
                    subtrees[path], children = future.result()
                    for branch, child in enumerate(children):
                        running[pool.submit(grow, child)] = (*path, branch), child
                    n_settled += 0 if children else node.n_entries
                progress.show(n_settled / n_entries)
    finally:
        if n_settled < n_entries:
            job.cancel()
        tree.close()
        return_pool(pool, n_threads, is_idle=not running)
    return _join(subtrees)


def _join(subtrees: dict[Path, TreeArrays]) -> TreeArrays:
    """Hang each subtree from its parent's leaf: the lone splits first, and level by level within each kind."""
    paths = sorted(subtrees, key=lambda path: ((*path, 0) not in subtrees, len(path), path))
    sizes = (len(subtrees[path].nodes) for path in paths)
    starts = dict(zip(paths, accumulate(sizes, initial=0), strict=False))
    return hang([subtrees[path] for path in paths], [starts[path[:-1]] + 1 + path[-1] for path in paths[1:]])
