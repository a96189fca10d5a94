"""A tree's growth, node by node, as one would work it out by hand."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.analysis.measures.binary_tests import subset_table
from sapwood.analysis.measures.split_table import only_columns
from sapwood.analysis.steps.document import Block, Document, Grid, Line
from sapwood.analysis.steps.formulas import NAMES, SUMMED, Formulas, word_weight
from sapwood.analysis.steps.merges import work_out_merges
from sapwood.analysis.steps.regrowth import Regrowth
from sapwood.analysis.steps.trials import Part, Trial, Trials, class_counts, take_rows
from sapwood.analysis.steps.verdicts import rating, why_chosen, why_leaf, why_not_searched
from sapwood.engine import BY_OWN_VALUES, Root
from sapwood.estimators.base_tree import BaseTree
from sapwood.estimators.optimal import BaseOptimalTree
from sapwood.explain.arguments import read_limit
from sapwood.explain.routes import send_down
from sapwood.explain.text.answers import Answers
from sapwood.explain.text.merging import Path, extend, word_path
from sapwood.explain.text.numerals import word_rows
from sapwood.explain.text.wording import PLAIN, word_text
from sapwood.learn.dataset import Dataset
from sapwood.model.estimator import view_of
from sapwood.model.view import Node

_MOST_COLUMNS = 10  # shown at each node
_MOST_CATEGORIES = 7  # whose subsets are listed: 63 of them
_WIDE = 30  # among more columns than this, those with no test are not shown
_SMALL_GAIN = 0.1  # below it, three decimals would hardly tell the columns apart


def worked_steps(
    model: BaseTree,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    max_nodes: int | None = 15,
    subsets: bool = False,
    X_val: Any = None,
    y_val: Any = None,
    sample_weight_val: Any = None,
) -> Document:
    """The arithmetic behind each node: counts, impurity, each column's test, the winner, and why a leaf is one.

    For CHAID it shows how each column's categories merge.

    Parameters
    ----------
    model : a fitted tree
    X, y, sample_weight
        As they were passed to `fit`.
    max_nodes : int or None, default=15
        How many nodes to show, level by level from the root. None shows them all.
    subsets : bool, default=False
        In a binary tree, also list every way to divide a nominal column that has up to seven categories in the node.
    X_val, y_val, sample_weight_val : default=None
        The validation set of "reduced_error" pruning, if one was passed to `fit` or `prune`, to show its losses.

    Returns
    -------
    str
        The text. Its `markdown()` gives Markdown with LaTeX, which is what a notebook shows.

    Examples
    --------
    >>> from sapwood import ID3Classifier
    >>> from sapwood.datasets import load_tennis
    >>> X, y = load_tennis(return_X_y=True)
    >>> steps = worked_steps(ID3Classifier().fit(X, y), X, y)
    >>> for line in steps.splitlines()[:3]:
    ...     print(line)
    Node 0: every row
      It holds 14 rows (no: 5, yes: 9).
      Its entropy = −5/14 × log₂(5/14) − 9/14 × log₂(9/14) = 0.940
    """
    tree = view_of(model, "worked_steps")
    if tree.is_oblique or isinstance(model, BaseOptimalTree):
        raise ValueError(
            "worked_steps follows a greedy search of one column at a time, which is not how an optimal tree or "
            "oblique=True chooses its tests. Use rules() or explain()."
        )
    max_nodes = read_limit("max_nodes", max_nodes, least=1)
    regrowth = Regrowth(model, X, y, sample_weight, (X_val, y_val, sample_weight_val))
    training, answers = regrowth.training, Answers(tree)
    weighted = np.flatnonzero(training.row_weights)
    queue = deque([(tree.root, Path(), weighted, training.row_weights[weighted])])
    sections: list[list[Block]] = []
    while queue and len(sections) != max_nodes:
        node, path, numbers, weights = queue.popleft()
        rows = take_rows(training, numbers, weights)
        sections.append([Line(f"Node {node.id}: {word_path(path, PLAIN)}", level=0)])
        if regrowth.settings.chaid:
            sections[-1] += _as_chaid(regrowth, node, rows, numbers)
        else:
            sections[-1] += _work_out(regrowth, node, rows, subsets)
        if node.is_leaf:
            sections[-1].append(Line(f"This leaf answers {answers.word(node)}."))
            continue
        for child, condition, shares in send_down(node, training.matrix, numbers, tree.divides_rows):
            queue.append((child, extend(path, condition), numbers[shares > 0], (weights * shares)[shares > 0]))
    if queue:
        n_nodes = np.count_nonzero(tree.weighted_n_node_samples)
        sections.append([Line(f"Shown: {len(sections):,} of {n_nodes:,} nodes. Raise max_nodes for more.", level=0)])
    return Document.of(sections)


def _work_out(regrowth: Regrowth, node: Node, rows: Dataset, subsets: bool) -> Iterator[Block]:
    stopped = why_not_searched(regrowth, node, rows) if node.is_leaf else None
    trials, shown, least = list[Trial](), list[Trial](), -np.inf
    if not stopped:
        found = Trials(rows, regrowth.settings, Root(regrowth.weight, regrowth.unit), regrowth.split_information)
        chosen, trials, least = regrowth.tree.feature[node.id], found.by_column, found.least_gain
        best = _worth_showing(regrowth, node, trials)
        shown = [found.work_out(trial.index, node if trial.index == chosen else None) for trial in best]
    is_small = 0 < max((trial.penalty_factor * trial.gain for trial in shown), default=0) < _SMALL_GAIN
    decimals = 5 if is_small else 3
    formulas = Formulas(rows.task, regrowth.settings.criterion, regrowth.split_information, regrowth.by_ratio, decimals)
    whole = Part(None, node.weight, class_counts(rows, rows.row_weights), node.impurity)
    yield from _describe(regrowth, node, rows, whole, formulas)
    if stopped:
        yield Line(f"Growth stops: {stopped}.")
        return

    for trial in shown:
        if trial.parts:
            yield Line(f"Try {word_text(rows.schema.names[trial.index])}:")
            if subsets and not regrowth.settings.is_multiway:
                yield from _list_subsets(rows, trial.index, formulas)
            yield from formulas.trial(trial, whole, regrowth.unit)
    counted = [trial for trial in trials if trial.is_averaged]
    if counted:
        terms = " + ".join(formulas.number(trial.gain) for trial in counted)
        mean = formulas.number(sum(trial.gain for trial in counted) / len(counted))
        yield Line("Average gain", f"({terms}) / {len(counted)} = {mean}" if len(counted) <= _MOST_COLUMNS else mean)
    n_columns = regrowth.tree.n_features
    yield Line(
        f"The best {len(shown)} of {n_columns:,} columns:" if n_columns > len(shown) else "The columns compared:"
    )
    yield _compare(regrowth, shown, formulas, {trial.index for trial in counted}, least)
    eligible = [trial for trial in trials if trial.has_test and trial.gain >= least]
    yield from why_leaf(regrowth, node, eligible) if node.is_leaf else [why_chosen(regrowth, node, eligible)]


def _list_subsets(rows: Dataset, index: int, formulas: Formulas) -> Iterator[Block]:
    is_small = 2 < len(np.unique(rows.matrix[:, index])) <= _MOST_CATEGORIES
    if is_small and rows.schema.is_nominal[index] and formulas.criterion not in BY_OWN_VALUES:
        table = subset_table(only_columns(rows, [index]), formulas.criterion, formulas.split_information)
        names = {"impurity": NAMES[formulas.criterion], "gain": "gain"} | (
            {"gain_ratio": "gain ratio"} if formulas.by_ratio else {}
        )
        figures = {heading: list(map(formulas.number, table[name].tolist())) for name, heading in names.items()}
        yield Grid({"subset": table["test"].tolist()} | figures)


def _as_chaid(regrowth: Regrowth, node: Node, rows: Dataset, numbers: NDArray[np.int64]) -> Iterator[Block]:
    formulas = Formulas(rows.task, regrowth.settings.criterion, "", False, 3)
    whole = Part(None, node.weight, class_counts(rows, rows.row_weights), node.impurity)
    yield next(_describe(regrowth, node, rows, whole, formulas))
    if stopped := why_not_searched(regrowth, node, rows) if node.is_leaf else None:
        yield Line(f"Growth stops: {stopped}.")
    else:
        yield from work_out_merges(regrowth, node, numbers, _MOST_COLUMNS)


def _describe(regrowth: Regrowth, node: Node, rows: Dataset, whole: Part, formulas: Formulas) -> Iterator[Line]:
    criterion, size = formulas.criterion, word_rows(len(rows.matrix))
    if (rows.row_weights != 1).any():
        size += f" of weight {word_weight(node.weight)}"
    if rows.task.classes:
        yield Line(f"It holds {size} ({formulas.counts(whole)}).")
        yield Line(f"Its {NAMES[criterion]}", formulas.impurity(whole))
    else:
        yield Line(f"It holds {size}, and predicts {Answers(regrowth.tree).answer(node)}.")
        yield Line(f"Its {NAMES[criterion]}, Σ {SUMMED[criterion]} over the weight", formulas.impurity(whole))


def _worth_showing(regrowth: Regrowth, node: Node, trials: list[Trial]) -> list[Trial]:
    """The winner and the best of the rest, in the order of the columns."""
    chosen = regrowth.tree.feature[node.id]
    if len(trials) > _WIDE:
        trials = [trial for trial in trials if trial.has_test or trial.index == chosen] or trials[:1]
    ranked = sorted(trials, key=lambda trial: (trial.index != chosen, not trial.has_test, -rating(regrowth, trial)))
    return sorted(ranked[:_MOST_COLUMNS], key=lambda trial: trial.index)


def _compare(regrowth: Regrowth, trials: list[Trial], formulas: Formulas, counted: set[int], least: float) -> Grid:
    def note(trial: Trial) -> str:
        if not trial.parts:
            return "no gain is left after the threshold penalty" if trial.gain else "no test"
        notes = {
            "below the average gain": bool(counted) and trial.gain < least,
            "too many categories to count in the average": regrowth.tree.divides_rows and trial.index not in counted,
        }
        return "; ".join(words for words, applies in notes.items() if applies)

    columns = {
        "column": [word_text(regrowth.tree.schema.names[trial.index]) for trial in trials],
        "gain": [formulas.number(trial.gain) if trial.parts or trial.gain else "" for trial in trials],
    }
    if formulas.by_ratio:
        columns["gain ratio"] = [formulas.number(trial.gain_ratio) if trial.parts else "" for trial in trials]
    if any(trial.penalty_factor != 1 for trial in trials):
        columns["after the penalty"] = [
            formulas.number(rating(regrowth, trial)) if trial.parts else "" for trial in trials
        ]
    notes = [note(trial) for trial in trials]
    return Grid(columns | ({"note": notes} if any(notes) else {}))
