"""Models that between them use every part of the file format."""

from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
import pandas as pd

import sapwood

ROWS = 240


@cache
def table():
    """Made by arithmetic alone, so that it is the same under every version of NumPy."""
    i = np.arange(ROWS)
    X = pd.DataFrame(
        {
            "size": np.where(i % 11, i * 37 % 101 / 8, np.nan),
            "depth": i * 53 % 97 - 40.5,
            'a"b <東京>': pd.Series(["=1+1", "it's", "x & y", None, "line\nbreak"]).take(i * 7 % 13 % 5).to_numpy(),
            "many": [f"level {k * 29 % 83}" for k in i],
            "grade": pd.Categorical.from_codes(i * 5 % 17 % 3, ["low", "mid", "high"], ordered=True),
            "flag": i * 3 % 7 < 3,
            "day": [datetime(2020, 1, 1, tzinfo=UTC) + timedelta(hours=int(k * 41 % 89)) for k in i],
        }
    )
    number = np.nan_to_num(X["size"]) + X["depth"] / 9 + i * 7 % 13 % 5 + i * 29 % 83 % 4 + 3 * X["flag"] + 5
    return X, number.to_numpy(), np.array(["c", "a", "b"])[(number // 4 % 3).astype(int)], 1 + i % 4 / 2


def fit(name):
    X, number, label, weights = table()
    few, forest = X.drop(columns="many"), {"n_estimators": 3, "random_state": 0}
    both = pd.DataFrame({"label": label, "big": np.where(number > 14, "yes", "no")})
    match name:
        case "cart":
            return sapwood.DecisionTreeClassifier(class_weight={"a": 2.0}, category_penalty=False).fit(
                X, label, weights
            )
        case "pruned":
            return sapwood.DecisionTreeRegressor(pruning="cv", cv=3, random_state=0).fit(few, number)
        case "best-first":
            return sapwood.DecisionTreeClassifier(max_leaf_nodes=12, criterion="error").fit(few, both)
        case "medians":
            return sapwood.DecisionTreeRegressor(criterion="absolute_error", max_depth=4).fit(X, number)
        case "monotonic":
            return sapwood.ExtraTreeClassifier(monotonic_cst=[1, 0], random_state=0).fit(
                X[["size", "depth"]].values, number > 14
            )
        case "hunt":
            return sapwood.HuntClassifier().fit(few, label)
        case "id3":
            return sapwood.ID3Classifier().fit(few, label).to_binary()
        case "c45":
            return sapwood.C45Classifier().fit(few, label)
        case "oblique":
            return sapwood.DecisionTreeRegressor(oblique=True, max_depth=4).fit(few, number)
        case "optimal":
            return sapwood.OptimalTreeClassifier(max_depth=2).fit(X, label, weights)
        case "forest":
            return sapwood.RandomForestClassifier(oob_score=True, voting="hard", **forest).fit(X, label, weights)
        case "groups":
            return sapwood.RandomForestClassifier(class_weight="balanced_subsample", **forest).fit(
                X, label, groups=np.arange(ROWS) // 4
            )
        case "quantiles":
            return sapwood.RandomForestRegressor(quantiles=True, tune="oob", **forest).fit(few, number)
        case "chaid":
            return sapwood.CHAIDRegressor(min_samples_split=40, min_samples_leaf=10).fit(few, number)
        case "edited":
            tree = sapwood.DecisionTreeClassifier(costs={("a", "b"): 3}).split(0, few, label, "depth", [-10, 20])
            return tree.grow(2, few, label, max_depth=2)
        case "prior":
            deciding = {"class_prior": {"yes": 0.1, "no": 0.9}, "decision_threshold": 0.2}
            return sapwood.RandomForestClassifier(max_depth=3, **deciding, **forest).fit(few, both["big"])
        case "extra":
            return sapwood.ExtraTreesRegressor(max_depth=4, **forest).fit(few, np.column_stack([number, -number]))


NAMES = [
    "cart",
    "pruned",
    "best-first",
    "medians",
    "monotonic",
    "hunt",
    "id3",
    "c45",
    "oblique",
    "optimal",
    "forest",
    "groups",
    "quantiles",
    "extra",
    "chaid",
    "edited",
    "prior",
]


def rows_for(model):
    X = table()[0]
    return X if hasattr(model, "feature_names_in_") else X[["size", "depth"]].to_numpy()


def answers(model):
    found = getattr(model, "predict_proba", model.predict)(rows_for(model))
    return np.column_stack(found if isinstance(found, list) else [found])
