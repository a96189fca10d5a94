"""A forest is its trees: what each drew, how they vote, and what they say of the rows that they did not draw."""

import multiprocessing
import threading
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare
from sklearn.base import clone
from sklearn.metrics import r2_score
from support.models import answers, assert_same_trees, each_forest, make, make_data, trees_of

import sapwood
from sapwood import DecisionTreeClassifier, RandomForestClassifier, RandomForestRegressor
from sapwood.engine import Predictor

pytestmark = pytest.mark.filterwarnings("error")
WEIGHTS = np.arange(300) % 4 * 1.5


def draw_counts(model, n_rows=300):
    return np.array([np.bincount(drawn, minlength=n_rows) for drawn in model.estimators_samples_])


def votes(tree, X):
    labels = tree.predict(X).reshape(len(X), -1).T
    classes = tree.classes_ if tree.n_outputs_ > 1 else [tree.classes_]
    return np.hstack([chosen[:, None] == among for chosen, among in zip(labels, classes, strict=True)]).astype(float)


@each_forest
@pytest.mark.parametrize(
    ("max_samples", "weights", "n_drawn"),
    [
        (None, None, 300),
        (40, None, 40),
        (np.int64(5000), None, 5000),
        (0.251, None, 75),
        (1.0, None, 300),
        (2.5, None, 750),
        (None, WEIGHTS, 225),
        (40, WEIGHTS, 40),
        (0.2, WEIGHTS, 45),
    ],
)
def test_each_tree_is_the_ordinary_tree_of_its_draw(kind, max_samples, weights, n_drawn):
    X, y = make_data(kind, blanks=0.1)
    model = make(kind, n_estimators=3, max_samples=max_samples, max_features=2, min_samples_leaf=3).fit(X, y, weights)
    for tree, counts in zip(model.estimators_, draw_counts(model), strict=True):
        assert counts.sum() == n_drawn
        assert_same_trees(tree, clone(tree).fit(X, y, counts if weights is None else counts * weights))


@each_forest
@pytest.mark.parametrize("limit", ["min_samples_leaf", "min_samples_split"])
def test_a_limit_as_a_share_is_a_share_of_all_rows(kind, limit):
    X, y = make_data(kind)
    assert_same_trees(make(kind, **{limit: 0.05}).fit(X, y), make(kind, **{limit: 15}).fit(X, y))


@pytest.mark.parametrize("weights", [np.ones(300), WEIGHTS], ids=["equal", "unequal"])
def test_rows_are_drawn_evenly_with_replacement_whatever_their_weights(weights):
    X, y = make_data(RandomForestRegressor)
    counts = draw_counts(make(RandomForestRegressor, n_estimators=200, max_depth=1).fit(X, y, weights))
    chances, n_drawn = (weights > 0)[weights > 0] / np.count_nonzero(weights), counts[0].sum()
    assert not counts[:, weights == 0].any()
    assert chisquare(counts[:, weights > 0].sum(axis=0), counts.sum() * chances).pvalue > 1e-4
    assert (counts[:, weights > 0] == 0).mean() == pytest.approx(((1 - chances) ** n_drawn).mean(), abs=0.01)


@each_forest
def test_without_a_bootstrap_each_tree_takes_the_weights(kind):
    X, y = make_data(kind)
    model = make(kind, bootstrap=False).fit(X, y, WEIGHTS + 1)
    assert (draw_counts(model) == 1).all()
    assert_same_trees(model.estimators_[-1], clone(model.estimators_[-1]).fit(X, y, WEIGHTS + 1))


@each_forest
@pytest.mark.parametrize("n_outputs", [1, 3])
def test_a_forest_is_the_mean_of_its_trees(kind, n_outputs):
    X, y = make_data(kind, n_outputs=n_outputs, blanks=0.1)
    model = make(kind, min_samples_leaf=4).fit(X, y)
    trees, (paths, starts) = model.estimators_, model.decision_path(X)
    assert_allclose(answers(model, X), np.mean([answers(tree, X) for tree in trees], axis=0), atol=1e-12)
    assert_allclose(model.feature_importances_, np.mean([tree.feature_importances_ for tree in trees], axis=0))
    assert_array_equal(model.apply(X).T, [tree.apply(X) for tree in trees])
    assert_array_equal(paths.toarray(), np.hstack([tree.decision_path(X).toarray() for tree in trees]))
    assert_array_equal(starts, np.cumsum([0] + [tree.tree_.node_count for tree in trees]))


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_hard_voting_counts_each_trees_class(n_outputs):
    X, y = make_data(RandomForestClassifier, n_outputs=n_outputs)
    hard, soft = (make(RandomForestClassifier, voting=way, min_samples_leaf=6).fit(X, y) for way in ("hard", "soft"))
    shares = np.mean([votes(tree, X) for tree in hard.estimators_], axis=0)
    assert_same_trees(hard, soft)
    assert_array_equal(answers(hard, X), shares)
    assert_array_equal(hard.predict(X).reshape(300, -1), shares.reshape(300, n_outputs, 3).argmax(axis=2))
    assert (hard.predict(X) != soft.predict(X)).any()


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [(RandomForestRegressor, {}), (RandomForestClassifier, {}), (RandomForestClassifier, {"voting": "hard"})],
)
@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("weights", [None, np.minimum(WEIGHTS, 2)], ids=["unweighted", "weighted"])
def test_out_of_bag_by_hand(kind, parameters, n_outputs, weights):
    X, y = make_data(kind, n_outputs=n_outputs, blanks=0.1)
    model = make(kind, n_estimators=40, oob_score=True, min_samples_leaf=3, **parameters).fit(X, y, weights)
    left_out = (draw_counts(model) == 0)[:, :, None]
    said = np.array([(votes if parameters else answers)(tree, X) for tree in model.estimators_])
    means = (said * left_out).sum(axis=0) / left_out.sum(axis=0)
    if kind is RandomForestRegressor:
        assert_allclose(model.oob_prediction_, means.reshape(y.shape), strict=True)
        assert model.oob_score_ == pytest.approx(r2_score(y, means, sample_weight=weights))
    else:
        shares = means.reshape(300, n_outputs, 3).transpose(0, 2, 1)
        assert_allclose(model.oob_decision_function_, shares.squeeze(), strict=True)
        is_right = (shares.argmax(axis=1) == y.reshape(300, -1)).all(axis=1)
        assert model.oob_score_ == pytest.approx(np.average(is_right, weights=weights))


def test_an_out_of_bag_metric_gets_the_labels():
    X, codes = make_data(RandomForestClassifier)
    y, calls = np.array(["c", "a", "b"])[codes], []
    model = make(RandomForestClassifier, n_estimators=40, oob_score=lambda *pair: calls.append(pair) or 0.25).fit(X, y)
    assert model.oob_score_ == 0.25
    assert_array_equal(calls, [[y, model.classes_[model.oob_decision_function_.argmax(axis=1)]]])


@each_forest
def test_with_no_row_out_of_bag_the_score_is_nan(kind):
    with pytest.warns(UserWarning, match="every tree drew 1 of the rows"):
        assert np.isnan(make(kind, oob_score=True).fit([[0]], [1]).oob_score_)


@each_forest
def test_a_refit_leaves_nothing_of_the_last_fit(kind):
    X, y = make_data(kind)
    model = make(kind, n_estimators=40, oob_score=True).fit(pd.DataFrame(X, columns=list("abcde")), y)
    model.set_params(oob_score=False).fit(X, y)
    assert vars(model).keys() == vars(clone(model).fit(X, y)).keys()


@pytest.mark.parametrize("bootstrap", [True, False])
def test_class_weights_are_sample_weights(bootstrap):
    X, y = make_data(RandomForestClassifier)
    model = make(RandomForestClassifier, bootstrap=bootstrap)
    weighted = clone(model).fit(X, y, WEIGHTS * np.array([4, 1, 0.5])[y])
    assert_same_trees(model.set_params(class_weight={0: 4, 2: 0.5}).fit(X, y, WEIGHTS), weighted)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize(
    ("class_weight", "bootstrap", "tolerance"),
    [
        ("balanced", True, 0.02),
        ("balanced", False, 0),
        ("balanced_subsample", True, 0),
        ("balanced_subsample", False, 0),
    ],
)
def test_balanced_classes_weigh_the_same(class_weight, bootstrap, tolerance, weights):
    X, y = make_data(RandomForestClassifier)
    model = make(RandomForestClassifier, n_estimators=60, max_depth=1, class_weight=class_weight, bootstrap=bootstrap)
    shares = np.mean([tree.value[0, 0] for tree in trees_of(model.fit(X, y, weights))], axis=0)
    assert_allclose(shares, 1 / 3, atol=tolerance)


def test_every_tree_takes_the_forests_table_and_knows_all_its_labels():
    X, y = pd.DataFrame({"sky": ["sun", "rain"] * 20, "wind": range(40)}), ["walk", "bus"] * 19 + ["walk", "taxi"]
    model = make(RandomForestClassifier, n_estimators=30, max_features=None).fit(X, y)
    assert not draw_counts(model, 40)[:, -1].all()
    for tree in model.estimators_:
        assert type(tree) is DecisionTreeClassifier
        assert tree.classes_.tolist() == ["bus", "taxi", "walk"]
        assert tree.feature_names_in_.tolist() == ["sky", "wind"]
        assert tree.predict(X[["wind", "sky"]][:2]).tolist() == ["walk", "bus"]


@each_forest
def test_a_forest_is_a_sequence_of_its_trees(kind):
    model = make(kind)
    assert model
    model.fit(*make_data(kind))
    assert (len(model), model[-1], list(model)) == (8, model.estimators_[7], model.estimators_)


@each_forest
def test_editing_the_list_of_trees_edits_the_forest(kind):
    X, y = make_data(kind)
    model, other = make(kind).fit(X, y), make(kind, random_state=1).fit(X, y)
    both = (answers(model, X) + answers(other, X)) / 2
    model.estimators_ += other.estimators_
    assert_allclose(answers(model, X), both, atol=1e-12)
    del model.estimators_[3:]
    assert_array_equal(answers(model, X), answers(make(kind, n_estimators=3).fit(X, y), X))
    foreign = getattr(sklearn.ensemble, kind.__name__)(1).fit(X, y)
    for trees in [], make(kind).fit(X[:, :2], y).estimators_, foreign.estimators_, [clone(other.estimators_[0])]:
        model.estimators_ = trees
        with pytest.raises(ValueError, match="estimators_ must hold"):
            model.predict(X)


@each_forest
def test_the_held_out_score_is_scikit_learns(kind):
    X, y = make_data(kind, 4000, 8)
    ours, theirs = (
        forest(40, random_state=0).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
        for forest in (kind, getattr(sklearn.ensemble, kind.__name__))
    )
    assert ours == pytest.approx(theirs, abs=0.02)


@each_forest
def test_a_forest_follows_a_tree_that_changes_after_a_prediction(kind):
    X, y = make_data(kind)
    forest, other = (make(kind, n_estimators=1, random_state=seed).fit(X, y) for seed in (0, 1))
    assert not np.array_equal(answers(forest, X), answers(other, X))
    forest[0].tree_ = other[0].tree_
    assert_array_equal(answers(forest, X), answers(other, X))
    forest[0].fit(X, y[::-1])
    assert_array_equal(answers(forest, X), answers(forest[0], X))


@each_forest
def test_a_tuned_forest_keeps_a_later_limit_on_leaves(kind):
    X = np.random.default_rng(0).normal(size=(300, 5))
    y = np.round(X[:, 0] * 3 + X[:, 1])
    forest = kind(10, tune="oob", warm_start=True, random_state=0).fit(X, y)
    forest.best_params_["min_samples_split"] = 2
    forest.set_params(n_estimators=20, min_samples_leaf=2).fit(X, y)
    assert min(tree.tree_.n_node_samples.min() for tree in forest[10:]) == 2


def test_a_swapped_tree_is_saved_with_its_own_draws(tmp_path):
    X, y = np.arange(60.0).reshape(-1, 2), np.arange(30) % 3
    forest, other = (RandomForestClassifier(3, random_state=seed).fit(X, y) for seed in (0, 1))
    forest[0].tree_ = other[0].tree_
    forest.save(tmp_path / "forest")
    assert sapwood.load(tmp_path / "forest").estimators_samples_[0].tolist() == other.estimators_samples_[0].tolist()
    forest[1].set_params(max_depth=0)
    with pytest.raises(ValueError, match="max_depth"):
        forest.save(tmp_path / "forest")


def test_a_fork_does_not_wait_for_another_threads_first_prediction(monkeypatch):
    warnings.filterwarnings("ignore", ".*use of fork")  # a mark would lose to this module's
    busy, idle = (RandomForestClassifier(2).fit([[0], [1]], [0, 1]) for _ in range(2))
    entered, done, build = threading.Event(), threading.Event(), Predictor.__init__

    def build_slowly(self, *arguments):
        if threading.current_thread().name == "busy":
            entered.set()
            done.wait()
        build(self, *arguments)

    monkeypatch.setattr(Predictor, "__init__", build_slowly)
    (thread := threading.Thread(target=busy.predict, args=([[0]],), name="busy")).start()
    entered.wait()
    (child := multiprocessing.get_context("fork").Process(target=idle.predict, args=([[0]],), daemon=True)).start()
    done.set()
    thread.join()
    child.join(30)
    assert child.exitcode == 0
