"""Compute a node's statistics before it is searched, and write it into the tree if it stays a leaf."""

from typing import Any

from sapwood.engine.compiler.kernels import inline, routine
from sapwood.engine.compiler.simd import Vector, absolute, add_lanes, every, full, lane, load
from sapwood.engine.compiler.structs import doubles_of, size
from sapwood.engine.node.criteria import SQUARED_ERROR, TIE, one_term, set_scores
from sapwood.engine.node.state import Entries, Values, Workspace, entries_of, values_of
from sapwood.engine.tree.nodes import MANY_CELLS, ONE_CELL

_LONG = 16  # a segment of this many entries is summed in vectors; a shorter one would not repay adding up the lanes


@inline
def _weigh_class(entries: Entries, i: int, stop: int) -> tuple[int, float]:
    """Return where the segment that starts at `i` ends, and its weight."""
    slot, total = entries[i].slot, 0.0
    while i + 8 < stop and entries[i + 3].slot == slot:  # four at a time, so that additions overlap
        total += (entries[i].weight + entries[i + 1].weight) + (entries[i + 2].weight + entries[i + 3].weight)
        i += 4
    while i < stop and entries[i].slot == slot:
        total += entries[i].weight
        i += 1
    return i, total


@inline
def _load_four(entries: Entries, values: Values, i: int, origin: float) -> tuple[Vector, Vector]:
    """Return two vectors: the weights of four entries, and their targets less `origin`."""
    return every(load(doubles_of(entries), 2 * i, 8), 2, 1), every(load(doubles_of(values), 2 * i, 8), 2, 0) - origin


@inline
def _centre_output(entries: Entries, values: Values, first: int, stop: int) -> tuple[float, float, float, bool]:
    """Write a segment's amounts, centred on its mean.

    Return its weight, its mean, its sum of squared deviations, and whether its targets differ. Sums start from the
    first target, so that a large offset costs no precision and equal targets give exactly 0.
    """
    origin, rest = values[first].target, first
    total = offset = squared_deviations = reach = 0.0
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
        deviations = full(0.0, 4)
        for i in range(first, rest, 4):
            weights, gaps = _load_four(entries, values, i, origin)
            amounts = weights * (gaps - offset)
            deviations += amounts * (gaps - offset)
            for index in range(4):
                values[i + index].amount = lane(amounts, index)
        squared_deviations = add_lanes(deviations)
    for i in range(rest, stop):
        residual = (values[i].target - origin) - offset  # in two steps: origin + offset may round
        values[i].amount = amount = entries[i].weight * residual
        squared_deviations += amount * residual
    return total, origin + offset, squared_deviations, reach > 0


@routine
def compute_statistics(workspace: Workspace, pending: Any) -> None:
    """Fill in `workspace.node` for a pending node, and centre a regression's amounts on the node's means."""
    node = workspace.node
    node.start, node.count, node.held, node.free = (
        pending.start,
        pending.stop - pending.start,
        pending.held,
        pending.free,
    )
    entries, mixed = entries_of(workspace), False
    weight = squares = terms = squared_deviations = 0.0
    n_segments = start = 0
    while start < node.count:
        slot = entries[start].slot
        if node.criterion == SQUARED_ERROR:
            stop = start + (node.count if node.n_outputs == 1 else node.count // node.n_outputs)
            own_weight, mean, own_deviations, differs = _centre_output(entries, values_of(workspace), start, stop)
            weight, squared_deviations, mixed = (
                weight + own_weight,
                squared_deviations + own_deviations,
                mixed | differs,
            )
            node.slots[slot].mean, total = mean, 0.0
        else:
            stop, total = _weigh_class(entries, start, node.count)
            weight, squares = weight + total, squares + total * total
            terms += one_term(node.criterion, total)
        node.slots[slot].total = total
        node.segment_slots[n_segments], node.segment_stops[n_segments] = slot, stop
        n_segments, start = n_segments + 1, stop

    node.n_segments, node.is_pure = n_segments, (n_segments == node.n_outputs) & (not mixed)
    set_scores(node, weight, squares, terms, squared_deviations)
    node.tolerance = TIE * max(node.loss, 0.0)


@inline
def close_lone_entry(workspace: Workspace, pending: Any) -> None:
    """Write a node of one entry as a leaf, without statistics. That is half of a full regression tree's nodes."""
    entry, leaf = workspace.entries[pending.held], workspace.tree.nodes[pending.node]
    workspace.leaf_rows[pending.node], workspace.leaf_weights[pending.node] = 1, entry.weight
    if size(workspace.n_merged):
        workspace.leaf_rows[pending.node] = workspace.n_merged[entry.row]
    workspace.settled_weight += entry.weight
    leaf.test, leaf.child, leaf.threshold = ONE_CELL, -entry.slot, 1.0
    if workspace.node.criterion == SQUARED_ERROR:
        leaf.threshold, workspace.leaf_losses[pending.node] = workspace.values[pending.held].target + 0.0, 0.0


@routine
def close_leaf(workspace: Workspace, index: int) -> None:
    """Write the node's class weights or means into the tree as the leaf `index`, with its rows, weight and loss."""
    node, leaf, cells = workspace.node, workspace.tree.nodes[index], workspace.tree.cells
    is_regression, weight = node.criterion == SQUARED_ERROR, node.weight / node.n_outputs
    workspace.leaf_rows[index], workspace.leaf_weights[index] = node.count // node.n_outputs, weight
    for i in range(node.count if size(workspace.n_merged) else 0):
        workspace.leaf_rows[index] += workspace.n_merged[entries_of(workspace)[i].row] - 1
    if is_regression:
        workspace.leaf_losses[index] = node.squared_loss
    workspace.settled_weight += node.weight
    if node.n_segments == 1:
        slot = node.segment_slots[0]
        leaf.test, leaf.child, leaf.threshold = ONE_CELL, -slot, node.slots[slot].mean if is_regression else 1.0
        return
    leaf.test, leaf.child, leaf.threshold = MANY_CELLS, -workspace.n_cells, 1.0 if is_regression else weight
    # A partition reverses its right side, so the segments may descend. A leaf's cells must ascend.
    last, descending = node.n_segments - 1, node.segment_slots[0] > node.segment_slots[1]
    for i in range(node.n_segments):
        slot, cell = node.segment_slots[last - i if descending else i], cells[workspace.n_cells + i]
        cell.slot = slot if i < last else ~slot
        cell.amount = node.slots[slot].mean if is_regression else node.slots[slot].total
    workspace.n_cells += node.n_segments
