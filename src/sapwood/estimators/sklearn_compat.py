"""Every private name of scikit-learn is taken from here, where its loss is one clear error."""

from pkgutil import resolve_name
from typing import Any

import sklearn
from sklearn.base import BaseEstimator


def _private(name: str) -> Any:
    try:
        return resolve_name(f"sklearn.{name}")
    except (ImportError, AttributeError) as error:
        raise ImportError(
            f"Sapwood needs sklearn.{name}, which scikit-learn {sklearn.__version__} lacks. Upgrade Sapwood, or "
            "install an earlier scikit-learn."
        ) from error


HasMethods = _private("utils._param_validation:HasMethods")
Hidden = _private("utils._param_validation:Hidden")
Interval = _private("utils._param_validation:Interval")
InvalidParameterError = _private("utils._param_validation:InvalidParameterError")
RealNotInt = _private("utils._param_validation:RealNotInt")
StrOptions = _private("utils._param_validation:StrOptions")
take_rows = _private("utils:_safe_indexing")
validate_parameter_constraints = _private("utils._param_validation:validate_parameter_constraints")

# `BaseModel` overrides these, which would do nothing if scikit-learn no longer called them.
for _hook in "_get_param_names", "_validate_params", "_repr_mimebundle_":
    _private(f"base:BaseEstimator.{_hook}")


def tree_internals() -> tuple[Any, Any]:
    """Return the class of a fitted scikit-learn `tree_` and the type of its nodes. They load only when needed."""
    return _private("tree._tree:Tree"), _private("tree._tree:NODE_DTYPE")


def categories_of(tree: BaseEstimator) -> tuple[Any, Any]:
    """Return each column's count of categories in a scikit-learn model, and its encoder of them or None."""
    return tree._categorical_counts, tree._categorical_encoder


def training_rows_of(forest: BaseEstimator) -> int:
    """Return the number of rows that a scikit-learn forest was fitted on."""
    return forest._n_samples


def set_training_rows(forest: BaseEstimator, n_rows: int) -> None:
    """Tell a scikit-learn forest how many rows it was fitted on."""
    forest._n_samples = n_rows
