"""Go back to how a fitted tree grew: its rows, its settings, and what it was before pruning."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sapwood.analysis.steps.trials import class_counts
from sapwood.data.matrix import SparseRows
from sapwood.data.schema import Kind
from sapwood.engine import BY_RATIO, TIE
from sapwood.estimators.base_tree import BaseTree, recipe_of, with_tree
from sapwood.explain.routes import Values, branches
from sapwood.learn.dataset import Dataset
from sapwood.learn.design_effect import design_effect
from sapwood.learn.folds import split_off, training_weights
from sapwood.learn.pruning.losses import HeldOut, Loss
from sapwood.learn.pruning.methods import read_held_out, scored_loss, training_rows
from sapwood.learn.pruning.selection import hold_out
from sapwood.learn.pruning.sequence import by_weakest_link
from sapwood.learn.settings import Settings
from sapwood.learn.trainer import Trainer
from sapwood.model.estimator import model_of, view_of
from sapwood.model.statistics import Statistics
from sapwood.model.tree import Tree
from sapwood.model.view import UNDEFINED, Node, TreeView, tree_behind


class Unpruned(NamedTuple):
    tree: Tree
    twins: dict[int, Node]  # its node for each of the model's that the same tests lead to
    has_penalty: bool


class Regrowth:
    """A fitted tree with the rows that it grew on."""

    def __init__(self, model: BaseTree, X: Any, y: Any, sample_weight: Any, validation: tuple[Any, Any, Any]) -> None:
        self.training, self.settings, self.held_out = _read(model, X, y, sample_weight)
        self.model = with_tree(model, replace(tree_behind(model.tree_), schema=self.training.schema))
        self._recipe = recipe_of(model)
        self.tree: TreeView = view_of(self.model, "worked_steps")
        if any(part is not None for part in validation):
            self.held_out = read_held_out(model_of(model), self.tree.class_factors, validation, "_val", self.tree.prior)
        self.by_ratio = self.settings.selection >= BY_RATIO
        self.split_information: str = getattr(model, "split_information", "entropy")
        self.weight: float = self.tree.root.weight
        self.unit: float = min(self.weight / self.tree.root.n_rows, 1.0)  # the weight that counts as one row
        self.is_cut_back = bool(model.pruning or model.early_stopping or model.ccp_alpha)
        has_categories = any(column.kind is Kind.NOMINAL for column in self.tree.schema.columns)
        if self.settings.category_penalty and model.pruning and has_categories and not model.edits:
            self.settings = self.settings if self.unpruned.has_penalty else self._unpruned_settings()

    @cached_property
    def trainer(self) -> Trainer:
        return Trainer(self.training, self.settings, self.model.n_jobs)

    @cached_property
    def unpruned(self) -> Unpruned:
        """A tree that was pruned after its fit may have grown without the penalty that pruning implies."""

        def likeness(found: Unpruned) -> tuple[int, bool]:
            return len(found.twins), self.was_pruned_from(found.tree)

        first = self._regrow(self.settings.category_penalty)
        if not first.has_penalty or likeness(first) == (self.tree.node_count, True):
            return first
        return max(first, self._regrow(False), key=likeness)

    def _regrow(self, has_penalty: bool) -> Unpruned:
        settings = self.settings if has_penalty else self._unpruned_settings()
        whole = self._recipe.grow(self.training, replace(settings, confidence=None, ccp_alpha=0.0))
        return Unpruned(whole, _match(self.tree.root, TreeView(whole).root), has_penalty)

    def _unpruned_settings(self) -> Settings:
        """With the penalty that the tree would have had without pruning."""
        plain = recipe_of(copy(self.model).set_params(pruning=None)).settings(self.training)
        return replace(
            self.settings, category_penalty=plain.category_penalty, most_exact=plain.most_exact, ignored=plain.ignored
        )

    @cached_property
    def design_effect(self) -> float:
        return design_effect(self.training) if self.model.adjust_p else 1.0

    @property
    def _loss(self) -> Loss:
        return scored_loss(self._recipe.pruning, self.unpruned.tree, self.training.targets)

    def _in_preorder(self, losses: Values) -> Values:
        return self._loss.as_given(losses[np.argsort(self.unpruned.tree.preorder)])

    @cached_property
    def weakest_links(self) -> tuple[Values, Values]:
        """For each node of the unpruned tree, the alpha at which its split is cut, and the loss that it removes."""
        sequence = by_weakest_link(self.unpruned.tree, self._loss.for_sequence)
        return self._in_preorder(sequence.levels), self._in_preorder(sequence.gains)

    @cached_property
    def validation_losses(self) -> tuple[Values, float] | None:
        """The summed loss of each node of the unpruned tree as a leaf, and the validation set's weight."""
        if self.held_out is None:
            return None
        whole, twins, _ = self.unpruned
        table, weight = self.model.pruning_table_, float(self.held_out.weights.sum())
        losses = self._in_preorder(self.held_out.sum_by_node(Statistics(whole), self._loss, None)[:, 0])
        own = sum(losses[twin.id] for number, twin in twins.items() if self.tree.feature[number] == UNDEFINED)
        if not np.isclose(own / weight, table["validation_loss"][table["chosen"]][0], atol=TIE * losses[0] / weight):
            raise ValueError("worked_steps needs the validation rows that pruned the tree. Pass them as X_val, y_val.")
        return losses, weight

    def was_pruned_from(self, whole: Tree) -> bool:
        """Whether the largest tree in `pruning_table_` has as many leaves."""
        table = getattr(self.model, "pruning_table_", None)
        return table is not None and bool(table["leaves"][-1] == len(whole.arrays.leaf_rows))


def _match(root: Node, whole: Node) -> dict[int, Node]:
    twins, stack = {}, [(root, whole)]
    while stack:
        node, twin = stack.pop()
        twins[node.id] = twin
        if _test_of(node) == _test_of(twin):
            stack += zip(node.children, twin.children, strict=True)
    return twins


def _test_of(node: Node) -> list[Any]:
    return [(condition.index, condition.high, condition.codes) for _, condition in branches(node)]


def _read(model: BaseTree, X: Any, y: Any, sample_weight: Any) -> tuple[Dataset, Settings, HeldOut | None]:
    (tree,) = model_of(model, "worked_steps").trees
    root = model.tree_.root
    training = training_rows(tree, tree.class_factors, (X, y, sample_weight), check=False)
    if isinstance(training.matrix, SparseRows):
        raise ValueError("worked_steps cannot take a large sparse X. Pass X.toarray(), or fit on fewer columns.")
    settings = (recipe := recipe_of(model)).settings(training)
    remedy = "Pass the same X, y and sample_weight as to fit."
    held_out = None
    if recipe.pruning.needs_validation and training.n_weighted_rows > root.n_rows:
        rows = split_off(float(model.validation_fraction), training, model.random_state)
        held_out = hold_out(training, rows)
        training = replace(training, weights=training_weights(training, (None, rows)))
        remedy += " If the validation set was split off by groups or without a seed, fit with X_val and y_val."
    error = ValueError(f"worked_steps needs the rows that the tree grew on, and these differ. {remedy}")
    try:
        training_rows(tree, None, (X, y, training.weights), check=True)
    except ValueError:
        raise error from None
    if tree.divides_rows and not np.allclose(class_counts(training, training.row_weights), root.value * root.weight):
        raise error
    return training, settings, held_out
