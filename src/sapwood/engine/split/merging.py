"""Merge a column's categories into groups that differ, as CHAID does (Kass, 1980).

A group's *sums* are its count of each class; or for numbers its count, and its sums of deviations and of their squares.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, kernel, routine
from sapwood.engine.compiler.structs import Floats, Ints, Struct, record, tail
from sapwood.engine.node.criteria import TIE
from sapwood.engine.node.tails import log_chi_square_tail, log_f_tail

MOST_GROUPS = 256  # that are merged pair by pair, in time that grows with their cube
N_MOMENTS = 3
_ROUNDING = 1e-13  # of a sum of squares
_FEW_CATEGORIES, _CASES_A_CATEGORY = 12, 3
# `gone` joined `kept`, because they did not differ or because one of them `is_small`.
MERGE = record(
    kept=np.int32, gone=np.int32, is_small=np.bool_, statistic=np.float64, freedom=np.int64, log_p=np.float64
)


class Merging(Struct):
    """This struct holds one column's groups, and the figures of the last test of some of them."""

    is_regression: bool
    width: int  # of a group's sums
    sums: Floats  # groups × width
    rows: Floats  # by group
    is_ordered: bool  # only neighbours may merge
    is_floating: bool  # the first group is the missing values alone, which may join any other
    n_groups: int  # at the start
    left: Ints  # the groups that are left, in order
    n_left: int
    pair: Ints
    log_ps: Floats  # groups × groups, or NaN where a pair is yet to be tested
    merges: Annotated[NDArray[Any], MERGE]
    scratch: Floats
    statistic: float
    freedom: int
    freedom_within: float  # of an F test
    log_p: float


def make_merging(width: int, is_regression: bool, most: int) -> Merging:
    """Allocate room for `most` groups."""
    return Merging(
        is_regression=is_regression,
        width=width,
        sums=np.empty(most * width),
        rows=np.empty(most),
        left=np.arange(most, dtype=np.int32),
        pair=np.empty(2, np.int32),
        scratch=np.empty(most + 1),
    )


@inline
def _test_classes(merging: Merging, groups: Ints, count: int) -> None:
    """Do Pearson's test on some groups × the classes that they have."""
    sums, width, sizes, whole, statistic, n_classes = merging.sums, merging.width, merging.scratch, 0.0, 0.0, 0
    for i in range(count):
        sizes[i] = 0.0
        for slot in range(width):
            sizes[i] += sums[groups[i] * width + slot]
        whole += sizes[i]
    for slot in range(width):
        total = 0.0
        for i in range(count):
            total += sums[groups[i] * width + slot]
        n_classes += total > 0
        for i in range(count if total > 0 else 0):
            expected = total * (sizes[i] / whole)
            gap = sums[groups[i] * width + slot] - expected
            statistic += gap * (gap / expected)
    statistic *= statistic > _ROUNDING**2 * whole
    merging.statistic, merging.freedom = statistic, (count - 1) * (n_classes - 1)
    merging.log_p = log_chi_square_tail(statistic, float(merging.freedom))


@inline
def _test_numbers(merging: Merging, groups: Ints, count: int) -> None:
    """Do the F test on some groups."""
    whole = total = squares = between = within = 0.0
    for i in range(count):
        own = tail(merging.sums, groups[i] * N_MOMENTS)
        whole, total, squares = whole + own[0], total + own[1], squares + own[2]
    for i in range(count):
        own = tail(merging.sums, groups[i] * N_MOMENTS)
        between += own[0] * (own[1] / own[0] - total / whole) ** 2
        within += own[2] - own[1] * (own[1] / own[0])
    between, least = between * (between > _ROUNDING * squares), _ROUNDING * squares
    merging.freedom, merging.freedom_within = count - 1, whole - count
    merging.statistic = 0.0
    if between and whole > count:
        merging.statistic = between / (count - 1) / within * (whole - count) if within > least else np.inf
    # Where no group varies, p stays above 0, so that such tests can still be ranked.
    merging.log_p = log_f_tail(between, max(within, least), float(count - 1), whole - count)


@routine
def test_groups(merging: Merging, groups: Ints, count: int) -> float:
    """Test whether some groups differ. Write the figures, and return the logarithm of p."""
    if merging.is_regression:
        _test_numbers(merging, groups, count)
    else:
        _test_classes(merging, groups, count)
    return merging.log_p


@routine
def _likest_pair(merging: Merging, among: int) -> int:
    """Return the pair that may merge and has the highest p, as first << 32 | second of their places in `left`.

    Unless `among` is −1, it must be one of them. The first pair wins a tie.
    """
    best, found, left, pair = -np.inf, 0, merging.left, merging.pair
    for i in range(merging.n_left):
        is_free = not merging.is_ordered or (merging.is_floating and i == 0)
        for j in range(i + 1, merging.n_left if is_free else min(i + 2, merging.n_left)):
            if (among < 0) | (among == i) | (among == j):
                at = left[i] * merging.n_groups + left[j]
                if merging.log_ps[at] != merging.log_ps[at]:
                    pair[0], pair[1] = left[i], left[j]
                    merging.log_ps[at] = test_groups(merging, pair, 2)
                if not found or merging.log_ps[at] > best + TIE:
                    best, found = merging.log_ps[at], i << 32 | j
    pair[0], pair[1] = left[found >> 32], left[found & 0xFFFFFFFF]
    test_groups(merging, pair, 2)
    return found


@routine
def _merge(merging: Merging, places: int, is_small: bool) -> None:
    """Merge the pair that was just tested, and record that."""
    stays, goes, left, width = places >> 32, places & 0xFFFFFFFF, merging.left, merging.width
    if merging.is_floating and not stays:  # the missing values take on the other's place in the order
        stays, goes, merging.is_floating = goes, stays, False
    step = merging.merges[merging.n_groups - merging.n_left]
    step.kept, step.gone, step.is_small = left[stays], left[goes], is_small
    step.statistic, step.freedom, step.log_p = merging.statistic, merging.freedom, merging.log_p
    merging.rows[step.kept] += merging.rows[step.gone]
    for at in range(width):
        merging.sums[step.kept * width + at] += merging.sums[step.gone * width + at]
    for other in range(merging.n_groups):
        merging.log_ps[step.kept * merging.n_groups + other] = np.nan
        merging.log_ps[other * merging.n_groups + step.kept] = np.nan
    merging.n_left -= 1
    for i in range(goes, merging.n_left):
        left[i] = left[i + 1]


@routine
def merge_groups(merging: Merging, log_alpha: float, least_rows: int, fewest: int) -> None:
    """Merge pairs while their p exceeds alpha and more than `fewest` are left. Then merge the small, smallest first."""
    merging.n_left = merging.n_groups
    for i in range(merging.n_groups):
        merging.left[i] = i
    for at in range(merging.n_groups**2):
        merging.log_ps[at] = np.nan
    while merging.n_left > fewest:
        places = _likest_pair(merging, -1)
        if merging.log_p <= log_alpha:
            break
        _merge(merging, places, False)
    while merging.n_left > 1:
        smallest = 0
        for i in range(merging.n_left):
            smallest = i if merging.rows[merging.left[i]] < merging.rows[merging.left[smallest]] else smallest
        if merging.rows[merging.left[smallest]] >= least_rows:
            break
        _merge(merging, _likest_pair(merging, smallest), True)


@inline
def is_too_thin(merging: Merging, n_categories: int) -> bool:
    """Tell whether the last test was an F test of many categories with hardly more than a case each.

    Merging then sorts the cases by their own targets. If those take few values, p falls faster than the ways grow.
    """
    is_many = merging.is_regression and not merging.is_ordered and n_categories > _FEW_CATEGORIES
    return is_many and merging.freedom_within + merging.n_left < _CASES_A_CATEGORY * n_categories - 0.5


@routine
def count_ways(merging: Merging, n_categories: int, has_missing: bool) -> float:
    """Return the logarithm of the number of ways to merge so many categories into the groups that are left."""
    c, r, ways = n_categories, merging.n_left, merging.scratch
    if merging.is_ordered:
        total = math.log((r - 1 + r * (c - r)) / (c - 1)) if has_missing else 0.0
        for i in range(1, r):
            total += math.log((c - i) / i)
        return total
    ways[1] = 0.0  # Stirling's numbers of the second kind, for one more category at a time
    for n in range(2, c + 1):
        for k in range(min(n - 1, r), 1, -1):
            joins, starts = ways[k] + math.log(k), ways[k - 1]
            ways[k] = max(joins, starts) + math.log(1 + math.exp(-abs(joins - starts)))
        if n <= r:
            ways[n] = 0.0
    return ways[r]


class Significance(NamedTuple):
    """These are the figures of a chi-square test, or of an F test, which has two degrees of freedom."""

    statistic: float
    freedom: int
    freedom_within: float | None
    log_p: float
    log_ways: float = 0.0  # of the ways to merge, by which Bonferroni's correction multiplies p

    @property
    def log_adjusted_p(self) -> float:
        """Return the logarithm of the corrected p, which is at most 1."""
        return min(self.log_p + self.log_ways, 0.0)


def last_test(merging: Merging, log_ways: float) -> Significance:
    """Return the figures that the last test wrote."""
    within = merging.freedom_within if merging.is_regression else None
    return Significance(merging.statistic, merging.freedom, within, merging.log_p, log_ways)


@kernel
def _test_all(merging: Merging, count: int) -> None:
    """Test the first groups."""
    test_groups(merging, merging.left, count)


def significance_of(sums: NDArray[np.float64], is_regression: bool, log_ways: float) -> Significance:
    """Test whether some groups differ, given groups × their sums."""
    merging = make_merging(sums.shape[1], is_regression, len(sums))
    merging.sums = np.ascontiguousarray(sums, np.float64)
    _test_all(merging, len(sums))
    return last_test(merging, log_ways)
