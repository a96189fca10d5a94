"""Importances, the curve, quantiles and tuning; and adding trees to a forest."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from support.tables import make_table

from sapwood import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor

each_forest = pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])


@each_forest
def test_noise_has_no_importance_however_many_values_it_has(kind):
    random = np.random.default_rng(0)
    X = {"signal": random.integers(0, 2, 2000), "many": random.random(2000), "few": random.integers(0, 2, 2000)}
    X["towns"], y = random.integers(0, 300, 2000).astype(str), X["signal"] ^ (random.random(2000) < 0.2)
    model = kind(random_state=0).fit(X, y)
    table = model.oob_importances(X, y)
    assert model.feature_importances_[1] > 0.2
    assert (abs(table["importance"][1:]) < 3 * table["standard_error"][1:]).all()
    # A shuffled signal turns errors of 0.32 into 0.5, which the Brier score counts twice.
    assert table["importance"][0] == pytest.approx(0.18 * (1 + (kind is RandomForestClassifier)), rel=0.2)
    assert model.set_params(n_jobs=1).oob_importances(X, y) == table


def test_importance_is_twice_a_columns_variance_in_a_linear_target(monkeypatch):
    X = np.random.default_rng(0).random((4000, 3))
    y = X @ [[3, 0], [2, 0], [0, 0]]
    model = RandomForestRegressor(30, random_state=0).fit(X, y)
    found = model.oob_importances(X, y)["importance"]
    assert_allclose(found, [9 / 12, 4 / 12, 0], atol=0.05)  # the mean over two outputs
    errors = model.oob_importances(X, y)["standard_error"]
    monkeypatch.setattr("sapwood.learn.forest.importances._MOST_CELLS", 0)
    monkeypatch.setattr("sapwood.engine.predict.permutation._CELLS_A_BLOCK", 50)
    assert_allclose(model.oob_importances(X, y)["importance"], found)
    assert_allclose(model.oob_importances(X, y)["standard_error"], errors, rtol=0.3)


@pytest.mark.parametrize("oblique", [False, True])
def test_copies_of_noise_have_no_importance_and_copies_of_a_signal_share_theirs(oblique):
    random = np.random.default_rng(0)
    signal, noise, codes = random.random(3000), random.random(3000), random.integers(5, size=3000)
    X = {"signal": signal, "noise": noise, "twin": 1 - 3 * signal, "again": noise * 7}
    X |= {
        "town": codes.astype(str),
        "code": (codes * 3 % 5).astype(str),
        "other": random.permutation(codes).astype(str),
    }
    y = 3 * signal + random.normal(size=3000)
    model = RandomForestRegressor(max_features=3, oblique=oblique, random_state=0).fit(X, y)
    assert model.oob_importances(X, y)["importance"][[1, 3]].max() < 0.03
    found = model.oob_importances(X, y, "auto")
    assert found["column"].tolist() == ["signal & twin", "noise & again", "town & code", "other"]
    assert_allclose(found["importance"], [1.5, 0, 0, 0], atol=0.2)
    assert model.oob_importances(X, y, [["twin", 0], ("noise", "again"), {"town", "code"}]) == found
    for together, words in (["signal", "twin"], "lists of columns"), ([[0, 1], [1]], "two sets"), ([["z"]], "'z'"):
        with pytest.raises(ValueError, match=words):
            model.oob_importances(X, y, together)


@each_forest
@pytest.mark.filterwarnings("ignore:Some inputs")
def test_the_curve_is_the_loss_of_each_smaller_forest(kind):
    X, y = make_table(0, 300, 0.1, "gini")
    curve = kind(30, oob_score=True, random_state=0).fit(X, y).oob_curve_
    for n_trees in 1, 7, 30:
        model = kind(n_trees, oob_score=True, random_state=0).fit(X, y)
        loss = 1 - model.oob_score_ if kind is RandomForestClassifier else np.nanmean((model.oob_prediction_ - y) ** 2)
        assert curve[n_trees - 1] == pytest.approx(loss)


@pytest.mark.parametrize("settings", [{}, {"min_samples_leaf": 20}, {"tune": "oob"}])
def test_intervals_cover_and_follow_the_noise(settings):
    random = np.random.default_rng(0)
    X = random.random((8000, 4))
    y = 5 * X[:, 0] + (0.2 + X[:, 1]) * random.exponential(size=8000)
    model = RandomForestRegressor(quantiles=True, random_state=0, **settings).fit(X[:4000], y[:4000])
    found = model.predict_quantiles(X[4000:], [0.05, 0.3, 0.5, 0.95])
    assert_allclose((y[4000:, None] <= found).mean(axis=0), [0.05, 0.3, 0.5, 0.95], atol=0.025)
    assert (np.diff(found) >= 0).all()
    widths = found[:, -1] - found[:, 0]
    assert widths[X[4000:, 1] > 0.75].mean() > 1.7 * widths[X[4000:, 1] < 0.25].mean()


@each_forest
def test_tuning_smooths_noisy_data_and_gives_an_ordinary_forest(kind):
    random = np.random.default_rng(0)
    X = random.random((6000, 6))
    y = random.random(6000) < 0.3 + 0.4 * X[:, 0]
    plain, tuned = (kind(random_state=0, tune=tune).fit(X[:2000], y[:2000]) for tune in (None, "oob"))
    found = [
        getattr(model, "predict_proba", model.predict)(X[2000:]).reshape(4000, -1)[:, -1] for model in (plain, tuned)
    ]
    losses = [np.mean((each - y[2000:]) ** 2) for each in found]
    assert losses[1] < 0.98 * losses[0]
    assert tuned.tuning_table_["loss"].min() == pytest.approx(
        losses[1] * (1 + (kind is RandomForestClassifier)), rel=0.04
    )
    assert_array_equal(clone(plain).set_params(**tuned.best_params_).fit(X[:2000], y[:2000]).apply(X), tuned.apply(X))


@each_forest
def test_a_warm_start_equals_one_fit(kind, capsys):
    X, y = make_table(0, 200, 0.1, "gini")
    model = kind(20, warm_start=True, random_state=0).fit(X, y)
    first = model[0]
    model.set_params(n_estimators=30, oob_score=True, verbose=1).fit(X, y)
    whole = kind(30, oob_score=True, random_state=0).fit(X, y)
    assert (model[0], model.oob_score_) == (first, whole.oob_score_)
    assert_array_equal(model.apply(X), whole.apply(X))
    assert capsys.readouterr().err.startswith("Grew 10 of 10 trees")
    assert len(model.set_params(n_estimators=35, oob_score=False).fit(X[:50], y[:50])) == 35
    with pytest.raises(ValueError, match="n_estimators=5 must be larger"):
        model.set_params(n_estimators=5).fit(X, y)


def test_bad_calls():
    X, y = np.arange(40)[:, None], np.arange(40)
    plain, ready = RandomForestRegressor().fit(X, y), RandomForestRegressor(quantiles=True).fit(X, y)
    for call, words in [
        (lambda: plain.predict_quantiles(X, [0.5]), "quantiles=True"),
        (lambda: ready.predict_quantiles(X, [5, 95]), "from 0 to 1"),
        (lambda: plain.oob_importances(X[:9], y[:9]), "the 40 that"),
        (lambda: ExtraTreesRegressor().fit(X, y).oob_importances(X, y), "bootstrap=True"),
        (lambda: ExtraTreesRegressor(tune="oob").fit(X, y), "tune needs bootstrap=True"),
        (lambda: ready.fit(X, np.c_[y, y]), "one output"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()


@pytest.mark.parametrize(("n_trees", "spread"), [(100, 1), (10, 0)])
def test_intervals_hold_with_few_out_of_bag_trees(n_trees, spread):
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 4))
    y, weights = 2 * X[:, 0] + random.normal(size=6000), random.lognormal(0, spread, 3000)
    model = RandomForestRegressor(n_trees, quantiles=True, random_state=0).fit(X[:3000], y[:3000], weights)
    low, high = model.predict_quantiles(X[3000:], [0.05, 0.95]).T
    assert np.mean((low <= y[3000:]) & (y[3000:] <= high)) == pytest.approx(0.9, abs=0.03)


def test_out_of_bag_figures_refuse_other_rows():
    X, y = np.arange(40)[:, None], np.arange(40)
    model = RandomForestRegressor(30, warm_start=True, oob_score=True).fit(X, y)
    with pytest.raises(ValueError, match="same order"):
        model.oob_importances(X[::-1], y)
    with pytest.raises(ValueError, match="same rows and weights"):
        model.set_params(n_estimators=40).fit(X[:20], y[:20])
    assert len(model) == 30
