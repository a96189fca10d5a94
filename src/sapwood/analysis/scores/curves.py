"""Draw an evaluation's curves with Matplotlib."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sapwood.analysis.scores.base import Evaluation
from sapwood.analysis.scores.classes import ClassEvaluation
from sapwood.explain.arguments import check_choice
from sapwood.explain.draw.colours import class_colour
from sapwood.explain.draw.matplotlib import pyplot
from sapwood.explain.draw.plots import shortened, tidy_axes
from sapwood.explain.text.wording import word_value

_LINE, _GUIDE = {"color": class_colour(0)}, {"color": "0.6", "linestyle": ":", "linewidth": 1.2}
_FLAGGED, _LEAST_SHARE = "share of the rows, from the highest probability", 0.02


def _start(ax: Any, title: str, x_label: str, y_label: str, percentages: str = "xy") -> Any:
    ax = tidy_axes(ax, x_label, y_label)
    ax.set_title(title, loc="left", parse_math=False)
    for name in percentages:
        getattr(ax, f"{name}axis").set_major_formatter(lambda share, _: f"{100 * share:z.3g}%")
    return ax


def _gains(found: ClassEvaluation, name: str, ax: Any) -> Any:
    table, ax = found.thresholds, _start(ax, "Gains", _FLAGGED, f"share of {name} found")
    ax.plot([0, 1], [0, 1], **_GUIDE)
    ax.plot(table["share"], table["recall"], **_LINE)
    return ax


def _lift(found: ClassEvaluation, name: str, ax: Any) -> Any:
    table, ax = found.thresholds, _start(ax, "Lift", _FLAGGED, f"rate of {name}, over that in all rows", "x")
    shares = np.linspace(_LEAST_SHARE, 1, 200)  # the first few rows alone are mostly noise
    ax.axhline(1, **_GUIDE)
    ax.plot(shares, np.interp(shares, table["share"], table["recall"]) / shares, **_LINE)
    ax.set_ylim(0)
    return ax


def _ks(found: ClassEvaluation, name: str, ax: Any) -> Any:
    table, ax = found.thresholds, _start(ax, f"KS {found.scores['ks']:.3f}", _FLAGGED, "share flagged")
    ax.plot(table["share"], table["recall"], label=f"of {name}", color=class_colour(5))
    ax.plot(table["share"], table["false_positive_rate"], label="of the rest", **_LINE)
    widest = table[int(np.nan_to_num(abs(table["ks"])).argmax())]
    ax.vlines(widest["share"], widest["false_positive_rate"], widest["recall"], color="0.3")
    for text in ax.legend(frameon=False, loc="lower right").get_texts():
        text.set_parse_math(False)
    return ax


def _roc(found: ClassEvaluation, name: str, ax: Any) -> Any:
    x, y = found.roc["false_positive_rate"], found.roc["recall"]
    ax = _start(ax, f"ROC, area {np.trapezoid(y, x):.3f}", "false positive rate", f"recall of {name}")
    ax.plot([0, 1], [0, 1], **_GUIDE)
    ax.plot(x, y, **_LINE)
    return ax


def _precision_recall(found: ClassEvaluation, name: str, ax: Any) -> Any:
    table, title = found.precision_recall, f"Average precision {found.scores['average_precision']:.3f}"
    ax = _start(ax, title, f"recall of {name}", "precision")
    ax.axhline(table["precision"][-1], **_GUIDE)
    ax.step(np.append(0, table["recall"]), np.append(table["precision"][0], table["precision"]), where="pre", **_LINE)
    ax.set_ylim(0, 1.02)
    return ax


def _calibration(found: Evaluation, name: str, ax: Any) -> Any:
    table, is_classes = found.calibration, found.classes is not None
    labels = (f"probability of {name}", "observed rate") if is_classes else ("mean prediction", "observed mean")
    ax = _start(ax, "Calibration", *labels, "xy" * is_classes)
    ax.axline((table["predicted"][0],) * 2, slope=1, **_GUIDE)
    ax.plot(table["predicted"], table["observed"], marker="o", markersize=4, **_LINE)
    return ax


def _cost(found: ClassEvaluation, name: str, ax: Any) -> Any:
    table, measure = found.thresholds, "error rate" if found.costs is None else "cost"
    thresholds, costs = np.append(np.minimum(table["threshold"], 1), 0), np.append(table["cost"], table["cost"][-1])
    best = int(costs.argmin())
    ax = _start(ax, f"Least {measure} {costs[best]:.3g}", f"threshold for {name}", f"mean {measure}", "x")
    ax.step(thresholds, costs, where="post", **_LINE)
    ax.plot(thresholds[best], costs[best], "o", **_LINE)
    return ax


_CURVES: dict[str, Callable[..., Any]] = {
    draw.__name__[1:]: draw for draw in (_gains, _lift, _ks, _roc, _precision_recall, _calibration, _cost)
}


def plot_curves(found: Evaluation, kind: str | None, ax: Any) -> Any:
    """Do as `Evaluation.plot`."""
    check_choice("kind", kind, None, *_CURVES)
    name, kinds = "the answer", ["calibration"]
    if isinstance(found, ClassEvaluation) and found.positive is not None:
        name, kinds = shortened(word_value(found.classes.item(found.positive))), list(_CURVES)
    if kind not in (None, *kinds):
        raise ValueError(f"{kind!r} needs a class of interest. Pass pos_label, or for numbers draw 'calibration'.")
    if kind is not None:
        return _CURVES[kind](found, name, ax)
    if ax is not None:
        raise ValueError("ax takes one curve. Name it as kind, or leave ax out.")
    n_rows, n_columns = (2, 4) if len(kinds) > 1 else (1, 1)
    figure = pyplot().figure(figsize=(4.2 * n_columns, 3.6 * n_rows), layout="constrained")
    for place, own in enumerate(kinds, 1):
        _CURVES[own](found, name, figure.add_subplot(n_rows, n_columns, place))
    return figure
