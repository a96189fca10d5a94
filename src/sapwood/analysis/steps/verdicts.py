"""Why a node has the test that it has, or none."""

from collections.abc import Iterator

import numpy as np

from sapwood.analysis.steps.document import Line
from sapwood.analysis.steps.formulas import word_weight
from sapwood.analysis.steps.pruned import why_pruned
from sapwood.analysis.steps.regrowth import Regrowth
from sapwood.analysis.steps.trials import Trial
from sapwood.engine import SLACK, TIE, Stop
from sapwood.explain.text.wording import word_text
from sapwood.learn.dataset import Dataset
from sapwood.model.view import Node

BY_HAND = "this test was set by hand"


def why_not_searched(regrowth: Regrowth, node: Node, rows: Dataset) -> str | None:
    """What stopped growth at a leaf before any test was tried."""
    settings, is_pure = regrowth.settings, bool((rows.targets == rows.targets[0]).all())
    least = word_weight(settings.min_weight_share_leaf * regrowth.weight)
    reasons = {
        Stop.PURE: "the node is pure",
        Stop.MAX_DEPTH: f"the node is at max_depth={settings.max_depth}",
        Stop.MIN_CASES: f"its weight is less than twice min_cases={word_weight(settings.min_cases)}",
        Stop.MIN_ROWS_SPLIT: f"min_samples_split asks for {settings.min_rows_split:,} rows",
        Stop.MIN_ROWS_LEAF: f"min_samples_leaf asks for {settings.min_rows_leaf:,} rows in each child",
        Stop.MIN_WEIGHT_LEAF: f"min_weight_fraction_leaf asks for a weight of {least} in each child",
    }
    if regrowth.model.edits and not is_pure:
        return None
    for stop in settings.stops(is_pure, node.depth, len(rows.matrix), node.weight, regrowth.weight, regrowth.unit):
        return reasons[stop]
    if ((rows.matrix == rows.matrix[0]) | (np.isnan(rows.matrix) & np.isnan(rows.matrix[0]))).all():
        return "its rows have the same value in every column"
    return None


def rating(regrowth: Regrowth, trial: Trial) -> float:
    """What the columns compete on."""
    return trial.penalty_factor * (trial.gain_ratio if regrowth.by_ratio else trial.gain)


def why_leaf(regrowth: Regrowth, node: Node, eligible: list[Trial]) -> Iterator[Line]:
    """Why a node is a leaf although tests were tried. `eligible` are those that could have won."""
    yield from why_cut_off(regrowth, node) or [Line(f"Growth stops: {_why_stopped(regrowth, node, eligible)}.")]


def why_cut_off(regrowth: Regrowth, node: Node) -> list[Line]:
    """Why a leaf has lost its subtree; nothing if it never had one."""
    if regrowth.model.edits:
        return [Line("The tree was edited by hand, and keeps no split here.")]
    if not regrowth.is_cut_back:
        return []
    whole, twins, _ = regrowth.unpruned
    if (twin := twins.get(node.id)) is None:
        return [Line(f"No split is kept here: {_moved(regrowth)}.")]
    return [] if twin.is_leaf else list(why_pruned(regrowth, whole, twin))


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
    if node.is_by_hand:
        return Line(f"Split on {name}: {BY_HAND}.")
    if any(trial.penalty_factor != 1 for trial in eligible):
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


def _moved(regrowth: Regrowth) -> str:
    if regrowth.model.edits:
        return "the tree was edited by hand"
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
