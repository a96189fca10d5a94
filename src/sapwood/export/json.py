"""A model as a JSON document."""

import json
import math
from typing import Any

from sapwood.export.file_habits import word_all_steps
from sapwood.export.portable import Portable, PortableTree, Reading
from sapwood.export.values import Value, plain
from sapwood.model.estimator import Estimator

VERSION, VERSION_WITH_DECISION = 1, 2
_CLASS_TYPES = {"M": "dates", "m": "durations", "b": "booleans"} | dict.fromkeys("iuf", "numbers")


def export_json(model: Estimator) -> str:
    """The whole model as strict JSON, in the form that the page on deployment describes.

    Examples
    --------
    >>> import json
    >>> from sapwood import DecisionTreeRegressor, export_json
    >>> tree = DecisionTreeRegressor().fit({"wind": [3, 30]}, [1, 5])
    >>> json.loads(export_json(tree))["trees"][0][0]
    {'rows': 2, 'weight': 2.0, 'column': 0, 'children': [1, 2], 'missing': 1, 'limits': [16.5]}
    """
    portable = Portable(model, "export_json")
    columns = [
        {"name": column.name, "kind": column.kind.value, "holds": column.holds.name.lower()}
        | ({"levels": [_level(key) for key in Value(index, column).keys]} if column.is_categorical else {})
        for index, column in enumerate(portable.schema.columns)
    ]
    outputs = [
        {"holds": _CLASS_TYPES.get(classes.dtype.kind, "text" if isinstance(labels[0], str) else "numbers")}
        | {"classes": list(map(plain, labels))}
        for classes, labels in zip(portable.task.classes or [], portable.labels, strict=True)
    ]
    head = {
        "format": "sapwood",
        "version": VERSION,
        "estimator": portable.name,
        "named": portable.schema.named,
        "columns": columns,
        "outputs": outputs or [{"holds": "numbers"}] * portable.task.count,
        "divides_rows": portable.divides_rows,
    }
    if (decision := portable.decision).has_rule:  # a reader of the plain form must not overlook it
        rule = {"positive": decision.positive, "threshold": decision.threshold, "extras": decision.extras}
        head |= {"version": VERSION_WITH_DECISION, "decision": rule}
    head |= {"preparation": steps} if (steps := word_all_steps(portable.habits)) else {}
    trees = ",\n".join(_dump(_nodes(portable, tree)) for tree in portable.trees)  # one tree's objects at a time
    return f'{_dump(head)[:-1]},"trees":[\n{trees}\n]}}\n'


def _dump(item: Any) -> str:
    return json.dumps(item, allow_nan=False, separators=(",", ":"))


def _limit(number: float) -> float | str:
    return {math.inf: "Infinity", -math.inf: "-Infinity"}.get(number, number)


def _level(key: Any) -> Any:
    return {"number": _limit(key)} if key in (math.inf, -math.inf) else key


def _tested(model: Portable, reading: Reading) -> dict[str, Any]:
    if isinstance(reading, int):
        return {"column": model.values[reading].index}
    return {"terms": [[model.values[index].index, weight] for index, weight in reading]}


def _nodes(model: Portable, tree: PortableTree) -> list[dict[str, Any]]:
    """In preorder, so that a node's place is its number in `tree_`."""
    tests, answers, numbers = tree.tests(), tree.answers.tolist(), tree.tree.preorder.tolist()
    statistics = tree.statistics
    nodes: list[Any] = [None] * len(numbers)
    fields = numbers, statistics.rows.tolist(), statistics.weights.tolist(), tree.answer_of.tolist()
    for stored, (number, rows, weight, answer) in enumerate(zip(*fields, strict=True)):
        node = nodes[number] = {"rows": rows, "weight": weight}
        if (test := tests.get(stored)) is None:
            node["answer"] = answers[answer]
            continue
        node |= _tested(model, test.value)
        node["children"] = numbers[test.children.start : test.children.stop]
        if model.divides_rows:
            node["shares"] = tree.statistics.branch_shares[test.children].tolist()
        else:
            node["missing"] = test.missing
        if test.branches is None:
            node["limits"] = list(map(_limit, test.limits))
        else:
            node["codes"] = [route.codes for route in test.routes()[:-1]]
    return nodes
