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
_SUBJECT_NAME = re.compile(
    r"(?i)(patient|subject|participant|person|customer|client|user|household|account)[\W_]?(id|no|nr|number)?|e-?mail"
)
_ROWS_A_NAME, _ALONE = 4, 0.9
_MOST_DISTINCT = 0.95  # of the rows


def names_rows(column: Column) -> bool:
    """Whether a nominal column has so many categories that each has only a row or a few."""
    n_levels = len(column.levels)
    is_many = column.kind is Kind.NOMINAL and n_levels > FEW_CATEGORIES
    return is_many and sum(column.level_rows) < _ROWS_A_NAME * (len(column.level_rows) - column.level_rows.count(0))


def is_identifier(column: Column) -> bool:
    """Whether nearly every row has a category of its own, so that a test on it could tell nothing of a new row."""
    return names_rows(column) and column.unseen_rate > _ALONE


def columns_to_ignore(schema: Schema, is_unwanted: Callable[[Column], bool]) -> tuple[int, ...]:
    """The places of the unwanted columns, unless they are all that there is."""
    places = () if schema.numeric else tuple(i for i, column in enumerate(schema.columns) if is_unwanted(column))
    return places if len(places) < len(schema.columns) else ()


def is_subject_name(name: str) -> bool:
    return bool(IDENTIFIER_NAME.search(name) or _SUBJECT_NAME.fullmatch(name))


def _equal_pairs(values: NDArray[Any]) -> float:
    counts = np.unique(values, return_counts=True)[1].astype(np.float64)
    return float(counts @ (counts - 1))


def agreement(sets: NDArray[Any], targets: NDArray[Any], among: NDArray[Any]) -> float:
    """1 if the rows of each set share their target, and 0 if they differ as often as any two of `among` do."""
    order = np.argsort(sets, kind="stable")
    is_pair = sets[order[1:]] == sets[order[:-1]]
    by_chance = 1 - _equal_pairs(among) / max(len(among) * (len(among) - 1.0), 1)
    if not (by_chance and is_pair.any()):
        return 0.0
    # Rows may be sorted by their target, so each is compared with its set's first, and not with its neighbour.
    firsts = np.maximum.accumulate(np.where(np.append(True, ~is_pair), np.arange(len(sets)), 0))
    return 1 - float(np.mean((targets[order] != targets[order[firsts]])[1:][is_pair])) / by_chance


def has_one_target_each(values: NDArray[Any], targets: NDArray[Any]) -> bool:
    """Whether many values each have several rows, which share their target. NaN is no value."""
    is_known = values == values
    values, targets = values[is_known], targets[is_known]
    n_values = len(np.unique(values))
    return FEWEST_SUBJECTS <= n_values <= _MOST_DISTINCT * len(values) and agreement(values, targets, targets) >= 0.9
