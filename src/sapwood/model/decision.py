"""A decision turns a row's probabilities into its class. Predictions, pruning, words and exports all ask it."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.model.tasks.base import Numbers, Task

MOST_CLASSES = 1000  # of a model with costs or a threshold, which has a cost for each pair


class Asked(NamedTuple):
    """Each field is the classifiers' parameter of its name."""

    costs: Any = None
    decision_threshold: Any = None
    pos_label: Any = None


@dataclass(frozen=True, eq=False)
class Decision:
    """The answer is the class of most *merit*: its probability, less the `extras` that answering it risks.

    That is the class of least expected cost, and the first wins a tie. With a `threshold`, the class of interest is
    the answer from that probability up, and never below it. The costs of two classes become a threshold.
    """

    asked: Asked = Asked()  # noqa: RUF009
    n_classes: int = 0
    positive: int | None = None  # the code of the class of interest
    threshold: float | None = None
    costs: Numbers | None = None  # true × predicted classes

    @property
    def has_rule(self) -> bool:
        """Tell whether the answer may be other than the likeliest class."""
        return self.threshold is not None or self.costs is not None

    @cached_property
    def extras(self) -> list[tuple[int, int, float]]:
        """List each true and predicted class whose cost is not the usual 0 or 1, with the difference."""
        if self.costs is None or self.n_classes <= 2:
            return []
        extras = self.costs - _usual_costs(self.n_classes)
        return [(true, predicted, float(extras[true, predicted])) for true, predicted in np.argwhere(extras).tolist()]

    def choose(self, shares: Numbers) -> NDArray[np.int64]:
        """Return the code of the answer for each row of one output's probabilities."""
        if not self.has_rule:
            return shares.argmax(axis=-1)
        merits = shares.copy()
        for true, predicted, extra in self.extras:  # exports keep this order, and so the same ties
            merits[..., predicted] -= shares[..., true] * extra
        if self.threshold is not None:
            merits[..., self.positive] = np.where(shares[..., self.positive] >= self.threshold, np.inf, -np.inf)
        return merits.argmax(axis=-1)

    @cached_property
    def regrets(self) -> Numbers:
        """Return true × predicted: what an answer costs above the right one. A lone threshold implies its costs."""
        if self.costs is not None:
            return self.costs - self.costs.diagonal()[:, None]
        regrets = _usual_costs(self.n_classes)
        if self.threshold is not None:
            regrets[self.positive] *= 2 * (1 - self.threshold)
            regrets[:, self.positive] *= 2 * self.threshold
        return regrets

    def expected_regrets(self, shares: Numbers) -> Numbers:
        """Return the mean regret of the answer for each row of probabilities, were they true."""
        return np.einsum("ij,ij->i", shares, self.regrets.T[self.choose(shares)])


LIKELIEST = Decision()


def _usual_costs(n_classes: int) -> Numbers:
    return 1 - np.eye(n_classes)


def code_of(label: Any, classes: NDArray[Any], parameter: str) -> int:
    """Return a label's place among the classes. An error names the `parameter` that gave it."""
    labels = classes.tolist()
    for code, own in enumerate(zip(labels, classes, strict=True)):
        if np.ndim(label) == 0 and any((label == each) is True or (label == each) is np.True_ for each in own):
            return code
    raise ValueError(
        f"{parameter} names {label!r}, which is not one of the model's classes. Choose from {labels[:10]}."
    )


def read_costs(costs: Mapping[Any, Any], classes: NDArray[Any]) -> Numbers:
    """Return true × predicted classes of costs, from the parameter."""
    table = _usual_costs(len(classes))
    for pair, cost in costs.items():
        if not (isinstance(pair, tuple) and len(pair) == 2 and isinstance(cost, Real) and abs(float(cost)) < 1e100):
            raise ValueError(
                f"costs has {pair!r}: {cost!r}. Give a finite number for each (true class, predicted class), as in "
                f"{{{tuple(classes[[0, -1]].tolist())!r}: 5}}."
            )
        table[code_of(pair[0], classes, "costs"), code_of(pair[1], classes, "costs")] = cost
    regrets = table - table.diagonal()[:, None]
    if len(cheap := np.argwhere(regrets < 0)):
        pair = tuple(classes[cheap[0]].tolist())
        raise ValueError(f"costs makes the error {pair!r} cheaper than the right answer. Raise its cost.")
    if len(classes) > 1 and not regrets.any():
        raise ValueError("costs makes no error dearer than the right answer. Raise the cost of one.")
    return table


def decide(asked: Asked, task: Task, rarer: Callable[[], int]) -> Decision:
    """Check the parameters against the classes. Of two, the class of interest is by default the `rarer`."""
    if not (given := [name for name, value in asked._asdict().items() if value is not None]):
        return LIKELIEST
    if task.classes is None or task.count > 1:
        raise ValueError(f"{given[0]} is for one output of classes. Leave it out, or fit a classifier for each output.")
    (classes,), threshold = task.classes, asked.decision_threshold
    if len(classes) > MOST_CLASSES and given != ["pos_label"]:
        raise ValueError(f"{given[0]} takes up to {MOST_CLASSES:,} classes, and y has {len(classes):,}. Pool some.")
    positive = rarer() if len(classes) == 2 else None
    if asked.pos_label is not None:
        positive = code_of(asked.pos_label, classes, "pos_label")
    elif threshold is not None and positive is None:
        raise ValueError("Unless there are two classes, decision_threshold needs pos_label. Name the class to flag.")
    costs = None if asked.costs is None else read_costs(asked.costs, classes)
    if threshold is None and costs is not None and positive is not None and len(classes) == 2:
        false_alarm, miss = (costs[true, 1 - true] - costs[true, true] for true in (1 - positive, positive))
        threshold = false_alarm / (false_alarm + miss)
    kept = asked._replace(costs=copy(asked.costs))  # so that a later change to the dict is seen
    return Decision(kept, len(classes), positive, None if threshold is None else float(threshold), costs)


def answers_of(task: Task, decision: Decision, means: Numbers) -> NDArray[Any]:
    """Return the answer for each row of means."""
    return task.classes[0][decision.choose(means)] if task.classes and decision.has_rule else task.answers(means)
