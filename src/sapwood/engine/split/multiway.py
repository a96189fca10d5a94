"""Give each category of a nominal column its own branch, as ID3 does (Quinlan, 1986)."""

import numpy as np

from sapwood.engine.compiler.kernels import inline, routine
from sapwood.engine.compiler.structs import tail
from sapwood.engine.node.criteria import one_score, one_term
from sapwood.engine.node.selection import BY_ERROR, information_of
from sapwood.engine.node.state import Node, Workspace, pending_of
from sapwood.engine.split.category_histogram import COUNT, N_SUMS, categories_of
from sapwood.engine.split.intervals import majority
from sapwood.engine.split.per_column_scratch import per_column_of
from sapwood.engine.tree.nodes import CATEGORIES, KEYS, MISSING_BRANCH, N_BRANCHES, N_KEYS, SAW_MISSING

LEFT_OUT = -1  # as a category's position: it has no branch


@inline
def _may_be_leaf(node: Node, count: float, weight: float) -> bool:
    """Say whether this many entries, of this weight, are enough for a leaf."""
    return (count >= node.min_count) & (weight >= node.min_weight)


@routine
def assign_branches(workspace: Workspace, index: int) -> int:
    """Set each counted category's position to its branch, missing values last. Return the number of branches.

    Categories too small for a leaf share one branch, or join the lightest if together they are still too small.
    """
    node, categories = workspace.node, categories_of(workspace)
    present, count = tail(categories.present, index * categories.capacity), categories.counts[index]
    n_branches, lightest, least, pooled_count, pooled_weight = 0, 0, np.inf, 0.0, 0.0
    first = int(present[0].code == 0)
    for i in range(first, first + count):
        category = present[i if i < count else 0]
        rows = categories.in_node[category.code * N_SUMS + COUNT]
        if _may_be_leaf(node, rows, category.weight):
            if category.weight < least:
                lightest, least = n_branches, category.weight
            category.position, n_branches = n_branches, n_branches + 1
        else:
            category.position, pooled_count, pooled_weight = (
                LEFT_OUT,
                pooled_count + rows,
                pooled_weight + category.weight,
            )
    if not pooled_count:
        return n_branches
    stands_alone = _may_be_leaf(node, pooled_count, pooled_weight)
    for i in range(count):
        if present[i].position == LEFT_OUT:
            present[i].position = n_branches if stands_alone else lightest
    return n_branches + stands_alone


@routine
def measure_categories(workspace: Workspace, index: int, n_branches: int) -> None:
    """Fill in `per_column.test` for the branches that the categories' positions give.

    The gain is measured among the categories that are not `LEFT_OUT`. Those count as one more branch in the split
    information.
    """
    node, categories, per_column, outputs = (
        workspace.node,
        categories_of(workspace),
        per_column_of(workspace),
        workspace.problem.outputs,
    )
    present, pairs, test = tail(categories.present, index * categories.capacity), categories.pairs, per_column.test
    weights, sums = per_column.branch_weights, per_column.branch_sums  # by position + 1, so `LEFT_OUT` is 0
    terms, maxima = per_column.branch_terms, per_column.branch_maxima
    for branch in range(n_branches + 1):
        weights[branch] = terms[branch] = maxima[branch] = 0.0
    for i in range(categories.counts[index]):
        weights[present[i].position + 1] += present[i].weight
    whole_terms = right = 0.0
    stop = 0
    for segment in range(node.n_segments):
        start, slot = stop, node.segment_slots[segment]
        while stop < categories.n_pairs and pairs[stop].segment == segment:
            sums[present[pairs[stop].category].position + 1] += pairs[stop].amount
            stop += 1
        whole_terms += one_term(node.criterion, node.slots[slot].total - sums[0])
        for i in range(start, stop):
            branch = present[pairs[i].category].position + 1
            terms[branch] += one_term(node.criterion, sums[branch])
            maxima[branch], sums[branch] = max(maxima[branch], sums[branch]), 0.0
        is_last = segment + 1 == node.n_segments or outputs[node.segment_slots[segment + 1]] != outputs[slot]
        for branch in range(1, n_branches + 1 if is_last and node.selection == BY_ERROR else 0):
            right, maxima[branch] = right + maxima[branch], 0.0
    score, test.information = 0.0, information_of(node, weights[0])
    for branch in range(1, n_branches + 1):
        score += one_score(node.criterion, terms[branch], weights[branch])
        test.information += information_of(node, weights[branch])
    test.n_branches = n_branches
    test.gain = max(score - one_score(node.criterion, whole_terms, node.weight - weights[0]), 0.0)
    test.error_gain = (right - majority(workspace, node)) / node.n_outputs if node.selection == BY_ERROR else 0.0


@inline
def lacks_levels(workspace: Workspace, index: int) -> bool:
    """Say whether some categories are absent from the node, and so need a last branch that no row takes."""
    categories = categories_of(workspace)
    n_known = categories.counts[index] - (categories.present[index * categories.capacity].code == 0)
    return n_known < workspace.problem.n_levels[workspace.group.columns[index]]


@routine
def keep_branches(workspace: Workspace, index: int) -> None:
    """Write each category's branch into a table, and point `pending`, whose test names the column, at it."""
    categories, pending, table = (
        categories_of(workspace),
        pending_of(workspace),
        tail(workspace.tree.tables, workspace.n_tabled),
    )
    present = tail(categories.present, index * categories.capacity)
    first = int(present[0].code == 0)
    pending.n_branches = per_column_of(workspace).test.n_branches + lacks_levels(workspace, index)
    count = categories.counts[index] - first
    table[N_BRANCHES], table[MISSING_BRANCH], table[N_KEYS] = pending.n_branches, present[0].position, count
    for i in range(count):
        table[KEYS + i], table[KEYS + count + i] = present[first + i].code - 1, present[first + i].position
    pending.test, pending.threshold = pending.test | CATEGORIES | SAW_MISSING * first, workspace.n_tabled
