"""A regression is scored by RMSE, MAE and R²."""

from collections.abc import Sequence
from functools import cached_property
from typing import NoReturn

import numpy as np

from sapwood.analysis.scores.base import Answered, Evaluation
from sapwood.model.tasks.base import Numbers
from sapwood.model.tasks.regression import Squares


class NumberEvaluation(Evaluation):
    """The baseline always answers the mean."""

    def __init__(self, parts: Sequence[Answered]) -> None:
        super().__init__(parts, [part.answers for part in parts])

    def _score(self, answers: Numbers) -> dict[str, float]:
        unit = abs(self.truth).max() or 1.0
        truth, answers = self.truth / unit, answers / unit
        squares = Squares.of(truth[:, None], answers[:, None], self._weights)
        return {
            "rmse": float(np.sqrt(squares.errors[0] / squares.weight) * unit),
            "mae": float(np.average(abs(truth - answers), weights=self._weights) * unit),
            "r2": float(squares.r_squared()[0]),
        }

    @cached_property
    def scores(self) -> dict[str, float]:
        return self._score(self.predicted)

    @cached_property
    def usual(self) -> Numbers:
        return np.array([self.truth @ (self._weights / self._weights.sum())])

    @cached_property
    def baseline(self) -> dict[str, float]:
        return self._score(np.broadcast_to(self.usual, self.n_rows))

    def __getattr__(self, name: str) -> NoReturn:
        if name in ("confusion", "by_class", "gains", "thresholds", "roc", "precision_recall"):
            raise AttributeError(f"{name} is for classes, and this model predicts numbers. Read calibration.")
        raise AttributeError(f"An evaluation has no attribute {name!r}.")
