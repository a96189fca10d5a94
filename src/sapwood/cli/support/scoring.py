"""Read rows whose answers are known, and score a saved model on them."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
import typer

from sapwood.analysis.evaluation import answer_rows, evaluations_in_full
from sapwood.analysis.held_out import share_seen
from sapwood.analysis.scores.base import Evaluation
from sapwood.analysis.scores.classes import ClassEvaluation
from sapwood.cli.support.dataset import check_counts, check_weights, rows_with_targets, times_counts
from sapwood.cli.support.output import as_records
from sapwood.data.files.fitted import ModelReader
from sapwood.data.files.formats import read_whole
from sapwood.data.files.headers import find_columns, list_names, match_names
from sapwood.data.files.options import ReadOptions
from sapwood.data.recall import recall
from sapwood.data.table import Table
from sapwood.estimators.base import BaseModel
from sapwood.explain.text.numerals import word_share
from sapwood.learn.metrics import as_population, read_in_full
from sapwood.model.estimator import model_of

_MOST_CLASSES_IN_A_MATRIX, _MOST_THRESHOLDS = 20, 1001


class Known(NamedTuple):
    X: Any
    y: dict[str, pl.Series]
    weights: Any
    n_rows: int
    notes: list[str]


def read_known(
    model: BaseModel, path: str, options: ReadOptions, targets: list[str] | None, weighing: dict[str, str | None]
) -> Known:
    """The targets, and the `weighing` by weight and counts, are those of the fit, unless they are given."""
    task, source = model_of(model).task, getattr(model, "source_", None)
    fitted_target, given = recall(source, "target", str), {role: name for role, name in weighing.items() if name}
    targets = targets or task.names or ([fitted_target] if fitted_target else [])
    if len(targets) != task.count:
        need = "Name the column" if task.count == 1 else f"Name each of the {task.count} columns"
        raise typer.BadParameter(f"{need} with the right answers.", param_hint="--target")
    reader = ModelReader(model, path, options, [*targets, *given.values()])
    batch, notes = read_whole(path, reader.origin), reader.origin.notes
    y = {name: reader.target(batch, name, output) for output, name in enumerate(find_columns(targets, batch))}
    kept = rows_with_targets(batch, y)
    batch, y = batch.filter(kept), {name: values.filter(kept) for name, values in y.items()}
    X, weights = reader.inputs(batch, untested=True), None
    names = dict(zip(given, find_columns(list(given.values()), batch), strict=True))
    for role, check in ("weight", check_weights), ("counts", check_counts):
        fitted = recall(source, role, str)
        if name := names.get(role) if given else fitted and match_names([fitted], batch.columns).get(fitted):
            weights = times_counts(weights, check(batch.cells(name), reader.weights(batch, name, role)))
            notes.append(f"The rows are weighted by {name!r}.")
    return Known(X, y, weights, len(batch), reader.notes)


def score_known(model: BaseModel, known: Known) -> list[Evaluation]:
    """Score each output. If the model has learned from the rows, a note says so."""
    fitted = model_of(model)
    rows = as_population(fitted, read_in_full(fitted, (known.X, known.y, known.weights), warns=True))
    for name, codes, classes in zip(known.y, rows.targets.T, rows.task.classes or (), strict=False):
        if (codes < 0).all():
            raise ValueError(
                f"Column {name!r} has none of the model's classes, {list_names(list(map(str, classes)), 5)}. "
                "Spell them that way, or name another column with --target."
            )
    if seen := share_seen(fitted, known.X, rows):
        some = "These are" if seen > 0.99 else f"About {word_share(seen)} of these are"
        known.notes.append(f"{some} rows that the model learned from, so the scores flatter it.")
    if rows.prior is not None:
        known.notes.append("The rows are weighted to the shares of the model's prior.")
    return evaluations_in_full(fitted, answer_rows(fitted, rows))


def thinned(table: Table, most: int) -> Table:
    """Return the rows of a table of thresholds at even steps of the share flagged, with that of least cost."""
    if len(table) <= most:
        return table
    steps = table["share"].searchsorted(np.linspace(0, 1, most - 1)).clip(max=len(table) - 1)
    return table[np.unique([*steps, table["cost"].argmin()])]


def describe(scored: Evaluation) -> dict[str, Any]:
    """For `--json`."""
    result: dict[str, Any] = {"scores": scored.scores, "baseline": scored.baseline}
    result["calibration"] = as_records(scored.calibration)
    if isinstance(scored, ClassEvaluation):
        result["classes"] = as_records(
            {name: scored.by_class[name].tolist() for name in ("class", "precision", "recall")}
        )
        result["rows_of_unknown_classes"] = int((scored.truth < 0).sum())
        if scored.positive is not None:
            result["positive"], result["gains"] = scored.classes[scored.positive], as_records(scored.gains)
            result["thresholds"] = as_records(thinned(scored.thresholds, _MOST_THRESHOLDS))
        if len(scored.classes) <= _MOST_CLASSES_IN_A_MATRIX:
            result["confusion"] = scored.count_pairs(np.arange(len(scored.classes) + 1))[:-1, :-1]
    return result
