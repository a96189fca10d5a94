"""CHAID, as a setting of the one engine."""

from dataclasses import replace
from typing import Any

import numpy as np

from sapwood.data.identifiers import columns_to_ignore, is_identifier
from sapwood.data.matrix import SparseRows
from sapwood.engine import MOST_GROUPS, Chaid
from sapwood.estimators import parameters
from sapwood.estimators.base import BaseRegressor
from sapwood.estimators.base_tree import BaseTree, BaseTreeClassifier, OneOutput
from sapwood.estimators.docstrings import fill_docstring
from sapwood.learn.dataset import Dataset
from sapwood.learn.design_effect import design_effect
from sapwood.learn.settings import Settings


def _are_counts(weights: Any) -> bool:
    """Tell whether rows stand for so many cases. A survey's weights may be whole too, but do not start from 1."""
    return weights is None or bool((weights == 1).any() and (weights == np.floor(weights)).all())


class BaseChaid(OneOutput, BaseTree):
    branching, early_stopping = "multiway", False

    def _settings(self, training: Dataset) -> Settings:
        if isinstance(training.matrix, SparseRows):
            raise ValueError(f"{type(self).__name__} cannot take a large sparse X. Pass X.toarray(), or fewer columns.")
        n_rows, factors = training.n_weighted_rows, training.class_factors
        # Class weights say what matters, and not what was seen, so the tests count without them.
        counts = np.ones(len(training.task.of_slots)) / min(training.observed_weights.sum() / n_rows, 1)
        counts = counts if factors is None else counts / np.where(factors > 0, factors, 1)
        is_adjusted = self.adjust_p and not _are_counts(training.sample_weights)
        effect = design_effect(replace(training, groups=None)) if is_adjusted else 1.0
        alphas = float(self.alpha_merge), float(self.alpha_split)
        return Settings(
            criterion=(parameters.CLASS_CRITERIA | parameters.NUMBER_CRITERIA)[self.criterion],
            max_columns=training.matrix.shape[1],
            max_depth=self.max_depth and int(self.max_depth),
            min_rows_split=max(parameters.count_rows(self.min_samples_split, n_rows), 2),
            min_rows_leaf=parameters.count_rows(self.min_samples_leaf, n_rows),
            is_multiway=True,
            max_branches=MOST_GROUPS,
            needs_gain=True,
            chaid=Chaid(*alphas, int(self.max_bins), tuple((counts / effect).tolist()), effect),
            ignored=columns_to_ignore(training.schema, is_identifier),
            ccp_alpha=float(self.ccp_alpha),
        )


@fill_docstring
class CHAIDClassifier(BaseChaid, BaseTreeClassifier):
    """CHAID (Kass, 1980): merge the categories that a chi-square test cannot tell apart, and split on the least p.

    Parameters
    ----------
    {chaid}
    {categorical_features}
    {class_weight}
    {decision}
    {ccp_alpha}
    {class_pruning}
    {pruning}
    {edits}

    Attributes
    ----------
    {tree_attributes}
    {classes}
    {attributes}

    Examples
    --------
    >>> from sapwood import CHAIDClassifier
    >>> from sapwood.datasets import load_titanic
    >>> X, y = load_titanic(return_X_y=True)
    >>> CHAIDClassifier().fit(X[["embarked"]], y).rules()["rule"].tolist()
    ['embarked is C or missing', 'embarked in {Q, S}']
    """

    _parameter_constraints = parameters.GROWTH | parameters.CLASSIFIER | parameters.CLASS_PRUNING | parameters.CHAID
    criterion = "gini"  # of `tree_.impurity` and the importances

    def __init__(
        self,
        *,
        alpha_merge: float = 0.05,
        alpha_split: float = 0.05,
        max_depth: int | None = 3,
        min_samples_split: float = 100,
        min_samples_leaf: float = 50,
        max_bins: int = 10,
        categorical_features: Any = "from_dtype",
        ccp_alpha: float = 0.0,
        class_weight: Any = None,
        costs: Any = None,
        decision_threshold: float | None = None,
        pos_label: Any = None,
        class_prior: Any = None,
        pruning: str | None = None,
        pruning_loss: str = "auto",
        confidence: float = 0.25,
        cv: Any = 10,
        se_rule: float = 1.0,
        significance: float = 0.05,
        adjust_p: bool = True,
        validation_fraction: float = 0.25,
        random_state: Any = None,
        n_jobs: int | None = None,
        edits: Any = None,
    ) -> None:
        self._keep_arguments(locals())


@fill_docstring
class CHAIDRegressor(BaseChaid, BaseRegressor):
    """CHAID for numbers: merge the categories that an F test cannot tell apart, and split on the least p.

    Parameters
    ----------
    {chaid}
    {categorical_features}
    {ccp_alpha}
    {number_pruning}
    {pruning}
    {edits}

    Attributes
    ----------
    {tree_attributes}
    {attributes}

    Examples
    --------
    >>> from sapwood import CHAIDRegressor
    >>> tree = CHAIDRegressor().fit({"day": ["Mon", "Tue", "Sat", "Sun"] * 50}, [10, 10, 3, 3] * 50)
    >>> sorted(tree.rules()["rule"])
    ['day in {Mon, Tue}', 'day in {Sat, Sun}']
    """

    _parameter_constraints = parameters.GROWTH | parameters.PRUNING | parameters.CHAID
    criterion = "squared_error"

    def __init__(
        self,
        *,
        alpha_merge: float = 0.05,
        alpha_split: float = 0.05,
        max_depth: int | None = 3,
        min_samples_split: float = 100,
        min_samples_leaf: float = 50,
        max_bins: int = 10,
        categorical_features: Any = "from_dtype",
        ccp_alpha: float = 0.0,
        pruning: str | None = None,
        cv: Any = 10,
        se_rule: float = 1.0,
        significance: float = 0.05,
        adjust_p: bool = True,
        validation_fraction: float = 0.25,
        random_state: Any = None,
        n_jobs: int | None = None,
        edits: Any = None,
    ) -> None:
        self._keep_arguments(locals())
