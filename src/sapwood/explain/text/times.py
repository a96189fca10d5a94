"""Dates, durations and times of day in words. A `margin` is how far rounding may move one."""

import math
from collections.abc import Iterable
from decimal import Decimal

import numpy as np

from sapwood.explain.text.numerals import is_near, word_number

SECONDS = {"d": 86_400, "h": 3_600, "min": 60}
_MICROSECOND_STEPS = (*(seconds * 10**6 for seconds in SECONDS.values()), 10**6, 10**3)


def word_date_limit(microseconds: float, margin: float, whole_days: bool) -> str:
    # Among whole days, or whole microseconds, rounding down changes no comparison.
    exact = np.datetime64(math.floor(microseconds), "us")
    if whole_days:
        return str(exact.astype("M8[D]"))
    rounded = _round_to_step(microseconds, margin, _MICROSECOND_STEPS)
    # Midnight keeps its 00:00 here: a bare date would seem to include that whole day.
    return _word_moment(exact if rounded is None else np.datetime64(rounded, "us"))


def word_date(moment: np.datetime64) -> str:
    """The day, and its time unless that is midnight."""
    return _word_moment(moment).removesuffix(" 00:00")


def _word_moment(moment: np.datetime64) -> str:
    text = np.datetime_as_string(moment, unit="us").replace("T", " ")
    return text.rstrip("0").removesuffix(".").removesuffix(":00")


def word_duration(seconds: float, margin: float = 0.0) -> str:
    rest, parts = _round_seconds(abs(seconds), margin), []
    for unit, size in SECONDS.items():
        whole, rest = divmod(rest, size)
        if whole:
            parts.append(f"{whole:f}{unit}")
    if rest:
        parts.append(f"{rest:f}s")
    sign = "-" if seconds < 0 else ""
    return sign + " ".join(parts) if parts else "0s"


def word_time_of_day(seconds: float, margin: float = 0.0) -> str:
    minutes, rest = divmod(_round_seconds(seconds, margin), 60)
    clock = "{:02}:{:02}".format(*divmod(int(minutes), 60))
    return f"{clock}:{'0' if rest < 10 else ''}{rest:f}" if rest else clock


def _round_seconds(seconds: float, margin: float) -> Decimal:
    """Whole days, hours or minutes if the margin allows. A `Decimal` splits into units without rounding errors."""
    rounded = _round_to_step(seconds, margin, SECONDS.values())
    return Decimal(word_number(seconds, margin) if rounded is None else rounded)


def _round_to_step(number: float, margin: float, steps: Iterable[int]) -> int | None:
    """The number as a multiple of the first step that leaves it within the margin."""
    multiples = (round(number / step) * step for step in steps)
    return next((multiple for multiple in multiples if is_near(multiple, number, margin)), None)
