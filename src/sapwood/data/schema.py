"""What a model remembers about the columns it was fitted on."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

_UNTOLD_RATE = 0.25  # of unseen categories, for a model that did not count its categories' rows


class Kind(StrEnum):
    """How a column is split."""

    CONTINUOUS = "continuous"
    BOOLEAN = "boolean"
    DATE = "date"
    ORDINAL = "ordinal"
    NOMINAL = "nominal"


class Holds(StrEnum):
    """What a column's values were before they were encoded, in the words that errors use."""

    NUMBERS = "numbers"
    BOOLEANS = "booleans"
    TEXT = "text"
    DATES = "dates without a time zone"  # microseconds since 1970
    ZONED_DATES = "dates with a time zone"  # the same, in UTC
    DURATIONS = "durations"  # seconds
    TIMES = "times of day"  # seconds since midnight
    MIXED = "values of several types"
    NOTHING = "only missing values"

    @property
    def numeric(self) -> bool:
        """Whether the values are their own encoding."""
        return self in (Holds.NUMBERS, Holds.BOOLEANS, Holds.NOTHING)

    def accepts(self, other: Holds) -> bool:
        """Whether `other` values mean something in a column of these."""
        return other in (self, Holds.NOTHING) or self is Holds.MIXED or (self.numeric and other.numeric)


def spelling_of(value: Any) -> Any:
    """What a value's other spellings share: no case, outer spaces, leading zeros or digits past float32's."""
    if isinstance(value, str):
        text = unicodedata.normalize("NFKC", value).strip().casefold().removesuffix(".0")
        return text.lstrip("0") if text.isdecimal() else text
    return f"{value:.6g}" if isinstance(value, float) else value


@dataclass(frozen=True)
class Column:
    """One column. In a nominal or ordinal column, code `i` means `levels[i]`.

    Categories may be private, so a model forgets the levels of a column that it never tests.
    """

    name: str
    kind: Kind
    levels: tuple[Any, ...] = ()
    holds: Holds = Holds.NUMBERS
    whole_days: bool = False  # a date column with no time of day in any training row
    level_rows: tuple[int, ...] = field(default=(), compare=False, repr=False)  # in training, if that is known
    years: tuple[int, int] | None = field(default=None, compare=False, repr=False)  # its dates' first and last

    @cached_property
    def is_categorical(self) -> bool:
        return self.kind in (Kind.NOMINAL, Kind.ORDINAL)

    @property
    def is_forgotten(self) -> bool:
        return self.is_categorical and not self.levels

    def forgotten(self) -> Column:
        return replace(self, levels=(), level_rows=()) if self.levels else self

    @cached_property
    def codes(self) -> dict[Any, int]:
        """The code of each level."""
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def by_spelling(self) -> dict[Any, Any]:
        return {spelling_of(level): level for level in self.levels}

    @cached_property
    def unseen_rate(self) -> float:
        """The chance that a new row brings a new category: the share of rows that were alone in theirs (Good, 1953)."""
        rows = self.level_rows
        return (rows.count(1) + 1) / (sum(rows) + 1) if rows else _UNTOLD_RATE


@dataclass(frozen=True)
class Schema:
    """The columns in order. Unless `named`, they are called feature_0, feature_1, ... and matched by position."""

    columns: tuple[Column, ...]
    named: bool

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def numeric(self) -> bool:
        """Whether an array of numbers is already encoded."""
        return all(column.holds.numeric and not column.is_categorical for column in self.columns)

    @cached_property
    def is_nominal(self) -> NDArray[np.bool_]:
        """Mark the columns whose categories have no order."""
        return np.array([column.kind is Kind.NOMINAL for column in self.columns])

    @cached_property
    def n_levels(self) -> NDArray[np.int32]:
        """Count the values of each nominal or boolean column, and give 0 for the others."""
        counts = np.array([2 if column.kind is Kind.BOOLEAN else 0 for column in self.columns], np.int32)
        counts[self.is_nominal] = [len(self.columns[index].levels) for index in np.flatnonzero(self.is_nominal)]
        return counts

    @cached_property
    def plain_row(self) -> tuple[int, int] | None:
        """Return the shape of one row as an array that needs no encoding and no names, if there can be one."""
        return (1, len(self.columns)) if self.numeric and not self.named else None

    def position_of(self, column: Any) -> int:
        """Return the position of a column that is given by its name or its position."""
        if isinstance(column, str) and column in self.names:
            return self.names.index(column)
        if isinstance(column, int | np.integer) and -len(self.names) <= column < len(self.names):
            return int(column) % len(self.names)
        raise ValueError(f"column must be the name or position of one of {self.names[:20]}. Got {column!r}.")

    def forgetting(self, indices: Iterable[int]) -> Schema:
        """The schema without the levels of these columns."""
        chosen = set(indices)
        columns = (column.forgotten() if index in chosen else column for index, column in enumerate(self.columns))
        return replace(self, columns=tuple(columns)) if chosen else self

    def united(self, other: Schema) -> Schema | None:
        """The schema with the levels that either remembers; None if they differ in more than that."""
        if other is self or other == self:
            return self
        if (self.named, len(self.columns)) != (other.named, len(other.columns)):
            return None
        pairs = list(zip(self.columns, other.columns, strict=True))
        if not all(one in (two, two.forgotten()) or one.forgotten() == two for one, two in pairs):
            return None
        return replace(self, columns=tuple(one if one.levels else two for one, two in pairs))
