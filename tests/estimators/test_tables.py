"""Tables go in as they are, and predictions are what the tree's conditions say."""

import datetime
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.models import (
    CLASSIFIERS,
    answers,
    assert_same_trees,
    each_classifier,
    each_estimator,
    each_tree,
    make,
    make_data,
    make_exact,
    trees_of,
)

from sapwood import DecisionTreeClassifier

pytestmark = pytest.mark.filterwarnings(
    "error", "ignore:X does not have valid feature names", "ignore:Column .* has unseen categories"
)
SIZES = ["small", "medium", "large", "huge"]
EPOCH = datetime.datetime(1970, 1, 1)


def takes(condition, value):
    if isinstance(value, datetime.datetime):
        value = (value - EPOCH) / datetime.timedelta(microseconds=1)
    if condition.codes is not None:
        code = condition.column.codes.get(value)
        return condition.missing if code is None else code in condition.codes
    if value is None or math.isnan(value):
        return condition.missing
    return (condition.low is None or value > condition.low) and (condition.high is None or value <= condition.high)


def walk(node, rows, numbers, leaves):
    """Send the rows with these numbers down from a node; each must take exactly one branch."""
    if node.is_leaf:
        leaves[numbers] = node.id
        return
    children = node.children
    parts = [[i for i in numbers if takes(child.condition, rows[i][child.condition.index])] for child in children]
    assert sorted(parts[0] + parts[1]) == numbers
    for child, part in zip(children, parts, strict=True):
        if part:
            walk(child, rows, part, leaves)


def assert_predicts_by_its_conditions(model, X, rows):
    trees = trees_of(model)
    leaves = np.empty((len(trees), len(rows)), int)
    for tree, found in zip(trees, leaves, strict=True):
        walk(tree.root, rows, list(range(len(rows))), found)
    expected = np.mean([tree.value[found] for tree, found in zip(trees, leaves, strict=True)], axis=0)
    assert_array_equal(model.apply(X).reshape(len(rows), -1), leaves.T)
    assert_allclose(answers(model, X), expected.reshape(len(rows), -1), atol=1e-12)


def make_table(kind, n_rows, seed=0, n_outputs=1, blanks=0.1):
    """Columns of every kind as lists, each of which bears on the target."""
    random = np.random.default_rng(seed)
    levels = {
        "number": (np.arange(500) / 7).tolist(),
        "colour": ["red", "green", "blue", "black", "white"],
        "town": [f"town {i}" for i in range(120)],
        "size": SIZES,
        "member": [False, True],
        "joined": [datetime.datetime(2020, 1, 1) + datetime.timedelta(hours=7 * i) for i in range(300)],
    }
    columns, y = {}, random.normal(0, 0.3, (n_rows, n_outputs))
    for name, choices in levels.items():
        codes = random.integers(0, len(choices), n_rows)
        y += np.sin((codes if name == "town" else 5 * codes / len(choices))[:, None] * np.arange(1, n_outputs + 1))
        columns[name] = [None if random.random() < blanks else choices[code] for code in codes]
    if kind in CLASSIFIERS:
        y = np.digitize(y, np.quantile(y, [0.3, 0.7]))
    return columns, y[:, 0] if n_outputs == 1 else y


def as_rows(columns):
    return [list(row) for row in zip(*columns.values(), strict=True)]


def with_ordered_sizes(columns):
    return pd.DataFrame(columns).astype({"size": pd.CategoricalDtype(SIZES, ordered=True)})


@each_estimator
def test_numbers_give_one_model_from_every_container(kind):
    X, y = make_data(kind, blanks=0.1)
    columns = dict(zip("abcde", X.T.copy(), strict=True))
    model = make(kind).fit(X, y)
    for table, target in [
        (X.astype(float), y.tolist()),
        (np.asfortranarray(X), y[:, None]),
        (X.repeat(2, axis=1)[:, ::2], y.repeat(2)[::2]),
        (X.astype(">f8"), y.astype(y.dtype.newbyteorder())),
        (X.astype(object), y.astype(object)),
        (X.tolist(), tuple(y)),
        (pd.DataFrame(columns, index=range(300, 0, -1)), pd.Series(y)),
        (pl.DataFrame(columns), pl.Series(y)),
        (pa.table(columns), pa.chunked_array([y[:100], y[100:]])),
        (pa.record_batch(columns), pa.table({"y": y})),
    ]:
        other = make(kind).fit(table, target)
        assert_same_trees(other, model)
        assert_array_equal(answers(other, table), answers(model, X))
        assert other.score(table, target) == model.score(X, y)


@each_estimator
def test_mixed_columns_give_one_model_from_every_container(kind):
    columns, y = make_table(kind, 400)
    rows, model = as_rows(columns), make(kind).fit(columns, y)
    tables = [
        rows,
        np.array(rows, object),
        [dict(zip(columns, row, strict=True)) for row in rows],
        pd.DataFrame(columns),
        pd.DataFrame(columns).astype({"colour": "category", "member": "boolean", "number": "Float64"}),
        pl.DataFrame(columns),
        pl.DataFrame(columns, schema_overrides={"town": pl.Categorical}),
        pa.table(columns),
    ]
    assert model.is_categorical_.tolist() == [False, True, True, True, False, False]
    for table in tables:
        assert_same_trees(make(kind).fit(table, y), model)
        assert_array_equal(answers(model, table), answers(model, columns))


@each_estimator
def test_an_ordinal_column_is_cut_like_its_ranks(kind):
    columns, y = make_table(kind, 400)
    ranks = [None if size is None else SIZES.index(size) for size in columns["size"]]
    model = make(kind).fit(columns | {"size": ranks}, y)
    coded = pa.DictionaryArray.from_arrays(ranks, SIZES, ordered=True)
    for table in [
        with_ordered_sizes(columns),
        pl.DataFrame(columns, schema_overrides={"size": pl.Enum(SIZES)}),
        pa.table(columns | {"size": coded}),
    ]:
        assert_same_trees(make(kind).fit(table, y), model)


@each_estimator
def test_columns_are_matched_by_name(kind):
    columns, y = make_table(kind, 200)
    model, shuffled = make(kind).fit(columns, y), {"note": [object()] * 200} | dict(reversed(columns.items()))
    assert_array_equal(answers(model, pd.DataFrame(shuffled)), answers(model, columns))


@each_estimator
@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("blanks", [0, 0.1])
def test_mixed_columns_predict_by_their_conditions(kind, n_outputs, blanks):
    columns, y = make_table(kind, 1000, n_outputs=n_outputs, blanks=blanks)
    model = make(kind, min_samples_leaf=2).fit(with_ordered_sizes(columns), y)
    fresh = make_table(kind, 300, seed=1)[0]
    fresh["town"][::9], fresh["size"][::10] = ["nowhere"] * 34, ["tiny"] * 30
    assert np.delete(model.feature_importances_, 2).all()  # the penalty may keep the towns out
    assert_predicts_by_its_conditions(model, fresh, as_rows(fresh))


@each_tree
@pytest.mark.parametrize("category_penalty", [False, True])
@pytest.mark.parametrize("max_leaf_nodes", [None, 150])
def test_training_rows_reach_the_nodes_that_counted_them(kind, category_penalty, max_leaf_nodes):
    columns, y = make_table(kind, 1500)
    table, weights = with_ordered_sizes(columns), np.random.default_rng(0).lognormal(size=1500)
    model = kind(category_penalty=category_penalty, max_leaf_nodes=max_leaf_nodes).fit(table, y, weights)
    paths, tree = model.decision_path(table).T, model.tree_
    targets = np.eye(3)[y] if kind is DecisionTreeClassifier else y[:, None]
    assert_array_equal(paths @ np.ones(1500), tree.n_node_samples)
    assert_allclose(paths @ weights, tree.weighted_n_node_samples)
    assert_allclose(paths @ (weights[:, None] * targets) / (paths @ weights)[:, None], tree.value[:, 0], atol=1e-12)


@each_estimator
@pytest.mark.parametrize("n_levels", [3, 52, 53, 54, 55, 64, 65, 256, 257, 5000])
def test_any_number_of_categories(kind, n_levels):
    random = np.random.default_rng(n_levels)
    codes = random.permutation(4 * n_levels) % n_levels
    y = np.append(random.integers(0, 2, n_levels - 1), 2)[codes]  # the last category has a class to itself
    model = make_exact(kind, categorical_features=[0]).fit(codes[:, None], y)
    rows = [[code] for code in [*range(-1, n_levels + 2), np.nan]]
    assert_array_equal(model.predict(codes[:, None]), y)
    assert trees_of(model)[0].n_leaves <= 4
    assert_predicts_by_its_conditions(model, rows, rows)


@each_estimator
@pytest.mark.parametrize("fitted_blanks", [0, 0.2])
@pytest.mark.parametrize("asked_blanks", [0, 0.2])
def test_arrays_predict_by_their_conditions_in_any_layout_and_batch(kind, fitted_blanks, asked_blanks):
    X, y = make_data(kind, 600, blanks=fitted_blanks)
    model, random = make(kind, min_samples_leaf=2, n_jobs=2).fit(X.astype(float) / 3, y), np.random.default_rng(0)
    thresholds = np.concatenate([tree.threshold for tree in trees_of(model)] + [[-np.inf, np.inf]])
    for dtype in np.float32, np.float64:
        # Values on the thresholds and either side of them, which a rounded comparison would send astray.
        distinct = random.choice(thresholds, (300, 5)).astype(dtype)
        distinct = np.nextafter(distinct, distinct + random.integers(-1, 2, distinct.shape).astype(dtype))
        distinct[random.random(distinct.shape) < asked_blanks] = np.nan
        assert_predicts_by_its_conditions(model, distinct, distinct.tolist())
        leaves, expected = model.apply(distinct), answers(model, distinct)
        for n_rows in 1, 2, 7, 17, 255, 256, 257, 1025, 40_001:
            picked = random.integers(0, 300, n_rows)
            for batch in distinct[picked], np.asfortranarray(distinct[picked]):
                assert_array_equal(answers(model, batch), expected[picked])
                assert_array_equal(model.apply(batch), leaves[picked])


@each_estimator
def test_a_large_batch_of_mixed_columns_is_its_rows_one_by_one(kind):
    columns, y = make_table(kind, 500)
    table, picked = pl.DataFrame(columns), np.random.default_rng(0).integers(0, 40, 40_001)
    model = make(kind, n_jobs=2).fit(table, y)
    assert_array_equal(answers(model, table[picked]), np.vstack([answers(model, table[i]) for i in range(40)])[picked])


@each_estimator
@pytest.mark.parametrize("pair", [(1.5, 2.5), (False, True), ("a", "b"), (datetime.datetime(1969, 1, 1), EPOCH)])
class TestMissingRoutes:
    @pytest.mark.parametrize("side", [0, 1])
    def test_missing_values_join_their_like_even_on_the_lighter_side(self, kind, pair, side):
        x, y = [pair[side], None] + [pair[1 - side]] * 5, [1, 1] + [0] * 5
        model = make_exact(kind).fit({"x": x}, y)
        children = trees_of(model)[0].root.children
        assert model.predict({"x": x}).tolist() == y
        assert {(node.is_leaf, node.condition.missing, node.prediction) for node in children} == {(1, 1, 1), (1, 0, 0)}
        assert children[0].condition.missing_learned

    @pytest.mark.parametrize("weights", [(3, 1, 1), (1, 1, 1), (2, 1, 1)])
    def test_with_none_in_training_they_follow_the_heavier_branch_or_the_last(self, kind, pair, weights):
        model = make_exact(kind).fit({"x": [pair[0], pair[1], pair[1]]}, [0, 1, 1], weights)
        first, last = trees_of(model)[0].root.children
        assert model.predict({"x": [None]}) == (first if first.weight > last.weight else last).prediction
        assert not first.condition.missing_learned


@each_estimator
@pytest.mark.parametrize("heavier", ["a", "b"])
def test_a_category_absent_from_a_node_follows_the_heavier_branch_not_the_missing(kind, heavier):
    lighter = "b" if heavier == "a" else "a"
    rows = [[0, heavier]] * 5 + [[0, lighter], [0, None]] + [[1, level] for level in "abc" * 5]
    model = make_exact(kind).fit(rows, [0] * 5 + [1] * 2 + [9] * 15)
    assert model.predict([[0, "c"], [0, None], [0, "unseen"]]).tolist() == [0, 1, 1]


@each_estimator
def test_dates_part_to_the_microsecond_in_any_zone(kind):
    moments = pd.date_range("2024-03-31", periods=6, freq="us", tz="Europe/Paris")
    model = make_exact(kind).fit(pd.DataFrame({"at": moments}), [0, 0, 0, 1, 1, 1])
    assert model.predict(pd.DataFrame({"at": moments.tz_convert("Asia/Tokyo")})).tolist() == [0, 0, 0, 1, 1, 1]


@each_classifier
@pytest.mark.parametrize(
    "y",
    [
        [True, False, True],
        [-2.0, 5.0, -2.0],
        [2**62 + 1, 2**62, 2**62 + 1],
        np.array(["2021-01-02", "2020-05-06", "2021-01-02"], "M8[D]"),
        pd.Series(pd.Categorical(["b", "a", "b"], ["c", "b", "a"])),
        pd.Series([True, False, True], dtype="boolean"),
        pl.Series(["b", "a", "b"], dtype=pl.Enum(["b", "a"])),
        pa.array(["b", "a", "b"]).dictionary_encode(),
    ],
    ids=lambda y: type(y).__name__,
)
def test_labels_come_back_as_given_and_can_be_scored(kind, y):
    model = make_exact(kind).fit([[0], [1], [2]], y)
    assert model.predict([[0], [1], [2]]).tolist() == np.asarray(y).tolist()
    assert model.score([[0], [1], [1]], y, [2, 1, 1]) == 0.75


@each_classifier
def test_outputs_with_classes_of_different_types_and_numbers(kind):
    X, y = [[0], [1], [2]], pd.DataFrame({"pet": ["dog", "cat", "dog"], "legs": [4, 3, 2]})
    model = make_exact(kind).fit(X, y)
    assert model.predict(X).tolist() == y.to_numpy().tolist()
    assert [shares.shape for shares in model.predict_log_proba(X)] == [(3, 2), (3, 3)]
    assert trees_of(model)[0].value[0].tolist() == [[1 / 3, 2 / 3, 0], [1 / 3] * 3]
    assert model.score([[0], [1], [0]], y) == 2 / 3


@each_estimator
def test_fitting_neither_changes_nor_keeps_its_arguments(kind):
    X, y = make_data(kind, blanks=0.1)
    arguments = X, y, np.arange(300.0) % 3
    copies, model = [array.copy() for array in arguments], make(kind).fit(*arguments)
    for array, copy in zip(arguments, copies, strict=True):
        assert_array_equal(array, copy)
        array[:] = 1
    other = make(kind).fit(*copies)
    assert_same_trees(model, other)
    assert_array_equal(getattr(model, "estimators_samples_", 0), getattr(other, "estimators_samples_", 0))
