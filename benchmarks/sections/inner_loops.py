"""This section compares the inner loops with their floors, in nanoseconds on one thread, for ten trees.

A fit's whole time is divided by its work: the rows in each inner node times the columns that it draws. Its floor is a
bare loop that adds weights to a histogram from ready bins, all in the cache, which any histogram search must do. A
prediction's time is divided by its steps from node to node. Its floor is a bare walk down a full tree of depth 8 that
lies in the cache, with no blanks, categories or answers.

Counting into buckets is the only part of a fit that the floor has. Fetching ranks, moving entries and scoring cuts each
take about as long, and in a full tree most nodes are too small to keep a loop busy. On `bits-10`, reading 200 columns a
row outweighs the steps through ten trees.
"""

from functools import partial

import numba
import numpy as np

from benchmarks import workloads
from benchmarks.libraries import predict, timed_fit
from benchmarks.report import table
from benchmarks.timing import best_time

WORKLOADS = {name: workloads.WORKLOADS[name] for name in ("diamonds", "friedman", "clusters-2", "flights", "bits-10")}
TREES, ROWS, COLUMNS, DEPTH, ROUNDS = 10, 512, 8, 8, 2000


@numba.njit
def count(bins, weights, sums):
    for _ in range(ROUNDS):
        for row in range(ROWS):
            for column in range(COLUMNS):
                sums[column, bins[row, column]] += weights[row]


@numba.njit
def walk(values, columns, thresholds, nodes):
    for _ in range(ROUNDS):
        nodes[:] = 1
        for _ in range(DEPTH):
            for row in range(ROWS):
                at = nodes[row]
                nodes[row] = 2 * at + (values[row, columns[at]] > thresholds[at])


def floors(repeats):
    random = np.random.default_rng(0)
    bins, columns = random.integers(256, size=(ROWS, COLUMNS), dtype=np.uint8), random.integers(COLUMNS, size=256)
    values, nodes = random.random((ROWS, COLUMNS)), np.empty(ROWS, np.uint32)
    loops = {
        "Fit": (partial(count, bins, np.ones(ROWS), np.zeros((COLUMNS, 256))), COLUMNS),
        "Predict": (partial(walk, values, columns.astype(np.uint32), random.random(256), nodes), DEPTH),
    }
    row = {}
    for job, (loop, per_row) in loops.items():
        loop()  # compiles it
        row[job] = row[f"{job} 8"] = 1e9 * best_time(loop, repeats)[0] / (ROUNDS * ROWS * per_row)
    return row


def measure(workload, options):
    data, row = workload.load(), {}
    for suffix, depth in ("", None), (" 8", DEPTH):
        settings = workload.settings(options.trees or TREES, 1) | {"max_depth": depth}
        seconds, model = timed_fit("sapwood", settings, data, options.repeats)
        visits = sum(tree.tree_.n_node_samples[tree.tree_.feature >= 0].sum() for tree in model)
        row[f"Fit{suffix}"] = 1e9 * seconds / (visits * model[0].max_features_)
        steps = model.decision_path(data.X_test)[0].nnz - len(model) * len(data.y_test)
        row[f"Predict{suffix}"] = 1e9 * best_time(partial(predict, model, data), options.repeats)[0] / steps
    return dict(sorted(row.items()))


def run(options):
    rows = {name: measure(workload, options) for name, workload in options.select(WORKLOADS).items()}
    yield table("Nanoseconds a row and column, or a step", rows | {"floor": floors(options.repeats)})
