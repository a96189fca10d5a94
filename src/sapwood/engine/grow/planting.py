"""Start a tree: its rows, their weights, and its order of columns."""

from sapwood.engine.compiler.jit import inline, kernel
from sapwood.engine.compiler.structs import size
from sapwood.engine.inputs.seeds import derive, draw, tally_draws
from sapwood.engine.node.state import WIDE, Grower, push


@inline
def order_columns(grower: Grower, seed: int) -> None:
    """The tree's own order, from which its nodes draw."""
    for column in range(grower.problem.ranks.n_columns):
        place = draw(derive(seed, -2), column, column + 1) if grower.problem.shuffle_columns else column
        grower.column_order[column] = grower.column_order[place]
        grower.column_order[place] = column


@inline
def _forget_tree(grower: Grower) -> None:
    for column in range(grower.problem.ranks.n_columns):
        grower.known[column].constant_to = grower.known[column].complete_to = 0
    order_columns(grower, grower.seed)
    grower.n_stacked = grower.n_waiting = grower.n_cells = grower.n_listed = grower.n_tabled = 0
    grower.n_nodes, grower.n_leaves, grower.max_depth = 1, 1, grower.problem.max_depth


@kernel
def clear(grower: Grower) -> None:
    """Forget the last tree, before growing a branch of one that another grower planted."""
    _forget_tree(grower)


@kernel
def plant(grower: Grower) -> None:
    """Start a tree on the rows with a weight: those of `n_draws` draws if that is set, or else of `row_weights`."""
    problem, counts, count, total = grower.problem, grower.scan.keys, 0, 0.0
    is_drawn, entries = grower.n_draws > 0, grower.entries
    if is_drawn:
        tally_draws(counts, problem.ranks.matrix.n_rows, grower.seed, grower.n_draws)
        grower.weight_scale = 1.0
    for i in range(size(problem.rows)):
        entry, row = entries[count], problem.rows[i]
        weight = float(counts[row]) if is_drawn else grower.row_weights[row]
        entry.row, entry.slot, entry.weight = row, problem.slots[i], weight
        if size(problem.targets):
            grower.values[count].target = problem.targets[i]
        count, total = count + (weight > 0), total + weight
    _forget_tree(grower)
    if problem.ranks.matrix.is_sparse:
        grower.sparse.stamped_node = -1
    grower.node.min_weight = problem.min_weight_share_leaf * total
    grower.min_gain = problem.min_gain_share * total / problem.n_outputs
    grower.weight, grower.settled_weight, grower.unit = total, 0.0, min(1 / grower.weight_scale, total / count)
    root = push(grower, 0, 0, count, 0, grower.seed, 0, count + WIDE)
    root.top, root.source = 2 * (count + WIDE), 0
