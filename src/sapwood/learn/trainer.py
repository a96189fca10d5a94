"""Grow the trees of one fit: on threads, with progress, and ready to stop."""

import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain, islice, repeat, takewhile
from typing import Any

import numpy as np

from sapwood.data.schema import Holds, Kind
from sapwood.data.sparse import SparseRows
from sapwood.engine.compiler.jit import prepare
from sapwood.engine.grow.interface import TreeArrays, Weights, grow_tree
from sapwood.engine.grow.loop import grow
from sapwood.engine.grow.problem import Settings, allow_sums, make_problem
from sapwood.engine.grow.workspace import return_workspace, take_workspace
from sapwood.engine.inputs.matrix import matrix_struct
from sapwood.engine.inputs.ranks import list_distinct, rank_columns
from sapwood.engine.inputs.sparse_ranks import rank_sparse
from sapwood.engine.node.criteria import ABSOLUTE_ERROR
from sapwood.engine.node.state import Problem, Workspace
from sapwood.learn.dataset import Dataset
from sapwood.learn.pruning.cutting import refill_leaves
from sapwood.learn.pruning.pessimistic import collapse_and_snap, prepare_c45, prune_with_rows
from sapwood.learn.pruning.sequence import prune_at
from sapwood.learn.subtrees import count_subtrees, count_work, grow_in_subtrees
from sapwood.model.tree import Tree
from sapwood.runtime.memory import free_if_short
from sapwood.runtime.progress import Progress
from sapwood.runtime.threads import Input, Output, count_threads, map_in_order

_BRIEF_TREE = 2**12  # rows × columns × outputs: even the deepest such tree ends before Ctrl-C is felt to lag
_WORK_A_TASK = 2**18  # as `count_work` has it: smaller trees go to a thread several at a time
_BRIEF_RANKING = 2**17
_BYTES_OF_OBJECTS = 4000  # Python's share of a tree in a forest
_SAFE_SHARE = 0.75  # of the free memory, for advice that still holds on the next try


def _pose_problem(training: Dataset, settings: Settings, n_jobs: int | None) -> Problem:
    """Rank the columns, and compile what the settings need."""
    columns, matrix = training.schema.columns, training.matrix
    is_nominal = np.array([column.kind is Kind.NOMINAL for column in columns])
    n_levels = np.array(
        [
            2 if column.kind is Kind.BOOLEAN else len(column.levels) * nominal
            for column, nominal in zip(columns, is_nominal.tolist(), strict=True)
        ],
        np.int32,
    )
    on_threads: Any = partial(map_in_order, n_threads=count_threads(n_jobs)) if matrix.size > _BRIEF_RANKING else map
    prepare(grow)
    if isinstance(matrix, SparseRows):
        ranks = rank_sparse(matrix_struct(matrix))
    else:
        ranks = rank_columns(matrix_struct(matrix), is_nominal, on_threads)
        if settings.is_random:
            list_distinct(ranks, matrix, on_threads)
    problem = make_problem(ranks, n_levels, training.targets, np.array(training.outputs.of_slots), settings)
    if settings.sums:
        is_number = [column.kind is Kind.CONTINUOUS and column.holds is Holds.NUMBERS for column in columns]
        rows = matrix if training.row_weights.all() else matrix[training.row_weights > 0]
        with np.errstate(over="ignore", invalid="ignore"):
            spans = np.fmax.reduce(rows).astype(np.float64) - np.fmin.reduce(rows)
        allow_sums(problem, settings.sums, np.where(is_number, spans, 0))
    return problem


class Trainer:
    """Grows any number of trees on one ranking of the columns."""

    def __init__(self, training: Dataset, settings: Settings, n_jobs: int | None) -> None:
        if settings.ignored:
            training = replace(training, matrix=training.matrix.copy(order="K"))
            training.matrix[:, settings.ignored] = np.nan
        self.training, self.settings, self.n_jobs = training, settings, n_jobs
        self.problem = _pose_problem(training, settings, n_jobs)
        self._n_values = self.problem.ranks.columns["n_values"].copy()
        self._workspaces: dict[int, Workspace] = {}
        if settings.min_cases:
            prepare_c45()

    def workspace(self) -> Workspace:
        """This thread's."""
        if (thread := threading.get_ident()) not in self._workspaces:
            self._workspaces[thread] = take_workspace(self.problem)
        return self._workspaces[thread]

    def grow(self, weigh_rows: Callable[[], Any], seed: int) -> Tree:
        """One tree, on the `Weights` that `weigh_rows` gives. Call this inside `map`."""
        training, settings, workspace = self.training, self.settings, self.workspace()
        tree = self._as_tree(arrays := grow_tree(workspace, weigh_rows(), seed))
        if tree.divides_rows:
            weights = weigh_rows()
            tree = replace(tree, arrays=collapse_and_snap(workspace, arrays, training.matrix, weights))
            tree = prune_with_rows(
                workspace, tree, training.matrix, weights, settings.confidence, settings.raises_subtrees
            )
        if settings.monotonic or settings.criterion == ABSOLUTE_ERROR:
            tree = refill_leaves(tree)
        return prune_at(tree, settings.ccp_alpha)

    def _as_tree(self, arrays: TreeArrays) -> Tree:
        training, settings = self.training, self.settings
        shared = training.schema, training.outputs, settings.criterion, self._n_values
        return Tree(arrays, *shared, settings.min_cases > 0, training.class_factors)

    def alone(self, seed: int) -> Tree:
        """The only tree of a fit, which then has all the threads."""
        weights = self.training.row_weights
        if (n_branches := count_subtrees(self.problem)) == 1:
            return self.one(lambda: self.grow(lambda: weights, seed))
        arrays = grow_in_subtrees(self.workspace, weights, seed, n_branches, count_threads(self.n_jobs))
        self._workspaces = {}
        return prune_at(self._as_tree(arrays), self.settings.ccp_alpha)

    def _is_brief(self, n_trees: int) -> bool:
        size = self.training.matrix.size * self.training.outputs.count
        return size <= (_BRIEF_TREE if n_trees == 1 else _BRIEF_TREE // 2)  # threads would mostly wait for each other

    def _release(self) -> None:
        workspaces, self._workspaces = self._workspaces, {}
        for workspace in workspaces.values():
            return_workspace(workspace)

    def map(
        self, work: Callable[[Input], Output], inputs: Iterable[Input], n_trees: int
    ) -> Generator[Output, None, None]:
        """Do a tree's worth of work on each input, with progress. Closing this early cancels what is under way."""
        n_done = 0

        def report() -> None:
            shares = (
                workspace.settled_weight / (workspace.weight or 1) for workspace in list(self._workspaces.values())
            )
            progress.show((n_done + sum(share for share in shares if share < 1 - 1e-9)) / n_trees)

        n_threads = 0 if self._is_brief(n_trees) else min(count_threads(self.n_jobs), n_trees)
        batch = max(min(_WORK_A_TASK // count_work(self.problem), n_trees // (4 * n_threads or 1)), 1)
        # The first trees go singly, so that a forest that they show to be too large stops with few begun.
        remaining, sizes = iter(inputs), chain(repeat(1, 4 * n_threads), repeat(batch))
        batches = takewhile(len, (list(islice(remaining, size)) for size in sizes))
        with (
            Progress("Growing a tree" if n_trees == 1 else f"Growing {n_trees:,} trees") as progress,
            closing(map_in_order(lambda some: list(map(work, some)), batches, n_threads, report)) as done,
        ):
            try:
                for results in done:
                    yield from results
                    n_done += len(results)
                    report()
            except BaseException:
                self.problem.cancelled, self._workspaces = True, {}
                raise
        self._release()

    def one(self, work: Callable[[], Output]) -> Output:
        if self._is_brief(1):
            result = work()
            self._release()
        else:
            (result,) = self.map(lambda _: work(), [None], 1)
        return result

    def forest(
        self, seeds: Iterable[int], n_trees: int, weigh_rows: Callable[[int], Weights], verbose: int = 0
    ) -> list[tuple[int, Tree]]:
        """Each seed with the tree that grew on `weigh_rows(seed)`."""
        trees, n_bytes, start = list[tuple[int, Tree]](), 0, time.monotonic()
        with closing(
            self.map(lambda seed: (seed, self.grow(partial(weigh_rows, seed), seed)), seeds, n_trees)
        ) as grown:
            for seed, tree in grown:
                trees.append((seed, tree))
                n_bytes += tree.nbytes + _BYTES_OF_OBJECTS
                if len(trees).bit_count() == 1:
                    _check_memory(n_bytes / len(trees), len(trees), n_trees)
                if verbose > 1 or (verbose and len(trees) == n_trees):
                    print(
                        f"Grew {len(trees):,} of {n_trees:,} trees in {time.monotonic() - start:.1f} s", file=sys.stderr
                    )
        return trees


def _check_memory(bytes_a_tree: float, n_grown: int, n_trees: int) -> None:
    needed = bytes_a_tree * (n_trees - n_grown)
    if (free := free_if_short(needed)) is not None:
        raise MemoryError(
            f"This forest would need about {bytes_a_tree * n_trees / 1e9:,.1f} GB ({n_trees:,} trees of "
            f"{bytes_a_tree / 1e6:.3g} MB), and {free / 1e9:,.1f} GB is free. Lower n_estimators to "
            f"{int(_SAFE_SHARE * free / bytes_a_tree):,} or less, or grow smaller trees with min_samples_leaf, "
            "max_depth, max_leaf_nodes or max_samples."
        )
