"""Pessimistic pruning, and the rest of what C4.5 does to a tree once it has grown."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine import PRUNE_SLACK, estimate_errors, narrowed, no_worse_as_leaves
from sapwood.learn.pruning.cutting import cut_back
from sapwood.model.ensemble import Ensemble
from sapwood.model.statistics import Statistics
from sapwood.model.tree import Tree


def replace_subtrees(tree: Tree, confidence: float) -> Tree:
    """Pessimistic pruning with no raising, which needs no rows."""
    statistics = Statistics(tree)
    estimates = estimate_errors(statistics.counts, statistics.classes.top_shares, confidence)
    return cut_back(statistics, no_worse_as_leaves(statistics.parents, statistics.is_leaf, estimates, PRUNE_SLACK))


def count_whole_rows(tree: Tree, matrix: NDArray[Any], weights: NDArray[np.float64]) -> Tree:
    """Count a divided row where `apply` sends it, so that a C4.5 tree's leaves add up to the table's rows."""
    reached = Ensemble([tree]).stored_leaves(matrix, 1)[weights > 0, 0]
    rows = np.bincount(reached, minlength=len(tree.arrays.nodes))[tree.arrays.leaves()]
    return replace(tree, arrays=tree.arrays._replace(leaf_rows=narrowed(rows)))
