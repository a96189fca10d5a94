import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold, cross_val_predict, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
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


def risks(n_rows=600):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(n_rows, 2)), columns=["debt", "age"])
    return X, np.where(2 * X["debt"] + random.logistic(size=n_rows) > 2, "bad", "good"), random.random(n_rows) + 0.1


def test_a_challenger_is_scored_by_the_costs_on_its_own_answers_or_its_probabilities():
    (X, y, _), line = risks(), make_pipeline(StandardScaler(), LogisticRegression())
    fixed = FixedThresholdClassifier(line, threshold=0.8, pos_label="bad")
    models = {"line": line, "fixed": fixed, "no probabilities": RidgeClassifier()}
    table = compare(X, y, models=models, cv=KFold(4), costs={("bad", "good"): 5})
    flags = [cross_val_predict(line, X, y, cv=KFold(4), method="predict_proba")[:, 0] >= 1 / 6]
    flags += [cross_val_predict(model, X, y, cv=KFold(4)) == "bad" for model in (fixed, RidgeClassifier())]
    assert table["cost"][1:] == pytest.approx([np.where(y == "bad", 5 * ~own, own).mean() for own in flags])
    assert table["auc"][1] == pytest.approx(
        cross_validate(line, X, y, cv=KFold(4), scoring="roc_auc")["test_score"].mean()
    )
    assert np.isnan([table[name][3] for name in ("auc", "log_loss", "ks", "average_precision", "leaves")]).all()


def test_weights_reach_a_challenger_however_it_is_wrapped():
    (X, y, weights), line = risks(), LogisticRegression()
    wrapped = [line, make_pipeline(line), GridSearchCV(make_pipeline(line), {}, cv=2), VotingClassifier([("a", line)])]
    weights = weights * np.where(y == "bad", 6, 1)
    table = compare(X, y, weights, models={str(i): model for i, model in enumerate(wrapped)}, cv=KFold(3))
    answers = cross_val_predict(line, X, y, cv=KFold(3), params={"sample_weight": weights})
    assert table["accuracy"][1:] == pytest.approx([np.average(y == answers, weights=weights)] * 4)
    with pytest.raises(ValueError, match="'near' takes no sample_weight"):
        compare(X, y, weights, models={"near": KNeighborsClassifier()})


def test_a_prior_moves_a_challengers_probabilities():
    (X, y, _), near = risks(), KNeighborsClassifier(40)
    table = compare(X, y, models={"near": near}, cv=KFold(3), class_prior={"bad": 0.05})
    factors = np.array([0.05, 0.95]) / [np.mean(y == "bad"), np.mean(y == "good")]
    answers = (cross_val_predict(near, X, y, cv=KFold(3), method="predict_proba") * factors).argmax(axis=1)
    codes = (y == "good").astype(int)
    assert table["accuracy"].tolist() == pytest.approx([0.95, np.average(answers == codes, weights=factors[codes])])


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.assign(job=["none", "full", None] * 200, age=X["age"].mask(X["age"] > 1)),
        lambda X: X.assign(age=X["age"].mask(X["age"] > 1, np.inf)),
        lambda X: X.to_dict("list"),
        lambda X: X.to_dict("records"),
    ],
    ids=["text and blanks", "infinity", "columns", "rows"],
)
def test_a_challenger_that_cannot_read_the_table_gets_numbers(convert):
    X, y, _ = risks()
    with pytest.warns(UserWarning, match="'line' cannot read the table"):
        assert compare(convert(X), y, models={"line": LogisticRegression()})["auc"][1] > 0.8
    with pytest.warns(UserWarning, match="'line' cannot read the table"):
        assert compare(convert(X), 3 * X["debt"], models={"line": Ridge()})["r2"][1] > 0.99


def test_a_challenger_that_fails_either_way_shows_its_own_error(recwarn):
    X, y, _ = risks()
    by_name = make_pipeline(make_column_transformer((StandardScaler(), ["age"])), LogisticRegression())
    with pytest.raises(ValueError, match=r"^Input X contains NaN"):
        compare(X.mask(X > 2), y, models={"by name": by_name})
    assert not recwarn.list


@pytest.mark.parametrize("trap", ["weights", "copies", "groups"])
def test_no_cost_or_ranking_beats_chance_on_a_rare_coin(trap):
    random, units = np.random.default_rng(0), np.arange(3000) // (1 if trap == "weights" else 3)
    X, y = random.normal(size=(3000, 3))[units], (random.random(3000) < 0.1)[units]
    extra = {"weights": {"sample_weight": random.integers(1, 9, 3000)}, "groups": {"groups": units}}.get(trap, {})
    X = X + random.normal(size=X.shape) * 1e-3 * (trap == "groups")
    models = {"ours": DecisionTreeClassifier(), "theirs": ExtraTreesClassifier(5, random_state=0)}
    table = compare(X, y, models=models, costs={(True, False): 9}, **extra)
    assert table["cost"][1:].min() > 0.9 * table["cost"][0]
    assert table["average_precision"][1:].max() < 1.3 * y.mean()
    assert table["ks"][1:].max() < 0.15
