"""Measure, wrap and shorten text."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache

Measure = Callable[[str], float]  # a line's width, in units of the font's size

# Upper bounds on the widths of Helvetica's and Arial's characters.
_GROUPS = {
    0.28: " !',./:;I[\\]fijlt|",
    0.36: '"()-`r{}',
    0.56: "#$*0123456789?JL^_abcdeghknopqsuvxyz",
    0.62: "+<=>FTZ~±≤",
    0.73: "&ABCDEHKNPRSUVXYw",
    0.84: "GMOQm",
    0.95: "%W",
}
_WIDTHS = {character: width for width, characters in _GROUPS.items() for character in characters}
# A sign stays with its number, and "or" with "missing".
_BREAK = re.compile(r"(?<![≤>=±+−])(?<!\bor) +")
_SIGN_OF_SUM = re.compile(r" [+−] ")
_BETWEEN_TERMS = re.compile(r" (?=[+−≤>] |<= |or missing$)")
_OVERHANG = 1.4  # a wider box is better than a broken word, date or term


@cache
def _character_width(character: str) -> float:
    base = unicodedata.normalize("NFD", character)[0]
    if unicodedata.combining(base):
        return 0.0
    if unicodedata.category(base) == "So":  # emoji
        return 1.4
    return _WIDTHS.get(base, 0.72 if base.islower() else 1.05)


@lru_cache(maxsize=64)  # a line is measured several times in a row
def helvetica_width(text: str) -> float:
    """An SVG cannot ask its viewer how wide a text will be, so this errs on the wide side."""
    return sum(map(_character_width, text))


def _unbroken(text: str, widest: float, measure: Measure) -> list[str]:
    """Words, or the terms of a sum where they fit."""
    if not _SIGN_OF_SUM.search(text):
        return _BREAK.split(text)
    terms = _BETWEEN_TERMS.split(text)
    return [part for term in terms for part in ([term] if measure(term) <= widest else _BREAK.split(term))]


def wrap(text: str, width: float, measure: Measure = helvetica_width, most_lines: int | None = None) -> list[str]:
    """Break a text into lines of about this width. Beyond `most_lines`, those before the last are left out.

    >>> wrap("age ≤ 9.5 or missing", 7)
    ['age ≤ 9.5', 'or missing']
    >>> wrap("spent − 1.007 × net pay ≤ 3", 8)
    ['spent', '− 1.007 × net pay', '≤ 3']
    """
    if measure(text) <= width:
        return [text]
    lines: list[str] = []
    for word in _unbroken(text, _OVERHANG * width, measure):
        if lines and measure(joined := f"{lines[-1]} {word}") <= width:
            lines[-1] = joined
        elif measure(word) <= _OVERHANG * width:
            lines.append(word)
        else:
            lines.append("")
            for character in word:
                if measure(lines[-1] + character) > width:
                    lines.append("")
                lines[-1] += character
    if most_lines is not None and len(lines) > most_lines:
        return [*lines[: most_lines - 2], lines[most_lines - 2] + "…", lines[-1]]
    return lines
