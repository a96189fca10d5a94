"""Absolute error, Poisson deviance, monotonic constraints and random cuts; and equality with scikit-learn."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn import tree as sklearn_tree
from support.tables import FOR_NUMBERS, make_columns, make_table, make_tree

import sapwood
from sapwood import DecisionTreeRegressor, ExtraTreeRegressor


def own_loss(y, weights, criterion):
    if criterion == "absolute_error":
        return np.mean([(weights @ abs(each[:, None] - each)).min() for each in y.T])
    means = np.average(y, axis=0, weights=weights)
    return (weights @ special.xlogy(y, y / means)).mean() if means.all() else np.inf


@pytest.mark.parametrize("criterion", ["absolute_error", "poisson"])
@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize(("spread", "blanks"), [(0, 0), (1, 0.3), (6, 0)])
def test_every_split_is_best(criterion, n_outputs, spread, blanks):
    random = np.random.default_rng(n_outputs)
    X, weights = make_columns(random, 150, blanks)[:, [0, 3, 5]], random.lognormal(0, spread, 150)
    y = random.poisson(np.exp(np.nan_to_num(X[:, :n_outputs]) / 3)).astype(float)
    model = DecisionTreeRegressor(criterion=criterion, max_depth=4).fit(X, y, weights)
    tree, visits = model.tree_, model.decision_path(X).toarray().T > 0

    def loss(rows):
        return own_loss(y[rows], weights[rows], criterion)

    assert tree.n_leaves > 3
    for node, rows in enumerate(visits):
        assert tree.impurity[node] * tree.weighted_n_node_samples[node] == pytest.approx(loss(rows), rel=1e-9, abs=1e-9)
        if tree.feature[node] >= 0:
            tests = [(x <= cut) | (np.isnan(x) & route) for x in X.T for cut in set(x[rows]) for route in (False, True)]
            best = min(loss(rows & t) + loss(rows & ~t) for t in tests if (rows & t).any() and (rows & ~t).any())
            made = loss(visits[tree.children_left[node]]) + loss(visits[tree.children_right[node]])
            assert made == pytest.approx(best, abs=1e-8 * loss(rows))


def test_medians_that_jump_far_between_heavy_rows():
    random = np.random.default_rng(0)
    x, y, weights = np.arange(1200.0), random.normal(size=1200), np.ones(1200)
    y[::3], weights[::3] = (-1) ** np.arange(400) * (9 + random.random(400)), 1e4
    model, theirs = (
        make_tree("absolute_error", each, max_depth=1).fit(x[:, None], y, weights) for each in (sapwood, sklearn_tree)
    )
    assert_allclose(model.tree_.impurity, theirs.tree_.impurity)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    criterion=st.sampled_from(["gini", "entropy", *FOR_NUMBERS]),
    n_outputs=st.sampled_from([1, 1, 2]),
    directions=st.sampled_from([None, None, [1, 0, 0], [-1, 1, 0]]),
    limits=st.fixed_dictionaries(
        {"min_samples_leaf": st.sampled_from([12, 30, 0.05])},  # smaller nodes have tied splits
        optional={
            "max_depth": st.integers(1, 5),
            "min_samples_split": st.sampled_from([40, 0.2]),
            "min_weight_fraction_leaf": st.just(0.07),
            "max_leaf_nodes": st.integers(2, 9),
            "min_impurity_decrease": st.just(0.003),
            "ccp_alpha": st.just(0.004),
        },
    ),
)
def test_a_tree_equals_scikit_learns(seed, criterion, n_outputs, directions, limits):
    random = np.random.default_rng(seed)
    X = np.column_stack([random.permutation(400) for _ in range(3)]).astype(np.float32) / 64
    y = np.exp(np.sin(X) @ random.normal(size=(3, n_outputs)) / 2 + random.normal(size=(400, n_outputs)))
    y, weights = (y if criterion in FOR_NUMBERS else y > 1).squeeze(), random.lognormal(0, 0.5, 400)
    limits = {"min_impurity_decrease": 1e-9, "monotonic_cst": directions if n_outputs == 1 else None, **limits}
    ours, theirs = (
        make_tree(criterion, module, random_state=0, **limits).fit(X, y, weights) for module in (sapwood, sklearn_tree)
    )
    assert ours.tree_.node_count == theirs.tree_.node_count
    for name in "value", "impurity", "threshold":
        found, expected = (np.sort(getattr(model.tree_, name), axis=None) for model in (ours, theirs))
        assert_allclose(found, expected, atol=1e-9)
    assert_allclose(ours.predict(X) * 1.0, theirs.predict(X) * 1.0, atol=1e-9)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


@pytest.mark.parametrize("kind", ["RandomForest", "ExtraTrees"])
@pytest.mark.parametrize("criterion", ["gini", "entropy", *FOR_NUMBERS])
def test_predictions_are_monotonic(kind, criterion):
    X, y = make_table(0, 500, 0.1, "squared_error")
    kind, y = (f"{kind}Regressor", np.exp(y / 2)) if criterion in FOR_NUMBERS else (f"{kind}Classifier", y > 0)
    model = getattr(sapwood, kind)(5, criterion=criterion, monotonic_cst=[-1, 0, 0, 0, 0], random_state=0).fit(X, y)
    predict = getattr(model, "predict_proba", model.predict)
    steps = np.diff([predict(X.assign(x=x)).reshape(500, -1)[:, -1] for x in np.linspace(-2, 2, 15)], axis=0)
    assert steps.max() <= 1e-15
    assert steps.min() < -0.01


@pytest.mark.parametrize("criterion", FOR_NUMBERS)
@pytest.mark.parametrize("step", [1, 100])
def test_a_random_cut_is_uniform_between_the_values(criterion, step):
    x, weights = np.linspace(0, 1, 1001)[:, None] ** 3, np.arange(1001) % step == 0
    trees = sapwood.ExtraTreesRegressor(600, criterion=criterion, max_depth=1, random_state=0).fit(
        x, x[:, 0] + 1, weights
    )
    assert stats.kstest([tree.tree_.threshold[0] for tree in trees], "uniform").pvalue > 0.01


@pytest.mark.parametrize("criterion", FOR_NUMBERS)
def test_an_extra_tree_fits_any_table_exactly(criterion):
    X, y = make_table(1, 400, 0.2, "squared_error")
    X, y = X.assign(row=np.r_[-np.inf, np.arange(397) * 1e-9, 1.7e308, np.inf]), np.exp(y)
    model = ExtraTreeRegressor(criterion=criterion, max_features=2, random_state=0).fit(X, y)
    assert_allclose(model.predict(X), y)
    assert_array_equal(model.decision_path(X).sum(axis=0).A1, model.tree_.n_node_samples)


@pytest.mark.parametrize("criterion", ["absolute_error", "poisson"])
@pytest.mark.parametrize("method", ["cv", "reduced_error", "chi2"])
def test_pruned_leaves_keep_their_medians_and_means(criterion, method):
    X, y = make_table(2, 600, 0.1, "squared_error")
    y, given = np.exp(y / 2), {"X_val": X[:200], "y_val": np.exp(y[:200] / 2)} if method == "reduced_error" else {}
    model = DecisionTreeRegressor(criterion=criterion, pruning=method).fit(X, y, **given)
    leaves, centre = model.apply(X), np.mean if criterion == "poisson" else np.median
    assert len(set(leaves)) > 2
    assert_allclose(model.predict(X), [centre(y[leaves == leaf]) for leaf in leaves])


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"monotonic_cst": [1, 0], "branching": "multiway"}, "monotonic_cst cannot be combined with branching"),
        ({"monotonic_cst": [0, 1]}, "'b' is categorical"),
        ({"monotonic_cst": [2, 0]}, "-1, 0 or 1"),
        ({"monotonic_cst": [1]}, "2 columns"),
        ({"criterion": "poisson"}, "negative, as in row 1"),
    ],
)
def test_bad_settings(parameters, words):
    with pytest.raises(ValueError, match=words):
        DecisionTreeRegressor(**parameters).fit({"a": [1, 2], "b": ["u", "v"]}, [1, -1])


@pytest.mark.parametrize("criterion", FOR_NUMBERS)
def test_rules_give_each_leafs_error_under_any_criterion(criterion):
    X, y = make_table(2, 300, 0.1, "squared_error")
    model = DecisionTreeRegressor(criterion=criterion, max_depth=2).fit(X, np.exp(y))
    squares, leaves, rules = (model.predict(X) - np.exp(y)) ** 2, model.apply(X), model.rules()
    assert_allclose(rules["rmse"], [np.sqrt(squares[leaves == leaf].mean()) for leaf in rules["leaf"]])
