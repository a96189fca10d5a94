"""Parquet."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from sapwood.reading.batches import CELLS_A_BATCH, Batch, Origin, as_text
from sapwood.reading.headers import tidy_names
from sapwood.reading.streams import damage


def open_parquet(path: str | Path, origin: Origin) -> tuple[pl.LazyFrame, list[str], int]:
    """The table, its columns' names and its number of rows."""
    with damage(origin, "Parquet file"):
        table = pl.scan_parquet(path, glob=False, hive_partitioning=False, credential_provider=None)
        return table, table.collect_schema().names(), table.select(pl.len()).collect().item()


def read_parquet(path: str, origin: Origin, first: int = 0, stop: int = 2**63) -> Iterator[Batch]:
    origin.unit = "row"
    table, names, n_rows = open_parquet(path, origin)
    names = tidy_names(names, origin)
    step = max(4 * CELLS_A_BATCH // (len(names) or 1), 1)
    origin.declared_text, origin.has_empty_text = set(names), True
    start, stop = first, min(stop, n_rows)
    origin.share_read = lambda: start / (n_rows or 1)
    for start in range(first, stop or 1, step):
        with damage(origin, "Parquet file"):
            frame = table.slice(start, min(step, stop - start)).collect()
        places = pl.int_range(start + 1, start + 1 + len(frame), eager=True).alias("")
        yield Batch({name: _plain(values.alias("")) for name, values in zip(names, frame, strict=True)}, places, origin)


def _plain(values: pl.Series) -> pl.Series:
    if isinstance(values.dtype, pl.BaseExtension):  # such as a period of pandas, which is stored as its number
        values = values.ext.storage()
    if values.dtype.is_nested() or values.dtype == pl.Binary:
        return pl.Series("", map(as_text, values.to_list()), pl.String)
    return values.cast(pl.String) if values.dtype in (pl.Categorical, pl.Null) else values
