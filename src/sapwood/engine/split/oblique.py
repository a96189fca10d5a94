"""Try weighted sums of columns as tests. A sum becomes a lane of keys, which the usual search then cuts."""

import math
from typing import Any

import numpy as np

from sapwood.engine.compiler.jit import inline, kernel, routine
from sapwood.engine.compiler.structs import run, size, tail
from sapwood.engine.compiler.vectors import (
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
from sapwood.engine.inputs.matrix import dense_value_at
from sapwood.engine.inputs.seeds import derive, draw, draw_share
from sapwood.engine.node.criteria import SQUARED_ERROR
from sapwood.engine.node.partition import move, stack_children, write_split
from sapwood.engine.node.state import LANES, MAX_TERMS, Grower, entries_of, task_of, values_of
from sapwood.engine.split.directions import find_discriminants, read_columns, refine, values_at
from sapwood.engine.split.gather import NO_KEY, repeated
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

_HALF_KEYS = 2.0**26
_ROWS_A_TERM = 3
_USUAL_KURTOSIS = 3
_NOISE = 2**12  # a weight's last bits are rounded away, so that what should be −1 is −1
_HOPEFUL = 0.8  # of the best single column's gain: a sum that gains less is not refined


@inline
def _draw_columns(grower: Grower) -> None:
    """Selection sampling keeps the columns in their order."""
    problem, mixer, seed = grower.problem, grower.mixer, derive(task_of(grower).seed, -1)
    n_usable, mixer.n_drawn = size(problem.sum_columns), 0
    share = min(problem.max_columns * problem.sum_breadth / problem.ranks.n_columns, problem.sum_share)
    wanted = max(int(share * n_usable + 0.5), 2)
    for place in range(n_usable):
        mixer.columns[mixer.n_drawn].index, mixer.order[mixer.n_drawn] = problem.sum_columns[place], mixer.n_drawn
        mixer.n_drawn += draw(seed, place, n_usable - place) < wanted - mixer.n_drawn


@inline
def _mark_blanks(grower: Grower, n_terms: int) -> None:
    mixer, ranks, entries = grower.mixer, grower.problem.ranks, entries_of(grower)
    mixer.first_blank = MAX_TERMS
    for i in range(grower.node.count):
        mixer.first_blanks[i] = MAX_TERMS
    for term in range(n_terms - 1, -1, -1):
        column = mixer.columns[mixer.order[term]].index
        for i in range(grower.node.count if ranks.columns[column].has_missing else 0):
            if math.isnan(dense_value_at(ranks.matrix, entries[i].row, column)):
                mixer.first_blanks[i] = mixer.first_blank = term


@routine
def _make_keys(grower: Grower, n_lanes: int) -> None:
    """Keys follow the sums' order, are dense where the sums are, and tie sums that only rounding parts."""
    mixer, group, count, n_terms = grower.mixer, grower.group, grower.node.count, grower.mixer.n_terms[n_lanes - 1]
    group.width = width = where(n_lanes > 4, LANES, where(n_lanes > 2, 4, 2))
    typical, low, high = full(1e-300, LANES), full(NO_KEY, LANES), full(0, LANES)
    for i in range(count):
        sums = full(0.0, LANES)
        for term in range(n_terms):
            sums += load(mixer.mix, term * LANES, LANES) * values_at(mixer, mixer.order[term])[i]
        store(mixer.projected, i * LANES, sums)
        typical += absolute(sums) * (mixer.weights[i] / grower.node.weight)
    for i in range(count):
        sums = load(mixer.projected, i * LANES, LANES)
        # The offset keeps sums that are round fractions of the typical one away from the edges between keys.
        keys = as_ints(sums / (absolute(sums) + typical) * _HALF_KEYS + (_HALF_KEYS + 1.318))
        store(group.keys, i * width, keys)
        low, high = minimum(low, keys), maximum(high, keys)
    store(group.low, 0, repeated(low, width))
    store(group.high, 0, repeated(high, width))
    group.varying = bits(high > low) & (1 << n_lanes) - 1
    group.n_lanes, group.missing_left = n_lanes, 0
    store(group.trust, 0, full(1.0, LANES))
    store(group.columns, 0, full(0, LANES))
    if grower.problem.is_random:
        share = draw_share(task_of(grower).seed, -2)
        store(group.drawn_cuts, 0, repeated(low + as_ints(as_floats(high - low) * share), width))


@inline
def _route_blanks(grower: Grower, go_left: bool) -> None:
    group, ends = grower.group, grower.group.low if go_left else grower.group.high
    for i in range(grower.node.count):
        for index in range(group.n_lanes):
            if grower.mixer.first_blanks[i] < grower.mixer.n_terms[index]:
                group.keys[i * group.width + index] = ends[index]


@inline
def _row_loss(grower: Grower, n_rows: float) -> float:
    """What one more term can gain by luck: the loss of a row. Where few rows bear the loss, it is one of those."""
    node, entries, values, shared = grower.node, entries_of(grower), values_of(grower), 0.0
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
def _price(grower: Grower, gain: float) -> float:
    """What each term after the first must gain."""
    node = grower.node
    return grower.mixer.row_loss + grower.problem.term_share * min(gain, node.loss - gain) + node.tolerance


@routine
def _keep_best_lane(grower: Grower, n_lanes: int) -> bool:
    """Keep the varying lane that is worth most, if that is more than the best sum so far. Say whether one was."""
    mixer, group, winner = grower.mixer, grower.group, -1
    group.to_beat = max(mixer.worth, 0.0)
    store(group.best_cuts, 0, full(NO_KEY, LANES))
    run(grower.problem.search_lanes, grower)
    for index in range(n_lanes):
        gain = group.best_gains[index]
        if gain > group.to_beat and group.best_cuts[index] < group.high[index]:
            worth = gain - (mixer.n_terms[index] - 1) * _price(grower, gain)
            if worth > mixer.worth + grower.node.tolerance:
                winner, mixer.worth, mixer.gain = index, worth, gain
    if winner >= 0:
        mixer.n_best = mixer.n_terms[winner]
        for term in range(mixer.n_best):
            mixer.best[term] = mixer.mix[term * LANES + winner]
        for i in range(grower.node.count):
            mixer.goes_left[i] = group.keys[i * group.width + winner] <= group.best_cuts[winner]
    return winner >= 0


@routine
def _try_lanes(grower: Grower, n_lanes: int) -> bool:
    """Say whether a lane has become the best sum.

    Of lanes searched together, only the highest gain is exact, though a shorter sum may be worth more. That is enough
    for a forest. A single tree searches each lane alone.
    """
    mixer, group, is_alone, is_kept = grower.mixer, grower.group, grower.problem.refines_sums, False
    lacking = mixer.first_blank < mixer.n_terms[n_lanes - 1]
    _make_keys(grower, n_lanes)
    varying = group.varying
    for go_left in range(2 if lacking else 1):
        if lacking:
            _route_blanks(grower, go_left == 1)
        for index in range(n_lanes if is_alone else 1):
            group.varying = varying & 1 << index if is_alone else varying
            if group.varying and _keep_best_lane(grower, n_lanes):
                is_kept = True
    return is_kept


@inline
def _write_terms(grower: Grower, table: Any) -> bool:
    """In the columns' own units, the strongest first and with a weight of 1. Return whether that flips the sum."""
    mixer, scales, strengths, total = grower.mixer, grower.problem.sum_scales, grower.mixer.solution, 0.0
    for term in range(mixer.n_best):
        strengths[term] = abs(mixer.best[term]) * math.sqrt(mixer.columns[mixer.order[term]].spread)
        total += strengths[term]
    table[N_BRANCHES], table[N_KEYS], lead = 2, mixer.n_best, 0.0
    for at in range(TERMS, TERMS + 3 * mixer.n_best, 3):
        chosen = 0
        for term in range(mixer.n_best):
            chosen = term if strengths[term] > strengths[chosen] + 1e-9 * total else chosen
        column = mixer.columns[mixer.order[chosen]].index
        lead = lead or mixer.best[chosen] * scales[column]
        weight = reinterpret(mixer.best[chosen] * scales[column] / lead)
        table[at], table[at + 1] = column, reinterpret(weight + _NOISE // 2 & -_NOISE)
        table[at + 2], strengths[chosen] = strengths[chosen] / total, -total
    return lead < 0


@inline
def _keep_sum(grower: Grower) -> None:
    """Make the best sum the node's test, unless rounding in the columns' own units mixes up its two sides."""
    mixer, task, entries, matrix = grower.mixer, task_of(grower), entries_of(grower), grower.problem.ranks.matrix
    table = tail(grower.tree.tables, grower.n_tabled)
    is_turned = _write_terms(grower, table)
    test, start = int(table[TERMS]) << COLUMN_SHIFT | WEIGHTED_SUM, float(grower.n_tabled)
    below, above, largest, left_weight, missing_branch = -np.inf, np.inf, 0.0, 0.0, -1
    for i in range(grower.node.count):
        value, is_left = tested_value(grower.tree, test, start, matrix, entries[i].row), mixer.goes_left[i] != is_turned
        left_weight += entries[i].weight * is_left
        if value != value:
            missing_branch = 1 - is_left
            continue
        below, above = max(below, where(is_left, value, -np.inf)), min(above, where(is_left, np.inf, value))
        magnitude = 0.0
        for at in range(TERMS, TERMS + 3 * mixer.n_best, 3):
            magnitude += abs(table[at + 1] * dense_value_at(matrix, entries[i].row, int(table[at])))
        largest = max(largest, magnitude)
    if -np.inf < below < above < np.inf:
        table[SUM_THRESHOLD], margin = threshold_of(below, above, 0.5)
        table[SUM_MARGIN], table[SUM_TOLERANCE] = reinterpret(margin / 2) >> 52, reinterpret(margin / 2 / largest) >> 52
        is_right_heavier = 2 * left_weight <= grower.node.weight
        table[MISSING_BRANCH] = missing_branch if missing_branch >= 0 else int(is_right_heavier)
        task.gain, task.test, task.threshold = mixer.gain, test | SAW_MISSING * (missing_branch >= 0), start


@kernel
def find_oblique_split(grower: Grower) -> None:
    """After the search of single columns, put a sum in the task if one is worth its extra terms."""
    problem, node, mixer, task = grower.problem, grower.node, grower.mixer, task_of(grower)
    run(problem.search_columns, grower)
    n_rows = node.weight / node.n_outputs / grower.unit
    most_terms, mixer.row_loss = int(min(n_rows / _ROWS_A_TERM, MAX_TERMS)), _row_loss(grower, n_rows)
    if most_terms < 2 or task.gain + _price(grower, node.loss) >= node.loss or problem.cancelled:
        return
    _draw_columns(grower)
    read_columns(grower)
    n_lanes, mixer.worth = find_discriminants(grower, most_terms, node.squared_loss / node.n_outputs / n_rows), -np.inf
    if not n_lanes:
        return
    _mark_blanks(grower, mixer.n_terms[n_lanes - 1])
    if not _try_lanes(grower, n_lanes):
        return
    n_terms = mixer.n_best
    while problem.refines_sums and n_terms >= 2 and mixer.gain > _HOPEFUL * task.gain:
        refine(grower, n_terms)
        if not _try_lanes(grower, 1) and n_terms < mixer.n_best:
            break
        n_terms -= 1
    if mixer.worth > task.gain:
        _keep_sum(grower)


@kernel
def divide_oblique(grower: Grower) -> None:
    """Make the split that `find_oblique_split` found."""
    task, entries = task_of(grower), entries_of(grower)
    if task.test & KIND != WEIGHTED_SUM:
        run(grower.problem.divide_columns, grower)
        return
    table, split = tail(grower.tree.tables, int(task.threshold)), write_split(grower)
    for i in range(grower.node.count):  # as ranks: 1 on the left, 2 on the right
        value = tested_value(grower.tree, task.test, task.threshold, grower.problem.ranks.matrix, entries[i].row)
        grower.scan.keys[i] = 1 + where(value == value, int(value > table[SUM_THRESHOLD]), int(table[MISSING_BRANCH]))
    n_left = move(grower, split, True, grower.scan.keys, 1, 1)
    split.threshold, split.test = task.threshold, task.test | MISSING_GOES_RIGHT * int(table[MISSING_BRANCH])
    stack_children(grower, n_left)
