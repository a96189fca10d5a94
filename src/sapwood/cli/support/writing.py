"""Write rows as CSV, TSV, JSON Lines, Parquet or a workbook."""

from collections.abc import Mapping
from datetime import date, datetime, time
from itertools import chain
from math import inf
from typing import IO, Any

import polars as pl

_FORMULA = r"^[\s\x00-\x1f]*[-=+@＝＋－＠]|^[\t\r]"
_HARMLESS = r"(?i)^ *(?:[-+]|[-+][$€£]?[0-9.,][0-9., ]*(?:e[-+]?[0-9]+)?[%€]?|-inf) *$"
# A spreadsheet that is set to another separator starts a new cell there.
_FORMULA_WITHIN = r"([;\t])([=@]|[-+][^;\t]*[(|!])"
_DATE_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss"}


def _defused(text: pl.Series) -> pl.Series:
    """An apostrophe before whatever a spreadsheet would take for a formula."""
    if not text.str.contains(f"{_FORMULA}|{_FORMULA_WITHIN}").any():
        return text
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    return ("'" + text).zip_with(is_formula, text).str.replace_all(_FORMULA_WITHIN, "${1}'${2}")


class Writer:
    """Writes batches of rows that have the same columns."""

    def write(self, columns: Mapping[str, pl.Series]) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """End a format that has an end."""

    def notes(self) -> list[str]:
        return []


class ParquetWriter(Writer):
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._writer = file, list[Any]()

    def write(self, columns: Mapping[str, pl.Series]) -> None:
        from pyarrow import parquet, table

        rows = table({name: values.to_arrow() for name, values in columns.items()})
        self._writer = self._writer or [parquet.ParquetWriter(self._file, rows.schema)]
        self._writer[0].write_table(rows.cast(self._writer[0].schema))

    def close(self) -> None:
        for writer in self._writer:
            writer.close()


class WorkbookWriter(Writer):
    """Every text is written as a string, which no spreadsheet runs."""

    def __init__(self, file: IO[bytes], scratch: str) -> None:
        from xlsxwriter import Workbook

        self._book = Workbook(file, {"constant_memory": True, "tmpdir": scratch, "remove_timezone": True})
        self._sheet, self._n_rows = self._book.add_worksheet("predictions"), 0
        self._formats = {kind: self._book.add_format({"num_format": code}) for kind, code in _DATE_FORMATS.items()}

    def write(self, columns: Mapping[str, pl.Series]) -> None:
        rows = zip(*(values.to_list() for values in columns.values()), strict=True)
        for row in chain([] if self._n_rows else [list(columns)], rows):
            for index, value in enumerate(row):
                if value is not None and self._write_cell(index, value):
                    raise ValueError(
                        "A sheet holds at most 1,048,576 rows, 16,384 columns and 32,767 characters a cell, and row "
                        f"{self._n_rows + 1:,} passes that. Write .csv or .parquet."
                    )
            self._n_rows += 1

    def _write_cell(self, index: int, value: Any) -> int:
        """Return 0, unless the cell is past a limit. A value that a sheet would change is written as text."""
        at = self._n_rows, index
        if isinstance(value, bool):
            return self._sheet.write_boolean(*at, value)
        if isinstance(value, float | int) and abs(value) < (inf if isinstance(value, float) else 10**15):
            return self._sheet.write_number(*at, value)
        if type(value) in self._formats and getattr(value, "year", 1901) > 1900:
            return self._sheet.write_datetime(*at, value, self._formats[type(value)])
        if str(value).startswith("<r>"):  # the library would take this for markup of its own
            return self._sheet.write_rich_string(*at, "<", "r", value[2:])
        return self._sheet.write_string(*at, str(value))

    def close(self) -> None:
        self._book.close()


class RowWriter(Writer):
    """With no separator, it writes JSON Lines."""

    def __init__(self, file: IO[bytes], separator: str | None, guards: bool) -> None:
        self._file, self._separator, self._guards, self._has_header = file, separator, guards, False
        self._n_changed, self._example = 0, ""

    def write(self, columns: Mapping[str, pl.Series]) -> None:
        if self._separator is None:
            self._file.write(pl.DataFrame(dict(columns)).write_ndjson().encode())
        else:
            header = [] if self._has_header else [{name: pl.Series([name]) for name in columns}]
            for part in *header, columns:
                frame = pl.DataFrame({str(i): self._as_cells(*each) for i, each in enumerate(part.items())})
                self._file.write(frame.write_csv(include_header=False, separator=self._separator).encode())
        self._has_header = True
        self._file.flush()

    def _as_cells(self, name: str, values: pl.Series) -> pl.Series:
        if values.dtype == pl.Duration:
            return values.dt.to_string()
        if not (self._guards and values.dtype in (pl.String, pl.Enum, pl.Categorical)):
            return values
        text = values.cast(pl.String)
        cells = _defused(text)
        if cells is not text and len(changed := text.filter(cells != text)):
            self._n_changed += len(changed)
            self._example = self._example or f"{changed[0]!r:.60} in column {name!r:.60}"
        return cells

    def notes(self) -> list[str]:
        """What the guard against formulas changed, if anything."""
        if not self._n_changed:
            return []
        return [
            f"An apostrophe was added to {self._n_changed:,} of the values, such as {self._example}, so that no "
            "spreadsheet runs them as formulas. To keep them as they are, pass --verbatim, or write .xlsx, .parquet "
            "or JSON Lines (--json, or --out FILE.jsonl), which need no guard."
        ]
