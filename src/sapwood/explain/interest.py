"""Give each node's figures on the class of interest, and put them into words."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtri

from sapwood.explain.fit_of_nodes import Numbers, real_shares
from sapwood.explain.text.numerals import word_rate, word_rows
from sapwood.explain.text.wording import shorten, word_value
from sapwood.model.decision import Decision
from sapwood.model.view import Node, TreeView


class Interest:
    """Arrays follow the numbers of `tree_`. Under a prior, `cases` are as seen, and the rest is of the population."""

    def __init__(self, tree: TreeView, code: int, name: str | None = None) -> None:
        self.code, self.name = code, name or word_value((tree.task.classes or [])[0].item(code))
        self.rates, self.shares = real_shares(tree)[:, code], tree.observed_weights / tree.observed_weights[0]
        factor = 1 if tree.prior is None or tree.class_factors is None else tree.class_factors[code]
        self.cases = self.rates * tree.observed_weights / factor
        self.lifts = self.rates / (self.rates[0] or np.nan)
        self.highest = float(self.rates.max())

    @classmethod
    def of(cls, tree: TreeView, names: list[str] | None = None) -> Interest | None:
        """Return None unless the tree speaks of a class."""
        return None if tree.positive is None else cls(tree, tree.positive, names[tree.positive] if names else None)

    def shade(self, node: Node) -> float:
        """Return a node's rate on a scale from 0 to 1, which is the highest in the tree."""
        return float(self.rates[node.id]) / (self.highest or 1)

    def word_size(self, node: Node, rows: str = "") -> str:
        return f"{rows or word_rows(node.n_rows)} ({word_rate(self.shares[node.id])})"

    def word_cases(self, node: Node) -> str:
        count = float(self.cases[node.id])
        words = f"{count:,.0f}" if count >= 100 or math.isclose(count, round(count)) else f"{count:.3g}"
        return f"{self.name}: {words} ({word_rate(self.rates[node.id])})"

    def word_lift(self, node: Node) -> str:
        return f"lift {self.lifts[node.id]:.2f}" if self.rates[0] else "no lift"

    def word(self, node: Node) -> str:
        return f"{self.word_size(node)}; {self.word_cases(node)}, {self.word_lift(node)}"


def rate_interval(rates: Any, counts: Any, level: float) -> tuple[Numbers, Numbers]:
    """Return Wilson's interval for rates among so many rows. With no rows, it runs from 0 to 1."""
    z = float(ndtri(0.5 + level / 2))
    cases = np.nan_to_num(rates) * counts
    reach = z * np.sqrt(np.maximum(cases * (1 - np.nan_to_num(rates)), 0) + z * z / 4)
    low, high = ((cases + z * z / 2 + step) / (counts + z * z) for step in (-reach, reach))
    return np.fmin(low.clip(0), rates), np.fmax(high.clip(max=1), rates)


def weighted_rate_interval(
    rates: Any, counts: Any, level: float, factors: Numbers, code: int
) -> tuple[Numbers, Numbers]:
    """Do as `rate_interval` for one of two classes, whose rows were counted before `factors` multiplied its odds."""
    own, other = factors[code], factors[1 - code]
    seen = rate_interval(rates * other / (rates * other + (1 - rates) * own), counts, level)
    low, high = (end * own / (end * own + (1 - end) * other) for end in seen)
    return np.fmin(low, rates), np.fmax(high, rates)


def word_decision(decision: Decision, names: list[str]) -> str:
    """Say how probabilities become the answer, unless the likeliest class is."""
    if decision.threshold is None or decision.positive is None:
        return "The answer is the class of least expected cost." * decision.has_rule
    name, basis = shorten(names[decision.positive], 31), ""
    if decision.asked.decision_threshold is None:
        missed, alarm = decision.regrets[[decision.positive, 1 - decision.positive]].sum(axis=1)
        basis = f", as costs of {missed:g} to {alarm:g} ask"
    return f"The answer is {name} from a probability of {100 * decision.threshold:.4g}% up{basis}."
