"""Write rows as CSV, TSV or JSON Lines."""

from collections.abc import Mapping
from typing import IO

import polars as pl

_FORMULA = r"^[\s\x00-\x1f]*[-=+@＝＋－＠]|^[\t\r]"
_HARMLESS = r"(?i)^ *(?:[-+]|[-+][$€£]?[0-9.,][0-9., ]*(?:e[-+]?[0-9]+)?[%€]?|-inf) *$"
# A spreadsheet that is set to another separator starts a new cell there.
_FORMULA_WITHIN = r"([;\t])([=@]|[-+][^;\t]*[(|!])"


def _defused(text: pl.Series) -> pl.Series:
    """An apostrophe before whatever a spreadsheet would take for a formula."""
    if not text.str.contains(f"{_FORMULA}|{_FORMULA_WITHIN}").any():
        return text
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    return ("'" + text).zip_with(is_formula, text).str.replace_all(_FORMULA_WITHIN, "${1}'${2}")


class RowWriter:
    """Writes batches of rows under one header; with no separator, as JSON Lines."""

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
            "spreadsheet runs them as formulas. To keep them as they are, pass --verbatim, or write JSON Lines "
            "(--json, or --out FILE.jsonl), which needs no guard."
        ]
