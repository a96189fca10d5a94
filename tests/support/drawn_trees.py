"""Trees to draw. Run this file to redraw the README's picture."""

from functools import cache
from pathlib import Path

import numpy as np
from sklearn.datasets import load_diabetes, load_iris

from sapwood import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    HuntClassifier,
    ID3Classifier,
    RandomForestClassifier,
)
from sapwood.datasets import load_planets, load_titanic
from sapwood.explain.draw.svg import export_svg

README_PICTURE = Path(__file__).parents[2] / "docs" / "images" / "titanic.svg"
AWKWARD = ['a"b', "x & y", "<b>", "it's", "$5 to $9", "two\nlines", "東京", "=1+1", "\\N", "&amp;", "]]>", "end\\"]


def titanic(*more):
    X, y = load_titanic(return_X_y=True)
    return X[["pclass", "sex", "age", "sibsp", "parch", "fare", *more]], y


def letters():
    X = np.random.default_rng(0).normal(size=(2000, 3))
    codes = (X @ [5, 2, 1] + 13).clip(0, 25).astype(int)
    return X, np.array(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"))[codes]


def two_outputs():
    X, y = load_iris(return_X_y=True)
    return X, np.c_[y, X[:, 0] > 5.8]


def long_text():
    levels = [f"a category with a rather long name, number {number}" for number in range(30)]
    return {"the answer to a very long question " * 4: levels}, ["W" * 90, "a long label " * 9] * 15


KINDS = {
    "titanic": lambda: DecisionTreeClassifier(ccp_alpha=0.006).fit(*titanic()),
    "iris": lambda: DecisionTreeClassifier().fit(*load_iris(return_X_y=True, as_frame=True)),
    "planets": lambda: ID3Classifier().fit(*load_planets(return_X_y=True)),
    "weights": lambda: HuntClassifier().fit(*load_planets(return_X_y=True, counts=True)),
    "c45": lambda: C45Classifier().fit(*titanic("embarked")),
    "c45 with empty branches": lambda: C45Classifier(pruning=None).fit(
        {"a": list("xxxxxxxxyyyyyyyyyy"), "b": list("ppppqqqqppppqqqqrr")}, [0] * 4 + [1] * 4 + [2] * 10
    ),
    "multiway": lambda: HuntClassifier(max_depth=2).fit(*titanic("embarked")),
    "regression": lambda: DecisionTreeRegressor(max_depth=3).fit(*load_diabetes(return_X_y=True, as_frame=True)),
    "medians": lambda: DecisionTreeRegressor(criterion="absolute_error", max_depth=2).fit(*load_iris(return_X_y=True)),
    "poisson": lambda: DecisionTreeRegressor(criterion="poisson", max_depth=2).fit(*load_diabetes(return_X_y=True)),
    "extreme": lambda: DecisionTreeRegressor().fit([[0], [1]], [-1.7e308, 1.7e308]),
    "constant": lambda: DecisionTreeRegressor().fit([[0], [1]], [0.1, 0.1]),
    "two class outputs": lambda: DecisionTreeClassifier(max_depth=2).fit(*two_outputs()),
    "two number outputs": lambda: DecisionTreeRegressor(max_depth=2).fit(*two_outputs()),
    "26 classes": lambda: DecisionTreeClassifier(max_leaf_nodes=14).fit(*letters()),
    "100 leaves": lambda: DecisionTreeClassifier(max_leaf_nodes=100).fit(*titanic()),
    "one leaf": lambda: DecisionTreeClassifier().fit([[0]], [1]),
    "of a forest": lambda: RandomForestClassifier(2, max_depth=2, random_state=0).fit(*titanic()).estimators_[0],
    "long text": lambda: DecisionTreeClassifier().fit(*long_text()),
    "awkward": lambda: HuntClassifier().fit({'<i> & "$x$"': AWKWARD}, AWKWARD),
}


@cache
def fitted(kind):
    return KINDS[kind]()


@cache
def very_deep():
    return DecisionTreeClassifier().fit(np.arange(3000)[:, None], np.arange(3000) % 2)


def overlaps(edges):
    """The pairs of (left, top, right, bottom) that share any area."""
    left, top, right, bottom = np.array(edges).T
    before = (left[:, None] < right - 1e-6) & (top[:, None] < bottom - 1e-6)
    return np.argwhere(np.triu(before & before.T, 1)).tolist()


if __name__ == "__main__":
    export_svg(fitted("titanic"), README_PICTURE)
