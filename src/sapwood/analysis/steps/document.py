"""Lines, formulas and tables, written once and shown as text or as Markdown with LaTeX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sapwood.explain.text.whole_table import WholeTable

_NUMBER = r"\d+(?:\.\d+)?(?:e[-+]\d+)?"
_TO_LATEX = [
    (rf"({_NUMBER})/({_NUMBER})", r"\\frac{\1}{\2}"),
    (r"(?<=\d)e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}"),
    (r"\(", r"\\left("),
    (r"\)", r"\\right)"),
    ("log₂", r"\\log_2"),
    ("²", "^2"),
    ("×", r"\\times"),
    ("≤", r"\\le"),
    ("−", "-"),
    ("inf", r"\\infty"),
]
# A notebook looks for formulas again once the Markdown is HTML, but never across an element.
_TO_MARKDOWN = str.maketrans(
    {char: f"\\{char}" for char in "*_`|#~"}
    | {"&": "&amp;", "<": "&lt;", ">": "&gt;", "[": "&#91;", "]": "&#93;"}
    | {"$": "<span>&#36;</span>", "\\": "<span>&#92;</span>"}
)


@dataclass(frozen=True)
class Line:
    """Words, which may be a user's, and then a formula, which holds only numbers and signs."""

    words: str
    formula: str = ""
    level: int = 1  # 0 is a heading, and 2 an item under the line before

    def text(self) -> str:
        return "  " * self.level + (f"{self.words} = {self.formula}" if self.formula else self.words)

    def markdown(self) -> str:
        words, latex = self.words.translate(_TO_MARKDOWN), self.formula
        for pattern, replacement in _TO_LATEX:
            latex = re.sub(pattern, replacement, latex)
        return ("### ", "", "- ")[self.level] + (f"{words} $= {latex}$" if latex else words)


@dataclass(frozen=True)
class Grid:
    """A table of texts, by column."""

    columns: dict[str, list[str]]

    def text(self) -> str:
        return "\n".join(f"    {line}" for line in repr(WholeTable(self.columns)).split("\n"))

    def markdown(self) -> str:
        rows = [list(self.columns), ["---"] * len(self.columns), *zip(*self.columns.values(), strict=True)]
        return "\n".join(f"| {' | '.join(cell.translate(_TO_MARKDOWN) for cell in row)} |" for row in rows)


Block = Line | Grid


class Document(str):
    """Plain text that can also be had as Markdown, which is what a notebook shows."""

    _sections: Sequence[Sequence[Block]]

    @classmethod
    def of(cls, sections: Sequence[Sequence[Block]]) -> Document:
        document = cls("\n\n".join("\n".join(block.text() for block in section) for section in sections))
        document._sections = sections
        return document

    def markdown(self) -> str:
        """The same content, with formulas in LaTeX between dollar signs."""
        return "\n\n".join(block.markdown() for section in self._sections for block in section) + "\n"

    def __repr__(self) -> str:
        return str(self)

    def _repr_markdown_(self) -> str:
        return self.markdown()
