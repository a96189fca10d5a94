"""Take the spellings of a category, such as `North`, `north` and `NORTH.`, for one."""

import polars as pl

from sapwood.reading.batches import Cells


def _cased(text: pl.Series) -> pl.Series:
    """Without the differences of width, accents' form, spacing and a last full stop."""
    return text.str.normalize("NFKC").str.replace_all(r"\s+", " ").str.strip_chars().str.replace(r"([^.])\.$", "${1}")


def _keys(text: pl.Series, folds_case: bool) -> pl.Series:
    return _cased(text).str.to_lowercase() if folds_case else _cased(text)


def _are_codes(text: pl.Series) -> bool:
    """Whether letter case may carry meaning: all are as short as `Aa`, or most are mixed like `AaBb`."""
    return bool(
        (text.str.len_chars() <= 2).all()
        or text.str.contains(r"^\S*(\p{Ll}\p{Lu}|\p{Lu}{2}\p{Ll})\S*$").sum() > len(text) / 2
    )


def learn_levels(cells: Cells, text: pl.Series, is_exact: bool) -> tuple[pl.Series, str]:
    """Each category's commonest spelling, and a note on those that only letter case keeps apart."""
    counts = text.alias("text").value_counts().drop_nulls()
    counts = counts.group_by(pl.col("text").str.strip_chars().str.normalize("NFC")).sum()
    counts = counts.filter(~_is_missing(counts["text"], cells))
    if is_exact or (folded := _keys(counts["text"], True)).is_unique().all():
        return counts["text"], ""
    levels = counts.with_columns(key=folded).sort("count", "text", descending=[True, False])
    if not _are_codes(cased := _cased(levels["text"])):
        return levels["text"].filter(levels["key"].is_first_distinct()), ""
    levels = levels.filter(cased.is_first_distinct())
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
        folds_case = _keys(levels, True).n_unique() == _keys(levels, False).n_unique()
        alike = look_up(_keys(clean, folds_case), _keys(levels, folds_case))
        found = alike.fill_null(clean).zip_with(is_open, found)
        if len(
            pairs := sorted(zip(*(each.filter(is_open & alike.is_not_null()) for each in (clean, alike)), strict=True))
        ):
            more = f" (one of {len(pairs):,} such spellings)" if len(pairs) > 1 else ""
            note = f"In column {cells.name!r}, {pairs[0][0]!r:.60} was read as {pairs[0][1]!r:.60}{more}."
    return text.replace(others, found), note
