"""This section times forests and single trees beside the fastest peer.

All have the same trees, columns per node and threads. *Fit* is a forest of full trees, *Tree* one tree on all rows and
columns, and *Predict* one batch of held-out rows. A number is a limit on depth. Scores are held out.

- scikit-learn always counts, and so does oneDAL where it does the work itself. oneDAL cuts columns into 256 bins, and
  its single tree is a forest of one.
- YDF, and LightGBM's forest mode at limited depth, grow other trees. They count where their score is within three
  standard errors of Sapwood's, or better.
- tl2cgen predicts with scikit-learn's forest, on dense rows and up to 25,000 nodes, or fewer for many classes. Its
  time to compile is left out.
- Sapwood reads frames as they are. The peers' times include an `OrdinalEncoder`, and oneDAL's the filling of blanks.
- Other workloads are arrays of float32 or float64 in row order, on all threads, unless their names say otherwise.

The means leave out the workloads where no fast peer competes: oneDAL has no entropy, absolute error or Poisson
deviance, and is slow with weights and with 1,000 classes. On `rows-100` and `columns-5k` the seed moves a score by more
than the gap between the libraries.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks import compiled_trees
from benchmarks.libraries import LIBRARIES, predict, row_scores, timed_fit
from benchmarks.report import cell, mean_ratio, ratio, table, target
from benchmarks.timing import best_time
from benchmarks.workloads import MOSTLY_ZEROS, UNCONTESTED, WORKLOADS

MODELS = {"Fit": ("RandomForest", None), "Fit 8": ("RandomForest", 8), "Tree": ("DecisionTree", None)}
MODELS["Tree 6"] = "DecisionTree", 6
PREDICTIONS = {"Predict": "Fit", "Predict 8": "Fit 8"}
# The least geometric mean, and the least on any workload.
TARGETS = {"Fit": (5, 2.5), "Tree": (4, 2), "Predict": (4, 2)}
UNSEEN_FIT, ON_ZEROS = (4, 2.5), (4, 2)
MOST_SHORTFALL = 3  # over this many workloads, chance alone would often pass two standard errors
FEW_ROWS = 5000  # the seed then moves a score more than the held-out rows do, and their standard error misleads


class Run(NamedTuple):
    fit: float
    predict: float
    scores: np.ndarray
    compiled: float | None = None  # the seconds in which tl2cgen predicts with this forest


def missing():
    return [] if compiled_trees.is_installed() else ["tl2cgen"]


def measure(library, settings, data, options):
    repeats = options.repeats
    fit_seconds, model = timed_fit(library, settings, data, repeats)
    if model is None:
        return None
    predict_seconds, predicted = best_time(
        partial(predict, model, data), repeats if data.family != "DecisionTree" else 1
    )
    run = Run(fit_seconds, predict_seconds, row_scores(predicted, data))
    if library == "sklearn" and data.family != "DecisionTree" and not missing():
        return run._replace(compiled=compiled_trees.time_compiled(model, data, options.threads, repeats))
    return run


def measure_all(workload, data, options):
    """For each model, each library's run."""
    runs = {}
    for job, (family, depth) in MODELS.items():
        settings = workload.settings(options.trees, options.threads) | {"max_depth": depth}
        tried = {
            library: measure(library, settings, data._replace(family=family), options) for library in options.libraries
        }
        runs[job] = {library: run for library, run in tried.items() if run}
    return runs


def shortfall(run, other):
    """How far one score is below another, in standard errors of the paired difference."""
    if not (run and other):
        return None
    gaps = other.scores - run.scores
    return gaps.mean() * np.sqrt(len(gaps)) / (gaps.std() or 1)


def contest(runs, timing):
    """Sapwood's seconds, the fastest peer's, and its name."""
    own = runs.get("sapwood")
    peers = [
        (getattr(run, timing), library)
        for library, run in runs.items()
        if library != "sapwood" and not (LIBRARIES[library].adapter and (shortfall(run, own) or 0) > MOST_SHORTFALL)
    ]
    peers += [(run.compiled, "tl2cgen") for run in runs.values() if run.compiled and timing == "predict"]
    return own and getattr(own, timing), *min(peers, default=(None, "none"))


def judge(speedups, jobs, unseen):
    """Yield the table of speed-ups with their means, and the verdicts on them."""
    groups = {"geometric mean": speedups.keys() - UNCONTESTED, "mean, mostly zeros": speedups.keys() & MOSTLY_ZEROS}
    blank = dict.fromkeys(next(iter(speedups.values())), "")
    means = {
        title: blank | {job: mean_ratio(speedups[name][job] for name in names) for job in jobs}
        for title, names in groups.items()
        if names
    }
    yield table("Speed-up over the fastest peer", speedups | means)
    for job in jobs:
        usual = UNSEEN_FIT if unseen and job.startswith("Fit") else TARGETS[job.split()[0]]
        for title, mean in means.items():
            is_zeros = title != "geometric mean"
            of_mean, of_each = ON_ZEROS if is_zeros else usual
            each = {name: row[job] for name, row in speedups.items() if (name in MOSTLY_ZEROS) == is_zeros}
            yield target(job, {title: mean[job]}, at_least=of_mean)
            yield target(f"{job}, on each of {'those' if is_zeros else 'the workloads'}", each, at_least=of_each)


def run(options):
    speedups, seconds, scores, few_rows = {}, {}, {}, set()
    for name, workload in options.select(WORKLOADS).items():
        data = workload.load()
        runs = measure_all(workload, data, options)
        few_rows |= {name} if len(data.y) < FEW_ROWS else set()
        jobs = {job: contest(runs[job], "fit") for job in MODELS}
        jobs |= {job: contest(runs[model], "predict") for job, model in PREDICTIONS.items()}
        about = {
            "Rows × columns": "{:,} × {:,}".format(*data.X.shape),
            "Classes": data.classes or "none",
            "Trees": workload.settings(options.trees)["n_estimators"],
        }
        speedups[name] = about | {job: ratio(peer, own) for job, (own, peer, _) in jobs.items()}
        seconds[name] = {job: f"{cell(own)}, {library} {cell(peer)}" for job, (own, peer, library) in jobs.items()}
        scores[name] = {library: runs["Fit"].get(library) for library in ("sapwood", "sklearn")}
        scores[name] = {library: run and f"{run.scores.mean():.4f}" for library, run in scores[name].items()}
        scores[name] |= {job: shortfall(found.get("sapwood"), found.get("sklearn")) for job, found in runs.items()}

    yield from judge(speedups, list(jobs), options.unseen)
    yield table("Seconds: Sapwood's, then the fastest peer's", seconds)
    yield table("A full forest's accuracy or R², and each model's shortfall from scikit-learn's", scores)
    judged = {name: row["Fit"] for name, row in scores.items() if name not in few_rows}
    yield target("a full forest's shortfall, in standard errors", judged, at_most=MOST_SHORTFALL)
