"""Send rows down one tree or many."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sapwood.data.encode import encode
from sapwood.data.matrix import Matrix
from sapwood.engine import Predictor
from sapwood.model.statistics import Statistics
from sapwood.model.tree import Tree
from sapwood.runtime.warning import warn


class Ensemble:
    """These trees have the same columns and task. The tables that traverse them are built on first use."""

    memo: Any = None  # for the trees' owner; like the tables, it is not pickled

    def __init__(self, trees: Sequence[Tree]) -> None:
        self.trees, self.schema, self.task = trees, trees[0].schema, trees[0].task
        last = self.schema
        for tree in trees:  # those of several fits may remember different columns' categories
            if tree.schema is not last:
                self.schema, last = self.schema.united(tree.schema) or self.schema, tree.schema

    def __reduce__(self) -> tuple[Any, ...]:
        return Ensemble, (self.trees,)

    @cached_property
    def predictor(self) -> Predictor:
        shares = Statistics(self.trees[0]).branch_shares if self.trees[0].divides_rows else None
        return Predictor([tree.arrays for tree in self.trees], self.task.of_slots, self.schema.is_nominal, shares)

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

    @cached_property
    def leaf_shares(self) -> Any:
        (tree,) = self.trees
        cells, shape = Statistics(tree).cells, (len(tree.arrays.nodes), len(self.task.of_slots))
        return sparse.csr_array((cells.shares, (cells.owners, cells.slots)), shape)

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
        self.predictor.add_answers(sums, matrix, n_jobs, rows=rows, votes=votes, scale=scale)

    def leaves_of(self, matrix: Matrix, rows: NDArray[np.int64], n_jobs: int | None) -> NDArray[np.int64]:
        """Where in memory a single tree has the leaves of some rows."""
        return self.predictor.find_leaves(matrix, n_jobs, rows)[rows, 0]

    def stored_leaves(self, matrix: Matrix, n_jobs: int | None) -> NDArray[np.int64]:
        """Rows × trees: where in memory each row's leaf lies."""
        return self.predictor.find_leaves(matrix, n_jobs)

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
