"""Give each row's answer an interval: for a leaf's rate, or for a new row's number."""

from typing import Any

import numpy as np

from sapwood.analysis.scores.base import Evaluation
from sapwood.data.matrix import Matrix
from sapwood.data.recall import recall
from sapwood.explain.interest import rate_interval, weighted_rate_interval
from sapwood.learn.forest.quantiles import predict_quantiles
from sapwood.model.estimator import Estimator, model_of, view_of
from sapwood.model.tasks.base import Numbers
from sapwood.runtime.numerics import in_range

_LEVELS = np.linspace(0.005, 0.995, 199)
_ROWS_A_BAND, _MOST_BANDS, _FEWEST_ROWS = 500, 10, 20


def record_errors(held_out: Evaluation) -> dict[str, Any] | None:
    """Return the quantiles of a regression's held-out errors, in a few bands of the prediction."""
    if held_out.classes is not None or held_out.n_rows < _FEWEST_ROWS:
        return None
    predicted, weights = held_out.predicted, in_range(held_out.weights)
    n_bands = min(max(held_out.n_rows // _ROWS_A_BAND, 1), _MOST_BANDS)
    ordered = np.sort(predicted)
    edges = np.unique(ordered[np.arange(1, n_bands) * len(ordered) // n_bands])
    while (
        len(edges)
        and (sizes := np.bincount(edges.searchsorted(predicted), None, len(edges) + 1)).min() < _ROWS_A_BAND / 2
    ):
        edges = np.delete(edges, min(int(sizes.argmin()), len(edges) - 1))
    bands, errors = edges.searchsorted(predicted), held_out.truth - predicted
    own = (bands == band for band in range(len(edges) + 1))
    quantiles = [np.quantile(errors[each], _LEVELS, weights=weights[each], method="inverted_cdf") for each in own]
    return {"edges": edges, "quantiles": np.array(quantiles)}


class Intervals:
    """A tree of classes gives Wilson's interval for its leaf's share of one. A regression's covers the row's number."""

    def __init__(self, estimator: Estimator, level: float) -> None:
        self._model, self._level = (model := model_of(estimator)), level
        self._errors = recall(getattr(estimator, "source_", None), "errors", dict)
        if not 0 < level <= 2 * _LEVELS[-1] - 1 + 1e-9:
            raise ValueError(f"The level of an interval must be above 0, and at most 0.99. Got {level}.")
        if model.task.count > 1 or (model.classes and (model.is_forest or model.trees[0].divides_rows)):
            raise ValueError("An interval needs one output: a number, or the class of a tree that is not C4.5's.")
        if not (model.classes or model.calibration or self._errors):
            raise ValueError(
                "An interval for a number comes from held-out errors, and this model has none. Fit it with "
                "`sapwood fit` on 20 rows or more, or in Python a forest with quantiles=True."
            )
        self._tree = view_of(estimator, "An interval") if model.classes else None

    def of(self, matrix: Matrix) -> tuple[Numbers, Numbers]:
        """Return each row's low and high end."""
        model, ends = self._model, (0.5 - self._level / 2, 0.5 + self._level / 2)
        if tree := self._tree:
            shares = tree.top_shares[:, 0] if model.positive is None else tree.value[:, 0, model.positive]
            leaves = model.ensemble.leaves(matrix, model.n_jobs)[:, 0]
            counted, factors = (shares[leaves], tree.n_node_samples[leaves], self._level), tree.class_factors
            if factors is None or model.positive is None or len(factors) != 2 or not factors.all():
                return rate_interval(*counted)
            return weighted_rate_interval(*counted, factors, model.positive)
        if model.calibration:
            low, high = predict_quantiles(model, matrix, ends).T
            return low, high
        means, by_band = (
            model.mean(matrix)[:, 0],
            [np.interp(ends, _LEVELS, each) for each in self._errors["quantiles"]],
        )
        low, high = means + np.array(by_band)[np.searchsorted(self._errors["edges"], means)].T
        return low, high
