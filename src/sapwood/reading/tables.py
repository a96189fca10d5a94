"""`read_table`."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from sapwood.data.cells import EXACT_INTEGERS, Array
from sapwood.data.schema import Holds
from sapwood.data.table import Table
from sapwood.reading.batches import Origin
from sapwood.reading.columns import Converter, holds_of
from sapwood.reading.fitted import ModelReader, name_of
from sapwood.reading.formats import read_whole
from sapwood.reading.learning import learn_spellings
from sapwood.reading.options import ReadOptions


def read_table(
    path: str | os.PathLike[str],
    *,
    model: Any = None,
    text: Sequence[str] = (),
    missing: Sequence[str] = (),
    decimal: str | None = None,
    date_order: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: bool = True,
) -> Table:
    """Read a CSV, TSV, Parquet, Excel, JSON Lines or ARFF file, compressed or not, as the command line does.

    Parameters
    ----------
    path : str or path
        One local file. "-" is standard input.
    model : fitted tree or forest, default=None
        Read only the columns that it takes, each as it was fitted, whatever the other rows look like.
    text : list of str, default=()
        Columns to keep as text, whatever they look like.
    missing : list of str, default=()
        More words that mean no value, besides an empty cell, "NA", "?" and the like.
    decimal : {".", ","}, default=None
        The decimal mark, where the file leaves it open, as in 1,234.
    date_order : {"dmy", "mdy"}, default=None
        Whether the day or the month is first, where the file leaves it open, as in 01/02/2024.
    separator, encoding : str, default=None
        Detected by default.
    sheet : str, default=None
        By default a workbook's first sheet that has a table.
    header : bool, default=True
        If False, every row is data, and the columns are column_1, column_2, ...

    Returns
    -------
    Table

    Raises
    ------
    ValueError
        For a damaged or ambiguous file, or a stray word among numbers or dates, with its line and column.
    """
    path = os.fspath(path)
    options = ReadOptions(separator, encoding, decimal, date_order, sheet, header, missing, text)
    if model is not None:
        if not hasattr(model, "_model"):
            raise TypeError(f"model must be a fitted Sapwood tree or forest, not a {type(model).__name__}.")
        reader = ModelReader(model, path, options)
        columns = reader.inputs(read_whole(path, reader.origin), untested=True)
    else:
        batch = read_whole(path, Origin(name_of(path), options))
        found = Converter(batch.origin, for_model=False).convert(batch, learn_spellings(batch, batch.columns))
        columns = {name: values for name, (values, _) in found.items()}
    return Table({name: _as_array(values) for name, values in columns.items()})


def _as_array(values: pl.Series | list[Any]) -> Array:
    if isinstance(values, pl.Series):
        would_round = values.dtype.is_integer() and values.has_nulls() and (values.abs() >= EXACT_INTEGERS).any()
        if not would_round and holds_of(values.dtype) is not Holds.ZONED_DATES:
            return values.to_numpy(writable=True)
    return np.fromiter(values, object, len(values))
