"""What a single tree's pruning parameters ask for."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.schema import Schema
from sapwood.data.source import is_spread
from sapwood.engine.criteria import ERROR, GINI, SQUARED_ERROR
from sapwood.engine.problem import Settings, safe_scale
from sapwood.estimators.folds import make_folds, split_off, training_weights
from sapwood.estimators.scoring import read_like
from sapwood.estimators.selection import Pruned, cross_validate, describe_pruning, hold_out, reduce_error, stop_early
from sapwood.growing.fitting import Growth
from sapwood.growing.training import Training
from sapwood.model.outputs import Outputs
from sapwood.model.statistics import Statistics
from sapwood.model.tree import Tree
from sapwood.prune.losses import HeldOut, Loss, in_range
from sapwood.prune.pessimistic import prune_with_rows, replace_subtrees
from sapwood.prune.significance import prune_insignificant


def scored_loss(estimator: Any, outputs: Outputs, targets: NDArray[Any]) -> Loss:
    if outputs.classes is None:
        return Loss(SQUARED_ERROR, safe_scale(targets))
    return Loss(ERROR if estimator.pruning_loss == "error" else GINI)


def read_held_out(
    schema: Schema, outputs: Outputs, factors: NDArray[np.float64] | None, data: tuple[Any, Any, Any], suffix: str
) -> HeldOut:
    """Encode rows as the training rows were. Errors call the arguments X, y and sample_weight, with `suffix`."""
    if data[0] is None or data[1] is None:
        raise ValueError(f"X{suffix} and y{suffix} go together, and one is missing. Pass both.")
    try:
        rows = read_like(schema, outputs, factors, data)
    except ValueError as error:
        raise ValueError(f"The validation set (X{suffix}, y{suffix}) cannot be used. {error}") from None
    return HeldOut(rows.matrix, rows.targets, in_range(rows.row_weights))


def fit_pruned(
    estimator: Any,
    training: Training,
    settings: Settings,
    make_growth: Callable[[Training, Settings], Growth],
    validation: tuple[Any, Any, Any],
    groups: Any,
) -> Pruned:
    """Grow a tree, stop early if asked, and prune."""
    method, n_jobs, seed, held_out = estimator.pruning, estimator.n_jobs, estimator._seed(settings), None
    loss = scored_loss(estimator, training.outputs, training.targets)
    if any(part is not None for part in validation):
        held_out = read_held_out(training.schema, training.outputs, training.class_factors, validation, "_val")
    elif estimator.early_stopping or method == "reduced_error":
        rows = split_off(float(estimator.validation_fraction), training, groups, estimator.random_state)
        held_out = hold_out(training, rows)
        training = replace(training, weights=training_weights(training, (None, rows)))
    folds = make_folds(estimator.cv, training, groups, estimator.random_state) if method == "cv" else []
    if estimator.early_stopping:
        settings = replace(settings, max_leaves=settings.max_leaves or 2 * len(training.matrix))
    growth, tree = make_growth(training, settings), None
    grow = partial(growth.grow, lambda: training.row_weights, seed)
    if held_out and estimator.early_stopping:
        tree, table = stop_early(growth, grow, held_out, loss, int(estimator.n_iter_no_change), float(estimator.tol))
        if method is None:
            return Pruned(tree, table)
        growth.problem.max_leaves = max(len(tree.arrays.leaf_rows), 2)
    if folds:
        return cross_validate(growth, tree, seed, folds, loss, float(estimator.se_rule))
    tree = tree or growth.one(grow)
    if held_out and method == "reduced_error":
        return reduce_error(tree, held_out, loss, n_jobs)
    pruned = (
        tree if settings.confidence else _without_rows(estimator, tree, training.class_factors)
    )  # C4.5 prunes as it grows
    return Pruned(pruned, describe_pruning(tree, pruned, loss, held_out, n_jobs))


def _without_rows(estimator: Any, tree: Tree, class_factors: NDArray[np.float64] | None) -> Tree:
    if estimator.pruning == "chi2":
        return prune_insignificant(tree, float(estimator.significance), bool(estimator.adjust_p), class_factors)
    return replace_subtrees(tree, float(estimator.confidence))


def training_rows(tree: Tree, factors: NDArray[np.float64] | None, data: tuple[Any, Any, Any], check: bool) -> Training:
    """Read the rows that a tree was fitted on, and with `check` see that they give its leaves."""
    training, statistics = read_like(tree.schema, tree.outputs, factors, data), Statistics(tree)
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


def prune_fitted(estimator: Any, grown_by: Any, tree: Tree, data: tuple[Any, Any, Any], groups: Any) -> Pruned:
    """Prune by `estimator`'s parameters a tree that `grown_by` fitted."""
    method, n_jobs, has_data = estimator.pruning, estimator.n_jobs, any(part is not None for part in data)
    if method in ("cv", "reduced_error") and not has_data:
        rows = "the rows that the tree was fitted on" if method == "cv" else "a validation set"
        raise ValueError(f'prune("{method}") needs X and y: {rows}.')
    loss = scored_loss(estimator, tree.outputs, np.ones(1) if tree.outputs.classes else Statistics(tree).values)
    if method == "cv" or (method == "pessimistic" and tree.divides_rows and has_data):
        # The folds stand for a whole tree, so one that was cut back already is grown again.
        is_whole = not (grown_by.early_stopping or grown_by.pruning) or (
            tree.divides_rows and grown_by.pruning == "pessimistic"
        )
        training = training_rows(tree, grown_by._class_factors, data, is_whole or method != "cv")
        growth = estimator._growth(training, grown_by._settings(training), {})
        if method == "cv":
            folds = make_folds(estimator.cv, training, groups, estimator.random_state)
            return cross_validate(
                growth,
                tree if is_whole else None,
                grown_by._seed(growth.settings),
                folds,
                loss,
                float(estimator.se_rule),
            )
        rest = training.matrix, training.row_weights, float(estimator.confidence), bool(estimator.subtree_raising)
        pruned = growth.one(lambda: prune_with_rows(growth.grower(), tree, *rest))
    elif method == "reduced_error" and is_spread(data[0]):
        from sapwood.estimators.on_cluster import SpreadHeldOut

        return reduce_error(tree, SpreadHeldOut(data, grown_by._class_factors), loss, n_jobs)
    elif method == "reduced_error":
        return reduce_error(
            tree, read_held_out(tree.schema, tree.outputs, grown_by._class_factors, data, ""), loss, n_jobs
        )
    else:
        pruned = _without_rows(estimator, tree, grown_by._class_factors)
    return Pruned(pruned, describe_pruning(tree, pruned, loss, None, n_jobs))
