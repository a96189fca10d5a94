import numpy as np
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import KFold, cross_val_predict, cross_validate
from support.tables import make_table

from sapwood import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, compare


def test_class_scores_equal_scikit_learns():
    (X, y), model = make_table(0, 400, 0.1, "gini"), DecisionTreeClassifier(pruning="cv")
    table = compare(X, y, models={"tree": model}, cv=KFold(4))
    scorers = {"accuracy": "accuracy", "auc": "roc_auc_ovr", "log_loss": "neg_log_loss"}
    expected = cross_validate(model, X, y, cv=KFold(4), scoring=scorers)
    for name in scorers:
        scores = abs(expected[f"test_{name}"])
        assert (table[name][1], table[f"{name}_se"][1]) == pytest.approx((scores.mean(), scores.std(ddof=1) / 2))
    answers = cross_val_predict(model, X, y, cv=KFold(4))
    assert table["precision[1]"][1] == pytest.approx(metrics.precision_score(y, answers, average=None)[1])
    assert table["recall[2]"][1] == pytest.approx(metrics.recall_score(y, answers, average=None)[2])
    baseline = cross_val_predict(DummyClassifier(), X, y, cv=KFold(4))
    assert (table["accuracy"][0], table["auc"][0], table["leaves"][0]) == pytest.approx(
        (np.mean(y == baseline), 0.5, 1)
    )


def test_number_scores_equal_scikit_learns():
    (X, y), model = make_table(0, 400, 0.1, "squared_error"), DecisionTreeRegressor(max_depth=3)
    table = compare(X, y, models={"tree": model}, cv=KFold(4))
    scorers = {"rmse": "neg_root_mean_squared_error", "mae": "neg_mean_absolute_error", "r2": "r2"}
    expected = cross_validate(model, X, y, cv=KFold(4), scoring=scorers)
    assert [table[name][1] for name in scorers] == pytest.approx(
        [abs(expected[f"test_{name}"]).mean() for name in scorers]
    )


def test_no_model_beats_chance_on_noise():
    random = np.random.default_rng(0)
    table = compare(random.random((600, 4)), random.integers(0, 2, 600))
    assert {"baseline", "CART, cv", "CART, chi2", "Hunt", "ID3", "C4.5", "random forest"} < set(table["model"])
    assert table["accuracy"].max() < 0.56


def test_tiny_tables_rare_classes_groups_and_whole_number_targets():
    x = np.arange(24)[:, None]
    assert np.isfinite(compare(x[:9], list("aaaabbbbc"))["accuracy"]).all()
    table = compare(x, x[:, 0] * 100, groups=x[:, 0] // 4, cv=3)
    assert table["rmse"][-1] < table["rmse"][0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"cv": 9}, "more folds"),
        ({"task": "both"}, "task"),
        ({"task": "regression", "models": {"a": C45Classifier()}}, "agree"),
    ],
)
def test_bad_calls(arguments, words):
    with pytest.raises(ValueError, match=words):
        compare([[0], [1], [2], [3]], [0, 0, 1, 1], **arguments)
