"""What a single tree's pruning parameters ask for."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.encode import require_columns
from sapwood.data.source import is_dask
from sapwood.data.targets import encode_groups
from sapwood.engine import ERROR, GINI, SQUARED_ERROR
from sapwood.learn.dataset import Dataset
from sapwood.learn.design_effect import design_effect
from sapwood.learn.folds import split_off, training_weights
from sapwood.learn.metrics import Reader, read_in_full, read_like
from sapwood.learn.pruning.losses import HeldOut, Loss, is_pruned_by_brier
from sapwood.learn.pruning.pessimistic import replace_subtrees
from sapwood.learn.pruning.selection import Pruned, cross_validate, describe_pruning, hold_out, reduce_error, stop_early
from sapwood.learn.pruning.significance import prune_insignificant
from sapwood.learn.settings import Settings
from sapwood.learn.trainer import Trainer
from sapwood.model.ensemble import Ensemble
from sapwood.model.statistics import Statistics
from sapwood.model.tree import Tree
from sapwood.runtime.numerics import in_range, safe_scale

Data = tuple[Any, Any, Any]  # X, y and sample_weight


def _loss_of_rows(estimator: Any, training: Dataset) -> Loss:
    outputs, targets = training.outputs, training.targets
    if outputs.classes is None:
        return Loss(SQUARED_ERROR, safe_scale(targets))
    weights = np.bincount(targets.ravel(), training.row_weights.repeat(outputs.count), len(outputs.of_slots))
    return Loss(GINI if is_pruned_by_brier(estimator, outputs, weights.astype(np.float64)) else ERROR)


def scored_loss(estimator: Any, tree: Tree, targets: NDArray[Any] | None = None) -> Loss:
    """The loss that prunes a fitted tree. A regression's takes its unit from `targets`, or else from the tree."""
    if tree.outputs.classes is None:
        return Loss(SQUARED_ERROR, safe_scale(Statistics(tree).values if targets is None else targets))
    return Loss(GINI if is_pruned_by_brier(estimator, tree.outputs, Statistics(tree).values_at(0)) else ERROR)


def read_held_out(model: Reader, factors: NDArray[np.float64] | None, data: Data, suffix: str) -> HeldOut:
    """Encode rows as the training rows were. Errors call the arguments X, y and sample_weight, with `suffix`."""
    if data[0] is None or data[1] is None:
        raise ValueError(f"X{suffix} and y{suffix} go together, and one is missing. Pass both.")
    try:
        rows = read_like(model, data, factors)
    except ValueError as error:
        raise ValueError(f"The validation set (X{suffix}, y{suffix}) cannot be used. {error}") from None
    return HeldOut(rows.matrix, rows.targets, in_range(rows.row_weights))


def fit_pruned(
    estimator: Any,
    training: Dataset,
    settings: Settings,
    make_trainer: Callable[[Dataset, Settings], Trainer],
    validation: Data,
) -> Pruned:
    """Grow a tree, stop early if asked, and prune."""
    method, n_jobs, seed, held_out = estimator.pruning, estimator.n_jobs, estimator._seed(settings), None
    if any(part is not None for part in validation):
        held_out = read_held_out(training, training.class_factors, validation, "_val")
    elif estimator.early_stopping or method == "reduced_error":
        rows = split_off(float(estimator.validation_fraction), training, estimator.random_state)
        held_out = hold_out(training, rows)
        training = replace(training, weights=training_weights(training, (None, rows)))
    loss = _loss_of_rows(estimator, training)
    trainer, tree = make_trainer(training, settings), None
    if held_out and estimator.early_stopping:
        tree, table = stop_early(trainer, seed, held_out, loss, int(estimator.n_iter_no_change), float(estimator.tol))
        if method is None:
            return Pruned(tree, table)
        trainer = trainer.with_settings(max_leaves=max(len(tree.arrays.leaf_rows), 2))
    if method == "cv":
        return cross_validate(trainer, tree, seed, estimator.cv, estimator.random_state, loss, float(estimator.se_rule))
    tree = tree or trainer.one(partial(trainer.grow, lambda: training.row_weights, seed))
    if held_out and method == "reduced_error":
        return reduce_error(tree, held_out, loss, n_jobs)
    # C4.5 prunes as it grows.
    pruned = tree if settings.confidence else prune_by_counts(estimator, tree, _effect(estimator, training))
    return Pruned(pruned, describe_pruning(tree, pruned, loss, held_out, n_jobs))


def adjusts_p(estimator: Any) -> bool:
    return getattr(estimator, "pruning", None) == "chi2" and bool(estimator.adjust_p)


def _effect(estimator: Any, training: Dataset) -> float:
    return design_effect(training) if adjusts_p(estimator) else 1.0


def prune_by_counts(estimator: Any, tree: Tree, effect: float = 1.0) -> Tree:
    """Prune by a method that reads only the counts in the tree's nodes. `effect` is the rows' design effect."""
    if estimator.pruning == "chi2":
        return prune_insignificant(tree, float(estimator.significance), bool(estimator.adjust_p), effect)
    return replace_subtrees(tree, float(estimator.confidence))


def training_rows(tree: Tree, factors: NDArray[np.float64] | None, data: Data, check: bool) -> Dataset:
    """Read the rows that a tree was fitted on, and with `check` see that they give its leaves."""
    require_columns(data[0], tree.schema)  # also those that the tree never tests
    training, statistics = read_in_full(Ensemble([tree]), data, factors), Statistics(tree)
    matrix, targets = training.matrix, training.targets
    differs = bool(tree.outputs.classes and targets.min() < 0)
    differs |= check and (
        training.n_weighted_rows != statistics.rows[0]
        or not np.isclose(training.row_weights.sum(), statistics.weights[0], atol=0)
    )
    if check and not (differs or tree.divides_rows or len(tree.arrays.node_values)):
        loss = Loss(GINI if tree.outputs.classes else SQUARED_ERROR, statistics.unit)
        own = in_range(training.row_weights)
        found = HeldOut(matrix, targets, own).sum_by_node(statistics, loss, 1)[:, 0] / own.sum()
        differs = abs(found[statistics.leaves].sum() - loss.in_training(statistics)) > 1e-6 * found[0] + 1e-300
    if differs:
        raise ValueError(
            "This method needs the rows that the tree was fitted on. Pass the same X, y and sample_weight."
        )
    return training


def _grouped(training: Dataset, groups: Any) -> Dataset:
    return replace(training, groups=None if groups is None else encode_groups(groups, len(training.matrix)))


def prune_fitted(estimator: Any, grown_by: Any, tree: Tree, data: Data, groups: Any) -> Pruned:
    """Prune by `estimator`'s parameters a tree that `grown_by` fitted."""
    method, n_jobs, has_data = estimator.pruning, estimator.n_jobs, any(part is not None for part in data)
    if method in ("cv", "reduced_error") and not has_data:
        rows = "the rows that the tree was fitted on" if method == "cv" else "a validation set"
        raise ValueError(f'prune("{method}") needs X and y: {rows}.')
    loss = scored_loss(estimator, tree)
    if method == "chi2" and has_data:
        training = _grouped(training_rows(tree, grown_by._class_factors, data, check=False), groups)
        pruned = prune_by_counts(estimator, tree, _effect(estimator, training))
    elif method == "cv" or (method == "pessimistic" and tree.divides_rows and has_data):
        # The folds stand for a whole tree, so one that was cut back already is grown again.
        is_whole = not (grown_by.early_stopping or grown_by.pruning) or (
            tree.divides_rows and grown_by.pruning == "pessimistic"
        )
        training = _grouped(training_rows(tree, grown_by._class_factors, data, is_whole or method != "cv"), groups)
        tree = replace(tree, schema=training.schema)
        trainer = estimator._trainer(training, grown_by._settings(training), {})
        if method == "cv":
            folding = grown_by._seed(trainer.settings), estimator.cv, estimator.random_state
            return cross_validate(trainer, tree if is_whole else None, *folding, loss, float(estimator.se_rule))
        raising = {"confidence": float(estimator.confidence), "raises_subtrees": bool(estimator.subtree_raising)}
        pruned = trainer.with_settings(**raising).prune_c45(tree)
    elif method == "reduced_error" and is_dask(data[0]):
        from sapwood.learn.dask.scoring import ClusterHeldOut

        return reduce_error(tree, ClusterHeldOut(data, grown_by._class_factors), loss, n_jobs)
    elif method == "reduced_error":
        return reduce_error(tree, read_held_out(Ensemble([tree]), grown_by._class_factors, data, ""), loss, n_jobs)
    else:
        pruned = prune_by_counts(estimator, tree)
    return Pruned(pruned, describe_pruning(tree, pruned, loss, None, n_jobs))
