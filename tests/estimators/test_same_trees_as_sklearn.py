"""Where no two splits tie, a tree is scikit-learn's. Small nodes always have ties, so limits keep nodes large."""

import numpy as np
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from support.models import STATISTICS, each_tree, make_data

from sapwood import DecisionTreeClassifier, DecisionTreeRegressor

each_criterion = pytest.mark.parametrize(
    ("kind", "criterion"),
    [(DecisionTreeClassifier, "gini"), (DecisionTreeClassifier, "entropy"), (DecisionTreeRegressor, "squared_error")],
)
N_ROWS = 2000
WEIGHTS = np.random.default_rng(1).uniform(0.2, 3, N_ROWS)


def preorder(tree):
    """Its node numbers in preorder, which scikit-learn does not keep when it grows best first."""
    order, stack = [], [0]
    while stack:
        order.append(node := stack.pop())
        if tree.children_left[node] >= 0:
            stack += [tree.children_right[node], tree.children_left[node]]
    return np.array(order)


def assert_same_as_sklearn(kind, X, y, weights=None, **parameters):
    model = kind(**parameters).fit(X, y, weights)
    oracle = getattr(sklearn.tree, kind.__name__)(random_state=0, **parameters).fit(X, y, weights)
    ours, theirs, order = model.tree_, oracle.tree_, preorder(oracle.tree_)
    renumbered, inner = np.append(np.argsort(order), -1), ours.children_left >= 0
    assert ours.node_count >= 7
    assert_array_equal(ours.feature, theirs.feature[order])
    assert_array_equal(ours.threshold, theirs.threshold[order])
    assert_array_equal(ours.children_left, renumbered[theirs.children_left[order]])
    assert_array_equal(ours.children_right, renumbered[theirs.children_right[order]])
    for name in STATISTICS:
        assert_allclose(getattr(ours, name), getattr(theirs, name)[order], atol=1e-9, err_msg=name, strict=True)
    if weights is None and "class_weight" not in parameters:  # with no route learned, it counts rows and we weigh them
        assert_array_equal(ours.missing_go_to_left[inner], theirs.missing_go_to_left[order][inner])
    for name in ["node_count", "max_depth", "n_leaves", "n_features", "n_outputs", "n_classes", "max_n_classes"]:
        assert_array_equal(getattr(ours, name), getattr(theirs, name), name)
    assert (model.get_depth(), model.get_n_leaves()) == (oracle.get_depth(), oracle.get_n_leaves())
    assert_allclose(model.feature_importances_, oracle.feature_importances_, atol=1e-9)

    rows = np.vstack([X, np.nan_to_num(X[::-1]) + np.float32(1 / 16)])  # some lie on thresholds
    assert_array_equal(model.apply(rows), renumbered[oracle.apply(rows)])
    assert (model.decision_path(rows) != oracle.decision_path(rows)[:, order]).nnz == 0
    assert_allclose(model.predict(rows), oracle.predict(rows), atol=1e-9)
    if kind is DecisionTreeClassifier:
        shares, expected = model.predict_proba(rows), oracle.predict_proba(rows)
        assert type(shares) is type(expected)
        assert_allclose(shares, expected, atol=1e-12, strict=True)
        assert_array_equal(model.classes_, oracle.classes_)
        assert_array_equal(model.n_classes_, oracle.n_classes_)


@each_criterion
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 3},
        {"min_samples_split": 300},
        {"min_samples_split": 0.1501},
        {"min_samples_leaf": 70},
        {"min_samples_leaf": 0.0501},
        {"min_weight_fraction_leaf": 0.04},
        {"max_leaf_nodes": 13},
        {"max_leaf_nodes": 11, "max_depth": 4, "min_samples_leaf": 40},
        {"min_impurity_decrease": 0.006},
    ],
    ids=str,
)
def test_limits(kind, criterion, weights, limits):
    assert_same_as_sklearn(kind, *make_data(kind, N_ROWS), weights, criterion=criterion, **limits)


@each_criterion
@pytest.mark.parametrize(
    "limits", [{"min_samples_leaf": 70}, {"max_leaf_nodes": 12}, {"min_impurity_decrease": 0.005}], ids=str
)
def test_several_outputs(kind, criterion, limits):
    assert_same_as_sklearn(kind, *make_data(kind, N_ROWS, n_outputs=3), WEIGHTS, criterion=criterion, **limits)


@each_criterion
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("limits", [{"max_depth": 3}, {"min_samples_leaf": 70}, {"max_leaf_nodes": 10}], ids=str)
def test_missing_values(kind, criterion, weights, limits):
    assert_same_as_sklearn(kind, *make_data(kind, N_ROWS, blanks=0.15), weights, criterion=criterion, **limits)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize(
    ("n_outputs", "class_weight"),
    [(1, "balanced"), (1, {0: 3.3, 1: 0.7, 2: 1.1}), (1, {1: 2.7}), (2, "balanced"), (2, [{0: 3.3}, {1: 0.4, 2: 1.7}])],
    ids=str,
)
def test_class_weights(weights, n_outputs, class_weight):
    if class_weight == "balanced" and weights is not None:
        weights = np.full(N_ROWS, 2.5)  # its trees balance the classes' rows; its forests, like ours, their weights
    X, y = make_data(DecisionTreeClassifier, N_ROWS, n_outputs=n_outputs)
    assert_same_as_sklearn(DecisionTreeClassifier, X, y, weights, class_weight=class_weight, min_samples_leaf=110)


def test_log_loss():
    X, y = make_data(DecisionTreeClassifier, N_ROWS, n_classes=12)
    assert_same_as_sklearn(DecisionTreeClassifier, X, y, criterion="log_loss", max_depth=4)


def test_a_full_tree_on_one_column():
    assert_same_as_sklearn(DecisionTreeRegressor, *make_data(DecisionTreeRegressor, N_ROWS, n_columns=1), WEIGHTS)


@each_tree
@pytest.mark.parametrize("max_features", [None, "sqrt", "log2", 1, 7, 0.01, 0.33, 1.0])
def test_the_number_of_columns_drawn(kind, max_features):
    X, y = make_data(kind, 20, 40)
    oracle = getattr(sklearn.tree, kind.__name__)(max_features=max_features).fit(X, y)
    assert kind(max_features=max_features).fit(X, y).max_features_ == oracle.max_features_
