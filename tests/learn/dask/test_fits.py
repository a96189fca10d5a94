"""Fits on Dask against local fits. One worker in this process serves; `test_cluster_faults.py` has real ones."""

import logging

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import get_task_stream
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import sapwood
from sapwood import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor
from sapwood.engine.binned import draw_counts
from sapwood.learn.dask import levels, passes
from sapwood.learn.dask.cluster import start_in_process


@pytest.fixture(scope="module", autouse=True)
def client():
    with start_in_process(1) as own:
        yield own


@pytest.fixture
def too_large(caplog):
    """A worker holds about 400 rows."""
    caplog.set_level(logging.INFO, "sapwood.distributed")
    with dask.config.set({"sapwood.worker-memory": "600kB"}):
        yield
    assert any("fit on no worker" in record.getMessage() for record in caplog.get_records("call"))


def table(n_rows=3000, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "a": random.normal(size=n_rows),
            "zeros": np.where(random.random(n_rows) < 0.7, 0, random.normal(size=n_rows)),
            "few": random.integers(5, size=n_rows).astype(float),
            "colour": random.choice(["red", "green", "blue", "grey"], n_rows),
            "town": [f"t{code}" for code in random.integers(70, size=n_rows)],
            "grade": pd.Categorical.from_codes(random.integers(3, size=n_rows), ["low", "mid", "high"], ordered=True),
            "day": pd.to_datetime(random.integers(900, size=n_rows), unit="D"),
            "same": 1.0,
        }
    )
    number = X["a"] + X["zeros"] + X["few"] / 3 + (X["colour"] == "red") + X["town"].str[1:].astype(int) % 3 / 2
    number = (number + random.normal(size=n_rows)).to_numpy()
    for name in "a", "few", "colour":
        X[name] = X[name].mask(random.random(n_rows) < 0.1)
    order = np.argsort(number)  # so that no partition is like another
    X, number = X.iloc[order].reset_index(drop=True), number[order]
    return (
        X,
        pd.Series(number),
        pd.Series(np.array(["c", "a", "b"])[np.digitize(number, [0.7, 2.2])]),
        pd.Series(random.integers(0, 4, n_rows) / 2),
    )


def spread(*parts, n=3):
    return [None if part is None else dd.from_pandas(part, npartitions=n) for part in parts]


def assert_same(model, local, X, exactly):
    for tree, twin in zip(getattr(model, "estimators_", [model]), getattr(local, "estimators_", [local]), strict=True):
        for name in "feature", "threshold", "missing_go_to_left", "n_node_samples":
            assert_array_equal(getattr(tree.tree_, name), getattr(twin.tree_, name), name)
        for name in "value", "impurity", "weighted_n_node_samples":
            assert_allclose(
                getattr(tree.tree_, name), getattr(twin.tree_, name), 0 if exactly else 1e-9, 0 if exactly else 1e-9
            )
        assert tree.tree_.schema == twin.tree_.schema
        assert_array_equal(tree.apply(X), twin.apply(X))


def fit_both(model, weighted):
    X, number, label, weights = table()
    data = X, label if hasattr(model, "predict_proba") else number, weights if weighted else None
    return (
        sapwood.__dict__[type(model).__name__](**model.get_params()).fit(*spread(*data)),
        model.fit(*data),
        table(300, 1)[0],
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(5, random_state=0, class_weight="balanced"),
        RandomForestClassifier(3, random_state=1, class_weight={"a": 0, "b": 2}, max_samples=0.5),
        RandomForestRegressor(3, random_state=0, min_samples_leaf=0.01),
        DecisionTreeClassifier(pruning="chi2"),
    ],
    ids=repr,
)
def test_a_table_that_fits_gives_the_local_model_to_the_bit(model, weighted):
    assert_same(*fit_both(model, weighted), exactly=True)


@pytest.mark.parametrize(
    ("model", "weighted"),
    [
        (DecisionTreeClassifier(max_depth=7), False),
        (DecisionTreeClassifier(criterion="entropy", min_samples_leaf=150, class_weight="balanced"), True),
        (DecisionTreeClassifier(criterion="entropy", min_impurity_decrease=0.004, category_penalty=True), False),
        (DecisionTreeClassifier(max_features=1, random_state=3, max_depth=6), False),
        (DecisionTreeRegressor(), False),
        (DecisionTreeRegressor(max_depth=2), True),
        (DecisionTreeRegressor(min_weight_fraction_leaf=0.08, ccp_alpha=0.01), True),
        (RandomForestClassifier(2, bootstrap=False, random_state=0, max_depth=5), True),
        (RandomForestRegressor(2, bootstrap=False, random_state=0, max_features=0.5, min_samples_split=900), False),
    ],
    ids=repr,
)
def test_a_table_that_fits_nowhere_gives_the_same_splits(model, weighted, too_large, monkeypatch, tmp_path):
    monkeypatch.setattr(passes, "_SUMS_AT_ONCE", 64)
    fitted, local, X = fit_both(model, weighted)
    fitted.save(tmp_path / "model")
    assert_same(sapwood.load(tmp_path / "model"), local, X, exactly=False)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (1.7e9 + np.arange(2000), 1e9 + (np.arange(2000) >= 1203)),
        (np.arange(2000) * 1e-9, 1e-9 * (np.arange(2000) >= 7)),
        (np.repeat([-np.inf, 1.6e308, 1.7e308, np.inf], 500), np.repeat([1, 2, 4, 8], 500)),
        (np.repeat([0, np.nan], 1000), np.repeat([0.1, 0.7], 1000)),
        (np.arange(2000), np.full(2000, 0.1)),
    ],
)
def test_hard_inputs_fit_exactly(x, y, too_large):
    X = np.c_[x].astype(float)
    tree = DecisionTreeRegressor().fit(da.from_array(X, 700), y)
    assert_array_equal(tree.predict(X), y)
    assert tree.get_n_leaves() == len(set(y))


def test_a_bootstrap_depends_on_no_partitioning_and_scores_as_a_local_one(too_large):
    (X, number, _, weights), (new, truth, *_) = table(), table(seed=1)
    one, other = (
        RandomForestRegressor(4, max_depth=5, random_state=0).fit(*spread(X, number, weights, n=n)) for n in (2, 3)
    )
    assert_allclose(one.predict(new), other.predict(new))
    assert (
        one.score(new, truth)
        > RandomForestRegressor(4, max_depth=5, random_state=0).fit(X, number, weights).score(new, truth) - 0.03
    )
    assert [tree.tree_.weighted_n_node_samples[0] for tree in one] == pytest.approx(
        [np.count_nonzero(weights)] * 4, rel=0.08
    )
    assert not hasattr(one, "estimators_samples_")


@pytest.mark.parametrize("rate", [0, 0.3, 1, 40, 2000])
def test_draws_are_poisson(rate):
    counts = draw_counts(np.full(40_000, float(rate)), 1, 0)
    assert (counts.mean(), counts.var()) == pytest.approx((rate, rate), rel=0.04)


def test_empty_and_blank_partitions_and_other_chunks():
    X, _, label, _ = table(600)
    X.loc[:199, ["a", "colour"]] = None
    frame = dd.from_pandas(X.assign(y=label), npartitions=6)
    kept, local = (each[(each["y"] != "a") | (each["few"] > 9)] for each in (frame, X.assign(y=label)))
    assert 0 in kept.map_partitions(len).compute().tolist()
    expected = DecisionTreeClassifier().fit(local[list(X)], local["y"])
    for y in kept["y"], local["y"], da.from_array(local["y"].to_numpy(object), 70):
        assert_same(DecisionTreeClassifier().fit(kept[list(X)], y), expected, X, exactly=True)
    assert_array_equal(expected.predict(kept).compute(), expected.predict(local))


@pytest.mark.parametrize("form", ["series", "array", "list"])
def test_as_many_partitions_of_other_lengths_are_lined_up(form):
    X, _, label, weights = table(300)
    y = dd.from_delayed([dask.delayed(label[a:b]) for a, b in [(0, 100), (100, 100), (100, 300)]], label[:0])
    y = y if form == "series" else y.astype(object).to_dask_array() if form == "array" else label.tolist()
    data = spread(X)[0], y, spread(weights, n=7)[0]
    local = DecisionTreeClassifier(max_depth=3).fit(X, label, weights)
    assert_same(DecisionTreeClassifier(max_depth=3).fit(*data), local, X, exactly=True)
    assert local.score(*data) == pytest.approx(local.score(X, label, weights))


@pytest.mark.parametrize("form", ["column", "in memory", "array", "other table"])
def test_rows_keep_their_targets_where_optimising_reorders_them(form, tmp_path):
    X, number, *_ = table(300)
    whole = X.assign(a=np.arange(300), y=number)
    dd.from_pandas(whole, npartitions=8).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path).merge(dd.from_pandas(whole[["a"]], npartitions=3), on="a")
    y = frame["y"] if form == "column" else frame["y"].to_dask_array() if form == "array" else frame["y"].compute()
    y = dd.from_pandas(y.reset_index(drop=True), npartitions=8) if form == "other table" else y
    assert_array_equal(DecisionTreeRegressor().fit(frame[["a"]], y).predict(whole), number)


def test_targets_are_checked_as_they_are_locally():
    X = spread(pd.DataFrame({"a": range(6)}))[0]
    for rows, y, words in [
        (X, ["a", "b", np.nan, "a", "b", "a"], "Partition 1 .* missing value"),
        (X, [[0, 1]] * 6, "Several outputs"),
        (X[X["a"] > 1], X["a"], "X has 4 rows, but y has 6"),
    ]:
        with pytest.raises(ValueError, match=words):
            DecisionTreeClassifier().fit(rows, y)
    with pytest.raises(ValueError, match="X has 4 rows, but y has 6"):
        DecisionTreeClassifier().fit([[0]], [0]).score(X[X["a"] > 1], X["a"])


def test_every_tree_draws_a_row(too_large):
    X, y = da.arange(2000, chunks=1000)[:, None], np.arange(2000) + 7
    forest = RandomForestRegressor(12, random_state=0).fit(X, y, y == 7)
    assert forest.predict([[5]]) == 7
    assert len(RandomForestRegressor(8, max_samples=1e-4, random_state=0).fit(X, y).estimators_) == 8


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame[frame["a"] > 0][["a", "y"]],  # Dask joins small files when it reads few of their columns
        lambda frame: frame.repartition(npartitions=3),
        lambda frame: frame.shuffle("town"),
    ],
    ids=["filtered", "repartitioned", "shuffled"],
)
def test_predictions_can_be_put_back_in_the_table(change, tmp_path):
    X, _, label, _ = table(300)
    whole = X.assign(y=label).dropna(subset="a")
    dd.from_pandas(whole, npartitions=6).to_parquet(tmp_path)
    frame, tree = change(dd.read_parquet(tmp_path)), DecisionTreeClassifier().fit(whole[["a"]], whole["y"])
    found = frame.assign(answer=tree.predict(frame[["a"]]), share=tree.predict_proba(frame)["b"]).compute()
    assert len(found) > 100
    assert_array_equal(found["answer"], found["y"])
    assert_array_equal(found["share"], found["y"] == "b")


@pytest.mark.parametrize("form", ["array", "frame"])
def test_a_bad_partition_is_named_in_prediction(form):
    X = np.array([[1], [2], [3], ["x"]], object)
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = da.from_array(X, 2) if form == "array" else dd.from_pandas(pd.DataFrame(X), npartitions=2)
        with pytest.raises(ValueError, match=r"Partition 1 cannot be used\. Column 'feature_0'"):
            DecisionTreeRegressor().fit([[0], [1]], [0, 1]).predict(lazy).compute()


def test_parquet_files(tmp_path):
    X, number, *_ = table(600)
    dd.from_pandas(X.assign(y=number), npartitions=8).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    assert_same(
        DecisionTreeRegressor().fit(frame[list(X)], frame["y"]), DecisionTreeRegressor().fit(X, number), X, True
    )


@pytest.mark.parametrize("form", ["array", "frame"])
def test_prediction_is_lazy_and_keeps_the_partitions(form):
    X, number, label, weights = table(500)
    X = X[["a", "few"]].to_numpy() if form == "array" else X
    lazy = da.from_array(X, (150, 1)) if form == "array" else spread(X, n=4)[0]
    forest = RandomForestClassifier(3).fit(X, label)
    both = DecisionTreeRegressor(max_depth=3).fit(X, y := np.column_stack([number, number**2]))
    with get_task_stream() as stream:
        found = [method(lazy) for method in (forest.predict, forest.predict_proba, both.predict)]
    assert not stream.data
    for answer, method in zip(found, (forest.predict, forest.predict_proba, both.predict), strict=True):
        assert answer.npartitions == 4
        assert_array_equal(answer.compute(), method(X))
    stump = DecisionTreeClassifier(min_samples_leaf=200).fit(X, label)
    assert_array_equal(stump.predict_log_proba(lazy).compute(), stump.predict_log_proba(X))
    assert forest.score(lazy, label, weights) == pytest.approx(forest.score(X, label, weights))
    assert both.score(lazy, y) == pytest.approx(both.score(X, y))


def test_pruning_on_a_validation_set_on_the_cluster():
    (X, _, label, _), (new, _, truth, weights) = table(600), table(600, 1)
    tree = DecisionTreeClassifier().fit(*spread(X, label))
    pruned, expected = (
        tree.prune("reduced_error", *spread(new, truth, weights)),
        tree.prune("reduced_error", new, truth, weights),
    )
    assert_same(pruned, expected, new, exactly=True)
    assert_allclose(pruned.pruning_table_["standard_error"], expected.pruning_table_["standard_error"])


DECIDING = {"costs": {("a", "b"): 4.3, ("a", "c"): 2.1}, "class_prior": [0.2, 0.1, 0.7], "min_samples_leaf": 30}


def assert_same_decisions(model):
    model, local, new = fit_both(model.set_params(**DECIDING), True)
    assert_allclose(model.predict_proba(new), local.predict_proba(new), atol=1e-9)
    assert_array_equal(model.predict(*spread(new)).compute(), local.predict(new))
    assert (local.predict(new) != local.set_params(costs=None).predict(new)).any()


def test_costs_and_a_prior_act_as_in_a_local_fit():
    assert_same_decisions(DecisionTreeClassifier(pruning="pessimistic"))
    assert_same_decisions(RandomForestClassifier(3, random_state=0))


def test_costs_and_a_prior_act_on_a_table_too_large_for_a_worker(too_large):
    assert_same_decisions(DecisionTreeClassifier(max_depth=3))


def test_validation_rows_are_weighed_to_the_prior():
    (X, _, label, _), (new, _, truth, weights) = table(2000), table(600, 1)
    tree, weights = DecisionTreeClassifier(**DECIDING).fit(X, label), weights * np.where(truth == "a", 9, 1)
    found, expected = (
        tree.prune("reduced_error", *data).pruning_table_["validation_loss"]
        for data in (spread(new, truth, weights), (new, truth, weights))
    )
    assert_allclose(found, expected)


def test_the_rarer_class_is_the_tables_and_not_the_first_trees():
    X, y = da.from_array(np.arange(101.0)[:, None], 40), np.arange(101) % 2
    for seed in range(4):
        forest = RandomForestClassifier(1, decision_threshold=0, random_state=seed).fit(X, y)
        assert forest.predict([[0]]) == 1


def test_a_bad_decision_is_refused_before_any_tree_grows(monkeypatch):
    monkeypatch.setattr("sapwood.learn.dask.fit.join_whole", pytest.fail)
    X, _, label, _ = table(100)
    with pytest.raises(ValueError, match="costs names 'x'"):
        DecisionTreeClassifier(costs={("a", "x"): 2}).fit(*spread(X, label))


@pytest.mark.parametrize("rows_a_partition", [1, 2])
@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_a_total_weight_that_overflows_is_refused(kind, rows_a_partition):
    X = da.from_array(np.eye(2), rows_a_partition)
    with pytest.raises(ValueError, match="sample_weight makes the total weight too large"):
        kind().fit(X, np.arange(2), np.full(2, 1e308))


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize("unit", [1e-310, 1.0, 1e307])
def test_a_score_takes_weights_of_any_size(kind, unit):
    X, y, weights = np.arange(40.0)[:, None], np.arange(40) % 7, np.arange(40) // 4 + 1.0
    model = kind(max_depth=2).fit(X, y)
    parts = (da.from_array(each, 15) for each in (X, y, weights * unit))
    assert model.score(*parts) == pytest.approx(model.score(X, y, weights))


def test_what_is_not_supported_is_refused_before_any_work():
    X, y = da.zeros((10, 2)).map_blocks(lambda block: 1 / 0, meta=np.empty((0, 0))), da.zeros(10)
    for model, words in [
        (DecisionTreeClassifier(pruning="cv"), "pruning='cv'"),
        (DecisionTreeRegressor(criterion="poisson"), "criterion='poisson'"),
        (DecisionTreeRegressor(monotonic_cst=np.ones(2)), "monotonic_cst"),
        (RandomForestClassifier(oob_score=True), "oob_score=True"),
        (RandomForestClassifier(class_weight="balanced_subsample"), "balanced_subsample"),
        *(
            (kind(), kind.__name__)
            for kind in (
                sapwood.C45Classifier,
                sapwood.ID3Classifier,
                sapwood.OptimalTreeRegressor,
                sapwood.ExtraTreesRegressor,
            )
        ),
    ]:
        with pytest.raises(ValueError, match=f"{words}.* is not supported on a cluster"):
            model.fit(X, y)
    with pytest.raises(ValueError, match="Several outputs"):
        DecisionTreeRegressor().fit(X, X)
    with pytest.raises(TypeError, match="X is a Dask collection"):
        DecisionTreeRegressor().fit([[0, 0]], [0]).shap_values(X)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda part: part.assign(a="x"), "Column 'a' holds text"),
        (lambda part: part.assign(a=[1, "x"] * 10), "Column 'a' "),
        (lambda part: part.assign(y=np.nan), "y contains NaN"),
        (lambda part: part.assign(grade=part["grade"].cat.add_categories("top")), "Column 'grade' has other ordered"),
        (lambda part: 1 / 0, "division by zero"),
    ],
)
def test_a_bad_partition_is_named_and_the_model_left_whole(change, words):
    X, number, *_ = table(60)
    whole = X[["a", "grade"]].assign(y=number)
    parts = [dask.delayed(change if start == 40 else pd.DataFrame)(whole[start : start + 20]) for start in (0, 20, 40)]
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dd.from_delayed(parts, whole[:0], verify_meta=False)
    tree = DecisionTreeRegressor().fit([[0]], [7])
    with pytest.raises(ValueError, match=f"Partition 2 cannot be used. .*{words}"):
        tree.fit(frame[["a", "grade"]], frame["y"])
    assert tree.predict([[0]]) == 7


def test_weights_are_no_evidence_in_a_table_that_fits_on_no_worker(too_large):
    random = np.random.default_rng(0)
    X, y, weights = random.normal(size=(3000, 3)), random.integers(0, 2, 3000), random.integers(1, 60, 3000)
    data = (da.from_array(each, (500, *each.shape[1:])) for each in (X, y, weights))
    assert DecisionTreeClassifier(pruning="chi2").fit(*data).get_n_leaves() == 1


def test_workers_warn_of_another_spelling():
    X = pd.DataFrame({"sex": ["male", "female"] * 50})
    model = DecisionTreeClassifier().fit(X, X["sex"] == "male")
    with pytest.warns(UserWarning, match="'Male'.*'male'"):
        model.predict(dd.from_pandas(X.replace("male", "Male"), 2)).compute()


@pytest.mark.parametrize("model", [DecisionTreeRegressor(max_depth=9), RandomForestRegressor(2, max_depth=9)], ids=repr)
def test_passing_over_only_the_rows_that_wait_changes_nothing(model, too_large, monkeypatch):
    X, number, _, weights = table()
    number, fitted = np.exp(2 * number), []  # a skewed target leaves a few nodes large
    for share in 0.99, 0:
        monkeypatch.setattr(levels, "_MOST_KEPT", share)
        with get_task_stream() as stream:
            fitted.append(clone(model).set_params(random_state=0).fit(*spread(X, number, weights)))
        assert any("keep_rows" in str(task["key"]) for task in stream.data) == (share > 0)
    assert_same(*fitted, X, exactly=True)
