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
from sapwood.model.condition import Condition
from sapwood.model.view import Node

_MOST_MERGES, _MOST_NAMED = 12, 4
_SAME = 1e-6  # between the logarithms of two p-values
_OPEN: tuple[float | None, int] = None, 2046  # no limit, with the exponent of the widest margin


class _Tried(NamedTuple):
    column: int
    merges: Merges
    found: Significance | None  # unless it offers no test

    @property
    def rank(self) -> float:
        return self.found.log_p + self.found.log_ways if self.found else math.inf


def _word_group(ranks: BinnedRanks, index: int, codes: list[int]) -> str:
    column, edges, known = ranks.schema.columns[index], ranks.edges[index], sorted(code - 1 for code in codes if code)
    if not known:
        return "missing"
    if edges is None:
        words = word_set(column, {*known}, _MOST_NAMED)
    elif column.levels:
        bins = np.searchsorted([edge for edge, _ in edges], np.arange(len(column.levels)))
        words = word_set(column, {*np.flatnonzero((known[0] <= bins) & (bins <= known[-1])).tolist()}, _MOST_NAMED)
    elif known[0] == 0 and known[-1] == len(edges):
        words = "known"
    else:
        (low, below), (high, above) = ([_OPEN, *edges, _OPEN][at] for at in (known[0], known[-1] + 1))
        margin = math.ldexp(1, min(below, above) - 1023)
        words = f"({word_condition(Condition(index, column, False, False, low, high, margin))})"
    return f"{words} or missing" if 0 in codes else words


def _list_merges(regrowth: Regrowth, ranks: BinnedRanks, tried: _Tried) -> Iterator[Line]:
    (index, (groups, steps, log_ways, _), found), is_regression = tried, not regrowth.tree.task.classes
    n_categories, left = sum(map(len, groups)), dict(enumerate(groups))
    yield Line(
        f"Try {word_text(ranks.schema.names[index])}, with {word_count(n_categories, 'category', 'categories')}:"
    )
    if len(groups) < n_categories:
        yield Line(f"they are first pooled into {len(groups)} groups, in the order of their targets", level=2)
    if len(steps) > _MOST_MERGES:
        yield Line(f"only the last {_MOST_MERGES} of {len(steps):,} merges are shown", level=2)
    for number, (kept, gone, is_small, statistic, freedom, log_p) in enumerate(steps.tolist()):
        if number >= len(steps) - _MOST_MERGES:
            pair = " with ".join(_word_group(ranks, index, left[group]) for group in (kept, gone))
            why = ", as one is under min_samples_leaf" if is_small else ""
            test = f"F = {statistic:.3g}" if is_regression else f"χ² = {statistic:.3g}, df {freedom}"
            yield Line(f"merge {pair}{why}: {test}, p = {word_p(log_p)}", level=2)
        left[kept] = left[kept] + left.pop(gone)
    if found is None:
        why = "one group is left" if len(left) == 1 else "its categories have too few rows each"
        yield Line(f"{why}, so there is no test", level=2)
        return
    words = "; ".join(_word_group(ranks, index, codes) for codes in list(left.values())[:_MOST_MERGES])
    yield Line(f"{len(left)} groups are left: {words}{'; …' * (len(left) > _MOST_MERGES)}", level=2)
    yield Line(f"{word_statistic(found)}, p = {word_p(found.log_p)}", level=2)
    ways = f"{math.exp(log_ways):.0f}" if log_ways < 20 else f"10^{log_ways / math.log(10):.1f}"
    if ways != "1":
        yield Line(f"adjusted for the {ways} ways to merge, p = {word_p(found.log_adjusted_p)}", level=2)


def _why_chosen(regrowth: Regrowth, node: Node, is_best: bool) -> Line:
    why = "it has the least adjusted p" if is_best else "this test was found on other rows, or the tree was rearranged"
    name = word_text(regrowth.tree.schema.names[regrowth.tree.feature[node.id]])
    return Line(f"Split on {name}: {BY_HAND if node.is_by_hand else why}.")


def work_out_merges(regrowth: Regrowth, node: Node, rows: NDArray[np.int64], most_columns: int) -> Iterator[Block]:
    """`rows` are the node's, among all the training rows, on which the bins were cut."""
    trainer, settings, names = regrowth.trainer, regrowth.settings, regrowth.tree.schema.names
    ranks, weights, tried = trainer.ranks, np.zeros(len(trainer.training.matrix)), list[_Tried]()
    if not (isinstance(ranks, BinnedRanks) and settings.chaid):
        raise TypeError("Only a CHAID tree merges categories.")
    chosen, is_pure = regrowth.tree.feature[node.id], len(np.unique(trainer.training.targets[rows])) == 1
    if settings.stops(is_pure, 0, len(rows), node.weight, regrowth.weight, regrowth.unit):  # so it was edited
        yield Line("CHAID would not search this node.")
        yield from why_cut_off(regrowth, node) if node.is_leaf else [_why_chosen(regrowth, node, False)]
        return
    weights[rows] = trainer.training.row_weights[rows]
    stumps = Stumps(ranks, trainer.targets, weights, settings, keeps_two=False)
    for index in (index for index in range(len(names)) if index not in settings.ignored):
        has_test, merges = len(stumps.stump(index).nodes) > 1, stumps.merges()
        tried.append(_Tried(index, merges, merges.found if has_test else None))
    ranked = sorted(tried, key=lambda each: (each.column != chosen, each.rank))
    shown = sorted(ranked[:most_columns], key=lambda each: each.column)
    for each in shown:
        yield from _list_merges(regrowth, ranks, each)
    if settings.ignored:
        yield Line(f"Left out as identifiers: {', '.join(word_text(names[index]) for index in settings.ignored)}.")
    yield Line(
        f"The best {len(shown)} of {len(tried):,} columns:" if len(tried) > len(shown) else "The columns compared:"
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
        is_best = ranked[0].found and math.isclose(ranked[0].rank, best.rank, rel_tol=_SAME, abs_tol=_SAME)
        yield _why_chosen(regrowth, node, bool(is_best))
    elif best.found is None or best.found.log_adjusted_p > math.log(settings.chaid.alpha_split):
        yield Line(f"Growth stops: no adjusted p is within alpha_split={settings.chaid.alpha_split}.")
    else:
        yield from why_cut_off(regrowth, node) or [Line("The tree keeps no split here.")]
