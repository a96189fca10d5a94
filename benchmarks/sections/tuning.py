"""This section scores `tune="oob"` beside the defaults of other forests, and checks the intervals of `quantiles=True`.

A loss is the held-out Brier score or squared error over four folds of at most 6,000 rows, relative to the best peer on
each table. Every forest has 100 trees. Sapwood and YDF read text and blanks; the others get text as codes and blanks
below every value. ranger is Debian's `r-cran-ranger`. Time is that of a tuned fit over a plain one.

Intervals are of 90%, on the regression tables. Their width is relative to that from the 5th to the 95th percentile of
all targets.
"""

from dataclasses import dataclass
from time import perf_counter

import numpy as np
import pandas as pd
from sklearn import ensemble

import sapwood
from benchmarks.mixed_tables import TABLES, folds, load, regression
from benchmarks.report import column, mean_ratio, table, target
from benchmarks.workload import RTable, numeric
from benchmarks.workloads import CARAVAN, CRASHES, DELIVERIES, DIAMONDS, HOURS, RODENTS
from oracles import ranger

TREES = 100


@dataclass(frozen=True)
class Source:
    read: object
    unseen: bool = False


_TUNING = [
    "titanic",
    "guns",
    "stops",
    "males",
    "hotels",
    "jobs",
    "loans",
    "churn",
    "houses",
    "births",
    "pitches",
    "wages",
]
WORKLOADS = {name: Source(TABLES[name]) for name in _TUNING} | {
    "diamonds": Source(DIAMONDS),
    "caravan": Source(CARAVAN),
    # Never tune on these.
    "deliveries": Source(DELIVERIES, unseen=True),
    "hours": Source(HOURS, unseen=True),
    "crashes": Source(CRASHES, unseen=True),
    "rodents": Source(RODENTS, unseen=True),
    "concrete": Source(regression("modeldata", "concrete", "compressive_strength"), unseen=True),
    "credit": Source(RTable("modeldata", "credit_data", "Status"), unseen=True),
    "cells": Source(RTable("modeldata", "cells", "class", "case"), unseen=True),
}


def by_class(y, labels, shares):
    return pd.DataFrame(shares, columns=list(labels)).reindex(columns=np.unique(y), fill_value=0).to_numpy()


def answers(model, X, y):
    return model.predict(X)[:, None] if y.dtype.kind == "f" else by_class(y, model.classes_, model.predict_proba(X))


def forest(module, y, **parameters):
    kind = module.RandomForestRegressor if y.dtype.kind == "f" else module.RandomForestClassifier
    return kind(TREES, n_jobs=-1, random_state=0, **parameters)


def ydf_answers(X, y, train, test):
    import ydf

    is_regression, X = y.dtype.kind == "f", X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), object))
    task = ydf.Task.REGRESSION if is_regression else ydf.Task.CLASSIFICATION
    learner = ydf.RandomForestLearner("the target", task=task, num_trees=TREES, compute_oob_performances=False)
    model = learner.train(X.iloc[train].assign(**{"the target": y[train]}), verbose=0)
    found = model.predict(X.iloc[test])
    if is_regression:
        return found[:, None]
    return by_class(y, model.label_classes(), np.c_[1 - found, found] if found.ndim == 1 else found)


def fastforest_answers(X, y, train, test):
    import fastforest

    kind = fastforest.FastForest if y.dtype.kind == "f" else fastforest.FastForestClassifier
    return answers(kind(n_trees=TREES, seed=0).fit(X[train], y[train]), X[test], y)


def losses(X, y):
    y = y if y.dtype.kind == "f" else y.astype(str)
    truth, codes = y[:, None] if y.dtype.kind == "f" else y[:, None] == np.unique(y), numeric(X).astype(float)
    codes, numbers = np.nan_to_num(codes), np.zeros(len(y), int)
    found, seconds = {name: np.zeros(truth.shape) for name in ("plain", "tuned", "sklearn", "ydf", "fastforest")}, {}
    forest(sapwood, y, tune="oob").fit(X[:99], y[:99])
    for number, (train, test) in enumerate(folds(y)):
        for name, tune in ("plain", None), ("tuned", "oob"):
            start = perf_counter()
            model = forest(sapwood, y, tune=tune).fit(X.iloc[train], y[train])
            seconds[name] = seconds.get(name, 0) + perf_counter() - start
            found[name][test] = answers(model, X.iloc[test], y)
        found["sklearn"][test] = answers(forest(ensemble, y).fit(codes[train], y[train]), codes[test], y)
        found["ydf"][test], numbers[test] = ydf_answers(X, y, train, test), number
        found["fastforest"][test] = fastforest_answers(codes, y, train, test)
    found["ranger"] = ranger.predict_folds(codes, y, numbers, TREES)
    each = {name: ((values - truth) ** 2).sum() for name, values in found.items()}
    best = min(loss for name, loss in each.items() if name not in seconds)
    return {name: loss / best for name, loss in each.items()} | {"Time": seconds["tuned"] / seconds["plain"]}


def intervals(X, y):
    low, high = np.zeros((2, len(y)))
    for train, test in folds(y):
        model = forest(sapwood, y, quantiles=True).fit(X.iloc[train], y[train])
        low[test], high[test] = model.predict_quantiles(X.iloc[test], [0.05, 0.95]).T
    blind = np.quantile(y, 0.95) - np.quantile(y, 0.05)
    return {"Coverage": np.mean((low <= y) & (y <= high)), "Width over that of all rows": np.mean(high - low) / blind}


def run(options):
    tables = {name: load(source.read) for name, source in options.select(WORKLOADS).items()}
    rows = {name: losses(*data) for name, data in tables.items()}
    means = {heading: mean_ratio(column(rows, heading).values()) for heading in next(iter(rows.values()))}
    yield table("Loss relative to the best peer", rows | {"geometric mean": means})
    yield target("tuned loss over the best peer's", {"geometric mean": means["tuned"]}, at_most=1)
    yield target("time over that of one fit", column(rows, "Time"), at_most=4)
    if rows := {name: intervals(X, y) for name, (X, y) in tables.items() if y.dtype.kind == "f"}:
        yield table("90% intervals", rows)
        yield target("coverage", column(rows, "Coverage"), at_least=0.87)
        yield target("coverage", column(rows, "Coverage"), at_most=0.93)
