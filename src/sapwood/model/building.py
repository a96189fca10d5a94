"""Build a binary tree node by node, from the rows on each side of its tests, by the rules that the engine follows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.engine import TreeArrays, midway
from sapwood.model.codec import Cells, TreeWriter


class Side(NamedTuple):
    """The rows on one side of a test."""

    known: NDArray[Any]  # their values in order; of an ordered column, only the nearest to the cut is needed
    has_missing: bool
    weight: float


class Test(NamedTuple):
    column: int
    is_nominal: bool
    left: Side
    right: Side

    @property
    def is_reversed(self) -> bool:
        """The lighter set of categories goes left, and missing values alone go right."""
        if not self.is_nominal:
            return not len(self.left.known)
        left, right = ((side.weight, -1 if side.has_missing else side.known[0]) for side in (self.left, self.right))
        return bool(right < left)


class Builder:
    """A builder takes nodes in the order in which they are to lie."""

    def __init__(self, is_regression: bool) -> None:
        self._is_regression, self._first_children, self._tests = is_regression, list[int](), dict[int, Test]()
        self._cells, self._leaves = list[tuple[int, int, float, float]](), list[tuple[float, float, float]]()

    def add_number_leaf(self, n_rows: float, weight: float, mean: float, loss: float) -> None:
        self._cells.append((len(self._first_children), 0, mean, 1.0))
        self._leaves.append((n_rows, weight, loss))
        self._first_children.append(0)

    def add_class_leaf(self, n_rows: float, totals: NDArray[np.float64]) -> None:
        node, weight = len(self._first_children), float(totals.sum())
        self._cells += [(node, slot, totals[slot], weight) for slot in np.flatnonzero(totals).tolist()]
        self._leaves.append((n_rows, weight, 0.0))
        self._first_children.append(0)

    def add_test(self, test: Test, first_child: int) -> None:
        """Add an inner node. Its children must change places if the test `is_reversed`."""
        self._tests[len(self._first_children)] = test
        self._first_children.append(first_child)

    def finish(self) -> TreeArrays:
        writer = TreeWriter(np.array(self._first_children))
        for node, test in self._tests.items():
            left, right = (test.right, test.left) if test.is_reversed else (test.left, test.right)
            saw_missing = left.has_missing or right.has_missing
            route = test.column, int(right.has_missing if saw_missing else right.weight >= left.weight), saw_missing
            if test.is_nominal:
                writer.write_subset(node, *route, left.known.astype(int).tolist())
            else:
                limit = midway(float(left.known[-1]), float(right.known[0])) if len(right.known) else (np.inf, 0)
                writer.write_thresholds(node, *route, *limit)
        owners, slots, amounts, divisors = map(np.array, zip(*self._cells, strict=True))
        rows, weights, losses = np.array(self._leaves).T.copy()
        cells = Cells(owners, slots, amounts.astype(np.float64), divisors)
        return writer.finish(cells, rows, weights, losses if self._is_regression else np.empty(0))
