"""A model as a Python module that needs only the standard library."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from sapwood.export.chains import MAX_NAMED_LEVELS, Chains
from sapwood.export.file_habits import Habit, word_steps
from sapwood.export.portable import Portable, PortableTree, Route
from sapwood.export.python import parts
from sapwood.export.values import Value
from sapwood.model.estimator import Estimator

_MAX_READABLE_NODES = 2000


def export_python(model: Estimator) -> str:
    """The source of a module with `predict(row)` and, for classes, `predict_proba(row)` and `CLASSES`.

    A row is a dict by column name, or a sequence. A small tree becomes `if` statements, and anything else a table.

    Examples
    --------
    >>> from sapwood import DecisionTreeClassifier, export_python
    >>> tree = DecisionTreeClassifier().fit({"wind": [3, 4, 30]}, ["walk", "walk", "bus"])
    >>> exec(export_python(tree), module := {})
    >>> module["predict"]({"wind": 25}), module["predict_proba"]({"wind": None})
    ('bus', [0.0, 1.0])
    """
    portable = Portable(model, "export_python")
    is_readable = portable.is_one_leaf_a_row and portable.n_nodes <= _MAX_READABLE_NODES
    imports = "" if is_readable else "import json\nfrom bisect import bisect_left\n"
    head = parts.HEAD.format(name=portable.name, imports=imports, columns=list(map(str, portable.schema.names)))
    functions = [parts.PREDICT.format(pick="[0]" if portable.labels else "")]
    if portable.labels:
        head += f"CLASSES = {_unwrap(portable.labels)!r}\n"
        functions.append(parts.PREDICT_PROBA)
    if portable.habits:
        head = _with_habits(head, portable.habits, portable.values)
    for value in portable.values:
        if value.column.levels:
            head += f"_CODES_{value.index} = { {key: code for code, key in enumerate(value.keys)}!r}\n"
    functions += [_statements(portable)] if is_readable else [_look_up(portable), parts.WALK]
    functions += [parts.READ.format(cell=parts.FILE_CELL if portable.habits else parts.CELL)]
    functions += [parts.CLEAN] if portable.habits else []
    functions += [*dict.fromkeys(parts.CONVERTERS[value.column.holds][1] for value in portable.values)]
    if not is_readable:  # as JSON, which loads far faster than Python compiles
        tables = "".join(f"    '{_table(portable, tree)}',\n" for tree in portable.trees)
        functions.append(f"\n_TREES = list(map(json.loads, [\n{tables}]))\n")
    return "\n".join([head, *functions])


def _with_habits(head: str, habits: list[Habit], values: list[Value]) -> str:
    """Add what the model's file needs: the spellings of its categories, and its missing words and codes."""
    steps = word_steps({each.column.name: each.asks for each in habits})
    head = head.replace("import datetime\n", "import datetime\nimport re\nimport unicodedata\n")
    head += "".join(f"# {line}\n" for line in steps.splitlines()) + "_HABITS = {\n"
    for habit, value in zip(habits, values, strict=True):
        spellings = [habit.by_spelling(False), habit.by_spelling(True)] if habit.is_text else None
        facts = spellings, ["", *habit.words] if habit.is_text else habit.usual_words, habit.codes
        head += f"    {value.index}: {facts!r},\n"
    return head + "}\n"


def _unwrap(by_output: list[Any]) -> Any:
    return by_output[0] if len(by_output) == 1 else by_output


def _reading(value: Value, by_level: bool = False) -> str:
    """The value that a node tests: a number or a code, NaN if missing; or with `by_level`, the level itself."""
    cell = f"_read(row, {value.index}, {parts.CONVERTERS[value.column.holds][0]})"
    if not value.column.levels:
        return f"float({cell})"
    return cell if by_level else f"_CODES_{value.index}.get({cell}, nan)"


def _look_up(model: Portable) -> str:
    values = "".join(f"        {_reading(value)},\n" for value in model.values)
    pick = "[0]" if model.task.count == 1 else ""
    ending = parts.CHOOSE.format(classes="[CLASSES]" if pick else "CLASSES", pick=pick)
    if (decision := model.decision).has_rule:
        ending = "    merits = list(means)\n"
        ending += "".join(parts.EXTRA.format(*each) for each in decision.extras)
        ending += "" if decision.threshold is None else parts.FLAG.format(decision.positive, decision.threshold)
        ending += "    return CLASSES[merits.index(max(merits))], means\n"
    ending = ending if model.labels else f"    return means{pick}\n"
    return f"\ndef _decide(row):\n    means = _means([\n{values}    ])\n{ending}"


def _table(model: Portable, tree: PortableTree) -> str:
    nodes = tree.answer_of.tolist()
    for node, test in tree.tests().items():
        missing = tree.statistics.branch_shares[test.children].tolist() if model.divides_rows else test.missing
        branches = test.limits if test.branches is None else test.branches
        nodes[node] = [test.value, test.children.start, missing, branches, len(test.children) - 1]
    return json.dumps([nodes, tree.answers.tolist()], separators=(",", ":"))


def _statements(model: Portable) -> str:
    (tree,) = model.trees
    chains = Chains(tree)
    names = list(map(_variable, model.values))
    by_level = [0 < len(value.column.levels) <= MAX_NAMED_LEVELS for value in model.values]
    settled = chains.settle(np.arange(len(tree.answers)))

    def write(node: int, indent: str) -> Iterator[str]:
        links, answer = chains.follow(node, settled)
        for reading, route, child in links:
            if isinstance(reading, int):
                name, keys = names[reading], model.values[reading].keys if by_level[reading] else []
            else:
                name, keys = "total", []
                yield f"{indent}total = {' + '.join(f'{weight!r} * {names[index]}' for index, weight in reading)}"
            yield f"{indent}if {_condition(name, route, keys)}:"
            yield from write(child, indent + "    ")
        yield f"{indent}return {_answer(model, tree.answers[answer : answer + 1])}"

    readings = [f"    {names[i]} = {_reading(value, by_level[i])}" for i, value in enumerate(model.values)]
    return "\n".join(["\ndef _decide(row):", *readings, *write(0, "    "), ""])


def _variable(value: Value) -> str:
    """The column's number keeps it apart from similar names, keywords and the module's own."""
    words = "_".join(re.findall("[a-z][a-z0-9]*", value.column.name.lower()))
    return f"{words[:30] or 'column'}_{value.index}"


def _condition(name: str, route: Route, keys: list[Any]) -> str:
    if keys:
        return f"{name} {'not in' if route.missing else 'in'} {_set(route.listed(keys))}"
    if route.codes is None:
        known = f"{name} > {route.low!r}" if route.high is None else f"{name} <= {route.high!r}"
        known = known if None in (route.low, route.high) else f"{route.low!r} < {known}"
    elif route.negated:
        known = f"not isnan({name}) and {name} not in {_set(route.codes)}"
    else:
        known = f"{name} in {_set(route.codes)}"
    return f"{known} or isnan({name})" if route.missing else known


def _set(items: list[Any]) -> str:
    return f"{{{', '.join(map(repr, items))}}}" if items else "()"


def _answer(model: Portable, row: Any) -> str:
    if not model.labels:
        return repr(_unwrap(row[0].tolist()))
    shares = [part[0].tolist() for part in model.task.split(row)]
    labels = [classes[model.decision.choose(np.array(own))] for classes, own in zip(model.labels, shares, strict=True)]
    return f"{_unwrap(labels)!r}, {_unwrap(shares)!r}"
