"""Keep a tree's tests, and take all its statistics from some rows."""

from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from sapwood.data.matrix import Matrix, values_at
from sapwood.data.schema import Holds
from sapwood.engine import ABSOLUTE_ERROR, BY_OWN_VALUES, TreeArrays, nearest_above, sum_subtrees
from sapwood.learn.dataset import Dataset
from sapwood.learn.editing.dividing import divide_rows
from sapwood.learn.pruning.cutting import refill_leaves
from sapwood.learn.pruning.pessimistic import count_whole_rows
from sapwood.model.codec import Cells, Split, TreeWriter, read_cuts, write_cuts, write_leaves
from sapwood.model.ensemble import Ensemble
from sapwood.model.grafting import keep_top
from sapwood.model.statistics import Statistics
from sapwood.model.tasks.base import Numbers
from sapwood.model.tree import Tree
from sapwood.runtime.numerics import safe_scale

Indices = NDArray[np.int64]
_TYPED_DIGITS = 12  # a threshold with more is the result of arithmetic


def _blank_leaves(leaves: Indices) -> tuple[Cells, Numbers, Numbers, Numbers]:
    """Return leaves that only hold their places."""
    ones = np.ones(len(leaves))
    return Cells(leaves, np.zeros(len(leaves), np.int64), ones, ones), ones, ones, np.empty(0)


def blank_arrays(split: Split | None) -> TreeArrays:
    """Return a tree of one test, or of none, that can route rows but is yet to be counted."""
    n_branches = split.n_branches if split else 0
    writer = TreeWriter(np.array([min(n_branches, 1), *[0] * n_branches]))
    if split:
        writer.write_split(0, split)
    return writer.finish(*_blank_leaves(np.arange(bool(split), n_branches + 1)))


def count_reaching(tree: Tree, leaves: Indices) -> Numbers:
    """Count each node's rows, given their leaves."""
    parents = tree.arrays.parents()
    return sum_subtrees(parents, np.bincount(leaves, minlength=len(parents)).astype(np.float64))


def send_down(tree: Tree, rows: Dataset, n_jobs: int | None) -> tuple[Indices, Indices, Numbers]:
    """Return the rows that have weight, their leaves and their weights. A divided row comes once for each part."""
    if tree.divides_rows:
        return divide_rows(tree, rows)
    kept = np.flatnonzero(rows.row_weights)
    return kept, Ensemble([tree]).leaves_of(rows.matrix, kept, n_jobs), rows.row_weights[kept]


def recount(tree: Tree, rows: Dataset, n_jobs: int | None = 1) -> Tree:
    """Return the tree as if these rows had grown it. A node that none reaches is a leaf with its parent's answer."""
    tree = replace(tree, schema=rows.schema, class_factors=rows.class_factors, prior=rows.prior, draws=None)
    kept, leaves, weights = send_down(tree, rows, n_jobs)
    is_empty, parents = count_reaching(tree, leaves) == 0, tree.arrays.parents()
    if (stays := ~is_empty[parents]).all():
        arrays = tree.arrays
    else:
        ends = tree.arrays.is_leaf() | is_empty
        arrays = keep_top(tree.arrays, np.flatnonzero(stays), ends, *_blank_leaves(np.flatnonzero(ends & stays)))
        leaves = (np.cumsum(stays) - 1)[leaves]
    # Values that a constraint had moved go with the old rows.
    tree = replace(tree, arrays=TreeArrays(*arrays[:8]))
    tree = replace(tree, arrays=_with_margins(tree, rows.matrix, kept, leaves))
    tree = replace(tree, arrays=_with_leaves(tree, leaves, targets := rows.targets[kept], weights))
    if tree.divides_rows:
        return count_whole_rows(tree, rows.matrix, rows.row_weights)
    return _with_own_values(tree, leaves, targets, weights) if tree.criterion in BY_OWN_VALUES else tree


def count_leaves(tree: Tree, rows: Dataset) -> Tree:
    """Give a tree the statistics of the rows that grew it, under other weights."""
    kept, leaves, weights = send_down(tree, rows, 1)
    return replace(tree, arrays=_with_leaves(tree, leaves, rows.targets[kept], weights))


def _with_margins(tree: Tree, matrix: Matrix, rows: Indices, nodes: Indices) -> TreeArrays:
    """Measure how near the rows come to each cut, as they climb from their leaves, and note where they lack values."""
    arrays, (owners, cuts), parents = tree.arrays, read_cuts(tree.arrays), tree.arrays.parents()
    branches = np.arange(len(parents)) - arrays.first_children(parents)
    starts, stops = owners.searchsorted(parents), owners.searchsorted(parents, "right")
    # The cuts on either side of each node's branch. One more, which is NaN, stands for none.
    highs = np.where(starts + branches < stops, starts + branches, -1)
    lows = np.where((branches > 0) & (starts < stops), starts + branches - 1, -1)
    limits, columns = np.append(cuts, np.nan), arrays.columns()[parents]
    margins, is_met, lacks = np.full(len(limits), np.inf), np.zeros(len(limits), bool), np.zeros(len(parents), bool)
    while len(nodes := nodes[below := nodes > 0]):
        values = values_at(matrix, rows := rows[below], columns[nodes])
        lacks[parents[nodes[values != values]]] = not tree.divides_rows  # or they have no one branch
        for own in lows[nodes], highs[nodes]:
            with np.errstate(over="ignore", invalid="ignore"):
                gaps = abs(limits[own] - values)
            is_met[own[on := limits[own] == values]], gaps[on] = True, np.inf
            np.fmin.at(margins, own, gaps)
        nodes = parents[nodes]
    is_by_hand = np.isin(owners, [node for node, note in tree.notes_by_node.items() if note.is_by_hand])
    for index in np.flatnonzero(is_met[:-1] | is_by_hand).tolist():
        is_plain = tree.schema.columns[arrays.columns()[owners[index]]].holds is Holds.NUMBERS
        margins[index] = min(margins[index], _room_to_print(float(cuts[index]), is_plain, bool(is_met[index])))
    # A branch prints by the lesser margin of its two cuts, so the infinite one before the blanks must not count.
    return write_cuts(arrays, cuts, np.where(np.isfinite(cuts), margins[:-1], np.inf), np.flatnonzero(lacks))


def _room_to_print(cut: float, is_plain: bool, is_met: bool) -> float:
    """Return a margin within which no shorter number lies, so that a typed cut prints as it was typed.

    Where a value lies on the cut, a margin also promises that it stays on its side as a float32.
    """
    typed = Decimal(repr(cut)).normalize().as_tuple()
    if not (is_plain and len(typed.digits) <= _TYPED_DIGITS and isinstance(typed.exponent, int)):
        return 0.0 if is_met else np.inf
    with np.errstate(over="ignore"):
        return 0.0 if is_met and float(np.float32(cut)) > cut else 10.0 ** min(typed.exponent, 0) / 2


def _with_leaves(tree: Tree, leaves: Indices, targets: NDArray[Any], weights: Numbers) -> TreeArrays:
    """Write each leaf's rows, weight, loss and values."""
    arrays, task, own = tree.arrays, tree.task, tree.arrays.leaves()
    n_nodes, n_slots, losses = len(arrays.nodes), len(task.of_slots), np.empty(0)
    counts, totals = np.bincount(leaves, minlength=n_nodes), np.bincount(leaves, weights, n_nodes).astype(np.float64)
    if task.classes:
        keys = (leaves[:, None] * n_slots + targets).ravel()
        is_small = n_nodes * n_slots <= 4 * len(keys)
        present, keys = (np.arange(n_nodes * n_slots), keys) if is_small else np.unique(keys, return_inverse=True)
        amounts = np.bincount(keys, weights.repeat(task.count), len(present)).astype(np.float64)
        owners, slots = np.divmod(present[amounts > 0], n_slots)
        cells = Cells(owners, slots, amounts[amounts > 0], totals[owners])
    else:
        scaled, shares = targets / (unit := safe_scale(targets)), weights / totals[leaves]
        means = np.zeros((n_nodes, n_slots))
        means[leaves] = scaled  # sums about one of its targets keep a constant leaf exact
        means += np.column_stack([np.bincount(leaves, shares * gaps, n_nodes) for gaps in (scaled - means[leaves]).T])
        with np.errstate(over="ignore"):
            losses = (
                np.bincount(leaves, weights * np.square(scaled - means[leaves]).mean(axis=1), n_nodes)[own]
                * unit
                * unit
            )
        owners, slots = np.indices(means.shape)[:, counts > 0].reshape(2, -1)
        cells = Cells(owners, slots, means[owners, slots] * unit, np.ones(len(owners)))

    def write(of_empty: Cells) -> TreeArrays:
        joined = Cells(*map(np.concatenate, zip(cells, of_empty, strict=True)))  # type: ignore[arg-type]
        return write_leaves(arrays, joined, counts[own], totals[own], losses)

    written = write(_blank_leaves(empty := own[counts[own] == 0])[0])
    if not len(empty):
        return written
    statistics = Statistics(replace(tree, arrays=written))
    values = np.array([statistics.values_at(parent) for parent in statistics.parents[empty]])
    places, slots = np.nonzero(values if task.classes else np.ones(values.shape))
    return write(Cells(empty[places], slots, values[places, slots], np.ones(len(slots))))


def _medians(targets: Numbers, weights: Numbers) -> Numbers:
    """Return each output's weighted median, which lies between two targets if half the weight lies on each side."""
    order = targets.argsort(axis=0, kind="stable")
    running, ordered = weights[order].cumsum(axis=0), np.take_along_axis(targets, order, axis=0)
    low, high = (
        np.take_along_axis(ordered, each.argmax(axis=0)[None], axis=0)[0]
        for each in (running >= running[-1] / 2, running > running[-1] / 2)
    )
    return low / 2 + high / 2


def _with_own_values(tree: Tree, leaves: Indices, targets: Numbers, weights: Numbers) -> Tree:
    """Store each node's value and losses, as absolute error and Poisson deviance need."""
    statistics, order = Statistics(tree), np.argsort(numbers := tree.preorder[leaves], kind="stable")
    values, losses, squares = statistics.values.copy(), *np.zeros((2, len(statistics.parents)))
    for node, (start, stop) in enumerate(numbers[order].searchsorted(statistics.spans).tolist()):
        own, share = targets[order[start:stop]], weights[order[start:stop]]
        if tree.criterion == ABSOLUTE_ERROR and len(own):
            values[node] = _medians(own, share)
        gaps = own - values[node]
        each = abs(gaps) if tree.criterion == ABSOLUTE_ERROR else xlogy(own, own / np.maximum(values[node], 1e-300))
        losses[node], squares[node] = share @ each.mean(axis=1), share @ np.square(gaps).mean(axis=1)
    values = values[nearest_above(statistics.parents, statistics.weights > 0)]
    stored = tree.arrays._replace(node_values=values, node_losses=losses, node_squared_losses=squares)
    return refill_leaves(replace(tree, arrays=stored))
