"""Each column's best test, or each threshold of one column, as a table."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from sapwood.analysis.measures.binary_tests import midpoint_table, subset_table
from sapwood.analysis.measures.gains import Measured, as_counts, measure_node
from sapwood.data.matrix import SparseRows
from sapwood.data.schema import Kind
from sapwood.data.source import open_table
from sapwood.data.table import Table
from sapwood.data.targets import guess_task
from sapwood.estimators.base import check_parameters, read_unweighted
from sapwood.estimators.base_tree import BaseTree, recipe_of
from sapwood.estimators.parameters import CLASS_CRITERIA
from sapwood.estimators.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sapwood.explain.arguments import check_choice
from sapwood.explain.text.wording import word_condition
from sapwood.learn.dataset import Dataset
from sapwood.learn.trainer import Trainer
from sapwood.model.view import Node, TreeView

_CELLS_AT_ONCE = 2**24  # so that a sparse table is never dense as a whole


def split_table(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    column: str | int | None = None,
    criterion: str | None = None,
    branching: str = "auto",
    split_information: str = "entropy",
    max_branches: int = 8,
    categorical_features: Any = "from_dtype",
) -> Table:
    """The best test on each column, as a tree's root would find it; or every binary test of one column.

    Parameters
    ----------
    X, y, sample_weight
        As for `fit`. A 1-D `X` is taken as `column`, unless it is nominal.
    column : str or int, default=None
        The name or position of a column, to list each midpoint between its neighbouring values, or each way to divide
        up to 12 categories in two.
    criterion : {"entropy", "gini", "error", "gain_ratio", "squared_error"}, default=None
        By default entropy, or squared error if `y` holds fractions or more than 20 different numbers.
    branching : {"auto", "binary", "multiway"}, default="auto"
        "auto" gives a nominal column a branch for each category, and an ordered column one threshold.
    split_information, max_branches, categorical_features
        As in `DecisionTreeClassifier`.

    Returns
    -------
    Table
        `column` or `threshold`, and the `test` in words; each child's `counts` (by sorted class; in a
        regression, its weight) and `impurities`; their weighted mean `impurity`; `gain`; and for
        classes `split_information` and `gain_ratio`.

    Examples
    --------
    >>> from sapwood.datasets import load_planets
    >>> split_table(*load_planets(return_X_y=True))[["test", "counts", "gain"]]
    test                          counts                          gain
    size is Big | size is Small   [[160, 190], [266, 184]]   0.0128204
    orbit is Far | orbit is Near  [[285, 215], [141, 159]]  0.00679016
    >>> split_table([60, 70, 85, 90], ["no", "no", "yes", "no"], criterion="gini")[["threshold", "impurity"]]
    threshold  impurity
           65  0.333333
         77.5      0.25
         87.5  0.333333
    """
    check_choice("criterion", criterion, None, *CLASS_CRITERIA, "squared_error")
    check_choice("branching", branching, "auto", "binary", "multiway")
    check_choice("split_information", split_information, "entropy", "log_branches")
    if is_alone := _is_one_column(X):
        X, column = {str(getattr(X, "name", None) or "x"): X}, -1
    shared = {"max_depth": 1, "max_branches": max_branches, "categorical_features": categorical_features}
    stump: BaseTree
    if criterion == "squared_error" or (criterion is None and guess_task(y) == "regression"):
        stump = DecisionTreeRegressor(**shared)
    else:
        stump = DecisionTreeClassifier(criterion=criterion or "entropy", split_information=split_information, **shared)
    check_parameters(stump)
    training = read_unweighted(stump, X, y, sample_weight)
    if column is not None and not (is_alone and training.schema.columns[-1].kind is Kind.NOMINAL):
        alone = only_columns(training, [training.schema.position_of(column)])
        every = subset_table if alone.schema.is_nominal[0] else midpoint_table
        return _for_task(every(alone, recipe_of(stump).settings(alone).criterion, split_information), training)

    is_nominal = np.array([each.kind is Kind.NOMINAL for each in training.schema.columns])
    is_multiway = is_nominal if branching == "auto" else np.full(len(is_nominal), branching == "multiway")
    found, step = dict[int, Measured](), max(_CELLS_AT_ONCE // len(training.matrix), 1)
    for kind, columns in ("binary", np.flatnonzero(~is_multiway)), ("multiway", np.flatnonzero(is_multiway)):
        for block in (columns[start : start + step].tolist() for start in range(0, len(columns), step)):
            rows = only_columns(training, block)
            settings = recipe_of(stump.set_params(branching=kind, category_penalty=False)).settings(rows)
            found |= dict(zip(block, _measure_columns(Trainer(rows, settings, None), split_information), strict=True))
    return _for_task(_as_table(training, [found[index] for index in sorted(found)]), training)


def only_columns(training: Dataset, indices: list[int]) -> Dataset:
    """Return the same rows with only some columns, which are dense."""
    schema = replace(training.schema, columns=tuple(training.schema.columns[index] for index in indices))
    matrix = training.matrix[:, indices]
    return replace(
        training,
        schema=schema,
        matrix=matrix.dense() if isinstance(matrix, SparseRows) else np.ascontiguousarray(matrix),
    )


def _measure_columns(trainer: Trainer, split_information: str) -> Iterator[Measured]:
    found = trainer.candidates()
    for column, gain in enumerate(found.figures["gain"].tolist()):
        root = TreeView(trainer.as_tree(found.stump(column))).root
        yield replace(measure_node(root, split_information), gain=gain)


def _for_task(table: Table, training: Dataset) -> Table:
    return table if training.task.classes else table.drop("split_information", "gain_ratio")


def _is_one_column(X: Any) -> bool:
    if hasattr(X, "shape"):
        return len(X.shape) == 1 and not getattr(getattr(X, "dtype", None), "names", None)
    if isinstance(X, list | tuple):
        return len(X) > 0 and not isinstance(X[0], list | tuple | dict | np.ndarray)
    return not isinstance(X, dict) and open_table(X, allow_1d=True).names is None


def _counts(node: Node, training: Dataset) -> Any:
    if training.task.classes is None:
        return as_counts(np.array(node.weight))
    counts = as_counts(node.value * node.weight)
    return counts if len(counts) > 1 else counts[0]


def _as_table(training: Dataset, found: list[Measured]) -> Table:
    children = [[child for child in each.node.children if child.weight] or [each.node] for each in found]
    tests = [" | ".join(word_condition(node.condition) for node in nodes if node.condition) for nodes in children]
    return Table(
        {
            "column": training.schema.names,
            "test": tests,
            "counts": [[_counts(node, training) for node in nodes] for nodes in children],
            "impurities": [[node.impurity for node in nodes] for nodes in children],
            "impurity": [max(each.node.impurity - each.gain, 0.0) for each in found],
            "gain": [each.gain for each in found],
            "split_information": [each.split_information for each in found],
            "gain_ratio": [each.gain_ratio for each in found],
        }
    )
