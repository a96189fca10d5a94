"""Get at the trees inside whatever a user passed, or say what to pass."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError

from sapwood.data.encode import Matrix
from sapwood.learn.pruning.losses import is_pruned_by_brier
from sapwood.model.ensemble import Ensemble
from sapwood.model.view import TreeView


def fitted_tree(model: Any, caller: str) -> TreeView:
    """The `tree_` of a fitted Sapwood tree. Errors name the function `caller`."""
    if isinstance(tree := getattr(model, "tree_", None), TreeView):
        return tree
    _check_is_ours(model, caller, "tree")
    if hasattr(model, "n_estimators"):
        raise TypeError(
            f"{caller} shows one tree, but this {type(model).__name__} is a forest. "
            "Pass one of the fitted forest's trees: forest.estimators_[i]."
        )
    raise _not_fitted(model, caller)


def fitted_ensemble(model: Any, caller: str) -> Ensemble:
    """The trees of a fitted Sapwood tree or forest."""
    _check_is_ours(model, caller, "tree or forest")
    if not hasattr(model, "n_features_in_"):
        raise _not_fitted(model, caller)
    return model._model()


def mean_answers(model: Any, matrix: Matrix) -> NDArray[np.float64]:
    """Rows × slots of a fitted model's probabilities or numbers, for rows that are already encoded."""
    return model._model().mean(matrix, model.n_jobs, model._votes())


def name_loss(model: Any) -> str:
    """The loss of a tree's `pruning_table_`, or of a forest's `oob_curve_`."""
    if not hasattr(model, "classes_"):
        return "mean squared error"
    tree = getattr(model, "tree_", None)
    return "Brier score" if tree and is_pruned_by_brier(model, tree.outputs, tree.slot_values(0)) else "error rate"


def _check_is_ours(model: Any, caller: str, wanted: str) -> None:
    kind = type(model)
    if not (hasattr(kind, "fit") and any(base.__module__.startswith("sapwood.") for base in kind.__mro__)):
        raise TypeError(
            f"{caller} takes a fitted Sapwood {wanted}, such as sapwood.DecisionTreeClassifier().fit(X, y), "
            f"not a {kind.__module__}.{kind.__qualname__}."
        )


def _not_fitted(model: Any, caller: str) -> NotFittedError:
    return NotFittedError(f"This {type(model).__name__} is not fitted yet. Call fit before {caller}.")
