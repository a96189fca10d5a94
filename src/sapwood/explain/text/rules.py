"""A tree as one rule for each leaf."""

from collections.abc import Iterator, Set
from typing import Any

import numpy as np

from sapwood.data.table import Table
from sapwood.explain.fit_of_nodes import accuracies, is_leaf_with_weight
from sapwood.explain.interest import Interest
from sapwood.explain.new_rows import NewRows
from sapwood.explain.text.merging import paths_to, word_path
from sapwood.explain.text.whole_table import WholeTable
from sapwood.explain.text.wording import Style, word_set
from sapwood.model.condition import Condition, Remainder
from sapwood.model.estimator import Estimator, model_of, view_of
from sapwood.model.view import Node, TreeView
from sapwood.runtime.numerics import whole_if_so

_NAMES_A_COLUMN, _ALWAYS_LISTED = 500_000, 20  # in all the rules together, and in each


class _Sets:
    """Names the long lists of categories, so that each is written once and not in every rule below it."""

    def __init__(self) -> None:
        self._names: dict[int, tuple[str, Set[int]]] = {}  # by identity, so the set is kept
        self._unwritten: list[str] = []

    def name(self, condition: Condition) -> str:
        column, chain, link = condition.column, list[Set[int]](), condition.codes
        while link is not None and id(link) not in self._names and len(link) < len(column.levels):
            chain.append(link)
            link = link.whole if isinstance(link, Remainder) else None
        for link in reversed(chain):
            if isinstance(link, Remainder):
                start = self._names.get(id(link.whole), ["every category"])[0]
                meaning = f"{start} but {word_set(column, link.removed)}"
            else:
                meaning = word_set(column, link)
            self._names[id(link)] = (name := f"set {len(self._names) + 1}"), link
            self._unwritten.append(f"{name} = {meaning}")
        return self._names[id(condition.codes)][0]

    def take_new(self) -> str:
        new, self._unwritten = self._unwritten, []
        return "; ".join(new)


def rules(model: Estimator, data: tuple[Any, Any, Any] | None = None, level: float = 0.95) -> Table:
    """The table that a fitted tree's `rules` method returns."""
    tree, sets, fitted = view_of(model, "rules"), _Sets(), model_of(model)
    new = data and NewRows(fitted, tree, data, level)
    leaves = np.flatnonzero(is_leaf_with_weight(tree) | (new.counts > 0 if new else False)).tolist()
    style = Style(max_levels=max(_NAMES_A_COLUMN // len(leaves), _ALWAYS_LISTED), name_set=sets.name)
    lines = [
        (leaf.id, words, leaf.prediction, leaf.n_rows, score, sets.take_new())
        for leaf, words, score in list_rules(tree, leaves, style)
    ]
    names = "leaf", "rule", "prediction", "rows", "accuracy" if tree.task.classes else "rmse", "sets"
    columns: dict[str, Any] = dict(zip(names, zip(*lines, strict=True), strict=True))
    columns[names[4]], listed_sets = np.array(columns[names[4]]), columns.pop("sets")
    if (code := fitted.positive if new else tree.positive) is not None:
        own = Interest(tree, code)
        figures = {"share": own.shares, "cases": own.cases, "rate": own.rates, "lift": own.lifts}
        columns |= {
            name: whole_if_so(each[leaves]) if name == "cases" else each[leaves] for name, each in figures.items()
        }
    columns |= {name: each[leaves] for name, each in new.figures().items()} if new else {}
    return WholeTable(columns | ({"sets": listed_sets} if any(listed_sets) else {}))


def leaves_with_weight(tree: TreeView) -> list[int]:
    return np.flatnonzero(is_leaf_with_weight(tree)).tolist()


def list_rules(tree: TreeView, leaves: list[int], style: Style) -> Iterator[tuple[Node, str, float]]:
    """Each of these leaves in preorder, with its rule, and its accuracy or root mean squared error."""
    scores = accuracies(tree).mean(axis=1) if tree.task.classes else np.sqrt(tree.squared_errors)
    return ((leaf, word_path(path, style), float(scores[leaf.id])) for leaf, path in paths_to(tree, leaves))
