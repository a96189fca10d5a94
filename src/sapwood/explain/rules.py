"""A tree as one rule for each leaf."""

from typing import Any

import numpy as np

from sapwood.data.table import Table
from sapwood.explain.fit_of_nodes import accuracies, is_leaf_with_weight
from sapwood.explain.fitted import fitted_tree
from sapwood.explain.merging import IN_FULL, paths_to, word_path
from sapwood.explain.whole_table import WholeTable
from sapwood.explain.wording import Style
from sapwood.model.view import Node, TreeView


def rules(model: Any) -> Table:
    """The table that a fitted tree's `rules` method returns."""
    tree = fitted_tree(model, "rules")
    found = list_rules(tree, leaves_with_weight(tree))
    return WholeTable(
        {
            "leaf": [leaf.id for leaf, _, _ in found],
            "rule": [words for _, words, _ in found],
            "prediction": [leaf.prediction for leaf, _, _ in found],
            "rows": [leaf.n_rows for leaf, _, _ in found],
            "accuracy" if tree.outputs.classes else "rmse": np.array([score for _, _, score in found]),
        }
    )


def leaves_with_weight(tree: TreeView) -> list[int]:
    return np.flatnonzero(is_leaf_with_weight(tree)).tolist()


def list_rules(tree: TreeView, leaves: list[int], style: Style = IN_FULL) -> list[tuple[Node, str, float]]:
    """Each of these leaves in preorder, with its rule, and its accuracy or root mean squared error."""
    scores = accuracies(tree).mean(axis=1) if tree.outputs.classes else np.sqrt(tree.squared_errors)
    return [(leaf, word_path(path, style), float(scores[leaf.id])) for leaf, path in paths_to(tree, leaves)]
