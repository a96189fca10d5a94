"""What the page says of the model itself: its size, importances, curves and columns."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.analysis.report.charts import Series, line_chart
from sapwood.analysis.report.performance import OutOfBag
from sapwood.data.schema import Column, Holds, Kind
from sapwood.estimators.optimal import BaseOptimalTree
from sapwood.explain.draw.colours import class_colours
from sapwood.explain.fit_of_nodes import real_factors
from sapwood.explain.losses import name_loss
from sapwood.explain.new_rows import NewRows
from sapwood.explain.text.answers import Answers
from sapwood.explain.text.numerals import word_count, word_error, word_rate, word_share
from sapwood.explain.text.rules import leaves_with_weight, list_rules
from sapwood.explain.text.wording import PLAIN, shorten, word_text
from sapwood.learn.dataset import Dataset
from sapwood.learn.pruning.losses import HeldOut
from sapwood.learn.pruning.methods import scored_loss
from sapwood.learn.pruning.selection import describe_pruning
from sapwood.learn.recipe import Pruning
from sapwood.model.estimator import Estimator, model_of
from sapwood.model.tree import Tree
from sapwood.model.view import TreeView
from sapwood.runtime.numerics import in_range

_MOST_BARS, _MOST_COLUMNS, _MOST_RULES, _LONGEST_TEXT = 15, 200, 100, 600
_TYPES = {Holds.DURATIONS: "duration", Holds.TIMES: "time of day", Holds.NOTHING: "empty in training"}


def describe_model(model: Estimator, trees: list[TreeView], n_rows: int) -> list[tuple[str, str]]:
    """The figures under the heading."""
    leaves, first = sum(tree.n_leaves for tree in trees), trees[0]
    if model_of(model).is_forest:
        facts = {"Trees": len(trees), "Leaves a tree": round(leaves / len(trees))}
    else:
        facts = {"Leaves": leaves, "Depth": first.max_depth}
    facts |= {"Training rows": n_rows, "Columns": first.n_features}
    if first.n_outputs > 1:
        facts["Outputs"] = first.n_outputs
    elif first.task.classes:
        facts["Classes"] = first.max_n_classes
    proof = [("Proved optimal", "yes" if model.is_optimal_ else "no")] if isinstance(model, BaseOptimalTree) else []
    return [(name, f"{number:,}") for name, number in facts.items()] + proof


def describe_settings(model: Estimator) -> str:
    """The parameters that differ from the defaults. Only plain ones are spelled out: a list of folds names rows."""
    defaults, words = signature(type(model).__init__).parameters, []
    for name, value in model.get_params(deep=False).items():
        if not isinstance(value, str | int | float | np.number | None):
            words.append(f"{name}=…")
        elif name not in defaults or value != defaults[name].default:
            words.append(f"{name}={value!r}" if isinstance(value, str) else f"{name}={value}")
    return ", ".join(words)


def describe_rules(tree: TreeView, check: Callable[[], NewRows] | None) -> dict[str, Any]:
    """A line for each of the leaves with the most rows, with long lists of categories shortened.

    `check` sends held-out rows down the tree. Their rate of a class of interest stands beside the training rows'.
    """
    leaves, answers, classes = leaves_with_weight(tree), Answers(tree), tree.task.classes
    largest = [leaves[i] for i in np.argsort(-tree.n_node_samples[leaves], kind="stable")[:_MOST_RULES]]
    own, colours = answers.interest, class_colours(tree.max_n_classes, tree.positive)
    new = check().figures() if check and own else None

    def checked(number: int) -> list[str]:
        if not (new and new["new_rows"][number]):
            return ["0", ""] if new else []
        rate, low, high = (word_rate(new[name][number]) for name in ("new_rate", "low", "high"))
        return [f"{new['new_rows'][number]:,}", f"{rate} ({low} to {high})"]

    def figures(number: int, score: float) -> list[str]:
        if own:
            return [word_rate(own.rates[number]), f"{own.lifts[number]:.2f}", *checked(number)]
        return [word_share(score) if classes else word_error(score)]

    lines = [
        {
            "rule": shorten(words, _LONGEST_TEXT),
            "answer": shorten(answers.answer(leaf), _LONGEST_TEXT),
            "colour": colours[tree.choices[leaf.id, 0]] if classes and len(classes) == 1 else None,
            "rows": f"{leaf.n_rows:,}",
            "scores": figures(leaf.id, score),
        }
        for leaf, words, score in sorted(list_rules(tree, largest, PLAIN), key=lambda rule: -rule[0].n_rows)
    ]
    measures = [f"Rate of {own.name}", "Lift"] if own else ["Accuracy" if classes else "RMSE"]
    measures[0] += ", by weight" if answers.is_weighted else ""
    return {
        "total": len(leaves),
        "measures": measures + ["Held-out rows", "Held-out rate"] * bool(new),
        "lines": lines,
        "has_class_weights": real_factors(tree) is not None,
        "stability": new and f"{new['stability'][leaves].sum():.3f}",
    }


def describe_importances(names: list[str], amounts: NDArray[np.float64], as_shares: bool = True) -> dict[str, Any]:
    """A bar for each of the columns that matter most."""
    order = [index for index in np.argsort(-amounts, kind="stable").tolist() if 0 < amounts[index] < np.inf]
    bars = [
        (
            word_text(names[index]),
            word_share(amounts[index]) if as_shares else f"{amounts[index]:.3g}",
            round(100 * float(amounts[index] / amounts[order[0]]), 1),
        )
        for index in order[:_MOST_BARS]
    ]
    return {"bars": bars, "more": len(order) - len(bars)}


def _name_axis(model: Estimator) -> str:
    name = name_loss(model)
    return name[0].upper() + name[1:]


def describe_pruning_curve(model: Estimator, tree: Tree, rows: Dataset, held_out: bool) -> dict[str, Any] | None:
    """The table that pruning left; for an unpruned tree, its weakest-link subtrees."""
    table = getattr(model, "pruning_table_", None)
    was_pruned = table is not None
    name = "Cross-validation" if model.pruning == "cv" else "Validation"
    if table is None:
        name, loss = "Held-out", scored_loss(Pruning.of(model), tree, rows.targets)
        scored = HeldOut(rows.matrix, rows.targets, in_range(rows.row_weights)) if held_out else None
        table = describe_pruning(tree, tree, loss, scored, model.n_jobs)
    if len(table) < 2:
        return None
    leaves, losses, errors = table["leaves"], table["validation_loss"], np.nan_to_num(table["standard_error"])
    with np.errstate(over="ignore", invalid="ignore"):
        band = np.maximum(losses - errors, 0), losses + errors
    series = [
        Series("Training", "second", leaves, table["training_loss"]),
        Series(f"{name} ± one standard error", "first", leaves, losses, *band),
    ]
    chosen, is_validated = table["chosen"].argmax(), bool(np.isfinite(losses).any())
    ring = leaves[chosen], (losses if is_validated else table["training_loss"])[chosen]
    chart = line_chart(series, ("Leaves", _name_axis(model)), True, ring)
    return chart and {"chart": chart, "was_pruned": was_pruned, "is_validated": is_validated}


def describe_forest(forest: Estimator, X: Any, y: Any, left_out: OutOfBag | None) -> dict[str, Any]:
    """Out-of-bag figures, from the training rows if they were given, or else those that the fit kept."""
    curve = left_out.curve if left_out else getattr(forest, "oob_curve_", np.zeros(0))
    series = Series("Out-of-bag", "first", np.arange(1, len(curve) + 1), curve)
    chart = line_chart([series], ("Trees", _name_axis(forest)), counts=True)
    described: dict[str, Any] = {"chart": chart, "score": None, "shuffled": None, "draws": bool(forest.bootstrap)}
    if left_out:
        table = forest.oob_importances(X, y, "auto")
        described["shuffled"] = describe_importances(list(table["column"]), table["importance"], as_shares=False)
    elif np.isfinite(score := getattr(forest, "oob_score_", np.nan)):
        if callable(forest.oob_score):
            described["score"] = f"score {score:.3f}"
        else:
            described["score"] = model_of(forest).task.word_score(score)
    return described


def _word_type(column: Column) -> str:
    if column.is_categorical:
        kind = "ordered category" if column.kind is Kind.ORDINAL else "category"
        return f"{kind} ({word_count(len(column.levels), 'value')})" if column.levels else kind
    return _TYPES.get(column.holds) or {Kind.BOOLEAN: "true or false", Kind.DATE: "date"}.get(column.kind, "number")


def describe_columns(rows: Dataset, importances: NDArray[np.float64]) -> dict[str, Any]:
    """Each column's type and blanks; of very many, the most important."""
    shown = np.sort(np.argsort(-importances, kind="stable")[:_MOST_COLUMNS])
    kept = rows.row_weights > 0
    lines = []
    for index in shown.tolist():
        # A sparse matrix has no blanks.
        blanks = int(np.isnan(rows.matrix[:, index])[kept].sum()) if isinstance(rows.matrix, np.ndarray) else 0
        column, share = rows.schema.columns[index], word_share(blanks / kept.sum())
        lines.append((word_text(column.name), _word_type(column), f"{blanks:,} ({share})" if blanks else "none"))
    return {"lines": lines, "more": len(importances) - len(lines)}
