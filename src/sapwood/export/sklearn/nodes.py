"""Read the nodes of one of scikit-learn's trees."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from sapwood.data.schema import Schema
from sapwood.engine import ABSOLUTE_ERROR, POISSON, sum_subtrees
from sapwood.estimators.parameters import CLASS_CRITERIA, NUMBER_CRITERIA
from sapwood.model.codec import Cells, TreeWriter
from sapwood.model.tasks.base import Task
from sapwood.model.tree import Tree

_BITSET = 1  # scikit-learn's kinds of test are 0 for a threshold, this, and 2 for a hash of the category
Codes = dict[int, NDArray[np.int64]]  # for each column of categories: Sapwood's code for each of scikit-learn's


def _moved(thresholds: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.int16]]:
    """The largest float64 that rounds to a float32 at or below each threshold, and how far it may move in print."""
    with np.errstate(over="ignore", invalid="ignore"):
        near = thresholds.astype(np.float32)
        low = np.where(near > thresholds, np.nextafter(near, np.float32(-np.inf)), near)
        high = np.nextafter(low, np.float32(np.inf)).astype(np.float64)
        middle = (low + high) / 2
        moved = np.where(middle.astype(np.float32) == low, middle, np.nextafter(middle, -np.inf))
        margins = np.fmin(2 * (high - low), 0.25)  # float32's own precision, but never across a whole number
    return moved, (np.frexp(margins)[1] + 1022).astype(np.int16)


def _goes_left(node: Any, codes: NDArray[np.uint32]) -> NDArray[np.bool_]:
    words = node["left_cat_bitset"]
    if node["split_kind"] == _BITSET:
        return words[codes // 32] >> codes % 32 & 1 == 1
    mixed = codes ^ words[0]  # the hash is Wellons's lowbias32
    for shift, factor in (16, 0x7FEB352D), (15, 0x846CA68B):
        mixed = (mixed ^ mixed >> shift) * np.uint32(factor)
    return (mixed ^ mixed >> 16) & 1 == 1


def _left_codes(theirs: NDArray[Any], codes: Codes) -> dict[int, list[int]]:
    """For each test on categories, the codes that reach it and go left."""
    lefts = {}
    stack = [(0, {column: np.arange(len(own), dtype=np.uint32) for column, own in codes.items()})] if codes else []
    while stack:
        number, reaching = stack.pop()
        node = theirs[number]
        if node["left_child"] < 0:
            continue
        sides = [reaching, reaching]
        if (column := int(node["feature"])) in codes:
            here = reaching[column]
            is_left = _goes_left(node, here)
            lefts[number] = sorted(codes[column][here[is_left]].tolist())
            sides = [reaching | {column: here[side]} for side in (is_left, ~is_left)]
        stack += zip((int(node["left_child"]), int(node["right_child"])), sides, strict=True)
    return lefts


def _write_tests(theirs: NDArray[Any], order: NDArray[np.int64], codes: Codes) -> TreeWriter:
    """Write the tests of scikit-learn's nodes, which `order` lists as they are to lie."""
    moved_to, rows, lefts = np.argsort(order), theirs["n_node_samples"], theirs["left_child"]
    writer, inner = TreeWriter(np.where(lefts >= 0, moved_to[lefts], 0)[order]), lefts >= 0
    goes_right = theirs["missing_go_to_left"] == 0
    # Where training saw no missing value, they follow the branch with more rows.
    is_learned = (goes_right == (rows[lefts] > rows[theirs["right_child"]])) | (theirs["threshold"] == np.inf)
    routes = moved_to, theirs["feature"], goes_right, is_learned
    writer.write_thresholds(*(each[inner] for each in (*routes, *_moved(theirs["threshold"]))))
    for number, left in _left_codes(theirs, codes).items():
        node, column, missing, saw_missing = (each[number] for each in routes)
        writer.write_subset(node, column, missing, saw_missing, left)
    return writer


def read_tree(model: BaseEstimator, schema: Schema, task: Task, codes: Codes) -> Tree:
    criterion = (CLASS_CRITERIA | NUMBER_CRITERIA)[model.criterion]
    state = model.tree_.__getstate__()
    theirs = state["nodes"]
    parents = theirs[theirs["left_child"] >= 0]
    order = np.concatenate([[0], np.column_stack([parents["left_child"], parents["right_child"]]).ravel()])
    writer, theirs = _write_tests(theirs, order, codes), theirs[order]
    slots = np.arange(len(task.of_slots)) - task.starts[task.of_slots]
    values = np.ascontiguousarray(state["values"][order][:, task.of_slots, slots])
    leaves, weights = np.flatnonzero(theirs["left_child"] < 0), theirs["weighted_n_node_samples"]
    owners, slots = (values[leaves] if task.classes else np.ones_like(values[leaves])).nonzero()
    cells = Cells(leaves[owners], slots, values[leaves[owners], slots], np.ones(len(slots)))  # exactly, so undivided
    rows, losses = theirs["n_node_samples"], np.maximum(theirs["impurity"], 0) * weights
    arrays = writer.finish(cells, rows[leaves], weights[leaves], np.empty(0) if task.classes else losses[leaves])

    # scikit-learn does not keep how many values a column had, so each row may have had its own.
    n_values = np.array([len(column.levels) or rows[0] for column in schema.columns], np.int32)
    squared = losses
    if criterion in (ABSOLUTE_ERROR, POISSON):
        squared = _squared_losses(criterion, arrays.parents(), leaves, values, weights, losses)
        arrays = arrays._replace(leaf_losses=squared[leaves])
    if criterion in (ABSOLUTE_ERROR, POISSON) or np.any(model.monotonic_cst):
        arrays = arrays._replace(node_values=values, node_losses=losses, node_squared_losses=squared)
    return Tree(arrays, schema, task, criterion, n_values, False)


def _squared_losses(criterion: int, parents: Any, leaves: Any, values: Any, weights: Any, losses: Any) -> Any:
    """scikit-learn keeps no squared errors under these criteria. Within a leaf they are estimated from its own loss."""
    within = losses**2 / weights if criterion == ABSOLUTE_ERROR else 2 * losses * values.mean(axis=1)
    gaps, own = values - values[0], np.zeros(len(weights))
    own[leaves] = weights[leaves]
    sums = sum_subtrees(parents, gaps * own[:, None])
    squares = sum_subtrees(parents, (gaps**2).mean(axis=1) * own + within * (own > 0))
    squared = np.maximum(squares + (gaps * (gaps * weights[:, None] - 2 * sums)).mean(axis=1), 0)
    squared[leaves] = within[leaves]
    return squared
