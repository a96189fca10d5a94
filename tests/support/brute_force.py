"""A splitter that tries everything, written from the definitions and sharing no code with the engine."""

from itertools import product

import numpy as np


def as_statistics(y, weights, criterion):
    """A row of additive statistics for each row: weight first, then a block for each output."""
    y = y.reshape(len(y), -1)
    if criterion == "squared_error":
        centred = y - np.average(y, axis=0, weights=weights)
        blocks = [centred, centred**2]
    else:
        blocks = [column[:, None] == np.unique(column) for column in y.T]
    return np.hstack([np.ones((len(y), 1)), *blocks]) * weights[:, None]


def loss(sums, criterion, n_outputs):
    """Weight × impurity for rows of summed statistics."""
    weight, means = sums[..., 0], sums[..., 1:] / sums[..., :1]
    if criterion == "squared_error":
        impurity = means[..., n_outputs:] - means[..., :n_outputs] ** 2
    elif criterion == "error":
        assert n_outputs == 1
        impurity = 1 - means.max(axis=-1, keepdims=True)
    elif criterion == "gini":
        impurity = means * (1 - means)
    else:
        impurity = -means * np.log2(np.where(means > 0, means, 1))
    return weight * impurity.sum(axis=-1) / n_outputs


def sides(x, table, nominal):
    """The sums to the left and right of every test on one column."""
    values, groups = np.unique(x, return_inverse=True)
    sums = np.zeros((len(values), table.shape[1]))
    np.add.at(sums, groups, table)
    if nominal:
        subsets = np.array(list(product([0.0, 1.0], repeat=len(values))))[1:-1]
        return subsets @ sums, (1 - subsets) @ sums
    orders = [sums, np.roll(sums, 1, axis=0)] if np.isnan(values[-1]) else [sums]
    left = np.vstack([order.cumsum(axis=0)[:-1] for order in orders])
    return left, np.vstack([order[::-1].cumsum(axis=0)[::-1][1:] for order in orders])


def best_gain(X, y, weights, criterion, nominal=(), min_rows=1, min_weight=0.0):
    """The highest gain of any allowed test, in weight × impurity, or None; and the node's own loss."""
    n_outputs = y.size // len(y)
    table = np.hstack([as_statistics(y, weights, criterion), np.ones((len(y), 1))])
    whole, gains = loss(table.sum(axis=0)[:-1], criterion, n_outputs), []
    for column, x in enumerate(X.T):
        left, right = sides(x, table, column in nominal)
        allowed = (np.minimum(left, right)[:, -1] >= min_rows) & (np.minimum(left, right)[:, 0] >= min_weight)
        gains.extend(whole - sum(loss(side[allowed, :-1], criterion, n_outputs) for side in (left, right)))
    return max(gains, default=None), whole


def assert_every_split_is_best(model, X, y, weights=None, nominal=(), min_rows=1, min_weight=0.0):
    """Check each node of a tree grown with no other limits, and return how many were split."""
    weights = np.ones(len(y)) if weights is None else weights
    X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    tree, visits, n_outputs = model.tree_, model.decision_path(X).tocsc(), y.size // len(y)

    def rows_at(node):
        return visits.indices[visits.indptr[node] : visits.indptr[node + 1]]

    def loss_at(node):
        rows = rows_at(node)
        return loss(as_statistics(y[rows], weights[rows], model.criterion).sum(axis=0), model.criterion, n_outputs)

    for node, children in enumerate(zip(tree.children_left, tree.children_right, strict=True)):
        rows = rows_at(node)
        assert len(rows) == tree.n_node_samples[node] >= min_rows
        best, whole = best_gain(X[rows], y[rows], weights[rows], model.criterion, nominal, min_rows, min_weight)
        slack = 1e-8 * whole + 1e-13 * weights[rows].sum()
        assert abs(tree.impurity[node] * tree.weighted_n_node_samples[node] - whole) <= slack
        is_pure = (y[rows] == y[rows[0]]).all()
        if children[0] >= 0:
            assert not is_pure
            assert abs(whole - sum(map(loss_at, children)) - best) <= slack, f"node {node} of {len(rows)} rows"
        elif visits[rows[0]].nnz - 1 != model.max_depth:
            assert is_pure or best is None, f"leaf {node} of {len(rows)} rows"
    return tree.node_count - tree.n_leaves


def total_loss(y, criterion):
    return loss(as_statistics(y, np.ones(len(y)), criterion).sum(axis=0), criterion, 1)
