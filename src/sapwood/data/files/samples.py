"""One batch that stands for many files, which may spell a column's name or store its values in different ways."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from sapwood.data.files.batches import Batch, Origin, join_batches, nothing_read
from sapwood.data.files.chunks import Chunk, read_chunk
from sapwood.data.files.headers import match_names


def sample_chunk(chunk: Chunk, origin: Origin, n_cells: int) -> tuple[Batch, int]:
    """Rows with about so many cells in all, and how many rows the chunk has."""
    batch = read_chunk(chunk, origin.for_file(chunk.path))
    batch.origin.share_read = nothing_read  # the reader's own holds its file, which cannot be sent
    chance = n_cells / (len(batch) * len(batch.columns) or 1)
    return batch.filter(pl.Series(np.random.default_rng(0).random(len(batch)) < chance)), len(batch)


def _common_type(columns: list[pl.Series]) -> Any:
    """A file in which a column is blank has no say. Where the others disagree, it is read from its text."""
    telling = [each.clear().alias("x").to_frame() for each in columns if each.count()] or [columns[0].to_frame()]
    types = {each.dtypes[0] for each in telling}
    if len(types) == 1 or all(each.is_numeric() for each in types):
        return pl.concat(telling, how="vertical_relaxed").dtypes[0]
    return pl.String


def join_samples(batches: list[Batch]) -> Batch:
    """Columns take their names in the first file."""
    tables = []
    for batch in batches:
        first_names = {own: first for first, own in match_names(list(batches[0].columns), batch.columns).items()}
        tables.append({first_names.get(name, name): values for name, values in batch.columns.items()})
    blanks = [pl.repeat(None, len(batch), eager=True) for batch in batches]
    declared = set[str]()
    for name in dict.fromkeys(name for table in tables for name in table):
        columns = [table.get(name, blank) for table, blank in zip(tables, blanks, strict=True)]
        dtype = _common_type(columns)
        for table, batch, values, blank in zip(tables, batches, columns, blanks, strict=True):
            table[name] = (values if values.count() else blank).cast(dtype)
            if values.dtype == pl.String and values.count() and name in batch.origin.declared_text:
                declared.add(name)
    batches[0].origin.declared_text = declared
    return join_batches([replace(batch, columns=table) for batch, table in zip(batches, tables, strict=True)])
