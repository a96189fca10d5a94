"""Choose a node's split from the sums of its rows, as the local search would from the rows."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.grow.binned import (
    AMOUNTS,
    COUNT,
    HIGH,
    MINUS_LOW,
    SQUARED_WEIGHTS,
    SQUARES,
    WEIGHT,
    Cuts,
    order_summed,
    score_cuts,
    score_sums,
)
from sapwood.engine.grow.problem import Settings
from sapwood.engine.grow.workspace import make_categories, make_node
from sapwood.engine.inputs.sorting import make_sorter
from sapwood.engine.node.criteria import SQUARED_ERROR
from sapwood.engine.node.state import LANES, Problem, Workspace
from sapwood.engine.split import category_histogram as category_histogram
from sapwood.model.building import Side, Test

Sums = NDArray[np.float64]  # of a bin, or bins × those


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


def empty_sums(n_bins: int, width: int) -> Sums:
    sums = np.zeros((n_bins, width))
    sums[:, :COUNT] = -np.inf
    return sums


def add_sums(first: Sums, *others: Sums) -> Sums:
    total = first.copy()
    for other in others:
        total[:, COUNT:] += other[:, COUNT:]
        np.maximum(total[:, :COUNT], other[:, :COUNT], out=total[:, :COUNT])
    return total


class SplitFinder:
    def __init__(self, totals: Sums, settings: Settings, root_weight: float) -> None:
        self.totals, self._settings = totals, settings
        is_regression = settings.criterion == SQUARED_ERROR
        amounts = totals[AMOUNTS : AMOUNTS + 1 if is_regression else None]
        self._slots = np.arange(1) if is_regression else np.flatnonzero(amounts)
        self.node = node = make_node(
            Problem(
                criterion=settings.criterion, n_outputs=1, n_slots=len(amounts), min_rows_leaf=settings.min_rows_leaf
            )
        )
        node.count, node.n_segments, node.slots["total"] = int(totals[COUNT]), len(self._slots), amounts
        node.segment_slots[: len(self._slots)] = self._slots
        node.min_weight = settings.min_weight_share_leaf * root_weight
        score_sums(node, totals[WEIGHT], totals[SQUARES] if is_regression else 0.0)

    def _score(self, bins: Sums, start: Sums) -> tuple[Any, Any, Sums]:
        """The gain after each bin, the bound inside it, and the sums before it."""
        stride = math.ceil(len(bins) / LANES) * LANES
        before, inside = np.zeros((2, bins.shape[1], stride))
        inside[COUNT:, : len(bins)] = bins.T[COUNT:]
        np.cumsum(inside[:, :-1], axis=1, out=before[:, 1:])
        before[COUNT:] += start[COUNT:, None]
        cuts = Cuts(node=self.node, stride=stride, before=before, inside=inside)
        cuts.gains, cuts.bounds = np.empty((2, stride))
        score_cuts(cuts)
        return cuts.gains[: len(bins)], cuts.bounds[: len(bins)], before.T[: len(bins)]

    def _first_best(self, gains: Any) -> int:
        return int(np.argmax(gains >= gains.max() - self.node.tolerance))

    def _sides(self, left: Sums, known: list[Any], lacks: list[bool]) -> Iterator[Side]:
        return map(Side, known, lacks, (left[WEIGHT], self.totals[WEIGHT] - left[WEIGHT]))

    def cut_ordered(
        self, index: int, column: int, bins: Sums, missing: Sums, before: Sums | None = None
    ) -> tuple[list[Candidate], Any]:
        """The best cut between bins that hold rows, for each route of the blanks; and the bound inside each bin.

        With the sums `before` them, these are only some of the column's bins, and no cut follows the last.
        """
        found, highest, lacks = [], np.zeros(len(bins)), bool(missing[COUNT])
        for goes_left in [False, True] if lacks else [False]:
            gains, bounds, sums = self._score(bins, np.where(goes_left, missing, 0) + (0 if before is None else before))
            highest = np.maximum(highest, bounds)
            gains = gains if before is None else gains[:-1]
            if len(gains) and gains[at := self._first_best(gains)] > -np.inf:
                left, known = sums[at] + bins[at], [bins[at : at + 1, HIGH], -bins[at + 1 : at + 2, MINUS_LOW]]
                test = Test(column, False, *self._sides(left, known, [goes_left, lacks and not goes_left]))
                found.append(Candidate(float(gains.max()), (index, goes_left, bins[at, HIGH]), test, left))
        return found, highest

    def _order(self, codes: Any, bins: Sums, n_levels: int) -> tuple[Any, float]:
        """Each category's place in the order whose best cut is the best subset, and the trust in its gain."""
        count, amounts = len(codes), bins[:, AMOUNTS + self._slots].T
        segments, owners = np.nonzero(amounts if self.node.criterion != SQUARED_ERROR else np.ones_like(amounts))
        categories = make_categories(count, len(owners), len(self.node.slots))
        categories.n_pairs = len(owners)
        present, pairs = categories.present[:count], categories.pairs
        present["code"], present["position"], present["weight"] = np.arange(count), np.arange(count), bins[:, WEIGHT]
        pairs["category"], pairs["segment"], pairs["amount"] = owners, segments, amounts[segments, owners]
        categories.in_node.reshape(-1, category_histogram.N_SUMS)[:, :-1] = bins[:, COUNT : SQUARED_WEIGHTS + 1]
        problem = Problem(category_penalty=self._settings.category_penalty and n_levels > self._settings.most_exact)
        workspace = Workspace(problem=problem, node=self.node, categories=categories, sorter=make_sorter(count))
        penalty_factor = order_summed(workspace, count)
        return present["position"], penalty_factor

    def cut_nominal(self, index: int, column: int, bins: Sums) -> list[Candidate] | None:
        """None if the column does not count as varying. Bin 0 holds the blanks."""
        if column in self._settings.ignored or len(codes := np.flatnonzero(bins[:, COUNT])) < 2:
            return None
        indices, penalty_factor = self._order(codes, bins[codes], len(bins) - 1)
        if not penalty_factor > 0:
            return None
        ordered = np.zeros((indices.max() + 1, bins.shape[1]))
        np.add.at(ordered[:, COUNT:], indices, bins[codes, COUNT:])
        gains, _, sums = self._score(ordered, np.zeros(bins.shape[1]))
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
