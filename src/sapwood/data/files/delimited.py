"""CSV and its relatives."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain

import polars as pl

from sapwood.data.files.batches import Batch, Origin, from_columns
from sapwood.data.files.headers import HEAD_ROWS, Record, batch_records, match_names, take_header
from sapwood.data.files.options import MOST_CELL_BYTES
from sapwood.data.files.text import split_lines

_SAMPLE_CHARACTERS, _TITLE_LINES = 20_000, 5
_WORD = re.compile(r""""[^"]*"|'[^']*'(?!\S)|\S+""")
_WIDEST_PATTERN = 1000  # columns


class _Lines:
    """Feeds the parser a block's lines, and the next block's if a quoted cell runs on into it."""

    def __init__(self, blocks: Iterator[str]) -> None:
        self.blocks, self.waiting, self.count = blocks, deque[str](), 0

    def load(self, block: str) -> None:
        self.waiting.extend(split_lines([block]))

    def __iter__(self) -> _Lines:
        return self

    def __next__(self) -> str:
        if not self.waiting:
            self.load(next(self.blocks))
        self.count += 1
        return self.waiting.popleft() + "\n"


def _sniff(lines: list[str], origin: Origin) -> str:
    """A space stands for any run of white space."""
    sample, body = "\n".join(lines[:HEAD_ROWS])[:_SAMPLE_CHARACTERS], lines[min(len(lines) // 2, _TITLE_LINES) :]
    if (likely := origin.likely_separator) and all(likely in line for line in lines[:HEAD_ROWS]):
        return likely
    present = [mark for mark in dict.fromkeys(",;\t|" + likely.strip()) if mark in sample]
    separator = "".join(present)
    if len(present) > 1 or "|" in present:  # otherwise there is nothing to choose, and the detector is slow to import
        from clevercsv import Detector

        separator = getattr(Detector().detect(sample.replace("\0", ""), delimiters=present), "delimiter", "")
    if not separator or (separator == "\t" and len({line.count("\t") for line in body}) > 1):
        widths = {len(_WORD.findall(line)) for line in body}
        is_one_column = match_names(origin.expected, [line.strip() for line in lines[:HEAD_ROWS]]) or not (
            origin.expected or (" " in lines[0].strip().expandtabs() and (max(widths) > 2 or re.search(r"\d", sample)))
        )
        if len(widths) == 1 and max(widths) > 1 and not is_one_column:
            return " "
    return separator or ","


def _find_quote(block: str, separator: str) -> str:
    """It is the apostrophe if no cell starts with a double quote, and cells that start with one end with one."""
    start, end = f"(?m)(?:^|{re.escape(separator)}) *", f"(?= *(?:{re.escape(separator)}|$))"
    n_closed = len(re.findall(rf"{start}'(?:[^'\\\n]|\\.|'')*'{end}", block))
    return "'" if n_closed > 0.9 * len(re.findall(start + "'", block)) and not re.search(start + '"', block) else '"'


def read_delimited(blocks: Iterator[str], origin: Origin) -> Iterator[Batch]:
    first = next(blocks, "\n")
    separator = origin.options.separator or _sniff([line for line in first.split("\n") if line.strip()] or [""], origin)
    origin.separator, origin.points_are_decimal, blocks = separator, False, chain([first], blocks)
    if separator == " ":
        blocks = (
            pl.Series([each]).str.replace_all(r"[ \t]+", " ").str.replace_all(r"(?m)^ | $", "")[0] for each in blocks
        )
    quote = origin.quote = _find_quote(first, separator)
    is_irregular = quote == "'" or (separator != " " and bool(re.search(f'{re.escape(separator)} +"', first)))
    csv.field_size_limit(max(csv.field_size_limit(), MOST_CELL_BYTES))
    lines, escape = _Lines(blocks), "\\" if quote == "'" and "\\'" in first else None
    parser = csv.reader(
        lines, delimiter=separator, quotechar=quote, escapechar=escape, skipinitialspace=is_irregular, strict=True
    )

    def records(to_the_end: bool) -> Iterator[Record]:
        while to_the_end or lines.waiting:
            index = lines.count + 1
            try:
                cells = next(parser, None)
            except csv.Error as error:
                if "limit" in str(error):
                    problem = f"a cell is over the limit of {MOST_CELL_BYTES:,} bytes, or its quote is never closed."
                else:
                    problem = "a quote is never closed, or text follows it. Double each quote inside a quoted cell."
                raise origin.error(index, problem) from None
            if cells is None:
                return
            yield index, cells

    names, head = take_header(records(to_the_end=True), origin)
    yield from batch_records(names, chain(head, records(to_the_end=False)), origin)
    for block in lines.blocks:
        if not is_irregular and (frame := _parse_regular(block, separator, len(names))) is not None:
            lines.count += len(frame)
            yield from_columns(names, frame, lines.count - len(frame) + 1, origin)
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
