"""The estimators work wherever scikit-learn's do."""

import numpy as np
import sklearn
from numpy.testing import assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingRegressor
from sklearn.feature_selection import RFE
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks
from support.models import CHAID, CLASSIFIERS, FORESTS, TEXTBOOK, TREES, each_estimator, each_tree, make, make_data

import sapwood
from sapwood import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier
from sapwood.datasets import load_titanic

EXTRA = [
    sapwood.OptimalTreeClassifier(),
    sapwood.OptimalTreeRegressor(),
    DecisionTreeClassifier(oblique=True),
    sapwood.RandomForestRegressor(5, oblique=True),
    sapwood.ExtraTreeClassifier(),
    sapwood.ExtraTreeRegressor(),
    sapwood.ExtraTreesClassifier(5),
    sapwood.ExtraTreesRegressor(5),
    *(kind(min_samples_split=2, min_samples_leaf=1) for kind in CHAID),
]


def expected_failures(model):
    if isinstance(model, sapwood.OptimalTreeClassifier):
        return {"check_class_weight_classifiers": "for a tree it relies on min_weight_fraction_leaf to stop all splits"}
    if not getattr(model, "bootstrap", False):
        return {}
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": "a bootstrap of copies draws more rows, and other ones"
        for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [make(kind) for kind in TREES + FORESTS + TEXTBOOK] + EXTRA,
    expected_failed_checks=expected_failures,
    xfail_strict=True,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@each_estimator
def test_parameters_and_their_defaults_are_scikit_learns(kind):
    ours, theirs = kind().get_params(), getattr(sklearn.tree if kind in TREES else sklearn.ensemble, kind.__name__)()
    absent = {"splitter", "ccp_alpha", "monotonic_cst", "warm_start", "verbose"}
    shared = {
        name: value for name, value in theirs.get_params().items() if name not in absent | {"categorical_features"}
    }
    assert {name: ours[name] for name in shared} == shared


@each_estimator
def test_a_grid_search_over_a_pipeline_on_a_real_table(kind):
    X, y = load_titanic(return_X_y=True)
    y = np.unique(np.asarray(y), return_inverse=True)[1]
    steps = make_pipeline(FunctionTransformer(), make(kind, category_penalty=True))
    name = f"{kind.__name__.lower()}__min_samples_leaf"
    folds = sklearn.model_selection.KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(steps, {name: [500, 10]}, cv=folds, error_score="raise").fit(X, y)
    assert search.best_params_ == {name: 10}
    assert search.best_score_ > (0.7 if kind in CLASSIFIERS else 0.1)


def test_worker_processes_give_the_same_scores():
    model, data = make(RandomForestClassifier), make_data(RandomForestClassifier)
    assert_array_equal(cross_val_score(model, *data, cv=2, n_jobs=2), cross_val_score(model, *data, cv=2))


@each_tree
def test_check_input_is_accepted_and_is_not_metadata(kind):
    X, y = make_data(kind)
    model = kind().fit(X, y, check_input=False)
    assert_array_equal(model.predict(X, check_input=False), y)
    assert_array_equal(model.apply(X, check_input=False), model.apply(X))
    assert model.decision_path(X, check_input=False).shape == (300, model.tree_.node_count)
    if kind is DecisionTreeClassifier:
        assert_array_equal(model.predict_proba(X, check_input=False), np.eye(3)[y])
    assert "check_input" not in str(model.get_metadata_routing())


def test_trees_serve_in_scikit_learns_ensembles():
    X, y = make_data(DecisionTreeClassifier, 1000)
    stumps = DecisionTreeClassifier(max_depth=1), sklearn.tree.DecisionTreeClassifier(max_depth=1)
    ours, theirs = (AdaBoostClassifier(stump, n_estimators=10, random_state=0).fit(X, y) for stump in stumps)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert BaggingRegressor(DecisionTreeRegressor(), random_state=0).fit(X, y).score(X, y) > 0.8


def test_inspection_selection_and_calibration():
    X = np.random.default_rng(0).random((300, 4))
    y = X[:, 2] > 0.5
    model = make(RandomForestClassifier).fit(X, y)
    assert permutation_importance(model, X, y, n_repeats=1, random_state=0).importances_mean.argmax() == 2
    assert np.ptp(partial_dependence(model, X, [2], grid_resolution=2)["average"]) > 0.8
    assert RFE(model, n_features_to_select=1).fit(X, y).support_.tolist() == [False, False, True, False]
    assert CalibratedClassifierCV(model, cv=2).fit(X, y).score(X, y) > 0.95
