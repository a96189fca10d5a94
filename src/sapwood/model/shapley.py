"""Shapley values of a tree or a forest."""

from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import roots_sh_legendre

from sapwood.data.encode import Matrix
from sapwood.engine.compiler.jit import prepare
from sapwood.engine.inputs.matrix import matrix_struct
from sapwood.engine.predict.tree_shap import ShapTree, add_tree_shap, make_path
from sapwood.engine.tree.passes import sum_paths
from sapwood.model.ensemble import Ensemble
from sapwood.model.outputs import Outputs
from sapwood.model.statistics import Statistics
from sapwood.runtime.memory import free_if_short
from sapwood.runtime.progress import Progress
from sapwood.runtime.threads import count_threads, map_in_order

_BRIEF = 2**16  # nodes × rows
_quadrature = cache(roots_sh_legendre)


def _leaf_answers(statistics: Statistics, votes: bool) -> NDArray[np.float64]:
    """Nodes × slots, of which only the leaves' count."""
    if not votes:
        return statistics.values
    split = statistics.tree.outputs.split(statistics.values)
    return np.hstack([each.argmax(axis=1)[:, None] == np.arange(each.shape[1]) for each in split]).astype(np.float64)


def expected_values(model: Ensemble, votes: bool) -> NDArray[np.float64]:
    """By slot."""
    every = map(Statistics, model.trees)
    return np.sum(
        [each.shares[each.leaves] @ _leaf_answers(each, votes)[each.leaves] / len(model.trees) for each in every],
        axis=0,
    )


def shapley_values(model: Ensemble, matrix: Matrix, votes: bool, n_jobs: int | None) -> NDArray[np.float64]:
    """Rows × columns × slots."""
    if any(tree.is_oblique for tree in model.trees):
        raise ValueError(
            "shap_values is exact only where each test has one column, and this model has weighted sums. "
            "Fit it with oblique=False, or use oob_importances or permutation importance."
        )
    n_rows, n_slots, n_threads = len(matrix), len(model.outputs.of_slots), count_threads(n_jobs)
    n_bytes = 8 * n_rows * matrix.shape[1] * n_slots
    if free_if_short(n_bytes) is not None:
        raise MemoryError(
            f"The SHAP values of {n_rows:,} rows would take {n_bytes / 1e9:,.1f} GB. Pass fewer rows at a time."
        )
    results, step = np.zeros((n_rows, matrix.shape[1], n_slots)), -(-n_rows // (8 * n_threads)) * 8
    prepare(add_tree_shap)

    def add_from(game: ShapTree, depth: int, start: int) -> None:
        add_tree_shap(game, make_path(game, depth), start, min(start + step, n_rows))

    with Progress("Explaining") as progress:
        for done, tree in enumerate(model.trees):
            statistics, arrays = Statistics(tree), tree.arrays.as_struct()
            arrays.shares = statistics.branch_shares
            depth = int(sum_paths(statistics.parents, np.ones(len(arrays.shares))).max())
            points, weights = _quadrature(min(depth, matrix.shape[1]) // 2 + 1)
            game = ShapTree(
                tree=arrays,
                values=_leaf_answers(statistics, votes) / len(model.trees),
                n_slots=n_slots,
                points=points,
                point_weights=weights,
                n_points=len(points),
                divides_rows=tree.divides_rows,
                matrix=matrix_struct(matrix),
                results=results,
            )
            threads = n_threads if len(arrays.shares) * n_rows > _BRIEF else 0
            try:
                list(map_in_order(partial(add_from, game, depth), range(0, n_rows, step), threads))
            finally:
                game.cancelled = True
            progress.show((done + 1) / len(model.trees))
    return results


def by_output(outputs: Outputs, by_slot: NDArray[np.float64]) -> Any:
    """Shape a last axis of slots as predictions are shaped."""
    if outputs.classes is None:
        return by_slot[..., 0] if outputs.count == 1 else by_slot
    return by_slot if outputs.count == 1 else np.split(by_slot, outputs.starts[1:], axis=-1)
