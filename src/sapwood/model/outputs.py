"""What a model predicts."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_FEW_CLASSES, _MOST_MEANS = 32, 2**23


@dataclass(frozen=True, eq=False)
class Outputs:
    """Each output of a regression has one slot; each output of a classification has a slot for each class."""

    count: int
    classes: list[NDArray[Any]] | None = None
    names: list[str] | None = None  # of several outputs that came as a table's columns

    @cached_property
    def sizes(self) -> list[int]:
        return [1] * self.count if self.classes is None else [len(classes) for classes in self.classes]

    @cached_property
    def is_wide(self) -> bool:
        """Whether the classes are so many that a figure for each, in every node or row, would outweigh the job."""
        return self.classes is not None and sum(self.sizes) > _FEW_CLASSES

    def fits_in_full(self, n_rows: int) -> bool:
        """Whether rows × slots is small enough to work out unasked."""
        return not self.is_wide or n_rows * sum(self.sizes) <= _MOST_MEANS

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return np.cumsum([0, *self.sizes[:-1]])

    @cached_property
    def of_slots(self) -> NDArray[np.int32]:
        """The output that each slot belongs to."""
        return np.repeat(np.arange(self.count, dtype=np.int32), self.sizes)

    def matches(self, other: "Outputs") -> bool:
        return self.sizes == other.sizes and all(map(np.array_equal, self.classes or [], other.classes or []))

    def split(self, table: NDArray[np.float64]) -> list[NDArray[np.float64]]:
        """Rows × slots as one table for each output."""
        if self.count == 1:
            return [table]
        return [table[:, start : start + size] for start, size in zip(self.starts, self.sizes, strict=True)]

    def stack(self, table: NDArray[np.float64]) -> NDArray[np.float64]:
        """Rows × slots as rows × outputs × classes, padded with zeros."""
        stacked = np.zeros((len(table), self.count, max(self.sizes)))
        stacked[:, self.of_slots, np.arange(table.shape[1]) - self.starts[self.of_slots]] = table
        return stacked

    def answers(self, table: NDArray[np.float64]) -> NDArray[Any]:
        """The predictions for rows × slots of means or shares. The first class wins a tie."""
        if self.classes is None:
            return table[:, 0] if self.count == 1 else table
        return self.labels(shares.argmax(axis=1) for shares in self.split(table))

    def as_votes(self, table: NDArray[np.float64]) -> NDArray[np.float64]:
        """Turn rows × slots of shares into a 1 for each output's likeliest class, and 0 for the others."""
        votes = [each.argmax(axis=1)[:, None] == np.arange(each.shape[1]) for each in self.split(table)]
        return np.hstack(votes).astype(np.float64)

    def labels(self, codes: Iterable[NDArray[Any]]) -> NDArray[Any]:
        """The classes with these codes, which are given output by output."""
        labels = [classes[column] for classes, column in zip(self.classes or [], codes, strict=True)]
        if self.count == 1:
            return labels[0]
        return np.stack(labels, axis=1, dtype=None if len({column.dtype.kind for column in labels}) == 1 else object)


class SparseMeans(NamedTuple):
    """Rows × slots of class shares. Rows that share a leaf share a line of the table."""

    table: Any  # a sparse array of answers × slots
    indices: NDArray[np.int64]  # of each row's answer

    def split(self, outputs: Outputs) -> list["SparseMeans"]:
        return [SparseMeans(table, self.indices) for table in outputs.split(self.table)]

    def likeliest(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Each row's first class of the largest share, and that share. SciPy's `argmax` loops in Python."""
        table, starts = self.table, self.table.indptr[:-1]
        most = np.maximum.reduceat(table.data, starts)
        is_most = table.data == most.repeat(np.diff(table.indptr))
        codes = np.minimum.reduceat(np.where(is_most, table.indices, table.shape[1]), starts)
        return codes.astype(np.int64)[self.indices], most[self.indices]
