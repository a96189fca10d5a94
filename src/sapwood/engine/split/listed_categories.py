"""Search a nominal column in a node of a chain, from its list of the rows that lack its commonest category."""

from sapwood.engine.compiler.kernels import kernel
from sapwood.engine.compiler.simd import bit_length
from sapwood.engine.compiler.structs import run
from sapwood.engine.inputs.sorting import INDEX, sort_items
from sapwood.engine.node.state import Workspace, pending_of
from sapwood.engine.split.by_columns import list_of, sparse_of, try_keys
from sapwood.engine.split.category_histogram import categories_of
from sapwood.engine.tree.nodes import CATEGORY_MASK, COLUMN_SHIFT


@kernel
def try_categories(workspace: Workspace) -> None:
    """Search the nominal column of the group's first lane, whose items are up to date.

    This stage lays its keys out as that lane, has `order_categories` turn them into positions, and searches the entries
    whose position is not the zeros'. It writes `pending` as `keep_categories` does, and sets `group.varying`.
    """
    scratch, group, pending, problem = sparse_of(workspace), workspace.group, pending_of(workspace), workspace.problem
    column, keys, turned, n_turned = group.columns[0], group.keys, scratch.turned, 0
    own, items, count = problem.ranks.columns[column], list_of(workspace, column), scratch.listed[column] & INDEX
    for i in range(scratch.length):
        keys[i] = own.commonest
    for i in range(count):
        keys[items[i] & INDEX] = items[i] >> 32
    has_zeros = count < workspace.node.count
    group.varying = int(has_zeros or items[0] >> 32 != items[count - 1] >> 32)
    if not group.varying:
        return
    group.width, group.reordered, group.winner, group.low[0], group.high[0] = 1, 1, 0, 0, own.n_values
    run(problem.order_categories, workspace)
    if not group.varying:
        return
    zero = categories_of(workspace).lookup[own.commonest] if has_zeros else -1
    for i in range(count):
        key = categories_of(workspace).lookup[items[i] >> 32]
        scratch.run[n_turned], turned[n_turned] = items[i] & INDEX, key << 32 | n_turned
        n_turned += key != zero
    sort_items(workspace.sorter, turned, n_turned, bit_length(group.high[0]))
    for i in range(n_turned):
        turned[i] = turned[i] & ~INDEX | scratch.run[turned[i] & INDEX]
    scratch.penalty_factor = group.penalty_factor[0]
    try_keys(workspace, column << COLUMN_SHIFT | CATEGORY_MASK, turned, n_turned, zero)
    scratch.penalty_factor = 1.0
    if pending.test == column << COLUMN_SHIFT | CATEGORY_MASK:
        pending.test, group.best_cuts[0] = column << COLUMN_SHIFT, pending.cut
        run(problem.keep_categories, workspace)
