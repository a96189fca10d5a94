"""Score a model's answers beside a baseline. Python, the command line and the report take their figures here."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from sapwood.analysis.scores.base import Answered, Evaluation
from sapwood.analysis.scores.classes import ClassEvaluation
from sapwood.analysis.scores.numbers import NumberEvaluation
from sapwood.learn.dataset import Dataset
from sapwood.learn.metrics import read_like, scoring_weights
from sapwood.model.estimator import Estimator, model_of
from sapwood.model.fitted import FittedModel
from sapwood.model.tasks.base import Numbers, Task
from sapwood.model.tasks.classification import SparseMeans


def answer_rows(model: FittedModel, rows: Dataset, kept: Any = None) -> list[Answered]:
    """For each output, a fitted model's answers for the rows that have a weight, or for those `kept`."""
    kept = scoring_weights(rows) > 0 if kept is None else kept
    matrix = rows.matrix if kept.dtype == bool and kept.all() else rows.matrix[kept]
    return _by_output(rows, kept, model.sparse_mean(matrix) if model.classes else model.mean(matrix))


def answered_out_of_bag(rows: Dataset, means: Numbers) -> list[Answered] | None:
    """The same, from rows × slots of means that are NaN for a row that every tree drew. None if all are."""
    if not (kept := (scoring_weights(rows) > 0) & ~np.isnan(means[:, 0])).any():
        return None
    if rows.task.classes is None:
        return _by_output(rows, kept, means[kept])
    return _by_output(rows, kept, SparseMeans(sparse.csr_array(means[kept]), np.arange(kept.sum())))


def _by_output(rows: Dataset, kept: Any, means: Any) -> list[Answered]:
    task, targets, weights = rows.task, rows.targets[kept], scoring_weights(rows)[kept]
    if task.classes is None:
        return [Answered(truth, answers, weights) for truth, answers in zip(targets.T, means.T, strict=True)]
    codes = np.where(targets < 0, -1, targets - task.starts)
    return [Answered(truth, answers, weights) for truth, answers in zip(codes.T, means.split(task), strict=True)]


def evaluation_of(task: Task, parts: Sequence[Answered], output: int = 0, pos_label: Any = None) -> Evaluation:
    """Score one output, whose parts may each have another model's answers."""
    labels = task.classes[output].tolist() if task.classes else []
    if pos_label is not None and pos_label not in labels:
        remedy = f"Choose from {labels[:10]}." if labels else "This model predicts numbers: leave it out."
        raise ValueError(f"pos_label={pos_label!r} is not one of the model's classes. {remedy}")
    if task.classes:
        return ClassEvaluation(parts, task.classes[output], None if pos_label is None else labels.index(pos_label))
    return NumberEvaluation(parts)


def evaluations(task: Task, answered: list[Answered], pos_label: Any = None) -> list[Evaluation]:
    """Score each output."""
    return [evaluation_of(task, [part], output, pos_label) for output, part in enumerate(answered)]


def evaluate(model: Estimator, X: Any, y: Any, sample_weight: Any = None, pos_label: Any = None) -> Any:
    """Score a fitted model on some rows, beside a baseline that gives them all one answer.

    Parameters
    ----------
    model : fitted tree or forest
    X, y
        The rows and their right answers. A class that the model never saw is a wrong answer.
    sample_weight : array-like of shape (rows,), default=None
        A weight of 0 is the same as no row.
    pos_label : label, default=None
        The class of `calibration`.

    Returns
    -------
    Evaluation, or a list of them for several outputs
        With the dicts `scores` and `baseline`, and the tables `confusion`, `by_class` and `calibration`.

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
    found = evaluations(fitted.task, answer_rows(fitted, read_like(fitted, (X, y, sample_weight))), pos_label)
    return found if len(found) > 1 else found[0]
