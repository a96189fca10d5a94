"""Write a tree's arrays node by node, and join trees, by the rules that the grower follows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.grow.interface import TreeArrays, narrowed
from sapwood.engine.tree import nodes as layout
from sapwood.engine.tree.thresholds import midway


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
    """Takes nodes in the order in which they are to lie."""

    def __init__(self, is_regression: bool) -> None:
        self._is_regression = is_regression
        self._nodes, self._cells, self._leaves = list[Any](), list[Any](), list[tuple[float, float, float]]()
        self._categories, self._margins = list[int](), list[int]()

    def add_number_leaf(self, n_rows: float, weight: float, mean: float, loss: float) -> None:
        self._leaves.append((n_rows, weight, loss))
        self._nodes.append((mean, 0, layout.ONE_CELL))

    def add_class_leaf(self, n_rows: float, totals: NDArray[np.float64]) -> None:
        self._leaves.append((n_rows, weight := float(totals.sum()), 0.0))
        *slots, last = np.flatnonzero(totals).tolist()
        self._nodes.append((weight, -len(self._cells), layout.MANY_CELLS) if slots else (1.0, -last, layout.ONE_CELL))
        self._cells += [*((slot, totals[slot]) for slot in slots), (~last, totals[last])] if slots else []

    def add_test(self, test: Test, first_child: int) -> None:
        """Its children must change places if it `is_reversed`."""
        left, right = (test.right, test.left) if test.is_reversed else (test.left, test.right)
        bits = test.column << layout.COLUMN_SHIFT
        if left.has_missing or right.has_missing:
            bits |= layout.SAW_MISSING | right.has_missing
        else:
            bits |= bool(right.weight >= left.weight)
        if not test.is_nominal:
            threshold, margin = (
                midway(float(left.known[-1]), float(right.known[0])) if len(right.known) else (np.inf, 0)
            )
            self._margins.append(margin)
        elif left.known.max(initial=0) < layout.MASK_CODES:
            threshold, bits = float(np.sum(2.0 ** left.known.astype(int))), bits | layout.CATEGORY_MASK
        else:
            threshold, bits = len(self._categories), bits | layout.CATEGORY_LIST
            self._categories += [len(left.known), *map(int, left.known)]
        self._nodes.append((threshold, first_child - len(self._nodes), bits))

    def finish(self) -> TreeArrays:
        counts, weights, losses = np.array(self._leaves).T.copy()
        return TreeArrays(
            np.array(self._nodes, layout.NODE),
            np.array(self._cells, layout.CELL),
            np.array(self._categories, np.int32),
            np.empty(0),
            narrowed(counts),
            narrowed(weights),
            losses if self._is_regression else np.empty(0),
            np.array(self._margins, np.int16),
        )


def graft(top: TreeArrays, subtrees: Mapping[int, TreeArrays]) -> TreeArrays:
    """Put binary trees with no tables in the places of some leaves."""
    parts = [top, *subtrees.values()]
    sizes = np.array([len(part.nodes) for part in parts])
    joined = TreeArrays(*map(np.concatenate, zip(*parts, strict=True)))
    nodes, kinds = joined.nodes, joined.nodes["test"] & layout.KIND
    for name, kind, field, sign in (
        ("cells", layout.MANY_CELLS, "child", -1),
        ("categories", layout.CATEGORY_LIST, "threshold", 1),
    ):
        lengths = np.array([len(getattr(part, name)) for part in parts])
        nodes[field][kinds == kind] += sign * (lengths.cumsum() - lengths).repeat(sizes)[kinds == kind]

    roots, order = sizes.cumsum()[:-1], np.arange(len(nodes))
    order[list(subtrees)] = roots
    order = np.delete(order, roots)
    indices, inner = np.arange(len(nodes)), np.flatnonzero(nodes["child"] > 0)
    indices[order] = np.arange(len(order))
    nodes["child"][inner] = indices[inner + nodes["child"][inner]] - indices[inner]

    def moved(values: NDArray[Any], has_one: NDArray[np.bool_]) -> NDArray[Any]:
        return values[(np.cumsum(has_one) - 1)[order[has_one[order]]]] if len(values) else values

    by_leaf = {
        name: moved(getattr(joined, name), nodes["child"] <= 0) for name in ("leaf_rows", "leaf_weights", "leaf_losses")
    }
    return joined._replace(nodes=nodes.take(order), margins=moved(joined.margins, kinds == layout.THRESHOLD), **by_leaf)
