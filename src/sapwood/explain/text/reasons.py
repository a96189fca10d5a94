"""Why a tree gives each row its answer."""

import math
from collections.abc import Iterator
from dataclasses import replace
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.matrix import Matrix, SparseRows
from sapwood.data.schema import Kind
from sapwood.explain.routes import send_down, values_of
from sapwood.explain.text.answers import Answers
from sapwood.explain.text.numerals import word_points, word_rate, word_share
from sapwood.explain.text.wording import name_of, word_cell, word_condition, word_encoded, word_value
from sapwood.model.condition import Condition
from sapwood.model.view import TreeView

_CELLS_AT_ONCE = 2**22
_INDENT = "  "


class Explanations(list[str]):
    """A text for each row. It is a list that prints as those texts."""

    def __repr__(self) -> str:
        return self[0] if len(self) == 1 else "\n\n".join(f"Row {row}: {text}" for row, text in enumerate(self))

    def _repr_html_(self) -> str:
        return f'<pre class="tex2jax_ignore mathjax_ignore">{escape(repr(self))}</pre>'


def dense_blocks(matrix: Matrix, depth: int = 1) -> Iterator[NDArray[Any]]:
    """The rows as arrays, few enough at a time that `depth` numbers for each cell fit in memory."""
    step = max(_CELLS_AT_ONCE // (matrix.shape[1] * depth), 1)
    for start in range(0, len(matrix), step):
        block = matrix[start : start + step]
        yield block.dense() if isinstance(block, SparseRows) else block


def explain_paths(tree: TreeView, matrix: Matrix) -> Explanations:
    """Each encoded row's answer, and the tests that led to it."""
    blocks = dense_blocks(matrix, tree.max_n_classes if tree.divides_rows else 1)
    return Explanations(text for block in blocks for text in _explain_block(tree, block))


def _explain_block(tree: TreeView, matrix: NDArray[Any]) -> list[str]:
    n_rows, answers = len(matrix), Answers(tree)
    interest = answers.interest if tree.node_count > 1 else None
    start = [f"{_INDENT}the average row gets {word_rate(interest.rates[0])}, and these moved it:"] if interest else []
    lines = [list(start) for _ in range(n_rows)]
    headings, mixtures = [""] * n_rows, np.zeros((n_rows, tree.max_n_classes * tree.divides_rows))
    # A node, its rows, the share of each that arrives, and how often each has been divided.
    stack = [(tree.root, np.arange(n_rows), np.ones(n_rows), np.zeros(n_rows, np.int64))]
    while stack:
        node, rows, shares, divisions = stack.pop()
        if (condition := node.condition) is not None:
            words = word_condition(condition)
            move = (
                f"{word_points(interest.rates[node.id] - interest.rates[tree.parent[node.id]])}: " if interest else ""
            )
            arrivals = (each.tolist() for each in (rows, values_of(condition, matrix, rows), shares, divisions))
            for row, value, share, level in zip(*arrivals, strict=True):
                if tree.divides_rows and value != value:
                    lines[row].append(f"{_INDENT * level}{word_share(share)} of it goes where {words}")
                else:
                    lines[row].append(_INDENT * (level + 1) + move + _word_step(condition, words, value))
        if node.is_leaf:
            answer = answers.word(node)
            if tree.divides_rows:
                mixtures[rows] += shares[:, None] * node.value[0]
            for row, level in zip(rows.tolist(), divisions.tolist(), strict=True):
                if level:
                    lines[row].append(f"{_INDENT * (level + 1)}→ {answer}")
                else:
                    headings[row] = answer
            continue
        taken = list(send_down(node, matrix, rows, tree.divides_rows))
        test = taken[0][1]
        is_divided = np.isnan(values_of(test, matrix, rows)) & tree.divides_rows
        for row, level in zip(rows[is_divided].tolist(), divisions[is_divided].tolist(), strict=True):
            blank = word_cell(test.column, math.nan)
            lines[row].append(f"{_INDENT * (level + 1)}{blank}, so the row is divided")
        for child, _, parts in reversed(taken):
            kept = parts > 0
            stack.append((child, rows[kept], (shares * parts)[kept], (divisions + is_divided)[kept]))
    texts = []
    for heading, mixture, steps in zip(headings, mixtures, lines, strict=True):
        reasons = "\n".join(steps) or f"{_INDENT}the tree is one leaf"
        texts.append(f"{heading or _word_mixture(tree, mixture)}, because\n{reasons}")
    return texts


def _word_step(condition: Condition, words: str, value: float) -> str:
    """A condition beside the value that met it."""
    column = replace(condition.column, name=name_of(condition)) if condition.terms else condition.column
    if value != value:
        if condition.takes_no_known:
            return word_cell(column, value)
        if condition.missing_learned:
            return f"{words} (it is {word_encoded(column, value)})"
        return f"{word_cell(column, value)}, so it goes where {words} (the heaviest branch)"
    if column.kind is Kind.BOOLEAN or (len(condition.codes or ()) == 1 and not condition.takes_all_known):
        return words
    # The limit and the value are both rounded, and must not seem to pass each other.
    gaps = [abs(value - limit) for limit in (condition.low, condition.high) if limit is not None]
    gap, margin = min(gaps, default=math.inf), condition.margin
    if gap <= margin:
        margin = gap / 2
        words = word_condition(replace(condition, margin=margin))
    return f"{words} (it is {word_encoded(column, value, gap - margin)})"


def _word_mixture(tree: TreeView, shares: NDArray[np.float64]) -> str:
    labels, code = (tree.task.classes or [])[0].tolist(), int(tree.decision.choose(shares))
    if tree.positive is None:
        share = word_share(round(float(shares[code]), 12))
    else:
        share = f"{word_value(labels[tree.positive])}: {word_rate(round(float(shares[tree.positive]), 12))}"
    return f"{word_value(labels[code])} ({share} of a mixture of leaves)"
