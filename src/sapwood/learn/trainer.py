"""Grow the trees of one fit: on threads, with progress, and ready to stop."""

import sys
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, islice, repeat, takewhile
from typing import Any, Self

import numpy as np

from sapwood.engine import (
    ABSOLUTE_ERROR,
    Candidates,
    Job,
    Ranks,
    Root,
    TreeArrays,
    Weights,
    bin_table,
    candidates,
    grow,
    rank_table,
)
from sapwood.learn.dataset import Dataset
from sapwood.learn.pruning.cutting import refill_leaves
from sapwood.learn.pruning.pessimistic import count_whole_rows
from sapwood.learn.pruning.sequence import prune_at
from sapwood.learn.settings import Settings
from sapwood.learn.subtrees import count_subtrees, grow_best_first, grow_in_subtrees, has_large_nodes
from sapwood.model.draws import Draws
from sapwood.model.tree import Note, Tree
from sapwood.runtime.memory import free_if_short
from sapwood.runtime.progress import Progress
from sapwood.runtime.threads import count_threads, map_in_order

_BRIEF_TREE = 2**12  # rows × columns × outputs: even the deepest such tree ends before Ctrl-C is felt to lag
_BRIEF_CHAID = 2**20  # values × levels, each of which is one pass
_WORK_A_TASK = 2**18  # as `Trainer.work` has it: smaller trees go to a thread several at a time
_TREES_WEIGHED = 4  # at a time, to foresee the size of a forest
_SAFE_SHARE = 0.75  # of the free memory, for advice that still holds on the next try


class Trainer:
    """Grows any number of trees on one ranking of the columns."""

    def __init__(self, training: Dataset, settings: Settings, n_jobs: int | None, draws: Draws | None = None) -> None:
        if settings.ignored and not training.ranks:
            training = replace(training, matrix=training.matrix.copy(order="K"))
            training.matrix[:, settings.ignored] = np.nan
        self.training, self.n_jobs, self._draws = training, n_jobs, draws
        self.ranks = training.ranks or _rank(training, settings, n_jobs)
        self.targets = training.task.for_engine(training.targets)
        if settings.oblique:
            spans = tuple(self.ranks.measure_spans(training.row_weights).tolist())
            settings = replace(settings, oblique=settings.oblique._replace(spans=spans))
        self.settings = settings

    def with_settings(self, **changes: Any) -> Self:
        """Return a trainer with other limits, on the same ranking."""
        twin = copy(self)
        twin.settings = replace(self.settings, **changes)
        vars(twin).pop("job", None)
        return twin

    @cached_property
    def job(self) -> Job:
        return Job(self.ranks, self.targets, self.settings)

    @property
    def takes_any_weights(self) -> bool:
        """Tell whether weights only steer the search. Some read them as evidence, or as the bounds of a constraint."""
        return not (self.settings.min_cases or self.settings.chaid or self.settings.monotonic)

    @property
    def work(self) -> int:
        """Measure one level of a tree: entries × columns drawn, and a little for sending them on."""
        return len(self.targets.rows) * (self.settings.max_columns + 4)

    def grow(self, weigh_rows: Callable[[], Any], seed: int) -> Tree:
        """Grow one tree, on the `Weights` that `weigh_rows` gives. Call this inside `map`."""
        return self._finish(self.job.grow(weigh_rows(), seed), weigh_rows, seed)

    def as_tree(self, arrays: TreeArrays, seed: int = 0) -> Tree:
        """Join the engine's arrays to what they were grown on."""
        training, settings = self.training, self.settings
        shared = training.schema, training.task, settings.criterion, self.ranks.n_values
        tree = Tree(arrays, *shared, settings.min_cases > 0, training.class_factors, seed, self._draws, training.prior)
        return refill_leaves(tree) if settings.monotonic or settings.criterion == ABSOLUTE_ERROR else tree

    def _finish(self, arrays: TreeArrays, weigh_rows: Callable[[], Any], seed: int) -> Tree:
        tree = self.as_tree(arrays, seed)
        if self.settings.chaid:
            ways = zip((inner := arrays.inner_nodes()).tolist(), self.job.ways_to_merge(inner).tolist(), strict=True)
            effect = self.settings.chaid.design_effect
            tree = tree.with_notes({node: Note(False, log_ways, effect) for node, log_ways in ways})
        if tree.divides_rows:
            tree = count_whole_rows(tree, self.training.matrix, weigh_rows())
        return prune_at(tree, self.settings.ccp_alpha)

    def alone(self, seed: int) -> Tree:
        """Grow the only tree of a fit, which then has all the threads."""
        weights, n_subtrees = self.training.row_weights, count_subtrees(self.work, self.settings.max_depth)
        n_leaves = self.settings.max_leaves
        if self._is_brief(1) and not self.settings.chaid:
            arrays = grow(self.ranks, self.targets, weights, self.settings, seed)
        elif not n_leaves and n_subtrees > 1 and self.job.can_share_a_tree:
            arrays = grow_in_subtrees(self.job, weights, seed, n_subtrees, count_threads(self.n_jobs))
        elif n_leaves and has_large_nodes(self.work, n_leaves) and self.job.can_share_a_tree:
            arrays = grow_best_first(self.job, weights, seed, n_leaves, count_threads(self.n_jobs))
        else:
            return self.one(lambda: self.grow(lambda: weights, seed))
        return self._finish(arrays, lambda: weights, seed)

    def prune_c45(self, tree: Tree) -> Tree:
        """Prune a C4.5 tree that grew on these rows, at the settings' confidence."""
        weights = self.training.row_weights
        arrays = self.one(lambda: self.job.prune_c45(tree.arrays, weights))
        return count_whole_rows(replace(tree, arrays=arrays), self.training.matrix, weights)

    def candidates(self, root: Root | None = None) -> Candidates:
        """Find each column's best test on these rows."""
        return candidates(self.ranks, self.targets, self.training.row_weights, self.settings, root)

    def _is_brief(self, n_trees: int) -> bool:
        size = self.training.matrix.size * self.training.task.count
        if self.settings.chaid and n_trees == 1 and self.settings.max_depth:
            return size * self.settings.max_depth <= _BRIEF_CHAID
        return size <= (_BRIEF_TREE if n_trees == 1 else _BRIEF_TREE // 2)  # threads would mostly wait for each other

    def map[Input, Output](
        self, work: Callable[[Input], Output], inputs: Iterable[Input], n_trees: int
    ) -> Generator[Output]:
        """Do a tree's worth of work on each input, with progress. Closing this early cancels what is under way."""
        job, n_done = self.job, 0

        def report() -> None:
            progress.show((n_done + job.trees_under_way()) / n_trees)

        n_threads = 0 if self._is_brief(n_trees) else min(count_threads(self.n_jobs), n_trees)
        batch = max(min(_WORK_A_TASK // self.work, n_trees // (4 * n_threads or 1)), 1)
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
                job.cancel()
                raise
        job.release()

    def one[Output](self, work: Callable[[], Output]) -> Output:
        if self._is_brief(1):
            result = work()
            self.job.release()
        else:
            (result,) = self.map(lambda _: work(), [None], 1)
        return result

    def forest(
        self, seeds: Iterable[int], n_trees: int, weigh_rows: Callable[[int], Weights], verbose: int = 0
    ) -> list[Tree]:
        """Grow a tree for each seed, on `weigh_rows(seed)`."""
        trees, start = list[Tree](), time.monotonic()
        with closing(self.map(lambda seed: self.grow(partial(weigh_rows, seed), seed), seeds, n_trees)) as grown:
            for tree in grown:
                trees.append(tree)
                if len(trees).bit_count() == 1:
                    sample = trees[:: -(-len(trees) // _TREES_WEIGHED)]
                    _check_memory(sum(each.arrays.bytes_in_model for each in sample) / len(sample), len(trees), n_trees)
                if verbose > 1 or (verbose and len(trees) == n_trees):
                    print(
                        f"Grew {len(trees):,} of {n_trees:,} trees in {time.monotonic() - start:.1f} s", file=sys.stderr
                    )
        return trees


class TrainerInTurn(Trainer):
    """Each tree of this trainer uses the threads itself, and needs the calling one to see Ctrl-C."""

    n_trees_left, takes_any_weights = 1, False

    def alone(self, seed: int) -> Tree:
        return self.grow(lambda: self.training.row_weights, seed)

    def map[Input, Output](
        self, work: Callable[[Input], Output], inputs: Iterable[Input], n_trees: int
    ) -> Generator[Output]:
        for done, item in enumerate(inputs):
            self.n_trees_left = n_trees - done
            yield work(item)


def _rank(training: Dataset, settings: Settings, n_jobs: int | None) -> Ranks:
    if settings.chaid:
        given = training.weights if training.class_factors is None else training.observed_weights
        return bin_table(training.matrix, training.schema, given, settings.chaid.max_bins, n_jobs)
    return rank_table(training.matrix, training.schema, n_jobs)


def _check_memory(bytes_a_tree: float, n_grown: int, n_trees: int) -> None:
    needed = bytes_a_tree * (n_trees - n_grown)
    if (free := free_if_short(needed)) is not None:
        raise MemoryError(
            f"This forest would need about {bytes_a_tree * n_trees / 1e9:,.1f} GB ({n_trees:,} trees of "
            f"{bytes_a_tree / 1e6:.3g} MB), and {free / 1e9:,.1f} GB is free. Lower n_estimators to "
            f"{int(_SAFE_SHARE * free / bytes_a_tree):,} or less, or grow smaller trees with min_samples_leaf, "
            "max_depth, max_leaf_nodes or max_samples."
        )
