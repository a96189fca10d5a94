"""C4.5's candidates at one node, read from the engine's own list of them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from sapwood.analysis.measures.counts import entropy
from sapwood.analysis.steps.trials import Part, Trial, class_counts, column_values, for_one_test, only_columns
from sapwood.data.schema import Column, Kind
from sapwood.engine.grow.interface import start_tree
from sapwood.engine.grow.loop import grow
from sapwood.engine.grow.problem import Settings
from sapwood.engine.grow.workspace import enlarge
from sapwood.engine.split.c45 import BELOW_AVERAGE, MANY_CATEGORIES, SLACK
from sapwood.explain.routes import Values, takes
from sapwood.learn.dataset import Dataset
from sapwood.learn.trainer import Trainer
from sapwood.model.condition import Condition
from sapwood.model.view import Node


def _candidates(rows: Dataset, settings: Settings, unit: float) -> Any:
    """The engine's list, in which the columns that offer a test come first. The others have NaN as `information`."""
    workspace = Trainer(rows, replace(for_one_test(settings), max_columns=rows.matrix.shape[1]), 1).workspace()
    start_tree(workspace, rows.row_weights, 0)
    workspace.unit = unit / workspace.weight_scale  # planting would count a divided row as a whole one
    candidates = workspace.per_column.candidates
    candidates["gain"], candidates["information"] = 0.0, math.nan  # the search overwrites this only for a candidate
    while lacking := grow(workspace):
        enlarge(workspace, lacking)
    return candidates


def figures_as_c45(rows: Dataset, settings: Settings, unit: float) -> list[Trial]:
    """The gain and split information of every column that offers a test, from one search."""
    found = _candidates(rows, settings, unit)[["column", "gain", "information"]].tolist()
    return [Trial(index, (), gain, information) for index, gain, information in found if not math.isnan(information)]


def try_as_c45(rows: Dataset, index: int, settings: Settings, unit: float, chosen: Node | None) -> Trial:
    """`unit` is the weight that counts as one row, and `chosen` a child of the node, if it tests this column."""
    candidates = _candidates(only_columns(rows, [index]), settings, unit)
    gain, information = float(candidates["gain"][0]), float(candidates["information"][0])
    if math.isnan(information):
        return Trial(index, gain=gain)

    column, values = rows.schema.columns[index], column_values(rows, index)
    conditions = _conditions(index, column, values, int(candidates["below"][0]), chosen)
    parts = tuple(_part(rows, condition, rows.row_weights * takes(condition, values)) for condition in conditions)
    known = _part(rows, None, rows.row_weights * ~np.isnan(values))
    trial = Trial(index, parts, gain, information, known)
    if column.kind in (Kind.NOMINAL, Kind.BOOLEAN):
        return trial
    # The engine keeps only the gain after the charge of log₂(cuts), so the cuts are told from the difference.
    uncharged = known.weight * known.impurity - sum(part.weight * part.impurity for part in parts)
    charge = (uncharged - gain * rows.row_weights.sum()) / unit
    return replace(trial, n_cuts=round(2 ** min(charge, math.log2(len(values)))))


def _part(rows: Dataset, condition: Condition | None, weights: Values) -> Part:
    counts = class_counts(rows, weights)
    return Part(condition, float(weights.sum()), counts, entropy(counts[0]))


def _conditions(index: int, column: Column, values: Values, below: int, chosen: Node | None) -> list[Condition]:
    base = Condition(index, column, False, False, reaching=frozenset(range(len(column.levels))))
    present = np.unique(values[values == values])
    if column.kind is Kind.NOMINAL:
        return [replace(base, codes=frozenset({int(code)})) for code in present]
    limit = float(values[below])
    if column.levels:
        sides = present[present <= limit], present[present > limit]
        return [replace(base, codes=frozenset(map(int, side))) for side in sides]
    # The tree's threshold may be a value from another node, which parts these rows in the same way.
    own = chosen.condition.high if chosen and chosen.condition else None
    if own is not None and ((present <= own) == (present <= limit)).all():
        limit = own
    return [replace(base, high=limit), replace(base, low=limit)]


def average_gain(trials: list[Trial], training: Dataset, unit: float) -> tuple[list[Trial], float]:
    """The candidates that count towards the average gain, and the least gain that may win."""
    many = max(MANY_CATEGORIES * training.row_weights.sum() / unit - SLACK, 1)
    has_many = [_n_categories(column) >= many for column in training.schema.columns]
    all_have_many = all(has_many)
    counted = [trial for trial in trials if trial.has_test and (all_have_many or not has_many[trial.index])]
    return counted, float(np.mean([trial.gain for trial in counted])) - BELOW_AVERAGE if counted else math.inf


def _n_categories(column: Column) -> int:
    return {Kind.NOMINAL: len(column.levels), Kind.BOOLEAN: 2}.get(column.kind, 0)
