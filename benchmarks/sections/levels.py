"""This section times the engine as a wheel has it, beside the same engine compiled for this very processor.

A figure is a level's time over that of `SAPWOOD_LEVEL=native`, for a forest of 20 trees on one thread. The levels take
turns, each in a process of its own, and each time is the best of five rounds.
"""

import multiprocessing
import os
from contextlib import ExitStack
from functools import cache, partial

import numpy as np

from benchmarks import workloads
from benchmarks.libraries import fit, forest, predict
from benchmarks.report import mean_ratio, table, target
from benchmarks.timing import best_time
from sapwood.engine.compiler.levels import usable_levels

NAMES = "diamonds", "caravan", "rodents", "friedman-wide", "clusters-2", "entropy-3", "bits-10", "blanks"
WORKLOADS = {name: workloads.WORKLOADS[name] for name in NAMES}
JOBS, TREES, ROUNDS, ROWS = ("Fit", "Predict", "One row"), 20, 5, 500


def choose_level(name):
    os.environ["SAPWOOD_LEVEL"] = name


@cache
def load(name):
    return WORKLOADS[name].load()


def time_jobs(name, n_trees):
    data = load(name)
    fit_seconds, model = best_time(partial(fit, forest("sapwood", WORKLOADS[name].settings(n_trees, 1), data), data), 1)
    rows = list(np.asarray(data.X_test)[:ROWS, None])
    batch, one_row = (
        best_time(job, 5)[0] for job in (partial(predict, model, data), lambda: list(map(model.predict, rows)))
    )
    return fit_seconds, batch, one_row


def run(options):
    names, context = [level.name for level in usable_levels()], multiprocessing.get_context("spawn")
    ratios = {level: {} for level in names}
    with ExitStack() as stack:
        pools = [stack.enter_context(context.Pool(1, choose_level, [level])) for level in ["native", *names]]
        for name in options.select(WORKLOADS):
            arguments = name, options.trees or TREES
            native, *times = np.min(
                [[pool.apply(time_jobs, arguments) for pool in pools] for _ in range(options.repeats or ROUNDS)], axis=0
            )
            for level, own in zip(names, times, strict=True):
                ratios[level][name] = dict(zip(JOBS, own / native, strict=True))
    for level, rows in ratios.items():
        means = {job: mean_ratio(row[job] for row in rows.values()) for job in JOBS}
        yield table(f"The level {level}", rows | {"geometric mean": means})
        if level == names[0]:
            yield target("time over that of native code, as a geometric mean", means, at_most=1.03)
