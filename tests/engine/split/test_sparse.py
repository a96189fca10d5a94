import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support.brute_force import assert_every_split_is_best
from support.tables import FOR_NUMBERS, make_tree

import sapwood


@pytest.fixture(autouse=True)
def never_dense(monkeypatch):
    monkeypatch.setattr("sapwood.data.matrix._FEW_CELLS", 0)
    monkeypatch.setattr("sapwood.data.matrix._DENSE_SHARE", 2)


def make_data(criterion, n_outputs=1, n_rows=400):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 30)).round(1) * (random.random((n_rows, 30)) < np.linspace(0, 1, 30) ** 4)
    X[:, 5], X[:, 6] = 2, abs(X[:, 20])
    y = np.exp((X @ random.normal(size=(30, n_outputs)) + random.normal(size=(n_rows, n_outputs))) / 4).squeeze()
    return X, y if criterion in FOR_NUMBERS else np.digitize(y, [0.7, 1.3])


@pytest.mark.parametrize("criterion", ["gini", "entropy", *FOR_NUMBERS])
@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize(
    "limits", [{}, {"min_samples_leaf": 7}, {"max_leaf_nodes": 20, "min_weight_fraction_leaf": 0.01}]
)
def test_a_sparse_matrix_gives_the_tree_of_its_array(criterion, n_outputs, limits):
    (X, y), weights = make_data(criterion, n_outputs), np.random.default_rng(1).integers(0, 4, 400)
    dense, model = (make_tree(criterion, **limits).fit(each, y, weights) for each in (X, sparse.csc_array(X)))
    for name in "feature", "threshold":
        assert_array_equal(getattr(model.tree_, name), getattr(dense.tree_, name))
    assert_array_equal(model.predict(X), dense.predict(X))
    assert_allclose(model.tree_.value, dense.tree_.value, rtol=1e-13)  # inner nodes add up in the order of memory
    assert_array_equal(model.apply(sparse.coo_matrix(X)), dense.apply(X))


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_seeded_splits_are_best(criterion):
    X, y = make_data(criterion)
    assert assert_every_split_is_best(make_tree(criterion, random_state=0).fit(sparse.csr_array(X), y), X, y) > 30


@pytest.mark.parametrize("kind", [sapwood.RandomForestRegressor, sapwood.ExtraTreesRegressor])
@pytest.mark.parametrize("max_features", [1, 6, 30])
def test_forests_score_as_on_arrays(kind, max_features):
    (X, y), settings = (
        make_data("squared_error", n_rows=1000),
        {"max_features": max_features, "bootstrap": True, "oob_score": True},
    )
    dense, model = (kind(60, random_state=0, **settings).fit(each, y) for each in (X, sparse.csr_array(X)))
    assert model.oob_score_ == pytest.approx(dense.oob_score_, abs=0.04)
    assert model[0].tree_.impurity[model[0].tree_.feature < 0].max() == 0
    assert_array_equal(model.predict(sparse.csr_array(X)), model.predict(X))
    assert_allclose(model.shap_values(sparse.csr_array(X[:9])), model.shap_values(X[:9]))
    assert model.oob_importances(sparse.csr_array(X), y) == model.oob_importances(X, y)


def test_pruning():
    X, y = make_data("gini")
    for method in "cv", "reduced_error":
        dense, model = (make_tree("gini", pruning=method).fit(each, y) for each in (X, sparse.csr_array(X)))
        assert model.pruning_table_ == dense.pruning_table_


def test_repeats_and_stored_zeros_mean_what_they_do_in_scipy_and_stay():
    X = sparse.csr_array(([1.0, 2, 0, 5], [1, 1, 0, 1], [0, 2, 3, 4]), shape=(3, 2))
    assert make_tree("gini").fit(X, [0, 0, 1]).tree_.threshold[0] == 4
    assert X.data.tolist() == [1, 2, 0, 5]


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("values", [[1.0, 2.0], [-2.0, 0.0, 1.0, 3.0]])
def test_unsorted_rows_with_repeats_are_predicted_as_their_array(criterion, values):
    random = np.random.default_rng(0)
    X = sparse.csr_array((random.choice(values, 1200), random.integers(60, size=1200), np.arange(301) * 4))
    stored, dense = X.indices.copy(), X.toarray()
    model = make_tree(criterion).fit(dense, (dense[:, ::2].sum(axis=1) > 2).astype(int))
    assert_array_equal(model.apply(X), model.apply(dense))
    assert_allclose(model.shap_values(X), model.shap_values(dense))
    assert model.explain(X) == model.explain(dense)
    assert_array_equal(X.indices, stored)


def test_memory_follows_the_values_of_a_vast_matrix():
    X = sparse.random_array((100_000, 100_000), density=2e-5, rng=0, format="lil")
    y = np.arange(100_000) % 2
    X[y == 1, 7] = 1.0
    X = X.tocsr()
    make_tree("gini").fit(X[:9], y[:9]).predict(X[:9])
    tracemalloc.start()
    assert make_tree("gini").fit(X, y).score(X, y) == 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


def test_what_is_refused():
    X = sparse.csr_array([[0, 1], [np.nan, 0]])
    with pytest.raises(ValueError, match="NaN in row 1, column 0"):
        make_tree("gini").fit(X, [0, 1])
    with pytest.raises(ValueError, match=r"sparse X cannot be combined with.*C4\.5"):
        sapwood.C45Classifier().fit(sparse.eye_array(2), [0, 1])
