"""Sum up every node's class shares one class at a time, so that memory follows the nodes and not nodes × classes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.structs import Floats, Ints, Longs, Struct, size
from sapwood.engine.node.criteria import ENTROPY, GINI, impurity_of, one_term

_SLOTS_A_CALL = 64  # Python sees Ctrl-C only between calls: fewer answer it sooner, and more save calls


class ClassShares(NamedTuple):
    """These arrays list the classes of each leaf, or of each node in a tree that stores every node's values."""

    owners: NDArray[np.int64]
    slots: NDArray[np.int64]
    shares: NDArray[np.float64]  # to the bit as prediction adds them up
    weights: NDArray[np.float64]

    def take(self, indices: Any) -> ClassShares:
        """Return the cells at these indices."""
        return ClassShares(*(each[indices] for each in self))


class ClassFigures(NamedTuple):
    """These arrays sum up each node's classes."""

    terms: NDArray[np.float64]  # nodes × outputs × (Gini's terms, entropy's terms, the largest share)
    choices: NDArray[np.int64]  # nodes × outputs: the slot with that share
    n_present: NDArray[np.int64]  # by node: its classes
    lifts: NDArray[np.float64]  # by node: Σ share² / its parent's share, from which Pearson's statistic follows

    @property
    def top_shares(self) -> NDArray[np.float64]:
        """Return, as nodes × outputs, the share of the class that each node answers."""
        return self.terms[:, :, 2]

    @property
    def squares(self) -> NDArray[np.float64]:
        """Return each node's sum of squared shares."""
        return self.terms[:, :, 0].sum(axis=1)

    def impurities(self, criterion: int) -> NDArray[np.float64]:
        """Return each node's impurity, as a mean over the outputs."""
        terms = self.terms[:, :, int(criterion == ENTROPY)]
        return np.maximum(impurity_of.function(criterion, terms, self.top_shares), 0.0).mean(axis=1)  # type: ignore[attr-defined]


class _Sweep(Struct):
    """A sweep reads a tree's cells, which are sorted by slot, and writes a few figures for each node."""

    parents: Longs
    sums_into: Longs  # the node to which each adds its weights: its parent, or itself where every node has cells
    weights: Floats  # by node
    outputs: Ints  # by slot
    starts: Longs  # of each slot's cells, and the end of the last
    owners: Longs  # by cell: its node, its share of that node, and its weight
    cell_shares: Floats
    cell_weights: Floats
    terms: Floats  # `terms`, `choices`, `n_present` and `lifts` become the `ClassFigures`
    choices: Longs
    n_present: Longs
    lifts: Floats
    sums: Floats  # scratch, by node: the weight of the slot in hand, and its share
    shares: Floats
    stamps: Longs  # 1 + the last slot that reached the node
    order: Longs  # the nodes that the slot reaches, each before its parent, at the end of the array


@inline
def _list_nodes(sweep: _Sweep, slot: int) -> int:
    """List the nodes that hold a slot at the end of `order`, and return where the list starts.

    Each cell's path to the root goes before the path that it joins, so a node comes before its parent.
    """
    first = size(sweep.order)
    for cell in range(sweep.starts[slot], sweep.starts[slot + 1]):
        node = owner = sweep.owners[cell]
        joins = first
        while sweep.stamps[node] <= slot:
            sweep.stamps[node], sweep.sums[node], sweep.shares[node] = slot + 1, 0.0, -1.0
            node, first = sweep.sums_into[node], first - 1
        node = owner
        for at in range(first, joins):
            sweep.order[at], node = node, sweep.sums_into[node]
        sweep.sums[owner], sweep.shares[owner] = sweep.cell_weights[cell], sweep.cell_shares[cell]
    return first


@kernel
def _sweep_classes(sweep: _Sweep, start: int, stop: int) -> None:
    """Add some slots to the figures of every node that has rows of them."""
    n_nodes, shares, terms = size(sweep.parents), sweep.shares, sweep.terms
    for slot in range(start, stop):
        first = _list_nodes(sweep, slot)
        for at in range(first, n_nodes):
            node = sweep.order[at]
            if shares[node] < 0:
                shares[node] = sweep.sums[node] / sweep.weights[node] if sweep.sums[node] else 0.0
            if sweep.sums_into[node] != node:
                sweep.sums[sweep.sums_into[node]] += sweep.sums[node]
        for at in range(first, n_nodes):
            node = sweep.order[at]
            share, parent = shares[node], sweep.parents[node]
            if share > 0:
                own = node * (size(sweep.choices) // n_nodes) + sweep.outputs[slot]
                terms[3 * own] += one_term(GINI, share)
                terms[3 * own + 1] += one_term(ENTROPY, share)
                if share > terms[3 * own + 2]:
                    terms[3 * own + 2], sweep.choices[own] = share, slot
                sweep.n_present[node] += 1
                if sweep.stamps[parent] > slot and shares[parent] > 0:
                    sweep.lifts[node] += share * share / shares[parent]


def sum_classes(
    parents: NDArray[np.int64], weights: NDArray[np.float64], outputs: NDArray[Any], cells: ClassShares, of_leaves: bool
) -> ClassFigures:
    """Work out every node's figures, given each slot's output, from the cells of the leaves or of all nodes."""
    n_nodes, n_slots, n_outputs = len(parents), len(outputs), int(outputs[-1]) + 1
    slots = cells.slots.astype(np.min_scalar_type(n_slots))  # NumPy sorts narrow integers in linear time
    cells = cells.take(np.argsort(slots, kind="stable"))
    sweep = _Sweep(parents=parents, weights=weights, outputs=np.array(outputs))
    sweep.sums_into = parents if of_leaves else np.arange(n_nodes)
    sweep.starts = cells.slots.searchsorted(np.arange(n_slots + 1))
    sweep.owners, sweep.cell_shares, sweep.cell_weights = cells.owners, cells.shares, cells.weights
    sweep.terms, sweep.choices = np.zeros((n_nodes, n_outputs, 3)), np.zeros((n_nodes, n_outputs), np.int64)
    sweep.lifts, sweep.sums, sweep.shares = np.zeros((3, n_nodes))
    sweep.n_present, sweep.stamps, sweep.order = np.zeros((3, n_nodes), np.int64)
    for start in range(0, n_slots, _SLOTS_A_CALL):
        _sweep_classes(sweep, start, min(start + _SLOTS_A_CALL, n_slots))
    return ClassFigures(sweep.terms, sweep.choices, sweep.n_present, sweep.lifts)
