"""Score a forest on the rows that each tree did not draw."""

import warnings
from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.learn.dataset import Dataset
from sapwood.learn.forest.draws import Rows, find_indices, left_out_rows
from sapwood.learn.metrics import scoring_weights
from sapwood.model.decision import Decision, answers_of
from sapwood.model.ensemble import Ensemble
from sapwood.model.fitted import FittedModel
from sapwood.model.tasks.base import Numbers
from sapwood.runtime.numerics import in_range


def predict_out_of_bag(model: FittedModel, training: Dataset, indices: Rows | None = None) -> tuple[Numbers, Numbers]:
    """Return rows × slots of means, NaN for a row that every tree drew; and the loss after each tree.

    `indices` has the number that each row had in the fit, if that differs.
    """
    task, n_rows, weights = training.task, len(training.matrix), in_range(scoring_weights(training))
    unit = task.unit(training.targets)
    sums, counts, losses, curve = np.zeros((n_rows, len(task.of_slots))), np.zeros(n_rows), np.zeros(n_rows), []
    for tree, rows in left_out_rows(model.trees, indices):
        Ensemble([tree]).add_to_rows(sums, training.matrix, rows, model.n_jobs, model.votes, 1 / unit)
        counts[rows] += 1
        means = sums.take(rows, axis=0) / counts[rows, None]
        targets = training.targets.take(rows, axis=0)
        if model.decision.has_rule:
            losses[rows] = model.decision.regrets[targets[:, 0], model.decision.choose(means)]
        else:
            losses[rows] = task.row_losses(targets, means, unit)
        curve.append(float((losses * weights).sum()) / (float(weights.sum(where=counts > 0)) or np.nan) * unit * unit)
    with np.errstate(over="ignore"):
        return sums / np.where(counts > 0, counts, np.nan)[:, None] * unit, np.array(curve)


def answers_left_out(model: FittedModel, rows: Dataset) -> tuple[Numbers, Numbers] | None:
    """Do as `predict_out_of_bag` for rows in any order; None unless the forest was fitted on them."""
    indices = find_indices(model.trees, rows, model.provenance.order)
    return None if indices is None else predict_out_of_bag(model, rows, indices)


def score_out_of_bag(
    training: Dataset, means: NDArray[np.float64], decision: Decision, metric: Callable[..., float] | None
) -> dict[str, Any]:
    """The fitted attributes for rows × slots of out-of-bag means, which are NaN for a row that every tree drew."""
    task, truth, weights = training.task, training.targets, in_range(scoring_weights(training))
    scored = ~np.isnan(means[:, 0]) & (weights > 0)
    if n_unscored := np.count_nonzero(weights) - np.count_nonzero(scored):
        warnings.warn(
            f"Some inputs do not have OOB scores: every tree drew {n_unscored:,} of the rows, so their out-of-bag "
            "predictions are NaN and they stay out of oob_score_. Raise n_estimators to score them all.",
            stacklevel=4,
        )
    truth, answers, weights = truth[scored], answers_of(task, decision, means[scored]), weights[scored]
    if not scored.any():
        score = np.nan
    elif metric is None:
        score = task.score([task.score_sums(truth, answers, weights)])
    else:
        weighted = {"sample_weight": weights} if training.sample_weights is not None and _weighs(metric) else {}
        score = float(metric(task.decode(truth), answers, **weighted))
    return {task.out_of_bag_attribute: task.out_of_bag_answers(means), "oob_score_": score}


def _weighs(metric: Callable[..., float]) -> bool:
    try:
        return "sample_weight" in signature(metric).parameters
    except TypeError, ValueError:  # a built-in function
        return False
