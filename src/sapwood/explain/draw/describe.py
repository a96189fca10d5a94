"""Sapwood's own description of a tree: answers, rows and bars, with a legend."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from sapwood.explain.arguments import read_feature_names
from sapwood.explain.draw.arguments import read_class_names, read_colours
from sapwood.explain.draw.boxes import Box, Key, Stretch
from sapwood.explain.draw.colours import class_colours, tint
from sapwood.explain.draw.shown import Shown
from sapwood.explain.fit_of_nodes import real_factors, without_class_weights
from sapwood.explain.interest import Interest, word_decision
from sapwood.explain.text.answers import Answers
from sapwood.explain.text.numerals import (
    needed_decimals,
    word_alike,
    word_count,
    word_mean,
    word_number,
    word_rows,
    word_share,
)
from sapwood.explain.text.origins import word_origins
from sapwood.explain.text.wording import PLAIN, Style, name_of, shorten, word_condition, word_outputs
from sapwood.model.condition import Condition
from sapwood.model.view import Node, TreeView

_MOST_TERMS = 4
_LONGEST_NAME, _MOST_KEYS, _MOST_BARS = 44, 40, 6


def word_hidden(shown: Shown) -> str:
    return "+ " + word_count(shown.hidden_leaves, "leaf", "leaves")


class Description:
    """Words and colours for the `shown` nodes of a tree."""

    def __init__(
        self,
        tree: TreeView,
        shown: list[Shown],
        criterion: str,
        feature_names: Any = None,
        class_names: Any = None,
        fill_colors: Any = None,
    ) -> None:
        self.tree, self.shown, self.criterion = tree, shown, criterion
        self.names, self.labels = read_feature_names(tree, feature_names), read_class_names(tree, class_names)
        self.colours = read_colours(tree, fill_colors)
        self.answers, self.origins = Answers(tree), word_origins(tree)
        self.interest = Interest.of(tree, self.labels[0]) if self.labels else None
        if self.interest and fill_colors is None:
            self.colours = class_colours(len(self.colours), self.interest.code)
        self._weight = float(tree.observed_weights[0])
        # Without weights of the user's, C4.5's are parts of rows.
        self.in_parts = tree.divides_rows and math.isclose(self._weight, tree.root.n_rows)
        self.weighted = not self.in_parts and self.answers.is_weighted
        self.centre = "median" if criterion == "absolute_error" else "mean"
        if not self.labels:
            spreads = tree.impurity if self.centre == "median" else np.sqrt(tree.squared_errors)
            self._spreads = np.where(np.isfinite(spreads), spreads, 0.0)
            numbers = [node.id for box in shown for node in (box.node, *box.empty)]
            means = tree.value[numbers, :, 0]
            words = map(word_outputs, zip(*map(word_alike, means.T.tolist()), strict=True))
            self._mean_words = dict(zip(numbers, words, strict=True))
            # Halves, so that the distance between two extreme values is finite.
            halves, reaches = means / 2, self._reach(numbers)[:, None] / 2
            self._means = halves.min(axis=0), halves.max(axis=0)
            self._ends = (halves - reaches).min(axis=0), (halves + reaches).max(axis=0)

    def _reach(self, numbers: Any) -> Any:
        """How far a bar runs to each side. Several outputs have one spread between them, which fits none's scale."""
        return self._spreads[numbers] * (self.tree.n_outputs == 1)

    def spread(self, node: Node) -> list[str]:
        """How far a regression's targets lie from the answer, if at all."""
        if not (spread := float(self._spreads[node.id])):
            return []
        pooled = "MAE" if self.centre == "median" else "RMSE"
        name = "±" if self.tree.n_outputs == 1 else pooled
        return [f"{name} {word_number(spread, spread / 100)}"]

    def answer(self, node: Node) -> str:
        if not self.labels:
            return self._mean_words[node.id]
        outputs = zip(self.labels, self.tree.choices[node.id].tolist(), strict=True)
        return word_outputs([names[code] for names, code in outputs])

    def shares(self, node: Node) -> list[list[float]]:
        """For each output, each class's share of the node's rows."""
        return without_class_weights(self.tree, node.value).tolist()

    def rows(self, node: Node) -> str:
        weight = float(self.tree.observed_weights[node.id])
        if self.in_parts and not math.isclose(weight, round(weight)):
            return f"{weight:,.1f} rows" if weight >= 0.1 else f"{weight:.1g} rows"
        return word_rows(round(weight) if self.in_parts else node.n_rows)

    def colour(self, node: Node) -> tuple[str, float]:
        """A node's colour, and its strength from 0 to 1: the purity of classes, or how high a rate or mean is."""
        if not self.labels:
            return self.colours[0], float(_between(node.value[:, 0] / 2, *self._means).mean())
        if self.interest:
            return self.colours[self.interest.code], self.interest.shade(node)
        outputs = node.value.tolist()
        purities = [
            (max(shares) * len(names) - 1) / (len(names) - 1) if len(names) > 1 else 1.0
            for names, shares in zip(self.labels, outputs, strict=True)
        ]
        colour = self.colours[self.tree.choices[node.id, 0]] if len(self.labels) == 1 else "#7B8794"
        return colour, min(max(sum(purities) / len(purities), 0.0), 1.0)

    def bars(self, node: Node) -> list[list[Stretch]]:
        """For each output, the class shares, or the mean and its spread on a scale that all nodes share."""
        if self.labels:
            return list(map(self._class_bar, self.shares(node)[:_MOST_BARS]))
        half, spread, colour = node.value[:, 0] / 2, self._reach(node.id) / 2, self.colours[0]
        indices = (_between(half + step, *self._ends).tolist()[:_MOST_BARS] for step in (-spread, 0, spread))
        return [
            [Stretch(low, high, tint(colour, 0.55)), Stretch(middle, middle, "#102A43")]
            for low, middle, high in zip(*indices, strict=True)
        ]

    def _class_bar(self, shares: list[float]) -> list[Stretch]:
        bar, start = [], 0.0
        for share, colour in zip(shares, self.colours, strict=True):
            if start + share > start:
                bar.append(Stretch(start, start + share, colour))
                start += share
        return bar

    def _short_name(self, condition: Condition, style: Style) -> str:
        names = {index: shorten(self.names[index], _LONGEST_NAME) for index in condition.indices}
        name = name_of(replace(condition, terms=condition.terms[:_MOST_TERMS]), style, names)
        n_more = len(names) - _MOST_TERMS
        return f"{name} + {word_count(n_more, 'more term')}" if n_more > 0 else name

    def bare_box(self, shown: Shown, style: Style = PLAIN) -> Box:
        """A box with its branch, and nothing in it."""
        node, share = shown.node, shown.weight / self._weight
        box = Box(None if shown.stands_for else node.id, shown.parent, float(share), is_cut=shown.hidden_leaves > 0)
        if node.condition is not None and not shown.stands_for:
            style = _without_trailing_zeros(style, node.condition)
            name, short = name_of(node.condition, style, self.names), self._short_name(node.condition, style)
            box.condition = box.whole_condition = word_condition(node.condition, style, short)
            if node.condition.codes or name != short:
                box.whole_condition = word_condition(node.condition, replace(style, max_levels=None), name)
        return box

    def paint(self, box: Box, node: Node, fill: bool) -> None:
        colour, strength = self.colour(node)
        boost = max(0.3 - 2 * box.share, 0)  # a thin branch needs more colour to be seen
        box.bars = self.bars(node)
        box.branch = tint(colour, boost + (0.5 if self.labels else 0.3 + 0.4 * strength))
        if self.interest:
            box.border = colour if fill else box.border
            box.fill, box.branch = tint(colour, 0.02 + 0.58 * strength), tint(colour, boost + 0.2 + 0.5 * strength)
        elif fill:
            box.border = colour
            box.fill = tint(colour, 0.06 + (0.18 if self.labels else 0.3) * strength)

    def boxes(self, path: Collection[int] = ()) -> list[Box]:
        return [self._box(shown, path) for shown in self.shown]

    def _box(self, shown: Shown, path: Collection[int]) -> Box:
        # A new row may lie between a threshold and its shortest form, and would seem to take the wrong branch.
        box, node = self.bare_box(shown, Style(decimals=3) if path else PLAIN), shown.node
        if shown.stands_for:
            box.lines = [f"{shown.stands_for:,} more branches", word_hidden(shown)]
            box.hover = f"The lightest {shown.stands_for:,} branches of node {node.id}"
            return box
        self.paint(box, node, fill=node.is_leaf)
        rows = self.rows(node)
        box.is_lit, box.hover = node.id in path, self._hover(shown, rows)
        is_tip = node.is_leaf or box.is_cut
        box.heading, box.lines = self.answer(node) * is_tip, self._lines(node, rows, is_tip)
        box.lines += [word_hidden(shown)] if box.is_cut else self.origins.get(node.id, [])
        return box

    def _lines(self, node: Node, rows: str, is_tip: bool) -> list[str]:
        if (own := self.interest) and node.weight:
            return [own.word_size(node, rows), own.word_cases(node), own.word_lift(node)]
        if not self.labels:
            return [*self.spread(node), rows] if is_tip else [f"{self.centre} {self.answer(node)}", rows]
        if not (is_tip and node.weight):
            return [rows]
        share = self.answers.accuracy(node)
        return [f"{share} by weight", rows] if self.weighted else [f"{share} of {rows}"]

    def _hover(self, shown: Shown, rows: str) -> str:
        node = shown.node
        lines = [
            f"node {node.id}: {rows}"
            + (f", weight {self.tree.observed_weights[node.id]:,.6g}" if self.weighted else "")
        ]
        for names, shares in zip(self.labels, self.shares(node), strict=False):
            total = sum(shares)
            parts = (f"{name} {word_share(share / total)}" for name, share in zip(names, shares, strict=False) if share)
            lines.append(", ".join(parts))
        if not self.labels:
            lines.append(" ".join([self.centre, self.answer(node), *self.spread(node)]))
        for child in shown.empty:
            lines.append(f"no rows: {self.bare_box(Shown(child, 0, 0)).whole_condition} → {self.answer(child)}")
        return "\n".join(lines)

    def legend(self) -> list[list[Key]]:
        """Paragraphs that explain the colours."""
        paragraphs = []
        for output, names in enumerate(self.labels[:_MOST_BARS]):
            keys = [Key(f"output {output}:")] if len(self.labels) > 1 else []
            keys += [
                Key(shorten(name, 31), colour, name)
                for name, colour in zip(names[:_MOST_KEYS], self.colours, strict=False)
            ]
            paragraphs.append(keys + ([Key(f"and {len(names) - _MOST_KEYS:,} more")] if names[_MOST_KEYS:] else []))
        if own := self.interest:
            name = shorten(own.name, 31)
            paragraphs.append(
                [Key(f"Darker boxes have a higher rate of {name}. Lift is that over the rate in all rows.")]
            )
        if self.labels:
            return paragraphs
        if self.tree.n_outputs > 1:
            return [[Key(f"Bars: each output's {self.centre}, lowest to highest. Errors pool the outputs.")]]
        low, high = (2 * float(end[0]) for end in self._ends)
        if low == high:
            return []
        spread = "mean absolute deviation" if self.centre == "median" else "standard deviation"
        words = self.centre + (f" ± {spread}" if self.spread(self.tree.root) else "")
        scale = " to ".join(word_mean(end, high - low) for end in (low, high))
        return [[Key(f"{words}, on a scale from {scale}", tint(self.colours[0], 0.55))]]

    def notes(self) -> list[list[Key]]:
        """Paragraphs that say what the picture leaves out."""
        notes = ["Shares, answers and branch widths are by weight."] if self.weighted else []
        if self.tree.prior is not None:
            notes = ["Shares, rates and branch widths refer to class_prior, and counts to the table."]
        notes += [rule] if self.labels and (rule := word_decision(self.tree.decision, self.labels[0])) else []
        if real_factors(self.tree) is not None:
            notes.append("Class weights chose the answers. They are not in the shares.")
        if hidden := sum(box.hidden_leaves for box in self.shown):
            notes.append(
                f"Dashed boxes hide {hidden:,} of the {self.tree.n_leaves:,} leaves. "
                f"The whole tree is {self.tree.max_depth:,} deep."
            )
        if empty := sum(len(box.empty) for box in self.shown):
            notes.append(f"Not drawn: {word_count(empty, 'branch', 'branches')} with no training rows.")
        return [[Key(note)] for note in notes]


def _without_trailing_zeros(style: Style, condition: Condition) -> Style:
    if not style.decimals:
        return style
    limits = [limit for limit in (condition.low, condition.high) if limit is not None]
    return replace(style, decimals=needed_decimals(limits, style.decimals))


def _between(values: Any, low: Any, high: Any) -> Any:
    """Where values lie from `low`, at 0, to `high`, at 1."""
    return np.divide(values - low, high - low, out=np.full(len(values), 0.5), where=high > low)
