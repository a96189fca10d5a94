"""A node's answer in words, with what it rests on."""

import math
from functools import cached_property

import numpy as np

from sapwood.explain.fit_of_nodes import Numbers, accuracies
from sapwood.explain.interest import Interest
from sapwood.explain.text.numerals import word_mean, word_rate, word_rows, word_share
from sapwood.explain.text.wording import word_outputs, word_value
from sapwood.model.view import Node, TreeView


class Answers:
    """Words the answers of one tree's nodes."""

    def __init__(self, tree: TreeView) -> None:
        self._tree, self.interest = tree, Interest.of(tree)

    @cached_property
    def is_weighted(self) -> bool:
        """Whether the shares are of sample weights, and not of rows."""
        return not np.allclose(self._tree.observed_weights, self._tree.n_node_samples, rtol=1e-9, atol=0)

    @cached_property
    def spread(self) -> float:
        """That of a regression's targets, which sets the digits of its answers."""
        return math.sqrt(self._tree.squared_errors[0]) or math.inf

    @cached_property
    def _accuracies(self) -> Numbers:
        return accuracies(self._tree)

    def answer(self, node: Node) -> str:
        if (classes := self._tree.task.classes) is None:
            return word_outputs(word_mean(mean, self.spread) for mean in node.value[:, 0].tolist())
        codes = self._tree.choices[node.id].tolist()
        return word_outputs(word_value(labels.item(code)) for labels, code in zip(classes, codes, strict=True))

    def accuracy(self, node: Node) -> str:
        return word_outputs(map(word_share, self._accuracies[node.id].tolist()))

    def word(self, leaf: Node) -> str:
        """The answer, the leaf's rows and the answer's share of them."""
        if not leaf.weight:
            return f"{self.answer(leaf)} (as the node above: no training row came here)"
        if own := self.interest:
            rate = f"{own.name}: {word_rate(own.rates[leaf.id])} of {word_rows(leaf.n_rows)}"
            return f"{self.answer(leaf)} ({rate}{', by weight' * self.is_weighted}, {own.word_lift(leaf)})"
        if self._tree.task.classes:
            basis = f"{self.accuracy(leaf)} of"
        else:
            basis = "fitted to" if self._tree.stores_answers else "mean of"
        return f"{self.answer(leaf)} ({basis} {word_rows(leaf.n_rows)}{', by weight' if self.is_weighted else ''})"
