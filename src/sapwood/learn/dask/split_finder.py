"""Choose a node's split from the sums of its rows, as the local search would from the rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sapwood.engine.binned import COUNT, HIGH, MINUS_LOW, WEIGHT, SummedNode, Sums
from sapwood.learn.settings import Settings
from sapwood.model.building import Side, Test


class Candidate(NamedTuple):
    gain: float
    rank: tuple[int, bool, float]  # the lowest wins a tie: the column's place in the draw, the route of blanks, the cut
    test: Test
    left: Sums


class Stretch(NamedTuple):
    """Neighbouring bins of a column, inside which a better cut may lie."""

    position: int
    column: int
    first: int
    last: int
    n_rows: int
    before: Sums  # the known values below it
    missing: Sums


class SplitFinder:
    """This finds the candidates of one node, and the best of them."""

    def __init__(self, totals: Sums, settings: Settings, root_weight: float) -> None:
        self.totals, self._settings, self.node = totals, settings, SummedNode(totals, settings, root_weight)

    def _first_best(self, gains: Any) -> int:
        return int(np.argmax(gains >= gains.max() - self.node.tolerance))

    def _sides(self, left: Sums, known: list[Any], lacks: list[bool]) -> Iterator[Side]:
        return map(Side, known, lacks, (left[WEIGHT], self.totals[WEIGHT] - left[WEIGHT]), strict=True)

    def cut_ordered(
        self, index: int, column: int, bins: Sums, missing: Sums, before: Sums | None = None
    ) -> tuple[list[Candidate], Any]:
        """The best cut between bins that hold rows, for each route of the blanks; and the bound inside each bin.

        With the sums `before` them, these are only some of the column's bins, and no cut follows the last.
        """
        found, highest, lacks = [], np.zeros(len(bins)), bool(missing[COUNT])
        for goes_left in [False, True] if lacks else [False]:
            gains, bounds, sums = self.node.score(
                bins, np.where(goes_left, missing, 0) + (0 if before is None else before)
            )
            highest = np.maximum(highest, bounds)
            gains = gains if before is None else gains[:-1]
            if len(gains) and gains[at := self._first_best(gains)] > -np.inf:
                left, known = sums[at] + bins[at], [bins[at : at + 1, HIGH], -bins[at + 1 : at + 2, MINUS_LOW]]
                test = Test(column, False, *self._sides(left, known, [goes_left, lacks and not goes_left]))
                found.append(Candidate(float(gains.max()), (index, goes_left, bins[at, HIGH]), test, left))
        return found, highest

    def cut_nominal(self, index: int, column: int, bins: Sums) -> list[Candidate] | None:
        """None if the column does not count as varying. Bin 0 holds the blanks."""
        if column in self._settings.ignored or len(codes := np.flatnonzero(bins[:, COUNT])) < 2:
            return None
        indices, penalty_factor = self.node.order_categories(bins[codes], len(bins) - 1)
        if not penalty_factor > 0:
            return None
        ordered = np.zeros((indices.max() + 1, bins.shape[1]))
        np.add.at(ordered[:, COUNT:], indices, bins[codes, COUNT:])
        gains, _, sums = self.node.score(ordered, np.zeros(bins.shape[1]))
        at = self._first_best(gains)
        if gains[at] == -np.inf:
            return []
        left, sides = sums[at] + ordered[at], [codes[indices <= at], codes[indices > at]]
        known, lacks = [side[side > 0] - 1 for side in sides], [bool(side[0] == 0) for side in sides]
        test = Test(column, True, *self._sides(left, known, lacks))
        return [Candidate(float(gains.max()) * penalty_factor, (index, False, 0), test, left)]

    def best(self, candidates: list[Candidate]) -> Candidate | None:
        bar = max((each.gain for each in candidates), default=0) - self.node.tolerance
        return min((each for each in candidates if each.gain >= bar), key=lambda each: each.rank, default=None)


def list_stretches(index: int, column: int, bins: Sums, is_hopeful: Any, most_rows: int) -> Iterator[Stretch]:
    """`is_hopeful` marks some of the bins that hold known values."""
    numbers = np.flatnonzero(bins[1:, COUNT]) + 1
    known = np.where(np.arange(bins.shape[1]) >= COUNT, bins[numbers], 0)
    before, run = known.cumsum(axis=0) - known, list[int]()
    for at in [*np.flatnonzero(is_hopeful & (-bins[numbers, MINUS_LOW] < bins[numbers, HIGH])).tolist(), -1]:
        if run and (at != run[-1] + 1 or known[[*run, at], COUNT].sum() > most_rows):
            first, last = numbers[[run[0], run[-1]]].tolist()
            yield Stretch(index, column, first, last, int(known[run, COUNT].sum()), before[run[0]], bins[0])
            run = []
        run.append(at)
