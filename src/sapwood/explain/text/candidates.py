"""Lay out the columns' best tests at a node as a table."""

import math
from collections.abc import Set
from typing import Any

import numpy as np

from sapwood.engine import ABSOLUTE_ERROR, BY_LOG_BRANCHES, BY_RATIO, ENTROPY, impurities
from sapwood.explain.fit_of_nodes import real_shares
from sapwood.explain.text.whole_table import WholeTable
from sapwood.explain.text.wording import word_condition
from sapwood.learn.chaid import significances
from sapwood.learn.editing.candidates import Candidate
from sapwood.learn.settings import Settings
from sapwood.model.statistics import Statistics
from sapwood.model.view import Node, TreeView


def _levels_reaching(tree: TreeView, number: int) -> dict[int, Set[int]]:
    node, reaching = tree.root, dict[int, Set[int]]()
    while node.id != number:
        node = max((child for child in node.children if child.id <= number), key=lambda child: child.id)
        if node.condition and node.condition.codes is not None:
            reaching[node.condition.index] = node.condition.codes
    return reaching


def tabulate_candidates(
    tree: TreeView, number: int, found: list[Candidate], settings: Settings, positive: int | None
) -> WholeTable:
    """Return a row for each column, in the order in which the tree would choose them."""
    reaching, lines, ranks = _levels_reaching(tree, number), list[dict[str, Any]](), list[float]()
    for name, (stump, factor) in zip(tree.schema.names, found, strict=True):
        view, statistics = TreeView(stump, tree.decision), Statistics(stump)
        children = [child for child in Node(view, 0, 0, None, reaching).children if child.weight]
        gain = float(statistics.gains(stump.criterion, statistics.unit)[0])
        test = " | ".join(word_condition(child.condition) for child in children if child.condition)
        line, rank = {"column": name, "test": test, "gain": gain * statistics.unit * statistics.unit}, gain * factor
        if settings.selection >= BY_RATIO:
            shares = np.array([[child.weight for child in children] or [1.0]]) / view.root.weight
            is_by_count = settings.selection == BY_LOG_BRANCHES
            divisor = math.log2(shares.size) if is_by_count else float(impurities(shares, ENTROPY)[0])
            line["gain_ratio"] = ratio = gain / divisor if children else 0.0
            rank = ratio * factor
        if settings.category_penalty:
            line["penalty_factor"] = factor
        if settings.chaid:
            own = significances(stump).get(0)
            line |= {"statistic": own and own.statistic, "df": own and own.freedom}
            line["p"], rank = (math.exp(own.log_adjusted_p), -own.log_p - own.log_ways) if own else (None, 0.0)
        line["rows"] = [child.n_rows for child in children]
        if positive is not None:
            line["rate"] = real_shares(view)[[child.id for child in children], positive].tolist()
        else:
            answer = "median" if stump.criterion == ABSOLUTE_ERROR else "mean"
            line["prediction" if tree.task.classes else answer] = [child.prediction for child in children]
        lines.append(line)
        ranks.append(float(f"{rank:.9g}") if children else -math.inf)  # rounded, so that the first column wins a tie
    order = np.argsort(-np.array(ranks), kind="stable")
    return WholeTable({heading: [lines[index][heading] for index in order] for heading in lines[0]})
