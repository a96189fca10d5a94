"""Fit an estimator to cases, and score it honestly."""

import warnings
from collections.abc import Mapping
from time import monotonic
from typing import Any

import numpy as np
from sklearn.base import clone

from sapwood.cli.algorithms import make_estimator, read_settings
from sapwood.cli.cases import Cases
from sapwood.data.targets import encode_classes
from sapwood.estimators.base_tree import BaseTree
from sapwood.estimators.optimal import BaseOptimalTree
from sapwood.estimators.scoring import encode_like
from sapwood.evaluate.held_out import HeldOutScore, score_by_folds, score_out_of_bag


def prepare(algorithm: str, settings: Mapping[str, Any], cases: Cases) -> Any:
    """The estimator, with its defaults suited to the cases."""
    model = make_estimator(algorithm, settings, cases.is_classes)
    if getattr(model, "pruning", None) == "cv" and "cv" not in read_settings(settings):
        n_units = len(cases.y) if cases.weights is None else int(np.count_nonzero(cases.weights))
        if cases.groups is not None:
            n_units = min(n_units, cases.groups.n_unique())
        if n_units > 1:
            model.cv = min(model.cv, n_units)
        else:
            model.pruning = None
    if isinstance(getattr(model, "class_weight", None), dict):
        model.class_weight = _by_class(model.class_weight, cases.y)
    return model


def _by_class(weights: dict[str, Any], y: Any) -> dict[Any, Any]:
    """The keys of JSON are always text, and the classes may not be."""
    (classes,), _ = encode_classes(y, len(y))
    labels = {str(label).lower(): label for label in classes.tolist() if not isinstance(label, str)}
    return {labels.get(key.lower(), key): weight for key, weight in weights.items()}


def fit_cases(model: Any, cases: Cases) -> None:
    groups = {"groups": cases.groups} if isinstance(model, BaseTree) else {}
    model.fit(cases.X, cases.y, cases.weights, **groups)


def _search_and_score(model: Any, cases: Cases) -> HeldOutScore | None:
    """The tree gets half of the time, and the folds share the rest; or as much as it took, if Ctrl-C cut it short."""
    limit, start = model.time_limit, monotonic()
    fit_cases(model.set_params(time_limit=None if limit is None else limit / 2), cases)
    taken = monotonic() - start
    model.time_limit = limit
    left = None if limit is None else max(limit - taken, limit / 2)
    if not model._optimal_leaves:
        left = taken if left is None else min(left, taken)
    return score_by_folds(clone(model).set_params(time_limit=left), cases.X, cases.y, cases.weights, cases.groups)


def fit_and_score(model: Any, cases: Cases) -> HeldOutScore | None:
    """Fit on every row. Out-of-bag rows give the score, unless they tuned the forest or have relatives in the bag."""
    if isinstance(model, BaseOptimalTree):
        return _search_and_score(model, cases)
    if not getattr(model, "bootstrap", False) or model.tune or cases.groups is not None:
        fit_cases(model, cases)
        return score_by_folds(model, cases.X, cases.y, cases.weights, cases.groups)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Some inputs do not have OOB|R.2 score")  # the score says how many rows had
        fit_cases(model.set_params(oob_score=True), cases)
    truth = encode_like(model._model().outputs, cases.y, len(cases.y))[:, 0]
    score = score_out_of_bag(model, truth, np.ones(len(truth)) if cases.weights is None else cases.weights)
    for answers_by_row in "oob_decision_function_", "oob_prediction_":  # a model's file should not carry its rows
        vars(model).pop(answers_by_row, None)
    return score
