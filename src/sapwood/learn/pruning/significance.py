"""Prune the splits that chance could explain: by a chi-square test for classes, and an F test for numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from sapwood.data.schema import Kind
from sapwood.engine import ENTROPY, SQUARED_ERROR, sum_subtrees
from sapwood.learn.pruning.cutting import cut_back
from sapwood.model.statistics import Statistics, as_observed
from sapwood.model.tree import Tree

Numbers = NDArray[np.float64]
_CUTS_A_DOUBLING = 16  # independent tests in a continuous column, for each doubling of its rows


def as_evidence(tree: Tree, design_effect: float) -> Statistics:
    """The statistics that the tests read, whose `counts` are of independent rows."""
    statistics = as_observed(tree)  # class weights say what matters, not what was seen
    statistics.counts = statistics.counts / design_effect
    return statistics


def prune_insignificant(tree: Tree, significance: float, adjust: bool, design_effect: float = 1.0) -> Tree:
    """Keep the splits with p ≤ `significance`, and their ancestors."""
    statistics = as_evidence(tree, design_effect)
    inner, counts = tree.arrays.inner_nodes(), statistics.counts
    n_branches = statistics.sum_children(counts > 0)[inner]
    bar = np.full(len(inner), np.log(significance))
    if adjust:
        # Bonferroni's correction, with the significance shared among the nodes by weight.
        bar += np.log(counts[inner] / counts[inner].sum()) - _log_tests(tree, inner, statistics.rows[inner], n_branches)
        # No p is below the chance of one division of the rows. The tests' approximations miss that in small nodes.
        orders = special.gammaln(counts + 1)
        possible = (statistics.sum_children(orders) - orders)[inner] <= bar
        inner, n_branches, bar = inner[possible], n_branches[possible], bar[possible]
    p = (chi_square_test if tree.task.classes else f_test)(statistics, inner, n_branches, adjust)
    passes = np.zeros(len(counts))
    with np.errstate(divide="ignore"):
        passes[inner] = np.log(p) <= bar
    weighted = statistics if tree.class_factors is None else Statistics(tree)
    return cut_back(weighted, sum_subtrees(statistics.parents, passes) == 0)


def _log_tests(tree: Tree, inner: NDArray[Any], rows: NDArray[Any], n_branches: Numbers) -> Numbers:
    """The logarithm of how many tests each split was the best of, had every column as many as its own."""
    columns, is_multiway = tree.arrays.columns()[inner], tree.arrays.has_branch_by_category()[inner]
    is_nominal = np.array([column.kind is Kind.NOMINAL for column in tree.schema.columns])[columns]
    n_values = np.minimum(tree.n_values[columns], rows)
    # Neighbouring cuts are nearly the same test, so n values give far fewer than n chances.
    cuts = np.log(np.clip(np.minimum(n_values - 1, _CUTS_A_DOUBLING * np.log2(rows)), 1, None)) * (n_branches - 1)
    subsets = np.where(is_multiway, 0, np.where(n_values > 2, (n_values - 1) * np.log(2), 0))
    # Each further term of a weighted sum is a choice of column, and a weight with as much freedom as a cut.
    n_terms = np.bincount(tree.arrays.tested_columns()[0], minlength=len(tree.arrays.nodes))[inner]
    return (np.where(is_nominal, subsets, cuts) + np.log(len(tree.schema.columns))) * n_terms


def chi_square_test(statistics: Statistics, inner: NDArray[Any], n_branches: Numbers, adjust: bool) -> Numbers:
    """Pearson's test on children × classes present, summed over the outputs."""
    sweep, counts, n_outputs = statistics.classes, statistics.counts, statistics.tree.task.count
    statistic = np.maximum(statistics.sum_children(counts * (sweep.lifts - n_outputs))[inner], 0)
    if adjust:  # a few rows of a rare class inflate Pearson's statistic, but not the likelihood ratio's
        statistic = np.minimum(statistic, 2 * np.log(2) * n_outputs * counts[0] * statistics.gains(ENTROPY, 1)[inner])
    freedom = (n_branches - 1) * (sweep.n_present[inner] - n_outputs)
    return np.where(freedom > 0, special.chdtrc(np.maximum(freedom, 1), statistic), 1.0)


def f_test(statistics: Statistics, inner: NDArray[Any], n_branches: Numbers, adjust: bool) -> Numbers:
    """The one-way analysis of variance among the children, pooled over the outputs."""
    tree, unit, shares, parents = statistics.tree, statistics.unit, statistics.shares, statistics.parents
    gains = statistics.gains(SQUARED_ERROR, unit)
    in_leaves = statistics.sum_leaves(np.maximum(tree.arrays.leaf_losses, 0)) / statistics.weights[0] / unit / unit
    losses = sum_subtrees(parents, gains.copy()) + in_leaves
    within = statistics.sum_children(losses)
    with np.errstate(divide="ignore", invalid="ignore"):
        if adjust:  # as in Welch's test, a child counts for less if it is more spread out, as an outlier makes it
            credit = shares * np.where(within[parents] > 0, np.fmin((within / shares)[parents] * shares / losses, 1), 1)
            means = statistics.values / unit
            gaps = means - means[parents]
            totals = statistics.sum_children(credit)
            gains = statistics.sum_children(credit * np.square(gaps).mean(axis=1))
            for gap in gaps.T:
                gains -= statistics.sum_children(credit * gap) ** 2 / totals / tree.task.count
        unexplained = np.fmin(within[inner] / (within[inner] + gains[inner]), 1)
    freedom = (statistics.counts[inner] - n_branches) * tree.task.count
    p = special.betainc(np.maximum(freedom, 1e-9) / 2, (n_branches - 1) * tree.task.count / 2, unexplained)
    return np.where(freedom > 0, p, 1.0)
