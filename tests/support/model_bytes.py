"""Print a digest of the fitted trees and answers of every algorithm, on every kind of column.

Two processors, or the engine before and after a change that should alter no result, must print the same.
"""

import hashlib
import warnings

import numpy as np
from scipy import sparse

import sapwood
from sapwood.model.estimator import model_of

N_ROWS = 6000  # enough for the searches that only large nodes use


def tables():
    random = np.random.default_rng(0)
    numbers = random.normal(size=(N_ROWS, 6))
    signal = numbers[:, 0] * numbers[:, 1] + numbers[:, 2] + random.normal(size=N_ROWS)
    mixed = {
        "blanks": np.where(random.random(N_ROWS) < 0.2, np.nan, numbers[:, 0]),
        "few": np.char.add("k", np.digitize(numbers[:, 1], [-1, 0, 1]).astype(str)),
        "many": np.char.add("k", (numbers[:, 2] * 20).astype(int).astype(str)),
        "flag": numbers[:, 3] > 0,
        "day": (numbers[:, 4] * 300).astype("M8[D]"),
    }
    zeros = sparse.hstack([np.where(numbers > 1, numbers, 0), sparse.csr_array((N_ROWS, 1000))], format="csr")
    return {
        "numbers": numbers,
        "small": (numbers * 3).round().astype(np.float32),
        "mixed": mixed,
        "sparse": zeros,
        "zeros": np.where(abs(numbers) > 1.7, numbers, 0),
    }, signal


def models(kind):
    forest = {"n_estimators": 4, "random_state": 0}
    yield from (sapwood.DecisionTreeClassifier(criterion=each) for each in ("gini", "entropy"))
    yield from (sapwood.DecisionTreeRegressor(), sapwood.DecisionTreeRegressor(pruning="cv", cv=3))
    yield from (sapwood.RandomForestClassifier(**forest), sapwood.RandomForestRegressor(**forest))
    yield sapwood.ExtraTreesRegressor(**forest)
    if kind not in ("sparse", "zeros"):
        yield from (
            sapwood.DecisionTreeRegressor(criterion=each, max_depth=6) for each in ("absolute_error", "poisson")
        )
        yield from (sapwood.HuntClassifier(), sapwood.ID3Classifier(), sapwood.C45Classifier())
        yield from (sapwood.CHAIDClassifier(), sapwood.CHAIDRegressor())
        yield sapwood.DecisionTreeClassifier(max_leaf_nodes=40, criterion="error")
        yield from (
            sapwood.DecisionTreeClassifier(oblique=True, max_depth=5),
            sapwood.OptimalTreeClassifier(max_depth=2),
        )
    if kind == "mixed":
        yield from (sapwood.DecisionTreeClassifier(pruning=each) for each in ("reduced_error", "chi2", "pessimistic"))
        yield from (sapwood.DecisionTreeRegressor(early_stopping=True), sapwood.DecisionTreeRegressor(ccp_alpha=0.002))
        yield sapwood.DecisionTreeRegressor(monotonic_cst=[1, 0, 0, 0, -1])
        yield sapwood.DecisionTreeRegressor(branching="multiway", pruning="chi2")
        yield sapwood.RandomForestClassifier(tune="oob", voting="hard", class_weight="balanced_subsample", **forest)
        yield sapwood.OptimalTreeRegressor(max_depth=2)


def digest(model, X):
    arrays = [array for tree in model_of(model).trees for array in tree.arrays]
    arrays.append(getattr(model, "predict_proba", model.predict)(X))
    return hashlib.sha256(b"".join(np.ascontiguousarray(array).tobytes() for array in arrays)).hexdigest()[:16]


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    inputs, signal = tables()
    for kind, X in inputs.items():
        for model in models(kind):
            y = np.digitize(signal, [-1, 1]) if hasattr(model, "predict_proba") else abs(signal)
            for weights in None, 1 + np.arange(N_ROWS) % 7 / 4:
                name = " ".join(repr(model).split())
                print(digest(model.fit(X, y, weights), X), kind, "plain" if weights is None else "weighted", name)
    rows = np.tile(np.arange(N_ROWS), 12)  # enough for one tree to grow on several threads
    X = {name: column[rows] for name, column in inputs["mixed"].items()}
    noisy = signal[rows] + np.random.default_rng(1).normal(size=len(rows))
    for name, y in ("large", np.digitize(noisy, [-1, 1])), ("two outputs", np.column_stack([noisy > 0, noisy > 1])):
        for model in sapwood.DecisionTreeClassifier(), sapwood.DecisionTreeRegressor():
            print(digest(model.fit(X, y), X), name, model)
