"""This section compares `pruning="cv"` with R's rpart, from Debian's `r-cran-rpart`.

rpart has `cp=0`, ten folds and its one-standard-error rule. The tree of a million nodes is a regression tree on 500,001
rows × 10 columns, and has no peer.

A loss is the held-out error rate or squared error over four outer folds of at most 6,000 rows, with each library's
defaults. Text columns of over 100 values are dropped, since rpart splits on them and is left with a leaf or two. Where
a class is rare (`resumes`, `stops`, `loans`), rpart keeps one leaf, and Sapwood keeps the splits that change the odds.

For speed, both have rpart's limits (depth 30, 20 rows to split, 7 a leaf), and rpart searches no surrogate splits. Its
time leaves out starting R and reading the file.
"""

from functools import partial

import numpy as np
import pandas as pd

import sapwood
from benchmarks import mixed_tables, synthetic
from benchmarks.report import column, mean_ratio, table, target
from benchmarks.timing import best_time
from benchmarks.workloads import DIAMONDS, FERTILITY, FLIGHTS, VOTERS
from oracles import rpart

# For three classes or more rpart tries every subset of a column's categories, and would never finish on these.
TOO_SLOW_IN_RPART = {"birds", "airports"}
QUALITY = {name: source for name, source in mixed_tables.TABLES.items() if name not in TOO_SLOW_IN_RPART}
SPEED = {
    "friedman-10k": partial(synthetic.friedman, 0, 10),
    "clusters-30k": partial(synthetic.clusters, 20_000, 15, 3),
    "voters": VOTERS,
    "diamonds": DIAMONDS,
    "fertility": FERTILITY,
    "flights": FLIGHTS,
}
MOST_CATEGORIES = 100  # rpart splits on a column with more, such as a name, and is left with one leaf or two
MOST_ROWS = {"friedman-10k": 10_000, "clusters-30k": 30_000}
WORKLOADS = QUALITY | SPEED | {"million-nodes": None}
LIMITS = {"max_depth": 30, "min_samples_split": 20, "min_samples_leaf": 7}


def make_tree(y, **parameters):
    kind = sapwood.DecisionTreeRegressor if y.dtype.kind == "f" else sapwood.DecisionTreeClassifier
    return kind(pruning="cv", **parameters)


def loss(model, X, y):
    return np.mean((model.predict(X) - y) ** 2 if y.dtype.kind == "f" else model.predict(X) != y)


def quality(source):
    X, y = mixed_tables.load(source)
    X = X.drop(columns=[name for name in X.select_dtypes(exclude="number") if X[name].nunique() > MOST_CATEGORIES])
    numbers, ours = np.zeros(len(y), int), []
    for number, (train, test) in enumerate(mixed_tables.folds(y), 1):
        model, numbers[test] = make_tree(y).fit(X.iloc[train], y[train]), number
        ours.append((loss(model, X.iloc[test], y[test]), model.get_n_leaves()))
    (our_loss, leaves), theirs = np.mean(ours, axis=0), rpart.run(X, y, numbers).mean()
    return {
        "Loss": our_loss,
        "rpart's loss": theirs["loss"],
        "Loss ratio": our_loss / theirs["loss"],
        "Leaves": leaves,
        "rpart's leaves": theirs["leaves"],
        "Leaf ratio": leaves / theirs["leaves"],
    }


def speed(source, n_rows, options):
    X, y = source()
    rows = np.random.default_rng(0).permutation(len(y))
    X, y, n_rows = pd.DataFrame(X).iloc[rows], np.asarray(y)[rows], min(n_rows, len(y) - 2_000)
    model = make_tree(y, n_jobs=options.threads, **LIMITS).fit(X[:500], y[:500])
    seconds = best_time(partial(model.fit, X[:n_rows], y[:n_rows]), options.repeats)[0]
    theirs = rpart.run(X[: n_rows + 2_000], y[: n_rows + 2_000], np.repeat([0, 1], [n_rows, 2_000]), maxsurrogate=0)
    return {
        "Rows": n_rows,
        "sapwood": seconds,
        "rpart": theirs["seconds"][0],
        "Speed-up": theirs["seconds"][0] / seconds,
        "Loss ratio": loss(model, X[n_rows:][:2_000], y[n_rows:][:2_000]) / theirs["loss"][0],
    }


def million_nodes(options):
    X, y = synthetic.friedman(500_000, 10)
    model = sapwood.DecisionTreeRegressor().fit(X[:99], y[:99])
    growing = best_time(partial(model.fit, X[:500_001], y[:500_001]), options.repeats)[0]
    calls = {
        "ccp_alpha": partial(model.prune, "ccp_alpha", ccp_alpha=1e-5),
        "reduced_error": partial(model.prune, "reduced_error", X[500_001:], y[500_001:]),
        "chi2": partial(model.prune, "chi2"),
    }
    seconds = {name: best_time(call, options.repeats)[0] for name, call in calls.items()}
    return {name: {"Growing": growing, "Pruning": each, "Ratio": each / growing} for name, each in seconds.items()}


def missing():
    return [] if rpart.is_installed() else ["rpart"]


def run(options):
    if "million-nodes" in options.select(WORKLOADS):
        yield table("Seconds for a tree of a million nodes", rows := million_nodes(options))
        yield target("time to prune over time to grow", column(rows, "Ratio"), at_most=1)
    if not rpart.is_installed():
        yield "The rest was not run: there is no Rscript. Install Debian's `r-cran-rpart`."
        return
    if rows := {name: quality(source) for name, source in options.select(QUALITY).items()}:
        yield table("Held-out loss and leaves", rows)
        for heading, most in ("Loss ratio", 1), ("Leaf ratio", 1.3):
            yield target(heading.lower(), {"geometric mean": mean_ratio(column(rows, heading).values())}, at_most=most)
    chosen = options.select(SPEED).items()
    if rows := {name: speed(source, MOST_ROWS.get(name, 300_000), options) for name, source in chosen}:
        yield table("Seconds to fit and prune", rows)
        yield target("speed-up over rpart on every workload", column(rows, "Speed-up"), at_least=5)
