"""Score a model, or the nodes of a tree, on rows that lie on a cluster."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.targets import read_weights
from sapwood.learn.dask.answers import encode_on_worker, measure_partitions
from sapwood.learn.metrics import encode_like, read_like
from sapwood.learn.pruning.losses import HeldOut, Loss
from sapwood.model.ensemble import Ensemble
from sapwood.model.statistics import Statistics
from sapwood.model.tree import Tree
from sapwood.runtime.numerics import safe_scale


def _score_sums(model: Ensemble, votes: bool, X: Any, y: Any, sample_weight: Any) -> Any:
    """The unit of weight, the weight, and for each output the loss, the mean target and the squares about it."""
    means = model.mean(encode_on_worker(X, model), 1, votes)
    truth, weights = encode_like(model.outputs, y, len(means)), read_weights(sample_weight, len(means))
    if not (weights := np.ones(len(means)) if weights is None else weights).any():
        return None
    scale = safe_scale(weights)
    weights = weights / scale
    if model.outputs.classes:
        answers = np.column_stack([each.argmax(axis=1) for each in model.outputs.split(means)]) + model.outputs.starts
        return scale, weights.sum(), weights @ (answers != truth).any(axis=1), 0, 0
    centre = np.average(truth, axis=0, weights=weights)
    return scale, weights.sum(), weights @ (truth - means) ** 2, centre, weights @ (truth - centre) ** 2


def score(model: Ensemble, votes: bool, data: tuple[Any, Any, Any]) -> float:
    found = measure_partitions(partial(_score_sums, model, votes), data)
    units, weights, losses, centres, squares = map(np.array, zip(*found, strict=True))
    weights, losses, squares = ((sums.T * (units / units.max())).T for sums in (weights, losses, squares))
    if model.outputs.classes:
        return float(1 - losses.sum() / weights.sum())
    spread = squares.sum(axis=0) + weights @ (centres - np.average(centres, axis=0, weights=weights)) ** 2
    loss = losses.sum(axis=0)
    return float(np.mean(1 - np.divide(loss, spread, out=(loss > 0) * 1.0, where=spread > 0)))


def _node_sums(tree: Tree, loss: Loss, factors: Any, X: Any, y: Any, sample_weight: Any) -> Any:
    if sample_weight is not None and not np.any(sample_weight):
        return None
    rows = read_like(Ensemble([tree]), (X, y, sample_weight), factors)
    held_out = HeldOut(rows.matrix, rows.targets, rows.row_weights)
    return held_out.sum_by_node(Statistics(tree), loss, 1), held_out.moments


@dataclass
class ClusterHeldOut:
    """Stands for a `HeldOut` whose rows are on the cluster."""

    data: tuple[Any, Any, Any]
    factors: NDArray[np.float64] | None
    moments: tuple[float, float] = 1.0, 1.0  # known after the first sum

    def sum_by_node(self, statistics: Statistics, loss: Loss, n_jobs: int | None) -> NDArray[np.float64]:
        found = measure_partitions(partial(_node_sums, statistics.tree, loss, self.factors), self.data)
        total, squares = np.sum([moments for _, moments in found], axis=0)
        self.moments = total, squares
        return np.sum([sums for sums, _ in found], axis=0)
