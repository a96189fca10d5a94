"""Results do not depend on threads."""

from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.models import FORESTS, answers, assert_same_trees, each_estimator, make, make_data

from sapwood import RandomForestClassifier
from sapwood.runtime.threads import count_threads


def out_of_bag(model):
    return [value for name, value in vars(model).items() if name.startswith("oob_") and name.endswith("_")]


@each_estimator
@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
@pytest.mark.parametrize(
    ("n_rows", "n_columns", "n_outputs", "max_depth"), [(1500, 8, 2, None), (100_000, 12, 1, 2)], ids=["deep", "large"]
)
def test_any_number_of_threads_gives_the_same_bits(kind, n_rows, n_columns, n_outputs, max_depth):
    X, y = make_data(kind, n_rows, n_columns, n_outputs, blanks=0.05)
    X[:, :2] = np.floor(X[:, :2]) % [7, 70]
    weights, batch = np.random.default_rng(0).uniform(1, 2, n_rows), np.resize(X, (50_001, n_columns))
    settings = {"max_depth": max_depth, "max_features": 3, "min_samples_leaf": 2, "categorical_features": [0, 1]}
    if kind in FORESTS:
        settings |= {"oob_score": True, "n_estimators": 3 if max_depth else 16}
    first, *others = (make(kind, n_jobs=n, random_state=0, **settings).fit(X, y, weights) for n in (1, 2, 7))
    expected, leaves = answers(first, batch).tobytes(), first.apply(batch)
    for model in others:
        assert_same_trees(model, first)
        assert answers(model, batch).tobytes() == answers(model, batch).tobytes() == expected
        assert_array_equal(model.apply(batch), leaves)
        for found, wanted in zip(out_of_bag(model), out_of_bag(first), strict=True):
            assert_array_equal(found, wanted)


@each_estimator
def test_the_callers_threads_may_share_a_model_and_fit_side_by_side(kind):
    tables = [make_data(kind, 2000, seed=seed) for seed in range(4)]
    shared = make(kind).fit(*tables[0])

    def use(table):
        return answers(shared, table[0]), answers(make(kind, n_jobs=2).fit(*table), tables[0][0])

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(use, tables)), list(map(use, tables)))


def test_hard_votes_do_not_depend_on_threads():
    X, y = make_data(RandomForestClassifier, 20_000)
    model = make(RandomForestClassifier, voting="hard", min_samples_leaf=5).fit(X[:1000], y[:1000])
    assert len({model.set_params(n_jobs=n).predict_proba(X).tobytes() for n in (1, 2, 7, -1, None)}) == 1


def test_what_n_jobs_means(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("sapwood.runtime.threads._cores", lambda process: 8)
    assert [count_threads(n_jobs) for n_jobs in (None, 3, 20, -1, -2, -20)] == [8, 3, 20, 8, 7, 1]
    with joblib.parallel_config(n_jobs=3):
        assert (count_threads(None), count_threads(5)) == (3, 5)
    assert joblib.Parallel(2, "threading")(joblib.delayed(count_threads)(n_jobs) for n_jobs in (None, 4)) == [1, 4]
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert (count_threads(None), count_threads(-1)) == (2, 8)
