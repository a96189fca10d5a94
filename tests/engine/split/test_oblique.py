"""Tests on weighted sums of columns."""

import itertools
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import special_ortho_group
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale

import sapwood
from sapwood import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor
from sapwood.data.schema import Column, Kind
from sapwood.explain.draw.lettering import wrap
from sapwood.explain.text.wording import word_condition
from sapwood.model.condition import Condition, Term


def slanted(n_rows=400, blanks=0.0, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 5))
    number = X[:, :3] @ [1, -1, 0.7] + np.sin(X[:, 0] + X[:, 3]) + random.normal(size=n_rows) / 4
    X[random.random(X.shape) < blanks] = np.nan
    return X, number, np.digitize(number, [-1, 1])


def sums_of(tree):
    return [
        node.children[0].condition
        for node in tree.tree_.root.walk()
        if not node.is_leaf and node.children[0].condition.terms
    ]


@pytest.mark.parametrize(("n_rows", "n_columns", "n_terms"), [(60, 2, 2), (30_000, 2, 2), (2000, 10, 2), (3000, 8, 4)])
@pytest.mark.parametrize("seed", range(3))
def test_a_diagonal_needs_one_split_with_no_spare_term(n_rows, n_columns, n_terms, seed):
    X = np.random.default_rng(seed).random((n_rows, n_columns))
    y = X[:, :n_terms] @ np.resize([1, -1], n_terms) > 0
    tree = DecisionTreeClassifier(oblique=True).fit(X, y)
    assert (tree.get_n_leaves(), tree.score(X, y)) == (2, 1)
    assert sorted(sums_of(tree)[0].indices) == list(range(n_terms))
    assert_allclose(tree.feature_importances_[:n_terms], 1 / n_terms, atol=0.12)


def test_one_column_is_kept_where_it_is_enough():
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 6))
    tree = DecisionTreeClassifier(oblique=True, max_depth=1).fit(X, (X[:, 2] > 0.3) ^ (random.random(1000) < 0.1))
    assert (tree.tree_.feature[0], tree.tree_.is_oblique) == (2, False)


@pytest.mark.parametrize(
    "kind", [DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor]
)
def test_units_do_not_matter(kind):
    (X, number, label), new = slanted(blanks=0.03), slanted(blanks=0.03, seed=1)[0]
    factors, offsets = np.array([2.54, 1e-9, 1e11, 0.3, 7]), np.array([32, 0, 0, -1e3, 1])
    model = kind(oblique=True, random_state=0, **({"n_estimators": 4} if "Forest" in kind.__name__ else {}))
    y = number if "Regressor" in kind.__name__ else label
    assert_allclose(model.fit(X * factors + offsets, y).predict(new * factors + offsets), model.fit(X, y).predict(new))


def test_a_rotation_costs_little_and_less_than_after_pca():
    X, y = load_breast_cancer(return_X_y=True)
    turned = scale(X) @ special_ortho_group.rvs(30, random_state=0)
    oblique, plain, after_pca = (
        1 - cross_val_score(DecisionTreeClassifier(oblique=is_oblique, max_depth=3), rows, y).mean()
        for is_oblique, rows in ((True, turned), (False, X), (False, PCA().fit_transform(turned)))
    )
    assert oblique < min(1.1 * plain, after_pca)


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(criterion="entropy", min_samples_leaf=7),
        DecisionTreeClassifier(max_leaf_nodes=9, min_weight_fraction_leaf=0.03),
        sapwood.ExtraTreeClassifier(max_features=None, random_state=1),
        *(
            DecisionTreeRegressor(criterion=name, max_depth=5)
            for name in ("squared_error", "absolute_error", "poisson")
        ),
    ],
    ids=repr,
)
@pytest.mark.parametrize(("blanks", "n_outputs"), [(0, 1), (0.05, 2)])
def test_leaves_hold_the_rows_that_the_printed_rules_select(model, blanks, n_outputs):
    X, number, label = slanted(blanks=blanks)
    X = (X * [1, 300, 0.01, 1, 1] + 5).astype(np.float32 if blanks else np.float64)
    y = label if hasattr(model, "predict_proba") else np.exp(number / 3)
    weights = np.random.default_rng(0).integers(1, 4, len(X))
    tree = model.set_params(oblique=True).fit(X, np.column_stack([y, y**2][:n_outputs]), weights)
    assert sums_of(tree)
    leaves, view = tree.apply(X), tree.tree_
    assert_array_equal(np.bincount(leaves, weights, view.node_count), view.weighted_n_node_samples * (view.feature < 0))
    assert view.n_node_samples.min() >= tree.min_samples_leaf
    columns = {f"feature_{i}": column.astype(float) for i, column in enumerate(X.T)}
    for leaf, rule in zip(tree.rules()["leaf"], tree.rules()["rule"], strict=True) if not blanks else ():
        code = rule.translate(str.maketrans({"×": "*", "−": "-", "≤": "<="}))
        chosen = [eval(code, {name: column[row] for name, column in columns.items()}) for row in range(len(X))]
        assert_array_equal(chosen, leaves == leaf)


def test_a_sum_is_cut_at_its_best_threshold():
    X, number, _ = slanted()
    tree = DecisionTreeRegressor(oblique=True, max_depth=1).fit(X, number)
    total = sum(X[:, place] * weight for place, _, weight in sums_of(tree)[0].terms)
    assert_allclose(
        tree.predict(X), DecisionTreeRegressor(max_depth=1).fit(total[:, None], number).predict(total[:, None])
    )


@pytest.mark.parametrize("label", [True, False])
def test_blanks_learn_their_route(label):
    X = np.random.default_rng(0).random((500, 2))
    y = X[:, 0] > X[:, 1]
    X[np.flatnonzero(y == label)[:30], 1] = np.nan
    tree = DecisionTreeClassifier(oblique=True).fit(X, y)
    assert (tree.get_n_leaves(), *tree.predict([[np.nan, 0.5], [0.5, np.nan]])) == (2, label, label)
    assert "or missing" in sapwood.export_text(tree)


def test_unlearned_blanks_follow_the_heavier_branch():
    X = np.random.default_rng(0).random((500, 2))
    for shift in -0.3, 0.3:
        assert DecisionTreeClassifier(oblique=True).fit(X, X[:, 0] - X[:, 1] > shift).predict([[np.nan, 0]]) == (
            shift < 0
        )


@pytest.mark.parametrize("seed", [0, 13, 26])
def test_weights_are_copies(seed):
    X, _, y = slanted(150, seed=seed)
    counts = np.random.default_rng(0).integers(0, 4, 150) + 1
    weighted = DecisionTreeClassifier(oblique=True).fit(X, y, counts)
    assert_array_equal(
        weighted.predict(-X),
        DecisionTreeClassifier(oblique=True).fit(X.repeat(counts, 0), y.repeat(counts)).predict(-X),
    )


def test_threads_change_nothing():
    X, number, _ = slanted(1500)
    assert_array_equal(
        *(RandomForestRegressor(4, oblique=True, n_jobs=n, random_state=0).fit(X, number).predict(-X) for n in (1, 3))
    )


def test_only_plain_numbers_of_ordinary_size_are_summed():
    X, _, y = slanted()
    table = pd.DataFrame(
        {"a": X[:, 0], "b": X[:, 1], "twin": 2 * X[:, 1], "flag": X[:, 2] > 0, "same": 1.5, "huge": X[:, 2] * 1e300}
        | {"day": pd.to_datetime(X[:, 3] * 1e6, unit="s").round("s"), "endless": np.where(X[:, 4] > 2, np.inf, X[:, 2])}
    )
    tree = DecisionTreeClassifier(oblique=True).fit(table, y)
    assert {term.name for condition in sums_of(tree) for term in condition.terms} == {"a", "b"}
    assert tree.score(table, y) == 1


def test_pruning():
    X, _, y = slanted(900)
    tree = DecisionTreeClassifier(oblique=True).fit(X[:600], y[:600])
    for method, rows in (
        ("cv", (X[:600], y[:600])),
        ("reduced_error", (X[600:], y[600:])),
        ("chi2", ()),
        ("pessimistic", ()),
    ):
        pruned = tree.prune(method, *rows)
        assert 3 <= pruned.get_n_leaves() < tree.get_n_leaves()
        assert_array_equal(np.bincount(pruned.apply(X[:600])).nonzero()[0], np.flatnonzero(pruned.tree_.feature < 0))
        assert pruned.score(X[600:], y[600:]) > 0.8
    noise = np.random.default_rng(0).integers(2, size=(10, 900))
    assert sum(DecisionTreeClassifier(oblique=True, pruning="chi2").fit(X, each).get_n_leaves() for each in noise) <= 11


def test_a_forest_knows_its_columns_and_gives_its_vote():
    X, _, y = slanted(800)
    forest = RandomForestClassifier(20, oblique=True, random_state=0).fit(X, y)
    importances = forest.oob_importances(X, y)["importance"]
    assert importances[:3].min() > 0.05 > 0.02 > abs(importances[4])
    assert "of 20 trees" in forest.explain(X[:1])[0]
    many = sparse.random(30_000, 5, 0.01, random_state=0)
    assert_array_equal(forest.predict(many), forest.predict(many.toarray()))


def test_words(monkeypatch, capsys):
    X = pd.DataFrame([(a, b) for a, b in itertools.product(range(8), repeat=2) if a != b], columns=["spent", "earned"])
    tree = DecisionTreeClassifier(oblique=True).fit(X, np.where(X["spent"] > X["earned"], "debt", "savings"))
    assert [rule.split(" ≤ ")[0].split(" > ")[0] for rule in tree.rules()["rule"]] == ["spent − earned"] * 2
    assert "|--- out - in <= 0.00\n" in sapwood.export_text(tree, feature_names=["out", "in"])
    assert "spent − earned" in sapwood.export_svg(tree, highlight=X.iloc[0])
    assert "(it is 3)" in tree.explain(pd.Series({"spent": 5, "earned": 2}))[0]
    replies = iter(["5", "2", "?"])
    monkeypatch.setattr("builtins.input", lambda prompt: next(replies))
    assert (sapwood.ask(tree), sapwood.ask(tree)) == ("debt", tree.predict([[None, 1]])[0])
    assert "spent − earned is missing" in capsys.readouterr().out


@pytest.mark.parametrize("sign", ["≤", "<=", ">"])
@pytest.mark.parametrize("width", range(9, 30, 4))
def test_lines_break_between_terms(sign, width):
    parts = ["petal length", "− 1.007 × sepal width", "+ 2 × age", "+ 3 more terms", f"{sign} -0.25", "or missing"]
    runs = {" ".join(parts[start:stop]) for start, stop in itertools.combinations(range(len(parts) + 1), 2)}
    lines = wrap(" ".join(parts), width)
    assert " ".join(lines) == " ".join(parts)
    assert set(lines) <= runs


def test_a_threshold_is_printed_no_finer_than_the_weights():
    terms = Term(0, "a", 1.0), Term(1, "b", -1.23456)
    test = Condition(
        -1, Column("", Kind.CONTINUOUS), False, False, high=7.65432, margin=0.1, terms=terms, tolerance=0.1
    )
    assert word_condition(test) == "a − 1.235 × b ≤ 7.65"


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_reports_boxes_keep_a_long_sums_comparison(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["spent in the last year", "earned in it"])
    y = X.sum(axis=1) > 1
    path = sapwood.report(DecisionTreeClassifier(oblique=True).fit(X, y), X, y, tmp_path / "report.html")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(path.as_uri())
        labels = [text.splitlines() for text in page.locator(".box.leaf b").all_inner_texts()]
    assert [(len(lines), lines[-1][0]) for lines in labels] == [(2, "≤"), (2, ">")]


def test_the_boundary_is_the_tests_own_line():
    from matplotlib.figure import Figure

    X = np.random.default_rng(0).random((300, 2))
    tree = DecisionTreeClassifier(oblique=True).fit(X, X[:, 0] + 2 * X[:, 1] > 1.4)
    (line,), (test,) = sapwood.plot_boundary(tree, X, ax=Figure().subplots()).lines, sums_of(tree)
    assert_allclose(sum(line.get_xydata()[:, place] * weight for place, _, weight in test.terms), [test.high] * 2)


def test_what_cannot_work_is_refused_by_name():
    X, _, y = slanted()
    tree = DecisionTreeClassifier(oblique=True).fit(X, y)
    for call in lambda: tree.shap_values(X), lambda: sapwood.worked_steps(tree, X, y), lambda: sapwood.to_sklearn(tree):
        with pytest.raises(ValueError, match="oblique"):
            call()
    for setting in {"branching": "multiway"}, {"criterion": "gain_ratio"}, {"monotonic_cst": [1, 0, 0, 0, 0]}:
        with pytest.raises(ValueError, match=f"oblique=True cannot be combined with .*{next(iter(setting))}"):
            DecisionTreeClassifier(oblique=True, **setting).fit(X, y > 0)
