"""A task encodes targets, turns the trees' sums into answers, and gives their loss and score."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from sapwood.data.targets import output_names
from sapwood.engine import Targets

Numbers = NDArray[np.float64]
_MOST_MEANS = 2**23


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """A model predicts `count` outputs. A leaf holds a number for each *slot*, and each output has one slot or more.

    *Targets* are `y` as an array of rows × outputs. *Means* are rows × slots, averaged over the trees. *Answers* are
    what `predict` gives.
    """

    count: int
    classes: list[NDArray[Any]] | None = None  # each output's labels, if the answers are classes
    names: list[str] | None = None  # of several outputs that came as a table's columns
    rarer: int | None = None  # of two classes, the code of the one with less weight in training, if that is known

    name: ClassVar[str]
    loss_name: ClassVar[str]  # of `row_losses`
    baseline_name: ClassVar[str]  # of the one answer that a baseline gives every row
    loss_criterion: ClassVar[int]  # the impurity that equals `row_losses`
    squares_criterion: ClassVar[int]  # the impurity that equals the squared gap between `as_means` and the means
    out_of_bag_attribute: ClassVar[str]  # where a forest shows `out_of_bag_answers`

    @classmethod
    @abstractmethod
    def learn(cls, y: Any, n_rows: int) -> tuple[Self, NDArray[Any]]:
        """Return the task that a fit's `y` poses, and its targets."""

    @abstractmethod
    def encode(self, y: Any, n_rows: int) -> NDArray[Any]:
        """Return the targets of rows that come after the fit."""

    @abstractmethod
    def decode(self, targets: NDArray[Any]) -> NDArray[Any]:
        """Return the answers that would be exactly right."""

    @abstractmethod
    def for_engine(self, targets: NDArray[Any]) -> Targets:
        """Return the targets as trees grow on them."""

    @abstractmethod
    def unit(self, targets: NDArray[Any]) -> float:
        """Return what to divide means by, so that their squares stay in range."""

    @abstractmethod
    def as_means(self, targets: NDArray[Any]) -> Numbers:
        """Return the means that would be exactly right."""

    @abstractmethod
    def answers(self, means: Numbers) -> NDArray[Any]:
        """Return each row's answer."""

    @abstractmethod
    def by_output(self, by_slot: Numbers) -> Any:
        """Shape a last axis of slots as the means that users see are shaped."""

    def out_of_bag_answers(self, means: Numbers) -> Numbers:
        """Shape out-of-bag means as scikit-learn does."""
        return self.by_output(means)

    @abstractmethod
    def row_losses(self, targets: NDArray[Any], means: Numbers, unit: float) -> NDArray[Any]:
        """Return each row's loss, where the means are already divided by `unit`."""

    @abstractmethod
    def score_sums(self, targets: NDArray[Any], answers: NDArray[Any], weights: Numbers) -> Any:
        """Return what `score` needs to know of some rows, which may be one part of a table."""

    @abstractmethod
    def score(self, parts: Sequence[Any]) -> float:
        """Return the estimators' `score` of all the parts' rows together."""

    @abstractmethod
    def word_score(self, score: float) -> str:
        """Return a `score` with its name."""

    def fitted_attributes(self) -> dict[str, Any]:
        """Return the attributes by which an estimator shows its task."""
        return {"n_outputs_": self.count}

    @cached_property
    def sizes(self) -> list[int]:
        """Count each output's slots."""
        return [1] * self.count

    @cached_property
    def is_wide(self) -> bool:
        """Tell whether a figure for each slot, in every node or row, would outweigh the job."""
        return False

    def fits_in_full(self, n_rows: int) -> bool:
        """Tell whether rows × slots is small enough to work out unasked."""
        return not self.is_wide or n_rows * sum(self.sizes) <= _MOST_MEANS

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """Find each output's first slot."""
        return np.cumsum([0, *self.sizes[:-1]])

    @cached_property
    def of_slots(self) -> NDArray[np.int32]:
        """Find the output that each slot belongs to."""
        return np.repeat(np.arange(self.count, dtype=np.int32), self.sizes)

    def matches(self, other: Task) -> bool:
        """Tell whether the trees of both could be in one forest."""
        is_alike = type(self) is type(other) and self.sizes == other.sizes
        return is_alike and all(map(np.array_equal, self.classes or [], other.classes or [], strict=True))

    def split(self, means: Numbers) -> list[Numbers]:
        """Return rows × slots as one table for each output."""
        if self.count == 1:
            return [means]
        return [means[:, start : start + size] for start, size in zip(self.starts, self.sizes, strict=True)]

    def stack(self, means: Numbers) -> Numbers:
        """Return rows × slots as rows × outputs × classes, padded with zeros."""
        stacked = np.zeros((len(means), self.count, max(self.sizes)))
        stacked[:, self.of_slots, np.arange(means.shape[1]) - self.starts[self.of_slots]] = means
        return stacked

    def as_votes(self, means: Numbers) -> Numbers:
        """Put a 1 in each output's largest slot, and 0 in the others."""
        votes = [each.argmax(axis=1)[:, None] == np.arange(each.shape[1]) for each in self.split(means)]
        return np.hstack(votes).astype(np.float64)

    def _order_in(self, y: Any, n_columns: int) -> list[int]:
        """Find each output's column in `y`: by name, if it has the names of the fit."""
        if n_columns != self.count:
            raise ValueError(
                f"y has {n_columns} columns, but the model was fitted on {self.count}. Pass one for each output."
            )
        if self.names and (names := output_names(y)) and sorted(names) == sorted(self.names):
            return [names.index(name) for name in self.names]
        return list(range(self.count))
