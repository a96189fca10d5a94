"""Let a cluster search a node from sums over bins of its rows, wherever those rows lie.

Each worker adds its rows into bins with `sums.py`, and the workers' sums add up. `search.py` scores the cuts between
bins from the total, and bounds those inside a bin. `draws.py` draws columns and bootstrap samples from seeds alone, so
that machines agree without talking. `sapwood.learn.dask` drives all three.
"""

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
