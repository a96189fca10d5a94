"""The weights that each tree grows on."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from sapwood.engine import Weights
from sapwood.learn.dataset import Dataset, balancing_factors
from sapwood.learn.units import find_units
from sapwood.model.draws import Bootstrap, Design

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


def plan_bootstrap(training: Dataset, max_samples: float | None) -> Bootstrap:
    """Return the bootstrap that draws a table's rows, or its groups or copies of rows together."""
    units, n_rows = find_units(training), training.n_weighted_rows
    draws = count_draws(max_samples, n_rows, n_rows if units is None else int(units.max()) + 1)
    return Bootstrap(Design(len(training.matrix), training.weights, units, draws))


def factors_within(training: Dataset, bootstrap: Bootstrap, seed: int) -> NDArray[np.float64]:
    """The class weights that balance one tree's draw."""
    return balancing_factors(training.targets, training.task, bootstrap.weights(seed))


def weigher(training: Dataset, bootstrap: Bootstrap | None, balance_each: bool) -> Callable[[int], Weights]:
    def weigh_rows(seed: int) -> Weights:
        if bootstrap is None:
            return training.row_weights
        if not balance_each:
            return bootstrap.for_engine(seed)
        return bootstrap.weights(seed) * factors_within(training, bootstrap, seed)[training.targets].prod(axis=1)

    return weigh_rows
