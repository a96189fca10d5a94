"""Turn a file's cells into values, given how each column is spelled."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from unicodedata import normalize

import polars as pl

from sapwood.data.cells import EXACT_INTEGERS
from sapwood.data.schema import Holds
from sapwood.reading.batches import Batch, Cells, Origin
from sapwood.reading.conventions import Conventions
from sapwood.reading.spellings import Readings, read_booleans, read_dates, read_durations, read_numbers, read_times

MISSING = "", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"
NO_VALUE = "None", "none", "-", "--", "—", ".", "na", "NAN", "NaT", "Null", "\\N"  # among text, these are categories
_DATES = Holds.DATES, Holds.ZONED_DATES
_READERS: dict[Holds, Callable[[pl.Series], pl.Series]] = {
    Holds.BOOLEANS: partial(read_booleans, loosely=True),
    Holds.TIMES: read_times,
    Holds.DURATIONS: read_durations,
}
_WORDS = {Holds.ZONED_DATES: "dates", Holds.DURATIONS: "durations, such as 36:00:00 or 1 day 12:00:00"}


@dataclass(frozen=True)
class Spelling:
    holds: Holds
    unit: str = ""  # beside each number
    convention: str | None = None  # the decimal mark, or the order of day and month
    levels: Collection[str] = field(default=(), repr=False)  # a model's categories, which are never missing


def tidy(values: pl.Series, missing: Collection[str]) -> pl.Series:
    """Without the spaces around each cell, and with null for the words that mean no value."""
    return values.str.strip_chars().replace(list(dict.fromkeys(missing)), [None])


def _whole_if_possible(numbers: pl.Series, text: pl.Series) -> pl.Series:
    if not (numbers.head(100) % 1 == 0).all() or not (numbers % 1 == 0).all():
        return numbers
    if (numbers.abs() < EXACT_INTEGERS).all():
        return numbers.cast(pl.Int64)
    exact = text.cast(pl.Int64, strict=False)
    return exact if exact.null_count() == numbers.null_count() else numbers


class Converter:
    """Converts the batches of one file. If it is `for_model`, no other row can change what a cell means."""

    def __init__(self, origin: Origin, for_model: bool) -> None:
        self._origin, self._for_model = origin, for_model
        options = origin.options
        self._numbers = Conventions(options.decimal, "Name the decimal mark: --decimal . or --decimal ,")
        self._dates = Conventions(options.date_order, "Pass --date-order dmy (day first) or mdy (month first).")
        self._missing = [*MISSING, *(word.strip() for word in options.missing)]

    def convert(self, batch: Batch, spellings: Mapping[str, Spelling]) -> dict[str, tuple[pl.Series, Spelling]]:
        """Each of these columns' values, with its spelling as the cells have shown it."""
        done, plain, pending = {}, {}, dict[str, tuple[pl.Series, Readings]]()
        for name, spelling in spellings.items():
            values = batch.columns[name]
            if values.dtype != pl.String and holds_of(values.dtype) is spelling.holds and spelling.unit != "%":
                done[name] = values.fill_nan(None) if values.dtype.is_float() else values, spelling
                continue
            if values.dtype.is_float():
                values = _whole_if_possible(values.fill_nan(None), values)
            values = values.cast(pl.String) if values.dtype != pl.Duration else values.dt.to_string()
            if spelling.holds is Holds.TEXT:
                done[name] = self._text(values, spelling.levels), spelling
                continue
            if spelling.unit == "%":
                self._check_percentages(batch.cells(name), values)
            if spelling.holds is Holds.NUMBERS and (found := self._plain_numbers(values)):
                plain[name] = found
                continue
            values = tidy(values, [*self._missing, *NO_VALUE])
            if spelling.holds is Holds.NUMBERS:
                pending[name] = values, read_numbers(values, spelling.unit)
            elif spelling.holds in _DATES:
                pending[name] = values, self._read_dates(batch.cells(name), values, spelling.holds)
            else:
                read = _READERS[spelling.holds](values)
                done[name] = self._checked(batch.cells(name), values, read, spelling), spelling

        # Where a comma may be the decimal mark, even 1.234 needs a second look.
        is_in_doubt = self._may_use_decimal_comma(spellings.values(), (text for text, _ in pending.values()))
        for name, (text, numbers) in plain.items():
            if is_in_doubt:
                pending[name] = text, read_numbers(text)
            else:
                done[name] = _whole_if_possible(numbers, text), spellings[name]
        for name, (_, readings) in pending.items():
            (self._numbers if "." in readings else self._dates).notice(name, readings)
        for name, (text, readings) in pending.items():
            done[name] = self._choose(batch.cells(name), text, readings, spellings[name])
        return {name: done[name] for name in spellings}

    def _may_use_decimal_comma(self, spellings: Iterable[Spelling], others: Iterable[pl.Series]) -> bool:
        """`others` are the columns of numbers and dates that are not plain."""
        if self._origin.options.decimal == ",":
            return True
        return not self._origin.points_are_decimal and (
            self._origin.separator == ";"
            or any(spelling.convention == "," for spelling in spellings)
            or any(text.str.contains("[0-9],[0-9]").any() for text in others)
        )

    def _text(self, values: pl.Series, levels: Collection[str]) -> pl.Series:
        if "" in levels and not self._origin.has_empty_text:
            values = values.fill_null("")
        distinct = values.unique().drop_nulls()
        clean = distinct.str.strip_chars().str.normalize("NFC")
        own = {normalize("NFC", level.strip()): level for level in levels}
        changes = dict[str, str | None].fromkeys(self._missing) | own
        changes = {text: level for text, level in changes.items() if text != level}
        clean = clean.replace(changes) if changes else clean
        changed = distinct.ne_missing(clean) & ~distinct.is_in(pl.Series(list(levels), dtype=pl.String).implode())
        return values.replace(distinct.filter(changed), clean.filter(changed)) if changed.any() else values

    def _check_percentages(self, cells: Cells, values: pl.Series) -> None:
        """A workbook keeps 12% as 0.12, so a number without the sign could be on either scale."""
        text = tidy(values, self._missing)
        if (bare := text.str.contains("^[^%]*[1-9][^%]*$")).any():
            raise cells.error(bare, "but is a column of percentages. Write each with its sign, as 12%, in text or CSV.")

    def _plain_numbers(self, values: pl.Series) -> tuple[pl.Series, pl.Series] | None:
        """The usual column, at the cost of one cast: the text without its missing cells, and the numbers."""
        numbers = values.cast(pl.Float64, strict=False)
        if numbers.null_count() > values.null_count() or self._origin.options.missing or numbers.is_nan().any():
            values = tidy(values, [*self._missing, *NO_VALUE])
            numbers = values.cast(pl.Float64, strict=False).fill_nan(None)
        return (values, numbers) if numbers.null_count() == values.null_count() else None

    def _read_dates(self, cells: Cells, text: pl.Series, holds: Holds) -> Readings:
        readings, is_zoned = read_dates(text)
        is_date = readings["dmy"].is_not_null() | readings["mdy"].is_not_null()
        if (odd := is_date & (is_zoned != (holds is Holds.ZONED_DATES))).any():
            raise cells.error(odd, f"but is a column of {holds}. Write all of its dates that way.")
        zone = "UTC" if holds is Holds.ZONED_DATES else None
        return {order: moments.dt.replace_time_zone(zone) for order, moments in readings.items()}

    def _choose(
        self, cells: Cells, text: pl.Series, readings: Readings, spelling: Spelling
    ) -> tuple[pl.Series, Spelling]:
        known = spelling.convention
        if spelling.holds is not Holds.NUMBERS:
            values, convention = self._dates.choose(cells, readings, known)
            return self._checked(cells, text, values, spelling), replace(spelling, convention=convention)
        has_commas = text.str.contains(",", literal=True)
        if self._origin.points_are_decimal:
            readings[","] = readings["."].zip_with(~has_commas & readings["."].is_not_null(), readings[","])
        is_usual = self._origin.separator != ";" and not (has_commas & (readings["."] != readings[","])).any()
        usual = "." if is_usual else None
        values, convention = self._numbers.choose(cells, readings, known or (usual if self._for_model else None), usual)
        values = _whole_if_possible(self._checked(cells, text, values, spelling), text)
        return values, replace(spelling, convention=convention)

    def _checked(self, cells: Cells, text: pl.Series, values: pl.Series, spelling: Spelling) -> pl.Series:
        if values.null_count() > text.null_count():
            holds = _WORDS.get(spelling.holds, spelling.holds)
            last = "." if self._for_model else ", or with --text that the column holds categories."
            raise cells.error(
                values.is_null() & text.is_not_null(),
                f"but is a column of {holds}. Correct the cell, or say with --missing that it means no value{last}",
            )
        return values


def holds_of(dtype: pl.DataType) -> Holds:
    if dtype.is_numeric():
        return Holds.NUMBERS
    if dtype in (pl.Date, pl.Datetime):
        return Holds.ZONED_DATES if getattr(dtype, "time_zone", None) else Holds.DATES
    kinds: dict[type, Holds] = {pl.Boolean: Holds.BOOLEANS, pl.Duration: Holds.DURATIONS, pl.Time: Holds.TIMES}
    return kinds.get(type(dtype), Holds.TEXT)
