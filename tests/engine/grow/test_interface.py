"""`grow` and `candidates`, called as the rest of the package calls them."""

from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.brute_force import total_loss
from support.tables import make_columns, make_target

from sapwood import DecisionTreeClassifier, DecisionTreeRegressor
from sapwood.data.encode import learn_schema
from sapwood.engine import CRITERIA, GINI, SQUARED_ERROR, Limits, Stop, Targets, candidates, grow, rank_table


def rank(X):
    schema, matrix = learn_schema(X, None)
    return rank_table(matrix, schema, 1)


def targets_of(y, criterion):
    if criterion == "squared_error":
        return Targets.of_numbers(y[:, None].astype(float))
    return Targets.of_classes(y[:, None], np.zeros(y.max() + 1, np.int32))


def test_one_ranking_serves_many_targets():
    random = np.random.default_rng(0)
    X = make_columns(random, 3000, 0.2)
    ranks, weights = rank(X), np.ones(len(X))
    for n_classes in 0, 2, 0, 5:
        y, criterion = make_target(random, X, n_classes), "gini" if n_classes else "squared_error"
        tree = grow(ranks, targets_of(y, criterion), weights, Limits(CRITERIA[criterion], 10, max_depth=6), 0)
        fitted = (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)(max_depth=6).fit(X, y).tree_
        assert_array_equal(
            np.sort(tree.thresholds()[tree.inner_nodes()]), np.sort(fitted.threshold[fitted.feature >= 0])
        )


def test_ranks_and_limits_cannot_be_changed():
    for record, name in (rank(np.eye(2)), "matrix"), (Limits(GINI, 1), "max_depth"):
        with pytest.raises(FrozenInstanceError):
            setattr(record, name, None)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
@pytest.mark.parametrize("seed", range(4))
def test_each_candidate_is_its_columns_best_cut(criterion, seed):
    random = np.random.default_rng(seed)
    X = make_columns(random, 400, 0)
    y, in_node = make_target(random, X, 0 if criterion == "squared_error" else 3), random.random(400) < 0.4
    found = candidates(rank(X), targets_of(y, criterion), in_node * 1.0, Limits(CRITERIA[criterion], 3))
    X, y = X[in_node], y[in_node]
    for column, x in enumerate(X.T):
        cuts = np.unique(x)[:-1]
        left_over = [total_loss(y[x <= cut], criterion) + total_loss(y[x > cut], criterion) for cut in cuts]
        figures, stump = found.figures[column], found.stump(column)
        assert figures["has_test"] == (len(cuts) > 0) == (len(stump.nodes) == 3)
        if len(cuts):
            assert_allclose(figures["gain"], (total_loss(y, criterion) - min(left_over)) / len(y), atol=1e-12)
            assert stump.columns()[0] == column
            assert_allclose(left_over[np.count_nonzero(cuts <= stump.thresholds()[0]) - 1], min(left_over))


def test_each_stopping_rule_has_its_own_flag():
    free, node = Limits(SQUARED_ERROR, 1), (False, 3, 10, 10.0, 100.0, 1.0)
    assert not free.stops(*node)
    assert free.stops(True, *node[1:]) is Stop.PURE
    for name, passes, stops, flag in [
        ("max_depth", 4, 3, Stop.MAX_DEPTH),
        ("min_cases", 5, 5.1, Stop.MIN_CASES),
        ("min_rows_split", 10, 11, Stop.MIN_ROWS_SPLIT),
        ("min_rows_leaf", 5, 6, Stop.MIN_ROWS_LEAF),
        ("min_weight_share_leaf", 0.05, 0.051, Stop.MIN_WEIGHT_LEAF),
    ]:
        assert not replace(free, **{name: passes}).stops(*node)
        assert replace(free, **{name: stops}).stops(*node) is flag
