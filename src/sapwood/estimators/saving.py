"""What a model file says of an estimator. `docs/reference/model-file.md` describes the format."""

import decimal
import os
from pathlib import Path
from typing import Any

import numpy as np
import zstandard
from sklearn.base import is_classifier

import sapwood
from sapwood.data.schema import Column, Holds, Kind, Schema
from sapwood.data.table import Table
from sapwood.engine import CRITERIA, FOR_NUMBERS
from sapwood.learn.dataset import describe_model
from sapwood.learn.fingerprint import Fingerprint
from sapwood.learn.forest.draws import Draws
from sapwood.learn.forest.quantiles import Calibration
from sapwood.learn.sampling import Bootstrap, Design
from sapwood.model.ensemble import Ensemble
from sapwood.model.file.blocks import read_blocks, write_blocks
from sapwood.model.file.checks import Frame
from sapwood.model.file.container import DamagedError, Reader, Writer, require
from sapwood.model.file.migration import migrate
from sapwood.model.file.values import Unsaved, ValueReader, ValueWriter
from sapwood.model.outputs import Outputs
from sapwood.model.tree import Tree, needed_schema

# The fitted attributes that the trees and columns do not imply, with their types.
_ATTRIBUTES: dict[str, Any] = {
    "source_": object,
    "max_features_": int,
    "pruning_table_": Table,
    "oob_score_": float,
    "oob_prediction_": np.ndarray,
    "oob_decision_function_": np.ndarray,
    "oob_curve_": np.ndarray,
    "best_params_": dict,
    "tuning_table_": Table,
    "_class_factors": np.ndarray | None,
    "lower_bound_": float,
    "_optimal_leaves": int,
    "_fitted_on_float32": bool,
    "_n_rows": int,
    "_order": np.ndarray | None,
    "_draws": tuple,
    "_fingerprint": tuple,
    "_calibration": tuple,
}
_CRITERION_NAMES = {code: name for name, code in CRITERIA.items()}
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
    zstandard.ZstdError,
)


def _estimator_class(name: str) -> Any:
    return getattr(sapwood, name) if name in sapwood.__all__ and name.endswith(("Classifier", "Regressor")) else None


def _describe(estimator: Any, store: ValueWriter, is_member: bool = False) -> dict[str, Any]:
    name, state = type(estimator).__name__, vars(estimator)
    if _estimator_class(name) is not type(estimator):
        raise TypeError(f"{name} is not one of Sapwood's own classes, and a model file holds no code. Use pickle.")
    parameters = {}
    for parameter in estimator._get_param_names():
        try:
            parameters[parameter] = store(state[parameter])
        except TypeError:
            parameters[parameter] = store(Unsaved(parameter, repr(state[parameter])))
    attributes = {name: state[name] for name in _ATTRIBUTES if name in state}
    if "_fingerprint" in attributes:
        attributes["_fingerprint"] = attributes["_fingerprint"].made()
    if (draws := attributes.pop("_draws", None)) and is_member:  # a tree alone has no use for its rows' weights
        attributes["_draws"] = draws._replace(bootstrap=draws.bootstrap and draws.bootstrap.design)
    stored = {name.strip("_"): _store_data(store, name, value) for name, value in attributes.items()}
    return {"class": name, "parameters": parameters, "attributes": stored}


def _store_data(store: ValueWriter, name: str, value: Any) -> Any:
    try:
        return store(value)
    except TypeError as error:
        raise TypeError(
            f"{name} cannot be saved: {error}, and a model file holds only text, numbers, booleans and dates. "
            "Convert it to one of those."
        ) from None


def _describe_trees(estimators: list[Any], store: ValueWriter, are_members: bool) -> list[dict[str, Any]]:
    """Neighbours that differ only in their seeds share a description."""
    runs = list[tuple[dict[str, Any], list[Any]]]()
    for estimator in estimators:
        described, (tree,) = _describe(estimator, store, are_members), estimator._model().trees
        described |= {"criterion": _CRITERION_NAMES[tree.criterion], "distinct_values": store(tree.n_values)}
        seed = described["parameters"].pop("random_state")
        if not runs or runs[-1][0] != described:
            runs.append((described, []))
        runs[-1][1].append(seed)
    return [described | {"seeds": seeds} for described, seeds in runs]


def save(estimator: Any, path: str | os.PathLike[str]) -> None:
    model, writer = estimator._model(), Writer()
    estimator._validate_params()
    store, is_forest = ValueWriter(writer), "estimators_" in vars(estimator)
    description = {
        "written_by": f"sapwood {sapwood.__version__}",
        "named": model.schema.named,
        "columns": [
            [
                each.name,
                each.kind,
                store(list(each.levels)),
                each.holds.name.lower(),
                each.whole_days,
                each.level_rows,
                each.years,
            ]
            for each in needed_schema(model.trees, model.schema).columns
        ],
        "outputs": model.outputs.count,
        "output_names": model.outputs.names,
        "classes": _store_data(store, "classes_", model.outputs.classes),
        "divides_rows": model.trees[0].divides_rows,
        "forest": _describe(estimator, store) if is_forest else None,
        "trees": _describe_trees(estimator.estimators_ if is_forest else [estimator], store, is_forest),
        "blocks": write_blocks(writer, [tree.arrays for tree in model.trees], estimator.n_jobs),
    }
    writer.write(Path(path).expanduser(), description)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `save` wrote, in this release or an earlier one. No code in the file can run.

    Raises
    ------
    ValueError
        If the file is not a model, is cut off or altered, or has a newer format.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sapwood import DecisionTreeClassifier, load
    >>> with TemporaryDirectory() as folder:
    ...     DecisionTreeClassifier().fit([[1], [9]], ["low", "high"]).save(f"{folder}/tree.sapwood")
    ...     load(f"{folder}/tree.sapwood").predict([[8]]).tolist()
    ['high']
    """
    path, reader = Path(path).expanduser(), None
    try:
        reader = Reader(path)
        return _rebuild(reader)
    except DamagedError as error:
        fault = str(error)
    except _FAULTS as error:
        if reader is None and type(error) is ValueError:
            raise
        fault = f"its description is not valid ({type(error).__name__}: {error!s:.200})"
    raise ValueError(f"{path} is damaged: {fault}. Restore it from a copy, or save the model again.")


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


def _read_outputs(description: dict[str, Any], read: ValueReader) -> Outputs:
    outputs = Outputs(int(description["outputs"]), read(description["classes"]), description["output_names"])
    require(outputs.names is None or len(set(outputs.names)) == outputs.count, "its outputs' names are not valid")
    if outputs.classes is not None:
        is_sound = len(outputs.classes) == outputs.count and all(
            each.ndim == 1 and len(each) for each in outputs.classes
        )
        require(is_sound, "its classes are not valid")
    # Each output of a regression has a cell in every leaf.
    n_cells = sum(block["cell_slot"]["shape"][0] for block in description["blocks"] if "cell_slot" in block)
    require(0 < outputs.count <= max(n_cells, 1), "its number of outputs is not valid")
    return outputs


def _revive(stored: dict[str, Any], read: ValueReader, implied: dict[str, Any], outputs: Outputs) -> Any:
    kind = _estimator_class(stored["class"])
    require(kind, f"it names an unknown estimator, {stored['class']!r:.60}")
    estimator = kind(**{name: read(value) for name, value in stored["parameters"].items()})
    estimator._validate_params()
    require(is_classifier(estimator) == (outputs.classes is not None), "its estimator does not suit its outputs")
    state, attributes = vars(estimator), stored["attributes"]
    state |= implied | {
        name: read(attributes[name.strip("_")]) for name in _ATTRIBUTES if name.strip("_") in attributes
    }
    for name in state.keys() & _ATTRIBUTES:
        require(isinstance(state[name], _ATTRIBUTES[name]), f"{name} has the wrong type")
    factors = state["_class_factors"]
    require(factors is None or factors.shape == outputs.of_slots.shape, "its class weights are not valid")
    if "_fingerprint" in state:
        state["_fingerprint"] = found = Fingerprint(*state["_fingerprint"])
        require(found.is_sound(), "its fingerprint is not valid")
    if "_calibration" in state:
        state["_calibration"] = Calibration(*state["_calibration"])
    return estimator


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


def _rebuild(reader: Reader) -> Any:
    description, read = migrate(reader.description, reader.version), ValueReader(reader)
    schema = Schema(tuple(_read_column(each, read) for each in description["columns"]), bool(description["named"]))
    require(0 < len(set(schema.names)) == len(schema.names), "its columns are not valid")
    outputs, divides = _read_outputs(description, read), bool(description["divides_rows"])
    n_levels, implied = np.array([len(column.levels) for column in schema.columns]), describe_model(schema, outputs)
    frame = Frame(n_levels, sum(outputs.sizes), outputs.classes is None, divides)
    arrays, estimators = read_blocks(reader, description["blocks"], frame), list[Any]()
    shared_draws = dict[str, Draws]()
    require(0 < len(arrays) == sum(len(run["seeds"]) for run in description["trees"]), "its trees do not add up")
    for run in description["trees"]:
        first, criterion = _revive(run, read, implied, outputs), CRITERIA[run["criterion"]]
        if "_draws" in vars(first):
            if (key := repr(run["attributes"]["draws"])) not in shared_draws:
                shared_draws[key] = _read_draws(*first._draws)
            first._draws = shared_draws[key]
        n_values = read(run["distinct_values"])
        is_sound = (criterion in FOR_NUMBERS) == frame.is_regression and divides == (run["class"] == "C45Classifier")
        is_sound &= hasattr(first, "get_n_leaves") and (n_values.shape, n_values.dtype) == (n_levels.shape, np.int32)
        require(is_sound, "a tree's description is not valid")
        for seed in read(run["seeds"]):
            tree = Tree(arrays[len(estimators)], schema, outputs, criterion, n_values, divides, first._class_factors)
            estimators.append(first._with_tree(tree, random_state=seed))
    if description["forest"] is None:
        (estimator,) = estimators
        return estimator
    forest = _revive(description["forest"], read, implied, outputs)
    require(not divides and vars(forest).keys() >= {"_n_rows"}, "its forest is not valid")
    order = forest._order
    is_sound = order is None or (order.dtype == np.uint32 and np.array_equal(np.sort(order), np.arange(len(order))))
    require(is_sound, "its order of rows is not valid")
    forest.estimators_, forest.estimator_ = estimators, forest.estimator
    forest._ensemble = Ensemble([tree for each in estimators for tree in each._model().trees])
    return forest
