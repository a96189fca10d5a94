"""This module defines how a tree lies in memory, and what its conditions mean.

Node 0 is the root. A node's children lie side by side, after it. `test` packs a column, a kind and two flags:

| Kind | `threshold` | `child` |
|---|---|---|
| `THRESHOLD` | values at or below it go left | how far on the first child lies |
| `CATEGORY_MASK` | a bit for each code that goes left | the same |
| `CATEGORY_LIST` | where in `categories` the count, then the sorted codes that go left, start | the same |
| `INTERVALS` | where its table starts. The keys are upper limits, and a key's note is its margin | the same |
| `CATEGORIES` | the same. The keys are codes, and a key's note is its branch | the same |
| `WEIGHTED_SUM` | the same. The column in `test` is its first term's | the same |
| `ONE_CELL` (a leaf) | the value of its one slot: a mean, or a share of 1 | −slot |
| `MANY_CELLS` (a leaf) | what its cells' amounts are divided by | −(where its cells start) |

The listed categories are those of the lighter branch, so a category that no row brought follows the heavier one.

A table holds the number of branches, the branch of missing values, the number of keys, the sorted keys, and a note for
each. What matches no key takes the last branch, but with no keys a code is its own branch. A leaf that no row reached
has no weight, and its parent's values.

A sum's table counts terms instead of keys. It goes on with its threshold, margin and tolerance, and for each term the
column, the weight, and the term's share of the terms' standard deviations. Terms are added in that order, and NaN is
missing. No training row changes sides if the threshold moves by less than the margin, and each weight by less than the
tolerance as a share. Margins and tolerances are the biased exponents of powers of two.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, routine
from sapwood.engine.compiler.simd import as_longs, rarely, where
from sapwood.engine.compiler.structs import Floats, Ints, Struct, record, tail
from sapwood.engine.inputs.matrix import Matrix, count_below, value_at

NODE = record(threshold=np.float64, child=np.int32, test=np.int32)
CELL = np.dtype([("slot", np.int32), ("amount", np.float64)])  # a leaf's last cell holds ~slot

MISSING_GOES_RIGHT = 1
SAW_MISSING = 2  # the route of missing values was learned, not taken from the heavier branch
THRESHOLD, CATEGORY_MASK, ONE_CELL, MANY_CELLS, CATEGORY_LIST, INTERVALS, CATEGORIES, WEIGHTED_SUM = range(0, 32, 4)
KIND = 7 << 2
COLUMN_SHIFT = 5
MAX_COLUMNS = 2 ** (31 - COLUMN_SHIFT)
MASK_CODES = 53  # the bits that a float64 holds exactly
N_BRANCHES, MISSING_BRANCH, N_KEYS, KEYS = range(4)  # indices in a table
SUM_THRESHOLD, SUM_MARGIN, SUM_TOLERANCE, TERMS = range(KEYS, KEYS + 4)


class TreeStruct(Struct):
    """Kernels read and write a tree through this struct."""

    nodes: Annotated[NDArray[Any], NODE]
    cells: Annotated[NDArray[Any], CELL]
    categories: Ints
    tables: Floats
    shares: Floats  # of each node in its parent's weight, where rows with a missing value are divided


def table_length(test: Any, n_keys: Any) -> Any:
    """Return the length of a test's table, given its number of keys or terms."""
    return KEYS + 2 * n_keys + (test & KIND == WEIGHTED_SUM) * (TERMS - KEYS + n_keys)


def table_lengths(tables: Floats, tests: NDArray[Any], starts: NDArray[Any]) -> NDArray[np.int64]:
    """Return the length of each of some tests' tables, given where they start."""
    return table_length(tests, tables[starts + N_KEYS].astype(np.int64))


@inline
def tested_value_with(
    tree: TreeStruct, test: int, threshold: float, matrix: Matrix, row: int, sets: Any, changed: int, donor: int
) -> float:
    """Return the value or weighted sum that a node tests, with the donor's values where `sets` has `changed`."""
    if test & KIND != WEIGHTED_SUM:
        return value_at(
            matrix, donor if changed >= 0 and sets[test >> COLUMN_SHIFT] == changed else row, test >> COLUMN_SHIFT
        )
    table, total = tail(tree.tables, int(threshold)), 0.0
    for at in range(TERMS, TERMS + 3 * int(table[N_KEYS]), 3):
        column = int(table[at])
        total += table[at + 1] * value_at(matrix, donor if changed >= 0 and sets[column] == changed else row, column)
    return total


@routine
def tested_value(tree: TreeStruct, test: int, threshold: float, matrix: Matrix, row: int) -> float:
    """Return the value or weighted sum that a node tests in a row."""
    return tested_value_with(tree, test, threshold, matrix, row, tree.categories, -1, row)  # no set is read


@inline
def sum_branch(table: Floats, value: float) -> int:
    """Return the branch that a weighted sum of this value takes."""
    return where(value == value, int(value > table[SUM_THRESHOLD]), int(table[MISSING_BRANCH]))


@routine
def _look_up(tree: TreeStruct, test: int, start: int, value: float) -> int:
    """Return the branch that a value takes at a test whose list or table begins at `start`."""
    if test & KIND == CATEGORY_LIST:
        if value != value:
            return test & MISSING_GOES_RIGHT
        count, codes = tree.categories[start], tail(tree.categories, start + 1)
        at = count_below(codes, count, value)
        return int(at == count or codes[at] != value)
    table = tail(tree.tables, start)
    if test & KIND == WEIGHTED_SUM:
        return sum_branch(table, value)
    if value != value:
        return int(table[MISSING_BRANCH])
    count, keys = int(table[N_KEYS]), tail(table, KEYS)
    if test & KIND == INTERVALS:
        return count_below(keys, count, value)
    if not count:
        return int(value)
    at = int(value) if value < count and keys[int(value)] == value else count_below(keys, count, value)
    return int(keys[count + at] if at < count and keys[at] == value else table[N_BRANCHES] - 1)


@inline
def threshold_branch(test: int, threshold: float, value: float) -> int:
    """Return the branch that a value takes at a `THRESHOLD`."""
    return (value > threshold) | (value != value) & test & MISSING_GOES_RIGHT


@inline
def simple_branch(test: int, threshold: float, value: float) -> int:
    """Return the branch that a value takes at a `THRESHOLD` or a `CATEGORY_MASK`."""
    unlisted = ~as_longs(threshold) >> (as_longs(where(value < MASK_CODES, value, float(MASK_CODES))) & 63) & 1
    return where((test & CATEGORY_MASK != 0) & (value == value), unlisted, threshold_branch(test, threshold, value))


@inline
def branch_of(tree: TreeStruct, test: int, threshold: float, value: float) -> int:
    """Return the branch that a value takes at a test of any kind."""
    if rarely(test & CATEGORY_LIST != 0):  # every kind with a list or a table has this bit
        return _look_up(tree, test, int(threshold), value)
    return simple_branch(test, threshold, value)


@inline
def count_branches(tree: TreeStruct, split: Any) -> int:
    """Return the number of an inner node's children."""
    return int(tree.tables[int(split.threshold) + N_BRANCHES]) if split.test & KIND >= INTERVALS else 2


@inline
def read_cell(tree: TreeStruct, leaf: Any, number: int) -> tuple[int, float, bool]:
    """Return the slot and the value of one of a leaf's cells, counted from 0, and whether it is the last."""
    if leaf.test & KIND == ONE_CELL:
        return -leaf.child, leaf.threshold, True
    cell = tree.cells[number - leaf.child]
    return max(cell.slot, ~cell.slot), cell.amount / leaf.threshold, cell.slot < 0
