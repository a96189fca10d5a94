"""Columns that name rows win no split, stay out of files and pages, and are missed only when a node tests them."""

import pickle
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_val_score

import sapwood
from sapwood import DecisionTreeClassifier, RandomForestClassifier
from sapwood.datasets import load_tennis, load_titanic
from sapwood.model.file.container import Reader

pytestmark = pytest.mark.filterwarnings("error")


def test_cart_looks_past_the_titanics_names():
    X, y = load_titanic(return_X_y=True)
    models = DecisionTreeClassifier(), DecisionTreeClassifier(category_penalty=True)
    default, penalised = (cross_val_score(model, X, y, cv=sapwood_folds(y)).mean() for model in models)
    assert default > max(penalised - 0.02, 0.72)
    assert models[0].fit(X, y).tree_.root.children[0].condition.column.name == "sex"
    assert models[0].feature_importances_[X.columns.index("name")] == 0


def sapwood_folds(y):
    places = np.random.default_rng(0).permutation(len(y)) % 10
    return [(np.flatnonzero(places != fold), np.flatnonzero(places == fold)) for fold in range(10)]


def test_columns_of_few_categories_stay_exact_beside_an_identifier():
    random = np.random.default_rng(0)
    X, y = pd.DataFrame(random.integers(0, 12, (300, 3)).astype(str)), random.integers(0, 3, 300)
    exact = DecisionTreeClassifier(category_penalty=False).fit(X, y)
    beside = X.assign(name=np.arange(300).astype(str))
    assert_array_equal(DecisionTreeClassifier().fit(beside, y).apply(beside), exact.apply(X))


@pytest.mark.parametrize("kind", [sapwood.HuntClassifier, sapwood.ID3Classifier])
def test_the_textbooks_algorithms_take_the_identifier_and_warn(kind):
    X, y = load_tennis(return_X_y=True)
    with pytest.warns(UserWarning, match="splits on 'day'.*14 categories in 14 rows"):
        assert kind().fit({**X, "day": [f"D{i}" for i in range(14)]}, y).get_n_leaves() == 14


def test_an_optimal_tree_leaves_identifiers_out():
    X, y = load_titanic(return_X_y=True)
    assert sapwood.OptimalTreeClassifier(max_depth=1).fit(X, y).rules()["rule"][0].startswith("sex")


def people(n_people=300):
    random, persons = np.random.default_rng(0), np.arange(3 * n_people) // 3
    X = pd.DataFrame({"contact": [f"u{i}@x.org" for i in persons], "x": random.normal(size=len(persons))})
    X["town"] = np.where(persons % 4, "Bigtown", [f"Hamlet {i}" for i in persons])
    return X, X["x"] > 0, random.integers(0, 2, n_people)[persons]


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), RandomForestClassifier(5, max_features=None)], ids=repr)
def test_a_column_that_no_node_tests_leaves_no_category_behind(model, tmp_path):
    X, y, _ = people()
    model.fit(X, y).save(tmp_path / "m")
    for text in str(Reader(tmp_path / "m").description), sapwood.export_json(model), str(pickle.dumps(model)):
        assert "@x.org" not in text
    loaded = sapwood.load(tmp_path / "m")
    assert loaded.is_categorical_.tolist() == [True, False, True]
    assert_array_equal(loaded.predict(X[["x"]]), y)
    with pytest.raises(ValueError, match=r"lacks.*'x'"):
        loaded.predict(X.drop(columns="x"))


def test_forgotten_categories_come_back_with_the_rows(tmp_path):
    X, y, by_person = people()
    whole = DecisionTreeClassifier().fit(X, y ^ by_person * (X["x"] > 1))
    assert "@x.org" in sapwood.export_json(whole)
    assert "@x.org" not in str(pickle.dumps(whole.prune("ccp_alpha", ccp_alpha=0.1)))
    stump = DecisionTreeClassifier().fit(X, y)
    assert "@x.org" in sapwood.worked_steps(stump, X, y)
    forest = RandomForestClassifier(3, max_features=None, warm_start=True, random_state=0).fit(X, y)
    forest.set_params(n_estimators=30).fit(X, by_person > 0).save(tmp_path / "m")
    assert sapwood.load(tmp_path / "m").score(X, by_person > 0) > 0.95
    merged = RandomForestClassifier(3, max_features=None).fit(X, y)
    merged.estimators_ += forest.estimators_[3:]
    assert_array_equal(merged.predict(X), forest.predict(X))


@pytest.mark.parametrize(
    "model", [DecisionTreeClassifier(), RandomForestClassifier(5), sapwood.C45Classifier()], ids=repr
)
def test_the_report_hides_values_that_few_rows_share(model, tmp_path):
    X, _, y = people()
    X = X.assign(town=pd.Categorical(X["town"], ordered=True))
    model.fit(X, y)
    for rows in slice(None), slice(60):
        page = sapwood.report(model, X[rows], y[rows], tmp_path / "a.html").read_text("utf-8")
        assert not re.search(r"@x\.org|Hamlet", page)
    towns = X[["town"]]
    assert "Bigtown" in sapwood.report(
        model.fit(towns, towns["town"] == "Bigtown"), towns, y > 0, tmp_path / "a.html"
    ).read_text("utf-8")


def fitted_on(values):
    return DecisionTreeClassifier(categorical_features=["c"]).fit({"c": list(values) * 20}, [0, 1, 1] * 20)


@pytest.mark.parametrize(
    ("known", "new", "words"),
    [
        (["male", "female", "other"], ["Male"], "'Male'.*'male'"),
        (["male", "female", "other"], ["mail"] * 5 + ["other"] * 9, "5 of the rows.*'mail'.*'male'"),
        (["00501", "00502", "10001"], ["10001"] * 30 + ["501"] * 2, "'501'.*'00501'"),
        ([0.1, 0.2, 0.3], np.float32([0.2, 0.2, 0.3]), r"0\.20000000.* 0\.2\."),
    ],
)
def test_mismatched_categories_are_named(known, new, words):
    model = fitted_on(known)
    for call in model.predict, model.predict_proba, model.explain, lambda X: sapwood.evaluate(model, X, [0] * len(new)):
        with pytest.warns(UserWarning, match=f"Column 'c' has unseen.*{words}") as caught:
            call({"c": new})
        assert caught[0].filename == __file__


def test_as_many_unseen_as_training_leads_one_to_expect_are_no_surprise():
    fitted_on(["a", "b", "c"]).predict({"c": ["a"] * 97 + ["z"] * 3})
    X, y = load_titanic(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    model = RandomForestClassifier(10, random_state=0).fit(X[order[:900]], y[order[:900]])
    for rows in [order[900:], *order[900:1000, None], *order[900:1300].reshape(-1, 20)]:
        model.predict(X[rows])


def test_columns_named_by_integers_are_matched_and_shown_by_name():
    X = pd.DataFrame({2021: [0, 0, 0, 0], 2022: [0, 0, 1, 1]})
    model = DecisionTreeClassifier().fit(X, list("aabb"))
    assert model.rules()["rule"][0] == "2022 ≤ 0.5"
    assert model.predict(X[[2022, 2021]]).tolist() == model.predict(X.rename(columns=str)).tolist() == list("aabb")
    assert model.predict([{2022: 1}]).tolist() == ["b"]


@pytest.mark.parametrize("rows", [np.ones((1, 2)), np.ones((3, 2)), [[1, 1]], pd.DataFrame([[1, 1]])])
def test_rows_with_no_names_warn_a_model_that_has_them(rows):
    with pytest.warns(UserWarning, match="X does not have valid feature names.*'a', 'b'"):
        DecisionTreeClassifier().fit({"a": [0, 1], "b": [0, 1]}, [0, 1]).predict(rows)
    with warnings.catch_warnings(action="error"):
        DecisionTreeClassifier().fit([[0, 0], [1, 1]], [0, 1]).predict(rows)


def test_a_forest_never_tests_a_counter_with_a_name_that_says_so():
    random = np.random.default_rng(0)
    X, y = {"id": 10001 + np.arange(1000), "x": random.random(1000)}, np.arange(1000) >= 500
    forest = sapwood.RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    assert (forest.feature_importances_[0], forest.oob_score_) == (0, pytest.approx(0.5, abs=0.06))


def test_a_column_named_by_an_integer_can_be_listed_as_categories():
    tree = sapwood.DecisionTreeClassifier(categorical_features=[2021]).fit({2021: [1, 2], 2022: [1, 2]}, [0, 1])
    assert tree.is_categorical_.tolist() == [True, False]
