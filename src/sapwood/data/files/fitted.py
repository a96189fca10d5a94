"""Read a file as a fitted model reads it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sapwood.data.files.batches import Batch, Cells, Origin
from sapwood.data.files.columns import Converted, Converter, Spelling
from sapwood.data.files.dates import Years
from sapwood.data.files.headers import find_columns, is_numbers, list_names, match_names
from sapwood.data.files.libsvm import fit_to_width
from sapwood.data.files.options import ReadOptions
from sapwood.data.recall import recall
from sapwood.data.schema import Column, Holds, Kind, Schema

_SAMPLE_CELLS = 20_000
_HOLDS_OF_LABELS = {"b": Holds.BOOLEANS, "M": Holds.DATES, "m": Holds.DURATIONS} | dict.fromkeys("iuf", Holds.NUMBERS)


def name_of(path: str) -> str:
    return "standard input" if path == "-" else path


def _describe(cells: Cells, values: pl.Series, spelling: Spelling) -> dict[str, Any]:
    """How to read a column again, and what an export needs to know of its cells."""
    text = cells.values if cells.values.dtype == pl.String else values.clear(len(values)).cast(pl.String)
    words = text.filter(values.is_null()).unique().drop_nulls().str.strip_chars().unique().sort()
    facts = {
        "unit": spelling.unit,
        "convention": spelling.convention,
        "year_first": spelling.years.are_first,
        "scales": spelling.scales,
        "missing_words": [word for word in words if word],
    }
    if spelling.holds is Holds.TEXT:
        return facts | {
            "has_labels": cells.name in cells.origin.labels,
            "has_odd_text": text.str.contains("[^ -~]").any(),
        }
    some = text.filter(values.is_not_null()).gather_every(len(text) // _SAMPLE_CELLS + 1).drop_nulls().str.strip_chars()
    return facts | {"is_written_out": spelling.convention == "," or some.cast(pl.Float64, strict=False).has_nulls()}


def describe_spellings(found: Mapping[str, Converted], batch: Batch) -> dict[str, Any]:
    """What a model keeps in `source_`, to read later files as it read this one."""
    origin, options = batch.origin, batch.origin.options
    columns = {name: _describe(batch.cells(name), *each) for name, each in found.items()}
    return {
        "separator": origin.separator,
        "given_separator": options.separator,
        "width": None if options.header else len(batch.columns),
        "has_single_quotes": origin.quote == "'",
        "missing_words": options.missing_words(),
        "is_sparse": batch.matrix is not None,
        "missing": list(options.missing),
        "keep_missing": list(options.keep_missing),
        "spellings": {name: facts for name, facts in columns.items() if any(facts.values())},
    }


class Fitted(Protocol):
    """This is what reading a table needs of a `FittedModel`."""

    @property
    def schema(self) -> Schema: ...

    @property
    def classes(self) -> list[NDArray[Any]] | None: ...

    def tested(self) -> NDArray[np.bool_]: ...


@runtime_checkable
class HasModel(Protocol):
    """Every Sapwood estimator is one."""

    def __sapwood_model__(self) -> Fitted: ...


class ModelReader:
    """Gives each batch's columns under the model's names. `others` are columns that are wanted but not its inputs."""

    def __init__(self, model: HasModel, path: str, options: ReadOptions, others: Sequence[str] = ()) -> None:
        fitted = model.__sapwood_model__()
        self._schema, self._classes = fitted.schema, fitted.classes
        self._source, self._others = (source := getattr(model, "source_", {})), others
        words = {
            key: [*getattr(options, key), *map(str, recall(source, key, list))] for key in ("missing", "keep_missing")
        }
        names, inputs = [f"column_{index + 1}" for index in range(recall(source, "width", int))], self._schema.names
        layouts = [names, [name for name in names if name != source.get("target")], inputs] if names else []
        options = replace(options, header=options.header and not names, **words)  # type: ignore[arg-type]
        self.origin = Origin(
            name_of(path), options, [*inputs, *others], layouts, recall(source, "given_separator", str)
        )
        self.converter = Converter(self.origin, for_model=True)
        self._needed = list(compress(self._schema.columns, fitted.tested()))

    @property
    def notes(self) -> list[str]:
        return [*self.origin.notes, *self.converter.notes.values()]

    def _names_in(self, batch: Batch) -> dict[str, str]:
        """The file's name for each column that the model tests, and for the others that it has."""
        needed = [column.name for column in self._needed]
        by_name = self._schema.named and self.origin.options.header
        found = match_names(self._schema.names, batch.columns)
        if by_name or (found and found.keys() >= set(needed)):
            return found | dict(zip(needed, find_columns(needed, batch), strict=True))
        names, width = list(batch.columns), len(self._schema.columns)
        if len(names) != width:
            others = match_names(self._others, names).values()
            names = [name for name in names if name not in others]
        if len(names) != width:
            raise ValueError(
                f"Without column names the model takes its {width} columns in order, but {self.origin.name} has "
                f"{len(names)}: {list_names(names)}. Keep only those, or name them {list_names(needed, 3)}."
            )
        if is_numbers(names) and names != list(map(str, range(width))):
            raise ValueError(f"{self.origin.name} starts with numbers, not names. If they are data, pass --no-header.")
        return dict(zip(self._schema.names, names, strict=True))

    def inputs(self, batch: Batch, untested: bool = False) -> Any:
        """The columns that the model tests; with `untested`, also its others that the file has."""
        if batch.matrix is not None:
            return fit_to_width(batch, len(self._schema.columns), recall(self._source, "is_sparse", bool))
        names, read = self._names_in(batch), self._needed
        if untested:
            read = [each for each in self._schema.columns if each.name in names and each.holds is not Holds.NOTHING]
        found = self.converter.convert(batch, {names[column.name]: self._spelling(column) for column in read})
        blank = pl.repeat(None, len(batch), dtype=pl.Float64, eager=True)
        is_whole = not (self._schema.named and read)  # places matter, and a table needs a column
        columns: dict[str, Any] = {name: blank for name in self._schema.names if is_whole or name in names}
        for column in read:
            values = columns[column.name] = found[names[column.name]][0]
            if column.holds is Holds.MIXED:
                levels = {str(level): level for level in column.levels}
                columns[column.name] = [levels.get(text) for text in values]
        return columns

    def target(self, batch: Batch, name: str, output: int) -> pl.Series:
        """The file's column `name`, as the model's classes or numbers."""
        holds, levels = Holds.NUMBERS, ()
        if self._classes:
            classes = self._classes[output]
            holds, levels = _HOLDS_OF_LABELS.get(classes.dtype.kind, Holds.TEXT), tuple(classes.tolist())
        column = Column(recall(self._source, "target", str) or name, Kind.NOMINAL, levels, holds)
        return self.converter.convert(batch, {name: self._spelling(column)})[name][0]

    def weights(self, batch: Batch, name: str, role: str) -> pl.Series:
        column = Column(recall(self._source, role, str) or name, Kind.CONTINUOUS)
        return self.converter.convert(batch, {name: self._spelling(column)})[name][0]

    def _spelling(self, column: Column) -> Spelling:
        if column.holds in (Holds.TEXT, Holds.MIXED):
            return Spelling(Holds.TEXT, levels=pl.Series(list(map(str, column.levels)), dtype=pl.String))
        facts = recall(recall(self._source, "spellings", dict), column.name, dict)
        conventions = ["dmy", "mdy"]
        if column.holds is Holds.NUMBERS:  # a file with another separator comes from another program
            conventions = [".", ","] if recall(self._source, "separator", str) == (self.origin.separator or "") else []
        convention = facts.get("convention")
        convention = convention if convention in conventions else None
        years = Years(column.years, recall(facts, "year_first", bool) or (False if convention else None))
        return Spelling(
            column.holds, recall(facts, "unit", str), convention, scales=recall(facts, "scales", bool), years=years
        )
