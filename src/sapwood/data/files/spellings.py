"""Numbers, times and durations as people write them. Each function gives null for a cell that it cannot read."""

import re

import polars as pl

Readings = dict[str, pl.Series]  # the values under each of two conventions

_SIGNS = dict(zip("０１２３４５６７８９．，－＋−–\xa0\u202f\u2009’", "0123456789.,-+--   '", strict=True))
_UNIT = re.compile(
    r"[-+(]?([$€£¥₹])\s?[-\d.,\s]+\)?|[-+]?\d[\d.,\s]*?(?:\s?([%$€£¥₹])|\s([^\d\s]{1,8})|([a-zµ][A-Za-z]{0,3}|°[CF]?))"
)
_DURATION = r"^(?:(-?[0-9]{1,6}) days?(?:,? \+?|$))?(?:([0-9]{1,6}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?))?$"
_POWERS = {"k": "e3", "K": "e3", "M": "e6", "B": "e9"}


def find_unit(cells: pl.Series) -> str:
    """The commonest currency sign, percent sign or short word, if nearly every cell has one beside a number."""
    sample = cells.head(200).str.replace(r"([0-9])[kKMB]$", "${1}").to_list()
    units = [found[found.lastindex or 0] for cell in sample if (found := _UNIT.fullmatch(cell))]
    usual = max(units, key=units.count, default="")
    return usual if len(units) > 0.9 * len(sample) and units.count(usual) > 0.5 * len(sample) else ""


def read_numbers(cells: pl.Series, unit: str = "", scales: bool = False) -> Readings:
    """With a decimal point, and with a decimal comma. The other mark, a space or an apostrophe may group thousands."""
    if cells.str.contains("[^-+0-9.,eE]").any():
        if unit:  # a word may be singular or plural
            cells = cells.str.replace(pl.escape_regex(unit.removesuffix("s") or unit) + "s?" * unit.isalpha(), "")
        cells = cells.str.replace_many(_SIGNS).str.strip_chars().str.replace(r"^\((.*)\)$", "-${1}")
        cells = cells.str.replace(r"^([-+]) +", "${1}").str.replace_all("[ ']", "_")
        if scales:  # as in 125K
            cells = cells.str.replace("([0-9])_([kKMB])$", "${1}${2}").str.replace_many(_POWERS)
    if cells.str.ends_with("-").any():
        cells = cells.str.replace("^(.+)-$", "-${1}")
    readings = {}
    for mark, other in ".,", ",.":
        whole = f"[0-9]*|[1-9][0-9]{{0,2}}(?:[{other}_][0-9]{{3}})+"
        is_valid = cells.str.contains(f"(?i)^[-+]?(?:(?:{whole})(?:[{mark}][0-9]*)?(?:e[-+]?[0-9]+)?|inf|infinity)$")
        plain = cells.str.replace_many([other, "_", mark], ["", "", "."])
        readings[mark] = pl.select(pl.when(is_valid).then(plain.cast(pl.Float64, strict=False))).to_series().alias("")
    return readings


def read_times(cells: pl.Series) -> pl.Series:
    """Times of day."""
    cells = cells.str.replace(r"^([0-9]{2})\.([0-9]{2})\.([0-9]{2})$", "${1}:${2}:${3}")
    cells = cells.str.replace(r"(?i)^([0-9]{1,2}:[0-9]{2})( ?[AP]M)?$", "${1}:00${2}")
    times = cells.str.to_time("%H:%M:%S%.f", strict=False)
    return times.fill_null(cells.str.to_time("%I:%M:%S %p", strict=False)) if times.has_nulls() else times


def read_durations(cells: pl.Series) -> pl.Series:
    """As Python, pandas and spreadsheets write them. A bare number is none: it may count days or seconds."""
    parts = cells.str.extract_groups(_DURATION).struct.unnest()
    days, hours, minutes, seconds = (part.cast(pl.Float64).fill_null(0) for part in parts)
    total = ((days * 24 + hours) * 60 + minutes) * 60 * 10**6 + (seconds * 10**6).round()
    return pl.select(pl.when(cells.str.contains(_DURATION)).then(total.cast(pl.Duration("us")))).to_series().alias("")


def read_booleans(cells: pl.Series, loosely: bool = False) -> pl.Series:
    words = {"true": True, "false": False}
    if loosely:
        words |= {"1": True, "0": False, "1.0": True, "0.0": False, "yes": True, "no": False}
    return cells.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Boolean)
