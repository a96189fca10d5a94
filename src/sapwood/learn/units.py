"""Find the rows that must be held out together: those of a group or of one subject, and copies of a row.

A tree that has learned from one of them knows the answer for the others, as it never would for a new row.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.identifiers import agreement, has_one_target_each, is_subject_name
from sapwood.data.schema import Kind
from sapwood.engine import number_hashes
from sapwood.learn.dataset import Dataset
from sapwood.learn.hashes import Hashes, hash_rows
from sapwood.runtime.warning import warn

Units = NDArray[np.int64]
"""A number from 0 for each row that has a weight, in order. Rows with the same number stay together."""

_RARE = 0.1  # of a set of equal rows: chance must give less than this many for each that it has
_EXCESS = 4  # times the repeats that chance gives, among such rows
_AGREEMENT = 0.75
_LEAST_SHARE, _LEAST_SHARE_OF_CLASS = 0.01, 0.05  # fewer copies than both cannot move a score
_SAMPLED_CELLS, _MANY_VALUES = 2**16, 20


def find_units(training: Dataset) -> Units | None:
    """None if each row stands alone. Groups that were given settle it, even if each has one row."""
    keys = training.groups if training.groups is not None else _find_subjects(training)
    if keys is None:
        return find_copies(training)
    units = np.unique(keys[training.row_weights > 0], return_inverse=True, equal_nan=False)[1]
    return units if units.max() + 1 < len(units) else None


def _find_subjects(training: Dataset) -> NDArray[Any] | None:
    """The values of a column such as `patient_id`, if the rows of each share their target."""
    if not (training.schema.named and isinstance(training.matrix, np.ndarray)):
        return None
    has_weight = training.row_weights > 0
    for index in (index for index, name in enumerate(training.schema.names) if is_subject_name(name)):
        values = training.matrix[:, index]
        is_whole = np.array_equal(values, np.trunc(values), equal_nan=True)
        name, targets = (
            training.schema.names[index],
            training.targets[:, 0] if training.task.count == 1 else training.target_hashes,
        )
        if is_whole and has_one_target_each(name, values[has_weight], targets[has_weight]):
            warn(
                f"Rows with the same {name!r} share their target, so they are held out together. The column tells "
                f"nothing of a new {name!r}: leave it out of X, and pass it as groups. If new rows will have the "
                "same values, pass groups=range(len(y))."
            )
            return values
    return None


def find_copies(training: Dataset) -> Units | None:
    """Rows with the same inputs are copies if chance does not explain that, and such rows share their targets.

    Which rows stay together never depends on their own targets: that would bias a score downwards.
    """
    rows = np.arange(len(training.matrix)) if training.weights is None else np.flatnonzero(training.weights)
    sets, firsts = number_hashes(training.hashes if len(rows) == len(training.matrix) else training.hashes[rows])
    if not _is_enough(len(rows) - len(firsts), training, rows):
        return None
    sizes = np.bincount(sets)
    by_chance = _count_by_chance(training, rows[firsts], sizes)
    is_rare = by_chance < _RARE * sizes
    n_extra = (sizes - 1)[is_rare].sum()
    if not n_extra or 2 * n_extra < _EXCESS * by_chance[is_rare].sum():
        return None
    is_copy, targets = (is_rare & (sizes > 1))[sets], training.target_hashes[rows]
    if agreement(sets[is_copy], targets[is_copy], targets) < _AGREEMENT:
        return None
    leaders = np.where(is_copy, firsts[sets], np.arange(len(rows)))
    is_leader = leaders == np.arange(len(rows))
    return (np.cumsum(is_leader) - 1)[leaders] if _matter(~is_leader, training, rows) else None


def has_counts(training: Dataset) -> bool:
    """Whether the sample weights are whole, and chance could explain that many rows of each kind."""
    rows = np.flatnonzero(training.row_weights)
    if training.sample_weights is None or ((weights := training.sample_weights[rows]) % 1).any():
        return False
    sets, firsts = number_hashes(training.hashes[rows])
    sizes = np.bincount(sets, weights / weights.max())
    return bool(sizes[_count_by_chance(training, rows[firsts], sizes) < _RARE * sizes].sum() < sizes.sum() / 2)


def _is_enough(n_extra: int, training: Dataset, rows: NDArray[np.int64]) -> bool:
    """Whether so many copies could `_matter`."""
    if not n_extra or n_extra >= _LEAST_SHARE * len(rows) or training.task.classes is None:
        return n_extra >= _LEAST_SHARE * len(rows)
    sizes = np.bincount(training.targets[rows].ravel())
    return bool(n_extra >= _LEAST_SHARE_OF_CLASS * sizes[sizes > 0].min())


def _matter(is_extra: NDArray[np.bool_], training: Dataset, rows: NDArray[np.int64]) -> bool:
    if is_extra.mean() >= _LEAST_SHARE or training.task.classes is None:
        return bool(is_extra.mean() >= _LEAST_SHARE)
    slots = training.targets[rows]
    extras, sizes = np.bincount(slots.ravel(), is_extra.repeat(slots.shape[1])), np.bincount(slots.ravel())
    return bool((extras > _LEAST_SHARE_OF_CLASS * sizes).any())


def _count_by_chance(training: Dataset, distinct: NDArray[np.int64], sizes: NDArray[Any]) -> NDArray[np.float64]:
    """How many rows like each of the `distinct` ones there would be if the table's two halves were independent.

    Whole halves allow for columns that go together, such as one-hot ones, where a product over all columns would not.
    """
    matrix, schema = training.matrix[distinct], training.schema
    sample = matrix[:: -(-len(distinct) // max(_SAMPLED_CELLS // matrix.shape[1], 256))]
    if isinstance(sample, np.ndarray):
        sample = np.sort(sample, axis=0)
        n_values = 1 + np.count_nonzero(sample[1:] > sample[:-1], axis=0)
    else:
        n_values = 1 + (np.bincount(sample.columns, minlength=matrix.shape[1]) > 0)
    detail = np.cumsum(np.log(n_values))
    is_first = np.arange(len(detail)) <= abs(detail - detail[-1] / 2).argmin()
    first, second = (_count_alike(hash_rows(matrix, schema, half), sizes) for half in (is_first, ~is_first))
    counts = first * second / sizes.sum()
    if n_values[finest := int(n_values.argmax())] >= _MANY_VALUES and schema.columns[finest].kind is not Kind.NOMINAL:
        counts *= _occupancy(matrix[:, finest])
    return counts


def _count_alike(hashes: Hashes, sizes: NDArray[Any]) -> NDArray[np.float64]:
    """For each, the rows with its hash."""
    numbers, _ = number_hashes(hashes)
    return np.bincount(numbers, sizes)[numbers].astype(np.float64)


def _occupancy(values: NDArray[Any]) -> float:
    """The share of the values that a column's digits allow, in its usual range, that some row has."""
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = np.diff(np.unique(values[np.isfinite(values)]).astype(np.float64))
        return float(np.nan_to_num(gaps.min() / np.median(gaps), nan=1.0)) if len(gaps) else 1.0
