"""Take the spellings of a category, such as `North`, `north` and `NORTH.`, for one."""

import re

import polars as pl

from sapwood.data.files.batches import Cells

_CODE = re.compile(r"(?i)(?!(no|s[ií]|ja|ok|on)$)(..?|(([a-z])\4++)++)")


def _cased(text: pl.Series) -> pl.Series:
    """Without the differences of width, accents' form, spacing and a last full stop."""
    return text.str.normalize("NFKC").str.replace_all(r"\s+", " ").str.strip_chars().str.replace(r"([^.])\.$", "${1}")


def _keys(text: pl.Series, folds_case: bool) -> pl.Series:
    return _cased(text).str.to_lowercase() if folds_case else _cased(text)


def _may_be_codes(cased: pl.Series) -> pl.Series:
    """Where letter case may carry meaning: in one or two letters, in genotypes, and among keys such as `x7Fq`."""
    is_keys = cased.str.contains(r"^\S*(\p{Ll}\p{Lu}|\p{Lu}{2}\p{Ll})\S*$").sum() > len(cased) / 2
    return pl.Series([is_keys or bool(_CODE.fullmatch(text)) for text in cased], dtype=pl.Boolean)


def learn_levels(cells: Cells, text: pl.Series, is_exact: bool) -> tuple[pl.Series, str]:
    """Each category's commonest spelling, and a note on those that only letter case keeps apart."""
    counts = text.alias("text").value_counts().drop_nulls()
    counts = counts.group_by(pl.col("text").str.strip_chars().str.normalize("NFC")).sum()
    counts = counts.filter(~_is_missing(counts["text"], cells))
    if is_exact or (folded := _keys(counts["text"], True)).is_unique().all():
        return counts["text"], ""
    levels = counts.with_columns(key=folded).sort("count", "text", descending=[True, False])
    levels = levels.with_columns(own=_cased(levels["text"]))
    is_code = _may_be_codes(levels["own"])
    levels = levels.filter(levels["own"].zip_with(is_code, levels["key"] + "\0").is_first_distinct())
    twins = levels.filter(pl.col("key") == pl.col("key").filter(pl.col("key").is_duplicated()).first())["text"]
    note = (
        f"Column {cells.name!r} holds short codes, so {twins[0]!r} and {twins[1]!r} stay apart." if len(twins) else ""
    )
    return levels["text"], note


def _is_missing(text: pl.Series, cells: Cells) -> pl.Series:
    """A code that the user named is missing in any spelling, and as any form of its number."""
    options = cells.origin.options
    found, codes = text.is_in(options.missing_words(among_text=True)), pl.Series(options.missing, dtype=pl.String)
    if len(codes):
        numbers = codes.str.strip_chars().cast(pl.Float64, strict=False).drop_nulls()
        words = _keys(codes.filter(codes.str.len_chars() > 2), True)
        found |= text.cast(pl.Float64, strict=False).is_in(numbers.implode()) | _keys(text, True).is_in(words.implode())
    return found.fill_null(False)


def match_levels(cells: Cells, text: pl.Series, levels: pl.Series) -> tuple[pl.Series, str]:
    """The text in the spellings of `levels`, which are never missing; and a note on what more than spaces changed."""
    distinct = text.unique().drop_nulls()
    if (others := distinct.filter(~distinct.is_in(levels.implode()))).is_empty():
        return text, ""

    def look_up(keys: pl.Series, own: pl.Series) -> pl.Series:
        is_alone = own.is_unique()
        return keys.replace_strict(own.filter(is_alone), levels.filter(is_alone), default=None, return_dtype=pl.String)

    clean = others.str.strip_chars().str.normalize("NFC")
    found = look_up(clean, levels.str.strip_chars().str.normalize("NFC"))
    is_open, note = found.is_null() & ~_is_missing(clean, cells), ""
    if is_open.any():
        cased, own = _cased(clean), _cased(levels)
        folded = look_up(cased.str.to_lowercase(), own_folded := own.str.to_lowercase())
        if own_folded.n_unique() < own.n_unique():  # case carries meaning in this column's codes
            folded = folded.zip_with(~_may_be_codes(cased), folded.clear(len(folded)))
        alike = look_up(cased, own).fill_null(folded)
        found, is_changed = alike.fill_null(clean).zip_with(is_open, found), is_open & alike.is_not_null()
        if pairs := sorted(zip(clean.filter(is_changed), alike.filter(is_changed), strict=True)):
            more = f" (one of {len(pairs):,} such spellings)" if len(pairs) > 1 else ""
            note = f"In column {cells.name!r}, {pairs[0][0]!r:.60} was read as {pairs[0][1]!r:.60}{more}."
    return text.replace(others, found), note
