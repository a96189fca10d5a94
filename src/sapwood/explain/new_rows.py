"""Check a tree's leaves on rows that came after its fit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from sapwood.data.targets import check_weights
from sapwood.explain.arguments import check_share
from sapwood.explain.fit_of_nodes import Numbers
from sapwood.explain.interest import rate_interval, weighted_rate_interval
from sapwood.learn.metrics import as_population, read_like, scoring_weights
from sapwood.model.fitted import FittedModel
from sapwood.model.view import TreeView
from sapwood.runtime.numerics import in_range, safe_scale, whole_if_so


class NewRows:
    """Arrays follow the numbers of `tree_`, and only the leaves' count. A divided row counts where `apply` sends it."""

    def __init__(self, model: FittedModel, tree: TreeView, data: tuple[Any, Any, Any], level: float) -> None:
        check_share("level", level)
        X, y, sample_weight = data
        if X is None or (y is not None and model.task.count > 1):
            raise ValueError("rules takes new rows as X, and with one output their answers as y. Pass X, or X and y.")
        self._tree, self._positive, self._level, self._targets = tree, model.positive, float(level), None
        if y is None:
            given = check_weights(sample_weight, len(matrix := model.ensemble.encode(X)))
            weights = seen = np.ones(len(matrix)) if given is None else given
        else:
            matrix, seen = (rows := read_like(model, data)).matrix, rows.row_weights
            rows = as_population(model, rows)
            self._targets, self._factors, weights = rows.targets[:, 0], rows.class_factors, scoring_weights(rows)
        self._leaves = model.ensemble.leaves(matrix, model.n_jobs)[:, 0]
        self._seen, self._weights = seen, in_range(weights)
        self.counts = self._sum(weights > 0).astype(np.int64)
        self._totals = self._sum(self._weights)

    def _sum(self, by_row: Any) -> Numbers:
        return np.bincount(self._leaves, by_row, self._tree.node_count).astype(np.float64)

    def _mean(self, by_row: Any) -> Numbers:
        return self._sum(self._weights * by_row) / np.where(self.counts > 0, self._totals, np.nan)

    def figures(self) -> dict[str, NDArray[Any]]:
        """Return the columns that new rows add to the rules."""
        shares = self._totals / self._totals.sum()
        of_targets = {} if self._targets is None else self._of_targets(self._targets)
        return {"new_rows": self.counts, "new_share": shares, **of_targets, "stability": self._stability(shares)}

    def _stability(self, shares: Numbers) -> Numbers:
        """Return (a − b) ln(a / b). A leaf that one sample never reaches is given half a row of it."""
        tree = self._tree
        is_as_seen = self._targets is None and tree.prior is not None  # with no classes, rows cannot be reweighed
        before = tree.n_node_samples if is_as_seen or (tree.divides_rows and self._is_even) else tree.observed_weights
        old = np.where(before > 0, before / before[0], 0.5 / tree.root.n_rows)
        new = np.where(shares > 0, shares, 0.5 / self.counts.sum())
        return (new - old) * np.log(new / old)

    @property
    def _is_even(self) -> bool:
        return bool(np.isclose(self._tree.observed_weights[0], self._tree.root.n_rows))

    def _sizes(self, weights: Numbers) -> Numbers:
        """Return each leaf's effective rows. Uneven weights tell less than as many even ones (Kish, 1965)."""
        return self._sum(weights) ** 2 / np.maximum(self._sum(weights**2), 1e-300)

    def _of_targets(self, targets: NDArray[Any]) -> dict[str, NDArray[Any]]:
        sizes = self._sizes(self._weights)
        if not self._tree.task.classes:
            means = self._mean(scaled := targets / (unit := safe_scale(targets)))
            freedom = np.where(sizes > 1 + 1e-9, sizes - 1, np.nan)
            errors = np.sqrt(self._mean((scaled - np.nan_to_num(means)[self._leaves]) ** 2) / freedom)
            reach = stdtrit(freedom, 0.5 + self._level / 2) * errors
            rmse = np.sqrt(self._mean((scaled - self._tree.value[self._leaves, 0, 0] / unit) ** 2))
            figures = {"new_rmse": rmse, "new_mean": means, "low": means - reach, "high": means + reach}
            return {name: each * unit for name, each in figures.items()}
        if self._positive is None:
            figures = {"new_accuracy": (rates := self._mean(targets == self._tree.choices[self._leaves, 0]))}
        else:
            rates, overall = (
                self._mean(is_case := targets == self._positive),
                np.average(is_case, weights=self._weights),
            )
            cases = whole_if_so(self._sum(self._seen * is_case))
            figures = {"new_cases": cases, "new_rate": rates, "new_lift": rates / (overall or np.nan)}
        if self._factors is None or self._positive is None or len(self._factors) != 2:
            low, high = rate_interval(rates, sizes, self._level)
        else:
            sizes = self._sizes(in_range(self._seen))
            low, high = weighted_rate_interval(rates, sizes, self._level, self._factors, self._positive)
        return figures | {"low": low, "high": high}
