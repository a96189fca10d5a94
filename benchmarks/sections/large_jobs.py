"""This section runs jobs with very many classes, categories or columns.

Each runs at a usual size and at ten times that, in a process of its own. Memory is that process's peak, less that of
the same job on a tiny table. At ten times the usual size:

- `fit-classes` is `sapwood fit` on 300,000 rows of 3,000 classes.
- `text-classes`, `predict-classes` and `evaluate-classes` are `export_text`, `predict` and `evaluate` on 20,000 rows of
  5,000 classes.
- `rules-categories` is `rules` with 20,000 categories.
- `steps-columns` and `steps-columns-c45` are `worked_steps` of CART and C4.5 on 10,000 columns. Both sizes have 200
  rows.
"""

import multiprocessing
import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
import polars as pl

import sapwood
from benchmarks.report import column, ratio, table, target

SIZES = {"usual": 1, "ten times": 10}
TINY = 0.1
FLOOR_SECONDS, FLOOR_MEGABYTES = 0.02, 20  # a smaller figure is mostly noise, so growth is counted from these


def many_classes(n_rows, n_classes):
    random = np.random.default_rng(0)
    X = random.random((int(n_rows), 2)).round(5)
    return X, (X[:, 0] * n_classes + random.normal(0, n_classes / 100, len(X))).astype(int) % int(n_classes)


def command(scale):
    X, y = many_classes(30_000 * scale, 300 * scale)
    path = Path(tempfile.gettempdir(), f"sapwood-benchmark-{multiprocessing.current_process().pid}.csv")
    pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": np.char.add("c", y.astype(str))}).write_csv(path)

    def fit():
        try:
            subprocess.run([sys.executable, "-m", "sapwood", "fit", path, "-t", "y"], check=True, capture_output=True)
        finally:
            path.unlink()

    return fit


def of_many_classes(job, scale):
    X, y = many_classes(2_000 * scale, 500 * scale)
    return partial(job, sapwood.DecisionTreeClassifier().fit(X, y), X, y)


def rules(scale):
    random, n_levels = np.random.default_rng(0), int(2_000 * scale)
    codes = random.integers(0, n_levels, 3 * n_levels)
    X = {"shop": np.char.add("shop ", codes.astype(str)), "x": random.random(len(codes))}
    y = random.normal(size=n_levels)[codes] + X["x"] + random.normal(size=len(codes))
    return sapwood.DecisionTreeRegressor(category_penalty=False).fit(X, y).rules


def steps(kind, scale):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, int(1_000 * scale))), random.integers(0, 2, 200)
    return partial(sapwood.worked_steps, kind().fit(X, y), X, y)


def text(model, X, y):
    return sapwood.export_text(model, max_depth=None)


def predict(model, X, y):
    return model.predict(X)


def evaluate(model, X, y):
    return sapwood.evaluate(model, X, y).scores


WORKLOADS = {
    "fit-classes": command,  # 30,000 rows of 300 classes
    "text-classes": partial(of_many_classes, text),  # 2,000 rows of 500 classes
    "predict-classes": partial(of_many_classes, predict),
    "evaluate-classes": partial(of_many_classes, evaluate),
    "rules-categories": rules,  # 6,000 rows of 2,000 categories
    "steps-columns": partial(steps, sapwood.DecisionTreeClassifier),  # 200 rows of 1,000 columns
    "steps-columns-c45": partial(steps, sapwood.C45Classifier),
}


def measure(name, scale):
    """Seconds, and the peak megabytes of this process or its child."""
    WORKLOADS[name](TINY)()  # loads the kernels
    job = WORKLOADS[name](scale)
    start = perf_counter()
    job()
    who = resource.RUSAGE_CHILDREN if WORKLOADS[name] is command else resource.RUSAGE_SELF
    return perf_counter() - start, resource.getrusage(who).ru_maxrss / 2**10


def run(options):
    rows = {}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in options.select(WORKLOADS):
            (_, least), *found = (pool.submit(measure, name, scale).result() for scale in (TINY, *SIZES.values()))
            seconds, megabytes = [each[0] for each in found], [max(each[1] - least, 0.0) for each in found]
            rows[name] = {
                **{f"Seconds, {size}": value for size, value in zip(SIZES, seconds, strict=True)},
                **{f"MB, {size}": value for size, value in zip(SIZES, megabytes, strict=True)},
                "Time growth": ratio(seconds[1], max(seconds[0], FLOOR_SECONDS)),
                "Memory growth": ratio(megabytes[1], max(megabytes[0], FLOOR_MEGABYTES)),
            }
    yield table("Time and memory", rows)
    # Trees also get deeper, so the job itself grows by more than ten. Rows × classes would grow by a hundred.
    for heading in "Time growth", "Memory growth":
        yield target(heading.lower(), column(rows, heading), at_most=20)
