"""Try weighted sums of columns as tests, after the usual search of single columns.

`projections.py` proposes sums of growing length. Each becomes a lane of keys, which `search_lanes` cuts as it would a
column. A sum's *worth* is its gain less a price for each term after the first, and must beat the best column's gain. A
sum is missing where any of its terms is blank.
"""

import math
from typing import Any

import numpy as np

from sapwood.engine.compiler.kernels import inline, kernel, routine
from sapwood.engine.compiler.simd import (
    absolute,
    as_floats,
    as_ints,
    bits,
    full,
    load,
    maximum,
    minimum,
    reinterpret,
    store,
    where,
)
from sapwood.engine.compiler.structs import run, size, tail
from sapwood.engine.inputs.matrix import dense_value_at
from sapwood.engine.inputs.random import derive, draw, draw_share
from sapwood.engine.node.criteria import SQUARED_ERROR
from sapwood.engine.node.partition import move, stack_children, write_split
from sapwood.engine.node.state import LANES, Workspace, entries_of, pending_of, values_of
from sapwood.engine.split.columns import repeated
from sapwood.engine.split.fetching import NO_KEY
from sapwood.engine.split.projections import (
    MAX_TERMS,
    find_discriminants,
    projections_of,
    read_columns,
    refine,
    values_at,
)
from sapwood.engine.tree.nodes import (
    COLUMN_SHIFT,
    KIND,
    MISSING_BRANCH,
    MISSING_GOES_RIGHT,
    N_BRANCHES,
    N_KEYS,
    SAW_MISSING,
    SUM_MARGIN,
    SUM_THRESHOLD,
    SUM_TOLERANCE,
    TERMS,
    WEIGHTED_SUM,
    tested_value,
)
from sapwood.engine.tree.thresholds import threshold_of

_HALF_KEYS = 2.0**26  # keys on each side of 0: more tell closer sums apart, but let rounding part equal ones
_ROWS_A_TERM = 3  # rows that a node needs for each term; fewer let long sums fit noise
_USUAL_KURTOSIS = 3  # that of a normal distribution
_NOISE = 2**12  # a weight's last bits are rounded away, so that what should be −1 is −1
# A sum is refined only if it gains this share of the best column's gain. Less finds more sums, but takes longer.
_HOPEFUL = 0.8


@inline
def _draw_columns(workspace: Workspace) -> None:
    """Draw the columns for this node's sums by selection sampling (Knuth's Algorithm S), which keeps their order."""
    problem, projections, seed = workspace.problem, projections_of(workspace), derive(pending_of(workspace).seed, -1)
    n_usable, projections.n_drawn = size(problem.sum_columns), 0
    share = min(problem.max_columns * problem.sum_breadth / problem.ranks.n_columns, problem.sum_share)
    wanted = max(int(share * n_usable + 0.5), 2)
    for index in range(n_usable):
        projections.columns[projections.n_drawn].index, projections.order[projections.n_drawn] = (
            problem.sum_columns[index],
            projections.n_drawn,
        )
        projections.n_drawn += draw(seed, index, n_usable - index) < wanted - projections.n_drawn


@inline
def _mark_blanks(workspace: Workspace, n_terms: int) -> None:
    """Note the first term that each entry lacks, and the first that any entry lacks."""
    projections, ranks, entries = projections_of(workspace), workspace.problem.ranks, entries_of(workspace)
    projections.first_blank = MAX_TERMS
    for i in range(workspace.node.count):
        projections.first_blanks[i] = MAX_TERMS
    for term in range(n_terms - 1, -1, -1):
        column = projections.columns[projections.order[term]].index
        for i in range(workspace.node.count if ranks.columns[column].has_missing else 0):
            if math.isnan(dense_value_at(ranks.matrix, entries[i].row, column)):
                projections.first_blanks[i] = projections.first_blank = term


@routine
def _make_keys(workspace: Workspace, n_lanes: int) -> None:
    """Compute each lane's sum for every entry, and load the group with integer keys for them.

    A sum s maps to s / (|s| + the mean of |s|), which needs no sort. Keys thus follow the sums' order, are dense where
    the sums are, and tie sums that only rounding parts.
    """
    projections, group, count, n_terms = (
        projections_of(workspace),
        workspace.group,
        workspace.node.count,
        projections_of(workspace).n_terms[n_lanes - 1],
    )
    group.width = width = where(n_lanes > 4, LANES, where(n_lanes > 2, 4, 2))
    typical, low, high = full(1e-300, LANES), full(NO_KEY, LANES), full(0, LANES)
    for i in range(count):
        sums = full(0.0, LANES)
        for term in range(n_terms):
            sums += (
                load(projections.coefficients, term * LANES, LANES) * values_at(projections, projections.order[term])[i]
            )
        store(projections.projected, i * LANES, sums)
        typical += absolute(sums) * (projections.weights[i] / workspace.node.weight)
    for i in range(count):
        sums = load(projections.projected, i * LANES, LANES)
        # The offset keeps sums that are round fractions of the typical one away from the edges between keys.
        keys = as_ints(sums / (absolute(sums) + typical) * _HALF_KEYS + (_HALF_KEYS + 1.318))
        store(group.keys, i * width, keys)
        low, high = minimum(low, keys), maximum(high, keys)
    store(group.low, 0, repeated(low, width))
    store(group.high, 0, repeated(high, width))
    group.varying = bits(high > low) & (1 << n_lanes) - 1
    group.n_lanes, group.missing_left = n_lanes, 0
    store(group.penalty_factor, 0, full(1.0, LANES))
    store(group.columns, 0, full(0, LANES))
    if workspace.problem.is_random:
        share = draw_share(pending_of(workspace).seed, -2)
        store(group.drawn_cuts, 0, repeated(low + as_ints(as_floats(high - low) * share), width))


@inline
def _route_blanks(workspace: Workspace, go_left: bool) -> None:
    """Give the entries whose sums are missing each lane's lowest key if they `go_left`, or else its highest."""
    group, ends = workspace.group, workspace.group.low if go_left else workspace.group.high
    for i in range(workspace.node.count):
        for index in range(group.n_lanes):
            if projections_of(workspace).first_blanks[i] < projections_of(workspace).n_terms[index]:
                group.keys[i * group.width + index] = ends[index]


@inline
def _row_loss(workspace: Workspace, n_rows: float) -> float:
    """Return what one more term can gain by luck, which is the loss of an average row.

    Where few rows bear the loss, as a high kurtosis shows, it is raised towards the loss of one of those.
    """
    node, entries, values, shared = workspace.node, entries_of(workspace), values_of(workspace), 0.0
    for segment in range(node.n_segments):
        shared += (node.slots[node.segment_slots[segment]].total * node.n_outputs / node.weight) ** 2 / node.n_outputs
    losses = squares = 0.0
    for i in range(node.count):
        slot = node.slots[entries[i].slot]
        loss = 1 + shared - 2 * slot.total * node.n_outputs / node.weight
        if node.criterion == SQUARED_ERROR:
            loss = (values[i].target - slot.mean) ** 2 * node.weight / max(node.squared_loss, 1e-300)
        losses, squares = losses + entries[i].weight * loss, squares + entries[i].weight * loss * loss
    kurtosis = squares / losses * node.weight / losses if losses > 0 else 1.0
    return node.loss / n_rows * max(kurtosis / _USUAL_KURTOSIS, 1.0)


@inline
def _price(workspace: Workspace, gain: float) -> float:
    """Return what each term after the first must add to a sum with this gain."""
    node = workspace.node
    return (
        projections_of(workspace).row_loss + workspace.problem.term_share * min(gain, node.loss - gain) + node.tolerance
    )


@routine
def _keep_best_lane(workspace: Workspace, n_lanes: int) -> bool:
    """Search the varying lanes, and keep the one of most worth if it beats the best sum so far. Say if it did."""
    projections, group, winner = projections_of(workspace), workspace.group, -1
    group.to_beat = max(projections.worth, 0.0)
    store(group.best_cuts, 0, full(NO_KEY, LANES))
    run(workspace.problem.search_lanes, workspace)
    for index in range(n_lanes):
        gain = group.best_gains[index]
        if gain > group.to_beat and group.best_cuts[index] < group.high[index]:
            worth = gain - (projections.n_terms[index] - 1) * _price(workspace, gain)
            if worth > projections.worth + workspace.node.tolerance:
                winner, projections.worth, projections.gain = index, worth, gain
    if winner >= 0:
        projections.n_best = projections.n_terms[winner]
        for term in range(projections.n_best):
            projections.best[term] = projections.coefficients[term * LANES + winner]
        for i in range(workspace.node.count):
            projections.goes_left[i] = group.keys[i * group.width + winner] <= group.best_cuts[winner]
    return winner >= 0


@routine
def _try_lanes(workspace: Workspace, n_lanes: int) -> bool:
    """Search the lanes' sums, with both routes for blanks, and say whether one has become the best sum.

    Of lanes searched together, only the highest gain is exact, though a shorter sum may be worth more. That is enough
    for a forest. A single tree searches each lane alone.
    """
    projections, group, is_alone, is_kept = (
        projections_of(workspace),
        workspace.group,
        workspace.problem.refines_sums,
        False,
    )
    lacking = projections.first_blank < projections.n_terms[n_lanes - 1]
    _make_keys(workspace, n_lanes)
    varying = group.varying
    for go_left in range(2 if lacking else 1):
        if lacking:
            _route_blanks(workspace, go_left == 1)
        for index in range(n_lanes if is_alone else 1):
            group.varying = varying & 1 << index if is_alone else varying
            if group.varying and _keep_best_lane(workspace, n_lanes):
                is_kept = True
    return is_kept


@inline
def _write_terms(workspace: Workspace, table: Any) -> bool:
    """Write the best sum's terms into a table, in the columns' own units, and return whether its sign flipped.

    The strongest term comes first, and the sum is scaled to give it a weight of 1.
    """
    projections, scales, strengths, total = (
        projections_of(workspace),
        workspace.problem.sum_scales,
        projections_of(workspace).solution,
        0.0,
    )
    for term in range(projections.n_best):
        strengths[term] = abs(projections.best[term]) * math.sqrt(
            projections.columns[projections.order[term]].squared_deviations
        )
        total += strengths[term]
    table[N_BRANCHES], table[N_KEYS], lead = 2, projections.n_best, 0.0
    for at in range(TERMS, TERMS + 3 * projections.n_best, 3):
        chosen = 0
        for term in range(projections.n_best):
            chosen = term if strengths[term] > strengths[chosen] + 1e-9 * total else chosen
        column = projections.columns[projections.order[chosen]].index
        lead = lead or projections.best[chosen] * scales[column]
        weight = reinterpret(projections.best[chosen] * scales[column] / lead)
        table[at], table[at + 1] = column, reinterpret(weight + _NOISE // 2 & -_NOISE)
        table[at + 2], strengths[chosen] = strengths[chosen] / total, -total
    return lead < 0


@inline
def _keep_sum(workspace: Workspace) -> None:
    """Make the best sum the node's test, unless rounding in the columns' own units mixes up its two sides."""
    projections, pending, entries, matrix = (
        projections_of(workspace),
        pending_of(workspace),
        entries_of(workspace),
        workspace.problem.ranks.matrix,
    )
    table = tail(workspace.tree.tables, workspace.n_tabled)
    is_turned = _write_terms(workspace, table)
    test, start = int(table[TERMS]) << COLUMN_SHIFT | WEIGHTED_SUM, float(workspace.n_tabled)
    below, above, largest, left_weight, missing_branch = -np.inf, np.inf, 0.0, 0.0, -1
    for i in range(workspace.node.count):
        value, is_left = (
            tested_value(workspace.tree, test, start, matrix, entries[i].row),
            projections.goes_left[i] != is_turned,
        )
        left_weight += entries[i].weight * is_left
        if value != value:
            missing_branch = 1 - is_left
            continue
        below, above = max(below, where(is_left, value, -np.inf)), min(above, where(is_left, np.inf, value))
        magnitude = 0.0
        for at in range(TERMS, TERMS + 3 * projections.n_best, 3):
            magnitude += abs(table[at + 1] * dense_value_at(matrix, entries[i].row, int(table[at])))
        largest = max(largest, magnitude)
    if -np.inf < below < above < np.inf:
        table[SUM_THRESHOLD], margin = threshold_of(below, above, 0.5)
        table[SUM_MARGIN], table[SUM_TOLERANCE] = reinterpret(margin / 2) >> 52, reinterpret(margin / 2 / largest) >> 52
        is_right_heavier = 2 * left_weight <= workspace.node.weight
        table[MISSING_BRANCH] = missing_branch if missing_branch >= 0 else int(is_right_heavier)
        pending.gain, pending.test, pending.threshold = (
            projections.gain,
            test | SAW_MISSING * (missing_branch >= 0),
            start,
        )


@kernel
def find_oblique_split(workspace: Workspace) -> None:
    """Search single columns, and then replace their best split by a weighted sum if one is worth its terms.

    This stage first runs `problem.search_columns`. It then reads the node statistics, the entries, the matrix and
    `pending.gain`, with the group and `workspace.projections` as scratch. For a winning sum it writes a table, and the
    `gain`, `test` and `threshold` of `pending`.
    """
    problem, node, projections, pending = (
        workspace.problem,
        workspace.node,
        projections_of(workspace),
        pending_of(workspace),
    )
    run(problem.search_columns, workspace)
    n_rows = node.weight / node.n_outputs / workspace.unit
    most_terms, projections.row_loss = int(min(n_rows / _ROWS_A_TERM, MAX_TERMS)), _row_loss(workspace, n_rows)
    if most_terms < 2 or pending.gain + _price(workspace, node.loss) >= node.loss or problem.cancelled:
        return
    _draw_columns(workspace)
    read_columns(workspace)
    n_lanes, projections.worth = (
        find_discriminants(workspace, most_terms, node.squared_loss / node.n_outputs / n_rows),
        -np.inf,
    )
    if not n_lanes:
        return
    _mark_blanks(workspace, projections.n_terms[n_lanes - 1])
    if not _try_lanes(workspace, n_lanes):
        return
    n_terms = projections.n_best
    # Refit the best sum, and then ever shorter ones until a shorter one is no better.
    while problem.refines_sums and n_terms >= 2 and projections.gain > _HOPEFUL * pending.gain:
        refine(workspace, n_terms)
        if not _try_lanes(workspace, 1) and n_terms < projections.n_best:
            break
        n_terms -= 1
    if projections.worth > pending.gain:
        _keep_sum(workspace)


@kernel
def divide_oblique(workspace: Workspace) -> None:
    """Make the split that `find_oblique_split` found, or leave a single column's to `problem.divide_columns`.

    This stage reads `pending`, its table, the entries and the matrix. It writes the tree's node and the children's
    entries, and stacks the children. Each sum is computed as prediction computes it, so both agree on a row's side.
    """
    pending, entries = pending_of(workspace), entries_of(workspace)
    if pending.test & KIND != WEIGHTED_SUM:
        run(workspace.problem.divide_columns, workspace)
        return
    table, split = tail(workspace.tree.tables, int(pending.threshold)), write_split(workspace)
    for i in range(workspace.node.count):  # as ranks: 1 on the left, 2 on the right
        value = tested_value(
            workspace.tree, pending.test, pending.threshold, workspace.problem.ranks.matrix, entries[i].row
        )
        workspace.scan.keys[i] = 1 + where(
            value == value, int(value > table[SUM_THRESHOLD]), int(table[MISSING_BRANCH])
        )
    n_left = move(workspace, split, True, workspace.scan.keys, 1, 1)
    split.test |= MISSING_GOES_RIGHT * int(table[MISSING_BRANCH])
    stack_children(workspace, n_left)
