"""`report`: check the call, fill the template and write the file."""

import json
import os
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from sapwood import __version__
from sapwood.data.schema import Column, Holds, Kind, Schema
from sapwood.estimators.scoring import read_like
from sapwood.explain.fitted import fitted_ensemble
from sapwood.explain.numerals import word_rows
from sapwood.explain.wording import word_text
from sapwood.model.view import TreeView
from sapwood.page import sections
from sapwood.page.packing import pack_model
from sapwood.page.performance import describe_outputs, score_left_out
from sapwood.runtime.files import replace_file
from sapwood.runtime.kinds import PAGE

_FEW_LEVELS = 20
_SCRIPTS = "fields.js", "answer.js", "picture.js", "page.js"


def report(
    model: Any,
    X: Any,
    y: Any,
    path: str | os.PathLike[str] = "report.html",
    held_out: bool = False,
    *,
    sample_weight: Any = None,
    title: str | None = None,
) -> Path:
    """Write one HTML file about a fitted model. It needs no network, and holds none of the rows.

    Parameters
    ----------
    model : fitted tree or forest
    X, y
        The rows to score: those that the model was fitted on, in the same order, unless `held_out`.
    path : str or path, default="report.html"
        A file that is there already is replaced, once the new one is complete.
    held_out : bool, default=False
        Whether the model has never seen these rows. The scores are labelled accordingly.
    sample_weight : array-like of shape (rows,), default=None
        Weights for the scores. A weight of 0 is the same as no row.
    title : str, default=None
        The page's heading.

    Returns
    -------
    Path
        The file's absolute path.
    """
    ensemble = fitted_ensemble(model, "report")
    if not isinstance(held_out, bool | np.bool_):
        raise TypeError(f"held_out must be True or False, not a {type(held_out).__name__}. Pass the rows as X and y.")
    if not isinstance(title, str | None):
        raise TypeError(f"title must be text or None. Got {title!r}.")
    target = _check_path(path)
    rows = read_like(ensemble.schema, ensemble.outputs, None, (X, y, sample_weight))
    is_forest = hasattr(model, "estimators_")
    n_fitted = model._n_rows if is_forest else model.tree_.root.n_rows
    schema = _without_identifiers(rows.schema, n_fitted)
    masked = [replace(tree, schema=schema) for tree in ensemble.trees]
    trees = list(map(TreeView, masked))
    left_out = score_left_out(model, rows) if is_forest and not held_out else None
    packed = pack_model(masked, model._votes())
    importances = model.feature_importances_
    kind = ("Classification" if rows.outputs.classes else "Regression") + (" forest" if is_forest else " tree")
    page = _render(
        title=kind if title is None else word_text(title),
        estimator=type(model).__name__,
        facts=sections.describe_model(model, trees, n_fitted),
        settings=sections.describe_settings(model),
        held_out=held_out,
        is_doubtful=len(rows.matrix) < n_fitted,
        scored=word_rows(rows.n_weighted_rows) + ("" if sample_weight is None else ", weighted"),
        outputs=describe_outputs(model, rows, bool(held_out), left_out),
        n_outputs=rows.outputs.count,
        n_trees=len(trees),
        forest=sections.describe_forest(model, X, y, left_out) if is_forest else None,
        rules=None if is_forest else sections.describe_rules(trees[0]),
        pruning=None if is_forest else sections.describe_pruning_curve(model, ensemble.trees[0], rows, bool(held_out)),
        importances=sections.describe_importances(rows.schema.names, importances),
        columns=sections.describe_columns(rows, importances),
        # With no "<" in it, the data cannot close its script element.
        data=json.dumps(packed, ensure_ascii=False, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c"),
    )
    _write(target, page)
    return target


def _without_identifiers(schema: Schema, n_rows: int) -> Schema:
    """A column with a value for most rows may name people, so the page gets numbers in place of its values."""

    def masked(column: Column) -> Column:
        if column.kind is not Kind.NOMINAL or len(column.levels) <= max(n_rows // 2, _FEW_LEVELS):
            return column
        return replace(column, levels=tuple(f"(hidden {i + 1})" for i in range(len(column.levels))), holds=Holds.TEXT)

    return replace(schema, columns=tuple(map(masked, schema.columns)))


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
    assets = files("sapwood.page") / "assets"
    environment = Environment(
        loader=PackageLoader("sapwood.page", "assets"),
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
