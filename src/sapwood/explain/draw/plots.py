"""Plots of a model's pruning, importances and out-of-bag loss. Each draws on Matplotlib axes, and returns them."""

from typing import Any

import numpy as np

from sapwood.explain.arguments import check_whole
from sapwood.explain.draw.colours import class_colour
from sapwood.explain.draw.matplotlib import pyplot
from sapwood.explain.losses import name_loss
from sapwood.explain.text.numerals import word_count
from sapwood.explain.text.wording import shorten, word_text
from sapwood.model.estimator import Estimator, model_of

_LONGEST_NAME = 32


def tidy_axes(ax: Any, x_label: str, y_label: str) -> Any:
    """The given axes or new ones, with labels that are never read as formulas."""
    ax = pyplot().subplots(layout="constrained")[1] if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel(x_label, parse_math=False)
    ax.set_ylabel(y_label, parse_math=False)
    return ax


def shortened(name: object) -> str:
    return shorten(word_text(name), _LONGEST_NAME)


def _need(model: Estimator, attribute: str, caller: str, remedy: str) -> Any:
    if not hasattr(model, attribute):
        raise ValueError(f"{caller} needs a model that has {attribute}. {remedy}")
    return getattr(model, attribute)


def plot_pruning(model: Estimator, *, ax: Any = None) -> Any:
    """Training and validation loss against the number of leaves, with the tree that was chosen.

    Parameters
    ----------
    model : a tree that was fitted with `pruning` or `early_stopping`, or came from `prune`
    ax : Axes, default=None
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    table = _need(model, "pruning_table_", "plot_pruning", 'Fit a tree with pruning="cv", or another method.')
    leaves, means, errors = table["leaves"], table["validation_loss"], table["standard_error"]
    ax = tidy_axes(ax, "leaves", name_loss(model))
    marks = {"marker": "o" if len(table) <= 40 else "", "markersize": 4}
    ax.plot(leaves, table["training_loss"], color=class_colour(1), label="training", **marks)
    if not np.isnan(means).all():
        ax.plot(leaves, means, color=class_colour(0), label="validation, ± one standard error", **marks)
        ax.fill_between(leaves, means - errors, means + errors, color=class_colour(0), alpha=0.15, linewidth=0)
    chosen = int(leaves[table["chosen"]][0])
    line = ax.axvline(chosen, color="0.3", linestyle=":", label=f"chosen: {word_count(chosen, 'leaf', 'leaves')}")
    if leaves.max() > 20:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:,.0f}")
    else:
        ax.locator_params(axis="x", integer=True)
    # The legend gets a band of its own, above the curves and the line.
    legend = ax.legend(frameon=False, loc="upper right")
    below = max(legend.get_window_extent().transformed(ax.transAxes.inverted()).y0 - 0.02, 0.3)
    ax.set_ylim(0, ax.get_ylim()[1] / below)
    line.set_ydata([0, below])
    return ax


def plot_importances(model: Estimator, X: Any = None, y: Any = None, *, top: int = 20, ax: Any = None) -> Any:
    """The columns that matter most, as bars.

    Parameters
    ----------
    model : fitted tree or forest
    X, y : default=None
        A forest's training rows, to show `oob_importances` with their errors in place of `feature_importances_`.
        Columns that carry the same information share a bar.
    top : int, default=20
        The most columns to show.
    ax : Axes, default=None
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    names = model_of(model, "plot_importances").schema.names
    check_whole("top", top, least=1)
    if X is None and y is None:
        values, errors, label = model.feature_importances_, None, "share of the impurity removed"
    else:
        table = _need(model, "oob_importances", "plot_importances with X and y", "For a tree, leave them out.")(
            X, y, "auto"
        )
        names = list(table["column"])
        values, errors, label = table["importance"], table["standard_error"], "rise in out-of-bag loss when shuffled"
    order = np.argsort(-values, kind="stable")[:top][::-1]
    ax = tidy_axes(ax, label + (f" (top {top} of {len(values):,} columns)" if len(values) > top else ""), "")
    ax.barh(range(len(order)), values[order], xerr=None if errors is None else errors[order], color=class_colour(0))
    ax.set_yticks(range(len(order)), [shortened(names[index]) for index in order], parse_math=False)
    ax.tick_params(axis="y", length=0)
    return ax


def plot_oob_curve(model: Estimator, *, ax: Any = None) -> Any:
    """A forest's out-of-bag loss as trees are added.

    Parameters
    ----------
    model : a forest that was fitted with `oob_score`
    ax : Axes, default=None
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    curve = _need(model, "oob_curve_", "plot_oob_curve", "Fit a forest with oob_score=True.")
    ax = tidy_axes(ax, "trees", f"out-of-bag {name_loss(model)}")
    ax.plot(np.arange(1, len(curve) + 1), curve, color=class_colour(0))
    ax.locator_params(axis="x", integer=True)
    return ax
