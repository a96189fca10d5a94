"""What nodes test and what models answer, as plain numbers and text."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.cells import EXACT_INTEGERS
from sapwood.data.schema import Column, Holds

DATES = Holds.DATES, Holds.ZONED_DATES
SPANS = Holds.DURATIONS, Holds.TIMES


class KeyType(Enum):
    """The one type in which a target with typed columns can match a column's categories."""

    FLOAT, INTEGER, TEXT = range(3)


@dataclass(frozen=True)
class Value:
    """What a node tests: a column's number or, if it has levels, the code of its level. It may be missing."""

    index: int
    column: Column

    @cached_property
    def keys(self) -> list[Any]:
        """The levels as a column is read: dates as microseconds since 1970, and durations and times as seconds."""
        if self.column.holds is Holds.MIXED and not all(isinstance(x, str | int | float) for x in self.column.levels):
            raise ValueError(
                f"Column {self.column.name!r} mixes dates or times with other values, which no export can tell apart. "
                "Convert it to text, and fit again."
            )
        return [plain(level) for level in self.column.levels]

    def key_type(self, target: str) -> KeyType:
        if self.column.holds is Holds.TEXT:
            return KeyType.TEXT
        if self.column.holds is not Holds.MIXED:
            if all(isinstance(key, int) and abs(key) < 2**63 for key in self.keys):
                return KeyType.INTEGER if any(abs(key) >= EXACT_INTEGERS for key in self.keys) else KeyType.FLOAT
            if all(float(key) == key for key in self.keys):
                return KeyType.FLOAT
        raise ValueError(
            f"{target} has no one type for the categories of column {self.column.name!r}, such as "
            f"{self.keys[0]!r} and {self.keys[-1]!r}. Convert it to text and fit again, or use export_python."
        )


def plain(item: Any) -> Any:
    """A level or a class as text, a boolean or a number."""
    if isinstance(item, datetime):
        return (item - datetime(1970, 1, 1)) // timedelta(microseconds=1)
    if isinstance(item, timedelta):
        return item // timedelta(microseconds=1) / 1e6
    return item.item() if isinstance(item, np.generic) else item


def labels_of(classes: NDArray[Any]) -> list[Any]:
    """The classes of one output as objects of the standard library."""
    if classes.dtype.kind in "Mm":
        coarse = classes.astype(f"{classes.dtype.kind}8[us]")
        if (coarse != classes).any():
            raise ValueError("The classes have fractions of a microsecond, which no export holds. Round them.")
        return coarse.tolist()
    return [label.item() if isinstance(label, np.generic) else label for label in classes.tolist()]


def unused_prefix(prefix: str, names: list[str]) -> str:
    """`prefix`, lengthened until no column's name starts with it in any letter case."""
    while any(name.lower().startswith(prefix) for name in names):
        prefix += "_"
    return prefix
