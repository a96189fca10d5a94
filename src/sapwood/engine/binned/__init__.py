"""The engine's interface to a cluster: search a node from sums over bins of its rows, wherever those lie."""

from sapwood.engine.binned.draws import child_seed, draw_columns, draw_counts
from sapwood.engine.binned.search import SummedNode
from sapwood.engine.binned.sums import (
    AMOUNTS,
    COUNT,
    HIGH,
    MINUS_LOW,
    MOST_SHIFT,
    N_EDGES,
    SQUARES,
    WEIGHT,
    Adder,
    Sums,
    add_sums,
    bin_rows,
    empty_sums,
)

__all__ = [
    "AMOUNTS",
    "COUNT",
    "HIGH",
    "MINUS_LOW",
    "MOST_SHIFT",
    "N_EDGES",
    "SQUARES",
    "WEIGHT",
    "Adder",
    "SummedNode",
    "Sums",
    "add_sums",
    "bin_rows",
    "child_seed",
    "draw_columns",
    "draw_counts",
    "empty_sums",
]
