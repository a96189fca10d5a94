"""Define the scratch that the per-column search and C4.5 share."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.structs import Floats, Longs, Struct, own_field, record, zeroed, zeroed_fields
from sapwood.engine.node.selection import Test
from sapwood.engine.node.state import WIDE, Node, Problem, make_node

# `start`, `stop` and `cut` are indices into the sorted lane; see `intervals.py`.
INTERVAL = record(start=np.int64, stop=np.int64, cut=np.int64, gain=np.float64, missing=np.int64)


class PerColumn(Struct):
    """This struct holds the column being tested, and the best test so far."""

    part: Node  # the statistics of some of the node's entries
    test: Test  # of the column being tested
    best: Test
    n_known: int  # of the sorted entries; the rest lack the value
    run: Longs  # an interval's items, with the missing values put beside them
    ranked_by: Floats  # by cut: what the selection rule compares, where that is not the gain
    maxima: Floats  # by output: the weight of the heaviest class so far
    intervals: Annotated[NDArray[Any], INTERVAL]
    branch_weights: Floats
    branch_sums: Floats  # 0 between uses
    branch_terms: Floats
    branch_maxima: Floats


per_column_of = own_field("per_column", PerColumn)


def make_per_column(problem: Problem) -> PerColumn:
    """Allocate the scratch of the per-column search."""
    capacity = len(problem.rows) + WIDE
    return PerColumn(
        part=make_node(problem.n_slots, problem.criterion, problem.selection, problem.n_outputs, problem.min_rows_leaf),
        test=Test(),
        best=Test(),
        run=zeroed(capacity, np.int64),
        ranked_by=zeroed(capacity, np.float64),
        maxima=np.empty(problem.n_outputs),
        intervals=np.empty(problem.max_branches + 1, INTERVAL),
        **zeroed_fields(
            np.float64, problem.widest + 2, "branch_weights", "branch_sums", "branch_terms", "branch_maxima"
        ),
    )
