"""Every threshold of one ordered column."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.analysis.measures.gains import as_counts, gain_ratios, split_informations
from sapwood.data.schema import Column, Kind
from sapwood.data.table import Table
from sapwood.engine import TIE, impurities
from sapwood.explain.text.wording import word_condition, word_encoded, word_text
from sapwood.learn.dataset import Dataset
from sapwood.model.condition import Condition

Sums = NDArray[np.float64]


def midpoint_table(training: Dataset, criterion: int, split_information: str) -> Table:
    """Where values are missing, each threshold sends them to its better side, which the column `missing` names."""
    (column,), task = training.schema.columns, training.task
    if column.kind is Kind.NOMINAL:
        raise ValueError(f"Column {column.name!r} is nominal, so it has no thresholds. Leave out column= for its test.")
    kept = training.row_weights > 0
    values, groups = np.unique(training.matrix[kept, 0].astype(np.float64), return_inverse=True)
    sums = _sums(training.targets[kept], training.row_weights[kept], groups, training)
    n_known = int(np.count_nonzero(values == values))
    missing, known = sums[n_known:].sum(axis=0), sums[:n_known]
    below, above = known.cumsum(axis=0)[:-1], known[::-1].cumsum(axis=0)[-2::-1]

    def impurity(table: Sums) -> Sums:
        means = table[..., 1:] / table[..., :1]
        if task.classes is None:
            return np.maximum(means[..., task.count :] - means[..., : task.count] ** 2, 0).mean(axis=-1)
        of_outputs = [impurities(shares, criterion) for shares in task.split(means.reshape(-1, means.shape[-1]))]
        return np.mean(of_outputs, axis=0).reshape(means.shape[:-1])

    total, whole = sums[:, 0].sum(), float(impurity(sums.sum(axis=0, keepdims=True))[0])
    routes = np.stack([np.stack([below, above + missing], axis=1), np.stack([below + missing, above], axis=1)])
    left_over = (impurity(routes) * routes[..., 0]).sum(axis=-1) / total
    goes_left = left_over[1] < left_over[0] - TIE * whole
    sides = np.where(goes_left[:, None, None], routes[1], routes[0])
    remaining = np.where(goes_left, left_over[1], left_over[0])
    gains = np.maximum(whole - remaining, 0)
    divisors = split_informations(sides[..., 0] / total, split_information)
    counts = sides[..., 0] if task.classes is None else sides[..., 1:]
    low, high = values[:n_known][:-1], values[1:n_known]
    with np.errstate(invalid="ignore"):
        middles = low / 2 + high / 2
        middles = np.where(middles < high, middles, low)
        margins = middles / 2 - low / 2
    routed = {"missing": np.where(goes_left, "left", "right")} if n_known < len(values) else {}
    return Table(
        {
            "threshold": middles,
            "test": [_word_test(column, *each) for each in zip(middles.tolist(), margins.tolist(), strict=True)],
            **routed,
            "counts": as_counts(counts),
            "impurities": impurity(sides).tolist(),
            "impurity": remaining,
            "gain": gains,
            "split_information": divisors,
            "gain_ratio": gain_ratios(gains, divisors),
        }
    )


def _word_test(column: Column, threshold: float, margin: float) -> str:
    if column.levels:
        return f"{word_text(column.name)} ≤ {word_encoded(column, threshold)}"
    return word_condition(Condition(0, column, False, False, high=threshold, margin=margin / 1e6 if margin > 0 else 0))


def _sums(targets: NDArray[Any], weights: Sums, groups: NDArray[np.int64], training: Dataset) -> Sums:
    """For each distinct value, its weight, and then its classes' weights or its targets' sums and sums of squares."""
    n_groups, n_slots = groups.max() + 1, len(training.task.of_slots)
    if training.task.classes is None:
        centred = targets - np.average(targets, axis=0, weights=weights)
        sums = np.column_stack([np.bincount(groups, weights * each) for each in (*centred.T, *centred.T**2)])
    else:
        cells = (groups[:, None] * n_slots + targets).ravel()
        sums = np.bincount(cells, weights.repeat(targets.shape[1]), n_groups * n_slots).reshape(n_groups, n_slots)
    return np.column_stack([np.bincount(groups, weights), sums])
