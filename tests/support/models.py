"""The four estimators in small sizes, data for them, and ways to compare them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import is_classifier

from sapwood import (
    C45Classifier,
    CHAIDClassifier,
    CHAIDRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    HuntClassifier,
    ID3Classifier,
    RandomForestClassifier,
    RandomForestRegressor,
)

TREES = [DecisionTreeClassifier, DecisionTreeRegressor]
TEXTBOOK = [HuntClassifier, ID3Classifier, C45Classifier]
CHAID = [CHAIDClassifier, CHAIDRegressor]
FORESTS = [RandomForestClassifier, RandomForestRegressor]
CLASSIFIERS = [DecisionTreeClassifier, RandomForestClassifier]
REGRESSORS = [DecisionTreeRegressor, RandomForestRegressor]
each_tree, each_forest, each_classifier, each_regressor, each_estimator = (
    pytest.mark.parametrize("kind", kinds) for kinds in (TREES, FORESTS, CLASSIFIERS, REGRESSORS, TREES + FORESTS)
)
STRUCTURE = ["children_left", "children_right", "feature", "threshold", "missing_go_to_left"]
STATISTICS = ["value", "impurity", "n_node_samples", "weighted_n_node_samples"]


def make(kind, **parameters):
    return kind(**({"n_estimators": 8, "random_state": 0} if kind in FORESTS else {}) | parameters)


def make_exact(kind, **parameters):
    """A model whose every tree sees all rows and columns, so that a forest owes the same answers as a tree."""
    whole = {"n_estimators": 2, "bootstrap": False, "max_features": None} if kind in FORESTS else {}
    return make(kind, **whole | parameters)


def make_data(kind, n_rows=300, n_columns=5, n_outputs=1, n_classes=3, blanks=0.0, seed=0):
    """Noisy data whose columns hold distinct float32 values, well apart."""
    random = np.random.default_rng(seed)
    X = np.column_stack([random.permutation(n_rows) for _ in range(n_columns)]).astype(np.float32) / 8
    y = np.sin(X * (40 / n_rows)) @ random.normal(size=(n_columns, n_outputs)) + random.normal(size=(n_rows, n_outputs))
    if kind not in REGRESSORS:
        y = np.digitize(y, np.quantile(y, np.linspace(0, 1, n_classes + 1)[1:-1] ** 1.5))
    X[random.random(X.shape) < blanks] = np.nan
    return X, y[:, 0] if n_outputs == 1 else y


def trees_of(model):
    return [tree.tree_ for tree in getattr(model, "estimators_", [model])]


def answers(model, X):
    """Rows × numbers: the probabilities of all outputs, or the predictions."""
    found = model.predict_proba(X) if is_classifier(model) else model.predict(X)
    return np.column_stack(found if isinstance(found, list) else [found])


def assert_same_trees(model, other, arrays=STRUCTURE + STATISTICS):
    for tree, twin in zip(trees_of(model), trees_of(other), strict=True):
        for name in arrays:
            assert_array_equal(getattr(tree, name), getattr(twin, name), name)
