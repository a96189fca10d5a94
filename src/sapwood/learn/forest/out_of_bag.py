"""Score a forest, and weigh its columns, on the rows that each tree did not draw."""

import warnings
from collections.abc import Callable, Iterable
from contextlib import closing
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sapwood.data.table import Table
from sapwood.engine import Shuffler
from sapwood.learn.dataset import Dataset
from sapwood.learn.metrics import accuracy, r_squared, scoring_weights
from sapwood.learn.sampling import Design
from sapwood.model.ensemble import Ensemble
from sapwood.model.tree import Tree
from sapwood.runtime.numerics import in_range, safe_scale
from sapwood.runtime.progress import Progress
from sapwood.runtime.threads import count_threads, map_in_order

LeftOut = Iterable[tuple[Tree, NDArray[np.int64]]]  # each tree with the rows that it did not draw
_DENSE_CELLS = 2**24


def predict_out_of_bag(
    training: Dataset, left_out: LeftOut, votes: bool, n_jobs: int | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Rows × slots of means, NaN for a row that every tree drew; and the loss after each tree."""
    outputs, n_rows, weights = training.outputs, len(training.matrix), in_range(scoring_weights(training))
    unit = 1.0 if outputs.classes else safe_scale(training.targets)
    sums, counts, losses, curve = np.zeros((n_rows, len(outputs.of_slots))), np.zeros(n_rows), np.zeros(n_rows), []
    for tree, rows in left_out:
        Ensemble([tree]).add_to_rows(sums, training.matrix, rows, n_jobs, votes, 1 / unit)
        counts[rows] += 1
        own, truth = sums.take(rows, axis=0), training.targets.take(rows, axis=0)
        if outputs.classes:
            answers = np.column_stack([each.argmax(axis=1) for each in outputs.split(own)])
            losses[rows] = (answers + outputs.starts != truth).any(axis=1)
        else:
            losses[rows] = np.square(own / counts[rows, None] - truth / unit).mean(axis=1)
        curve.append(float((losses * weights).sum()) / (float(weights.sum(where=counts > 0)) or np.nan) * unit * unit)
    with np.errstate(over="ignore"):
        return sums / np.where(counts > 0, counts, np.nan)[:, None] * unit, np.array(curve)


def score_out_of_bag(
    training: Dataset, means: NDArray[np.float64], metric: Callable[..., float] | None
) -> dict[str, Any]:
    """The fitted attributes for rows × slots of out-of-bag means, which are NaN for a row that every tree drew."""
    outputs, truth, weights = training.outputs, training.targets, in_range(scoring_weights(training))
    scored = ~np.isnan(means[:, 0]) & (weights > 0)
    if n_unscored := np.count_nonzero(weights) - np.count_nonzero(scored):
        warnings.warn(
            f"Some inputs do not have OOB scores: every tree drew {n_unscored:,} of the rows, so their out-of-bag "
            "predictions are NaN and they stay out of oob_score_. Raise n_estimators to score them all.",
            stacklevel=4,
        )
    if outputs.classes is None:
        fitted, metric = {"oob_prediction_": outputs.answers(means)}, metric or r_squared
        truth = outputs.answers(truth)
    else:
        shares = means if outputs.count == 1 else outputs.stack(means).transpose(0, 2, 1)
        fitted, metric = {"oob_decision_function_": shares}, metric or accuracy
        truth = outputs.labels((truth - outputs.starts).T)
    weighted = {"sample_weight": weights[scored]} if training.sample_weights is not None and _weighs(metric) else {}
    score = float(metric(truth[scored], outputs.answers(means[scored]), **weighted)) if scored.any() else np.nan
    return {**fitted, "oob_score_": score}


def _weighs(metric: Callable[..., float]) -> bool:
    try:
        return "sample_weight" in signature(metric).parameters
    except (TypeError, ValueError):  # a built-in function
        return False


def permutation_importances(
    training: Dataset, model: Ensemble, design: Design, left_out: LeftOut, n_jobs: int | None
) -> Table:
    """The mean rise in a tree's loss on a row that it did not draw, when a column takes another such row's value."""
    matrix, targets = training.matrix, training.targets
    (n_rows, n_columns), outputs = matrix.shape, model.outputs
    weights = np.ones(n_rows) if design.weights is None else in_range(design.weights)
    unit = 1.0 if outputs.classes else safe_scale(targets)
    shuffler = Shuffler(matrix, targets, unit, not outputs.classes)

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
        closing(map_in_order(shuffle, enumerate(left_out), count_threads(n_jobs))) as results,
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
    joining = sparse.csr_array((own / outputs.count / np.maximum(counts[rows], 1), (units, rows)), (len(rows), n_rows))
    by_unit, shares = joining @ sums.reshape(n_rows, n_columns), np.bincount(units, own, len(rows))
    means, n_units = by_unit.sum(axis=0), np.count_nonzero(shares)
    squares = (by_unit * by_unit).sum(axis=0) - 2 * means * (shares @ by_unit) + means * means * (shares @ shares)
    errors = np.sqrt(np.maximum(squares, 0) * n_units / max(n_units - 1, 1))
    with np.errstate(over="ignore"):
        return Table(
            {"column": model.schema.names, "importance": means * unit * unit, "standard_error": errors * unit * unit}
        )
