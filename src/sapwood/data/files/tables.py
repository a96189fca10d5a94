"""`read_table`."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from sapwood.data.cells import EXACT_INTEGERS, Array, OrderedArray
from sapwood.data.files.batches import Origin
from sapwood.data.files.columns import Converter, holds_of
from sapwood.data.files.fitted import HasModel, ModelReader, name_of
from sapwood.data.files.formats import read_whole
from sapwood.data.files.learning import learn_spellings
from sapwood.data.files.libsvm import LABEL, SparseTable
from sapwood.data.files.options import ReadOptions
from sapwood.data.schema import Holds
from sapwood.data.table import Table
from sapwood.runtime.warning import warn


def read_table(
    path: str | os.PathLike[str],
    *,
    model: HasModel | None = None,
    text: Sequence[str] = (),
    missing: Sequence[str] = (),
    keep_missing: Sequence[str] = (),
    decimal: str | None = None,
    date_order: str | None = None,
    last_year: int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: bool = True,
) -> Table:
    """Read a file as the command line does: CSV, Parquet, Excel, JSON Lines, ARFF, LIBSVM, SPSS, Stata or SAS.

    Parameters
    ----------
    path : str or path
        One local file. "-" is standard input.
    model : fitted tree or forest, default=None
        Read only the columns that it takes, each as it was fitted, whatever the other rows look like.
    text : list of str, default=()
        Columns to keep as text, whatever they look like, with each spelling a category of its own.
    missing : list of str, default=()
        More words or codes that mean no value, besides an empty cell, "NA", "?" and the like.
    keep_missing : list of str, default=()
        Those of the usual words that are categories here, such as "NA" for North America.
    decimal : {".", ","}, default=None
        The decimal mark, where the file leaves it open, as in 1,234.
    date_order : {"dmy", "mdy", "ymd"}, default=None
        Whether the day, the month or the year is first, where the file leaves it open, as in 01/02/2024.
    last_year : int, default=None
        The latest year that two digits can stand for, where the other dates leave it open.
    separator, encoding : str, default=None
        Detected by default. The separator " " is any run of white space.
    sheet : str, default=None
        By default a workbook's first sheet that has a table.
    header : bool, default=True
        If False, every row is data, and the columns are column_1, column_2, ...

    Returns
    -------
    Table
        From LIBSVM, its `drop("label")` is a SciPy sparse matrix; with `model`, that matrix is the result.

    Raises
    ------
    ValueError
        For a damaged or ambiguous file, or a stray word among numbers or dates, with its line and column.
    """
    path = os.fspath(path)
    options = ReadOptions(
        separator, encoding, decimal, date_order, sheet, header, missing, text, keep_missing, last_year
    )
    if not (model is None or isinstance(model, HasModel)):
        raise TypeError(f"model must be a fitted Sapwood tree or forest, not a {type(model).__name__}.")
    reader = None if model is None else ModelReader(model, path, options)
    batch = read_whole(path, reader.origin if reader else Origin(name_of(path), options))
    converter = reader.converter if reader else Converter(batch.origin, for_model=False)
    if reader:
        columns = reader.inputs(batch, untested=True)
    else:
        columns = {
            name: each for name, (each, _) in converter.convert(batch, learn_spellings(batch, batch.columns)).items()
        }
    for note in converter.notes.values():
        warn(note)
    if batch.matrix is not None:
        return columns if reader else SparseTable(_as_array(columns[LABEL]), batch.matrix)
    return Table({name: _as_array(values) for name, values in columns.items()})


def _as_array(values: pl.Series | list[Any]) -> Array:
    if isinstance(values, pl.Series):
        if isinstance(values.dtype, pl.Enum):
            return OrderedArray.of(values.to_list(), values.dtype.categories.to_list())
        would_round = values.dtype.is_integer() and values.has_nulls() and (values.abs() >= EXACT_INTEGERS).any()
        if not would_round and holds_of(values.dtype) is not Holds.ZONED_DATES:
            return values.to_numpy(writable=True)
    return np.fromiter(values, object, len(values))
