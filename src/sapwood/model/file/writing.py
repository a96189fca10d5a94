"""Describe a model, and write it to a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import sapwood
from sapwood.data.schema import Column
from sapwood.engine import CRITERIA
from sapwood.model.file.blocks import write_blocks
from sapwood.model.file.container import Writer
from sapwood.model.file.entries import Entry
from sapwood.model.file.values import Unsaved, ValueWriter
from sapwood.model.fitted import FittedModel
from sapwood.model.tree import needed_schema

_CRITERION_NAMES = {code: name for name, code in CRITERIA.items()}


def write_model(path: Path, whole: Entry, members: Sequence[Entry]) -> None:
    """Write a tree, or a forest with its `members`."""
    model, store = whole.model, ValueWriter(writer := Writer())
    description = {
        "written_by": f"sapwood {sapwood.__version__}",
        "named": model.schema.named,
        "columns": [_describe_column(each, store) for each in needed_schema(model.trees, model.schema).columns],
        "outputs": model.task.count,
        "output_names": model.task.names,
        "classes": _store_data(store, "classes_", model.task.classes),
        "rarer": model.task.rarer,
        "divides_rows": model.trees[0].divides_rows,
        "forest": _describe(whole, store) if model.is_forest else None,
        "trees": _describe_trees(model, members if model.is_forest else [whole], store),
        "blocks": write_blocks(writer, [tree.arrays for tree in model.trees], model.n_jobs),
    }
    writer.write(path, description)


def _describe_column(column: Column, store: ValueWriter) -> list[Any]:
    levels, holds = store(list(column.levels)), column.holds.name.lower()
    return [column.name, column.kind, levels, holds, column.whole_days, column.level_rows, column.years]


def _without_code(name: str, value: Any, store: ValueWriter) -> Any:
    """Return a parameter as data. Edits hold parameters of their own, and lose only those that are code."""
    if isinstance(value, list) and name == "edits":
        return [_without_code(name, edit, store) for edit in value]
    if isinstance(value, dict) and name in ("edits", "limits", "before"):
        return {key: _without_code(key, each, store) for key, each in value.items()}
    try:
        store(value)
    except TypeError:
        return Unsaved(name, repr(value))
    return value


def _describe(entry: Entry, store: ValueWriter, **facts: Any) -> dict[str, Any]:
    parameters, provenance = {}, entry.model.provenance
    for name, value in entry.parameters.items():
        try:
            parameters[name] = store(value)
        except TypeError:
            parameters[name] = store(_without_code(name, value, store))
    facts |= {
        "fitted_on_float32": provenance.is_float32,
        "fingerprint": provenance.fingerprint and provenance.fingerprint.made(),
        "earlier_fingerprints": [each.made() for each in provenance.earlier] or None,
        "n_rows": provenance.n_rows or None,
        "order": provenance.order,
        "optimal_leaves": provenance.optimal_leaves,
        "calibration": entry.model.calibration,
    }
    stored = {key: _store_data(store, f"{key}_", value) for key, value in entry.attributes.items()}
    stored |= {key: store(value) for key, value in facts.items() if value is not None}
    return {"class": entry.kind, "parameters": parameters, "attributes": stored}


def _describe_trees(model: FittedModel, entries: Sequence[Entry], store: ValueWriter) -> list[dict[str, Any]]:
    """Describe each tree. Neighbours that differ only in their seeds share a description."""
    runs = list[tuple[dict[str, Any], list[Any]]]()
    for entry, tree in zip(entries, model.trees, strict=True):
        draws = None
        if model.is_forest and (own := tree.draws):  # a tree alone has no use for its rows' weights
            draws = own.n_rows, own.bootstrap and own.bootstrap.design, own.digest
        notes = [[list(path), *note] for path, note in tree.notes.items()] or None
        described = _describe(
            entry, store, class_factors=tree.class_factors, draws=draws, prior=tree.prior, notes=notes
        )
        described |= {"criterion": _CRITERION_NAMES[tree.criterion], "distinct_values": store(tree.n_values)}
        seed = described["parameters"].pop("random_state")
        if not runs or runs[-1][0] != described:
            runs.append((described, []))
        runs[-1][1].append(tree.seed if draws else seed)
    return [described | {"seeds": seeds} for described, seeds in runs]


def _store_data(store: ValueWriter, name: str, value: Any) -> Any:
    try:
        return store(value)
    except TypeError as error:
        raise TypeError(
            f"{name} cannot be saved: {error}, and a model file holds only text, numbers, booleans and dates. "
            "Convert it to one of those."
        ) from None
