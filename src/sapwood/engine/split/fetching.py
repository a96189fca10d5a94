"""Copy the ranks of a group's columns from the packed rows into its lanes, in as few instructions as a processor can.

The ranks lie in `reach` bytes of a row, from byte `first`. If those are few, whole *windows* of bytes are loaded and
rearranged. Otherwise each lane loads its own.
"""

from typing import Any

from sapwood.engine.compiler.kernels import inline
from sapwood.engine.compiler.simd import (
    Vector,
    can_pick,
    can_shuffle,
    count_lanes,
    full,
    head,
    highest,
    int32_at,
    lane_numbers,
    maximum,
    minimum,
    pick_bytes,
    prefetch,
    shuffle_bytes,
    store,
    where,
)
from sapwood.engine.compiler.structs import tail
from sapwood.engine.node.state import AHEAD, LANES, Workspace, entries_of

NO_KEY = 2**31 - 1  # above every key
_NEXT_BYTES = 0x03020100  # added to a byte's index in each byte of an int32, it names the four bytes from there
_EACH_BYTE = 0x01010101
_STEP = 13  # from one window of `shuffle_bytes` to the next, so that some window holds any rank whole
_ALONE, _NEAR, _FAR = 0, -1, -2  # ways to read a row; a positive one is a number of windows for `shuffle_bytes`


@inline
def _second_window(reach: int, window: int) -> int:
    """Return where the second window of `pick_bytes` starts, so that it holds the last of so many bytes."""
    return max(reach - window, 0)


@inline
def _picked(row: Any, offsets: Vector, reach: int, window: Vector) -> Vector:
    """Return the int32 at each offset, from two windows that have a byte for each lane of `window`."""
    size = highest(window) + 1
    starts = where(offsets + 4 <= size, offsets, offsets + size - _second_window(reach, size))
    return pick_bytes(row, _second_window(reach, size), window, starts * _EACH_BYTE + _NEXT_BYTES)


@inline
def _shuffled(row: Any, offsets: Vector, masks: Vector, start: int) -> Vector:
    """Return the ranks that begin in one window, and 0 in the other lanes."""
    is_here = (offsets >= start) & (offsets < start + _STEP)
    unused = where(masks == NO_KEY, 0, masks ^ -1)  # the bytes beyond a rank
    indices = where(is_here, (offsets - start) * _EACH_BYTE + _NEXT_BYTES | unused, -1)
    return shuffle_bytes(row, start, indices)


@inline
def _read_rows(workspace: Workspace, offsets: Vector, masks: Vector, first: int, reach: int, way: int) -> Any:
    """Copy each entry's ranks into `group.keys`, and return each lane's lowest and highest."""
    entries, keys, width, ranks = (
        entries_of(workspace),
        workspace.group.keys,
        workspace.group.width,
        workspace.problem.ranks,
    )
    low, high, row_bytes, packed = full(NO_KEY, masks), full(0, masks), ranks.row_bytes, tail(ranks.packed, first)
    for i in range(workspace.node.count):
        prefetch(packed, entries[i + AHEAD].row * row_bytes)
        if way != 1:
            prefetch(packed, entries[i + AHEAD].row * row_bytes + reach - 1)
        row, key = tail(packed, entries[i].row * row_bytes), full(0, masks)
        if way == _ALONE:
            key = int32_at(row, offsets) & masks
        elif way == _NEAR:
            key = _picked(row, offsets, reach, lane_numbers(32)) & masks
        elif way == _FAR:
            key = _picked(row, offsets, reach, lane_numbers(64)) & masks
        for window in range(way):
            key |= _shuffled(row, offsets, masks, window * _STEP)
        store(keys, i * width, key)
        low, high = minimum(low, key), maximum(high, key)
    return full(low, LANES), full(high, LANES)


@inline
def _read_windows(workspace: Workspace, offsets: Vector, masks: Vector, first: int, reach: int) -> Any:
    """Do as `_read_rows`, with the fewest windows of `shuffle_bytes`, if that beats a load for each lane."""
    n_windows = (reach - 4) // _STEP + 1 if can_shuffle() and not can_pick() else LANES
    if n_windows == 1:
        return _read_rows(workspace, offsets, masks, first, reach, 1)
    if n_windows == 2:
        return _read_rows(workspace, offsets, masks, first, reach, 2)
    if n_windows <= 4 and count_lanes(offsets) == LANES:
        return _read_rows(workspace, offsets, masks, first, reach, 4)
    return _read_rows(workspace, offsets, masks, first, reach, _ALONE)


@inline
def fetch_ranks(workspace: Workspace, offsets: Vector, masks: Vector) -> tuple[Vector, Vector]:
    """Write the lanes' ranks as keys, and return their lowest and highest."""
    first = -highest(0 - where(masks != 0, offsets, NO_KEY))
    offsets, reach = maximum(offsets - first, 0), highest(offsets) + 4 - first
    if can_pick() and reach <= 60:  # the windows overlap by enough to hold any rank whole
        return _read_rows(workspace, offsets, masks, first, reach, _NEAR)
    if can_pick() and reach <= 124:
        return _read_rows(workspace, offsets, masks, first, reach, _FAR)
    if workspace.group.width == LANES:
        return _read_windows(workspace, offsets, masks, first, reach)
    return _read_windows(workspace, head(offsets, 4), head(masks, 4), first, reach)
