"""Turn a file's cells into values, given how each column is spelled."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import cast

import polars as pl

from sapwood.data.cells import EXACT_INTEGERS
from sapwood.data.files.batches import Batch, Cells, Origin
from sapwood.data.files.categories import learn_levels, match_levels
from sapwood.data.files.conventions import Conventions
from sapwood.data.files.dates import Years, read_dates, read_serials
from sapwood.data.files.spellings import Readings, read_booleans, read_durations, read_numbers, read_times
from sapwood.data.schema import Holds

DATES = Holds.DATES, Holds.ZONED_DATES
_READERS: dict[Holds, Callable[[pl.Series], pl.Series]] = {
    Holds.BOOLEANS: partial(read_booleans, loosely=True),
    Holds.TIMES: read_times,
    Holds.DURATIONS: read_durations,
}
_WORDS = {Holds.ZONED_DATES: "dates", Holds.DURATIONS: "durations, such as 36:00:00 or 1 day 12:00:00"}
_FEW_NAMES = 10_000
_WITH_A_POINT = "$", "£", "¥", "₹"  # currencies whose countries group thousands by commas


@dataclass(frozen=True)
class Spelling:
    holds: Holds
    unit: str = ""  # beside each number
    convention: str | None = None  # the decimal mark, or the order of day and month
    levels: pl.Series | None = field(default=None, repr=False)  # the categories, which are otherwise learned
    is_exact: bool = False  # whether every spelling is a category of its own
    is_ordered: bool = False
    scales: bool = False  # whether K, M and B multiply
    years: Years = field(default_factory=Years)


Converted = tuple[pl.Series, Spelling]


def tidy(values: pl.Series, missing: list[str]) -> pl.Series:
    """Without the spaces around each cell, and with null for the words that mean no value."""
    return values.str.strip_chars().replace(missing, [None])


def _whole_if_possible(numbers: pl.Series, text: pl.Series) -> pl.Series:
    if not (numbers.head(100) % 1 == 0).all() or not (numbers % 1 == 0).all():
        return numbers
    if (numbers.abs() < EXACT_INTEGERS).all():
        return numbers.cast(pl.Int64)
    exact = text.cast(pl.Int64, strict=False)
    return exact if exact.null_count() == numbers.null_count() else numbers


def as_words(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():
        values = _whole_if_possible(values.fill_nan(None), values)
    return values.cast(pl.String) if values.dtype != pl.Duration else values.dt.to_string()


class Converter:
    """Converts the batches of one file. If it is `for_model`, no other row can change what a cell means."""

    def __init__(self, origin: Origin, for_model: bool) -> None:
        self._origin, self._for_model, options = origin, for_model, origin.options
        self._numbers = Conventions(options.decimal, "Name the decimal mark: --decimal . or --decimal ,")
        order = None if options.date_order == "ymd" else options.date_order
        self._dates = Conventions(order, "Pass --date-order dmy (day first), mdy (month first) or ymd (year first).")
        self._missing, self._codes = options.missing_words(), pl.Series(options.missing, dtype=pl.String)
        self.notes: dict[str, str] = {}  # by column, on the spellings of its categories

    def convert(self, batch: Batch, spellings: Mapping[str, Spelling]) -> dict[str, Converted]:
        """Each of these columns' values, with its spelling as the cells have shown it."""
        done, plain, pending, spellings = {}, {}, dict[str, tuple[pl.Series, Readings]](), dict(spellings)
        for name, spelling in spellings.items():
            if name in self._origin.faults:
                raise self._origin.faults[name]
            cells, values = batch.cells(name), batch.columns[name]
            if values.dtype != pl.String and holds_of(values.dtype) is spelling.holds and spelling.unit != "%":
                done[name] = values.fill_nan(None) if values.dtype.is_float() else values, spelling
                continue
            values = as_words(values)
            if spelling.holds is Holds.TEXT:
                done[name] = self._text(cells, values, spelling)
                continue
            if spelling.unit == "%" and (bare := tidy(values, self._missing).str.contains("^[^%]*[1-9][^%]*$")).any():
                # A workbook keeps 12% as 0.12, so a number without the sign could be on either scale.
                raise cells.error(
                    bare, "but is a column of percentages. Write each with its sign, as 12%, in text or CSV."
                )
            if spelling.holds is Holds.NUMBERS and (found := self._plain_numbers(values)):
                plain[name] = found
                continue
            values = tidy(values, self._missing)
            if spelling.holds is Holds.NUMBERS:
                pending[name] = values, read_numbers(values, spelling.unit, spelling.scales)
            elif spelling.holds in DATES:
                readings, years = self._read_dates(cells, values, spelling)
                pending[name], spellings[name] = (values, readings), replace(spelling, years=years)
            else:
                done[name] = self._checked(cells, values, _READERS[spelling.holds](values), spelling), spelling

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
        return {name: (self._without_codes(*done[name]), done[name][1]) for name in spellings}

    def _without_codes(self, values: pl.Series, spelling: Spelling) -> pl.Series:
        """A missing code is a value, so -999 stands for -999.0 too, in any format."""
        if self._codes.is_empty() or spelling.holds not in (Holds.NUMBERS, *DATES):
            return values
        if spelling.holds is Holds.NUMBERS:
            point, comma = read_numbers(self._codes.str.strip_chars(), spelling.unit).values()
            own = values if values.dtype.is_float() else values.cast(pl.Float64)
            codes = point.fill_null(comma).cast(own.dtype)
        else:
            own, codes = values.cast(pl.Datetime("us")), read_dates(self._codes, Years())[0]["dmy"]
        return values.zip_with(~own.is_in(codes.drop_nulls().implode()).fill_null(False), values.clear(len(values)))

    def _may_use_decimal_comma(self, spellings: Iterable[Spelling], others: Iterable[pl.Series]) -> bool:
        """`others` are the columns of numbers and dates that are not plain."""
        if self._origin.options.decimal == ",":
            return True
        return not self._origin.points_are_decimal and (
            self._origin.separator == ";"
            or any(spelling.convention == "," for spelling in spellings)
            or any(text.str.contains("[0-9],[0-9]").any() for text in others)
        )

    def _text(self, cells: Cells, text: pl.Series, spelling: Spelling) -> Converted:
        levels, apart = spelling.levels, ""
        if labels := self._origin.labels.get(cells.name):
            words = dict(zip(as_words(pl.Series(list(labels), strict=False)), labels.values(), strict=True))
            text = text.replace(words | dict.fromkeys(self._codes))
        if levels is None and cells.name in self._origin.levels:
            levels = pl.Series(self._origin.levels[cells.name], dtype=pl.String)
            spelling = replace(spelling, is_ordered=cells.name in self._origin.ordered)
            levels = levels.filter(~levels.is_in(self._codes.implode()))
        elif levels is None and cast(int, text.approx_n_unique()) > max(_FEW_NAMES, 0.9 * len(text)):
            return tidy(text, self._origin.options.missing_words(among_text=True)), spelling  # names, not categories
        elif levels is None:
            levels, apart = learn_levels(cells, text, spelling.is_exact)
        if (levels == "").any() and not self._origin.has_empty_text:
            text = text.fill_null("")
        text, merged = match_levels(cells, text, levels)
        if note := f"{merged}{' --text keeps them apart.' * bool(merged and not self._for_model)} {apart}".strip():
            self.notes.setdefault(cells.name, note)
        text = text.cast(pl.Enum(levels), strict=False) if spelling.is_ordered else text
        return text, replace(spelling, levels=levels)

    def _plain_numbers(self, values: pl.Series) -> tuple[pl.Series, pl.Series] | None:
        """The usual column, at the cost of one cast: the text without its missing cells, and the numbers."""
        numbers = values.cast(pl.Float64, strict=False)
        if numbers.null_count() > values.null_count() or numbers.is_nan().any():
            values = tidy(values, self._missing)
            numbers = values.cast(pl.Float64, strict=False).fill_nan(None)
        return (values, numbers) if numbers.null_count() == values.null_count() else None

    def _read_dates(self, cells: Cells, text: pl.Series, spelling: Spelling) -> tuple[Readings, Years]:
        options, holds = self._origin.options, spelling.holds
        readings, is_zoned, years = read_dates(
            text, spelling.years._replace(last=options.last_year), options.date_order
        )
        is_date = readings["dmy"].is_not_null() | readings["mdy"].is_not_null()
        if years.doubt:
            raise cells.error(is_date & ~text.str.contains("[0-9]{4}"), years.doubt)
        if (odd := is_date & (is_zoned != (holds is Holds.ZONED_DATES))).any():
            raise cells.error(odd, f"but is a column of {holds}. Write all of its dates that way.")
        if holds is Holds.ZONED_DATES:
            return {order: moments.dt.replace_time_zone("UTC") for order, moments in readings.items()}, years
        serials = read_serials(text) if is_date.sum() < text.count() else None
        return {order: each if serials is None else each.fill_null(serials) for order, each in readings.items()}, years

    def _choose(self, cells: Cells, text: pl.Series, readings: Readings, spelling: Spelling) -> Converted:
        known = spelling.convention
        if spelling.holds is not Holds.NUMBERS:
            values, convention = self._dates.choose(cells, readings, known)
            return self._checked(cells, text, values, spelling), replace(spelling, convention=convention)
        has_commas = text.str.contains(",", literal=True)
        if self._origin.points_are_decimal:
            readings[","] = readings["."].zip_with(~has_commas & readings["."].is_not_null(), readings[","])
        is_open = spelling.unit not in _WITH_A_POINT and (has_commas & (readings["."] != readings[","])).any()
        usual = None if is_open or self._origin.separator == ";" else "."
        values, convention = self._numbers.choose(cells, readings, known or (usual if self._for_model else None), usual)
        values = _whole_if_possible(self._checked(cells, text, values, spelling), text)
        return values, replace(spelling, convention=convention)

    def _checked(self, cells: Cells, text: pl.Series, values: pl.Series, spelling: Spelling) -> pl.Series:
        if values.null_count() > text.null_count():
            holds = f"numbers in {spelling.unit!r}" if spelling.unit else _WORDS.get(spelling.holds, spelling.holds)
            last = "." if self._for_model else ", or with --text that the column holds categories."
            raise cells.error(
                values.is_null() & text.is_not_null(),
                f"but is a column of {holds}. {'Convert' if spelling.unit else 'Correct'} the cell, or say with "
                f"--missing that it means no value{last}",
            )
        return values


def holds_of(dtype: pl.DataType) -> Holds:
    if dtype.is_numeric():
        return Holds.NUMBERS
    if dtype in (pl.Date, pl.Datetime):
        return Holds.ZONED_DATES if getattr(dtype, "time_zone", None) else Holds.DATES
    kinds: dict[type, Holds] = {pl.Boolean: Holds.BOOLEANS, pl.Duration: Holds.DURATIONS, pl.Time: Holds.TIMES}
    return kinds.get(type(dtype), Holds.TEXT)
