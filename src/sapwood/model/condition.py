"""What a branch asks of a row."""

import math
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from typing import Any, NamedTuple

from sapwood.data.schema import Column


class Term(NamedTuple):
    """A column's part in a weighted sum."""

    place: int
    name: str
    weight: float


class Remainder(Set[int]):
    """A large set of codes less a few. Down a tree, copies would take time and memory for nodes × categories."""

    def __init__(self, whole: Set[int], removed: frozenset[int]) -> None:
        self.whole, self.removed, self._length = whole, removed, len(whole) - len(removed)

    @classmethod
    def _from_iterable(cls, codes: Iterable[Any]) -> frozenset[Any]:
        return frozenset(codes)

    def removed_since(self, start: Set[int] | None) -> tuple[Set[int], set[int]]:
        """Go back to `start`, or else to the first set that is no remainder; and give all that was removed since."""
        link: Set[int] = self
        removed = set[int]()
        while isinstance(link, Remainder) and link is not start:
            removed |= link.removed
            link = link.whole
        return link, removed

    def __len__(self) -> int:
        return self._length

    def __contains__(self, code: object) -> bool:
        link: Set[int] = self
        while isinstance(link, Remainder):
            if code in link.removed:
                return False
            link = link.whole
        return code in link

    def __iter__(self) -> Iterator[int]:
        first, removed = self.removed_since(None)
        return iter(first - removed)

    def __hash__(self) -> int:
        return self._hash()


@dataclass(frozen=True)
class Condition:
    """The values of one column, or of a weighted sum of columns, that take a branch.

    Attributes
    ----------
    index, column
        The column's position, and its name, kind and levels. Each sum has a negative position of its own.
    low, high : float or None
        Known values take the branch when ``low < value <= high``; None sets no limit.
    codes : set of int, or None
        In place of the limits, for a column with levels: those that take the branch.
    reaching : set of int
        The levels that reach the node, whichever branch they take.
    missing : bool
        Whether missing values and unseen categories take the branch.
    missing_learned : bool
        Whether training rows showed them that way; if not, they follow the heavier branch.
    margin : float
        No training value at this node lies nearer than this to a limit.
    terms : tuple of Term
        Of a sum, which adds them in this order and is missing if one of them is.
    tolerance : float
        The share by which each weight may change with no training row taking another branch.
    """

    index: int
    column: Column
    missing: bool
    missing_learned: bool
    low: float | None = None
    high: float | None = None
    margin: float = 0.0
    codes: Set[int] | None = None
    reaching: Set[int] = frozenset()
    terms: tuple[Term, ...] = ()
    tolerance: float = 0.0

    @property
    def indices(self) -> list[int]:
        """The positions of the columns that it reads."""
        return [term.place for term in self.terms] or [self.index]

    @property
    def other_codes(self) -> Set[int]:
        """The levels that reach the node and take another branch."""
        if isinstance(self.codes, Remainder):
            start, removed = self.codes.removed_since(self.reaching)
            if start is self.reaching:
                return removed
        return self.reaching - (self.codes or frozenset())

    @property
    def levels(self) -> list[Any] | None:
        """The categories that take the branch, in the column's order."""
        return None if self.codes is None else [self.column.levels[code] for code in sorted(self.codes)]

    @property
    def takes_no_known(self) -> bool:
        return self.low == math.inf or (self.codes is not None and not self.codes)

    @property
    def takes_all_known(self) -> bool:
        return self.high == math.inf or (self.codes is not None and len(self.codes) == len(self.reaching))
