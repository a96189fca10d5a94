"""Draw random numbers that depend on a seed and an index alone, never on earlier draws or on the thread."""

import numpy as np
from numpy import int64, uint64
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.structs import Ints, Struct, size

# These are SplitMix64's published increment and multipliers.
_STEP = uint64(0x9E3779B97F4A7C15)
_FIRST = uint64(0xBF58476D1CE4E5B9)
_SECOND = uint64(0x94D049BB133111EB)


@inline
def derive(seed: int, index: int) -> int:
    """Return output number `index` of SplitMix64 (Steele, Lea and Flood, 2014), started at `seed`."""
    z = uint64(seed) + uint64(index + 1) * _STEP
    z = (z ^ (z >> uint64(30))) * _FIRST
    z = (z ^ (z >> uint64(27))) * _SECOND
    return int64(z ^ (z >> uint64(31)))  # type: ignore[return-value]


@inline
def draw_share(seed: int, index: int) -> float:
    """Draw a number uniformly from 0 to just below 1."""
    return (derive(seed, index) & (2**53 - 1)) * 2.0**-53


@inline
def draw(seed: int, index: int, count: int) -> int:
    """Draw a whole number uniformly from 0 to `count` − 1."""
    return int(draw_share(seed, index) * count)


@inline
def draw_bootstrap(counts: Ints, n_rows: int, seed: int, draws: int) -> None:
    """Write into `counts` how often each row comes up in `draws` draws with replacement."""
    for row in range(n_rows):
        counts[row] = 0
    for i in range(draws):
        counts[draw(~seed, i, n_rows)] += 1  # not the stream that the tree's root draws its columns from


class _Sample(Struct):
    """This struct carries each row's count of draws out of `_fill_sample`."""

    counts: Ints


@kernel
def _fill_sample(sample: _Sample, seed: int, draws: int) -> None:
    """Run `draw_bootstrap` for a caller in Python."""
    draw_bootstrap(sample.counts, size(sample.counts), seed, draws)


def draw_rows(seed: int, n_rows: int, draws: int) -> NDArray[np.float64]:
    """Return how often each row comes up in `draws` draws with replacement, as it does for a tree with this seed."""
    sample = _Sample(counts=np.empty(n_rows, np.int32))
    _fill_sample(sample, seed, draws)
    return sample.counts.astype(np.float64)
