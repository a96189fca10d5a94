"""Encode every partition on its worker, in one schema for all."""

from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.data.encode import learn_schema
from sapwood.data.matrix import SparseRows
from sapwood.data.schema import Schema
from sapwood.data.targets import encode_classes, encode_numbers, read_weights
from sapwood.engine.binned import MOST_SHIFT, N_EDGES, bin_rows
from sapwood.learn.dask.cluster import Cluster, Future
from sapwood.learn.dask.partitions import Data, count_rows, work_on_partitions
from sapwood.learn.dask.uniting import check_levels, unite_classes, unite_schemas
from sapwood.learn.dataset import Dataset, Reading
from sapwood.learn.design_effect import design_effect
from sapwood.learn.fingerprint import Sketch, sketch
from sapwood.model.tasks.base import Task
from sapwood.model.tasks.classification import Classification
from sapwood.model.tasks.regression import Regression

ONE_OUTPUT = "Several outputs are not supported on a cluster. Fit a model for each column of y."
_SAMPLED_VALUES, _SAMPLED_ROWS, _FEWEST_SAMPLED = 2**22, 2**16, 16


class Summary(NamedTuple):
    """What the client learns of a partition."""

    schema: Schema
    classes: NDArray[Any] | None
    n_rows: int
    counts: NDArray[Any]  # of rows with a weight, for each class or for all
    weights: NDArray[Any]  # likewise
    mean: float
    extremes: tuple[float, float]  # the largest target and weight, by size
    sample: NDArray[Any]
    sketch: Sketch


class Part(NamedTuple):
    """A partition's encoded rows."""

    matrix: NDArray[Any]
    targets: NDArray[Any]
    weights: NDArray[np.float64] | None
    first_row: int = 0
    bins: NDArray[np.int16] = np.empty(0, np.int16)
    kept: NDArray[np.int64] | None = None  # if it holds only some rows of its partition: which


def _read(reading: Reading, n_parts: int, X: Any, y: Any, sample_weight: Any) -> tuple[Part, Summary]:
    n_rows = count_rows(X)
    targets: NDArray[Any]
    classes, targets = encode_classes(y, n_rows) if reading.task is Classification else ([], encode_numbers(y, n_rows))
    if targets.shape[1] > 1:
        raise ValueError(ONE_OUTPUT)
    weights, targets = read_weights(sample_weight, n_rows), targets[:, 0]
    own = np.ones(n_rows) if weights is None else weights
    slots: Any = targets if classes else np.zeros(n_rows, np.int8)
    weighted = reading.class_weight if isinstance(reading.class_weight, dict) else {}
    is_ignored = [weighted.get(label) == 0 for label in classes[0].tolist()] if classes else [False]
    is_used = (own > 0) & ~np.array(is_ignored)[slots]
    schema, matrix = learn_schema(
        X, reading.categorical_features, rows=None if is_used.all() else np.flatnonzero(is_used)
    )
    if isinstance(matrix, SparseRows):
        raise ValueError("Large sparse blocks are not supported on a cluster. Make them dense, or fit locally.")
    for column in schema.columns:
        check_levels(column)
    n_sampled = max(min(_SAMPLED_VALUES // matrix.shape[1], _SAMPLED_ROWS) // n_parts, _FEWEST_SAMPLED)
    task = _task_with(classes)
    summary = Summary(
        schema,
        classes[0] if classes else None,
        n_rows,
        np.bincount(slots, is_used),
        np.bincount(slots, own),
        0.0 if classes else float((targets / n_rows).sum()),
        (float(np.abs(targets).max()), float(own.max())),
        matrix[np.random.default_rng(0).choice(n_rows, min(n_sampled, n_rows), replace=False)],
        sketch(Dataset(schema, matrix, task, targets[:, None], own * is_used, None, weights)),
    )
    return Part(np.ascontiguousarray(matrix), targets, weights), summary


def _task_with(classes: list[NDArray[Any]]) -> Task:
    return Classification(1, classes) if classes else Regression(1)


def _effect_of_part(read: tuple[Part, Summary]) -> float:
    (matrix, targets, weights, *_), summary = read
    task = _task_with([] if summary.classes is None else [summary.classes])
    rows = Dataset(summary.schema, matrix, task, targets[:, None], weights, None, weights)
    return design_effect(rows) if rows.n_weighted_rows else 1.0


def _recode(read: tuple[Part, Summary], shared: tuple[Schema, Task, Any, Any], first_row: int) -> Part:
    part, summary = read
    schema, task, factors, edges = shared
    matrix, targets, weights = np.require(part.matrix, requirements=["C", "A"]), part.targets, part.weights
    for index, (own, column) in enumerate(zip(summary.schema.columns, schema.columns, strict=True)):
        if own.levels != column.levels:
            matrix = matrix.copy() if np.shares_memory(matrix, part.matrix) else matrix
            codes = np.array([*(column.codes[level] for level in own.levels), np.nan])
            known = np.fmin(matrix[:, index], len(own.levels)) if own.levels else np.zeros(len(matrix))
            matrix[:, index] = codes[known.astype(np.intp)]
    if task.classes and summary.classes is not None:
        targets = task.classes[0].searchsorted(summary.classes).astype(np.int32)[targets]
    if factors is not None:
        weights = factors[targets] * (1 if weights is None else weights)
    if edges is None:
        return Part(matrix, targets, weights)
    return Part(matrix, targets, weights, first_row, bin_rows(matrix, edges))


def _find_edges(distinct: NDArray[np.float64], up_to: NDArray[np.float64]) -> NDArray[np.float64]:
    """From a sample's distinct values, and the rows at or below each. Wide bins come first, and are then divided."""
    n_wide, n_parts = (N_EDGES >> MOST_SHIFT) - 1, 1 << MOST_SHIFT
    chosen = distinct[up_to.searchsorted(np.linspace(0, up_to[-1], n_wide + 2)[1:-1])]
    chosen = chosen if 2 * len(distinct) > n_wide else distinct.repeat(2)
    # A value that fills more than a wide bin gets one of its own, which then needs no search.
    wide = np.append(np.union1d(chosen, np.nextafter(chosen[1:][chosen[1:] == chosen[:-1]], -np.inf)), np.inf)
    stops = np.append(0, up_to)[distinct.searchsorted(wide, side="right")]
    aims = np.linspace(np.append(0, stops[:-1]), stops, n_parts + 1)[1:].T
    parts = distinct[up_to.searchsorted(aims).clip(max=len(distinct) - 1)]
    parts[:, -1] = wide
    return parts.clip(np.append(-np.inf, wide[:-1])[:, None], wide[:, None]).ravel()


@dataclass
class ClusterTable:
    """A table on the cluster, each partition still in its own encoding."""

    cluster: Cluster
    schema: Schema
    task: Task
    summaries: list[Summary]  # of the partitions that have rows
    reads: list[Future]

    @property
    def n_rows(self) -> int:
        return sum(each.n_rows for each in self.summaries)

    @property
    def row_bytes(self) -> int:
        return max(each.sample[0].nbytes for each in self.summaries)

    def by_class(self, name: str) -> NDArray[np.float64]:
        """The sums of the summaries' `counts` or `weights`."""
        totals = np.zeros(self.task.sizes[0])
        for each in self.summaries:
            slots = [0] if each.classes is None else np.searchsorted((self.task.classes or [])[0], each.classes)
            totals[slots] += getattr(each, name)
        return totals

    def quantiles(self) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        """Columns × edges that part the rows about evenly, and about how many values each column has."""
        sample = np.concatenate([each.sample for each in self.summaries], dtype=np.float64)
        shares = np.concatenate([np.full(len(each.sample), each.n_rows / len(each.sample)) for each in self.summaries])
        edges, n_values = np.full((sample.shape[1], N_EDGES), np.inf), np.zeros(sample.shape[1], np.int32)
        for index, (column, values) in enumerate(zip(self.schema.columns, sample.T, strict=True)):
            distinct, codes = np.unique(values[values == values], return_inverse=True)
            seems_whole = 2 * len(distinct) <= len(codes)
            n_values[index] = len(column.levels) or (len(distinct) if seems_whole else min(self.n_rows, 2**31 - 1))
            if len(distinct):
                own = _find_edges(distinct, np.bincount(codes, shares[values == values]).cumsum())
                edges[index, : len(own)] = own
        return edges, n_values

    def design_effect(self) -> float:
        """The partitions' mean, which misses only copies and subjects that lie in several of them."""
        effects = self.cluster.gather([self.cluster.submit(_effect_of_part, read) for read in self.reads])
        return float(np.average(effects, weights=[each.n_rows for each in self.summaries]))

    def encode(self, factors: NDArray[np.float64] | None, edges: NDArray[np.float64] | None) -> list[Future]:
        """The parts, with these class weights and bins. The cluster drops the first encoding as it goes."""
        shared = self.cluster.broadcast((self.schema, self.task, factors, edges))
        reads, self.reads = self.reads, []
        starts = np.cumsum([0, *(each.n_rows for each in self.summaries)]).tolist()
        return [self.cluster.submit(_recode, read, shared, start) for read, start in zip(reads, starts, strict=False)]


def read_cluster_table(cluster: Cluster, data: Data, reading: Reading) -> ClusterTable:
    found = work_on_partitions(cluster, data, partial(_read, reading, data[0].npartitions), itemgetter(1))
    if not found:
        raise ValueError("X has no rows in any partition. Pass at least one.")
    summaries = {index: summary for index, (_, summary) in found.items()}
    schema = unite_schemas({index: each.schema for index, each in summaries.items()})
    classes = {index: each.classes for index, each in summaries.items() if each.classes is not None}
    task = _task_with([unite_classes(classes)] if classes else [])
    return ClusterTable(cluster, schema, task, list(summaries.values()), [read for read, _ in found.values()])
