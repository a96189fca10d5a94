"""Each column's best test at one node, found by the engine on that node's rows."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sapwood.analysis.measures.candidates import gain_ratios, measure_node
from sapwood.data.schema import Kind
from sapwood.engine.grow.problem import Settings
from sapwood.explain.routes import Values, branches, send_down
from sapwood.learn.dataset import Dataset
from sapwood.learn.trainer import Trainer
from sapwood.model.condition import Condition
from sapwood.model.view import Node, TreeView

MOST_TRIED = 30  # of more columns than this, only the best few are tried one by one


@dataclass(frozen=True)
class Part:
    """Some of a node's rows: all of them, or those that meet a `condition`."""

    condition: Condition | None
    weight: float
    counts: list[NDArray[np.float64]]  # each output's class weights; empty in a regression
    impurity: float


@dataclass(frozen=True)
class Trial:
    """A column's test. It has no `parts` if the column offers none, or if only its figures were asked for."""

    index: int
    parts: tuple[Part, ...] = ()
    gain: float = 0.0
    split_information: float = 0.0
    known: Part | None = None  # in C4.5, the rows that have a value
    n_cuts: int = 0  # in C4.5, the thresholds that the gain is charged for
    penalty_factor: float = 1.0  # the share of the gain that the category penalty leaves

    @property
    def has_test(self) -> bool:
        return bool(self.parts or self.split_information)

    @property
    def gain_ratio(self) -> float:
        return float(gain_ratios(self.gain, self.split_information))


def take_rows(training: Dataset, rows: NDArray[np.int64], weights: Values) -> Dataset:
    return replace(training, matrix=training.matrix[rows], targets=training.targets[rows], weights=weights)


def only_columns(training: Dataset, indices: list[int]) -> Dataset:
    schema = replace(training.schema, columns=tuple(training.schema.columns[index] for index in indices))
    return replace(training, schema=schema, matrix=np.ascontiguousarray(training.matrix[:, indices]))


def column_values(rows: Dataset, index: int) -> Values:
    return rows.matrix[:, index].astype(np.float64)


def class_counts(rows: Dataset, weights: Values) -> list[NDArray[np.float64]]:
    outputs = rows.outputs
    if outputs.classes is None:
        return []
    sums = np.bincount(rows.targets.ravel(), weights.repeat(outputs.count), len(outputs.of_slots))
    return [counts[0] for counts in outputs.split(sums[None].astype(np.float64))]


def for_one_test(settings: Settings) -> Settings:
    """The settings under which a tree on one column is that column's best test, whatever it gains."""
    return replace(
        settings,
        max_depth=1,
        max_columns=1,
        max_leaves=None,
        min_impurity_decrease=0.0,
        needs_gain=False,
        is_random=False,
        shuffle_columns=False,
        category_penalty=False,
        ignored=(),
        ccp_alpha=0.0,
    )


def try_column(rows: Dataset, index: int, settings: Settings, split_information: str) -> Trial:
    alone = only_columns(rows, [index])
    direction = settings.monotonic[index : index + 1]
    plain = replace(for_one_test(settings), monotonic=direction if any(direction) else ())
    root, gain, _ = _grow_stump(alone, plain)
    penalty_factor = 1.0
    if settings.category_penalty and alone.schema.columns[0].kind is Kind.NOMINAL and not root.is_leaf:
        penalised, gain_left, penalty_factor = _grow_stump(alone, replace(plain, category_penalty=True))
        if penalised.is_leaf:
            penalty_factor = 0.0
        elif settings.is_multiway:  # this search keeps only the product
            penalty_factor = gain_left / gain if gain else 1.0
        else:
            root = penalised  # the penalty also narrows the search for a subset
    trial = replace(
        read_trial(root, alone, index, split_information),
        penalty_factor=penalty_factor * (index not in settings.ignored),
    )
    # The stump knows nothing of the levels that the node's ancestors have excluded.
    values = column_values(rows, index) if rows.schema.columns[index].levels else np.empty(0)
    present = frozenset(int(code) for code in np.unique(values).tolist() if not math.isnan(code))
    return replace(trial, parts=tuple(_among(part, present) for part in trial.parts))


def best_column(rows: Dataset, indices: list[int], settings: Settings) -> int | None:
    """The column whose test wins among these, found in one search; None if none has a test."""
    if not (indices := [index for index in indices if index not in settings.ignored]):
        return None
    monotonic = tuple(settings.monotonic[index] for index in indices) if settings.monotonic else ()
    stump = replace(for_one_test(settings), max_columns=len(indices), category_penalty=settings.category_penalty)
    stump = replace(stump, monotonic=monotonic if any(monotonic) else ())
    root = _grow_stump(only_columns(rows, indices), stump)[0]
    return None if root.is_leaf else indices[branches(root)[0][1].index]


def _grow_stump(rows: Dataset, settings: Settings) -> tuple[Node, float, float]:
    """The root, and what its search left in the engine: a multiway test's gain, and a binary one's trust."""
    trainer = Trainer(rows, settings, 1)

    def grow() -> tuple[Node, float, float]:
        root, grower = TreeView(trainer.grow(lambda: rows.row_weights, 0)).root, trainer.workspace()
        return root, grower.per_column.best.gain if settings.is_multiway else 0.0, float(grower.group.penalty_factor[0])

    return trainer.one(grow)


def _among(part: Part, present: frozenset[int]) -> Part:
    if part.condition is None or part.condition.codes is None:
        return part
    return replace(part, condition=replace(part.condition, codes=part.condition.codes & present, reaching=present))


def read_trial(node: Node, rows: Dataset, index: int, split_information: str) -> Trial:
    """The test that a node has, on `rows` with the columns of its tree."""
    measured, parts = measure_node(node, split_information), []
    for child, condition, shares in send_down(node, rows.matrix, slice(None), divides_rows=False):
        parts.append(Part(condition, child.weight, class_counts(rows, rows.row_weights * shares), child.impurity))
    return Trial(index, tuple(parts), measured.gain, measured.split_information)
