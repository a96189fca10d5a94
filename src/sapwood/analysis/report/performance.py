"""How well the model does on the rows: scores, and the confusion matrix or the residuals. All are sums over rows."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sapwood.analysis.evaluation import answer_rows, answered_out_of_bag, evaluations
from sapwood.analysis.report.charts import Series, histogram, line_chart
from sapwood.analysis.scores.base import Evaluation
from sapwood.analysis.scores.classes import ClassEvaluation
from sapwood.explain.text.numerals import word_mean, word_score, word_share
from sapwood.explain.text.wording import word_text, word_value
from sapwood.learn.dataset import Dataset
from sapwood.learn.forest.out_of_bag import answers_left_out
from sapwood.model.fitted import FittedModel
from sapwood.model.tasks.base import Numbers
from sapwood.runtime.numerics import in_range

_MOST_OUTPUTS, _MOST_CLASSES = 10, 30
_MOST_GROUPS, _LEAST_GROUP = 12, 5
_MEASURES = {
    "accuracy": ("Accuracy", "the share of right answers"),
    "auc": ("AUC", "0.5 is chance, 1 is perfect"),
    "log_loss": ("Log loss", "lower is better"),
    "ks": ("KS", "the widest gap between cases and the rest"),
    "average_precision": ("Average precision", "the area under precision by recall"),
    "cost": ("Cost", "of the answers, for each row"),
    "rmse": ("RMSE", "root mean squared error"),
    "mae": ("MAE", "mean absolute error"),
    "r2": ("R²", "0 is the mean, 1 is perfect"),
}


class OutOfBag(NamedTuple):
    scored: list[Evaluation]  # by output
    curve: Numbers


class Source(NamedTuple):
    """A column of scores for one output. A model's own record of its fit has no `evaluation`."""

    title: str
    scores: Mapping[str, float]
    baseline: Mapping[str, float]
    evaluation: Evaluation | None = None

    @classmethod
    def of(cls, title: str, evaluation: Evaluation) -> Source:
        return cls(title, evaluation.scores, evaluation.baseline, evaluation)


def score_left_out(forest: FittedModel, rows: Dataset) -> OutOfBag | None:
    """None unless the forest left rows out, and these are the rows that it was fitted on."""
    if not rows.task.fits_in_full(len(rows.matrix)) or (found := answers_left_out(forest, rows)) is None:
        return None
    answered = answered_out_of_bag(forest, rows, found[0])
    return OutOfBag(evaluations(forest, answered), found[1]) if answered else None


def describe_outputs(
    model: FittedModel, rows: Dataset, title: str, left_out: OutOfBag | None, from_fit: Source | None
) -> list[dict[str, Any]]:
    """For each output its scores, and its errors by the most honest answers at hand, which come first."""
    described, names = [], rows.task.names
    for output, own in enumerate(evaluations(model, answer_rows(model, rows)[:_MOST_OUTPUTS])):
        better = from_fit or (left_out and Source.of("Out-of-bag", left_out.scored[output]))
        sources = [*([better] if better else []), Source.of(title, own)]
        shown = sources[0] if sources[0].evaluation else sources[-1]
        scored = shown.evaluation or own
        errors = _of_classes(scored) if isinstance(scored, ClassEvaluation) else _of_numbers(scored)
        name = word_text(names[output]) if names else f"Output {output + 1}"
        described.append(errors | tabulate(sources) | {"name": name, "shown": shown.title})
    return described


def tabulate(sources: list[Source]) -> dict[str, Any]:
    """A line for each measure, with its figure from each source, and then the first one's baseline."""
    columns = [*(source.scores for source in sources), sources[0].baseline]
    lines = [
        (*words, [word_score(name, each[name]) or "n/a" for each in columns])
        for name, words in _MEASURES.items()
        if name in columns[0]
    ]
    return {"sources": [source.title for source in sources], "scores": lines}


def _of_classes(scored: ClassEvaluation) -> dict[str, Any]:
    labels = [word_value(label) for label in scored.by_class["class"].tolist()]
    return {
        "baseline": f"always answers “{labels[scored.usual.argmax()]}”, the commonest class in these rows"
        + ", or for its cost the cheapest" * ("cost" in scored.scores),
        "confusion": _confusion(scored, labels),
    }


def _confusion(scored: ClassEvaluation, labels: list[str]) -> dict[str, Any]:
    """The rarest of many classes share a row and a column. Classes that the model never saw have a row."""
    shown = np.sort(np.argsort(-scored.usual, kind="stable")[:_MOST_CLASSES])
    names = [labels[code] for code in shown]
    if len(shown) < len(labels):
        names.append(f"({len(labels) - len(shown):,} others)")
    indices = np.full(len(labels) + 1, len(shown))
    indices[shown], indices[-1] = np.arange(len(shown)), len(names)
    cells = scored.count_pairs(indices)[:, :-1]
    rates = {
        name: ["" if math.isnan(rate) else word_share(rate) for rate in scored.by_class[name][shown].tolist()]
        + ["", ""]
        for name in ("precision", "recall")
    }
    lines = [
        (name, [(_word_weight(cell), round(cell / (sum(line) or 1), 2)) for cell in line], recall)
        for name, line, recall in zip([*names, "(new classes)"], cells.tolist(), rates["recall"], strict=False)
    ]
    return {"names": names, "lines": lines if cells[-1].any() else lines[:-1], "precision": rates["precision"]}


def _word_weight(weight: float) -> str:
    return f"{weight:,.0f}" if weight.is_integer() and weight < 1e15 else word_mean(weight)


def _of_numbers(scored: Evaluation) -> dict[str, Any]:
    weights = in_range(scored.weights)
    with np.errstate(over="ignore", invalid="ignore"):
        residuals = scored.truth - scored.predicted
        by_answer = _by_answer(scored.predicted, residuals, weights)
    mean = word_mean(float(scored.usual[0]), scored.baseline["rmse"])
    return {
        "baseline": f"always answers {mean}, the mean of these rows",
        "confusion": None,
        "residuals": histogram(residuals, weights, "Actual − predicted"),
        "by_answer": by_answer,
    }


def _by_answer(answers: Numbers, residuals: Numbers, weights: Numbers) -> dict[str, Any] | None:
    """The residuals' mean and spread in groups of rows with like answers, so that no point is one row."""
    if (n_groups := min(len(answers) // _LEAST_GROUP, _MOST_GROUPS)) < 2:
        return None
    # Rows with the same answer stay together, or their order in the table would show as a pattern.
    ordered = np.sort(answers)
    groups = np.searchsorted(np.unique(ordered[np.arange(1, n_groups) * len(answers) // n_groups]), answers, "right")
    points = []
    for group in np.flatnonzero(np.bincount(groups) >= _LEAST_GROUP):
        own = groups == group
        centre, mean = (np.average(each[own], weights=weights[own]) for each in (answers, residuals))
        spread = np.sqrt(np.average((residuals[own] - mean) ** 2, weights=weights[own]))
        points.append((centre, mean, mean - spread, mean + spread))
    series = Series("Mean residual ± one standard deviation", "first", *np.array(points).T)
    return line_chart([series], ("Predicted", "Actual − predicted"))
