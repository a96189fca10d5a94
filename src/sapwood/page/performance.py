"""How well the model does on the rows: scores, and the confusion matrix or the residuals. All are sums over rows."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.problem import safe_scale
from sapwood.estimators.base_forest import answers_left_out
from sapwood.evaluate.scores import Numbers, precision_and_recall, score_answers
from sapwood.explain.fitted import mean_answers
from sapwood.explain.numerals import word_mean, word_share
from sapwood.explain.wording import word_text, word_value
from sapwood.growing.training import Training
from sapwood.page.charts import Series, histogram, line_chart
from sapwood.prune.losses import in_range

_MOST_OUTPUTS, _MOST_CLASSES = 10, 30
_MOST_GROUPS, _LEAST_GROUP = 12, 5
_MEASURES = {
    "accuracy": ("Accuracy", "the share of right answers"),
    "auc": ("AUC", "0.5 is chance, 1 is perfect"),
    "log_loss": ("Log loss", "lower is better"),
    "rmse": ("RMSE", "root mean squared error"),
    "mae": ("MAE", "mean absolute error"),
    "r2": ("R²", "0 is the mean, 1 is perfect"),
}


class OutOfBag(NamedTuple):
    means: Numbers  # rows × slots; NaN for a row that every tree drew
    curve: Numbers


class _Trial(NamedTuple):
    """One output of the rows that have a weight and an answer."""

    truth: NDArray[Any]
    answers: Numbers  # rows × slots
    weights: Numbers

    def always(self, answer: Any) -> "_Trial":
        return self._replace(answers=np.broadcast_to(answer, self.answers.shape))


def score_left_out(forest: Any, rows: Training) -> OutOfBag | None:
    """None unless the forest left rows out, and these can be the rows that it was fitted on."""
    if (answers := answers_left_out(forest, rows)) is None:
        return None
    found = OutOfBag(*answers)
    return None if np.isnan(found.means[rows.row_weights > 0]).all() else found


def describe_outputs(model: Any, rows: Training, held_out: bool, left_out: OutOfBag | None) -> list[dict[str, Any]]:
    """For each output its scores, and its errors by the most honest answers at hand."""
    outputs, weights = rows.outputs, rows.row_weights
    answers = {"Held-out" if held_out else "Training": mean_answers(model, rows.matrix)}
    if left_out:
        answers = {"Out-of-bag": left_out.means} | answers
    described = []
    for output in range(min(outputs.count, _MOST_OUTPUTS)):
        truth = rows.targets[:, output]
        if outputs.classes:
            truth = np.where(truth < 0, -1, truth - outputs.starts[output])
        trials = []
        for means in answers.values():
            kept = (weights > 0) & ~np.isnan(means[:, 0])
            trials.append(_Trial(truth[kept], outputs.split(means)[output][kept], weights[kept]))
        part = _of_classes(trials, outputs.classes[output]) if outputs.classes else _of_numbers(trials)
        name = word_text(outputs.names[output]) if outputs.names else f"Output {output + 1}"
        described.append(part | {"name": name, "sources": list(answers)})
    return described


def word_error(error: float) -> str:
    """Four digits, with their zeros, so that a column of errors lines up."""
    if not math.isfinite(error):
        return "n/a"
    return f"{error:,.0f}" if 999.9 < error < 1e9 or not error else f"{error:#.4g}"


def _word_score(measure: str, score: float) -> str:
    if math.isnan(score):
        return "n/a"
    if measure == "accuracy":
        return f"{min(score, 0.999) if score < 1 else score:.1%}"
    return word_error(score) if measure in ("rmse", "mae") or abs(score) > 1e6 else f"{score:z.3f}"


def _tabulate(trials: list[_Trial]) -> list[tuple[Any, ...]]:
    """A line for each measure, with its figure in each trial."""
    scores = [score_answers(*trial) for trial in trials]
    return [(*_MEASURES[name], [_word_score(name, each[name]) for each in scores]) for name in scores[0]]


def _of_classes(trials: list[_Trial], classes: NDArray[Any]) -> dict[str, Any]:
    best, whole = trials[0], trials[-1]
    labels = [word_value(label) for label in classes.tolist()]
    known = whole.truth >= 0
    totals = np.bincount(whole.truth[known], in_range(whole.weights)[known], len(labels))
    baseline = whole.always(totals / (totals.sum() or 1))
    return {
        "scores": _tabulate([*trials, baseline]),
        "baseline": f"always answers “{labels[totals.argmax()]}”, the commonest class in these rows",
        "confusion": _confusion(best.truth, best.answers.argmax(axis=1), best.weights, labels),
    }


def _confusion(codes: NDArray[Any], answers: NDArray[Any], weights: Numbers, labels: list[str]) -> dict[str, Any]:
    """The rarest of many classes share a row and a column. Classes that the model never saw have a row."""
    sizes = np.bincount(codes[codes >= 0], weights[codes >= 0], len(labels))
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
    names = [labels[code] for code in shown]
    if len(shown) < len(labels):
        names.append(f"({len(labels) - len(shown):,} others)")
    places = np.full(len(labels) + 1, len(shown))
    places[shown], places[-1] = np.arange(len(shown)), len(names)
    cells = np.zeros((len(names) + 1, len(names)))
    np.add.at(cells, (places[codes], places[answers]), weights)
    rates = {
        name: ["" if math.isnan(rate) else word_share(rate) for rate in means[shown].tolist()] + ["", ""]
        for name, (means, _) in precision_and_recall(codes, answers, in_range(weights), len(labels)).items()
    }
    lines = [
        (name, [(_word_weight(cell), round(cell / (sum(line) or 1), 2)) for cell in line], recall)
        for name, line, recall in zip([*names, "(new classes)"], cells.tolist(), rates["recall"], strict=False)
    ]
    return {"names": names, "lines": lines if cells[-1].any() else lines[:-1], "precision": rates["precision"]}


def _word_weight(weight: float) -> str:
    return f"{weight:,.0f}" if weight.is_integer() and weight < 1e15 else word_mean(weight)


def _of_numbers(trials: list[_Trial]) -> dict[str, Any]:
    best, whole = trials[0], trials[-1]
    unit = safe_scale(whole.truth)
    mean = float(np.average(whole.truth / unit, weights=in_range(whole.weights)) * unit)
    baseline = whole.always(mean)
    weights = in_range(best.weights)
    with np.errstate(over="ignore", invalid="ignore"):
        residuals = best.truth - best.answers[:, 0]
        by_answer = _by_answer(best.answers[:, 0], residuals, weights)
    return {
        "scores": _tabulate([*trials, baseline]),
        "baseline": f"always answers {word_mean(mean, score_answers(*baseline)['rmse'])}, the mean of these rows",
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
