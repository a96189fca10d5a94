import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.exceptions import NotFittedError

import sapwood
from sapwood import evaluate
from sapwood.estimators.tree import DecisionTreeClassifier

MODELS = [
    sapwood.DecisionTreeClassifier(min_samples_leaf=5),
    sapwood.C45Classifier(),
    sapwood.RandomForestClassifier(15, min_samples_leaf=2, random_state=0),
    sapwood.RandomForestClassifier(15, voting="hard", random_state=0),
]


def make_rows(seed, n_classes, n_rows=900):
    random = np.random.default_rng(seed)
    X = random.random((n_rows, 3))
    y = ((X[:, 0] + random.random(n_rows) / 3) * n_classes).astype(int) % n_classes
    X[random.random(X.shape) < 0.05] = np.nan
    return X, y, random.lognormal(size=n_rows) * (random.random(n_rows) > 0.1)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("n_classes", [2, 3, 40])
def test_class_scores_equal_scikit_learns(model, n_classes):
    model.fit(*make_rows(0, n_classes)[:2])
    X, y, weights = make_rows(1, n_classes)
    found, shares, answers = evaluate(model, X, y, weights), model.predict_proba(X), model.predict(X)
    areas = [metrics.roc_auc_score(y == code, shares[:, code], sample_weight=weights) for code in range(n_classes)]
    usual_scores = "accuracy", "auc", "log_loss"
    assert {name: found.scores[name] for name in usual_scores} == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, answers, sample_weight=weights),
            "auc": np.mean(areas),
            "log_loss": metrics.log_loss(y, shares, sample_weight=weights),
        }
    )
    usual = np.bincount(y, weights) / weights.sum()
    assert [found.baseline[name] for name in usual_scores] == pytest.approx([usual.max(), 0.5, -usual @ np.log(usual)])
    matrix = np.column_stack(list(found.confusion.drop("actual").values()))
    assert_allclose(matrix, metrics.confusion_matrix(y, answers, sample_weight=weights))
    assert_allclose(found.by_class["recall"], metrics.recall_score(y, answers, average=None, sample_weight=weights))
    assert found.n_rows == np.count_nonzero(weights) == found.calibration["rows"].sum()


def test_number_scores_equal_scikit_learns_for_each_output():
    X, y, weights = make_rows(0, 50)
    Y = np.c_[y, y**2.0]
    model = sapwood.DecisionTreeRegressor(max_depth=3).fit(X[:400], Y[:400])
    for found, truth, answers in zip(evaluate(model, X, Y, weights), Y.T, model.predict(X).T, strict=True):
        scorers = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
        for figures, given in (found.scores, answers), (found.baseline, np.full(900, np.average(truth, None, weights))):
            expected = {name: score(truth, given, sample_weight=weights) for name, score in scorers.items()}
            assert figures == pytest.approx(expected, abs=1e-9)
        assert (np.diff(found.calibration["predicted"]) > 0).all()
        assert not hasattr(found, "confusion")


def test_calibration_speaks_of_the_rarer_class_or_the_one_that_is_named():
    X, y = [[0]] * 10 + [[1]] * 10, ["a"] * 9 + ["b"] + ["a"] * 6 + ["b"] * 4
    model, new = sapwood.DecisionTreeClassifier().fit(X, y), ["a"] * 8 + ["b"] * 2 + ["a"] * 5 + ["b"] * 5
    table = evaluate(model, X, new).calibration
    assert_allclose([table["predicted"], table["observed"]], [[0.1, 0.4], [0.2, 0.5]])
    assert_allclose(evaluate(model, X, new, pos_label="a").calibration["observed"], [0.5, 0.8])
    with pytest.raises(ValueError, match=r"pos_label names 'c'.*\['a', 'b'\]"):
        evaluate(model, X, y, pos_label="c")


def test_an_unknown_class_is_a_wrong_answer():
    model = sapwood.DecisionTreeClassifier().fit([[0], [1]], ["a", "b"])
    found = evaluate(model, [[0], [1], [1], [1]], ["a", "b", "c", "c"])
    assert (found.scores["accuracy"], found.baseline["accuracy"]) == (0.5, 0.25)
    assert_array_equal(found.confusion["predicted b"], [0, 1, 2])
    assert np.isnan(evaluate(model, [[0]], ["a"]).scores["auc"])
    assert "4 rows" in repr(found)


def test_it_needs_a_fitted_model():
    with pytest.raises(NotFittedError, match="before evaluate"):
        evaluate(sapwood.RandomForestClassifier(), [[0]], [0])


def test_an_evaluation_can_be_pickled_before_it_is_read():
    X, y = np.arange(300.0)[:, None], np.arange(300) % 3
    scored = evaluate(DecisionTreeClassifier(max_depth=3).fit(X, y), X, y)
    assert pickle.loads(pickle.dumps(scored, protocol=4)).scores == scored.scores
