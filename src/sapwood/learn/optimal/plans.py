"""Turn a tree into cuts in orderings, and back."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.data.schema import Kind
from sapwood.engine import Plan
from sapwood.learn.optimal.orderings import Ordering, Values
from sapwood.model.building import Builder, Side, Test
from sapwood.model.tree import Tree
from sapwood.model.view import Node
from sapwood.runtime.numerics import safe_scale

Rows = NDArray[np.int64]


class Sample(NamedTuple):
    """The training rows that have a weight."""

    columns: list[Values]
    orderings: list[Ordering]
    targets: NDArray[Any]
    weights: NDArray[np.float64]

    def keys(self, ordering: int, rows: Any) -> NDArray[Any]:
        column, keys = self.orderings[ordering]
        return keys[self.columns[column].codes[rows]]


def plan_of(node: Node, sample: Sample, leaves: NDArray[np.int64], rows: Rows) -> Plan:
    """`leaves` has the number of each row's leaf."""
    if node.is_leaf:
        return Plan()
    children = node.children
    goes_right, condition = leaves[rows] >= children[1].id, children[1].condition
    for index, ordering in enumerate(sample.orderings):
        if condition and ordering.column == condition.index:
            keys = sample.keys(index, rows)
            for is_upper, order in (goes_right, children), (~goes_right, children[::-1]):
                if (key := keys[~is_upper].max()) < keys[is_upper].min():
                    parts = zip(order, (rows[~is_upper], rows[is_upper]), strict=True)
                    return Plan(index, int(key), tuple(plan_of(child, sample, leaves, own) for child, own in parts))
    raise AssertionError("The orderings include every test of the greedy tree.")


def _add_leaf(builder: Builder, targets: NDArray[Any], weights: NDArray[np.float64]) -> None:
    if targets.dtype.kind != "f":
        builder.add_class_leaf(len(targets), np.bincount(targets, weights).astype(np.float64))
        return
    unit, shares = safe_scale(targets), weights / weights.sum()
    gaps = targets / unit - targets[0] / unit
    offset = (shares * gaps).sum()  # not `@`: BLAS rounds differently for each processor and number of threads
    with np.errstate(over="ignore"):
        loss = (weights * (gaps - offset) ** 2).sum() * unit * unit
    builder.add_number_leaf(len(targets), weights.sum(), (targets[0] / unit + offset) * unit, loss)


def _side(sample: Sample, column: int, rows: Rows) -> Side:
    distinct, codes = sample.columns[column]
    values = distinct[np.unique(codes[rows])]
    return Side(values[values == values], bool(np.isnan(values[-1])), float(sample.weights[rows].sum()))


def tree_of(plan: Plan, sample: Sample, like: Tree) -> Tree:
    builder = Builder(like.task.classes is None)
    queue: list[tuple[Any, Rows]] = [(plan, np.arange(len(sample.weights)))]
    for part, rows in queue:
        if not part.children:
            _add_leaf(builder, sample.targets[rows], sample.weights[rows])
            continue
        column = sample.orderings[part.ordering].column
        goes_right = sample.keys(part.ordering, rows) > part.key
        left, right = rows[~goes_right], rows[goes_right]
        is_nominal = like.schema.columns[column].kind is Kind.NOMINAL
        test = Test(column, is_nominal, _side(sample, column, left), _side(sample, column, right))
        builder.add_test(test, len(queue))
        children = list(zip(part.children, (left, right), strict=True))
        queue += reversed(children) if test.is_reversed else children
    return replace(like, arrays=builder.finish())
