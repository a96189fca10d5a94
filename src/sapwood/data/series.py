"""Read one column, whichever library holds it."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from sapwood.data.cells import Array, Cells, OrderedArray, from_array, from_distinct, from_objects, positions
from sapwood.data.schema import Holds
from sapwood.runtime.threads import count_threads, map_in_order

_ROWS_FOR_THREADS = 2**16

_GLANCE = 256  # objects, which as a rule show whether a column holds text


def read_column(column: Any, label: str) -> Cells:
    """Read a 1-D array, a sequence or a series."""
    if isinstance(column, OrderedArray) and {*column.tolist()} <= {None, *column.levels}:
        codes = {level: code for code, level in enumerate(column.levels)}
        index = np.fromiter((codes.get(value, -1) for value in column.tolist()), np.intp, len(column))
        return replace(from_distinct(column.levels, index, label), categorical=True, ordered=True)
    if isinstance(column, np.ndarray):
        return from_array(column, label)
    if isinstance(column, Sequence):
        return from_objects(column, label)
    # These give a library only if the user has imported it.
    pandas, arrow = nw.dependencies.get_pandas(), nw.dependencies.get_pyarrow()
    if pandas and isinstance(column, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray):
        if isinstance(column.dtype, pandas.StringDtype):
            index, values = getattr(column, "array", column).factorize()
            return from_distinct(values.tolist(), index, label)
        if column.dtype == object and (found := _factorize_text(np.ascontiguousarray(column), pandas)):
            return from_distinct(*found, label)
        if isinstance(column.dtype, np.dtype | pandas.SparseDtype):
            return from_array(np.asarray(column), label)
        column = arrow.array(column) if isinstance(column.dtype, pandas.ArrowDtype) else pandas.Series(column)
    if arrow and isinstance(column, arrow.Array):
        column = arrow.chunked_array([column])
    series = nw.from_native(column, series_only=True, pass_through=True)
    return _from_series(series, label) if isinstance(series, nw.Series) else from_array(np.asarray(column), label)


def _factorize_text(objects: Array, pandas: Any) -> tuple[list[Any], Array] | None:
    """Return the distinct texts, and each row's position among them or -1; or None if there are other objects.

    Rows with the same text are mostly the very same object, and addresses are quicker to hash than text.
    """
    if pandas.api.types.infer_dtype(objects[:_GLANCE]) not in ("string", "empty", "mixed"):
        return None
    same, addresses = pandas.factorize(np.frombuffer(objects, np.intp), size_hint=_GLANCE)
    rows = np.empty(len(addresses), np.intp)
    rows[same] = np.arange(len(objects))
    if pandas.api.types.infer_dtype(distinct := objects[rows]) != "string":
        return None
    index, values = pandas.factorize(distinct)
    return values.tolist(), index[same]


def _from_series(series: nw.Series[Any], label: str) -> Cells:
    dtype = series.dtype
    if isinstance(dtype, nw.String | nw.Categorical | nw.Enum):
        values, index, ordered = _factorize(series)
        cells = from_distinct(values, np.asarray(index, dtype=np.intp), label)
        return replace(cells, categorical=dtype != nw.String, ordered=ordered)
    numeric = dtype.is_float() or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128))
    if not numeric and not isinstance(dtype, nw.Boolean | nw.Date | nw.Datetime | nw.Duration):
        return from_objects(series.to_list(), label)
    index = None
    # NumPy has no null, and integers must not pass through floats to get one.
    if not dtype.is_float() and series.null_count():
        index, series = positions(~series.is_null().to_numpy()), series.drop_nulls()
    cells = from_array(series.to_numpy(), label, index)
    zoned = cells.holds is Holds.DATES and getattr(dtype, "time_zone", None)  # `to_numpy` gave UTC
    return replace(cells, holds=Holds.ZONED_DATES) if zoned else cells


def _factorize(series: nw.Series[Any]) -> tuple[list[Any], Any, bool]:
    """The distinct or declared values, each row's position among them (-1 if null), and whether they are ordered.

    Narwhals does not expose codes, so this asks each library for its own.
    """
    native, dtype = series.to_native(), series.dtype
    if series.implementation.is_polars():
        if dtype != nw.Enum:
            text = native if dtype == nw.String else native.cast(str)
            native = text.cast(nw.dependencies.get_polars().Enum(text.unique().drop_nulls()))
        index = native.to_physical().to_numpy()  # nulls become NaN, and then -1
        return native.dtype.categories.to_list(), np.fmax(index, np.int8(-1)), dtype == nw.Enum
    if series.implementation.is_pyarrow():
        coded = native.dictionary_encode().combine_chunks()
        return coded.dictionary.to_pylist(), coded.indices.cast("int64").fill_null(-1), coded.type.ordered
    if dtype == nw.String:
        index, values = native.array.factorize()
        return values.tolist(), index, False
    return native.dtype.categories.tolist(), native.array.codes, bool(native.dtype.ordered)


def read_columns(columns: Iterable[tuple[Any, str]], n_rows: int, n_jobs: int | None) -> closing[Generator[Cells]]:
    """Read some columns, each with its label. Long ones are read on threads, since their libraries release the GIL."""
    n_threads = count_threads(n_jobs) if n_rows >= _ROWS_FOR_THREADS else 0
    return closing(map_in_order(lambda pair: read_column(*pair), columns, n_threads * (n_threads > 1)))
