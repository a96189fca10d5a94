"""Accuracy and R², for every target that `fit` takes."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.encode import encode, recall_levels
from sapwood.data.targets import check_weights, encode_classes, encode_numbers, output_names
from sapwood.learn.dataset import Dataset, weigh_classes
from sapwood.model.ensemble import Ensemble
from sapwood.model.outputs import Outputs
from sapwood.runtime.numerics import safe_scale
from sapwood.runtime.warning import warn

Reader = Ensemble | Dataset  # whatever has the schema and the outputs by which new rows are read


def accuracy(truth: NDArray[Any], predictions: Any, sample_weight: NDArray[np.float64] | None = None) -> float:
    """The share of rows with every output right. Unlike scikit-learn's, it takes several outputs of many classes."""
    return float(np.average((truth == predictions).reshape(len(truth), -1).all(axis=1), weights=sample_weight))


def r_squared(
    truth: NDArray[Any], predictions: NDArray[Any], sample_weight: NDArray[np.float64] | None = None
) -> float:
    """The mean over the outputs."""
    from sklearn.metrics import r2_score

    unit = safe_scale(truth)
    return float(r2_score(truth / unit, predictions / unit, sample_weight=sample_weight))


def scoring_weights(rows: Dataset) -> NDArray[np.float64]:
    """The sample weights. Class weights shape the trees, but are no part of what new rows would score."""
    return np.ones(len(rows.matrix)) if rows.sample_weights is None else rows.sample_weights


def score_predictions(outputs: Outputs, predictions: NDArray[Any], y: Any, sample_weight: Any) -> float:
    if (weights := check_weights(sample_weight, len(predictions))) is not None:
        weights /= safe_scale(weights)
    targets = encode_like(outputs, y, len(predictions))
    if outputs.classes is None:
        return r_squared(targets.reshape(predictions.shape), predictions, weights)
    labels = outputs.labels(np.maximum(targets - outputs.starts, 0).T)
    right = (labels == predictions).reshape(targets.shape) & (targets >= 0)
    return accuracy(right, np.True_, weights)


def read_like(
    model: Reader, data: tuple[Any, Any, Any], factors: NDArray[np.float64] | None = None, warns: bool = True
) -> Dataset:
    """X, y and sample_weight as a fitted model reads them, with its class weights if `factors` has them."""
    X, y, sample_weight = data
    matrix = encode(X, model.schema, model.tested if isinstance(model, Ensemble) else None, warn if warns else None)
    targets, given = encode_like(model.outputs, y, len(matrix)), check_weights(sample_weight, len(matrix))
    weights = given
    if factors is not None:
        weights = weigh_classes(factors, targets, np.ones(len(matrix)) if given is None else given)
    return Dataset(model.schema, matrix, model.outputs, targets, weights, factors, given)


def read_in_full(
    model: Ensemble, data: tuple[Any, Any, Any], factors: NDArray[np.float64] | None = None, warns: bool = False
) -> Dataset:
    """As `read_like`, for rows that may be the training rows, with the categories that the model has forgotten."""
    rows, declared = read_like(model, data, factors, warns), model.trees[0].divides_rows  # only C4.5 keeps those
    schema = recall_levels(data[0], model.schema, declared, np.flatnonzero(rows.row_weights))
    if schema is model.schema:
        return rows
    return replace(rows, schema=schema, matrix=encode(data[0], schema, model.tested))


def encode_like(outputs: Outputs, y: Any, n_rows: int, what: str = "y") -> NDArray[Any]:
    """Rows × outputs of numbers, or of the model's slots with −1 for a class that it does not know."""
    classes, targets = encode_classes(y, n_rows, what) if outputs.classes else ([], encode_numbers(y, n_rows, what))
    if targets.shape[1] != outputs.count:
        raise ValueError(
            f"{what} has {targets.shape[1]} columns, but the model was fitted on {outputs.count}. "
            "Pass one for each output."
        )
    if outputs.names and (names := output_names(y)) and sorted(names) == sorted(outputs.names):
        order = [names.index(name) for name in outputs.names]
        classes, targets = classes and [classes[index] for index in order], targets.take(order, axis=1)
    for output, (given, known) in enumerate(zip(classes, outputs.classes or [], strict=True)):
        if isinstance(given[0], str) != isinstance(known[0], str):
            raise ValueError(
                f"{what} has labels such as {given.tolist()[0]!r}, but the model's are such as {known.tolist()[0]!r}, "
                f"and only text can equal text. Convert {what} to the type of classes_."
            )
        codes: Any = targets[:, output]
        indices = known.searchsorted(given).clip(max=len(known) - 1)
        targets[:, output] = np.where(known[indices] == given, indices + outputs.starts[output], -1)[codes]
    return targets
