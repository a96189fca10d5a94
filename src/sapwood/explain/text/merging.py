"""Merge the conditions along a path into one for each column."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from sapwood.explain.text.wording import Style, word_condition
from sapwood.model.condition import Condition
from sapwood.model.view import Node, TreeView


@dataclass(frozen=True)
class Merged:
    """All that a path asks of one column, and the branches that set its low and its high limit."""

    condition: Condition
    lower: Condition
    upper: Condition
    _words: dict[tuple[Style, bool], str] = field(default_factory=dict)  # every leaf below asks for them

    def word(self, style: Style, is_alone: bool) -> str:
        """Among other columns, brackets keep an "or missing" with its own."""
        if (style, is_alone) not in self._words:
            words = word_condition(self.condition, style)
            has_or = words.endswith(" or missing")
            self._words[style, is_alone] = f"({words})" if has_or and not is_alone else words
        return self._words[style, is_alone]


Path = dict[int, Merged]  # by column


def extend(path: Path, condition: Condition) -> Path:
    """The path, one branch further down."""
    before = path.get(condition.index) or Merged(condition, condition, condition)
    merged, lower, upper = before.condition, before.lower, before.upper
    if condition.low is not None and (lower.low is None or condition.low > lower.low):
        lower = condition
    if condition.high is not None and (upper.high is None or condition.high < upper.high):
        upper = condition
    limits = (lower.low, lower.margin), (upper.high, upper.margin)
    merged = replace(
        merged,
        missing=merged.missing and condition.missing,
        missing_learned=merged.missing_learned and condition.missing_learned,
        low=lower.low,
        high=upper.high,
        margin=min((margin for limit, margin in limits if limit not in (None, math.inf)), default=0.0),
        codes=condition.codes,  # a branch lists only the levels that reach it
    )
    return path | {condition.index: Merged(merged, lower, upper)}


def paths_to(tree: TreeView, leaves: list[int]) -> Iterator[tuple[Node, Path]]:
    """Each of these leaves with its path, in preorder. No other branch is visited."""
    on_the_way = {0}
    for number in leaves:
        while number not in on_the_way:
            on_the_way.add(number)
            number = int(tree.parent[number])
    stack: list[tuple[Node, Path]] = [(tree.root, {})]
    while stack:
        node, path = stack.pop()
        path = path if node.condition is None else extend(path, node.condition)
        if node.is_leaf:
            yield node, path
        stack.extend((child, path) for child in reversed(node.children) if child.id in on_the_way)


def word_path(path: Path, style: Style) -> str:
    """The rows that take a path."""
    return " and ".join(merged.word(style, len(path) == 1) for merged in path.values()) or "every row"
