"""Decide which columns a model learns from, and say how each was read and used."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import polars as pl

from sapwood.data.schema import Holds
from sapwood.reading.batches import Origin
from sapwood.reading.columns import Spelling

_IDENTIFIER_NAME = re.compile(
    r"(^|[\W_])(?i:id|key|index|rownames?)$|[a-z]I[dD]$|^(?i:id)[\W_]|^Unnamed: 0$|^__index_level_\d+__$"
)
_FEWEST_ROWS_TO_TELL, _DISTINCT_SHARE = 10, 0.95
_CONVENTIONS = {",": "decimal comma", "dmy": "day first", "mdy": "month first"}


def assign_roles(
    columns: Mapping[str, pl.Series], given: dict[str, str], used: Collection[str], origin: Origin
) -> dict[str, str]:
    """Each column's role, beside those that are `given`. Identifiers stay if they are `used`, or all that there is."""
    inputs = [name for name, values in columns.items() if name not in given and values.count()]
    roles = dict.fromkeys(columns, "left out: empty") | dict.fromkeys(inputs, "input") | given
    identifiers = [name for name in inputs if name not in used and _is_identifier(name, columns)]
    if len(identifiers) < len(inputs):
        for name in identifiers:
            roles[name] = "left out: identifier"
            origin.notes.append(f"Left out {name!r}, which looks like an identifier; --use keeps it.")
    return roles


def describe_columns(
    names: Iterable[str], columns: Mapping[str, pl.Series], spellings: Mapping[str, Spelling], roles: Mapping[str, str]
) -> list[dict[str, Any]]:
    """`names` are all that the file has, with those that were dropped."""

    def describe(name: str) -> dict[str, Any]:
        if name not in columns:
            return {"read_as": "", "missing": None, "role": "left out: --drop"}
        values = columns[name]
        return {"read_as": _word_spelling(values, spellings[name]), "missing": values.null_count(), "role": roles[name]}

    return [{"name": name} | describe(name) for name in names]


def _is_identifier(name: str, columns: Mapping[str, pl.Series]) -> bool:
    """Text with a value for nearly every row; or whole numbers that differ, and count the rows or are named so."""
    is_index = name == "column_1" and "column_2" not in columns  # pandas and R write theirs first, with no name
    values, is_named = columns[name], is_index or bool(_IDENTIFIER_NAME.search(name))
    n_present = values.count()
    if n_present < (3 if is_named else _FEWEST_ROWS_TO_TELL):
        return False
    if values.dtype == pl.String:
        return values.drop_nulls().n_unique() >= _DISTINCT_SHARE * n_present
    if not values.dtype.is_integer():
        return False
    if is_named:
        return values.drop_nulls().n_unique() == n_present
    return values[0] in (0, 1) and n_present == len(values) and (values.diff() == 1).all()


def _word_spelling(values: pl.Series, spelling: Spelling) -> str:
    if spelling.holds is Holds.TEXT:
        n_levels = values.drop_nulls().n_unique()
        return f"text, {n_levels:,} {'category' if n_levels == 1 else 'categories'}" if n_levels else "empty"
    kind = {Holds.DATES: "dates", Holds.BOOLEANS: "true or false"}.get(spelling.holds, str(spelling.holds))
    convention = None if values.dtype.is_integer() else _CONVENTIONS.get(spelling.convention or "")
    return ", ".join(filter(None, [kind, spelling.unit and f"in {spelling.unit}", convention]))
