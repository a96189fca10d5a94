"""Find the weighted median, and the absolute error about it, on each side of every cut.

A node's targets are sorted once, for all columns. Entries then leave a linked list one by one, in a column's order, and
the median moves a step or so each time. Where weights are so uneven that it must move far, sums over about √n blocks
find it.
"""

import math

import numpy as np

from sapwood.engine.compiler.kernels import routine
from sapwood.engine.compiler.simd import where
from sapwood.engine.compiler.structs import (
    Floats,
    Ints,
    Longs,
    Struct,
    size,
    tail,
    zeroed,
    zeroed_fields,
)
from sapwood.engine.inputs.sorting import INDEX, sort_by_keys, sortable
from sapwood.engine.node.state import WIDE, Problem, Workspace, entries_of, values_of

# Block sums are kept where weights differ by more than this factor, and used where the median must move more than this
# many steps. Less keeps them more often, and more allows longer moves. No measurement of it is on record.
_UNEVEN = 64


class Medians(Struct):
    """This struct holds a node's sorted targets, output by output, and a linked list over one output's.

    An output's indices run from 1, with a sentinel of no weight at each end.
    """

    targets: Floats  # less the node's median
    weights: Floats
    positions: Ints  # by entry: its index among its output's sorted targets
    keys: Longs
    earlier: Ints  # by index: the previous one that is still in the list
    later: Ints  # by index: the next one that is still in the list
    block_sums: Floats  # blocks × (weight, sum of weighted targets)
    is_uneven: bool


def make_medians(problem: Problem) -> Medians:
    """Allocate the scratch of absolute error."""
    n_rows, capacity = problem.ranks.matrix.n_rows + WIDE, len(problem.rows) + 2 * problem.n_outputs
    return Medians(
        keys=zeroed(n_rows, np.int64),
        block_sums=zeroed(n_rows, np.float64),
        positions=zeroed(capacity, np.int32),
        **zeroed_fields(np.int32, n_rows, "earlier", "later"),
        **zeroed_fields(np.float64, capacity, "targets", "weights"),
    )


@routine
def sort_targets(workspace: Workspace, medians: Medians, start: int, count: int, at: int) -> tuple[float, float]:
    """Sort one output's targets, and return their weighted median and their absolute error about it.

    The entries start at `start`. Their targets, less the median, are written from index `at` + 1.
    """
    entries, values = (tail(entries_of(workspace), start), tail(values_of(workspace), start))
    targets, weights = tail(medians.targets, at), tail(medians.weights, at)
    for i in range(count):
        medians.keys[i] = sortable(values[i].target)
    sort_by_keys(workspace.sorter, medians.keys, count)
    total, least, most = 0.0, entries[0].weight, 0.0
    for index in range(1, count + 1):
        i = workspace.sorter.items[index - 1] & INDEX
        medians.positions[start + i], targets[index], weights[index] = index, values[i].target, entries[i].weight
        total, least, most = total + weights[index], min(least, weights[index]), max(most, weights[index])
    medians.is_uneven, weights[0], weights[count + 1] = most > _UNEVEN * least, 0.0, 0.0
    middle, reached, error = 1, weights[1], 0.0
    while reached < total / 2 and middle < count:
        middle += 1
        reached += weights[middle]
    median = (
        targets[middle] / 2 + targets[middle + 1] / 2 if reached == total / 2 and middle < count else targets[middle]
    )
    for index in range(1, count + 1):
        targets[index] -= median
        error += weights[index] * abs(targets[index])
    return median, error


@routine
def _is_far(medians: Medians, weights: Floats, index: int, count: int, gap: float) -> bool:
    """Say whether the median lies many steps from `index`, given the signed weight `gap` between them."""
    forwards = gap > 0
    for _ in range(_UNEVEN):
        if forwards:
            gap, index = gap - weights[index], medians.later[index]
        else:
            index = medians.earlier[index]
            gap += weights[index]
        if (gap > 0) != forwards or not 0 < index <= count:
            return False
    return True


@routine
def _find_by_blocks(medians: Medians, count: int, shift: int, half: float) -> tuple[int, float, float]:
    """Return a listed index at or just before the median, with the weight and the sum before it.

    The index is 0 if the median's block has none listed.
    """
    block, weight, total = 0, 0.0, 0.0
    while block < count >> shift and weight + medians.block_sums[2 * block] < half:
        weight, total = weight + medians.block_sums[2 * block], total + medians.block_sums[2 * block + 1]
        block = block + 1
    for index in range(max(block << shift, 1), min(block + 1 << shift, count + 1)):
        if medians.later[medians.earlier[index]] == index:
            return index, weight, total
    return 0, 0.0, 0.0


@routine
def prefix_errors(
    medians: Medians, start: int, at: int, items: Longs, count: int, step: int, errors: Floats, values: Floats
) -> None:
    """Write the absolute error and the median of one side of the cut after each sorted item.

    A `step` of −1 gives the left sides, and +1 the right sides. If `values` is empty, no medians are written.
    """
    shift = int(math.log2(count)) // 2 + 1
    targets, weights, indices = tail(medians.targets, at), tail(medians.weights, at), tail(medians.positions, start)
    earlier, later, blocks, is_uneven = medians.earlier, medians.later, medians.block_sums, medians.is_uneven
    whole_weight = whole_sum = weight = total = 0.0  # `weight` and `total` cover what is listed before the median
    for index in range(count + 2):
        earlier[index], later[index] = index - 1, index + 1
    for block in range(2 * (count >> shift) + 2 if is_uneven else 0):
        blocks[block] = 0.0
    for index in range(1, count + 1):
        whole_weight, whole_sum = whole_weight + weights[index], whole_sum + weights[index] * targets[index]
        if is_uneven:
            blocks[2 * (index >> shift)] += weights[index]
            blocks[2 * (index >> shift) + 1] += weights[index] * targets[index]
    middle, i = 1, 0 if step > 0 else count - 1
    for _ in range(count - 1):
        index = indices[items[i] & INDEX]
        own, amount = weights[index], weights[index] * targets[index]
        whole_weight, whole_sum = whole_weight - own, whole_sum - amount
        weight, total = weight - where(index < middle, own, 0.0), total - where(index < middle, amount, 0.0)
        later[earlier[index]], earlier[later[index]] = later[index], earlier[index]
        middle, half = where(index == middle, later[index], middle), whole_weight / 2
        if is_uneven:
            blocks[2 * (index >> shift)] -= own
            blocks[2 * (index >> shift) + 1] -= amount
            if _is_far(medians, weights, middle, count, half - weight):
                found, found_weight, found_total = _find_by_blocks(medians, count, shift, half)
                if found:
                    middle, weight, total = found, found_weight, found_total
        while weight + weights[middle] < half and later[middle] <= count:
            weight, total, middle = weight + weights[middle], total + weights[middle] * targets[middle], later[middle]
        while (weight >= half or middle > count) and earlier[middle]:
            middle = earlier[middle]
            weight, total = weight - weights[middle], total - weights[middle] * targets[middle]
        cut = i if step > 0 else i - 1
        errors[cut] = (whole_sum - 2 * total) - targets[middle] * (whole_weight - 2 * weight)
        if size(values):
            is_between = weight + weights[middle] == half and later[middle] <= count
            values[cut] = (targets[middle] + targets[later[middle]]) / 2 if is_between else targets[middle]
        i += step
