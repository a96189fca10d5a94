"""Read what a person types as a value of a column."""

import math
import re
from datetime import UTC, datetime, time, timedelta

from sapwood.data.encode import encode
from sapwood.data.schema import Column, Holds, Kind, Schema
from sapwood.explain.text.times import SECONDS
from sapwood.explain.text.wording import word_encoded, word_value

_UNKNOWN = {"?", "don't know", "dont know", "do not know", "i don't know", "unknown", "missing"}
_TRUTHS = dict.fromkeys(["yes", "y", "true", "1"], 1.0) | dict.fromkeys(["no", "n", "false", "0"], 0.0)
_MOST_CHOICES = 12
_UNITS = SECONDS | {"s": 1}
_DURATION_PART = re.compile(rf"([\d.]+) *({'|'.join(_UNITS)}) *")
_HINTS = {Holds.DURATIONS: "a duration such as 1h 30min", Holds.TIMES: "a time such as 14:30"}


def word_expected(column: Column) -> str:
    """What a reply should look like."""
    if column.levels:
        shown = [word_encoded(column, code) for code in range(min(len(column.levels), _MOST_CHOICES))]
        n_more = len(column.levels) - len(shown)
        return ", ".join(shown) + (f" or one of {n_more:,} more" if n_more else "")
    if column.kind is Kind.DATE:
        return "a date such as 2024-05-31" + ("" if column.whole_days else " 14:30")
    return "yes or no" if column.kind is Kind.BOOLEAN else _HINTS.get(column.holds, "a number")


def read_reply(column: Column, reply: str) -> float | None:
    """The encoded value; NaN for "don't know"; None if the reply cannot be read."""
    folded = reply.strip().casefold().replace("’", "'")
    if (code := _find_level(column, reply)) is not None:  # first, as "unknown" may be a category
        return code
    if folded in _UNKNOWN:
        return math.nan
    if column.levels:
        return None
    if column.kind is Kind.BOOLEAN:
        return _TRUTHS.get(folded)
    try:
        return float(encode([[_parse(column, reply.strip())]], Schema((column,), named=False))[0, 0])
    except ValueError, OverflowError:
        return None


def _find_level(column: Column, reply: str) -> int | None:
    """The one level that the reply names: as it is listed, or else without its quotes, or else in any case."""
    listed = [word_encoded(column, code) for code in range(len(column.levels))]
    bare, typed = [word_value(level) for level in column.levels], reply.strip()
    for names, wanted in (listed, typed), (bare, typed), ([name.strip().casefold() for name in bare], typed.casefold()):
        if wanted and names.count(wanted) == 1:
            return names.index(wanted)
    return None


def _parse(column: Column, text: str) -> object:
    if column.kind is Kind.DATE:
        moment = datetime.fromisoformat(text.removesuffix(" UTC"))
        return moment.replace(tzinfo=moment.tzinfo or UTC) if column.holds is Holds.ZONED_DATES else moment
    if column.holds is Holds.TIMES:
        return time.fromisoformat(text.zfill(5) if ":" in text else text)
    if column.holds is Holds.DURATIONS:
        if text in ("", "-") or _DURATION_PART.sub("", text) not in ("", "-"):
            raise ValueError(text)
        seconds = sum(float(amount) * _UNITS[unit] for amount, unit in _DURATION_PART.findall(text))
        return timedelta(seconds=-seconds if text.startswith("-") else seconds)
    return float(text.replace("−", "-"))
