"""The formulas of the scores. One that the rows cannot give, such as the AUC of one class, is NaN."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sapwood.model.outputs import SparseMeans

Numbers = NDArray[np.float64]


def ratio(top: Any, bottom: Any) -> Any:
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=np.greater(bottom, 0))


def number_scores(truth: Numbers, predictions: Numbers, weights: Numbers) -> dict[str, float]:
    """RMSE, MAE and R²."""
    unit = abs(truth).max() or 1.0
    truth, gaps = truth / unit, truth / unit - predictions / unit
    squared = np.average(gaps**2, weights=weights)
    variance = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
    return {
        "rmse": float(np.sqrt(squared) * unit),
        "mae": float(np.average(abs(gaps), weights=weights) * unit),
        "r2": float(1 - ratio(squared, variance)),
    }


def class_scores(is_right: Any, own_shares: Numbers, weights: Numbers, auc: float) -> dict[str, float]:
    """Accuracy, AUC and log loss, from whether each row's answer is right and the share that it gives its class."""
    return {
        "accuracy": float(np.average(is_right, weights=weights)),
        "auc": auc,
        "log_loss": float(np.average(0 - np.log(own_shares.clip(np.finfo(np.float64).eps)), weights=weights)),
    }


def ranked_pairs(codes: NDArray[Any], means: SparseMeans, weights: Numbers) -> Numbers:
    """For each class, the weight of the pairs of one of its rows and another: those that rank it higher, and all.

    A tie counts as half. An unknown class has the code −1.
    """
    table, known = means.table.tocsc(), codes >= 0
    of_answers = np.bincount(means.indices, weights, table.shape[0])
    by_class = sparse.csc_array((weights[known], (means.indices[known], codes[known])), table.shape)
    pairs, scratch = np.zeros((2, table.shape[1])), np.zeros(table.shape[0])
    sizes = np.bincount(codes[known], minlength=table.shape[1])
    for code in np.flatnonzero((sizes > 0) & (sizes < len(codes))):
        given, own = (slice(*each.indptr[code : code + 2]) for each in (table, by_class))
        answers, ranks = table.indices[given], np.unique(table.data[given], return_inverse=True)[1] + 1
        scratch[by_class.indices[own]] = by_class.data[own]
        cases, rows = (np.bincount(ranks, each[answers], 1).astype(np.float64) for each in (scratch, of_answers))
        cases[0], rows[0] = by_class.data[own].sum() - cases.sum(), of_answers.sum() - rows.sum()  # a share of 0
        scratch[by_class.indices[own]], others = 0, rows - cases
        pairs[:, code] = cases @ (np.cumsum(others) - others / 2), cases.sum() * others.sum()
    return pairs


def precision_and_recall(
    codes: NDArray[Any], answers: NDArray[Any], weights: Numbers, n_classes: int
) -> dict[str, Any]:
    """For each class, each of the two with its standard error."""
    scores, is_right, known = {}, codes == answers, codes >= 0
    for name, among, kept in ("precision", answers, slice(None)), ("recall", codes, known):
        classes, right, own = among[kept], is_right[kept], weights[kept]
        totals = np.bincount(classes, own, n_classes)
        means = ratio(np.bincount(classes, own * right, n_classes), totals)
        squares = np.bincount(classes, (own * (right - means[classes])) ** 2, n_classes)
        scores[name] = means, ratio(np.sqrt(squares), totals)
    return scores
