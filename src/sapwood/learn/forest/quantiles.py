"""Quantiles of a regression forest: its mean, plus its trees' spread times quantiles of out-of-bag errors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.matrix import Matrix
from sapwood.learn.dataset import Dataset
from sapwood.learn.forest.draws import LeftOut, left_out_rows
from sapwood.model.codec import read_cells
from sapwood.model.ensemble import Ensemble
from sapwood.model.fitted import Calibration, FittedModel
from sapwood.runtime.numerics import safe_scale

Numbers = NDArray[np.float64]
_LEVELS = np.linspace(0, 1, 2001)
_FLOOR = 0.1  # of the typical spread: trees that happen to agree are still wrong sometimes
_BORROWED_TREES = 3
_NO_SPREAD = 1e-100
_FEWEST_ROWS = 10


def _squares(
    matrix: Matrix, means: Numbers, answering: LeftOut, unit: float, n_jobs: int | None
) -> tuple[Numbers, Numbers]:
    """Rows × (below, above) of its leaves' squares on that side of its mean; and its number of trees."""
    squares, counts = np.zeros((2, len(matrix))), np.zeros(len(matrix))
    for tree, rows in answering:
        arrays, leaves = tree.arrays, Ensemble([tree]).leaves_of(matrix, rows, n_jobs)
        cells, values = read_cells(arrays), np.empty(len(arrays.nodes))
        values[cells.owners] = cells.amounts
        gaps, within = values[leaves] / unit - means[rows], np.zeros(1)
        if arrays.leaf_losses.any():
            indices = tree.arrays.leaves().searchsorted(leaves)
            within = (
                np.maximum(arrays.leaf_losses[indices], 0)
                / np.maximum(arrays.leaf_weights[indices], 1e-300)
                / unit
                / unit
            )
        squares[0, rows] += np.minimum(gaps, 0) ** 2 + within / 2
        squares[1, rows] += np.maximum(gaps, 0) ** 2 + within / 2
        counts[rows] += 1
    return squares.T, counts[:, None]


def _spreads(squares: Numbers, counts: Numbers, typical: float) -> Numbers:
    """A row with few trees borrows the typical spread, and its mean is less sure."""
    variances = (squares + _BORROWED_TREES * typical**2) / (counts - 1 + _BORROWED_TREES)
    return np.sqrt(variances * (1 + 1 / counts)) + _FLOOR * typical


def calibrate(model: FittedModel, training: Dataset, means: Numbers) -> Calibration:
    """`means` are the out-of-bag predictions."""
    unit, scored = safe_scale(training.targets), ~np.isnan(means) & (training.row_weights > 0)
    if scored.sum() < _FEWEST_ROWS:
        raise ValueError(
            f"quantiles=True needs {_FEWEST_ROWS} out-of-bag rows, and has {scored.sum()}. Add rows or trees."
        )
    found = _squares(training.matrix, means / unit, left_out_rows(model.trees), unit, model.n_jobs)
    squares, counts = (each[scored] for each in found)
    targets, weights = training.targets[scored, 0], training.row_weights[scored]
    errors = targets / unit - means[scored] / unit
    own = np.sqrt(squares.mean(axis=1) / np.maximum(counts[:, 0] - 1, 1))[counts[:, 0] >= np.median(counts)]
    typical = float(np.median(own)) or float(own.mean()) or float(abs(errors).mean()) or _NO_SPREAD
    errors /= np.where(errors < 0, *_spreads(squares, counts, typical).T)
    levels = np.quantile(errors, _LEVELS, weights=weights / weights.max(), method="inverted_cdf")
    return Calibration(levels, typical, unit, targets.min(), targets.max())


def predict_quantiles(model: FittedModel, matrix: Matrix, quantiles: Any) -> Numbers:
    """Return rows × quantiles of each row's target."""
    if (calibration := model.calibration) is None:
        raise ValueError("predict_quantiles needs a forest that was fitted with quantiles=True. Set it, and fit again.")
    try:
        levels = np.atleast_1d(np.asarray(quantiles, np.float64))
    except TypeError, ValueError:
        levels = np.array([np.nan])
    if levels.ndim > 1 or not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(f"quantiles must be numbers from 0 to 1, such as [0.05, 0.95]. Got {quantiles!r}.")
    unit, rows = calibration.unit, np.arange(len(matrix))
    means, errors = model.mean(matrix)[:, 0] / unit, np.interp(levels, _LEVELS, calibration.errors)
    spreads = _spreads(
        *_squares(matrix, means, ((tree, rows) for tree in model.trees), unit, model.n_jobs), calibration.typical
    )
    found = means[:, None] + spreads[:, (errors >= 0).astype(int)] * errors
    return found.clip(calibration.lowest / unit, calibration.highest / unit) * unit
