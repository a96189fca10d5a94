"""A score that is called held-out is one that new rows would give. On coin flips, that is a half."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import roc_auc_score

import sapwood
from sapwood import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor
from sapwood.analysis.held_out import share_seen
from sapwood.estimators.base import read_unweighted
from sapwood.learn.metrics import read_in_full
from sapwood.learn.units import find_copies
from sapwood.model.estimator import model_of

HALF = pytest.approx(0.5, abs=0.07)


def coins(n_rows=800, n_columns=4, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=(n_rows, n_columns)), random.integers(0, 2, n_rows)


def twice(X, y):
    rows = np.random.default_rng(1).permutation(np.tile(np.arange(len(y)), 2))
    return (X.iloc if hasattr(X, "iloc") else X)[rows], y[rows]


def lookup(n_rows, sizes, seed=0):
    """Categories whose every combination has its own class, so rows that agree by chance do teach each other."""
    random = np.random.default_rng(seed)
    X = random.integers(0, sizes, (n_rows, len(sizes)))
    return X, np.random.default_rng(9).integers(0, 2, sizes)[tuple(X.T)]


def forest(**parameters):
    return RandomForestClassifier(60, oob_score=True, random_state=0, **parameters)


def _copied():
    (X, y), random = coins(600), np.random.default_rng(0)
    drawn = random.integers(0, 600, 1500)
    return {
        "twice": twice(X, y),
        "five times": (X.repeat(5, axis=0), y.repeat(5)),
        "a third of the rows": (np.r_[X, X[:200]], np.r_[y, y[:200]]),
        "resampled": (X[drawn], y[drawn]),
        "one column": twice(X[:, :1], y),
        "one column beside flags": twice(np.c_[X[:, 0], X[:, 1:] > 0], y),
        "two decimals": twice(X.round(2), y),
        "many flags": twice(random.integers(0, 2, (600, 24)), y),
        "text and blanks": twice(
            pd.DataFrame({"a": np.where(X[:, 1] > 1, np.nan, X[:, 0]), "b": X[:, 2], "c": (X[:, 3] > 0).astype(str)}), y
        ),
        "sparse": twice(sparse.random_array((600, 8000), density=0.002, rng=0, format="csr"), y),
    }


COPIED = _copied()


@pytest.mark.parametrize(("X", "y"), COPIED.values(), ids=COPIED)
def test_copies_stay_together(X, y):
    assert forest().fit(X, y).oob_score_ == HALF
    assert DecisionTreeClassifier(pruning="cv").fit(X, y).pruning_table_["validation_loss"][-1] == HALF
    assert DecisionTreeClassifier(pruning="cv").fit(X, y).get_n_leaves() < 10


def test_copies_fool_neither_compare_nor_a_validation_set():
    X, y = COPIED["twice"]
    assert sapwood.compare(X, y)["accuracy"].max() < 0.58
    assert DecisionTreeClassifier(pruning="reduced_error").fit(X, y).pruning_table_["validation_loss"][-1] > 0.4


def test_copies_of_a_rare_class_stay_together():
    X, _ = coins(6000)
    rows, y = np.r_[np.arange(6000), np.arange(40)], np.arange(6000) < 40
    assert roc_auc_score(y[rows], forest().fit(X[rows], y[rows]).oob_decision_function_[:, 1]) < 0.65


def test_intervals_cover_in_spite_of_copies():
    X, _ = coins(3000)
    y = X[:, 0] + np.random.default_rng(5).normal(size=3000)
    model = RandomForestRegressor(quantiles=True, random_state=0).fit(*twice(X[:1000], y[:1000]))
    low, high = model.predict_quantiles(X[1000:], [0.05, 0.95]).T
    assert np.mean((low <= y[1000:]) & (y[1000:] <= high)) == pytest.approx(0.9, abs=0.03)


def _alike_by_chance():
    X, y = lookup(3000, (6, 6, 6))
    products = np.random.default_rng(0).random((60, 5))[np.arange(3000) % 60]
    return {
        "few categories": (X, y),
        "thinly filled": lookup(1500, (10, 10, 10)),
        "one-hot": (np.eye(6)[X].reshape(3000, -1), y),
        "a column twice": (np.c_[X, X[:, 0]], y),
        "one column": lookup(900, (300,)),
        "a grid of doses": (np.log1p(X) / 7, y),
        "products, with targets that differ": (products, np.arange(3000) // 60 % 2),
        "planets": sapwood.datasets.load_planets(return_X_y=True),
    }


@pytest.mark.parametrize(("X", "y"), _alike_by_chance().values(), ids=_alike_by_chance())
def test_rows_that_agree_by_chance_do_not_stay_together(X, y):
    assert find_copies(read_unweighted(DecisionTreeClassifier(), X, y)) is None


def visits(n_patients=300):
    random = np.random.default_rng(0)
    patients = np.arange(n_patients).repeat(4)
    X = random.normal(size=(n_patients, 3))[patients] + random.normal(0, 0.01, (len(patients), 3))
    return pd.DataFrame(X, columns=list("abc")), random.integers(0, 2, n_patients)[patients], patients


def test_a_forest_draws_whole_groups():
    X, y, patients = visits()
    model = forest(max_samples=600).fit(X, y, groups=patients)
    assert model.oob_score_ == HALF
    assert forest().fit(X, y).oob_score_ > 0.95
    for rows in model.estimators_samples_:
        assert (len(rows), np.ptp(np.bincount(rows, minlength=1200).reshape(-1, 4), axis=1).max()) == (600, 0)
    one_each = forest(max_samples=150).fit(X[::4], y[::4]).oob_importances(X[::4], y[::4])
    assert_allclose(model.oob_importances(X, y)["standard_error"], one_each["standard_error"], rtol=0.3)


def test_a_subjects_rows_stay_together_unasked():
    X, y, patients = visits()
    with pytest.warns(UserWarning, match="same 'patient_id' share their target"):
        assert forest().fit(X.assign(patient_id=patients), y).oob_score_ == HALF
    with pytest.warns(UserWarning, match="same 'patient_id'"):
        assert DecisionTreeClassifier(pruning="cv").fit(X.assign(patient_id=patients), y).get_n_leaves() == 1


@pytest.mark.parametrize("class_weight", [None, "balanced", "balanced_subsample", {0: 1, 1: 1000}])
def test_every_row_is_out_of_bag_for_a_third_of_the_trees(class_weight):
    (X, _), random = coins(8000), np.random.default_rng(1)
    y = (random.random(8000) < np.where(X[:, 0] > 0.8, 0.1, 0.005)).astype(int)
    weights = np.where(np.arange(4000) < 5, 1e6, 1) if class_weight is None else None
    model = forest(class_weight=class_weight, min_samples_leaf=5).set_params(n_estimators=200)
    model.fit(X[:4000], y[:4000], weights)
    left_out = np.mean([np.bincount(rows, minlength=4000) == 0 for rows in model.estimators_samples_], axis=0)
    assert 0.2 < left_out.min() < left_out.max() < 0.53
    new = roc_auc_score(y[4000:], model.predict_proba(X[4000:])[:, 1])
    assert roc_auc_score(y[:4000], model.oob_decision_function_[:, 1]) == pytest.approx(new, abs=0.07)
    if weights is None:
        assert model.oob_importances(X[:4000], y[:4000])["importance"].argmax() == 0


def test_the_out_of_bag_curve_and_a_metric_get_the_sample_weights():
    (X, y), weights = coins(), np.arange(800) % 7
    model = forest(class_weight={0: 9, 1: 1}).fit(X, y, weights)
    is_right = model.oob_decision_function_.argmax(axis=1) == y
    assert [model.oob_score_, 1 - model.oob_curve_[-1]] == pytest.approx([np.average(is_right, weights=weights)] * 2)
    model.set_params(oob_score=lambda y, answers, sample_weight=None: sample_weight.sum())
    assert model.fit(X, y, weights).oob_score_ == weights.sum()


@pytest.mark.parametrize("first", [{"max_samples": 0.2}, {"max_samples": 2.0}, {"bootstrap": False}])
def test_a_warm_start_remembers_what_each_tree_drew(first, tmp_path):
    X, y = coins()
    model = RandomForestClassifier(40, warm_start=True, random_state=0, **first).fit(X, y)
    model.set_params(n_estimators=80, max_samples=None, bootstrap=True, oob_score=True).fit(X, y).save(tmp_path / "m")
    assert model.oob_score_ == HALF
    for each in model, sapwood.load(tmp_path / "m"):
        for tree, rows in zip(each.estimators_, each.estimators_samples_, strict=True):
            assert (len(rows), len(set(rows))) == (tree.tree_.root.weight, tree.tree_.root.n_rows)
    with pytest.raises(ValueError, match="same rows and weights"):
        model.set_params(n_estimators=90).fit(X[::-1], y)


def test_the_training_rows_may_come_in_any_order(tmp_path):
    X, y = coins()
    X, y = X[np.argsort(y)], np.sort(y)
    model, within = forest().fit(X, y, 1 + np.arange(800) % 3), np.lexsort((np.arange(800)[::-1], y))
    assert model.oob_importances(X[within], y) == model.oob_importances(X, y)
    page = sapwood.report(model, X[within], y, tmp_path / "a.html", sample_weight=1 + within % 3).read_text("utf-8")
    assert f'"number">{model.oob_score_:.1%}<' in page
    model._fitted_model = replace(
        model._fitted_model, provenance=model._fitted_model.provenance._replace(order=None)
    )  # as in a small forest of a large table
    for other in X[within], X + 1:
        with pytest.raises(ValueError, match="same rows"):
            model.oob_importances(other, y)


def seen(model, X, y):
    return share_seen(model_of(model), X, read_in_full(model_of(model), (X, y, None)))


@pytest.mark.parametrize("n_rows", [30, 800, 40_000])
@pytest.mark.parametrize("copies", [1, 2])
def test_training_rows_are_recognised(n_rows, copies, tmp_path):
    X, y = coins(2 * n_rows)
    X = pd.DataFrame(X).assign(town=(X[:, 0] * 9).astype(int).astype(str))
    own = np.arange(n_rows).repeat(copies)
    DecisionTreeClassifier(max_depth=1).fit(X.iloc[own], y[own]).save(tmp_path / "m")
    model, order = sapwood.load(tmp_path / "m"), np.argsort(X[0][:n_rows])
    assert (tmp_path / "m").stat().st_size < 12_000
    for rows in order, order[1:], order[: n_rows // 3]:
        assert seen(model, X.iloc[rows, ::-1], y[rows]) > 0.99
    assert seen(model, X[n_rows:], y[n_rows:]) == 0
    assert seen(model, X, y) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("sizes", [(3, 4), (6, 6, 6), (10, 10, 10), (20, 20, 20)])
def test_new_rows_of_few_categories_are_not_taken_for_training_rows(sizes):
    X, y = lookup(2000, sizes)
    model = DecisionTreeClassifier().fit(X, y)
    assert seen(model, X[:0:-1], y[:0:-1]) == 1
    assert [seen(model, *lookup(n_rows, sizes, seed)) for seed in range(1, 21) for n_rows in (300, 2000)] == [0] * 40


def test_a_few_huge_amounts_do_not_prune_a_regression_to_one_leaf():
    random = np.random.default_rng(0)
    X = random.random((20_000, 3))
    y = np.where(X[:, 0] > 0.5, 1.5, 1) * random.lognormal(0, 1, 20_000)
    model = DecisionTreeRegressor(pruning="cv").fit(X, y)
    table = model.pruning_table_
    assert table["validation_loss"][0] < table["validation_loss"].min() + table["standard_error"].min()
    assert (model.get_n_leaves(), model.tree_.threshold[0]) == (2, pytest.approx(0.5, abs=0.02))


@pytest.mark.parametrize("rate", [0.5, 0.05])
def test_the_brier_score_gives_one_leaf_on_noise_nine_times_in_ten(rate):
    model, sizes = DecisionTreeClassifier(pruning="cv", pruning_loss="brier"), []
    for seed in range(100):
        X, _ = coins(500, 5, seed)
        sizes.append(model.fit(X, np.random.default_rng(seed + 100).random(500) < rate).get_n_leaves())
    assert sizes.count(1) >= 90


@pytest.mark.parametrize("monotonic_cst", [None, [1]])
def test_shares_of_rows_are_real_under_class_weights(monotonic_cst, tmp_path):
    X, y = {"x": [0] * 900 + [1] * 100}, ["good"] * 891 + ["bad"] * 9 + ["good"] * 89 + ["bad"] * 11
    X = {"x": [-x for x in X["x"]]}
    DecisionTreeClassifier(class_weight="balanced", monotonic_cst=monotonic_cst).fit(X, y).save(tmp_path / "m")
    model = sapwood.load(tmp_path / "m")
    assert_array_equal(model.rules()["prediction"], ["bad", "good"])
    assert_allclose(model.rules()["accuracy"], [0.11, 0.99])
    assert model.explain([{"x": -1}])[0].startswith("bad (11% of 100 rows)")
    assert "11% of 100 rows" in sapwood.export_svg(model)
    assert '>100</td><td class="number">11%<' in sapwood.report(model, X, y, tmp_path / "a.html").read_text("utf-8")


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample"])
def test_a_forests_trees_show_the_shares_of_the_rows_that_they_drew(class_weight):
    X, _ = coins()
    y = np.arange(800) % 9 == 0
    model = RandomForestClassifier(3, max_depth=2, class_weight=class_weight, random_state=0).fit(X, y)
    for tree, rows in zip(model.estimators_, model.estimators_samples_, strict=True):
        table, is_right = tree.rules(), tree.predict(X[rows]) == y[rows]
        assert_allclose(table["accuracy"], [is_right[tree.apply(X[rows]) == leaf].mean() for leaf in table["leaf"]])


@pytest.mark.parametrize("tree", [sapwood.DecisionTreeClassifier, sapwood.DecisionTreeRegressor])
@pytest.mark.parametrize("trap", ["copies", "groups", "uneven shares", "whole weights"])
def test_a_test_of_significance_counts_only_independent_rows(tree, trap):
    leaves = []
    for seed in range(10):
        random, rows = np.random.default_rng(seed), np.arange(1500) // (5 if trap in ("copies", "groups") else 1)
        X, y = random.normal(size=(1500, 4))[rows], random.integers(0, 2, 1500)[rows]
        X += random.normal(size=X.shape) / 1000 * (trap == "groups")
        amounts = random.lognormal(sigma=1.5, size=1500)
        weights = {"uneven shares": amounts / 99, "whole weights": np.ceil(9 * amounts)}.get(trap)
        groups = rows if trap == "groups" else None
        leaves.append(tree(pruning="chi2").fit(X, y, weights, groups=groups).get_n_leaves())
        assert tree().fit(X, y, weights).prune("chi2", X, y, weights, groups=groups).get_n_leaves() == leaves[-1]
        assert tree(pruning="chi2").fit(X, X[:, 0] > 0, weights, groups=groups).get_n_leaves() == 2
    assert leaves.count(1) >= 9


@pytest.mark.parametrize("n_values", [3, 10**6], ids=["a table of counts", "continuous columns"])
def test_a_weight_of_three_is_three_rows_in_a_test_of_significance(n_values):
    random = np.random.default_rng(0)
    X, counts = random.integers(0, n_values, (3000, 3)) / n_values, random.integers(1, 6, 3000)
    y = X.sum(axis=1) + random.normal(size=3000) / 2 > 1.2
    weighted, repeated = (sapwood.DecisionTreeClassifier(pruning="chi2") for _ in range(2))
    weighted.fit(X, y, counts), repeated.fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.get_n_leaves() == repeated.get_n_leaves() > 4
