"""Read rows whose answers are known, and score a saved model on them."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
import typer

from sapwood.cli.cases import check_weights, fingerprint, rows_with_targets
from sapwood.cli.output import as_records
from sapwood.estimators.scoring import encode_like
from sapwood.evaluate.held_out import usual_answer
from sapwood.evaluate.scores import precision_and_recall, score_answers
from sapwood.model.outputs import Outputs
from sapwood.reading.fitted import ModelReader, recall
from sapwood.reading.formats import read_whole
from sapwood.reading.headers import find_columns, list_names, match_names
from sapwood.reading.options import ReadOptions

_MOST_CLASSES_IN_A_MATRIX = 20


class Known(NamedTuple):
    X: dict[str, Any]
    y: dict[str, pl.Series]
    weights: Any
    n_rows: int
    is_training: bool  # they seem to be the rows that the model learned from
    notes: list[str]


def read_known(model: Any, path: str, options: ReadOptions, targets: list[str] | None, weight: str | None) -> Known:
    """The targets and the weight are those of the fit, unless they are given."""
    outputs, source = model._model().outputs, getattr(model, "source_", None)
    fitted_target, fitted_weight = recall(source, "target", str), recall(source, "weight", str)
    targets = targets or outputs.names or ([fitted_target] if fitted_target else [])
    if len(targets) != outputs.count:
        need = "Name the column" if outputs.count == 1 else f"Name each of the {outputs.count} columns"
        raise typer.BadParameter(f"{need} with the right answers.", param_hint="--target")
    reader = ModelReader(model, path, options, [*targets, weight] if weight else targets)
    batch, notes = read_whole(path, reader.origin), reader.origin.notes
    y = {name: reader.target(batch, name, output) for output, name in enumerate(find_columns(targets, batch))}
    kept = rows_with_targets(batch, y)
    batch, y = batch.filter(kept), {name: values.filter(kept) for name, values in y.items()}
    X, weights = reader.inputs(batch), None
    if weight:
        (weight,) = find_columns([weight], batch)
    else:
        weight = match_names([fitted_weight], batch.columns).get(fitted_weight)
    if weight:
        weights = check_weights(batch.cells(weight), reader.weights(batch, weight))
        notes.append(f"The rows are weighted by {weight!r}.")
    is_training = fingerprint(next(iter(y.values()))) == recall(source, "fingerprint", int)
    if is_training:
        notes.append("These seem to be the rows that the model learned from, so the scores flatter it.")
    return Known(X, y, weights, len(batch), is_training, notes)


def score_known(model: Any, known: Known) -> list[dict[str, Any]]:
    """A result for each output."""
    outputs = model._model().outputs
    truth, answers = encode_like(outputs, known.y, known.n_rows), outputs.split(model._mean(known.X))
    for name, codes, classes in zip(known.y, truth.T, outputs.classes or (), strict=False):
        if (codes < 0).all():
            raise ValueError(
                f"Column {name!r} has none of the model's classes, {list_names(list(map(str, classes)), 5)}. "
                "Spell them that way, or name another column with --target."
            )
    weights = np.ones(known.n_rows) if known.weights is None else known.weights
    return [
        {"target": name} | _score_output(outputs, output, truth[:, output], answers[output], weights)
        for output, name in enumerate(known.y)
    ]


def _beside_baseline(truth: Any, answers: Any, usual: Any, weights: Any) -> dict[str, Any]:
    baseline = np.broadcast_to(usual, answers.shape)
    return {"scores": score_answers(truth, answers, weights), "baseline": score_answers(truth, baseline, weights)}


def _score_output(outputs: Outputs, output: int, truth: Any, answers: Any, weights: Any) -> dict[str, Any]:
    if not outputs.classes:
        return _beside_baseline(truth, answers, usual_answer(truth, weights, 0), weights)
    n_classes, given = outputs.sizes[output], answers.argmax(axis=1)
    codes = np.where(truth < 0, -1, truth - outputs.starts[output])
    places = np.where(truth < 0, n_classes, codes)  # classes that the model does not know count as one more
    result = _beside_baseline(codes, answers, usual_answer(places, weights, n_classes + 1)[:-1], weights)
    rates = {name: means for name, (means, _) in precision_and_recall(codes, given, weights, n_classes).items()}
    result["classes"] = as_records({"class": outputs.classes[output].tolist(), **rates})
    result["rows_of_unknown_classes"] = int((codes < 0).sum())
    if n_classes <= _MOST_CLASSES_IN_A_MATRIX:
        counts = np.bincount(places * n_classes + given, weights, (n_classes + 1) * n_classes)
        result["confusion"] = counts.reshape(-1, n_classes)[:-1]
    return result
