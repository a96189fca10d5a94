"""A search passes over a bin only if its bound cannot win, so no cut inside a bin may gain more than the bound."""

import numpy as np
import pytest
from scipy.special import xlogy

from sapwood.engine import CRITERIA, TIE, Limits
from sapwood.engine.binned.search import SummedNode
from sapwood.engine.binned.sums import ABSOLUTE, AMOUNTS, COUNT, SQUARES, WEIGHT

N_BINS = 19


def gains_of_all_cuts(amounts, weights, criterion):
    """After each row but the last, from the definition."""

    def score(sums, weight):
        return (
            xlogy(sums, sums / weight[:, None]).sum(axis=1)
            if criterion == "entropy"
            else (sums**2).sum(axis=1) / weight
        )

    left, right = (score(amounts[::way].cumsum(axis=0), weights[::way].cumsum()) for way in (1, -1))
    return left[:-1] + right[-2::-1] - left[-1]


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
@pytest.mark.parametrize("seed", range(40))
def test_no_cut_inside_a_bin_gains_more_than_its_bound(criterion, seed):
    random = np.random.default_rng(seed)
    bins = np.repeat(np.arange(N_BINS), random.integers(1, 30, N_BINS))
    weights = random.lognormal(sigma=seed % 3, size=len(bins))
    signal = np.sin(np.arange(len(bins)) / random.uniform(2, 60)) * (seed % 5) + random.standard_t(3, len(bins))
    if criterion == "squared_error":
        amounts = (weights * (signal - np.average(signal, weights=weights)))[:, None]
    else:
        amounts = weights[:, None] * np.eye(3)[np.digitize(signal, [-0.5, 1])]
    n_slots, squares = amounts.shape[1], amounts[:, 0] ** 2 / weights
    by_row = np.zeros((AMOUNTS + 3, len(bins)))
    by_row[[WEIGHT, COUNT, ABSOLUTE, SQUARES]] = weights, np.ones(len(bins)), abs(amounts[:, 0]), squares
    by_row[AMOUNTS : AMOUNTS + n_slots] = amounts.T  # classes take the places of a regression's two further sums
    inside = np.array([np.bincount(bins, row) for row in by_row])
    node = SummedNode(inside.sum(axis=1), Limits(CRITERIA[criterion], 1), weights.sum())
    after, bounds, _ = node.score(inside.T, np.zeros(len(inside)))

    gains, is_inside = gains_of_all_cuts(amounts, weights, criterion), bins[1:] == bins[:-1]
    assert after[:-1] == pytest.approx(gains[~is_inside], abs=node.tolerance)
    assert (gains[is_inside] <= bounds[bins[1:][is_inside]] + node.tolerance).all()
    assert np.median(bounds) < node.tolerance / TIE  # the node's loss, or the bounds would pass over nothing
