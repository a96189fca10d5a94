"""Searching the columns of a node in groups finds what searching each alone does."""

import numpy as np
import pandas as pd
import pytest

import sapwood


@pytest.mark.parametrize("seed", range(12))
def test_groups_of_columns_give_the_same_candidates(seed, monkeypatch):
    rng, n_rows = np.random.default_rng(seed), [40, 700, 9000][seed % 3]
    X = rng.normal(size=(n_rows, 11)).round([1, 9][seed % 2])
    X[:, 3], X[:, 4] = 7, X[:, 4] > 0
    signal = X[:, 0] + rng.normal(size=n_rows)
    X[:, 5:9][rng.random((n_rows, 4)) < 0.2] = np.nan
    X[signal > 1, 7] = X[signal < -1, 8] = np.nan
    X = pd.DataFrame(X).rename(columns=str)
    for name, n_levels in {"a": 2, "b": 3, "c": 9, "d": 30, "e": 70, "f": 1}.items():
        codes = (
            (rng.integers(n_levels, size=n_rows) + (signal > 1)) % n_levels
            if seed % 4
            else rng.integers(n_levels, size=n_rows)
        )
        X[name] = pd.Series(codes.astype(str)).where(rng.random(n_rows) > 0.1 * (name in "acf"))
    weights, settings = (
        rng.integers(0, 4, n_rows) * 0.25,
        {"max_depth": 1, "min_samples_leaf": 1 + seed % 5, "category_penalty": seed % 5 < 3},
    )
    if seed < 4:
        tree, y = sapwood.DecisionTreeRegressor(**settings), signal * 1e9
    else:
        tree = sapwood.DecisionTreeClassifier(criterion=["gini", "entropy"][seed % 2], **settings)
        y = np.digitize(signal, [0.5, -0.5][: 1 + seed // 8])
    tree.fit(X, y, weights)
    for node in 0, 1:
        tables = []
        for brief in np.inf, 0:
            monkeypatch.setattr("sapwood.learn.editing.candidates._BRIEF", brief)
            tables.append(tree.candidates(node, X, y, weights))
        alone, together = tables
        for name in alone.columns:
            for one, other in zip(alone[name].tolist(), together[name].tolist(), strict=True):
                assert one == (other if name in ("column", "test") else pytest.approx(other, rel=1e-7)), name
