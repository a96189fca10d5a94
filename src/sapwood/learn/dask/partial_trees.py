"""The top of a tree, as the client holds it while the rows are spread."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sapwood.engine import TreeArrays
from sapwood.engine.binned import (
    AMOUNTS,
    COUNT,
    HIGH,
    MINUS_LOW,
    MOST_SHIFT,
    SQUARES,
    WEIGHT,
    Sums,
    child_seed,
    draw_columns,
)
from sapwood.learn.dask.passes import Job
from sapwood.learn.dask.split_finder import Candidate
from sapwood.learn.settings import Settings
from sapwood.model.building import Builder, Test


@dataclass(eq=False)
class PartialNode:
    partial: PartialTree
    index: int
    seed: int
    depth: int
    n_rows: float
    centre: float  # about the mean target of a regression
    columns: list[int] = field(default_factory=list)  # to sum next
    shift: int = MOST_SHIFT  # of their bins
    is_extra: bool = False  # none of the drawn columns varied, so these are the rest
    totals: Sums | None = None
    candidates: list[Candidate] = field(default_factory=list)
    test: Test | None = None
    first_child: int = 0

    def job(self, **fields: Any) -> Job:
        partial = self.partial
        return Job(
            partial.index,
            partial.seed,
            self.index,
            self.centre,
            partial.weight,
            self.shift,
            seed=self.seed,
            depth=self.depth,
            **fields,
        )

    @property
    def is_pure(self) -> bool:
        return self.totals is not None and bool(-self.totals[MINUS_LOW] == self.totals[HIGH])

    def draw_columns(self, settings: Settings, n_columns: int) -> list[int]:
        """All of them, in the order of a local tree with the same seed."""
        return draw_columns(n_columns, settings, self.partial.seed, self.seed)


class PartialTree:
    def __init__(self, index: int, seed: int, n_rows: int, centre: float, is_regression: bool) -> None:
        self.index, self.seed, self.weight, self._is_regression = index, seed, 0.0, is_regression
        self.nodes = [PartialNode(self, 0, seed, 0, n_rows, centre)]

    def split(self, node: PartialNode, totals: Sums, chosen: Candidate) -> list[PartialNode]:
        node.test, node.first_child, node.candidates = chosen.test, len(self.nodes), []
        sides = [chosen.left[COUNT:], totals[COUNT:] - chosen.left[COUNT:]]
        for branch, sums in enumerate(reversed(sides) if chosen.test.is_reversed else sides):
            n_rows, weight, amount = sums[np.subtract([COUNT, WEIGHT, AMOUNTS], COUNT)]
            centre = node.centre + (amount / weight if self._is_regression and weight > 0 else 0.0)
            self.nodes.append(
                PartialNode(self, len(self.nodes), child_seed(node.seed, branch), node.depth + 1, n_rows, centre)
            )
        return self.nodes[-2:]

    def arrays(self) -> TreeArrays:
        """A leaf that has not been summed only holds its place."""
        builder = Builder(self._is_regression)
        for node in self.nodes:
            if node.test:
                builder.add_test(node.test, node.first_child)
            elif (sums := node.totals) is None:
                builder.add_number_leaf(1, 1, 1, 0)
            elif not self._is_regression:
                builder.add_class_leaf(sums[COUNT], sums[AMOUNTS:])
            elif node.is_pure:
                builder.add_number_leaf(sums[COUNT], sums[WEIGHT], sums[HIGH], 0)
            else:
                offset = sums[AMOUNTS] / sums[WEIGHT]
                builder.add_number_leaf(
                    sums[COUNT], sums[WEIGHT], node.centre + offset, sums[SQUARES] - offset * sums[AMOUNTS]
                )
        return builder.finish()
