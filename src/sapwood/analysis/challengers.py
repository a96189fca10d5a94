"""Score any scikit-learn estimator on the folds that Sapwood's own models get."""

from time import perf_counter
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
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


class Challenger:
    """It gets the table as it was given; or if it cannot read text or blanks, as numbers."""

    def __init__(self, name: str, estimator: BaseEstimator, X: Any, rows: Dataset, decision: Decision) -> None:
        self._name, self._estimator, self._rows, self._decision = name, estimator, rows, decision
        self._X, self._y = X, self._rows.task.decode(self._rows.targets)
        matrix = self._rows.matrix
        self._may_prepare = isinstance(matrix, np.ndarray) and (
            isinstance(self._X, dict) or not self._rows.schema.numeric or bool(np.isnan(matrix).any())
        )
        self.has_probabilities = hasattr(estimator, "predict_proba")

    def try_fold(self, fold: Fold) -> Trial:
        try:
            return self._try_fold(fold)
        except TypeError, ValueError:
            if not self._may_prepare:
                raise
        warn(f"{self._name!r} cannot read the table as it is, so it gets one-hot columns and scaled, filled numbers.")
        is_nominal, self._may_prepare = self._rows.schema.is_nominal, False
        one_hot = OneHotEncoder(
            handle_unknown="infrequent_if_exist", max_categories=_MOST_CATEGORIES, sparse_output=False
        )
        filling = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
        columns = make_column_transformer(
            (one_hot, is_nominal), (make_pipeline(filling, StandardScaler()), ~is_nominal)
        )
        self._X, self._estimator = self._rows.matrix, make_pipeline(columns, self._estimator)
        return self._try_fold(fold)

    def _weighing(self, weights: Any) -> dict[str, Any]:
        last, prefix = self._estimator, ""
        while isinstance(last, Pipeline):
            last, prefix = last.steps[-1][1], f"{prefix}{last.steps[-1][0]}__"
        if (weights == 1).all():
            return {}
        if not (has_fit_parameter(last, "sample_weight") or hasattr(last, "estimator")):
            self._may_prepare = False
            raise ValueError(f"{self._name!r} takes no sample_weight. Leave it out, or leave out the weights.")
        return {f"{prefix}sample_weight": weights}

    def _try_fold(self, fold: Fold) -> Trial:
        rows, test, weights = self._rows, fold[1], training_weights(self._rows, fold)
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
            choices = self._decision.choose(shares) if self._decision.has_rule else choices
        else:
            shares[np.arange(len(test)), choices] = 1
        return Trial(
            Answered(truth, SparseMeans(sparse.csr_array(shares), np.arange(len(test))), weights, choices),
            np.nan,
            seconds,
        )
