"""Notice when new rows bring far more unseen categories than training would lead one to expect."""

import difflib
from collections import Counter
from collections.abc import Mapping
from typing import Any

from sapwood.data.schema import Column, spelling_of

_LEAST_EXCESS, _CHANCE = 0.1, 0.01
_MOST_COMPARED = 2000  # values, or levels


class UnseenCategoriesWarning(UserWarning):
    """New rows seem to spell a column's categories in another way than the training rows did."""


def _nearest(value: Any, levels: tuple[Any, ...]) -> Any:
    if isinstance(value, str):
        texts = sorted(map(str, levels), key=lambda level: level[:1].casefold() != value[:1].casefold())
        return difflib.get_close_matches(value[:200], [text[:200] for text in texts[:_MOST_COMPARED]], 1, 0)[0]
    alike = [level for level in levels if not isinstance(level, str)]
    try:
        return min(alike, key=lambda level: abs(level - value), default=levels[0])
    except TypeError:  # dates among numbers
        return levels[0]


class Unseen:
    """Counts a column's unseen values, in one table or in batches."""

    def __init__(self, column: Column) -> None:
        self.column, self.n_values, self.n_unseen, self._counts = column, 0, 0, Counter[Any]()

    def add(self, counts: Mapping[Any, int], n_values: int) -> None:
        """`counts` has the rows of each unseen value, among `n_values` rows that are not blank."""
        self.n_values, self.n_unseen = self.n_values + n_values, self.n_unseen + sum(counts.values())
        self._counts = Counter(dict((self._counts + Counter(counts)).most_common(_MOST_COMPARED)))

    def _respelled(self) -> list[Any]:
        """The unseen values that look like a known one, the commonest first."""
        known = self.column.by_spelling
        return [value for value, _ in self._counts.most_common() if spelling_of(value) in known]

    @property
    def is_surprising(self) -> bool:
        """Whether they are far more than expected, or more than expected are known ones in another spelling."""
        from scipy.special import bdtrc

        expected = self.column.unseen_rate
        respelled = sum(self._counts[value] for value in self._respelled())
        is_many = self.n_unseen >= self.n_values * min(2 * expected + _LEAST_EXCESS, (1 + expected) / 2)
        is_sure = bdtrc(self.n_unseen - 1, self.n_values, expected) < _CHANCE
        return bool(is_many and is_sure) or respelled > self.n_values * expected

    def word(self) -> str:
        value = next(iter(self._respelled()), self._counts.most_common(1)[0][0])
        levels, known = self.column.levels, self.column.by_spelling
        nearest = known[spelling_of(value)] if spelling_of(value) in known else _nearest(value, levels)
        return (
            f"Column {self.column.name!r} has unseen categories, which count as missing, in {self.n_unseen:,} of the "
            f"rows. One is {value!r:.80}, and the nearest that the model knows is {nearest!r:.80}."
        )
