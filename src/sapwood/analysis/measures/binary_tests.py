"""List every binary test of one column: its thresholds, or the subsets of its categories."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.analysis.measures.gains import as_counts, gain_ratios, split_informations
from sapwood.data.schema import Column
from sapwood.data.table import Table
from sapwood.engine import TIE, impurities
from sapwood.explain.text.whole_table import WholeTable
from sapwood.explain.text.wording import Style, word_condition, word_encoded, word_text
from sapwood.learn.dataset import Dataset
from sapwood.model.condition import Condition
from sapwood.model.tasks.base import Task

Sums = NDArray[np.float64]
_MOST_CATEGORIES = 12


def _by_value(training: Dataset) -> tuple[Sums, Sums]:
    """Return the one column's distinct values, with NaN last, and the `_sums` of each."""
    kept = training.row_weights > 0
    values, groups = np.unique(training.matrix[kept, 0].astype(np.float64), return_inverse=True)
    return values, _sums(training.targets[kept], training.row_weights[kept], groups, training)


def _impurities(sums: Sums, task: Task, criterion: int) -> Sums:
    means = sums[..., 1:] / sums[..., :1]
    if task.classes is None:
        return np.maximum(means[..., task.count :] - means[..., : task.count] ** 2, 0).mean(axis=-1)
    of_outputs = [impurities(shares, criterion) for shares in task.split(means.reshape(-1, means.shape[-1]))]
    return np.mean(of_outputs, axis=0).reshape(means.shape[:-1])


def _figures(sides: Sums, whole: Sums, task: Task, criterion: int, split_information: str) -> dict[str, Any]:
    """Return the columns of a table of tests, given tests × their two sides' sums."""
    of_sides, shares = _impurities(sides, task, criterion), sides[..., 0] / whole[0]
    remaining, divisors = (of_sides * shares).sum(axis=-1), split_informations(shares, split_information)
    gains = np.maximum(_impurities(whole[None], task, criterion) - remaining, 0)
    return {
        "counts": as_counts(sides[..., 0] if task.classes is None else sides[..., 1:]),
        "impurities": of_sides.tolist(),
        "impurity": remaining,
        "gain": gains,
        "split_information": divisors,
        "gain_ratio": gain_ratios(gains, divisors),
    }


def subset_table(training: Dataset, criterion: int, split_information: str) -> Table:
    """Missing values count as one more category."""
    (column,), (values, sums) = training.schema.columns, _by_value(training)
    if (count := len(values)) > _MOST_CATEGORIES:
        raise ValueError(
            f"Column {column.name!r} has {count:,} categories, and the subsets of more than {_MOST_CATEGORIES} are too "
            "many to list. Leave out column= for its best test."
        )
    # Each division is listed once, by its smaller side.
    sizes = range(1, count // 2 + 1)
    subsets = [each for size in sizes for each in combinations(range(count), size) if 2 * size < count or each[0] == 0]
    is_left = np.array([np.isin(np.arange(count), each) for each in subsets], bool).reshape(len(subsets), count)
    present, has_missing = frozenset(int(code) for code in values[values == values]), bool(np.isnan(values[-1]))

    def word(own: NDArray[np.bool_]) -> str:
        codes = frozenset(int(code) for code in values[own & (values == values)])
        condition = Condition(0, column, has_missing and bool(own[-1]), True, codes=codes, reaching=present)
        return word_condition(condition, Style(max_levels=None))

    sides = np.stack([is_left @ sums, ~is_left @ sums], axis=1)
    tests = [f"{word(own)} | {word(~own)}" for own in is_left]
    return WholeTable({"test": tests, **_figures(sides, sums.sum(axis=0), training.task, criterion, split_information)})


def midpoint_table(training: Dataset, criterion: int, split_information: str) -> Table:
    """Where values are missing, each threshold sends them to its better side, which the column `missing` names."""
    (column,), task, (values, sums) = training.schema.columns, training.task, _by_value(training)
    n_known, whole = int(np.count_nonzero(values == values)), sums.sum(axis=0)
    missing, known = sums[n_known:].sum(axis=0), sums[:n_known]
    below, above = known.cumsum(axis=0)[:-1], known[::-1].cumsum(axis=0)[-2::-1]
    routes = np.stack([np.stack([below, above + missing], axis=1), np.stack([below + missing, above], axis=1)])
    left_over = (_impurities(routes, task, criterion) * routes[..., 0]).sum(axis=-1) / whole[0]
    goes_left = left_over[1] < left_over[0] - TIE * _impurities(whole[None], task, criterion)
    sides = np.where(goes_left[:, None, None], routes[1], routes[0])
    low, high = values[:n_known][:-1], values[1:n_known]
    with np.errstate(invalid="ignore"):
        middles = low / 2 + high / 2
        middles = np.where(middles < high, middles, low)
        margins = middles / 2 - low / 2
    routed = {"missing": np.where(goes_left, "left", "right")} if n_known < len(values) else {}
    tests = [_word_test(column, *each) for each in zip(middles.tolist(), margins.tolist(), strict=True)]
    return Table(
        {"threshold": middles, "test": tests, **routed, **_figures(sides, whole, task, criterion, split_information)}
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
