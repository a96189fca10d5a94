"""A forest's tree can tell again which rows it drew, from its seed and the bootstrap that it keeps."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.engine import Weights, draw_rows
from sapwood.runtime.numerics import safe_scale


class Design(NamedTuple):
    """This says what a bootstrap draws from, and how."""

    n_rows: int
    weights: NDArray[np.float64] | None
    units: NDArray[np.int64] | None  # a number for each row that has a weight; rows of one number go together
    draws: int
    by_weight: bool = False  # the forests of format 1 drew rows in proportion to their weights


class Bootstrap:
    """Draws units evenly, so that each is left out as often, and multiplies by the weights. No weight is no row."""

    def __init__(self, design: Design) -> None:
        self.design, weights = design, design.weights
        self._rows = None if weights is None or weights.all() else np.flatnonzero(weights)
        n_weighted = design.n_rows if self._rows is None else len(self._rows)
        self.n_units = n_weighted if design.units is None else int(design.units.max()) + 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Bootstrap, (self.design,)

    @cached_property
    def _chances(self) -> NDArray[np.float64] | None:
        """None for even draws that are few enough to make one by one."""
        weights = self.design.weights
        positive = weights[weights > 0] if weights is not None and self.design.by_weight else np.ones(1)
        if positive.min() == positive.max() and self.design.draws <= 4 * self.n_units:
            return None
        relative = np.broadcast_to(positive / positive.max(), self.n_units)
        return relative / relative.sum()

    @cached_property
    def _scaled(self) -> NDArray[np.float64] | None:
        return None if (weights := self.design.weights) is None else weights / safe_scale(weights)

    def counts(self, seed: int) -> NDArray[np.float64]:
        """How often each row is drawn."""
        design = self.design
        if self._chances is None:
            counts = draw_rows(seed, self.n_units, design.draws)
        else:
            counts = np.random.default_rng(seed).multinomial(design.draws, self._chances).astype(np.float64)
        counts = counts if design.units is None else counts.take(design.units)
        return counts if self._rows is None else np.bincount(self._rows, counts, design.n_rows).astype(np.float64)

    def weights(self, seed: int) -> NDArray[np.float64]:
        return self.counts(seed) if self._scaled is None else self.counts(seed) * self._scaled

    def for_engine(self, seed: int) -> Weights:
        """As `weights`; or if the rows are plain, the number of draws, which the engine makes faster."""
        is_plain = self.design.weights is None and self.design.units is None and self._chances is None
        return self.design.draws if is_plain else self.weights(seed)


class Draws(NamedTuple):
    """What a tree grew on. With its seed, the bootstrap gives its rows; with none, it had them all."""

    n_rows: int
    bootstrap: Bootstrap | None
    digest: int  # of the targets, in their order

    def counts(self, seed: int) -> NDArray[np.float64]:
        return self.bootstrap.counts(seed) if self.bootstrap else np.ones(self.n_rows)

    def has_units_of(self, other: Draws) -> bool:
        """Whether both keep the same rows together, and give them the same weights."""
        if not (self.bootstrap and other.bootstrap):
            return True
        one, two = self.bootstrap.design, other.bootstrap.design
        return all(map(np.array_equal, one[:3], two[:3], strict=True))  # type: ignore[arg-type]
