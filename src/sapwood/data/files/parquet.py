"""Parquet is read by PyArrow.

Polars' own reader loses the order of categories, refuses decimals of over 38 digits, and panics at a time zone such as
+05:30 and at some damaged files.
"""

from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import polars as pl

from sapwood.data.files.batches import CELLS_A_BATCH, Batch, Origin, as_text, from_columns
from sapwood.data.files.headers import tidy_names
from sapwood.data.files.streams import damage


def open_parquet(path: str | Path, origin: Origin) -> Any:
    from pyarrow import OSFile, parquet

    with damage(origin, "Parquet file"):  # nanoseconds would not reach the years 1 and 9999
        return parquet.ParquetFile(OSFile(str(path)), coerce_int96_timestamp_unit="us")


def read_parquet(path: str, origin: Origin, first: int = 0, stop: int = 2**63) -> Iterator[Batch]:
    with open_parquet(path, origin) as file:
        names, facts = tidy_names(file.schema_arrow.names, origin), file.metadata
        origin.unit, origin.declared_text, origin.has_empty_text = "row", set(names), True
        edges = [0, *accumulate(facts.row_group(group).num_rows for group in range(facts.num_row_groups))]
        groups = [group for group in range(len(edges) - 1) if edges[group] < stop and edges[group + 1] > first]
        start = edges[groups[0]] if groups else 0
        origin.share_read = lambda: start / (facts.num_rows or 1)
        with damage(origin, "Parquet file"):
            step = max(4 * CELLS_A_BATCH // (len(names) or 1), 1)
            parts = file.iter_batches(step, groups) if groups and edges[-1] else [file.schema_arrow.empty_table()]
            for part in parts:
                columns = (_plain(name, array, origin) for name, array in zip(names, part.columns, strict=True))
                yield from_columns(names, columns, start + 1, origin).slice(max(first - start, 0), stop - start)
                if (start := start + len(part)) >= stop:
                    return


def _plain(name: str, array: Any, origin: Origin) -> pl.Series:
    """In a type that Polars has."""
    import pyarrow as pa

    kind = array.type
    if getattr(kind, "ordered", False) and isinstance(array, pa.Array) and "string" in str(kind.value_type):
        origin.ordered.add(name)
        origin.levels[name] = list(dict.fromkeys([*origin.levels.get(name, ()), *array.dictionary.to_pylist()]))
    if getattr(kind, "tz", None) or pa.types.is_decimal256(kind):
        array = array.cast(pa.float64() if pa.types.is_decimal256(kind) else pa.timestamp(kind.unit, "UTC"))
    if isinstance((values := pl.Series("", array)).dtype, pl.BaseExtension):  # a period of pandas is stored as a number
        values = values.ext.storage()
    if values.dtype.is_nested() or values.dtype == pl.Binary:
        return pl.Series("", map(as_text, values.to_list()), pl.String)
    return values.cast(pl.String) if values.dtype in (pl.Categorical, pl.Enum, pl.Null) else values
