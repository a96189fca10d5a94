"""Random tables and targets, and the tree that suits a criterion."""

import numpy as np
import pandas as pd

import sapwood

FOR_NUMBERS = ["squared_error", "absolute_error", "poisson"]


def make_tree(criterion, module=sapwood, **parameters):
    kind = module.DecisionTreeRegressor if criterion in FOR_NUMBERS else module.DecisionTreeClassifier
    return kind(criterion=criterion, **parameters)


def make_columns(random, n_rows, blanks):
    X = np.column_stack(
        [
            random.normal(size=n_rows),
            random.standard_cauchy(n_rows),
            random.integers(0, 2, n_rows),
            random.integers(0, 7, n_rows),
            random.integers(0, 300, n_rows),
            random.exponential(size=n_rows) * (random.random(n_rows) < 0.1),
            random.normal(size=n_rows) * (random.random(n_rows) < 0.5),
            np.full(n_rows, 3.0),
            random.normal(size=n_rows).round(1),
            random.random(n_rows),
        ]
    )
    return np.where(random.random(X.shape) < blanks * random.random(X.shape[1]), np.nan, X)


def make_target(random, X, n_classes, n_outputs=1, signal=1.0):
    y = signal * np.tanh(np.nan_to_num(X, nan=2)) @ random.normal(size=(X.shape[1], n_outputs))
    y += random.standard_t(3, y.shape)
    if n_classes:
        y = np.digitize(y, np.quantile(y, np.sort(random.random(n_classes - 1))))
    return y[:, 0] if n_outputs == 1 else y


def make_weights(random, n_rows, kind):
    if kind == "whole":
        return np.append(random.poisson(1, n_rows - 1), 1).astype(float)
    return random.lognormal(0, 1.5, n_rows) if kind == "fractional" else None


def make_table(seed, n_rows, blanks, criterion, n_outputs=1):
    random = np.random.default_rng(seed)
    x, size, town = random.normal(size=n_rows), random.integers(0, 6, n_rows), random.zipf(1.5, n_rows) % 70
    X = pd.DataFrame(
        {
            "x": x.round(2),
            "size": pd.Categorical.from_codes(size, list("fedcba"), ordered=True),
            "town": town.astype(str),
            "colour": random.choice(["red", "green", "blue"], n_rows),
            "flag": random.integers(0, 2, n_rows),
        }
    )
    y = (2 * np.sin(3 * x) + size % 2 + (town == 1))[:, None] + random.normal(size=(n_rows, n_outputs)) / 2
    y = y if criterion == "squared_error" else np.digitize(y, [-0.5, 1.5])
    return X.mask(random.random(X.shape) < blanks), y[:, 0] if n_outputs == 1 else y
