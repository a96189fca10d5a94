"""What `sapwood fit` did to its file's cells, which an export must do too, or else ask of its caller."""

import json
import re
import unicodedata
from collections import Counter
from typing import Any, NamedTuple

from sapwood.data.recall import recall
from sapwood.data.schema import Column, Holds
from sapwood.model.estimator import Estimator

_TIMES = Holds.DATES, Holds.ZONED_DATES, Holds.TIMES, Holds.DURATIONS


def key_of(text: str, folds_case: bool) -> str:
    """What the spellings of a category share. The tests hold it to `data/files/categories.py`."""
    text = re.sub(r"([^.])\.$", r"\1", " ".join(unicodedata.normalize("NFKC", text).split()))
    return text.lower() if folds_case else text


class Habit(NamedTuple):
    """How one column was read."""

    column: Column
    words: list[str]  # that meant no value in the file
    codes: list[float]  # likewise numbers
    asks: list[str]  # what no export does
    has_odd_text: bool  # whether the file's text went beyond printable ASCII
    usual_words: list[str]  # all that mean no value among numbers and dates

    @property
    def is_text(self) -> bool:
        return self.column.holds is Holds.TEXT

    @property
    def folds_case(self) -> bool:
        return len({key_of(level, True) for level in self.column.levels}) == len(self.keys(False))

    def keys(self, folds_case: bool) -> set[str]:
        return {key_of(level, folds_case) for level in self.column.levels}

    def by_spelling(self, folds_case: bool) -> dict[str, str]:
        """The category of each key that only one has. Where case tells some apart, short codes keep theirs."""
        keys = [key_of(level, folds_case) for level in self.column.levels]
        counts, shortest = Counter(keys), 3 if folds_case and not self.folds_case else 0
        return {
            key: level
            for key, level in zip(keys, self.column.levels, strict=True)
            if counts[key] == 1 and len(key) >= shortest
        }

    @property
    def is_exact(self) -> bool:
        """Whether its categories differ in no more than spelling, as after `--text`."""
        return len(self.keys(False)) < len(self.column.levels)

    def steps(self) -> list[str]:
        """Every step from the file's cells to the model's values, beyond trimming."""
        steps = [f"take {', '.join(map(_quoted, missing))} as missing"] if (missing := self.words + self.codes) else []
        if self.is_text and not self.is_exact:
            case = "letter case, " if self.folds_case else "letter case (except in short codes), "
            steps.append(
                f"spell each value as the category that it equals but for {case}spacing, a last full stop and NFKC"
            )
        return steps + self.asks


def _quoted(value: Any) -> str:
    """In ASCII, and with no star, so that it can end no comment."""
    return json.dumps(value).replace("*", r"\u002a")


def _asks(column: Column, facts: Any, missing: list[str]) -> list[str]:
    unit, convention, asks = recall(facts, "unit", str), recall(facts, "convention", str), []
    if recall(facts, "has_labels", bool):
        asks.append("replace each code by its value label")
    if column.holds is Holds.NUMBERS and recall(facts, "is_written_out", bool):
        mark = "a comma" if convention == "," else "a point"
        scale = "; K, M and B multiply" * recall(facts, "scales", bool)
        unit = f"drop the unit {_quoted(unit)}, " if unit else ""
        asks.append(
            f"make plain numbers: the file's decimal mark is {mark}; {unit}drop marks of thousands; (5) is -5{scale}"
        )
    if column.holds in _TIMES and recall(facts, "is_written_out", bool):
        order = "year" if recall(facts, "year_first", bool) else {"dmy": "day", "mdy": "month"}.get(convention)
        span = f", from about {column.years[0]} to {column.years[1]}" if column.years else ""
        asks.append(f"parse the text as {column.holds}{f', with the {order} first' if order else ''}{span}")
    if column.holds in _TIMES and missing:
        asks.append(f"take {', '.join(map(_quoted, missing))} as missing")
    return asks


def _as_number(word: str) -> float | None:
    return float(word.replace(",", ".")) if re.fullmatch(r"\s*[-+]?\d+([.,]\d*)?(e[-+]?\d+)?\s*", word) else None


def _is_plain(word: str) -> bool:
    """Whether an export reads it as a number by itself."""
    return "," not in word and _as_number(word) is not None


def habits_of(model: Estimator, columns: list[Column]) -> list[Habit]:
    """One for each column; none unless the model came from `sapwood fit`."""
    source = getattr(model, "source_", None)
    if not (isinstance(source, dict) and "spellings" in source) or recall(source, "is_sparse", bool):
        return []
    missing = list(map(str, recall(source, "missing", list)))
    codes = [code for code in map(_as_number, missing) if code is not None]

    def habit(column: Column) -> Habit:
        facts, is_number = recall(recall(source, "spellings", dict), column.name, dict), column.holds is Holds.NUMBERS
        words = [str(word) for word in recall(facts, "missing_words", list) if not (is_number and _is_plain(str(word)))]
        quotes = ["strip the single quotes around each value"] * recall(source, "has_single_quotes", bool)
        usual = [] if column.holds is Holds.TEXT else list(map(str, recall(source, "missing_words", list)))
        asks, has_odd_text = quotes + _asks(column, facts, missing), recall(facts, "has_odd_text", bool)
        return Habit(column, words, codes if is_number else [], asks, has_odd_text, usual)

    return list(map(habit, columns))


PREFACE = "Sapwood read this model's file in ways that the export does not. First do this:"


def word_steps(steps: dict[str, list[str]], trims: bool = False) -> str:
    """What a caller must do first, given the steps by column; nothing if there are none."""
    lines = [f"- {_quoted(name)}: {'; '.join(own)}." for name, own in steps.items() if own]
    lines = ["- Every column: strip the spaces around each value.", *lines] if trims else lines
    return "\n".join([PREFACE, *lines]) if lines else ""


def word_all_steps(habits: list[Habit]) -> str:
    """For an export that takes only the model's own values."""
    steps = {each.column.name: each.steps() for each in habits}
    return word_steps(steps, trims=any(each.is_text for each in habits))
