"""Use a fitted model on Dask's partitions, each where it lies.

A table is answered by a table with its index. Dask may join or reorder a table's partitions for each computation, so
an array could not safely be put back beside it.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import dask.array as da
import distributed
import numpy as np
from numpy.typing import NDArray

from sapwood.data.encode import encode
from sapwood.data.matrix import Matrix
from sapwood.learn.dask.cluster import name_partition, open_cluster
from sapwood.learn.dask.partitions import Data, check_rows_and_columns, count_rows, with_whole_rows, work_on_partitions
from sapwood.model.decision import Decision, answers_of
from sapwood.model.fitted import FittedModel
from sapwood.model.tasks.base import Task


def encode_on_worker(X: Any, model: FittedModel) -> Matrix:
    """A worker's warnings would end in its log, so they are sent to the client."""
    try:
        distributed.get_worker()
    except ValueError:
        return model.ensemble.encode(X)
    return encode(X, model.schema, model.tested, distributed.warn)


def _block_mean(X: Any, model: FittedModel, block_id: tuple[int, ...] = (0,)) -> NDArray[np.float64]:
    if not count_rows(X):
        return np.empty((0, len(model.task.of_slots)))
    try:
        return model.mean(encode_on_worker(X, model))
    except (ValueError, TypeError) as error:
        raise name_partition(block_id[0], error) from error


def _table_mean(X: Any, model: FittedModel, partition_info: Any = None) -> Any:
    import pandas as pd

    task, index = model.task, partition_info["number"] if partition_info else 0
    names = task.classes[0] if task.classes and task.count == 1 else None
    return pd.DataFrame(_block_mean(X, model, (index,)), X.index, names)


def _table_answers(means: Any, task: Task, decision: Decision) -> Any:
    import pandas as pd

    dtype = pd.Series(task.classes[0]).dtype if task.classes else None  # an empty partition would not tell
    return pd.Series(answers_of(task, decision, means.to_numpy()), means.index, dtype, "prediction")


def lazy_mean(model: FittedModel, X: Any) -> Any:
    """Rows × slots in the partitions of X: a table for a table, unless there are several outputs."""
    check_rows_and_columns(X)
    shared, n_slots = dask.delayed(replace(model, n_jobs=1), traverse=False), len(model.task.of_slots)
    if isinstance(X, da.Array):
        shape = {"chunks": (X.chunks[0], (n_slots,)), "meta": np.empty((0, n_slots))}
        return da.map_blocks(_block_mean, with_whole_rows(X), shared, **shape)
    like = _table_mean(dask.dataframe.utils.make_meta(X), model)
    means = X.map_partitions(_table_mean, shared, meta=like, enforce_metadata=False)
    return means if model.task.count == 1 else means.to_dask_array()


def lazy_answers(model: FittedModel, means: Any) -> Any:
    task, decision = model.task, model.decision
    if not isinstance(means, da.Array):
        like = _table_answers(dask.dataframe.utils.make_meta(means), task, decision)
        return means.map_partitions(_table_answers, task, decision, meta=like, enforce_metadata=False)
    like = task.answers(np.empty((0, means.shape[1])))
    shape = {"drop_axis": 1} if like.ndim == 1 else {"chunks": (means.chunks[0], like.shape[1:])}
    return means.map_blocks(partial(answers_of, task, decision), meta=like, **shape)


def measure_partitions(measure: Callable[..., Any], data: Data) -> list[Any]:
    """`measure(X, y, sample_weight)` of each partition that has rows, unless it is None."""
    with open_cluster("Scoring on the cluster") as cluster:
        found = [each for _, each in work_on_partitions(cluster, data, measure).values()]
    if not found:
        raise ValueError("X has no rows with a weight in any partition. Pass at least one.")
    return found
