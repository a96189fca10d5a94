"""The weights that each tree grows on."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.engine import Weights, draw_rows
from sapwood.learn.dataset import Dataset, balancing_factors
from sapwood.learn.units import Units, find_units
from sapwood.runtime.numerics import safe_scale

MAX_DRAWS = 2**62


def count_draws(max_samples: float | None, n_rows: int, n_units: int) -> int:
    """How many units a tree draws, to get the rows or the share of them that `max_samples` asks for."""
    if max_samples is None:
        return n_units
    is_count = isinstance(max_samples, int | np.integer)
    draws = int(max_samples) * n_units // n_rows if is_count else min(float(max_samples) * n_units, MAX_DRAWS + 1)
    if draws > MAX_DRAWS:
        raise ValueError(f"max_samples asks for more than {MAX_DRAWS:.0e} draws. Lower it.")
    return max(int(draws), 1)


class Design(NamedTuple):
    """What a bootstrap draws from, and how."""

    n_rows: int
    weights: NDArray[np.float64] | None
    units: Units | None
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

    @classmethod
    def of(cls, training: Dataset, max_samples: float | None) -> "Bootstrap":
        units, n_rows = find_units(training), training.n_weighted_rows
        draws = count_draws(max_samples, n_rows, n_rows if units is None else int(units.max()) + 1)
        return cls(Design(len(training.matrix), training.weights, units, draws))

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
        """As `weights`; or if the rows are plain, the number of draws, which the grower makes faster."""
        is_plain = self.design.weights is None and self.design.units is None and self._chances is None
        return self.design.draws if is_plain else self.weights(seed)


def factors_within(training: Dataset, bootstrap: Bootstrap, seed: int) -> NDArray[np.float64]:
    """The class weights that balance one tree's draw."""
    return balancing_factors(training.targets, training.outputs, bootstrap.weights(seed))


def weigher(training: Dataset, bootstrap: Bootstrap | None, balance_each: bool) -> Callable[[int], Weights]:
    def weigh_rows(seed: int) -> Weights:
        if bootstrap is None:
            return training.row_weights
        if not balance_each:
            return bootstrap.for_engine(seed)
        return bootstrap.weights(seed) * factors_within(training, bootstrap, seed)[training.targets].prod(axis=1)

    return weigh_rows
