"""This section times CHAID beside the `CHAID` package, and the editing of a large tree.

Both CHAID trees have depth 3, 100 rows to split and 50 in a leaf. The package takes only categories, so its numbers
are cut into ten bins first.
Both times run from the same frame to the tree. Its trees differ, as the reference on algorithms says.
Scores are held out: accuracy, or R².

Editing is timed on a million rows by 50 columns, beside the fit of a tree of depth 3. *First* includes ranking.
"""

import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, r2_score

import sapwood
from benchmarks import synthetic
from benchmarks.report import column, table, target
from benchmarks.timing import best_time
from benchmarks.workload import RTable
from benchmarks.workloads import DIAMONDS, FERTILITY, VOTERS

CHAID = {
    "wages": (RTable("AER", "CPS1988", "parttime"), 10_000),
    "crashes": (RTable("DAAG", "nassCDS", "dead", "injSeverity caseid"), 20_000),
    "voters": (VOTERS, 30_000),
    "diamonds": (DIAMONDS, 40_000),
    "fertility": (FERTILITY, 200_000),
}
WORKLOADS = CHAID | {"editing": None}
LIMITS = {"max_depth": 3, "min_parent_node_size": 100, "min_child_node_size": 50}


def in_bins(X, n_rows, rows=None):
    """Return the first rows, or some others, with numbers in the bins of the first; and each column's kind."""
    kinds, binned = {name: "ordinal" if X[name].dtype.kind in "iuf" else "nominal" for name in X}, {}
    first, chosen = X[:n_rows], X[rows or slice(n_rows)]
    for name in X:
        if kinds[name] == "ordinal" and first[name].nunique() > 10:
            binned[name] = np.unique(first[name].quantile(np.arange(1, 10) / 10)).searchsorted(chosen[name])
    return chosen.assign(**binned), kinds


def their_answers(tree, binned, y, is_regression):
    """The package predicts only its training rows, so new ones follow its rules."""
    answers = np.full(len(binned), y.mean() if is_regression else np.bincount(y).argmax())
    for rule in tree.classification_rules():
        meets, own = np.ones(len(binned), bool), y[tree.get_node(rule["node"]).indices]
        for test in rule["rules"]:
            meets &= binned[test["variable"]].isin(test["data"]).to_numpy()
        answers[meets] = own.mean() if is_regression else np.bincount(own).argmax()
    return answers


def chaid(source, n_rows, options):
    with warnings.catch_warnings(action="ignore"):
        from CHAID import Tree

        X, y = source()
        order, is_regression = np.random.default_rng(0).permutation(len(y)), np.asarray(y).dtype.kind == "f"
        X = pd.DataFrame(X).rename(columns=str).iloc[order].reset_index(drop=True)
        y = np.asarray(y)[order] if is_regression else pd.factorize(np.asarray(y)[order])[0]
        test = slice(n_rows, None)
        task = {"dep_variable_type": "continuous" if is_regression else "categorical"}

        def fit_theirs():
            binned, kinds = in_bins(X, n_rows)
            tree = Tree.from_pandas_df(binned.assign(target_=y[:n_rows]), kinds, "target_", **LIMITS, **task)
            tree.build_tree()
            return tree

        their_seconds, theirs = best_time(fit_theirs, options.repeats)
    model = (sapwood.CHAIDRegressor if is_regression else sapwood.CHAIDClassifier)(n_jobs=options.threads)
    model.fit(X[:1000], y[:1000])  # which loads the kernels
    seconds, score = (
        best_time(partial(model.fit, X[:n_rows], y[:n_rows]), options.repeats)[0],
        r2_score if is_regression else accuracy_score,
    )
    return {
        "Rows": n_rows,
        "sapwood": seconds,
        "CHAID": their_seconds,
        "Speed-up": their_seconds / seconds,
        "Leaves": model.get_n_leaves(),
        "CHAID's leaves": sum(node.is_terminal for node in theirs),
        "Score": model.score(X[test], y[test]),
        "CHAID's score": score(y[test], their_answers(theirs, in_bins(X, n_rows, test)[0], y[:n_rows], is_regression)),
    }


def editing(options, has_text):
    X, y = (each[:1_000_000] for each in synthetic.clusters(1_000_000, 50, 2))
    if has_text:
        X = pd.DataFrame(X).add_prefix("x")
        X = X.assign(
            **{name: pd.cut(X[name], 12).cat.as_unordered().cat.rename_categories(str) for name in X.columns[30:]}
        )
    tree = sapwood.DecisionTreeClassifier(max_depth=3, n_jobs=options.threads)
    calls = {
        "a tree of depth 3": partial(tree.fit, X, y),
        "first candidates": lambda: sapwood.DecisionTreeClassifier(n_jobs=options.threads).candidates(0, X, y),
        "later candidates": partial(tree.candidates, 0, X, y),
        "candidates below": partial(tree.candidates, 2, X, y),
        "split": partial(tree.split, 1, X, y, 0),
        "grow": partial(tree.grow, 2, X, y, max_depth=2),
        "round_thresholds": partial(tree.round_thresholds, X, y),
        "refit": partial(tree.refit, X, y),
    }
    seconds = {name: best_time(call, options.repeats or 3)[0] for name, call in calls.items()}
    return {name: {"Seconds": each, "Ratio": each / seconds["a tree of depth 3"]} for name, each in seconds.items()}


def missing():
    return [] if find_spec("CHAID") else ["CHAID"]


def run(options):
    chosen = {} if missing() else options.select(CHAID)
    if rows := {name: chaid(*workload, options) for name, workload in chosen.items()}:
        yield table("Seconds to fit CHAID", rows)
        yield target("speed-up on every workload", column(rows, "Speed-up"), at_least=20)
    for has_text in (False, True) if "editing" in options.select(WORKLOADS) else ():
        title = "Editing, with 20 columns of categories in a frame" if has_text else "Editing, with numbers in an array"
        yield table(title, rows := editing(options, has_text))
        yield target("time over that of the tree", {"first candidates": rows["first candidates"]["Ratio"]}, at_most=1)
