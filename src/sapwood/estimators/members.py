"""People trim and merge forests by editing `estimators_`, so a forest's answers follow that list."""

from typing import NamedTuple

from sapwood.estimators.base import BaseModel
from sapwood.estimators.base_tree import BaseTree
from sapwood.model.ensemble import Ensemble
from sapwood.model.fitted import FittedModel
from sapwood.model.provenance import Provenance
from sapwood.model.tree import Tree
from sapwood.model.view import tree_behind


class _Look(NamedTuple):
    """Reading every estimator's tree takes as long as predicting a row, so the last look is kept."""

    estimators: list[BaseTree]
    last_change: object  # `BaseModel`'s at the time
    edited: Ensemble | None


def trees_of(members: list[BaseTree]) -> list[Tree]:
    """Return the tree of each of a forest's estimators."""
    return [tree_behind(each.tree_) for each in members]


def model_of_forest(members: list[BaseTree], provenance: Provenance) -> FittedModel:
    """Return the model of a forest whose `estimators_` are to be these."""
    return FittedModel(Ensemble(trees_of(members)), provenance, is_forest=True)


def _go_together(trees: list[Tree], fitted: Ensemble) -> bool:
    schema = Ensemble([*fitted.trees, *trees]).schema
    return all(
        schema.united(tree.schema) and tree.task.matches(fitted.task) and not tree.divides_rows for tree in trees
    )


def follow_edits(fitted: Ensemble, estimators: list[BaseTree]) -> Ensemble:
    """The trees of `estimators`, which at first were those of `fitted`."""
    look, last_change = fitted.memo, BaseModel._last_change
    if (
        look is not None
        and look.last_change is last_change
        and type(estimators) is list
        and look.estimators == estimators
    ):
        return look.edited or fitted
    try:
        trees = trees_of(estimators)
    except AttributeError, TypeError:
        trees = []
    if trees == fitted.trees:
        edited = None
    elif look and look.edited and trees == look.edited.trees:
        edited = look.edited
    elif trees and _go_together(trees, fitted):
        edited = Ensemble(trees)
    else:
        raise ValueError(
            "estimators_ must hold one Sapwood tree or more, all fitted on the forest's columns and classes, "
            "and none by C4.5."
        )
    fitted.memo = _Look(list(estimators), last_change, edited)
    return edited or fitted
