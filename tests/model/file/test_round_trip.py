import pickle
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold
from support.saved_models import NAMES, answers, fit, rows_for, table

import sapwood
from sapwood import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestRegressor

pytestmark = pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")


@pytest.fixture
def reloaded(tmp_path):
    def reload(model):
        model.save(tmp_path / "model")
        assert [path.name for path in tmp_path.iterdir()] == ["model"]
        return sapwood.load(str(tmp_path / "model"))

    return reload


@pytest.mark.parametrize("name", NAMES)
def test_a_loaded_model_is_whole(name, reloaded):
    model = fit(name)
    loaded = reloaded(model)
    assert (type(loaded), repr(loaded), vars(loaded).keys()) == (type(model), repr(model), vars(model).keys())
    assert answers(loaded).tobytes() == answers(model).tobytes()
    X = rows_for(model)
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert_array_equal(loaded.feature_importances_, model.feature_importances_)
    assert loaded.explain(X[:5]) == model.explain(X[:5])
    for attribute, value in vars(model).items():
        if attribute.endswith("_") and attribute not in ("tree_", "estimator_", "estimators_"):
            assert str(getattr(loaded, attribute)) == str(value)
    for tree, twin in zip(
        getattr(model, "estimators_", [model]), getattr(loaded, "estimators_", [loaded]), strict=True
    ):
        assert twin.get_params() == tree.get_params()
        assert sapwood.export_svg(twin) == sapwood.export_svg(tree)
        assert sapwood.export_text(twin.prune("chi2")) == sapwood.export_text(tree.prune("chi2"))
    assert_array_equal(answers(pickle.loads(pickle.dumps(reloaded(loaded)))), answers(model))


def test_what_needs_the_training_rows_still_works(reloaded):
    X, number, label, weights = table()
    forest, quantiles, tree, c45 = map(fit, ["forest", "quantiles", "cart", "c45"])
    assert_equal(reloaded(forest).estimators_samples_, forest.estimators_samples_)
    assert str(reloaded(forest).oob_importances(X, label)) == str(forest.oob_importances(X, label))
    assert_array_equal(reloaded(quantiles).predict_quantiles(X), quantiles.predict_quantiles(X))
    assert_array_equal(*(answers(each.prune("cv", X, label, weights)) for each in (reloaded(tree), tree)))
    assert_array_equal(
        *(answers(each.prune("pessimistic", X, label, confidence=0.01)) for each in (reloaded(c45), c45))
    )
    grown = (
        each.set_params(warm_start=True, n_estimators=5).fit(X[each.feature_names_in_], number)
        for each in (reloaded(quantiles), quantiles)
    )
    assert_array_equal(*map(answers, grown))


def test_a_forest_of_several_blocks_and_mixed_trees(reloaded):
    X = np.random.default_rng(0).normal(size=(9000, 3))
    forest = RandomForestRegressor(14, random_state=0).fit(X, X.sum(axis=1))
    forest.estimators_.insert(3, DecisionTreeRegressor(criterion="absolute_error", max_depth=2).fit(X, X[:, 0]))
    loaded = reloaded(forest)
    assert list(map(repr, loaded)) == list(map(repr, forest))
    assert_array_equal(loaded.predict(X), forest.predict(X))


@pytest.mark.parametrize(
    "values",
    [
        [2**70, 1, -3],
        [0.5, np.inf, 2.0],
        [date(2020, 1, 1), date(1, 1, 1), date(9999, 1, 1)],
        [timedelta(1), timedelta(0, 0, 1), timedelta(-5)],
        ["\ud800", "\0a", ""],
        ["a", 1, date(2020, 1, 1)],
        [Decimal("1.5"), Decimal(2), Decimal(3)],
    ],
    ids=ascii,
)
def test_categories_of_every_type(values, reloaded):
    X = [[value] for value in values]
    model = DecisionTreeRegressor(categorical_features=[0]).fit(X, [1, 2, 3])
    loaded = reloaded(model)
    assert loaded.predict(X).tolist() == [1, 2, 3]
    assert loaded.tree_.schema == model.tree_.schema


@pytest.mark.parametrize(
    "y",
    [
        np.array(["a", "b"], "U9"),
        pd.Series(["a", "b"]),
        np.array([1, 2], ">i2"),
        [True, False],
        [2**70, 1],
        np.array(["2020-01-01", "2021-01-01"], "M8[D]"),
        np.float16([1, 2]),
    ],
    ids=repr,
)
def test_labels_keep_their_type(y, reloaded):
    model = DecisionTreeClassifier().fit([[0], [1]], y)
    assert reloaded(model).predict([[0], [1]]).tolist() == model.predict([[0], [1]]).tolist()
    assert reloaded(model).classes_.dtype == model.classes_.dtype.newbyteorder("=")


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([0], [1]),
        (range(3000), np.arange(3000) % 2),
        ([-np.inf, 1.6e308, 1.7e308, np.inf], [1.7e308, -1.7e308, 1e-300, 0]),
        ([0, 0, np.nan], [0, 0, 1]),
    ],
    ids=["one leaf", "very deep", "extreme", "only missingness"],
)
def test_hard_trees(x, y, reloaded):
    X = np.array(x, float)[:, None]
    model = DecisionTreeRegressor().fit(X, y)
    assert_array_equal(reloaded(model).predict(X), model.predict(X))


def test_a_parameter_that_is_code_is_named_when_it_is_needed(reloaded):
    X, _, label, _ = table()
    model = DecisionTreeClassifier(pruning="cv", cv=KFold(3), random_state=np.random.RandomState(1)).fit(X, label)
    loaded = reloaded(reloaded(model))
    assert repr(loaded.cv) == repr(model.cv)
    assert loaded.random_state.rand() == model.random_state.rand()
    assert loaded.prune("chi2").get_n_leaves() == model.prune("chi2").get_n_leaves()
    with pytest.raises(ValueError, match=r"cv=KFold.*set_params\(cv="):
        loaded.fit(X, label)


def test_notes_on_the_source_are_kept_until_the_next_fit(reloaded):
    model = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    model.source_ = {"target": "y", "scores": [0.5, None], "array": {"float": "nan"}}
    assert reloaded(model).source_ == model.source_
    assert not hasattr(model.fit([[0], [1]], [0, 1]), "source_")


def test_a_failed_save_leaves_the_old_file(tmp_path):
    class Mine(DecisionTreeClassifier):
        pass

    path, noted = tmp_path / "model", fit("hunt")
    path.write_text("old")
    noted.source_ = print
    for model, error, words in [
        (DecisionTreeClassifier(), NotFittedError, "not fitted"),
        (Mine().fit([[0]], [0]), TypeError, "Mine is not one of"),
        (noted, TypeError, "source_ cannot be saved"),
        (fit("hunt").set_params(max_depth=0), ValueError, "max_depth"),
    ]:
        with pytest.raises(error, match=words):
            model.save(path)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("model", "old")]


def test_outputs_are_matched_by_name(reloaded):
    X, number, label, _ = table()
    for kind, y in (
        (DecisionTreeRegressor, {"a": number, "b": -number}),
        (DecisionTreeClassifier, {"a": label, "b": number > 14}),
    ):
        assert reloaded(kind().fit(X, pd.DataFrame(y))).score(X, pd.DataFrame(y)[["b", "a"]]) == 1
