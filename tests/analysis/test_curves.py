"""An evaluation's tables, and the figures of leaves on new rows, against scikit-learn, SciPy and plain sums."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

import sapwood as sw

COSTS = {("bad", "good"): 5, ("good", "good"): -0.5}


def loans(seed, n_rows=800, shift=0.0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3)) + shift
    return X, np.where(1.5 * X[:, 0] + X[:, 1] + random.logistic(size=n_rows) > 2, "bad", "good")


def rows_of(table):
    return [{name: table[name][i] for name in table.columns} for i in range(len(table))]


def fit_tree(**settings):
    return sw.DecisionTreeClassifier(max_leaf_nodes=6, min_samples_leaf=40, **settings).fit(*loans(0))


@pytest.fixture(scope="module", params=["tree", "forest"])
def model(request):
    forest = sw.RandomForestClassifier(9, min_samples_leaf=4, costs=COSTS, random_state=0)
    return fit_tree(costs=COSTS) if request.param == "tree" else forest.fit(*loans(0))


@pytest.fixture(params=["even", "whole", "fractional"])
def weights(request):
    random = np.random.default_rng(2)
    return {"even": np.ones(800), "whole": random.poisson(1, 800), "fractional": random.lognormal(size=800)}[
        request.param
    ]


@pytest.mark.parametrize("label", [None, "good"])
def test_curves_equal_scikit_learns(model, weights, label):
    X, y = loans(1)
    found, kept = sw.evaluate(model, X, y, weights, label), weights > 0
    rows = (y == (label or "bad"))[kept], model.predict_proba(X)[kept, int(label == "good")]
    false_rate, recall, thresholds = metrics.roc_curve(*rows, sample_weight=weights[kept], drop_intermediate=False)
    assert_allclose([found.roc[name] for name in found.roc.columns], [thresholds, false_rate, recall])
    assert found.scores["ks"] == pytest.approx(abs(recall - false_rate).max())
    precision, recall, thresholds = metrics.precision_recall_curve(*rows, sample_weight=weights[kept])
    table = found.precision_recall
    assert_allclose([table[name][::-1] for name in table.columns], [thresholds, recall[:-1], precision[:-1]])
    for name, score in ("auc", metrics.roc_auc_score), ("average_precision", metrics.average_precision_score):
        assert found.scores[name] == pytest.approx(score(*rows, sample_weight=weights[kept]), abs=1e-5)


def test_ks_equals_scipys_and_a_weight_is_so_many_rows(model):
    (X, y), counts = loans(1), np.random.default_rng(0).poisson(1, 800)
    weighted, X, y = sw.evaluate(model, X, y, counts), X.repeat(counts, axis=0), y.repeat(counts)
    shares, repeated = model.predict_proba(X)[:, 0], sw.evaluate(model, X, y)
    assert weighted.scores["ks"] == pytest.approx(stats.ks_2samp(shares[y == "bad"], shares[y == "good"]).statistic)
    for name in "gains", "thresholds":
        assert_allclose(*(pd.DataFrame(dict(getattr(each, name).items())) for each in (weighted, repeated)), atol=1e-12)
    assert_allclose(weighted.calibration["observed"], repeated.calibration["observed"])


def test_gains_sum_each_leaf_or_tenth_from_the_riskiest(model, weights):
    X, y = loans(1)
    table, shares = sw.evaluate(model, X, y, weights).gains, model.predict_proba(X)[:, 0]
    order = np.argsort(-shares, kind="stable")
    rows, cases = weights[order].cumsum(), (weights * (y == "bad"))[order].cumsum()
    ends = rows.searchsorted(table["cumulative_rows"] - 1e-9)
    assert_allclose([table["cumulative_rows"], table["cumulative_cases"]], [rows[ends], cases[ends]])
    assert_allclose([table["share_of_rows"], table["share_of_cases"]], [rows[ends] / rows[-1], cases[ends] / cases[-1]])
    assert_allclose(table["lift"], table["cases"] / table["rows"] / (cases[-1] / rows[-1]))
    assert_allclose(table["cumulative_lift"], table["share_of_cases"] / table["share_of_rows"])
    if "leaf" in table:
        assert_allclose(table["rows"], np.bincount(model.apply(X), weights)[table["leaf"]])
    else:
        assert_allclose(table["rows"][:5] / rows[-1], 0.1, atol=0.02)


def test_calibration_equals_scikit_learns():
    X, y = loans(1)
    forest = sw.RandomForestClassifier(30, min_samples_leaf=30, max_features=1, random_state=0).fit(*loans(0))
    table = sw.evaluate(forest, X, y).calibration
    expected = calibration_curve(y == "bad", forest.predict_proba(X)[:, 0], n_bins=10, strategy="quantile")
    assert_allclose([table["observed"], table["predicted"]], expected)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_each_threshold_costs_what_the_model_would_with_it(weights, n_classes):
    (X, y), (new, truth) = ((X, np.where((X[:, 2] > 0.5) & (n_classes > 2), "fair", y)) for X, y in map(loans, (0, 1)))
    tree = sw.DecisionTreeClassifier(max_depth=3, costs=COSTS, pos_label="bad").fit(X, y)
    table = sw.evaluate(tree, new, truth, weights).thresholds
    for row in rows_of(table)[1:]:
        answers = tree.set_params(decision_threshold=row["threshold"]).predict(new)
        costs = [COSTS.get(pair, pair[0] != pair[1]) for pair in zip(truth, answers, strict=True)]
        assert row["cost"] == pytest.approx(np.average(costs, weights=weights))
        assert row["cost"] == pytest.approx(sw.evaluate(tree, new, truth, weights).scores["cost"])
        counts = metrics.confusion_matrix(truth == "bad", answers == "bad", sample_weight=weights).ravel()
        names = "true_negatives", "false_positives", "false_negatives", "true_positives"
        assert [row[name] for name in names] == pytest.approx(counts)


def test_a_prior_weighs_the_rows_that_are_scored():
    (X, y), tree = loans(1), fit_tree(class_prior={"bad": 0.03})
    weights = np.where(y == "bad", 0.03 / np.mean(y == "bad"), 0.97 / np.mean(y == "good"))
    found = sw.evaluate(tree, X, y)
    expected = metrics.average_precision_score(y == "bad", tree.predict_proba(X)[:, 0], sample_weight=weights)
    assert (found.scores["average_precision"], found.baseline["accuracy"]) == pytest.approx((expected, 0.97))


def test_rows_with_no_case_have_no_ranking_and_still_plot(model):
    plt = pytest.importorskip("matplotlib.pyplot")
    X, y = loans(1)
    found = sw.evaluate(model, X[y == "good"], y[y == "good"])
    assert np.isnan([found.scores["ks"], found.scores["average_precision"], *found.gains["lift"]]).all()
    assert found.baseline["log_loss"] >= 0
    assert len(found.plot().axes) == 7
    found = sw.evaluate(model, X, y)
    assert_array_equal(found.plot("roc").lines[-1].get_ydata(), found.roc["recall"])
    plt.close("all")


def test_rules_give_each_leafs_rate_interval_and_stability():
    (X, y), tree = loans(1, shift=0.4), fit_tree()
    table, leaves = tree.rules(X, y, level=0.9), tree.apply(X)
    for row in rows_of(table):
        own = y[leaves == row["leaf"]] == "bad"
        interval = stats.binomtest(own.sum(), len(own)).proportion_ci(0.9, "wilson")
        expected = len(own), own.sum(), own.mean(), own.mean() / np.mean(y == "bad"), *interval
        names = "new_rows", "new_cases", "new_rate", "new_lift", "low", "high"
        assert [row[name] for name in names] == pytest.approx(expected)
    index = stats.entropy(table["rows"], table["new_rows"]) + stats.entropy(table["new_rows"], table["rows"])
    assert [table["stability"].sum(), tree.rules(X)["stability"].sum()] == pytest.approx([index] * 2)
    assert np.isfinite(tree.rules(X[:1], y[:1])["stability"]).all()


@pytest.mark.parametrize("settings", [{}, {"class_weight": "balanced"}, {"class_prior": {"bad": 0.03}}], ids=str)
def test_the_training_rows_are_stable(settings, weights):
    X, y = loans(0)
    table = sw.DecisionTreeClassifier(max_depth=2, **settings).fit(X, y, weights).rules(X, y, weights)
    for name in "rows", "share", "cases", "rate", "lift":
        assert_allclose(table[f"new_{name}"], table[name], atol=1e-9)
    assert_allclose(table["stability"], 0, atol=1e-12)


def test_rules_give_students_interval_for_a_mean():
    (X, _), (new, _) = loans(0), loans(1)
    tree = sw.DecisionTreeRegressor(max_depth=2).fit(X, X.sum(axis=1))
    table = tree.rules(new, new.sum(axis=1))
    expected = [stats.ttest_1samp(new[tree.apply(new) == leaf].sum(axis=1), 0) for leaf in table["leaf"]]
    assert_allclose(np.c_[table["low"], table["high"]], [each.confidence_interval() for each in expected])


@pytest.mark.parametrize("design", ["even", "weights", "sampled by class"])
def test_intervals_cover_the_true_rates_as_often_as_they_say(design):
    random, rates, covered = np.random.default_rng(0), np.array([0.01, 0.03, 0.05, 0.11]), []

    def draw():
        x = random.integers(0, 4, 4000)
        y = random.random(4000) < rates[x]
        kept = y | (random.random(4000) < (0.06 if design == "sampled by class" else 1))
        return x[kept, None], y[kept], random.lognormal(0, 0.7, 4000) if design == "weights" else None

    prior = {True: rates.mean()} if design == "sampled by class" else None
    tree = sw.DecisionTreeClassifier(class_prior=prior).fit(*draw())
    for _ in range(100):
        table = tree.rules(*draw(), level=0.8)
        covered.append((table["low"] <= rates) & (rates <= table["high"]))
    assert 0.74 < np.mean(covered) < 0.9
