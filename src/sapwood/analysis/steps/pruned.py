"""Why pruning made a leaf of a node, with the method's own numbers."""

from collections.abc import Iterator

import numpy as np

from sapwood.analysis.steps.document import Line
from sapwood.analysis.steps.formulas import word_weight
from sapwood.analysis.steps.regrowth import Regrowth
from sapwood.analysis.steps.validated import best_below, by_folds, by_validation_set
from sapwood.engine import PRUNE_SLACK, estimate_errors
from sapwood.learn.pruning.significance import as_evidence, chi_square_test, f_test
from sapwood.model.tree import Tree
from sapwood.model.view import Node


def why_pruned(regrowth: Regrowth, whole: Tree, twin: Node) -> Iterator[Line]:
    """`twin` is the node in the unpruned tree, `whole`."""
    model, below = regrowth.model, list(twin.walk())
    leaves = [node for node in below if node.is_leaf]
    yield Line(f"Pruned: a subtree of {len(leaves):,} leaves grew here, and was cut off.")
    if model.ccp_alpha:
        removed = (twin.weight * twin.impurity - sum(leaf.weight * leaf.impurity for leaf in leaves)) / regrowth.weight
        if (alpha := max(removed, 0) / (len(leaves) - 1)) <= model.ccp_alpha:
            words = "the tree's impurity that it removes for each added leaf, which is not above ccp_alpha"
            yield Line(words, f"{max(removed, 0):.4g}/{len(leaves) - 1} = {alpha:.4g} ≤ {model.ccp_alpha:.4g}", 2)
            return
    if model.pruning == "pessimistic" and regrowth.tree.decision.has_rule:
        yield Line("at the upper bound on its errors, a leaf here costs no more than the subtree", level=2)
    elif model.pruning == "pessimistic":
        yield from _pessimistic(regrowth, below)
    elif model.pruning == "chi2":
        yield _insignificant(regrowth, whole, twin)
    elif model.pruning == "cv" and regrowth.was_pruned_from(whole):
        yield from by_folds(regrowth, below)
    elif model.pruning == "cv":
        yield Line("cross-validation kept a tree that lacks it", level=2)
    elif model.pruning == "reduced_error":
        yield Line("on the validation rows, a leaf here has no higher a loss than the subtree", level=2)
        if regrowth.was_pruned_from(whole):
            yield from by_validation_set(regrowth, below)
    if model.early_stopping:
        yield Line("early stopping also drops the splits made after the validation loss stopped falling", level=2)


def _pessimistic(regrowth: Regrowth, below: list[Node]) -> Iterator[Line]:
    confidence = float(regrowth.model.confidence)
    rows = np.array([node.weight for node in below]) / regrowth.unit
    top_shares = np.stack([node.value.max(axis=1) for node in below])
    as_leaves = estimate_errors(rows, top_shares, confidence)
    as_tree = best_below(below, lambda node: as_leaves[node.id - below[0].id], PRUNE_SLACK)
    wrong = np.mean(rows[0] * (1 - below[0].value.max(axis=1)))
    seen = f"{word_weight(wrong)} wrong of {word_weight(rows[0])}"
    yield Line(f"estimated errors of a leaf ({seen}) at confidence {confidence}", f"{as_leaves[0]:.3f}", 2)
    yield Line("estimated errors of the subtree, itself pruned", f"{as_tree:.3f}", 2)
    yield Line(f"a leaf is kept unless it is worse by more than {PRUNE_SLACK:.1f}", level=2)


def _insignificant(regrowth: Regrowth, whole: Tree, twin: Node) -> Line:
    model = regrowth.model
    statistics = as_evidence(whole, regrowth.design_effect)
    name, test = ("chi-square", chi_square_test) if whole.task.classes else ("F", f_test)
    n_branches = np.array([sum(child.weight > 0 for child in twin.children)], np.float64)
    (p,) = test(statistics, np.flatnonzero(whole.preorder == twin.id), n_branches, bool(model.adjust_p))
    adjusted = " once that is shared among all the cuts, columns and nodes tested" if model.adjust_p else ""
    return Line(
        f"the {name} test of its split gives p = {p:.3g}, which does not pass "
        f"significance={model.significance}{adjusted}",
        level=2,
    )
