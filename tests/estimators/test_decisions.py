"""Costs, thresholds and priors change a classifier's answers in the same way wherever those are read."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

import sapwood as sw

Tree = sw.DecisionTreeClassifier
FOREST = {"n_estimators": 7, "min_samples_leaf": 12, "random_state": 0}
CLASSIFIERS = [
    Tree(max_depth=4),
    Tree(max_depth=2, oblique=True, random_state=0),
    sw.ExtraTreeClassifier(max_depth=4, random_state=0),
    sw.HuntClassifier(max_depth=3),
    sw.ID3Classifier(max_depth=2),
    sw.C45Classifier(pruning=None, max_depth=3),
    sw.CHAIDClassifier(min_samples_split=40, min_samples_leaf=20),
    sw.OptimalTreeClassifier(max_depth=2),
    sw.RandomForestClassifier(**FOREST),
    sw.RandomForestClassifier(voting="hard", **FOREST),
    sw.ExtraTreesClassifier(**FOREST),
]
every_classifier = pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda model: type(model).__name__)
# Their ratios are irrational, so that no leaf is on a tie.
COSTS = {
    2: {("a", "b"): np.e**2},
    3: {("a", "b"): np.pi, ("a", "c"): 5, ("c", "b"): 2**-0.5, ("b", "b"): -1 / np.e},
}


def loans(n_classes=2, n_rows=500, seed=0, limit=2):
    """The class "a" is rare."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 3)).round(1), columns=["debt", "age", "noise"])
    X["job"] = random.choice(["none", "part", "full"], n_rows)
    risk = X["debt"] - X["age"] / 2 + (X["job"] == "none") + random.logistic(size=n_rows)
    y = np.where(risk > limit, "a", np.where((risk < 0) & (n_classes > 2), "c", "b"))
    return X.mask(random.random(X.shape) < 0.05), y


def cost_of(costs, true, answer):
    return costs.get((true, answer), float(true != answer))


def mean_cost(costs, y, answers):
    return np.mean([cost_of(costs, *pair) for pair in zip(y, answers, strict=True)])


def cheapest(costs, classes, shares):
    def expected(answer):
        return sum(share * cost_of(costs, true, answer) for true, share in zip(classes, shares, strict=True))

    return min(classes, key=expected)


def test_the_list_has_every_classifier():
    assert {type(model).__name__ for model in CLASSIFIERS} == {n for n in sw.__all__ if n.endswith("Classifier")}


@every_classifier
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_answer_costs_least_and_the_probabilities_stay(model, n_classes):
    (X, y), new, costs = loans(n_classes), loans(n_classes, 200, 1)[0], COSTS[n_classes]
    plain = clone(model).fit(X, y)
    shares, likeliest = plain.predict_proba(new), plain.predict(new)
    expected = [cheapest(costs, plain.classes_, own) for own in shares]
    assert (likeliest != expected).any()
    deciding = [plain.set_params(costs=costs)]
    if not isinstance(model, sw.OptimalTreeClassifier):  # whose search minimises the cost
        deciding.append(clone(plain).fit(X, y))
    for each in deciding:
        assert_array_equal(each.predict_proba(new), shares)
        assert_array_equal(each.predict(new), expected)
        assert [each.predict(new[i : i + 1])[0] for i in range(5)] == expected[:5]
    assert_array_equal(plain.set_params(costs=None).predict(new), likeliest)


@every_classifier
@pytest.mark.parametrize("n_classes", [2, 3])
def test_words_agree_with_predict_even_on_the_threshold(model, n_classes):
    (X, y), new = loans(n_classes), loans(n_classes, 40, 1)[0]
    model = clone(model).fit(X, y, np.random.default_rng(0).random(len(y)))
    shares, is_whole = model.predict_proba(new), new.notna().all(axis=1).to_numpy()
    others = model.classes_[1 + shares[:, 1:].argmax(axis=1)]
    for threshold in 0, *np.unique(shares[:, 0])[:6], 1:
        answers = model.set_params(decision_threshold=threshold, pos_label="a").predict(new)
        assert_array_equal(answers, np.where(shares[:, 0] >= threshold, "a", others))
        assert [text.split()[0] for text in model.explain(new)] == answers.tolist()
        if hasattr(model, "rules"):
            of_leaf = dict(zip((table := model.rules())["leaf"], table["prediction"], strict=True))
            reached = zip(model.apply(new)[is_whole], answers[is_whole], strict=True)
            assert all(of_leaf.get(leaf, answer) == answer for leaf, answer in reached)
            assert all(node.prediction == of_leaf[node.id] for node in model.tree_.root.walk() if node.id in of_leaf)


@pytest.mark.parametrize("rare", ["a", "z"])
@pytest.mark.parametrize(("miss", "false_alarm"), [(1, 1), (2, 1), (5, 1), (9, 1), (7, 3), (19, 1), (48, 1)])
def test_a_tie_in_cost_goes_to_the_class_of_interest(rare, miss, false_alarm):
    size, tie = 3 * (miss + false_alarm), Fraction(false_alarm, miss + false_alarm)
    counts = [int(size * tie) - 1, int(size * tie), int(size * tie) + 1, 0]
    y = [rare if i < count else "m" for count in counts for i in range(size)]
    tree = Tree(costs={(rare, "m"): miss, ("m", rare): false_alarm}).fit(np.c_[np.arange(4).repeat(size)], y)
    assert tree.predict([[0], [1], [2]]).tolist() == ["m", rare, rare]


def test_many_classes_and_many_rows_decide_alike():
    random = np.random.default_rng(0)
    X, y, costs = random.random((900, 2)), random.integers(0, 40, 900), {(3, other): 7.3 for other in range(4, 40)}
    new = random.random((60_000, 2))
    for model in Tree(max_depth=3), sw.RandomForestClassifier(16, max_depth=3, random_state=0):
        answers = model.set_params(costs=costs).fit(X, y).predict(new)
        table = np.array([[cost_of(costs, true, answer) for answer in range(40)] for true in range(40)])
        expected = model.predict_proba(new) @ table
        assert_allclose(expected[np.arange(len(new)), answers], expected.min(axis=1))


@every_classifier
@pytest.mark.filterwarnings("ignore:class_prior cannot move")
@pytest.mark.parametrize("prior", [{"a": 0.05}, {"c": 0.5, "a": 0.2, "b": 0.3}], ids=["two", "three"])
def test_a_prior_multiplies_each_class_by_its_true_share_over_its_share_here(model, prior):
    (X, y), weights = loans(max(len(prior), 2)), np.random.default_rng(0).random(500) + 0.5
    factors = {label: prior.get(label, 0.95) / np.average(y == label, weights=weights) for label in set(y)}
    found = clone(model).set_params(class_prior=prior).fit(X, y, weights)
    expected = clone(model).set_params(class_weight=factors, **getattr(found, "best_params_", {})).fit(X, y, weights)
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize(
    ("model", "remedy"),
    [(Tree(), {"pruning": "cv"}), (sw.ExtraTreesClassifier(30, random_state=0), {"tune": "oob", "bootstrap": True})],
    ids=["tree", "forest"],
)
def test_leaves_too_small_for_a_prior_get_a_warning_whose_remedy_works(model, remedy, recwarn):
    X, y = loans(n_rows=4000)
    sample = np.append(np.flatnonzero(y == "a"), np.flatnonzero(y == "b")[: sum(y == "a")])
    model = clone(model).set_params(class_prior={"a": np.mean(y == "a")})
    with pytest.warns(UserWarning, match=f"class_prior cannot move.*{min(remedy)}"):
        model.fit(X.iloc[sample], y[sample])
    shares = model.set_params(**remedy).fit(X.iloc[sample], y[sample]).predict_proba(loans(n_rows=4000, seed=1)[0])
    assert shares[:, 0].mean() == pytest.approx(np.mean(y == "a"), abs=0.05)
    assert not recwarn.list


def test_a_default_forest_follows_a_prior(recwarn):
    (X, y), new = loans(n_rows=4000), loans(n_rows=4000, seed=1)[0]
    sample = np.append(np.flatnonzero(y == "a"), np.flatnonzero(y == "b")[: sum(y == "a")])
    forest = sw.RandomForestClassifier(30, random_state=0, class_prior={"a": np.mean(y == "a")})
    shares = forest.fit(X.iloc[sample], y[sample]).predict_proba(new)
    assert shares[:, 0].mean() == pytest.approx(np.mean(y == "a"), abs=0.05)
    assert_array_equal(forest.set_params(costs=COSTS[2]).fit(X.iloc[sample], y[sample]).predict_proba(new), shares)
    assert not recwarn.list


@every_classifier
@pytest.mark.filterwarnings("ignore:class_prior cannot move")
def test_a_decision_survives_a_file_a_pickle_and_a_clone(model, tmp_path):
    X, y = loans()
    model = clone(model).set_params(costs=COSTS[2], class_prior={"a": 0.25}).fit(X, y)
    copies = [clone(model).fit(X, y)]
    for later in {}, {"decision_threshold": 0.8, "pos_label": "b"}:
        model.set_params(**later).save(tmp_path / "model")
        for twin in *copies, sw.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
            assert twin.get_params() == model.get_params()
            assert_array_equal(twin.predict(X), model.predict(X))
            assert sw.evaluate(twin, X, y).scores == sw.evaluate(model, X, y).scores
        copies = []


def test_a_change_to_the_dict_of_costs_is_seen():
    (X, y), costs = loans(), {}
    tree = Tree(max_depth=3, costs=costs).fit(X, y)
    costs["b", "a"] = 0
    assert set(tree.predict(X)) == set(tree.rules()["prediction"]) == {"a"}


def test_scores_of_earlier_answers_are_dropped():
    X, y = loans()
    forest = sw.RandomForestClassifier(30, oob_score=True, costs=COSTS[2], random_state=0).fit(X, y)
    answers = [cheapest(COSTS[2], "ab", own) for own in forest.oob_decision_function_]
    assert forest.set_params(costs=dict(COSTS[2])).oob_score_ == pytest.approx(np.mean(y == answers))
    assert forest.oob_curve_[-1] == pytest.approx(mean_cost(COSTS[2], y, answers))
    assert not hasattr(forest.set_params(costs=None), "oob_score_")


@pytest.mark.parametrize("model", [CLASSIFIERS[0], CLASSIFIERS[-1]], ids=["tree", "forest"])
def test_shap_values_are_those_of_pos_label(model):
    X, y = loans(3)
    model = clone(model).fit(X, y)
    by_class, values = model.shap_values(X[:20]), model.set_params(pos_label="c").shap_values(X[:20])
    assert_array_equal(values, by_class[..., 2])
    assert_allclose(values.sum(axis=1) + model.expected_value_, model.predict_proba(X[:20])[:, 2], atol=1e-12)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_reduced_error_pruning_finds_the_subtree_of_least_cost(n_classes):
    (X, y), (new, truth), costs = loans(n_classes), loans(n_classes, seed=1), COSTS[n_classes]
    whole = Tree(max_depth=5, category_penalty=False, costs=costs).fit(X, y)
    visits = whole.decision_path(new).toarray().astype(bool)

    def least(node):
        own = sum(cost_of(costs, true, node.prediction) for true in truth[visits[:, node.id]])
        return min(own, sum(map(least, node.children))) if node.children else own

    fitted = clone(whole).set_params(pruning="reduced_error").fit(X, y, X_val=new, y_val=truth)
    for tree in fitted, whole.prune("reduced_error", new, truth):
        assert mean_cost(costs, truth, tree.predict(new)) == pytest.approx(least(whole.tree_.root) / len(truth))


def test_the_pruning_table_holds_costs():
    (X, y), (new, truth), costs = loans(), loans(seed=1), COSTS[2]
    tree = Tree(early_stopping=True, costs=costs).fit(X, y, X_val=new, y_val=truth)
    chosen = tree.pruning_table_[int(tree.pruning_table_["chosen"].argmax())]
    assert chosen["training_loss"] == pytest.approx(mean_cost(costs, y, tree.predict(X)))
    assert chosen["validation_loss"] == pytest.approx(mean_cost(costs, truth, tree.predict(new)))
    table = Tree(pruning="cv", cv=KFold(5), costs=costs).fit(X, y).pruning_table_
    assert table["validation_loss"][0] == pytest.approx(min(mean_cost(costs, y, [each] * 500) for each in "ab"))


@pytest.mark.parametrize(
    "model",
    [
        Tree(pruning="cv", random_state=0),
        Tree(pruning="pessimistic"),
        Tree(early_stopping=True, random_state=0),
        sw.C45Classifier(),
    ],
    ids=repr,
)
def test_pruning_by_cost_beats_deciding_after_pruning_by_errors(model):
    (new, truth), costs, gain = loans(n_rows=3000, seed=9, limit=3), {("a", "b"): 10}, 0
    by_errors = {"pruning_loss": "error"} if "pruning_loss" in model.get_params() else {}
    for X, y in (loans(n_rows=2000, seed=seed, limit=3) for seed in range(5)):
        after = clone(model).set_params(**by_errors).fit(X, y).set_params(costs=costs)
        during = clone(model).set_params(costs=costs).fit(X, y)
        gain += mean_cost(costs, truth, after.predict(new)) - mean_cost(costs, truth, during.predict(new))
    assert gain > 0.1


def test_tuning_scores_the_cost():
    (X, y), (new, truth), costs = loans(n_rows=2000), loans(n_rows=5000, seed=1), {("a", "b"): 8}
    plain = sw.RandomForestClassifier(40, costs=costs, random_state=0).fit(X, y)
    tuned = clone(plain).set_params(tune="oob").fit(X, y)
    assert (cost := mean_cost(costs, truth, tuned.predict(new))) < mean_cost(costs, truth, plain.predict(new))
    assert tuned.tuning_table_["loss"].min() == pytest.approx(cost, rel=0.1)


@pytest.mark.parametrize("costs", [{("a", "b"): 6.1}, {("a", "b"): 6.1, ("a", "c"): 6.1}], ids=["two", "three"])
def test_an_optimal_tree_has_the_least_cost(costs):
    X, y = loans(len(costs) + 1, 150)
    X = X[["debt", "age"]].fillna(0).to_numpy()

    def as_leaf(rows):
        return min(sum(cost_of(costs, true, answer) for true in y[rows]) for answer in set(y))

    least = min(as_leaf(x <= limit) + as_leaf(x > limit) for x in X.T for limit in set(x)) / len(y)
    tree = sw.OptimalTreeClassifier(max_depth=1, costs=costs).fit(X, y)
    assert [mean_cost(costs, y, tree.predict(X)), tree.training_loss_, tree.lower_bound_] == pytest.approx([least] * 3)
    assert tree.is_optimal_
    overruled = clone(tree).set_params(decision_threshold=0.99, pos_label="a").fit(X, y)
    assert (overruled.is_optimal_, overruled.lower_bound_) == (False, pytest.approx(least))
    assert not tree.set_params(costs=None).is_optimal_


@pytest.mark.parametrize("model", [CLASSIFIERS[0], CLASSIFIERS[-1]], ids=["tree", "forest"])
@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"costs": {("a", "x"): 5}}, "costs names 'x'"),
        ({"costs": {"a": 5}}, "true class, predicted class"),
        ({"costs": {("a", "b"): np.nan}}, "finite number"),
        ({"costs": {("a", "b"): "5"}}, "finite number"),
        ({"costs": {("a", "a"): 2}}, "cheaper than the right answer"),
        ({"costs": [[0, 5], [1, 0]]}, "'costs' parameter"),
        ({"decision_threshold": 1.5, "pos_label": "a"}, "'decision_threshold' parameter"),
        ({"decision_threshold": 0.2}, "needs pos_label"),
        ({"pos_label": 1}, "pos_label names 1"),
        ({"class_prior": {"a": 0.1}}, "a share above 0 for each"),
        ({"class_prior": [0.5, 0.3, 0.3]}, "add up to 1"),
        ({"class_prior": {"x": 0.1}}, "class_prior names 'x'"),
        ({"class_prior": pd.Series({"b": 0.7, "c": 0.2, "a": 0.1})}, "to_dict"),
        ({"class_prior": [0.5, 0.3, 0.2], "class_weight": "balanced"}, "cannot be combined"),
    ],
)
def test_a_bad_value_is_named_and_leaves_the_model_as_it_was(model, parameters, words):
    X, y = loans(3, 100)
    fresh, fitted = clone(model).set_params(**parameters), clone(model).fit(X, y)
    before = fitted.predict(X)
    for each in fresh, fitted.set_params(**parameters):
        with pytest.raises(ValueError, match=words):
            each.fit(X[::2], y[::2])
    with pytest.raises(NotFittedError):
        fresh.predict(X)
    if "class_prior" not in parameters:
        with pytest.raises(ValueError, match=words):
            fitted.predict(X)
    assert_array_equal(fitted.set_params(**dict.fromkeys(parameters)).predict(X), before)


def test_what_a_decision_cannot_serve_is_refused():
    X, y = loans(3, 100)
    with pytest.raises(ValueError, match="one output"):
        Tree(costs=COSTS[2]).fit(X, np.c_[y, y])
    with pytest.raises(ValueError, match="the same cost"):
        sw.OptimalTreeClassifier(costs=COSTS[3]).fit(X, y)
