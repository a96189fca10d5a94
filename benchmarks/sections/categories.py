"""This section scores Sapwood on text columns, with and without the category penalty.

A figure is the held-out Brier score or squared error over four folds, relative to the same model on the columns'
alphabetical codes. Lower is better. Forests have 50 trees, and trees 12 leaves. The penalty was chosen on these tables.
On `airports` an aircraft's tail number (thousands of values) truly informs, but less than its gain suggests.
"""

import numpy as np
import pandas as pd

import sapwood
from benchmarks.mixed_tables import TABLES, folds, load, squared_loss
from benchmarks.report import column, mean_ratio, table

WORKLOADS = TABLES
MODELS = {
    "Forest": ("RandomForest", {"n_estimators": 50}),
    "Tree": ("DecisionTree", {"max_leaf_nodes": 12, "min_samples_leaf": 5}),
}


def held_out_loss(family, X, y, **parameters):
    kind = getattr(sapwood, family + ("Regressor" if y.dtype.kind == "f" else "Classifier"))
    model = kind(random_state=0, **parameters)
    return np.mean([squared_loss(model.fit(X.iloc[a], y[a]), X.iloc[b], y[b]) for a, b in folds(y)])


def run(options):
    rows = {}
    for name, source in options.select(WORKLOADS).items():
        X, y = load(source)
        codes = X.assign(**{text: pd.factorize(X[text], sort=True)[0] for text in X.select_dtypes(exclude="number")})
        rows[name] = {}
        for title, (family, settings) in MODELS.items():
            base = held_out_loss(family, codes, y, **settings)
            for heading, penalty in (title, False), (f"{title}, penalty", True):
                rows[name][heading] = held_out_loss(family, X, y, category_penalty=penalty, **settings) / base
    means = {heading: mean_ratio(column(rows, heading).values()) for heading in next(iter(rows.values()))}
    yield table("Loss relative to codes", rows | {"geometric mean": means})
