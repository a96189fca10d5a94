"""One fitted tree."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.schema import Schema
from sapwood.engine.grow.interface import TreeArrays
from sapwood.engine.tree.nodes import COLUMN_SHIFT, KIND, MANY_CELLS, N_KEYS, ONE_CELL, TERMS, WEIGHTED_SUM
from sapwood.engine.tree.passes import sum_paths, sum_subtrees
from sapwood.model.outputs import Outputs


@dataclass(frozen=True, eq=False)
class Tree:
    """Holds only the nodes and the leaves' statistics. Arrays here follow the order of the nodes in memory."""

    arrays: TreeArrays
    schema: Schema
    outputs: Outputs
    criterion: int
    n_values: NDArray[np.int32]  # how many distinct values each column had
    divides_rows: bool  # a row that lacks a node's value goes down every branch
    class_factors: NDArray[np.float64] | None = None  # by slot: the class weights that are in its leaves' weights

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays)

    def inner_nodes(self) -> NDArray[np.int64]:
        return np.flatnonzero(self.arrays.nodes["child"] > 0)

    def leaves(self) -> NDArray[np.int64]:
        return np.flatnonzero(self.arrays.nodes["child"] <= 0)

    def first_children(self, inner: NDArray[np.int64]) -> NDArray[np.int64]:
        return inner + self.arrays.nodes["child"][inner]

    def parents(self) -> NDArray[np.int64]:
        """Each node's parent; the root is its own."""
        starts, inner = np.zeros(len(self.arrays.nodes), np.int64), self.inner_nodes()
        owners = starts.copy()
        first = self.first_children(inner)
        starts[first], owners[first] = first, inner
        return owners[np.maximum.accumulate(starts)]

    def leaf_cells(self) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
        """The leaf, the slot and the amount of every cell. Leaves with no weight may share theirs."""
        nodes, cells = self.arrays.nodes, self.arrays.cells
        single, many = (np.flatnonzero(nodes["test"] & KIND == kind) for kind in (ONE_CELL, MANY_CELLS))
        starts, is_last = -nodes["child"][many], cells["slot"] < 0
        counts = np.flatnonzero(is_last)[(np.cumsum(is_last) - is_last)[starts]] + 1 - starts
        own = stretches(starts, counts)
        return (
            np.concatenate([single, many.repeat(counts)]),
            np.concatenate([-nodes["child"][single], np.maximum(cells["slot"], ~cells["slot"])[own]], dtype=np.int64),
            np.concatenate([nodes["threshold"][single], cells["amount"][own]]),
        )

    @cached_property
    def is_oblique(self) -> bool:
        return len(self.arrays.tables) > 0 and bool((self.arrays.nodes["test"] & KIND == WEIGHTED_SUM).any())

    def tested_columns(self) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
        """The node, the column and the column's share in the test, for every column of every test."""
        nodes, tables, inner = self.arrays.nodes, self.arrays.tables, self.inner_nodes()
        is_sum = nodes["test"][inner] & KIND == WEIGHTED_SUM
        plain, starts = inner[~is_sum], nodes["threshold"][inner[is_sum]].astype(np.int64)
        counts = tables[starts + N_KEYS].astype(np.int64)
        columns, _, shares = tables[stretches(starts + TERMS, 3 * counts)].reshape(-1, 3).T
        return (
            np.concatenate([plain, inner[is_sum].repeat(counts)]),
            np.concatenate([nodes["test"][plain] >> COLUMN_SHIFT, columns.astype(np.int64)]),
            np.concatenate([np.ones(len(plain)), shares]),
        )

    def depths(self) -> NDArray[np.int64]:
        parents = self.parents()
        return sum_paths(parents, np.ones(len(parents))).astype(np.int64) - 1

    @cached_property
    def preorder(self) -> NDArray[np.int32]:
        """Each node's public number."""
        parents = self.parents()
        sizes = sum_subtrees(parents, np.ones(len(parents)))
        before = np.cumsum(sizes) - sizes
        steps = np.zeros(len(parents))  # how far a node comes after its parent
        steps[1:] = 1 + before[1:] - before[self.first_children(parents[1:])]
        return sum_paths(parents, steps).astype(np.int32)


def needed_schema(trees: Iterable[Tree], schema: Schema) -> Schema:
    """The schema without the categories of the columns that none of these trees tests."""
    untested = set() if schema.numeric else {index for index, column in enumerate(schema.columns) if column.levels}
    for tree in takewhile(lambda _: untested, trees):
        tests = tree.arrays.nodes["test"][tree.arrays.nodes["child"] > 0]
        untested.difference_update(np.flatnonzero(np.bincount(tests >> COLUMN_SHIFT)).tolist())
    return schema.forgetting(untested)


def stretches(starts: NDArray[Any], counts: NDArray[Any]) -> NDArray[np.int64]:
    """The positions in several stretches of an array, one stretch after another."""
    return np.arange(counts.sum()) + (starts - (np.cumsum(counts) - counts)).repeat(counts)
