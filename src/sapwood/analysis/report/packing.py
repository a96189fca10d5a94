"""Trees as the data that the page's script draws and walks. Big ones are cut, their heaviest branches last."""

import heapq
import math
from typing import Any

import numpy as np

from sapwood.data.schema import Column, Holds, Kind
from sapwood.explain.draw.colours import class_colours
from sapwood.explain.fit_of_nodes import real_factors
from sapwood.explain.interest import word_decision
from sapwood.explain.text.answers import Answers
from sapwood.explain.text.numerals import word_number, word_rate
from sapwood.explain.text.origins import word_origins
from sapwood.explain.text.wording import word_condition, word_encoded, word_text, word_value
from sapwood.model.condition import Condition
from sapwood.model.view import UNDEFINED, Node, TreeView

_MOST_BYTES, _MOST_BYTES_A_TREE = 1_400_000, 700_000
_NODE_BYTES, _BOUND_BYTES = 50, 18
_LEVELS_A_BYTE = 20  # sorting a column's levels into branches takes time, so it is charged as if it took room
_FEW_LEVELS = 50
_FORMATS = {Holds.DURATIONS: "duration", Holds.TIMES: "time", Holds.ZONED_DATES: "utc", Holds.DATES: "date"}


def pack_model(trees: list[TreeView], votes: bool) -> dict[str, Any]:
    """`assets/answer.js` describes the layout."""
    packer, packed, first = _Packer(len(trees) == 1 or trees[0].decision.positive is not None), [], trees[0]
    for done, tree in enumerate(trees):
        budget = min((_MOST_BYTES - packer.spent) / (len(trees) - done), _MOST_BYTES_A_TREE)
        packed.append(packer.pack(tree, budget))
    n_rows, classes, decision = packed[0][0][2], first.task.classes, first.decision
    positive = first.positive if len(trees) == 1 else decision.positive
    return {
        "trees": packed,
        "words": list(packer.words),
        "fields": [
            _field(index, first.schema.columns[index], named, n_rows) for index, named in sorted(packer.asked.items())
        ],
        "classes": [[word_value(label) for label in labels.tolist()] for labels in classes] if classes else None,
        "colours": class_colours(first.max_n_classes, positive),
        "positive": positive,
        "threshold": decision.threshold,
        "extras": decision.extras,
        "rule": word_decision(decision, list(map(word_value, classes[0].tolist()))) if classes else "",
        "figures": packer.figures if any(packer.figures) else [],
        "outputs": first.n_outputs,
        "factors": [None if (own := real_factors(tree)) is None else own.tolist() for tree in trees],
        "divides": first.divides_rows,
        "votes": votes,
    }


class _Packer:
    def __init__(self, speaks: bool) -> None:
        self._speaks = speaks  # of a class of interest
        self.words: dict[str, int] = {}
        self.asked: dict[int, set[int]] = {}  # each tested column, with the codes that its tests name
        self.spent = 0.0
        self.figures: list[dict[int, list[Any]]] = []  # for each tree, by node: its shade, then further lines

    def pack(self, tree: TreeView, budget: float) -> list[list[Any]]:
        limit, reader = self.spent + budget, _Reader(tree, self._speaks)
        self.figures.append({})
        reserve = 0 if tree.task.classes else _BOUND_BYTES * tree.n_outputs  # for each node that may yet be cut
        leaves_before = np.concatenate([[0], np.cumsum(tree.feature == UNDEFINED)])
        nodes = {0: self._node(reader, tree.root, None)}
        # Inner nodes, each with where its subtree ends in preorder.
        waiting = [] if tree.root.is_leaf else [(0.0, 0, tree.node_count, tree.root)]
        while waiting:
            _, number, end, node = heapq.heappop(waiting)
            left = limit - self.spent - reserve * len(waiting)
            children = node.children if left > 0 else []
            conditions = [child.condition for child in children if child.condition]
            if not children or _least_bytes(conditions) > left:
                self.spent += len(conditions[0].reaching) / _LEVELS_A_BYTE if conditions else 0
                bounds = reader.bounds(number, end)
                self.spent += len(repr(bounds))
                nodes[number][-1] += bounds
                nodes[number].append(int(leaves_before[end] - leaves_before[number]))
                continue
            nodes[number].append(self._test(conditions, [child.weight for child in children], node, tree))
            for child, stop in zip(children, [*(child.id for child in children[1:]), end], strict=True):
                nodes[child.id] = self._node(reader, child, number)
                if not child.is_leaf:
                    heapq.heappush(waiting, (-child.weight, child.id, stop, child))
        return [nodes[number] for number in sorted(nodes)]

    def _word(self, text: str) -> int:
        if text not in self.words:
            self.spent += _bytes(text)
        return self.words.setdefault(text, len(self.words))

    def _node(self, reader: _Reader, node: Node, parent: int | None) -> list[Any]:
        values, answer = reader.values(node), reader.answers.answer(node)
        condition = "All rows" if node.condition is None else word_condition(node.condition)
        packed = [node.id, parent, node.n_rows, self._word(condition), self._word(answer), values]
        self.spent += len(repr(packed).replace(" ", "")) + 2
        if len(figures := reader.figures(node)) > 1:
            self.figures[-1][node.id] = figures
            self.spent += _bytes(repr(figures))
        return packed

    def _test(self, conditions: list[Condition], weights: list[float], node: Node, tree: TreeView) -> list[Any]:
        first = conditions[0]
        for index in first.indices:
            self.asked.setdefault(index, set())
        rule: list[Any]
        if first.codes is None:
            rule = [_json_number(each.high) for each in conditions[:-1] if each.high is not None]
        else:
            rest = _widest(conditions)
            rule = [None if each is rest else sorted(each.codes or ()) for each in conditions]
            new = {code for codes in rule for code in codes or ()} - self.asked[first.index]
            self.asked[first.index] |= new
            self.spent += sum(_bytes(str(first.column.levels[code])) + 8 for code in new)
        missing = (
            [_json_number(weight / node.weight) for weight in weights]
            if tree.divides_rows
            else next(branch for branch, each in enumerate(conditions) if each.missing)
        )
        test = [[[term.place, term.weight] for term in first.terms] or first.index, missing, rule]
        self.spent += len(repr(test).replace(" ", "")) + len(first.reaching) / _LEVELS_A_BYTE
        return test


class _Reader:
    """A tree's answers, as numbers and in words."""

    def __init__(self, tree: TreeView, speaks: bool) -> None:
        self.tree, self.answers, self._origins, self.speaks = tree, Answers(tree), word_origins(tree), speaks

    def figures(self, node: Node) -> list[Any]:
        """Return a node's shade, and its lines on the class of interest and on the origin of its test."""
        own, origin = self.answers.interest, self._origins.get(node.id, [])
        if own is None or not (self.speaks and node.weight):
            return [None, *origin]
        size = f"{word_rate(own.shares[node.id])} of all, {own.word_lift(node)}"
        return [round(own.shade(node), 2), own.word_cases(node), size, *origin]

    def values(self, node: Node) -> list[Any]:
        values = self.tree.slot_values(node.id)  # exact in the leaves, so that a tied vote falls the same way
        if self.tree.task.classes is None:
            return [_json_number(mean) if node.is_leaf else self._rounded(mean, 0) for mean in values.tolist()]
        slots = np.flatnonzero(values)
        shares = values[slots]
        if not node.is_leaf:  # without its class weight, a share that rounds to 0 may be most of the rows
            step = 0.001 if self.tree.class_factors is None else 1e-7
            shares = shares.round(round(-math.log10(step))).clip(step, 1 - step * (shares < 1))
            if self.tree.n_outputs == 1 and shares.argmax() != (chosen := int(values[slots].argmax())):
                shares[chosen] = round(shares[chosen] + step, 7)  # rounding must not change the answer
        return [_json_number(each) for pair in zip(slots.tolist(), shares.tolist(), strict=True) for each in pair]

    def bounds(self, start: int, end: int) -> list[Any]:
        """In a regression, each output's lowest answer among these nodes, and then each one's highest."""
        if self.tree.task.classes:
            return []
        means = self.tree.value[start:end, :, 0]
        ends = (means.min(axis=0), -1), (means.max(axis=0), 1)
        return [self._rounded(mean, side) for extremes, side in ends for mean in extremes.tolist()]

    def _rounded(self, mean: float, side: int) -> float | str:
        """To fewer digits: down for a `side` of −1, and up for 1."""
        margin = min(abs(mean), self.answers.spread) / 2000
        return _json_number(float(word_number(mean + side * margin, margin)))


def _widest(conditions: list[Condition]) -> Condition:
    """The branch whose categories go unlisted."""
    return max(reversed(conditions), key=lambda each: len(each.codes or ()))


def _least_bytes(conditions: list[Condition]) -> int:
    """About what a test and its children will take, so that one with thousands of categories cannot burst the page."""
    listed, levels = _widest(conditions).other_codes, conditions[0].column.levels
    names = sum(_bytes(str(levels[code])) + 14 for code in listed)
    # With a branch for each category, the conditions spell them all again.
    return len(conditions) * _NODE_BYTES + names * (1 if len(conditions) == 2 else 2)


def _bytes(text: str) -> int:
    return len(text.encode(errors="replace")) + 5 * text.count("<") + 3


def _json_number(number: float) -> float | str:
    if math.isinf(number):
        return "Infinity" if number > 0 else "-Infinity"
    return int(number) if abs(number) < 2**53 and number == int(number) else number


def _field(index: int, column: Column, named: set[int], n_rows: int) -> dict[str, Any]:
    """What the form needs to ask for a column's value."""
    field: dict[str, Any] = {"column": index, "name": word_text(column.name)}
    if column.kind is Kind.BOOLEAN:
        return field | {"choices": [[0, word_value(False)], [1, word_value(True)]]}
    if not column.levels:
        return field | {"format": _FORMATS.get(column.holds, "number")}
    # A column with many values may identify people. Those that no test names all go the same way: one choice will do.
    count = len(column.levels)
    is_short = count <= (_FEW_LEVELS if column.kind is Kind.ORDINAL else min(_FEW_LEVELS, max(n_rows // 2, 2)))
    codes = range(count) if is_short else sorted(named)
    choices = [[code, word_encoded(column, code)] for code in codes]
    if len(choices) < count:
        choices.append([-1, "(another value seen in training)"])
    return field | {"choices": choices}
