"""Encode a few rows cell by cell. Reading them by column would take far longer than predicting them."""

from collections.abc import Callable, Iterable, Sequence
from math import nan
from typing import Any

import numpy as np

from sapwood.data.cells import EXACT_INTEGERS, Array
from sapwood.data.schema import Column, Holds, Schema

FEW_ROWS = 12  # about where reading by column catches up
_NUMBERS = {float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_}
_TEXT, _NUMERIC = Holds.TEXT, (Holds.NUMBERS, Holds.BOOLEANS)  # an enum is slow to look up


def _encode_cell(column: Column, value: Any) -> float | None:
    """Encode a known text, a plain number or a blank. Return None for whatever might need a check or a warning."""
    kind = type(value)
    if kind is str:
        return None if column.holds is not _TEXT else column.codes.get(value) if column.levels else nan
    if kind not in _NUMBERS:
        return nan if value is None or kind.__name__ == "NAType" else None
    if value != value:
        return nan
    if column.holds not in _NUMERIC or not -EXACT_INTEGERS < value < EXACT_INTEGERS:
        return None
    return column.codes.get(value) if column.is_categorical else value


def encode_few_rows(
    rows: Iterable[Sequence[Any]], order: list[int | None] | None, schema: Schema, encode_column: Callable[[int], Array]
) -> Array:
    """Encode rows whose cells are in the schema's `order`. A column with any other cell goes to `encode_column`."""
    ordered = ([None if i is None else row[i] for i in order] for row in rows) if order else rows
    cells = [list(map(_encode_cell, schema.columns, row, strict=True)) for row in ordered]
    matrix = np.array(cells, np.float64)
    for index in sorted({index for row in cells if None in row for index, cell in enumerate(row) if cell is None}):
        matrix[:, index] = encode_column(index)
    return matrix
