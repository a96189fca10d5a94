"""This section compares a tree with `costs` and `pruning="cv"` with rpart's under a loss matrix.

Missing the rarer class costs 5 or 20, and a false alarm 1. A figure is the mean held-out cost over four folds of at
most 10,000 rows, with each library's defaults. rpart has `cp=0`, ten folds and its one-standard-error rule. Text
columns of over 100 values are dropped. The tables are those of `rare-classes` that have two classes.
"""

import numpy as np
from sklearn.model_selection import StratifiedKFold

import sapwood
from benchmarks.report import column, mean_ratio, table, target
from benchmarks.sections import rare_classes
from benchmarks.sections.pruning import MOST_CATEGORIES
from oracles import rpart

COSTS = 5, 20
TUNED = rare_classes.TUNED
UNSEEN = {name: source for name, source in rare_classes.UNSEEN.items() if name != "jobs"}
WORKLOADS = TUNED | UNSEEN


def load(source):
    X, y = source()
    X = X.drop(columns=[name for name in X.select_dtypes(exclude="number") if X[name].nunique() > MOST_CATEGORIES])
    rows = np.random.default_rng(0).permutation(len(y))[: rare_classes.MOST_ROWS]
    y, folds = np.asarray(y)[rows], np.zeros(len(rows), int)
    for number, (_, test) in enumerate(StratifiedKFold(4, shuffle=True, random_state=0).split(y, y), 1):
        folds[test] = number
    return X.iloc[rows], y, folds


def ours(X, y, folds, cost, threads):
    classes, counts = np.unique(y, return_counts=True)
    costs = {tuple(classes[counts.argsort()]): cost}
    model, found = sapwood.DecisionTreeClassifier(costs=costs, pruning="cv", n_jobs=threads), []
    for test in (folds == number for number in np.unique(folds)):
        model.fit(X[~test], y[~test])
        found.append((sapwood.evaluate(model, X[test], y[test]).scores["cost"], model.get_n_leaves()))
    return np.mean(found, axis=0)


def measure(source, threads):
    data, figures = load(source), {}
    for cost in COSTS:
        (own, leaves), theirs = ours(*data, cost, threads), rpart.run(*data, cost).mean()
        figures |= {f"Cost at {cost}": own, f"Ratio at {cost}": own / theirs["loss"]}
        figures |= {f"Leaves at {cost}": leaves, f"rpart's at {cost}": theirs["leaves"]}
    return figures


def missing():
    return [] if rpart.is_installed() else ["rpart"]


def run(options):
    if missing():
        yield "This was not run: there is no Rscript. Install Debian's `r-cran-rpart`."
        return
    for title, tables in ("Tables that chose the rule", TUNED), ("Tables kept aside", UNSEEN):
        if rows := {name: measure(source, options.threads) for name, source in options.select(tables).items()}:
            yield table(title, rows)
            for cost in COSTS:
                mean = mean_ratio(column(rows, f"Ratio at {cost}").values())
                yield target(f"cost over rpart's at {cost} to 1", {"geometric mean": mean}, at_most=1)
