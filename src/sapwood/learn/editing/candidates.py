"""Find each column's best test at a node, as a tree of one test."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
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
        training, order = self.trainer.training, slice(None, None, -1 if cut["is_swapped"] else 1)
        rows = np.array([cut["rows_left"], training.n_weighted_rows - cut["rows_left"]])[order]
        writer, totals = TreeWriter(np.array([1, 0, 0])), (weights := weights[order]).sum(axis=1)
        if training.schema.is_nominal[column]:
            listed = [code for code in range(Cuts.most_levels) if int(cut["threshold"]) >> code & 1]
            writer.write_subset(0, column, 1 - cut["missing_left"], cut["saw_missing"], listed)
        else:
            missing = 1 - cut["missing_left"] if cut["saw_missing"] else int(totals[1] >= totals[0])
            writer.write_thresholds(0, column, missing, cut["saw_missing"], cut["threshold"], cut["margin"])
        sides, slots = np.nonzero(weights)
        values = (weights[sides, slots], totals[sides]) if training.task.classes else (means[order, 0], np.ones(2))
        losses = np.zeros(0 if training.task.classes else 2)  # a gain needs none
        arrays = writer.finish(Cells(sides + 1, slots, *values), rows, totals, losses)
        return Candidate(self.trainer.as_tree(arrays), float(cut["penalty_factor"]))

    def together(self, columns: Sequence[int], has_penalty: bool) -> list[Candidate]:
        if len(columns) < 2 or not (cuts := self.searcher(Cuts, has_penalty)).is_usable:
            return [self.alone(column, has_penalty) for column in columns]
        pairs = zip(columns, cuts.find(columns), strict=True)
        found = {column: self._as_candidate(column, *own) for column, own in pairs if own[0]["gain"] > -np.inf}
        rest = [column for column in columns if column not in found]
        others = self.together(rest, False) if has_penalty else [self.alone(column, False) for column in rest]
        found |= {column: Candidate(stump, 0.0) for column, (stump, _) in zip(rest, others, strict=True)}
        return [found[column] for column in columns]


def find_candidates(trainer: Trainer, root: Root, columns: Sequence[int], n_jobs: int | None) -> list[Candidate]:
    """Search some columns among the trainer's rows, which are those of a node below `root`."""
    is_large, n_levels = trainer.training.matrix.size > _BRIEF, trainer.training.schema.n_levels
    joined = [column for column in columns if is_large and n_levels[column] <= Cuts.most_levels]
    groups = [*batched(joined, Cuts.n_drawable, strict=False), *((own,) for own in sorted({*columns} - {*joined}))]
    search = partial(_Search(trainer, root).together, has_penalty=trainer.settings.category_penalty)
    found = map_in_order(search, groups, count_threads(n_jobs) if is_large else 0)
    by_column = dict(zip(chain(*groups), chain.from_iterable(found), strict=True))
    return [by_column[column] for column in columns]
