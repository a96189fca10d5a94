"""The family of tests that a tree is optimal among, as cuts in orderings of the rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.data.schema import Kind
from sapwood.model.view import Node

MOST_CATEGORIES = 8  # of which every subset is tried; missing counts as one
_MOST_CLASSES = 8  # that each order a column with more


class Values(NamedTuple):
    """A column's distinct values in order, then NaN if it has blanks; and each row's place among them."""

    distinct: NDArray[Any]
    codes: NDArray[Any]


class Ordering(NamedTuple):
    column: int
    keys: NDArray[Any]  # of each distinct value


def read_values(column: NDArray[Any]) -> Values:
    return Values(*np.unique(column, return_inverse=True))


def _chains(count: int) -> Iterator[list[int]]:
    """Orders of some items, as few as can be, such that every subset starts one or is the rest of one that does.

    They are de Bruijn's symmetric chains through the subsets of all items but the last.
    """
    chains: list[tuple[list[int], list[int]]] = [([], [])]  # each is its smallest subset, and what is added in turn
    for item in range(count - 1):
        longer = [(base, [*added, item]) for base, added in chains]
        chains = longer + [([*base, item], added[:-1]) for base, added in chains if added]
    for base, added in chains:
        keys = dict.fromkeys(base, 0) | {item: key for key, item in enumerate(added, 1)}
        yield [keys.get(item, len(added) + 1) for item in range(count)]


def _by_target(values: Values, targets: NDArray[Any], weights: NDArray[np.float64]) -> Iterator[NDArray[Any]]:
    """The categories by their mean target, or by their share of each of the heaviest classes."""
    responses = [targets]
    if targets.dtype.kind != "f":
        classes = np.argsort(-np.bincount(targets, weights), kind="stable")
        responses = [targets == label for label in classes[: _MOST_CLASSES if len(classes) > 2 else 1]]
    for response in responses:
        means = np.bincount(values.codes, weights * response) / np.bincount(values.codes, weights)
        yield np.argsort(np.argsort(means, kind="stable"))


def list_orderings(
    kinds: list[Kind], columns: list[Values], targets: NDArray[Any], weights: NDArray[np.float64], greedy: Node
) -> list[Ordering]:
    orderings, has_many = list[Ordering](), set[int]()
    for index, (kind, values) in enumerate(zip(kinds, columns, strict=True)):
        count, found = len(values.distinct), list[Any]()
        if kind is Kind.NOMINAL and count > MOST_CATEGORIES:
            found = list(_by_target(values, targets, weights))
            has_many.add(index)
        elif kind is Kind.NOMINAL and count > 1:
            found = list(_chains(count))
        elif count > 1:
            found = [np.arange(count)]
            if np.isnan(values.distinct[-1]) and count > 2:
                found.append(np.roll(found[0], -1))  # blanks first
        orderings += [Ordering(index, np.asarray(keys, np.int32)) for keys in found]
    for node in greedy.walk():
        if not node.is_leaf and (condition := node.children[1].condition) and condition.index in has_many:
            distinct = columns[condition.index].distinct
            goes_right = np.where(np.isnan(distinct), condition.missing, np.isin(distinct, list(condition.codes or ())))
            orderings.append(Ordering(condition.index, goes_right.astype(np.int32)))
    return orderings
