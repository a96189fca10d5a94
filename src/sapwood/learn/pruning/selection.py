"""Choose a tree's size on rows that it did not grow on."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.data.matrix import Matrix
from sapwood.data.schema import Kind
from sapwood.data.table import Table
from sapwood.engine import ERROR, GINI, SQUARED_ERROR, TIE, no_worse_as_leaves
from sapwood.learn.dataset import Dataset
from sapwood.learn.editing.recounting import count_leaves
from sapwood.learn.folds import Fold, Rows, make_folds, training_weights, unit_of_each_row
from sapwood.learn.pruning.cutting import cut_back
from sapwood.learn.pruning.losses import HeldOut, Loss, Validation, mean_and_error, moments_of
from sapwood.learn.pruning.sequence import Sequence, by_age, by_weakest_link
from sapwood.learn.trainer import Trainer
from sapwood.learn.units import find_units
from sapwood.model.statistics import Statistics
from sapwood.model.tree import Tree
from sapwood.runtime.numerics import in_range

_SURE = 3  # standard errors: a lead over the root that needs no second opinion
_BATCHES = 100  # of held-out units, from whose sums a gap's error comes to within about 7%
_FIRST_LEAVES, _MORE_LEAVES = 64, 8  # early stopping grows this many leaves, then so many times more


class Pruned(NamedTuple):
    tree: Tree
    table: Table


def hold_out(training: Dataset, rows: Rows) -> HeldOut:
    return HeldOut(training.matrix[rows], training.targets[rows], in_range(training.row_weights)[rows])


def _sum_subtrees(sequence: Sequence, held_out: Validation, loss: Loss, n_jobs: int | None) -> NDArray[np.float64]:
    by_node = held_out.sum_by_node(sequence.statistics, loss, n_jobs)
    return np.column_stack([sequence.sum_leaves(column) for column in by_node.T])


def _table(loss: Loss, leaves: Any, in_training: Any, means: Any, errors: Any, chosen: int, **more: Any) -> Table:
    """From lists that run from the largest tree to the smallest."""
    losses = {"training_loss": in_training, "validation_loss": np.maximum(means, 0), "standard_error": errors}
    columns = {"leaves": leaves} | {name: loss.as_given(each) for name, each in (more | losses).items()}
    columns["chosen"] = np.arange(len(leaves)) == chosen
    return Table({name: np.asarray(column)[::-1] for name, column in columns.items()})


def _blank_unseen(matrix: Matrix, training: Dataset, weights: NDArray[np.float64]) -> None:
    """To a fold's tree, a category that none of its own rows has is unseen."""
    for index, column in enumerate(training.schema.columns):
        if column.kind is Kind.NOMINAL:
            count = len(column.levels)
            own, held = (np.fmin(each[:, index], count).astype(np.intp) for each in (training.matrix, matrix))
            matrix[np.bincount(own, weights, count + 1)[held] == 0, index] = np.nan


def _deal_batches(units: Rows, folds: list[Fold]) -> Rows:
    """A batch for each row, at random within the first fold that holds its unit out."""
    n_units, per_fold = int(units.max()) + 1, -(-_BATCHES // len(folds))
    batches, random = np.full(n_units, -1), np.random.default_rng(0)
    for number, (_, test) in enumerate(folds):
        own = np.flatnonzero((np.bincount(units[test], minlength=n_units) > 0) & (batches < 0))
        batches[own] = number * per_fold + random.permutation(len(own)) % per_fold
    return batches[units]


def _errors_of_means(sums: NDArray[np.float64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """The standard error of each mean, from its weighted sum in each batch, and the batches' weights."""
    gaps = sums - sums.sum(axis=1, keepdims=True) * (weights / weights.sum())
    n_batches = np.count_nonzero(weights)
    return np.sqrt(np.einsum("ij,ij->i", gaps, gaps) * n_batches / max(n_batches - 1, 1)) / weights.sum()


def _best(means: NDArray[np.float64]) -> int:
    return int(np.flatnonzero(means <= means.min() + TIE * means[-1])[-1])


def _smallest_within(means: NDArray[np.float64], allowance: Any) -> int:
    return int(np.flatnonzero(means <= means[_best(means)] + allowance + TIE * means[-1])[-1])


def _allowance_above_best(loss: Loss, means: Any, errors: Any, gap_errors: Any) -> NDArray[np.float64]:
    """How far above the least loss each subtree may lie and still be chosen, for each unit of `se_rule`.

    The root is last. The textbook's allowance is the standard error of the least loss. Where a rare class or a few huge
    targets bear the loss, that exceeds all that any tree can gain, so the allowance is then measured on the gap itself.
    """
    error = errors[_best(means)]
    if loss.criterion == GINI:
        return np.append(gap_errors[:-1] / 2, gap_errors[-1])  # the best of many trees is lucky, so the root gets more
    if loss.criterion == SQUARED_ERROR and _SURE * gap_errors[-1] < means[-1] - means.min() <= error:
        return gap_errors
    return np.full(len(means), error / 2 if loss.decision.has_rule else error)  # a few dear errors inflate it


def _grow(trainer: Trainer, weights: NDArray[np.float64], seed: int, loss: Loss) -> Tree:
    """Grow a tree whose tests seek the classes that are dear to miss, and whose nodes count the rows as they are.

    These are CART's altered priors.
    """
    training, stakes = trainer.training, loss.decision.regrets.sum(axis=1).clip(0) if loss.decision.has_rule else None
    if stakes is None or not (trainer.takes_any_weights and stakes.min() > 0):
        return trainer.grow(lambda: weights, seed)
    tree = trainer.grow(lambda: weights * (stakes / stakes.max())[training.targets[:, 0]], seed)
    return count_leaves(tree, replace(training, weights=weights))


def cross_validate(
    trainer: Trainer, tree: Tree | None, seed: int, cv: Any, random_state: Any, loss: Loss, se_rule: float
) -> Pruned:
    """The smallest weakest-link subtree that does about as well as the best. With no `tree`, grow it too."""
    training = trainer.training
    units = find_units(training)
    folds = make_folds(cv, training, units, random_state)
    batches = _deal_batches(unit_of_each_row(training, units), folds)
    losses = [loss, Loss(GINI)] if loss.criterion == ERROR else [loss]

    def work(fold: Fold | None) -> Any:
        if fold is None:
            return by_weakest_link(tree or _grow(trainer, training.row_weights, seed, loss), loss.for_sequence)
        weights, (present, own) = training_weights(training, fold), np.unique(batches[fold[1]], return_inverse=True)
        grown = trainer.grow(lambda: weights, seed) if tree else _grow(trainer, weights, seed, loss)
        sequence = by_weakest_link(grown, loss.for_sequence)
        held_out = replace(hold_out(training, fold[1]), batches=own)
        _blank_unseen(held_out.matrix, training, weights)
        sums = np.stack([_sum_subtrees(sequence, held_out, each, 1) for each in losses])
        return sequence.steps, present, sums

    whole, *trials = trainer.map(work, [None, *folds], len(folds) + 1)
    alphas = np.concatenate([[0], whole.steps])
    typical = np.append(np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]), np.inf)
    if len(alphas) > 1 and alphas[1] == 0:
        typical[0] = -1  # the whole tree, with its splits that gain nothing
    held = np.concatenate([test for _, test in folds])
    weights = in_range(training.row_weights)[held]
    trials = [(steps.searchsorted(typical * (1 + TIE), side="right"), *rest) for steps, *rest in trials]
    totals = np.sum([sums[:, :, :3].take(own, axis=1) for own, _, sums in trials], axis=0)
    means, errors = mean_and_error(totals, moments_of(weights))
    errors *= np.sqrt(len(held) / np.count_nonzero(np.bincount(held)))  # a row that is held out twice is still one row

    # Only the best subtree and smaller ones can be chosen, so the others need their batches only to allow for units.
    best, root, of_batches = _best(means[0]), len(alphas) - 1, np.bincount(batches[held], weights).astype(np.float64)
    first = best if units is None else 0
    by_batch, gap_errors = np.zeros((len(losses), len(alphas) - first, len(of_batches))), np.zeros(len(alphas))
    for own, present, sums in trials:
        by_batch[:, :, present] += sums[:, own[first:], 3:]
    if units is not None:
        errors = np.array([_errors_of_means(each, of_batches) for each in by_batch])
    gap_errors[best:] = _errors_of_means(by_batch[0, best - first :] - by_batch[0, best - first], of_batches)
    allowance = se_rule * _allowance_above_best(loss, means[0], errors[0], gap_errors)
    chosen = _smallest_within(means[0], allowance)
    # On noise, the luckiest of many error rates often beats the root by a standard error. The Brier score does not.
    if loss.criterion == ERROR and _smallest_within(means[0], _SURE * allowance) == root:
        chosen = root if _smallest_within(means[1], se_rule * errors[1, _best(means[1])]) == root else chosen
    table = _table(loss, whole.sizes(), whole.training_losses(loss), means[0], errors[0], chosen, alpha=alphas)
    table["limit"] = loss.as_given((means[0].min() + allowance)[::-1])
    return Pruned(whole.subtree(chosen), table[[*table.columns[:-2], "limit", "chosen"]])


def reduce_error(tree: Tree, held_out: Validation, loss: Loss, n_jobs: int | None) -> Pruned:
    """Bottom up, make a subtree a leaf unless that raises the validation loss."""
    statistics = Statistics(tree)
    as_leaf = held_out.sum_by_node(statistics, loss, n_jobs)[:, 0].copy()
    pruned = cut_back(statistics, no_worse_as_leaves(statistics.parents, statistics.is_leaf, as_leaf, 0))
    return Pruned(pruned, describe_pruning(tree, pruned, loss, held_out, n_jobs))


def describe_pruning(tree: Tree, pruned: Tree, loss: Loss, held_out: Validation | None, n_jobs: int | None) -> Table:
    """The whole tree, the pruned one, and the weakest-link subtrees of that."""
    sequence = by_weakest_link(pruned, loss.for_sequence)
    leaves, in_training = sequence.sizes(), sequence.training_losses(loss)
    sums = np.full((len(leaves), 3), np.nan) if held_out is None else _sum_subtrees(sequence, held_out, loss, n_jobs)
    if shrank := len(tree.arrays.leaf_rows) > leaves[0]:
        whole = Statistics(tree)
        own = sums[0] if held_out is None else held_out.sum_by_node(whole, loss, n_jobs)[whole.leaves].sum(axis=0)
        leaves, in_training = np.append(len(whole.leaves), leaves), np.append(loss.in_training(whole), in_training)
        sums = np.vstack([own, sums])
    return _table(
        loss, leaves, in_training, *mean_and_error(sums, held_out.moments if held_out else (1, 1)), int(shrank)
    )


def stop_early(trainer: Trainer, seed: int, held_out: HeldOut, loss: Loss, patience: int, tol: float) -> Pruned:
    """Grow best first until `patience` splits in a row fail to improve on the best by `tol`, and go back to it."""
    weights, most = (
        trainer.training.row_weights,
        min(trainer.settings.max_leaves or math.inf, 2 * len(trainer.training.matrix)),
    )
    n_leaves = most if trainer.settings.is_multiway else min(_FIRST_LEAVES, most)  # a cap would bar wide tests
    while True:
        capped = trainer.with_settings(max_leaves=n_leaves)
        sequence = by_age(capped.one(partial(capped.grow, lambda: weights, seed)), loss)
        means, errors = mean_and_error(_sum_subtrees(sequence, held_out, loss, trainer.n_jobs), held_out.moments)
        margin = max(tol * (1 if trainer.training.task.classes else means[-1]), TIE * means[-1])
        best = last = len(means) - 1
        while last and best - last < patience:
            last -= 1
            best = last if means[last] < means[best] - margin else best
        if best - last >= patience or sequence.sizes()[0] < n_leaves or n_leaves == most:
            columns = (each[last:] for each in (sequence.sizes(), sequence.training_losses(loss), means, errors))
            leaves, in_training, means, errors = columns
            return Pruned(sequence.subtree(best), _table(loss, leaves, in_training, means, errors, best - last))
        n_leaves = min(n_leaves * _MORE_LEAVES, most)
