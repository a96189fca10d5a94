"""An `Evaluation` holds one output's answers beside the truth, whatever the task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.data.table import Table
from sapwood.explain.text.numerals import word_rows
from sapwood.model.tasks.base import Numbers
from sapwood.runtime.numerics import safe_scale

_BINS = 10


class Answered(NamedTuple):
    """One output of some rows that have a weight, with one model's answers."""

    truth: NDArray[Any]  # numbers; or codes of classes, with −1 for one that the model does not know
    answers: Any  # numbers, or `SparseMeans`
    weights: Numbers
    choices: NDArray[np.int64] | None = None  # the code of each row's class
    leaves: NDArray[np.int64] | None = None  # of a single tree

    def shares_of(self, codes: NDArray[Any]) -> Numbers:
        """The probability that each row gives to its one of `codes`."""
        table, indices = self.answers.table, self.answers.indices.copy()  # SciPy cannot index by an unpickled array
        return np.where(codes >= 0, table[indices, np.maximum(codes, 0)], 0.0)


def tenths(predicted: Numbers, weights: Numbers) -> NDArray[np.int64]:
    """Number up to ten sets of about equal weight, from the lowest predictions. Equal ones stay together."""
    edges = np.quantile(predicted, np.arange(1, _BINS) / _BINS, weights=weights, method="inverted_cdf")
    return np.unique(edges.searchsorted(predicted), return_inverse=True)[1]


class Evaluation(ABC):
    """How well a model answers some rows.

    Attributes
    ----------
    scores : dict
        `accuracy`, `auc` and `log_loss`, or `rmse`, `mae` and `r2`. With more than two classes, AUC is the mean of
        each class against the rest. A class of interest adds `ks` and `average_precision`, and costs add the mean
        `cost`. A score that the rows cannot give is NaN.
    baseline : dict
        The same, for always answering these rows' class shares or their mean. Its `cost` is the cheapest class's.
    n_rows : int
        The rows that have a weight.
    confusion, by_class, calibration, gains, thresholds, roc, precision_recall : Table
        For numbers there is only `calibration`.
    """

    classes: NDArray[Any] | None = None

    def __init__(self, parts: Sequence[Answered], predicted: Sequence[NDArray[Any]]) -> None:
        """Join the parts, each of which has another model's answers, as folds do."""
        self.truth, self.predicted = np.concatenate([part.truth for part in parts]), np.concatenate(predicted)
        self.weights = np.concatenate([part.weights for part in parts])
        self._scale, self.n_rows = safe_scale(self.weights), len(self.truth)
        self._weights = self.weights / self._scale

    def __repr__(self) -> str:
        figures = {"model": list(self.scores.values()), "baseline": list(self.baseline.values())}
        return f"{word_rows(self.n_rows)}\n{Table({'score': list(self.scores), **figures})!r}"

    @property
    @abstractmethod
    def scores(self) -> dict[str, float]:
        """Score the model's answers."""

    @property
    @abstractmethod
    def usual(self) -> Numbers:
        """Return the baseline's answer, by slot."""

    @property
    @abstractmethod
    def baseline(self) -> dict[str, float]:
        """Score the `usual` answer."""

    def plot(self, kind: str | None = None, *, ax: Any = None) -> Any:
        """Draw one curve on some axes and return those, or draw all of them and return the figure.

        Parameters
        ----------
        kind : {"gains", "lift", "ks", "roc", "precision_recall", "calibration", "cost"}, default=None
        ax : Axes, default=None
            By default those of a new figure.
        """
        from sapwood.analysis.scores.curves import plot_curves

        return plot_curves(self, kind, ax)

    def _calibrated(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return each row's prediction, and what that should equal on average."""
        return self.predicted, self.truth

    @cached_property
    def calibration(self) -> Table:
        """The mean `predicted` and `observed` value of up to ten sets of `rows`, from the lowest predictions up.

        For classes those are the probability and the rate of `pos_label`, which of two classes is by default the
        rarer. Of more classes, they are by default those of each row's own answer.
        """
        predicted, observed = self._calibrated()
        bins = tenths(predicted, self._weights)
        shares = self._weights / np.bincount(bins, self._weights)[bins]
        means = {"predicted": np.bincount(bins, shares * predicted), "observed": np.bincount(bins, shares * observed)}
        return Table({"rows": np.bincount(bins), **means})
