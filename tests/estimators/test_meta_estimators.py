"""Sapwood's models inside scikit-learn's tools."""

import numpy as np
import pytest
import sklearn
from sklearn import calibration, ensemble, feature_selection, inspection, model_selection, pipeline, tree
from sklearn.datasets import load_iris

import sapwood

X, Y = load_iris(return_X_y=True)
NAMES = [
    f"{family}{task}"
    for family in ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees")
    for task in ("Classifier", "Regressor")
]


@pytest.mark.parametrize("name", NAMES)
def test_every_parameter_and_attribute_is_there(name):
    ours, theirs = getattr(sapwood, name)(), (getattr(tree, name, None) or getattr(ensemble, name))()
    expected = theirs.get_params() | {"categorical_features": "from_dtype"}
    assert {key: ours.get_params()[key] for key in expected} == expected
    assert {each for each in dir(theirs.fit(X, Y)) if each[0] != "_"} <= set(dir(ours.fit(X, Y)))


@pytest.mark.parametrize("name", NAMES)
def test_wrappers(name):
    model, task = getattr(sapwood, name)(random_state=0), "Classifier" if name.endswith("Classifier") else "Regressor"
    model.set_params(**{"n_estimators": 10} if hasattr(model, "n_estimators") else {})
    wrappers = [
        getattr(ensemble, f"AdaBoost{task}")(model, n_estimators=3, random_state=0),
        getattr(ensemble, f"Bagging{task}")(model, n_estimators=3, random_state=0),
        feature_selection.RFE(model, n_features_to_select=2),
        pipeline.make_pipeline(feature_selection.SelectFromModel(model), model),
        *([calibration.CalibratedClassifierCV(model, cv=2)] if task == "Classifier" else []),
    ]
    assert min(wrapper.fit(X, Y).score(X, Y) for wrapper in wrappers) > 0.9
    assert inspection.permutation_importance(model.fit(X, Y), X, Y, random_state=0).importances_mean.argmax() >= 2
    assert np.ptp(inspection.partial_dependence(model, X, [2, 3], grid_resolution=3).average) > 0.3


def test_routed_weights_and_groups_reach_a_tree_in_worker_processes():
    with sklearn.config_context(enable_metadata_routing=True):
        model = sapwood.DecisionTreeClassifier(pruning="cv", cv=3)
        model.set_fit_request(sample_weight=True, groups=True).set_score_request(sample_weight=False)
        search = model_selection.GridSearchCV(model, {"se_rule": [0, 1]}, cv=2, n_jobs=2)
        search.fit(X, Y, sample_weight=1.0 * (Y != 2), groups=np.arange(150) % 5)
    assert search.best_score_ == pytest.approx(2 / 3, abs=0.02)
