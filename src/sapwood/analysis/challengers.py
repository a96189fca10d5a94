"""Score any scikit-learn estimator on the folds that Sapwood's own models get."""

from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.validation import has_fit_parameter

from sapwood.analysis.held_out import Trial
from sapwood.analysis.scores.base import Answered
from sapwood.estimators.sklearn_compat import take_rows
from sapwood.learn.dataset import Dataset
from sapwood.learn.folds import Fold, training_weights
from sapwood.learn.metrics import scoring_weights
from sapwood.model.decision import Decision
from sapwood.model.tasks.classification import SparseMeans
from sapwood.runtime.warning import warn

_MOST_CATEGORIES = 100  # of a column, that each get a column of their own


def _layers(estimator: BaseEstimator, prefix: str = "") -> Iterator[tuple[Any, str]]:
    """Yield an estimator and the last ones that it wraps, each with the prefix of its arguments to `fit`."""
    yield estimator, prefix
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        yield from _layers(last, f"{prefix}{name}__")
    elif getattr(estimator, "estimator", None) is not None:
        yield from _layers(estimator.estimator, prefix)


def _sets_threshold(estimator: BaseEstimator) -> bool:
    return isinstance(estimator, FixedThresholdClassifier | TunedThresholdClassifierCV) or any(
        getattr(estimator, name, None) is not None for name in ("costs", "decision_threshold")
    )


class Challenger:
    """It gets the table as it was given; or if it cannot read text or blanks, as numbers."""

    def __init__(self, name: str, estimator: BaseEstimator, X: Any, rows: Dataset, decision: Decision) -> None:
        self._name, self._estimator, self._rows, self._decision = name, estimator, rows, decision
        self._X, self._y = X, rows.task.decode(rows.targets)
        self._may_prepare = isinstance(rows.matrix, np.ndarray)
        self.has_probabilities = hasattr(estimator, "predict_proba")
        self._decides = not self.has_probabilities or any(_sets_threshold(each) for each, _ in _layers(estimator))

    def try_fold(self, fold: Fold) -> Trial:
        try:
            return self._try_fold(fold)
        except (KeyError, TypeError, ValueError) as error:
            if not self._may_prepare:
                raise
            self._prepare()
            try:
                trial = self._try_fold(fold)
            except (KeyError, TypeError, ValueError) as second:
                if str(second) != str(error):
                    error.add_note(f"{self._name!r} also fails on one-hot columns and filled numbers: {second}")
                raise error from None
        warn(f"{self._name!r} cannot read the table as it is, so it gets one-hot columns and scaled, filled numbers.")
        return trial

    def _prepare(self) -> None:
        is_nominal, self._may_prepare = self._rows.schema.is_nominal, False
        one_hot = OneHotEncoder(
            handle_unknown="infrequent_if_exist", max_categories=_MOST_CATEGORIES, sparse_output=False
        )
        filling = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
        columns = make_column_transformer(
            (one_hot, is_nominal), (make_pipeline(filling, StandardScaler()), ~is_nominal)
        )
        self._X = np.where(np.isinf(matrix := np.asarray(self._rows.matrix)), np.nan, matrix)
        self._estimator = make_pipeline(columns, self._estimator)

    def _weighing(self, weights: Any) -> dict[str, Any]:
        if (weights == 1).all():
            return {}
        for each, prefix in _layers(self._estimator):
            if has_fit_parameter(each, "sample_weight") or hasattr(each, "estimators"):
                return {f"{prefix}sample_weight": weights}
        raise ValueError(f"{self._name!r} takes no sample_weight. Leave it out, or the weights and class_prior.")

    def _try_fold(self, fold: Fold) -> Trial:
        rows, test = self._rows, fold[1]
        # A prior is better put on the probabilities: weights cannot move a pure leaf, and not all models take them.
        weights = training_weights(rows if self._decides else replace(rows, weights=rows.sample_weights), fold)
        train, start = np.flatnonzero(weights), perf_counter()
        fitted = clone(self._estimator).fit(take_rows(self._X, train), self._y[train], **self._weighing(weights[train]))
        seconds, X = perf_counter() - start, take_rows(self._X, test)
        truth, answers, weights = rows.targets[test, 0], np.ravel(fitted.predict(X)), scoring_weights(rows)[test]
        if not rows.task.classes:
            return Trial(Answered(truth, answers.astype(np.float64), weights), np.nan, seconds)
        (classes,), shares = rows.task.classes, np.zeros((len(test), rows.task.sizes[0]))
        choices = classes.searchsorted(answers)
        if self.has_probabilities:
            shares[:, classes.searchsorted(fitted.classes_)] = fitted.predict_proba(X)
        else:
            shares[np.arange(len(test)), choices] = 1
        if not self._decides and rows.class_factors is not None:
            shares *= rows.class_factors / (shares @ rows.class_factors)[:, None]
        if not self._decides and (self._decision.has_rule or rows.prior is not None):
            choices = self._decision.choose(shares)
        means = SparseMeans(sparse.csr_array(shares), np.arange(len(test)))
        return Trial(Answered(truth, means, weights, choices), np.nan, seconds)
