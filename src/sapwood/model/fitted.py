"""`FittedModel` is the one record of a fit. Everything that predicts, explains, exports or saves starts from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sapwood.data.matrix import Matrix
from sapwood.data.schema import Schema
from sapwood.model.decision import LIKELIEST, Decision, answers_of
from sapwood.model.ensemble import Ensemble
from sapwood.model.provenance import Provenance
from sapwood.model.statistics import rarer_class
from sapwood.model.tasks.base import Numbers, Task
from sapwood.model.tasks.classification import Classification, SparseMeans
from sapwood.model.tree import Tree

_TINY_SCALE = 2.0**-64
_MIN_PATHS_TO_STAGE, _MIN_TREES_TO_STAGE = 2**19, 16
_STAGE_ENDS = 0.55, 0.65, 0.8, 1.0  # as shares of the trees
_MEANS_A_BLOCK = 2**21
_MAJORITY = 0.5 + 1e-6  # with room for rounding


class Calibration(NamedTuple):
    """A regression forest's out-of-bag errors give its quantiles, in `learn/forest/quantiles.py`."""

    errors: Numbers  # in spreads, at evenly spaced levels from 0 to 1
    typical: float  # spread
    unit: float
    lowest: float
    highest: float


@dataclass(frozen=True, eq=False)
class FittedModel:
    """This holds the trees, how their answers combine, and what is known of the rows that grew them."""

    ensemble: Ensemble
    provenance: Provenance
    is_forest: bool = False  # even if it has only one tree
    calibration: Calibration | None = None
    votes: bool = False  # each tree gives its likeliest class 1, in place of its probabilities
    n_jobs: int | None = None
    decision: Decision = LIKELIEST

    @property
    def trees(self) -> Sequence[Tree]:
        return self.ensemble.trees

    @property
    def schema(self) -> Schema:
        return self.ensemble.schema

    @property
    def task(self) -> Task:
        return self.ensemble.task

    @property
    def classes(self) -> list[NDArray[Any]] | None:
        return self.ensemble.task.classes

    @property
    def n_leaves(self) -> int:
        return sum(len(tree.arrays.leaf_rows) for tree in self.trees)

    @property
    def positive(self) -> int | None:
        """Return the code of the class of interest, which two classes always have."""
        if self.decision.positive is None and self.classes and self.task.sizes == [2]:
            return rarer_class(self.trees[0])
        return self.decision.positive

    def tested(self) -> NDArray[np.bool_]:
        """Tell which columns some node tests."""
        return self.ensemble.tested()

    def _add_answers(self, matrix: Matrix, scale: float) -> Numbers:
        sums, predictor, n_jobs = np.zeros((len(matrix), len(self.task.of_slots))), self.ensemble.predictor, self.n_jobs
        may_divide = self.trees[0].divides_rows and isinstance(matrix, np.ndarray)
        if may_divide and np.isnan(matrix.min(initial=0)):
            has_blank = np.isnan(matrix).any(axis=1)
            predictor.add_answers(sums, matrix, n_jobs, rows=np.flatnonzero(~has_blank), scale=scale)
            predictor.add_divided(sums, matrix, n_jobs, np.flatnonzero(has_blank), scale)
        else:
            predictor.add_answers(sums, matrix, n_jobs, votes=self.votes, scale=scale, averages=len(self.trees) > 1)
        return sums

    def mean(self, matrix: Matrix) -> Numbers:
        """Return rows × slots: the mean of the trees' answers, or of their votes."""
        ensemble = self.ensemble
        is_one_row = len(matrix) == 1 and type(matrix) is np.ndarray and not ensemble.trees[0].divides_rows
        if is_one_row and (means := ensemble.predictor.mean_of_row(matrix, self.votes)) is not None:
            return means
        means = self._add_answers(matrix, 1.0)
        if not self.classes and (overflowed := np.isinf(means)).any():
            scaled, most = self._add_answers(matrix, _TINY_SCALE), np.finfo(np.float64).max * _TINY_SCALE
            means[overflowed] = scaled[overflowed].clip(-most, most) / _TINY_SCALE
        return means

    def leading(self, matrix: Matrix) -> Numbers:
        """Do as `mean`, except that a row skips the remaining trees once a class has a majority of them all."""
        n_trees, task = len(self.trees), self.task
        is_large = n_trees >= _MIN_TREES_TO_STAGE and len(matrix) * n_trees >= _MIN_PATHS_TO_STAGE
        if not (is_large and task.classes and task.count == 1) or self.decision.has_rule:
            return self.mean(matrix)
        sums, rows = np.zeros((len(matrix), len(task.of_slots))), np.arange(len(matrix))
        for start, stop in pairwise([0, *(round(share * n_trees) for share in _STAGE_ENDS)]):
            trees = range(start, stop)
            self.ensemble.predictor.add_answers(sums, matrix, self.n_jobs, rows=rows, trees=trees, votes=self.votes)
            has_majority = sums.take(rows, axis=0) > _MAJORITY * n_trees
            rows = rows[has_majority @ np.ones(sums.shape[1], np.uint8) == 0]  # faster than `any`
        return np.divide(sums, n_trees, out=sums)

    def sparse_mean(self, matrix: Matrix) -> SparseMeans:
        """Do as `mean`, for classes, in memory that follows the classes that each row can be given."""
        if self._is_one_leaf_a_row:
            reached, indices = np.unique(self.ensemble.stored_leaves(matrix, self.n_jobs)[:, 0], return_inverse=True)
            return SparseMeans(self.ensemble.leaf_shares[reached], indices)
        parts = [sparse.csr_array(self.mean(block)) for block in self._blocks(matrix)]
        return SparseMeans(sparse.vstack(parts, format="csr"), np.arange(len(matrix)))

    @property
    def _is_one_leaf_a_row(self) -> bool:
        return len(self.trees) == 1 and not (self.trees[0].divides_rows or self.votes)

    def _blocks(self, matrix: Matrix) -> Iterator[Matrix]:
        step = max(_MEANS_A_BLOCK // len(self.task.of_slots), 1)
        for start in range(0, len(matrix), step):
            block = matrix[start : start + step]
            yield np.ascontiguousarray(block) if isinstance(block, np.ndarray) else block

    def choices(self, matrix: Matrix) -> list[NDArray[np.int64]]:
        """Return, for each output, the code of each row's class."""
        task = self.task
        if not task.is_wide or (len(matrix) - 1) * len(task.of_slots) < _MEANS_A_BLOCK:
            return list(map(self.decision.choose, task.split(self.leading(matrix))))
        if self._is_one_leaf_a_row:
            return [each.choices(self.decision) for each in self.sparse_mean(matrix).split(task)]
        return list(map(np.concatenate, zip(*map(self.choices, self._blocks(matrix)), strict=True)))

    def predict(self, matrix: Matrix) -> NDArray[Any]:
        """Return each row's answer."""
        task = self.ensemble.task
        if task.is_wide and isinstance(task, Classification):
            return task.labels(self.choices(matrix))
        return answers_of(task, self.decision, (self.mean if len(matrix) == 1 else self.leading)(matrix))
