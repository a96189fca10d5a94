"""Check all that the kernels take on trust, for a block of trees at once. `engine/tree/nodes.py` has the layout."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.engine import TreeArrays, stretches
from sapwood.engine.tree import nodes as layout
from sapwood.model.file.container import require

Indices = NDArray[np.int64]
_EXPONENTS = 2048


class Frame(NamedTuple):
    """What the trees must fit."""

    n_levels: Indices  # by column
    n_slots: int
    is_regression: bool
    divides_rows: bool


class Block(NamedTuple):
    arrays: TreeArrays  # of all its trees, joined
    bounds: TreeArrays  # for each array, where each tree's part starts, and where the last ends
    inner: Indices  # where the splits lie among the nodes
    splits: NDArray[Any]
    outer: Indices
    leaves: NDArray[Any]

    def stretch(self, bounds: NDArray[Any], indices: Indices) -> tuple[Indices, Indices]:
        """For some nodes, in order, where their own trees' parts of an array start and stop."""
        counts = self.by_tree(indices)
        return bounds[:-1].repeat(counts), bounds[1:].repeat(counts)

    def by_tree(self, indices: Indices) -> Indices:
        """How many of some nodes, in order, each tree has."""
        return np.diff(indices.searchsorted(self.bounds.nodes))


def _whole(values: NDArray[Any], low: Any, high: Any, what: str) -> Indices:
    """The values as integers, which must lie from `low` to just below `high`."""
    require(((values >= low) & (values < high)).all() and (values == np.floor(values)).all(), f"{what} is out of range")
    return values.astype(np.int64)


def _ascend(keys: NDArray[Any], counts: Indices) -> bool:
    """Whether the keys rise within each run."""
    rises = np.append(keys[1:] > keys[:-1], True)
    rises[np.cumsum(counts[counts > 0]) - 1] = True
    return bool(rises.all()) and not np.isnan(keys).any()


def check_block(block: Block, frame: Frame) -> None:
    splits, tests = block.splits, block.splits["test"].copy()
    _whole(tests >> layout.COLUMN_SHIFT, 0, len(frame.n_levels), "a column")
    require(not np.isnan(splits["threshold"]).any(), "a threshold is not a number")
    others = np.flatnonzero(tests & layout.KIND != layout.THRESHOLD)
    widths = np.full(len(splits), 2)
    if len(others):
        widths[others] = _check_other_tests(block, frame, block.inner[others], splits[others])
    _check_shape(block, widths)
    _check_leaves(block, frame)
    _check_statistics(block, frame, block.by_tree(block.inner) - block.by_tree(block.inner[others]))


def _check_shape(block: Block, widths: Indices) -> None:
    """Each node but a root is the child of exactly one earlier node of its tree."""
    roots, n_nodes = block.bounds.nodes[:-1], len(block.arrays.nodes)
    require((np.diff(block.bounds.nodes) > 0).all(), "a tree is empty")
    firsts = block.inner + block.splits["child"]
    stops = firsts + widths
    require(
        (firsts > block.inner).all() and (stops <= block.stretch(block.bounds.nodes, block.inner)[1]).all(),
        "a child is out of range",
    )
    stop_at = np.zeros(n_nodes, np.int64)
    stop_at[firsts], stop_at[roots] = stops, roots + 1
    starts = np.flatnonzero(stop_at > 0)
    is_tiled = len(starts) == len(firsts) + len(roots) and (stop_at[starts] == np.append(starts[1:], n_nodes)).all()
    require(is_tiled, "its nodes do not form trees")


def _check_other_tests(block: Block, frame: Frame, indices: Indices, splits: NDArray[Any]) -> Indices:
    """Return how many branches each has."""
    kinds, n_levels = splits["test"] & layout.KIND, frame.n_levels[splits["test"] >> layout.COLUMN_SHIFT]
    on_levels = (kinds == layout.CATEGORY_MASK) | (kinds == layout.CATEGORY_LIST) | (kinds == layout.CATEGORIES)
    sums = kinds == layout.WEIGHTED_SUM
    require(np.where(on_levels, n_levels > 0, kinds >= layout.INTERVALS).all(), "a test does not suit its column")
    require(not (frame.divides_rows and sums.any()), "a test does not suit C4.5")
    _whole(splits["threshold"][kinds == layout.CATEGORY_MASK], 0, 2.0**layout.MASK_CODES, "a set of categories")
    widths = np.full(len(splits), 2)
    if (lists := kinds == layout.CATEGORY_LIST).any():
        _check_lists(block, indices[lists], splits["threshold"][lists], n_levels[lists])
    if sums.any():
        _check_sums(block, frame, indices[sums], splits[sums])
    if (tables := (kinds >= layout.INTERVALS) & ~sums).any():
        widths[tables] = _check_tables(block, frame, indices[tables], splits[tables], n_levels[tables])
    return widths


def _check_lists(block: Block, indices: Indices, pointers: NDArray[Any], n_levels: Indices) -> None:
    listed = block.arrays.categories
    low, high = block.stretch(block.bounds.categories, indices)
    starts = low + _whole(pointers, 0, high - low, "a list of categories")
    counts = _whole(listed[starts], 0, high - starts, "a list of categories")
    require(counts.sum() <= len(listed), "lists of categories overlap")
    codes = _whole(listed[stretches(starts + 1, counts)], 0, n_levels.repeat(counts), "a category")
    require(_ascend(codes, counts), "categories are out of order")


def _open_tables(block: Block, indices: Indices, splits: NDArray[Any]) -> tuple[Indices, Indices, Indices]:
    """Where the tables start, and their numbers of branches and of keys."""
    tables = block.arrays.tables
    low, high = block.stretch(block.bounds.tables, indices)
    starts = low + _whole(splits["threshold"], 0, high - low - layout.KEYS + 1, "a table")
    widths = _whole(tables[starts + layout.N_BRANCHES], 2, len(block.arrays.nodes), "a number of branches")
    _whole(tables[starts + layout.MISSING_BRANCH], 0, widths, "the branch of missing values")
    counts = _whole(tables[starts + layout.N_KEYS], 0, len(tables), "a table's length")
    lengths = layout.table_length(splits["test"], counts)
    require((starts + lengths <= high).all() and lengths.sum() <= len(tables), "a table's length is out of range")
    return starts, widths, counts


def _check_sums(block: Block, frame: Frame, indices: Indices, splits: NDArray[Any]) -> None:
    tables = block.arrays.tables
    starts, widths, counts = _open_tables(block, indices, splits)
    terms = tables[stretches(starts + layout.TERMS, 3 * counts)].reshape(-1, 3)
    columns = _whole(terms[:, 0], 0, len(frame.n_levels), "a column")
    _whole(tables[np.append(starts + layout.SUM_MARGIN, starts + layout.SUM_TOLERANCE)], 0, _EXPONENTS, "a margin")
    is_finite = np.isfinite(terms).all() and np.isfinite(tables[starts + layout.SUM_THRESHOLD]).all()
    require(
        is_finite and (widths == 2).all() and counts.all() and not frame.n_levels[columns].any(), "a sum is not valid"
    )


def _check_tables(block: Block, frame: Frame, indices: Indices, splits: NDArray[Any], n_levels: Indices) -> Indices:
    tables = block.arrays.tables
    starts, widths, counts = _open_tables(block, indices, splits)
    kinds, at = splits["test"] & layout.KIND, stretches(starts + layout.KEYS, counts)
    keys, notes, of_keys = tables[at], tables[at + counts.repeat(counts)], kinds.repeat(counts)
    require(_ascend(keys, counts), "a table is out of order")
    suits = np.where(kinds == layout.INTERVALS, widths == counts + 1, (counts > 0) | (widths == n_levels))
    require(suits.all(), "a table does not suit its branches")
    _whole(notes[of_keys == layout.INTERVALS], 0, _EXPONENTS, "a margin")
    coded = of_keys == layout.CATEGORIES
    _whole(keys[coded], 0, n_levels.repeat(counts)[coded], "a category")
    _whole(notes[coded], 0, widths.repeat(counts)[coded], "a branch")
    return widths


def _check_leaves(block: Block, frame: Frame) -> None:
    leaves, cells = block.leaves, block.arrays.cells
    pointers, values, has_many = leaves["child"], leaves["threshold"], leaves["test"] == layout.MANY_CELLS
    require((has_many | (leaves["test"] == layout.ONE_CELL)).all(), "a leaf has an unknown kind")
    require(((pointers <= 0) & (has_many | (pointers > -frame.n_slots))).all(), "a leaf's class is out of range")
    require(np.isfinite(values).all() and np.isfinite(cells["amount"]).all(), "a leaf's value is not finite")
    require(frame.is_regression or ((values > 0).all() and (cells["amount"] >= 0).all()), "a share is negative")
    if not len(many := np.flatnonzero(has_many)):
        return
    low, high = block.stretch(block.bounds.cells, block.outer[many])
    require((pointers[many] > low - high).all() and (values[many] > 0).all(), "a leaf's cells are out of range")
    is_last, slots = cells["slot"] < 0, np.maximum(cells["slot"], ~cells["slot"])
    require(is_last[high - 1].all() and (slots < frame.n_slots).all(), "a cell is out of range")
    require((is_last[:-1] | (slots[1:] > slots[:-1])).all(), "cells are out of order")


def _check_statistics(block: Block, frame: Frame, n_thresholds: Indices) -> None:
    arrays, lengths = block.arrays, TreeArrays(*np.diff(block.bounds))
    n_leaves = block.by_tree(block.outer)
    n_annotated = lengths.nodes * (lengths.node_values > 0)
    wanted = {
        "leaf_rows": n_leaves,
        "leaf_weights": n_leaves,
        "leaf_losses": n_leaves * frame.is_regression,
        "margins": n_thresholds,
        "node_values": n_annotated * frame.n_slots,
        "node_losses": n_annotated,
        "node_squared_losses": n_annotated,
    }
    for name, length in wanted.items():
        require((getattr(lengths, name) == length).all(), f"the array {name} has the wrong length")
    for amounts in arrays.leaf_rows, arrays.leaf_weights:
        with np.errstate(over="ignore", invalid="ignore"):
            totals = np.add.reduceat(amounts, block.bounds.leaf_rows[:-1], dtype=np.float64)
        require((amounts >= 0).all() and (np.isfinite(totals) & (totals > 0)).all(), "a weight is out of range")
    _whole(arrays.margins, 0, _EXPONENTS, "a margin")
    require(np.isfinite(arrays.node_values).all(), "a node's value is not finite")
