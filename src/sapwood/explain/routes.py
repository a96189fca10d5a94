"""Which branches a node sends encoded rows down. Every text and picture routes its rows here."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.model.condition import Condition
from sapwood.model.view import Node

Values = NDArray[np.float64]


def values_of(condition: Condition, matrix: NDArray[Any], rows: Any = slice(None)) -> Values:
    """What a condition looks at in these rows."""
    if not condition.terms:
        return matrix[rows, condition.index].astype(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        return reduce(np.add, (matrix[rows, index].astype(np.float64) * weight for index, _, weight in condition.terms))


def takes(condition: Condition, values: Values) -> NDArray[np.bool_]:
    """Which of the `values_of` values meet the condition."""
    is_missing = np.isnan(values)
    meets = ~is_missing if condition.codes is None else np.isin(values, list(condition.codes))
    if condition.low is not None:
        meets &= values > condition.low
    if condition.high is not None:
        meets &= values <= condition.high
    return meets | (is_missing & condition.missing)


def branches(node: Node) -> list[tuple[Node, Condition]]:
    """The node's children, each with the condition that leads to it."""
    return [(child, child.condition) for child in node.children if child.condition]


def send_down(
    node: Node, matrix: NDArray[Any], rows: Any, divides_rows: bool
) -> Iterator[tuple[Node, Condition, Values]]:
    """Each branch that some of these rows take, with the share of each row that goes down it."""
    below = branches(node)
    values = values_of(below[0][1], matrix, rows) if below else np.empty(0)
    for child, condition in below:
        shares = takes(condition, values).astype(np.float64)
        if divides_rows:
            shares[np.isnan(values)] = child.weight / node.weight
        if shares.any():
            yield child, condition, shares
