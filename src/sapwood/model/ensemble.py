"""Predict with one tree or many."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sapwood.data.encode import Matrix, encode
from sapwood.data.schema import Kind
from sapwood.engine import Predictor
from sapwood.model.outputs import SparseMeans
from sapwood.model.statistics import Statistics
from sapwood.model.tree import Tree
from sapwood.runtime.warning import warn

_TINY_SCALE = 2.0**-64
_MIN_PATHS_TO_STAGE, _MIN_TREES_TO_STAGE = 2**19, 16
_STAGE_ENDS = 0.55, 0.65, 0.8, 1.0  # as shares of the trees
_MEANS_A_BLOCK = 2**21
_MAJORITY = 0.5 + 1e-6  # with room for rounding


class Ensemble:
    """Trees with the same columns and outputs."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self.trees, self.schema, self.outputs = trees, trees[0].schema, trees[0].outputs
        last = self.schema
        for tree in trees:  # those of several fits may remember different columns' categories
            if tree.schema is not last:
                self.schema, last = self.schema.united(tree.schema) or self.schema, tree.schema

    def __reduce__(self) -> tuple[Any, ...]:
        return Ensemble, (self.trees,)

    @cached_property
    def _predictor(self) -> Predictor:
        shares = Statistics(self.trees[0]).branch_shares if self.trees[0].divides_rows else None
        is_nominal = [column.kind is Kind.NOMINAL for column in self.schema.columns]
        return Predictor([tree.arrays for tree in self.trees], self.outputs.of_slots, is_nominal, shares)

    @cached_property
    def _is_tested(self) -> NDArray[np.bool_]:
        is_tested = np.zeros(len(self.schema.columns), bool)
        for tree in self.trees:
            is_tested[tree.arrays.tested_columns()[1]] = True
        return is_tested

    def tested(self) -> NDArray[np.bool_]:
        """Which columns some node tests."""
        return self._is_tested

    def encode(self, X: Any, warns: bool = True) -> Matrix:
        """New rows as the trees read them."""
        return encode(X, self.schema, self.tested, warn if warns else None)

    def _add_answers(self, matrix: Matrix, n_jobs: int | None, votes: bool, scale: float) -> NDArray[np.float64]:
        sums = np.zeros((len(matrix), len(self.outputs.of_slots)))
        may_divide = self.trees[0].divides_rows and isinstance(matrix, np.ndarray)
        if may_divide and np.isnan(matrix.min(initial=0)):
            has_blank = np.isnan(matrix).any(axis=1)
            self._predictor.add_answers(sums, matrix, n_jobs, rows=np.flatnonzero(~has_blank), scale=scale)
            self._predictor.add_divided(sums, matrix, n_jobs, np.flatnonzero(has_blank), scale)
        else:
            self._predictor.add_answers(sums, matrix, n_jobs, votes=votes, scale=scale, averages=len(self.trees) > 1)
        return sums

    def mean(self, matrix: Matrix, n_jobs: int | None, votes: bool = False) -> NDArray[np.float64]:
        """Rows × slots: the mean of the trees' answers, or of their votes."""
        is_one_row = len(matrix) == 1 and type(matrix) is np.ndarray and not self.trees[0].divides_rows
        if is_one_row and (means := self._predictor.mean_of_row(matrix, votes)) is not None:
            return means
        means = self._add_answers(matrix, n_jobs, votes, 1.0)
        if self.outputs.classes is None and (overflowed := np.isinf(means)).any():
            scaled, most = self._add_answers(matrix, n_jobs, votes, _TINY_SCALE), np.finfo(np.float64).max * _TINY_SCALE
            means[overflowed] = scaled[overflowed].clip(-most, most) / _TINY_SCALE
        return means

    def leading(self, matrix: Matrix, n_jobs: int | None, votes: bool = False) -> NDArray[np.float64]:
        """As `mean`, except that a row skips the remaining trees once a class has a majority of them all."""
        n_trees, outputs = len(self.trees), self.outputs
        is_large = n_trees >= _MIN_TREES_TO_STAGE and len(matrix) * n_trees >= _MIN_PATHS_TO_STAGE
        if not (is_large and outputs.classes and outputs.count == 1):
            return self.mean(matrix, n_jobs, votes)
        sums, rows = np.zeros((len(matrix), len(outputs.of_slots))), np.arange(len(matrix))
        for start, stop in pairwise([0, *(round(share * n_trees) for share in _STAGE_ENDS)]):
            self._predictor.add_answers(sums, matrix, n_jobs, rows=rows, trees=range(start, stop), votes=votes)
            has_majority = sums.take(rows, axis=0) > _MAJORITY * n_trees
            rows = rows[has_majority @ np.ones(sums.shape[1], np.uint8) == 0]  # faster than `any`
        return np.divide(sums, n_trees, out=sums)

    @cached_property
    def _leaf_shares(self) -> Any:
        (tree,) = self.trees
        cells, shape = Statistics(tree).cells, (len(tree.arrays.nodes), len(self.outputs.of_slots))
        return sparse.csr_array((cells.shares, (cells.owners, cells.slots)), shape)

    def sparse_mean(self, matrix: Matrix, n_jobs: int | None, votes: bool = False) -> SparseMeans:
        """As `mean`, for classes, in memory that follows the classes that each row can be given."""
        if len(self.trees) == 1 and not (self.trees[0].divides_rows or votes):
            reached, indices = np.unique(self.stored_leaves(matrix, n_jobs)[:, 0], return_inverse=True)
            return SparseMeans(self._leaf_shares[reached], indices)
        parts = [sparse.csr_array(self.mean(block, n_jobs, votes)) for block in self._blocks(matrix)]
        return SparseMeans(sparse.vstack(parts, format="csr"), np.arange(len(matrix)))

    def _blocks(self, matrix: Matrix) -> Iterator[Matrix]:
        step = max(_MEANS_A_BLOCK // len(self.outputs.of_slots), 1)
        for start in range(0, len(matrix), step):
            block = matrix[start : start + step]
            yield np.ascontiguousarray(block) if isinstance(block, np.ndarray) else block

    def likeliest(self, matrix: Matrix, n_jobs: int | None, votes: bool = False) -> list[NDArray[np.int64]]:
        """For each output, the code of each row's class. The first wins a tie."""
        outputs = self.outputs
        if not outputs.is_wide or (len(matrix) - 1) * len(outputs.of_slots) < _MEANS_A_BLOCK:
            return [shares.argmax(axis=1) for shares in outputs.split(self.leading(matrix, n_jobs, votes))]
        if len(self.trees) == 1 and not self.trees[0].divides_rows:
            return [each.likeliest()[0] for each in self.sparse_mean(matrix, n_jobs).split(outputs)]
        blocks = (self.likeliest(block, n_jobs, votes) for block in self._blocks(matrix))
        return list(map(np.concatenate, zip(*blocks, strict=True)))

    def predict(self, matrix: Matrix, n_jobs: int | None, votes: bool = False) -> NDArray[Any]:
        """Each row's classes or numbers."""
        if self.outputs.is_wide:
            return self.outputs.labels(self.likeliest(matrix, n_jobs, votes))
        return self.outputs.answers((self.mean if len(matrix) == 1 else self.leading)(matrix, n_jobs, votes))

    def add_to_rows(
        self,
        sums: NDArray[np.float64],
        matrix: Matrix,
        rows: NDArray[np.int64],
        n_jobs: int | None,
        votes: bool,
        scale: float,
    ) -> None:
        """Add the trees' answers for some rows, times `scale`, to rows × slots."""
        self._predictor.add_answers(sums, matrix, n_jobs, rows=rows, votes=votes, scale=scale)

    def leaves_of(self, matrix: Matrix, rows: NDArray[np.int64], n_jobs: int | None) -> NDArray[np.int64]:
        """Where in memory a single tree has the leaves of some rows."""
        return self._predictor.find_leaves(matrix, n_jobs, rows)[rows, 0]

    def stored_leaves(self, matrix: Matrix, n_jobs: int | None) -> NDArray[np.int64]:
        """Rows × trees: where in memory each row's leaf lies."""
        return self._predictor.find_leaves(matrix, n_jobs)

    def leaves(self, matrix: Matrix, n_jobs: int | None) -> NDArray[np.int64]:
        """Rows × trees: the public number of each row's leaf."""
        leaves = self.stored_leaves(matrix, n_jobs)
        for index, tree in enumerate(self.trees):
            leaves[:, index] = tree.preorder[leaves[:, index]]
        return leaves

    def paths(self, matrix: Matrix, n_jobs: int | None) -> list[Any]:
        """For each tree, a sparse rows × nodes matrix with a 1 for each node that a row visits."""
        return [_paths(tree, leaves) for tree, leaves in zip(self.trees, self.leaves(matrix, n_jobs).T, strict=True)]


def _paths(tree: Tree, leaves: NDArray[np.int64]) -> Any:
    stored = np.argsort(tree.preorder)
    parents, depths = tree.preorder[tree.arrays.parents()][stored], tree.depths()[stored]
    starts = np.concatenate([[0], np.cumsum(depths[leaves] + 1)])
    visited, nodes, indices = np.empty(starts[-1], np.int32), leaves, starts[1:] - 1
    while len(nodes):
        visited[indices] = nodes
        below_root = nodes > 0
        nodes, indices = parents[nodes[below_root]].astype(np.int64), indices[below_root] - 1
    return sparse.csr_matrix((np.ones(len(visited), np.int64), visited, starts), shape=(len(leaves), len(parents)))
