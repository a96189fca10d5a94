"""Make passes over a whole tree. None needs recursion, since children lie after their parents."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import kernel
from sapwood.engine.compiler.structs import Floats, Longs, Struct, size


class _Pass(Struct):
    """This struct holds each node's parent, and a table with a row for each node."""

    parents: Longs
    table: Floats


@kernel
def _accumulate(state: _Pass, upward: int) -> None:
    """Add each node's row to its parent's from the leaves up, or each parent's to its children's from the root down."""
    count = size(state.parents)
    width = size(state.table) // count
    for step in range(1, count):
        node = count - step if upward else step
        source, target = (node, state.parents[node]) if upward else (state.parents[node], node)
        for i in range(width):
            state.table[target * width + i] += state.table[source * width + i]


def sum_subtrees(parents: NDArray[np.int64], table: NDArray[Any]) -> NDArray[np.float64]:
    """Add to each node's row those of all nodes below it; in place, if the table is C-ordered float64."""
    state = _Pass(parents=parents, table=np.ascontiguousarray(table, np.float64))
    _accumulate(state, 1)
    return state.table


def sum_paths(parents: NDArray[np.int64], table: NDArray[Any]) -> NDArray[np.float64]:
    """Add to each node's row those of all nodes above it; in place, if the table is C-ordered float64."""
    state = _Pass(parents=parents, table=np.ascontiguousarray(table, np.float64))
    _accumulate(state, 0)
    return state.table


def nearest_above(parents: NDArray[np.int64], marked: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Return for each node the nearest marked one at or above it, or else the root."""
    nearest = np.where(marked, np.arange(len(parents)), parents)
    while ((further := nearest[nearest]) != nearest).any():  # pointer jumping: each round doubles the reach
        nearest = further
    return nearest
