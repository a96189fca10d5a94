"""Get from whatever a user passed to its `FittedModel`, or say what to pass."""

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from sapwood.model.fitted import FittedModel
from sapwood.model.view import TreeView, tree_behind


class Estimator(BaseEstimator):
    """Every Sapwood tree and forest is one. Other folders use only its public members, and `model_of`."""

    def __sapwood_model__(self) -> FittedModel:
        """Return the model as it now predicts, or raise `NotFittedError`."""
        raise NotImplementedError


class TreeEstimator(Estimator):
    """Every single tree is one."""

    tree_: TreeView


def model_of(estimator: Estimator, caller: str = "using it") -> FittedModel:
    """Return the model of a fitted tree or forest. Errors name the function `caller`."""
    _check_is_ours(estimator, caller, "tree or forest")
    try:
        return estimator.__sapwood_model__()
    except NotFittedError:
        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet. Call fit before {caller}.") from None


def view_of(estimator: Estimator, caller: str) -> TreeView:
    """Return the `tree_` of a fitted tree, as it now decides."""
    _check_is_ours(estimator, caller, "tree")
    if not isinstance(estimator, TreeEstimator):
        raise TypeError(
            f"{caller} shows one tree, but this {type(estimator).__name__} is a forest. "
            "Pass one of the fitted forest's trees: forest.estimators_[i]."
        )
    decision, view = model_of(estimator, caller).decision, estimator.tree_
    return view if view.decision is decision else TreeView(tree_behind(view), decision)


def _check_is_ours(estimator: object, caller: str, wanted: str) -> None:
    if not isinstance(estimator, Estimator):
        kind = type(estimator)
        raise TypeError(
            f"{caller} takes a fitted Sapwood {wanted}, such as sapwood.DecisionTreeClassifier().fit(X, y), not a "
            f"{kind.__module__}.{kind.__qualname__}."
            + " Convert a scikit-learn model with from_sklearn first."
            * hasattr(estimator, "decision_path")
        )
