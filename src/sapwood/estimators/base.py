"""What trees and forests, for classes and for numbers, have in common."""

import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from types import FunctionType
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from sapwood.data.encode import encode
from sapwood.data.matrix import Matrix
from sapwood.data.source import is_dask
from sapwood.estimators.sklearn_compat import validate_parameter_constraints
from sapwood.explain.arguments import as_rows
from sapwood.explain.text.reasons import Explanations
from sapwood.explain.text.votes import explain_votes
from sapwood.learn.dataset import Dataset, Reading, is_steep, read_dataset
from sapwood.learn.metrics import score_answers
from sapwood.model.decision import Asked, Decision, decide
from sapwood.model.estimator import Estimator
from sapwood.model.fitted import FittedModel
from sapwood.model.shapley import expected_values, shapley_values
from sapwood.model.statistics import Statistics, as_shares, rarer_class
from sapwood.model.tasks.base import Task
from sapwood.model.tasks.classification import Classification
from sapwood.model.tasks.regression import Regression
from sapwood.runtime.warning import warn

MAX_SEED = 2**31 - 1
_ROWS_FOR_PRIOR = 20  # in a mean leaf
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
}


class BaseModel(MultiOutputMixin, Estimator):
    """An estimator holds parameters, a `FittedModel`, and the fitted attributes that show it."""

    n_jobs: int | None
    _task: ClassVar[type[Task]]
    _fits_on_cluster: ClassVar[bool] = False
    costs: Any = None  # these four are parameters of classifiers
    decision_threshold: Any = None
    pos_label: Any = None
    class_prior: Any = None
    _fitted_model: FittedModel
    _last_change: ClassVar[object] = None  # a new object whenever any fitted estimator gets another `tree_`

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

    def _model(self) -> FittedModel:
        if (model := self.__dict__.get("_fitted_model")) is None:
            check_is_fitted(self, "_fitted_model")
        elif self._is_as_set(model):
            return model
        self._validate_params()  # some were set after the fit
        return self._as_set(self._fitted_model)

    def _is_as_set(self, model: FittedModel) -> bool:
        asked = self.costs, self.decision_threshold, self.pos_label
        return self.n_jobs is model.n_jobs and self._votes() is model.votes and asked == model.decision.asked

    def _decide(self, task: Task, rarer: Callable[[], int]) -> Decision:
        return decide(Asked(self.costs, self.decision_threshold, self.pos_label), task, rarer)

    def _as_set(self, model: FittedModel) -> FittedModel:
        """Give a model the parameters that act when it predicts."""
        if self._is_as_set(model):
            return model
        decision = self._decide(model.task, partial(rarer_class, model.trees[0]))
        return replace(model, n_jobs=self.n_jobs, votes=self._votes(), decision=decision)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Those that only decide, such as `costs`, act on a fitted model at once.

        The scores of its earlier answers, such as `oob_score_`, are then dropped.
        """
        super().set_params(**params)
        if "_fitted_model" in vars(self) and params.keys() & Asked._fields:
            with suppress(ValueError):  # they may be meant for the next fit; any use before it raises again
                self._follow(self._model())
        return self

    def _follow(self, model: FittedModel) -> None:
        """Keep the model as it now predicts, so that it need not be worked out for each call."""
        if model is self._fitted_model:
            return
        old, new = self._fitted_model.decision, model.decision
        self._fitted_model = replace(model, ensemble=self._fitted_model.ensemble)
        if (old.has_rule or new.has_rule) and old.asked != new.asked:  # these scores are of the old answers
            for name in vars(self).keys() & {"oob_score_", "oob_curve_"}:
                delattr(self, name)
            if isinstance(source := vars(self).get("source_"), dict):
                self.source_ = {key: value for key, value in source.items() if key not in ("held_out", "latest")}

    def _votes(self) -> bool:
        return False

    def __sapwood_model__(self) -> FittedModel:
        return self._model()

    def _reading(self) -> Reading:
        return Reading(self._task, self.categorical_features, self.class_weight, False, self.n_jobs, self.class_prior)

    def _read_rows(self, reading: Reading, *data: Any) -> Dataset:
        """Read the arguments of `fit`, and refuse a decision that does not suit them before any tree grows."""
        training = read_dataset(reading, *data)
        self._decide(training.task, int)
        return training

    def _show(self, model: FittedModel) -> dict[str, Any]:
        """Return the fitted attributes that follow from a model."""
        schema = model.schema
        is_categorical = np.array([] if schema.numeric else [column.is_categorical for column in schema.columns])
        shown = {
            "n_features_in_": len(schema.columns),
            "is_categorical_": is_categorical if is_categorical.any() else None,
        }
        if schema.named:
            shown["feature_names_in_"] = np.array(schema.names, object)
        return shown | model.task.fitted_attributes()

    def _encode(self, X: Any) -> tuple[FittedModel, Matrix]:
        model = self._model()
        return model, encode(X, model.ensemble.schema, model.ensemble.tested, warn, model.n_jobs, True)

    def _mean(self, X: Any) -> NDArray[np.float64]:
        if type(X) is not np.ndarray and is_dask(X):
            from sapwood.learn.dask.answers import lazy_mean

            return lazy_mean(self._model(), X)
        ensemble = (model := self._model()).ensemble
        return model.mean(encode(X, ensemble.schema, ensemble.tested, warn, model.n_jobs, True))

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
        if type(X) is not np.ndarray and is_dask(X):
            from sapwood.learn.dask.answers import lazy_answers

            return lazy_answers(self._model(), self._mean(X))
        model, matrix = self._encode(X)
        return model.predict(matrix)

    def _score(self, X: Any, y: Any, sample_weight: Any) -> float:
        if is_dask(X):
            from sapwood.learn.dask.scoring import score

            return score(self._model(), (X, y, sample_weight))
        return score_answers(self._model().task, self.predict(X), y, sample_weight)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file at exactly this path, for `sapwood.load`.

        The file holds no pickle, and replaces an existing one only once it is whole.
        """
        from sapwood.estimators.saving import save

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
        five columns that moved the answer most by `shap_values`; or with a class of interest, moved its probability.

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
        return explain_votes(self._model(), matrix)

    def shap_values(self, X: Any) -> Any:
        """Each column's exact Shapley value in each row's prediction, by the training weight down each branch.

        Returns
        -------
        ndarray of shape (rows, columns), with a last axis for classes or for several outputs
            A list of them for several outputs of classes. A row's values and `expected_value_` add up to its
            `predict_proba` or `predict`. With `pos_label`, there is no last axis: the values are that class's.

        Examples
        --------
        >>> from sapwood import DecisionTreeRegressor
        >>> tree = DecisionTreeRegressor().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 8])
        >>> tree.expected_value_, tree.shap_values([[1, 1]]).round(9).tolist()
        (2.0, [[3.0, 3.0]])
        """
        model, matrix = self._encode(X)
        return self._of_interest(model, shapley_values(model, matrix))

    def _of_interest(self, model: FittedModel, by_slot: NDArray[np.float64]) -> Any:
        return model.task.by_output(by_slot) if self.pos_label is None else by_slot[..., model.positive]

    @property
    def expected_value_(self) -> Any:
        """The mean prediction over the training weight, from which `shap_values` count."""
        model = self._model()
        value = self._of_interest(model, expected_values(model))
        return float(value) if isinstance(value, np.ndarray) and not value.ndim else value

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class BaseClassifier(ClassifierMixin, BaseModel):
    _task = Classification

    def predict_proba(self, X: Any) -> Any:
        """Each row's probability of each class, in the order of `classes_`.

        Returns
        -------
        ndarray of shape (rows, classes), or a list of them for several outputs
        """
        means, task = self._mean(X), self._fitted_model.ensemble.task
        return means if task.count == 1 else task.split(means)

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
    _task, class_weight = Regression, None

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²: 1 for perfect predictions and 0 for the mean of `y`, averaged over the outputs."""
        return self._score(X, y, sample_weight)


def install[Fitted: BaseModel](estimator: Fitted, model: FittedModel, **attributes: Any) -> Fitted:
    """Make a model an estimator's own, with any fitted `attributes` that do not follow from it.

    Nothing else changes an estimator's model, so a fit that fails leaves the earlier one whole.
    """
    own, shown = estimator.__dict__, estimator._show(model := estimator._as_set(model))
    had_tree = "tree_" in own
    for name in own.keys() & _SET_BY_SOME_FITS:
        del own[name]
    own.update(shown, _fitted_model=model, **attributes)
    if had_tree:  # only now, or a forest that is predicting might keep the old tree as the latest
        BaseModel._last_change = object()
    return estimator


def install_new[Fitted: BaseModel](estimator: Fitted, model: FittedModel, **attributes: Any) -> Fitted:
    """Do as `install` for trees that have just grown, and warn if their leaves are too small to follow a prior."""
    first = model.trees[0]
    if is_steep(first.prior, first.class_factors) and "best_params_" not in attributes:
        rows = first.arrays.leaf_rows
        if len(rows) > 1 and rows.mean() < _ROWS_FOR_PRIOR:
            remedy = 'bootstrap=True and tune="oob"' if model.is_forest else 'pruning="cv"'
            warn(
                f"class_prior cannot move a leaf of one class, and these leaves average {rows.mean():.2g} rows, so "
                f"the probabilities stay near the table's own shares. Set {remedy}, or allow only larger leaves."
            )
    return install(estimator, model, **attributes)


def check_parameters(estimator: BaseModel) -> None:
    """Raise if a parameter has a value that it cannot take."""
    estimator._validate_params()


def read_unweighted(estimator: BaseModel, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Dataset:
    """Read a table's columns and targets as an estimator would, without its class weights."""
    return read_dataset(Reading(estimator._task, estimator.categorical_features), X, y, sample_weight, groups)


def is_float32(training: Dataset) -> bool:
    return training.schema.numeric and getattr(training.matrix, "dtype", None) == np.float32


def with_defaults(constructor: Any, **defaults: Any) -> Any:
    """A copy of a constructor, with other defaults for some of its keyword-only parameters."""
    changed = FunctionType(constructor.__code__, constructor.__globals__, argdefs=constructor.__defaults__)
    changed.__kwdefaults__, changed.__annotations__ = constructor.__kwdefaults__ | defaults, constructor.__annotations__
    return changed
