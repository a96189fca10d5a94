"""Hunt's algorithm, ID3 and C4.5 on worked examples. `python -m oracles` compares them with Weka."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support.tables import make_table

import sapwood
from sapwood import C45Classifier, DecisionTreeClassifier, HuntClassifier, ID3Classifier
from sapwood.datasets import load_planets, load_tennis, load_titanic

each_kind = pytest.mark.parametrize("kind", [HuntClassifier, ID3Classifier, C45Classifier])
XOR = [["a", "a"], ["a", "b"], ["b", "a"], ["b", "b"]], [0, 1, 1, 0]


@each_kind
@pytest.mark.parametrize("counts", [False, True])
def test_planets(kind, counts):
    model = kind().fit(*load_planets(return_X_y=True, counts=counts))
    assert model.tree_.feature.tolist() == [0, 1, -2, -2, 1, -2, -2]
    planets = [["Big", "Far"], ["Big", "Near"], ["Small", "Far"], ["Small", "Near"]]
    assert_allclose(model.predict_proba(planets)[:, 1], [170 / 200, 20 / 150, 45 / 300, 139 / 150])


@each_kind
def test_tennis(kind):
    X, y = load_tennis(return_X_y=True)
    model = kind().fit(X, y)
    assert (model.tree_.feature[0], model.get_n_leaves(), model.tree_.node_count, model.score(X, y)) == (0, 5, 8, 1)


def test_only_hunt_goes_on_past_a_gain_of_zero():
    assert [kind().fit(*XOR).get_n_leaves() for kind in (HuntClassifier, ID3Classifier)] == [4, 1]


@pytest.mark.parametrize("model", [ID3Classifier(), DecisionTreeClassifier(criterion="entropy")])
def test_twenty_questions(model):
    X, y = np.random.default_rng(0).random((1000, 40)) < 0.5, np.arange(1000)
    questions = model.fit(X, y).decision_path(X).sum(axis=1) - 1
    assert model.score(X, y) == 1
    assert np.log2(1000) <= questions.mean() < np.log2(1000) + 0.1


def test_an_identifier_wins_under_information_gain_and_not_in_c45():
    X, y = load_tennis(return_X_y=True)
    X["day"] = [f"day {i}" for i in range(14)]
    assert ID3Classifier().fit(X, y).feature_importances_.tolist() == [0, 0, 0, 0, 1]
    model = C45Classifier().fit(X, y)
    assert (model.get_n_leaves(), model.feature_importances_[-1]) == (5, 0)


def test_c45_on_iris_cuts_at_training_values():
    X, y = load_iris(return_X_y=True)
    model = C45Classifier().fit(X, y)
    assert model.tree_.threshold[model.tree_.feature >= 0].tolist() == [0.6, 1.7, 4.9, 1.5]
    assert (model.predict(X) == y).sum() == 147


def test_c45_never_cuts_at_a_negative_zero():
    model = C45Classifier().fit(np.repeat([[-0.0], [1.0]], 10, axis=0), [0] * 10 + [1] * 10)
    assert str(model.tree_.threshold[0]) == "0.0"


def test_c45_divides_rows_in_fitting_and_in_prediction():
    X = [["a"]] * 6 + [["b"]] * 3 + [[None]] * 3
    model = C45Classifier(pruning=None).fit(X, [0] * 6 + [1] * 6)
    assert_allclose(model.tree_.weighted_n_node_samples, [12, 8, 4])
    assert model.tree_.n_node_samples.tolist() == [12, 9, 3]
    assert_allclose(model.predict_proba([["a"], ["b"], [None], ["new"]])[:, 0], [0.75, 0, 0.5, 0.5])
    assert model.apply([[None]]).tolist() == [1]


def test_c45_gives_a_declared_category_an_empty_branch_with_its_parents_answer():
    X = pd.DataFrame({"sky": pd.Categorical(["sun"] * 6 + ["rain"] * 4, ["sun", "snow", "rain"])})
    model = C45Classifier().fit(X, [0] * 6 + [1] * 4)
    assert model.tree_.weighted_n_node_samples.tolist() == [10, 6, 0, 4]
    assert model.predict_proba({"sky": ["snow"]}).tolist() == [[0.6, 0.4]]


def mixture(node, row):
    if node.is_leaf:
        return node.value[0]
    if pd.isna(value := row[node.children[0].condition.column.name]):
        return sum(child.weight / node.weight * mixture(child, row) for child in node.children)
    for child in node.children:
        low, high, levels = child.condition.low, child.condition.high, child.condition.levels
        if value in levels if levels is not None else value > low if high is None else value <= high:
            return mixture(child, row)


@pytest.mark.parametrize("pruning", [None, "pessimistic"])
def test_c45_predicts_the_mixture_of_its_branches_and_loses_no_weight(pruning):
    X, y = make_table(0, 1500, 1 / 3, "entropy")
    model = pickle.loads(pickle.dumps(C45Classifier(pruning=pruning).fit(X, y)))
    assert_allclose(model.tree_.value[0, 0] * model.tree_.root.weight, np.bincount(y))
    expected = [mixture(model.tree_.root, row) for row in X[:60].to_dict("records")]
    assert_allclose(model.predict_proba(X)[:60], expected, atol=1e-12)


def test_c45_takes_weights_as_counts_whatever_the_units():
    X, y = make_table(1, 600, 0.1, "entropy")
    counts = np.random.default_rng(0).integers(0, 4, 600)
    copies, plain = np.arange(600).repeat(counts), C45Classifier().fit(X, y).apply(X)
    assert_array_equal(
        C45Classifier().fit(X, y, counts).apply(X), C45Classifier().fit(X.iloc[copies], y[copies]).apply(X)
    )
    assert_array_equal(C45Classifier().fit(X, y, np.full(600, 1 / 600)).apply(X), plain)
    for scaled in X.assign(x=X["x"] * 1e-9), X.assign(x=(X["x"] * 100).round() + 1.7e9):
        assert_array_equal(C45Classifier().fit(scaled, y).apply(scaled), plain)


def test_c45_prunes_more_at_a_lower_confidence():
    X, y = make_table(2, 3000, 0.05, "entropy")
    settings = [{"confidence": 0.001}, {}, {"pruning": None}]
    small, usual, whole = (C45Classifier(**each).fit(X, y).get_n_leaves() for each in settings)
    assert 1 < small < usual < whole


@each_kind
@pytest.mark.parametrize(
    "x",
    [1.7e9 + np.arange(20), 1e-9 * np.arange(20), np.repeat([1.6e308, 1.7e308], 10), np.repeat([-np.inf, np.inf], 10)],
)
def test_close_and_extreme_values(kind, x):
    y = np.arange(20) // 10
    assert kind().fit(x[:, None], y).score(x[:, None], y) == 1


@each_kind
def test_one_leaf_and_a_very_deep_tree(kind):
    assert kind().fit([[0]], [1]).predict([[None]]).tolist() == [1]
    x = np.arange(3000)[:, None]
    model = pickle.loads(pickle.dumps(kind().fit(x, x[:, 0] // 30 % 2)))
    assert model.score(x, x[:, 0] // 30 % 2) > 0.9
    assert sapwood.export_text(model, max_depth=None).count("class") == model.get_n_leaves()


@each_kind
def test_pipelines_searches_and_boosting(kind):
    X, y = load_titanic(return_X_y=True)
    X = pd.DataFrame(X[["sex", "age", "pclass", "embarked"]]).sample(frac=1, random_state=0)
    search = GridSearchCV(make_pipeline(kind()), {f"{kind.__name__.lower()}__max_depth": [1, 3]}, cv=3)
    assert search.fit(X, y[X.index]).best_score_ > 0.75
    iris = load_iris(return_X_y=True)
    assert AdaBoostClassifier(kind(max_depth=2), n_estimators=10, random_state=0).fit(*iris).score(*iris) > 0.97


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (sapwood.DecisionTreeRegressor(criterion="gain_ratio"), "criterion.*squared_error"),
        (sapwood.RandomForestRegressor(criterion="error"), "criterion.*squared_error"),
        (HuntClassifier(max_branches=1), r"max_branches.*\[2, inf\)"),
        (HuntClassifier(branching="ternary"), "branching.*multiway"),
        (HuntClassifier(split_information="log"), "split_information.*log_branches"),
        (C45Classifier(confidence=0.9), r"confidence.*0\.5"),
        (C45Classifier(min_cases=0), r"min_cases.*\[1"),
    ],
)
def test_senseless_settings_are_named(model, words):
    with pytest.raises(ValueError, match=words):
        model.fit(*XOR)


def test_c45_refuses_what_it_cannot_express():
    with pytest.raises(ValueError, match=r"to_binary.*C4\.5"):
        C45Classifier().fit(*XOR).to_binary()
    with pytest.raises(ValueError, match="one output"):
        C45Classifier().fit(XOR[0], np.c_[XOR[1], XOR[1]])
