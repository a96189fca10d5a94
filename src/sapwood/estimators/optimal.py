"""Trees of least training loss."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.identifiers import columns_to_ignore, names_rows
from sapwood.data.matrix import SparseRows
from sapwood.estimators import parameters
from sapwood.estimators.base import BaseRegressor
from sapwood.estimators.base_tree import BaseTree, BaseTreeClassifier, OneOutput
from sapwood.estimators.docstrings import fill_docstring
from sapwood.learn.dataset import Dataset
from sapwood.learn.editing.recounting import recount
from sapwood.learn.optimal.optimum import Budget, Weighted, find_optimum
from sapwood.learn.pruning.losses import Loss
from sapwood.learn.pruning.sequence import prune_at
from sapwood.learn.settings import Settings
from sapwood.learn.trainer import Trainer, TrainerInTurn
from sapwood.model.decision import LIKELIEST, Decision
from sapwood.model.statistics import Statistics
from sapwood.model.tree import Tree
from sapwood.runtime.threads import count_threads


def _training_loss(tree: Tree, decision: Decision) -> float:
    return Loss(tree.task.loss_criterion, decision=decision).in_training(Statistics(tree))


def _cost_of_each_class(decision: Decision) -> NDArray[np.float64]:
    """Return the weights under which the fewest errors are the least cost."""
    worst = decision.regrets.max(axis=1)
    if ((decision.regrets != worst[:, None]).sum(axis=1) > 1).any() or not worst.all():
        raise ValueError(
            "An optimal tree needs all errors on one true class to have the same cost, above 0. Change costs or "
            'decision_threshold, set them after the fit, or use DecisionTreeClassifier(pruning="cv").'
        )
    return worst


class _OptimalTrainer(TrainerInTurn):
    """Improves each greedy tree until it is optimal. Its trees share the time, and the first one's proof is noted."""

    def __init__(
        self, estimator: BaseOptimalTree, training: Dataset, settings: Settings, notes: dict[str, Any]
    ) -> None:
        super().__init__(training, replace(settings, ccp_alpha=0.0), estimator.n_jobs)
        self._notes, self._ccp_alpha = notes, settings.ccp_alpha
        self._decision = estimator._decide(training.task, lambda: training.task.rarer or 0)
        self._deadline = None if estimator.time_limit is None else time.monotonic() + float(estimator.time_limit)
        self._budget = Budget(
            max_depth=settings.max_depth or int(estimator.max_depth),
            min_rows_leaf=settings.min_rows_leaf,
            leaf_penalty=float(estimator.leaf_penalty),
            cache_bytes=1e6 * float(estimator.cache_size),
            n_threads=count_threads(estimator.n_jobs),
        )

    def grow(self, weigh_rows: Callable[[], NDArray[np.float64]], seed: int) -> Tree:
        given = weights = weigh_rows()
        if self._decision.has_rule:
            weights = given * _cost_of_each_class(self._decision)[self.training.targets[:, 0]]
        greedy, now, scale = super().grow(lambda: weights, seed), time.monotonic(), weights.sum() / given.sum()
        deadline = self._deadline and now + (self._deadline - now) / self.n_trees_left
        kept = slice(None) if weights.all() else np.flatnonzero(weights)
        rows = Weighted(self.training.matrix[kept], self.training.targets[kept, 0], weights[kept])
        budget = self._budget._replace(leaf_penalty=self._budget.leaf_penalty / scale)
        optimum = find_optimum(greedy, rows, budget, deadline)
        tree = optimum.tree if weights is given else recount(optimum.tree, replace(self.training, weights=given))
        if optimum.is_interrupted:
            self._deadline = now
            warnings.warn(
                "The search was interrupted. The best tree so far is kept, with is_optimal_=False.", stacklevel=2
            )
        n_leaves = len(optimum.tree.arrays.leaf_rows)
        # That of the best answers, which a `decision_threshold` may not give.
        cost = _training_loss(optimum.tree, LIKELIEST) * scale + self._budget.leaf_penalty * n_leaves
        self._notes.setdefault("lower_bound_", cost if optimum.is_optimal else min(optimum.lower_bound * scale, cost))
        self._notes.setdefault("optimal_leaves", n_leaves * optimum.is_optimal)
        return prune_at(tree, self._ccp_alpha)


class BaseOptimalTree(OneOutput, BaseTree):
    early_stopping = False
    lower_bound_: float

    def _settings(self, training: Dataset) -> Settings:
        if isinstance(training.matrix, SparseRows):
            raise ValueError(f"{type(self).__name__} cannot take a large sparse X. Pass X.toarray(), or fewer columns.")
        return Settings(
            criterion=(parameters.CLASS_CRITERIA | parameters.NUMBER_CRITERIA)[self.criterion],
            max_columns=training.matrix.shape[1],
            max_depth=int(self.max_depth),
            min_rows_leaf=parameters.count_rows(self.min_samples_leaf, training.n_weighted_rows),
            ccp_alpha=float(self.ccp_alpha),
            ignored=columns_to_ignore(training.schema, names_rows),  # one subset of names would fit any target
        )

    def _trainer(self, training: Dataset, settings: Settings, notes: dict[str, Any]) -> Trainer:
        return _OptimalTrainer(self, training, settings, notes)

    @property
    def is_optimal_(self) -> bool:
        """Whether the search finished, nothing has been pruned or edited since, and the answers are the best ones."""
        if self.edits or (n_leaves := self.get_n_leaves()) != self._model().provenance.optimal_leaves:
            return False
        cost = self.training_loss_ + float(self.leaf_penalty) * n_leaves
        return not self._model().classes or math.isclose(cost, self.lower_bound_, rel_tol=1e-9, abs_tol=1e-12)

    @property
    def training_loss_(self) -> float:
        """The share of the training weight that is misclassified, or the mean cost or squared error."""
        return _training_loss((model := self._model()).trees[0], model.decision)


@fill_docstring
class OptimalTreeClassifier(BaseOptimalTree, BaseTreeClassifier):
    """The binary tree with the fewest training errors within a depth, over all thresholds.

    Parameters
    ----------
    {optimal}
    {categorical_features}
    {class_weight}
    {decision}
    {ccp_alpha}
    {class_pruning}
    {pruning}
    {edits}

    Attributes
    ----------
    {optimal_attributes}
    {tree_attributes}
    {classes}
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sapwood import DecisionTreeClassifier, OptimalTreeClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> for kind in DecisionTreeClassifier, OptimalTreeClassifier:
    ...     print((kind(max_depth=2).fit(X, y).predict(X) != y).sum())
    14
    6
    """

    _parameter_constraints = parameters.GROWTH | parameters.CLASSIFIER | parameters.CLASS_PRUNING | parameters.OPTIMAL
    criterion = "gini"  # of the greedy tree that the search starts from, and of `tree_.impurity`

    def __init__(
        self,
        *,
        max_depth: int = 3,
        leaf_penalty: float = 0.0,
        time_limit: float | None = None,
        min_samples_leaf: float = 1,
        cache_size: float = 500,
        n_jobs: int | None = None,
        random_state: Any = None,
        categorical_features: Any = "from_dtype",
        class_weight: Any = None,
        costs: Any = None,
        decision_threshold: float | None = None,
        pos_label: Any = None,
        class_prior: Any = None,
        ccp_alpha: float = 0.0,
        pruning: str | None = None,
        pruning_loss: str = "auto",
        confidence: float = 0.25,
        cv: Any = 10,
        se_rule: float = 1.0,
        significance: float = 0.05,
        adjust_p: bool = True,
        validation_fraction: float = 0.25,
        edits: Any = None,
    ) -> None:
        self._keep_arguments(locals())


@fill_docstring
class OptimalTreeRegressor(BaseOptimalTree, BaseRegressor):
    """The binary tree of least squared error within a depth, over all thresholds.

    Parameters
    ----------
    {optimal}
    {categorical_features}
    {ccp_alpha}
    {number_pruning}
    {pruning}
    {edits}

    Attributes
    ----------
    {optimal_attributes}
    {tree_attributes}
    {attributes}

    Examples
    --------
    >>> from sapwood import OptimalTreeRegressor
    >>> X, y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]], [0, 9, 9, 1]
    >>> tree = OptimalTreeRegressor(max_depth=2).fit(X, y)
    >>> tree.training_loss_, tree.is_optimal_
    (0.0, True)
    """

    _parameter_constraints = parameters.GROWTH | parameters.PRUNING | parameters.OPTIMAL
    criterion = "squared_error"

    def __init__(
        self,
        *,
        max_depth: int = 3,
        leaf_penalty: float = 0.0,
        time_limit: float | None = None,
        min_samples_leaf: float = 1,
        cache_size: float = 500,
        n_jobs: int | None = None,
        random_state: Any = None,
        categorical_features: Any = "from_dtype",
        ccp_alpha: float = 0.0,
        pruning: str | None = None,
        cv: Any = 10,
        se_rule: float = 1.0,
        significance: float = 0.05,
        adjust_p: bool = True,
        validation_fraction: float = 0.25,
        edits: Any = None,
    ) -> None:
        self._keep_arguments(locals())
