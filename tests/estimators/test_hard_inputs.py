"""Inputs that have broken other tree libraries."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from support.models import (
    FORESTS,
    STRUCTURE,
    answers,
    assert_same_trees,
    each_classifier,
    each_estimator,
    each_forest,
    each_regressor,
    each_tree,
    make,
    make_data,
    make_exact,
    trees_of,
)

from sapwood import RandomForestClassifier, RandomForestRegressor

pytestmark = pytest.mark.filterwarnings("error")
LARGEST = np.finfo(float).max


def column(values, dtype=None):
    return np.array(values, dtype).reshape(-1, 1)


@each_estimator
@pytest.mark.parametrize("x", [1_700_000_000 + np.arange(20), 1e-9 * np.arange(20), 5e-324 * np.arange(20)])
def test_close_values(kind, x):
    y = np.arange(20) // 10
    model = make_exact(kind).fit(column(x), y)
    assert_array_equal(model.predict(column(x)), y)
    assert {tree.node_count for tree in trees_of(model)} == {3}


@each_estimator
@pytest.mark.parametrize(
    "pair",
    [
        (1.6e308, 1.7e308),
        (-1.7e308, -1.6e308),
        (-LARGEST, LARGEST),
        (1.0, np.nextafter(1, 2)),
        (np.nextafter(1, 0), 1.0),
        (np.float32(1), np.nextafter(np.float32(1), np.float32(2))),
        (-5e-324, 0.0),
        (-np.inf, np.inf),
        (-np.inf, -LARGEST),
        (0.0, np.inf),
    ],
)
def test_extreme_values(kind, pair):
    model = make_exact(kind).fit(column(pair), [0, 1])
    assert model.predict(column(pair)).tolist() == [0, 1]
    assert all(pair[0] <= tree.threshold[0] < pair[1] for tree in trees_of(model))


@each_estimator
def test_infinity_is_not_missing(kind):
    X, y = column([-np.inf, 0, np.inf, np.nan]), [0, 1, 2, 3]
    assert make_exact(kind).fit(X, y).predict(X).tolist() == y


@each_estimator
def test_the_two_zeros_are_one_value(kind):
    model = make_exact(kind).fit(column([-0.0, 0.0, 0.5]), [0, 1, 1])
    assert trees_of(model)[0].node_count == 3


@each_estimator
@pytest.mark.parametrize("fitted_on", [np.float32, np.float64])
@pytest.mark.parametrize("asked_in", [np.float32, np.float64])
@pytest.mark.parametrize("pair", [(0.1, 0.2), (1, 2), (-0.7, 1e-6)])
def test_a_value_on_a_threshold_goes_left(kind, fitted_on, asked_in, pair):
    model = make_exact(kind).fit(column(pair, fitted_on), [0, 1])
    threshold = trees_of(model)[0].threshold[0]
    below = asked_in(threshold)
    if below > threshold:
        below = np.nextafter(below, asked_in(-np.inf))
    above = np.nextafter(below, asked_in(np.inf))
    assert model.predict(column([below, above], asked_in)).tolist() == [0, 1]


@each_regressor
@pytest.mark.parametrize(
    ("low", "high"), [(1e9, 1e9 + 1), (0, 1e-9), (0, 1e-200), (0, 1e200), (1, np.nextafter(1, 2)), (-8e307, 8e307)]
)
def test_the_scale_of_the_target(kind, low, high):
    X = np.column_stack([np.zeros(200), np.arange(200)])
    y = np.where(X[:, 1] >= 120, high, low)
    model = make_exact(kind).fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert model.feature_importances_.tolist() == [0, 1]
    assert 0.9 < model.score(X, np.roll(y, 1)) < 1
    for tree in trees_of(model):
        assert tree.threshold.tolist() == [119.5, -2, -2]
        assert_allclose(tree.value.ravel(), [0.6 * low + 0.4 * high, low, high])
        assert tree.impurity[1:].tolist() == [0, 0]


@each_regressor
def test_targets_near_the_largest_float(kind):
    X, y = column(range(40)), np.repeat([-1.7e308, 1.7e308], 20)
    model = make(kind).fit(X, y)
    assert model.feature_importances_.tolist() == [1]
    assert np.isfinite(trees_of(model)[0].value).all()
    assert_allclose(model.predict([[0], [39]]), [-1.7e308, 1.7e308])


@each_estimator
@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**-40, 2.0**40, 2.0**1000])
def test_the_scale_of_the_weights(kind, scale):
    X, y = make_data(kind)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    plain, scaled = (make(kind, max_depth=4).fit(X, y, weights * factor) for factor in (1, scale))
    assert_same_trees(plain, scaled, STRUCTURE)
    assert_allclose(answers(scaled, X), answers(plain, X))
    assert_allclose(scaled.feature_importances_, plain.feature_importances_)
    assert_allclose(trees_of(scaled)[0].impurity, trees_of(plain)[0].impurity, atol=1e-12)


@each_regressor
def test_a_constant_target(kind):
    model = make(kind).fit(column(range(5)), [0.1] * 5)
    assert {(tree.node_count, tree.impurity[0], tree.value.item()) for tree in trees_of(model)} == {(1, 0, 0.1)}
    assert model.feature_importances_.tolist() == [0]


@each_estimator
def test_only_missingness_informs(kind):
    model = make_exact(kind).fit(column([0, 0, 0, np.nan, np.nan]), [0, 0, 0, 1, 1])
    assert model.predict(column([-9, 0, 9, np.inf, np.nan])).tolist() == [0, 0, 0, 0, 1]
    known, missing = trees_of(model)[0].root.children
    assert (known.is_leaf, known.condition.takes_all_known, known.condition.missing) == (True, True, False)
    assert (missing.is_leaf, missing.condition.takes_no_known, missing.condition.missing) == (True, True, True)


@each_tree
def test_the_statistics_of_missing_rows(kind):
    X = column([np.nan, np.nan, 3, 4, 5, 6])
    model = kind().fit(X, range(6))
    paths = model.decision_path(X).toarray()
    assert model.tree_.impurity.min() == 0
    assert_array_equal([path.nonzero()[0][-1] for path in paths], model.apply(X))
    assert_array_equal(paths.sum(axis=0), model.tree_.n_node_samples)


@each_estimator
def test_spellings_of_missing(kind):
    x, y = [1, 2, None, 4, 5, None, 7, 8], [0, 0, 2, 0, 1, 2, 1, 1]
    spelled = [
        {"blank": [blank] * 8, "x": [blank if value is None else value for value in x]}
        for blank in (np.nan, None, pd.NA, pd.NaT)
    ]
    tables = [
        *spelled,
        pd.DataFrame({"blank": pd.to_datetime([None] * 8), "x": pd.array(x, "Int64")}),
        pl.DataFrame(spelled[1]),
        pa.table(spelled[1]),
    ]
    models = [make_exact(kind).fit(table, y) for table in tables]
    for model in models:
        assert_same_trees(model, models[0])
        assert model.feature_importances_.tolist() == [0, 1]
        assert all(model.predict(table).tolist() == y for table in tables)


@each_estimator
def test_one_row_with_a_weight(kind):
    X = column(range(5))
    assert make(kind).fit(X, [7, 1, 2, 3, 4], [1, 0, 0, 0, 0]).predict(X).tolist() == [7] * 5


@each_estimator
@pytest.mark.parametrize("parameters", [{}, {"min_samples_leaf": 0.05}, {"min_samples_split": 20}])
def test_a_weight_of_zero_is_no_row(kind, parameters):
    X, y = make_data(kind, blanks=0.1)
    kept = np.random.default_rng(0).random(len(y)) < 0.6
    assert_same_trees(make(kind, **parameters).fit(X, y, kept), make(kind, **parameters).fit(X[kept], y[kept]))


@each_estimator
@pytest.mark.parametrize("blanks", [0, 0.2])
def test_whole_weights_are_copies(kind, blanks):
    X, y = make_data(kind, blanks=blanks)
    counts = np.random.default_rng(0).integers(1, 4, len(y))
    weighted, copied = make_exact(kind).fit(X, y, counts), make_exact(kind).fit(X.repeat(counts, 0), y.repeat(counts))
    assert_same_trees(weighted, copied, [*STRUCTURE, "weighted_n_node_samples"])
    assert_allclose(trees_of(weighted)[0].value, trees_of(copied)[0].value)
    assert_allclose(trees_of(weighted)[0].impurity, trees_of(copied)[0].impurity, atol=1e-12)


@each_classifier
def test_balanced_classes_count_weights_as_copies(kind):
    X, y = make_data(kind)
    counts, model = np.random.default_rng(0).integers(0, 4, len(y)), make_exact(kind, class_weight="balanced")
    copied = clone(model).fit(X.repeat(counts, 0), y.repeat(counts))
    assert_same_trees(model.fit(X, y, counts), copied, ["feature", "threshold"])


@each_forest
def test_a_row_never_out_of_bag_gets_nan(kind):
    X, y = column(range(60)), 100 + np.arange(60) // 20
    with pytest.warns(UserWarning, match="n_estimators"):
        model = make(kind, n_estimators=3, oob_score=True).fit(X, y)
    always_drawn = np.all([np.isin(range(60), drawn) for drawn in model.estimators_samples_], axis=0)
    found = model.oob_prediction_[:, None] if kind is RandomForestRegressor else model.oob_decision_function_
    assert always_drawn.any()
    assert np.isnan(found[always_drawn]).all()
    assert (found[~always_drawn].sum(axis=1) > 0.99).all()
    assert model.oob_score_ > 0.7


@pytest.mark.parametrize("class_weight", [None, "balanced", "balanced_subsample", {0: 1, 1: 3}])
def test_out_of_bag_on_noise(class_weight):
    random = np.random.default_rng(0)
    model = RandomForestClassifier(60, oob_score=True, class_weight=class_weight, random_state=0)
    assert model.fit(random.random((1500, 4)), random.integers(0, 2, 1500)).oob_score_ == pytest.approx(0.5, abs=0.05)


@each_forest
def test_a_tiny_bootstrap_draws_one_row(kind):
    model = make(kind, max_samples=1e-4).fit(*make_data(kind, 178))
    assert {len(drawn) for drawn in model.estimators_samples_} == {1}
    assert {tuple(tree.n_node_samples) for tree in trees_of(model)} == {(1,)}


@each_estimator
def test_category_codes_do_not_matter(kind):
    levels, y = list("abcd") * 10, [0, 1, 2, 1] * 10
    model = make_exact(kind).fit(pd.DataFrame({"x": pd.Categorical(levels)}), y)
    for declared in ["abcd", "dcba", "zcadb"]:
        assert model.predict(pd.DataFrame({"x": pd.Categorical(levels, list(declared))})).tolist() == y
    assert [model.predict(pd.DataFrame({"x": pd.Categorical([level])})).item() for level in levels[:4]] == y[:4]


@each_classifier
@pytest.mark.parametrize("x", ["aab", "bba"])
def test_an_unseen_category_follows_the_heavier_branch(kind, x):
    model = make_exact(kind).fit({"x": list(x)}, ["yes", "yes", "no"])
    assert model.predict({"x": ["c", None, x[2]]}).tolist() == ["yes", "yes", "no"]


@each_estimator
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_many_categories(kind, n_outputs):
    random = np.random.default_rng(0)
    codes = random.permutation(20_000) % 5000
    X, y = {"x": codes.astype(str)}, random.integers(0, 3, (5000, n_outputs))[codes].squeeze()
    model = make_exact(kind).fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert max(tree.n_leaves for tree in trees_of(model)) < 50


@each_forest
@pytest.mark.parametrize("max_features", [None, 1])
@pytest.mark.parametrize("useful", ["numbers", "text"])
def test_an_identifier_does_not_hide_a_useful_column(kind, max_features, useful):
    random = np.random.default_rng(0)
    x = random.integers(0, 10, 2000)
    truth = (x >= 5).astype(int)
    X = pd.DataFrame({"id": [f"row {i}" for i in range(2000)], "x": x if useful == "numbers" else x.astype(str)})
    y = np.where(random.random(2000) < 0.1, 1 - truth, truth)
    model = make(kind, n_estimators=20, max_features=max_features).fit(X[:1000], y[:1000])
    assert np.abs(model.predict(X[1000:]) - truth[1000:]).mean() < 0.15
    assert {tree.feature[0] for tree in trees_of(model)} == {1}


@each_classifier
def test_every_output_follows_the_order_of_classes(kind):
    X, y = column([0, 0, 0, 1, 1, 2]), list("cccaab")
    model = make_exact(kind).fit(X, y)
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.predict(X).tolist() == y
    assert model.predict_proba([[1], [2], [0]]).tolist() == np.eye(3).tolist()
    assert_array_equal(np.exp(model.predict_log_proba([[1], [2], [0]])), np.eye(3))
    assert_allclose(trees_of(model)[0].value[0, 0], [2 / 6, 1 / 6, 3 / 6])


@each_estimator
def test_similar_names_are_kept_apart(kind):
    X = pd.DataFrame({"age (years)": [1, 2, 1, 2], "age-years": [1, 1, 2, 2]})
    model = make_exact(kind).fit(X, [0, 0, 1, 1])
    assert model.feature_names_in_.tolist() == ["age (years)", "age-years"]
    assert trees_of(model)[0].root.children[0].condition.column.name == "age-years"
    assert model.predict(X[["age-years", "age (years)"]]).tolist() == [0, 0, 1, 1]


@each_classifier
def test_awkward_text_as_names_categories_and_labels(kind):
    texts = ['a"b', "x & y", "<b>", "it's", "$5 to $9", "one\ntwo", "東京", "=1+1", "", " ", "nan", "None"]
    X = pd.DataFrame(dict.fromkeys(texts, texts * 3))
    model = make_exact(kind).fit(X, texts * 3)
    assert model.feature_names_in_.tolist() == texts
    assert model.predict(X).tolist() == texts * 3


@each_estimator
def test_an_ordinal_branch_names_only_the_levels_that_reach_it(kind):
    sizes = ["XS", "S", "M", "L", "XL"]
    model = make_exact(kind).fit(pd.DataFrame({"size": pd.Categorical(sizes, sizes, ordered=True)}), [0, 0, 1, 2, 2])
    leaves = [node.condition.levels for node in trees_of(model)[0].root.walk() if node.is_leaf]
    assert leaves == [["XS", "S"], ["M"], ["L", "XL"]]


@each_estimator
def test_one_leaf(kind):
    model = make(kind).fit([[0]], [1])
    X, tree, n_trees = [[5], [np.nan]], trees_of(model)[0], len(trees_of(model))
    paths = model.decision_path(X)[0] if kind in FORESTS else model.decision_path(X)
    assert model.predict(X).tolist() == [1, 1]
    assert not model.apply(X).any()
    assert paths.toarray().tolist() == [[1] * n_trees] * 2
    assert (tree.node_count, tree.max_depth, tree.root.prediction, tree.root.children) == (1, 0, 1, [])
    assert (tree.children_left[0], tree.feature[0], tree.impurity[0]) == (-1, -2, 0)


@each_estimator
def test_very_deep(kind):
    X, y = column(range(3000)), np.arange(3000) % 2
    model = pickle.loads(pickle.dumps(make_exact(kind).fit(X, y)))
    tree = trees_of(model)[0]
    assert_array_equal(model.predict(X), y)
    assert (tree.max_depth, tree.n_leaves, tree.n_node_samples[0]) == (2999, 3000, 3000)
    assert [node.id for node in tree.root.walk()] == list(range(5999))
    assert getattr(model, "estimators_", [model])[0].decision_path(X[::100]).sum(axis=1).max() > 2800
    assert_same_trees(pickle.loads(pickle.dumps(model)), model)


@each_estimator
def test_no_gain_at_the_root_does_not_stop_growth(kind):
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert make_exact(kind).fit(X, y).predict(X).tolist() == y


@each_estimator
def test_a_category_of_weightless_rows_alone_is_unseen(kind):
    model = make_exact(kind).fit([["a", None], ["a", None], [None, None], ["c", "d"]], [0, 0, 1, 0], [1, 1, 1, 0])
    assert model.predict([["c", "d"]]).tolist() == [1]


@each_forest
def test_max_samples_is_a_share_of_the_rows_when_weights_are_shares(kind):
    model = make(kind, max_samples=0.5).fit(*make_data(kind), np.full(300, 1 / 300))
    assert len(model.estimators_samples_[0]) == 150
