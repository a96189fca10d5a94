"""A named test is a node's test as plain data, with names and categories for numbers and codes.

It therefore means the same on another table with the same columns. Its keys are `column`; `limits` (each branch's upper
limit but the last's) or `groups` (each branch's categories); `missing` (the branch of blanks, and of categories in no
group); and `saw_missing`. A weighted sum also has `terms`.
"""

import math
from bisect import bisect_left
from typing import Any

from sapwood.data.schema import Holds, Kind, Schema
from sapwood.model.codec import Split, read_split
from sapwood.model.tree import Tree

type NamedTest = dict[str, Any]


def name_test(tree: Tree, node: int) -> NamedTest:
    """Return the test of an inner node."""
    split, names = read_split(tree.arrays, node, 0), tree.schema.names
    test: NamedTest = {"column": names[split.column], "missing": split.missing_branch, "saw_missing": split.saw_missing}
    if split.terms:
        test["terms"] = [[names[index], weight] for index, weight in split.terms]
    if not (levels := tree.schema.columns[split.column].levels):
        return test | {"limits": split.limits}
    groups: list[list[Any]] = [[] for _ in range(split.n_branches)]
    for code, level in enumerate(levels):
        groups[bisect_left(split.limits, code) if split.limits else split.branches.get(code, -1)].append(level)
    return test | {"groups": groups}


def count_branches(test: NamedTest) -> int:
    return len(test["groups"]) if "groups" in test else len(test["limits"]) + 1


def with_branch_for_missing(test: NamedTest) -> NamedTest:
    """Return a test with a last branch for blanks alone."""
    added = {"groups": [*test["groups"], []]} if "groups" in test else {"limits": [*test["limits"], math.inf]}
    return test | added | {"missing": count_branches(test), "saw_missing": True}


def with_missing(test: NamedTest, missing: int | str | None) -> NamedTest:
    """Return a test whose blanks take this branch if it has one, or with "own" a branch to themselves."""
    if missing is None or (not isinstance(missing, str) and missing >= count_branches(test)):
        return test
    key, old = "groups" if "groups" in test else "limits", test.get("missing")
    is_apart = old is not None and (not test[key][old] if key == "groups" else [0, *test[key]][old:] == [math.inf])
    if isinstance(missing, str):
        return test if is_apart and test["saw_missing"] else with_branch_for_missing(test)
    if is_apart and missing != old:  # their old branch would be empty
        left = [each for each in test[key] if each not in ([], math.inf)]
        test, missing = test | {key: left}, missing - (missing > test["missing"])
    return test | {"missing": missing, "saw_missing": True}


def index_of(name: str, schema: Schema) -> int:
    """Return the position of a column that an edit names."""
    if name not in schema.names:
        raise ValueError(f"edits test the column {name!r}, which X lacks. Add it, or start afresh with edits=None.")
    return schema.names.index(name)


def as_split(test: NamedTest, schema: Schema) -> Split:
    """Return a named test in the terms of a table."""
    column = schema.columns[index := index_of(test["column"], schema)]
    if ("groups" in test) != column.is_categorical and column.holds is not Holds.NOTHING:
        raise ValueError(
            f"edits take the column {column.name!r} for {'categories' if 'groups' in test else 'numbers'}. "
            "Give it that type, or start afresh with edits=None."
        )
    n_branches, missing, limits, branches = count_branches(test), int(test["missing"]), test.get("limits", []), {}
    if "groups" in test:
        named = {level: branch for branch, group in enumerate(test["groups"]) for level in group}
        branches = {code: named.get(level, missing) for code, level in enumerate(column.levels)}
        taken = list(branches.values())
        if column.kind is Kind.ORDINAL and taken == sorted(taken) and {*range(n_branches - 1)} <= {*taken}:
            ends = (bisect_left(taken, branch) for branch in range(1, n_branches))
            limits, branches = [end - 0.5 if end < len(taken) else math.inf for end in ends], {}
    terms = tuple((index_of(name, schema), weight) for name, weight in test.get("terms", ()))
    return Split(index, n_branches, missing, test["saw_missing"], list(limits), [0] * len(limits), branches, terms)
