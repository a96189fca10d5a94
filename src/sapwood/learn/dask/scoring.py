"""Score a model, or the nodes of a tree, on rows that lie on a cluster."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.targets import read_weights
from sapwood.learn.dask.answers import encode_on_worker, measure_partitions
from sapwood.learn.dataset import class_totals, prior_factors
from sapwood.learn.metrics import read_like
from sapwood.learn.pruning.losses import HeldOut, Loss
from sapwood.model.ensemble import Ensemble
from sapwood.model.fitted import FittedModel
from sapwood.model.statistics import Statistics
from sapwood.model.tasks.base import Task
from sapwood.model.tree import Tree


def _score_sums(model: FittedModel, X: Any, y: Any, sample_weight: Any) -> Any:
    answers = model.predict(encode_on_worker(X, model))
    targets, weights = model.task.encode(y, len(answers)), read_weights(sample_weight, len(answers))
    weights = np.ones(len(answers)) if weights is None else weights
    return model.task.score_sums(targets, answers, weights) if weights.any() else None


def score(model: FittedModel, data: tuple[Any, Any, Any]) -> float:
    """Return the estimators' `score`, from sums over each partition."""
    return model.task.score(measure_partitions(partial(_score_sums, replace(model, n_jobs=1)), data))


def _node_sums(tree: Tree, loss: Loss, factors: Any, X: Any, y: Any, sample_weight: Any) -> Any:
    if sample_weight is not None and not np.any(sample_weight):
        return None
    rows = read_like(Ensemble([tree]), (X, y, sample_weight), factors)
    held_out = HeldOut(rows.matrix, rows.targets, rows.row_weights)
    return held_out.sum_by_node(Statistics(tree), loss, 1), held_out.moments


def _class_totals(task: Task, X: Any, y: Any, sample_weight: Any) -> NDArray[np.float64]:
    targets, weights = task.encode(y, len(y)), read_weights(sample_weight, len(y))
    is_known = targets[:, 0] >= 0
    return class_totals(targets[is_known], task, None if weights is None else weights[is_known])


def held_out_factors(tree: Tree, data: tuple[Any, Any, Any]) -> NDArray[np.float64] | None:
    """Return the class weights of held-out rows. Under a prior, those depend on the rows' own class shares."""
    if tree.prior is None:
        return tree.class_factors
    return prior_factors(tree.prior, np.sum(measure_partitions(partial(_class_totals, tree.task), data), axis=0))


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
