"""Optimal trees against a search of every tree."""

import itertools
import os
import signal
import threading
from fractions import Fraction
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from threadpoolctl import threadpool_limits

import sapwood
from sapwood import DecisionTreeClassifier, DecisionTreeRegressor, OptimalTreeClassifier, OptimalTreeRegressor
from sapwood.engine.optimal import pace, search
from sapwood.learn.optimal import optimum, watch
from sapwood.learn.optimal.orderings import MOST_CATEGORIES, _chains


def every_test(X):
    """The rows that each possible test sends left."""
    for name in X:
        column, blank = X[name], X[name].isna().to_numpy()
        values = column.dropna().sort_values().unique()
        if name == "nominal":
            sides = [
                column.isin(chosen)
                for size in range(len(values) + 1)
                for chosen in itertools.combinations(values, size)
            ]
        else:
            sides = [column.isin(values[:size]) for size in range(len(values) + 1)]
        for side in sides:
            yield from (frozenset(np.flatnonzero(side | extra).tolist()) for extra in (blank, False))


def exhaustive(X, y, weights, depth, penalty, min_rows, is_regression):
    """The least mean loss with its penalties, exactly, and the fewest leaves that reach it."""
    tests, total = set(every_test(X)), sum(weights)

    @cache
    def best(rows, depth):
        weight = sum(weights[i] for i in rows)
        if is_regression:
            loss = sum(weights[i] * y[i] ** 2 for i in rows) - Fraction(
                sum(weights[i] * y[i] for i in rows) ** 2, weight
            )
        else:
            loss = weight - max(sum(weights[i] for i in rows if y[i] == label) for label in set(y))
        found = [(Fraction(loss) / total + penalty, 1)]
        for left in {rows & test for test in tests} if depth else ():
            if min_rows <= len(left) <= len(rows) - min_rows:
                found.append(tuple(map(sum, zip(best(left, depth - 1), best(rows - left, depth - 1), strict=True))))
        return min(found)

    return best(frozenset(i for i in range(len(y)) if weights[i]), depth)


def small_table(random, n_rows):
    columns = {
        "number": random.normal(size=n_rows),
        "few": random.integers(4, size=n_rows).astype(float),
        "nominal": random.choice(list("abcd"), n_rows),
        "ordinal": pd.Categorical.from_codes(random.integers(3, size=n_rows), ["low", "mid", "high"], ordered=True),
    }
    X = pd.DataFrame(
        {name: columns[name] for name in random.permutation(list(columns))[: random.integers(1, 4)].tolist()}
    )
    return X.mask(random.random(X.shape) < random.choice([0, 0.2]))


@pytest.mark.parametrize("seed", range(160))
def test_no_tree_is_better_or_as_good_and_smaller(seed):
    random, is_regression, depth = np.random.default_rng(seed), seed % 4 == 0, [1, 2, 3, 3, 4][seed % 5]
    X = small_table(random, n_rows := [40, 40, 20, 13][depth - 1])
    y = random.integers(9 if is_regression else seed % 4 + 1, size=n_rows)
    weights = random.integers(4, size=n_rows) if random.random() < 0.5 else np.ones(n_rows, int)
    penalty, min_rows = Fraction(random.choice([0, 0, 1, 4]).item(), 64), random.choice([1, 1, 2, 4]).item()
    tree = (OptimalTreeRegressor if is_regression else OptimalTreeClassifier)(
        max_depth=depth, leaf_penalty=float(penalty), min_samples_leaf=min_rows
    ).fit(X, y, weights * random.choice([1, 0.1]))
    cost, n_leaves = exhaustive(X, y.tolist(), weights.tolist(), depth, penalty, min_rows, is_regression)
    losses = (tree.predict(X) - y) ** 2 if is_regression else tree.predict(X) != y
    assert np.average(losses, weights=weights) == pytest.approx(tree.training_loss_, abs=1e-12)
    assert tree.training_loss_ + penalty * n_leaves == pytest.approx(float(cost), abs=1e-12)
    assert (tree.get_n_leaves(), tree.is_optimal_, tree.lower_bound_) == (n_leaves, True, pytest.approx(float(cost)))
    assert tree.lower_bound_ <= tree.training_loss_ + float(penalty) * n_leaves
    reached = np.bincount(tree.apply(X)[weights > 0], minlength=tree.tree_.node_count)[tree.tree_.feature < 0]
    assert_array_equal(reached, tree.tree_.n_node_samples[tree.tree_.feature < 0])
    assert tree.get_depth() <= depth
    assert n_leaves == 1 or reached.min() >= min_rows


@pytest.mark.parametrize("count", range(2, MOST_CATEGORIES + 1))
def test_the_orderings_of_few_categories_give_every_subset(count):
    sides = {tuple(key <= cut for key in keys) for keys in _chains(count) for cut in keys}
    assert len(sides | {tuple(not left for left in side) for side in sides}) == 2**count


@pytest.mark.parametrize(("load", "depth", "greedy", "fewest"), [(load_breast_cancer, 3, 12, 9), (load_wine, 2, 14, 6)])
def test_known_optima(load, depth, greedy, fewest):
    X, y = load(return_X_y=True)
    errors = [
        (kind(max_depth=depth).fit(X, y).predict(X) != y).sum()
        for kind in (DecisionTreeClassifier, OptimalTreeClassifier)
    ]
    assert errors == [greedy, fewest]


def test_the_smallest_perfect_tree_wins():
    X, y = load_iris(return_X_y=True)
    tree = OptimalTreeClassifier(max_depth=4).fit(X, y)
    assert (tree.score(X, y), tree.is_optimal_) == (1, True)
    assert tree.get_n_leaves() < DecisionTreeClassifier().fit(X, y).get_n_leaves()


def test_neither_threads_nor_the_cache_change_the_optimum():
    random = np.random.default_rng(0)
    X, y = random.integers(4, size=(400, 5)), random.integers(3, size=400)
    trees = [OptimalTreeClassifier(max_depth=4, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2, 7)]
    assert len({sapwood.export_text(tree) for tree in trees}) == 1
    uncached = OptimalTreeClassifier(max_depth=4, cache_size=0).fit(X, y)
    assert (uncached.training_loss_, uncached.get_n_leaves()) == pytest.approx(
        (trees[0].training_loss_, trees[0].get_n_leaves())
    )


def test_the_cache_keeps_to_its_size(monkeypatch):
    sizes, remember = [], search.Search._remember
    monkeypatch.setattr(
        search.Search, "_remember", lambda self, cache, new: (remember(self, cache, new), sizes.append(len(cache)))
    )
    random = np.random.default_rng(0)
    OptimalTreeClassifier(max_depth=4, cache_size=0.07).fit(
        random.integers(4, size=(400, 5)), random.integers(3, size=400)
    )
    assert len(sizes) > 500
    assert 25 < max(sizes) <= 100


@pytest.mark.parametrize("kind", ["classes", "numbers"])
def test_many_categories_are_never_worse_than_cart(kind):
    random = np.random.default_rng(1)
    X = {"many": [f"c{code}" if code else None for code in random.integers(70, size=300)], "x": random.normal(size=300)}
    y = random.integers(3, size=300)
    optimal, greedy = (
        (OptimalTreeClassifier, DecisionTreeClassifier)
        if kind == "classes"
        else (OptimalTreeRegressor, DecisionTreeRegressor)
    )
    assert optimal().fit(X, y).score(X, y) >= greedy(max_depth=3).fit(X, y).score(X, y)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (1.7e9 + np.arange(20), np.arange(20) // 10),
        ([-np.inf, 1.6e308, 1.7e308, np.inf], [0, 1, 0, 1]),
        ([0, 0, 0, np.nan, np.nan], [0, 0, 0, 1, 1]),
        (np.arange(200), 1e9 + (np.arange(200) >= 120)),
        (np.arange(200), 1e-200 * (np.arange(200) >= 120)),
        (np.arange(8), [0, 0, 1, 1, 1e12, 1e12, 1e12 + 1, 1e12 + 1]),
        ([0], [1]),
        ([1, 2, 3], [0.1] * 3),
    ],
)
def test_hard_inputs_fit_exactly_with_no_spare_leaf(x, y):
    X = np.array(x, float)[:, None]
    tree = OptimalTreeRegressor().fit(X, y)
    assert_array_equal(tree.predict(X), y)
    assert tree.get_n_leaves() == 1 + np.count_nonzero(np.diff(y))


def test_a_test_is_written_as_cart_writes_it():
    X = {"sky": ["a", "a", "b", None], "x": [1.0, 2, 4, 9]}
    for name in X:
        optimal, greedy = (
            kind(max_depth=1).fit({name: X[name]}, [0, 0, 0, 1])
            for kind in (OptimalTreeClassifier, DecisionTreeClassifier)
        )
        assert optimal.tree_._tree.arrays.nodes.tolist() == greedy.tree_._tree.arrays.nodes.tolist()
    assert OptimalTreeClassifier().fit([["a"], ["a"], ["b"]], ["yes", "yes", "no"]).predict([["c"]]) == ["yes"]


@pytest.mark.parametrize("kind", [OptimalTreeClassifier, OptimalTreeRegressor])
def test_weights_of_any_size(kind):
    X, y = np.arange(6.0)[:, None], [0, 0, 1, 1, 0, 0]
    for weights in np.full(6, 1e306), np.tile([1e300, 1e-300], 3):
        tree = kind().fit(X, y, weights)
        assert_array_equal(tree.predict(X)[::2], y[::2])
        assert (tree.get_n_leaves(), tree.is_optimal_) == (3, True)


def test_one_split_of_a_long_table_of_noise():
    """Bounds from neighbouring cuts rule out almost nothing here, so only a scan ends soon."""
    X, y = np.hsplit(np.random.default_rng(0).normal(size=(200_000, 2)), 2)
    optimal, greedy = (kind(max_depth=1).fit(X, y[:, 0]) for kind in (OptimalTreeRegressor, DecisionTreeRegressor))
    assert (optimal.tree_.threshold[0], optimal.is_optimal_) == (greedy.tree_.threshold[0], True)


def test_no_depth_is_searched_that_the_leaves_cannot_fill(monkeypatch):
    monkeypatch.setattr(search.Search, "_branch", None)
    X, y = load_iris(return_X_y=True)
    tree = OptimalTreeClassifier(max_depth=30, min_samples_leaf=45).fit(X, y)
    assert (tree.get_n_leaves(), tree.is_optimal_) == (3, True)


@pytest.fixture
def hard():
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 12))
    return X, X[:, 0] * X[:, 1] + random.normal(size=2000) > 0


@pytest.mark.parametrize("limit", [0, 0.3])
def test_a_time_limit_keeps_the_best_tree_so_far(hard, limit):
    tree = OptimalTreeClassifier(max_depth=6, time_limit=limit).fit(*hard)
    assert not tree.is_optimal_
    assert 0 <= tree.lower_bound_ < tree.training_loss_ == pytest.approx(1 - tree.score(*hard))
    assert tree.score(*hard) >= DecisionTreeClassifier(max_depth=6).fit(*hard).score(*hard)


def test_stopping_while_the_rows_are_prepared_keeps_the_greedy_tree(hard, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(optimum, "read_values", interrupt)
    late = OptimalTreeClassifier(time_limit=0).fit(*hard)
    with pytest.warns(UserWarning, match="interrupted"):
        stopped = OptimalTreeClassifier().fit(*hard)
    for tree in late, stopped:
        assert sapwood.export_text(tree) == sapwood.export_text(DecisionTreeClassifier(max_depth=3).fit(*hard))
        assert (tree.is_optimal_, tree.lower_bound_) == (False, 0)


def test_a_search_that_is_stuck_far_below_its_first_cut_has_hardly_begun():
    subset = SimpleNamespace(n_rows=100, n_tried=0, n_open=10)
    guess = pace.Pace(subset, np.full(10, 99))
    guess.begin_height(6)
    guess._start = guess._height_start
    guess.nested[0] = [subset] * 3
    assert guess.share_done(6) < watch.JUDGED_AFTER / watch.HOPELESS
    guess.sides_done = 15
    assert guess.share_done(6) > 0.1


def test_the_report_says_whether_the_tree_was_proved_optimal(hard, tmp_path):
    for limit, word in (None, "yes"), (0, "no"):
        page = sapwood.report(OptimalTreeClassifier(max_depth=1, time_limit=limit).fit(*hard), *hard, tmp_path / "page")
        assert f"Proved optimal</dt><dd>{word}<" in page.read_text("utf-8")


@pytest.mark.parametrize("n_batches", [1, 8, 14])
def test_the_bound_of_an_unfinished_search_is_below_the_optimum(n_batches, monkeypatch):
    X, y = load_wine(return_X_y=True)
    y = np.roll(y, 30)
    least, record, count = OptimalTreeClassifier().fit(X, y).training_loss_, search.record_trials, itertools.count(1)

    def record_and_stop(subset):
        winner, subset.goal.cancelled = record(subset), next(count) == n_batches
        return winner

    monkeypatch.setattr(search, "record_trials", record_and_stop)
    tree = OptimalTreeClassifier().fit(X, y)
    assert not tree.is_optimal_
    assert (n_batches > 1) * 1e-3 <= tree.lower_bound_ <= least <= tree.training_loss_ + 1e-12


@pytest.mark.skipif(os.name != "posix", reason="sends itself a signal")
def test_ctrl_c_keeps_the_best_tree_so_far(hard, monkeypatch):
    sent = threading.Event()

    def interrupt(*arguments):
        if not sent.is_set():
            sent.set()
            os.kill(os.getpid(), signal.SIGINT)
        return 0.0

    monkeypatch.setattr(pace.Pace, "share_done", interrupt)
    with pytest.warns(UserWarning, match="interrupted"):
        tree = OptimalTreeClassifier(max_depth=6, pruning="cv", cv=3).fit(*hard)
    assert not tree.is_optimal_
    assert tree.pruning_table_["training_loss"].min() <= 1 - DecisionTreeClassifier(max_depth=6).fit(*hard).score(*hard)


@pytest.mark.filterwarnings("ignore:An optimal tree")
def test_a_hopeless_depth_is_refused_and_the_model_left_whole(hard, monkeypatch):
    monkeypatch.setattr(watch, "JUDGED_AFTER", 0.2)
    tree = OptimalTreeClassifier(max_depth=1).fit(*hard)
    with pytest.raises(ValueError, match=r"max_depth=16 would take days.*time_limit"):
        tree.set_params(max_depth=16).fit(*hard)
    assert (tree.get_depth(), tree.is_optimal_) == (1, True)


@pytest.mark.parametrize("method", ["cv", "reduced_error", "chi2", "pessimistic"])
def test_pruning(method, tmp_path):
    random = np.random.default_rng(2)
    X = random.normal(size=(300, 2))
    y = (X[:, 0] > 0) ^ (random.random(300) < 0.05)
    whole = OptimalTreeClassifier(cv=3, confidence=0.01).fit(X, y)
    rows = (X, y) if method == "cv" else (-X, X[:, 0] < 0) if method == "reduced_error" else ()
    whole.save(tmp_path / "tree")
    assert sapwood.load(tmp_path / "tree").is_optimal_
    for pruned in (
        sapwood.load(tmp_path / "tree").prune(method, *rows),
        OptimalTreeClassifier(pruning=method, cv=3, confidence=0.01).fit(X, y),
    ):
        assert 2 <= pruned.get_n_leaves() < whole.get_n_leaves()
        assert not pruned.is_optimal_


def test_several_outputs_are_refused():
    with pytest.raises(ValueError, match="OptimalTreeRegressor predicts one output"):
        OptimalTreeRegressor().fit([[0], [1]], [[0, 1], [1, 0]])


def test_leaves_do_not_depend_on_the_threads_of_blas():
    random = np.random.default_rng(0)
    X = random.integers(0, 5, (100_000, 2))
    y, answers = X[:, 0] + random.normal(size=len(X)), []
    for n_threads in 1, 2:
        with threadpool_limits(n_threads, "blas"):
            answers.append(OptimalTreeRegressor(max_depth=2).fit(X, y).predict(X))
    assert_array_equal(*answers)
