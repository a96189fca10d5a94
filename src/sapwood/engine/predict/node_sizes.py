"""Sum the answers that a tree would give under each of several values of `min_samples_split`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import kernel
from sapwood.engine.compiler.structs import Floats, Longs, Struct, size


class _Sizes(Struct):
    """This struct holds one tree, the leaves that some rows reach in it, and the sums of their answers."""

    parents: Longs
    node_rows: Longs
    values: Floats  # nodes × slots
    sizes: Longs  # ascending
    leaves: Longs  # of the rows at `indices`
    indices: Longs
    sums: Floats  # rows × sizes × slots
    squares: Floats  # rows × sizes


@kernel
def _add_by_size(state: _Sizes) -> None:
    """Add, for each row and size, the answer that the tree would give had it split no node with fewer rows."""
    n_sizes, n_slots = size(state.sizes), size(state.values) // size(state.parents)
    for i in range(size(state.indices)):
        node = state.leaves[i]
        for k in range(n_sizes):
            while node and state.node_rows[state.parents[node]] < state.sizes[k]:
                node = state.parents[node]
            at = state.indices[i] * n_sizes + k
            for slot in range(n_slots):
                value = state.values[node * n_slots + slot]
                state.sums[at * n_slots + slot] += value
                state.squares[at] += value * value


class AnswersBySize:
    """These sums run over trees, for each of some rows and each least size of a node that is split."""

    def __init__(self, n_rows: int, sizes: NDArray[np.int64], n_slots: int) -> None:
        """Start the sums at zero. `sizes` must ascend."""
        self._sizes, self.counts = sizes, np.zeros(n_rows)
        self.sums, self.squares = np.zeros((n_rows, len(sizes), n_slots)), np.zeros((n_rows, len(sizes)))

    def add(self, parents: Any, node_rows: Any, values: Any, leaves: Any, indices: Any) -> None:
        """Add one tree, given its nodes' parents, rows and values, for the rows at `indices`, which reach `leaves`."""
        state = _Sizes(parents=parents, node_rows=node_rows, values=values, leaves=leaves, indices=indices)
        state.sizes, state.sums, state.squares = self._sizes, self.sums, self.squares
        _add_by_size(state)
        self.counts[indices] += 1
