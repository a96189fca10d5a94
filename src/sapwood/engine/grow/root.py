"""Start a tree: its rows, their weights, and its order of columns."""

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.structs import size
from sapwood.engine.inputs.random import draw_bootstrap
from sapwood.engine.node.state import WIDE, Workspace, push
from sapwood.engine.split.columns import order_columns


@inline
def _forget_tree(workspace: Workspace) -> None:
    """Reset the workspace to a tree of one node with nothing pending, and order the columns by its seed."""
    for column in range(workspace.problem.ranks.n_columns):
        workspace.column_states[column].constant_to = workspace.column_states[column].complete_to = 0
    order_columns(workspace.draw, workspace.seed)
    workspace.n_trees += 1
    workspace.n_stacked = workspace.n_waiting = workspace.n_cells = workspace.n_listed = workspace.n_tabled = 0
    workspace.n_nodes, workspace.n_leaves, workspace.max_depth = 1, 1, workspace.problem.max_depth


@kernel
def clear(workspace: Workspace) -> None:
    """Forget the last tree, before growing a subtree of one whose root is in another workspace."""
    _forget_tree(workspace)


@kernel
def init_root(workspace: Workspace) -> None:
    """Start a tree on the rows with a weight: those of `n_draws` draws if that is set, or else of `row_weights`.

    This stage also reads `seed` and the problem's entries. It writes `entries`, the targets in `values`, `weight`,
    `unit`, `min_gain` and `node.min_weight`, forgets the last tree, and stacks the root. Draws are counted in
    `scan.keys`. Equal rows become one entry: their weight is summed in `scan.weights`, and their number in `n_merged`.
    """
    problem, counts, count, total = workspace.problem, workspace.scan.keys, 0, 0.0
    is_drawn, entries = workspace.n_draws > 0, workspace.entries
    if is_drawn:
        draw_bootstrap(counts, problem.ranks.matrix.n_rows, workspace.seed, workspace.n_draws)
        workspace.weight_scale = 1.0
    is_merged, merged = size(problem.leaders) > 0, workspace.scan.weights
    for row in range(size(problem.leaders)):  # a leader comes before the rest of its rows
        leader, weight = problem.leaders[row], float(counts[row]) if is_drawn else workspace.row_weights[row]
        merged[row], workspace.n_merged[row] = 0.0, 0
        merged[leader] += weight
        workspace.n_merged[leader] += weight > 0
    for i in range(size(problem.rows)):
        entry, row = entries[count], problem.rows[i]
        weight = merged[row] if is_merged else float(counts[row]) if is_drawn else workspace.row_weights[row]
        entry.row, entry.slot, entry.weight = row, problem.slots[i], weight
        if size(problem.targets):
            workspace.values[count].target = problem.targets[i]
        count, total = count + (weight > 0), total + weight
    _forget_tree(workspace)
    workspace.node.min_weight = problem.min_weight_share_leaf * total
    workspace.min_gain = problem.min_gain_share * total / problem.n_outputs
    workspace.weight, workspace.settled_weight, workspace.unit = (
        total,
        0.0,
        min(1 / workspace.weight_scale, total / count),
    )
    root = push(workspace, 0, 0, count, 0, workspace.seed, 0, count + WIDE)
    root.top, root.source = 2 * (count + WIDE), 0
