"""Rows of any format in one form, with where they came from."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from sapwood.data.files.options import MOST_CELL_BYTES, ReadOptions

CELLS_A_BATCH = 2**20


def nothing_read() -> float:
    return 0.0


@dataclass
class Origin:
    """A file that is being read. Its reader fills in what it finds out."""

    name: str
    options: ReadOptions
    expected: Collection[str] = ()  # names that the header should have
    layouts: Sequence[list[str]] = ()  # the columns that a model expects of a file with no header, by its width
    likely_separator: str = ""
    unit: str = "line"  # in which a user would look for a row
    separator: str | None = None
    quote: str = '"'
    points_are_decimal: bool = True  # as in a format that has numbers of its own
    has_empty_text: bool = False  # whether the format tells it from a missing value
    declared_text: set[str] = field(default_factory=set)  # columns that the format itself says are not numbers
    labels: dict[str, dict[Any, str]] = field(default_factory=dict)  # by column, the words that its codes stand for
    levels: dict[str, list[str]] = field(default_factory=dict)  # by column, the categories that the format declares
    ordered: set[str] = field(default_factory=set)  # columns whose declared categories have an order
    roles: dict[str, str] = field(default_factory=dict)  # by column, "weight" or "ignored", where the file says so
    faults: dict[str, ValueError] = field(default_factory=dict)  # by column, what to raise if it is needed
    notes: list[str] = field(default_factory=list)
    n_skipped: int = 0  # lines that come before these rows, where only a chunk of the file is read
    share_read: Callable[[], float] = nothing_read

    def for_file(self, path: Path) -> Origin:
        """One of several files that are read alike, of which nothing is found out yet."""
        return Origin(str(path), self.options, self.expected)

    def error(self, index: int, problem: str) -> ValueError:
        return ValueError(f"{self.name}, {self.unit} {index + self.n_skipped}: {problem}")


@dataclass(frozen=True)
class Cells:
    """A column as the file has it."""

    name: str
    values: pl.Series
    positions: pl.Series
    origin: Origin

    def error(self, where: pl.Series, problem: str) -> ValueError:
        """Point to the first row that `where` marks."""
        rows = where.fill_null(False).arg_true()
        value = self.values[rows[0]]
        shown = "nothing" if value is None else repr(str(value)[:60])
        others = f" ({len(rows):,} rows are affected.)" if len(rows) > 1 else ""
        return self.origin.error(self.positions[rows[0]], f"column {self.name!r} has {shown}, {problem}{others}")


@dataclass(frozen=True)
class Batch:
    """Columns are kept in a dict of nameless series, since Polars takes some names, such as "*", for patterns."""

    columns: dict[str, pl.Series]
    positions: pl.Series
    origin: Origin
    matrix: Any = None  # the inputs, if they are sparse

    def __len__(self) -> int:
        return len(self.positions)

    def cells(self, name: str) -> Cells:
        return Cells(name, self.columns[name], self.positions, self.origin)

    def filter(self, kept: pl.Series) -> Batch:
        columns = {name: values.filter(kept) for name, values in self.columns.items()}
        return replace(self, columns=columns, positions=self.positions.filter(kept), matrix=self._rows(kept.to_numpy()))

    def _rows(self, rows: Any) -> Any:
        return None if self.matrix is None else self.matrix[rows]

    def parts(self, n_rows: int) -> Iterator[Batch]:
        """At least one, of at most so many rows."""
        for start in range(0, len(self) or 1, n_rows):
            yield self.slice(start, start + n_rows)

    def slice(self, start: int, stop: int) -> Batch:
        columns = {name: values[start:stop] for name, values in self.columns.items()}
        return replace(
            self, columns=columns, positions=self.positions[start:stop], matrix=self._rows(slice(start, stop))
        )

    def empty_rows(self) -> pl.Series:
        empty = pl.repeat(True, len(self), eager=True)
        for values in self.columns.values():
            empty &= ~values.str.contains(r"\S").fill_null(False) if values.dtype == pl.String else values.is_null()
            if not empty.any():
                break
        return empty

    def without_empty_rows(self) -> Batch:
        return self.filter(~empty) if (empty := self.empty_rows()).any() else self

    def check_sizes(self) -> None:
        for name, values in self.columns.items():
            if values.dtype == pl.String and (long := values.str.len_bytes() > MOST_CELL_BYTES).any():
                raise self.cells(name).error(long, f"which is over the limit of {MOST_CELL_BYTES:,} bytes a cell.")


def as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def from_rows(names: Sequence[str], rows: Sequence[Sequence[Any]], indices: Sequence[int], origin: Origin) -> Batch:
    """From rows of text or None, each with a cell for every name."""
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    series = (pl.Series("", cells, pl.String).replace("", None) for cells in columns)
    return Batch(dict(zip(names, series, strict=True)), pl.Series("", indices, pl.Int64), origin)


def from_columns(names: Sequence[str], columns: Iterable[pl.Series], first: int, origin: Origin) -> Batch:
    """From columns whose rows follow one another, starting at the place `first`."""
    named = {name: values.alias("") for name, values in zip(names, columns, strict=True)}
    indices = pl.int_range(first, first + max(map(len, named.values()), default=0), eager=True)
    return Batch(named, indices.alias(""), origin)


def join_batches(batches: Sequence[Batch]) -> Batch:
    """A column that a batch lacks is missing there."""

    def part(batch: Batch, name: str) -> pl.Series:
        if name in batch.columns:
            return batch.columns[name]
        return pl.repeat(None, len(batch), dtype=pl.String, eager=True)

    names = dict.fromkeys(name for batch in batches for name in batch.columns)
    columns = {name: pl.concat([part(batch, name).alias("") for batch in batches]) for name in names}
    return Batch(columns, pl.concat([batch.positions for batch in batches]), batches[0].origin, batches[0].matrix)
