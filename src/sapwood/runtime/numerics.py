"""Keep sums and products of extreme numbers within float64."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def safe_scale(values: NDArray[np.float64]) -> float:
    """Return a power of two to divide by, so that products of a few values stay in range. It is usually 1."""
    exponent = math.frexp(max(values.max(), -values.min()))[1]
    return 1.0 if abs(exponent) < 100 else math.ldexp(1.0, exponent - 1)


def in_range(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Scale weights so that their products stay in range."""
    return weights / safe_scale(weights)


def whole_if_so(weights: NDArray[np.float64]) -> NDArray[Any]:
    """Return sums of weights as integers, if they are all whole but for rounding."""
    is_whole = np.allclose(weights, weights.round(), rtol=1e-12, atol=0) and (weights < 2**53).all()
    return weights.round().astype(np.int64) if is_whole else weights
