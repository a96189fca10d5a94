"""Score a model's answers beside a baseline. Python, the command line and the report take their figures here."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from sapwood.analysis.scores.base import Answered, Evaluation
from sapwood.analysis.scores.classes import ClassEvaluation
from sapwood.analysis.scores.numbers import NumberEvaluation
from sapwood.learn.dataset import Dataset
from sapwood.learn.metrics import as_population, read_like, scoring_weights
from sapwood.model.decision import Decision, code_of, read_costs
from sapwood.model.estimator import Estimator, model_of
from sapwood.model.fitted import FittedModel
from sapwood.model.tasks.base import Numbers, Task
from sapwood.model.tasks.classification import SparseMeans


def answer_rows(model: FittedModel, rows: Dataset, kept: Any = None) -> list[Answered]:
    """For each output, a fitted model's answers for the rows that have a weight, or for those `kept`."""
    kept = scoring_weights(rows) > 0 if kept is None else kept
    matrix = rows.matrix if kept.dtype == bool and kept.all() else rows.matrix[kept]
    if not model.classes:
        return _by_output(model, rows, kept, model.mean(matrix))
    answered = _by_output(model, rows, kept, model.sparse_mean(matrix))
    if model.is_forest or model.trees[0].divides_rows:
        return answered
    leaves = model.ensemble.leaves(matrix, model.n_jobs)[:, 0]
    return [part._replace(leaves=leaves) for part in answered]


def answered_out_of_bag(model: FittedModel, rows: Dataset, means: Numbers) -> list[Answered] | None:
    """The same, from rows × slots of means that are NaN for a row that every tree drew. None if all are."""
    if not (kept := (scoring_weights(rows) > 0) & ~np.isnan(means[:, 0])).any():
        return None
    if rows.task.classes is None:
        return _by_output(model, rows, kept, means[kept])
    return _by_output(model, rows, kept, SparseMeans(sparse.csr_array(means[kept]), np.arange(kept.sum())))


def _by_output(model: FittedModel, rows: Dataset, kept: Any, means: Any) -> list[Answered]:
    task, targets, weights = rows.task, rows.targets[kept], scoring_weights(rows)[kept]
    if task.classes is None:
        return [Answered(truth, answers, weights) for truth, answers in zip(targets.T, means.T, strict=True)]
    outputs = zip(np.where(targets < 0, -1, targets - task.starts).T, means.split(task), strict=True)
    return [Answered(truth, answers, weights, answers.choices(model.decision)) for truth, answers in outputs]


def evaluation_of(task: Task, parts: Sequence[Answered], focus: Decision, output: int = 0) -> Evaluation:
    """Score one output, whose parts may each have another model's answers, by the class and the costs of `focus`."""
    if task.classes:
        return ClassEvaluation(parts, task.classes[output], focus.positive, focus.costs)
    return NumberEvaluation(parts)


def evaluations(model: FittedModel, answered: list[Answered]) -> list[Evaluation]:
    """Score each output, with the model's own costs and any class of interest that it was given."""
    return [evaluation_of(model.task, [part], model.decision, output) for output, part in enumerate(answered)]


def evaluations_in_full(
    model: FittedModel, answered: list[Answered], pos_label: Any = None, costs: Any = None
) -> list[Evaluation]:
    """Score each output. Two classes always have one of interest, which of several outputs is the rarer here."""
    if (classes := model.classes) is None:
        if pos_label is not None or costs is not None:
            name, given = ("costs", costs) if pos_label is None else ("pos_label", pos_label)
            raise ValueError(f"{name}={given!r} names no class, as this model predicts numbers: leave it out.")
        return evaluations(model, answered)
    if not isinstance(costs, Mapping | None):
        raise TypeError(f"costs must be a dict of (true class, predicted class) and its cost. Got {costs!r}.")
    found = list[Evaluation]()
    for part, own in zip(answered, classes, strict=True):
        positive = model.positive if pos_label is None else code_of(pos_label, own, "pos_label")
        if positive is None and len(own) == 2:
            positive = int(part.weights[part.truth == 0].sum() >= part.weights[part.truth == 1].sum())
        table = model.decision.costs if costs is None else read_costs(costs, own)
        found.append(ClassEvaluation([part], own, positive, table))
    return found


def evaluate(
    model: Estimator, X: Any, y: Any, sample_weight: Any = None, pos_label: Any = None, *, costs: Any = None
) -> Any:
    """Score a fitted model on some rows, beside a baseline that gives them all one answer.

    Parameters
    ----------
    model : fitted tree or forest
    X, y
        The rows and their right answers. A class that the model never saw is a wrong answer.
    sample_weight : array-like of shape (rows,), default=None
        A weight of 0 is the same as no row. Under `class_prior`, the rows are also weighed to those shares.
    pos_label : label, default=None
        The class of interest; by default the model's.
    costs : dict, default=None
        By default the model's. These score its answers, and do not change them.

    Returns
    -------
    Evaluation, or a list of them for several outputs
        With the dicts `scores` and `baseline`, the tables `confusion`, `by_class`, `gains`, `thresholds`, `roc`,
        `precision_recall` and `calibration`, and `plot`.

    Examples
    --------
    >>> from sapwood import DecisionTreeClassifier, evaluate
    >>> tree = DecisionTreeClassifier().fit([[1], [9]], ["low", "high"])
    >>> result = evaluate(tree, [[2], [4], [6], [8]], ["low", "low", "low", "high"])
    >>> result.scores["accuracy"], result.baseline["accuracy"]
    (0.75, 0.75)
    >>> result.confusion
    actual  predicted high  predicted low
    high                 1              0
    low                  1              2
    """
    fitted = model_of(model, "evaluate")
    rows = as_population(fitted, read_like(fitted, (X, y, sample_weight)))
    found = evaluations_in_full(fitted, answer_rows(fitted, rows), pos_label, costs)
    return found if len(found) > 1 else found[0]
