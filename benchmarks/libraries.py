"""The libraries compared, and the same model built in each."""

from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OrdinalEncoder

from benchmarks.other_forests import LightgbmForest, YdfForest
from benchmarks.timing import best_time


class Library(NamedTuple):
    package: str
    module: str  # that holds the forests
    adapter: type | None = None  # where they are not scikit-learn's estimators


LIBRARIES = {
    "sapwood": Library("sapwood", "sapwood"),
    "sklearn": Library("scikit-learn", "sklearn.ensemble"),
    "onedal": Library("scikit-learn-intelex", "sklearnex.ensemble"),
    "ydf": Library("ydf", "ydf", YdfForest),
    "lightgbm": Library("lightgbm", "lightgbm", LightgbmForest),
}
LONE = {"n_estimators": 1, "bootstrap": False, "max_features": 1.0}
MOST_LIGHTGBM_CLASSES = 10


def installed():
    return [name for name, library in LIBRARIES.items() if find_spec(library.module.partition(".")[0])]


def can_try(library, settings, data):
    """LightGBM bounds a tree's leaves, and grows a tree for each class."""
    if not LIBRARIES[library].adapter:
        return True
    is_usual = data.family != "ExtraTrees" and settings.get("criterion", "entropy") == "entropy"
    if library == "ydf":
        return is_usual and not sparse.issparse(data.X)
    return is_usual and settings.get("max_depth") and data.classes <= MOST_LIGHTGBM_CLASSES


def estimator(library, settings, data):
    """A library with no single tree grows a forest of one, with all columns and no bootstrap."""
    family, (_, module, adapter) = data.family, LIBRARIES[library]
    if family == "DecisionTree" and library in ("sapwood", "sklearn"):
        dropped = {*LONE, "n_jobs"} if library == "sklearn" else LONE
        settings = {name: value for name, value in settings.items() if name not in dropped}
        module = "sklearn.tree" if library == "sklearn" else module
    elif family == "DecisionTree":
        family, settings = "RandomForest", settings | LONE
    if adapter:
        return adapter(data.classes, **{name: value for name, value in settings.items() if name != "criterion"})
    kind = getattr(import_module(module), family + ("Classifier" if data.classes else "Regressor"))
    return kind(random_state=0, **settings)


def forest(library, settings, data, **overrides):
    """An unfitted model for ``data``, behind whatever encoding the library needs to read it."""
    model, steps = estimator(library, settings | overrides, data), []
    if library == "sapwood":
        return model
    if isinstance(frame := nw.from_native(data.X, pass_through=True), nw.DataFrame):
        text = [name for name, dtype in frame.schema.items() if not dtype.is_numeric()]
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        steps.append(("codes", make_column_transformer((encoder, text), remainder="passthrough")))
    if library == "onedal" and data.has_blanks:  # It cannot take them. Filling them keeps it in the comparison.
        steps.append(("filler", SimpleImputer()))
    return Pipeline([*steps, ("model", model)]) if steps else model


def fit(model, data):
    weight = "model__sample_weight" if isinstance(model, Pipeline) else "sample_weight"
    return model.fit(data.X, data.y, **{} if data.weights is None else {weight: data.weights})


def predict(model, data):
    return model.predict_proba(data.X_test) if data.classes else model.predict(data.X_test)


def row_scores(predicted, data):
    """Their mean is the accuracy or R²."""
    if data.classes:
        return 1.0 * (np.unique(data.y)[predicted.argmax(axis=1)] == data.y_test)
    return 1 - (predicted - data.y_test) ** 2 / data.y_test.var()


def warm_up(library, settings, data):
    """Load or compile the library's code on a shallow model. False if the library cannot do this work itself."""
    if not can_try(library, settings, data):
        return False
    model = fit(forest(library, settings, data, n_estimators=2, max_depth=2), data)
    predict(model, data)
    # Given entropy or blanks, scikit-learn-intelex silently runs scikit-learn, and then holds no oneDAL model.
    return library != "onedal" or hasattr(model[-1] if isinstance(model, Pipeline) else model, "_onedal_estimator")


def timed_fit(library, settings, data, repeats=None):
    """Seconds to fit, encoding included, and the model; or two Nones if the library cannot."""
    if not warm_up(library, settings, data):
        return None, None
    return best_time(lambda: fit(forest(library, settings, data), data), repeats)
