"""Guess how much of a search is done. The guess is hopeful, since a search may be refused for it."""

import time
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.optimal.subsets import Subset

_CUTS_AN_ORDERING = 6  # a guess at the cuts tried if all goes well: a higher one makes more searches look too long


class Pace:
    """A pace records a search's progress. The search's threads write here, and the one that waits for them reads."""

    def __init__(self, root: Subset, n_cuts: NDArray[Any]) -> None:
        """Guess the work of one level from `n_cuts`, the number of cuts in each ordering."""
        self._n_rows = root.n_rows
        self._usual_cuts = max(int(np.minimum(n_cuts, _CUTS_AN_ORDERING).sum()), 1)
        self._growth = max(self._usual_cuts / 3, 2)  # of the time, with each level
        self.searched = root  # the subset whose first cuts the threads share
        self.sides_done = 0  # of the cuts that they are trying
        self.nested = defaultdict[int, list[Subset]](list)  # by thread: the searches under way below it
        self.begin_height(0)
        self._start = self._height_start

    def begin_height(self, height: int) -> None:
        """Note that the search now starts on the subtrees of this height."""
        self._height, self._height_start, self.rows_done = height, time.monotonic(), 0

    def _share_of_side(self, nested: list[Subset]) -> float:
        """Guess the share of one side of a cut that a thread has done, from its nested searches."""
        share = 1.0
        for subset in nested[::-1]:
            share = (subset.n_tried + share) / max(self._growth, subset.n_tried + subset.n_open + 1)
        return share

    def share_done(self, depth: int) -> float:
        """Guess the share of the whole search that is done, for a tree of this depth."""
        subset, now = self.searched, time.monotonic()
        sides = self.sides_done + max(map(self._share_of_side, list(self.nested.values())), default=1.0)
        tried = subset.n_tried + sides / 2
        of_search = tried / max(self._usual_cuts, tried + subset.n_open)
        of_height = min((self.rows_done + of_search * subset.n_rows) / self._n_rows, 1)
        # A height that has only just begun says little about its pace, so the lower ones speak for it.
        lower = 1 / self._growth if now - self._height_start < self._height_start - self._start else 0.0
        return (of_height + lower) / (1 + lower) / self._growth ** (depth - self._height)
