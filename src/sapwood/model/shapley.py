"""Shapley values of a tree or a forest."""

import numpy as np
from numpy.typing import NDArray

from sapwood.data.matrix import Matrix
from sapwood.engine import add_tree_shap
from sapwood.model.fitted import FittedModel
from sapwood.model.statistics import Statistics
from sapwood.runtime.memory import free_if_short
from sapwood.runtime.progress import Progress
from sapwood.runtime.threads import count_threads


def _leaf_answers(statistics: Statistics, votes: bool) -> NDArray[np.float64]:
    """Nodes × slots, of which only the leaves' count."""
    return statistics.tree.task.as_votes(statistics.values) if votes else statistics.values


def expected_values(model: FittedModel) -> NDArray[np.float64]:
    """By slot."""
    every = map(Statistics, model.trees)
    return np.sum(
        [each.shares[each.leaves] @ _leaf_answers(each, model.votes)[each.leaves] / len(model.trees) for each in every],
        axis=0,
    )


def shapley_values(model: FittedModel, matrix: Matrix) -> NDArray[np.float64]:
    """Rows × columns × slots."""
    if any(tree.is_oblique for tree in model.trees):
        raise ValueError(
            "shap_values is exact only where each test has one column, and this model has weighted sums. "
            "Fit it with oblique=False, or use oob_importances or permutation importance."
        )
    n_rows, n_slots, n_threads = len(matrix), len(model.task.of_slots), count_threads(model.n_jobs)
    n_bytes = 8 * n_rows * matrix.shape[1] * n_slots
    if free_if_short(n_bytes) is not None:
        raise MemoryError(
            f"The SHAP values of {n_rows:,} rows would take {n_bytes / 1e9:,.1f} GB. Pass fewer rows at a time."
        )
    results = np.zeros((n_rows, matrix.shape[1], n_slots))
    with Progress("Explaining") as progress:
        for done, tree in enumerate(model.trees):
            statistics = Statistics(tree)
            values, shares = _leaf_answers(statistics, model.votes) / len(model.trees), statistics.branch_shares
            add_tree_shap(results, matrix, tree.arrays, shares, values, tree.divides_rows, n_threads)
            progress.show((done + 1) / len(model.trees))
    return results
