"""Read a model's description from a file, and check every part of it."""

import decimal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sapwood.data.schema import Column, Holds, Kind, Schema
from sapwood.engine import CRITERIA, FOR_NUMBERS
from sapwood.model.draws import Bootstrap, Design, Draws
from sapwood.model.ensemble import Ensemble
from sapwood.model.file.blocks import read_blocks
from sapwood.model.file.checks import Frame
from sapwood.model.file.container import DamagedError, Reader, ZstdError, require
from sapwood.model.file.entries import Entry
from sapwood.model.file.migration import migrate
from sapwood.model.file.values import ValueReader
from sapwood.model.fitted import Calibration, FittedModel
from sapwood.model.provenance import FINGERPRINT_BINS, Fingerprint, Provenance
from sapwood.model.tasks.base import Task
from sapwood.model.tasks.classification import Classification
from sapwood.model.tasks.regression import Regression
from sapwood.model.tree import Note, Tree

# The keys of an entry's attributes that go into its model, with their types.
_FACTS: dict[str, Any] = {
    "class_factors": np.ndarray | None,
    "prior": np.ndarray,
    "notes": list,
    "draws": tuple,
    "fitted_on_float32": bool,
    "fingerprint": tuple,
    "earlier_fingerprints": list,
    "n_rows": int,
    "order": np.ndarray | None,
    "optimal_leaves": int,
    "calibration": tuple,
}
# What reading a description that is sound JSON, and otherwise anything, can raise.
_FAULTS = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    SyntaxError,
    TypeError,
    ValueError,
    decimal.DecimalException,
    ZstdError,
)


class Run(NamedTuple):
    """These trees differ only in their seeds. The entry has the first."""

    entry: Entry
    trees: list[Tree]
    random_states: list[Any]


@contextmanager
def open_model(path: Path) -> Iterator[tuple[Entry | None, list[Run]]]:
    """Yield a file's forest, if it has one, and its trees. Any fault in using them is told as damage to the file."""
    reader = None
    try:
        reader = Reader(path)
        yield _read(reader)
        return
    except DamagedError as error:
        fault = str(error)
    except _FAULTS as error:
        if reader is None and type(error) is ValueError:
            raise
        fault = f"its description is not valid ({type(error).__name__}: {error!s:.200})"
    raise ValueError(f"{path} is damaged: {fault}. Restore it from a copy, or save the model again.")


def _read(reader: Reader) -> tuple[Entry | None, list[Run]]:
    description, read = migrate(reader.description, reader.version), ValueReader(reader)
    schema = Schema(tuple(_read_column(each, read) for each in description["columns"]), bool(description["named"]))
    require(0 < len(set(schema.names)) == len(schema.names), "its columns are not valid")
    task, divides = _read_task(description, read), bool(description["divides_rows"])
    frame = Frame(
        np.array([len(column.levels) for column in schema.columns]), sum(task.sizes), not task.classes, divides
    )
    arrays = read_blocks(reader, description["blocks"], frame)
    require(0 < len(arrays) == sum(len(run["seeds"]) for run in description["trees"]), "its trees do not add up")
    runs, shared_draws, unused = list[Run](), dict[str, Draws](), iter(arrays)
    for run in description["trees"]:
        facts, criterion, n_values = _read_facts(run, read), CRITERIA[run["criterion"]], read(run["distinct_values"])
        is_sound = (n_values.shape, n_values.dtype) == (frame.n_levels.shape, np.int32)
        require(is_sound and (criterion in FOR_NUMBERS) == frame.is_regression, "a tree's description is not valid")
        factors, prior = facts.get("class_factors"), facts.get("prior")
        for by_slot in factors, prior:
            require(by_slot is None or by_slot.shape == task.of_slots.shape, "its class weights are not valid")
        notes = dict(_read_note(*each) for each in facts.get("notes", []))
        if "draws" in facts and (key := repr(run["attributes"]["draws"])) not in shared_draws:
            shared_draws[key] = _read_draws(*facts["draws"])
        draws, states = shared_draws[key] if "draws" in facts else None, read(run["seeds"])
        shared = schema, task, criterion, n_values, divides, factors
        trees = [Tree(next(unused), *shared, int(state) if draws else 0, draws, prior, notes) for state in states]
        runs.append(Run(_read_entry(run, facts, read, trees[:1], False), trees, states))
    if (stored := description["forest"]) is None:
        return None, runs
    forest = _read_entry(stored, _read_facts(stored, read), read, [tree for run in runs for tree in run.trees], True)
    require(not divides and forest.model.provenance.n_rows > 0, "its forest is not valid")
    return forest, runs


def _read_facts(stored: dict[str, Any], read: ValueReader) -> dict[str, Any]:
    facts = {key: read(value) for key, value in stored["attributes"].items() if key in _FACTS}
    for key, value in facts.items():
        require(isinstance(value, _FACTS[key]), f"{key} has the wrong type")
    return facts


def _read_entry(
    stored: dict[str, Any], facts: dict[str, Any], read: ValueReader, trees: list[Tree], is_forest: bool
) -> Entry:
    order = facts.get("order")
    is_sound = order is None or (order.dtype == np.uint32 and np.array_equal(np.sort(order), np.arange(len(order))))
    require(is_sound, "its order of rows is not valid")
    provenance = Provenance(
        facts.get("fitted_on_float32", False),
        _read_fingerprint(*facts["fingerprint"]) if "fingerprint" in facts else None,
        facts.get("n_rows", 0),
        order,
        facts.get("optimal_leaves"),
        tuple(_read_fingerprint(*each) for each in facts.get("earlier_fingerprints", [])),
    )
    calibration = Calibration(*facts["calibration"]) if "calibration" in facts else None
    return Entry(
        stored["class"],
        {name: read(value) for name, value in stored["parameters"].items()},
        {key: read(value) for key, value in stored["attributes"].items() if key not in _FACTS},
        FittedModel(Ensemble(trees), provenance, is_forest, calibration),
    )


def _read_note(path: list[int], is_by_hand: Any, log_ways: Any, effect: Any) -> tuple[tuple[int, ...], Note]:
    require(all(type(branch) is int and branch >= 0 for branch in path), "a note's path is not valid")
    require(float(effect) >= 1, "a note's design effect is not valid")
    return tuple(path), Note(bool(is_by_hand), None if log_ways is None else float(log_ways), float(effect))


def _read_fingerprint(bits: Any, limit: Any, chance: Any, histogram: Any) -> Fingerprint:
    has_shapes = (bits.dtype.name, bits.ndim, histogram.shape) == ("uint8", 1, (FINGERPRINT_BINS,))
    require(has_shapes and len(bits) > 0 and 0 <= limit < 2**64 and 0 <= chance <= 1, "its fingerprint is not valid")
    return Fingerprint(bits, limit, chance, histogram)


def _read_column(stored: list[Any], read: ValueReader) -> Column:
    name, kind, levels, holds, whole_days, rows, years = stored
    column = Column(
        name,
        Kind(kind),
        tuple(read(levels)),
        Holds[holds.upper()],
        bool(whole_days),
        tuple(map(int, rows)),
        (int(years[0]), int(years[1])) if years else None,
    )
    is_sound = not levels or (column.is_categorical and len(column.codes) == len(levels))
    is_sound &= len(rows) in (0, len(levels)) and min(column.level_rows, default=0) >= 0
    require(isinstance(name, str) and is_sound, f"column {name!r:.60} is not valid")
    return column


def _read_task(description: dict[str, Any], read: ValueReader) -> Task:
    classes = read(description["classes"])
    task = (Regression if classes is None else Classification)(
        int(description["outputs"]), classes, description["output_names"], description.get("rarer")
    )
    require(task.rarer is None or (type(task.rarer) is int and task.rarer in (0, 1)), "its classes are not valid")
    require(task.names is None or len(set(task.names)) == task.count, "its outputs' names are not valid")
    if task.classes is not None:
        is_sound = len(task.classes) == task.count and all(each.ndim == 1 and len(each) for each in task.classes)
        require(is_sound, "its classes are not valid")
    # Each output of a regression has a cell in every leaf.
    n_cells = sum(block["cell_slot"]["shape"][0] for block in description["blocks"] if "cell_slot" in block)
    require(0 < task.count <= max(n_cells, 1), "its number of outputs is not valid")
    return task


def _read_draws(n_rows: int, stored: Any, digest: int) -> Draws:
    if stored is None:
        return Draws(int(n_rows), None, digest)
    design = Design(*stored)
    weights, units = design.weights, design.units
    is_sound = weights is None or (weights.shape == (n_rows,) and weights.min() >= 0 < weights.max())
    if units is not None:
        n_weighted = n_rows if weights is None else np.count_nonzero(weights)
        is_sound &= (units.shape, units.dtype.name) == ((n_weighted,), "int64")
        is_sound &= 0 <= units.min() <= units.max() < n_rows
    require(is_sound and design.n_rows == n_rows and min(n_rows, int(design.draws)) > 0, "its bootstrap is not valid")
    return Draws(n_rows, Bootstrap(design), digest)
