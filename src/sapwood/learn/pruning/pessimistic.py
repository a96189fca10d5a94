"""Pessimistic pruning, and the rest of what C4.5 does to a tree once it has grown."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine import PRUNE_SLACK, estimate_errors, narrowed, no_worse_as_leaves
from sapwood.learn.pruning.cutting import cut_back
from sapwood.model.decision import Decision
from sapwood.model.ensemble import Ensemble
from sapwood.model.statistics import Statistics
from sapwood.model.tasks.base import Numbers
from sapwood.model.tree import Tree


def estimate_costs(counts: Numbers, shares: Numbers, confidence: float, decision: Decision) -> Numbers:
    """Return each node's cost as a leaf, with the further errors that the upper bound on its errors allows.

    `shares` is nodes × classes, from the root. A further error costs what the root's would, for the same answer.
    """
    choices, regrets = decision.choose(shares), decision.regrets
    own = np.take_along_axis(shares, choices[:, None], axis=1)
    further = estimate_errors(counts, own, confidence) - counts * (1 - own[:, 0])
    usual = shares[0] @ regrets / np.maximum(1 - shares[0], 1e-300)
    return counts * decision.expected_regrets(shares) + further * usual[choices]


def replace_subtrees(tree: Tree, confidence: float, decision: Decision) -> Tree:
    """Pessimistic pruning with no raising, which needs no rows."""
    statistics = Statistics(tree)
    if decision.has_rule:
        regrets = decision.regrets
        estimates = estimate_costs(statistics.counts, statistics.values, confidence, decision)
        estimates /= regrets[regrets > 0].min(initial=regrets.max() or 1)  # the slack is in the cheapest errors
    else:
        estimates = estimate_errors(statistics.counts, statistics.classes.top_shares, confidence)
    return cut_back(statistics, no_worse_as_leaves(statistics.parents, statistics.is_leaf, estimates, PRUNE_SLACK))


def count_whole_rows(tree: Tree, matrix: NDArray[Any], weights: NDArray[np.float64]) -> Tree:
    """Count a divided row where `apply` sends it, so that a C4.5 tree's leaves add up to the table's rows."""
    reached = Ensemble([tree]).stored_leaves(matrix, 1)[weights > 0, 0]
    rows = np.bincount(reached, minlength=len(tree.arrays.nodes))[tree.arrays.leaves()]
    return replace(tree, arrays=tree.arrays._replace(leaf_rows=narrowed(rows)))
