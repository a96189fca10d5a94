"""Rank rows by their probability of the class of interest, whose rows are the *cases*."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.analysis.scores.base import tenths
from sapwood.data.table import Table
from sapwood.model.tasks.base import Numbers
from sapwood.runtime.numerics import in_range, whole_if_so


def ratio(top: Any, bottom: Any) -> Any:
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=np.greater(bottom, 0))


@dataclass(frozen=True)
class Ranking:
    probabilities: Numbers
    is_case: NDArray[np.bool_]
    weights: Numbers

    @cached_property
    def _steps(self) -> tuple[Numbers, NDArray[np.int64]]:
        """Return the distinct probabilities from the highest, and each row's place among them."""
        distinct, places = np.unique(-self.probabilities, return_inverse=True)
        return -distinct, places

    def _flagged(self, by_row: Any) -> Numbers:
        """Sum a figure over the rows that each threshold flags, from none to all."""
        return np.append(0, np.bincount(self._steps[1], self.weights * by_row).cumsum())

    @cached_property
    def _curves(self) -> dict[str, Numbers]:
        cases, others = self._flagged(self.is_case), self._flagged(~self.is_case)
        recall, false_rate = ratio(cases, cases[-1]), ratio(others, others[-1])
        counts = {"true_positives": cases, "false_positives": others}
        counts |= {"false_negatives": cases[-1] - cases, "true_negatives": others[-1] - others}
        return {
            "threshold": np.append(np.inf, self._steps[0]) + 0.0,
            "share": (cases + others) / (cases[-1] + others[-1]),
            **{name: whole_if_so(each) for name, each in counts.items()},
            "precision": ratio(cases, cases + others),
            "recall": recall,
            "false_positive_rate": false_rate,
            "ks": recall - false_rate,
        }

    @property
    def scores(self) -> dict[str, float]:
        curves = self._curves
        area = np.diff(curves["recall"]) @ curves["precision"][1:]
        return {"ks": float(abs(curves["ks"]).max()), "average_precision": float(area)}

    def thresholds(self, cost_if_flagged: Numbers, cost_if_not: Numbers) -> Table:
        flagged, passed = self._flagged(cost_if_flagged), self._flagged(cost_if_not)
        return Table(self._curves | {"cost": (flagged + (passed[-1] - passed)) / self.weights.sum()})

    def gains(self, leaves: NDArray[np.int64] | None) -> Table:
        """Leaves with one predicted rate keep their order, so that the rows' own classes never rank them."""
        weights = self.weights
        names, sets = np.unique(
            tenths(self.probabilities, in_range(weights)) if leaves is None else leaves, return_inverse=True
        )
        rows, predicted = np.bincount(sets, weights), np.empty(len(names))
        predicted[sets] = self.probabilities  # about which the sums are taken, so that a leaf's stays exact
        predicted += np.bincount(sets, weights * (self.probabilities - predicted[sets])) / rows
        order = np.argsort(-predicted, kind="stable")
        rows, cases = rows[order], np.bincount(sets, weights * self.is_case)[order]
        columns: dict[str, Any] = {} if leaves is None else {"leaf": names[order]}
        columns["predicted"], overall = predicted[order], cases.sum() / rows.sum()
        for prefix, size, found in ("", rows, cases), ("cumulative_", rows.cumsum(), cases.cumsum()):
            own = {"rows": whole_if_so(size), "cases": whole_if_so(found), "rate": found / size}
            columns |= {prefix + name: each for name, each in (own | {"lift": ratio(found / size, overall)}).items()}
        return Table(columns | {"share_of_rows": size / size[-1], "share_of_cases": ratio(found, found[-1])})


def mean_scores(rankings: Sequence[Ranking]) -> dict[str, float]:
    """Return the scores of several folds' rankings, as means by weight over those that have cases and other rows."""
    scored = [each for each in rankings if not np.isnan(each.scores["ks"])]
    sizes = in_range(np.array([float(each.weights.sum()) for each in scored] or [1.0]))
    return {
        name: float(np.average([each.scores[name] for each in scored] or [np.nan], weights=sizes))
        for name in rankings[0].scores
    }
