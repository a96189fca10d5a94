"""Regression gives each output one slot. Targets, means and answers are all the numbers themselves."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import UndefinedMetricWarning

from sapwood.data.targets import encode_numbers, output_names
from sapwood.engine import SQUARED_ERROR, Targets
from sapwood.model.tasks.base import Numbers, Task
from sapwood.runtime.numerics import safe_scale


class Squares(NamedTuple):
    """These sums over some rows give R². Weights are in `weight_unit`, and targets in `unit`."""

    n_rows: int
    weight_unit: float
    unit: float
    weight: float
    errors: Numbers  # by output: Σ weight × (target − answer)²
    mean: Numbers
    about_mean: Numbers  # Σ weight × (target − mean)²

    @classmethod
    def of(cls, targets: Numbers, answers: Numbers, weights: Numbers) -> Squares:
        """Sum over rows × outputs of targets and answers."""
        weight_unit, unit = safe_scale(weights), safe_scale(targets)
        weights, targets = weights / weight_unit, targets / unit
        mean, by_row = np.average(targets, axis=0, weights=weights), weights[:, None]
        errors, about_mean = ((by_row * (targets - each) ** 2).sum(axis=0) for each in (answers / unit, mean))
        return cls(len(targets), weight_unit, unit, weights.sum(), errors, mean, about_mean)

    @classmethod
    def joined(cls, parts: Sequence[Squares]) -> Squares:
        """Return the sums of all the parts' rows together."""
        if len(parts) == 1:
            return parts[0]
        n_rows, weight_units, units, weights, errors, means, about_means = map(np.array, zip(*parts, strict=True))
        of_weight, of_target = weight_units / weight_units.max(), units / units.max()
        weights, means, of_squares = weights * of_weight, means * of_target[:, None], of_weight * of_target**2
        mean = np.average(means, axis=0, weights=weights)
        about_mean = of_squares @ about_means + weights @ (means - mean) ** 2
        return cls(n_rows.sum(), weight_units.max(), units.max(), weights.sum(), of_squares @ errors, mean, about_mean)

    def r_squared(self) -> Numbers:
        """Return each output's R², or NaN where its targets do not vary."""
        return 1 - self.errors / np.where(self.about_mean > 0, self.about_mean, np.nan)


class Regression(Task):
    """Each output is a number."""

    name, loss_name, baseline_name = "regression", "mean squared error", "mean"
    loss_criterion = squares_criterion = SQUARED_ERROR
    out_of_bag_attribute = "oob_prediction_"

    @classmethod
    def learn(cls, y: Any, n_rows: int) -> tuple[Self, NDArray[Any]]:
        targets = encode_numbers(y, n_rows)
        return cls(targets.shape[1], None, output_names(y) if targets.shape[1] > 1 else None), targets

    def encode(self, y: Any, n_rows: int) -> NDArray[Any]:
        targets = encode_numbers(y, n_rows)
        return targets.take(self._order_in(y, targets.shape[1]), axis=1)

    def decode(self, targets: NDArray[Any]) -> NDArray[Any]:
        return self.answers(targets)

    def for_engine(self, targets: NDArray[Any]) -> Targets:
        return Targets.of_numbers(targets)

    def unit(self, targets: NDArray[Any]) -> float:
        return safe_scale(targets)

    def as_means(self, targets: NDArray[Any]) -> Numbers:
        return targets

    def answers(self, means: Numbers) -> NDArray[Any]:
        return means[..., 0] if self.count == 1 else means

    def by_output(self, by_slot: Numbers) -> Any:
        return self.answers(by_slot)

    def row_losses(self, targets: NDArray[Any], means: Numbers, unit: float) -> NDArray[Any]:
        return np.square(means - targets / unit).mean(axis=1)

    def score_sums(self, targets: NDArray[Any], answers: NDArray[Any], weights: Numbers) -> Squares:
        return Squares.of(targets, answers.reshape(targets.shape), weights)

    def score(self, parts: Sequence[Squares]) -> float:
        """Return the mean R² of the outputs. As in scikit-learn, a constant target scores 1 if met, and else 0."""
        if (squares := Squares.joined(parts)).n_rows < 2:
            warnings.warn("R^2 score is not well-defined with less than two samples.", UndefinedMetricWarning, 4)
            return np.nan
        return float(np.where(squares.about_mean > 0, squares.r_squared(), squares.errors == 0).mean())

    def word_score(self, score: float) -> str:
        return f"R² {score:.3f}"
