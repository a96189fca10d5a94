"""Divide rows into folds, or split off a validation set. Rows with no weight take no part."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from sapwood.learn.dataset import Dataset
from sapwood.learn.units import Units, find_units

Rows = NDArray[np.int64]
Fold = tuple[Rows | None, Rows]  # the training rows (None for all the others), and the held-out rows
_ROWS_A_STRATUM = 50  # of a regression, with neighbouring targets


def _positions(training: Dataset, units: Units | None, random_state: Any) -> tuple[Rows, Rows, str]:
    """The rows with a weight, and each one's place in a shuffled order that keeps classes together.

    Dealing the places in turn gives stratified folds. The rows of a unit share one place.
    """
    rows, random = np.flatnonzero(training.row_weights), check_random_state(0 if random_state is None else random_state)
    strata, members, things = training.targets[rows, 0], np.arange(len(rows)), "rows"
    is_pure = True  # each unit has one target
    if units is not None:
        members, things = units, "groups" if training.groups is not None else "distinct rows"
        own, strata = strata / (abs(strata).max() or 1), np.empty(units.max() + 1)
        strata[members] = own
        is_pure = bool((strata[members] == own).all())
        strata = strata if is_pure else np.bincount(members, own) / np.bincount(members)
    order = random.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    if training.task.classes is None or not is_pure:
        order = order[np.argsort(np.arange(len(order)) // _ROWS_A_STRATUM + random.random_sample(len(order)))]
    indices = np.empty_like(order)
    indices[order] = np.arange(len(order))
    return rows, indices[members], things


def make_folds(cv: Any, training: Dataset, units: Units | None, random_state: Any) -> list[Fold]:
    """The folds that `cv` asks for. A number of them keeps each unit on one side."""
    if isinstance(cv, Integral):
        rows, indices, things = _positions(training, units, random_state)
        if (n_units := int(indices.max()) + 1) < int(cv):
            raise ValueError(f"cv={cv} asks for more folds than there are {things} ({n_units}). Lower cv.")
        return [(None, rows[indices % int(cv) == fold]) for fold in range(int(cv))]
    if hasattr(cv, "split"):
        extra = () if training.groups is None else (training.groups,)
        cv = cv.split(training.matrix, training.targets[:, 0] if training.task.count == 1 else training.targets, *extra)
    has_weight, folds = training.row_weights > 0, list[Fold]()
    for number, sides in enumerate(cv):
        try:
            train, test = (rows[has_weight[rows]] for rows in (np.arange(len(has_weight))[side] for side in sides))
        except IndexError, TypeError, ValueError:
            raise ValueError(
                f"Fold {number} of cv must be two arrays of row numbers below {len(has_weight)}."
            ) from None
        if np.isin(test, train).any():
            raise ValueError(f"Fold {number} of cv holds out rows that it trains on. Use folds whose two sides differ.")
        if not len(train):
            raise ValueError(f"Fold {number} of cv has no training row with a weight. Use other folds.")
        folds += [(train, test)] if len(test) else []
    if not folds:
        raise ValueError("cv holds out no row with a weight. Pass a number, a splitter or a list of folds.")
    return folds


def training_weights(training: Dataset, fold: Fold) -> NDArray[np.float64]:
    train, test = fold
    if train is not None:
        return training.row_weights * np.bincount(train, minlength=len(training.matrix))
    weights = training.row_weights.copy()
    weights[test] = 0
    return weights


def unit_of_each_row(training: Dataset, units: Units | None) -> Rows:
    """Each row's unit, which is 0 for a row with no weight."""
    numbers = np.zeros(len(training.matrix), np.int64)
    numbers[training.row_weights > 0] = np.arange(training.n_weighted_rows) if units is None else units
    return numbers


def split_off(fraction: float, training: Dataset, random_state: Any) -> Rows:
    """The rows of a stratified validation set."""
    rows, indices, things = _positions(training, find_units(training), random_state)
    chosen = np.floor((indices + 1) * fraction + 0.5) > np.floor(indices * fraction + 0.5)
    if chosen.all() or not chosen.any():
        raise ValueError(
            f"validation_fraction={fraction} of {indices.max() + 1} {things} leaves the "
            f"{'training' if chosen.any() else 'validation'} set empty. Change it, or pass X_val and y_val."
        )
    return rows[chosen]
