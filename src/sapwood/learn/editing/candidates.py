"""Find each column's best test at a node, as a tree of one test."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from itertools import batched, chain
from typing import Any, NamedTuple

import numpy as np

from sapwood.engine import Cuts, Root, Stumps
from sapwood.learn.trainer import Trainer
from sapwood.model.codec import Cells, TreeWriter
from sapwood.model.tasks.base import Numbers
from sapwood.model.tree import Note, Tree
from sapwood.runtime.threads import count_threads, map_in_order

_BRIEF = 2**16  # values: neither threads nor groups of columns would shorten the search of fewer


class Candidate(NamedTuple):
    """This is one column's best test at a node, as a tree, which is one leaf if there is none."""

    stump: Tree
    penalty_factor: float


class _Search(threading.local):
    """Each thread has workspaces of its own."""

    def __init__(self, trainer: Trainer, root: Root) -> None:
        self.trainer, self.root, self._made = trainer, root, dict[Any, Any]()

    def searcher[Kind: Stumps](self, kind: type[Kind], has_penalty: bool = False) -> Kind:
        if (key := (kind, has_penalty)) not in self._made:
            own, limits = self.trainer, replace(self.trainer.settings, category_penalty=has_penalty)
            self._made[key] = kind(own.ranks, own.targets, own.training.row_weights, limits, self.root)
        found: Kind = self._made[key]
        return found

    def alone(self, column: int, has_penalty: bool) -> Candidate:
        """A column that the category penalty rules out gets the test that it would have had."""
        stumps = self.searcher(Stumps, has_penalty)
        stump = self.trainer.as_tree(stumps.stump(column))
        if len(stump.arrays.nodes) == 1:
            is_barred = has_penalty and stump.schema.is_nominal[column]
            return Candidate(self.alone(column, False).stump if is_barred else stump, 0.0)
        chaid = self.trainer.settings.chaid
        notes = {0: Note(False, stumps.merges().log_ways, chaid.design_effect)} if chaid else {}
        return Candidate(stump.with_notes(notes), stumps.penalty_factor)

    def _as_candidate(self, column: int, cut: Any, weights: Numbers, means: Numbers) -> Candidate:
        if cut["gain"] == -np.inf:
            return self.alone(column, False)
        writer, totals, training = TreeWriter(np.array([1, 0, 0])), weights.sum(axis=1), self.trainer.training
        missing = 1 - cut["missing_left"] if cut["saw_missing"] else int(totals[1] >= totals[0])
        writer.write_thresholds(0, column, missing, cut["saw_missing"], cut["threshold"], cut["margin"])
        sides, slots = np.nonzero(weights)
        values = (weights[sides, slots], totals[sides]) if training.task.classes else (means[:, 0], np.ones(2))
        rows = np.array([cut["rows_left"], training.n_weighted_rows - cut["rows_left"]])
        losses = np.zeros(0 if training.task.classes else 2)  # a gain needs none
        return Candidate(self.trainer.as_tree(writer.finish(Cells(sides + 1, slots, *values), rows, totals, losses)), 1)

    def together(self, columns: Sequence[int]) -> list[Candidate]:
        if len(columns) == 1 or not (cuts := self.searcher(Cuts)).is_usable:
            return [self.alone(column, self.trainer.settings.category_penalty) for column in columns]
        return [self._as_candidate(column, *found) for column, found in zip(columns, cuts.find(columns), strict=True)]


def find_candidates(trainer: Trainer, root: Root, columns: Sequence[int], n_jobs: int | None) -> list[Candidate]:
    """Search some columns among the trainer's rows, which are those of a node below `root`."""
    is_large, is_nominal = trainer.training.matrix.size > _BRIEF, trainer.training.schema.is_nominal
    ordered = [column for column in columns if is_large and not is_nominal[column]]
    groups = [
        *batched(ordered, Cuts.n_drawable, strict=False),
        *((column,) for column in sorted({*columns} - {*ordered})),
    ]
    search = _Search(trainer, root)
    found = map_in_order(search.together, groups, count_threads(n_jobs) if is_large else 0)
    by_column = dict(zip(chain(*groups), chain.from_iterable(found), strict=True))
    return [by_column[column] for column in columns]
