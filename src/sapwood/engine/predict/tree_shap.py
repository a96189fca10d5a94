"""Compute a tree's exact Shapley values, those of path-dependent TreeSHAP (Lundberg et al., 2020).

On the path to a leaf, let z be the share of the training weight that passes a column's tests, and o the share of
the row that does. With f = z(1 − t) + o·t, the leaf's value v gives that column v (o − z) ∫ Π f dt over the other
columns, from 0 to 1. The integrand is a polynomial, so Gauss–Legendre points integrate it exactly. All its factors are
positive there, so no depth makes it unstable. Products are built on the way down, and their sums on the way up,
so a row takes time in proportion to nodes × points × slots.
"""

from functools import cache
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.simd import Vector, full, lane, load, maximum, store, where
from sapwood.engine.compiler.structs import Floats, Ints, Longs, Struct, record, size, zeroed
from sapwood.engine.inputs.matrix import Matrix, matrix_struct, value_at
from sapwood.engine.node.state import LANES
from sapwood.engine.tree.arrays import TreeArrays
from sapwood.engine.tree.nodes import (
    COLUMN_SHIFT,
    KIND,
    MISSING_GOES_RIGHT,
    THRESHOLD,
    TreeStruct,
    branch_of,
    count_branches,
)
from sapwood.engine.tree.passes import sum_paths
from sapwood.runtime.threads import map_in_order

# A node on the path. `earlier` is the depth of the last one that the same column led to, or 0. `passing` is z.
_STEP = record(node=np.int64, column=np.int64, next_branch=np.int64, earlier=np.int64, passing=np.float64)
_TINY = 1e-300  # keeps 1 / f finite where neither the row nor any training weight passes
_BRIEF = 2**16  # nodes × rows: less would not repay threads, and is done in the calling one


class ShapTree(Struct):
    """This struct holds one tree, the rows to explain and their results, which threads share."""

    tree: TreeStruct  # with its shares
    columns: Longs  # that it tests
    values: Floats  # nodes × slots
    n_slots: int
    points: Floats
    point_weights: Floats
    n_points: int
    divides_rows: bool
    matrix: Matrix
    results: Floats  # rows × columns × slots, added to
    cancelled: bool


class Path(Struct):
    """A path holds one thread's state at each depth from the root to the current node, for `LANES` rows at once."""

    steps: Annotated[NDArray[Any], _STEP]
    branches: Ints  # that the rows take, or −1 where they are divided
    reaching: Floats  # o, of the column that led to the node
    inverses: Floats  # × points: 1 / f
    products: Floats  # × points: Π f over the columns on the path
    sums: Floats  # × slots × points: Σ v Π f over the leaves below that have been visited
    values: Floats  # by column: the rows' values
    credits: Floats  # by column × slots
    last_use: Ints  # by column: the depth of the last node that it led to, or 0


def _make_path(shap: ShapTree, depth: int) -> Path:
    """Allocate one thread's path, for a tree of this depth."""
    capacity = (depth + 1) * LANES
    return Path(
        steps=np.zeros(depth + 1, _STEP),
        branches=zeroed(capacity, np.int32),
        reaching=np.ones(capacity),
        inverses=np.ones(capacity * shap.n_points),
        products=np.ones(capacity * shap.n_points),
        sums=zeroed(capacity * shap.n_points * shap.n_slots, np.float64),
        values=zeroed(shap.matrix.n_columns * LANES, np.float64),
        credits=zeroed(shap.matrix.n_columns * shap.n_slots * LANES, np.float64),
        last_use=zeroed(shap.matrix.n_columns, np.int32),
    )


@inline
def _at(table: Floats, index: int) -> Vector:
    """Load the vector with this index from a table of vectors."""
    return load(table, index * LANES, LANES)


@inline
def _open(shap: ShapTree, path: Path, depth: int) -> None:
    """Start a node's sums, and find the rows' branches."""
    step, n_points = path.steps[depth], shap.n_points
    node, step.next_branch = shap.tree.nodes[step.node], 0
    for slot in range(shap.n_slots):
        value = shap.values[step.node * shap.n_slots + slot] if node.child <= 0 else 0.0
        for i in range(n_points):
            store(
                path.sums,
                ((depth * shap.n_slots + slot) * n_points + i) * LANES,
                _at(path.products, depth * n_points + i) * value,
            )
    if node.child <= 0:
        return
    values = _at(path.values, node.test >> COLUMN_SHIFT)
    is_known, at = values == values, depth * LANES
    if node.test & KIND == THRESHOLD:
        branches = where(is_known, where(values > node.threshold, full(1, LANES), 0), node.test & MISSING_GOES_RIGHT)
        store(path.branches, at, branches)
    else:
        for i in range(LANES):
            path.branches[at + i] = branch_of(shap.tree, node.test, node.threshold, lane(values, i))
    if shap.divides_rows:
        store(path.branches, at, where(is_known, load(path.branches, at, LANES), -1))


@inline
def _descend(shap: ShapTree, path: Path, depth: int) -> None:
    """Step from the node at `depth` to its next child."""
    parent, step, n_points = path.steps[depth], path.steps[depth + 1], shap.n_points
    node, branch = shap.tree.nodes[parent.node], parent.next_branch
    parent.next_branch, step.node = branch + 1, parent.node + node.child + branch
    step.column = node.test >> COLUMN_SHIFT
    step.earlier, path.last_use[step.column] = path.last_use[step.column], depth + 1
    share, taken = shap.tree.shares[step.node], load(path.branches, depth * LANES, LANES)
    step.passing = path.steps[step.earlier].passing * share
    reaching = _at(path.reaching, step.earlier) * where(taken < 0, share, where(taken == branch, full(1.0, LANES), 0.0))
    store(path.reaching, (depth + 1) * LANES, reaching)
    for i in range(n_points):
        factor = reaching * shap.points[i] + step.passing * (1 - shap.points[i])
        at = ((depth + 1) * n_points + i) * LANES
        store(path.inverses, at, 1 / maximum(factor, _TINY))
        store(
            path.products,
            at,
            _at(path.products, depth * n_points + i) * factor * _at(path.inverses, step.earlier * n_points + i),
        )


@inline
def _ascend(shap: ShapTree, path: Path, depth: int) -> None:
    """Credit the column that led to the node at `depth`, less what its earlier test will be credited for it."""
    step, n_points, n_slots = path.steps[depth], shap.n_points, shap.n_slots
    earlier = step.earlier
    gap = _at(path.reaching, depth) - step.passing
    earlier_gap = _at(path.reaching, earlier) - path.steps[earlier].passing
    for slot in range(n_slots):
        credit = full(0.0, LANES)
        for i in range(n_points):
            own, above = (depth * n_slots + slot) * n_points + i, ((depth - 1) * n_slots + slot) * n_points + i
            part = gap * _at(path.inverses, depth * n_points + i) - earlier_gap * _at(
                path.inverses, earlier * n_points + i
            )
            credit += _at(path.sums, own) * part * shap.point_weights[i]
            store(path.sums, above * LANES, _at(path.sums, above) + _at(path.sums, own))
        at = step.column * n_slots + slot
        store(path.credits, at * LANES, _at(path.credits, at) + credit)
    path.last_use[step.column] = earlier


@inline
def _hand_over(shap: ShapTree, path: Path, first_row: int, n_rows: int) -> None:
    """Move the tested columns' credits from the lanes to their rows' results."""
    for index in range(size(shap.columns)):
        for at in range(shap.columns[index] * shap.n_slots, (shap.columns[index] + 1) * shap.n_slots):
            for i in range(n_rows):
                shap.results[(first_row + i) * shap.matrix.n_columns * shap.n_slots + at] += path.credits[
                    at * LANES + i
                ]
            store(path.credits, at * LANES, full(0.0, LANES))


@kernel
def _add_rows(shap: ShapTree, path: Path, start: int, stop: int) -> None:
    """Add the tree's Shapley values for a stretch of rows."""
    path.steps[0].passing = 1.0
    for first_row in range(start, stop, LANES):
        depth, n_rows = 0, min(LANES, stop - first_row)
        for index in range(size(shap.columns)):
            for i in range(n_rows):
                path.values[shap.columns[index] * LANES + i] = value_at(shap.matrix, first_row + i, shap.columns[index])
        _open(shap, path, 0)
        while not shap.cancelled:
            node = shap.tree.nodes[path.steps[depth].node]
            if node.child > 0 and path.steps[depth].next_branch < count_branches(shap.tree, node):
                _descend(shap, path, depth)
                depth += 1
                _open(shap, path, depth)
            elif depth:
                _ascend(shap, path, depth)
                depth -= 1
            else:
                break
        _hand_over(shap, path, first_row, n_rows)


@cache
def _quadrature(n_points: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the Gauss–Legendre points from 0 to 1, and their weights."""
    from scipy.special import roots_sh_legendre

    return roots_sh_legendre(n_points)


def add_tree_shap(
    results: NDArray[np.float64],
    matrix: Any,
    tree: TreeArrays,
    shares: NDArray[np.float64],
    values: NDArray[np.float64],
    divides_rows: bool,
    n_threads: int,
) -> None:
    """Add one tree's Shapley values to rows × columns × slots, given each node's share of its parent and its values."""
    n_rows, depth = len(matrix), int(sum_paths(tree.parents(), np.ones(len(shares))).max())
    shap = ShapTree(tree=tree.as_struct(), values=values, n_slots=values.shape[1], divides_rows=divides_rows)
    shap.columns = np.flatnonzero(np.bincount(tree.columns()[~tree.is_leaf()]))
    shap.points, shap.point_weights = _quadrature((min(depth, len(shap.columns)) + 1) // 2 or 1)
    shap.n_points, shap.tree.shares, shap.matrix, shap.results = (
        len(shap.points),
        shares,
        matrix_struct(matrix),
        results,
    )
    step = -(-n_rows // (LANES * n_threads)) * LANES

    def add_from(start: int) -> None:
        """Add the values of one stretch of rows, with a path of its own."""
        _add_rows(shap, _make_path(shap, depth), start, min(start + step, n_rows))

    try:
        list(map_in_order(add_from, range(0, n_rows, step), n_threads if len(shares) * n_rows > _BRIEF else 0))
    finally:
        shap.cancelled = True
