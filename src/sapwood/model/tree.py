"""One fitted tree."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.schema import Schema
from sapwood.engine import TreeArrays, sum_paths, sum_subtrees
from sapwood.model.draws import Draws
from sapwood.model.tasks.base import Task


@dataclass(frozen=True, eq=False)
class Tree:
    """Holds only the nodes and the leaves' statistics. Arrays here follow the order of the nodes in memory."""

    arrays: TreeArrays
    schema: Schema
    task: Task
    criterion: int
    n_values: NDArray[np.int32]  # how many distinct values each column had
    divides_rows: bool  # a row that lacks a node's value goes down every branch
    class_factors: NDArray[np.float64] | None = None  # by slot: the class weights that are in its leaves' weights
    seed: int = 0
    draws: Draws | None = None  # a forest's tree knows them, unless it was converted or grew on a cluster

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def is_oblique(self) -> bool:
        return len(self.arrays.tables) > 0 and bool(self.arrays.has_sum().any())

    def depths(self) -> NDArray[np.int64]:
        parents = self.arrays.parents()
        return sum_paths(parents, np.ones(len(parents))).astype(np.int64) - 1

    @cached_property
    def preorder(self) -> NDArray[np.int32]:
        """Each node's public number."""
        parents = self.arrays.parents()
        sizes = sum_subtrees(parents, np.ones(len(parents)))
        before = np.cumsum(sizes) - sizes
        steps = np.zeros(len(parents))  # how far a node comes after its parent
        steps[1:] = 1 + before[1:] - before[self.arrays.first_children(parents[1:])]
        return sum_paths(parents, steps).astype(np.int32)


def needed_schema(trees: Iterable[Tree], schema: Schema) -> Schema:
    """The schema without the categories of the columns that none of these trees tests."""
    untested = set() if schema.numeric else {index for index, column in enumerate(schema.columns) if column.levels}
    for tree in takewhile(lambda _: untested, trees):
        untested.difference_update(np.flatnonzero(np.bincount(tree.arrays.columns()[~tree.arrays.is_leaf()])).tolist())
    return schema.forgetting(untested)
