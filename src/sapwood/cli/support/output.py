"""Write results to a standard output of any encoding, and everything else to standard error."""

import errno
import json
import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

_ASCII_SIGNS = str.maketrans({"≤": "<=", "→": "->", "├": "|", "│": "|", "└": "`", "─": "-"})


def is_closed_pipe(error: BaseException) -> bool:
    """Whether the reader of a stream has gone. Windows calls that an invalid argument."""
    is_invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or (is_invalid and sys.platform == "win32")


@contextmanager
def unless_closed() -> Iterator[None]:
    """Go on if the reader of a stream has gone."""
    try:
        yield
    except OSError as error:
        if not is_closed_pipe(error):
            raise


def say(text: str = "") -> None:
    """Print at once, even into a pipe. What the encoding lacks becomes an ASCII sign, or else an escape."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        text = text.translate(_ASCII_SIGNS).encode(encoding, "backslashreplace").decode(encoding)
    print(text, flush=True)


def tell(text: str) -> None:
    """A note or an error, with escapes for whatever in a user's text could command the terminal."""
    with unless_closed():  # a note that nobody reads must not stop the work
        print("".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text), file=sys.stderr, flush=True)


def _strict(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(name): _strict(each) for name, each in value.items()}
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return list(map(_strict, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def say_json(value: Any) -> None:
    """Strict JSON, in which a number that is not finite is null."""
    say(json.dumps(_strict(value), indent=2, allow_nan=False, default=str))


def as_records(table: Any) -> list[dict[str, Any]]:
    columns = dict(table.items())
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def say_table(columns: Mapping[str, Any]) -> None:
    """Every row, with fractions to four digits or so."""
    from sapwood.explain.text.whole_table import WholeTable

    say(repr(WholeTable(columns)))


def say_scores(scores: Mapping[str, float], baseline: Mapping[str, float]) -> None:
    from sapwood.explain.text.numerals import word_score

    of_model, of_baseline = ([word_score(*pair) for pair in each.items()] for each in (scores, baseline))
    say_table({"score": list(scores), "model": of_model, "baseline": of_baseline})
