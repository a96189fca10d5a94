"""Choose a node's test as CHAID does: merge each column's categories, and take the least adjusted p.

The ranks are those of `bins.py`, so every column has categories. A *code* is a rank: 0 for a missing value.
"""

import math

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, kernel, routine
from sapwood.engine.compiler.simd import Vector, full, int32_at, lane, lane_numbers, load, store, vector_of, where
from sapwood.engine.compiler.structs import Floats, Ints, Longs, Struct, own_field, tail, zeroed
from sapwood.engine.inputs.sorting import INDEX, sort_by_keys, sortable
from sapwood.engine.node.criteria import SQUARED_ERROR, TIE
from sapwood.engine.node.state import LANES, Problem, Workspace, entries_of, pending_of, values_of
from sapwood.engine.split.bins import BinnedRanks
from sapwood.engine.split.merging import (
    MERGE,
    MOST_GROUPS,
    N_MOMENTS,
    Merging,
    count_ways,
    is_too_thin,
    make_merging,
    merge_groups,
    test_groups,
)
from sapwood.engine.tree.nodes import (
    CATEGORIES,
    COLUMN_SHIFT,
    INTERVALS,
    KEYS,
    MISSING_BRANCH,
    MISSING_GOES_RIGHT,
    N_BRANCHES,
    N_KEYS,
    SAW_MISSING,
)

_NARROW = 4  # the first cells of a code, which take one addition


class ChaidRules(Struct):
    """This struct holds the settings and the bins, which all threads share."""

    log_alpha_merge: float
    log_alpha_split: float
    counts_a_weight: Floats  # by slot: how many cases a weight of 1 stands for
    is_ordered: Ints  # by column
    first_edges: Longs  # by column: where its `edges` and `margins` start
    edges: Floats
    margins: Ints


class ChaidScratch(Struct):
    """This struct holds a node's sums by column and code, and the column that is being merged."""

    merging: Merging
    starts: Longs  # by column: where its codes start among all
    step: int
    cells: Floats  # all codes × `step`: rows, then a group's sums; 0 between uses
    codes: Ints  # the column's that are present
    n_codes: int
    groups: Ints  # by present code: its first group
    branches: Ints  # by first group
    keys: Longs
    log_ways: Floats  # by node


rules_of, chaid_of = own_field("chaid", ChaidRules), own_field("chaid", ChaidScratch)


def make_rules(
    bins: BinnedRanks, alpha_merge: float, alpha_split: float, counts_a_weight: NDArray[np.float64]
) -> ChaidRules:
    """Put CHAID's settings into the kernels' terms."""
    ordered = [each for each in bins.edges if each is not None]
    return ChaidRules(
        log_alpha_merge=math.log(alpha_merge),
        log_alpha_split=math.log(alpha_split),
        counts_a_weight=counts_a_weight,
        is_ordered=np.array([each is not None for each in bins.edges], np.int32),
        first_edges=np.cumsum([0, *(len(each or ()) for each in bins.edges)]),
        edges=np.array([edge for each in ordered for edge, _ in each], np.float64),
        margins=np.array([margin for each in ordered for _, margin in each], np.int32),
    )


def make_chaid(problem: Problem) -> ChaidScratch:
    """Allocate the scratch of CHAID's search."""
    is_regression, counts = problem.criterion == SQUARED_ERROR, problem.ranks.columns["span"] + 1
    most = min(int(counts.max()), MOST_GROUPS)
    merging = make_merging(N_MOMENTS if is_regression else problem.n_slots, is_regression, most)
    merging.log_ps, merging.merges = np.empty(most * most), np.empty(most, MERGE)
    if counts.sum() * (step := max(merging.width + 1, _NARROW)) >= 2**31:
        raise MemoryError("CHAID cannot count so many categories for so many classes. Pool the rare ones of either.")
    return ChaidScratch(
        merging=merging,
        starts=counts.cumsum() - counts,
        step=step,
        cells=zeroed(int(counts.sum()) * step, np.float64),
        codes=np.empty(counts.max(), np.int32),
        groups=np.empty(counts.max(), np.int32),
        branches=np.empty(most, np.int32),
        keys=np.empty(counts.max(), np.int64),
        log_ways=zeroed(2 * len(problem.rows), np.float64),
    )


@inline
def _add_entries(workspace: Workspace, offsets: Vector, masks: Vector, firsts: Vector, n_lanes: int) -> None:
    """Add the node's entries to the cells of a few columns, whose codes start at `firsts` among all."""
    ranks, chaid, entries = workspace.problem.ranks, chaid_of(workspace), entries_of(workspace)
    factors, values, scale = rules_of(workspace.problem).counts_a_weight, values_of(workspace), workspace.weight_scale
    cells, step, is_regression, places = chaid.cells, chaid.step, chaid.merging.is_regression, lane_numbers(_NARROW)
    for i in range(workspace.node.count):
        slot, weight = entries[i].slot, entries[i].weight
        at = ((int32_at(tail(ranks.packed, entries[i].row * ranks.row_bytes), offsets) & masks) + firsts) * step
        count = weight * scale * factors[slot]
        added = where(places == slot + 1, count, where(places == 0, 1.0, full(0.0, _NARROW)))
        if is_regression:
            deviation = values[i].amount / weight
            added = vector_of((1.0, count, count * deviation, count * deviation * deviation))
        for index in range(LANES):
            if index < n_lanes:
                store(cells, lane(at, index), load(cells, lane(at, index), _NARROW) + added)
        for index in range(n_lanes if slot + 1 >= _NARROW else 0):
            cells[lane(at, index) + slot + 1] += count


@inline
def _sum_by_code(workspace: Workspace) -> None:
    """Add the node's entries to the cells of all the columns that it may test, a group of them at a time."""
    group, n_columns = workspace.group, workspace.draw.n_columns
    for first in range(0, n_columns, LANES):
        for index in range(LANES):
            own = workspace.draw.order[min(first + index, n_columns - 1)]
            column = workspace.problem.ranks.columns[own]
            group.offsets[index], group.masks[index] = column.offset, column.mask
            group.low[index] = chaid_of(workspace).starts[own]
        offsets, masks, firsts = load(group.offsets, 0, LANES), load(group.masks, 0, LANES), load(group.low, 0, LANES)
        _add_entries(workspace, offsets, masks, firsts, n_columns - first if n_columns - first < LANES else LANES)


@inline
def _pool_by_means(workspace: Workspace, cells: Floats) -> int:
    """Pool too many categories into groups of about equal rows, by their means or their shares of the main class."""
    chaid, node, main, step = chaid_of(workspace), workspace.node, 0, chaid_of(workspace).step
    for segment in range(node.n_segments):
        slot = node.segment_slots[segment]
        main = slot if not segment or node.slots[slot].total > node.slots[main].total else main
    for i in range(chaid.n_codes):
        own, whole = tail(cells, chaid.codes[i] * step + 1), 0.0
        for at in range(1 if chaid.merging.is_regression else chaid.merging.width):
            whole += own[at]
        chaid.keys[i] = sortable(own[main + chaid.merging.is_regression] / whole)
    sort_by_keys(workspace.sorter, chaid.keys, chaid.n_codes)
    count, before, last = 0, 0.0, -1
    for place in range(chaid.n_codes):
        i, part = workspace.sorter.items[place] & INDEX, int(before * MOST_GROUPS / node.count)
        count, last, before = count + (part != last), part, before + cells[chaid.codes[i] * step]
        chaid.groups[i] = count - 1
    return count


@routine
def _start_groups(workspace: Workspace, column: int) -> None:
    """Move a column's cells into the first groups: as a rule, one for each code that is present."""
    chaid, merging, count = chaid_of(workspace), chaid_of(workspace).merging, 0
    width, cells = merging.width, tail(chaid.cells, chaid.starts[column] * chaid.step)
    for code in range(workspace.problem.ranks.columns[column].span + 1):
        if cells[code * chaid.step]:
            chaid.codes[count], chaid.groups[count], count = code, count, count + 1
    chaid.n_codes, merging.is_ordered = count, rules_of(workspace.problem).is_ordered[column] != 0
    merging.is_floating = merging.is_ordered and chaid.codes[0] == 0
    merging.n_groups = count if count <= MOST_GROUPS else _pool_by_means(workspace, cells)
    for group in range(merging.n_groups):
        merging.rows[group] = 0.0
        for at in range(width):
            merging.sums[group * width + at] = 0.0
    for i in range(count):
        own, group = tail(cells, chaid.codes[i] * chaid.step), chaid.groups[i]
        merging.rows[group], own[0] = merging.rows[group] + own[0], 0.0
        for at in range(width):
            merging.sums[group * width + at], own[at + 1] = merging.sums[group * width + at] + own[at + 1], 0.0


@inline
def _assign_branches(chaid: ChaidScratch) -> None:
    """Give each first group its branch. The last is that of missing values alone, or the largest group of categories.

    A category that the node lacks takes the last branch.
    """
    merging, last = chaid.merging, 0 if chaid.merging.is_floating else chaid.merging.n_left - 1
    for i in range(0 if merging.is_ordered else merging.n_left):
        last = i if merging.rows[merging.left[i]] > merging.rows[merging.left[last]] else last
    for i in range(merging.n_left):
        chaid.branches[merging.left[i]] = merging.n_left - 1 if i == last else i - (i > last)
    for i in range(merging.n_groups - merging.n_left - 1, -1, -1):
        chaid.branches[merging.merges[i].gone] = chaid.branches[merging.merges[i].kept]


@routine
def _keep_groups(workspace: Workspace, column: int) -> None:
    """Write the groups that are left into `pending`, as categories, intervals or a threshold."""
    chaid, pending, rules = chaid_of(workspace), pending_of(workspace), rules_of(workspace.problem)
    _assign_branches(chaid)
    table, count, first = (
        tail(workspace.tree.tables, workspace.n_tabled),
        chaid.merging.n_left,
        int(chaid.codes[0] == 0),
    )
    pending.n_branches, pending.threshold = count, workspace.n_tabled
    pending.test = column << COLUMN_SHIFT | SAW_MISSING * first
    n_keys, missing = count - 1 if chaid.merging.is_ordered else chaid.n_codes - first, chaid.branches[chaid.groups[0]]
    table[N_BRANCHES], table[MISSING_BRANCH], table[N_KEYS] = count, missing, n_keys
    if not chaid.merging.is_ordered:
        for i in range(n_keys):
            table[KEYS + i], table[KEYS + n_keys + i] = (
                chaid.codes[first + i] - 1,
                chaid.branches[chaid.groups[first + i]],
            )
        pending.test |= CATEGORIES
        return
    table[KEYS + n_keys - 1], table[KEYS + 2 * n_keys - 1] = np.inf, 0  # if missing values are alone
    for i in range(first, chaid.n_codes - 1):
        branch, edge = chaid.branches[i], rules.first_edges[column] + chaid.codes[i] - 1
        if branch != chaid.branches[i + 1]:
            table[KEYS + branch], table[KEYS + n_keys + branch] = rules.edges[edge], rules.margins[edge]
    if count > 2:
        pending.test |= INTERVALS
    else:
        pending.threshold, workspace.margins[pending.node] = table[KEYS], int(table[KEYS + 1])
        pending.test |= MISSING_GOES_RIGHT * missing * first


@kernel
def choose_as_chaid(workspace: Workspace) -> None:
    """Find the node's test of least adjusted p. Unless the problem `needs_gain`, merging stops at two groups.

    This stage reads the entries and the ranks. It writes the node's `log_ways`, and the `gain` (0, or −inf if there is
    no split), `test`, `threshold` and `n_branches` of `pending`, with its table or margin. The first column wins a tie.
    """
    problem, chaid, pending = workspace.problem, chaid_of(workspace), pending_of(workspace)
    merging, rules, least, pending.gain = chaid.merging, rules_of(problem), np.inf, -np.inf
    _sum_by_code(workspace)
    for turn in range(workspace.draw.n_columns):
        _start_groups(workspace, workspace.draw.order[turn])
        merge_groups(merging, rules.log_alpha_merge, problem.min_rows_leaf, 1 if problem.needs_gain else 2)
        if merging.n_left < 2:
            continue
        log_p = test_groups(merging, merging.left, merging.n_left)
        log_ways = count_ways(merging, chaid.n_codes, chaid.codes[0] == 0)
        is_allowed = min(log_p + log_ways, 0.0) <= rules.log_alpha_split and not is_too_thin(merging, chaid.n_codes)
        if is_allowed and log_p + log_ways + TIE * max(1.0, -log_p) < least:
            least, pending.gain, chaid.log_ways[pending.node] = log_p + log_ways, 0.0, log_ways
            _keep_groups(workspace, workspace.draw.order[turn])
