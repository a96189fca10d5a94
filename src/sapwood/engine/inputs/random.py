"""Random numbers that depend on a seed alone, never on what was drawn before or by which thread."""

import numpy as np
from numpy import int64, uint64
from numpy.typing import NDArray

from sapwood.engine.compiler.jit import inline, kernel
from sapwood.engine.compiler.structs import Ints, Struct, size

_STEP = uint64(0x9E3779B97F4A7C15)
_FIRST = uint64(0xBF58476D1CE4E5B9)
_SECOND = uint64(0x94D049BB133111EB)


@inline
def derive(seed: int, index: int) -> int:
    """Output number `index` of the SplitMix64 generator started at `seed`."""
    z = uint64(seed) + uint64(index + 1) * _STEP
    z = (z ^ (z >> uint64(30))) * _FIRST
    z = (z ^ (z >> uint64(27))) * _SECOND
    return int64(z ^ (z >> uint64(31)))  # type: ignore[return-value]


@inline
def draw_share(seed: int, index: int) -> float:
    """A number from 0 to just below 1."""
    return (derive(seed, index) & (2**53 - 1)) * 2.0**-53


@inline
def draw(seed: int, index: int, count: int) -> int:
    """A whole number from 0 to `count` − 1."""
    return int(draw_share(seed, index) * count)


@inline
def draw_bootstrap(counts: Ints, n_rows: int, seed: int, draws: int) -> None:
    for row in range(n_rows):
        counts[row] = 0
    for i in range(draws):
        counts[draw(~seed, i, n_rows)] += 1  # not the stream that the tree's root draws its columns from


class _Sample(Struct):
    counts: Ints


@kernel
def _fill_sample(sample: _Sample, seed: int, draws: int) -> None:
    draw_bootstrap(sample.counts, size(sample.counts), seed, draws)


def draw_rows(seed: int, n_rows: int, draws: int) -> NDArray[np.float64]:
    """How often each row comes up in `draws` draws with replacement."""
    sample = _Sample(counts=np.empty(n_rows, np.int32))
    _fill_sample(sample, seed, draws)
    return sample.counts.astype(np.float64)
