"""Dates as people write them, with the order and the century of years that have two digits."""

import re
from datetime import date
from typing import NamedTuple

import polars as pl

from sapwood.data.files.spellings import Readings

_MOMENT = (
    r"(?i)^(?<day>.{6,30}?)(?:(?:[T:]|,? +)(?<hour>[0-9]{1,2})[:.](?<minute>[0-5][0-9])"
    r"(?:[:.](?<second>[0-5][0-9])(?<fraction>[.,][0-9]+)?)? *(?<half>[AP]M)? *"
    r"(?<zone>Z|UTC|GMT|(?<sign>[+-])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?$"
)
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:n]: number for number, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, 9)}
_NEAR, _FAR = 5, 30  # years ahead: so few may follow from the present, and so many do not
_SERIALS = 3000, 100_000  # of a spreadsheet, from 1908 on. A smaller number may be a year


class Years(NamedTuple):
    """What is known of a column's years."""

    span: tuple[int, int] | None = None  # the earliest and the latest, of a model's dates or of those written in full
    are_first: bool | None = None  # as in 24/01/31
    last: int | None = None  # the latest that two digits can stand for
    doubt: str = ""


class _Day(NamedTuple):
    first: int
    second: int
    year: int
    is_settled: bool  # then `first` is the day


def _split_day(text: str) -> _Day | None:
    text = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(?<=\d)(st|nd|rd|th)\b", "", text.lower())
    parts = re.split(
        r"[-/.,\s]+|(?<=\d)(?=[a-z])|(?<=[a-z])(?=\d)", f"{text}-01" if re.fullmatch(r"\d{4}-\d\d", text) else text
    )
    is_named = any(part in _MONTH_NUMBERS for part in parts[:2])
    parts = parts[::-1] if (is_settled := len(parts[0]) == 4 and parts[0].isdecimal()) else parts
    parts = [*parts[1::-1], *parts[2:]] if parts[0] in _MONTH_NUMBERS else parts
    numbers = " ".join(str(_MONTH_NUMBERS.get(part, part)) for part in parts)
    is_short = re.fullmatch(r"\d+/\d+/\d\d|\d\d([.-])\d\d\1\d\d", text)  # unlike a version, 1.2.10
    if not (
        re.fullmatch(r"\d\d? \d\d? (\d\d|[1-9]\d{3})", numbers, re.ASCII)
        and (is_named or is_short or len(parts[2]) == 4)
    ):
        return None
    first, second, year = map(int, numbers.split())
    return _Day(first, second, year, is_settled or is_named)


def _settle_order(days: list[_Day], years: Years) -> Years:
    """Whether dates such as 24/01/31 start or end with their year."""
    firsts, lasts, now = [day.first for day in days], [day.year for day in days], date.today().year % 100
    low, high = years.span or (0, 0)

    def count_faults(own: list[int], others: list[int]) -> tuple[int, int]:
        """Days that cannot be; and years that are far from the known ones, or else in the future."""
        is_odd = (
            (lambda year: (year - low + 1) % 100 > high - low + _NEAR)
            if years.span
            else (lambda year: now < year <= 31)
        )
        return sum(not 1 <= day <= 31 for day in others), sum(map(is_odd, own))

    as_first, as_last = count_faults(firsts, lasts), count_faults(lasts, firsts)
    as_first = (as_first[0] + sum(day.second > 12 for day in days), as_first[1])
    if as_first[0] != as_last[0] or (years.span and as_first != as_last):
        return years._replace(are_first=as_first < as_last)
    wider = (max(firsts) - min(firsts)) - (max(lasts) - min(lasts))  # days differ more than years do
    if years.are_first is not None or (wider <= 0 and as_last[1] and not as_first[1]):
        return years._replace(are_first=years.are_first is not False)
    if (wider < 0 or (wider and set(lasts) == {1})) and as_first[1] <= as_last[1]:
        return years._replace(doubt="whose year may be first or last. Pass --date-order ymd, dmy or mdy.")
    return years._replace(are_first=False)


def _settle_century(short: set[int], years: Years) -> Years:
    """Take the century nearest to the known years; or else the past, unless the years run on from the present."""
    now = last = date.today().year
    if years.span:
        low, high = years.span
        last, is_open = min((low + high) // 2 + 50, max(now, high) + 2 * _NEAR), high - low >= 100
    else:
        while short & {(now - back) % 100 for back in range(3)} and last < now + _FAR:
            if not (ahead := [year for year in range(last + 1, last + 2 * _NEAR) if year % 100 in short]):
                break
            last = ahead[-1]
        is_open = now + _NEAR < last < now + _FAR or all(0 < (year - now) % 100 <= _NEAR for year in short)
        last = last if last < now + _FAR else now
    doubt = "whose century is in doubt. Pass --last-year with the latest year that the column can hold." * is_open
    return years._replace(last=last, doubt=years.doubt or doubt)


def read_dates(cells: pl.Series, years: Years, order: str | None = None) -> tuple[Readings, pl.Series, Years]:
    """With the day first, and with the month first; which cells name a zone, and are given in UTC; and the years."""
    for layout in "%Y-%m-%d", "%Y-%m-%d %H:%M:%S":
        if cells.str.contains("^[0-9]{4}-").all():
            moments = cells.str.to_datetime(layout, time_unit="us", strict=False)
            if moments.null_count() == cells.null_count():
                return {"dmy": moments, "mdy": moments}, pl.repeat(False, len(cells), eager=True), years
    parts = cells.str.extract_groups(_MOMENT).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64).fill_null(0)

    half, hour = pl.col("half").str.to_uppercase(), number("hour")
    hour = pl.when(half.is_null() & (hour < 24)).then(hour).when(hour <= 12).then(hour % 12 + 12 * (half == "PM"))
    offset = (number("zone_hour") * 60 + number("zone_minute")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    fraction = pl.col("fraction").str.slice(1, 6).str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    microseconds = parts.select(((hour * 60 + number("minute") - offset) * 60 + number("second")) * 10**6 + fraction)
    days = {text: day for text in parts["day"].drop_nulls().unique() if (day := _split_day(text))}
    full = [day.year for day in days.values() if day.year >= 100]
    years = years._replace(span=years.span or ((min(full), max(full)) if full else None))
    if open_days := {text: day for text, day in days.items() if day.year < 100 and not day.is_settled}:
        years = years._replace(are_first=order == "ymd") if order else _settle_order(list(open_days.values()), years)
        days |= {
            text: _Day(day.year, day.second, day.first, True) for text, day in open_days.items() if years.are_first
        }
    if (short := {day.year for day in days.values() if day.year < 100}) and years.last is None:
        years = _settle_century(short, years)
    readings, last, texts = {}, years.last or 0, pl.Series(list(days), dtype=pl.String)
    for name in "dmy", "mdy":
        written = [
            f"{year if year >= 100 else last - (last - year) % 100}-{month:02}-{day:02}"
            for one, two, year, is_settled in days.values()
            for day, month in [(one, two) if is_settled or name == "dmy" else (two, one)]
        ]
        midnights = pl.Series(written, dtype=pl.String).str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
        starts = parts["day"].replace_strict(texts, midnights.cast(pl.Int64), default=None, return_dtype=pl.Int64)
        readings[name] = (starts + microseconds.to_series()).cast(pl.Datetime("us")).alias("")
    return readings, parts["zone"].is_not_null(), years


def read_serials(cells: pl.Series) -> pl.Series:
    """A spreadsheet counts days from the 30th of December 1899."""
    days = cells.str.replace(",", ".").cast(pl.Float64, strict=False)
    seconds = pl.select(pl.when(days.is_between(*_SERIALS)).then(((days - 25569) * 86400).round())).to_series()
    return (seconds.cast(pl.Int64) * 10**6).cast(pl.Datetime("us")).alias("")
