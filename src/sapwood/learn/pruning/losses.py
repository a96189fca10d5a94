"""What each node of a tree loses on held-out rows."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sapwood.data.matrix import Matrix
from sapwood.engine import ENTROPY, ERROR, GINI, SQUARED_ERROR, TIE, SortedShares, sum_losses
from sapwood.model.decision import LIKELIEST, Decision
from sapwood.model.ensemble import Ensemble
from sapwood.model.statistics import Statistics

_RARE, _STRAY = 0.7, 0.02  # of an even share of the weight. A stray class beside two others is beyond finding


@dataclass(frozen=True)
class Loss:
    """`criterion` is `ERROR`, `GINI` for the Brier score, or `SQUARED_ERROR` with targets divided by `unit`.

    Under a `decision` with a rule, each error counts for its cost.
    """

    criterion: int
    unit: float = 1.0
    decision: Decision = LIKELIEST

    @property
    def for_sequence(self) -> Loss:
        """What orders the weakest links. By Gini, a few rows of a rare class would outlast a split of thousands."""
        return Loss(ENTROPY) if self.criterion == GINI else self

    def gains(self, statistics: Statistics) -> NDArray[np.float64]:
        """How much each split lowers the training loss."""
        if not self.decision.has_rule:
            return statistics.gains(self.criterion, self.unit)
        losses = self._of_nodes(statistics)
        gains = losses - statistics.sum_children(losses)
        return np.where(statistics.is_leaf | (gains <= TIE * losses), 0, gains)

    def _of_nodes(self, statistics: Statistics) -> NDArray[np.float64]:
        """Return each node's part of the training loss, were it a leaf."""
        if self.decision.has_rule:
            return self.decision.expected_regrets(statistics.values) * statistics.shares
        return statistics.impurities(self.criterion) * statistics.shares

    def in_training(self, statistics: Statistics) -> float:
        """That of the whole tree."""
        if self.criterion == SQUARED_ERROR:
            within = float(np.maximum(statistics.tree.arrays.leaf_losses, 0).sum() / statistics.weights[0])
            return within / self.unit / self.unit
        return float(self._of_nodes(statistics)[statistics.leaves].sum())

    def as_given(self, losses: Any) -> Any:
        """In the targets' own units."""
        with np.errstate(over="ignore"):
            return np.multiply(losses, self.unit) * self.unit


class Validation(Protocol):
    """What pruning needs of held-out rows, wherever they lie."""

    @property
    def moments(self) -> tuple[float, float]: ...

    def sum_by_node(self, statistics: Statistics, loss: Loss, n_jobs: int | None) -> NDArray[np.float64]: ...


@dataclass(frozen=True)
class HeldOut:
    """Rows that a tree did not grow on. A class that it does not know has the slot −1."""

    matrix: Matrix
    targets: NDArray[Any]
    weights: NDArray[np.float64]
    batches: NDArray[np.int64] | None = None  # a number from 0 for each row, to sum the losses of each batch too

    @property
    def moments(self) -> tuple[float, float]:
        return moments_of(self.weights)

    def sum_by_node(self, statistics: Statistics, loss: Loss, n_jobs: int | None) -> NDArray[np.float64]:
        """Nodes × (Σ w·loss, Σ w²·loss, Σ w²·loss², each batch's Σ w·loss) of the rows that reach each, as a leaf."""
        answers: dict[str, Any]
        if loss.criterion == SQUARED_ERROR:
            truth, answers = self.targets / loss.unit, {"means": statistics.values / loss.unit}
        elif loss.decision.has_rule:
            truth, answers = self.targets, {"choices": loss.decision.choose(statistics.values)}
            answers["costs"] = loss.decision.regrets.T.copy()
        elif loss.criterion == ERROR:
            truth, answers = self.targets, {"choices": statistics.classes.choices}
        else:
            truth, answers = self.targets, {"shares": _shares_of(statistics), "squares": statistics.classes.squares}
        leaves = Ensemble([statistics.tree]).stored_leaves(self.matrix, n_jobs)
        return sum_losses(statistics.parents, leaves, truth, self.weights, self.batches, **answers)


def _shares_of(statistics: Statistics) -> NDArray[np.float64] | SortedShares:
    """Return nodes × slots of class shares; or where those would be too many, what they can be looked up in."""
    if not statistics.tree.task.is_wide:
        return statistics.values
    cells, n_nodes = statistics.cells, len(statistics.parents)
    keys = cells.slots * n_nodes + statistics.tree.preorder[cells.owners]
    order = np.argsort(keys)
    like = np.where(
        statistics.weights > 0, np.arange(n_nodes), statistics.parents
    )  # an empty leaf answers as its parent
    running = np.append(0, np.cumsum(cells.weights[order]))
    return SortedShares(keys[order], running, statistics.spans[like], statistics.weights[like])


def moments_of(weights: NDArray[np.float64]) -> tuple[float, float]:
    """Σ w and Σ w²."""
    return float(weights.sum()), float(weights @ weights)


def mean_and_error(sums: NDArray[np.float64], moments: tuple[float, float]) -> tuple[Any, Any]:
    """The mean loss and its standard error, for each row of sums over held-out rows with these moments of weight."""
    mean = sums[..., 0] / moments[0]
    squares = sums[..., 2] - 2 * mean * sums[..., 1] + mean * mean * moments[1]
    return mean, np.sqrt(np.maximum(squares, 0)) / moments[0]


def has_rare_class(weights: NDArray[Any]) -> bool:
    ranked = np.sort(weights[weights > 0])[::-1]
    counted = ranked[: max(np.count_nonzero(ranked >= _STRAY * ranked.mean()), 2)]
    return bool(counted[-1] < _RARE * counted.mean())
