import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, tree
from support.export_cases import CASES, around
from support.export_targets import Onnx

import sapwood as sw

RANDOM = np.random.default_rng(0)
FULL = RANDOM.normal(size=(150, 3)) * [1, 1e-3, 1e6] + [0, 0, 1e9]
X = np.where(RANDOM.random(FULL.shape) < 0.1, np.nan, FULL)
NUMBERS = np.exp(FULL[:, 0] + FULL[:, 1] * 500) + np.isnan(X[:, 2])
LABELS = np.array(["c", "a", "b"])[np.digitize(NUMBERS, [0.7, 2])]
TWO = np.c_[LABELS, np.where(FULL[:, 1] > 0, "yes", "no")]

THEIRS = {
    "tree": (tree.DecisionTreeClassifier(), X, LABELS),
    "best first": (tree.DecisionTreeRegressor(max_leaf_nodes=9), X, NUMBERS),
    "balanced": (tree.DecisionTreeClassifier(max_depth=4, class_weight="balanced", criterion="entropy"), X, LABELS),
    "class weights": (tree.DecisionTreeClassifier(max_depth=4, class_weight={"a": 0.3}), X, LABELS),
    "monotonic": (tree.DecisionTreeRegressor(monotonic_cst=[1, -1, 0]), FULL, NUMBERS),
    "monotonic classes": (tree.DecisionTreeClassifier(monotonic_cst=[1, -1, 0]), FULL, NUMBERS > 1),
    "absolute error": (tree.DecisionTreeRegressor(criterion="absolute_error", max_depth=4), FULL, NUMBERS),
    "poisson": (tree.DecisionTreeRegressor(criterion="poisson", max_depth=4), X, NUMBERS),
    "extra tree": (tree.ExtraTreeClassifier(max_depth=5), X, TWO),
    "one leaf": (tree.DecisionTreeClassifier(), X, np.ones(150, int)),
    "forest": (ensemble.RandomForestClassifier(7, min_samples_leaf=3, class_weight="balanced_subsample"), X, LABELS),
    "forest of two outputs": (ensemble.RandomForestClassifier(3, max_depth=4), X, TWO),
    "extra trees": (ensemble.ExtraTreesRegressor(5), X, np.c_[NUMBERS, NUMBERS > 1]),
}


def fitted(name):
    model, rows, y = THEIRS[name]
    return model.set_params(random_state=0).fit(rows, y), rows, y


def probes(model):
    """Training rows that reach each test, with its column set on and around the places where the answer may change."""
    rows = [X, FULL]
    for member in getattr(model, "estimators_", [model])[:2]:
        visitors, nodes = member.decision_path(X).toarray().argmax(axis=0), member.tree_
        for node in np.flatnonzero((nodes.feature >= 0) & np.isfinite(nodes.threshold)):
            near = np.unique(np.float32(around([nodes.threshold[node]]))).astype(float)
            values = around([nodes.threshold[node], *(near[1:] + near[:-1]) / 2])
            rows.append(X[[visitors[node]] * len(values)])
            rows[-1][:, nodes.feature[node]] = values
    return np.vstack(rows)


def assert_same(one, other, rows):
    np.testing.assert_array_equal(one.predict(rows), other.predict(rows))
    if hasattr(one, "predict_proba"):
        shares = [model.predict_proba(rows) for model in (one, other)]
        np.testing.assert_array_equal(*(np.hstack(each) if isinstance(each, list) else each for each in shares))


@pytest.mark.parametrize("name", THEIRS)
def test_from_sklearn_keeps_every_answer(name, tmp_path):
    theirs = fitted(name)[0]
    ours, rows = pickle.loads(pickle.dumps(sw.from_sklearn(theirs))), probes(theirs)
    assert type(ours) is getattr(sw, type(theirs).__name__)
    assert_same(ours, theirs, rows)
    ours.save(tmp_path / "model")
    assert_same(sw.load(tmp_path / "model"), theirs, rows)
    assert_same(sw.to_sklearn(ours), theirs, rows)
    exported = Onnx().run(ours, dict(enumerate(rows[:300].T.tolist())))[0]
    assert exported == theirs.predict(rows[:300]).tolist()
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


@pytest.mark.parametrize("name", [name for name, (model, _, _) in THEIRS.items() if not hasattr(model, "n_estimators")])
def test_a_converted_tree_is_drawn_explained_and_pruned(name):
    theirs, rows, y = fitted(name)
    ours = sw.from_sklearn(theirs)
    assert "<svg" in sw.export_svg(ours)
    assert len(ours.explain(rows[:3])) == 3
    assert sum(ours.rules()["rows"]) == len(rows)
    for method, data in ("chi2", ()), ("reduced_error", (rows, y)), ("cv", (rows, y)):
        assert 1 <= ours.prune(method, *data).get_n_leaves() <= ours.get_n_leaves()
    pruned = type(theirs)(**theirs.get_params() | {"ccp_alpha": 0.02}).fit(rows, y)
    assert ours.prune("ccp_alpha", ccp_alpha=0.02).get_n_leaves() == pruned.get_n_leaves()


def test_a_converted_forest_is_explained_and_reported(tmp_path):
    theirs = ensemble.RandomForestClassifier(30, oob_score=True, max_depth=3, random_state=0).fit(X, LABELS)
    ours = sw.from_sklearn(theirs)
    np.testing.assert_allclose(
        ours.shap_values(X).sum(axis=1) + ours.expected_value_, theirs.predict_proba(X), atol=1e-9
    )
    np.testing.assert_array_equal(ours.apply(X), theirs.apply(X))
    sw.report(ours, X, LABELS, path=tmp_path / "report.html")
    assert "feature_0" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "kind",
    [tree.DecisionTreeRegressor, tree.ExtraTreeRegressor, ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # scikit-learn's forests, of their own codes
def test_categories_from_sklearn(kind, tmp_path):
    def table(n_levels):
        codes = np.random.default_rng(n_levels).integers(0, n_levels, (2, 150))
        towns = pd.Series([f"t{code}" for code in codes[0]]).where(codes[0] % 9 > 0, np.nan)
        return pd.DataFrame({"size": X[:, 0], "town": towns, "number": codes[1] % 12 * 1.5})

    theirs = kind(categorical_features=["town", "number"], random_state=0)
    theirs = theirs.set_params(**{"n_estimators": 4} if hasattr(theirs, "n_estimators") else {}).fit(table(80), NUMBERS)
    sw.from_sklearn(theirs).save(tmp_path / "model")
    ours = sw.load(tmp_path / "model")
    assert_same(ours, theirs, pd.concat([table(80), table(90), table(100)]))
    assert "town" in sw.export_text(getattr(ours, "estimators_", [ours])[0])


def test_none_as_a_category_is_refused():
    theirs = tree.DecisionTreeRegressor(categorical_features=[0]).fit(np.array([["a"], [None]]), [0, 1])
    with pytest.raises(ValueError, match="took None in column 'feature_0' for a category"):
        sw.from_sklearn(theirs)


def test_other_models_are_refused():
    with pytest.raises(TypeError, match="GradientBoostingRegressor"):
        sw.from_sklearn(ensemble.GradientBoostingRegressor())


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (sw.DecisionTreeClassifier(criterion="gain_ratio"), LABELS),
        (sw.ExtraTreeClassifier(), TWO),
        (sw.HuntClassifier(criterion="error"), LABELS),
        (sw.ID3Classifier(), LABELS),
        (sw.OptimalTreeClassifier(max_depth=2), LABELS),
        (sw.OptimalTreeRegressor(max_depth=2), NUMBERS),
        (sw.DecisionTreeRegressor(criterion="absolute_error", max_depth=3), NUMBERS),
        (sw.RandomForestClassifier(6, max_depth=3), TWO),
        (sw.RandomForestClassifier(6, max_depth=3, voting="hard"), LABELS),
        (sw.ExtraTreesRegressor(5, monotonic_cst=[1, -1, 0]), NUMBERS),
    ],
)
def test_to_sklearn_agrees_on_every_float32_row(model, y):
    model.set_params(**{name: 0 for name in model.get_params() if name == "random_state"})
    model.fit(X.astype(np.float32), y)
    theirs = pickle.loads(pickle.dumps(sw.to_sklearn(model, dtype="float32")))
    assert type(theirs).__module__.startswith("sklearn.")
    assert_same(theirs, model, probes(theirs).astype(np.float32))
    assert "feature_0" in tree.export_text(getattr(theirs, "estimators_", [theirs])[0])
    assert_same(sw.from_sklearn(theirs), theirs, X)
    theirs._validate_params()


@pytest.mark.parametrize("kind", [sw.DecisionTreeClassifier, sw.ExtraTreeClassifier, sw.ID3Classifier])
def test_to_sklearn_agrees_on_the_training_rows_or_refuses(kind):
    refused = []
    for seed, spread in enumerate(np.logspace(-8, -1, 40)):
        rows = pd.DataFrame({"x": 1 + np.random.default_rng(seed).random(8) * spread})
        model = kind(random_state=0).fit(rows, np.arange(8) % 2)
        try:
            theirs = sw.to_sklearn(model)
        except ValueError as error:
            refused.append("column 'x'" in str(error))
        else:
            assert_same(theirs, model, rows)
    assert all(refused)
    assert 0 < len(refused) < 30


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("close values", "float32"),
        ("extreme values", "float32"),
        ("c45", "divides a row"),
        ("cart", "'colour' holds categories"),
        ("dates", "'x' holds dates"),
    ],
)
def test_what_sklearn_cannot_express(name, message):
    with pytest.raises(ValueError, match=message):
        sw.to_sklearn(CASES[name][0]()[0])


@pytest.mark.parametrize("name", ["a tie in cost", "flags every row", "near ties at a threshold"])
def test_a_decision_in_sklearn(name):
    model, rows = CASES[name][0]()
    rows = np.array(rows["feature_0"], float)
    rows = np.c_[rows[~np.isinf(rows)]].astype(np.float32)
    np.testing.assert_array_equal(sw.to_sklearn(model).predict(rows), model.predict(rows))
    with pytest.raises(ValueError, match="only for two classes"):
        sw.to_sklearn(CASES["costs of a tree"][0]()[0])


@pytest.mark.parametrize("name", ["only missingness", "one leaf", "very deep", "near ties", "tiny values"])
def test_hard_inputs_in_sklearn(name):
    model, rows = CASES[name][0]()
    rows = np.array(rows["feature_0"], float)
    assert_same(sw.to_sklearn(model), model, np.c_[rows[~(abs(rows) > 1e38)]].astype(np.float32))
