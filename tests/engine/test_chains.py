"""Tables that are mostly zeros grow and predict by chains, with the results of the usual stages."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from sapwood import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor
from sapwood.data import matrix
from sapwood.engine.grow import problem
from sapwood.engine.predict import predictor

N_ROWS = 1500
SETTINGS = [
    {},
    {"min_samples_leaf": 7},
    {"min_samples_split": 300},
    {"max_depth": 5},
    {"min_impurity_decrease": 0.002},
    {"min_weight_fraction_leaf": 0.01},
    {"max_features": 2},
]


def mostly_zeros(seed, n_rows=N_ROWS):
    """Columns with values on both sides of zero, on one, in few counts, of 0 or 1, with another commonest, and none."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 8)) * (random.random((n_rows, 8)) < 0.08)
    X[:, 1], X[:, 2], X[:, 3], X[:, 4] = abs(X[:, 1]), -abs(X[:, 2]), np.ceil(2 * X[:, 3]), X[:, 4] != 0
    X[:, 5], X[:, 6] = X[:, 5] + 3, 0
    return X, X @ random.normal(size=8) + random.normal(size=(2, n_rows))


def fit_both_ways(model, X, y, weights, monkeypatch):
    problems, allow = [], problem._allow_chains
    monkeypatch.setattr(problem, "_allow_chains", lambda own, ranks: (allow(own, ranks), problems.append(own)))
    chained = [each.tree_ for each in getattr(model.fit(X, y, weights), "estimators_", [model])]
    assert problems[0].grow_chain
    monkeypatch.setattr(problem, "_allow_chains", lambda own, ranks: None)
    return zip(chained, [each.tree_ for each in getattr(model.fit(X, y, weights), "estimators_", [model])], strict=True)


def assert_alike(tree, usual):
    for name in "feature", "threshold", "n_node_samples", "missing_go_to_left":
        assert_array_equal(getattr(tree, name), getattr(usual, name))
    assert_array_equal(tree.value[tree.feature < 0], usual.value[usual.feature < 0])


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
@pytest.mark.parametrize(("n_outputs", "is_weighted"), [(1, False), (1, True), (2, True)])
def test_chains_make_the_usual_splits(settings, criterion, n_outputs, is_weighted, monkeypatch):
    X, y = mostly_zeros(SETTINGS.index(settings))
    y, weights = y[:n_outputs].T.squeeze(), np.random.default_rng(0).exponential(size=N_ROWS) if is_weighted else None
    kind = DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier
    y = y + 1e6 if criterion == "squared_error" else np.digitize(y, np.quantile(y, [0.02, 0.5]))
    for pair in fit_both_ways(kind(criterion=criterion, random_state=0, **settings), X, y, weights, monkeypatch):
        assert_alike(*pair)


@pytest.mark.parametrize("settings", [*SETTINGS, {"category_penalty": True}], ids=str)
@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("n_categories", [0, 5, 70])
def test_chains_place_blanks_and_categories_as_usual(settings, n_classes, n_categories, monkeypatch):
    X, (y, _) = mostly_zeros(n_categories + n_classes)
    random = np.random.default_rng(len(str(settings)))
    X[:, 7] = np.where(X[:, 7] == 0, np.nan, X[:, 7])  # its commonest value is the missing one
    X[:, 6] = random.integers(n_categories + 1, size=N_ROWS) * (random.random(N_ROWS) < 0.07)
    X[random.random(X.shape) < 0.01] = np.nan
    y = y + np.isnan(X[:, 0]) + np.nan_to_num(X[:, 6]) % 2
    y = np.digitize(y, np.quantile(y, [0.5, 0.8][: n_classes - 1])) if n_classes else y
    tree = (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)(categorical_features=[6], random_state=0)
    for pair in fit_both_ways(tree.set_params(**settings), X, y, random.exponential(size=N_ROWS), monkeypatch):
        assert_alike(*pair)


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_a_forest_of_chains_has_the_usual_trees(kind, monkeypatch):
    X, (y, _) = mostly_zeros(0)
    for pair in fit_both_ways(kind(6, random_state=0), X, y > np.median(y), None, monkeypatch):
        assert_alike(*pair)


def test_a_sparse_table_has_the_same_chains(monkeypatch):
    X, (y, _) = mostly_zeros(1)
    monkeypatch.setattr(matrix, "_FEW_CELLS", 0)
    monkeypatch.setattr(matrix, "_DENSE_SHARE", 1)
    trees = (DecisionTreeRegressor().fit(form(X), y).tree_ for form in (sparse.csr_array, np.asarray))
    assert_alike(*trees)


def test_huge_weights_and_targets_that_leave_do_not_swamp_the_rest(monkeypatch):
    X, (y, _) = mostly_zeros(2)
    weights, y = np.where(X[:, 1] > 1, 1e9, 1.0), np.where(X[:, 2] < -1, 1e12, y)
    for pair in fit_both_ways(DecisionTreeRegressor(), X, y, weights, monkeypatch):
        assert_alike(*pair)


@pytest.mark.parametrize("n_rows", [200, 256, 1001])
@pytest.mark.parametrize(
    "settings", [{}, {"voting": "hard"}, {"categorical_features": [3]}, {"oblique": True}], ids=str
)
@pytest.mark.parametrize("form", [np.float32, np.asfortranarray])
def test_rows_that_follow_chains_reach_the_usual_leaves(n_rows, settings, form, monkeypatch):
    (X, (y, _)), (rows, _) = mostly_zeros(3), mostly_zeros(4, n_rows)
    X[::9, 0] = rows[::5, 0] = rows[::7, 1] = np.nan
    rows[::11, 2] = np.inf
    forest = RandomForestClassifier(5, random_state=0, **settings).fit(X, y > np.median(y))
    rows = form(rows)
    expected = forest.predict_proba(rows), forest.apply(rows)
    monkeypatch.setattr(predictor, "_MIN_PATHS_FOR_TOPS", 0)
    monkeypatch.setattr(predictor, "_MIN_STEPS_FOR_CHAINS", 0)
    monkeypatch.setattr(predictor, "make_tops", None)
    assert_array_equal(forest.predict_proba(rows), expected[0])
    assert_array_equal(forest.apply(rows), expected[1])
