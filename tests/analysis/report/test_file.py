import html
import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.metrics import confusion_matrix
from support.report_cases import as_classes, mixed, titanic_tree

import sapwood
from sapwood.analysis.report.page import report
from sapwood.datasets import load_titanic
from sapwood.explain.text.rules import rules


@pytest.fixture
def write(tmp_path):
    return lambda *data, **options: report(*data, path=tmp_path / "report.html", **options).read_text("utf-8")


def data_of(page):
    return re.search(r'id="model">(.*?)</script>', page)[1]


def figures(page, measure):
    return re.findall(r'"number">(.*?)<', re.search(rf">{measure}<small>.*", page)[0])


def test_scores_stand_beside_the_baseline_and_say_whose_they_are(write):
    model, X, y = titanic_tree()
    page = write(model, X, y)
    assert figures(page, "Accuracy") == [f"{model.score(X, y):.1%}", "61.8%"]
    assert "Training: 1,309 rows" in page
    assert "Held-out" not in page
    assert "Held-out: 1,309 rows" in write(model, {**X, "fare": X["fare"] + 0.001, "age": X["age"] + 0.01}, y)
    cells = re.findall(r'--share:[\d.]+">(\d+)<', page)
    assert list(map(int, cells)) == confusion_matrix(y, model.predict(X)).ravel().tolist()
    assert "263 (20%)" in page


def test_weights_count_in_the_scores(write):
    X, y = mixed()
    model, weights = sapwood.DecisionTreeRegressor(max_depth=3).fit(X, y), np.arange(400) % 4
    page = write(model, X, y, sample_weight=weights)
    assert figures(page, "R²") == [f"{model.score(X, y, weights):.3f}", "0.000"]
    assert "300 rows, weighted" in page


def test_a_forest_is_scored_out_of_bag(write):
    X, signal = mixed()
    y = as_classes(signal)
    forest = sapwood.RandomForestClassifier(40, random_state=0, oob_score=True).fit(X, y)
    assert figures(write(forest, X, y), "Accuracy")[0] == f"{forest.oob_score_:.1%}"
    assert f"Out-of-bag accuracy {forest.oob_score_:.1%}" in write(forest, mixed(seed=1)[0], y)
    assert "none is out of bag" in write(sapwood.ExtraTreesClassifier(3).fit(X, y), X, y)


def test_new_and_many_classes_are_counted(write):
    X, y = np.arange(80.0)[:, None], np.arange(80) // 2
    page = write(sapwood.DecisionTreeClassifier().fit(X[:70], y[:70]), X, y, held_out=True)
    assert "(5 others)" in page
    assert "(new classes)" in page
    assert sum(map(int, re.findall(r'--share:[\d.]+">(\d+)<', page))) == 80


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_the_rules_are_those_of_the_model(write, criterion):
    X, y = mixed()
    del X["shop"]
    model = sapwood.DecisionTreeRegressor(criterion=criterion, max_depth=4).fit(X, y)
    found = re.findall(r'<td>(.*?)</td><td class="then">.*>(.+?)</td></tr>', write(model, X, y))
    squares, leaves, table = (y - model.predict(X)) ** 2, model.apply(X), rules(model)
    errors = [np.sqrt(squares[leaves == leaf].mean()) for leaf in table["leaf"]]
    expected = dict(zip(table["rule"], errors, strict=True))
    assert {html.unescape(rule): float(rmse) for rule, rmse in found} == pytest.approx(expected, rel=1e-3)


def test_no_row_is_in_the_page(write):
    X, y = load_titanic(return_X_y=True)
    page = write(sapwood.DecisionTreeClassifier(pruning="cv").fit(X[["name", "sex", "age"]], y), X, y)
    assert not [name for name in X["name"] if name in page]

    names = [f"person-{i:03}" for i in range(200)]
    model = sapwood.DecisionTreeClassifier().fit({"name": names}, np.arange(200) < 3)
    page = write(model, {"name": names}, np.arange(200) < 3)
    assert "person-" not in page
    assert "(hidden 3)" in page

    page = write(sapwood.RandomForestClassifier(10, random_state=0).fit(X, y), X, y)
    assert not [name for name in X["name"] if name in page]


def test_the_scores_are_labelled_by_the_rows_that_the_model_recognises(write):
    X, y = np.arange(40)[:, None], np.arange(40) // 20
    model = sapwood.DecisionTreeClassifier().fit(X, y)
    assert "Training: 20 rows" in write(model, X[::2], y[::2])
    assert "Held-out: 40 rows" in write(model, X + 0.5, y)
    assert "Partly training: 40 rows" in write(model, X / 2, y)
    with pytest.warns(UserWarning, match="held_out=True, but the model learned"):
        assert "Held-out" not in write(model, X[:0:-1], y[:0:-1], held_out=True)
    converted = sapwood.from_sklearn(sapwood.to_sklearn(model))
    assert ["Unchecked: " in write(converted, X, y, held_out=word) for word in (None, True)] == [True, False]


def test_the_page_does_not_grow_with_the_rows(write):
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    model = sapwood.DecisionTreeRegressor(max_depth=3).fit(X, y := X.sum(axis=1))
    assert len(write(model, X, y)) < len(write(model, X[:200], y[:200])) + 2_000


@pytest.mark.parametrize("kind", [sapwood.DecisionTreeRegressor, sapwood.RandomForestRegressor])
def test_a_huge_model_makes_a_small_page(write, kind):
    X = np.random.default_rng(0).normal(size=(20_000 if kind is sapwood.DecisionTreeRegressor else 2_000, 3))
    model = kind(random_state=0).fit(X, y := X.sum(axis=1))
    page = write(model, X, y)
    assert len(page.encode()) < 2e6
    assert page.count('<td class="then">') == (0 if hasattr(model, "estimators_") else 100)
    for tree, nodes in zip(getattr(model, "estimators_", [model]), json.loads(data_of(page))["trees"], strict=True):
        ends = [1 if len(node) == 6 else node[6] for node in nodes if not isinstance(node[-1], list) or len(node) == 6]
        assert len(ends) < sum(ends) == tree.get_n_leaves()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("held_out", [False, True])
@pytest.mark.parametrize(
    "y", [[0.1] * 20, 1e9 + np.arange(20) // 7, 1e-9 * np.arange(20), [-1.7e308, 1.7e308] * 10, [0.0] * 20]
)
def test_any_scale_of_target(write, y, held_out):
    X = np.arange(20.0)[:, None]
    page = write(sapwood.DecisionTreeRegressor(max_depth=2).fit(X, y), X + held_out / 4, y)
    assert not re.search(r"\b(nan|inf)\b", page[page.index("<body>") : page.index("<footer>")])


@pytest.mark.parametrize("pruning", ["cv", "reduced_error", "chi2", "pessimistic", None])
def test_every_pruning_has_a_curve(write, pruning):
    _, X, y = titanic_tree()
    assert 'class="ring" cx=' in write(sapwood.DecisionTreeClassifier(pruning=pruning).fit(X, y), X, y)


def test_a_wide_sparse_table(write):
    X = sparse.random(1_000, 5_000, density=0.002, format="csr", random_state=0)
    page = write(sapwood.DecisionTreeClassifier(max_depth=3).fit(X, y := np.arange(1_000) % 2), X, y)
    assert "4,800 less important columns are left out" in page


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"model": "tree"}, TypeError, "report takes a fitted Sapwood tree or forest"),
        ({"model": sapwood.RandomForestClassifier()}, NotFittedError, "Call fit before report"),
        ({"X": {"sex": ["male"]}}, ValueError, "X lacks columns"),
        ({"y": ["died"]}, ValueError, "y has 1"),
        ({"sample_weight": -1}, ValueError, "sample_weight"),
        ({"held_out": "yes"}, TypeError, "held_out must be True or False"),
        ({"title": 3}, TypeError, "title must be text"),
        ({"path": None}, TypeError, "path must be the name of a file"),
        ({"path": "."}, ValueError, "path .* is not a file"),
        ({"path": "absent/report.html"}, FileNotFoundError, "path .* Create it first"),
    ],
)
def test_bad_calls_write_nothing(tmp_path, monkeypatch, change, error, words):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match=words):
        report(**dict(zip(("model", "X", "y"), titanic_tree(), strict=True)) | change)
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_disk(draft, path):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "report.html").write_text("old")
    monkeypatch.setattr(Path, "replace", fill_disk)
    with pytest.raises(OSError, match=r"path .* No space left"):
        report(*titanic_tree(), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_only_the_training_rows_get_out_of_bag_scores(write):
    X, y = np.random.default_rng(0).random((200, 2)), np.arange(200) // 100
    model = sapwood.RandomForestClassifier(30, random_state=0).fit(X, y)
    assert ["Go by the out-of-bag" in write(model, X[::step], y[::step]) for step in (1, -1, 2)] == [True, True, False]
