"""This section times two threads against one, and measures the share of the work that no thread can take on.

*Serial* is the share of a run on one thread that is not spent in a kernel on a worker thread: all of Python and NumPy,
reading the table included. *16 cores* is the speed-up that Amdahl's law then gives. It is an estimate, which supposes
that none of that share overlaps other work, and that memory keeps up. Forests have 100 full trees.
"""

import threading
from dataclasses import replace
from functools import partial
from time import perf_counter
from unittest import mock

from benchmarks.libraries import fit, forest, predict
from benchmarks.report import column, table, target
from benchmarks.timing import best_time
from benchmarks.workloads import WORKLOADS as FORESTS
from sapwood.engine.compiler.kernels import Kernel

NAMES = "diamonds", "rodents", "voters-frame", "wages-frame", "clusters-2", "blanks"
WORKLOADS = {name: replace(FORESTS[name], trees=100) for name in NAMES}
WORKLOADS["rodents-10k"] = replace(WORKLOADS["rodents"], most_rows=10_000)
TREES = {"Tree": {}, "Best-first tree": {"max_leaf_nodes": 16}}


def serial_share(call):
    seconds, original = [], Kernel.__call__

    def timed(*arguments):
        start, result = perf_counter(), original(*arguments)
        seconds.append((perf_counter() - start) * (threading.current_thread() is not threading.main_thread()))
        return result

    with mock.patch.object(Kernel, "__call__", timed):
        whole = best_time(call, 1)[0]
    return 1 - sum(seconds) / whole


def measure(workload, options):
    data, row, repeats = workload.load(), {}, options.repeats or 3
    models = [forest("sapwood", workload.settings(options.trees, threads), data) for threads in (1, 2)]
    for job, call in {"Fit": fit, "Predict": predict}.items():
        one, two = (best_time(partial(call, model, data), repeats)[0] for model in models)
        share = min(serial_share(partial(call, models[0], data)) for _ in range(2))
        row |= {job: one / two, f"{job}, serial %": 100 * share, f"{job}, 16 cores": 1 / (share + (1 - share) / 16)}
    for job, limits in TREES.items():
        trees = (forest("sapwood", {"n_jobs": n} | limits, data._replace(family="DecisionTree")) for n in (1, 2))
        one, two = (best_time(partial(fit, tree, data), repeats)[0] for tree in trees)
        row[job] = one / two
    return row


def run(options):
    rows = {name: measure(workload, options) for name, workload in options.select(WORKLOADS).items()}
    yield table("Two threads over one", rows)
    for job in "Fit", "Predict":
        yield target(f"{job}, two threads over one", column(rows, job), at_least=1.9)
        yield target(f"{job}, the serial share in percent", column(rows, f"{job}, serial %"), at_most=2)
