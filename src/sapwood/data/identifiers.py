"""Tell the columns that name rows, or the people behind them, from those that describe them."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.schema import Column, Kind, Schema

FEW_CATEGORIES = 12  # so few are never taken for names
FEWEST_SUBJECTS = 20
IDENTIFIER_NAME = re.compile(
    r"(^|[\W_])(?i:id|key|index|rownames?)$|[a-z]I[dD]$|^(?i:id)[\W_]|^Unnamed: 0$|^__index_level_\d+__$"
)
_PERSON_NAME = re.compile(
    r"(?i)(patient|subject|participant|person|customer|client|user|household|account)[\W_]?(id|no|nr|number)?|e-?mail"
)
_ROWS_A_NAME, _ALONE = 4, 0.9
_MOST_DISTINCT = 0.95  # of the rows
MOST_ROWS_A_SUBJECT = 20  # on average, unless the name tells of people. A product or a shop with more is a category
_FEWEST_PEOPLE, _ALIKE_PEOPLE, _ALIKE = 10, 0.5, 0.9
_MOSTLY, _MANY_IN_ORDER, _WIDEST_STEP = 0.65, 100, 10


def names_rows(column: Column) -> bool:
    """Whether a nominal column has so many categories that each has only a row or a few."""
    n_levels = len(column.levels)
    is_many = column.kind is Kind.NOMINAL and n_levels > FEW_CATEGORIES
    return is_many and sum(column.level_rows) < _ROWS_A_NAME * (len(column.level_rows) - column.level_rows.count(0))


def is_identifier(column: Column) -> bool:
    """Whether nearly every row has a category of its own, so that a test on it could tell nothing of a new row."""
    return names_rows(column) and column.unseen_rate > _ALONE


def columns_to_ignore(
    schema: Schema, is_unwanted: Callable[[Column], bool], more: tuple[int, ...] = ()
) -> tuple[int, ...]:
    """The places of the unwanted columns and some `more`, unless they are all that there is."""
    indices = () if schema.numeric else tuple(i for i, column in enumerate(schema.columns) if is_unwanted(column))
    return indices + more if len(indices + more) < len(schema.columns) else ()


def is_subject_name(name: str) -> bool:
    return bool(IDENTIFIER_NAME.search(name) or _PERSON_NAME.fullmatch(name))


def is_counter(numbers: NDArray[np.float64]) -> bool:
    """Whether distinct whole numbers count rows: mostly by ones, or many by small steps in order."""
    steps = np.diff(numbers)
    is_in_order = len(numbers) >= _MANY_IN_ORDER and ((steps > 0).all() or (steps < 0).all())
    return bool(
        (is_in_order and abs(steps).mean() <= _WIDEST_STEP) or np.mean(np.diff(np.sort(numbers)) == 1) >= _MOSTLY
    )


def named_counters(schema: Schema, matrix: Any) -> tuple[int, ...]:
    """The places of the columns with a name such as `id` that count the rows."""
    if not (schema.named and isinstance(matrix, np.ndarray) and len(matrix) >= FEWEST_SUBJECTS):
        return ()
    named = (i for i, each in enumerate(schema.columns) if each.kind is Kind.CONTINUOUS)
    columns = {i: matrix[:, i] for i in named if IDENTIFIER_NAME.search(schema.names[i])}
    whole = {i: each for i, each in columns.items() if (each == np.trunc(each)).all() and np.isfinite(each).all()}
    return tuple(i for i, each in whole.items() if len(np.unique(each)) == len(each) and is_counter(each))


def _equal_pairs(values: NDArray[Any]) -> float:
    counts = np.unique(values, return_counts=True)[1].astype(np.float64)
    return float(counts @ (counts - 1))


def agreement(sets: NDArray[Any], targets: NDArray[Any], among: NDArray[Any]) -> float:
    """1 if the rows of each set share their target, and 0 if they differ as much as any two of `among` do.

    Floats differ by their squared distance, and anything else by 0 or 1.
    """
    order, is_float = np.argsort(sets, kind="stable"), targets.dtype.kind == "f"
    is_pair = sets[order[1:]] == sets[order[:-1]]
    by_chance = 2 * among.var() if is_float else 1 - _equal_pairs(among) / max(len(among) * (len(among) - 1.0), 1)
    if not (by_chance and is_pair.any()):
        return 0.0
    # Rows may be sorted by their target, so each is compared with its set's first, and not with its neighbour.
    firsts = np.maximum.accumulate(np.where(np.append(True, ~is_pair), np.arange(len(sets)), 0))
    own, first = targets[order][1:][is_pair], targets[order[firsts]][1:][is_pair]
    return 1 - float(np.mean((own - first) ** 2 if is_float else own != first) / by_chance)


def has_one_target_each(name: str, values: NDArray[Any], targets: NDArray[Any]) -> bool:
    """Whether many values each have several rows, which share their target; or for people, much of it.

    NaN is no value. The targets are floats in a regression.
    """
    is_known = values == values
    values, targets = values[is_known], targets[is_known]
    n_values, is_people = len(np.unique(values)), bool(_PERSON_NAME.fullmatch(name))
    fewest = _FEWEST_PEOPLE if is_people else max(FEWEST_SUBJECTS, len(values) / MOST_ROWS_A_SUBJECT)
    if not fewest <= n_values <= _MOST_DISTINCT * len(values):
        return False
    if targets.dtype.kind == "f":  # by rank, so that no outlier decides
        ranks = np.unique(targets, return_inverse=True)[1]
        targets = ranks.astype(np.float64) if is_people else ranks
    return agreement(values, targets, targets) >= (_ALIKE_PEOPLE if is_people else _ALIKE)
