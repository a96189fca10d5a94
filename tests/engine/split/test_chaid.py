"""CHAID grows the trees of a plain implementation, with true p-values, on any table."""

import math
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse, stats
from support.export_targets import Json, Onnx, Python, SQLite
from support.plain_chaid import log_chi_square, log_f, plain_chaid

import sapwood
from sapwood import CHAIDClassifier, CHAIDRegressor
from sapwood.datasets import load_titanic
from sapwood.engine import MOST_GROUPS, significance_of
from sapwood.learn.chaid import significances
from sapwood.model.view import tree_behind

each_kind = pytest.mark.parametrize("kind", [CHAIDClassifier, CHAIDRegressor])
SMALL = {"min_samples_split": 2, "min_samples_leaf": 1}


def random_table(kind, seed, n_rows=600, most=9, noise=1.0):
    """Return a frame with two columns of each kind, the same as plain columns, and a target."""
    random, frame, columns, signal = np.random.default_rng(seed), {}, [], 0
    for i, name in enumerate(["nominal", "ordinal", "continuous"] * 2):
        count = random.integers(2, most + 1)
        codes = random.choice(count, n_rows, p=random.dirichlet(np.full(count, 3)))
        codes[random.random(n_rows) < random.choice([0, 0.03, 0.3])] = -1
        signal += random.normal(size=count + 1).round()[codes] * random.random()
        values = np.where(codes < 0, np.nan, codes + (name == "continuous") * random.random(n_rows).round(i - 2))
        levels = pd.Categorical.from_codes(codes, [f"k{code:03}" for code in range(count)], name == "ordinal")
        frame[f"{name}{i}"] = values if name == "continuous" else levels
        columns.append((name, values))
    y = signal + noise * random.normal(size=n_rows)
    if kind is CHAIDClassifier:
        y = np.digitize(y, np.quantile(y, [[0.7], [0.3, 0.6], [0.05, 0.3, 0.5, 0.9]][seed % 3]))
    return pd.DataFrame(frame), columns, y


def figures(model):
    return significances(tree_behind(model.tree_))


def rows_by_node(model, X):
    return [frozenset(np.flatnonzero(column).tolist()) for column in model.decision_path(X).toarray().T]


def assert_is_plain(model, X, columns, y, counts):
    expected, rows, found = plain_chaid(columns, y, counts, model.get_params()), rows_by_node(model, X), figures(model)
    assert set(rows) == set(expected)
    assert model.tree_.n_node_samples.tolist() == list(map(len, rows))
    assert found.keys() == {node for node, own in enumerate(rows) if expected[own]}
    for node, own in found.items():
        column, test = expected[rows[node]]
        assert model.tree_.feature[node] == column
        assert (own.statistic, own.freedom, own.log_adjusted_p) == pytest.approx(test, rel=1e-7, abs=1e-7)


def rules(model):
    return sorted(model.rules()["rule"])


@each_kind
@pytest.mark.parametrize("seed", range(24))
def test_the_trees_are_those_of_a_plain_chaid(kind, seed):
    (X, columns, y), random = random_table(kind, seed), np.random.default_rng(seed)
    model = kind(
        alpha_merge=random.choice([0.001, 0.05, 0.4, 1]),
        alpha_split=random.choice([0.01, 0.05, 1]),
        min_samples_split=random.choice([40, 100]),
        min_samples_leaf=random.choice([1, 10, 50]),
        max_bins=random.choice([2, 5, 10]),
        adjust_p=False,
    )
    weights = [None, random.integers(1, 5, len(y)), None, random.uniform(0.01, 0.1, len(y))][seed % 4]
    counts = np.ones(len(y)) if weights is None else weights / min(weights.mean(), 1)
    assert_is_plain(model.fit(X, y, weights), X, columns, y, counts)


@each_kind
@pytest.mark.parametrize(("n_rows", "most", "depth"), [(20_000, 4, 2), (5000, 50, 1)])
def test_a_p_that_underflows_and_many_categories(kind, n_rows, most, depth):
    X, columns, y = random_table(kind, 1, n_rows, most, noise=0.1)
    model = kind(max_depth=depth).fit(X, y)
    assert most > 4 or math.exp(figures(model)[0].log_p) == 0
    assert_is_plain(model, X, columns, y, np.ones(n_rows))


@pytest.mark.parametrize("n_groups", [2, 3, 8, 51, 256])
def test_the_tails_are_scipys(n_groups):
    gaps = np.linspace(-1, 1, n_groups)
    for size in 1.5, 4, 100, 1e4, 1e7:
        for effect in np.geomspace(1e-6, 0.99, 12):
            table = size / 2 * (1 + effect * np.c_[gaps, -gaps])
            found, expected = significance_of(table, False, 0), stats.chi2_contingency(table, correction=False)
            assert (found.statistic, found.freedom) == pytest.approx((expected.statistic, expected.dof))
            assert found.log_p == pytest.approx(log_chi_square(found.statistic, found.freedom), rel=1e-8, abs=1e-9)
            means = gaps * effect * 30
            found = significance_of(size * np.c_[np.ones(n_groups), means, 1 + means**2], True, 0)
            freedoms = n_groups - 1, n_groups * (size - 1)
            assert found[:3] == pytest.approx((means.var() * freedoms[1] / freedoms[0], *freedoms), abs=1e-4)
            assert found.log_p == pytest.approx(log_f(found.statistic, *freedoms), rel=1e-5, abs=1e-5)


def test_nodes_show_their_figures_in_words_and_pictures(tmp_path):
    X, y = load_titanic(return_X_y=True)
    expected = stats.chi2_contingency(pd.crosstab(np.asarray(X["sex"]), np.asarray(y)), correction=False)
    model = CHAIDClassifier().fit(X, y)
    model.save(tmp_path / "tree")
    copies = sapwood.load(tmp_path / "tree"), pickle.loads(pickle.dumps(model))
    assert [figures(copy) for copy in copies] == [figures(model)] * 2
    for each in model, *copies, CHAIDClassifier(ccp_alpha=0.01).fit(X, y):
        for shown in sapwood.export_text(each), sapwood.export_graphviz(each), sapwood.export_svg(each):
            assert f"χ² = {expected.statistic:.1f}, df 1" in shown
            assert f"adjusted p = {expected.pvalue:.1e}" in shown
            assert shown.count("adjusted p") >= each.tree_.node_count - each.get_n_leaves()


@each_kind
@pytest.mark.parametrize("pruning", [{"ccp_alpha": 0.01}, {"pruning": "cv", "cv": 3}, {"pruning": "chi2"}], ids=str)
def test_pruning_keeps_the_figures_of_the_nodes_that_stay(kind, pruning):
    X, _, y = random_table(kind, 4)
    loose = {"alpha_split": 1, "alpha_merge": 0.3, "min_samples_leaf": 5, "min_samples_split": 20, "random_state": 0}
    whole, pruned = kind(**loose).fit(X, y), kind(**loose, **pruning).fit(X, y)
    assert 1 < pruned.get_n_leaves() < whole.get_n_leaves()
    before, rows = rows_by_node(whole, X), rows_by_node(pruned, X)
    assert sorted(figures(pruned)) == np.flatnonzero(pruned.tree_.feature >= 0).tolist()
    for node, found in figures(pruned).items():
        assert found == pytest.approx(figures(whole)[before.index(rows[node])])


@each_kind
@pytest.mark.parametrize("scale", [None, 1e-200, 1e-3, 1, 1e9])
def test_coin_flips_rarely_split(kind, scale):
    random, n_splits = np.random.default_rng(0), 0
    X = random_table(kind, 0)[0].iloc[:, :3]
    for _ in range(40):
        weights = scale and scale * random.lognormal(size=len(X))
        n_splits += kind().fit(X, random.integers(2, size=len(X)), weights).get_n_leaves() > 1
    assert n_splits <= 8  # each of three columns has a chance of up to 5%


@pytest.mark.parametrize(
    "weighing", [{"class_weight": "balanced"}, {"class_weight": {0: 50}}, {"class_prior": {0: 0.99}}]
)
def test_the_weights_of_classes_are_no_evidence(weighing):
    X, _, y = random_table(CHAIDClassifier, 3)
    plain, weighed = CHAIDClassifier().fit(X, y), CHAIDClassifier(**weighing).fit(X, y)
    assert rows_by_node(weighed, X) == rows_by_node(plain, X)
    assert figures(weighed) == {node: pytest.approx(found) for node, found in figures(plain).items()}


@each_kind
def test_the_scale_of_sampling_weights_changes_no_figure(kind, tmp_path):
    (X, _, y), weights = random_table(kind, 5), np.random.default_rng(0).lognormal(size=600)
    kind().fit(X, y, weights * 1e6).save(tmp_path / "tree")
    light, heavy = figures(kind().fit(X, y, weights / 1e6)), figures(sapwood.load(tmp_path / "tree"))
    assert light
    assert heavy == {node: pytest.approx(found) for node, found in light.items()}


@each_kind
def test_a_whole_weight_is_so_many_copies(kind):
    X, _, y = random_table(kind, 5)
    rows = np.arange(len(y)).repeat(weights := np.random.default_rng(0).integers(4, size=len(y)))
    weighed, copied = kind(**SMALL).fit(X, y, weights), kind(**SMALL).fit(X.iloc[rows], y[rows])
    assert set(rows_by_node(weighed, X.iloc[rows])) == set(rows_by_node(copied, X.iloc[rows]))


@each_kind
@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([1.0] * 200, [0, 1] * 100),
        (["a"] * 200, [0, 1] * 100),
        ([np.nan] * 200, [0, 1] * 100),
        ([None] * 200, [0, 1] * 100),
        (pd.Categorical([None] * 200, ["a", "b"], ordered=True), [0, 1] * 100),
        (range(200), [1] * 200),
        ([0], [1]),
    ],
)
def test_tables_with_nothing_to_split(kind, x, y):
    model = kind(**SMALL, alpha_split=1).fit(X := {"x": x}, y)
    assert model.get_n_leaves() == 1
    assert "Growth stops" in sapwood.worked_steps(model, X, y)


@each_kind
@pytest.mark.parametrize(
    "pair",
    [
        (1.6e308, 1.7e308),
        (1.0, np.nextafter(1, 2)),
        (-np.inf, np.inf),
        (np.inf, np.nan),
        (0, np.nan),
        (1_700_000_000, 1_700_000_001),
        (False, True),
        ("a", None),
        np.array(["2020-01-01", "2020-01-02"], "M8[D]"),
        np.array(["2020-01-01", "NaT"], "M8[s]"),
    ],
    ids=str,
)
def test_any_two_values_are_told_apart(kind, pair):
    X, y = {"x": np.tile(pair, 100)}, [0, 1] * 100
    model = kind().fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert "2 groups are left" in sapwood.worked_steps(model, X, y)


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 1e-9), (0, 1e100), (0, 1e-100), (0.1, 0.2)])
def test_the_targets_scale_changes_nothing(shift, scale):
    X, _, y = random_table(CHAIDRegressor, 2)
    plain, scaled = CHAIDRegressor().fit(X, y), CHAIDRegressor().fit(X, shift + scale * y)
    assert figures(scaled) == {node: pytest.approx(found, rel=1e-4) for node, found in figures(plain).items()}
    x = np.arange(200)
    assert rules(CHAIDRegressor().fit({"x": x}, shift + scale * (x >= 120))) == ["x > 119.5", "x ≤ 119.5"]


@each_kind
@pytest.mark.parametrize("is_ordered", [False, True])
def test_thousands_of_categories(kind, is_ordered):
    codes = np.arange(60_000) % 3000
    y = (codes // 1000 if is_ordered else codes) % 3
    X = pd.DataFrame({"x": pd.Categorical.from_codes(np.where(codes == 7, -1, codes), range(3000), is_ordered)})
    model = kind().fit(X, y)
    assert model.score(X, y) > 0.99
    assert len(model.tree_.root.children) <= 5
    assert len(sapwood.worked_steps(model, X, y, max_nodes=1)) < 10_000


@each_kind
def test_the_widest_node(kind):
    x = np.r_[np.arange(MOST_GROUPS - 1), np.nan].repeat(20)
    y = np.arange(len(x)) // 20 % 2
    model = kind(**SMALL, max_bins=MOST_GROUPS - 1, alpha_merge=1, max_depth=1).fit({"x": x}, y)
    assert model.get_n_leaves() == MOST_GROUPS
    assert_array_equal(model.predict({"x": x}), y)


@each_kind
def test_an_identifier_loses_to_a_useful_column(kind):
    random = np.random.default_rng(0)
    X = {"name": [f"n{i}" for i in range(1000)], "pair": [f"p{i // 2}" for i in range(1000)], "x": random.random(1000)}
    model = kind().fit(X, y := (X["x"] + random.random(1000) > 1).astype(int))
    assert set(model.tree_.feature) == {2, -2}
    assert "Left out as identifiers: name." in sapwood.worked_steps(model, X, y)


@pytest.mark.parametrize("n_categories", [100, 250, 400, 1000])
def test_thin_categories_do_not_split_a_target_of_few_values(n_categories):
    random = np.random.default_rng(0)
    for share in 0.5, 0.3, 0.1:
        X, y = {"x": random.integers(n_categories, size=400).astype(str)}, 7.5 * (random.random(400) < share)
        assert CHAIDRegressor(min_samples_leaf=10).fit(X, y).get_n_leaves() == 1


@each_kind
@pytest.mark.filterwarnings("ignore:Column .x. has unseen")
def test_an_unseen_category_or_blank_takes_the_largest_branch(kind):
    for sizes in [200, 60, 70], [60, 200, 70], [60, 70, 200]:
        y = np.repeat([0, 1, 2], sizes)
        for x, new in (np.array(["a", "b", "c"])[y], ["z", None]), (y, [np.nan] * 2):
            assert kind().fit({"x": x}, y).predict({"x": new}).tolist() == [np.argmax(sizes)] * 2


@each_kind
def test_every_form_of_a_table_gives_one_tree(kind):
    X, _, y = random_table(kind, 6)
    frame = X.filter(regex="nominal|continuous")
    numbers = X.filter(like="continuous").fillna(0).to_numpy()
    for first, second in (frame, pl.from_pandas(frame)), (numbers, sparse.csr_array(numbers)):
        model = kind().fit(first, y)
        assert model.get_n_leaves() > 1
        assert rows_by_node(kind().fit(second, y), second) == rows_by_node(model, first)


def test_a_large_sparse_table_is_refused():
    with pytest.raises(ValueError, match="toarray"):
        CHAIDClassifier().fit(sparse.eye_array(20_000, format="csr"), np.arange(20_000) % 2)


@each_kind
def test_threads_change_no_bit(kind):
    X, _, y = random_table(kind, 7, 150_000)
    first, *others = (kind(max_depth=None, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2, 7))
    assert len(figures(first)) == first.tree_.node_count - first.get_n_leaves() > 50
    for other in others:
        assert figures(other) == figures(first)
        assert_array_equal(other.tree_.value, first.tree_.value)


@each_kind
@pytest.mark.parametrize("export", [SQLite, Python, Onnx, Json])
def test_exports_answer_as_the_model_does(kind, export):
    for seed in range(4):
        X, _, y = random_table(kind, seed)
        model = kind(min_samples_split=20, min_samples_leaf=5, alpha_split=1).fit(X[:400], y[:400])
        rows = X.astype(object).where(X.notna(), None).to_dict("list")
        rows["nominal0"][-20:], rows["continuous2"][-30:-10] = ["new"] * 20, [None] * 20
        target = export()
        assert target.run(model, rows)[0] == model.predict(rows).tolist()
        if export is SQLite:
            target.link.close()


@pytest.mark.parametrize("seed", range(10))
def test_one_column_merges_as_in_the_chaid_package(seed):
    """The package makes no correction and treats small groups otherwise, so neither may matter here."""
    with warnings.catch_warnings(action="ignore"):
        package = pytest.importorskip("CHAID")
    _, columns, y = random_table(CHAIDClassifier, seed, 3000)
    for name, values in columns[:2]:
        X = (values if name == "ordinal" else np.nan_to_num(values, nan=-1))[:, None]
        theirs = package.Tree.from_numpy(X, y, max_depth=1, min_child_node_size=0, variable_types=[name])
        ours = CHAIDClassifier(**SMALL, max_depth=1, alpha_split=1, categorical_features=[name == "nominal"]).fit(X, y)
        assert set(rows_by_node(ours, X)) == {frozenset(node.indices.tolist()) for node in theirs}
        for found in figures(ours).values():
            split = theirs.get_node(0).split
            assert (found.statistic, found.freedom, math.exp(found.log_p)) == pytest.approx(
                (split.score, split.dof, split.p), rel=1e-9, abs=1e-300
            )
