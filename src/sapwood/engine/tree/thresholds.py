"""Put a threshold between two values. Its *margin* is its distance from the nearer of them."""

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.simd import reinterpret, where
from sapwood.engine.compiler.structs import Struct
from sapwood.engine.inputs.matrix import Matrix, value_at


@inline
def threshold_of(low: float, high: float, share: float) -> tuple[float, float]:
    """Return the threshold that lies `share` of the way from `low` to `high`, and its margin.

    If rounding would put it outside them or on `high`, it is `low`, so that the two still part.
    """
    middle = low * (1 - share) + high * share
    middle = where((low <= middle) & (middle < high), middle, low)
    return middle, where(middle > low, min(middle - low, high - middle), 0.0)


class _Threshold(Struct):
    """This struct takes back the result of `_halve`."""

    value: float
    exponent: int


@kernel
def _halve(found: _Threshold, low: float, high: float) -> None:
    """Write the threshold halfway between two values."""
    found.value, margin = threshold_of(low, high, 0.5)
    found.exponent = reinterpret(margin) >> 52


def midway(low: float, high: float) -> tuple[float, int]:
    """Return the threshold halfway between two values, and the biased exponent of its margin."""
    _halve(found := _Threshold(), low, high)
    return found.value, found.exponent


@inline
def threshold_between(matrix: Matrix, column: int, below: int, above: int, share: float) -> tuple[float, int]:
    """Return the threshold between two rows' values in a column, and the biased exponent of its margin."""
    high = value_at(matrix, above, column)
    middle, margin = threshold_of(value_at(matrix, below, column), high, share)
    return where(high == high, middle, np.inf), reinterpret(margin) >> 52  # inf: only missing values go right
