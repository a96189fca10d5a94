"""Rank a small node's keys among themselves, so that a histogram with a bin for each of those *places* is exact."""

from sapwood.engine.compiler.kernels import inline, routine
from sapwood.engine.compiler.simd import Vector, count_lanes, full, lane_numbers, load, maximum, store, where
from sapwood.engine.node.criteria import ENTROPY
from sapwood.engine.node.state import LANES, WIDE, Node, Workspace
from sapwood.engine.split.columns import repeated

_MOST_ENTRIES, _MOST_SEGMENTS = 48, 8  # finding places is quadratic, and each segment has its own bins
_AT_ONCE = 2 * WIDE  # keys that are compared with one entry's


@inline
def has_few_places(node: Node, span: int) -> bool:
    """Say whether places pay for a node whose keys lie so far apart. Entropy makes each bin too dear."""
    is_small = (node.count <= _MOST_ENTRIES) & (node.n_segments <= _MOST_SEGMENTS)
    return is_small & (3 * span > 4 * node.count) & (node.criterion != ENTROPY)


@inline
def _count_below(workspace: Workspace, width: Vector) -> None:
    """Write the places of a group that is as wide as this vector."""
    keys, step, n_keys = workspace.group.keys, count_lanes(width), workspace.node.count * count_lanes(width)
    for first in range(0, n_keys, _AT_ONCE):
        own, places = load(keys, first, _AT_ONCE), full(0, _AT_ONCE)
        for at in range(0, n_keys, step):
            places += where(load(keys, at, width) < own, 1, full(0, _AT_ONCE))
        store(workspace.histogram.places, first, places)


@routine
def place_keys(workspace: Workspace) -> Vector:
    """Write for each key how many of its lane's are lower, and return each lane's highest place."""
    width, places, highest_place = workspace.group.width, workspace.histogram.places, full(0, LANES)
    if width == LANES:
        _count_below(workspace, lane_numbers(LANES))
    elif width == 4:
        _count_below(workspace, lane_numbers(4))
    else:
        _count_below(workspace, lane_numbers(2))
    for at in range(0, workspace.node.count * width, width):
        highest_place = maximum(highest_place, load(places, at, LANES))
    return repeated(highest_place, width)


@inline
def keys_at(workspace: Workspace, cuts: Vector) -> Vector:
    """Turn each lane's cut on places into the highest key that it sends left."""
    keys, places, width, found = workspace.group.keys, workspace.histogram.places, workspace.group.width, full(0, LANES)
    for at in range(0, workspace.node.count * width, width):
        found = maximum(found, where(load(places, at, LANES) <= cuts, load(keys, at, LANES), 0))
    return repeated(found, width)
