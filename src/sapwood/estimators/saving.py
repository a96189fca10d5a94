"""Turn an estimator into the entries of a model file, and back."""

import os
from pathlib import Path
from typing import Any

import numpy as np

import sapwood
from sapwood.data.table import Table
from sapwood.estimators.base import BaseModel, install
from sapwood.estimators.base_tree import BaseTree, with_tree
from sapwood.model.file.container import DamagedError, require
from sapwood.model.file.entries import Entry
from sapwood.model.file.reading import open_model
from sapwood.model.file.writing import write_model

# By its key in the file: each fitted attribute that does not follow from the model, and its type.
_ATTRIBUTES: dict[str, tuple[str, type]] = {
    "source": ("source_", object),
    "max_features": ("max_features_", int),
    "pruning_table": ("pruning_table_", Table),
    "oob_score": ("oob_score_", float),
    "oob_prediction": ("oob_prediction_", np.ndarray),
    "oob_decision_function": ("oob_decision_function_", np.ndarray),
    "oob_curve": ("oob_curve_", np.ndarray),
    "best_params": ("best_params_", dict),
    "tuning_table": ("tuning_table_", Table),
    "lower_bound": ("lower_bound_", float),
}


def _estimator_class(name: str) -> type[BaseModel] | None:
    found = getattr(sapwood, name) if name in sapwood.__all__ else None
    return found if isinstance(found, type) and issubclass(found, BaseModel) else None


def _entry_of(estimator: BaseModel) -> Entry:
    name, own = type(estimator).__name__, vars(estimator)
    if _estimator_class(name) is not type(estimator):
        raise TypeError(f"{name} is not one of Sapwood's own classes, and a model file holds no code. Use pickle.")
    estimator._validate_params()
    parameters = {parameter: own[parameter] for parameter in estimator._get_param_names()}
    attributes = {key: own[attribute] for key, (attribute, _) in _ATTRIBUTES.items() if attribute in own}
    return Entry(name, parameters, attributes, estimator._model())


def save(estimator: BaseModel, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to a file."""
    members = estimator.estimators_ if estimator._model().is_forest else []
    write_model(Path(path).expanduser(), _entry_of(estimator), list(map(_entry_of, members)))


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `save` wrote, in this release or an earlier one. No code in the file can run.

    Raises
    ------
    ValueError
        If the file is not a model, is cut off or altered, or has a newer format.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sapwood import DecisionTreeClassifier, load
    >>> with TemporaryDirectory() as folder:
    ...     DecisionTreeClassifier().fit([[1], [9]], ["low", "high"]).save(f"{folder}/tree.sapwood")
    ...     load(f"{folder}/tree.sapwood").predict([[8]]).tolist()
    ['high']
    """
    with open_model(Path(path).expanduser()) as (forest, runs):
        members: list[BaseTree] = []
        for entry, trees, states in runs:
            first = _revive(entry)
            require(first._divides_rows == trees[0].divides_rows, "a tree's description is not valid")
            members += (with_tree(first, tree, random_state=state) for tree, state in zip(trees, states, strict=True))
        if forest is not None:
            return _revive(forest, estimators_=members)
        (tree,) = members
        return tree


def _revive(entry: Entry, **attributes: Any) -> Any:
    if (kind := _estimator_class(entry.kind)) is None:
        raise DamagedError(f"it names an unknown estimator, {entry.kind!r:.60}")
    estimator = kind(**entry.parameters)
    estimator._validate_params()
    require(isinstance(entry.model.task, kind._task), "its estimator does not suit its outputs")
    require(issubclass(kind, BaseTree) != entry.model.is_forest, "its estimator does not suit its trees")
    for key, (name, wanted) in _ATTRIBUTES.items():
        if key in entry.attributes:
            require(isinstance(entry.attributes[key], wanted), f"{name} has the wrong type")
            attributes[name] = entry.attributes[key]
    return install(estimator, entry.model, **attributes)
