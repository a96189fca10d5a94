"""Each column's best test at one node, from the engine's `candidates` on that node's rows."""

import math
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from numpy.typing import NDArray

from sapwood.analysis.measures.counts import entropy
from sapwood.analysis.measures.gains import gain_ratios, measure_node
from sapwood.data.schema import Column, Kind
from sapwood.engine import Root
from sapwood.explain.routes import Values, send_down, takes
from sapwood.learn.dataset import Dataset
from sapwood.learn.settings import Settings
from sapwood.learn.trainer import Trainer
from sapwood.model.condition import Condition
from sapwood.model.view import Node, TreeView


@dataclass(frozen=True)
class Part:
    """Some of a node's rows: all of them, or those that meet a `condition`."""

    condition: Condition | None
    weight: float
    counts: list[NDArray[np.float64]]  # each output's class weights; empty in a regression
    impurity: float


@dataclass(frozen=True)
class Trial:
    """A trial is one column's test. It has `parts` only once it has been worked out."""

    index: int
    has_test: bool
    gain: float
    split_information: float
    penalty_factor: float  # the share of the gain that the category penalty leaves
    n_cuts: int  # in C4.5, the thresholds that the gain is charged for
    is_averaged: bool  # in C4.5, it counts towards the average gain
    parts: tuple[Part, ...] = ()
    known: Part | None = None  # in C4.5, the rows that have a value

    @property
    def gain_ratio(self) -> float:
        return float(gain_ratios(self.gain, self.split_information))


def take_rows(training: Dataset, rows: NDArray[np.int64], weights: Values) -> Dataset:
    return replace(training, matrix=training.matrix[rows], targets=training.targets[rows], weights=weights)


def column_values(rows: Dataset, index: int) -> Values:
    return rows.matrix[:, index].astype(np.float64)


def class_counts(rows: Dataset, weights: Values) -> list[NDArray[np.float64]]:
    task = rows.task
    if task.classes is None:
        return []
    sums = np.bincount(rows.targets.ravel(), weights.repeat(task.count), len(task.of_slots))
    return [counts[0] for counts in task.split(sums[None].astype(np.float64))]


def _among(part: Part, present: frozenset[int]) -> Part:
    if part.condition is None or part.condition.codes is None:
        return part
    return replace(part, condition=replace(part.condition, codes=part.condition.codes & present, reaching=present))


def _c45_part(rows: Dataset, condition: Condition | None, weights: Values) -> Part:
    counts = class_counts(rows, weights)
    return Part(condition, float(weights.sum()), counts, entropy(counts[0]))


def _c45_conditions(index: int, column: Column, values: Values, below: int, chosen: Node | None) -> list[Condition]:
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


class Trials:
    """These are the trials of all columns at a node. A test with less than `least_gain` cannot win."""

    def __init__(self, rows: Dataset, settings: Settings, root: Root, split_information: str) -> None:
        self._rows, self._split_information = rows, split_information
        self._trainer = Trainer(rows, replace(settings, ignored=()), 1)
        self._found = self._trainer.candidates(root)
        figures, self.least_gain = self._found.figures, self._found.least_gain
        factors = np.where(figures["has_test"], figures["penalty_factor"], 1.0)
        factors[list(settings.ignored)] = 0.0
        fields = figures["has_test"], figures["gain"], figures["split_information"], factors, figures["n_cuts"]
        self.by_column = list(map(Trial, count(), *(each.tolist() for each in (*fields, figures["is_averaged"]))))

    def work_out(self, index: int, chosen: Node | None) -> Trial:
        """Give a column's trial its parts. `chosen` is the node, if the test that it has is on this column."""
        trial = self.by_column[index]
        if self._trainer.settings.min_cases:
            trial = self._as_c45(trial, chosen) if trial.has_test else trial
        elif chosen:
            trial = self._with_children(
                replace(trial, has_test=True, gain=measure_node(chosen, "entropy").gain), chosen
            )
        elif trial.has_test:
            trial = self._with_children(trial, TreeView(self._trainer.as_tree(self._found.stump(index))).root)
            # The stump knows nothing of the levels that the node's ancestors have excluded.
            values = column_values(self._rows, index) if self._rows.schema.columns[index].levels else np.empty(0)
            present = frozenset(int(code) for code in np.unique(values).tolist() if not math.isnan(code))
            trial = replace(trial, parts=tuple(_among(part, present) for part in trial.parts))
        self.by_column[index] = trial
        return trial

    def _with_children(self, trial: Trial, node: Node) -> Trial:
        rows = self._rows
        parts = tuple(
            Part(condition, child.weight, class_counts(rows, rows.row_weights * shares), child.impurity)
            for child, condition, shares in send_down(node, rows.matrix, slice(None), divides_rows=False)
        )
        return replace(
            trial, parts=parts, split_information=measure_node(node, self._split_information).split_information
        )

    def _as_c45(self, trial: Trial, chosen: Node | None) -> Trial:
        rows, index = self._rows, trial.index
        values, below = column_values(rows, index), int(self._found.figures["below"][index])
        conditions = _c45_conditions(index, rows.schema.columns[index], values, below, chosen and chosen.children[0])
        parts = tuple(_c45_part(rows, each, rows.row_weights * takes(each, values)) for each in conditions)
        return replace(trial, parts=parts, known=_c45_part(rows, None, rows.row_weights * ~np.isnan(values)))
