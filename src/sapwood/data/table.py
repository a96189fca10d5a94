"""The table that Sapwood returns."""

from collections.abc import Mapping
from html import escape
from typing import Any
from unicodedata import combining, east_asian_width

import numpy as np

from sapwood.data.cells import Array
from sapwood.data.scalars import is_missing
from sapwood.data.source import open_table

_MOST_ROWS, _END_ROWS, _WIDEST_CELL = 40, 5, 40


class Table(dict[str, Any]):
    """Named columns of one length, each a NumPy array.

    It is a `dict` because pandas, Polars and Arrow all build a frame from one. As in a frame, `len` counts rows.

    >>> table = Table({"column": ["sky", "wind", None], "gain": [0.25, None, 0.5]})
    >>> table[table["gain"] > 0.1]
    column  gain
    sky     0.25
             0.5
    """

    def __init__(self, columns: Mapping[str, Any]) -> None:
        open_table(columns, "the table")  # checks the lengths
        super().__init__({name: _as_array(columns[name]) for name in columns})

    @property
    def columns(self) -> list[str]:
        return list(self.keys())

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.keys())

    def drop(self, *names: str) -> Table:
        """The table without these columns."""
        for name in names:
            self[name]  # raises if there is no such column
        return Table({name: self[name] for name in self if name not in names})

    def items(self) -> Any:
        """Each name with its column as a list, None where blank. Polars and Arrow read this, and so get nulls."""
        return {name: _as_list(self[name]) for name in self}.items()

    def __getitem__(self, key: Any) -> Any:
        """A column by its name; a table by a list of names, or by row numbers, a mask or a slice."""
        if isinstance(key, str):
            return super().__getitem__(key)
        if isinstance(key, list) and key and isinstance(key[0], str):
            return Table({name: self[name] for name in key})
        # scikit-learn asks for `table[rows, ...]`, which each column understands.
        return Table({name: np.atleast_1d(self[name][key]) for name in self})

    def __setitem__(self, name: str, column: Any) -> None:
        super().__setitem__(name, Table({**self, name: column})[name])

    def __missing__(self, name: str) -> Any:
        raise KeyError(f"The table has no column {name!r}. It has {self.columns}.")

    def __len__(self) -> int:
        return len(next(iter(self.values()), ()))

    def __bool__(self) -> bool:
        return bool(self.keys())  # or Polars would drop the names of a table with no rows

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and list(self.items()) == list(other.items())

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, ({name: self[name] for name in self},)

    def __repr__(self) -> str:
        columns = []
        for name, texts in zip(self, self._texts(), strict=True):
            width = max(map(_width, texts))
            pad = str.rjust if self[name].dtype.kind in "iuf" else str.ljust
            columns.append([pad(text, width + len(text) - _width(text)) for text in texts])
        return "\n".join(["  ".join(row).rstrip() for row in zip(*columns, strict=True)] + self._footer())

    def _repr_html_(self) -> str:
        rows = [
            "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in row) + "</tr>"
            for i, row in enumerate(zip(*self._texts(), strict=True))
            for tag in ["td" if i else "th"]
        ]
        # The classes stop a notebook from reading "$5 to $9" as a formula.
        return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(rows)}</table>{"".join(self._footer())}'

    def _texts(self) -> list[list[str]]:
        """Each column's name and cells as they are shown: only the ends of a long table."""
        if len(self) <= _MOST_ROWS:
            return [[_show(value) for value in (name, *values)] for name, values in self.items()]
        ends = self[np.r_[:_END_ROWS, -_END_ROWS:0]]._texts()
        return [[*texts[:-_END_ROWS], "…", *texts[-_END_ROWS:]] for texts in ends]

    def _footer(self) -> list[str]:
        return [f"{len(self):,} rows × {self.shape[1]} columns"] if len(self) > _MOST_ROWS else []


def _as_array(column: Any) -> Array:
    if isinstance(column, np.ndarray):
        return column
    values = [None if is_missing(value) else value for value in column]
    present = [value for value in values if value is not None]
    if present and all(isinstance(value, int | float | np.number | np.bool_) for value in present):
        if len(present) == len(values):
            return np.array(values)
        if not isinstance(present[0], bool | np.bool_):
            return np.array(values, dtype=float)
    return np.fromiter(values, object, len(values))


def _as_list(column: Array) -> list[Any]:
    column = column.astype(f"{column.dtype.kind}8[us]") if column.dtype.kind in "Mm" else column
    return [None if is_missing(value) else value for value in column.tolist()]


def _show_number(number: float) -> str:
    """Six digits, but never fewer than one decimal, until float64 runs out of them."""
    return f"{number:.1f}".removesuffix(".0") if 1e5 <= abs(number) < 1e15 else f"{number:.6g}"


def _show_list(items: list[Any]) -> str:
    shown = (_show_list(x) if isinstance(x, list) else f"{x:.4g}" if isinstance(x, float) else str(x) for x in items)
    return f"[{', '.join(shown)}]"


def _show(value: Any) -> str:
    if isinstance(value, list):
        value = _show_list(value)
    text = "" if value is None else _show_number(value) if isinstance(value, float) else str(value)
    # Line breaks and escape codes would break the layout, or command the terminal.
    text = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
    return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 1] + "…"


def _width(text: str) -> int:
    """How many cells of a terminal the text fills."""
    return sum(0 if combining(char) else 1 + (east_asian_width(char) in "WF") for char in text)
