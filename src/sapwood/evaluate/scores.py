"""The scores that Sapwood reports. One that the rows cannot give, such as the AUC of one class, is NaN."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]


def _ratio(top: Any, bottom: Any) -> Any:
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=np.greater(bottom, 0))


def _number_scores(truth: Numbers, predictions: Numbers, weights: Numbers) -> dict[str, float]:
    """RMSE, MAE and R²."""
    unit = abs(truth).max() or 1.0
    truth, gaps = truth / unit, truth / unit - predictions / unit
    squared = np.average(gaps**2, weights=weights)
    variance = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
    return {
        "rmse": float(np.sqrt(squared) * unit),
        "mae": float(np.average(abs(gaps), weights=weights) * unit),
        "r2": float(1 - _ratio(squared, variance)),
    }


def _area(is_class: NDArray[np.bool_], shares: Numbers, weights: Numbers) -> float:
    """The chance that a row of the class outranks another row, with ties as half."""
    ranks = np.unique(shares, return_inverse=True)[1]
    own, others = np.bincount(ranks, weights * is_class), np.bincount(ranks, weights * ~is_class)
    return float(_ratio(own @ (np.cumsum(others) - others / 2), own.sum() * others.sum()))


def _class_scores(codes: NDArray[Any], shares: Numbers, weights: Numbers) -> dict[str, float]:
    """Accuracy, AUC (each class against the rest, averaged) and log loss. An unknown class has the code −1."""
    areas = np.array([_area(codes == code, shares[:, code], weights) for code in np.unique(codes[codes >= 0])])
    own = np.where(codes >= 0, shares[np.arange(len(codes)), codes], 0)
    return {
        "accuracy": float(np.average(shares.argmax(axis=1) == codes, weights=weights)),
        "auc": float(areas.mean()) if len(areas) else np.nan,
        "log_loss": float(np.average(0 - np.log(own.clip(np.finfo(np.float64).eps)), weights=weights)),
    }


def precision_and_recall(
    codes: NDArray[Any], answers: NDArray[Any], weights: Numbers, n_classes: int
) -> dict[str, Any]:
    """For each class, each of the two with its standard error."""
    scores, is_right, known = {}, codes == answers, codes >= 0
    for name, among, kept in ("precision", answers, slice(None)), ("recall", codes, known):
        classes, right, own = among[kept], is_right[kept], weights[kept]
        totals = np.bincount(classes, own, n_classes)
        means = _ratio(np.bincount(classes, own * right, n_classes), totals)
        squares = np.bincount(classes, (own * (right - means[classes])) ** 2, n_classes)
        scores[name] = means, _ratio(np.sqrt(squares), totals)
    return scores


def score_answers(truth: NDArray[Any], answers: Numbers, weights: Numbers) -> dict[str, float]:
    """The scores that suit `truth`: integers are codes of classes, with a column of `answers` for each."""
    weights = weights / weights.max()
    if truth.dtype.kind == "f":
        return _number_scores(truth, answers[:, 0], weights)
    return _class_scores(truth, answers, weights)
