"""Read a file as a fitted model reads it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import polars as pl

from sapwood.data.schema import Column, Holds, Kind
from sapwood.reading.batches import Batch, Origin
from sapwood.reading.columns import Converter, Spelling
from sapwood.reading.headers import find_columns, is_numbers, list_names, match_names
from sapwood.reading.options import ReadOptions

_HOLDS_OF_LABELS = {"b": Holds.BOOLEANS, "M": Holds.DATES, "m": Holds.DURATIONS} | dict.fromkeys("iuf", Holds.NUMBERS)


def name_of(path: str) -> str:
    return "standard input" if path == "-" else path


def describe_spellings(spellings: Mapping[str, Spelling], origin: Origin) -> dict[str, Any]:
    """What a model keeps in `source_`, to read later files as it read this one."""
    noted = {name: {"unit": each.unit, "convention": each.convention} for name, each in spellings.items()}
    columns = {name: facts for name, facts in noted.items() if any(facts.values())}
    return {"separator": origin.separator, "missing": list(origin.options.missing), "spellings": columns}


def recall(source: Any, key: str, kind: type) -> Any:
    """A part of `source_`, which a user may have set to anything; or an empty one."""
    value = source.get(key) if isinstance(source, dict) else None
    return value if isinstance(value, kind) else kind()


class ModelReader:
    """Gives each batch's columns under the model's names. `others` are columns that are wanted but not its inputs."""

    def __init__(self, model: Any, path: str, options: ReadOptions, others: Sequence[str] = ()) -> None:
        self._schema, self._outputs = model._model().schema, model._model().outputs
        self._source, self._others = getattr(model, "source_", None), others
        options = replace(options, missing=[*options.missing, *map(str, recall(self._source, "missing", list))])
        expected = [*self._schema.names, *others]
        levels = (level for column in self._schema.columns for level in column.levels if isinstance(level, str))
        letters = {letter for letter in set("".join([*expected, *levels])) if not letter.isascii()}
        self.origin = Origin(name_of(path), options, expected, letters)
        self._converter = Converter(self.origin, for_model=True)
        self._needed = list(compress(self._schema.columns, model._model().tested()))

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

    def inputs(self, batch: Batch, untested: bool = False) -> dict[str, Any]:
        """The columns that the model tests; with `untested`, also its others that the file has."""
        names, read = self._names_in(batch), self._needed
        if untested:
            read = [each for each in self._schema.columns if each.name in names and each.holds is not Holds.NOTHING]
        found = self._converter.convert(batch, {names[column.name]: self._spelling(column) for column in read})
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
        if self._outputs.classes:
            classes = self._outputs.classes[output]
            holds, levels = _HOLDS_OF_LABELS.get(classes.dtype.kind, Holds.TEXT), tuple(classes.tolist())
        column = Column(recall(self._source, "target", str) or name, Kind.NOMINAL, levels, holds)
        return self._converter.convert(batch, {name: self._spelling(column)})[name][0]

    def weights(self, batch: Batch, name: str, role: str) -> pl.Series:
        column = Column(recall(self._source, role, str) or name, Kind.CONTINUOUS)
        return self._converter.convert(batch, {name: self._spelling(column)})[name][0]

    def _spelling(self, column: Column) -> Spelling:
        if column.holds in (Holds.TEXT, Holds.MIXED):
            return Spelling(Holds.TEXT, levels=list(map(str, column.levels)))
        facts = recall(recall(self._source, "spellings", dict), column.name, dict)
        conventions = ["dmy", "mdy"]
        if column.holds is Holds.NUMBERS:  # a file with another separator comes from another program
            conventions = [".", ","] if recall(self._source, "separator", str) == (self.origin.separator or "") else []
        convention = facts.get("convention")
        return Spelling(column.holds, recall(facts, "unit", str), convention if convention in conventions else None)
