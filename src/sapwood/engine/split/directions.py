"""Find directions in which a node's targets change: a discriminant built column by column, and its refinement.

Both are least-squares fits, so neither depends on the columns' units. A blank counts as its column's mean here.
"""

import math

from sapwood.engine.compiler.jit import inline, routine
from sapwood.engine.compiler.structs import Floats, tail
from sapwood.engine.compiler.vectors import add_lanes, full, lane_numbers, load, maximum, store, where
from sapwood.engine.inputs.matrix import dense_value_at
from sapwood.engine.node.criteria import TIE
from sapwood.engine.node.state import LANES, MAX_TERMS, Grower, Mixer, entries_of, values_of

_LENGTHS = (2, 3, 4, 6, 9, 14, 21, MAX_TERMS)  # of the lanes' sums
_TILE = 64  # entries whose rows stay in the cache while each column is read
_MOST_BLANK = 0.25  # of the node's weight, in a column that is used
_COLLINEAR = 1e-9  # of a column's spread: less than this left unexplained is rounding
_MOST_STEPS, _ENOUGH_PROGRESS, _DAMPING = 40, 0.05, 1e-9


@inline
def values_at(mixer: Mixer, place: int) -> Floats:
    return tail(mixer.values, place * mixer.stride)


@routine
def _dot(one: Floats, other: Floats, start: int, stop: int) -> float:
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
    for i in range(0, count, LANES):
        store(product, i, load(one, i, LANES) * load(other, i, LANES))


@routine
def read_columns(grower: Grower) -> None:
    """Fetch the drawn columns, centre them, and find each one's spread and its sum in each segment."""
    node, mixer = grower.node, grower.mixer
    problem, entries = grower.problem, entries_of(grower)
    count = grower.node.count
    mixer.stride = (count + LANES - 1) // LANES * LANES | LANES  # an odd number of cache lines
    for first in range(0, count, _TILE):
        for place in range(mixer.n_drawn):
            column, values = mixer.columns[mixer.order[place]].index, values_at(mixer, mixer.order[place])
            for i in range(first, min(first + _TILE, count)):
                values[i] = dense_value_at(problem.ranks.matrix, entries[i].row, column)
    for i in range(mixer.stride):
        mixer.weights[i], mixer.amounts[i] = (
            (entries[i].weight, values_of(grower)[i].amount) if i < count else (0.0, 0.0)
        )

    for place in range(mixer.n_drawn):
        column, values = mixer.columns[place], values_at(mixer, place)
        origin, scale, known = 0.0, problem.sum_scales[column.index], full(0.0, LANES)
        for i in range(count):  # a value of the column's own keeps a constant one exactly constant
            if values[i] == values[i]:
                origin = values[i]
                break
        total = full(0.0, LANES)
        for i in range(0, count, LANES):
            value, weight = (load(values, i, LANES) - origin) * scale, load(mixer.weights, i, LANES)
            is_known = (value == value) & (weight > 0)
            known, total = known + where(is_known, weight, 0.0), total + where(is_known, value * weight, 0.0)
        mean, spread = add_lanes(total) / max(add_lanes(known), 1e-300), full(0.0, LANES)
        for i in range(0, count, LANES):
            value, weight = (load(values, i, LANES) - origin) * scale - mean, load(mixer.weights, i, LANES)
            value = where((value == value) & (weight > 0), value, 0.0)
            store(values, i, value)
            spread += value * value * weight
        column.spread = column.unexplained = add_lanes(spread) * (add_lanes(known) >= (1 - _MOST_BLANK) * node.weight)
        start = 0
        for segment in range(node.n_segments):
            stop = node.segment_stops[segment]
            mixer.sums[place * node.n_segments + segment], start = _dot(values, mixer.amounts, start, stop), stop


@inline
def _take_best_column(mixer: Mixer, step: int, n_segments: int) -> float:
    """Move to `order[step]` the column that adds most along the contrast, or at first along any. Return how much."""
    best, most = step, 0.0
    for place in range(step, mixer.n_drawn):
        column, sums = mixer.columns[mixer.order[place]], tail(mixer.sums, mixer.order[place] * n_segments)
        if column.unexplained > _COLLINEAR * column.spread:
            along = 0.0
            for segment in range(n_segments):
                along += sums[segment] * (mixer.contrast[segment] if step else sums[segment])
            added = (along * along if step else along) / column.unexplained
            if added > most * (1 + TIE):
                best, most = place, added
    mixer.order[step], mixer.order[best] = mixer.order[best], mixer.order[step]
    return most


@inline
def _eliminate(mixer: Mixer, step: int, n_segments: int, count: int) -> None:
    """One row of a Cholesky factorisation: take out of the other columns what the new one explains."""
    chosen, factors, n_drawn = mixer.order[step], mixer.factors, mixer.n_drawn
    length, own = math.sqrt(mixer.columns[chosen].unexplained), tail(mixer.sums, chosen * n_segments)
    factors[step * n_drawn + chosen] = length
    for segment in range(n_segments):
        own[segment] /= length
    _multiply(values_at(mixer, chosen), mixer.weights, mixer.product, count)
    for place in range(step + 1, n_drawn):
        other = mixer.order[place]
        if mixer.columns[other].spread > 0:
            shared = _dot(mixer.product, values_at(mixer, other), 0, count)
            for earlier in range(step):
                shared -= factors[earlier * n_drawn + chosen] * factors[earlier * n_drawn + other]
            factors[step * n_drawn + other] = shared = shared / length
            mixer.columns[other].unexplained -= shared * shared
            for segment in range(n_segments):
                mixer.sums[other * n_segments + segment] -= shared * own[segment]


@inline
def _update_contrast(mixer: Mixer, n_terms: int, n_segments: int) -> None:
    """Move towards the mix of segments that the chosen columns predict best, and leave its parts in `solution`."""
    contrast, parts = mixer.contrast, mixer.solution
    parts[0] = 1.0
    for turn in range(3):
        for segment in range(n_segments if turn or n_terms == 1 else 0):
            contrast[segment] = 0.0
            for step in range(n_terms):
                contrast[segment] += parts[step] * mixer.sums[mixer.order[step] * n_segments + segment]
        length = math.sqrt(_dot(contrast, contrast, 0, n_segments))
        for segment in range(n_segments):
            contrast[segment] /= length
        for step in range(n_terms):
            parts[step] = _dot(contrast, tail(mixer.sums, mixer.order[step] * n_segments), 0, n_segments)
        if n_segments <= 2:
            break


@routine
def find_discriminants(grower: Grower, most_terms: int, least_added: float) -> int:
    """Add columns while they help, and put ever longer sums of them into the lanes. Return the number of lanes."""
    mixer, n_segments, n_lanes, n_idle = grower.mixer, grower.node.n_segments, 0, 0
    for step in range(min(most_terms, mixer.n_drawn)):
        added = _take_best_column(mixer, step, n_segments)
        n_idle = n_idle + 1 if added < least_added else 0
        if added <= TIE * least_added or n_idle > 2 + step // 2:  # two columns may help only together
            break
        _eliminate(mixer, step, n_segments, grower.node.count)
        _update_contrast(mixer, step + 1, n_segments)
        store(mixer.mix, step * LANES, full(0.0, LANES))
        if step:
            n_lanes += not n_lanes or step == _LENGTHS[n_lanes - 1]
            mix, mixer.n_terms[n_lanes - 1] = tail(mixer.mix, n_lanes - 1), step + 1
            for term in range(step, -1, -1):
                factors, rest = tail(mixer.factors, term * mixer.n_drawn), mixer.solution[term]
                for later in range(term + 1, step + 1):
                    rest -= factors[mixer.order[later]] * mix[later * LANES]
                mix[term * LANES] = rest / factors[mixer.order[term]]
    return n_lanes


@inline
def _find_wishes(grower: Grower, n_terms: int) -> None:
    """For each entry, the side of the best cut so far that suits it (±1), and how much that matters."""
    node, mixer = grower.node, grower.mixer
    for i in range(mixer.stride):
        mixer.product[i] = mixer.goes_left[i] if i < node.count else 0.0
    left_weight = _dot(mixer.product, mixer.weights, 0, node.count) / node.n_outputs
    right_weight, start, middle = max(node.weight / node.n_outputs - left_weight, 1e-300), 0, 0.0
    for segment in range(node.n_segments):
        total, stop = node.slots[node.segment_slots[segment]].total, node.segment_stops[segment]
        left = _dot(mixer.product, mixer.amounts, start, stop)
        mixer.contrast[segment] = rise = (total - left) / right_weight - left / left_weight
        start, middle = stop, middle + rise * (rise / 2 + left / left_weight) / node.n_outputs
    segment = 0
    for i in range(mixer.stride):
        segment += i == node.segment_stops[segment] and i < node.count
        wish = mixer.amounts[i] * mixer.contrast[segment] - mixer.weights[i] * middle
        wish *= mixer.first_blanks[i] >= n_terms  # no plane decides where a blank goes
        mixer.wishes[i], mixer.stakes[i], mixer.heights[i] = where(wish > 0, 1.0, -1.0), abs(wish), 0.0


@inline
def _solve(system: Floats, solution: Floats, count: int) -> None:
    """By Cholesky's method, from the lower triangle. `solution` starts as the right-hand side."""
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
def _term_at(mixer: Mixer, term: int, n_terms: int) -> Floats:
    """After the terms comes the constant."""
    return values_at(mixer, mixer.order[term] if term < n_terms else mixer.n_drawn)


@inline
def _newton_step(mixer: Mixer, n_terms: int, count: int) -> None:
    """Fit the entries that are not yet well on their side. The change in each one's height is left in `product`."""
    for term in range(n_terms + 1):
        values, pull = _term_at(mixer, term, n_terms), full(0.0, LANES)
        for i in range(0, count, LANES):
            wish, height = load(mixer.wishes, i, LANES), load(mixer.heights, i, LANES)
            weighted = where(wish * height < 1.0, load(mixer.stakes, i, LANES) * load(values, i, LANES), 0.0)
            store(mixer.product, i, weighted)
            pull += weighted * (wish - height)
        mixer.solution[term] = add_lanes(pull)
        for other in range(term + 1):
            mixer.system[term * (n_terms + 1) + other] = _dot(mixer.product, _term_at(mixer, other, n_terms), 0, count)
    _solve(mixer.system, mixer.solution, n_terms + 1)
    for i in range(0, count, LANES):
        change = full(0.0, LANES)
        for term in range(n_terms + 1):
            change += load(_term_at(mixer, term, n_terms), i, LANES) * mixer.solution[term]
        store(mixer.product, i, change)


@routine
def _shortfall(mixer: Mixer, count: int, length: float) -> float:
    """The squared hinge loss after a step of this length."""
    total = full(0.0, LANES)
    for i in range(0, count, LANES):
        height = load(mixer.heights, i, LANES) + load(mixer.product, i, LANES) * length
        short = maximum(1.0 - load(mixer.wishes, i, LANES) * height, 0.0)
        total += short * short * load(mixer.stakes, i, LANES)
    return add_lanes(total)


@routine
def refine(grower: Grower, n_terms: int) -> None:
    """Put into the first lane the sum of these terms that best sends each entry to the side that suits it.

    Rows far on their own side stop counting, so where a plane parts the sides cleanly, this finds one that does.
    """
    mixer, count = grower.mixer, grower.node.count
    _find_wishes(grower, n_terms)
    for i in range(0, count, LANES):
        store(values_at(mixer, mixer.n_drawn), i, full(1.0, LANES))
    for term in range(n_terms):
        store(mixer.mix, term * LANES, full(0.0, LANES))
    loss, mixer.n_terms[0] = _shortfall(mixer, count, 0.0), n_terms
    negligible = TIE * loss / grower.node.weight * grower.unit
    for _ in range(_MOST_STEPS):
        _newton_step(mixer, n_terms, count)
        length, before, loss = 1.0, loss, _shortfall(mixer, count, 1.0)
        while not loss < before and length > 0.01:
            length /= 2
            loss = _shortfall(mixer, count, length)
        if not loss < before:
            return
        for term in range(n_terms):
            mixer.mix[term * LANES] += length * mixer.solution[term]
        for i in range(0, count, LANES):
            store(mixer.heights, i, load(mixer.heights, i, LANES) + load(mixer.product, i, LANES) * length)
        if loss < negligible or (length == 1 and loss > before * (1 - _ENOUGH_PROGRESS)):
            return
