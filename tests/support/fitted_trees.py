"""Fixtures: a table of every kind of column, and trees of every kind on it."""

import numpy as np
import pandas as pd
import pytest

from sapwood import (
    C45Classifier,
    CHAIDClassifier,
    CHAIDRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    HuntClassifier,
    ID3Classifier,
)

AWKWARD = ['a"b', "x & y", "<b>", "it's", "$5 to $9", "line\nbreak", "東京", "=1+1", "a|b", r"\(x\)", "*_`[a](b)"]
KINDS = {
    "binary": (DecisionTreeClassifier(), "class"),
    "ratio": (DecisionTreeClassifier(criterion="gain_ratio", max_depth=4), "class"),
    "error": (DecisionTreeClassifier(criterion="error", min_samples_leaf=9), "class"),
    "hunt": (HuntClassifier(), "class"),
    "id3": (ID3Classifier(), "class"),
    "c45": (C45Classifier(), "class"),
    "c45 unpruned": (C45Classifier(pruning=None), "class"),
    "pruned": (DecisionTreeClassifier(pruning="cv", cv=3, random_state=0), "class"),
    "two classes": (DecisionTreeClassifier(max_depth=5), "classes"),
    "regression": (DecisionTreeRegressor(min_samples_leaf=4), "number"),
    "medians": (DecisionTreeRegressor(criterion="absolute_error", max_depth=3), "number"),
    "intervals": (DecisionTreeRegressor(branching="multiway", max_depth=3), "number"),
    "two numbers": (DecisionTreeRegressor(max_depth=4), "numbers"),
    "chaid": (CHAIDClassifier(min_samples_split=20, min_samples_leaf=8), "class"),
    "chaid numbers": (CHAIDRegressor(min_samples_split=20, min_samples_leaf=8), "number"),
    "one leaf": (DecisionTreeClassifier(min_samples_split=999), "class"),
}


@pytest.fixture(scope="session")
def mixed():
    """A table with every kind of column and some blanks, and targets of every kind."""
    random, n = np.random.default_rng(0), 300
    X = pd.DataFrame(
        {
            "x": random.normal(size=n),
            "tiny": random.integers(9, size=n) * 1e-6,
            "town": pd.Categorical(random.choice(list("abcdefghij"), n), list("abcdefghijk")),
            "size": pd.Categorical(random.choice(["S", "M", "L", "XL"], n), ["S", "M", "L", "XL"], ordered=True),
            "flag": random.random(n) < 0.5,
        }
    )
    number = X.x + 2 * X.town.isin(list("adg")) + X["size"].cat.codes / 2 - X.flag + random.normal(size=n) / 2
    label = np.where(number > 1.5, "high", np.where(number > 0, "middle", "low"))
    for name in "x", "town", "size":
        X.loc[random.random(n) < 0.08, name] = np.nan
    others = {"classes": np.c_[label, X.flag.astype(str)], "numbers": np.c_[number, X.tiny]}
    return X, {"class": label, "number": number.to_numpy(), **others}


@pytest.fixture(scope="session", params=KINDS)
def fitted(request, mixed):
    (model, target), (X, targets) = KINDS[request.param], mixed
    return model.fit(X, targets[target]), X, targets[target]


@pytest.fixture(scope="session")
def very_deep():
    X = np.arange(3000.0)[:, None]
    return DecisionTreeClassifier().fit(X, X[:, 0] % 2), X, X[:, 0] % 2


@pytest.fixture(scope="session")
def awkward():
    X = {"<i>$a$|\n": AWKWARD}
    return HuntClassifier().fit(X, AWKWARD), X, AWKWARD
