"""Decide what each column of a file holds."""

from collections.abc import Iterable

import polars as pl

from sapwood.data.files.batches import Batch, Cells
from sapwood.data.files.columns import Spelling, holds_of, tidy
from sapwood.data.files.dates import Years, read_dates
from sapwood.data.files.headers import find_columns
from sapwood.data.files.spellings import find_unit, read_booleans, read_durations, read_numbers, read_times
from sapwood.data.schema import Holds

_SAMPLE_CELLS = 5000
_STRAY_SHARE, _FEW_WORDS, _MANY_VALUES = 0.05, 5, 20
_TOTAL = r"(?i)^\s*((grand |sub)?totals?|sum|summe|gesamt):?\s*$"


def learn_spellings(batch: Batch, names: Iterable[str]) -> dict[str, Spelling]:
    _refuse_totals(batch)
    as_text = set(find_columns(batch.origin.options.text, batch))
    return {
        name: Spelling(Holds.TEXT, is_exact=True) if name in as_text else _learn(batch.cells(name)) for name in names
    }


def _refuse_totals(batch: Batch) -> None:
    for name, values in batch.columns.items():
        if len(values) > 2 and values[-1] is not None:
            is_total = values.dtype == pl.String and values.tail(1).str.contains(_TOTAL).item()
            if is_total and (same := values == values[-1]).sum() == 1:
                raise batch.cells(name).error(same, "so the last row seems to be totals, not a case. Delete it.")
            return


def _is_mostly(sample: pl.Series, fits: pl.Series) -> bool:
    """Whether what does not fit is a stray, to be reported. In "2, 3, 4, more" it is one of a few categories."""
    n_odd, n_kinds = len(odd := sample.filter(~fits)), sample.filter(fits).n_unique()
    if n_odd <= _STRAY_SHARE * len(sample) or (n_odd == 1 and n_kinds > 1):
        return True
    return odd.n_unique() <= _FEW_WORDS and n_kinds > _MANY_VALUES


def _is_codes(values: pl.Series, sample: pl.Series) -> bool:
    """Digits that a number would not keep: a leading zero, or more than 64 bits."""
    return not sample.str.contains("[.,]").any() and values.str.contains(r"^\s*(0[0-9]+|[0-9]{20,})\s*$").any()


def _is_seasons(sample: pl.Series) -> bool:
    """In 2001-02 and 2002-03, each second number is the next year, and no month."""
    first, second = (
        part.cast(pl.Int64) for part in sample.str.extract_groups(r"^([0-9]{4})-([0-9]{2})$").struct.unnest()
    )
    return bool(((first + 1) % 100 == second).fill_null(False).all())


def _as_numbers(sample: pl.Series) -> Spelling | None:
    is_few = sample.n_unique() <= min(_MANY_VALUES, len(sample) / 2) and not sample.str.contains("[0-9][.,][0-9]").any()
    unit = "" if (unit := find_unit(sample)).isalpha() and is_few else unit  # "3 stars" is as good a category
    # 1B and 2B are names, and one 4B among numbers is a stray.
    scales = sample.str.contains("[0-9] ?[kK]$|[.,][0-9]+ ?[MB]$").sum() > max(1, _STRAY_SHARE * len(sample))
    point, comma = read_numbers(sample, unit, scales).values()
    fits = point.is_not_null() | comma.is_not_null()
    is_numbers = fits.sum() >= (1 - _STRAY_SHARE) * len(sample) if scales else _is_mostly(sample, fits)
    return Spelling(Holds.NUMBERS, unit, scales=scales) if unit or is_numbers else None


def _learn(cells: Cells) -> Spelling:
    values, present, options = cells.values, cells.values.drop_nulls(), cells.origin.options
    # Where only some values have a label, as the ends of a scale may, the column keeps its numbers.
    labels = cells.origin.labels.get(cells.name)
    if set(present.unique()) <= labels.keys() if labels else cells.name in cells.origin.ordered:
        return Spelling(Holds.TEXT)
    if values.dtype != pl.String:
        return Spelling(holds_of(values.dtype))
    sample = tidy(present.gather_every(len(present) // _SAMPLE_CELLS + 1), options.missing_words()).drop_nulls()
    if sample.is_empty():
        sample = tidy(present, options.missing_words()).drop_nulls().head(_SAMPLE_CELLS)
    if sample.is_empty():
        return Spelling(Holds.TEXT)
    if not read_booleans(sample).has_nulls():
        words = tidy(present.unique(), options.missing_words(among_text=True)).drop_nulls()
        return Spelling(Holds.TEXT if read_booleans(words).has_nulls() else Holds.BOOLEANS)
    if cells.name not in cells.origin.declared_text:
        if sample.cast(pl.Float64, strict=False).null_count() == 0:
            return Spelling(Holds.TEXT if _is_codes(values, sample) else Holds.NUMBERS)
        if not _is_codes(values, sample) and (spelling := _as_numbers(sample)):
            return spelling
    if sample.str.contains("[0-9]").any() and not _is_seasons(sample):
        readings, is_zoned, _ = read_dates(sample, Years(), options.date_order)
        if _is_mostly(sample, readings["dmy"].is_not_null() | readings["mdy"].is_not_null()):
            return Spelling(Holds.ZONED_DATES if is_zoned.sum() > len(sample) / 2 else Holds.DATES)
        is_time, is_duration = read_times(sample).is_not_null(), read_durations(sample).is_not_null()
        if (is_duration & ~is_time & sample.str.contains(":")).any() and _is_mostly(sample, is_duration):
            return Spelling(Holds.DURATIONS)
        if _is_mostly(sample, is_time):
            return Spelling(Holds.TIMES)
    return Spelling(Holds.TEXT)
