"""Choose a forest's columns per node and the size of its leaves by out-of-bag loss."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.table import Table
from sapwood.engine import AnswersBySize, Weights, draw_rows
from sapwood.learn.trainer import Trainer
from sapwood.model.decision import LIKELIEST, Decision
from sapwood.model.ensemble import Ensemble
from sapwood.model.statistics import Statistics

_SIZES = np.array([2, 3, 4, 6, 9, 13, 20, 30, 45, 70, 100, 150, 250, 400, 700, 1200])
_MOST_VALUES = 2**22  # rows × sizes × slots that are scored
_FEWEST_TREES, _MOST_TREES = 16, 50


def _candidates(n_columns: int) -> list[int]:
    root = math.sqrt(n_columns)
    counts = {root / 2, root, math.sqrt(root * n_columns) * 0.85, 0.65 * n_columns, n_columns}
    return sorted({max(int(count), 1) for count in counts})


def _losses(
    trainer: Trainer,
    sizes: NDArray[np.int64],
    seeds: range,
    n_trees: int,
    weigh_rows: Callable[[int], Weights],
    decision: Decision,
) -> NDArray[np.float64]:
    """For each size, the squared error, Brier score or cost of a forest of `n_trees`, judged from a few trees."""
    training, n_slots = trainer.training, len(trainer.training.task.of_slots)
    rows = np.flatnonzero(training.row_weights)
    rows = np.sort(np.random.default_rng(0).permutation(rows)[: max(_MOST_VALUES // (len(sizes) * n_slots), 1000)])
    unit = training.task.unit(training.targets)
    centre = 0.0 if training.task.classes else (training.targets / unit).mean(axis=0)  # or squares would lose digits
    truth = training.task.as_means(training.targets[rows]) / unit - centre
    answers = AnswersBySize(len(rows), sizes, n_slots)

    def try_tree(seed: int) -> tuple[Any, ...]:
        weights = weigh_rows(seed)
        if isinstance(weights, int):
            weights = draw_rows(seed, len(training.matrix), weights)
        statistics, indices = Statistics(trainer.grow(lambda: weights, seed)), np.flatnonzero(weights[rows] == 0)
        leaves = Ensemble([statistics.tree]).leaves_of(training.matrix, rows[indices], 1)
        return statistics.parents, statistics.rows, statistics.values / unit - centre, leaves, indices

    for tree in trainer.map(try_tree, seeds, len(seeds)):
        answers.add(*tree)
    counts, sums, squares = answers.counts, answers.sums, answers.squares
    if not (kept := counts > 1).any():
        return np.zeros(len(sizes))
    counts, means = counts[kept, None], sums[kept] / counts[kept, None, None]
    # The mean of m trees errs by their variance / m more than a forest of very many does.
    variances = (squares[kept] - counts * np.einsum("ijk,ijk->ij", means, means)) / (counts - 1)
    if decision.has_rule:
        losses = decision.regrets[training.targets[rows[kept]], decision.choose(means)]
    else:
        means -= truth[kept, None]
        losses = np.einsum("ijk,ijk->ij", means, means) - variances * (1 / counts - 1 / n_trees)
    weights = training.row_weights[rows[kept]]
    return np.average(losses, axis=0, weights=weights / weights.max()) / training.task.count


def tune(
    trainer: Trainer, seed: int, n_trees: int, weigh_rows: Callable[[int], Weights], decision: Decision | None
) -> dict[str, Any]:
    """Return the fitted attributes that tell of the best limits found; with no `decision`, of the best size alone.

    A tree cut back to its nodes of some size is the tree that `min_samples_split` would grow, so one small forest
    scores every size. The number of columns moves from the middle, while that helps.
    """
    settings, candidates, training = trainer.settings, _candidates(trainer.training.matrix.shape[1]), trainer.training
    if decision is None:
        candidates, decision = [settings.max_columns], LIKELIEST
    sizes = np.unique(
        np.maximum(_SIZES, min(max(settings.min_rows_split, 2 * settings.min_rows_leaf), len(training.matrix) + 1))
    )
    seeds = range(seed, seed + min(max(2 * n_trees // 5, _FEWEST_TREES), _MOST_TREES))
    tried: dict[int, NDArray[np.float64]] = {}

    def lowest(index: int) -> float:
        if index not in tried:
            tried[index] = _losses(
                trainer.with_settings(max_columns=candidates[index]), sizes, seeds, n_trees, weigh_rows, decision
            )
        return float(tried[index].min())

    best = len(candidates) // 2
    for step in -1, 1:
        while 0 <= best + step < len(candidates) and lowest(best + step) < lowest(best):
            best += step
    lowest(best)
    unit, order = training.task.unit(training.targets), sorted(tried)
    with np.errstate(over="ignore"):
        table = {
            "max_features": np.repeat([candidates[index] for index in order], len(sizes)),
            "min_samples_split": np.tile(sizes, len(order)),
            "loss": np.concatenate([tried[index] for index in order]) * unit * unit,
        }
    chosen = {"max_features": candidates[best], "min_samples_split": int(sizes[tried[best].argmin()])}
    return {"best_params_": chosen, "tuning_table_": Table(table)}
