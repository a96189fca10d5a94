"""Edited trees are checked against rows that are routed and counted by hand."""

import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold, cross_val_score
from support.export_targets import Json, Onnx, Python, SQLite
from support.models import answers

import sapwood
from sapwood import (
    C45Classifier,
    CHAIDClassifier,
    CHAIDRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    HuntClassifier,
    ID3Classifier,
    OptimalTreeClassifier,
    OptimalTreeRegressor,
)
from sapwood.learn import trainer

pytestmark = pytest.mark.filterwarnings("ignore:Every leaf gives the same answer")
SIZES = ["S", "M", "L", "XL"]
SMALL = {"max_depth": 2, "min_samples_split": 20, "min_samples_leaf": 5}
KINDS = {
    "classes": (DecisionTreeClassifier(max_depth=3), "three"),
    "balanced": (DecisionTreeClassifier(max_depth=3, class_weight="balanced"), "two"),
    "prior": (DecisionTreeClassifier(max_leaf_nodes=6, class_prior=[0.9, 0.1]), "two"),
    "two classes": (DecisionTreeClassifier(max_depth=3, criterion="entropy"), "classes"),
    "pruned": (DecisionTreeClassifier(pruning="cv", cv=3, random_state=0), "two"),
    "held out": (DecisionTreeClassifier(pruning="reduced_error", random_state=0), "two"),
    "numbers": (DecisionTreeRegressor(max_depth=3), "number"),
    "two numbers": (DecisionTreeRegressor(max_depth=3), "numbers"),
    "medians": (DecisionTreeRegressor(max_depth=3, criterion="absolute_error"), "number"),
    "counts": (DecisionTreeRegressor(max_depth=3, criterion="poisson"), "count"),
    "oblique": (DecisionTreeRegressor(max_depth=3, oblique=True, random_state=0), "number"),
    "multiway": (DecisionTreeRegressor(max_depth=2, branching="multiway"), "number"),
    "id3": (ID3Classifier(max_depth=2), "three"),
    "hunt": (HuntClassifier(max_depth=2), "three"),
    "chaid": (CHAIDClassifier(**SMALL), "three"),
    "chaid numbers": (CHAIDRegressor(**SMALL), "number"),
    "optimal": (OptimalTreeClassifier(max_depth=2), "two"),
    "optimal numbers": (OptimalTreeRegressor(max_depth=2), "number"),
}
# Each test as `split` takes it, and the branch of each row.
TESTS = {
    "a number": ({"column": "x", "threshold": 0.25, "missing": 0}, lambda X: X.x > 0.25),
    "on a value": ({"column": "age", "threshold": 40}, lambda X: X.age > 40),
    "bands": ({"column": "age", "threshold": [50, 30]}, lambda X: 1 * (X.age > 30) + (X.age > 50)),
    "blanks apart": ({"column": "x", "threshold": 0, "missing": "own"}, lambda X: (X.x > 0) + 2 * X.x.isna()),
    "only blanks": ({"column": "x", "groups": [None]}, lambda X: X.x.isna()),
    "a group": ({"column": "town", "groups": ["a", "d"], "missing": 1}, lambda X: ~X.town.isin(["a", "d"])),
    "groups": (
        {"column": "town", "groups": [["b", None], ["a", "c"]]},
        lambda X: X.town.isin(["a", "c"]) + 2 * X.town.isin(["d", "e", "f"]),
    ),
    "blank group": ({"column": "town", "groups": [[None]]}, lambda X: X.town.notna()),
    "an order": ({"column": "size", "threshold": "M", "missing": 0}, lambda X: X["size"] > "M"),
    "orders": (
        {"column": "size", "threshold": ["S", "L"], "missing": "own"},
        lambda X: 1 * (X["size"] > "S") + (X["size"] > "L") + 3 * X["size"].isna(),
    ),
    "out of order": ({"column": "size", "groups": [["S", "XL"]], "missing": 0}, lambda X: X["size"].isin(["M", "L"])),
    "a date": ({"column": "day", "threshold": "2024-06-30"}, lambda X: X.day > "2024-06-30"),
    "dates": (
        {"column": "day", "threshold": [pd.Timestamp("2024-04-01"), np.datetime64("2024-09-01")]},
        lambda X: 1 * (X.day > "2024-04-01") + (X.day > "2024-09-01"),
    ),
    "a flag": ({"column": "flag", "groups": [[False], [True]]}, lambda X: X.flag),
    "a flag's best": ({"column": "flag"}, lambda X: X.flag),
}


def make_rows(seed=0, n=240):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "x": random.normal(size=n),
            "age": random.integers(18, 70, n),
            "town": random.choice(list("abcdef"), n),
            "size": pd.Categorical(random.choice(SIZES, n), SIZES, ordered=True),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(365, size=n), "D"),
            "flag": random.random(n) < 0.5,
        }
    )
    y = (X.x + X.age / 20 + X.town.isin(["a", "d"]) + X["size"].cat.codes / 3 + random.normal(size=n) / 2).to_numpy()
    for name in "x", "town", "size":
        X.loc[random.random(n) < 0.1, name] = np.nan
    two, three = np.where(y > 3.7, "yes", "no"), np.digitize(y, [2.5, 3.7])
    targets = {"two": two, "three": three, "classes": np.c_[three, X.flag], "count": random.poisson(abs(y))}
    return X, targets | {"number": y, "numbers": np.c_[y, X.age / 9]}, random.integers(4, size=n) / 2


X, TARGETS, WEIGHTS = make_rows()
TWO, NUMBER = TARGETS["two"], TARGETS["number"]


def as_numbers(column):
    return column.astype("datetime64[us]").astype(int) if column.dtype.kind == "M" else column.astype(float)


def route(model, X):
    """Each node's rows, by the public conditions alone."""
    masks, parents = {0: np.ones(len(X), bool)}, model.tree_.parent
    for node in list(model.tree_.root.walk())[1:]:
        own = node.condition
        if own.codes is None:
            values = sum(weight * as_numbers(X[name]) for _, name, weight in own.terms or [(0, own.column.name, 1)])
            is_known = values.notna()
            takes = (own.low is None or values > own.low) & (values <= (np.inf if own.high is None else own.high))
        else:
            is_known, takes = (X[own.column.name].isin(levels) for levels in (own.column.levels, own.levels))
        masks[node.id] = masks[parents[node.id]] & np.where(is_known, takes, own.missing)
    return masks


def weigh(model, y, weights):
    weights = np.ones(len(y)) if weights is None else weights
    if shares := model.class_prior or (model.class_weight and [0.5, 0.5]):
        codes = np.unique(y, return_inverse=True)[1]
        return weights * (np.array(shares) * weights.sum() / np.bincount(codes, weights))[codes]
    return weights


def assert_counts(model, X, y, weights=None):
    weights, y, tree = weigh(model, y, weights), y.reshape(len(y), -1), model.tree_
    leaves = model.apply(X)
    for node, mask in route(model, X).items():
        assert_array_equal(mask, (node <= leaves) & (leaves < tree.subtree_ends[node]))
        own, share = y[mask & (weights > 0)], weights[mask & (weights > 0)]
        assert (tree.n_node_samples[node], tree.weighted_n_node_samples[node]) == pytest.approx((len(own), share.sum()))
        if not len(own):
            assert_allclose(tree.value[node], tree.value[tree.parent[node]])
        elif is_classifier(model):
            for value, column, labels in zip(tree.value[node], own.T, y.T, strict=True):
                shares = share @ (column[:, None] == np.unique(labels)) / share.sum()
                assert_allclose(value[: len(shares)], shares, atol=1e-9)
        elif model.criterion == "absolute_error":
            least = (abs(own - own.T) @ share).min() / share.sum()
            found = np.average(abs(own - tree.value[node])[:, 0], weights=share), tree.impurity[node]
            assert_allclose(found, least, atol=1e-9)
        else:
            assert_allclose(tree.value[node, :, 0], mean := np.average(own, 0, share), atol=1e-9)
            assert tree.squared_errors[node] == pytest.approx(np.average((own - mean) ** 2, 0, share).mean(), abs=1e-9)


def assert_same(model, other, X=X):
    assert_array_equal(model.apply(X), other.apply(X))
    assert_allclose(answers(model, X), answers(other, X), atol=1e-9)
    assert by_hand(model) == by_hand(other)


def by_hand(model):
    return [node.id for node in model.tree_.root.walk() if node.is_by_hand]


def edit_at_random(model, random, y, weights):
    """Make some edit that the rows allow."""
    while True:
        node = int(random.choice(np.flatnonzero(model.tree_.n_node_samples >= 30)))
        try:
            match random.integers(7):
                case 0:
                    return model.collapse(node)
                case 1:
                    return model.grow(node, X, y, weights, max_depth=2)
                case 2:
                    return model.round_thresholds(X, y, 1, weights)
                case 3:
                    return model.split(node, X, y, random.choice(X.columns), sample_weight=weights)
                case other:
                    test = TESTS[random.choice(list(TESTS))][0]
                    return model.split(node, X, y, **test, keep_below=other == 4, sample_weight=weights)
        except ValueError as error:
            if not re.search("one way|no rows|No row of|Every row of|no best test|as many branches", str(error)):
                raise


def as_lists(X):
    rows = {name: [None if pd.isna(cell) else cell for cell in X[name].tolist()] for name in X}
    return rows | {"day": [cell.to_pydatetime() for cell in rows["day"]]}


def assert_exports(model, X, runners):
    for runner in runners:
        found = runner().run(model, as_lists(X))[0]
        (assert_array_equal if is_classifier(model) else assert_allclose)(found, model.predict(X))


@pytest.mark.parametrize("name", KINDS)
def test_any_run_of_edits_gives_an_ordinary_tree(name, tmp_path):
    (kind, target), random = KINDS[name], np.random.default_rng([*name.encode()])
    y, weights = TARGETS[target], WEIGHTS if random.random() < 0.5 else None
    model = clone(kind).fit(X, y, weights)
    for _ in range(5):
        before, edited = pickle.dumps(model), edit_at_random(model, random, y, weights)
        assert_same(model, pickle.loads(before))
        assert len(edited.edits) == len(model.edits or []) + 1
        model = edited
        if name != "held out" or any(edit["edit"] != "collapse" for edit in model.edits):
            assert_counts(model, X, y, weights)
    model.save(tmp_path / "edited")
    loaded = sapwood.load(tmp_path / "edited")
    for twin in loaded, clone(loaded).fit(X, y, weights):
        assert_same(model, twin)
    assert sapwood.export_text(loaded) == sapwood.export_text(model)
    assert_exports(model, X[:40], [Python, Json] + [SQLite] * (y.ndim == 1))
    other, targets, _ = make_rows(1, 40)
    assert_counts(moved := model.refit(other, targets[target]), other, targets[target])
    assert len(moved.explain(X[:9])) == 9
    assert sapwood.export_svg(moved).count("<svg") == 1
    moved.save(tmp_path / "moved")
    assert_same(moved, sapwood.load(tmp_path / "moved"))
    assert_exports(moved, X[:40], [Python, Json])
    assert clone(model).fit(other, targets[target]).tree_.n_node_samples[0] in (30, 40)


@pytest.mark.parametrize("name", TESTS)
def test_a_split_sends_rows_where_it_says(name):
    test, branches = TESTS[name]
    for kind, y, weights in (DecisionTreeClassifier, TWO, None), (DecisionTreeRegressor, NUMBER, WEIGHTS):
        model = kind().split(0, X, y, **test, sample_weight=weights)
        assert_array_equal(model.apply(X), 1 + branches(X))
        assert_counts(model, X, y, weights)
        assert by_hand(model) == [0]
        assert_exports(model, X[:60], [SQLite, Python, Json, Onnx])


@pytest.mark.parametrize(
    "name", ["classes", "balanced", "two numbers", "medians", "counts", "multiway", "id3", "chaid"]
)
def test_candidates_are_the_stumps_of_each_column_alone(name):
    kind, y = KINDS[name][0], TARGETS[KINDS[name][1]]
    model = clone(kind).fit(X, y, WEIGHTS)
    masks, weights = route(model, X), weigh(model, y, WEIGHTS)
    is_chaid = isinstance(kind, CHAIDClassifier)  # its bins are those of all rows, so only its root is a lone stump
    for node in [0] if is_chaid else [0, 2]:
        table = model.candidates(node, X, y, WEIGHTS)
        assert sorted(table["column"]) == sorted(X)
        assert (np.diff(table["p"] if is_chaid else -table["gain"]) >= -1e-9).all()
        for column, gain, rows in zip(table["column"], table["gain"], table["rows"], strict=True):
            alone = clone(kind).set_params(max_depth=1, **({"class_weight": None} if kind.class_weight else {}))
            root = alone.fit(X[[column]], y, weights * masks[node]).tree_.root
            if root.children:
                left = sum(child.impurity * child.weight for child in root.children) / root.weight
                assert gain == pytest.approx(root.impurity - left)
                chosen = model.split(node, X, y, column, sample_weight=WEIGHTS).tree_
                assert list(rows) == chosen.n_node_samples[chosen.parent == node].tolist()


def test_rows_are_ranked_once_unless_they_change(monkeypatch):
    calls, rank = [], trainer.rank_table
    monkeypatch.setattr(trainer, "rank_table", lambda *given: calls.append(1) or rank(*given))
    root = DecisionTreeRegressor()
    root.candidates(0, X, NUMBER)
    root.split(0, X, NUMBER, "x").grow(1, X.copy(), NUMBER, max_depth=1).candidates(2, X, NUMBER)
    assert len(calls) == 1
    array, y = np.arange(8.0)[:, None].copy(), [0, 0, 0, 1, 1, 1, 1, 1]
    model = DecisionTreeRegressor().fit(array, y)
    for factor, given, cut in (1, array, 2.5), (10, array.copy(), 2.5), (10, array, 250), (10, array, 2500):
        array *= factor
        assert model.candidates(0, given, y)["test"][0].startswith(f"feature_0 ≤ {cut:g} ")


def test_blanks_go_where_they_are_told_or_with_their_like():
    rows = {"x": [1, 2, 3, 4, 5, None], "flag": [True, True, False, False, False, None], "town": [*"aabbc", None]}
    y, root = [0, 0, 9, 9, 5, 0], DecisionTreeRegressor()
    assert root.split(0, rows, y, "x", 2).apply(rows).tolist() == [1, 1, 2, 2, 2, 1]
    assert root.split(0, rows, y, "flag", groups=[[True], [False]], missing=1).apply(rows).tolist() == [
        2,
        2,
        1,
        1,
        1,
        1,
    ]
    assert root.split(0, rows, [0, 0, 0, 0, 9, 4], "x", missing="own").rules()["rule"].tolist()[1] == "x > 4.5"
    for missing, sizes in ("own", [6, 2, 2, 1, 1]), (1, [6, 2, 3, 1]):
        assert HuntClassifier().split(0, rows, y, "town", missing=missing).tree_.n_node_samples.tolist() == sizes


def test_a_threshold_prints_as_typed_and_holds_its_own_value():
    assert DecisionTreeRegressor().split(0, X, NUMBER, "age", 40.125).rules()["rule"][0] == "age ≤ 40.125"
    assert max(map(len, DecisionTreeRegressor().split(0, X, NUMBER, "x", missing="own").rules()["rule"])) < 15
    for array in (np.array([[0.1], [0.2], [0.7], [0.9]], kind) for kind in (np.float32, np.float64)):
        model = DecisionTreeRegressor().split(0, array, [1, 2, 3, 4], 0, [0.1, 0.7])
        assert model.apply(array).tolist() == [1, 2, 2, 3]


def test_keep_below_rounding_and_collapse_change_only_what_they_name():
    model = DecisionTreeRegressor(max_depth=3).fit(X, NUMBER)
    moved = model.split(0, X, NUMBER, "age", 40, keep_below=True)
    assert_array_equal(moved.tree_.threshold[1:], model.tree_.threshold[1:])
    is_number = np.isin(model.tree_.feature, [0, 1])
    rounded = model.round_thresholds(X, NUMBER, 2).tree_.threshold[is_number]
    assert [float(f"{cut:.2g}") for cut in rounded] == rounded.tolist()
    assert_allclose(rounded, model.tree_.threshold[is_number], rtol=0.05)
    close = {"x": [1001, 1002, 1003, 1004]}
    assert (
        DecisionTreeRegressor().fit(close, [0, 0, 1, 1]).round_thresholds(close, [0, 0, 1, 1]).tree_.threshold[0]
        == 1002
    )
    assert_same(model.collapse(0).grow(0, X, NUMBER), model)
    assert_same(model.collapse(1).grow(1, X, NUMBER), model)
    with pytest.warns(UserWarning, match="max_depth leaves no room"):
        assert model.grow(3, X, NUMBER).get_n_leaves() == 8
    assert model.grow(4, X, NUMBER, max_leaf_nodes=3).get_n_leaves() == 10
    assert_counts(model.set_params(criterion="absolute_error").grow(1, X, NUMBER), X, NUMBER)


def test_c45_divides_blanks_among_edited_branches(tmp_path):
    whole = C45Classifier(pruning=None).fit(X, TWO)
    for same in whole.refit(X, TWO), whole.collapse(1).grow(1, X, TWO):
        assert_same(same, whole)
        assert_array_equal(same.tree_.n_node_samples, whole.tree_.n_node_samples)
    model = C45Classifier().split(0, X, TWO, "x", 0).split(1, X, TWO, "town", groups=["a", "d"])
    left = np.where(X.x.isna(), (X.x <= 0).sum() / X.x.count(), X.x <= 0)
    is_in = X.town.isin(["a", "d"]).to_numpy()
    inner = left * np.where(X.town.isna(), left @ is_in / (left @ X.town.notna()), is_in)
    for node, weights in enumerate([np.ones(len(X)), left, inner, left - inner, 1 - left]):
        assert model.tree_.weighted_n_node_samples[node] == pytest.approx(weights.sum())
        assert model.tree_.value[node, 0, 1] == pytest.approx(np.average(TWO == "yes", weights=weights))
    model = model.grow(4, X, TWO).split(3, X, TWO, "x", [-1, -0.5]).split(2, X, TWO, "size").round_thresholds(X, TWO)
    assert model.tree_.n_node_samples[0] == len(X) == sum(model.candidates(0, X, TWO)["rows"][0])
    model.save(tmp_path / "edited")
    assert_same(clone(sapwood.load(tmp_path / "edited")).fit(X, TWO), model)
    assert_allclose(Json().run(model, as_lists(X))[1][0], shares := model.predict_proba(X))
    assert_allclose(model.shap_values(X).sum(axis=1) + model.expected_value_, shares, atol=1e-9)
    assert_same(model.prune("pessimistic", X, TWO), model.prune("pessimistic"))
    assert "missing" not in " ".join(model.rules()["rule"])
    for column in "x", "town":
        alone = C45Classifier(max_depth=1, pruning=None).fit(X[[column]], TWO)
        assert_allclose(whole.split(0, X, TWO, column).predict_proba(X), alone.predict_proba(X))
    other, targets, _ = make_rows(1)  # whose tree has another top
    deep = whole.split(whole.tree_.root.children[0], X, TWO, "size")
    assert len(by_hand(clone(deep).fit(other, targets["two"][::-1]))) == 1
    with pytest.raises(ValueError, match="divides blanks"):
        model.split(0, X, TWO, "x", 0, missing=0)


@pytest.mark.parametrize("convert", [pl.from_pandas, lambda X: X.to_dict("list"), lambda X: X.to_numpy(object)])
def test_every_container_gives_the_same_edits(convert):
    def edit(rows):
        model = DecisionTreeClassifier().split(0, rows, TWO, 2, groups=["a", "d"]).split(2, rows, TWO, 1, [30, 50])
        return model.grow(1, rows, TWO, max_depth=2).round_thresholds(rows, TWO).predict_proba(rows)

    assert_array_equal(edit(convert(plain := X[["x", "age", "town", "flag"]])), edit(plain))


def test_a_large_sparse_table_is_edited_as_a_dense_one():
    rows = sparse.random_array((1000, 4200), density=0.01, format="csr", rng=0)
    y = rows[:, :60].sum(axis=1)

    def edit(X):
        model = DecisionTreeRegressor(max_depth=2).fit(X, y).split(1, X, y, 3, [0, 0.5]).grow(2, X, y, max_depth=1)
        return model.round_thresholds(X, y).refit(X[:500], y[:500])

    assert_same(model := edit(rows), edit(rows.toarray()), rows)
    assert by_hand(clone(model).fit(rows, y)) == [1]
    with pytest.raises(ValueError, match="toarray"):
        model.candidates(0, rows, y)


def test_an_edited_tree_prunes_draws_and_converts(tmp_path):
    rows = X[["x", "age"]]
    model = DecisionTreeClassifier(cv=KFold(3)).split(0, rows, TWO, "age", 40.5).grow(1, rows, TWO)
    for method, data in {"cv": (rows, TWO), "chi2": (), "pessimistic": (), "ccp_alpha": ()}.items():
        pruned = model.prune(method, *data, **{"ccp_alpha": {"ccp_alpha": 0.01}, "cv": {"cv": 4}}.get(method, {}))
        assert pruned.get_n_leaves() < model.get_n_leaves()
        assert_counts(pruned, rows, TWO)
        assert_same(clone(pruned).fit(rows, TWO), pruned, rows)
        pruned.save(tmp_path / "pruned")
        assert len(sapwood.load(tmp_path / "pruned").edits) == len(pruned.edits)
    for draw in sapwood.export_text, sapwood.export_svg, sapwood.export_graphviz:
        assert "split by hand" in draw(model)
        assert "split by hand" not in draw(model.grow(0, rows, TWO))
    sapwood.report(model, rows, TWO, path=tmp_path / "report.html")
    assert "age" in (tmp_path / "report.html").read_text()
    assert_allclose(model.shap_values(rows).sum(axis=1) + model.expected_value_, model.predict_proba(rows), atol=1e-9)
    assert_array_equal(sapwood.to_sklearn(model).predict_proba(rows), model.predict_proba(rows))


def test_edits_replay_on_rows_that_they_do_not_suit():
    model = DecisionTreeClassifier().split(0, X, TWO, "town", groups=[["a"], ["b"]]).split(3, X, TWO, "age", 60)
    model = model.grow(4, X, TWO, max_depth=1)
    for mask, marked in (
        (X.town != "a", [0, 3]),
        (X.age < 60, [0]),
        (X.town == "c", [0]),
        ((X.town == "c") & (X.age < 60), []),
    ):
        assert_counts(again := clone(model).fit(X[mask], TWO[mask]), X[mask], TWO[mask])
        assert by_hand(again) == marked


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_a_reopened_tree_can_be_edited(kind, tmp_path):
    tree = kind(max_depth=1).fit(X, y := (TWO == "yes") * 1)
    tree.save(tmp_path / "tree")
    edited = [
        each.grow(2, X, y, max_depth=2).split(1, X, y, "size") for each in (tree, sapwood.load(tmp_path / "tree"))
    ]
    assert_same(*edited)


def test_a_refitted_tree_still_knows_the_rows_that_chose_its_tests(tmp_path):
    rows = np.random.default_rng(0).normal(size=(900, 3))
    y = rows[:, 0] > rows[:, 1]
    DecisionTreeClassifier().fit(rows[:300], y[:300]).refit(rows[300:600], y[300:600]).save(tmp_path / "tree")
    tree = sapwood.load(tmp_path / "tree")
    for seen in slice(300), slice(300, 600):
        with pytest.raises(ValueError, match="learned from these rows"):
            sapwood.choose_threshold(tree, rows[seen], y[seen], recall=0.5)
    assert sapwood.choose_threshold(tree, rows[600:], y[600:], recall=0.5).decision_threshold > 0


def test_rounding_that_moves_many_rows_warns():
    rows = {"year": np.arange(1900, 2010)}
    tree = DecisionTreeRegressor().split(0, rows, rows["year"], "year", 1950)
    with pytest.warns(UserWarning, match="45% of the rows go to another leaf"):
        tree.round_thresholds(rows, rows["year"])


def test_coin_flips_score_as_chance():
    random = np.random.default_rng(0)
    rows, y = (
        {"x": random.normal(size=600), "code": random.integers(90, size=600).astype(str)},
        random.random(600) < 0.5,
    )
    rows, root = pd.DataFrame(rows), DecisionTreeClassifier(category_penalty=False)
    for top in (
        root.split(0, rows, y, "x", 0),
        root.split(0, rows, y, "code"),
        clone(root).set_params(max_depth=1).fit(rows, y),
    ):
        model = top.grow(2, rows, y, max_depth=4).grow(1, rows, y, max_depth=4)
        assert model.score(rows, y) > 0.65
        assert cross_val_score(model, rows, y).mean() < 0.56
        assert clone(model).fit(rows[:400], y[:400]).get_n_leaves() > 8


@pytest.mark.parametrize("edit", ["collapse", "grow", "split"])
def test_edits_below_automatic_tests_do_not_bring_those_into_the_folds(edit):
    scores = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        rows, y = random.normal(size=(200, 50)), random.random(200) < 0.5
        tree = DecisionTreeClassifier(max_depth=5, min_samples_leaf=8).fit(rows, y)
        for number in tree.rules()["leaf"][::-2].tolist():  # the last first, so that the others keep their numbers
            if edit == "collapse":
                tree = tree.collapse(number)
            elif tree.tree_.n_node_samples[number] >= 16:
                tree = (
                    tree.split(number, rows, y, 0, 0.0) if edit == "split" else tree.grow(number, rows, y, max_depth=1)
                )
        scores.append(cross_val_score(tree, rows, y).mean())
    assert np.mean(scores) < 0.53


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"node": 9}, "no node 9"),
        ({"column": "height"}, "'height'"),
        ({"threshold": 99}, "sends every row one way"),
        ({"threshold": [0, 0]}, "branch 1 with no rows"),
        ({"threshold": "many"}, "not a value"),
        ({"threshold": 0, "missing": 2}, "from 0 to 1"),
        ({"threshold": [0, 1], "keep_below": True}, "as many branches"),
        ({"column": "age", "groups": [20]}, "not categories"),
        ({"column": "age", "threshold": 40, "missing": "own"}, "No row of node 0 lacks"),
        ({"column": "town", "threshold": "a"}, "no order"),
        ({"column": "town", "groups": [["a", "b"], ["b"]]}, "'b' in two groups"),
        ({"column": "town", "groups": ["z"]}, "'z', which is not a value"),
        ({"column": "town", "groups": list("abcdef"), "missing": 0}, "one way"),
        ({"column": "town", "groups": [[None]], "missing": 1}, "both say where blanks go"),
        ({"column": "flag", "groups": [[True, 2]]}, "not a value"),
        ({"X": X[:99], "y": TWO[:99]}, "refit"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(arguments, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(max_depth=1).fit(X, TWO).split(
            **{"node": 0, "X": X, "y": TWO, "column": "x"} | arguments
        )


def test_edits_that_cannot_be_replayed_say_why():
    model = DecisionTreeRegressor(criterion="poisson").split(0, X, abs(NUMBER), "age", 40)
    with pytest.raises(ValueError, match="negative"):
        model.refit(X, -NUMBER)
    with pytest.raises(ValueError, match="'age', which X lacks"):
        clone(model).fit(X.drop(columns="age"), abs(NUMBER))
    with pytest.raises(ValueError, match="could break monotonic_cst"):
        clone(model).set_params(monotonic_cst=[0, 1, 0, 0, 0, 0]).fit(X, abs(NUMBER))
    with pytest.raises(ValueError, match="which is no edit"):
        DecisionTreeRegressor(edits=[{"edit": "split"}]).fit(X, NUMBER)
