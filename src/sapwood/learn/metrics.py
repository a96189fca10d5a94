"""Read rows that come after a fit as the model read its own, and score answers on them."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.encode import encode, recall_levels
from sapwood.data.targets import check_weights
from sapwood.learn.dataset import Dataset, weigh_classes, with_prior
from sapwood.model.ensemble import Ensemble
from sapwood.model.fitted import FittedModel
from sapwood.model.tasks.base import Task
from sapwood.runtime.warning import warn

Reader = FittedModel | Ensemble | Dataset  # whatever has the schema and the task by which new rows are read


def scoring_weights(rows: Dataset) -> NDArray[np.float64]:
    """The sample weights, and a prior's. Class weights shape the trees, but are no part of what new rows score."""
    if rows.prior is not None:
        return rows.row_weights
    return np.ones(len(rows.matrix)) if rows.sample_weights is None else rows.sample_weights


def score_answers(task: Task, answers: NDArray[Any], y: Any, sample_weight: Any) -> float:
    """Return the estimators' `score` of some answers."""
    weights = np.ones(len(answers)) if (given := check_weights(sample_weight, len(answers))) is None else given
    return task.score([task.score_sums(task.encode(y, len(answers)), answers, weights)])


def read_like(
    model: Reader, data: tuple[Any, Any, Any], factors: NDArray[np.float64] | None = None, warns: bool = True
) -> Dataset:
    """X, y and sample_weight as a fitted model reads them, with its class weights if `factors` has them."""
    X, y, sample_weight = data
    matrix = encode(X, model.schema, None if isinstance(model, Dataset) else model.tested, warn if warns else None)
    targets, given = model.task.encode(y, len(matrix)), check_weights(sample_weight, len(matrix))
    weights = given
    if factors is not None:
        weights = weigh_classes(factors, targets, np.ones(len(matrix)) if given is None else given)
    return Dataset(model.schema, matrix, model.task, targets, weights, factors, given)


def as_population(model: FittedModel, rows: Dataset) -> Dataset:
    """Weigh rows that are to be scored by the model's prior, if it has one, since they too may be sampled by class."""
    return with_prior(rows, model.trees[0].prior)


def read_in_full(
    model: FittedModel | Ensemble,
    data: tuple[Any, Any, Any],
    factors: NDArray[np.float64] | None = None,
    warns: bool = False,
) -> Dataset:
    """As `read_like`, for rows that may be the training rows, with the categories that the model has forgotten."""
    rows, declared = read_like(model, data, factors, warns), model.trees[0].divides_rows  # only C4.5 keeps those
    kept = None if rows.row_weights.all() else np.flatnonzero(rows.row_weights)
    schema, codes = recall_levels(data[0], model.schema, declared, kept, getattr(model, "n_jobs", 1))
    if not codes:
        return rows
    matrix = rows.matrix  # which is not the caller's, since `encode` has blanked those columns in it
    for index, values in codes.items():
        matrix[:, index] = values
    return replace(rows, schema=schema, matrix=matrix)
