"""Which estimator of scikit-learn stands for which of Sapwood's."""

from typing import Any

from sklearn import ensemble, tree
from sklearn.base import BaseEstimator

import sapwood

_NAMES = {"ExtraTree": tree, "DecisionTree": tree, "ExtraTrees": ensemble, "RandomForest": ensemble}
# Sapwood's and scikit-learn's, each subclass before its base.
COUNTERPARTS: list[tuple[Any, Any]] = [
    (getattr(sapwood, name + task), getattr(theirs, name + task))
    for name, theirs in _NAMES.items()
    for task in ("Classifier", "Regressor")
]


def with_parameters_of(model: BaseEstimator, kind: Any, **changes: Any) -> Any:
    """An unfitted `kind` with the parameters that it shares with `model`."""
    given = model.get_params(deep=False) | changes
    if given.get("criterion") == "friedman_mse":
        given["criterion"] = "squared_error"
    return kind(**{name: given[name] for name in kind().get_params(deep=False) if name in given})
