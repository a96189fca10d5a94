"""Grow trees on a Dask table, in whichever way its size allows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sapwood.learn.dask.cluster import log, open_cluster
from sapwood.learn.dask.levels import Levels, growth_bytes
from sapwood.learn.dask.passes import Plan
from sapwood.learn.dask.table import ClusterTable, read_cluster_table
from sapwood.learn.dask.whole import effect_of_whole, grow_on_whole, join_whole
from sapwood.learn.dataset import Dataset, Reading, check_total, read_prior, with_class_weight, with_prior, with_rarer
from sapwood.learn.fingerprint import fingerprint_of, join
from sapwood.learn.sampling import count_draws
from sapwood.learn.settings import Settings
from sapwood.model.building import Builder
from sapwood.model.provenance import Fingerprint
from sapwood.model.tree import Tree
from sapwood.runtime.numerics import safe_scale

_SHARE_FOR_WHOLE, _SHARE_FOR_TASKS = 0.4, 0.25  # of a worker's memory
_READING_SHARE = 0.15  # of the time, for the progress bar


class Request(NamedTuple):
    reading: Reading
    settle: Callable[[Dataset], tuple[Settings, list[int]]]  # the settings and seeds, given a table of the same shape
    bootstraps: bool
    max_samples: Any
    n_jobs: int | None
    tests_significance: bool


class Result(NamedTuple):
    trees: list[Tree]
    settings: Settings
    outline: Dataset  # has the table's shape and class weights, and none of its rows
    fingerprint: Fingerprint
    design_effect: float  # 1 unless the request tests significance


def _outline(table: ClusterTable, reading: Reading) -> Dataset:
    if not (counts := table.by_class("counts")).any():
        raise ValueError("Every row has a weight of zero. Give at least one a positive sample_weight and class_weight.")
    with np.errstate(over="ignore"):
        weights = table.by_class("weights")
    check_total(weights, "sample_weight")
    matrix = np.broadcast_to(table.summaries[0].sample[:1, :1], (int(counts.sum()), len(table.schema.columns)))
    classes = Dataset(table.schema, counts, table.task, np.arange(len(counts))[:, None], weights)
    prior = read_prior(reading, table.task)
    factors = with_class_weight(with_prior(classes, prior), reading.class_weight).class_factors
    task = with_rarer(table.task, weights if prior is None else prior)
    return Dataset(table.schema, matrix, task, classes.targets, None, factors, prior=prior)


def _grow_by_levels(
    table: ClusterTable, request: Request, outline: Dataset, settings: Settings, seeds: list[int]
) -> list[Tree]:
    extremes = np.max([each.extremes for each in table.summaries], axis=0)
    for name, largest in zip(("y", "sample_weight"), extremes, strict=True):
        if safe_scale(np.array([largest])) != 1:
            raise ValueError(f"{name} reaches {largest:.3g}, and a table this large needs 1e-30 to 1e30. Rescale it.")
    cluster, factors = table.cluster, outline.class_factors
    edges, n_values = table.quantiles()
    n_rows = len(outline.matrix)
    rate = count_draws(request.max_samples, n_rows, n_rows) / n_rows if request.bootstraps else None
    builder = Builder(True)
    builder.add_number_leaf(1, 1, 1, 0)
    like = Tree(builder.finish(), table.schema, table.task, settings.criterion, n_values, False)
    task_bytes = _SHARE_FOR_TASKS * cluster.worker_bytes / cluster.threads_a_worker
    centre = sum(each.mean * (each.n_rows / table.n_rows) for each in table.summaries)
    levels = Levels(cluster, table.encode(factors, edges), Plan(like, settings, rate, {}), table.row_bytes, task_bytes)
    return levels.grow(seeds, table.n_rows, centre)


def grow_on_cluster(data: tuple[Any, Any, Any], request: Request) -> Result:
    with open_cluster("Growing on the cluster", request.n_jobs) as cluster:
        cluster.shares = 0.0, _READING_SHARE
        table = read_cluster_table(cluster, data, request.reading)
        outline = _outline(table, request.reading)
        settings, seeds = request.settle(outline)
        n_more_workspaces = min(cluster.threads_a_worker, len(seeds)) - 1
        row_cost = growth_bytes(table.row_bytes) + n_more_workspaces * growth_bytes(0)
        is_small = table.n_rows * row_cost <= _SHARE_FOR_WHOLE * cluster.worker_bytes
        log.info("Read %d rows, which fit on %s worker", table.n_rows, "each" if is_small else "no")
        if is_small:
            cluster.shares = _READING_SHARE, 1.0
            class_weight = request.reading.class_weight
            if outline.prior is not None and table.task.classes and outline.class_factors is not None:
                class_weight = dict(zip(table.task.classes[0].tolist(), outline.class_factors, strict=True))
            whole = join_whole(table, settings, class_weight, request.bootstraps, request.max_samples)
            (effect,) = (
                cluster.gather([cluster.submit(effect_of_whole, whole)]) if request.tests_significance else [1.0]
            )
            trees = grow_on_whole(table, whole, settings, seeds)
        else:
            effect = table.design_effect() if request.tests_significance else 1.0
            trees = _grow_by_levels(table, request, outline, settings, seeds)
    trees = [
        replace(tree, task=outline.task, class_factors=outline.class_factors, seed=seed, prior=outline.prior)
        for tree, seed in zip(trees, seeds, strict=True)
    ]
    rows = join([each.sketch for each in table.summaries], len(outline.matrix))
    return Result(trees, settings, outline, fingerprint_of(rows), effect)
