"""`report`: check the call, fill the template and write the file."""

import json
import os
from dataclasses import replace
from functools import partial
from importlib.resources import files
from itertools import compress, count
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from sapwood import __version__
from sapwood.analysis.held_out import recorded_score, share_seen
from sapwood.analysis.report import sections
from sapwood.analysis.report.packing import pack_model
from sapwood.analysis.report.performance import Source, describe_outputs, score_left_out, tabulate
from sapwood.analysis.scores.base import Evaluation
from sapwood.data.schema import Column, Holds, Kind, Schema
from sapwood.explain.new_rows import NewRows
from sapwood.explain.text.numerals import word_rows, word_share
from sapwood.explain.text.wording import word_encoded, word_text
from sapwood.learn.dataset import Dataset
from sapwood.learn.metrics import as_population, read_in_full
from sapwood.model.estimator import Estimator, model_of
from sapwood.model.view import TreeView
from sapwood.runtime.files import replace_file
from sapwood.runtime.kinds import PAGE
from sapwood.runtime.warning import warn

_FEW_LEVELS, _FEW_ROWS = 20, 10
_NEARLY_ALL = 0.9
_SCRIPTS = "fields.js", "answer.js", "picture.js", "page.js"


def report(
    model: Estimator,
    X: Any,
    y: Any,
    path: str | os.PathLike[str] = "report.html",
    held_out: bool | None = None,
    *,
    sample_weight: Any = None,
    title: str | None = None,
) -> Path:
    """Write one HTML file about a fitted model. It needs no network, and holds none of the rows.

    Parameters
    ----------
    model : fitted tree or forest
    X, y
        The rows to score. The model recognises its training rows in any order, and the scores are labelled so.
    path : str or path, default="report.html"
        An earlier report there is replaced, once the new one is complete.
    held_out : bool, default=None
        Whether the model has never seen these rows, for a model that cannot tell, such as a converted one.
    sample_weight : array-like of shape (rows,), default=None
        Weights for the scores. A weight of 0 is the same as no row.
    title : str, default=None
        The page's heading.

    Returns
    -------
    Path
        The file's absolute path.
    """
    if not isinstance(held_out, bool | np.bool_ | None):
        raise TypeError(f"held_out must be True or False, not a {type(held_out).__name__}. Pass the rows as X and y.")
    if not isinstance(title, str | None):
        raise TypeError(f"title must be text or None. Got {title!r}.")
    return write_report(model, (X, y, sample_weight), path, held_out, title)


def write_report(
    model: Estimator,
    data: tuple[Any, Any, Any],
    path: Any,
    held_out: bool | None = None,
    title: str | None = None,
    of_fit: Evaluation | None = None,
) -> Path:
    """As `report`. `of_fit` has the answers behind the held-out score that the command line has just recorded."""
    fitted, target = model_of(model, "report"), _check_path(path)
    rows, is_forest = as_population(fitted, read_in_full(fitted, data, warns=True)), fitted.is_forest
    left_out = score_left_out(fitted, rows) if is_forest else None
    seen = 1.0 if left_out or of_fit else share_seen(fitted, data[0], rows)
    if seen and held_out:
        warn("held_out=True, but the model learned from some of these rows, so the report does not call them held-out.")
    label = _label_rows(seen, held_out)
    recorded = {key: recorded_score(model, key) for key in ("held_out", "latest")}
    from_fit = None
    if label == "Training" and (record := recorded["held_out"]):
        from_fit = Source("Held-out" if of_fit else "From the fit", record["scores"], record["baseline"], of_fit)
    schema = _without_rare_values(fitted.schema, rows)
    masked = [replace(tree, schema=schema) for tree in fitted.trees]
    trees, importances = [TreeView(tree, fitted.decision) for tree in masked], model.feature_importances_
    kind = rows.task.name.title() + (" forest" if is_forest else " tree")
    packed = pack_model(trees, fitted.votes)
    latest = recorded["latest"]
    check = partial(NewRows, fitted, trees[0], data, 0.95) if label == "Held-out" else None
    page = _render(
        title=kind if title is None else word_text(title),
        estimator=type(model).__name__,
        facts=sections.describe_model(model, trees, fitted.provenance.n_rows or trees[0].root.n_rows),
        settings=sections.describe_settings(model),
        label="Held-out" if of_fit else label,
        seen=word_share(seen or 0),
        is_new=label == "Held-out",
        method=from_fit and recorded["held_out"]["method"],
        scored=word_rows(of_fit.n_rows if of_fit else rows.n_weighted_rows) + (", weighted" * (data[2] is not None)),
        outputs=describe_outputs(fitted, rows, label, left_out, from_fit),
        latest=latest and latest | tabulate([Source("Latest", latest["scores"], latest["baseline"])]),
        has_dates=any(column.kind is Kind.DATE for column in compress(schema.columns, fitted.tested())),
        n_outputs=rows.task.count,
        n_trees=len(trees),
        forest=sections.describe_forest(model, data[0], data[1], left_out) if is_forest else None,
        rules=None if is_forest else sections.describe_rules(trees[0], check),
        pruning=None if is_forest else sections.describe_pruning_curve(model, masked[0], rows, label == "Held-out"),
        importances=sections.describe_importances(rows.schema.names, importances),
        columns=sections.describe_columns(rows, importances),
        # With no "<" in it, the data cannot close its script element.
        data=json.dumps(packed, ensure_ascii=False, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c"),
    )
    _write(target, page)
    return target


def _label_rows(seen: float | None, held_out: bool | None) -> str:
    if seen:
        return "Training" if seen >= _NEARLY_ALL else "Partly training"
    if held_out is None:
        return "Unchecked" if seen is None else "Held-out"
    return "Held-out" if held_out else "Training"


def _without_rare_values(schema: Schema, rows: Dataset) -> Schema:
    """In a column of many values, one that few rows share may name a person, so the page gets a number in its place."""

    def masked(column: Column, index: int) -> Column:
        if (n_levels := len(column.levels)) <= _FEW_LEVELS:
            return column
        counts = column.level_rows or np.bincount(np.fmin(rows.matrix[:, index], n_levels).astype(int), None, n_levels)
        words = (
            f"(hidden {code + 1})" if counts[code] < _FEW_ROWS else _as_text(column, code) for code in range(n_levels)
        )
        return column if min(counts[:n_levels]) >= _FEW_ROWS else replace(column, levels=tuple(words), holds=Holds.TEXT)

    return replace(schema, columns=tuple(map(masked, schema.columns, count())))


def _as_text(column: Column, code: int) -> str:
    level = column.levels[code]
    return level if isinstance(level, str) else word_encoded(column, code)


def _check_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f'path must be the name of a file, such as "report.html". Got {path!r}.')
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f'path {str(target)!r} is not a file. Give a file\'s name, such as "report.html".')
    if not target.parent.is_dir():
        raise FileNotFoundError(f"path is in {str(target.parent)!r}, and there is no such folder. Create it first.")
    return target


def _render(**parts: Any) -> str:
    assets = files("sapwood.analysis.report") / "assets"
    environment = Environment(
        loader=PackageLoader("sapwood.analysis.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        version=__version__,
        style="\n".join((assets / name).read_text("utf-8") for name in ("page.css", "tree.css")),
        script="\n".join((assets / name).read_text("utf-8") for name in _SCRIPTS),
        **parts,
    )


def _write(target: Path, page: str) -> None:
    try:
        replace_file(target, page.encode(), PAGE)
    except FileExistsError:
        raise
    except OSError as error:
        raise type(error)(f"path {str(target)!r} cannot be written: {error.strerror}. Choose another.") from error
