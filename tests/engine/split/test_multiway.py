"""Multiway tests: against the definitions, under every limit, and as binary trees."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support.brute_force import as_statistics, loss, total_loss
from support.tables import make_table

import sapwood
from sapwood import DecisionTreeClassifier, DecisionTreeRegressor, HuntClassifier, export_text

CRITERIA = ["gini", "entropy", "error", "gain_ratio", "squared_error"]


def make_tree(criterion, **parameters):
    kind = DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier
    return kind(criterion=criterion, branching="multiway", **parameters)


def best_cut(x, y, criterion):
    values = np.unique(x)
    cuts = (values[1:] + values[:-1]) / 2
    left_over = np.array([total_loss(y[x <= cut], criterion) + total_loss(y[x > cut], criterion) for cut in cuts])
    return (cuts[left_over.round(9).argmin()], total_loss(y, criterion) - left_over.min()) if len(cuts) else (None, 0)


def mdl_cuts(x, y):
    cut, gain = best_cut(x, y, "entropy")
    if cut is None:
        return []
    whole, left, right = (
        len(set(part)) * total_loss(part, "entropy") / len(part) for part in (y, y[x <= cut], y[x > cut])
    )
    if gain <= math.log2(len(y) - 1) + math.log2(3 ** len(set(y)) - 2) - (whole - left - right):
        return []
    return [*mdl_cuts(x[x <= cut], y[x <= cut]), cut, *mdl_cuts(x[x > cut], y[x > cut])]


def bic_cuts(x, y):
    cuts, left_over = [], total_loss(y, "squared_error")
    while True:
        pieces = np.digitize(x, cuts)
        found = (best_cut(x[pieces == i], y[pieces == i], "squared_error") for i in range(len(cuts) + 1))
        cut, gain = max(found, key=lambda each: each[1])
        if len(y) * math.log(left_over / (left_over - gain)) <= 2 * math.log(len(y)):
            return cuts
        cuts, left_over = sorted([*cuts, cut]), left_over - gain


def limits_at_root(model):
    return [child.condition.high for child in model.tree_.root.children[:-1]]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_intervals_follow_the_rule_or_else_are_the_best_single_cut(seed, criterion):
    X, y = make_table(seed, 250, 0, criterion)
    x, y = X["x"].to_numpy(), y if seed else y[::-1]
    cuts = bic_cuts(x, y) if criterion == "squared_error" else mdl_cuts(x, y)
    assert (len(cuts) > 1) == (seed > 0)
    model = make_tree(criterion, max_depth=1, max_branches=99).fit(x[:, None], y)
    assert limits_at_root(model) == pytest.approx(cuts or [best_cut(x, y, criterion)[0]])


@pytest.mark.parametrize("most", [2, 3, 8, 10**12])
def test_max_branches_caps_the_intervals(most):
    x = np.arange(1200)
    assert HuntClassifier(max_depth=1, max_branches=most).fit(x[:, None], x // 100).get_n_leaves() == min(most, 12)


def test_missing_values_join_an_interval_or_get_their_own():
    x = np.r_[np.arange(300.0), np.full(100, np.nan)][:, None]
    for label, last in (1, "feature_0 >  199.50"), (3, "feature_0 is missing"):
        model = HuntClassifier(max_depth=1).fit(x, np.r_[np.arange(300) // 100, np.full(100, label)])
        assert model.predict([[np.nan], [0], [150], [np.inf]]).tolist() == [label, 0, 1, 2]
        assert export_text(model).splitlines()[-2] == f"|--- {last}"


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("divisor", ["entropy", "log_branches"])
def test_each_node_takes_the_best_nominal_column(criterion, divisor):
    random = np.random.default_rng(1)
    X = random.integers(0, [2, 3, 5, 9], (500, 4)).astype(float)
    y = (X @ [1, 1, 1, 0.3] + random.normal(size=500)) // 3
    X[random.random(X.shape) < 0.05], weights = np.nan, random.lognormal(size=500)
    extra = {} if criterion == "squared_error" else {"split_information": divisor}
    model = make_tree(criterion, categorical_features=range(4), **extra).fit(X, y, weights)
    visits, table = model.decision_path(X).toarray().T > 0, as_statistics(y, weights, criterion)
    for node in np.flatnonzero(model.tree_.feature >= 0):
        found = []
        for x in np.nan_to_num(X[visits[node]], nan=-1).T:
            sums = np.array([table[visits[node]][x == value].sum(axis=0) for value in set(x)])
            gain = (loss(sums.sum(axis=0), criterion, 1) - loss(sums, criterion, 1).sum()) / sums[:, 0].sum()
            if criterion == "gain_ratio" and len(sums) > 1:
                gain /= sapwood.entropy(sums[:, 0]) if divisor == "entropy" else math.log2(len(sums))
            found.append(gain if len(sums) > 1 else -1)
        assert found[model.tree_.feature[node]] == pytest.approx(max(found), abs=1e-8)


def test_absent_unseen_and_missing_categories():
    X = [["a", "u"]] * 3 + [["a", "v"]] * 2 + [["b", "w"]] * 6 + [["b", "u"]] * 6 + [["b", "v"]] * 6
    model = HuntClassifier().fit(X, [0] * 3 + [1] * 2 + [2] * 18)
    assert model.predict_proba([["a", "w"], ["a", "new"], ["a", None]]).tolist() == [[0.6, 0.4, 0], *[[1, 0, 0]] * 2]
    assert model.tree_.n_node_samples.tolist() == [23, 5, 3, 2, 0, 18]
    with pytest.raises(AttributeError, match="to_binary"):
        _ = model.tree_.children_left


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    criterion=st.sampled_from(CRITERIA),
    n_rows=st.sampled_from([2, 9, 60, 500]),
    blanks=st.sampled_from([0, 0.1, 0.6]),
    n_outputs=st.sampled_from([1, 2]),
    min_rows=st.sampled_from([1, 1, 5]),
    max_leaves=st.sampled_from([None, None, 2, 7]),
    max_features=st.sampled_from([None, 1]),
    penalty=st.booleans(),
)
def test_any_tree_keeps_its_limits_and_equals_its_binary_form(
    seed, criterion, n_rows, blanks, n_outputs, min_rows, max_leaves, max_features, penalty
):
    X, y = make_table(seed, n_rows, blanks, criterion, n_outputs)
    limits = {"min_samples_leaf": min_rows, "max_leaf_nodes": max_leaves, "max_features": max_features}
    model = make_tree(criterion, category_penalty=penalty, max_branches=4, random_state=0, **limits).fit(X, y)
    tree, binary = model.tree_, pickle.loads(pickle.dumps(model.to_binary()))
    assert_array_equal(model.decision_path(X).sum(axis=0).A1, tree.n_node_samples)
    assert tree.n_leaves <= (max_leaves or math.inf)
    assert np.isfinite(tree.value).all() & (tree.impurity >= 0).all()
    for node in tree.root.walk():
        assert node.n_rows >= min(min_rows, n_rows) or (node.n_rows == 0 and node.is_leaf)
        if node.children and (name := node.children[0].condition.column.name) in ("x", "size"):
            codes = [code for child in node.children for code in sorted(child.condition.codes or [])]
            assert len(node.children) <= 4
            assert codes == sorted(codes), name
    assert binary.tree_.is_binary
    assert_allclose(binary.tree_.value[0], tree.value[0], atol=1e-12)
    for rows in X, make_table(seed + 1, 300, 0.2, criterion)[0]:
        assert_array_equal(binary.predict(rows), model.predict(rows))
        assert_array_equal(binary.tree_.value[binary.apply(rows)], tree.value[model.apply(rows)])


@pytest.mark.parametrize("criterion", CRITERIA)
def test_whole_weights_are_copies(criterion):
    X, y = make_table(3, 300, 0.1, criterion)
    counts = np.random.default_rng(0).integers(0, 4, 300)
    copies = np.arange(300).repeat(counts)
    weighted, copied = (make_tree(criterion).set_params(category_penalty=False) for _ in range(2))  # it counts rows
    weighted.fit(X, y, counts), copied.fit(X.iloc[copies], y[copies])
    assert_array_equal(weighted.apply(X), copied.apply(X))


@pytest.mark.parametrize("criterion", CRITERIA)
def test_forests(criterion):
    kind = sapwood.RandomForestRegressor if criterion == "squared_error" else sapwood.RandomForestClassifier
    (X, y), held_out = make_table(0, 2000, 0.05, criterion), make_table(1, 2000, 0.05, criterion)
    X, X_test = X.assign(id=np.arange(2000).astype(str)), held_out[0].assign(id="new")
    one, two = (kind(20, criterion=criterion, branching="multiway", random_state=0, n_jobs=n).fit(X, y) for n in (1, 2))
    assert_array_equal(one.apply(X_test), two.apply(X_test))
    assert not one[0].tree_.is_binary
    assert one.feature_importances_[-1] < 0.05
    assert one.score(X_test, held_out[1]) > 0.65


def test_a_noise_column_of_many_categories_does_not_shatter_a_forest():
    random = np.random.default_rng(0)
    X = random.integers(0, [2000, 2], (12000, 2))
    y = X[:, 1] ^ (random.random(12000) < 0.1)
    forest = sapwood.RandomForestClassifier(30, branching="multiway", categorical_features=[0], random_state=0)
    assert forest.fit(X[:6000], y[:6000]).score(X[6000:], y[6000:]) > 0.88
