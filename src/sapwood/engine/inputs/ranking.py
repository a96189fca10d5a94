"""Rank a table's columns once, for any number of trees and targets."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.matrix import Matrix
from sapwood.data.schema import Holds, Kind, Schema
from sapwood.engine.compiler.loader import load_engine
from sapwood.engine.inputs.column_lists import list_columns
from sapwood.engine.inputs.dense_ranks import list_distinct, rank_dense
from sapwood.engine.inputs.matrix import matrix_struct
from sapwood.engine.inputs.ranks import RankStruct, RunAll
from sapwood.engine.inputs.sparse_ranks import rank_sparse
from sapwood.runtime.threads import count_threads, map_in_order

_BRIEF = 2**17  # values: fewer are ranked in about a millisecond, which threads would not shorten


@dataclass(frozen=True, eq=False)
class Ranks:
    """This record holds an encoded table and the rank of every value. Any number of threads may share it.

    `rank_table` makes one.
    """

    matrix: Matrix
    schema: Schema
    struct: RankStruct
    n_levels: NDArray[np.int32]  # of each nominal or boolean column, and 0 for the others
    run_all: RunAll
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def n_values(self) -> NDArray[np.int32]:
        """Count each column's distinct values."""
        return self.struct.columns["n_values"].copy()

    @cached_property
    def struct_with_values(self) -> RankStruct:
        """Return the ranks with the value that each stands for, which only random cuts need."""
        if isinstance(self.matrix, np.ndarray):
            list_distinct(self.struct, self.matrix, self.run_all)
        return self.struct

    @property
    def shares_of_others(self) -> NDArray[np.float64]:
        """Return, for a dense table, each column's share of values other than its commonest."""
        return 1 - self.struct.columns["n_commonest"] / len(self.matrix)

    def add_lists(self) -> None:
        """Make the ranks' lists of those values, unless they have them."""
        with self._lock:  # another thread's tree may be reading them already
            if "by_column" not in vars(self.struct):
                list_columns(self.struct, self.run_all)

    def measure_spans(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the range of each column of plain numbers among the rows with a weight, and 0 for other columns."""
        is_number = [each.kind is Kind.CONTINUOUS and each.holds is Holds.NUMBERS for each in self.schema.columns]
        rows = self.matrix if weights.all() else self.matrix[weights > 0]
        with np.errstate(over="ignore", invalid="ignore"):
            return np.where(is_number, np.fmax.reduce(rows).astype(np.float64) - np.fmin.reduce(rows), 0)


def _run_all(task: Callable[[Any], object], inputs: Sequence[Any], n_threads: int) -> None:
    """Do a task on each input, on so many threads, or with 0 in this one."""
    list(map_in_order(task, inputs, n_threads))


def runner(matrix: Matrix, n_jobs: int | None) -> RunAll:
    """Return what runs the tasks of ranking a table: on threads, if it is large."""
    return partial(_run_all, n_threads=count_threads(n_jobs) if matrix.size > _BRIEF else 0)


def rank_table(matrix: Matrix, schema: Schema, n_jobs: int | None) -> Ranks:
    """Rank every column of an encoded table, on threads if it is large."""
    load_engine()
    run_all, values = runner(matrix, n_jobs), matrix_struct(matrix)
    struct = rank_sparse(values) if values.is_sparse else rank_dense(values, schema.is_nominal, run_all)
    return Ranks(matrix, schema, struct, schema.n_levels, run_all)
