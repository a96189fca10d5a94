"""Check the arguments of `split`, and turn them into a named test."""

import math
from collections.abc import Iterable, Mapping
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np

from sapwood.data.encode import encode
from sapwood.data.matrix import values_at
from sapwood.data.scalars import is_missing
from sapwood.data.schema import Column, Holds, Kind, Schema
from sapwood.explain.text.replies import read_reply
from sapwood.explain.text.wording import word_encoded
from sapwood.learn.dataset import Dataset
from sapwood.learn.editing.editor import Editor
from sapwood.learn.editing.named_tests import NamedTest, count_branches, with_branch_for_missing, with_missing
from sapwood.model.statistics import Statistics
from sapwood.model.tasks.base import Numbers
from sapwood.model.tree import Tree


def _is_list(given: Any) -> bool:
    return (
        isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping) and getattr(given, "ndim", 1) > 0
    )


def _read_value(column: Column, given: Any, parameter: str) -> float:
    """Return a value as the column encodes it."""
    value, given = None, given[()] if isinstance(given, np.ndarray) else given
    if column.holds.numeric and not column.levels and isinstance(given, Real):
        value = float(given)
    elif not (_is_list(given) or is_missing(given)):
        try:
            value = float(encode([[given]], Schema((column,), named=False))[0, 0])
        except TypeError, ValueError:
            value = read_reply(column, given) if isinstance(given, str) else None
    if value is None or math.isnan(value) or (parameter == "groups" and not column.levels and value not in (0, 1)):
        known = (
            f" Its categories include {list(column.levels[:10])}." if column.levels else f" It holds {column.holds}."
        )
        known += " Write one as 2024-05-31." * (column.holds in (Holds.DATES, Holds.ZONED_DATES))
        raise ValueError(f"{parameter} has {given!r}, which is not a value of the column {column.name!r}.{known}")
    return value


def _past_float32(limit: float, known: Numbers) -> float:
    """Return a limit that keeps on its left a value that was typed the same, but rose a little as a float32."""
    with np.errstate(over="ignore"):
        risen = float(narrow := np.float32(limit))
        if limit < risen < math.inf and (known == risen).any() and (known.astype(np.float32) == known).all():
            return float(f"{risen + abs(float(np.spacing(narrow))) / 3:.9g}") if str(narrow) == str(limit) else limit
    return limit


def _by_thresholds(column: Column, values: Numbers, threshold: Any, where: str) -> NamedTest:
    if column.kind is Kind.NOMINAL:
        raise ValueError(f"The categories of {column.name!r} have no order, so it has no threshold. Pass groups.")
    given = list(threshold) if _is_list(threshold) else [threshold]
    known = values[values == values]
    limits = sorted(_past_float32(_read_value(column, each, "threshold"), known) for each in given)
    if not (counts := np.bincount(np.searchsorted(limits, known), minlength=len(limits) + 1)).all():
        if not len(known):
            raise ValueError(f"Every row of {where} lacks a value of {column.name!r}. Choose another column.")
        span = " to ".join(word_encoded(column, end, 0) for end in (known.min(), known.max()))
        fault = (
            "sends every row one way"
            if np.count_nonzero(counts) == 1
            else f"leaves branch {counts.argmin()} with no rows"
        )
        raise ValueError(f"threshold={threshold!r} {fault}. In {where}, {column.name!r} runs from {span}.")
    if not column.levels:
        return {"limits": limits}
    ends = [0, *(int(limit) + 1 for limit in limits), len(column.levels)]
    return {"groups": [list(column.levels[start:stop]) for start, stop in pairwise(ends)]}


def _by_groups(column: Column, values: Numbers, groups: Any, missing: Any, where: str) -> NamedTest:
    listed = list(groups) if _is_list(groups) else [groups]
    listed = [list(each) if _is_list(each) else [each] for each in listed] if any(map(_is_list, listed)) else [listed]
    are_blank = [is_missing(each) for group in listed for each in group]
    if missing is not None and any(are_blank):
        raise ValueError("groups and missing both say where blanks go. Leave out one of the two.")
    if not (column.levels or column.kind is Kind.BOOLEAN):
        if are_blank == [True]:
            return _by_thresholds(column, values, [], where)
        raise ValueError(
            f"The column {column.name!r} holds {column.holds}, not categories. Pass a threshold, or list the column in "
            "categorical_features and fit again."
        )
    blank = 2 if column.kind is Kind.BOOLEAN else len(column.levels)  # the code that stands for it here
    counts, branches = np.bincount(np.fmin(values, blank).astype(np.int64), minlength=blank + 1), dict[int, int]()
    for branch, group in enumerate(listed):
        codes = [blank if is_missing(each) else int(_read_value(column, each, "groups")) for each in group]
        for code, each in zip(codes, group, strict=True):
            if branches.setdefault(code, branch) != branch:
                raise ValueError(f"groups has {each!r} in two groups. Keep it in one.")
        if not counts[codes].any():
            raise ValueError(f"No row of {where} has {column.name!r} in the group {group!r}. Join it to another.")
    rest = [code for code in range(blank) if code not in branches]
    if counts[rest].any():
        branches |= dict.fromkeys(rest, len(listed))
    n_branches = max(branches.values()) + 1
    if isinstance(missing, Integral) and 0 <= int(missing) < n_branches:
        branches[blank] = int(missing)
    test: NamedTest = {"missing": branches[blank], "saw_missing": True} if blank in branches else {}
    if column.levels:
        members: list[list[Any]] = [[] for _ in range(n_branches)]
        for code in sorted(branches.keys() - {blank}):
            members[branches[code]].append(column.levels[code])
        return test | {"groups": members}
    # A boolean column is cut at a threshold, so false comes first and blanks alone come last.
    order = list(dict.fromkeys(branches[code] for code in (0, 1, blank) if code in branches))
    limits = [0.5] * (branches.get(0, branches.get(1)) != branches.get(1, branches.get(0)))
    test |= {"missing": order.index(branches[blank])} if test else {}
    return test | {"limits": limits + [math.inf] * (n_branches - 1 - len(limits))}


def _likest_branch(editor: Editor, tree: Tree, rows: Dataset, test: NamedTest) -> int:
    """Return the branch whose squared error or Gini the blanks would raise least, or with no blanks the heaviest."""
    statistics = Statistics(editor.stump(tree, rows, with_branch_for_missing(test)))
    (*weights, blank), values = statistics.shares[1:], statistics.values[1:] / statistics.unit
    if not blank:
        return len(weights) - 1 - int(np.argmax(weights[::-1]))
    return int(np.argmin(np.square(values[:-1] - values[-1]).sum(axis=1) * weights / np.add(weights, blank)))


def read_test(
    editor: Editor, tree: Tree, node: int, column: Any, threshold: Any, groups: Any, missing: Any
) -> NamedTest:
    """Return the test that the arguments of `split` ask for."""
    rows, index, where = editor.rows_at(tree, node), tree.schema.position_of(column), f"node {tree.preorder[node]}"
    own, values = rows.schema.columns[index], values_at(rows.matrix, np.flatnonzero(rows.row_weights), index)
    if threshold is not None and groups is not None:
        raise ValueError("A test has thresholds or groups. Leave out one of the two.")
    if not len(values):
        raise ValueError(f"No row reaches {where}, so it cannot be split. Choose another node.")
    if threshold is None and groups is None:
        if (test := editor.best_test(rows, index)) is None:
            raise ValueError(
                f"The column {own.name!r} has no best test in {where}: the node is pure, the column is constant there "
                "or names its rows, or min_samples_leaf leaves no room. Pass a threshold or groups, or another column."
            )
    elif groups is None:
        test = _by_thresholds(own, values, threshold, where)
    else:
        test = _by_groups(own, values, groups, missing, where)
    test, has_blanks = {"column": own.name} | test, bool(np.isnan(values).any())
    n_branches = count_branches(test)
    if tree.divides_rows and (missing is not None or (groups is not None and "missing" in test) or n_branches == 1):
        raise ValueError(
            "C4.5 divides blanks among all branches. Leave out missing, and give two branches to the other values."
        )
    if isinstance(missing, str) and missing == "own":
        if not has_blanks:
            raise ValueError(f'No row of {where} lacks {own.name!r}, so missing="own" has no rows. Leave it out.')
        test = with_missing(test, missing)
    elif missing is not None:
        if not (isinstance(missing, Integral) and 0 <= int(missing) < n_branches):
            raise ValueError(f'missing must be "own", or a branch from 0 to {n_branches - 1}. Got {missing!r}.')
        test = with_missing(test, int(missing)) if groups is None else test  # groups may have changed places
    elif n_branches == 1 and has_blanks and "missing" not in test:
        test = with_branch_for_missing(test)
    elif n_branches > 1 and "missing" not in test:
        test |= {
            "missing": _likest_branch(editor, tree, rows, test),
            "saw_missing": has_blanks and not tree.divides_rows,
        }
    if count_branches(test) == 1:
        remedy = (
            "Give each branch a list, as in [['a'], ['b', 'c']]" if groups is not None else "Divide its values further"
        )
        raise ValueError(f"This test on {own.name!r} sends every row of {where} one way. {remedy}.")
    return test
