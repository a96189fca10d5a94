"""A chosen threshold, and an answer's interval, hold on new rows."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import sapwood as sw
from sapwood.analysis.intervals import Intervals, record_errors
from sapwood.model.estimator import model_of


def loans(seed, n_rows=2000, signal=2.0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3))
    return X, np.where(signal * X[:, 0] + random.logistic(size=n_rows) > 2.5, "bad", "good")


def figures(is_flagged, is_case, weights=1):
    flagged, cases, both = ((weights * each).sum() for each in (is_flagged, is_case, is_flagged & is_case))
    share = flagged / np.broadcast_to(weights, len(is_case)).sum()
    return {"recall": both / cases, "precision": both / (flagged or np.nan), "share": share}


@pytest.fixture(scope="module")
def tree():
    return sw.DecisionTreeClassifier(min_samples_leaf=60).fit(*loans(0))


@pytest.fixture(scope="module")
def forest():
    return sw.RandomForestClassifier(60, min_samples_leaf=10, oob_score=True, random_state=0).fit(*loans(0))


AIMS = [("recall", 0.8), ("recall", 1), ("precision", 0.6), ("share", 0.25), ("share", 1)]


def best_flags(shares, is_case, weights, aim, wanted):
    options = [(figures(shares >= each, is_case, weights), shares >= each) for each in np.unique(shares)]
    if aim == "share":
        return next(flags for own, flags in options if own[aim] <= wanted + 1e-12)
    meeting = [(own, flags) for own, flags in options if own[aim] >= wanted - 1e-12]
    return min(meeting, key=lambda each: (-each[0]["recall"] * (aim == "precision"), each[0]["share"]))[1]


@pytest.mark.parametrize(("aim", "wanted"), AIMS)
@pytest.mark.parametrize("kind", ["tree", "forest"])
@pytest.mark.parametrize("label", [None, "good"])
def test_the_threshold_is_the_best_that_meets_the_aim_on_held_out_rows(kind, aim, wanted, label, request):
    model, (X, y), weights = request.getfixturevalue(kind), loans(1, 400), np.random.default_rng(0).random(400)
    chosen = sw.choose_threshold(model, X, y, weights, pos_label=label, **{aim: wanted})
    shares, label = model.predict_proba(X)[:, int(label == "good")], label or "bad"
    if not (expected := best_flags(shares, y == label, weights, aim, wanted)).all():
        assert len(repr(chosen.decision_threshold)) < 10
    assert ((chosen.predict(X) == label) == expected).all()
    assert model.decision_threshold is None


@pytest.mark.parametrize(("aim", "wanted"), [("recall", 0.8), ("precision", 0.6), ("share", 0.25)])
def test_a_forests_own_rows_are_answered_out_of_bag_in_any_order(forest, aim, wanted):
    (X, y), (new, truth), shares = loans(0), loans(1, 20_000), forest.oob_decision_function_[:, 0]
    chosen = sw.choose_threshold(forest, X[::-1], y[::-1], **{aim: wanted})
    assert ((shares >= chosen.decision_threshold) == best_flags(shares, y == "bad", 1, aim, wanted)).all()
    assert figures(chosen.predict(new) == "bad", truth == "bad")[aim] == pytest.approx(wanted, abs=0.05)
    assert (hasattr(forest, "oob_score_"), hasattr(chosen, "oob_score_")) == (True, False)


@pytest.mark.parametrize("trap", ["none", "weights", "copies", "groups"])
def test_on_a_rare_coin_recall_holds_and_precision_is_out_of_reach(trap):
    random, units = np.random.default_rng(0), np.arange(4000) // (2 if trap in ("copies", "groups") else 1)
    (X, y), (new, truth) = (each[units] for each in loans(0, 4000, 0)), loans(1, 20_000, 0)
    X = X + random.normal(size=X.shape) * 1e-3 * (trap == "groups")
    weights = random.integers(1, 9, 4000) if trap == "weights" else None
    forest = sw.RandomForestClassifier(60, min_samples_leaf=5, random_state=0)
    forest.fit(X, y, weights, groups=units if trap == "groups" else None)
    flags = sw.choose_threshold(forest, X, y, weights, recall=0.5).predict(new) == "bad"
    assert figures(flags, truth == "bad")["recall"] == pytest.approx(0.5, abs=0.1)
    with warnings.catch_warnings(action="error"), pytest.raises((ValueError, UserWarning), match=r"No threshold|luck"):
        sw.choose_threshold(forest, X, y, weights, precision=0.6)


@pytest.mark.parametrize("costs", [{("bad", "good"): 6}, {("good", "bad"): 500}], ids=["misses", "flags nothing"])
def test_with_no_aim_the_threshold_costs_least(costs):
    (X, y), tree = loans(1), sw.DecisionTreeClassifier(max_depth=2, costs=costs).fit(*loans(0))
    least = sw.evaluate(tree, X, y).thresholds["cost"].min()
    assert sw.evaluate(sw.choose_threshold(tree, X, y), X, y).scores["cost"] == pytest.approx(least)


def test_training_rows_are_refused_unless_they_can_be_out_of_bag(tree, forest):
    X, y = loans(0)
    for model, rows in (tree, 2000), (forest, 900), (sw.ExtraTreesClassifier(3, random_state=0).fit(X, y), 2000):
        with pytest.raises(ValueError, match="learned from these rows"):
            sw.choose_threshold(model, X[:rows], y[:rows], recall=0.8)


@pytest.mark.parametrize(
    ("aims", "words"),
    [
        ({"recall": 0.5, "share": 0.5}, "one aim"),
        ({"recall": 80}, "recall"),
        ({"share": 0.001}, "the least is"),
        ({"precision": 0.999}, "the most is"),
        ({"pos_label": "x"}, "pos_label names 'x'"),
    ],
)
def test_bad_aims(tree, aims, words):
    with pytest.raises(ValueError, match=words):
        sw.choose_threshold(tree, *loans(1), **aims)


@pytest.mark.parametrize("aims", [{}, {"recall": 0.5}, {"precision": 0.5}])
def test_rows_with_no_case_are_refused(tree, aims):
    with pytest.raises(ValueError, match="no case"):
        sw.choose_threshold(tree, loans(1)[0], ["good"] * 2000, **aims)


def intervals_of(model, X, level):
    return np.array(Intervals(model, level).of(model_of(model).ensemble.encode(X)))


@pytest.mark.parametrize("settings", [{}, {"class_weight": {"bad": 4}}, {"class_prior": {"bad": 0.02}}], ids=str)
def test_a_leafs_interval_is_wilsons_with_its_odds_weighted(settings):
    X, y = loans(0)
    tree = sw.DecisionTreeClassifier(max_depth=2, **settings).fit(X, y)
    leaves, root = tree.apply(X), tree.tree_.value[0, 0]
    odds = root[0] / root[1] * np.mean(y == "good") / np.mean(y == "bad")
    tests = [stats.binomtest(sum(y[leaves == leaf] == "bad"), sum(leaves == leaf)) for leaf in leaves[:9]]
    ends = np.transpose([each.proportion_ci(0.9, "wilson") for each in tests])
    assert_allclose(intervals_of(tree, X[:9], 0.9), ends * odds / (ends * odds + 1 - ends))


@pytest.mark.parametrize("kind", ["held-out errors", "quantiles"])
def test_an_interval_for_a_number_covers_new_rows(kind):
    random = np.random.default_rng(0)
    X = random.random((3, 3000, 2))
    y = 10 * X[..., 0] + random.exponential(1 + 3 * X[..., 0])
    if kind == "quantiles":
        model = sw.RandomForestRegressor(30, quantiles=True, min_samples_leaf=5, random_state=0).fit(X[0], y[0])
    else:
        model = sw.DecisionTreeRegressor(max_depth=4).fit(X[0], y[0])
        model.source_ = {"errors": record_errors(sw.evaluate(model, X[1], y[1]))}
    low, high = intervals_of(model, X[2], 0.8)
    for half in X[2, :, 0] < 0.5, X[2, :, 0] >= 0.5:
        assert ((low <= y[2]) & (y[2] <= high))[half].mean() == pytest.approx(0.8, abs=0.04)


def test_a_model_that_has_no_interval_says_so(tree, forest):
    numbers = sw.DecisionTreeRegressor().fit([[0], [1]], [0, 1])
    for model, level, words in (forest, 0.9, "a tree"), (numbers, 0.9, "held-out errors"), (tree, 90, "at most 0.99"):
        with pytest.raises(ValueError, match=words):
            Intervals(model, level)
