"""This section measures the peak resident memory of a forest's fit.

It is counted above that of a fresh process that holds the data and has fitted a tiny forest. Another process samples it
every millisecond.
"""

import gc
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import psutil

from benchmarks import workloads
from benchmarks.libraries import forest, warm_up
from benchmarks.report import column, mean_ratio, ratio, table, target

NAMES = ("diamonds", "movies", "fertility", "grants", "rodents", "bits-10")
WORKLOADS = {name: workloads.WORKLOADS[name] for name in NAMES}
TREES = 100


def ready_forest(library, settings, path):
    # Ready-made arrays: preparing them here would leave freed memory that the fit could reuse unseen.
    data = joblib.load(path)
    warm_up(library, settings, data._replace(X=data.X[:500], y=data.y[:500], X_test=data.X_test[:10]))
    return partial(forest(library, settings, data).fit, data.X, data.y)


def fit_in_child(pipe, prepare):
    fit = prepare()
    gc.collect()
    pipe.send(psutil.Process().memory_info().rss)
    fit()
    pipe.send(psutil.Process().memory_info().rss)
    pipe.recv()  # Stay alive for as long as the parent samples.


def peak_mebibytes(prepare):
    """`prepare()` runs in a new process, and returns the call to measure."""
    context = get_context("spawn")
    pipe, far_end = context.Pipe()
    # Not a daemon: joblib would give that a single thread.
    child = context.Process(target=fit_in_child, args=(far_end, prepare))
    child.start()
    far_end.close()  # A child that dies then ends the wait with an error.
    watched = psutil.Process(child.pid)
    peak = baseline = pipe.recv()
    while not pipe.poll(0.001):
        peak = max(peak, watched.memory_info().rss)
    peak = max(peak, pipe.recv())
    pipe.send(None)
    child.join()
    return (peak - baseline) / 2**20


def run(options):
    rows, trees = {}, options.trees or TREES
    with TemporaryDirectory() as folder:
        path = Path(folder, "data")
        for name, workload in options.select(WORKLOADS).items():
            data, settings = workload.load(), workload.settings(trees, options.threads)
            joblib.dump(data, path)
            row = dict.fromkeys(("sapwood", "sklearn"))
            for library in filter(options.libraries.__contains__, row):
                warm_up(library, settings, data)  # Any compiling happens here, not in the measured process.
                row[library] = peak_mebibytes(partial(ready_forest, library, settings, path))
            rows[name] = row | {"Ratio": ratio(row["sapwood"], row["sklearn"])}
    yield table(f"MiB to fit {trees} trees", rows)
    ratios, measure = column(rows, "Ratio"), "share of scikit-learn's memory"
    yield target(measure, {"geometric mean": mean_ratio(ratios.values())}, at_most=1 / 3)
    yield target(f"{measure} on every workload", ratios, at_most=1 / 3)
