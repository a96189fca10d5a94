"""Why a node has the test that it has, or none."""

from collections.abc import Iterator

import numpy as np

from sapwood.analysis.steps.document import Line
from sapwood.analysis.steps.formulas import word_weight
from sapwood.analysis.steps.pruned import why_pruned
from sapwood.analysis.steps.regrowth import Regrowth
from sapwood.analysis.steps.trials import MOST_TRIED, Trial
from sapwood.data.schema import Kind
from sapwood.engine.node.criteria import TIE
from sapwood.engine.split.c45 import SLACK
from sapwood.explain.text.wording import word_text
from sapwood.learn.dataset import Dataset
from sapwood.model.view import Node


def why_not_searched(regrowth: Regrowth, node: Node, rows: Dataset) -> str | None:
    """What stopped growth at a leaf before any test was tried."""
    settings, n_rows = regrowth.settings, len(rows.matrix)
    if (rows.targets == rows.targets[0]).all():
        return "the node is pure"
    if settings.max_depth and node.depth >= settings.max_depth:
        return f"the node is at max_depth={settings.max_depth}"
    if node.weight / regrowth.unit < 2 * settings.min_cases - SLACK:
        return f"its weight is less than twice min_cases={word_weight(settings.min_cases)}"
    if n_rows < settings.min_rows_split:
        return f"min_samples_split asks for {settings.min_rows_split:,} rows"
    if n_rows < 2 * settings.min_rows_leaf:
        return f"min_samples_leaf asks for {settings.min_rows_leaf:,} rows in each child"
    if node.weight < 2 * (least := settings.min_weight_share_leaf * regrowth.weight):
        return f"min_weight_fraction_leaf asks for a weight of {word_weight(least)} in each child"
    if ((rows.matrix == rows.matrix[0]) | (np.isnan(rows.matrix) & np.isnan(rows.matrix[0]))).all():
        return "its rows have the same value in every column"
    return None


def rating(regrowth: Regrowth, trial: Trial) -> float:
    """What the columns compete on."""
    return trial.penalty_factor * (trial.gain_ratio if regrowth.by_ratio else trial.gain)


def why_leaf(regrowth: Regrowth, node: Node, eligible: list[Trial]) -> Iterator[Line]:
    """Why a node is a leaf although tests were tried. `eligible` are those that could have won."""
    if regrowth.is_cut_back:
        whole, twins, _ = regrowth.unpruned
        if (twin := twins.get(node.id)) is None:
            yield Line(f"No split is kept here: {_moved(regrowth)}.")
            return
        if not twin.is_leaf:
            yield from why_pruned(regrowth, whole, twin)
            return
    yield Line(f"Growth stops: {_why_stopped(regrowth, node, eligible)}.")


def _why_stopped(regrowth: Regrowth, node: Node, eligible: list[Trial]) -> str:
    settings = regrowth.settings
    if not eligible:
        return "no column offers a test within the tree's limits"
    if not any(trial.penalty_factor for trial in eligible):
        return "the category penalty leaves nothing of any test"
    best = max(eligible, key=lambda trial: rating(regrowth, trial))
    if (settings.needs_gain or settings.min_cases) and best.gain <= TIE * node.impurity:
        return "no test has any gain"
    if settings.min_cases:
        return "the subtree that grew here made no fewer training errors than this leaf, so it was collapsed"
    if (decrease := best.penalty_factor * best.gain * node.weight / regrowth.weight) < settings.min_impurity_decrease:
        return (
            f"the best gain times the node's share of the weight is {decrease:.4g}, "
            f"less than min_impurity_decrease={settings.min_impurity_decrease}"
        )
    causes = [f"max_leaf_nodes={settings.max_leaves} leaves no room for this split"] if settings.max_leaves else []
    return ", or ".join(causes + _restrictions(regrowth)) or "the tree keeps no split here"


def why_chosen(regrowth: Regrowth, node: Node, eligible: list[Trial]) -> Line:
    index = int(regrowth.tree.feature[node.id])
    name, measure = word_text(regrowth.tree.schema.names[index]), "gain ratio" if regrowth.by_ratio else "gain"
    if any(trial.penalty_factor != 1 for trial in eligible) or _may_hide_a_penalty(regrowth, eligible):
        measure += " after the category penalty"
    ratings = {
        trial.index: rating(regrowth, trial) for trial in eligible if trial.penalty_factor or trial.index == index
    }
    slack = SLACK if regrowth.settings.min_cases else TIE * (1 if regrowth.by_ratio else node.impurity)
    best = [each for each, value in ratings.items() if value >= max(ratings.values()) - slack]
    if index in best:
        among = " among those with at least the average gain" if regrowth.settings.min_cases else ""
        others = ", ".join(word_text(regrowth.tree.schema.names[each]) for each in best[:6] if each != index)
        tie = f", in a tie with {others}" if others else ""
        return Line(f"Split on {name}: it has the highest {measure}{among}{tie}.")
    causes = ", or ".join(_restrictions(regrowth)) or _moved(regrowth)
    return Line(f"Split on {name}, although another test has a higher {measure}: {causes}.")


def _may_hide_a_penalty(regrowth: Regrowth, eligible: list[Trial]) -> bool:
    """Whether a column that a wide table left untried may have lost only by its penalty."""
    columns, settings = regrowth.tree.schema.columns, regrowth.settings
    if len(columns) <= MOST_TRIED or not settings.category_penalty:
        return False
    untried = (columns[index] for index in set(range(len(columns))) - {trial.index for trial in eligible})
    return any(each.kind is Kind.NOMINAL and len(each.level_rows) > max(settings.most_exact, 2) for each in untried)


def _moved(regrowth: Regrowth) -> str:
    if regrowth.tree.divides_rows:
        return "pruning raised a subtree that had grown on other rows"
    return "the tree was rearranged after it grew, or its random draws cannot be repeated"


def _restrictions(regrowth: Regrowth) -> list[str]:
    """What can keep a tree from the test that looks best."""
    settings, columns = regrowth.settings, regrowth.tree.schema.columns
    causes = {
        "max_features lets each node try only some columns": settings.max_columns < len(columns),
        "the tree draws its cuts at random, where the others shown are each column's best": settings.is_random,
        "monotonic_cst bounds the values in this branch": settings.monotonic,
        "max_leaf_nodes limits a test's branches": settings.max_leaves and settings.is_multiway,
    }
    return [cause for cause, applies in causes.items() if applies]
