"""Weigh a forest's columns by what shuffling them does to its out-of-bag answers."""

from contextlib import closing
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components
from scipy.special import entr

from sapwood.data.matrix import SparseRows
from sapwood.data.schema import Schema
from sapwood.data.table import Table
from sapwood.engine import Shuffler
from sapwood.learn.dataset import Dataset
from sapwood.learn.forest.draws import left_out_rows
from sapwood.model.draws import Design
from sapwood.model.fitted import FittedModel
from sapwood.runtime.numerics import in_range
from sapwood.runtime.progress import Progress
from sapwood.runtime.threads import count_threads, map_in_order

Sets = NDArray[np.int64]  # a number for each column; columns of one number are shuffled as one
_MOST_CELLS, _FEWEST_BATCHES = 2**22, 64  # of batches × sets
_ALIKE, _ROWS_COMPARED, _COLUMNS_COMPARED, _ROWS_A_VALUE = 0.9, 2000, 200, 10


def read_sets(together: Any, schema: Schema) -> Sets:
    """Read lists of columns' names or positions."""
    sets, seen = np.arange(len(schema.columns)), set[int]()
    is_valid = isinstance(together, list | tuple) and all(
        np.iterable(each) and not isinstance(each, str) for each in together
    )
    if not is_valid:
        raise ValueError(f'together must be "auto", or lists of columns, such as [["a", "b"]]. Got {together!r:.80}.')
    for columns in together:
        own = {schema.position_of(column) for column in columns}
        if twice := own & seen:
            raise ValueError(f"together has the column {schema.names[min(twice)]!r} in two sets. Keep it in one.")
        sets[list(own)], seen = min(own, default=0), seen | own
    return sets


def _entropy(codes: NDArray[np.int64]) -> float:
    return float(entr(np.unique_counts(codes).counts / len(codes)).sum())


def find_alike(rows: Dataset, importances: NDArray[np.float64]) -> Sets:
    """Join those of the most used columns that nearly give each other: by their ranks, or by their few values."""
    from scipy.stats import rankdata

    chosen = np.sort(np.argsort(-importances, kind="stable")[:_COLUMNS_COMPARED])
    sets, sample = np.arange(len(importances)), np.random.default_rng(0).permutation(len(rows.matrix))[:_ROWS_COMPARED]
    if isinstance(rows.matrix, SparseRows):
        return sets
    values = rows.matrix[np.ix_(sample, chosen)]
    is_known = values == values
    ranks = np.nan_to_num(rankdata(values, axis=0, nan_policy="omit") - (is_known.sum(axis=0) + 1) / 2)
    ranks[:, is_nominal := rows.schema.is_nominal[chosen]] = 0
    lengths = np.linalg.norm(ranks, axis=0)
    are_alike = abs(ranks.T @ ranks) > _ALIKE * np.outer(lengths, lengths)
    codes = [np.unique(column, return_inverse=True)[1] for column in values.T]
    entropies = {index: _entropy(own) for index, own in enumerate(codes) if 0 < own.max() < len(own) / _ROWS_A_VALUE}
    for one, two in combinations(entropies, 2):
        least, most = sorted([entropies[one], entropies[two]])
        if (is_nominal[one] or is_nominal[two]) and least > _ALIKE * most:
            are_alike[one, two] = least + most - _entropy(codes[one] * len(sample) + codes[two]) > _ALIKE * most
    _, firsts, parts = np.unique(connected_components(are_alike)[1], return_index=True, return_inverse=True)
    sets[chosen] = chosen[firsts][parts]
    return sets


def permutation_importances(model: FittedModel, training: Dataset, design: Design, sets: Sets) -> Table:
    """Return the mean rise in the loss of a row's out-of-bag answer, when a set takes another row's values."""
    task, n_rows, unit = model.task, len(training.matrix), model.task.unit(training.targets)
    weights = np.ones(n_rows) if design.weights is None else in_range(design.weights)
    rows, is_scored, left_out = np.flatnonzero(weights), np.zeros(n_rows, bool), []
    for _, own in left_out_rows(model.trees):
        is_left_out = np.bincount(own, minlength=n_rows) > 0
        is_scored |= is_left_out
        left_out.append(np.packbits(is_left_out[rows]))
    if not (weights := (weights * is_scored)[rows]).any():
        raise ValueError("Every tree drew every row, so none is out of bag. Lower max_samples, or add rows.")
    weights, sets = weights / weights.sum(), np.unique(sets, return_inverse=True)[1]
    shuffler = Shuffler(
        [tree.arrays for tree in model.trees],
        np.concatenate(left_out),
        training.matrix,
        rows,
        targets=np.ascontiguousarray(training.targets / unit),
        unit=unit,
        outputs=np.array(task.of_slots, np.int64),
        n_outputs=task.count,
        is_regression=not task.classes,
        sets=sets,
        n_sets=(n_sets := int(sets.max()) + 1),
    )
    # Units are the independent observations. Where they are many, sums of several give the same standard error.
    batches = (np.arange(len(rows)) if design.units is None else design.units) % max(
        _MOST_CELLS // n_sets, _FEWEST_BATCHES
    )
    shares = np.bincount(batches, weights)
    sums, starts = np.zeros((len(shares), n_sets)), range(0, len(rows), shuffler.step)
    with (
        Progress("Shuffling columns") as progress,
        closing(map_in_order(shuffler.list_changes, starts, count_threads(model.n_jobs))) as results,
    ):
        for done, (places, own, changes) in enumerate(results, 1):
            np.add.at(sums.reshape(-1), batches[places] * n_sets + own, changes * weights[places] / task.count)
            progress.show(done / len(starts))
    means, n_batches = sums.sum(axis=0), np.count_nonzero(shares)
    errors = np.sqrt(np.square(sums - np.outer(shares, means)).sum(axis=0) * n_batches / max(n_batches - 1, 1))
    names: list[list[str]] = [[] for _ in range(n_sets)]
    for name, number in zip(model.schema.names, sets.tolist(), strict=True):
        names[number].append(name)
    with np.errstate(over="ignore"):
        figures = {"importance": means * unit * unit, "standard_error": errors * unit * unit}
    return Table({"column": [" & ".join(own) for own in names], **figures})
