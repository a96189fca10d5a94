"""Set up the walks of rows through trees, and share them among threads."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.encode import Matrix
from sapwood.data.schema import Kind
from sapwood.data.sparse import SparseRows
from sapwood.engine.compiler.jit import entry_of, prepare
from sapwood.engine.inputs.matrix import share_matrix
from sapwood.engine.predict.crowns import TILE, cross_crown, cross_crowns, crown_bytes, make_crowns, make_keys
from sapwood.engine.predict.sparse_walk import walk_sparse_rows
from sapwood.engine.predict.walk import make_pending, move_by_tables, walk_divided, walk_row, walk_rows
from sapwood.engine.predict.walk_state import BLOCK, Block, Crowns, Forest, Walk, make_block
from sapwood.model.statistics import Statistics
from sapwood.model.tree import Tree
from sapwood.runtime.threads import count_threads, map_in_order

_MIN_WALKS_TO_SHARE = 2**15  # rows × trees
_WALKS_A_TASK = 2**22
_CACHED_BYTES = 2**18  # of the matrix or its keys, on each thread
_FEW_DIVIDED = 16  # such a row may visit every node
_MIN_ROWS_FOR_CROWNS, _MIN_WALKS_FOR_CROWNS = 128, 2**15
_MIN_TREES_FOR_CROWNS = 16  # of one row
_COLUMNS_A_CROWN = 24  # making more keys than this for each tree costs more than its crown saves
_MOST_CROWN_BYTES = 2**28


class Walker:
    """Keeps what the kernels need of some trees. Any number of threads may use it at once."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self.trees, self._n_slots = trees, len(trees[0].outputs.of_slots)
        self._is_nominal = np.array([column.kind is Kind.NOMINAL for column in trees[0].schema.columns], np.int32)
        self._forest = Forest(
            trees=[tree.arrays.share() for tree in trees],
            outputs=np.array(trees[0].outputs.of_slots),
            is_nominal=self._is_nominal,
        )
        if any(len(tree.arrays.tables) or len(tree.arrays.categories) for tree in trees):
            self._forest.move_by_tables = prepare(move_by_tables)
        if trees[0].divides_rows:  # only single trees do
            statistics = Statistics(trees[0])
            self._forest.trees[0].shares = statistics.weights / statistics.weights[statistics.parents]
        self._crowns: dict[bool, Crowns] = {}  # by way of voting, like the next
        self._idle: tuple[list[Any], list[Any]] = [], []

    def mean_of_row(self, row: NDArray[Any], votes: bool) -> NDArray[np.float64] | None:
        """None if it overflows. Setting a walk up takes longer than walking one row, so walks are kept."""
        idle = self._idle[votes]
        try:
            kernel, block, values, sums = ready = idle.pop()
        except IndexError:
            kernel, block, values, sums = ready = self._set_up_row(votes)
        values[...] = row
        means = sums.copy() if kernel(block) else None
        idle.append(ready)
        return means

    def _set_up_row(self, votes: bool) -> tuple[Callable[[Block], bool], Block, NDArray[Any], NDArray[Any]]:
        values, sums = np.empty((1, len(self._is_nominal))), np.empty((1, self._n_slots))
        walk = Walk(forest=self._forest, matrix=share_matrix(values), sums=sums, votes=votes)
        if len(self.trees) >= _MIN_TREES_FOR_CROWNS and self._crowns_pay(len(self.trees)):
            self._add_crowns(walk, cross_crowns)
        block = make_block(walk, values.size * TILE if walk.make_keys else 0)
        block.is_one_row, block.stop = True, 1
        return entry_of(walk_row), block, values, sums

    def walk(self, matrix: Matrix, n_jobs: int | None, trees: range | None = None, **fields: Any) -> None:
        """`fields` are those of a `Walk`: what to fill, and perhaps for which rows."""
        trees = range(len(self.trees)) if trees is None else trees
        n_rows, n_columns = matrix.shape
        if "rows" in fields:
            n_rows = len(fields["rows"])
        walk = Walk(forest=self._forest, matrix=share_matrix(matrix), **fields)
        walk.first_tree, walk.stop_tree = trees.start, trees.stop
        kernel, n_keys = walk_rows, 0
        is_large = n_rows >= _MIN_ROWS_FOR_CROWNS and n_rows * len(trees) >= _MIN_WALKS_FOR_CROWNS
        if isinstance(matrix, SparseRows):
            kernel, n_keys = walk_sparse_rows, n_columns
        elif "sums" in fields and walk.scale == 1 and is_large and self._crowns_pay(len(trees)):
            self._add_crowns(walk, cross_crown)
            walk.chunk = max(_CACHED_BYTES // (8 * n_columns * TILE), 4) * TILE
            n_keys = walk.chunk * n_columns
        else:
            walk.chunk = max(_CACHED_BYTES // (n_columns * matrix.itemsize), BLOCK)
        make_room = partial(make_block, walk, n_keys)
        if n_rows * len(trees) < _MIN_WALKS_TO_SHARE:
            return entry_of(kernel)(make_room(), 0, n_rows)
        _share(walk, kernel, make_room, n_rows, n_jobs)

    def walk_divided(self, matrix: Matrix, n_jobs: int | None, rows: NDArray[np.int64], **fields: Any) -> None:
        """For rows that lack values, through one tree that divides them."""
        walk = Walk(forest=self._forest, matrix=share_matrix(matrix), rows=rows, stop_tree=1, **fields)
        make_room = partial(make_pending, walk, len(self.trees[0].arrays.nodes))
        if len(rows) <= _FEW_DIVIDED:
            return walk_divided(make_room(), 0, len(rows))
        _share(walk, walk_divided, make_room, len(rows), n_jobs)

    def _crowns_pay(self, n_trees: int) -> bool:
        return (
            len(self._is_nominal) <= _COLUMNS_A_CROWN * n_trees
            and len(self.trees) * crown_bytes(self._n_slots) <= _MOST_CROWN_BYTES
        )

    def _add_crowns(self, walk: Walk, cross: Any) -> None:
        if walk.votes not in self._crowns:
            self._crowns[walk.votes] = make_crowns(walk)
        walk.crowns = self._crowns[walk.votes]
        walk.make_keys, walk.cross_crown = prepare(make_keys), prepare(cross)


def _share(walk: Walk, kernel: Any, make_room: Callable[[], Any], n_rows: int, n_jobs: int | None) -> None:
    n_threads, n_walks = count_threads(n_jobs), n_rows * (walk.stop_tree - walk.first_tree)
    n_tasks = n_threads * -(-n_walks // (n_threads * _WALKS_A_TASK))
    step = -(-n_rows // n_tasks)
    prepare(kernel)

    def walk_from(start: int) -> None:
        kernel(make_room(), start, min(start + step, n_rows))

    try:
        list(map_in_order(walk_from, range(0, n_rows, step), n_threads))
    finally:
        walk.cancelled = True
