"""Read and write the layout of a tree's arrays. Outside the engine, only this and the model file know that layout.

`read_split` and `read_cells` decode tests and leaves. `TreeWriter` encodes a new tree, `write_leaves` gives a tree
other leaves, and `join` lays several trees in one set of arrays.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.engine import BY_NODE, TreeArrays, narrowed, stretches
from sapwood.engine.tree import nodes as layout


@dataclass(frozen=True)
class Split:
    """Any kind of test in one form: upper limits, or else a branch for each listed code and the last for the rest."""

    column: int
    n_branches: int
    missing_branch: int
    saw_missing: bool
    limits: list[float]
    margins: list[int]  # a biased exponent for each limit
    branches: dict[int, int]
    terms: tuple[tuple[int, float], ...] = ()  # the columns and weights of a sum
    tolerance: float = 0.0  # of those weights

    def margin(self, branch: int) -> float:
        """No training value at the node lies nearer than this to the branch's limits."""
        return _power(min(self.margins[max(branch - 1, 0) : branch + 1]))


def _power(exponent: int) -> float:
    return math.ldexp(1, min(exponent - 1023, 1023)) if exponent else 0.0


def read_split(arrays: TreeArrays, node: int, margin: int) -> Split:
    """`margin` is the node's own, which only a single threshold needs."""
    threshold, _, test = arrays.nodes[node].item()
    kind, n_branches, missing_branch = test & layout.KIND, 2, test & layout.MISSING_GOES_RIGHT
    limits, margins, branches = list[float](), list[int](), dict[int, int]()
    terms, tolerance = tuple[tuple[int, float], ...](), 0.0
    if kind == layout.THRESHOLD:
        limits, margins = [threshold], [margin]
    elif kind == layout.CATEGORY_MASK:
        branches = {code: 0 for code in range(int(threshold).bit_length()) if int(threshold) >> code & 1}
    elif kind == layout.CATEGORY_LIST:
        listed = arrays.categories[int(threshold) :]
        branches = dict.fromkeys(listed[1 : listed[0] + 1].tolist(), 0)
    elif kind == layout.WEIGHTED_SUM:
        table = arrays.tables[int(threshold) :]
        limits, margins = [float(table[layout.SUM_THRESHOLD])], [int(table[layout.SUM_MARGIN])]
        tolerance = _power(int(table[layout.SUM_TOLERANCE]))
        rows = table[layout.TERMS : layout.TERMS + 3 * int(table[layout.N_KEYS])].reshape(-1, 3).tolist()
        missing_branch, terms = int(table[layout.MISSING_BRANCH]), tuple((int(row[0]), row[1]) for row in rows)
    else:
        table = arrays.tables[int(threshold) :]
        n_branches, missing_branch, count = map(int, table[: layout.KEYS])
        keys, notes = table[layout.KEYS : layout.KEYS + 2 * count].reshape(2, count).tolist()
        if kind == layout.INTERVALS:
            limits, margins = keys, list(map(int, notes))
        else:
            branches = dict(zip(map(int, keys), map(int, notes), strict=True)) or {i: i for i in range(n_branches)}
    saw_missing = bool(test & layout.SAW_MISSING)
    return Split(
        test >> layout.COLUMN_SHIFT,
        n_branches,
        missing_branch,
        saw_missing,
        limits,
        margins,
        branches,
        terms,
        tolerance,
    )


class Cuts(NamedTuple):
    """A cut is a threshold on one column, or one of the limits of intervals. Those of a node lie together, in order."""

    nodes: NDArray[np.int64]
    values: NDArray[np.float64]


def _find_cuts(arrays: TreeArrays) -> tuple[NDArray[np.int64], NDArray[np.bool_], NDArray[np.int64], NDArray[np.int64]]:
    """Return each cut's node and whether it lies in a table; and for those that do, where it and its margin lie."""
    has_table, counts = arrays.nodes["test"] & layout.KIND == layout.INTERVALS, arrays.has_threshold().astype(np.int64)
    starts = arrays.nodes["threshold"][has_table].astype(np.int64)
    counts[has_table] = lengths = arrays.tables[starts + layout.N_KEYS].astype(np.int64)
    nodes, keys = np.arange(len(counts)).repeat(counts), stretches(starts + layout.KEYS, lengths)
    return nodes, has_table[nodes], keys, keys + lengths.repeat(lengths)


def read_cuts(arrays: TreeArrays) -> Cuts:
    """Decode every cut."""
    nodes, in_table, keys, _ = _find_cuts(arrays)
    values = arrays.nodes["threshold"][nodes]
    values[in_table] = arrays.tables[keys]
    return Cuts(nodes, values)


def write_cuts(arrays: TreeArrays, values: NDArray[np.float64], margins: Any = 0, saw_missing: Any = ()) -> TreeArrays:
    """Return a copy for other rows, with these cuts and their margins, in which some more nodes `saw_missing`.

    Its weighted sums have no margins.
    """
    (owners, in_table, keys, notes), nodes, tables = _find_cuts(arrays), arrays.nodes.copy(), arrays.tables.copy()
    exponents = (np.broadcast_to(np.asarray(margins, np.float64), len(values)).view(np.int64) >> 52).clip(0, 2046)
    nodes["threshold"][owners[~in_table]], tables[keys], tables[notes] = (
        values[~in_table],
        values[in_table],
        exponents[in_table],
    )
    sums = nodes["threshold"][arrays.has_sum()].astype(np.int64)
    tables[sums + layout.SUM_MARGIN] = tables[sums + layout.SUM_TOLERANCE] = 0
    nodes["test"][np.asarray(saw_missing, np.int64)] |= layout.SAW_MISSING
    return arrays._replace(nodes=nodes, tables=tables, margins=exponents[~in_table].astype(np.int16))


class Cells(NamedTuple):
    """A cell is one slot's value in one leaf: a mean, or a class's share as its amount over a divisor."""

    owners: NDArray[np.int64]
    slots: NDArray[np.int64]
    amounts: NDArray[np.float64]
    divisors: NDArray[np.float64]  # the same for all cells of a leaf

    @property
    def values(self) -> NDArray[np.float64]:
        """Return the values, to the bit as prediction adds them up."""
        return self.amounts / self.divisors


def read_cells(arrays: TreeArrays) -> Cells:
    """Decode every leaf. Those of one cell come first."""
    nodes, cells = arrays.nodes, arrays.cells
    single, many = (
        np.flatnonzero(nodes["test"] & layout.KIND == kind) for kind in (layout.ONE_CELL, layout.MANY_CELLS)
    )
    starts, is_last = -nodes["child"][many], cells["slot"] < 0
    counts = np.flatnonzero(is_last)[(np.cumsum(is_last) - is_last)[starts]] + 1 - starts
    own = stretches(starts, counts)
    return Cells(
        np.concatenate([single, many.repeat(counts)]),
        np.concatenate([-nodes["child"][single], np.maximum(cells["slot"], ~cells["slot"])[own]], dtype=np.int64),
        np.concatenate([nodes["threshold"][single], cells["amount"][own]]),
        np.concatenate([np.ones(len(single)), nodes["threshold"][many].repeat(counts)]),
    )


def write_leaves(arrays: TreeArrays, cells: Cells, rows: Any, weights: Any, losses: Any) -> TreeArrays:
    """Encode every leaf, in place of the nodes' old ones. A leaf's slots must ascend. Classes have empty `losses`."""
    order = np.argsort(cells.owners, kind="stable")
    owners, slots, amounts, divisors = (np.take(each, order) for each in tuple[Any, ...](cells))
    lasts = np.flatnonzero(np.append(owners[1:] != owners[:-1], True))
    leaves, counts, nodes = owners[lasts], np.diff(lasts, prepend=-1), arrays.nodes
    has_many = (counts > 1) | ((amounts[lasts] != divisors[lasts]) & (len(losses) == 0))
    in_cells, stops = has_many.repeat(counts), np.cumsum(counts * has_many)
    stored = np.empty(stops[-1], layout.CELL)
    stored["slot"], stored["amount"] = slots[in_cells], amounts[in_cells]
    stored["slot"][stops[has_many] - 1] ^= -1
    nodes["test"][leaves] = np.where(has_many, layout.MANY_CELLS, layout.ONE_CELL)
    nodes["child"][leaves] = -np.where(has_many, stops - counts, slots[lasts])
    nodes["threshold"][leaves] = np.where(has_many, divisors[lasts], amounts[lasts] / divisors[lasts])
    return arrays._replace(cells=stored, leaf_rows=narrowed(rows), leaf_weights=narrowed(weights), leaf_losses=losses)


class TreeWriter:
    """A writer takes the shape of a tree, then the test of each inner node, and last the leaves."""

    def __init__(self, first_children: NDArray[Any]) -> None:
        """Take each node's first child, or 0 for a leaf. Siblings lie side by side, after their parent."""
        self._nodes, self._margins = np.zeros(len(first_children), layout.NODE), np.zeros(len(first_children), np.int16)
        self._nodes["child"] = np.maximum(first_children - np.arange(len(first_children)), 0)
        self._categories, self._tables = list[int](), np.empty(0)

    def write_thresholds(
        self, nodes: Any, columns: Any, missing: Any, saw_missing: Any, limits: Any, margins: Any
    ) -> None:
        """Give a node, or an array of them, a threshold. `missing` is the branch of missing values."""
        self._nodes["test"][nodes] = columns << layout.COLUMN_SHIFT | layout.SAW_MISSING * saw_missing | missing
        self._nodes["threshold"][nodes], self._margins[nodes] = limits, margins

    def write_subset(self, node: int, column: int, missing: int, saw_missing: bool, left: Sequence[int]) -> None:
        """Make a node send these codes left, and all others right."""
        if max(left, default=0) < layout.MASK_CODES:
            kind, threshold = layout.CATEGORY_MASK, sum(1 << int(code) for code in left)
        else:
            kind, threshold = layout.CATEGORY_LIST, len(self._categories)
            self._categories += [len(left), *sorted(left)]
        self.write_thresholds(node, column, missing, saw_missing, threshold, 0)
        self._nodes["test"][node] |= kind

    def write_split(self, node: int, split: Split) -> None:
        """Give a node any test, as `read_split` would return it."""
        route, last = (split.column, split.missing_branch, split.saw_missing), split.n_branches - 1
        listed = {code: branch for code, branch in sorted(split.branches.items()) if branch != last}
        if split.terms:
            kind, count, sums = layout.WEIGHTED_SUM, len(split.terms), [*split.limits, 0, 0]
            keys = sums + [each for term in split.terms for each in (*term, 1 / count)]
        elif last == 1 and split.limits:
            return self.write_thresholds(node, *route, split.limits[0], split.margins[0])
        elif last == 1:
            return self.write_subset(node, *route, list(listed))
        elif split.limits:
            kind, count, keys = layout.INTERVALS, last, [*split.limits, *split.margins]
        else:
            listed = listed or {0: last}  # with no keys, a code would be its own branch
            kind, count, keys = layout.CATEGORIES, len(listed), [*listed, *listed.values()]
        self.write_thresholds(node, split.column, 0, split.saw_missing, len(self._tables), 0)
        self._nodes["test"][node] |= kind
        self._tables = np.append(self._tables, [split.n_branches, split.missing_branch, count, *keys])

    def copy_tests(self, nodes: NDArray[Any], source: TreeArrays, originals: NDArray[Any]) -> None:
        """Give some nodes the tests, of any kind, of some nodes of another tree."""
        tests, thresholds = source.nodes["test"][originals], source.nodes["threshold"][originals]
        has_list, has_table = tests & layout.KIND == layout.CATEGORY_LIST, tests & layout.KIND >= layout.INTERVALS
        starts = thresholds[has_list].astype(np.int64)
        lengths = source.categories[starts].astype(np.int64) + 1
        thresholds[has_list] = len(self._categories) + np.cumsum(lengths) - lengths
        self._categories += source.categories[stretches(starts, lengths)].tolist()
        starts = thresholds[has_table].astype(np.int64)
        lengths = layout.table_lengths(source.tables, tests[has_table], starts)
        thresholds[has_table] = len(self._tables) + np.cumsum(lengths) - lengths
        self._tables = np.append(self._tables, source.tables[stretches(starts, lengths)])
        self._nodes["test"][nodes], self._nodes["threshold"][nodes] = tests, thresholds
        self._margins[nodes] = source.margins_by_node()[originals]

    def finish(self, cells: Cells, rows: Any, weights: Any, losses: Any) -> TreeArrays:
        """Write the leaves, as `write_leaves` does, and return the tree."""
        none, categories = np.empty(0), np.array(self._categories, np.int32)
        tree = TreeArrays(self._nodes, none, categories, self._tables, none, none, none, self._margins)
        tree = write_leaves(tree, cells, rows, weights, losses)
        return tree._replace(margins=self._margins[tree.has_threshold()])


def join(trees: Sequence[TreeArrays]) -> TreeArrays:
    """Lay trees one after another in one set of arrays, which then has a root for each."""
    joined, sizes = TreeArrays(*map(_concatenate, zip(*trees, strict=True))), [len(tree.nodes) for tree in trees]
    nodes, kinds = joined.nodes, joined.nodes["test"] & layout.KIND
    for name, points, field, sign in (
        ("cells", kinds == layout.MANY_CELLS, "child", -1),
        ("categories", kinds == layout.CATEGORY_LIST, "threshold", 1),
        ("tables", kinds >= layout.INTERVALS, "threshold", 1),
    ):
        if (lengths := np.array([len(getattr(tree, name)) for tree in trees])).any():
            nodes[field][points] += sign * (lengths.cumsum() - lengths).repeat(sizes)[points]
    return joined


def _concatenate(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Join records of one type as bytes. NumPy would compare their fields in Python, and copy them one by one."""
    parts = [part for part in parts if len(part)] or parts[:1]  # an empty array may have any shape
    if (kind := parts[0].dtype).names and all(part.dtype == kind for part in parts):
        return np.concatenate([part.view(f"V{kind.itemsize}") for part in parts]).view(kind)
    return np.concatenate(parts)


def rearrange(arrays: TreeArrays, order: NDArray[np.int64], moved_to: NDArray[np.int64]) -> TreeArrays:
    """Keep the nodes in `order`. `moved_to` gives the new index of every node that one of them has as a child."""
    nodes, is_leaf = arrays.nodes.take(order), arrays.is_leaf()
    inner = np.flatnonzero(nodes["child"] > 0)
    nodes["child"][inner] = moved_to[arrays.first_children(order[inner])] - inner

    def follow(values: NDArray[Any], has_one: NDArray[np.bool_]) -> NDArray[Any]:
        return values[(np.cumsum(has_one) - 1)[order[has_one[order]]]] if len(values) else values

    return arrays._replace(
        nodes=nodes,
        margins=follow(arrays.margins, arrays.has_threshold()),
        **{name: follow(getattr(arrays, name), is_leaf) for name in ("leaf_rows", "leaf_weights", "leaf_losses")},
        **{name: getattr(arrays, name)[order] for name in BY_NODE if len(arrays.node_values)},
    )
