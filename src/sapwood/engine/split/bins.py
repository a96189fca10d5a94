"""Cut each ordered column into a few bins of about equal weight, for a search that takes every column as categories."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.schema import Kind, Schema
from sapwood.engine.compiler.loader import load_engine
from sapwood.engine.inputs.dense_ranks import rank_dense
from sapwood.engine.inputs.matrix import matrix_struct
from sapwood.engine.inputs.ranking import Ranks, runner
from sapwood.engine.tree.thresholds import midway

MOST_BINS = 255
Edges = list[tuple[float, int]]  # each bin's upper limit but the last's, with the exponent of its margin


@dataclass(frozen=True, eq=False, kw_only=True)
class BinnedRanks(Ranks):
    """An ordered column's rank is the number of its bin, from 1. A nominal column has no edges."""

    edges: list[Edges | None]


def _find_edges(values: NDArray[np.float64], weights: NDArray[np.float64] | None, most: int) -> NDArray[np.float64]:
    """Return the pairs of neighbouring values between which the running weight is nearest to each equal share."""
    if weights is None:
        ordered = np.sort(values)
        ordered = ordered[: ordered.searchsorted(np.nan)]
    else:
        kept = np.flatnonzero((values == values) & (weights > 0))
        kept = kept[values[kept].argsort()]
        ordered, running = values[kept], (weights[kept] / weights.max()).cumsum()
    lasts = np.flatnonzero(ordered[1:] != ordered[:-1])
    if len(lasts) >= most:
        reached, total = (lasts + 1.0, len(ordered)) if weights is None else (running[lasts], running[-1])
        wanted = np.arange(1, most) * total / most
        lasts = lasts[np.unique(((reached[1:] + reached[:-1]) / 2).searchsorted(wanted))]
    return np.column_stack([ordered[lasts], ordered[lasts + 1]])


def bin_table(
    matrix: NDArray[Any], schema: Schema, weights: NDArray[np.float64] | None, most: int, n_jobs: int | None
) -> BinnedRanks:
    """Bin every ordered column by the rows with a weight. An ordinal one keeps its levels."""
    load_engine()
    by_column, binned = list[Edges | None]([None] * matrix.shape[1]), np.empty(matrix.shape, np.float32, order="F")

    def bin_column(index: int) -> None:
        """Write one column's edges and codes."""
        if (kind := schema.columns[index].kind) is Kind.NOMINAL:
            binned[:, index] = matrix[:, index]
            return
        values = np.ascontiguousarray(matrix[:, index], np.float64)
        pairs = _find_edges(values, weights, MOST_BINS if kind is Kind.ORDINAL else most)
        by_column[index] = edges = [midway(*pair) for pair in pairs.tolist()]
        codes = np.zeros(len(values), np.uint8)
        for edge, _ in edges:
            codes += (values > edge).view(np.uint8)
        binned[:, index] = codes
        binned[:, index][values != values] = np.nan

    (run_all := runner(matrix, n_jobs))(bin_column, range(matrix.shape[1]))
    struct = rank_dense(matrix_struct(binned), np.ones(matrix.shape[1], bool), run_all)
    struct.matrix = matrix_struct(matrix)  # by which nodes are divided
    return BinnedRanks(matrix, schema, struct, schema.n_levels, run_all, edges=by_column)
