"""The split criteria. Every scan scores through these functions, on vectors.

A set of entries scores Σ s²/W (Gini, squared error) or Σ s·log(s/W) (entropy), where s runs over its slots' sums and W
is its weight. A cut gains the scores of its two sides less the node's.
"""

import math

import numpy as np

from sapwood.engine.compiler.jit import inline
from sapwood.engine.compiler.simd import Vector, full, lane, maximum, minimum, reinterpret, where
from sapwood.engine.node.state import Node

# Nodes are described by one of the first three. `merit.py` adds the fourth to Gini, and `numbers.py` has the last two.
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
DESCRIBED_BY = {ERROR: GINI, ABSOLUTE_ERROR: SQUARED_ERROR, POISSON: SQUARED_ERROR}
TIE = 1e-9  # of the node's impurity

_LOG_2 = math.log(2)
_TINY = float(np.finfo(np.float64).tiny)
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_WHOLE = 1.5 * 2**52  # adding a small integer to this number's bits adds it to the number
_WHOLE_BITS = int(np.float64(_WHOLE).view(np.int64))
_LEAST_SHARE = 2.0**-52


@inline
def log(x: Vector) -> Vector:
    """The natural logarithm to within two ulps; finite, and very negative, from 0 down."""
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
    """What one slot's sum adds to a side's terms."""
    if criterion == ENTROPY:
        return total * log(total)
    return total * total


@inline
def one_term(criterion: int, total: float) -> float:
    return lane(term(criterion, full(total, 2)), 0)


@inline
def one_score(criterion: int, terms: float, weight: float) -> float:
    return terms - one_term(ENTROPY, weight) if criterion == ENTROPY else terms / weight


@inline
def impurity_of(criterion: int, terms: float, most: float) -> float:
    """From the terms of the classes' shares, and the largest share. Entropy is in bits."""
    if criterion == ENTROPY:
        return 0 - terms / _LOG_2
    return 1 - (most if criterion == ERROR else terms)


@inline
def set_scores(node: Node, weight: float, squares: float, terms: float, squared_deviations: float) -> None:
    """From the sums of s² and of the terms over its slots, and of weight × residual² over a regression's entries."""
    node.weight, node.score = weight, one_score(node.criterion, terms, weight)
    purest = (squared_deviations if node.criterion == SQUARED_ERROR else weight) / node.n_outputs
    node.squared_loss = purest - squares / weight
    if node.criterion == ENTROPY:
        purest = -weight * math.log(node.n_outputs)
    node.loss = purest - node.score


@inline
def score_totals(node: Node, weight: float, squared_deviations: float) -> None:
    """The same from the totals of its segments."""
    squares = terms = 0.0
    for segment in range(node.n_segments):
        total = node.slots[node.segment_slots[segment]].total
        squares, terms = squares + total * total, terms + one_term(node.criterion, total)
    set_scores(node, weight, squares, terms, squared_deviations)


@inline
def side_scores(node: Node, left_terms: Vector, right_terms: Vector, left_weight: Vector) -> tuple[Vector, Vector]:
    """The scores of the two sides of a cut. An empty side scores 0."""
    right_weight = node.weight - left_weight
    if node.criterion == ENTROPY:
        return left_terms - term(ENTROPY, left_weight), right_terms - term(ENTROPY, right_weight)
    least = node.weight * _LEAST_SHARE  # rounding can leave a very light side with no weight
    return left_terms / maximum(left_weight, least), right_terms / maximum(right_weight, least)


@inline
def poisson_score(left: Vector, right: Vector, left_weight: Vector, right_weight: Vector, mean: float) -> Vector:
    """One output's gain, from the sides' sums. A side with a mean of zero would call any count impossible."""
    score = left * log(left / (left_weight * mean)) + right * log(right / (right_weight * mean))
    return where(minimum(minimum(left, right), right_weight) > 0, score, -np.inf)


@inline
def gain_if_allowed(node: Node, score: Vector, left_weight: Vector, left_count: Vector, divides: Vector) -> Vector:
    """The gain of cuts whose sides score `score` together, or −inf where one does not divide or breaks a limit."""
    if node.min_weight > 0:
        divides &= minimum(left_weight, node.weight - left_weight) >= node.min_weight
    if node.min_count:
        divides &= minimum(left_count, node.count - left_count) >= node.min_count
    return where(divides, maximum(score - node.score, 0.0), -np.inf)


@inline
def slot_bound(
    node: Node, total: float, before: Vector, rise: Vector, fall: Vector, start_weight: Vector, stop_weight: Vector
) -> Vector:
    """One slot's part of `bin_bound`. The bin holds positive amounts `rise` and negative amounts −`fall`."""
    if node.criterion == ENTROPY:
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
    node: Node, slot_bounds: Vector, outside: Vector, squares: Vector, start_weight: Vector, stop_weight: Vector
) -> Vector:
    """The most that a cut inside a bin can gain.

    `outside` is the score of the entries before the bin plus that of those after it. No set scores more than its
    parts do, so the bin's entries add at most what they would score alone: for squares, `squares` over the outputs.
    """
    if node.criterion == ENTROPY:
        return outside + slot_bounds - node.score
    narrowest = minimum(start_weight * (node.weight - start_weight), stop_weight * (node.weight - stop_weight))
    by_reach = where(narrowest > 0, slot_bounds * node.weight / narrowest, np.inf)
    return minimum(by_reach, outside + squares * (1 / node.n_outputs) - node.score)
