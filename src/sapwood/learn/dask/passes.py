"""What workers do with a partition's rows in a node, and with rows that have been brought together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.data.schema import Kind
from sapwood.engine import TreeArrays, grow
from sapwood.engine.binned import (
    AMOUNTS,
    COUNT,
    HIGH,
    MINUS_LOW,
    MOST_SHIFT,
    N_EDGES,
    Adder,
    Sums,
    draw_counts,
    empty_sums,
)
from sapwood.learn.dask.split_finder import Candidate, SplitFinder, Stretch
from sapwood.learn.dask.table import Part
from sapwood.learn.dataset import Dataset
from sapwood.learn.settings import Settings
from sapwood.learn.trainer import Trainer
from sapwood.model.ensemble import Ensemble
from sapwood.model.tree import Tree

Rows = NDArray[np.int64]
Picked = tuple[NDArray[Any], NDArray[Any], NDArray[np.float64]]  # some rows' values, targets and weights
_SUMS_AT_ONCE = 2**20


class Plan(NamedTuple):
    """What every task of a pass knows."""

    like: Tree  # has the columns and the classes
    settings: Settings
    rate: float | None  # how often a row is drawn, on average
    partials: dict[int, TreeArrays]  # by each tree's place: the splits so far

    @property
    def is_regression(self) -> bool:
        return self.like.task.classes is None

    @property
    def width(self) -> int:
        """Of a bin's sums."""
        return AMOUNTS + (self.like.task.sizes[0] if self.like.task.classes else 3)

    def is_nominal(self, column: int) -> bool:
        return self.like.schema.columns[column].kind is Kind.NOMINAL

    def shift_of(self, column: int, shift: int) -> int:
        """A column with few values has a wide bin for each. Categories, with −1, are their own bins."""
        if self.is_nominal(column):
            return -1
        has_few = 2 * self.like.n_values[column] < N_EDGES >> MOST_SHIFT
        return MOST_SHIFT if has_few else shift

    def count_bins(self, job: Job) -> list[int]:
        """The one bin of all its rows, and then those of each column."""
        counts = [1]
        for column in job.columns:
            shift = self.shift_of(column, job.shift)
            n_known = N_EDGES >> shift if shift >= 0 else len(self.like.schema.columns[column].levels)
            counts.append(1 + n_known)
        return counts


class Job(NamedTuple):
    """Something to do with the rows in a leaf of a top."""

    tree: int
    tree_seed: int
    leaf: int
    centre: float  # about their mean target
    root_weight: float
    shift: int  # of its bins
    columns: Sequence[int] = ()  # to sum
    stretch: Stretch | None = None  # to search, given the node's `totals`
    totals: Sums = np.empty(0)
    seed: int = 0  # of the subtree to grow, at this `depth`
    depth: int = 0


def _sort_by(rows: Rows, keys: NDArray[Any], n_keys: int) -> list[Rows]:
    """The rows of each key, in their order."""
    order = np.argsort(keys.astype(np.min_scalar_type(n_keys)), kind="stable")
    return np.split(rows[order], np.bincount(keys, minlength=n_keys).cumsum()[:-1])


def _find_rows(part: Part, plan: Plan, jobs: Sequence[Job]) -> Iterator[tuple[int, Rows, NDArray[np.float64]]]:
    """Each job's place, its rows, and the weights of all rows in its tree."""
    by_tree = defaultdict[tuple[int, int], list[int]](list)
    for index, job in enumerate(jobs):
        by_tree[job.tree, job.tree_seed].append(index)
    for (tree, seed), indices in by_tree.items():
        partial = plan.partials[tree]
        weights = np.ones(len(part.matrix)) if part.weights is None else part.weights.copy()
        if plan.rate is not None:
            n_drawn = len(weights) if part.kept is None else part.kept.max(initial=-1) + 1
            counts = draw_counts(np.full(n_drawn, plan.rate), seed, part.first_row)
            weights *= counts if part.kept is None else counts[part.kept]
        rows = np.flatnonzero(weights > 0)
        leaves = Ensemble([replace(plan.like, arrays=partial)]).leaves_of(part.matrix, rows, 1) if len(rows) else rows
        by_leaf = _sort_by(rows, leaves, len(partial.nodes))
        for index in indices:
            yield index, by_leaf[jobs[index].leaf], weights


def _aligned(part: Part) -> Part:
    """An array that was sent, or spilled, may start anywhere."""
    matrix, bins = (np.require(array, requirements=["C", "A"]) for array in (part.matrix, part.bins))
    return part._replace(matrix=matrix, bins=bins)


def keep_rows(part: Part, shared: tuple[Plan, list[Job]]) -> Part:
    """Return the part with only the rows of some jobs."""
    part, is_kept = _aligned(part), np.zeros(len(part.matrix), bool)
    for _, rows, _ in _find_rows(part, *shared):
        is_kept[rows] = True
    rows = np.flatnonzero(is_kept)
    return Part(
        part.matrix[rows],
        part.targets[rows],
        None if part.weights is None else part.weights[rows],
        part.first_row,
        part.bins.reshape(part.matrix.shape)[rows].ravel(),
        rows if part.kept is None else part.kept[rows],
    )


def sum_part(part: Part, shared: tuple[Plan, list[Job]]) -> Sums:
    """For each job in turn, a bin of all its rows and then each column's bins."""
    plan, jobs = shared
    part = _aligned(part)
    starts = [np.cumsum(plan.count_bins(job)) for job in jobs]
    firsts = np.cumsum([0, *(each[-1] for each in starts)])
    sums, adder = empty_sums(firsts[-1], plan.width), Adder(part.matrix, part.targets, plan.is_regression, part.bins)
    for index, rows, weights in _find_rows(part, plan, jobs):
        job = jobs[index]
        columns = [(each, plan.shift_of(each, job.shift), starts[index][at]) for at, each in enumerate(job.columns)]
        adder.add(sums[firsts[index] :], rows, weights, job.centre, columns)
    return sums


def _share_out(part: Part, plan: Plan, job: Job, stretches: list[Stretch], rows: Rows) -> list[Rows]:
    """A node's rows in each of some stretches of one column."""
    column, owners = stretches[0].column, np.full(N_EDGES + 1, len(stretches), np.int16)
    shift = plan.shift_of(column, job.shift)
    for index, stretch in enumerate(stretches):
        owners[(stretch.first - 1 << shift) + 1 : (stretch.last << shift) + 1] = index
    own = owners.take(part.bins.take(rows * part.matrix.shape[1] + column))
    wanted = np.flatnonzero(own < len(stretches))
    return _sort_by(rows[wanted], own[wanted], len(stretches))


def pick_rows(part: Part, shared: tuple[Plan, list[list[Job]]]) -> list[list[Picked]]:
    """For each group of jobs, the rows that each needs."""
    plan, groups = shared
    part, picked = _aligned(part), dict[int, Picked]()
    jobs = [job for group in groups for job in group]
    alike = [list(run) for _, run in groupby(range(len(jobs)), lambda index: _source_of(jobs[index]))]
    for number, rows, weights in _find_rows(part, plan, [jobs[indices[0]] for indices in alike]):
        indices = alike[number]
        if stretches := [stretch for index in indices if (stretch := jobs[index].stretch)]:
            for index, own in zip(indices, _share_out(part, plan, jobs[indices[0]], stretches, rows), strict=True):
                picked[index] = part.matrix[own, stretches[0].column], part.targets[own], weights[own]
        else:
            picked[indices[0]] = part.matrix.take(rows, axis=0), part.targets[rows], weights[rows]
    in_order = (picked[index] for index in range(len(jobs)))
    return [[next(in_order) for _ in group] for group in groups]


def _source_of(job: Job) -> tuple[int, int, int]:
    return job.tree, job.leaf, job.stretch.column if job.stretch else -1


def _search_stretch(plan: Plan, job: Job, stretch: Stretch, rows: Picked) -> list[Candidate]:
    values, targets, weights = rows
    finder = SplitFinder(job.totals, plan.settings, job.root_weight)
    order = np.argsort(values)
    values, found, before = values[order], list[Candidate](), stretch.before
    starts = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1], [True]]))
    step = max(_SUMS_AT_ONCE // plan.width, 1)
    for first in range(0, len(starts) - 2, step):  # each round shares its last value with the next
        own = starts[first : first + step + 2]
        taken, codes = order[own[0] : own[-1]], np.arange(len(own) - 1.0).repeat(np.diff(own))
        sums, adder = empty_sums(len(own), plan.width), Adder(codes[:, None], targets[taken], plan.is_regression)
        adder.add(sums, np.arange(len(taken)), weights[taken], job.centre, [(0, -1, 0)])
        bins = sums[1:]
        bins[:, MINUS_LOW], bins[:, HIGH] = -values[own[:-1]], values[own[:-1]]
        found += finder.cut_ordered(stretch.position, stretch.column, bins, stretch.missing, before)[0]
        before = before + np.where(np.arange(plan.width) >= COUNT, bins[:-1], 0).sum(axis=0)
    return found


def _grow_subtree(plan: Plan, job: Job, rows: Picked) -> TreeArrays:
    matrix, targets, weights = rows
    settings = plan.settings
    factor = job.root_weight / weights.sum()  # these two limits are shares of the whole tree's weight
    own = replace(
        settings,
        max_depth=settings.max_depth and settings.max_depth - job.depth,
        min_weight_share_leaf=settings.min_weight_share_leaf * factor,
        min_impurity_decrease=settings.min_impurity_decrease * factor,
    )
    trainer = Trainer(Dataset(plan.like.schema, matrix, plan.like.task, targets[:, None], weights), own, 1)
    return grow(trainer.ranks, trainer.targets, weights, own, job.tree_seed, job.seed)


def finish_group(shared: tuple[Plan, list[list[Job]]], group: int, *picked: list[Picked]) -> list[Any]:
    """Each job's candidates, or its subtree."""
    plan, results = shared[0], list[Any]()
    for job, own in zip(shared[1][group], zip(*picked, strict=True), strict=True):
        values, targets, weights = map(np.concatenate, zip(*own, strict=True))
        rows = values, targets, weights
        results.append(_search_stretch(plan, job, job.stretch, rows) if job.stretch else _grow_subtree(plan, job, rows))
    return results
