"""A recipe is a single tree's parameters, typed, for the code that grows, prunes or retraces the tree."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.engine import ERROR, GINI
from sapwood.learn.dataset import Dataset
from sapwood.learn.pruning.losses import Loss, has_rare_class
from sapwood.learn.settings import Settings
from sapwood.learn.trainer import Trainer
from sapwood.model.decision import Asked, Decision, decide
from sapwood.model.estimator import Estimator
from sapwood.model.tasks.base import Task
from sapwood.model.tree import Tree


class Pruning(NamedTuple):
    """Each field is the parameter of its name. A default stands for a parameter that an estimator lacks."""

    pruning: str | None = None
    pruning_loss: str = "error"
    cv: Any = None
    se_rule: float = 0.0
    significance: float = 1.0
    adjust_p: bool = False
    confidence: float = 0.5
    subtree_raising: bool = False
    validation_fraction: float = 0.0
    early_stopping: bool = False
    n_iter_no_change: int = 1
    tol: float = 0.0
    random_state: Any = None
    n_jobs: int | None = None
    costs: Any = None
    decision_threshold: float | None = None
    pos_label: Any = None

    @classmethod
    def of(cls, estimator: Estimator) -> Pruning:
        """Take the fields from an estimator's parameters."""
        return cls._make(getattr(estimator, name, default) for name, default in cls._field_defaults.items())

    @property
    def needs_validation(self) -> bool:
        return self.early_stopping or self.pruning == "reduced_error"

    @property
    def adjusts_p(self) -> bool:
        return self.pruning == "chi2" and bool(self.adjust_p)

    def decision(self, task: Task, rarer: Callable[[], int]) -> Decision:
        """Return how the tree's nodes answer."""
        return decide(Asked(self.costs, self.decision_threshold, self.pos_label), task, rarer)

    def loss_of_classes(self, task: Task, class_weights: NDArray[np.float64], rarer: Callable[[], int]) -> Loss:
        """Return the Brier score, or the cost of the answers, which without costs is their error rate.

        Where a class is rare, few splits change the likeliest, so counting errors would prune away those that find it.
        """
        decision, is_by_brier = self.decision(task, rarer), self.pruning_loss == "brier"
        if self.pruning_loss == "auto" and self.pruning != "reduced_error" and not decision.has_rule:
            is_by_brier = any(has_rare_class(own) for (own,) in task.split(class_weights[None]))
        return Loss(GINI) if is_by_brier else Loss(ERROR, decision=decision)


class Recipe(NamedTuple):
    """The limits and the seed depend on the table, so they come as functions."""

    pruning: Pruning
    settings: Callable[[Dataset], Settings]
    trainer: Callable[[Dataset, Settings], Trainer]
    seed: Callable[[Settings], int]

    def grow(self, training: Dataset, settings: Settings) -> Tree:
        """Grow a tree, with only the pruning that `settings` ask for."""
        return self.trainer(training, settings).alone(self.seed(settings))
