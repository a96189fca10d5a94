"""Score a node's cuts from the sums of its bins, by the functions that score a local histogram."""

import math

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.binned.sums import ABSOLUTE, AMOUNTS, COUNT, SQUARED_WEIGHTS, SQUARES, WEIGHT, Sums
from sapwood.engine.compiler.kernels import kernel
from sapwood.engine.compiler.simd import full, load, store
from sapwood.engine.compiler.structs import Floats, Struct, size
from sapwood.engine.grow.limits import Limits
from sapwood.engine.inputs.sorting import make_sorter
from sapwood.engine.node.criteria import (
    SQUARED_ERROR,
    TIE,
    gain_if_allowed,
    score_totals,
)
from sapwood.engine.node.state import LANES, Node, make_node
from sapwood.engine.split.categorical import order_counted
from sapwood.engine.split.category_histogram import N_SUMS, Categories, make_categories
from sapwood.engine.split.histogram import score_bin

_LEADING = 2  # a lane starts with an empty bin, and then one that holds all that lies before the lane's own


class _Cuts(Struct):
    """Each lane holds an eighth of the bins. Arrays are bins × lanes, and `sums` is laid out as in a `Histogram`."""

    node: Node
    sums: Floats
    counts: Floats
    gains: Floats  # of the cut after each bin
    bounds: Floats  # on any cut inside it


@kernel
def _score_node(node: Node, weight: float, squared_deviations: float) -> None:
    """Set the score, loss and tolerance of a node whose segments have their totals."""
    score_totals(node, weight, squared_deviations)
    node.tolerance = TIE * max(node.loss, 0.0)


@kernel
def _score_cuts(cuts: _Cuts) -> None:
    """Read the sums and the counts, and write the gains and the bounds."""
    node, n_bins = cuts.node, size(cuts.counts) // LANES
    weight = count = left = full(0.0, LANES)
    for bin in range(1, n_bins):
        inside, left, right, bound = score_bin(node, node.criterion, cuts.sums, n_bins, bin, weight, left, True)
        weight, count = weight + inside, count + load(cuts.counts, bin * LANES, LANES)
        store(cuts.gains, bin * LANES, gain_if_allowed(node, left + right, weight, count, count < node.count))
        store(cuts.bounds, bin * LANES, bound)


@kernel
def _order_categories(node: Node, categories: Categories, count: int, penalty: int) -> float:
    """Give the categories of the first lane their positions, and return the penalty factor."""
    return order_counted(node, categories, 0, count, penalty != 0, 0)[0]


class SummedNode:
    """A summed node is known only by sums. Its gains are in the engine's units: weight × impurity, and nats."""

    def __init__(self, totals: Sums, limits: Limits, root_weight: float) -> None:
        """Compute the node's statistics from the sums of all its rows."""
        self._limits, self._is_regression = limits, limits.criterion == SQUARED_ERROR
        amounts = totals[AMOUNTS : AMOUNTS + 1 if self._is_regression else None]
        self._slots = np.arange(1) if self._is_regression else np.flatnonzero(amounts)
        self._node = node = make_node(len(amounts), limits.criterion, limits.selection, 1, limits.min_rows_leaf)
        node.count, node.n_segments, node.slots["total"] = int(totals[COUNT]), len(self._slots), amounts
        node.segment_slots[: len(self._slots)] = self._slots
        node.min_weight = limits.min_weight_share_leaf * root_weight
        _score_node(node, totals[WEIGHT], totals[SQUARES] if self._is_regression else 0.0)
        self.tolerance: float = node.tolerance  # gains this close are tied

    def score(self, bins: Sums, start: Sums) -> tuple[NDArray[np.float64], NDArray[np.float64], Sums]:
        """Return the gain after each bin, the bound inside it, and the sums before it, which begin with `start`."""
        (n_bins, width), length = bins.shape, math.ceil(len(bins) / LANES)
        before, inside = np.zeros((2, length * LANES, width))
        inside[:n_bins, COUNT:] = bins[:, COUNT:]
        np.cumsum(inside[:-1], axis=0, out=before[1:])
        before[:, COUNT:] += start[COUNT:]
        laid = np.zeros((_LEADING + length, LANES, width))
        laid[1], laid[_LEADING:] = before[::length], inside.reshape(LANES, length, width).swapaxes(0, 1)
        if self._is_regression:
            sums = laid[:, :, [WEIGHT, AMOUNTS, ABSOLUTE, SQUARES]]
        else:
            sums = np.moveaxis(laid[:, :, AMOUNTS + self._slots], 2, 0)
        cuts = _Cuts(node=self._node, sums=np.ascontiguousarray(sums), counts=laid[:, :, COUNT].copy())
        cuts.gains, cuts.bounds = np.empty((2, _LEADING + length, LANES))
        _score_cuts(cuts)
        gains, bounds = (each[_LEADING:].T.ravel()[:n_bins] for each in (cuts.gains, cuts.bounds))
        return gains, bounds, before[:n_bins]

    def order_categories(self, bins: Sums, n_levels: int) -> tuple[NDArray[np.int32], float]:
        """Return each bin's position in the order whose best cut is the best subset, and the penalty factor."""
        count, amounts = len(bins), bins[:, AMOUNTS + self._slots].T
        segments, owners = np.nonzero(np.ones_like(amounts) if self._is_regression else amounts)
        categories = make_categories(count, len(owners), len(self._node.slots), make_sorter(count))
        present, pairs, categories.n_pairs = categories.present[:count], categories.pairs, len(owners)
        present["code"], present["position"], present["weight"] = np.arange(count), np.arange(count), bins[:, WEIGHT]
        pairs["category"], pairs["segment"], pairs["amount"] = owners, segments, amounts[segments, owners]
        categories.in_node.reshape(-1, N_SUMS)[:, :-1] = bins[:, COUNT : SQUARED_WEIGHTS + 1]
        is_penalised = self._limits.category_penalty and n_levels > self._limits.most_exact
        return present["position"], _order_categories(self._node, categories, count, int(is_penalised))
