"""What estimators do with Dask collections."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sapwood.estimators.base import BaseModel
from sapwood.learn.dask.fit import Request, Result, grow_on_cluster
from sapwood.learn.dask.table import ONE_OUTPUT
from sapwood.learn.dataset import Dataset
from sapwood.learn.recipe import Pruning

_ALLOWED: dict[str, tuple[Any, ...]] = {
    "criterion": ("gini", "entropy", "log_loss", "squared_error", "friedman_mse"),
    "splitter": ("best",),
    "branching": ("binary",),
    "pruning": (None, "chi2", "pessimistic"),
    "class_weight": (None, "balanced"),  # or a dict
    **dict.fromkeys(["max_leaf_nodes", "monotonic_cst", "tune", "edits"], (None,)),
    **dict.fromkeys(["oblique", "early_stopping", "oob_score", "warm_start", "quantiles"], (False,)),
}


def check_supported(estimator: BaseModel, in_python: bool = True) -> None:
    remedy = "or fit on rows in memory, such as X.compute() or a sample" if in_python else "or leave out --scheduler"
    if not estimator._fits_on_cluster:
        raise ValueError(
            f"{type(estimator).__name__} is not supported on a cluster. Use a decision tree or a random forest, "
            f"{remedy}."
        )
    for name, allowed in _ALLOWED.items():
        value = vars(estimator).get(name, allowed[0])
        if isinstance(value, dict) or (np.ndim(value) == 0 and value in allowed):
            continue
        choices = " or ".join(repr(each) for each in allowed if each != "friedman_mse")
        if in_python and name in ("pruning", "early_stopping"):
            choices += ' (and call prune("reduced_error", X_val, y_val) afterwards)'
        raise ValueError(f"{name}={value!r} is not supported on a cluster. Use {choices}, {remedy}.")


def grow(estimator: BaseModel, data: tuple[Any, Any, Any], settle: Callable[..., Any]) -> Result:
    check_supported(estimator)
    if np.prod(getattr(data[1], "shape", ())[1:]) > 1:
        raise ValueError(ONE_OUTPUT)
    sampling = (bool(getattr(estimator, "bootstrap", False)), getattr(estimator, "max_samples", None))

    def check_and_settle(outline: Dataset) -> Any:
        estimator._decide(outline.task, int)  # raises before any tree grows
        return settle(outline)

    adjusts_p = Pruning.of(estimator).adjusts_p
    request = Request(estimator._reading(), check_and_settle, *sampling, estimator.n_jobs, adjusts_p)
    return grow_on_cluster(data, request)
