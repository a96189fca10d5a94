"""Hash rows by their values, so that equal rows agree whatever their order, container or codes."""

import zlib
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.matrix import Matrix
from sapwood.data.scalars import plain_number
from sapwood.data.schema import Schema
from sapwood.engine import hash_matrix
from sapwood.model.tasks.base import Task

Hashes = NDArray[np.uint64]
_ODD = np.uint64(0x9E3779B97F4A7C15)


def _mixed(numbers: Hashes) -> Hashes:
    numbers = (numbers ^ numbers >> np.uint64(32)) * _ODD
    return (numbers ^ numbers >> np.uint64(29)) * _ODD


@lru_cache(maxsize=8)
def _factors(n_columns: int) -> Hashes:
    return _mixed(np.arange(1, n_columns + 1, dtype=np.uint64) * _ODD) | np.uint64(1)


def _hash_values(values: Any) -> Hashes:
    """Python's own hash of text differs in each process. A last hash stands for no value."""
    texts = (value if type(value) is str else str(plain_number(value)) for value in values)
    return np.array([*(zlib.crc32(text.encode(errors="replace")) + 2 for text in texts), 1], np.uint64)


def hash_rows(matrix: Matrix, schema: Schema, columns: NDArray[np.bool_] | None = None) -> Hashes:
    """A hash of each row's inputs, or of some `columns` of them."""
    factors, terms = _factors(matrix.shape[1]), []
    if not schema.numeric and any(column.is_categorical for column in schema.columns):
        terms = [_mixed(_hash_values(each.levels)) if each.is_categorical else factors[:0] for each in schema.columns]
    return hash_matrix(matrix, factors if columns is None else factors * columns, terms)


def hash_targets(targets: NDArray[Any], task: Task) -> Hashes:
    """A hash of each row's classes or numbers."""
    if task.classes is None:
        hashes = _mixed((targets + 0.0).view(np.uint64))
    else:
        hashes = _mixed(_hash_values([label for each in task.classes for label in each.tolist()])).take(targets)
    return hashes[:, 0] if task.count == 1 else hashes @ _factors(task.count)
