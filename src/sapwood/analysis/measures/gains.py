"""Measure the test at a node."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sapwood.engine import ENTROPY, impurities
from sapwood.explain.routes import Values
from sapwood.model.view import Node
from sapwood.runtime.numerics import whole_if_so

_ROUNDING = 1e-14  # of the impurity


@dataclass(frozen=True)
class Measured:
    """A test, by the node that it splits."""

    node: Node
    gain: float
    split_information: float

    @property
    def gain_ratio(self) -> float:
        return float(gain_ratios(self.gain, self.split_information))


def split_informations(shares: Values, kind: str) -> Values:
    """The divisor of the gain ratio, for each row of tests × the shares of their branches."""
    return impurities(shares, ENTROPY) if kind == "entropy" else np.full(len(shares), math.log2(shares.shape[1]))


def gain_ratios(gains: Any, divisors: Any) -> Values:
    """0 for a test that divides nothing."""
    return np.divide(gains, divisors, out=np.zeros(np.shape(gains)), where=np.greater(divisors, 0))


def as_counts(weights: Values) -> Any:
    """Nested lists, which hold integers if all the weights are whole."""
    return whole_if_so(weights).tolist()


def measure_node(node: Node, split_information: str) -> Measured:
    children = [child for child in node.children if child.weight]
    if not children:
        return Measured(node, 0.0, 0.0)
    shares, whole = np.array([child.weight for child in children]) / node.weight, node.impurity
    gain = whole - float(shares @ [child.impurity for child in children])
    divisor = float(split_informations(np.atleast_2d(shares), split_information)[0])
    return Measured(node, gain if gain > _ROUNDING * whole else 0.0, divisor)
