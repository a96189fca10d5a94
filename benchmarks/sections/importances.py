"""This section holds `oob_importances` to what shuffling a column does on held-out rows.

A default forest is fitted on half of at most 10,000 rows. The reference is scikit-learn's `permutation_importance` on
the other half, by the Brier score, with five repeats. Each table gains a column of noise and a rescaled copy of it.
*Agreement* is the correlation of the two importances, and of their ranks. *Noise* is the larger of the two columns'
importances, in standard errors and as a share of the highest importance. Shuffling one of them makes rows unlike any
that the forest saw, which can harm it on held-out rows too. *Together* is their importance under `together="auto"`.
"""

import time

import numpy as np
from scipy.stats import spearmanr
from sklearn.inspection import permutation_importance

import sapwood
from benchmarks.report import column, table, target
from benchmarks.sections import costs

WORKLOADS = dict(list(costs.TUNED.items())[:10])


def less_brier(model, X, y):
    return -np.square(model.predict_proba(X) - (y[:, None] == model.classes_)).sum(axis=1).mean()


def measure(source, threads):
    X, y, folds = costs.load(source)
    noise, train = np.random.default_rng(1).normal(size=len(y)), folds <= 2
    X = X.assign(noise=noise, noise_again=3 * noise + 1)
    forest, start = sapwood.RandomForestClassifier(random_state=0, n_jobs=threads), time.perf_counter()
    forest.fit(X[train], y[train])
    fitted = time.perf_counter()
    found = forest.oob_importances(X[train], y[train])
    ratio, own = (time.perf_counter() - fitted) / (fitted - start), found["importance"]
    theirs = permutation_importance(forest, X[~train], y[~train], scoring=less_brier, random_state=0).importances_mean
    joined = forest.oob_importances(X[train], y[train], "auto")
    at = joined["column"].tolist().index("noise & noise_again")
    return {
        "Columns": X.shape[1],
        "Agreement": np.corrcoef(own, theirs)[0, 1],
        "Of ranks": spearmanr(own, theirs).statistic,
        "Noise, in errors": (own / np.maximum(found["standard_error"], 1e-300))[-2:].max(),
        "Noise, of the top": own[-2:].max() / own.max(),
        "The same, held out": theirs[-2:].max() / theirs.max(),
        "Together, in errors": joined["importance"][at] / joined["standard_error"][at],
        "Time over the fit's": ratio,
    }


def run(options):
    sapwood.RandomForestClassifier(20).fit(*(data := sapwood.datasets.load_titanic(return_X_y=True))).oob_importances(
        *data
    )
    rows = {name: measure(source, options.threads) for name, source in options.select(WORKLOADS).items()}
    yield table("Out-of-bag beside held-out importances", rows)
    yield target("standard errors of a noise column and its copy", column(rows, "Noise, in errors"), at_most=3)
    yield target("standard errors of the two together", column(rows, "Together, in errors"), at_most=3)
