"""A model's predictions over one column or two, with the rows and the cuts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.encode import encode, recall_levels
from sapwood.data.schema import Column, Kind, Schema
from sapwood.data.targets import encode_classes, encode_numbers
from sapwood.explain.arguments import check_whole
from sapwood.explain.draw.colours import class_colour
from sapwood.explain.draw.cuts import cuts_in_plane
from sapwood.explain.draw.plots import shortened, tidy_axes
from sapwood.explain.text.wording import word_encoded, word_value
from sapwood.model.estimator import Estimator, TreeEstimator, model_of
from sapwood.model.fitted import FittedModel
from sapwood.model.view import TreeView

Numbers = NDArray[np.float64]
_CELLS, _MOST_POINTS, _MOST_LEVELS, _MOST_IN_LEGEND = 300, 3000, 40, 36
_LEGEND_ROWS = 15
_DAY = 86_400e6  # microseconds; Matplotlib counts days from 1970
_CUT_STYLES = ("-", "--", ":")


def plot_boundary(
    model: Estimator, X: Any, y: Any = None, *, columns: Any = None, max_depth: int = 3, ax: Any = None
) -> Any:
    """Draw the regions of a fitted tree or forest over two columns, or a regression's steps over one.

    Parameters
    ----------
    model : fitted tree or forest with one output
    X, y
        The rows to show, and optionally their targets. At most 3,000 are drawn.
    columns : one or two names or positions, default=None
        By default the two most important. Every other column is held at its median or commonest value in `X`.
    max_depth : int, default=3
        A single tree's cuts are drawn down to this depth.
    ax : Axes, default=None
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    fitted = model_of(model, "plot_boundary")
    check_whole("max_depth", max_depth)
    schema, classes = recall_levels(X, fitted.schema)[0], fitted.task.classes
    matrix = encode(X, schema, fitted.tested)
    if fitted.task.count > 1:
        raise ValueError(f"plot_boundary shows one output, but the model has {fitted.task.count}. Fit one for each.")
    shown = _choose(schema, columns, model)
    rows = np.sort(np.random.default_rng(0).permutation(len(matrix))[:_MOST_POINTS])
    targets = None if y is None else _targets(y, len(matrix), classes)[rows]
    points = np.asarray(matrix[rows] if isinstance(matrix, np.ndarray) else matrix[rows].dense(), np.float64)
    usual = np.array([_usual(values, column) for values, column in zip(points.T, schema.columns, strict=True)])
    tree = model.tree_ if isinstance(model, TreeEstimator) else None
    edges = [_edges(points[:, index], schema.columns[index], index, tree) for index in shown]
    middles = np.meshgrid(*(each[:-1] / 2 + each[1:] / 2 for each in edges))
    answers = _predict(model, usual, shown, np.column_stack([each.ravel() for each in middles]))

    labels = [shortened(schema.names[index]) for index in shown] + ["probability" if classes else "prediction"]
    ax = tidy_axes(ax, labels[0], labels[1])
    units = [_DAY if schema.columns[index].kind is Kind.DATE else 1.0 for index in shown]
    indices = [_jittered(points[:, i], schema.columns[i]) / unit for i, unit in zip(shown, units, strict=True)]
    scaled = [each / unit for each, unit in zip(edges, units, strict=True)]
    if len(shown) == 1:
        _draw_steps(ax, scaled[0], answers, indices[0], targets, classes)
    else:
        _draw_regions(ax, scaled, answers.reshape(*middles[0].shape, -1), indices, targets, fitted)
        if tree:
            _draw_cuts(ax, cuts_in_plane(tree, shown, usual, edges, max_depth), units)
    for axis, index, each in zip((ax.xaxis, ax.yaxis), shown, scaled, strict=False):
        _mark_axis(axis, schema.columns[index], each)
    _add_legend(ax, has_colour_bar=not classes)
    if len(schema.columns) > len(shown):
        ax.set_title("other columns at their median or commonest value", fontsize="small", color="0.4")
    return ax


def _label(words: str) -> str:
    return f" {words}"  # Matplotlib would hide a label that starts with an underscore


def _class_labels(classes: list[NDArray[Any]]) -> list[str]:
    """Too many classes get empty labels, which keeps them out of the legend."""
    is_listed = len(classes[0]) <= _MOST_IN_LEGEND
    return [_label(shortened(word_value(label))) if is_listed else "" for label in classes[0].tolist()]


def _add_legend(ax: Any, has_colour_bar: bool) -> None:
    handles, labels = ax.get_legend_handles_labels()
    if not handles:
        return
    index = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": 1 + (len(labels) - 1) // _LEGEND_ROWS}
    if has_colour_bar:
        index = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.15), "ncols": 3}
    for text in ax.legend(handles, [label[1:] for label in labels], frameon=False, **index).get_texts():
        text.set_parse_math(False)


def _choose(schema: Schema, columns: Any, model: Estimator) -> list[int]:
    if columns is None:
        drawable = np.array([len(column.levels) <= _MOST_LEVELS for column in schema.columns])
        best = np.lexsort((-model.feature_importances_, ~drawable))[:2].tolist()
        columns = sorted(index for index in best if drawable[index]) or [0]
    listed: list[Any] = [columns] if isinstance(columns, str | int | np.integer) else list(columns)
    shown = [schema.names.index(each) if each in schema.names else each for each in listed]
    if not (len(set(shown)) == len(shown) in (1, 2) and all(each in range(len(schema.names)) for each in shown)):
        raise ValueError(f"columns must be one or two names or positions among {schema.names[:20]}. Got {columns!r}.")
    for column in (schema.columns[index] for index in shown):
        if len(column.levels) > _MOST_LEVELS:
            raise ValueError(
                f"Column {column.name!r} has {len(column.levels):,} categories, too many to draw. Choose others."
            )
    return shown


def _targets(y: Any, n_rows: int, classes: list[NDArray[Any]] | None) -> NDArray[Any]:
    if classes is None:
        return encode_numbers(y, n_rows)[:, 0]
    (given, *_), codes = encode_classes(y, n_rows)
    known = {label: code for code, label in enumerate(classes[0].tolist())}
    return np.array([known.get(label, -1) for label in given.tolist()])[codes[:, 0]]


def _n_levels(column: Column) -> int:
    return 2 if column.kind is Kind.BOOLEAN else len(column.levels)


def _usual(values: Numbers, column: Column) -> float:
    if not len(known := values[values == values]):
        return np.nan
    return float(np.bincount(known.astype(np.int64)).argmax() if column.levels else np.sort(known)[len(known) // 2])


def _jittered(values: Numbers, column: Column) -> Numbers:
    seed = [*column.name.encode(errors="replace"), 0]
    return values + np.random.default_rng(seed).uniform(-0.25, 0.25, len(values)) if _n_levels(column) else values


def _edges(values: Numbers, column: Column, index: int, tree: TreeView | None) -> NDArray[Any]:
    """An even grid, with a small tree's own thresholds so that its regions are exact."""
    if count := _n_levels(column):
        return np.arange(count + 1) - 0.5
    if not len(finite := values[abs(values) < 1e300]):
        raise ValueError(f"Column {column.name!r} has no finite value in X to draw. Choose other columns.")
    margin = np.ptp(finite) / 25 or max(abs(finite[0]) / 25, 0.5)
    grid: Numbers = np.linspace(finite.min() - margin, finite.max() + margin, _CELLS + 1)
    nodes = tree.root.walk() if tree and tree.n_leaves <= _CELLS else ()
    limits = [node.condition.high for node in nodes if node.condition and node.condition.index == index]
    return np.unique(np.append(grid, [limit for limit in limits if limit is not None and grid[0] < limit < grid[-1]]))


def _predict(model: Estimator, usual: Numbers, shown: list[int], grid: Numbers) -> Numbers:
    answers, step = [], max(2**22 // len(usual), 1)
    for start in range(0, len(grid), step):
        rows = np.tile(usual, (len(grid[start : start + step]), 1))
        rows[:, shown] = grid[start : start + step]
        answers.append(model_of(model).mean(rows))
    return np.vstack(answers)


def _draw_steps(ax: Any, edges: Numbers, answers: Numbers, indices: Numbers, targets: Any, classes: Any) -> None:
    if classes is None:
        if targets is not None:
            ax.scatter(indices, targets, s=10, color=class_colour(0), alpha=0.5, linewidths=0)
        ax.stairs(answers[:, 0], edges, baseline=None, color=class_colour(5), linewidth=2)
        return
    for code, label in enumerate(_class_labels(classes)):
        ax.stairs(answers[:, code], edges, baseline=None, color=class_colour(code), linewidth=2, label=label)
        if targets is not None:
            own = indices[targets == code]
            ax.scatter(own, np.full(len(own), -0.04 * (code + 1)), marker="|", color=class_colour(code))


def _draw_regions(
    ax: Any, edges: list[Numbers], answers: Numbers, indices: list[Numbers], targets: Any, model: FittedModel
) -> None:
    from matplotlib.colors import Normalize, to_rgb

    dots = {"s": 30 if len(indices[0]) < 500 else 8, "edgecolors": "white", "linewidths": 0.4, "zorder": 3}
    if (classes := model.classes) is None:
        every = answers if targets is None else np.append(answers, targets)
        scale = {"norm": Normalize(every.min(), every.max()), "cmap": "viridis"}
        ax.figure.colorbar(ax.pcolormesh(*edges, answers[..., 0], rasterized=True, **scale), ax=ax, label="prediction")
        ax.scatter(*indices, **dots, **({"color": "0.2"} if targets is None else {"c": targets, **scale}))
        return
    count = answers.shape[-1]
    colours = np.array([to_rgb(class_colour(code)) for code in range(count)])[model.decision.choose(answers)]
    sureness = (answers.max(axis=-1, keepdims=True) * count - 1) / max(count - 1, 1) + model.decision.has_rule
    ax.pcolormesh(*edges, 1 - (1 - colours) * (0.08 + 0.22 * sureness.clip(0, 1)), rasterized=True)
    targets = np.full(len(indices[0]), -1) if targets is None else targets
    ax.scatter(*(each[targets < 0] for each in indices), color="0.4", **dots)
    for code, label in enumerate(_class_labels(classes)):
        own = (each[targets == code] for each in indices)
        ax.scatter(*own, color=class_colour(code), marker="os^Dv"[code % 5], label=label, **dots)


def _draw_cuts(ax: Any, cuts: Iterator[tuple[int, Numbers]], units: list[float]) -> None:
    named = set[int]()
    for depth, line in sorted(cuts, key=lambda cut: cut[0]):
        style = {"linestyle": _CUT_STYLES[min(depth, 2)], "linewidth": max(2 - depth / 2, 0.7), "color": "0.1"}
        label = "" if depth in named else _label(f"cut at depth {depth}")
        ax.plot(line[0] / units[0], line[1] / units[1], label=label, **style)
        named.add(depth)


def _mark_axis(axis: Any, column: Column, edges: Numbers) -> None:
    if column.kind is Kind.DATE:
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

        axis.set_major_locator(locator := AutoDateLocator())
        axis.set_major_formatter(ConciseDateFormatter(locator))
    elif count := _n_levels(column):
        names = [shortened(word_encoded(column, code)) for code in range(count)]
        turned = {"rotation": 90} if axis.axis_name == "x" and sum(map(len, names)) > 40 else {}
        axis.set_ticks(range(count), names, parse_math=False, **turned)
    axis.axes.set(**{f"{axis.axis_name}lim": edges[[0, -1]]})
