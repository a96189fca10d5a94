import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.tables import make_table

import sapwood


def takes(condition, value):
    if pd.isna(value):
        return condition.missing
    if condition.levels is not None:
        return value in condition.levels
    return (condition.low is None or value > condition.low) and (condition.high is None or value <= condition.high)


def expectation(node, known, divides):
    if node.is_leaf:
        return node.value.ravel()
    name = node.children[0].condition.column.name
    if name in known and not (divides and pd.isna(known[name])):
        return expectation(next(c for c in node.children if takes(c.condition, known[name])), known, divides)
    return sum(child.weight / node.weight * expectation(child, known, divides) for child in node.children)


def brute_force(tree, row):
    names = list(row)
    subsets = [frozenset(subset) for size in range(len(names) + 1) for subset in combinations(names, size)]
    worth = {
        subset: expectation(tree.root, {name: row[name] for name in subset}, tree.divides_rows) for subset in subsets
    }
    return [
        sum(
            (worth[s | {name}] - worth[s]) / len(names) / math.comb(len(names) - 1, len(s))
            for s in subsets
            if name not in s
        )
        for name in names
    ]


@pytest.mark.parametrize(
    "model",
    [
        sapwood.DecisionTreeClassifier(max_leaf_nodes=25),
        sapwood.HuntClassifier(max_depth=3, category_penalty=True),
        sapwood.C45Classifier(),
        sapwood.DecisionTreeRegressor(max_leaf_nodes=25, criterion="absolute_error"),
        sapwood.ExtraTreesRegressor(2, max_depth=4, random_state=0),
    ],
)
def test_values_equal_brute_force(model):
    X, y = make_table(0, 200, 0.15, "gini")
    found = model.fit(X, y, np.arange(200) % 3 + 1).shap_values(X[:9])
    trees = [tree.tree_ for tree in getattr(model, "estimators_", [model])]
    expected = np.mean([[brute_force(tree, row) for row in X[:9].to_dict("records")] for tree in trees], axis=0)
    assert_allclose(found, expected.reshape(found.shape), atol=1e-12)
    assert_allclose(
        found.sum(axis=1) + model.expected_value_, getattr(model, "predict_proba", model.predict)(X[:9]), atol=1e-12
    )


def test_values_add_up_in_a_very_deep_tree():
    random = np.random.default_rng(0)
    X, y = random.random((3000, 100)) * (random.random((3000, 100)) < 0.05), random.normal(size=3000)
    model = sapwood.DecisionTreeRegressor().fit(X, y)
    assert model.get_depth() > 90
    assert_allclose(model.shap_values(X[:200]).sum(axis=1) + model.expected_value_, model.predict(X[:200]), atol=1e-10)


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_several_outputs_votes_and_threads(voting):
    X, y = make_table(0, 600, 0.1, "gini", n_outputs=2)
    model = sapwood.RandomForestClassifier(4, voting=voting, min_samples_leaf=2, n_jobs=1, random_state=0).fit(X, y)
    found = model.shap_values(X)
    assert_allclose(
        np.sum(found, axis=2) + np.array(model.expected_value_)[:, None], model.predict_proba(X), atol=1e-12
    )
    assert_array_equal(model.set_params(n_jobs=3).shap_values(X), found)


def test_one_leaf():
    model = sapwood.DecisionTreeRegressor().fit([[0]], [5])
    assert (model.shap_values([[1]]).tolist(), model.expected_value_) == ([[0]], 5)
