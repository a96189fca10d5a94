"""CSV and its relatives."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain

import polars as pl

from sapwood.reading.batches import Batch, Origin
from sapwood.reading.headers import HEAD_ROWS, Record, batch_records, take_header
from sapwood.reading.options import MOST_CELL_BYTES
from sapwood.reading.text import split_lines

_SAMPLE_CHARACTERS = 20_000
_WIDEST_PATTERN = 1000  # columns


class _Lines:
    """Feeds the parser a block's lines, and the next block's if a quoted cell runs on into it."""

    def __init__(self, blocks: Iterator[str]) -> None:
        self.blocks, self.waiting, self.count = blocks, deque[str](), 0

    def load(self, block: str) -> None:
        self.waiting.extend(split_lines([block]))

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        if not self.waiting:
            self.load(next(self.blocks))
        self.count += 1
        return self.waiting.popleft() + "\n"


def _sniff(block: str) -> str:
    sample = "\n".join(block[:_SAMPLE_CHARACTERS].split("\n")[:HEAD_ROWS]).replace("\0", "")
    present = [mark for mark in ",;\t|" if mark in sample]
    if len(present) < 2 and "|" not in present:
        return "".join(present) or ","  # there is nothing to choose, and the detector is slow to import
    from clevercsv import Detector

    dialect = Detector().detect(sample, delimiters=present)
    return (dialect and dialect.delimiter) or ","


def read_delimited(blocks: Iterator[str], origin: Origin) -> Iterator[Batch]:
    first = next(blocks, "\n")
    separator = origin.separator = origin.options.separator or _sniff(first)
    origin.points_are_decimal = False
    is_spaced = bool(re.search(f'{re.escape(separator)} +"', first))
    csv.field_size_limit(max(csv.field_size_limit(), MOST_CELL_BYTES))
    lines = _Lines(chain([first], blocks))
    parser = csv.reader(lines, delimiter=separator, skipinitialspace=is_spaced, strict=True)

    def records(to_the_end: bool) -> Iterator[Record]:
        while to_the_end or lines.waiting:
            place = lines.count + 1
            try:
                cells = next(parser, None)
            except csv.Error as error:
                if "limit" in str(error):
                    problem = f"a cell is over the limit of {MOST_CELL_BYTES:,} bytes, or its quote is never closed."
                else:
                    problem = "a quote is never closed, or text follows it. Double each quote inside a quoted cell."
                raise origin.error(place, problem) from None
            if cells is None:
                return
            yield place, cells

    names, head = take_header(records(to_the_end=True), origin)
    yield from batch_records(names, chain(head, records(to_the_end=False)), origin)
    for block in lines.blocks:
        if not is_spaced and (frame := _parse_regular(block, separator, len(names))) is not None:
            places = pl.int_range(lines.count + 1, lines.count + 1 + len(frame), eager=True).alias("")
            lines.count += len(frame)
            yield Batch({name: values.alias("") for name, values in zip(names, frame, strict=True)}, places, origin)
        else:
            lines.load(block)
            yield from batch_records(names, records(to_the_end=False), origin)


def _has_a_row_a_line(block: str, content: bytes, separator: str, width: int) -> bool:
    if '"' not in block:
        row = f"{separator * (width - 1)}\n".encode()
        skeleton = content.translate(None, bytes(set(range(256)) - set(row)))
        return skeleton == row * (len(skeleton) // width)
    mark = f"\\x{ord(separator):02x}"
    cell = f'(?:[^"\\n{mark}]*|"(?:[^"\\n]|"")*")'
    rows = f"^(?:(?:{cell}{mark}){{{width - 1}}}{cell}\\n)*$"
    return width <= _WIDEST_PATTERN and bool(pl.Series([block]).str.contains(rows, strict=False).item())


def _parse_regular(block: str, separator: str, width: int) -> pl.DataFrame | None:
    """Polars is many times faster, but forgives short rows and counts no lines. It gets only a row on every line."""
    content = block.encode()
    if width == 1 or not _has_a_row_a_line(block, content, separator, width):
        return None
    schema = {str(number): pl.String for number in range(width)}
    # Without a line before it, text that starts with "x^" would be taken for compressed data.
    frame = pl.read_csv(b"\n" + content, skip_lines=1, has_header=False, separator=separator, schema=schema)
    return frame.with_columns(pl.all().replace("", None)) if '"' in block else frame
