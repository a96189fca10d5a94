"""Many threads, worker processes, and many fits."""

import gc
import multiprocessing
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sapwood import DecisionTreeRegressor, RandomForestClassifier

X = np.random.default_rng(0).normal(size=(4000, 6))
y = X[:, 0] * X[:, 1] > 0


def shares():
    return RandomForestClassifier(12, n_jobs=2, random_state=0).fit(X, y).predict_proba(X)


def test_many_threads_predict_rows_and_batches_with_one_model():
    forest = RandomForestClassifier(20, random_state=0).fit(X, y)
    parts = [slice(start, start + (3000 if start % 50 == 0 else 1)) for start in range(1000)]
    with ThreadPoolExecutor(16) as pool:
        found = list(pool.map(lambda part: forest.predict_proba(X[part]), parts))
    expected = forest.predict_proba(X)
    assert_array_equal(np.vstack(found), np.vstack([expected[part] for part in parts]))


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()}))
def test_a_worker_process_fits_after_its_parent_has(method):
    expected = shares()
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert_array_equal(pool.apply_async(shares).get(120), expected)


def test_a_thousand_fits_leave_nothing_behind():
    def held_after(n_fits):
        for fit in range(n_fits):
            rows = X[: 100 + fit % 50]
            DecisionTreeRegressor().fit(rows, rows[:, 0]).predict(rows[:1])
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before, after = held_after(600), held_after(1000)
    finally:
        tracemalloc.stop()
    assert after - before < 50_000
