"""Grow one large tree on several threads: a subtree on each, or if it grows best first, a split on each.

How the tree is divided depends on its size alone, so the result is the same for any number of threads.
"""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from heapq import heappop, heappush
from itertools import accumulate, count

import numpy as np
from numpy.typing import NDArray

from sapwood.engine import Job, OpenNode, SharedTree, Subtree, TreeArrays
from sapwood.model.grafting import hang
from sapwood.runtime.progress import Progress
from sapwood.runtime.threads import TICK_SECONDS, return_pool, take_pool

Path = tuple[int, ...]  # the branches that lead to a node

_WORK_A_SUBTREE = 2**17  # in one level of a full tree: less is not worth a task
_USUAL_DEPTH = 20  # of a large tree with no limit
_MOST_SUBTREES, _MOST_LEVELS = 16, 7


def count_subtrees(work: int, max_depth: int | None) -> int:
    """Return how many subtrees are worth growing apart, given the work of one level."""
    share_of_levels = min(max_depth or _USUAL_DEPTH, _USUAL_DEPTH) / _USUAL_DEPTH
    return min(int(work * share_of_levels / _WORK_A_SUBTREE), _MOST_SUBTREES) or 1


class _Growth:
    """This runs the tasks that grow a shared tree's subtrees, and collects them by their paths."""

    def __init__(self, tree: SharedTree, pool: ThreadPoolExecutor) -> None:
        self.root, self.grown, self._tree, self._pool = tree.root, dict[Path, Subtree](), tree, pool
        self.running = dict[Future[Subtree], tuple[Path, OpenNode]]()

    def start(self, path: Path, node: OpenNode, only_split: bool) -> None:
        self.running[self._pool.submit(self._tree.grow, node, only_split)] = path, node

    def collect(self) -> Iterator[tuple[Path, OpenNode]]:
        """Wait a moment for tasks to end, and yield what those that did have grown."""
        for future in wait(self.running, TICK_SECONDS, FIRST_COMPLETED).done:
            path, node = self.running.pop(future)
            self.grown[path] = future.result()
            yield path, node


@contextmanager
def _growing(job: Job, weights: NDArray[np.float64], seed: int, n_threads: int) -> Iterator[tuple[_Growth, Progress]]:
    """Start a shared tree, and stop whatever tasks are left at the end."""
    tree, pool = SharedTree(job, weights, seed), take_pool(n_threads)
    growth = _Growth(tree, pool)
    try:
        with Progress("Growing a tree") as progress:
            yield growth, progress
    except BaseException:
        job.cancel()
        raise
    finally:
        tree.close()
        return_pool(pool, n_threads, is_idle=not growth.running)


def grow_in_subtrees(job: Job, weights: NDArray[np.float64], seed: int, n_subtrees: int, n_threads: int) -> TreeArrays:
    """Split the top of a tree until about so many subtrees of like size are left, and grow those on threads."""
    with _growing(job, weights, seed, n_threads) as (growth, progress):
        n_entries, n_settled, grown = growth.root.n_entries, 0, growth.grown
        growth.start((), growth.root, True)
        while growth.running:
            for path, node in growth.collect():
                for branch, child in enumerate(grown[path].children):
                    is_large = child.n_entries * n_subtrees > 1.5 * n_entries
                    growth.start((*path, branch), child, is_large and child.depth < _MOST_LEVELS)
                n_settled += 0 if grown[path].children else node.n_entries
            progress.show(n_settled / n_entries)
    return _join(grown, sorted(grown, key=lambda path: (not grown[path].children, len(path), path)))


def has_large_nodes(work: int, n_leaves: int) -> bool:
    """Say whether the nodes of a tree of so many leaves are on average worth a task each."""
    return work * n_leaves.bit_length() >= n_leaves * _WORK_A_SUBTREE


def grow_best_first(job: Job, weights: NDArray[np.float64], seed: int, n_leaves: int, n_threads: int) -> TreeArrays:
    """Grow a tree best first, up to so many leaves.

    Each node is split on trial, as a task. The next to be kept is known only when all its rivals have been tried, so
    threads that would wait try the children of the likeliest.
    """
    with _growing(job, weights, seed, n_threads) as (growth, progress):
        grown, kept, started = growth.grown, list[Path](), set[Path]()
        # The leaves so far are untried, with their ages, or ready in a heap. The older node wins a tie.
        untried, ready, ages = dict[Path, int]({(): 0}), list[tuple[float, int, Path]](), count(1)

        def try_children(path: Path) -> None:
            for branch, child in enumerate(() if path in started else grown[path].children):
                growth.start((*path, branch), child, True)
            started.add(path)

        growth.start((), growth.root, True)
        while (untried or ready) and len(kept) + 1 < n_leaves:
            for path in [path for path in untried if path in grown]:
                heappush(ready, (-grown[path].gain, untried.pop(path), path))
            if untried:
                for *_, path in sorted(ready[:n_threads])[: n_leaves - len(kept) - 2]:
                    if len(growth.running) < n_threads:
                        try_children(path)
                list(growth.collect())
            elif len(grown[best := heappop(ready)[-1]].arrays.nodes) > 1:
                kept.append(best)
                if len(kept) + 1 < n_leaves:
                    try_children(best)
                    untried = {(*best, branch): next(ages) for branch in range(len(grown[best].children))}
                progress.show(len(kept) / n_leaves)
        while growth.running:
            list(growth.collect())
    return _join(grown, kept or [()])


def _join(grown: dict[Path, Subtree], paths: list[Path]) -> TreeArrays:
    """Hang some subtrees from their parents' leaves. Their nodes lie in this order, in which parents come first."""
    parts = [grown[path].arrays for path in paths]
    starts = dict(zip(paths, accumulate((len(part.nodes) for part in parts), initial=0), strict=False))
    return hang(parts, [starts[path[:-1]] + 1 + path[-1] for path in paths[1:]])
