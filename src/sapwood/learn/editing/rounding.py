"""Round a tree's thresholds to numbers that people can remember."""

from dataclasses import replace
from decimal import ROUND_HALF_DOWN, ROUND_HALF_UP, Context

import numpy as np

from sapwood.data.schema import Holds, Kind
from sapwood.engine import nearest_above
from sapwood.learn.dataset import Dataset
from sapwood.learn.editing.recounting import count_reaching, recount, send_down
from sapwood.model.codec import read_cuts, write_cuts
from sapwood.model.tree import Tree


def _rounded(value: float, digits: int) -> float:
    """Round to significant digits. A tie goes down, which leaves whole numbers on their sides of 12.5."""
    context = Context(digits, ROUND_HALF_DOWN if value > 0 else ROUND_HALF_UP)
    return float(context.create_decimal(repr(value)))


def round_cuts(tree: Tree, rows: Dataset, digits: int, n_jobs: int | None) -> Tree:
    """Round each cut on plain numbers. One gets more digits where fewer would leave a branch without its rows."""
    (owners, exact), parents = read_cuts(tree.arrays), tree.arrays.parents()
    is_plain = np.array([each.kind is Kind.CONTINUOUS and each.holds is Holds.NUMBERS for each in tree.schema.columns])
    is_next = is_plain[tree.arrays.columns()[owners]] & np.isfinite(exact)

    def has_rows(trial: Tree) -> np.ndarray:
        return count_reaching(trial, send_down(trial, rows, n_jobs)[1]) > 0

    had_rows, cuts, precisions = has_rows(tree), exact.copy(), np.full(len(exact), digits)
    while True:
        cuts[is_next] = list(map(_rounded, exact[is_next].tolist(), precisions[is_next].tolist(), strict=True))
        causes = owners[1:][(cuts[1:] <= cuts[:-1]) & (owners[1:] == owners[:-1])]
        if not len(causes):
            trial = replace(tree, arrays=write_cuts(tree.arrays, cuts))
            is_lost = had_rows & ~(reached := has_rows(trial))
            if not is_lost.any():
                return recount(trial, rows, n_jobs)
            # The cause is the nearest cut above that has moved.
            has_moved = np.bincount(owners, cuts != exact, len(parents)) > 0
            causes = nearest_above(parents, has_moved)[parents[is_lost & reached[parents]]]
        is_next = np.isin(owners, causes) & (cuts != exact)
        precisions += is_next
