"""Make a binary split: move a node's entries to its two children, and stack them."""

from typing import Any

from numpy import int64, uint64

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.simd import first_bit, int32_at, prefetch, rarely, where
from sapwood.engine.compiler.structs import Ints, size, tail
from sapwood.engine.inputs.random import derive
from sapwood.engine.inputs.sorting import INDEX
from sapwood.engine.node.criteria import SQUARED_ERROR
from sapwood.engine.node.state import AHEAD, Workspace, entries_of, pending_of, push, values_of
from sapwood.engine.tree.nodes import (
    CATEGORY_LIST,
    COLUMN_SHIFT,
    INTERVALS,
    KIND,
    MISSING_GOES_RIGHT,
    N_KEYS,
    SAW_MISSING,
    THRESHOLD,
    table_length,
)

_table_length = inline(table_length)
_LARGE = 128  # entries: among more, a row that lies nearer the cut than all before it is rare enough for a branch


@inline
def _move(
    workspace: Workspace,
    split: Any,
    is_ordered: bool,
    keys: Ints,
    step: int,
    cut: int,
    has_targets: bool,
    is_large: bool,
) -> int:
    """Move the node's entries to its free stretch, and return how many go left.

    With a `step`, entry i has the key `keys[i * step]`, and none is missing. With a step of 0, the keys are the ranks
    of the split's column. The right side fills from the end, so a slot's entries stay together with no count made
    beforehand. An ordered split notes in `cut_rows` the rows on either side of its cut, between whose values
    `grow/finishing.py` puts the threshold.

    The side is unpredictable, so it is chosen by `where` and not by a branch. Forced inlining gives each caller a loop
    without the tests of `step` and the flags. If `is_large`, only a row that lies nearer the cut than all before it is
    noted, by a branch.
    """
    node, ranks, count = workspace.node, workspace.problem.ranks, workspace.node.count
    entries, moved = entries_of(workspace), tail(workspace.entries, node.free)
    values, moved_values = values_of(workspace), tail(workspace.values, node.free)
    column = ranks.columns[split.test >> COLUMN_SHIFT]
    packed, row_bytes, mask = tail(ranks.packed, column.offset), ranks.row_bytes, column.mask
    # Taking 1 from each rank wraps a missing value's 0 round to the highest key.
    wrap = 0 if step else split.test & MISSING_GOES_RIGHT
    first_right, below, above, n_left = cut + 1 - wrap, uint64(0), ~uint64(0), 0
    nearer, n_nearer = 0, 2**31  # the range of the keys that lie nearer the cut than any so far
    for i in range(count):
        row = entries[i].row
        if step:
            key = keys[i * step]
        else:
            prefetch(packed, entries[i + AHEAD].row * row_bytes)
            key = (int32_at(packed, row * row_bytes) & mask) - wrap * is_ordered & 2**31 - 1
        if is_ordered:
            # Unsigned, the left side's negative differences order after the right side's. The highest item is then the
            # last on the left, and the lowest is the first on the right.
            if not is_large or rarely(uint64(key - nearer) < uint64(n_nearer)):
                item = uint64(key - first_right << 32 | row)
                below, above = where(item > below, item, below), where(item < above, item, above)
                if is_large:
                    nearer, stop = (key + 1, nearer + n_nearer) if key < first_right else (nearer, key)
                    n_nearer = stop - nearer
            left = key < first_right
        else:
            left = workspace.goes_left[key] != 0
        index = n_left + where(left, 0, count - 1 - i)
        moved[index] = entries[i]
        if has_targets:
            moved_values[index].target = values[i].target
        n_left += left
    if is_ordered:
        workspace.cut_rows[workspace.n_nodes >> 1] = int64(below) << 32 | int64(above) & INDEX
    return n_left


@inline
def move(workspace: Workspace, split: Any, is_ordered: bool, keys: Ints, step: int, cut: int) -> int:
    """Do as `_move`, in a loop of its own for each case."""
    is_large = is_ordered & (workspace.node.count > _LARGE)
    if workspace.node.criterion == SQUARED_ERROR:
        if is_large:
            return _move(workspace, split, is_ordered, keys, step, cut, True, True)
        return _move(workspace, split, is_ordered, keys, step, cut, True, False)
    if is_large:
        return _move(workspace, split, is_ordered, keys, step, cut, False, True)
    return _move(workspace, split, is_ordered, keys, step, cut, False, False)


@inline
def mark_left_categories(workspace: Workspace, split: Any, mark: int) -> None:
    """Set `workspace.goes_left` to `mark` at the rank of each category that the split sends left."""
    goes_left = workspace.goes_left
    goes_left[0] = mark & (split.test & (SAW_MISSING | MISSING_GOES_RIGHT) == SAW_MISSING)
    if split.test & KIND == CATEGORY_LIST:
        listed = tail(workspace.tree.categories, int(split.threshold))
        for i in range(listed[0]):
            goes_left[listed[i + 1] + 1] = mark
    else:
        codes = int(split.threshold)
        while codes:
            goes_left[first_bit(codes) + 1] = mark
            codes &= codes - 1


@inline
def _partition(workspace: Workspace, split: Any) -> int:
    """Move the entries by the split, and return how many go left. Reuse the winning lane's keys if they remain."""
    group, cut = workspace.group, pending_of(workspace).cut
    if group.splitting_lane >= 0:
        step = max(group.width, 1)  # tells LLVM that the step is never 0, so it drops the other path
        return move(workspace, split, True, tail(group.keys, group.splitting_lane), step, cut)
    if split.test & KIND == THRESHOLD:
        return move(workspace, split, True, group.keys, 0, cut)
    mark_left_categories(workspace, split, 1)
    n_left = move(workspace, split, False, group.keys, 0, 0)
    mark_left_categories(workspace, split, 0)
    return n_left


@inline
def write_split(workspace: Workspace) -> Any:
    """Copy the pending split into the tree, with the next free nodes as its children, and return the tree's node."""
    pending = pending_of(workspace)
    split = workspace.tree.nodes[pending.node]
    split.child, split.test, split.threshold = workspace.n_nodes - pending.node, pending.test, pending.threshold
    return split


@kernel
def divide_by_ranks(workspace: Workspace) -> None:
    """Make the split that `find_split` found.

    This stage reads `pending`, the node's entries, and the keys of `group.splitting_lane` or else the ranks. It writes
    the tree's node, the children's entries and `cut_rows`, and stacks the children.
    """
    stack_children(workspace, _partition(workspace, write_split(workspace)))


@inline
def stack_children(workspace: Workspace, n_left: int) -> None:
    """Add two children to the tree and stack them, the left on top. Hand down any monotonic bounds."""
    pending, child, monotonic = pending_of(workspace), workspace.n_nodes, workspace.problem.monotonic
    if size(monotonic):
        bounds, direction = workspace.bounds, monotonic[pending.test >> COLUMN_SHIFT]
        for at in range(4):
            bounds[2 * child + at] = bounds[2 * pending.node + (at & 1)]
        if direction:  # the value between the two sides becomes a bound of each
            bounds[2 * child + (direction > 0)] = bounds[2 * child + 2 + (direction < 0)] = pending.middle
    workspace.n_nodes += 2
    # Read these before `push` overwrites them. The entries have moved, so `held` and `free` change roles.
    start, stop, depth, seed, held, free = (
        pending.start,
        pending.stop,
        pending.depth + 1,
        pending.seed,
        pending.free,
        pending.held,
    )
    push(workspace, child + 1, start + n_left, stop, depth, derive(seed, 1), held + n_left, free + n_left)
    push(workspace, child, start, start + n_left, depth, derive(seed, 0), held, free)


@inline
def keep_lists(workspace: Workspace, pending: Any) -> None:
    """Count a split's list or table as in use. The search wrote it just past those that already were."""
    if pending.test & KIND == CATEGORY_LIST:
        workspace.n_listed += workspace.tree.categories[workspace.n_listed] + 1
    elif pending.test & KIND >= INTERVALS:
        workspace.n_tabled += _table_length(pending.test, int(workspace.tree.tables[workspace.n_tabled + N_KEYS]))
