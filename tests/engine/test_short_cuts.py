"""Short cuts that may change no result: subtrees on threads, other traversals, early majorities, reused workspaces."""

from threading import current_thread

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from support.models import (
    STRUCTURE,
    answers,
    assert_same_trees,
    each_estimator,
    each_forest,
    each_tree,
    make,
    make_data,
)

from sapwood import RandomForestClassifier
from sapwood.engine.grow import problem
from sapwood.engine.predict import predictor
from sapwood.learn import fingerprint, subtrees, trainer
from sapwood.model.estimator import model_of


@each_tree
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"max_depth": 1},
        {"max_depth": 5, "max_features": 2},
        {"min_samples_leaf": 7, "min_weight_fraction_leaf": 0.01},
        {"min_impurity_decrease": 1e-3, "ccp_alpha": 2e-3},
        {"splitter": "random"},
        {"categorical_features": [0, 1]},
        {"oblique": True, "max_depth": 6},
        {"max_leaf_nodes": 40},
    ],
    ids=str,
)
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_subtrees_make_the_undivided_tree(kind, settings, n_outputs, monkeypatch):
    X, y = make_data(kind, 3000, 5, n_outputs, blanks=0.05)
    X[:, :2] = np.floor(X[:, :2]) % [7, 70]
    weights = np.random.default_rng(0).integers(0, 4, len(X))
    whole = kind(random_state=0, **settings).fit(X, y, weights)
    monkeypatch.setattr(subtrees, "_WORK_A_SUBTREE", 500)
    for n_jobs in 1, 3:
        divided = kind(random_state=0, n_jobs=n_jobs, **settings).fit(X, y, weights)
        assert_same_trees(divided, whole, [*STRUCTURE, "n_node_samples"])
        assert_allclose(answers(divided, X), answers(whole, X), atol=1e-12)


@each_tree
def test_a_large_tree_is_divided(kind, monkeypatch):
    counts, grow = [], trainer.grow_in_subtrees
    monkeypatch.setattr(trainer, "grow_in_subtrees", lambda *given: counts.append(given[3]) or grow(*given))
    X, y = make_data(kind, 50_000)
    assert kind().fit(X, y).score(X, y) == pytest.approx(1)
    assert counts[0] > 1


@each_estimator
@pytest.mark.parametrize("settings", [{}, {"categorical_features": [0, 1]}, {"oblique": True}], ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_one_row_gets_the_bits_that_it_gets_in_a_batch(kind, settings, dtype):
    X, y = make_data(kind, n_outputs=2, blanks=0.1)
    X[:, :2] = np.floor(X[:, :2] * 8) % [7, 70]
    model, X = make(kind, **settings).fit(X, y), np.asfortranarray(X, dtype)
    assert_array_equal(np.vstack([answers(model, row[None]) for row in X]), answers(model, X))


@each_estimator
def test_a_small_fit_owes_nothing_to_the_fits_before_it(kind):
    X, y = make_data(kind, 150, blanks=0.1)
    first = make(kind).fit(X, y)
    for seed, settings in enumerate([{"max_leaf_nodes": 5}, {"max_depth": 2}, {"min_samples_leaf": 9}], 1):
        make(kind, **settings).fit(*make_data(kind, 150, seed=seed))
        assert_same_trees(make(kind).fit(X, y), first)


@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize(("n_classes", "min_samples_leaf"), [(2, 1), (2, 5), (5, 1)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_early_majority_is_the_final_answer(voting, n_classes, min_samples_leaf, form):
    X, y = make_data(RandomForestClassifier, n_classes=n_classes)
    forest = RandomForestClassifier(20, voting=voting, min_samples_leaf=min_samples_leaf, random_state=0).fit(X, y)
    rows = form(np.random.default_rng(0).uniform(0, X.max(), (30_000, X.shape[1])))
    shares = forest.predict_proba(rows)
    assert_array_equal(forest.predict(rows), shares.argmax(axis=1))
    assert (model_of(forest).leading(model_of(forest).ensemble.encode(rows)).sum(axis=1) < 0.9).any()


def with_and_without_perfect_tops(model, X, monkeypatch):
    made, make_tops = [], predictor.make_tops
    monkeypatch.setattr(predictor, "make_tops", lambda *given: made.append(given) or make_tops(*given))
    monkeypatch.setattr(predictor, "_MIN_PATHS_FOR_TOPS", 0)
    crossed = answers(model, X)
    assert made
    monkeypatch.setattr(predictor, "_MIN_PATHS_FOR_TOPS", np.inf)
    return crossed, answers(model, X)


@each_estimator
@pytest.mark.parametrize(
    "settings",
    [{}, {"max_depth": 3}, {"categorical_features": [0, 1]}, {"oblique": True}, {"branching": "multiway"}],
    ids=str,
)
@pytest.mark.parametrize(("dtype", "order", "n_outputs"), [(np.float32, "C", 1), (np.float64, "F", 2)])
def test_perfect_tops_change_no_bit(kind, settings, dtype, order, n_outputs, monkeypatch):
    X, y = make_data(kind, 1501, n_outputs=n_outputs, blanks=0.1)
    X[:, :2] = np.floor(X[:, :2] * 8) % [7, 70]
    X[:, 2] -= np.nanmedian(X[:, 2])
    model = make(kind, **settings).fit(X[:700], y[:700])
    random = np.random.default_rng(0)
    odd = random.choice([np.inf, -np.inf, 0.0, -0.0, 5e-324, -3e38, 52, 53, 54, np.nan], X.shape)
    X = np.where(random.random(X.shape) < 0.1, odd, X).astype(dtype, order)
    assert_array_equal(*with_and_without_perfect_tops(model, X, monkeypatch))


@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize("n_classes", [1, 2, 3, 4, 6, 9, 64, 65])
def test_perfect_tops_hold_any_number_of_classes(voting, n_classes, monkeypatch):
    X = np.random.default_rng(0).integers(-5, 6, (999, 4)).astype(float)
    forest = RandomForestClassifier(5, voting=voting, max_depth=9, random_state=0)
    forest.fit(X, np.arange(len(X)) % n_classes)
    assert_array_equal(*with_and_without_perfect_tops(forest, X + 0.5, monkeypatch))  # on the thresholds


@each_forest
@pytest.mark.parametrize("settings", [{}, {"oblique": True}, {"branching": "multiway"}], ids=str)
def test_sparse_rows_get_the_bits_of_dense_ones(kind, settings, monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(1001, 12)) * (random.random((1001, 12)) < 0.09)
    model = make(kind, **settings).fit(X[:600], np.sign(X[:600, :6].sum(axis=1)))
    monkeypatch.setattr("sapwood.data.matrix._FEW_CELLS", 0)
    assert_array_equal(answers(model, sparse.csr_array(X)), answers(model, X))
    assert_array_equal(model.apply(sparse.csr_array(X)), model.apply(X))


@each_forest
@pytest.mark.parametrize(
    "settings", [{}, {"max_depth": 3}, {"categorical_features": [0, 1]}, {"oblique": True}], ids=str
)
@pytest.mark.parametrize(("n_trees", "n_outputs"), [(16, 1), (21, 2), (300, 1)])
def test_one_row_crosses_the_perfect_tops_of_many_trees(kind, settings, n_trees, n_outputs):
    X, y = make_data(kind, 600, n_outputs=n_outputs, blanks=0.1)
    X[:, :2] = np.floor(X[:, :2] * 8) % [7, 70]
    model, X = make(kind, n_estimators=n_trees, **settings).fit(X[:500], y[:500]), X[500:]
    assert_array_equal(np.vstack([answers(model, row[None]) for row in X]), answers(model, X))


@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize("n_classes", [1, 7, 65])
def test_one_row_gets_any_number_of_classes(voting, n_classes):
    X = np.random.default_rng(0).normal(size=(300, 3))
    forest = RandomForestClassifier(20, voting=voting, max_depth=9).fit(X, np.arange(len(X)) % n_classes)
    assert_array_equal([forest.predict_proba(row[None])[0] for row in X[:50]], forest.predict_proba(X[:50]))


@each_estimator
@pytest.mark.parametrize(
    "settings",
    [{}, {"max_depth": 3}, {"max_leaf_nodes": 9}, {"categorical_features": [0], "category_penalty": False}],
    ids=str,
)
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("share_of_zeros", [0, 0.95])
def test_equal_rows_grow_the_same_tree_as_one(kind, settings, is_weighted, share_of_zeros, monkeypatch):
    random = np.random.default_rng(0)
    X = random.choice([1, 2.5, 300, np.nan], (5000, 4)) * (random.random((5000, 4)) >= share_of_zeros)
    X[:, 0], X[:, 1:] = (
        np.nan_to_num(X[:, 0]) % 7 // 1,
        np.where(random.random((5000, 3)) < share_of_zeros, 0, X[:, 1:]),
    )
    y = (np.nansum(X, axis=1) // 1 + random.integers(2, size=5000)) % 3
    weights = random.exponential(size=5000) * (random.random(5000) < 0.9) if is_weighted else None
    found, find = [], problem.find_leaders
    monkeypatch.setattr(problem, "find_leaders", lambda *given: found.append(find(*given)) or found[-1])
    monkeypatch.setattr(subtrees, "_WORK_A_SUBTREE", 500)
    merged = make(kind, **settings).fit(X, y, weights)
    assert len(np.unique(found[0])) == len(np.unique(np.c_[np.nan_to_num(X, nan=-1), y], axis=0))
    monkeypatch.setattr(problem, "find_leaders", lambda *given: None)
    apart = make(kind, **settings).fit(X, y, weights)
    for pair in zip(*(getattr(model, "estimators_", [model]) for model in (merged, apart)), strict=True):
        assert_same_trees(*pair, [*STRUCTURE, "n_node_samples"])
    assert_allclose(answers(merged, X), answers(apart, X), atol=1e-12)


@each_tree
@pytest.mark.parametrize("settings", [{}, {"max_depth": 3}, {"min_impurity_decrease": 0.01}], ids=str)
@pytest.mark.parametrize("n_leaves", [2, 3, 25, 5000])
def test_threads_grow_the_same_best_first_tree(kind, settings, n_leaves, monkeypatch):
    X, y = make_data(kind, 1000, 5, blanks=0.05)
    X[:, :2] = np.floor(X[:, :2]) % [7, 70]
    calls, grow = [], trainer.grow_best_first
    monkeypatch.setattr(trainer, "grow_best_first", lambda *given: calls.append(given) or grow(*given))
    tree = kind(max_leaf_nodes=n_leaves, categorical_features=[0], random_state=0, **settings)
    whole = clone(tree).fit(X, y)
    monkeypatch.setattr(subtrees, "_WORK_A_SUBTREE", 1)
    alone, shared = (model_of(tree.set_params(n_jobs=n).fit(X, y)).trees[0].arrays for n in (1, 3))
    assert len(calls) == 2
    assert [each.tobytes() for each in shared] == [each.tobytes() for each in alone]
    assert_same_trees(tree, whole, [*STRUCTURE, "n_node_samples"])
    assert_array_equal(answers(tree, X), answers(whole, X))


@each_forest
@pytest.mark.parametrize("n_classes", [2, 40])
@pytest.mark.parametrize("settings", [{}, {"max_depth": 2}, {"max_depth": 8, "categorical_features": [0]}], ids=str)
def test_perfect_tops_take_less_memory_than_their_trees(kind, n_classes, settings):
    X = np.random.default_rng(0).integers(30, size=(4000, 3))
    forest = kind(30, random_state=0, **settings).fit(X, (X[:, 1] + np.arange(4000) % 3) % n_classes)
    answers(forest, X)
    (tops,) = model_of(forest).ensemble.predictor._tops.values()
    n_bytes = sum(each.nbytes for each in vars(tops).values() if isinstance(each, np.ndarray))
    assert 0 < n_bytes <= sum(tree.arrays.bytes_in_model for tree in model_of(forest).trees)


@each_estimator
@pytest.mark.parametrize("fails", [False, True])
def test_a_fingerprint_taken_meanwhile_is_the_same_and_leaves_no_thread(kind, fails, monkeypatch):
    X, y = make_data(kind, 9000)
    monkeypatch.setattr(fingerprint, "_BRIEF", 0)
    takers, take = [], fingerprint.take_fingerprint
    monkeypatch.setattr(fingerprint, "take_fingerprint", lambda rows: takers.append(current_thread()) or take(rows))
    alone = model_of(make(kind, max_depth=2, n_jobs=1).fit(X, y)).provenance.fingerprint
    if fails:
        monkeypatch.setattr(trainer.Trainer, "as_tree", None)
        with pytest.raises(TypeError):
            make(kind, max_depth=2, n_jobs=2).fit(X, y)
    else:
        assert_array_equal(
            model_of(make(kind, max_depth=2, n_jobs=2).fit(X, y)).provenance.fingerprint.bits, alone.bits
        )
    assert [taker is current_thread() for taker in takers] == [True, False]
    assert not takers[1].is_alive()
