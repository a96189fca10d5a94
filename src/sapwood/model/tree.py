"""One fitted tree."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.data.schema import Schema
from sapwood.engine import TreeArrays, sum_paths, sum_subtrees
from sapwood.model.draws import Draws
from sapwood.model.tasks.base import Task

type Path = tuple[int, ...]  # the branches from the root to a node, which pruning and grafting elsewhere leave alone


class Note(NamedTuple):
    """A note says how a test was found, where its statistics cannot."""

    is_by_hand: bool = False
    log_ways: float | None = None  # in CHAID: the logarithm of the number of ways to merge its categories
    design_effect: float = 1.0  # in CHAID: the count that its test took for one case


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
    prior: NDArray[np.float64] | None = None  # the classes' true shares, if `class_factors` restore those
    notes: Mapping[Path, Note] = field(default_factory=dict)  # on some tests. One whose test has gone means nothing

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def is_oblique(self) -> bool:
        return len(self.arrays.tables) > 0 and bool(self.arrays.has_sum().any())

    def depths(self) -> NDArray[np.int64]:
        parents = self.arrays.parents()
        return sum_paths(parents, np.ones(len(parents))).astype(np.int64) - 1

    def path_to(self, node: int) -> Path:
        """Return the branches that lead to a node."""
        parents, branches = self.arrays.parents(), []
        while node:
            branches.append(node - int(self.arrays.first_children(node := int(parents[node]))))
        return tuple(reversed(branches))

    def with_notes(self, by_node: Mapping[int, Note]) -> Tree:
        """Return the tree with these notes in place of its own."""
        parents, paths = self.arrays.parents(), list[Path]([()])
        branches = np.arange(len(parents)) - self.arrays.first_children(parents)
        for node in range(1, max(by_node, default=0) + 1):
            paths.append((*paths[parents[node]], int(branches[node])))
        return replace(self, notes={paths[node]: note for node, note in by_node.items()})

    @cached_property
    def notes_by_node(self) -> dict[int, Note]:
        """Return the notes of the tests that the tree still has."""
        if not self.notes:
            return {}
        parents = self.arrays.parents()
        firsts, widths = (
            self.arrays.first_children(np.arange(len(parents))),
            np.bincount(parents[1:], None, len(parents)),
        )

        def find(path: Path) -> int | None:
            node = 0
            for branch in path:
                if branch >= widths[node]:
                    return None
                node = int(firsts[node]) + branch
            return node if widths[node] else None

        return {node: note for path, note in self.notes.items() if (node := find(path)) is not None}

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
