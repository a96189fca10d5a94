"""A table that is never shortened."""

from itertools import islice
from typing import Any

from sapwood.data.table import Table
from sapwood.explain.text.numerals import word_alike
from sapwood.explain.text.wording import word_outputs, word_value

_LONG = 90


class WholeTable(Table):
    """A table that prints every row and every character, since part of a rule is a different rule."""

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return WholeTable(found) if isinstance(found, Table) else found

    def __reduce__(self) -> tuple[Any, ...]:
        return WholeTable, super().__reduce__()[1]

    def drop(self, *names: str) -> WholeTable:
        return WholeTable(super().drop(*names))

    def __repr__(self) -> str:
        """Long text comes last, with no padding, so that one long rule does not stretch every line."""
        texts = dict(zip(self, self._texts(), strict=True))
        long = [name for name in texts if max(map(len, texts[name])) > _LONG]
        if not long:
            return super().__repr__()
        short = repr(self.drop(*long)).splitlines() if len(long) < len(texts) else [""] * (len(self) + 1)
        width, rests = max(map(len, short)), zip(*(texts[name] for name in long), strict=True)
        return "\n".join("  ".join([start.ljust(width), *rest]) for start, rest in zip(short, rests, strict=True))

    def _texts(self) -> list[list[str]]:
        return [[word_value(name), *_show(values)] for name, values in self.items()]

    def _footer(self) -> list[str]:
        return []


def _show(values: list[Any]) -> list[str]:
    """A column's cells. Its numbers, or those of each of several outputs, share their decimals."""
    if values and all(isinstance(value, list) for value in values):
        if len({*map(len, values)}) > 1 or not values[0]:  # a figure for each branch
            cells = iter(_show([each for value in values for each in value]))
            return [word_outputs(islice(cells, len(value))) if value else "" for value in values]
        outputs = (_show(list(output)) for output in zip(*values, strict=True))
        return list(map(word_outputs, zip(*outputs, strict=True)))
    numbers = iter(word_alike([value for value in values if isinstance(value, float)]))

    def show(value: Any) -> str:
        if isinstance(value, float):
            return next(numbers)
        return "" if value is None or value == "" else word_value(value)

    return list(map(show, values))
