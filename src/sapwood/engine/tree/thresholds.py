"""Where a threshold lies between two values."""

import numpy as np

from sapwood.engine.compiler.jit import inline, kernel
from sapwood.engine.compiler.simd import reinterpret, where
from sapwood.engine.inputs.matrix import Matrix, value_at


@inline
def threshold_of(low: float, high: float, share: float) -> tuple[float, float]:
    """The threshold that lies `share` of the way between two values, and its margin."""
    middle = low * (1 - share) + high * share
    middle = where((low <= middle) & (middle < high), middle, low)
    return middle, where(middle > low, min(middle - low, high - middle), 0.0)


@kernel
def midway(low: float, high: float) -> tuple[float, int]:
    """The threshold between two values, and the exponent of its margin."""
    middle, margin = threshold_of(low, high, 0.5)
    return middle, reinterpret(margin) >> 52


@inline
def threshold_between(matrix: Matrix, column: int, below: int, above: int, share: float) -> tuple[float, int]:
    """The same between two rows' values, with the exponent of the margin."""
    high = value_at(matrix, above, column)
    middle, margin = threshold_of(value_at(matrix, below, column), high, share)
    return where(high == high, middle, np.inf), reinterpret(margin) >> 52  # inf: only missing values go right
