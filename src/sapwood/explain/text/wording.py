"""How conditions and values are put into words. Every text, picture and report takes its words from here.

What is returned is one line of plain text; a format with its own special characters, such as HTML, escapes it further.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from sapwood.data.schema import Column, Holds, Kind
from sapwood.explain.text.numerals import word_number
from sapwood.explain.text.times import word_date, word_date_limit, word_duration, word_time_of_day
from sapwood.model.condition import Condition

# Control characters, line separators, marks that reverse the writing direction, and what UTF-8 or XML cannot hold.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# A category that would vanish, or be read as part of the sentence around it.
_CONFUSING = re.compile(r'^$|^["\s]|\s$|[,{}]|^not |\bmissing$')

_LOOSEST_WEIGHT = 1e-3  # the share by which a sum's weights and threshold are rounded at most


@dataclass(frozen=True)
class Style:
    """The choices in which outputs differ.

    Attributes
    ----------
    at_most, above, times, minus : str
        The signs of comparison and of arithmetic.
    decimals : int
        The fewest decimals of a threshold.
    max_levels : int or None
        The most categories that a condition lists. With None it lists them all.
    keeps_digits : bool
        With no `decimals`, keep four or five digits of a threshold, so that new values seldom seem to contradict it.
    name_set : callable or None
        Gives a name for a set of more than `max_levels` categories, in place of the first few.
    """

    at_most: str = "≤"
    above: str = ">"
    times: str = "×"
    minus: str = "−"
    decimals: int = 0
    max_levels: int | None = 6
    keeps_digits: bool = True
    name_set: Callable[[Condition], str] | None = None


PLAIN = Style()


def word_condition(condition: Condition, style: Style = PLAIN, name: object = None) -> str:
    """Say which rows take a branch, calling the column `name` if one is given.

    Limits are rounded only as far as they still select the same training rows.

    >>> age, cabin = Column("age", Kind.CONTINUOUS), Column("class", Kind.NOMINAL, ("1st", "2nd", "3rd"))
    >>> word_condition(Condition(0, age, missing=True, missing_learned=True, low=9.5, high=30.0004, margin=0.25))
    '9.5 < age ≤ 30 or missing'
    >>> word_condition(Condition(1, cabin, False, False, codes=frozenset({0, 1}), reaching=frozenset({0, 1, 2})))
    'class in {1st, 2nd}'
    """
    subject = word_text(name_of(condition, style) if name is None else name)
    if condition.takes_no_known:
        return f"{subject} is missing"
    if condition.takes_all_known and condition.low is None:
        return f"{subject} is anything" if condition.missing else f"{subject} is not missing"
    if condition.codes is not None:
        words = f"{subject} {_word_levels(condition, condition.codes, style)}"
    elif condition.column.kind is Kind.BOOLEAN:
        words = f"{subject} is {word_value(condition.low is not None)}"
    else:
        words = _word_interval(subject, condition, style)
    return f"{words} or missing" if condition.missing and condition.missing_learned else words


def name_of(condition: Condition, style: Style = PLAIN, names: Sequence[str] | Mapping[int, str] = ()) -> str:
    """What a condition looks at: a column, or a sum whose first weight is 1. `names` replace the columns' own.

    >>> from sapwood.model.condition import Term
    >>> terms = Term(0, "length", 1), Term(2, "width", -2.0004), Term(1, "depth", 1.0)
    >>> name_of(Condition(-1, Column("", Kind.CONTINUOUS), False, False, terms=terms, tolerance=0.001))
    'length − 2 × width + depth'
    """
    if not condition.terms:
        return names[condition.index] if names else condition.column.name
    parts = []
    for index, name, weight in condition.terms:
        factor = word_number(abs(weight), abs(weight) * min(condition.tolerance, _LOOSEST_WEIGHT))
        parts.append("+" if weight > 0 else style.minus)
        if factor != "1":
            parts += [factor, style.times]
        parts.append(names[index] if names else name)
    return " ".join(parts).removeprefix("+ ")


def word_text(text: object) -> str:
    r"""A user's text as given, with escapes for what would break the line or command a terminal.

    >>> print(word_text("東京\n<b>"))
    東京\n<b>
    """
    return _UNSAFE.sub(lambda unsafe: ascii(unsafe[0])[1:-1], str(text))


def shorten(text: str, most: int) -> str:
    """Leave out the middle, since similar names tend to differ at one end.

    >>> shorten("income in the year 2024", 15)
    'income …ar 2024'
    """
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def word_value(value: Any) -> str:
    """A class label or a category, in full.

    >>> [word_value(value) for value in (True, 3.0, "", datetime(2024, 5, 6), timedelta(minutes=90))]
    ['true', '3', '""', '2024-05-06', '1h 30min']
    """
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float):
        return word_number(value)
    if isinstance(value, datetime):
        return word_date(np.datetime64(value))
    if isinstance(value, timedelta):
        return word_duration(value.total_seconds())
    return word_text(value) or '""'


def word_encoded(column: Column, value: Any, margin: float = math.inf) -> str:
    """A value of a column, from the number that encodes it. An unseen category is encoded as a missing one.

    A number is rounded to about six digits, but by less than `margin`.

    >>> word_encoded(Column("sky", Kind.NOMINAL, ("rain", "sun")), 1), word_encoded(Column("day", Kind.DATE), 0)
    ('sun', '1970-01-01')
    """
    if value != value:
        return "missing or unseen" if column.levels else "missing"
    if column.levels:
        return _word_level(column, int(value))
    if column.kind is Kind.BOOLEAN and value in (0, 1):
        return word_value(bool(value))
    if column.kind is Kind.DATE:
        return word_date(np.datetime64(int(value), "us")) + _zone(column)
    if column.holds in (Holds.DURATIONS, Holds.TIMES):
        return _word_limit(float(value), Condition(0, column, False, False), PLAIN)
    return word_number(float(value), min(abs(float(value)) / 2e5, margin))


def word_cell(column: Column, value: Any) -> str:
    """What a row holds in a column."""
    return f"{word_text(column.name)} is {word_encoded(column, value)}"


def word_outputs(words: Iterable[str]) -> str:
    """One output's words as they are, and those of several outputs in brackets.

    >>> word_outputs(["yes"]), word_outputs(["yes", "no"])
    ('yes', '[yes, no]')
    """
    listed = list(words)
    return listed[0] if len(listed) == 1 else f"[{', '.join(listed)}]"


def _word_levels(condition: Condition, codes: Set[int], style: Style) -> str:
    column, negated, most = condition.column, False, style.max_levels
    if most is not None and len(codes) > most:
        if column.kind is Kind.ORDINAL and len(codes) == (last := max(codes)) - (first := min(codes)) + 1:
            return f"from {_word_level(column, first)} to {_word_level(column, last)}"
        n_others = len(condition.reaching) - len(codes)
        if style.name_set and n_others > most:
            return f"in {style.name_set(condition)}"
        if n_others < len(codes):
            codes, negated = condition.other_codes, True
    if len(codes) == 1:
        return f"is {'not ' * negated}{_word_level(column, min(codes))}"
    return f"{'not ' * negated}in {word_set(column, codes, most)}"


def word_set(column: Column, codes: Set[int], most: int | None = None) -> str:
    """Some of a column's categories in braces; at `most` that many, and a count of the rest."""
    shown = ", ".join(_word_level(column, code) for code in sorted(codes)[:most])
    return f"{{{shown} and {len(codes) - most:,} more}}" if most is not None and len(codes) > most else f"{{{shown}}}"


def _word_level(column: Column, code: int) -> str:
    level = column.levels[code]
    if column.holds is Holds.TIMES:
        return word_time_of_day(level.total_seconds())
    # In a mixed column, quotes tell the text "1" from the number.
    if isinstance(level, str) and (column.holds is Holds.MIXED or _CONFUSING.search(level)):
        return '"' + word_text(level).replace('"', r"\"") + '"'
    return word_value(level) + _zone(column)


def _word_interval(subject: str, condition: Condition, style: Style) -> str:
    low, high = (
        None if limit is None or limit == math.inf else _word_limit(limit, condition, style)
        for limit in (condition.low, condition.high)
    )
    if high is None:
        return f"{subject} {style.above} {low}"
    return f"{subject} {style.at_most} {high}" if low is None else f"{low} < {subject} {style.at_most} {high}"


def _word_limit(limit: float, condition: Condition, style: Style) -> str:
    column, margin = condition.column, condition.margin
    if not math.isfinite(limit):
        return word_number(limit)
    if column.kind is Kind.DATE:
        return word_date_limit(limit, margin, column.whole_days) + _zone(column)
    if column.holds is Holds.DURATIONS:
        return word_duration(limit, margin)
    if column.holds is Holds.TIMES:
        return word_time_of_day(limit, margin)
    if style.keeps_digits and not style.decimals:
        margin = min(margin, abs(limit) * (_LOOSEST_WEIGHT if condition.terms else 5e-5))
    return word_number(limit, margin, style.decimals)


def _zone(column: Column) -> str:
    return " UTC" if column.holds is Holds.ZONED_DATES else ""
