"""Sum up a node before it is searched, and write it down if it stays a leaf."""

from typing import Any

from sapwood.engine.compiler.jit import inline, routine
from sapwood.engine.compiler.structs import doubles_of
from sapwood.engine.compiler.vectors import Vector, absolute, add_lanes, every, full, lane, load
from sapwood.engine.node.criteria import SQUARED_ERROR, TIE, one_term, set_scores
from sapwood.engine.node.state import Entries, Grower, Values, entries_of, values_of
from sapwood.engine.tree.nodes import MANY_CELLS, ONE_CELL

_LONG = 16  # entries: a segment that is summed in vectors


@inline
def _weigh_class(entries: Entries, i: int, stop: int) -> tuple[int, float]:
    """Where the segment that starts at `i` ends, and its weight."""
    slot, total = entries[i].slot, 0.0
    while i + 8 < stop and entries[i + 3].slot == slot:  # so that additions overlap
        total += (entries[i].weight + entries[i + 1].weight) + (entries[i + 2].weight + entries[i + 3].weight)
        i += 4
    while i < stop and entries[i].slot == slot:
        total += entries[i].weight
        i += 1
    return i, total


@inline
def _load_four(entries: Entries, values: Values, i: int, origin: float) -> tuple[Vector, Vector]:
    """Four entries' weights, and their targets less `origin`."""
    return every(load(doubles_of(entries), 2 * i, 8), 2, 1), every(load(doubles_of(values), 2 * i, 8), 2, 0) - origin


@inline
def _centre_output(entries: Entries, values: Values, first: int, stop: int) -> tuple[float, float, float, bool]:
    """Write a segment's amounts. Return its weight, mean and spread, and whether its targets differ."""
    origin, rest = values[first].target, first
    total = offset = spread = reach = 0.0
    if stop - first >= _LONG:
        rest = stop - (stop - first & 3)
        totals = offsets = reaches = full(0.0, 4)
        for i in range(first, rest, 4):
            weights, gaps = _load_four(entries, values, i, origin)
            totals, offsets, reaches = totals + weights, offsets + weights * gaps, reaches + absolute(gaps)
        total, offset, reach = add_lanes(totals), add_lanes(offsets), add_lanes(reaches)
    for i in range(rest, stop):
        weight, gap = entries[i].weight, values[i].target - origin
        total, offset, reach = total + weight, offset + weight * gap, reach + abs(gap)
    offset /= total
    if rest > first:
        spreads = full(0.0, 4)
        for i in range(first, rest, 4):
            weights, gaps = _load_four(entries, values, i, origin)
            amounts = weights * (gaps - offset)
            spreads += amounts * (gaps - offset)
            for place in range(4):
                values[i + place].amount = lane(amounts, place)
        spread = add_lanes(spreads)
    for i in range(rest, stop):
        residual = (values[i].target - origin) - offset  # in two steps: origin + offset may round
        values[i].amount = amount = entries[i].weight * residual
        spread += amount * residual
    return total, origin + offset, spread, reach > 0


@routine
def describe(grower: Grower, task: Any) -> None:
    """Fill in `grower.node`, and centre the amounts of a regression on the node's means."""
    node = grower.node
    node.start, node.count, node.held, node.free = task.start, task.stop - task.start, task.held, task.free
    entries, mixed = entries_of(grower), False
    weight = squares = terms = spread = 0.0
    n_segments = start = 0
    while start < node.count:
        slot = entries[start].slot
        if node.criterion == SQUARED_ERROR:
            stop = start + (node.count if node.n_outputs == 1 else node.count // node.n_outputs)
            own_weight, mean, own_spread, differs = _centre_output(entries, values_of(grower), start, stop)
            weight, spread, mixed = weight + own_weight, spread + own_spread, mixed | differs
            node.slots[slot].mean, total = mean, 0.0
        else:
            stop, total = _weigh_class(entries, start, node.count)
            weight, squares = weight + total, squares + total * total
            terms += one_term(node.criterion, total)
        node.slots[slot].total = total
        node.segment_slots[n_segments], node.segment_stops[n_segments] = slot, stop
        n_segments, start = n_segments + 1, stop

    node.n_segments, node.is_pure = n_segments, (n_segments == node.n_outputs) & (not mixed)
    set_scores(node, weight, squares, terms, spread)
    node.tolerance = TIE * max(node.loss, 0.0)


@inline
def close_lone_entry(grower: Grower, task: Any) -> None:
    """What `describe` and `close_leaf` do to a node of one entry, as half of a full regression tree's nodes are."""
    entry, leaf = grower.entries[task.held], grower.tree.nodes[task.node]
    grower.leaf_rows[task.node], grower.leaf_weights[task.node] = 1, entry.weight
    grower.settled_weight += entry.weight
    leaf.test, leaf.child, leaf.threshold = ONE_CELL, -entry.slot, 1.0
    if grower.node.criterion == SQUARED_ERROR:
        leaf.threshold, grower.leaf_losses[task.node] = grower.values[task.held].target + 0.0, 0.0


@routine
def close_leaf(grower: Grower, index: int) -> None:
    node, leaf, cells = grower.node, grower.tree.nodes[index], grower.tree.cells
    is_regression, weight = node.criterion == SQUARED_ERROR, node.weight / node.n_outputs
    grower.leaf_rows[index], grower.leaf_weights[index] = node.count // node.n_outputs, weight
    if is_regression:
        grower.leaf_losses[index] = node.squared_loss
    grower.settled_weight += node.weight
    if node.n_segments == 1:
        slot = node.segment_slots[0]
        leaf.test, leaf.child, leaf.threshold = ONE_CELL, -slot, node.slots[slot].mean if is_regression else 1.0
        return
    leaf.test, leaf.child, leaf.threshold = MANY_CELLS, -grower.n_cells, 1.0 if is_regression else weight
    last, descending = node.n_segments - 1, node.segment_slots[0] > node.segment_slots[1]
    for i in range(node.n_segments):
        slot, cell = node.segment_slots[last - i if descending else i], cells[grower.n_cells + i]
        cell.slot = slot if i < last else ~slot
        cell.amount = node.slots[slot].mean if is_regression else node.slots[slot].total
    grower.n_cells += node.n_segments
