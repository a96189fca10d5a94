"""Send rows down a tree as C4.5 does: one that lacks a node's value is divided among all its branches."""

import numpy as np
from numpy.typing import NDArray

from sapwood.learn.dataset import Dataset
from sapwood.model.codec import read_split
from sapwood.model.tasks.base import Numbers
from sapwood.model.tree import Tree


def divide_rows(tree: Tree, rows: Dataset) -> tuple[NDArray[np.int64], NDArray[np.int64], Numbers]:
    """Return the row, the leaf and the weight of each part. Blanks follow the weights of the rows that have a value."""
    is_leaf, kept, parts = tree.arrays.is_leaf(), np.flatnonzero(rows.row_weights), []
    stack = [(0, kept, rows.row_weights[kept])]
    while stack:
        node, own, weights = stack.pop()
        if is_leaf[node]:
            parts.append((own, np.full(len(own), node), weights))
            continue
        split, first = read_split(tree.arrays, node, 0), int(tree.arrays.first_children(node))
        known = ~np.isnan(values := rows.matrix[own, split.column].astype(np.float64))
        if split.limits:
            branches = np.searchsorted(split.limits, values[known])
        else:
            codes, places = np.unique(values[known].astype(np.int64), return_inverse=True)
            branches = np.array([split.branches.get(code, split.n_branches - 1) for code in codes], np.int64)[places]
        totals = np.bincount(branches, weights[known], split.n_branches) if known.any() else np.ones(split.n_branches)
        for branch in np.flatnonzero(totals).tolist():
            shares = np.full(len(own), totals[branch] / totals.sum())
            shares[known] = branches == branch
            takes = (taken := weights * shares) > 0
            stack.append((first + branch, own[takes], taken[takes]))
    reached, leaves, weights = map(np.concatenate, zip(*parts, strict=True))
    return reached, leaves, weights
