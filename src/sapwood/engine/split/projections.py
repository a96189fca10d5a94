"""Find weighted sums of columns along which a node's targets change.

`find_discriminants` builds a linear discriminant, or in a regression a least-squares fit, by forward selection of
columns. `refine` then refits a sum to the rows near its cut. Both solve least-squares problems, so neither depends on
the columns' units. A blank counts as its column's mean here.
"""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, routine
from sapwood.engine.compiler.simd import add_lanes, full, lane_numbers, load, maximum, store, where
from sapwood.engine.compiler.structs import Floats, Ints, Struct, own_field, record, tail, zeroed, zeroed_fields
from sapwood.engine.inputs.matrix import dense_value_at
from sapwood.engine.node.criteria import TIE
from sapwood.engine.node.state import LANES, WIDE, Problem, Workspace, entries_of, values_of

MAX_TERMS = 32  # of a weighted sum: more can fit wider tables, but take longer to find and to read
# A drawn column has its sum of squared deviations, and the part of that which the chosen columns leave unexplained.
DRAWN = record(index=np.int64, squared_deviations=np.float64, unexplained=np.float64)
_LENGTHS = (2, 3, 4, 6, 9, 14, 21, MAX_TERMS)  # the terms in each lane's sum, growing by about half to span the range
_TILE = 64  # entries whose rows stay in the cache while each column is read; more would evict each other
_MOST_BLANK = 0.25  # of the node's weight: a column with more blanks is left out, as each makes the sum missing
_COLLINEAR = 1e-9  # of a column's sum of squared deviations: less than this left unexplained is rounding
# Refinement ends after `_MOST_STEPS`, or once a full step removes less than `_ENOUGH_PROGRESS` of the loss. Both trade
# a closer fit for time. `_DAMPING` keeps a singular system solvable.
_MOST_STEPS, _ENOUGH_PROGRESS, _DAMPING = 40, 0.05, 1e-9


class Projections(Struct):
    """This struct holds the scratch of oblique splits. A sum's terms are the first drawn columns in `order`."""

    row_loss: float  # what one more term can gain by luck
    n_drawn: int
    columns: Annotated[NDArray[Any], DRAWN]
    order: Ints
    stride: int
    values: Floats  # (drawn + 1) × stride: the entries' values, scaled and centred
    sums: Floats  # drawn × segments: the products of values and amounts, summed
    factors: Floats  # terms × drawn: the Cholesky factor of the columns' cross-products
    contrast: Floats  # by segment: the mix of slots that the sum is to predict
    system: Floats  # (terms + 1)²
    solution: Floats
    coefficients: Floats  # terms × lanes of weights
    n_terms: Ints  # of each lane, ascending
    first_blank: int  # the first term that any entry lacks
    projected: Floats  # entries × lanes
    weights: Floats  # by entry
    amounts: Floats  # by entry
    product: Floats  # by entry: scratch
    sides: Floats  # by entry: the side that suits it, as ±1
    costs: Floats  # by entry: how much its side matters
    heights: Floats  # by entry: the value of the sum that is being refined, with its constant
    first_blanks: Ints  # by entry: the first term that it lacks
    goes_left: Ints  # by entry: its side under the best sum so far
    best: Floats  # by term: the best sum's weights
    n_best: int  # the best sum's number of terms
    gain: float  # of the best sum
    worth: float  # that gain less the price of the terms


projections_of = own_field("projections", Projections)


def make_projections(problem: Problem) -> Projections:
    """Allocate the scratch of oblique splits."""
    capacity, n_drawn = len(problem.rows) + 2 * WIDE, len(problem.sum_columns) + 1
    return Projections(
        columns=np.zeros(n_drawn, DRAWN),
        order=np.zeros(n_drawn, np.int32),
        values=zeroed(n_drawn * capacity, np.float64),
        sums=zeroed(n_drawn * problem.n_slots + LANES, np.float64),
        factors=zeroed(MAX_TERMS * n_drawn, np.float64),
        contrast=zeroed(problem.n_slots + LANES, np.float64),
        projected=zeroed(capacity * LANES, np.float64),
        n_terms=zeroed(LANES, np.int32),
        **zeroed_fields(np.float64, (MAX_TERMS + 2) ** 2, "system", "solution", "coefficients", "best"),
        **zeroed_fields(np.float64, capacity, "weights", "amounts", "product", "sides", "costs", "heights"),
        **zeroed_fields(np.int32, capacity, "first_blanks", "goes_left"),
    )


@inline
def values_at(projections: Projections, index: int) -> Floats:
    """Return the entries' values in one of the drawn columns."""
    return tail(projections.values, index * projections.stride)


@routine
def _dot(one: Floats, other: Floats, start: int, stop: int) -> float:
    """Return the dot product of two arrays from `start` to `stop`. Two running sums let the additions overlap."""
    even = odd = full(0.0, LANES)
    while start + 2 * LANES <= stop:
        even += load(one, start, LANES) * load(other, start, LANES)
        odd += load(one, start + LANES, LANES) * load(other, start + LANES, LANES)
        start += 2 * LANES
    for i in range(start, stop, LANES):
        even += where(lane_numbers(LANES) < stop - i, load(one, i, LANES) * load(other, i, LANES), 0.0)
    return add_lanes(even + odd)


@inline
def _multiply(one: Floats, other: Floats, product: Floats, count: int) -> None:
    """Write the products of two arrays, item by item, for `count` items rounded up to a whole vector."""
    for i in range(0, count, LANES):
        store(product, i, load(one, i, LANES) * load(other, i, LANES))


@routine
def read_columns(workspace: Workspace) -> None:
    """Fetch and centre the drawn columns, and find their squared deviations and their sums with the amounts."""
    node, projections = workspace.node, projections_of(workspace)
    problem, entries = workspace.problem, entries_of(workspace)
    count = workspace.node.count
    # An odd number of cache lines keeps the columns from competing for the same sets of the cache.
    projections.stride = (count + LANES - 1) // LANES * LANES | LANES
    for first in range(0, count, _TILE):
        for index in range(projections.n_drawn):
            column, values = (
                projections.columns[projections.order[index]].index,
                values_at(projections, projections.order[index]),
            )
            for i in range(first, min(first + _TILE, count)):
                values[i] = dense_value_at(problem.ranks.matrix, entries[i].row, column)
    for i in range(projections.stride):
        projections.weights[i], projections.amounts[i] = (
            (entries[i].weight, values_of(workspace)[i].amount) if i < count else (0.0, 0.0)
        )

    for index in range(projections.n_drawn):
        column, values = projections.columns[index], values_at(projections, index)
        origin, scale, known = 0.0, problem.sum_scales[column.index], full(0.0, LANES)
        for i in range(count):  # a value of the column's own keeps a constant one exactly constant
            if values[i] == values[i]:
                origin = values[i]
                break
        total = full(0.0, LANES)
        for i in range(0, count, LANES):
            value, weight = (load(values, i, LANES) - origin) * scale, load(projections.weights, i, LANES)
            is_known = (value == value) & (weight > 0)
            known, total = known + where(is_known, weight, 0.0), total + where(is_known, value * weight, 0.0)
        mean, squared_deviations = add_lanes(total) / max(add_lanes(known), 1e-300), full(0.0, LANES)
        for i in range(0, count, LANES):
            value, weight = (load(values, i, LANES) - origin) * scale - mean, load(projections.weights, i, LANES)
            value = where((value == value) & (weight > 0), value, 0.0)
            store(values, i, value)
            squared_deviations += value * value * weight
        column.squared_deviations = column.unexplained = add_lanes(squared_deviations) * (
            add_lanes(known) >= (1 - _MOST_BLANK) * node.weight
        )
        start = 0
        for segment in range(node.n_segments):
            stop = node.segment_stops[segment]
            projections.sums[index * node.n_segments + segment], start = (
                _dot(values, projections.amounts, start, stop),
                stop,
            )


@inline
def _take_best_column(projections: Projections, step: int, n_segments: int) -> float:
    """Move to `order[step]` the column that adds most along the contrast, or at first along any. Return how much."""
    best, most = step, 0.0
    for index in range(step, projections.n_drawn):
        column, sums = (
            projections.columns[projections.order[index]],
            tail(projections.sums, projections.order[index] * n_segments),
        )
        if column.unexplained > _COLLINEAR * column.squared_deviations:
            along = 0.0
            for segment in range(n_segments):
                along += sums[segment] * (projections.contrast[segment] if step else sums[segment])
            added = (along * along if step else along) / column.unexplained
            if added > most * (1 + TIE):
                best, most = index, added
    projections.order[step], projections.order[best] = projections.order[best], projections.order[step]
    return most


@inline
def _eliminate(projections: Projections, step: int, n_segments: int, count: int) -> None:
    """Take out of the other columns what the new one explains, which is one row of a Cholesky factorisation."""
    chosen, factors, n_drawn = projections.order[step], projections.factors, projections.n_drawn
    length, own = math.sqrt(projections.columns[chosen].unexplained), tail(projections.sums, chosen * n_segments)
    factors[step * n_drawn + chosen] = length
    for segment in range(n_segments):
        own[segment] /= length
    _multiply(values_at(projections, chosen), projections.weights, projections.product, count)
    for index in range(step + 1, n_drawn):
        other = projections.order[index]
        if projections.columns[other].squared_deviations > 0:
            shared = _dot(projections.product, values_at(projections, other), 0, count)
            for earlier in range(step):
                shared -= factors[earlier * n_drawn + chosen] * factors[earlier * n_drawn + other]
            factors[step * n_drawn + other] = shared = shared / length
            projections.columns[other].unexplained -= shared * shared
            for segment in range(n_segments):
                projections.sums[other * n_segments + segment] -= shared * own[segment]


@inline
def _update_contrast(projections: Projections, n_terms: int, n_segments: int) -> None:
    """Move the contrast, by power iteration, towards the mix of segments that the chosen columns predict best.

    Leave each term's part in predicting it in `solution`.
    """
    contrast, parts = projections.contrast, projections.solution
    parts[0] = 1.0
    for turn in range(3):
        for segment in range(n_segments if turn or n_terms == 1 else 0):
            contrast[segment] = 0.0
            for step in range(n_terms):
                contrast[segment] += parts[step] * projections.sums[projections.order[step] * n_segments + segment]
        length = math.sqrt(_dot(contrast, contrast, 0, n_segments))
        for segment in range(n_segments):
            contrast[segment] /= length
        for step in range(n_terms):
            parts[step] = _dot(contrast, tail(projections.sums, projections.order[step] * n_segments), 0, n_segments)
        if n_segments <= 2:
            break


@routine
def find_discriminants(workspace: Workspace, most_terms: int, least_added: float) -> int:
    """Add columns while they help, and put ever longer sums of them into the lanes. Return the number of lanes."""
    projections, n_segments, n_lanes, n_idle = projections_of(workspace), workspace.node.n_segments, 0, 0
    for step in range(min(most_terms, projections.n_drawn)):
        added = _take_best_column(projections, step, n_segments)
        n_idle = n_idle + 1 if added < least_added else 0
        if added <= TIE * least_added or n_idle > 2 + step // 2:  # two columns may help only together
            break
        _eliminate(projections, step, n_segments, workspace.node.count)
        _update_contrast(projections, step + 1, n_segments)
        store(projections.coefficients, step * LANES, full(0.0, LANES))
        if step:
            n_lanes += not n_lanes or step == _LENGTHS[n_lanes - 1]
            coefficients, projections.n_terms[n_lanes - 1] = tail(projections.coefficients, n_lanes - 1), step + 1
            # Back-substitution turns the parts in `solution` into the columns' weights.
            for term in range(step, -1, -1):
                factors, rest = tail(projections.factors, term * projections.n_drawn), projections.solution[term]
                for later in range(term + 1, step + 1):
                    rest -= factors[projections.order[later]] * coefficients[later * LANES]
                coefficients[term * LANES] = rest / factors[projections.order[term]]
    return n_lanes


@inline
def _find_sides(workspace: Workspace, n_terms: int) -> None:
    """Write for each entry the side of the best cut whose mean suits it better (±1), and how much that matters."""
    node, projections = workspace.node, projections_of(workspace)
    for i in range(projections.stride):
        projections.product[i] = projections.goes_left[i] if i < node.count else 0.0
    left_weight = _dot(projections.product, projections.weights, 0, node.count) / node.n_outputs
    right_weight, start, middle = max(node.weight / node.n_outputs - left_weight, 1e-300), 0, 0.0
    for segment in range(node.n_segments):
        total, stop = node.slots[node.segment_slots[segment]].total, node.segment_stops[segment]
        left = _dot(projections.product, projections.amounts, start, stop)
        projections.contrast[segment] = rise = (total - left) / right_weight - left / left_weight
        start, middle = stop, middle + rise * (rise / 2 + left / left_weight) / node.n_outputs
    segment = 0
    for i in range(projections.stride):
        segment += i == node.segment_stops[segment] and i < node.count
        side = projections.amounts[i] * projections.contrast[segment] - projections.weights[i] * middle
        side *= projections.first_blanks[i] >= n_terms  # no plane decides where a blank goes
        projections.sides[i], projections.costs[i], projections.heights[i] = where(side > 0, 1.0, -1.0), abs(side), 0.0


@inline
def _solve(system: Floats, solution: Floats, count: int) -> None:
    """Solve a symmetric system by Cholesky's method, from its lower triangle.

    `solution` starts as the right-hand side, and the factor overwrites the system.
    """
    for row in range(count):
        own = tail(system, row * count)
        own[row] = own[row] * (1 + _DAMPING) + 1e-300
        least = own[row] * _DAMPING / 2
        for column in range(row + 1):
            rest = own[column] - _dot(own, tail(system, column * count), 0, column)
            own[column] = rest / system[column * count + column] if column < row else math.sqrt(max(rest, least))
        solution[row] = (solution[row] - _dot(own, solution, 0, row)) / own[row]
    for row in range(count - 1, -1, -1):
        solution[row] /= system[row * count + row]
        for column in range(row):
            solution[column] -= system[row * count + column] * solution[row]


@inline
def _term_at(projections: Projections, term: int, n_terms: int) -> Floats:
    """Return the entries' values for one term, or for term number `n_terms` the constant 1."""
    return values_at(projections, projections.order[term] if term < n_terms else projections.n_drawn)


@inline
def _newton_step(projections: Projections, n_terms: int, count: int) -> None:
    """Fit by least squares the entries that are not yet well on their side.

    Leave the change of the weights in `solution`, and that of each entry's height in `product`.
    """
    for term in range(n_terms + 1):
        values, pull = _term_at(projections, term, n_terms), full(0.0, LANES)
        for i in range(0, count, LANES):
            side, height = load(projections.sides, i, LANES), load(projections.heights, i, LANES)
            weighted = where(side * height < 1.0, load(projections.costs, i, LANES) * load(values, i, LANES), 0.0)
            store(projections.product, i, weighted)
            pull += weighted * (side - height)
        projections.solution[term] = add_lanes(pull)
        for other in range(term + 1):
            projections.system[term * (n_terms + 1) + other] = _dot(
                projections.product, _term_at(projections, other, n_terms), 0, count
            )
    _solve(projections.system, projections.solution, n_terms + 1)
    for i in range(0, count, LANES):
        change = full(0.0, LANES)
        for term in range(n_terms + 1):
            change += load(_term_at(projections, term, n_terms), i, LANES) * projections.solution[term]
        store(projections.product, i, change)


@routine
def _shortfall(projections: Projections, count: int, length: float) -> float:
    """Return the squared hinge loss after a step of this length."""
    total = full(0.0, LANES)
    for i in range(0, count, LANES):
        height = load(projections.heights, i, LANES) + load(projections.product, i, LANES) * length
        short = maximum(1.0 - load(projections.sides, i, LANES) * height, 0.0)
        total += short * short * load(projections.costs, i, LANES)
    return add_lanes(total)


@routine
def refine(workspace: Workspace, n_terms: int) -> None:
    """Put into the first lane the sum of these terms that best sends each entry to the side that suits it.

    This minimises the squared hinge loss of a linear support vector machine, by Newton's method with step halving. Rows
    far on their own side stop counting, so where a plane parts the sides cleanly, this finds one that does.
    """
    projections, count = projections_of(workspace), workspace.node.count
    _find_sides(workspace, n_terms)
    for i in range(0, count, LANES):
        store(values_at(projections, projections.n_drawn), i, full(1.0, LANES))
    for term in range(n_terms):
        store(projections.coefficients, term * LANES, full(0.0, LANES))
    loss, projections.n_terms[0] = _shortfall(projections, count, 0.0), n_terms
    negligible = TIE * loss / workspace.node.weight * workspace.unit
    for _ in range(_MOST_STEPS):
        _newton_step(projections, n_terms, count)
        length, before, loss = 1.0, loss, _shortfall(projections, count, 1.0)
        while not loss < before and length > 0.01:
            length /= 2
            loss = _shortfall(projections, count, length)
        if not loss < before:
            return
        for term in range(n_terms):
            projections.coefficients[term * LANES] += length * projections.solution[term]
        for i in range(0, count, LANES):
            store(
                projections.heights,
                i,
                load(projections.heights, i, LANES) + load(projections.product, i, LANES) * length,
            )
        if loss < negligible or (length == 1 and loss > before * (1 - _ENOUGH_PROGRESS)):
            return
