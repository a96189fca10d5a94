"""The weights that each tree grows on."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.grower import Weights
from sapwood.engine.seeds import draw_rows
from sapwood.growing.training import Training, balancing_factors

_MAX_DRAWS = 2**62


def count_draws(max_samples: float | None, n_rows: int, weight: float) -> int:
    """For rows that all have a weight, with this total. Weights that average under 1 are shares, not counts."""
    if max_samples is None or isinstance(max_samples, int | np.integer):
        draws = int(max_samples or n_rows)
    else:
        draws = max(int(min(float(max_samples) * max(weight, n_rows), _MAX_DRAWS + 1)), 1)
    if draws > _MAX_DRAWS:
        raise ValueError(f"max_samples asks for more than {_MAX_DRAWS:.0e} draws. Lower it, or scale the weights down.")
    return draws


class Bootstrap:
    """Draws rows in proportion to their weights. A row with no weight is as if absent: the same others are drawn."""

    def __init__(self, n_rows: int, weights: NDArray[np.float64] | None, max_samples: float | None) -> None:
        self.n_rows, self.weights = n_rows, weights
        self._rows = None if weights is None or weights.all() else np.flatnonzero(weights)
        positive = np.ones(1) if weights is None else weights[weights > 0]
        self._n_candidates = n_rows if weights is None else len(positive)
        self.draws = count_draws(max_samples, self._n_candidates, n_rows if weights is None else float(positive.sum()))
        self._chances = None
        if positive.min() < positive.max() or self.draws > 4 * self._n_candidates:
            relative = np.broadcast_to(positive / positive.max(), self._n_candidates)
            self._chances = relative / relative.sum()

    @property
    def is_even(self) -> bool:
        return self._chances is None and self._rows is None

    def has_weight(self) -> NDArray[np.bool_]:
        return np.ones(self.n_rows, bool) if self._rows is None else np.bincount(self._rows, minlength=self.n_rows) > 0

    def counts(self, seed: int) -> NDArray[np.float64]:
        """How often each row is drawn."""
        if self._chances is None:
            counts = draw_rows(seed, self._n_candidates, self.draws)
        else:
            counts = np.random.default_rng(seed).multinomial(self.draws, self._chances).astype(np.float64)
        if self._rows is None:
            return counts
        return np.bincount(self._rows, counts, self.n_rows).astype(np.float64, copy=False)


def weigher(training: Training, bootstrap: Bootstrap | None, balance_each: bool) -> Callable[[int], Weights]:
    def weigh_rows(seed: int) -> Weights:
        if bootstrap is None:
            return training.row_weights
        if not balance_each:
            return bootstrap.draws if bootstrap.is_even else bootstrap.counts(seed)
        counts = bootstrap.counts(seed)
        return counts * balancing_factors(training.targets, training.outputs, counts)[training.targets].prod(axis=1)

    return weigh_rows
