"""Sum up every node's class shares one class at a time, so that memory follows the nodes and not nodes × classes."""

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.jit import inline, kernel
from sapwood.engine.compiler.structs import Floats, Ints, Longs, Struct, size
from sapwood.engine.node.criteria import ENTROPY, GINI, impurity_of, one_term


class ClassSweep(Struct):
    """Reads a tree's cells, which are sorted by slot, and writes a few figures for each node."""

    parents: Longs
    sums_into: Longs  # the node to which each adds its weights: its parent, or itself where every node has cells
    weights: Floats  # by node
    outputs: Ints  # by slot
    starts: Longs  # of each slot's cells, and the end of the last
    owners: Longs  # by cell: its node, its share of that node, and its weight
    cell_shares: Floats
    cell_weights: Floats
    terms: Floats  # nodes × outputs × (Gini's terms, entropy's terms, the largest share)
    choices: Longs  # nodes × outputs: the slot with that share
    n_present: Longs  # by node: its classes
    lifts: Floats  # by node: Σ share² / its parent's share, from which Pearson's statistic follows
    sums: Floats  # scratch, by node: the weight of the slot in hand, and its share
    shares: Floats
    stamps: Longs  # 1 + the last slot that reached the node
    order: Longs  # the nodes that the slot reaches, each before its parent, at the end of the array


@inline
def _list_nodes(sweep: ClassSweep, slot: int) -> int:
    """Fill the end of `order`, and return where that part starts. Each cell's path goes before the one it joins."""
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
def sweep_classes(sweep: ClassSweep, start: int, stop: int) -> None:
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


def impurities_of(sweep: ClassSweep, criterion: int) -> NDArray[np.float64]:
    """Each node's impurity, as a mean over the outputs."""
    terms, most = sweep.terms[:, :, int(criterion == ENTROPY)], sweep.terms[:, :, 2]
    return np.maximum(impurity_of.py_func(criterion, terms, most), 0.0).mean(axis=1)  # type: ignore[attr-defined]
