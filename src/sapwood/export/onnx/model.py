"""A model as an ONNX graph."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.schema import Holds
from sapwood.export.file_habits import word_all_steps
from sapwood.export.portable import Portable, input_type
from sapwood.export.values import KeyType, Value, plain, unused_prefix
from sapwood.model.decision import Decision
from sapwood.model.estimator import Estimator

if TYPE_CHECKING:
    from sapwood.export.onnx.graph import Graph

_DTYPES = {KeyType.FLOAT: np.float64, KeyType.INTEGER: np.int64, KeyType.TEXT: object}
_ROWS = "rows"


def export_onnx(model: Estimator, *, dtype: Any = None) -> Any:
    """The model as an `onnx.ModelProto`. Its outputs are `prediction` and, for classes, `probabilities`.

    A model fitted on an array of numbers has one input, `X`, of rows × columns. One fitted on a table has an input of
    one dimension for each column: strings for text, and float64 for the rest, with NaN where a value is missing.

    Parameters
    ----------
    model : fitted tree or forest
    dtype : {"float32", "float64"}, default=None
        The type of `X`; by default that of the array that the model was fitted on. Comparisons are in float64.

    Examples
    --------
    >>> from sapwood import DecisionTreeClassifier, export_onnx
    >>> graph = export_onnx(DecisionTreeClassifier().fit({"wind": [3, 30]}, ["walk", "bus"])).graph
    >>> [each.name for each in (*graph.input, *graph.output)]
    ['wind', 'prediction', 'probabilities']
    """
    from sapwood.export.onnx.graph import Graph, declare
    from sapwood.export.onnx.traversal import add_divided, add_trees

    portable = Portable(model, "export_onnx", binary=True)
    schema, graph = portable.schema, Graph(unused_prefix("_", portable.schema.names))
    dtypes: list[Any] = [
        object if column.holds in (Holds.TEXT, Holds.MIXED) else np.float64 for column in schema.columns
    ]
    for value in portable.values:
        dtypes[value.index] = _DTYPES[value.key_type("ONNX")] if value.column.levels else np.float64
    if not schema.named and set(dtypes) == {np.float64}:
        inputs = [declare("X", input_type(portable, dtype), [_ROWS, len(dtypes)])]
        values = _values(graph, portable, graph.cast("X", np.float64), dtypes)
    elif dtype is not None:
        raise ValueError("dtype is for a model fitted on an array of numbers. This one has an input for each column.")
    else:
        if "" in schema.names:
            raise ValueError(f"ONNX cannot have an input with no name. Name column {schema.names.index('')}.")
        inputs = [declare(name, own, [_ROWS]) for name, own in zip(_encodable(schema.names), dtypes, strict=True)]
        values = _values(graph, portable, None, dtypes)
    add = add_divided if portable.divides_rows and portable.values else add_trees
    means = graph("Div", add(graph, portable, values), float(len(portable.trees)))
    outputs = []
    for name, tensor, own, shape in _outputs(graph, portable, means):
        while name in schema.names:
            name += "_"
        outputs.append(declare(graph.several("Identity", [name], tensor)[0], own, [_ROWS, *shape]))
    return graph.model(portable.name, inputs, outputs, word_all_steps(portable.habits))


def serialize_onnx(model: Estimator) -> bytes:
    return export_onnx(model).SerializeToString()


def _encodable(items: list[Any]) -> list[Any]:
    for item in items:
        if isinstance(item, str) and item.encode(errors="ignore").decode() != item:
            raise ValueError(f"ONNX cannot hold the text {item!r}, which is not Unicode. Replace it, and fit again.")
    return items


def _values(graph: Graph, model: Portable, matrix: str | None, dtypes: list[Any]) -> str:
    """Rows × the values that nodes test, from the one input or else from those of the columns."""

    def read(value: Value) -> str:
        cells = graph("Gather", matrix, value.index, axis=1) if matrix else value.column.name
        if not value.column.levels:
            return cells
        codes = graph.position(cells, np.array(_encodable(value.keys), dtypes[value.index]))
        return graph("Where", graph("Less", codes, 0), np.nan, graph.cast(codes, np.float64))

    if not model.values:  # no test, but the answer has a row for each row
        n_rows = graph("Shape", matrix or model.schema.names[0], end=1)
        return graph("Expand", 0.0, graph("Concat", n_rows, [1], axis=0))
    if matrix and not any(value.column.levels for value in model.values):
        return graph("Gather", matrix, [value.index for value in model.values], axis=1)
    return graph("Concat", *(graph("Unsqueeze", read(value), [1]) for value in model.values), axis=1)


def _class_table(model: Portable) -> NDArray[Any]:
    """The class of each slot."""
    labels = _encodable([plain(label) for output in model.labels for label in output])
    if all(isinstance(label, str) for label in labels):
        return np.array(labels, object)
    table = np.array(labels)
    if table.dtype.kind not in "biuf" or table.tolist() != labels:
        raise ValueError("ONNX has no one type for the classes of this model. Convert them all to text, and fit again.")
    return table


def _merits(graph: Graph, decision: Decision, shares: str) -> str:
    """Return rows × classes, of which each row's largest is its answer."""
    if not decision.has_rule:
        return shares
    own = [graph("Gather", shares, [code], axis=1) for code in range(decision.n_classes)]
    merits = list(own)
    for true, predicted, extra in decision.extras:
        merits[predicted] = graph("Sub", merits[predicted], graph("Mul", own[true], extra))
    if decision.threshold is not None and (code := decision.positive) is not None:
        merits[code] = graph("Where", graph("GreaterOrEqual", own[code], decision.threshold), np.inf, -np.inf)
    return graph("Concat", *merits, axis=1)


def _outputs(graph: Graph, model: Portable, means: str) -> list[tuple[str, str, Any, list[int]]]:
    """The name, the tensor, the type and the further dimensions of each output."""
    task, probabilities = model.task, []
    predictions, dtype = means, np.dtype(np.float64)
    if model.labels:
        table, slots = _class_table(model), []
        for number, (start, size) in enumerate(zip(task.starts.tolist(), task.sizes, strict=True)):
            shares = graph("Slice", means, [start], [start + size], [1])
            name = "probabilities" if task.count == 1 else f"probabilities_{number}"
            probabilities.append((name, shares, dtype, [size]))
            slots.append(graph("Add", graph("ArgMax", _merits(graph, model.decision, shares), axis=1), start))
        predictions, dtype = graph("Gather", table, graph("Concat", *slots, axis=1)), table.dtype
    if task.count == 1:
        return [("prediction", graph("Squeeze", predictions, [1]), dtype, []), *probabilities]
    return [("prediction", predictions, dtype, [task.count]), *probabilities]
