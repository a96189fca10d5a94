"""How far a table's rows and weights overstate its evidence, for tests of significance."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sapwood.learn.dataset import Dataset
from sapwood.learn.units import Units, find_units, has_counts
from sapwood.runtime.numerics import safe_scale

Numbers = NDArray[np.float64]


def design_effect(training: Dataset) -> float:
    """The count that is worth one independent row, as in Rao and Scott's correction of the chi-square test.

    It is the variance of the targets' total if each unit is one observation, over that if each count is one.
    """
    units, kept = find_units(training), training.row_weights > 0
    if units is None and (training.sample_weights is None or has_counts(training)):
        return 1.0
    weights = np.ones(kept.sum()) if training.sample_weights is None else training.sample_weights[kept]
    relative, alone = weights / weights.max(), np.arange(len(weights))
    by_units = _sum_of_squares(training, kept, relative, relative, alone if units is None else units)
    by_counts = _sum_of_squares(training, kept, relative, np.sqrt(relative), alone)
    heaviest = max(weights.max(), 1 / relative.mean())  # as a count: weights that average under 1 are scaled up
    return max(float(heaviest * (by_units / by_counts)), 1.0) if by_counts > 0 else 1.0


def _sum_of_squares(
    training: Dataset, kept: NDArray[np.bool_], weights: Numbers, factors: Numbers, units: Units
) -> float:
    """Add up each unit's residuals times `factors`, and sum the squares. A class is a target of 0 or 1."""
    targets = training.targets[kept]
    if training.task.classes is None:
        targets = targets / safe_scale(targets)
        residuals = targets - np.average(targets, axis=0, weights=weights)
        return float(sum(np.square(np.bincount(units, factors * each)).sum() for each in residuals.T))
    count, totals = targets.shape[1], np.bincount(units, factors)
    shares = np.bincount(targets.ravel(), weights.repeat(count)) / weights.sum()
    sums = sparse.csr_array((factors.repeat(count), (units.repeat(count), targets.ravel())))
    return float(sums.data @ sums.data - 2 * totals @ (sums @ shares) + (shares @ shares) * (totals @ totals))
