import re
from datetime import date

import numpy as np
import pytest
from sklearn import tree as reference
from sklearn.exceptions import NotFittedError

import sapwood
from sapwood import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, export_text


def fitted_pair(estimator, make_target):
    """The same tree from both libraries: values lie far apart, and random weights and large leaves leave no ties."""
    random = np.random.default_rng(0)
    X, weights = random.integers(-20, 20, (600, 3)) * 4.0 + 0.125, random.uniform(0.5, 2, 600)
    y = make_target(X + random.normal(0, 30, X.shape))
    limits = {"min_samples_leaf": 25, "min_impurity_decrease": 1e-9}  # or scikit-learn splits on rounding errors
    return [getattr(library, estimator)(**limits).fit(X, y, weights) for library in (sapwood, reference)]


@pytest.mark.parametrize(
    ("estimator", "make_target"),
    [
        ("DecisionTreeClassifier", lambda Z: np.array(["c", "a", "b"])[Z.argmax(axis=1)]),
        ("DecisionTreeClassifier", lambda Z: Z.sum(axis=1) > 0),
        ("DecisionTreeClassifier", lambda Z: Z.argmax(axis=1) * 2.0),
        ("DecisionTreeRegressor", lambda Z: Z.sum(axis=1)),
        ("DecisionTreeRegressor", lambda Z: Z[:, :2]),
    ],
    ids=["text", "booleans", "floats", "regression", "two outputs"],
)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_depth": 0},
        {"max_depth": 2, "spacing": 1, "decimals": 0},
        {"show_weights": True, "decimals": 4, "spacing": 5},
        {"feature_names": np.array(["age (years)", "age-years", "東京"])},
    ],
    ids=str,
)
def test_numeric_trees_read_as_in_scikit_learn(estimator, make_target, options):
    ours, theirs = fitted_pair(estimator, make_target)
    assert ours.get_depth() > 3
    assert export_text(ours, **options) == reference.export_text(theirs, **options)


def test_class_names_follow_classes():
    ours, theirs = fitted_pair("DecisionTreeClassifier", lambda Z: np.array(["c", "a", "b"])[Z.argmax(axis=1)])
    names = ["ant", "bee", "cat"]
    assert export_text(ours, class_names=names) == reference.export_text(theirs, class_names=names)


@pytest.mark.parametrize(
    ("values", "limit"),
    [([1e-6, 2e-6], "1.5e-06"), ([0.101, 0.102], "0.1015"), ([1.6e308, 1.7e308], "1.65e+308"), ([-np.inf, 0], "-inf")],
)
def test_thresholds_get_the_digits_they_need(values, limit):
    text = export_text(DecisionTreeClassifier().fit({"x": values}, [0, 1]))
    assert text == f"|--- x <= {limit}\n|   |--- class: 0\n|--- x >  {limit}\n|   |--- class: 1\n"


@pytest.mark.parametrize(
    ("values", "branches"),
    [
        (["a", "a", "b"], {"day is a", "day is b"}),
        ([False, False, True], {"day is false", "day is true"}),
        ([date(2024, 5, 6), None, date(2024, 5, 7)], {"day <= 2024-05-06 or missing", "day >  2024-05-06"}),
        ([0, 0, None], {"day is not missing", "day is missing"}),
    ],
)
def test_other_columns_are_worded(values, branches):
    text = export_text(DecisionTreeClassifier().fit({"x": values}, [0, 0, 1]), feature_names=["day"])
    assert set(re.findall(r"^\|--- (.*)", text, re.MULTILINE)) == branches


def test_one_leaf():
    assert export_text(DecisionTreeClassifier().fit([[0]], [1])) == "|--- class: 1\n"
    assert export_text(DecisionTreeRegressor().fit([[0]], [1])) == "|--- value: [1.00]\n"


def test_several_outputs_of_classes():
    tree = DecisionTreeClassifier(max_depth=1).fit([[0], [0], [1]], [["a", "x"], ["a", "y"], ["b", "z"]])
    assert export_text(tree, show_weights=True, decimals=0).splitlines()[1::2] == [
        "|   |--- weights: [[2, 0], [1, 1, 0]] class: [a, x]",
        "|   |--- weights: [[0, 1], [0, 0, 1]] class: [b, z]",
    ]
    with pytest.raises(ValueError, match="class_names is for one output"):
        export_text(tree, class_names=["p", "q"])


def test_very_deep_tree():
    x = np.arange(3000)
    tree = DecisionTreeClassifier().fit(x[:, None], x % 2)
    assert export_text(tree, max_depth=None, spacing=1).count("class: ") == 3000
    assert "truncated branch of depth 2989\n" in export_text(tree)


def test_awkward_text_keeps_to_its_line():
    tree = DecisionTreeClassifier().fit({"a\nb": ["c\rd", "e"]}, ["\x1b[2J", "f"])
    assert sorted(export_text(tree).splitlines()) == [
        r"|   |--- class: \x1b[2J",
        r"|   |--- class: f",
        r"|--- a\nb is c\rd",
        r"|--- a\nb is e",
    ]


def test_a_forest_is_refused_but_its_trees_are_not():
    forest = RandomForestClassifier(2, bootstrap=False).fit({"x": [1, 2]}, ["a", "b"])
    with pytest.raises(TypeError, match=r"forest\.estimators_\[i\]"):
        export_text(forest)
    assert export_text(forest.estimators_[1]).startswith("|--- x <= 1.50\n|   |--- class: a\n")


def test_what_is_not_a_fitted_tree_is_refused():
    with pytest.raises(NotFittedError, match="Call fit before export_text"):
        export_text(DecisionTreeClassifier())
    for stranger in None, DecisionTreeClassifier, reference.DecisionTreeClassifier().fit([[0]], [1]):
        with pytest.raises(TypeError, match="takes a fitted Sapwood tree"):
            export_text(stranger)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"feature_names": ["a"]}, ValueError, "feature_names must contain 2 names.* has 1"),
        ({"feature_names": "ab"}, TypeError, "feature_names must be a list"),
        ({"class_names": ["a", "b", "c"]}, ValueError, "class_names must contain 2 names.* has 3"),
        ({"class_names": True}, TypeError, "class_names must be a list"),
        ({"max_depth": -1}, ValueError, "max_depth .* at least 0"),
        ({"spacing": 0}, ValueError, "spacing .* at least 1"),
        ({"decimals": 1.5}, ValueError, "decimals must be a whole number"),
    ],
)
def test_bad_options_are_named(options, error, message):
    with pytest.raises(error, match=message):
        export_text(DecisionTreeClassifier().fit([[0, 0], [1, 1]], [0, 1]), **options)
