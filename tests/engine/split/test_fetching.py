"""Every way of fetching a row's ranks gives the same keys, however far apart the columns lie."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sapwood import DecisionTreeRegressor


@pytest.mark.parametrize("n_useful", [2, 4, 7])
@pytest.mark.parametrize("gap", [0, 1, 2, 3, 5, 8, 12, 20, 40])
def test_constant_columns_between_the_others_change_no_split(n_useful, gap):
    random = np.random.default_rng(gap)
    X = np.column_stack([random.integers(size, size=700) for size in [300, 5, 2, 10**6, 250, 40, 600][:n_useful]])
    y, spread = random.normal(size=700), np.zeros((700, n_useful * (gap + 1)))
    spread[:, :: gap + 1] = X
    close, apart = (DecisionTreeRegressor().fit(table, y).tree_ for table in (X, spread))
    assert_array_equal(apart.threshold, close.threshold)
    assert_array_equal(apart.feature[apart.feature >= 0], close.feature[close.feature >= 0] * (gap + 1))
