"""Weka's ARFF. Its values are parted by commas or white space, and a row may be sparse or have a weight."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

from sapwood.data.files.batches import Batch, Origin
from sapwood.data.files.headers import batch_records, tidy_names
from sapwood.data.files.text import split_lines

WEIGHT = "instance_weight"
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[{}'"]|[^\s,{}%'"][^\s,{}%]*""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_JAVA_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*|%")
_DIRECTIVES = {"y": "%Y", "yy": "%y", "M": "%m", "MMM": "%b", "MMMM": "%B", "E": "%a", "EEEE": "%A", "a": "%p"}
_DIRECTIVES |= {"d": "%d", "D": "%j", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "Z": "%z", "X": "%z"}


def _unquoted(token: str) -> str:
    if token in "'\"":
        raise ValueError("A quote is never closed.")
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1]) if token[0] in "'\"" else token


def _date(layout: str, cell: str) -> str:
    """From Java's pattern to ISO 8601. A year of two digits stays so, to be settled with the column's others."""
    fields = _JAVA_FIELD.sub(lambda at: at[1] or _DIRECTIVES.get(at[0]) or _DIRECTIVES.get(at[0][0], "%%"), layout)
    text = datetime.strptime(cell, fields).isoformat()
    return f"{datetime.fromisoformat(text):%d %b} {text[2:4]}{text[10:]}" if "%y" in fields else text


def _nominal(levels: set[str], cell: str) -> str:
    if cell not in levels:
        raise ValueError(f"The header does not declare {cell[:60]!r}. Add it, or correct the value.")
    return cell


class _Attribute(NamedTuple):
    name: str
    read: Callable[[str], str] | None = None  # a number needs no reading
    zero: str = "0"  # the value that a sparse row leaves out
    levels: list[str] | None = None


def _read_attribute(tokens: list[str]) -> _Attribute:
    name, kind, *details = (_unquoted(token) for token in tokens if token != "}")
    match kind.lower():
        case "{":
            return _Attribute(name, partial(_nominal, set(details)), "".join(details[:1]), list(dict.fromkeys(details)))
        case "date":
            return _Attribute(name, partial(_date, " ".join(details)) if details else str, "1970-01-01")
        case "string":
            return _Attribute(name, str, "")
        case "numeric" | "real" | "integer":
            return _Attribute(name)
    raise ValueError(f"An attribute's type must be numeric, string, date or a list in braces, not {kind[:60]!r}.")


def _read_row(attributes: list[_Attribute], tokens: list[str]) -> list[str]:
    """Its values, and last its weight."""
    *tokens, weight = [*tokens[:-3], tokens[-2]] if tokens[-3::2] == ["{", "}"] else [*tokens, "1"]
    if not (is_sparse := tokens[:1] == ["{"]) and len(tokens) != len(attributes):
        raise ValueError(f"The row has {len(tokens)} values, and the header {len(attributes)} attributes.")
    row = [*(each.zero for each in attributes), weight]
    for index, token in zip(map(int, tokens[1:-1:2]), tokens[2:-1:2], strict=True) if is_sparse else enumerate(tokens):
        if not 0 <= index < len(attributes):
            raise ValueError(f"There is no attribute with the index {index}.")
        read = attributes[index].read
        row[index] = "" if token == "?" else read(_unquoted(token)) if read else token.strip("'\"")
    return row


def read_arff(blocks: Iterator[str], origin: Origin) -> Iterator[Batch]:
    split = ([each for each in _TOKEN.findall(line) if each[0] != "%"] for line in split_lines(blocks))
    lines = ((index, tokens) for index, tokens in enumerate(split, 1) if tokens)

    def parse(read: Callable[[list[str]], Any], index: int, tokens: list[str]) -> Any:
        try:
            return read(tokens)
        except (ValueError, re.error) as error:
            raise origin.error(index, f"this is not valid ARFF. {str(error)[:200]}") from None

    header = takewhile(lambda line: line[1][0].lower() != "@data", lines)
    attributes = [parse(_read_attribute, at, tokens[1:]) for at, tokens in header if tokens[0].lower() != "@relation"]
    if not attributes:
        raise ValueError(f"{origin.name} is not valid ARFF: it has no line that starts with @attribute.")
    names, read_row = tidy_names([*(each.name for each in attributes), WEIGHT], origin), partial(_read_row, attributes)
    origin.declared_text = {name for name, each in zip(names, attributes, strict=False) if each.read}
    origin.levels = {name: each.levels for name, each in zip(names, attributes, strict=False) if each.levels}
    records = ((index, parse(read_row, index, tokens)) for index, tokens in lines)
    for batch in batch_records(names, records, origin):
        if WEIGHT in origin.roles or (batch.columns[WEIGHT] != "1").any():
            origin.roles[WEIGHT] = "weight"
        else:
            del batch.columns[WEIGHT]
        yield batch
