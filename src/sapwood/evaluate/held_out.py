"""Score a way of fitting on rows that took no part in the fit, nor in its pruning or tuning."""

from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from sapwood.data.targets import encode_groups
from sapwood.engine.jit import compile_timer
from sapwood.estimators.base import BaseModel
from sapwood.estimators.base_tree import BaseTree
from sapwood.estimators.folds import make_folds, training_weights
from sapwood.evaluate.scores import Numbers, score_answers
from sapwood.growing.training import Training, read_training
from sapwood.runtime.progress import Progress

_FOLDS = 5
_ROWS_FOR_ONE_FOLD = 20_000  # a fifth of them gives an accuracy to within about a point


@dataclass(frozen=True)
class HeldOutScore:
    method: str
    rows: int
    scores: dict[str, float]
    baseline: dict[str, float]  # of always giving the commonest class, or the mean


def count_units(training: Training, groups: Any, fold: Any) -> int:
    rows = np.flatnonzero(training_weights(training, fold))
    return len(rows if groups is None else np.unique(encode_groups(groups, len(training.matrix))[rows]))


def try_fold(model: BaseModel, training: Training, data: tuple[Any, Any, Any], fold: Any) -> tuple[Any, int, float]:
    """The answers for the held-out rows, the leaves and the seconds. Rows with no weight are absent from a fit."""
    X, y, groups = data
    model = clone(model)
    extra = {"groups": groups} if isinstance(model, BaseTree) else {}
    start = perf_counter()
    compiling: list[float] = []
    with compile_timer(compiling):
        model.fit(X, y, training_weights(training, fold), **extra)
    seconds = max(perf_counter() - start - sum(compiling), 0.0)
    n_leaves = sum(tree.get_n_leaves() for tree in getattr(model, "estimators_", [model]))
    return model._mean(X)[fold[1]], n_leaves, seconds


def usual_answer(truth: NDArray[Any], weights: Numbers, n_classes: int) -> NDArray[Any]:
    """The share of each class, or the mean."""
    shares = weights / weights.max()
    shares /= shares.sum()
    return np.bincount(truth, shares, n_classes) if n_classes else np.array([truth @ shares])


def score_by_folds(model: BaseModel, X: Any, y: Any, weights: Any, groups: Any) -> HeldOutScore | None:
    """Repeat the whole fit without each fold, or only without the first in a large table. None for a tiny table.

    The folds share the model's `time_limit`, if it has one.
    """
    training = read_training(model, X, y, weights, None)
    n_units = count_units(training, groups, (None, np.arange(0)))
    if n_units < 3:
        return None
    folds = make_folds(min(_FOLDS, n_units), training, groups, model.get_params()["random_state"])
    method = f"{len(folds)}-fold cross-validation"
    if len(training.matrix) >= _ROWS_FOR_ONE_FOLD and groups is None:
        folds, method = folds[:1], "a held-out fifth"
    if isinstance(inner := model.get_params().get("cv"), int):
        model = clone(model).set_params(cv=min(inner, *(count_units(training, groups, fold) for fold in folds)))
    if seconds := model.get_params().get("time_limit"):
        model = clone(model).set_params(time_limit=seconds / len(folds))
    truth, n_classes = training.targets[:, 0], training.outputs.sizes[0] if training.outputs.classes else 0
    answers, usual = [], []
    with Progress("Scoring on held-out rows") as progress:
        for fold in folds:
            answers.append(try_fold(model, training, (X, y, groups), fold)[0])
            usual.append(np.tile(usual_answer(truth, training_weights(training, fold), n_classes), (len(fold[1]), 1)))
            progress.show(len(answers) / len(folds))
    held = np.concatenate([test for _, test in folds])
    weights = training.row_weights[held]
    scores, baseline = (score_answers(truth[held], np.vstack(each), weights) for each in (answers, usual))
    if baseline.get("auc", np.nan) >= 0:
        baseline["auc"] = 0.5  # it ranks no row above another, though its shares differ a little between folds
    return HeldOutScore(method, len(held), scores, baseline)


def score_out_of_bag(forest: Any, truth: NDArray[Any], weights: Numbers) -> HeldOutScore | None:
    """For a forest fitted with `oob_score`, given its targets as codes or numbers. None if no row was left out."""
    n_classes = getattr(forest, "n_classes_", 0)
    answers = forest.oob_decision_function_ if n_classes else forest.oob_prediction_[:, None]
    if not (held := ~np.isnan(answers[:, 0]) & (weights > 0)).any():
        return None
    answers = answers[held]
    usual = np.broadcast_to(usual_answer(truth, weights, n_classes), answers.shape)
    scores = (score_answers(truth[held], each, weights[held]) for each in (answers, usual))
    return HeldOutScore("out-of-bag rows", len(answers), *scores)
