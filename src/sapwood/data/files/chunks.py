"""Many files, or large ones, as chunks that can be read apart."""

from collections.abc import Iterator
from dataclasses import replace
from glob import glob
from itertools import islice
from os.path import commonpath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl

from sapwood.data.files.batches import Batch, Origin, join_batches
from sapwood.data.files.formats import open_batches, read_whole
from sapwood.data.files.parquet import open_parquet, read_parquet

CHUNK_BYTES, CHUNK_CELLS = 2**25, 2**22  # of a text file, and of a Parquet file
_TEXT = ".csv", ".tsv"
_PARQUET = ".parquet", ".pq"
_PACKED = ".gz", ".bz2", ".xz", ".zst", ".zip"
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"


class Chunk(NamedTuple):
    """A whole file; or some rows of a Parquet file; or some bytes of a text file, which need its head before them."""

    path: Path
    start: int = 0
    stop: int | None = None
    head: bytes | None = None
    n_skipped: int = 0  # lines between the head and the start
    keys: tuple[tuple[str, str], ...] = ()  # the columns that its folders stand for, each with its value


def _is_data(name: str) -> bool:
    """Writers keep their marks, logs and unfinished work under such names. A key may start with anything."""
    return not name.startswith((".", "_")) or "=" in name


def _tables_in(folder: Path) -> Iterator[Path]:
    for path in folder.rglob("*"):
        unpacked = path.with_suffix("") if path.suffix.lower() in _PACKED else path
        if unpacked.suffix.lower() in (*_PARQUET, *_TEXT) and all(map(_is_data, path.relative_to(folder).parts)):
            yield path


def list_files(pattern: str) -> list[Path]:
    """A file, or whatever matches. A folder stands for the Parquet and CSV files in and below it."""
    if (path := Path(pattern).expanduser()).is_file():
        return [path.absolute()]
    named = [path]
    if not path.is_dir():
        named = [each for each in map(Path, glob(str(path), recursive=True)) if _is_data(each.name)]
    found = {file.absolute() for each in named for file in (_tables_in(each) if each.is_dir() else [each])}
    if not (files := sorted(each for each in found if each.is_file() and each.stat().st_size)):
        raise ValueError(
            f"There is no Parquet or CSV file at {pattern}. Name a file, a folder, or a pattern in quotes."
        )
    return files


def with_keys(chunks: list[Chunk]) -> list[Chunk]:
    """A folder such as `year=2024`, below the one that holds them all, is a column that its files leave out."""
    root = commonpath([chunk.path.parent for chunk in chunks])

    def keys(path: Path) -> tuple[tuple[str, str], ...]:
        parts = (name.partition("=") for name in path.parent.relative_to(root).parts)
        return tuple((unquote(name), unquote(value)) for name, sign, value in parts if name and sign)

    return [chunk._replace(keys=keys(chunk.path)) for chunk in chunks]


def _cut_text(path: Path, origin: Origin) -> Iterator[Chunk]:
    """At the ends of lines that are outside quotes. No chunk if the file cannot be cut."""
    with open_batches(str(path), origin) as batches:
        indices = next(batches).positions
    if indices.is_empty():
        return
    with path.open("rb") as file:
        head, n_skipped = b"".join(islice(file, indices[0] - 1)), 0
        if b"\0" in head:  # an encoding in which a line feed is not one byte
            return
        while block := file.read(CHUNK_BYTES) + file.readline():
            start = file.tell() - len(block)
            n_quotes, n_lines = block.count(b'"'), block.count(b"\n")
            while n_quotes % 2 and (line := file.readline()):
                n_quotes, n_lines = n_quotes + line.count(b'"'), n_lines + 1
            yield Chunk(path, start, file.tell(), head, n_skipped)
            n_skipped += n_lines


def cut_file(path: Path, origin: Origin) -> list[Chunk]:
    if path.suffix.lower() in _TEXT and path.stat().st_size > CHUNK_BYTES:
        return list(_cut_text(path, origin)) or [Chunk(path)]
    if path.suffix.lower() not in _PARQUET:
        return [Chunk(path)]
    with open_parquet(path, origin) as file:
        n_rows, step = file.metadata.num_rows, CHUNK_CELLS // (file.metadata.num_columns or 1) + 1
    return [Chunk(path, start, start + step) for start in range(0, n_rows or 1, step)]


def read_chunk(chunk: Chunk, origin: Origin) -> Batch:
    """Every row that is not empty."""
    origin.expected = [name for name in origin.expected if name not in dict(chunk.keys)]
    batch = _read_rows(chunk, origin)
    keys = {
        name: pl.repeat(None if value == _NO_KEY else value, len(batch), dtype=pl.String, eager=True).alias("")
        for name, value in chunk.keys
        if name not in batch.columns
    }
    return replace(batch, columns=batch.columns | keys)


def _read_rows(chunk: Chunk, origin: Origin) -> Batch:
    if chunk.stop is None:
        return read_whole(str(chunk.path), origin)
    if chunk.head is None:
        return join_batches(list(read_parquet(str(chunk.path), origin, chunk.start, chunk.stop))).without_empty_rows()
    origin.n_skipped = chunk.n_skipped
    with chunk.path.open("rb") as file, TemporaryDirectory() as folder:
        file.seek(chunk.start)
        copy = Path(folder, chunk.path.name)
        copy.write_bytes(chunk.head + file.read(chunk.stop - chunk.start))
        return read_whole(str(copy), origin)
