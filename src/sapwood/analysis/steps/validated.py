"""The losses by which cross-validation, or a validation set, cut off a subtree."""

from collections.abc import Callable, Iterator

import numpy as np

from sapwood.analysis.steps.document import Line
from sapwood.analysis.steps.formulas import word_weight
from sapwood.analysis.steps.regrowth import Regrowth
from sapwood.engine import TIE
from sapwood.explain.losses import name_loss
from sapwood.explain.text.numerals import word_count
from sapwood.model.view import Node


def best_below(below: list[Node], as_leaf: Callable[[Node], float], slack: float = 0.0) -> float:
    """The loss of a subtree, given in preorder, once all but its top has been pruned from the bottom up."""
    as_tree, best = 0.0, dict[int, float]()
    for node in reversed(below):
        as_tree = as_leaf(node) if node.is_leaf else sum(best[child.id] for child in node.children)
        best[node.id] = as_leaf(node) if as_leaf(node) <= as_tree + slack else as_tree
    return as_tree


def by_folds(regrowth: Regrowth, below: list[Node]) -> Iterator[Line]:
    """`below` is the subtree in the unpruned tree, in preorder."""
    table, name = regrowth.model.pruning_table_, name_loss(regrowth.model)
    levels, gains = regrowth.weakest_links
    level = levels[below[0].id] * (1 - TIE)
    last = [node for node in below if not node.is_leaf and levels[node.id] >= level]  # they are cut together
    removed = sum(gains[node.id] for node in last)
    added = sum(max(sum(child.weight > 0 for child in node.children) - 1, 1) for node in last)
    words = (
        f"training {'entropy' if name == 'Brier score' else name} that it removes at best, for each leaf that it adds"
    )
    yield Line(words, f"{removed:.4g}/{added} = {removed / added:.4g}", 2)

    # The table runs from the root alone to the whole tree.
    keeps = min(int(np.count_nonzero(table["alpha"] >= level)), len(table) - 1)
    losses, chosen = table["validation_loss"], table["chosen"].argmax()
    for words, row in ("the smallest tree that keeps this split", keeps), ("the chosen tree", chosen):
        leaves = word_count(table["leaves"][row], "leaf", "leaves")
        yield Line(f"cross-validated {name} of {words} ({leaves})", f"{losses[row]:.4g}", 2)
    if "limit" not in table:  # a model of format 1
        return
    words = "cross-validation kept the smallest tree under its limit, the least loss + the room that se_rule gives"
    least, limits = losses.min(), table["limit"]
    yield Line(words, f"{least:.4g} + {limits[chosen] - least:.4g} = {limits[chosen]:.4g}", 2)
    if losses[chosen] > limits[chosen] + TIE * losses[0]:
        yield Line("the root alone is kept all the same, as no tree clearly beats it by the Brier score", level=2)


def by_validation_set(regrowth: Regrowth, below: list[Node]) -> Iterator[Line]:
    if (found := regrowth.validation_losses) is None:
        yield Line("pass X_val and y_val to see the two losses", level=2)
        return
    losses, weight = found
    name = name_loss(regrowth.model)
    as_tree = best_below(below, lambda node: losses[node.id])
    for words, loss in ("a leaf here", losses[below[0].id]), ("the subtree, itself pruned", as_tree):
        formula = f"{loss:.6g}/{word_weight(weight)} = {loss / weight:.4g}"
        yield Line(f"the part of the validation {name} from {words}", formula, 2)
