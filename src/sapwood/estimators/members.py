"""People trim and merge forests by editing `estimators_`, so a forest's answers follow that list."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from sapwood.estimators.base_tree import BaseTree
from sapwood.model.ensemble import Ensemble
from sapwood.model.tree import Tree


class _Look(NamedTuple):
    """Reading every estimator's tree takes as long as predicting a row, so the last look is kept."""

    estimators: list[Any]
    last_change: object  # `BaseTree`'s at the time
    edited: Ensemble | None


_LOOKS: WeakKeyDictionary[Ensemble, _Look] = WeakKeyDictionary()  # by the ensemble that was fitted


def _go_together(trees: list[Tree], fitted: Ensemble) -> bool:
    schema = Ensemble([*fitted.trees, *trees]).schema
    return all(
        schema.united(tree.schema) and tree.outputs.matches(fitted.outputs) and not tree.divides_rows for tree in trees
    )


def follow_edits(fitted: Ensemble, estimators: Any) -> Ensemble:
    """The trees of `estimators`, which at first were those of `fitted`."""
    look, last_change = _LOOKS.get(fitted), BaseTree._last_change
    if look and look.last_change is last_change and type(estimators) is list and look.estimators == estimators:
        return look.edited or fitted
    try:
        trees = [estimator.tree_._tree for estimator in estimators]
    except (AttributeError, TypeError):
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
    _LOOKS[fitted] = _Look(list(estimators), last_change, edited)
    return edited or fitted
