"""Show how CHAID merges each column's categories at a node, and which column wins."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.analysis.steps.document import Block, Grid, Line
from sapwood.analysis.steps.regrowth import Regrowth
from sapwood.analysis.steps.verdicts import BY_HAND, why_cut_off
from sapwood.engine import BinnedRanks, Merges, Significance, Stumps
from sapwood.explain.text.numerals import word_count, word_p
from sapwood.explain.text.origins import word_statistic
from sapwood.explain.text.wording import word_condition, word_set, word_text
from sapwood.learn.chaid import significances
from sapwood.model.condition import Condition
from sapwood.model.tree import Note
from sapwood.model.view import Node

_MOST_MERGES, _MOST_NAMED = 30, 8


class _Tried(NamedTuple):
    column: int
    merges: Merges
    found: Significance | None  # unless all its categories merged

    @property
    def rank(self) -> float:
        return self.found.log_p + self.found.log_ways if self.found else math.inf


def _word_group(ranks: BinnedRanks, index: int, codes: list[int]) -> str:
    column, edges, known = ranks.schema.columns[index], ranks.edges[index], sorted(code - 1 for code in codes if code)
    if not known:
        return "missing"
    if edges is None:
        words = word_set(column, {*known}, _MOST_NAMED)
    else:
        (low, below), (high, above) = (
            [(-math.inf, 2047), *edges, (math.inf, 2047)][at] for at in (known[0], known[-1] + 1)
        )
        margin = math.ldexp(1, min(below, above, 2046) - 1023)
        start, stop = (limit if math.isfinite(limit) else None for limit in (low, high))
        if column.levels:
            words = word_set(column, {code for code in range(len(column.levels)) if low < code <= high}, _MOST_NAMED)
        else:
            words = (
                f"({word_condition(Condition(index, column, False, False, start, stop, margin))})" if edges else "known"
            )
    return f"{words} or missing" if 0 in codes else words


def _list_merges(regrowth: Regrowth, ranks: BinnedRanks, tried: _Tried) -> Iterator[Line]:
    (index, (groups, steps, log_ways), found), name = tried, "χ²" if regrowth.tree.task.classes else "F"
    n_categories, left = sum(map(len, groups)), dict(enumerate(groups))
    yield Line(
        f"Try {word_text(ranks.schema.names[index])}, with {word_count(n_categories, 'category', 'categories')}:"
    )
    if len(steps) > _MOST_MERGES:
        yield Line(f"the first {len(steps) - _MOST_MERGES:,} merges are not shown", level=2)
    for number, (kept, gone, is_small, statistic, freedom, log_p) in enumerate(steps.tolist()):
        if number >= len(steps) - _MOST_MERGES:
            pair = " with ".join(_word_group(ranks, index, left[group]) for group in (kept, gone))
            why = ", as one is under min_samples_leaf" if is_small else ""
            yield Line(f"merge {pair}{why}: {name} = {statistic:.3g}, df {freedom}, p = {word_p(log_p)}", level=2)
        left[kept] = left[kept] + left.pop(gone)
    if found is None:
        yield Line("one group is left, so there is no test", level=2)
        return
    words = "; ".join(_word_group(ranks, index, codes) for codes in list(left.values())[:_MOST_MERGES])
    yield Line(f"{len(left)} groups are left: {words}", level=2)
    yield Line(f"{word_statistic(found)}, p = {word_p(found.log_p)}", level=2)
    ways = f"{math.exp(log_ways):.0f}" if log_ways < 20 else f"10^{log_ways / math.log(10):.1f}"
    yield Line(f"adjusted for the {ways} ways to merge, p = {word_p(found.log_adjusted_p)}", level=2)


def work_out_merges(regrowth: Regrowth, node: Node, rows: NDArray[np.int64], most_columns: int) -> Iterator[Block]:
    """`rows` are the node's, among all the training rows, on which the bins were cut."""
    trainer, settings, names = regrowth.trainer, regrowth.settings, regrowth.tree.schema.names
    ranks, weights, tried = trainer.ranks, np.zeros(len(trainer.training.matrix)), list[_Tried]()
    if not (isinstance(ranks, BinnedRanks) and settings.chaid):
        raise TypeError("Only a CHAID tree merges categories.")
    weights[rows] = trainer.training.row_weights[rows]
    stumps = Stumps(ranks, trainer.targets, weights, settings, keeps_two=False)
    for index in range(len(names)):
        stump, merges = trainer.as_tree(stumps.stump(index)), stumps.merges()
        noted = stump.with_notes({0: Note(log_ways=merges.log_ways)})
        tried.append(_Tried(index, merges, significances(noted).get(0)))
    shown = sorted(sorted(tried, key=lambda each: each.rank)[:most_columns], key=lambda each: each.column)
    for each in shown:
        yield from _list_merges(regrowth, ranks, each)
    yield Line(
        f"The best {len(shown)} of {len(names):,} columns:" if len(names) > len(shown) else "The columns compared:"
    )
    yield Grid(
        {
            "column": [word_text(names[each.column]) for each in shown],
            "test": [word_statistic(each.found) if each.found else "none" for each in shown],
            "adjusted p": [word_p(each.found.log_adjusted_p) if each.found else "" for each in shown],
        }
    )
    best = min(tried, key=lambda each: each.rank)
    if not node.is_leaf:
        why = BY_HAND if node.is_by_hand else "it has the least adjusted p"
        yield Line(f"Split on {word_text(names[regrowth.tree.feature[node.id]])}: {why}.")
    elif best.found is None or best.found.log_adjusted_p > math.log(settings.chaid.alpha_split):
        yield Line(f"Growth stops: no adjusted p is within alpha_split={settings.chaid.alpha_split}.")
    else:
        yield from why_cut_off(regrowth, node) or [Line("The tree keeps no split here.")]
