"""Score cuts by Gini, entropy, squared error or Poisson deviance, and bound the gain inside a bin.

A set of entries scores Σ s²/W (Gini, squared error) or Σ s·log(s/W) (entropy), where s runs over its slots' sums and W
is its weight. A cut gains the scores of its two sides less the node's, which is the fall in weight × impurity. Every
scan scores through these functions. They work on vectors, a cut in each lane, and are forced inline so that the scans'
inner loops make no calls.
"""

import math

import numpy as np

from sapwood.engine.compiler.kernels import inline
from sapwood.engine.compiler.simd import Vector, full, lane, maximum, minimum, reinterpret, where
from sapwood.engine.node.state import Node

# Node statistics use Gini, entropy or squared error. `selection.py` adds classification error on top of Gini, and
# `tasks/own_values.py` adds absolute error and Poisson deviance on top of squared error.
GINI, ENTROPY, SQUARED_ERROR, ERROR, ABSOLUTE_ERROR, POISSON = range(6)
CRITERIA = {  # under the names that a model file uses
    "gini": GINI,
    "entropy": ENTROPY,
    "error": ERROR,
    "squared_error": SQUARED_ERROR,
    "absolute_error": ABSOLUTE_ERROR,
    "poisson": POISSON,
}
FOR_NUMBERS, BY_OWN_VALUES = (SQUARED_ERROR, ABSOLUTE_ERROR, POISSON), (ABSOLUTE_ERROR, POISSON)
# The criterion of the node statistics, where it is not the one asked for.
STATISTICS_BY = {ERROR: GINI, ABSOLUTE_ERROR: SQUARED_ERROR, POISSON: SQUARED_ERROR}
TIE = 1e-9  # of the node's loss: gains this close are tied, or else rounding would pick the winner

_LOG_2 = math.log(2)
_TINY = float(np.finfo(np.float64).tiny)
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_WHOLE = 1.5 * 2**52  # adding a small integer to this number's bits adds it to the number
_WHOLE_BITS = int(np.float64(_WHOLE).view(np.int64))
_LEAST_SHARE = 2.0**-52  # of the node's weight: one rounding error


@inline
def log(x: Vector) -> Vector:
    """Return the natural logarithm to within two ulps. For 0 and less it is very negative, but finite.

    LLVM would call the C library once for each lane. This series stays in the vector, and gives the same bits on every
    machine.
    """
    pattern = reinterpret(maximum(x, _TINY))
    exponent = (pattern - _ROOT_HALF) >> 52
    mantissa = reinterpret(pattern - (exponent << 52))  # from √½ to √2
    u = (mantissa - 1) / (mantissa + 1)  # log m = 2 artanh u
    u2 = u * u
    u4 = u2 * u2
    even = 2 / 3 + u4 * (2 / 7 + u4 * (2 / 11 + u4 * (2 / 15 + u4 * (2 / 19))))
    odd = 2 / 5 + u4 * (2 / 9 + u4 * (2 / 13 + u4 * (2 / 17)))
    return (reinterpret(exponent + _WHOLE_BITS) - _WHOLE) * _LOG_2 + u * (2 + u2 * even + u4 * odd)


@inline
def term(criterion: int, total: Vector) -> Vector:
    """Return what a slot's sum s adds to a side's terms: s·log s for entropy, or else s²."""
    if criterion == ENTROPY:
        return total * log(total)
    return total * total


@inline
def one_term(criterion: int, total: float) -> float:
    """Return `term` of a single number, through the vector code so that both round alike."""
    return lane(term(criterion, full(total, 2)), 0)


@inline
def one_score(criterion: int, terms: float, weight: float) -> float:
    """Return the score of one set of entries, given the sum of its terms and its weight."""
    return terms - one_term(ENTROPY, weight) if criterion == ENTROPY else terms / weight


@inline
def impurity_of(criterion: int, terms: float, most: float) -> float:
    """Return the impurity, given the terms of the classes' shares and the largest share. Entropy is in bits."""
    if criterion == ENTROPY:
        return 0 - terms / _LOG_2
    return 1 - (most if criterion == ERROR else terms)


@inline
def set_scores(node: Node, weight: float, squares: float, terms: float, squared_deviations: float) -> None:
    """Set a node's `weight`, `score`, `loss` and `squared_loss` from its sums.

    `squares` and `terms` sum s² and `term` over its slots. `squared_deviations` sums weight × residual² over a
    regression's entries.
    """
    node.weight, node.score = weight, one_score(node.criterion, terms, weight)
    purest = (squared_deviations if node.criterion == SQUARED_ERROR else weight) / node.n_outputs
    node.squared_loss = purest - squares / weight
    if node.criterion == ENTROPY:
        purest = -weight * math.log(node.n_outputs)
    node.loss = purest - node.score


@inline
def score_totals(node: Node, weight: float, squared_deviations: float) -> None:
    """Set a node's weight, score and losses from the totals of its slots."""
    squares = terms = 0.0
    for segment in range(node.n_segments):
        total = node.slots[node.segment_slots[segment]].total
        squares, terms = squares + total * total, terms + one_term(node.criterion, total)
    set_scores(node, weight, squares, terms, squared_deviations)


@inline
def side_scores(
    node: Node, criterion: int, left_terms: Vector, right_terms: Vector, left_weight: Vector
) -> tuple[Vector, Vector]:
    """Return the scores of the two sides of a cut. An empty side scores 0."""
    right_weight = node.weight - left_weight
    if criterion == ENTROPY:
        return left_terms - term(ENTROPY, left_weight), right_terms - term(ENTROPY, right_weight)
    least = node.weight * _LEAST_SHARE  # rounding can leave a very light side with no weight
    return left_terms / maximum(left_weight, least), right_terms / maximum(right_weight, least)


@inline
def has_one_dimension(node: Node) -> bool:
    """Say whether one slot's sums tell all: the node has one output of numbers, or two classes."""
    return node.n_segments == (1 if node.criterion == SQUARED_ERROR else 2)


@inline
def lone_gain(node: Node, excess: float, weight: float) -> tuple[float, float]:
    """Return a cut's gain as a fraction, for Gini or squared error in one dimension.

    One side has this weight, and `excess` is its first slot's sum less its fair part of the total.
    """
    return excess * excess * node.n_segments, weight * max(1 - weight * (1 / node.weight), _LEAST_SHARE)


@inline
def poisson_score(left: Vector, right: Vector, left_weight: Vector, right_weight: Vector, mean: float) -> Vector:
    """Return one output's Poisson gain from the sides' sums of weighted targets.

    A side with a mean of zero would call any count impossible, so such a cut gets −inf.
    """
    score = left * log(left / (left_weight * mean)) + right * log(right / (right_weight * mean))
    return where(minimum(minimum(left, right), right_weight) > 0, score, -np.inf)


@inline
def gain_if_allowed(node: Node, score: Vector, left_weight: Vector, left_count: Vector, divides: Vector) -> Vector:
    """Return the gain of cuts whose sides score `score` together, or −inf for any that is not allowed.

    A cut is allowed if it `divides` the node, and leaves each side the least weight and count of a leaf.
    """
    if node.min_weight > 0:
        divides &= minimum(left_weight, node.weight - left_weight) >= node.min_weight
    if node.min_count:
        divides &= minimum(left_count, node.count - left_count) >= node.min_count
    return where(divides, maximum(score - node.score, 0.0), -np.inf)


@inline
def slot_bound(
    node: Node,
    criterion: int,
    total: float,
    before: Vector,
    rise: Vector,
    fall: Vector,
    start_weight: Vector,
    stop_weight: Vector,
) -> Vector:
    """Return one slot's part of `bin_bound`.

    The slot sums to `before` left of the bin. Inside it, the positive amounts sum to `rise` and the negative ones to
    −`fall`. The node's weight left of the bin's two edges is `start_weight` and `stop_weight`.
    """
    if criterion == ENTROPY:
        # Wherever the cut falls, the slot's share of a side is at most this, so no entry of it scores more.
        left, left_of = before + rise, start_weight + rise
        right, right_of = total - before, node.weight - stop_weight + rise
        better_left = left * right_of > right * left_of
        share = where(better_left, left, right) / maximum(where(better_left, left_of, right_of), _TINY)
        return rise * log(minimum(share, 1.0))
    # The gain is Σ excess² × W / (W_left × W_right), where excess is a left sum less its fair part of the total.
    fair = total / node.weight
    excess = before - fair * start_weight
    reach = maximum(excess + rise * (1 - fair), fall + fair * (stop_weight - start_weight - rise) - excess)
    return reach * reach


@inline
def bin_bound(
    node: Node,
    criterion: int,
    slot_bounds: Vector,
    outside: Vector,
    squares: Vector,
    start_weight: Vector,
    stop_weight: Vector,
) -> Vector:
    """Return an upper bound on the gain of any cut inside a bin.

    `outside` is the score of the entries before the bin plus that of those after it. No set scores more than its parts
    do, so the bin's entries add at most what they would score alone: for squares, `squares` over the outputs. For
    squares, the furthest that each slot's left sum can stray gives a second bound, and the lower one is taken.
    """
    if criterion == ENTROPY:
        return outside + slot_bounds - node.score
    narrowest = minimum(start_weight * (node.weight - start_weight), stop_weight * (node.weight - stop_weight))
    by_reach = where(narrowest > 0, slot_bounds * node.weight / narrowest, np.inf)
    return minimum(by_reach, outside + squares * (1 / node.n_outputs) - node.score)
