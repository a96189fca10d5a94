"""Work out the figures of a CHAID tree's tests from its nodes, so that they follow any later change of rows."""

import numpy as np

from sapwood.engine import SQUARED_ERROR, Significance, significance_of
from sapwood.model.statistics import as_observed
from sapwood.model.tree import Tree


def significances(tree: Tree) -> dict[int, Significance]:
    """Return, by public number, the figures of each test that CHAID found."""
    ways = {node: note.log_ways for node, note in tree.notes_by_node.items() if note.log_ways is not None}
    if not ways:
        return {}
    statistics, found = as_observed(tree), {}
    counts, values, is_regression = statistics.counts, statistics.values / statistics.unit, not tree.task.classes
    if is_regression and not 1e-150 < statistics.unit < 1e150:  # the stored squares are then out of range
        return {}
    variances = statistics.impurities(SQUARED_ERROR) / statistics.unit / statistics.unit if is_regression else counts
    n_branches = statistics.sum_children(np.ones(len(counts))).astype(np.int64)
    for node, log_ways in ways.items():
        children = tree.arrays.first_children(node) + np.arange(n_branches[node])
        if len(children := children[counts[children] > 0]) > 1:
            means = values[children]
            if is_regression:
                gaps = means[:, 0] - values[node, 0]
                means = np.column_stack([np.ones(len(gaps)), gaps, variances[children] + gaps**2])
            cases = counts[children, None] / tree.notes_by_node[node].design_effect
            found[int(tree.preorder[node])] = significance_of(means * cases, is_regression, log_ways)
    return found
