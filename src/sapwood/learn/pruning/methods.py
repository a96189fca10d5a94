"""What a single tree's pruning parameters ask for."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.encode import require_columns
from sapwood.data.source import is_dask
from sapwood.data.targets import encode_groups
from sapwood.engine import SQUARED_ERROR
from sapwood.learn.dataset import Dataset, class_totals, with_prior
from sapwood.learn.design_effect import design_effect
from sapwood.learn.folds import split_off, training_weights
from sapwood.learn.metrics import Reader, read_in_full, read_like
from sapwood.learn.pruning.losses import HeldOut, Loss
from sapwood.learn.pruning.pessimistic import replace_subtrees
from sapwood.learn.pruning.selection import Pruned, cross_validate, describe_pruning, hold_out, reduce_error, stop_early
from sapwood.learn.pruning.significance import prune_insignificant
from sapwood.learn.recipe import Pruning, Recipe
from sapwood.learn.settings import Settings
from sapwood.model.codec import read_split
from sapwood.model.ensemble import Ensemble
from sapwood.model.statistics import Statistics, rarer_class
from sapwood.model.tree import Tree
from sapwood.runtime.numerics import in_range, safe_scale

Data = tuple[Any, Any, Any]  # X, y and sample_weight


def _loss_of_rows(asked: Pruning, training: Dataset) -> Loss:
    task, targets = training.task, training.targets
    if not task.classes:
        return Loss(task.loss_criterion, task.unit(targets))
    return asked.loss_of_classes(task, class_totals(targets, task, training.weights), lambda: task.rarer or 0)


def scored_loss(asked: Pruning, tree: Tree, targets: NDArray[Any] | None = None) -> Loss:
    """The loss that prunes a fitted tree. A regression's takes its unit from `targets`, or else from the tree."""
    if tree.task.classes is None:
        return Loss(SQUARED_ERROR, safe_scale(Statistics(tree).values if targets is None else targets))
    return asked.loss_of_classes(tree.task, Statistics(tree).values_at(0), partial(rarer_class, tree))


def read_held_out(
    model: Reader,
    factors: NDArray[np.float64] | None,
    data: Data,
    suffix: str,
    prior: NDArray[np.float64] | None = None,
) -> HeldOut:
    """Encode rows as the training rows were. Errors call the arguments X, y and sample_weight, with `suffix`."""
    if data[0] is None or data[1] is None:
        raise ValueError(f"X{suffix} and y{suffix} go together, and one is missing. Pass both.")
    try:
        rows = with_prior(read_like(model, data, factors if prior is None else None), prior)
    except ValueError as error:
        raise ValueError(f"The validation set (X{suffix}, y{suffix}) cannot be used. {error}") from None
    return HeldOut(rows.matrix, rows.targets, in_range(rows.row_weights))


def fit_pruned(recipe: Recipe, training: Dataset, settings: Settings, validation: Data) -> Pruned:
    """Grow a tree, stop early if asked, and prune."""
    asked, seed, held_out = recipe.pruning, recipe.seed(settings), None
    method, n_jobs = asked.pruning, asked.n_jobs
    if any(part is not None for part in validation):
        held_out = read_held_out(training, training.class_factors, validation, "_val", training.prior)
    elif asked.needs_validation:
        rows = split_off(float(asked.validation_fraction), training, asked.random_state)
        held_out = hold_out(training, rows)
        training = replace(training, weights=training_weights(training, (None, rows)))
    loss = _loss_of_rows(asked, training)
    trainer, tree = recipe.trainer(training, settings), None
    if held_out and asked.early_stopping:
        tree, table = stop_early(trainer, seed, held_out, loss, int(asked.n_iter_no_change), float(asked.tol))
        if method is None:
            return Pruned(tree, table)
        trainer = trainer.with_settings(max_leaves=max(len(tree.arrays.leaf_rows), 2))
    if method == "cv":
        return cross_validate(trainer, tree, seed, asked.cv, asked.random_state, loss, float(asked.se_rule))
    tree = tree or trainer.one(partial(trainer.grow, lambda: training.row_weights, seed))
    if held_out and method == "reduced_error":
        return reduce_error(tree, held_out, loss, n_jobs)
    # C4.5 prunes as it grows.
    pruned = tree if settings.confidence else prune_by_counts(asked, tree, _effect(asked, training))
    return Pruned(pruned, describe_pruning(tree, pruned, loss, held_out, n_jobs))


def _effect(asked: Pruning, training: Dataset) -> float:
    return design_effect(training) if asked.adjusts_p else 1.0


def prune_by_counts(asked: Pruning, tree: Tree, effect: float = 1.0) -> Tree:
    """Prune by a method that reads only the counts in the tree's nodes. `effect` is the rows' design effect."""
    if asked.pruning == "chi2":
        return prune_insignificant(tree, float(asked.significance), bool(asked.adjust_p), effect)
    return replace_subtrees(tree, float(asked.confidence), asked.decision(tree.task, partial(rarer_class, tree)))


def training_rows(
    tree: Tree, factors: NDArray[np.float64] | None, data: Data, check: bool, remedy: str = ""
) -> Dataset:
    """Read the rows that a tree was fitted on, and with `check` see that they give its leaves."""
    require_columns(data[0], tree.schema)  # also those that the tree never tests
    training, statistics = read_in_full(Ensemble([tree]), data, factors), Statistics(tree)
    matrix, targets = training.matrix, training.targets
    differs = bool(tree.task.classes and targets.min() < 0)
    differs |= check and (
        training.n_weighted_rows != statistics.rows[0]
        or not np.isclose(training.row_weights.sum(), statistics.weights[0], atol=0)
    )
    if check and not (differs or tree.divides_rows or len(tree.arrays.node_values)):
        loss = Loss(tree.task.squares_criterion, statistics.unit)
        own = in_range(training.row_weights)
        found = HeldOut(matrix, targets, own).sum_by_node(statistics, loss, 1)[:, 0] / own.sum()
        differs = abs(found[statistics.leaves].sum() - loss.in_training(statistics)) > 1e-6 * found[0] + 1e-300
    if differs:
        raise ValueError(
            f"This method needs the rows that the tree was fitted on. Pass the same X, y and sample_weight{remedy}."
        )
    return replace(training, prior=tree.prior)


def grouped(training: Dataset, groups: Any) -> Dataset:
    return replace(training, groups=None if groups is None else encode_groups(groups, len(training.matrix)))


def _has_tests_of_c45(tree: Tree) -> bool:
    """Subtree raising knows only thresholds and a branch for each category, and would leave any notes behind."""
    arrays, widths = tree.arrays, tree.schema.n_levels.tolist()
    others = np.flatnonzero(~(arrays.is_leaf() | arrays.has_threshold()))
    splits = (read_split(arrays, node, 0) for node in others.tolist())
    is_plain = all(split.branches == {code: code for code in range(widths[split.column])} for split in splits)
    return is_plain and bool(arrays.has_branch_by_category()[others].all()) and not tree.notes


def prune_fitted(recipe: Recipe, grown_by: Recipe, tree: Tree, data: Data, groups: Any) -> Pruned:
    """Prune by `recipe` a tree that `grown_by` fitted."""
    asked, before, factors = recipe.pruning, grown_by.pruning, tree.class_factors
    method, n_jobs, has_data = asked.pruning, asked.n_jobs, any(part is not None for part in data)
    if method in ("cv", "reduced_error") and not has_data:
        rows = "the rows that the tree was fitted on" if method == "cv" else "a validation set"
        raise ValueError(f'prune("{method}") needs X and y: {rows}.')
    loss = scored_loss(asked, tree)
    raises = tree.divides_rows and has_data and asked.costs is None and asked.decision_threshold is None
    raises = raises and _has_tests_of_c45(tree)
    if method == "chi2" and has_data:
        training = grouped(training_rows(tree, factors, data, check=False), groups)
        pruned = prune_by_counts(asked, tree, _effect(asked, training))
    elif method == "cv" or (method == "pessimistic" and raises):
        # The folds stand for a whole tree, so one that was cut back already is grown again.
        is_c45 = tree.divides_rows and before.pruning == "pessimistic"
        is_whole = is_c45 or not (before.early_stopping or before.pruning)
        training = grouped(training_rows(tree, factors, data, is_whole or method != "cv"), groups)
        tree = replace(tree, schema=training.schema)
        trainer = recipe.trainer(training, grown_by.settings(training))
        if method == "cv":
            folding = grown_by.seed(trainer.settings), asked.cv, asked.random_state
            return cross_validate(trainer, tree if is_whole else None, *folding, loss, float(asked.se_rule))
        raising = {"confidence": float(asked.confidence), "raises_subtrees": bool(asked.subtree_raising)}
        pruned = trainer.with_settings(**raising).prune_c45(tree)
    elif method == "reduced_error" and is_dask(data[0]):
        from sapwood.learn.dask.scoring import ClusterHeldOut, held_out_factors

        return reduce_error(tree, ClusterHeldOut(data, held_out_factors(tree, data)), loss, n_jobs)
    elif method == "reduced_error":
        return reduce_error(tree, read_held_out(Ensemble([tree]), factors, data, "", tree.prior), loss, n_jobs)
    else:
        pruned = prune_by_counts(asked, tree)
    return Pruned(pruned, describe_pruning(tree, pruned, loss, None, n_jobs))
