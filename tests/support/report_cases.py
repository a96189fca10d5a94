"""Tables and models for the report's tests."""

from datetime import datetime, time, timedelta

import numpy as np

import sapwood
from sapwood.datasets import load_titanic

AWKWARD = ['a"b', "x & y", "<b>", "it's", "$5 to $9", "a\nb", "東京", "=1+1", "</script><!--", "{{ 1 }}"]


def mixed(n_rows=400, seed=0):
    """Every kind of column, with blanks, and a number that depends on all of them."""
    rng = np.random.default_rng(seed)
    draws = rng.random((7, n_rows))
    X = {
        "size": (draws[0] * 1e-6 + 1).tolist(),
        "colour": [["red", "green", "blue", "grey"][int(draw * 4)] for draw in draws[1]],
        "member": (draws[2] > 0.5).tolist(),
        "seen": [datetime(1969, 6, 1) + timedelta(days=400 * draw) for draw in draws[3]],
        "wait": [timedelta(seconds=round(200_000 * draw, 1)) for draw in draws[4]],
        "clock": [time(int(draw * 24), int(draw * 1440) % 60) for draw in draws[5]],
        "shop": [f"shop {int(draw * 80)}" for draw in draws[6]],
    }
    X = {name: [None if rng.random() < 0.1 else value for value in values] for name, values in X.items()}
    return X, draws.sum(axis=0)


def as_classes(signal):
    return np.array(["c", "a", "b"])[np.digitize(signal, [3.1, 3.8])]


def titanic_tree():
    X, y = load_titanic(return_X_y=True)
    X = X[["sex", "age", "pclass", "sibsp", "fare"]]
    return sapwood.DecisionTreeClassifier(max_leaf_nodes=8).fit(X, y), X, y


def as_typed(value):
    """A cell as someone would put it into the form."""
    if value is None:
        return ""
    if isinstance(value, timedelta):
        return f"{value.days}d {value.seconds}.{value.microseconds:06}s"
    return str(value).lower() if isinstance(value, bool) else str(value)
