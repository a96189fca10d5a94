"""Hold a grown tree as NumPy arrays, and read facts from them for all nodes at once."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.tree import nodes as layout

Indices = NDArray[np.int64]

_BYTES_OF_OBJECTS = 4000
_IN_STRUCT: dict[str, Any] = {"nodes": layout.NODE, "cells": layout.CELL, "categories": np.int32, "tables": np.float64}


class TreeArrays(NamedTuple):
    """A tree is these arrays. `nodes.py` describes its nodes, cells, categories and tables.

    The other arrays follow the order of the nodes in memory.
    """

    nodes: NDArray[Any]
    cells: NDArray[Any]
    categories: NDArray[np.int32]
    tables: NDArray[np.float64]
    leaf_rows: NDArray[Any]  # in the narrowest type that holds them exactly
    leaf_weights: NDArray[Any]
    leaf_losses: NDArray[Any]  # weight × mean squared error; empty for classes
    # For each `THRESHOLD` node: no training value is nearer than the power of two with this biased exponent.
    margins: NDArray[np.int16]
    # Medians and bounded values do not add up, so such a tree keeps `BY_NODE` too. Other trees leave them empty.
    node_values: NDArray[np.float64] = np.empty((0, 0))
    node_losses: NDArray[np.float64] = np.empty(0)  # weight × impurity
    node_squared_losses: NDArray[np.float64] = np.empty(0)

    def as_struct(self) -> layout.TreeStruct:
        """Return the tree as the kernels read it, sharing its memory."""
        # An array mapped from a file may start anywhere, and one from another machine have its bytes reversed.
        return layout.TreeStruct(
            **{name: np.require(getattr(self, name), kind, ["C", "A"]) for name, kind in _IN_STRUCT.items()}
        )

    @property
    def bytes_in_model(self) -> int:
        """Count the memory that the tree takes, with the Python objects that hold it in a model."""
        return sum(array.nbytes for array in self) + _BYTES_OF_OBJECTS

    def is_leaf(self) -> NDArray[np.bool_]:
        """Mark the leaves among the nodes."""
        return self.nodes["child"] <= 0

    def leaves(self) -> Indices:
        """List the leaves."""
        return np.flatnonzero(self.nodes["child"] <= 0)

    def inner_nodes(self) -> Indices:
        """List the nodes that have a test."""
        return np.flatnonzero(self.nodes["child"] > 0)

    def first_children(self, inner: Any) -> Indices:
        """Return the first child of each of some inner nodes. Its siblings follow it."""
        return inner + self.nodes["child"][inner]

    def parents(self) -> Indices:
        """Return each node's parent. The root is its own."""
        starts, inner = np.zeros(len(self.nodes), np.int64), self.inner_nodes()
        owners = starts.copy()
        first = self.first_children(inner)
        starts[first], owners[first] = first, inner
        return owners[np.maximum.accumulate(starts)]

    def columns(self) -> NDArray[np.int32]:
        """Return the column that each node tests: the first of a weighted sum, and 0 for a leaf."""
        return self.nodes["test"] >> layout.COLUMN_SHIFT

    def has_threshold(self) -> NDArray[np.bool_]:
        """Mark the nodes whose test is one threshold on one column."""
        return self.nodes["test"] & layout.KIND == layout.THRESHOLD

    def has_subset(self) -> NDArray[np.bool_]:
        """Mark the nodes that send a subset of a column's categories left, and the rest right."""
        kinds = self.nodes["test"] & layout.KIND
        return (kinds == layout.CATEGORY_MASK) | (kinds == layout.CATEGORY_LIST)

    def has_branch_by_category(self) -> NDArray[np.bool_]:
        """Mark the multiway tests on categories."""
        return self.nodes["test"] & layout.KIND == layout.CATEGORIES

    def has_sum(self) -> NDArray[np.bool_]:
        """Mark the nodes that test a weighted sum of columns."""
        return self.nodes["test"] & layout.KIND == layout.WEIGHTED_SUM

    def thresholds(self) -> NDArray[np.float64]:
        """Return each node's threshold, or NaN unless it `has_threshold`."""
        return np.where(self.has_threshold(), self.nodes["threshold"], np.nan)

    def margins_by_node(self) -> NDArray[np.int32]:
        """Return the exponent of each node's margin, or 0 unless it `has_threshold`."""
        margins = np.zeros(len(self.nodes), np.int32)
        margins[self.has_threshold()] = self.margins
        return margins

    def missing_branches(self) -> NDArray[np.int32]:
        """Return the branch that a missing value takes at each node, and 0 for a leaf."""
        tests = self.nodes["test"]
        branches, has_table = tests & layout.MISSING_GOES_RIGHT, tests & layout.KIND >= layout.INTERVALS
        branches[has_table] = self.tables[self.nodes["threshold"][has_table].astype(np.int64) + layout.MISSING_BRANCH]
        return branches

    def tested_columns(self) -> tuple[Indices, Indices, NDArray[np.float64]]:
        """List every column of every test: its node, the column, and the column's share in the test."""
        nodes, inner = self.nodes, self.inner_nodes()
        is_sum = self.has_sum()[inner]
        plain, starts = inner[~is_sum], nodes["threshold"][inner[is_sum]].astype(np.int64)
        counts = self.tables[starts + layout.N_KEYS].astype(np.int64)
        columns, _, shares = self.tables[stretches(starts + layout.TERMS, 3 * counts)].reshape(-1, 3).T
        return (
            np.concatenate([plain, inner[is_sum].repeat(counts)]),
            np.concatenate([self.columns()[plain], columns.astype(np.int64)]),
            np.concatenate([np.ones(len(plain)), shares]),
        )


BY_NODE = "node_values", "node_losses", "node_squared_losses"


def stretches(starts: NDArray[Any], counts: NDArray[Any]) -> Indices:
    """List the indices in several stretches of an array, one stretch after another."""
    return np.arange(counts.sum()) + (starts - (np.cumsum(counts) - counts)).repeat(counts)


def copy_records(records: NDArray[Any]) -> NDArray[Any]:
    """Copy contiguous records as bytes. NumPy would copy field by field, and `view` would check them in Python."""
    return np.ndarray(len(records), records.dtype, np.ndarray(records.nbytes, np.uint8, records).copy())


def type_for_counts(most: float) -> Any:
    """Return the narrowest type for counts up to `most`."""
    return np.uint8 if most < 2**8 else np.uint16 if most < 2**16 else np.uint32 if most < 2**32 else np.float64


def narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """Return the values in the narrowest type that holds them exactly."""
    narrow = values.astype(type_for_counts(values.max(initial=0)))
    return narrow if (narrow == values).all() else values
