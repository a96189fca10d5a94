import re
from datetime import datetime

import numpy as np
import pytest
from scipy import sparse

from sapwood import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sapwood.datasets import load_tennis
from sapwood.explain.arguments import as_rows


def test_each_row_gets_its_prediction_and_its_path(fitted):
    model, X, _ = fitted
    depths = model.tree_.compute_node_depths()[model.apply(X)] - 1
    for text, predicted, depth in zip(model.explain(X), model.predict(X), depths, strict=True):
        answer = text.split(" (")[0].strip("[]").split(", ")
        if hasattr(model, "classes_"):
            assert answer == np.atleast_1d(predicted).tolist()
        else:
            assert np.array(answer, float) == pytest.approx(predicted, rel=1e-3)
        assert "mixture" in text or text.count("\n") == max(depth, 1)


def test_a_divided_row_shows_its_mixture():
    day = {"outlook": None, "temperature": "cool", "humidity": "high", "windy": True}
    assert C45Classifier().fit(*load_tennis(return_X_y=True)).explain([day])[0].splitlines() == [
        "no (71% of a mixture of leaves), because",
        "  outlook is missing or unseen, so the row is divided",
        "  29% of it goes where outlook is overcast",
        "    → yes (100% of 4 rows)",
        "  36% of it goes where outlook is rainy",
        "    windy is true",
        "    → no (100% of 2 rows)",
        "  36% of it goes where outlook is sunny",
        "    humidity is high",
        "    → no (100% of 3 rows)",
    ]


def test_a_rounded_limit_never_contradicts_the_value():
    tree = DecisionTreeClassifier().fit({"x": [3, 30]}, ["a", "b"])
    assert [text.splitlines()[1] for text in tree.explain({"x": [4, 16.3, 16.5]})] == [
        "  x ≤ 16.5 (it is 4)",
        "  x ≤ 16.5 (it is 16.3)",
        "  x ≤ 16.5 (it is 16.5)",
    ]


@pytest.mark.parametrize(
    ("values", "shown"),
    [(np.float32([5.1, 7]), "5.1"), ([datetime(2024, 5, 6), datetime(2024, 6, 6)], "2024-05-06")],
)
def test_values_are_shown_as_given(values, shown):
    assert DecisionTreeClassifier().fit({"x": values}, [0, 1]).explain({"x": values})[0].endswith(f"(it is {shown})")


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_values_are_rounded_but_never_past_their_limit(scale):
    tree = DecisionTreeClassifier().fit({"x": [scale / 7, scale / 3]}, ["a", "b"])
    values = tree.tree_.threshold[0] * (1 + np.outer([-1, 0, 1], 10.0 ** -np.arange(17)).ravel())
    for text, value in zip(tree.explain({"x": values}), values, strict=True):
        sign, limit, shown = re.search(r"x (.) (\S+) \(it is (\S+)\)", text).groups()
        assert (float(shown) <= float(limit)) == (sign == "≤")
        assert float(shown) == pytest.approx(value, rel=1e-5, abs=0)
    assert len(tree.explain({"x": [scale / 30]})[0].split()[-1]) < 14


def test_a_lone_row_is_read_as_a_table(fitted):
    model, X, _ = fitted
    for row in X.iloc[3], X.iloc[3].to_dict(), X.iloc[3].tolist(), X.iloc[3].to_numpy(), X[3:4]:
        assert model.explain(as_rows(row)) == model.explain(X[3:4])


def test_a_median_is_not_called_a_mean():
    tree = DecisionTreeRegressor(criterion="absolute_error").fit([[0]] * 3, [1, 2, 9])
    assert tree.explain([[0]])[0].startswith("2 (fitted to 3 rows)")


def test_an_unseen_category_follows_the_heaviest_branch():
    (text,) = DecisionTreeClassifier().fit({"c": list("aab")}, ["yes", "yes", "no"]).explain({"c": ["z"]})
    assert text.endswith("c is missing or unseen, so it goes where c is a (the heaviest branch)")


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_a_forest_gives_its_vote_and_its_largest_shap_values(mixed, voting):
    X, y = mixed[0], mixed[1]["class"]
    forest = RandomForestClassifier(9, voting=voting, random_state=0).fit(X, y)
    votes = np.array([tree.predict_proba(X[:20]).argmax(axis=1) for tree in forest.estimators_])
    for row, (text, values) in enumerate(zip(forest.explain(X[:20]), forest.shap_values(X[:20]), strict=True)):
        choice = forest.predict_proba(X[row : row + 1]).argmax()
        first, _, top, *_ = text.splitlines()
        assert first.startswith(forest.classes_[choice])
        assert first.endswith(f"the vote of {(votes[:, row] == choice).sum()} of 9 trees")
        assert (
            f"{100 * abs(values[:, choice]).max():.1f} points: {X.columns[abs(values[:, choice]).argmax()]} is" in top
        )


def test_a_forests_moves_add_up_for_each_output():
    X = np.random.default_rng(0).random((60, 8))
    forest = RandomForestRegressor(5, random_state=0).fit(X, np.c_[X.sum(axis=1), X[:, 0]])
    outputs = forest.explain(X[:1])[0].split("output ")[1:]
    for text, predicted in zip(outputs, forest.predict(X[:1])[0], strict=True):
        terms = re.findall(r"(?:gets |  )([+−]?\d[\d.e-]*)", text)
        assert sum(float(term.replace("−", "-")) for term in terms) == pytest.approx(predicted, rel=2e-3)


def test_a_large_sparse_matrix_is_explained_in_blocks():
    X = sparse.eye(2100, format="csr")
    texts = DecisionTreeClassifier().fit(X, np.arange(2100) == 2099).explain(X)
    assert [text.split()[0] for text in texts] == ["false"] * 2099 + ["true"]


def test_a_very_deep_path(very_deep):
    model, X, _ = very_deep
    assert max(text.count("\n") for text in model.explain(X[[0, 1500, -1]])) == model.get_depth()


def test_awkward_text_stays_text(awkward):
    texts = awkward[0].explain(awkward[1])
    assert {text.count("\n") for text in texts} == {1}
    assert "<b>" not in texts._repr_html_()
