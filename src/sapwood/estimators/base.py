"""What trees and forests, for classes and for numbers, have in common."""

import os
import warnings
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from sapwood.data.encode import Matrix, encode
from sapwood.data.source import is_dask
from sapwood.estimators.saving import save
from sapwood.estimators.sklearn_compat import validate_parameter_constraints
from sapwood.explain.arguments import as_rows
from sapwood.explain.text.reasons import Explanations
from sapwood.explain.text.votes import explain_votes
from sapwood.learn.dataset import Dataset, describe_model
from sapwood.learn.metrics import score_predictions
from sapwood.model.ensemble import Ensemble
from sapwood.model.shapley import by_output, expected_values, shapley_values
from sapwood.model.statistics import Statistics, as_shares
from sapwood.runtime.warning import warn

MAX_SEED = 2**31 - 1
_SET_BY_SOME_FITS = {
    "feature_names_in_",
    "oob_score_",
    "oob_prediction_",
    "oob_decision_function_",
    "pruning_table_",
    "oob_curve_",
    "best_params_",
    "tuning_table_",
    "source_",
    "_calibration",
    "_fingerprint",
    "_draws",
}


class BaseModel(MultiOutputMixin, BaseEstimator):
    """A fitted model is an `Ensemble` of one tree or more."""

    n_jobs: int | None
    _ensemble: Ensemble

    def _keep_arguments(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()`, unchanged, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})
        if isinstance(criterion := arguments.get("criterion"), str) and criterion == "friedman_mse":
            warnings.warn(
                'criterion="friedman_mse" is deprecated. It equals "squared_error": use that.', FutureWarning, 3
            )

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        return super()._get_param_names()  # reading the signature anew would be most of a small fit

    def _validate_params(self) -> None:
        """A parameter at one of Sapwood's own defaults needs no check."""
        own, is_ours = vars(self), type(self).__module__.startswith("sapwood.")
        unchecked = (type(self).__init__.__kwdefaults__ or {}) if is_ours else {}
        given = {
            name: getattr(self, name)
            for name in self._get_param_names()
            if name not in unchecked or own.get(name, self) is not unchecked[name]
        }
        validate_parameter_constraints(self._parameter_constraints, given, type(self).__name__)

    def _commit(self, fitted: dict[str, Any]) -> None:
        """Replace the results of any earlier fit. Nothing else changes the model, so a failed fit leaves it whole."""
        for name in vars(self).keys() & _SET_BY_SOME_FITS:
            delattr(self, name)
        self.__dict__.update(fitted)

    def _model(self) -> Ensemble:
        if "_ensemble" not in self.__dict__:
            check_is_fitted(self, "_ensemble")
        return self._ensemble

    def _encode(self, X: Any) -> tuple[Ensemble, Matrix]:
        model = self._model()
        if self.n_jobs is not None and not (isinstance(self.n_jobs, int | np.integer) and self.n_jobs):
            self._validate_params()  # it may have been set since the fit; a full check is too slow for every call
        return model, encode(X, model.schema, model.tested, warn)

    def _votes(self) -> bool:
        return False

    def _mean(self, X: Any) -> NDArray[np.float64]:
        if type(X) is not np.ndarray and is_dask(X):
            from sapwood.learn.dask.answers import lazy_mean

            return lazy_mean(self._model(), self._votes(), X)
        model, matrix = self._encode(X)
        return model.mean(matrix, self.n_jobs, self._votes())

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict each row's class or number.

        Parameters
        ----------
        X : table, array or list of rows
            A table's columns are matched by name, and extra ones are ignored. A Dask collection gives a lazy result.

        Returns
        -------
        ndarray of shape (rows,), or (rows, outputs) for several outputs
        """
        if is_dask(X):
            from sapwood.learn.dask.answers import lazy_answers

            return lazy_answers(self._model(), self._mean(X))
        model, matrix = self._encode(X)
        return model.predict(matrix, self.n_jobs, self._votes())

    def _score(self, X: Any, y: Any, sample_weight: Any) -> float:
        if is_dask(X):
            from sapwood.learn.dask.scoring import score

            return score(self._model(), self._votes(), (X, y, sample_weight))
        return score_predictions(self._model().outputs, self.predict(X), y, sample_weight)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file at exactly this path, for `sapwood.load`.

        The file holds no pickle, and replaces an existing one only once it is whole.
        """
        save(self, path)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the impurity that the splits remove; in a forest, the mean over the trees."""
        return as_shares(
            sum((as_shares(Statistics(tree).removed_by_column()) for tree in self._model().trees), np.zeros(1))
        )

    def explain(self, X: Any) -> Explanations:
        """Each row's answer with its reasons, in words.

        A tree gives the row's path, or the mixture of leaves where C4.5 divides it. A forest gives the vote, and the
        five columns that moved the answer most by `shap_values`.

        Returns
        -------
        list of str
            One text for each row. The list prints as those texts.

        Examples
        --------
        >>> from sapwood import DecisionTreeClassifier
        >>> X = {"sky": ["sun", "sun", "rain", "rain", "rain"], "wind": [3, 31, 2, 4, 3]}
        >>> tree = DecisionTreeClassifier().fit(X, ["walk", "bus", "bus", "bus", "bus"])
        >>> tree.explain([{"sky": "sun", "wind": 8}])
        walk (100% of 1 row), because
          sky is sun
          wind ≤ 17 (it is 8)
        """
        return self._explain(self._encode(as_rows(X))[1])

    def _explain(self, matrix: Matrix) -> Explanations:
        return explain_votes(self._model(), matrix, self._votes(), self.n_jobs)

    def shap_values(self, X: Any) -> Any:
        """Each column's exact Shapley value in each row's prediction, by the training weight down each branch.

        Returns
        -------
        ndarray of shape (rows, columns), with a last axis for classes or for several outputs
            A list of them for several outputs of classes. A row's values and `expected_value_` add up to its
            `predict_proba` or `predict`.

        Examples
        --------
        >>> from sapwood import DecisionTreeRegressor
        >>> tree = DecisionTreeRegressor().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 8])
        >>> tree.expected_value_, tree.shap_values([[1, 1]]).round(9).tolist()
        (2.0, [[3.0, 3.0]])
        """
        model, matrix = self._encode(X)
        return by_output(model.outputs, shapley_values(model, matrix, self._votes(), self.n_jobs))

    @property
    def expected_value_(self) -> Any:
        """The mean prediction over the training weight, from which `shap_values` count."""
        value = by_output(self._model().outputs, expected_values(self._model(), self._votes()))
        return float(value) if isinstance(value, np.ndarray) and not value.ndim else value

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class BaseClassifier(ClassifierMixin, BaseModel):
    def predict_proba(self, X: Any) -> Any:
        """Each row's probability of each class, in the order of `classes_`.

        Returns
        -------
        ndarray of shape (rows, classes), or a list of them for several outputs
        """
        means = self._mean(X)
        outputs = self._ensemble.outputs
        return means if outputs.count == 1 else outputs.split(means)

    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return [np.log(output) for output in shares] if isinstance(shares, list) else np.log(shares)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy: the share of rows, by weight, whose every output is predicted rightly."""
        return self._score(X, y, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class BaseRegressor(RegressorMixin, BaseModel):
    class_weight = None

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²: 1 for perfect predictions and 0 for the mean of `y`, averaged over the outputs."""
        return self._score(X, y, sample_weight)


def describe_training(training: Dataset) -> dict[str, Any]:
    return describe_model(training.schema, training.outputs) | {
        "_class_factors": training.class_factors,
        "_fitted_on_float32": training.schema.numeric and getattr(training.matrix, "dtype", None) == np.float32,
    }


def with_defaults(constructor: Any, **defaults: Any) -> Any:
    """A copy of a constructor, with other defaults for some of its keyword-only parameters."""
    changed = FunctionType(constructor.__code__, constructor.__globals__, argdefs=constructor.__defaults__)
    changed.__kwdefaults__, changed.__annotations__ = constructor.__kwdefaults__ | defaults, constructor.__annotations__
    return changed
