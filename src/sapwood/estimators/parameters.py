"""What each parameter may be, and what it means for a given table."""

import math
from itertools import product
from numbers import Integral, Real
from types import GeneratorType
from typing import Any

import numpy as np

from sapwood.data.identifiers import FEW_CATEGORIES, columns_to_ignore, is_identifier, named_counters
from sapwood.data.matrix import SparseRows
from sapwood.data.schema import Kind
from sapwood.engine import (
    BY_ERROR,
    BY_GAIN,
    BY_LOG_BRANCHES,
    BY_OWN_VALUES,
    BY_RATIO,
    CRITERIA,
    ENTROPY,
    FOR_NUMBERS,
    MOST_BINS,
    POISSON,
    SQUARED_ERROR,
    TO_AVERAGE,
    TO_READ,
)
from sapwood.estimators.base import BaseModel
from sapwood.estimators.sklearn_compat import (
    HasMethods,
    Hidden,
    Interval,
    InvalidParameterError,
    RealNotInt,
    StrOptions,
)
from sapwood.learn.dataset import Dataset
from sapwood.learn.settings import Settings

_NAMED = CRITERIA | {"log_loss": ENTROPY, "gain_ratio": ENTROPY, "friedman_mse": SQUARED_ERROR}
CLASS_CRITERIA = {name: code for name, code in _NAMED.items() if code not in FOR_NUMBERS}
NUMBER_CRITERIA = {name: code for name, code in _NAMED.items() if code in FOR_NUMBERS}
MAX_OPTIMAL_DEPTH = 32
_MANY_CATEGORIES = 32


def _from(least: int) -> Any:
    return Interval(Integral, least, None, closed="left")


GROWTH: dict[str, Any] = {
    "max_depth": [_from(1), None],
    "min_samples_split": [_from(2), Interval(RealNotInt, 0.0, 1.0, closed="right")],
    "min_samples_leaf": [_from(1), Interval(RealNotInt, 0.0, 1.0, closed="neither")],
    "min_weight_fraction_leaf": [Interval(Real, 0.0, 0.5, closed="both")],
    "max_features": [_from(1), Interval(RealNotInt, 0.0, 1.0, closed="right"), StrOptions({"sqrt", "log2"}), None],
    "max_leaf_nodes": [_from(2), None],
    "min_impurity_decrease": [Interval(Real, 0.0, None, closed="left")],
    "ccp_alpha": [Interval(Real, 0.0, None, closed="left")],
    "splitter": [StrOptions({"best", "random"})],
    "monotonic_cst": ["array-like", None],
    "branching": [StrOptions({"binary", "multiway"})],
    "oblique": ["boolean"],
    "max_branches": [_from(2)],
    "categorical_features": ["array-like", StrOptions({"from_dtype"}), None],
    "category_penalty": ["boolean", StrOptions({"auto"})],
    "edits": [list, None],
    "random_state": ["random_state"],
    "n_jobs": [_from(1), Interval(Integral, None, -1, closed="right"), None],
}
FOREST = {
    "n_estimators": [_from(1)],
    "bootstrap": ["boolean"],
    "warm_start": ["boolean"],
    "verbose": ["verbose"],
    "tune": [StrOptions({"oob"}), None],
    "quantiles": ["boolean"],
    "oob_score": ["boolean", callable],
    "max_samples": [_from(1), Interval(RealNotInt, 0.0, None, closed="neither"), None],
}
CLASSIFIER: dict[str, Any] = {
    "criterion": [StrOptions(set(CLASS_CRITERIA))],
    "split_information": [StrOptions({"entropy", "log_branches"})],
    "class_weight": [dict, list, StrOptions({"balanced"}), None],
    "costs": [dict, None],
    "decision_threshold": [Interval(Real, 0.0, 1.0, closed="both"), None],
    "pos_label": "no_validation",
    "class_prior": [dict, "array-like", None],
}
_SHARE = Interval(Real, 0.0, 1.0, closed="neither")
PRUNING = {
    "pruning": [StrOptions({"cv", "reduced_error", "chi2"}), None],
    "cv": [_from(2), HasMethods(["split"]), list, tuple, GeneratorType],
    "se_rule": [Interval(Real, 0.0, None, closed="left")],
    "significance": [Interval(Real, 0.0, 1.0, closed="right")],
    "adjust_p": ["boolean"],
    "validation_fraction": [_SHARE],
    "early_stopping": ["boolean"],
    "n_iter_no_change": [_from(1)],
    "tol": [Interval(Real, 0.0, None, closed="left")],
}
CLASS_PRUNING = PRUNING | {
    "pruning": [StrOptions({"cv", "reduced_error", "chi2", "pessimistic"}), None],
    "pruning_loss": [StrOptions({"auto", "error", "brier"})],
    "confidence": [Interval(Real, 0.0, 0.5, closed="right")],
}
C45 = {"min_cases": [Interval(Real, 1, None, closed="left")], "subtree_raising": ["boolean"]}
CHAID = {
    "alpha_merge": [Interval(Real, 0.0, 1.0, closed="right")],
    "alpha_split": [Interval(Real, 0.0, 1.0, closed="right")],
    "max_bins": [Interval(Integral, 2, MOST_BINS, closed="both")],
}
OPTIMAL = {
    "max_depth": [Interval(Integral, 1, MAX_OPTIMAL_DEPTH, closed="both")],
    "leaf_penalty": [Interval(Real, 0.0, None, closed="left")],
    "time_limit": [Interval(Real, 0.0, math.inf, closed="both"), None],
    "cache_size": [Interval(Real, 0.0, None, closed="left")],
}
_OF_METHOD = {
    "cv": {"cv", "se_rule", "pruning_loss", "n_jobs"},
    "reduced_error": {"pruning_loss", "n_jobs"},
    "chi2": {"significance", "adjust_p"},
    "pessimistic": {"confidence", "subtree_raising"},
    "ccp_alpha": {"ccp_alpha"},
}
REGRESSOR = {"criterion": [StrOptions(set(NUMBER_CRITERIA) - {"friedman_mse"}), Hidden(StrOptions({"friedman_mse"}))]}
FOREST_CLASSIFIER = {
    "class_weight": [dict, list, StrOptions({"balanced", "balanced_subsample"}), None],
    "voting": [StrOptions({"soft", "hard"})],
}


def count_rows(value: Any, n_rows: int) -> int:
    return int(value) if isinstance(value, Integral) else math.ceil(value * n_rows)


def _count_columns(max_features: Any, n_columns: int) -> int:
    if isinstance(max_features, Integral):
        return min(int(max_features), n_columns)
    if isinstance(max_features, str):
        return max(int({"sqrt": math.sqrt, "log2": math.log2}[max_features](n_columns)), 1)
    return n_columns if max_features is None else max(int(max_features * n_columns), 1)


def selection_rule(criterion: str, split_information: str, is_multiway: bool) -> int:
    if criterion != "gain_ratio":
        return BY_ERROR if criterion == "error" else BY_GAIN
    return BY_RATIO if split_information == "entropy" else BY_LOG_BRANCHES if is_multiway else BY_GAIN


def _monotonic(monotonic_cst: Any, training: Dataset) -> tuple[int, ...]:
    if monotonic_cst is None:
        return ()
    columns, task, given = training.schema.columns, training.task, np.asarray(monotonic_cst)
    if task.count > 1:
        raise ValueError("Monotonicity constraints are not supported with multiple outputs. Leave out monotonic_cst.")
    if task.sizes[0] > 2:
        raise ValueError(
            "Monotonicity constraints are not supported with multiclass classification. Leave out monotonic_cst."
        )
    if given.shape != (len(columns),):
        raise ValueError(
            f"monotonic_cst has shape {given.shape}, but X has {len(columns)} columns. Pass a list, one value each."
        )
    if given.dtype.kind not in "biuf" or not np.isin(given, (-1, 0, 1)).all():
        raise ValueError(f"monotonic_cst must be None or an array-like of -1, 0 or 1. Got {monotonic_cst!r}.")
    for index in np.flatnonzero(given):
        if columns[index].kind is Kind.NOMINAL:
            raise ValueError(
                f"Column {columns[index].name!r} is categorical and has no order, so monotonic_cst must be 0 for it."
            )
    return tuple(map(int, given)) if given.any() and (task.classes is None or task.sizes[0] == 2) else ()


def check_together(settings: Settings, training: Dataset) -> Settings:
    """Refuse the combinations that scikit-learn lacks too."""
    ours: dict[str, Any] = {
        'branching="multiway", or C4.5': settings.is_multiway,
        'criterion="error" or "gain_ratio"': settings.selection != BY_GAIN,
    }
    theirs: dict[str, Any] = {
        'splitter="random"': settings.is_random,
        "monotonic_cst": settings.monotonic,
        'criterion="absolute_error" or "poisson"': settings.criterion in BY_OWN_VALUES,
        "a large sparse X": isinstance(training.matrix, SparseRows),
    }
    axis_only = ours | {name: theirs[name] for name in ("monotonic_cst", "a large sparse X")}
    for first, second in (ours, theirs), (axis_only, {"oblique=True": settings.oblique}):
        for one, other in product(filter(first.get, first), filter(second.get, second)):
            raise ValueError(f"{other} cannot be combined with {one}. Leave out one of them.")
    if settings.criterion == POISSON:
        if (lowest := training.targets.min(axis=1)).min() < 0:
            raise ValueError(
                f"Some value(s) of y are negative, as in row {lowest.argmin()}, which is not allowed for Poisson "
                "regression. Use another criterion."
            )
        if not training.targets.any():
            raise ValueError(
                "Sum of y is not positive, which is necessary for Poisson regression. Use another criterion."
            )
    return settings


def _most_exact(training: Dataset) -> int:
    """The most categories of a column that an unpruned CART tree searches with no penalty; 0 if that covers all.

    A lone column has no rival, so nothing is gained by doubting it.
    """
    columns = () if training.schema.numeric else training.schema.columns
    most = max(FEW_CATEGORIES, min(_MANY_CATEGORIES, training.n_weighted_rows // 2))
    is_needed = len(columns) > 1 and any(each.kind is Kind.NOMINAL and len(each.levels) > most for each in columns)
    return most if is_needed else 0


def growth_settings(estimator: BaseModel, training: Dataset, in_forest: bool) -> Settings:
    n_rows, n_columns = training.n_weighted_rows, training.matrix.shape[1]
    is_random = estimator.splitter == "random"
    is_pruned = not in_forest and bool(estimator.pruning or estimator.early_stopping)
    max_columns, is_multiway = _count_columns(estimator.max_features, n_columns), estimator.branching == "multiway"
    is_auto = isinstance(estimator.category_penalty, str)
    has_penalty = in_forest or is_pruned if is_auto else bool(estimator.category_penalty)
    most_exact = _most_exact(training) if is_auto and not has_penalty and estimator._shuns_identifiers else 0
    counters = named_counters(training.schema, training.matrix) if has_penalty and training.groups is None else ()
    settings = Settings(
        criterion=_NAMED[estimator.criterion],
        selection=selection_rule(estimator.criterion, getattr(estimator, "split_information", ""), is_multiway),
        is_multiway=is_multiway,
        max_branches=int(estimator.max_branches) if is_multiway else 2,
        max_depth=estimator.max_depth and int(estimator.max_depth),
        max_leaves=estimator.max_leaf_nodes and int(estimator.max_leaf_nodes),
        max_columns=max_columns,
        min_rows_split=max(count_rows(estimator.min_samples_split, n_rows), 2),
        min_rows_leaf=count_rows(estimator.min_samples_leaf, n_rows),
        min_weight_share_leaf=float(estimator.min_weight_fraction_leaf),
        min_impurity_decrease=float(estimator.min_impurity_decrease),
        shuffle_columns=in_forest or is_random or estimator.random_state is not None or max_columns < n_columns,
        category_penalty=has_penalty or most_exact > 0,
        most_exact=most_exact,
        ignored=columns_to_ignore(training.schema, is_identifier, counters) if has_penalty or most_exact else (),
        ccp_alpha=float(estimator.ccp_alpha),
        is_random=is_random,
        oblique=(TO_AVERAGE if in_forest else TO_READ) if estimator.oblique else None,
        monotonic=_monotonic(estimator.monotonic_cst, training),
    )
    return check_together(settings, training)


def check_pruning(tree: BaseModel, method: Any, settings: dict[str, Any]) -> None:
    """The arguments of `prune`."""
    if not (isinstance(method, str) and method in _OF_METHOD):
        raise InvalidParameterError(f"method must be one of {list(_OF_METHOD)}. Got {method!r}.")
    allowed = _OF_METHOD[method] & {*tree._get_param_names()}
    if unknown := sorted(settings.keys() - allowed):
        raise InvalidParameterError(f'prune("{method}") has no setting {unknown[0]!r}. It takes {sorted(allowed)}.')


def check_bootstrap(forest: BaseModel) -> None:
    for name, unset in ("oob_score", False), ("max_samples", None), ("tune", None), ("quantiles", False):
        if not forest.bootstrap and getattr(forest, name, unset) != unset:
            raise InvalidParameterError(f"{name} needs bootstrap=True. Set bootstrap=True, or {name}={unset}.")
