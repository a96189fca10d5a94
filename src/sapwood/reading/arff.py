"""Weka's ARFF."""

import re
from collections.abc import Iterator

from sapwood.reading.batches import Batch, Origin, as_text
from sapwood.reading.headers import batch_records, tidy_names
from sapwood.reading.text import split_lines

_ODD_TYPE = re.compile(r"""(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)(?:(date)|integer)\b""", re.IGNORECASE)
_BEFORE_COMMENT = re.compile(r"""(?:[^'"%]|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")*+(?<=[\s}])(?=%)""")


def _plain(line: str) -> str:
    """The parser knows no comment after a line and no dates, and would cut a fraction that is declared an integer."""
    if "%" in line and (found := _BEFORE_COMMENT.match(line)):
        line = found[0]
    if found := _ODD_TYPE.match(line):
        return found[1] + ("string" if found[2] else "numeric")
    return line


def read_arff(blocks: Iterator[str], origin: Origin) -> Iterator[Batch]:
    import arff

    place = 0

    def lines() -> Iterator[str]:
        nonlocal place
        for line in split_lines(blocks):
            place += 1
            yield _plain(line)

    try:
        content = arff.load(lines(), return_type=arff.DENSE_GEN)
        attributes = content["attributes"]
        names = tidy_names([name for name, _ in attributes], origin)
        kinds = zip(names, attributes, strict=True)
        origin.declared_text = {name for name, (_, kind) in kinds if kind not in ("NUMERIC", "REAL")}
        records = ((place, [as_text(cell) or "" for cell in row]) for row in content["data"])
        yield from batch_records(names, records, origin)
    except arff.ArffException as error:
        cause = re.sub(r",? (at|in) line (-?\d+|%d)", "", error.message)[:200]
        raise origin.error(place, f"this is not valid ARFF. {cause}") from None
