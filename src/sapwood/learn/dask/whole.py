"""A table that fits on each worker: every worker gets all of it, and grows some of the trees as a local fit would."""

import math
import threading
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from sapwood.data.schema import Schema
from sapwood.learn.dask.cluster import Future
from sapwood.learn.dask.table import ClusterTable, Part
from sapwood.learn.dataset import Dataset, with_class_weight
from sapwood.learn.design_effect import design_effect
from sapwood.learn.sampling import plan_bootstrap, weigher
from sapwood.learn.settings import Settings
from sapwood.learn.trainer import Trainer
from sapwood.model.draws import Bootstrap
from sapwood.model.tasks.base import Task
from sapwood.model.tree import Tree

_TASKS_A_THREAD = 32
_RANKING = threading.Lock()


class _Whole:
    """A worker ranks the columns once, and that goes when Dask drops the table."""

    def __init__(self, training: Dataset, settings: Settings, bootstrap: Bootstrap | None) -> None:
        self.training, self.settings, self.bootstrap = training, settings, bootstrap
        self._trainer: Trainer | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Whole, (self.training, self.settings, self.bootstrap)

    def __sizeof__(self) -> int:
        return self.training.matrix.nbytes

    def trainer(self) -> Trainer:
        with _RANKING:
            if self._trainer is None:
                matrix = np.require(self.training.matrix, requirements=["C", "A"])
                self._trainer = Trainer(replace(self.training, matrix=matrix), self.settings, 1)
            return self._trainer


def _join(shared: tuple[Schema, Task, Settings, Any, bool, Any], *parts: Part) -> _Whole:
    schema, task, settings, class_weight, bootstraps, max_samples = shared
    matrix = np.concatenate([part.matrix for part in parts])
    targets = np.concatenate([part.targets for part in parts])
    weights = None if parts[0].weights is None else np.concatenate([part[2] for part in parts])
    training = with_class_weight(Dataset(schema, matrix, task, targets[:, None], weights, None, weights), class_weight)
    return _Whole(training, settings, plan_bootstrap(training, max_samples) if bootstraps else None)


def _grow(whole: _Whole, seeds: list[int]) -> list[Any]:
    weigh_rows = weigher(whole.training, whole.bootstrap, False)
    trees = [whole.trainer().grow(partial(weigh_rows, seed), seed) for seed in seeds]
    return [(tree.arrays, tree.n_values) for tree in trees]


def join_whole(
    table: ClusterTable, settings: Settings, class_weight: Any, bootstraps: bool, max_samples: Any
) -> Future:
    shared = table.cluster.broadcast((table.schema, table.task, settings, class_weight, bootstraps, max_samples))
    return table.cluster.submit(_join, shared, *table.encode(None, None))


def effect_of_whole(whole: _Whole) -> float:
    return design_effect(whole.training)


def grow_on_whole(table: ClusterTable, whole: Future, settings: Settings, seeds: list[int]) -> list[Tree]:
    cluster = table.cluster
    step = math.ceil(len(seeds) / (_TASKS_A_THREAD * len(cluster.threads)))
    # Left to itself, Dask would keep every task beside the table.
    indices = [
        {"workers": [worker], "allow_other_workers": True} if len(seeds) > 1 else {} for worker in cluster.threads
    ]
    tasks = [
        cluster.submit(_grow, whole, seeds[start : start + step], **index)
        for start, index in zip(range(0, len(seeds), step), cycle(indices), strict=False)
    ]
    return [
        Tree(arrays, table.schema, table.task, settings.criterion, n_values, False)
        for trees in cluster.gather(tasks)
        for arrays, n_values in trees
    ]
