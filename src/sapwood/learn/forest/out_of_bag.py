"""Score a forest, and weigh its columns, on the rows that each tree did not draw."""

import warnings
from collections.abc import Callable
from contextlib import closing
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sapwood.data.table import Table
from sapwood.engine import Shuffler
from sapwood.learn.dataset import Dataset
from sapwood.learn.forest.draws import Rows, find_indices, left_out_rows
from sapwood.learn.metrics import scoring_weights
from sapwood.model.decision import Decision, answers_of
from sapwood.model.draws import Design
from sapwood.model.ensemble import Ensemble
from sapwood.model.fitted import FittedModel
from sapwood.model.tasks.base import Numbers
from sapwood.model.tree import Tree
from sapwood.runtime.numerics import in_range
from sapwood.runtime.progress import Progress
from sapwood.runtime.threads import count_threads, map_in_order

_DENSE_CELLS = 2**24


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


def permutation_importances(model: FittedModel, training: Dataset, design: Design) -> Table:
    """The mean rise in a tree's loss on a row that it did not draw, when a column takes another such row's value."""
    matrix, targets = training.matrix, training.targets
    (n_rows, n_columns), task = matrix.shape, model.task
    weights = np.ones(n_rows) if design.weights is None else in_range(design.weights)
    unit = task.unit(targets)
    shuffler = Shuffler(matrix, targets, unit, not task.classes)

    def shuffle(job: tuple[int, tuple[Tree, NDArray[np.int64]]]) -> tuple[Any, Any, Any]:
        seed, (tree, rows) = job
        rows = rows[weights[rows] > 0]
        longest = n_columns if tree.is_oblique else int(tree.depths().max())
        return rows, *shuffler.list_changes(tree.arrays, rows, seed, longest)

    # Units, not trees, are the independent observations, so each row's changes are summed first.
    is_small, counts = n_rows * n_columns <= _DENSE_CELLS, np.zeros(n_rows)
    sums: Any = np.zeros(n_rows * n_columns) if is_small else sparse.csr_array((n_rows, n_columns))
    with (
        Progress("Shuffling columns") as progress,
        closing(map_in_order(shuffle, enumerate(left_out_rows(model.trees)), count_threads(model.n_jobs))) as results,
    ):
        for done, (rows, indices, changes) in enumerate(results, 1):
            counts[rows] += 1
            if is_small:
                sums[indices] += changes
            else:
                sums += sparse.csr_array((changes, np.divmod(indices, n_columns)), sums.shape)
            progress.show(done / len(model.trees))
    if not counts.any():
        raise ValueError("Every tree drew every row, so none is out of bag. Lower max_samples, or add rows.")
    rows = np.flatnonzero(weights)
    units, own = np.arange(len(rows)) if design.units is None else design.units, (weights * (counts > 0))[rows]
    own /= own.sum()
    joining = sparse.csr_array((own / task.count / np.maximum(counts[rows], 1), (units, rows)), (len(rows), n_rows))
    by_unit, shares = joining @ sums.reshape(n_rows, n_columns), np.bincount(units, own, len(rows))
    means, n_units = by_unit.sum(axis=0), np.count_nonzero(shares)
    squares = (by_unit * by_unit).sum(axis=0) - 2 * means * (shares @ by_unit) + means * means * (shares @ shares)
    errors = np.sqrt(np.maximum(squares, 0) * n_units / max(n_units - 1, 1))
    with np.errstate(over="ignore"):
        return Table(
            {"column": model.schema.names, "importance": means * unit * unit, "standard_error": errors * unit * unit}
        )
