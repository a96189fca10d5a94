"""The models that every export must agree with, each with rows to try and the targets that must refuse it."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import cache
from math import inf, nan

import numpy as np
import pandas as pd
from sklearn.base import clone

import sapwood as sw

CASES = {}
AWKWARD = ['a"b', "x & y", "<b>", "it's", "$5 to $9", "two\r\nlines", "東京", "=1+1", "a\\", "`", "%s ?", "'''", "--"]


def case(name, make, **refusals):
    CASES[name] = cache(make), refusals


def around(values):
    """Each value with its neighbours in float64 and in float32."""
    with np.errstate(over="ignore"):
        kinds = [np.array(values, float), np.array(values, float).astype(np.float32)]
        near = [each for kind in kinds for each in (kind, np.nextafter(kind, -inf), np.nextafter(kind, inf))]
    return np.concatenate(near).tolist()


def limits_of(model):
    nodes = (node for tree in getattr(model, "estimators_", [model]) for node in tree.tree_.root.walk())
    return [node.condition.high for node in nodes if node.condition and node.condition.high is not None]


def mixed_table(seed, n_rows, unseen=()):
    random = np.random.default_rng(seed)
    table = {
        "size": random.normal(size=n_rows).tolist(),
        "count": random.integers(0, 9, n_rows).tolist(),
        "colour": random.choice(["red", "Red", "green", "blue", "", *unseen], n_rows).tolist(),
        "town": random.choice([*(f"t{i}" for i in range(70)), *unseen], n_rows).tolist(),
        "grade": random.choice(["low", "mid", "high", *unseen], n_rows).tolist(),
        "member": (random.random(n_rows) < 0.5).tolist(),
        "day": [date(1969, 12, 1) + timedelta(int(days)) for days in random.integers(0, 60, n_rows)],
    }
    signal = np.array(table["size"]) + np.array(table["member"]) + np.array(table["count"]) / 4
    signal += [(c == "red") + (g == "mid") for c, g in zip(table["colour"], table["grade"], strict=True)]
    table = {name: [None if random.random() < 0.15 else x for x in values] for name, values in table.items()}
    return table, signal + random.normal(size=n_rows) / 2


def on_mixed(model, outputs=1, drop=()):
    def make():
        (X, signal), rows = mixed_table(0, 120), mixed_table(1, 60, ["new"])[0]
        X["grade"] = pd.Categorical(X["grade"], ["low", "mid", "high"], ordered=True)
        for name in drop:
            del X[name], rows[name]
        y = np.column_stack([signal, signal**2][:outputs])
        y = np.array(["c", "a", "b"])[np.digitize(y, [1.5, 2.7])] if hasattr(model, "predict_proba") else y
        rows["size"][0] = nan
        return model.fit(X, y.squeeze()), rows

    return make


FEW = {"n_estimators": 4, "random_state": 0, "max_leaf_nodes": 12}
case("cart", on_mixed(sw.DecisionTreeClassifier()))
case("cart with few levels", on_mixed(sw.DecisionTreeClassifier(class_weight="balanced"), drop=["town"]))
case("regression", on_mixed(sw.DecisionTreeRegressor(max_depth=5), drop=["town"]))
case("extra tree", on_mixed(sw.ExtraTreeClassifier(random_state=0)))
case("hunt", on_mixed(sw.HuntClassifier()))
case("id3", on_mixed(sw.ID3Classifier(), drop=["town"]))
case("c45", on_mixed(sw.C45Classifier(), drop=["town"]))
case("c45 unpruned", on_mixed(sw.C45Classifier(pruning=None, min_cases=1, max_depth=4)))
case("soft forest", on_mixed(sw.RandomForestClassifier(**FEW)))
case("hard forest", on_mixed(sw.RandomForestClassifier(voting="hard", **FEW)))
case("extra trees", on_mixed(sw.ExtraTreesRegressor(**FEW)))
case("multiway forest", on_mixed(sw.RandomForestRegressor(branching="multiway", **FEW), drop=["town"]))
case("two outputs", on_mixed(sw.DecisionTreeClassifier(max_depth=3), 2))
case("two outputs of votes", on_mixed(sw.RandomForestClassifier(voting="hard", **FEW), 2))
case("two outputs of numbers", on_mixed(sw.RandomForestRegressor(**FEW), 2))
NUMERIC = ["colour", "town", "grade", "day"]
case("forest of numbers", on_mixed(sw.RandomForestClassifier(**FEW), drop=NUMERIC))
case("monotonic", on_mixed(sw.RandomForestRegressor(monotonic_cst=[1, -1, 0], **FEW), drop=NUMERIC))
case("optimal", on_mixed(sw.OptimalTreeClassifier(max_depth=2), drop=["town"]))
case("absolute error", on_mixed(sw.DecisionTreeRegressor(criterion="absolute_error", max_depth=4), drop=NUMERIC))


def on_threshold(make, **deciding):
    """The threshold is the probability of some of the rows, to the bit."""

    def decide():
        model, rows = make()
        shares = np.unique(model.predict_proba(rows)[:, 1])
        threshold = shares[len(shares) // 2]
        return model.set_params(decision_threshold=threshold, pos_label=model.classes_[1], **deciding), rows

    return decide


COSTS = {("b", "a"): 3, ("b", "c"): 2.7, ("a", "c"): 0.5, ("c", "c"): -0.1}
for name, model in {
    "a tree": sw.DecisionTreeClassifier(min_samples_leaf=8),
    "c45": sw.C45Classifier(max_depth=3),
    "a forest": sw.RandomForestClassifier(**FEW),
    "votes": sw.RandomForestClassifier(voting="hard", **FEW),
}.items():
    case(f"costs of {name}", on_mixed(clone(model).set_params(costs=COSTS), drop=["town"]))
    case(f"threshold of {name}", on_threshold(on_mixed(model, drop=["town"]), costs=COSTS))
case("prior", on_mixed(sw.DecisionTreeClassifier(max_depth=2, class_prior=[0.1, 0.6, 0.3]), drop=["town"]))


def on_sums(model):
    """With rows on and beside the first tree's plane, where the order of the terms decides."""

    def make():
        random = np.random.default_rng(0)
        X = random.normal(size=(150, 3)) * [1, 1e-3, 70]
        fitted = model.fit(X, X @ [1, -900, 0.02] + random.normal(size=150) / 4 > 0)
        first = getattr(fitted, "estimators_", [fitted])[0].tree_.root.children[0].condition
        (lead, *others), rows = first.terms, X[:7].repeat(6, axis=0)
        rest = sum(X[:7, term.place] * term.weight for term in others)
        rows[:, lead.place] = np.reshape(around(first.high - rest), (6, 7)).T.ravel()
        rows = np.vstack([rows, X[:30], [[inf, inf, 0], [inf, -inf, inf], [nan, 0, 0], [0, 0, nan]]])
        return fitted, {f"feature_{i}": column for i, column in enumerate(rows.T.tolist())}

    return make


case("oblique", on_sums(sw.DecisionTreeClassifier(oblique=True)))
case("oblique forest", on_sums(sw.RandomForestClassifier(oblique=True, **FEW)))
case("oblique among categories", on_mixed(sw.DecisionTreeRegressor(oblique=True), drop=["town"]))


def on_numbers(x, y=None, model=None):
    def make():
        fitted = (model or sw.DecisionTreeClassifier()).fit(np.c_[x], np.arange(len(x)) % 2 if y is None else y)
        return fitted, {"feature_0": [*around(limits_of(fitted)), *map(float, x), inf, -inf, nan, None, -0.0]}

    return make


case("close values", on_numbers(1_700_000_000 + np.arange(20), np.arange(20) > 9))
case("tiny values", on_numbers(1e-9 * np.arange(20)))
case("extreme values", on_numbers([-inf, -1.7e308, 0, 5e-324, 1e-323, 1, np.nextafter(1, 2), 1.6e308, 1.7e308, inf]))
case(
    "every magnitude", on_numbers(np.sort(np.random.default_rng(0).normal(size=40) * 10.0 ** np.arange(-300, 300, 15)))
)
case("short decimals", on_numbers(np.arange(-15, 15) * 0.7))
case("intervals", on_numbers(np.arange(12) / 3, np.arange(12) // 3, sw.ID3Classifier()))
case("only missingness", on_numbers([0, 0, 0, nan, nan], [0, 0, 0, 1, 1]))
case("extreme targets", on_numbers([0, 1, 2, 3], [1.7e308, -1e-300, 0.1, 1e9 + 1], sw.DecisionTreeRegressor()))
case("one leaf", on_numbers([0], [1]))
case("one leaf of c45", on_numbers([0], [1], sw.C45Classifier()))
case("forest of leaves", on_numbers([0, 0, 0], [1, 2, 2], sw.RandomForestClassifier(3, random_state=0)))
case("forest of one class", on_numbers([0, 1], [7.0, 7.0], sw.RandomForestClassifier(2, random_state=0)))
case("some trees are leaves", on_numbers([0, 1], [0.1, 0.7], sw.RandomForestRegressor(9, random_state=0)))
case("many classes", on_numbers(np.arange(105) // 50, np.arange(105), sw.RandomForestClassifier(2, random_state=0)))


def very_deep():
    x = np.arange(3000)
    return sw.DecisionTreeClassifier().fit(np.c_[x], x % 2), {"feature_0": [0, 1, 1500, 1501, 2998, 2999, None]}


def near_ties():
    """Tenths that add up to a tie, which rounding then breaks one way or the other by the order of the sum."""
    x, random = np.arange(30).repeat(10), np.random.default_rng(0)
    counts = random.integers(1, 10, (3, 30))
    forest = sw.RandomForestClassifier(1).fit(np.c_[x], x % 2)
    labels = [np.arange(300) % 10 < count[x] for count in (*counts, *(10 - counts[[1, 2, 0]]))]
    forest.estimators_ = [sw.DecisionTreeClassifier().fit(np.c_[x], y.astype(int)) for y in labels]
    return forest, {"feature_0": list(range(30))}


case("very deep", very_deep)
case("near ties", near_ties)
case("near ties at a threshold", on_threshold(near_ties))
SIXTHS = np.arange(18) // 6, [0] * 11 + [1] + [0] * 4 + [1] * 2
case("a tie in cost", on_numbers(*SIXTHS, sw.DecisionTreeClassifier(costs={(1, 0): 5})))
case("flags every row", on_numbers(*SIXTHS, sw.RandomForestClassifier(decision_threshold=0, **FEW)))
case("a threshold of one class", on_numbers([0], [7], sw.RandomForestClassifier(2, decision_threshold=1, pos_label=7)))
case("many trees", on_numbers([0, 1, 2], [0.1, 0.7, 0.3], sw.RandomForestRegressor(230, random_state=0)))


def on_cells(cells, others=(), labels=None, **settings):
    def make():
        y = [i % 3 for i in range(len(cells) + 1)] if labels is None else labels
        return sw.DecisionTreeClassifier(**settings).fit({"x": [*cells, None]}, y), {"x": [*cells, *others, None]}

    return make


def moments(start, steps):
    return [start + timedelta(microseconds=step) for step in steps]


STEPS, BETWEEN, LISTED = (
    [-(10**9), -2, 0, 2, 999_600, 999_602],
    [-1, 1, 999_601, 10**6],
    {"categorical_features": ["x"]},
)
INDIA = timezone(timedelta(hours=5, minutes=30))
for name, start in {
    "dates": datetime(2024, 2, 29),
    "dates around 1970": datetime(1970, 1, 1),
    "zoned dates": datetime(2024, 3, 1, tzinfo=INDIA),
}.items():
    case(name, on_cells(moments(start, STEPS), moments(start, BETWEEN)))
    case(f"{name} as categories", on_cells(moments(start, STEPS), moments(start, BETWEEN), **LISTED))
case("another zone", on_cells(moments(start, STEPS), moments(start.astimezone(UTC), STEPS + BETWEEN)))
case("distant days", on_cells([date(1, 1, 1), date(1600, 1, 1), date(9999, 12, 31)], [date(5800, 1, 1)]))
case("distant days as categories", on_cells([date(1600, 1, 1), date(9999, 12, 31)], [date(2000, 1, 1)], **LISTED))
case("durations", on_cells(moments(timedelta(2), STEPS), moments(timedelta(2), BETWEEN)), sqlite="durations")
case("times", on_cells([time(0), time(9, 30), time(9, 30, 0, 2), time(23, 59, 59, 999_999)], [time(9, 30, 0, 1)]))
case("booleans as categories", on_cells([True, False], **LISTED))
case("numbers as categories", on_cells([0.1, 0.0, 3.0, -7.5, inf, 1e300], [-0.0, 0.30000001, nan], **LISTED))
case("large integers as categories", on_cells([2**53, 2**53 + 1, 2**62 + 1, -5], [2**53 + 2, 2**62], **LISTED))
MIXED = dict.fromkeys(["sqlite", "duckdb", "postgresql", "onnx"], "no one type for the categories of column 'x'")
case("mixed categories", on_cells([1, "1", 2.5, "a"], ["b", 2], **LISTED), **MIXED)
case("awkward text", on_cells(AWKWARD, ["A", "a", "it''s", "two\nlines"], [*AWKWARD, "None"]))
case("a zero byte", on_cells(["a\0b", "a", "b"], ["a\0"]), postgresql="cannot hold the text")
case("dates as classes", on_cells([1, 2], labels=moments(datetime(2020, 1, 1), [0, 1, 10**6])))
case("many categories", on_cells([f"c{i}" for i in range(600)], ["new"], branching="multiway"))


def on_names(names, model=None):
    def make():
        cells = np.eye(len(names) + 1)[:, 1:].T.tolist()
        rows = dict(zip(names, cells, strict=True))
        return (model or sw.DecisionTreeRegressor()).fit(rows, np.arange(len(names) + 1)), rows

    return make


OWN_WORDS = ["_v1", "_v0", "_S0", "_stage0", "_0", "prediction", "row", "class", "true", "select", "nan", "X", "1"]
case("awkward names", on_names([*AWKWARD, "age (years)", "age-years"]))
case("the exports' own names", on_names(OWN_WORDS, sw.ExtraTreesRegressor(2, random_state=0)))
case("letter case", on_names(["age", "Age"]), sqlite="for one column", duckdb="for one column")
case("long names", on_names(["n" * 63 + "a", "n" * 63 + "b"]), postgresql="for one column")
case("no name", on_names(["", "b"]), **dict.fromkeys(["sqlite", "duckdb", "postgresql"], "cannot name"), onnx="no name")


def listed_in_an_array():
    X = np.array([[0, 5], [1, 7], [2, 9], [3, 5], [4, 9]])
    rows = {"feature_0": [0, 1, 2, 3, 4, 1, None], "feature_1": [5, 7, 9, 5, 9, 6, None]}
    return sw.DecisionTreeRegressor(categorical_features=[1]).fit(X, [1, 8, 2, 1, 3]), rows


case("categories in an array", listed_in_an_array)
