"""Line up the partitions of X, y and the weights, and work on each."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np

from sapwood.data.source import Partitions, is_dask, open_table
from sapwood.learn.dask.cluster import Cluster, Future

Data = tuple[Any, Any, Any]  # X, y and sample_weight
_NAMES = "y", "sample_weight"


class UnevenError(ValueError):
    """A partition of X is not as long as that of y or the weights."""


def with_whole_rows(X: Any) -> Any:
    """An array whose blocks have every column, or the table."""
    return X.rechunk(dict.fromkeys(range(1, X.ndim), -1)) if isinstance(X, da.Array) and X.ndim > 1 else X


def check_rows_and_columns(X: Any) -> None:
    if not is_dask(X):
        raise TypeError("y or sample_weight is a Dask collection, but X is not. Pass them all in one form.")
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns, but has {X.ndim} dimensions. Reshape it.")


def count_rows(block: Any) -> int:
    return block.shape[0] if hasattr(block, "shape") else open_table(block, allow_1d=True).shape[0]


def _is_one_value(other: Any) -> bool:
    return other is None or np.isscalar(other)


def _is_table(other: Any) -> bool:
    return is_dask(other) and not isinstance(other, da.Array)


def _blocks(collection: Any) -> list[Any]:
    blocks = with_whole_rows(collection).to_delayed(optimize_graph=False)
    return list(blocks.ravel() if isinstance(collection, da.Array) else blocks)


def _in_one_order(data: Data) -> list[Any]:
    """Optimising a table can change the order of its rows, as after a merge, and each time in another way.

    So columns of one table stay as they are, which also reads its files once. Any other table takes the order that
    `compute` gives it, since that is the one that its companions were made for.
    """
    X, others = data[0], [each for each in data[1:] if not _is_one_value(each)]
    if all(_is_table(each) and each.npartitions == X.npartitions for each in (X, *others)):
        tasks = set(X.dask)
        if all(not tasks.isdisjoint(each.dask) for each in others):
            return list(data)
    return [each.optimize() if _is_table(each) else each for each in data]


def _known_lengths(collection: Any) -> tuple[int, ...] | None:
    is_known = isinstance(collection, da.Array) and not np.isnan(collection.chunks[0]).any()
    return collection.chunks[0] if is_known else None


def _find_starts(cluster: Cluster, collection: Any) -> list[int]:
    """The first row of each partition, and then the number of rows."""
    lengths = _known_lengths(collection) or cluster.gather(
        cluster.start([dask.delayed(count_rows)(block) for block in _blocks(collection)]), are_partitions=True
    )
    return np.cumsum([0, *lengths]).tolist()


def _slice(rows: Any, start: int, stop: int) -> Any:
    return getattr(rows, "iloc", rows)[start:stop]


def _join(slices: Sequence[Any]) -> Any:
    if len(slices) < 2:
        return slices[0] if slices else []
    if not hasattr(slices[0], "iloc"):
        return (np.ma if any(map(np.ma.isMaskedArray, slices)) else np).concatenate(slices)
    import pandas as pd

    return pd.concat(slices)


def _cut_at(cluster: Cluster, starts: list[int], other: Any, what: str) -> list[Any]:
    """The delayed rows of `other` from each start to the next."""
    own_starts = _find_starts(cluster, other) if is_dask(other) else [0, count_rows(other)]
    if own_starts[-1] != starts[-1]:
        raise ValueError(f"X has {starts[-1]:,} rows, but {what} has {own_starts[-1]:,}. Pass one value a row.")
    if not is_dask(other):
        return [dask.delayed(_slice(other, *rows), traverse=False) for rows in pairwise(starts)]
    blocks, joined = _blocks(other), []
    for start, stop in pairwise(starts):
        indices = range(np.searchsorted(own_starts, start, "right") - 1, np.searchsorted(own_starts, stop))
        slices = [
            dask.delayed(_slice)(blocks[at], max(start - own_starts[at], 0), stop - own_starts[at]) for at in indices
        ]
        joined.append(dask.delayed(_join)(slices))
    return joined


def _line_up(cluster: Cluster, data: Data, hopes: bool) -> list[Any]:
    """Each partition's X, y and weights. If it `hopes`, as many partitions are taken to be as long, unless known."""
    if isinstance(data[0], Partitions):
        return data[0].delayed
    check_rows_and_columns(data[0])
    X, *others = _in_one_order(data)
    blocks = _blocks(X)
    columns, starts = [blocks], list[int]()
    for other, what in zip(others, _NAMES, strict=True):
        own = _blocks(other) if is_dask(other) else []
        lengths = {_known_lengths(X), _known_lengths(other)} - {None}
        if _is_one_value(other):
            columns.append([other] * len(blocks))
        elif hopes and len(own) == len(blocks) and len(lengths) < 2:
            columns.append(own)
        else:
            starts = starts or _find_starts(cluster, X)
            columns.append(_cut_at(cluster, starts, other, what))
    return list(zip(*columns, strict=True))


def _work_on(work: Callable[..., Any], data: Data) -> Any:
    n_rows = count_rows(data[0])
    for other, what in zip(data[1:], _NAMES, strict=True):
        if not _is_one_value(other) and count_rows(other) != n_rows:
            raise UnevenError(f"X has {n_rows:,} rows there, but {what} has {count_rows(other):,}. Persist them first.")
    return work(*data) if n_rows else None


def _summarise(summary: Callable[[Any], Any], result: Any) -> Any:
    return None if result is None else summary(result)


def work_on_partitions(
    cluster: Cluster, data: Data, work: Callable[..., Any], summary: Callable[[Any], Any] = lambda result: result
) -> dict[int, tuple[Future, Any]]:
    """By the number of each partition with rows and a result: `work(X, y, sample_weight)`, and its fetched summary."""
    shared = dask.delayed(work, traverse=False)

    def attempt(hopes: bool) -> dict[int, tuple[Future, Any]]:
        results = cluster.start([dask.delayed(_work_on)(shared, each) for each in _line_up(cluster, data, hopes)])
        summaries = [cluster.submit(_summarise, summary, result, priority=10) for result in results]
        found = enumerate(cluster.gather(summaries, are_partitions=True))
        return {index: (results[index], each) for index, each in found if each is not None}

    try:
        return attempt(True)  # to count the rows first would cost a pass over the files
    except ValueError as error:
        if not isinstance(error.__cause__, UnevenError):
            raise
    cluster.cancel()
    return attempt(False)
