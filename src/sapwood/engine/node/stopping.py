"""Decide whether a node is a leaf before any search. Tree growth, Dask and worked steps all use these rules."""

from enum import IntFlag

from sapwood.engine.compiler.kernels import inline
from sapwood.engine.node.state import Workspace

SLACK = 1e-6  # to C4.5, numbers this close are equal


class Stop(IntFlag):
    """Each stopping rule that applies to a node sets its bit."""

    PURE = 1
    MAX_DEPTH = 2
    MIN_CASES = 4
    MIN_ROWS_SPLIT = 8
    MIN_ROWS_LEAF = 16
    MIN_WEIGHT_LEAF = 32


def find_stops(
    is_pure: bool,
    depth: int,
    count: float,
    weight: float,
    unit: float,
    max_depth: int,
    min_count_split: int,
    min_count_leaf: int,
    min_weight_leaf: float,
    min_cases: float,
) -> int:
    """Return the bits of `Stop` for a node. Python calls this as it is, and kernels call a compiled copy."""
    return (
        is_pure
        | (depth >= max_depth) << 1
        | (weight < (2 * min_cases - SLACK) * unit) << 2
        | (count < min_count_split) << 3
        | (count < 2 * min_count_leaf) << 4
        | (weight < 2 * min_weight_leaf) << 5
    )


_find_stops = inline(find_stops)


@inline
def may_search(workspace: Workspace, depth: int) -> bool:
    """Say whether no rule stops the node whose statistics have just been computed."""
    node, problem = workspace.node, workspace.problem
    return not _find_stops(
        node.is_pure,
        depth,
        node.count,
        node.weight,
        workspace.unit,
        workspace.max_depth,
        problem.min_rows_split * node.n_outputs,
        node.min_count,
        node.min_weight,
        problem.min_cases,
    )
