"""An error names the column or parameter and the remedy, and leaves a fitted model as it was."""

import pickle
import re
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from support.models import answers, each_classifier, each_estimator, each_forest, each_regressor, make, make_data

from sapwood import RandomForestClassifier

pytestmark = pytest.mark.filterwarnings("error")
X = pd.DataFrame({"age": [20.0, 30, 40, 50], "town": list("abab")})
Y = [0, 0, 1, 1]
OTHER = pd.DataFrame({"height": [1, 2, 3, 4]})  # a half-done fit on this would show


@contextmanager
def refused(kind, *words, error=ValueError, **parameters):
    """Gives a fitted model with these parameters, on which the block must fail with these words, in order."""
    model = make(kind).fit(X, Y)
    settings, expected, fitted = model.get_params(), answers(model, X), dict(vars(model))
    with pytest.raises(error, match="(?s)" + ".*".join(map(re.escape, words))):
        yield model.set_params(**parameters)
    model.set_params(**settings)
    assert vars(model).keys() == fitted.keys()
    assert all(vars(model)[name] is value for name, value in fitted.items())
    assert_array_equal(answers(model, X), expected)


@each_estimator
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((OTHER[:0], []), ["X has 0 sample", "at least one row"]),
        ((OTHER[[]], Y), ["X has 0 feature", "at least one column"]),
        (([1, 2, 3, 4], Y), ["X", "Reshape"]),
        (([[1, 2], [1], [1, 2], [1, 2]], Y), ["Row 1 of X", "Give every row"]),
        (({"height": [1, 2, "tall", 4]}, Y), ["'height'", "'tall'", "Correct"]),
        (({"serial": 2**60 + np.arange(4)}, Y), ["'serial'", "Subtract an offset"]),
        ((OTHER, None), ["y is None", "fit(X, y)"]),
        ((OTHER, Y[:3]), ["X has 4 rows", "y has 3", "one value a row"]),
        ((OTHER, [0, 1, np.nan, 1]), ["y", "row 2", "Drop"]),
        ((OTHER, [0, 1, None, 1]), ["y", "row 2", "Drop"]),
        ((OTHER, [0, 1, np.inf, 1]), ["y", "row 2", "Drop"]),
        ((OTHER, Y, [1, 1]), ["sample_weight has 2", "one value a row"]),
        ((OTHER, Y, [1, -1, 1, 1]), ["sample_weight", "row 1", "Use 0"]),
        ((OTHER, Y, [1, np.nan, 1, 1]), ["sample_weight", "row 1", "fill"]),
        ((OTHER, Y, [0, 0, 0, 0]), ["sample_weight", "positive weight"]),
        ((OTHER, Y, [1e308] * 4), ["sample_weight", "Scale"]),
    ],
)
def test_bad_data(kind, arguments, words):
    with refused(kind, *words) as model:
        model.fit(*arguments)


@each_classifier
def test_a_fraction_as_a_class(kind):
    with refused(kind, "y is 0.5 in row 1", "Use a regressor") as model:
        model.fit(OTHER, [0, 0.5, 1, 1])


@each_regressor
def test_text_as_a_number(kind):
    with refused(kind, "y must be numbers", "use a classifier") as model:
        model.fit(OTHER, list("abab"))


@each_estimator
@pytest.mark.parametrize("method", ["predict", "apply", "decision_path"])
@pytest.mark.parametrize(
    ("table", "words"),
    [
        (X[["town"]], ["lacks", "'age'", "Add or rename"]),
        (X.assign(age=["20", "old", "40", "50"]), ["'age'", "Convert it to numbers"]),
        (X.assign(town=1), ["'town'", "Convert it to text"]),
        ([[20, "a", 0]], ["3 features", "'age', 'town'"]),
        ([20, "a"], ["1-D", "Reshape"]),
        (X[:0], ["0 sample", "at least one row"]),
    ],
)
def test_bad_rows_to_predict(kind, method, table, words):
    with refused(kind, *words) as model:
        getattr(model, method)(table)


@each_estimator
def test_bad_targets_to_score(kind):
    with refused(kind, "X has 4 rows", "y has 3") as model:
        model.score(X, Y[:3])
    with refused(kind, "y has 2 columns", "fitted on 1") as model:
        model.score(X, np.column_stack([Y, Y]))
    with refused(kind, "y", "text" if hasattr(kind, "predict_proba") else "numbers") as model:
        model.score(X, list("abab"))


@each_estimator
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("criterion", "best"),
        ("max_depth", 0),
        ("max_depth", 2.5),
        ("min_samples_split", 1),
        ("min_samples_leaf", 1.0),
        ("min_weight_fraction_leaf", 0.6),
        ("max_features", "auto"),
        ("max_features", 1.5),
        ("max_leaf_nodes", 1),
        ("min_impurity_decrease", np.nan),
        ("categorical_features", [5]),
        ("category_penalty", "yes"),
        ("random_state", -1),
        ("n_jobs", 0),
    ],
)
def test_bad_parameters(kind, name, value):
    with refused(kind, name, "must be", repr(value), **{name: value}) as model:
        model.fit(OTHER, Y)


@each_forest
@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"n_estimators": 0}, ["n_estimators", "must be"]),
        ({"max_samples": 0.0}, ["max_samples", "must be"]),
        ({"max_samples": 10**30}, ["max_samples", "Lower"]),
        ({"max_samples": 1e308}, ["max_samples", "Lower"]),
        ({"bootstrap": False, "oob_score": True}, ["oob_score", "Set bootstrap=True"]),
        ({"bootstrap": False, "max_samples": 2}, ["max_samples", "Set bootstrap=True"]),
    ],
)
def test_bad_forest_parameters(kind, parameters, words):
    with refused(kind, *words, **parameters) as model:
        model.fit(OTHER, Y)


@pytest.mark.parametrize(("name", "value"), [("voting", "Hard"), ("n_jobs", 0), ("n_jobs", "2")])
def test_a_bad_parameter_set_after_the_fit(name, value):
    with refused(RandomForestClassifier, name, "must be", repr(value), **{name: value}) as model:
        model.predict(X)


@each_classifier
@pytest.mark.parametrize(
    ("class_weight", "remedy"),
    [
        ("even", "must be"),
        ({"0": 2, "1": 1}, "Use the labels of y"),
        ({0: -1}, "0 or more"),
        ({0: "heavy"}, "finite number"),
        ({0: 0, 1: 0}, "positive weight"),
        ({0: 1e308, 1: 1e308}, "Scale"),
        ([{0: 1}, {0: 1}], "for each output"),
    ],
)
def test_bad_class_weights(kind, class_weight, remedy):
    with refused(kind, "class_weight", remedy, class_weight=class_weight) as model:
        model.fit(OTHER, Y)


@each_forest
@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
def test_a_failing_metric_at_the_end_of_a_fit(kind):
    with refused(kind, "zero", error=ZeroDivisionError, oob_score=lambda y, predictions: 1 / 0) as model:
        model.fit(OTHER, Y)


@each_estimator
@pytest.mark.parametrize("whole", [np.int8, np.uint8, np.int64, np.uint64])
def test_numpy_numbers_serve_as_parameters(kind, whole):
    data = make_data(kind)
    settings = {"max_depth": 127, "max_leaf_nodes": 127, "min_samples_split": 9, "max_features": 2, "n_jobs": 127}
    typed = {name: whole(value) for name, value in settings.items()}
    batch = np.tile(data[0], (120, 1))
    found, expected = (make(kind, random_state=0, **given).fit(*data).predict(batch) for given in (typed, settings))
    assert_array_equal(found, expected)


@each_estimator
def test_limits_beyond_any_table(kind):
    huge = 10**30
    assert make(kind, max_depth=huge, max_leaf_nodes=huge, max_features=huge).fit(X, Y).score(X, Y) > 0.5
    for name in "min_samples_split", "min_samples_leaf", "min_impurity_decrease":
        assert not make(kind, **{name: huge}).fit(X, Y).apply(X).any()


@each_estimator
def test_an_unfitted_model(kind):
    model = pickle.loads(pickle.dumps(kind()))
    for method in model.predict, model.apply, model.decision_path, lambda X: model.score(X, Y):
        with pytest.raises(NotFittedError, match="Call 'fit'"):
            method(X)
    assert not any(hasattr(model, name) for name in ["feature_importances_", "tree_", "estimators_samples_"])


@each_forest
def test_a_forest_beyond_any_memory_is_refused(kind):
    with refused(kind, "GB", "Lower n_estimators", "max_depth", error=MemoryError, n_estimators=10**12) as model:
        model.fit(*make_data(kind, 2000))


@each_forest
def test_a_forest_beyond_the_free_memory_is_refused_at_its_first_trees(kind, monkeypatch):
    monkeypatch.setattr("sapwood.runtime.memory.available_bytes", lambda: 10**7)
    seeds = np.random.RandomState(0)  # its position tells how many trees were begun
    with refused(kind, "10,000 trees", error=MemoryError, n_estimators=10_000, random_state=seeds, n_jobs=2) as model:
        model.fit(*make_data(kind, 2000))
    assert 0 < seeds.get_state()[2] < 20
