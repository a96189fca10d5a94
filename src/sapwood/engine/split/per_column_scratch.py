"""The scratch of the searches that take one column at a time: `per_column.py`, C4.5, and the parts that they share."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.structs import Floats, Longs, Struct, own_field, record, zeroed, zeroed_fields
from sapwood.engine.node.selection import Test
from sapwood.engine.node.state import WIDE, Node, Problem, make_node

INTERVAL = record(start=np.int64, stop=np.int64, cut=np.int64, gain=np.float64, missing=np.int64)


class PerColumn(Struct):
    """This holds the column in hand, and the best test so far."""

    part: Node  # some of the node's entries
    test: Test
    best: Test
    n_known: int  # of the sorted entries; the rest lack the value
    run: Longs
    ranked_by: Floats  # by cut: what the selection rule compares, where that is not the gain
    maxima: Floats  # by output
    intervals: Annotated[NDArray[Any], INTERVAL]
    branch_weights: Floats
    branch_sums: Floats  # 0 between uses
    branch_terms: Floats
    branch_maxima: Floats


per_column_of = own_field("per_column", PerColumn)


def make_per_column(problem: Problem) -> PerColumn:
    """Allocate this scratch."""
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
