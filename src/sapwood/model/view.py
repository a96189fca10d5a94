"""`tree_`: a tree as scikit-learn's arrays, and as nodes to walk."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Set
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.schema import Column, Kind
from sapwood.engine import SQUARED_ERROR
from sapwood.model.codec import Split, read_split
from sapwood.model.condition import Condition, Remainder, Term
from sapwood.model.decision import LIKELIEST, Decision
from sapwood.model.ensemble import Ensemble
from sapwood.model.statistics import Statistics, as_observed, as_shares, rarer_class
from sapwood.model.tasks.classification import Classification
from sapwood.model.tree import Note, Tree

LEAF = -1
UNDEFINED = -2
_FEW_CODES = 256
_SUM = Column("a weighted sum", Kind.CONTINUOUS)


class TreeView:
    """A fitted tree's nodes, numbered in preorder. Each array is worked out when first read, and is read-only.

    The arrays mean what they do in scikit-learn. A test on categories or on a weighted sum has NaN as its `threshold`:
    read its branches from `root`. A sum's `feature` is its strongest column.
    """

    def __init__(self, tree: Tree, decision: Decision = LIKELIEST) -> None:
        self._tree, self.decision, self.prior = tree, decision, tree.prior
        self.schema, self.task, self.class_factors = tree.schema, tree.task, tree.class_factors
        self._all_codes = dict[int, frozenset[int]]()  # by column
        self.n_features, self.n_outputs = len(tree.schema.columns), tree.task.count
        self.node_count, self.n_leaves = len(tree.arrays.nodes), len(tree.arrays.leaf_rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return TreeView, (self._tree, self.decision)

    @cached_property
    def _stored(self) -> NDArray[np.int64]:
        """Where each public number lies in memory."""
        return np.argsort(self._tree.preorder)

    @cached_property
    def _statistics(self) -> Statistics:
        return Statistics(self._tree)

    def _public(self, stored: NDArray[Any]) -> NDArray[Any]:
        public = stored[self._stored]
        public.flags.writeable = False  # an edit could not reach the model, so it must not seem to
        return public

    def _of_inner(self, values: NDArray[Any], at_leaves: Any) -> NDArray[Any]:
        return self._public(np.where(self._tree.arrays.is_leaf(), at_leaves, values))

    @property
    def is_binary(self) -> bool:
        """Whether every inner node has two branches."""
        return self.node_count == 2 * self.n_leaves - 1

    @property
    def divides_rows(self) -> bool:
        """Whether a row that lacks a node's value goes down every branch, as in C4.5."""
        return self._tree.divides_rows

    @property
    def is_oblique(self) -> bool:
        """Whether some test is on a weighted sum of columns."""
        return self._tree.is_oblique

    def _require_binary(self) -> None:
        if not self.is_binary:
            remedy = "" if self.divides_rows else ", or call to_binary() on the model"
            raise AttributeError(
                "This tree has nodes with more than two branches, so it has no children_left, children_right, "
                f"threshold or missing_go_to_left. Walk it from tree_.root, read tree_.parent{remedy}."
            )

    @cached_property
    def parent(self) -> NDArray[np.int64]:
        """Each node's parent; −1 for the root."""
        parents = self._tree.preorder[self._tree.arrays.parents()].astype(np.int64)
        parents[0] = LEAF
        return self._public(parents)

    @cached_property
    def subtree_ends(self) -> NDArray[np.int64]:
        """For each node, the number that follows the last node below it."""
        return self._public(self._statistics.spans[:, 1])

    def _children(self, branch: int) -> NDArray[np.int64]:
        self._require_binary()
        children, inner = np.full(self.node_count, LEAF), self._tree.arrays.inner_nodes()
        children[inner] = self._tree.preorder[self._tree.arrays.first_children(inner) + branch]
        return self._public(children)

    @cached_property
    def children_left(self) -> NDArray[np.int64]:
        """Each node's first child; −1 for a leaf."""
        return self._children(0)

    @cached_property
    def children_right(self) -> NDArray[np.int64]:
        """Each node's second child; −1 for a leaf."""
        return self._children(1)

    @cached_property
    def feature(self) -> NDArray[np.int64]:
        """The column that each node tests; −2 for a leaf."""
        return self._of_inner(self._tree.arrays.columns().astype(np.int64), UNDEFINED)

    @cached_property
    def threshold(self) -> NDArray[np.float64]:
        """Values at or below it go left; −2 for a leaf."""
        self._require_binary()
        return self._of_inner(self._tree.arrays.thresholds(), UNDEFINED)

    @cached_property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        """1 where a missing value takes the first branch."""
        self._require_binary()
        return self._of_inner((self._tree.arrays.missing_branches() == 0).astype(np.uint8), 0)

    @cached_property
    def value(self) -> NDArray[np.float64]:
        """Nodes × outputs × classes of class shares, or nodes × outputs × 1 of means."""
        return self._public(self.task.stack(self._statistics.values))

    @cached_property
    def impurity(self) -> NDArray[np.float64]:
        """By the tree's criterion, as a mean over the outputs. Entropy is in bits."""
        return self._public(self._statistics.impurities(self._tree.criterion))

    @property
    def stores_answers(self) -> bool:
        """Whether the answers may be other than plain means or shares: medians, or values that a constraint moved."""
        return len(self._tree.arrays.node_values) > 0

    @cached_property
    def squared_errors(self) -> NDArray[np.float64]:
        """A regression's mean squared error about each node's answer, over all outputs, whatever the criterion."""
        if not self.stores_answers:
            return self.impurity
        return self._public(self._statistics.impurities(SQUARED_ERROR))

    def slot_values(self, number: int) -> NDArray[np.float64]:
        """One node's shares of the classes, or its means, of all outputs."""
        return self._statistics.values_at(self._stored[number])

    @cached_property
    def choices(self) -> NDArray[np.int64]:
        """Nodes × outputs: the place in `classes_` of each node's answer."""
        if self.decision.has_rule:
            return self._public(self.decision.choose(self._statistics.values)[:, None])
        return self._public(self._statistics.classes.choices - self.task.starts)

    @cached_property
    def top_shares(self) -> NDArray[np.float64]:
        """Nodes × outputs: the `value` of each node's answer."""
        if self.decision.has_rule:
            return np.take_along_axis(self.value[:, 0], self.choices, axis=1)
        return self._public(self._statistics.classes.top_shares)

    @cached_property
    def positive(self) -> int | None:
        """The place in `classes_` of the class of interest, if words and pictures are to speak of one.

        They do if the model has one, or if a tree of two classes gives one answer in all its leaves.
        """
        if self.decision is LIKELIEST and self.task.sizes == [2] and self.n_leaves > 1:
            answers = self.choices[self.feature == UNDEFINED]
            return rarer_class(self._tree) if answers.min() == answers.max() else None
        return self.decision.positive

    @cached_property
    def notes(self) -> dict[int, Note]:
        """By node: how its test was found, if by hand or by CHAID."""
        return {int(self._tree.preorder[node]): note for node, note in self._tree.notes_by_node.items()}

    @cached_property
    def observed_weights(self) -> NDArray[np.float64]:
        """As `weighted_n_node_samples`, but without the class weights of a single output."""
        if self.class_factors is None or self.n_outputs > 1 or self.prior is not None:
            return self.weighted_n_node_samples
        return self._public(as_observed(self._tree).weights)

    @cached_property
    def n_node_samples(self) -> NDArray[np.int64]:
        """The training rows in each node."""
        return self._public(self._statistics.rows)

    @cached_property
    def weighted_n_node_samples(self) -> NDArray[np.float64]:
        """The weight of the training rows in each node."""
        return self._public(self._statistics.weights)

    @cached_property
    def max_depth(self) -> int:
        """The most tests on a path."""
        return int(self._tree.depths().max())

    @property
    def n_classes(self) -> NDArray[np.int64]:
        """Of each output; 1 in a regression."""
        return np.array(self.task.sizes)

    @property
    def max_n_classes(self) -> int:
        """The most classes of any output."""
        return max(self.task.sizes)

    @cached_property
    def split_kind(self) -> NDArray[np.int8]:
        """−1 for a leaf, 0 for a test on an order or a sum, and 1 for one on categories."""
        arrays = self._tree.arrays
        return self._of_inner((arrays.has_subset() | arrays.has_branch_by_category()).astype(np.int8), LEAF)

    @property
    def capacity(self) -> int:
        """The number of nodes."""
        return self.node_count

    def compute_node_depths(self) -> NDArray[np.int64]:
        """The root's is 1."""
        return self._public(self._tree.depths() + 1)

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        removed = self._statistics.removed_by_column()
        return as_shares(removed) if normalize else removed * self._statistics.unit * self._statistics.unit

    def apply(self, X: Any) -> NDArray[np.int64]:
        return (model := Ensemble([self._tree])).leaves(model.encode(X), None)[:, 0]

    def decision_path(self, X: Any) -> Any:
        return (model := Ensemble([self._tree])).paths(model.encode(X), None)[0]

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The `value` of each row's leaf."""
        values = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    @property
    def root(self) -> Node:
        """The first node, from which the others are reached."""
        return Node(self, 0, 0, None, {})

    @cached_property
    def _margins(self) -> NDArray[np.int32]:
        return self._tree.arrays.margins_by_node()

    def _branches(self, number: int, reaching: dict[int, Set[int]]) -> Iterator[tuple[int, Condition]]:
        """An inner node's children with their conditions, given the levels that its ancestors let through."""
        node = self._stored[number]
        split = read_split(self._tree.arrays, node, int(self._margins[node]))
        column, first = self.schema.columns[split.column], self._tree.arrays.first_children(node)
        if split.column not in self._all_codes:
            self._all_codes[split.column] = frozenset(range(len(column.levels)))
        codes = reaching.get(split.column, self._all_codes[split.column])
        taken = _divide_codes(split, codes) if column.levels else []
        limits = [None, *split.limits, None]
        for branch, child in enumerate(self._tree.preorder[first : first + split.n_branches].tolist()):
            make = partial(Condition, split.column, column, branch == split.missing_branch, split.saw_missing)
            if split.terms:
                terms = tuple(Term(index, self.schema.names[index], weight) for index, weight in split.terms)
                own = make(low=limits[branch], high=limits[branch + 1], margin=split.margin(branch))
                yield child, replace(own, index=-1 - number, column=_SUM, terms=terms, tolerance=split.tolerance)
            elif column.levels:
                yield child, make(codes=taken[branch], reaching=codes)
            else:
                yield child, make(low=limits[branch], high=limits[branch + 1], margin=split.margin(branch))


def _divide_codes(split: Split, codes: Set[int]) -> list[Set[int]]:
    """Which of some codes take each branch."""
    is_long = len(codes) > _FEW_CODES and not split.limits
    taken: list[list[int]] = [[] for _ in range(split.n_branches)]
    for code in filter(codes.__contains__, split.branches) if is_long else codes:
        taken[bisect_left(split.limits, code) if split.limits else split.branches.get(code, -1)].append(code)
    if not is_long:
        return list(map(frozenset, taken))
    return [*map(frozenset, taken[:-1]), Remainder(codes, frozenset().union(*taken[:-1]))]


class Node:
    """One node of a tree: its `id` in `tree_`, its `depth`, and the `condition` that leads to it (None at the root).

    Examples
    --------
    >>> from sapwood import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit({"sky": ["sun", "rain", "rain"]}, ["walk", "bus", "bus"])
    >>> sorted((node.condition.levels, node.prediction, node.n_rows) for node in tree.tree_.root.children)
    [(['rain'], 'bus', 2), (['sun'], 'walk', 1)]
    """

    def __init__(
        self, view: TreeView, id: int, depth: int, condition: Condition | None, reaching: dict[int, Set[int]]
    ) -> None:
        self._view, self._reaching = view, reaching
        self.id, self.depth, self.condition = id, depth, condition

    def __repr__(self) -> str:
        return f"Node(id={self.id}, n_rows={self.n_rows}, prediction={self.prediction!r})"

    @property
    def is_leaf(self) -> bool:
        """Whether it has no children."""
        return bool(self._view.feature[self.id] == UNDEFINED)

    @property
    def children(self) -> list[Node]:
        """In the order of the branches."""
        if self.is_leaf:
            return []
        view, children = self._view, []
        for number, condition in view._branches(self.id, self._reaching):
            reaching = (
                self._reaching if condition.codes is None else self._reaching | {condition.index: condition.codes}
            )
            children.append(Node(view, number, self.depth + 1, condition, reaching))
        return children

    @property
    def is_by_hand(self) -> bool:
        """Whether its test was set with `split`."""
        return self._view.notes.get(self.id, Note()).is_by_hand

    @property
    def n_rows(self) -> int:
        """The training rows that reach it."""
        return int(self._view.n_node_samples[self.id])

    @property
    def weight(self) -> float:
        """The weight of those rows."""
        return float(self._view.weighted_n_node_samples[self.id])

    @property
    def impurity(self) -> float:
        """By the tree's criterion, as a mean over the outputs. Entropy is in bits."""
        return float(self._view.impurity[self.id])

    @property
    def value(self) -> NDArray[np.float64]:
        """Outputs × classes of class shares, or outputs × 1 of means."""
        view = self._view
        return view.task.stack(view.slot_values(self.id)[None])[0] if view.task.is_wide else view.value[self.id]

    @property
    def prediction(self) -> Any:
        """The class or the mean; a list of them for several outputs."""
        view = self._view
        if isinstance(view.task, Classification):  # among many classes, this is faster than a node's means
            return view.task.labels(view.choices[self.id, :, None]).tolist()[0]
        return view.task.answers(view.slot_values(self.id)[None]).tolist()[0]

    def walk(self, max_depth: float = math.inf) -> Iterator[Node]:
        """This node and those below it, in preorder, down to `max_depth`."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            if node.depth < max_depth:
                stack.extend(reversed(node.children))


def tree_behind(view: TreeView) -> Tree:
    """Return the tree that a `tree_` shows."""
    return view._tree
