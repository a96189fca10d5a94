"""This section scores oblique trees on tables that are standardised and rotated at random, and forests beside YDF's.

A loss is the error rate or the squared error over four folds of at most 3,000 rows. Trees are pruned by 5 folds, and
their losses are means over three shuffles and rotations. Forests have 50 full trees. YDF's are sparse oblique ones on
standardised columns, with as many projections a node as there are columns; its default, their square, is slower. The
last nine tables were kept out of tuning.
"""

from functools import partial

import numpy as np
from scipy.stats import special_ortho_group
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold
from sklearn.preprocessing import scale

import sapwood
from benchmarks.libraries import forest, predict
from benchmarks.mixed_tables import folds
from benchmarks.numeric_tables import CLASSES, NUMBERS, UNSEEN, load, loss
from benchmarks.report import column, mean_ratio, table, target
from benchmarks.timing import best_time
from benchmarks.workload import Data

WORKLOADS = CLASSES | NUMBERS | UNSEEN
MOST_ROWS, TREES = 3000, 50
SPARSE_OBLIQUE = {
    "split_axis": "SPARSE_OBLIQUE",
    "sparse_oblique_normalization": "STANDARD_DEVIATION",
    "sparse_oblique_num_projections_exponent": 1.0,
}


def tree_loss(X, y, oblique, seed):
    kind = sapwood.DecisionTreeRegressor if y.dtype.kind == "f" else sapwood.DecisionTreeClassifier
    tree, splits = kind(oblique=oblique, pruning="cv", cv=5), KFold(4, shuffle=True, random_state=seed).split(X)
    return np.mean([loss(tree.fit(X[train], y[train]), X[test], y[test]) for train, test in splits])


def rotations(X, y):
    losses = []
    for seed in range(3):
        turned = scale(X) @ special_ortho_group.rvs(X.shape[1], random_state=seed)
        cases = (turned, True), (X, False), (X, True), (turned, False), (PCA().fit_transform(turned), False)
        losses.append([tree_loss(rows, y, oblique, seed) for rows, oblique in cases])
    own, *others = np.mean(losses, axis=0)
    names = "CART, unrotated", "oblique, unrotated", "CART, rotated", "PCA and CART"
    return {name: own / other for name, other in zip(names, others, strict=True)}


def forests(X, y, options):
    results, n_classes = [], 0 if y.dtype.kind == "f" else y.max() + 1
    for train, test in folds(y):
        data, trees = Data(X[train], y[train], X[test], y[test], n_classes, "RandomForest"), options.trees or TREES
        own = forest("sapwood", {"n_estimators": trees, "n_jobs": options.threads, "oblique": True}, data)
        seconds = best_time(partial(own.fit, data.X, data.y), options.repeats or 2)[0]
        peer = forest("ydf", {"n_estimators": trees, "n_jobs": options.threads, "own": SPARSE_OBLIQUE}, data)
        peer_seconds = best_time(partial(peer.fit, data.X, data.y), 1)[0]
        answers = predict(own, data), predict(peer, data)
        errors = [each.argmax(axis=1) != data.y_test if n_classes else (each - data.y_test) ** 2 for each in answers]
        results.append([seconds, peer_seconds, *map(np.mean, errors)])
    seconds, peer_seconds, own_loss, peer_loss = np.mean(results, axis=0)
    return {"Speed-up": peer_seconds / seconds, "Loss / YDF's": own_loss / peer_loss}


def with_means(rows):
    parts = {
        "mean, tuned on": rows.keys() - UNSEEN.keys(),
        "mean, kept aside": rows.keys() & UNSEEN.keys(),
        "mean": rows,
    }
    headings = list(next(iter(rows.values())))
    return rows | {
        part: {h: mean_ratio(rows[name][h] for name in names) for h in headings} for part, names in parts.items()
    }


def run(options):
    tables = {}
    for name, source in options.select(WORKLOADS).items():
        X, y = load(source)
        rows = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
        tables[name] = X[rows], y[rows]
    rows = with_means({name: rotations(*each) for name, each in tables.items()})
    yield table("An oblique tree's loss on the rotated table, over that of", rows)
    yield target(
        "over the unrotated table's", {name: rows["mean"][name] for name in list(rows["mean"])[:2]}, at_most=1.1
    )
    yield target("over PCA and CART", {"mean": rows["mean"]["PCA and CART"]}, at_most=1)
    rows = with_means({name: forests(*each, options) for name, each in tables.items()})
    yield table("Oblique forests", rows)
    yield target("speed-up over YDF", column(rows, "Speed-up"), at_least=2)
    yield target("loss over YDF's", {"mean": rows["mean"]["Loss / YDF's"]}, at_most=1.01)
