"""Every split equals the best that brute force finds, from two rows to nodes of hundreds of buckets."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.brute_force import assert_every_split_is_best
from support.tables import make_columns, make_target, make_tree, make_weights

from sapwood import RandomForestClassifier, RandomForestRegressor

TASKS = [("gini", 2), ("gini", 5), ("gini", 60), ("entropy", 2), ("entropy", 5), ("entropy", 60), ("squared_error", 0)]


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
@pytest.mark.parametrize(("weights", "blanks"), [(None, 0), ("whole", 0.3), ("fractional", 0), ("fractional", 0.6)])
@pytest.mark.parametrize(("n_rows", "max_depth", "signal"), [(300, None, 1), (6000, 4, 1), (6000, 4, 0)])
def test_ordered_columns(criterion, n_classes, weights, blanks, n_rows, max_depth, signal):
    random = np.random.default_rng([n_classes, n_rows, signal])
    X = make_columns(random, n_rows, blanks)
    y, weights = make_target(random, X, n_classes, signal=signal), make_weights(random, n_rows, weights)
    tree = make_tree(criterion, max_depth=max_depth).fit(X, y, weights)
    assert assert_every_split_is_best(tree, X, y, weights) >= 4


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("min_rows", [1, 15])
def test_nominal_columns_of_up_to_twelve_categories(criterion, n_classes, n_outputs, min_rows):
    random = np.random.default_rng([n_classes, n_outputs])
    X = np.column_stack([random.integers(0, count, 400) for count in (2, 3, 6, 11, 2)]).astype(float)
    X[:, 1:][random.random((400, 4)) < 0.1] = np.nan
    y, weights = make_target(random, np.sin(X * 5), n_classes, n_outputs), make_weights(random, 400, "fractional")
    tree = make_tree(criterion, max_depth=5, min_samples_leaf=min_rows, categorical_features=range(5)).fit(
        X, y, weights
    )
    assert assert_every_split_is_best(tree, X, y, weights, nominal=range(5), min_rows=min_rows) >= 4


@pytest.mark.parametrize(("criterion", "n_classes"), [("gini", 2), ("entropy", 2), ("squared_error", 0)])
def test_the_order_of_means_finds_the_best_subset_of_more_categories(criterion, n_classes):
    random = np.random.default_rng(3)
    X = random.integers(0, 15, (900, 2)).astype(float)
    y = make_target(random, np.sin(X * 5), n_classes)
    tree = make_tree(criterion, max_depth=3, categorical_features=[0, 1]).fit(X, y)
    assert assert_every_split_is_best(tree, X, y, nominal=[0, 1]) >= 4


@pytest.mark.parametrize("forest", [RandomForestClassifier, RandomForestRegressor])
def test_the_trees_of_a_forest_are_exact_on_their_draws(forest):
    random = np.random.default_rng(0)
    X = make_columns(random, 2000, 0.2)
    y = make_target(random, X, 3)
    model = forest(3, max_features=None, max_depth=5, random_state=0).fit(X, y)
    for tree, drawn in zip(model.estimators_, model.estimators_samples_, strict=True):
        assert assert_every_split_is_best(tree, X, y, np.bincount(drawn, minlength=2000).astype(float)) >= 5


@settings(max_examples=250, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    task=st.sampled_from(TASKS),
    n_rows=st.sampled_from([2, 5, 17, 40, 90, 200, 700, 2500]),
    n_outputs=st.sampled_from([1, 1, 2, 4]),
    columns=st.lists(st.integers(0, 9), min_size=1, max_size=4),
    blanks=st.sampled_from([0, 0.2, 1]),
    weights=st.sampled_from([None, "whole", "fractional"]),
    signal=st.sampled_from([0, 0.3, 3]),
    min_rows=st.sampled_from([1, 1, 2, 7, 50]),
    min_share=st.sampled_from([0, 0, 0.01003, 0.1003]),
)
def test_any_mixture_of_settings(seed, task, n_rows, n_outputs, columns, blanks, weights, signal, min_rows, min_share):
    random = np.random.default_rng(seed)
    X = make_columns(random, n_rows, blanks)[:, columns]
    y, weights = make_target(random, X, task[1], n_outputs, signal), make_weights(random, n_rows, weights)
    min_rows = min(min_rows, n_rows if weights is None else np.count_nonzero(weights))
    tree = make_tree(task[0], max_depth=4, min_samples_leaf=min_rows, min_weight_fraction_leaf=min_share)
    min_weight = min_share * (n_rows if weights is None else weights.sum())
    assert_every_split_is_best(tree.fit(X, y, weights), X, y, weights, min_rows=min_rows, min_weight=min_weight)
