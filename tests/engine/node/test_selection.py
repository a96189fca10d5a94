"""Binary splits by classification error and by gain ratio equal the best that brute force finds."""

from itertools import pairwise

import numpy as np
import pytest
from support.brute_force import as_statistics, loss, sides
from support.tables import make_columns, make_target, make_weights

from sapwood import DecisionTreeClassifier


def merits(left, right, criterion, sizes):
    """The criterion's own merit, and the gain that breaks its ties."""

    def gain(name):
        ends = np.cumsum([1, *sizes])
        blocks = [[0, *range(start, stop)] for start, stop in pairwise(ends)]
        return sum(
            loss((left + right)[:, b], name, 1) - loss(left[:, b], name, 1) - loss(right[:, b], name, 1) for b in blocks
        )

    if criterion == "error":
        return gain("error") / (left + right)[:, 0], gain("gini") / (left + right)[:, 0]
    return gain("entropy") / loss(np.c_[(left + right)[:, 0], left[:, 0], right[:, 0]], "entropy", 1), 0 * left[:, 0]


@pytest.mark.parametrize("criterion", ["error", "gain_ratio"])
@pytest.mark.parametrize(("n_classes", "n_outputs"), [(2, 1), (5, 1), (3, 2)])
@pytest.mark.parametrize(("weights", "blanks", "min_rows"), [(None, 0, 1), ("whole", 0.3, 4), ("fractional", 0.5, 1)])
@pytest.mark.parametrize("nominal", [[], [0, 1]])
def test_every_split_is_best(criterion, n_classes, n_outputs, weights, blanks, min_rows, nominal):
    random = np.random.default_rng(n_classes)
    X = make_columns(random, 400, blanks)[:, [2, 3] if nominal else slice(None)]
    X = np.c_[X, random.normal(size=400)]
    y, weights = make_target(random, np.sin(3 * X), n_classes, n_outputs), make_weights(random, 400, weights)
    weights = np.ones(400) if weights is None else weights
    model = DecisionTreeClassifier(
        criterion=criterion, max_depth=7, min_samples_leaf=min_rows, categorical_features=nominal
    ).fit(X, y, weights)
    X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    sizes = [len(set(output)) for output in y.reshape(len(y), -1).T]
    table, visits = np.c_[as_statistics(y, weights, "gini"), np.ones(len(y))], model.decision_path(X).toarray().T > 0
    inner = np.flatnonzero(model.tree_.feature >= 0)
    assert len(inner) > 3
    for node in inner:
        rows = visits[node]
        tests = [sides(x[rows], table[rows], column in nominal) for column, x in enumerate(X.T)]
        left, right = (np.vstack(side) for side in zip(*tests, strict=True))
        allowed = np.minimum(left, right)[:, -1] >= min_rows
        first, second = merits(left[allowed], right[allowed], criterion, sizes)
        children = model.tree_.children_left[node], model.tree_.children_right[node]
        made = merits(*(table[visits[child]].sum(axis=0, keepdims=True) for child in children), criterion, sizes)
        assert made[0][0] == pytest.approx(first.max(), abs=1e-8)
        assert made[1][0] == pytest.approx(second[first > first.max() - 1e-10].max(), abs=1e-8)


def test_the_log_of_two_branches_leaves_the_gain():
    random = np.random.default_rng(0)
    X = make_columns(random, 300, 0.2)
    y = make_target(random, X, 3)
    ratio = DecisionTreeClassifier(criterion="gain_ratio", split_information="log_branches").fit(X, y)
    assert ratio.apply(X).tolist() == DecisionTreeClassifier(criterion="entropy").fit(X, y).apply(X).tolist()


def test_error_is_the_impurity_and_learns_xor():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1], [1, 1]], [0, 1, 1, 0, 0]
    model = DecisionTreeClassifier(criterion="error").fit(X, y)
    assert model.predict(X).tolist() == y
    assert model.tree_.impurity[0] == pytest.approx(0.4)
