"""A fitted model in the one form that every export reads. What a test means is written here alone.

A row's answer is a number for each slot. It is the sum of its leaves' answers, added in the order of the trees, divided
by the number of trees. `model/decision.py` says which class that gives. Where rows are divided, a row that lacks a
node's value goes down every branch, its share multiplied by the child's; each leaf's answer is multiplied by the share
that reaches it, and the leaves are added from the last branch to the first. The order decides ties, so exports keep it.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.export.file_habits import habits_of
from sapwood.export.values import Value, labels_of
from sapwood.model.binary import to_binary
from sapwood.model.codec import read_cells, read_split
from sapwood.model.estimator import Estimator, model_of
from sapwood.model.statistics import Statistics
from sapwood.model.tree import Tree, needed_schema

Terms = tuple[tuple[int, float], ...]  # places in `Portable.values`, with their weights
Reading = int | Terms  # what a node tests: one value, or the sum of weight × value in this order, missing if NaN


class Route(NamedTuple):
    """What takes a branch: `low < value <= high`, or else the `codes`, or if `negated` every other code."""

    missing: bool
    low: float | None = None
    high: float | None = None
    codes: list[int] | None = None
    negated: bool = False

    def listed(self, levels: list[Any]) -> list[Any]:
        """The levels that take the branch; or if missing values do, and unseen categories with them, the others."""
        low = -1 if self.low is None else self.low
        high = len(levels) if self.high is None else self.high
        codes = {code for code in range(len(levels)) if low < code <= high} if self.codes is None else set(self.codes)
        return [level for code, level in enumerate(levels) if (code in codes) ^ self.negated ^ self.missing]


class Test(NamedTuple):
    """A value takes the first branch whose limit it does not exceed, or the branch of its code, or else the last."""

    value: Reading
    children: range
    missing: int  # the branch of a missing value, unless rows are divided
    limits: list[float]
    branches: dict[int, int] | None  # by code

    def routes(self) -> list[Route]:
        if self.branches is None:
            edges = [None, *self.limits, None]
            return [Route(i == self.missing, edges[i], edges[i + 1]) for i in range(len(self.children))]
        codes: list[list[int]] = [[] for _ in self.children]
        for code, branch in self.branches.items():
            codes[branch].append(code)
        last = len(codes) - 1
        codes[last] = [code for code, branch in self.branches.items() if branch != last]
        return [Route(i == self.missing, codes=listed, negated=i == last) for i, listed in enumerate(codes)]


class PortableTree:
    """Arrays follow the order of the nodes in memory: the root is 0, and children lie side by side."""

    def __init__(self, tree: Tree, index_of_column: NDArray[np.int64], votes: bool) -> None:
        arrays, self.tree, self.statistics = tree.arrays, tree, Statistics(tree)
        self.is_leaf, nodes = self.statistics.is_leaf, np.arange(len(arrays.nodes))
        self.first_child = np.where(self.is_leaf, nodes, arrays.first_children(nodes))  # a leaf is its own
        self.value = np.where(self.is_leaf, 0, index_of_column[arrays.columns()])
        # With those, these describe a binary tree in full, but for its tests on categories and sums.
        self.has_threshold, self.threshold = arrays.has_threshold(), arrays.thresholds()
        self.missing_goes_right = arrays.missing_branches() > 0
        self.answers, self.answer_of = _distinct_answers(tree, votes)
        self._indices = index_of_column.tolist()

    def other_tests(self) -> Iterator[tuple[int, Test]]:
        """The nodes whose test is not one threshold."""
        for node in np.flatnonzero(~self.is_leaf & ~self.has_threshold).tolist():
            split, first = read_split(self.tree.arrays, node, 0), int(self.first_child[node])
            children = range(first, first + split.n_branches)
            branches = None if split.limits else split.branches
            terms = tuple((self._indices[column], weight) for column, weight in split.terms)
            yield node, Test(terms or int(self.value[node]), children, split.missing_branch, split.limits, branches)

    def tests(self) -> dict[int, Test]:
        """The test of each inner node."""
        simple = np.flatnonzero(self.has_threshold)
        fields = (self.value, self.first_child, self.missing_goes_right.astype(np.int8), self.threshold)
        rows = zip(simple.tolist(), *(field[simple].tolist() for field in fields), strict=True)
        tests = {
            node: Test(value, range(first, first + 2), missing, [limit], None)
            for node, value, first, missing, limit in rows
        }
        return tests | dict(self.other_tests())

    @cached_property
    def ordered_leaves(self) -> NDArray[np.int64]:
        """From the first branch to the last."""
        leaves = self.statistics.leaves
        return leaves[np.argsort(self.tree.preorder[leaves])]


def _distinct_answers(tree: Tree, votes: bool) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Answers × slots, and which of them each leaf gives."""
    leaves, cells = tree.arrays.leaves(), read_cells(tree.arrays)
    table = np.zeros((len(leaves), len(tree.task.of_slots)))
    table[leaves.searchsorted(cells.owners), cells.slots] = cells.values
    table = tree.task.as_votes(table) if votes else table
    answer_of = np.zeros(len(tree.arrays.nodes), np.int64)
    as_bytes = table.view(f"V{table[0].nbytes}")[:, 0]
    _, firsts, answer_of[leaves] = np.unique(as_bytes, return_index=True, return_inverse=True)
    return table[firsts], answer_of


class Portable:
    """With `binary`, each multiway test becomes several binary ones, unless rows are divided."""

    def __init__(self, model: Estimator, caller: str, binary: bool = False) -> None:
        fitted = model_of(model, caller)
        self.name, self.votes, self.provenance = type(model).__name__, fitted.votes, fitted.provenance
        self.schema, self.task = needed_schema(fitted.trees, fitted.schema), fitted.task
        self.divides_rows, self.decision = fitted.trees[0].divides_rows, fitted.decision
        self.labels = [labels_of(classes) for classes in self.task.classes or []]
        is_tested = fitted.tested()
        self.values = [Value(index, self.schema.columns[index]) for index in np.flatnonzero(is_tested).tolist()]
        self.habits = habits_of(model, [value.column for value in self.values])
        trees = map(to_binary, fitted.trees) if binary and not self.divides_rows else fitted.trees
        indices = np.cumsum(is_tested) - 1
        self.trees = [PortableTree(tree, indices, self.votes) for tree in trees]
        self.n_nodes = sum(len(tree.is_leaf) for tree in self.trees)
        self.is_one_leaf_a_row = len(self.trees) == 1 and not self.divides_rows
        if sum(float(abs(tree.answers).max()) for tree in self.trees) == np.inf:
            raise ValueError(
                f"{caller} cannot express this {self.name}: the sum of its trees' answers can overflow float64. "
                "Scale y down, and fit again."
            )


def input_type(model: Portable, dtype: Any) -> np.dtype[Any]:
    """The float type that a caller asked for, or else that of the rows that the model was fitted on."""
    if dtype is None:
        return np.dtype(np.float32 if model.provenance.is_float32 else np.float64)
    if dtype not in ("float32", "float64", np.float32, np.float64):
        raise ValueError(f'dtype must be "float32", "float64" or None. Got {dtype!r}.')
    return np.dtype(dtype)
