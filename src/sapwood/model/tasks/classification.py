"""Classification gives each class a slot. A target is its class's slot, and a mean is a probability."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sapwood.data.targets import encode_classes, output_names
from sapwood.engine import ERROR, GINI, Targets
from sapwood.model.decision import Decision
from sapwood.model.tasks.base import Numbers, Task
from sapwood.runtime.numerics import safe_scale

_FEW_CLASSES = 32
_SHARES_AT_ONCE = 2**21


class Classification(Task):
    """Each output is one of its `classes`. The target of a class that the model does not know is −1."""

    classes: list[NDArray[Any]]

    name, loss_name, baseline_name = "classification", "error rate", "commonest class"
    loss_criterion, squares_criterion = ERROR, GINI
    out_of_bag_attribute = "oob_decision_function_"

    @classmethod
    def learn(cls, y: Any, n_rows: int) -> tuple[Self, NDArray[Any]]:
        classes, codes = encode_classes(y, n_rows)
        task = cls(len(classes), classes, output_names(y) if len(classes) > 1 else None)
        return task, codes + task.starts.astype(np.int32)

    def encode(self, y: Any, n_rows: int) -> NDArray[Any]:
        found, codes = encode_classes(y, n_rows)
        targets = np.empty(codes.shape, codes.dtype)
        for output, column in enumerate(self._order_in(y, codes.shape[1])):
            given, known = found[column], self.classes[output]
            if isinstance(given[0], str) != isinstance(known[0], str):
                raise ValueError(
                    f"y has labels such as {given.tolist()[0]!r}, but the model's are such as {known.tolist()[0]!r}, "
                    "and only text can equal text. Convert y to the type of classes_."
                )
            indices = known.searchsorted(given).clip(max=len(known) - 1)
            targets[:, output] = np.where(known[indices] == given, indices + self.starts[output], -1)[codes[:, column]]
        return targets

    def decode(self, targets: NDArray[Any]) -> NDArray[Any]:
        return self.labels(np.maximum(targets - self.starts, 0).T)

    def for_engine(self, targets: NDArray[Any]) -> Targets:
        return Targets.of_classes(targets, self.of_slots)

    def unit(self, targets: NDArray[Any]) -> float:
        return 1.0

    def as_means(self, targets: NDArray[Any]) -> Numbers:
        means = np.zeros((len(targets), len(self.of_slots)))
        np.put_along_axis(means, targets, 1, axis=1)
        return means

    def answers(self, means: Numbers) -> NDArray[Any]:
        """Return each row's likeliest class. The first wins a tie."""
        return self.labels(shares.argmax(axis=1) for shares in self.split(means))

    def labels(self, codes: Iterable[NDArray[Any]]) -> NDArray[Any]:
        """Return the classes with these codes, which are given output by output."""
        labels = [classes[column] for classes, column in zip(self.classes, codes, strict=True)]
        if self.count == 1:
            return labels[0]
        return np.stack(labels, axis=1, dtype=None if len({column.dtype.kind for column in labels}) == 1 else object)

    def by_output(self, by_slot: Numbers) -> Any:
        return by_slot if self.count == 1 else np.split(by_slot, self.starts[1:], axis=-1)

    def out_of_bag_answers(self, means: Numbers) -> Numbers:
        return means if self.count == 1 else self.stack(means).transpose(0, 2, 1)

    def row_losses(self, targets: NDArray[Any], means: Numbers, unit: float) -> NDArray[Any]:
        """Tell of each row whether some output is wrong."""
        codes = np.column_stack([shares.argmax(axis=1) for shares in self.split(means)])
        return (codes + self.starts != targets).any(axis=1)

    def score_sums(self, targets: NDArray[Any], answers: NDArray[Any], weights: Numbers) -> Any:
        """Return the unit of weight, and in it the weight of the right rows and of all."""
        is_right = (self.decode(targets) == answers).reshape(targets.shape) & (targets >= 0)
        weights = weights / (scale := safe_scale(weights))
        return scale, (weights * is_right.all(axis=1)).sum(), weights.sum()

    def score(self, parts: Sequence[Any]) -> float:
        """Return the accuracy: the share of the rows with every output right."""
        scales, right, weights = np.transpose(parts)
        scales = scales / scales.max()
        return float(scales @ right / (scales @ weights))

    def word_score(self, score: float) -> str:
        return f"accuracy {score:.1%}"

    def fitted_attributes(self) -> dict[str, Any]:
        classes, sizes = (self.classes[0], self.sizes[0]) if self.count == 1 else (self.classes, self.sizes)
        return super().fitted_attributes() | {"classes_": classes, "n_classes_": sizes}

    @cached_property
    def sizes(self) -> list[int]:
        return [len(classes) for classes in self.classes]

    @cached_property
    def is_wide(self) -> bool:
        return sum(self.sizes) > _FEW_CLASSES


class SparseMeans(NamedTuple):
    """These are rows × slots of class shares. Rows that share a leaf share a line of the table."""

    table: Any  # a sparse array of answers × slots
    indices: NDArray[np.int64]  # of each row's answer

    def split(self, task: Task) -> list[SparseMeans]:
        """Return one for each output."""
        return [SparseMeans(table, self.indices) for table in task.split(self.table)]

    def choices(self, decision: Decision) -> NDArray[np.int64]:
        """Return the code of each row's answer. SciPy's `argmax` would loop in Python."""
        table, starts = self.table, self.table.indptr[:-1]
        if decision.has_rule:
            step = _SHARES_AT_ONCE // table.shape[1]
            blocks = (table[start : start + step].toarray() for start in range(0, table.shape[0], step))
            return np.concatenate(list(map(decision.choose, blocks)))[self.indices]
        is_most = table.data == np.maximum.reduceat(table.data, starts).repeat(np.diff(table.indptr))
        codes = np.minimum.reduceat(np.where(is_most, table.indices, table.shape[1]), starts)
        return codes.astype(np.int64)[self.indices]
