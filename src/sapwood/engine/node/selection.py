"""Compare tests by a selection rule: their gain, the errors that they remove, or their gain ratio.

The gain ratio (Quinlan, 1986) divides the gain by the entropy of the branches' weights, which is the *split
information*. `BY_LOG_BRANCHES` divides it by the logarithm of the number of branches.
"""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, routine
from sapwood.engine.compiler.simd import full, highest, load, maximum, store, where
from sapwood.engine.compiler.structs import Floats, Struct, record
from sapwood.engine.node.criteria import ENTROPY, TIE, term
from sapwood.engine.node.state import LANES, Node

BY_GAIN, BY_ERROR, BY_RATIO, BY_LOG_BRANCHES = range(4)
_LEAST_INFORMATION = 2.0**-48  # of the node's weight: below it, rounding would decide a ratio


_LOG_2 = math.log(2)

# The figures of one column's best test at a node, for each unit of the node's weight. Entropy is in bits.
CANDIDATE = record(
    has_test=np.bool_,
    is_averaged=np.bool_,  # in C4.5: it counts towards the average gain
    gain=np.float64,  # before the category penalty; in C4.5, after the charge for its cuts
    split_information=np.float64,  # NaN from a search that has no use for it
    penalty_factor=np.float64,
    n_cuts=np.int64,  # in C4.5: those that the gain is charged for
    below=np.int64,  # in C4.5: a row with the highest value that goes left
    above=np.int64,  # in C4.5: a row with the lowest value that goes right
)
CandidateRecords = Annotated[NDArray[Any], CANDIDATE]


class Test(Struct):
    """A search of one column at a time compares columns by these figures of their best tests."""

    n_branches: int  # that hold rows; 0 if the column has no test
    gain: float
    error_gain: float
    information: float  # weight × split information


@inline
def in_bits(node: Node, nats: float) -> float:
    """Turn a sum over the node's weight into bits for each unit of it."""
    return nats / _LOG_2 / node.weight


@inline
def split_information(node: Node, information: float, n_branches: int) -> float:
    """Return the divisor of a test's gain ratio, in bits."""
    return math.log2(n_branches) if node.selection == BY_LOG_BRANCHES else in_bits(node, information)


@inline
def _highest_allowed(values: Floats, gains: Floats, count: int) -> float:
    """Return the highest of the values whose cuts are allowed, or −inf."""
    best = full(-np.inf, LANES)
    for i in range(0, count, LANES):
        best = maximum(best, where(load(gains, i, LANES) >= 0, load(values, i, LANES), -np.inf))
    return highest(best)


@routine
def choose_cut(node: Node, gains: Floats, ranked_by: Floats, left_weights: Floats, count: int) -> int:
    """Return the index of the first best binary test by the node's selection rule, or −1 if none is allowed.

    `gains` must be −inf for tests that are not allowed, and from `count` up to a whole vector. By error, `ranked_by`
    holds the weight that each test predicts rightly, and the gain breaks ties. By ratio, `ranked_by` receives the
    ratios.
    """
    ranked, tolerance = gains, node.tolerance
    if node.selection == BY_ERROR:
        bar = _highest_allowed(ranked_by, gains, count) - tolerance
        for i in range(0, count, LANES):
            store(gains, i, where(load(ranked_by, i, LANES) >= bar, load(gains, i, LANES), -np.inf))
    elif node.selection == BY_RATIO:
        for i in range(0, count, LANES):
            share = load(left_weights, i, LANES) / node.weight
            information = maximum(0 - term(ENTROPY, share) - term(ENTROPY, 1 - share), _LEAST_INFORMATION)
            store(ranked_by, i, load(gains, i, LANES) / (information * node.weight))
        ranked, tolerance = ranked_by, TIE
    bar = _highest_allowed(ranked, gains, count) - tolerance
    if not bar > -np.inf:
        return -1
    chosen = 0
    while not ranked[chosen] >= bar:
        chosen += 1
    return chosen


@inline
def information_of(node: Node, branch_weight: float) -> float:
    """Return one branch's part of the node's weight × split information, in nats."""
    return branch_weight * math.log(node.weight / branch_weight) if branch_weight > 0 else 0.0


@inline
def gain_ratio(node: Node, test: Test) -> float:
    """Return a test's gain over its split information, or over the logarithm of its number of branches."""
    if node.selection == BY_LOG_BRANCHES:
        return test.gain / (node.weight * math.log(test.n_branches))
    return test.gain / max(test.information, node.weight * _LEAST_INFORMATION)


@routine
def is_better(node: Node, test: Test, other: Test) -> bool:
    """Say whether `test` beats `other` by the node's selection rule. In a tie it does not."""
    if not (test.n_branches and other.n_branches):
        return test.n_branches > 0
    if node.selection == BY_ERROR and abs(test.error_gain - other.error_gain) > node.tolerance:
        return test.error_gain > other.error_gain
    if node.selection >= BY_RATIO:
        return gain_ratio(node, test) > gain_ratio(node, other) + TIE
    return test.gain > other.gain + node.tolerance
