"""Set up the traversal of trees by rows, and share it among threads. A *path* is one row in one tree."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.matrix import Matrix, SparseRows
from sapwood.engine.compiler.kernels import address_of_stage
from sapwood.engine.compiler.loader import load_engine
from sapwood.engine.inputs.matrix import matrix_struct
from sapwood.engine.predict.chains import COLUMN_KEYS, FEWEST_IN_A_SET, follow_chains, make_columns
from sapwood.engine.predict.dense import (
    has_other_tests,
    make_fractions,
    traverse_divided,
    traverse_row,
    traverse_rows,
)
from sapwood.engine.predict.perfect_tops import (
    MOST_COLUMNS,
    ROW_KEYS,
    TILE,
    cross_many_tops,
    cross_top,
    make_keys,
    make_tops,
)
from sapwood.engine.predict.sparse import traverse_sparse_rows
from sapwood.engine.predict.state import BLOCK, Block, Forest, PerfectTops, Traversal, make_block
from sapwood.engine.predict.tables import move_by_tables
from sapwood.engine.tree.arrays import TreeArrays
from sapwood.engine.tree.passes import sum_paths, sum_subtrees
from sapwood.runtime.threads import count_threads, map_in_order

_MIN_PATHS_FOR_THREADS = 2**15  # fewer would not repay the cost of handing them to threads
_PATHS_A_CALL = 2**22  # at most: smaller tasks share out more evenly, but each allocates its own scratch
_CACHED_BYTES = 2**18  # of a chunk's rows or keys: more reuse each tree for longer, but must stay in a core's cache
# The keys of a chunk are best kept in the nearest cache, unless the model is so large that reading it costs more.
_FEWEST_KEY_BYTES, _MOST_KEY_BYTES, _MODEL_TO_KEYS = 2**14, 2**20, 32
_FEW_DIVIDED = 16  # rows that stay in the calling thread: few, since a divided row may visit every node
_MIN_ROWS_FOR_TOPS, _MIN_PATHS_FOR_TOPS = 128, 2**15  # a smaller job would not repay building the perfect tops
_MIN_TREES_FOR_TOPS = 16  # for one row: fewer would not repay making its keys
_COLUMNS_A_TOP = 24  # making more keys than this for each tree costs more than its top saves
_MIN_STEPS_FOR_CHAINS = 14  # that a row takes in a set; at 12, following chains took as long as crossing tops
# Perfect tops take no more memory than their trees, nor than this, which the tops of so many trees could fill.
_MOST_TOP_BYTES, _MOST_TOPS = 2**28, 2**18


class Predictor:
    """A predictor keeps what the kernels need of some trees. Any number of threads may use it at once."""

    def __init__(
        self, trees: Sequence[TreeArrays], outputs: NDArray[Any], is_nominal: NDArray[np.bool_], shares: Any = None
    ) -> None:
        """Take each slot's output; and for one tree that divides rows, each node's share of its parent's weight."""
        load_engine()
        self.trees, self._n_slots, self._is_nominal = trees, len(outputs), np.array(is_nominal, np.int32)
        self._forest = Forest(
            trees=[tree.as_struct() for tree in trees], outputs=np.array(outputs), is_nominal=self._is_nominal
        )
        if has_other_tests(self._forest):
            self._forest.move_by_tables = address_of_stage(move_by_tables)
        if shares is not None:
            self._forest.trees[0].shares = shares
        self._tops: dict[bool, PerfectTops] = {}  # by the value of `votes`
        self._idle: tuple[list[Any], list[Any]] = [], []  # spare set-ups for one row, by the value of `votes`

    def mean_of_row(self, row: NDArray[Any], votes: bool) -> NDArray[np.float64] | None:
        """Return the trees' mean answer for one row, or None if it overflows.

        Setting up a traversal takes longer than running it for one row, so set-ups are kept and reused.
        """
        idle = self._idle[votes]
        try:
            block, values, sums = ready = idle.pop()
        except IndexError:
            block, values, sums = ready = self._set_up_row(votes)
        values[...] = row
        traverse_row(block)
        means = sums.copy() if block.is_finite else None
        idle.append(ready)
        return means

    def _set_up_row(self, votes: bool) -> tuple[Block, NDArray[Any], NDArray[Any]]:
        """Return a block for one row, with the arrays that take the row and receive its answer."""
        values, sums = np.empty((1, len(self._is_nominal))), np.empty((1, self._n_slots))
        traversal = Traversal(forest=self._forest, matrix=matrix_struct(values), sums=sums, votes=votes)
        if len(self.trees) >= _MIN_TREES_FOR_TOPS and self._tops_pay(len(self.trees)):
            self._add_tops(traversal, cross_many_tops)
        block = make_block(traversal, values.size * ROW_KEYS * TILE if traversal.make_keys else 0)
        block.is_one_row, block.stop = True, 1
        return block, values, sums

    def add_answers(
        self,
        sums: NDArray[np.float64],
        matrix: Matrix,
        n_jobs: int | None,
        *,
        rows: NDArray[np.int64] | None = None,
        trees: range | None = None,
        votes: bool = False,
        scale: float = 1.0,
        averages: bool = False,
    ) -> None:
        """Add to the matrix's rows × slots the answers of some trees for some rows, times `scale`, or their votes.

        With `averages`, each sum is then divided by the number of trees.
        """
        self._traverse(matrix, n_jobs, rows, trees, sums=sums, votes=votes, scale=scale, averages=averages)

    def find_leaves(
        self, matrix: Matrix, n_jobs: int | None, rows: NDArray[np.int64] | None = None
    ) -> NDArray[np.int64]:
        """Return, as the matrix's rows × trees, where in memory each row's leaf lies. Only `rows` are filled in."""
        leaves = np.empty((len(matrix), len(self.trees)), np.int64, order="F")
        self._traverse(matrix, n_jobs, rows, None, leaves=leaves)
        return leaves

    def _traverse(self, matrix: Matrix, n_jobs: int | None, rows: Any, trees: range | None, **fields: Any) -> None:
        """Choose a kernel and run it, on threads if the job is large. `fields` tell the `Traversal` what to fill."""
        trees = range(len(self.trees)) if trees is None else trees
        n_rows, n_columns = matrix.shape
        if rows is not None:
            n_rows, fields["rows"] = len(rows), rows
        traversal = Traversal(forest=self._forest, matrix=matrix_struct(matrix), **fields)
        traversal.first_tree, traversal.stop_tree = trees.start, trees.stop
        kernel, n_keys = traverse_rows, 0
        is_large = n_rows >= _MIN_ROWS_FOR_TOPS and n_rows * len(trees) >= _MIN_PATHS_FOR_TOPS
        if isinstance(matrix, SparseRows):
            kernel, n_keys = traverse_sparse_rows, n_columns
        elif is_large and self._has_chains and n_columns <= _COLUMNS_A_TOP * len(trees):
            traversal.make_keys, traversal.cross_top = address_of_stage(make_columns), address_of_stage(follow_chains)
            n_blocks = max(_CACHED_BYTES // (8 * n_columns * COLUMN_KEYS), 1)
            traversal.chunk, n_keys = n_blocks * BLOCK, n_blocks * n_columns * COLUMN_KEYS
        elif "sums" in fields and traversal.scale == 1 and is_large and self._tops_pay(len(trees)):
            self._add_tops(traversal, cross_top)
            n_bytes = min(max(self._n_bytes // _MODEL_TO_KEYS, _FEWEST_KEY_BYTES), _MOST_KEY_BYTES)
            traversal.chunk = max(n_bytes // (8 * n_columns * TILE), 4) * TILE
            n_keys = traversal.chunk * ROW_KEYS * n_columns
        else:
            traversal.chunk = max(_CACHED_BYTES // (n_columns * matrix.itemsize), BLOCK)
        make_scratch = partial(make_block, traversal, n_keys)
        if n_rows * len(trees) < _MIN_PATHS_FOR_THREADS:
            return kernel(make_scratch(), 0, n_rows)
        _run_on_threads(traversal, kernel, make_scratch, n_rows, n_jobs)

    def add_divided(self, sums: Any, matrix: Matrix, n_jobs: int | None, rows: NDArray[np.int64], scale: float) -> None:
        """Add the answers of one tree that divides rows among its branches, for some rows that lack values."""
        traversal = Traversal(
            forest=self._forest, matrix=matrix_struct(matrix), rows=rows, stop_tree=1, sums=sums, scale=scale
        )
        make_scratch = partial(make_fractions, traversal, len(self.trees[0].nodes))
        if len(rows) <= _FEW_DIVIDED:
            return traverse_divided(make_scratch(), 0, len(rows))
        _run_on_threads(traversal, traverse_divided, make_scratch, len(rows), n_jobs)

    @cached_property
    def _n_bytes(self) -> int:
        """Count the trees' memory."""
        return sum(tree.bytes_in_model for tree in self.trees)

    @cached_property
    def _shares(self) -> NDArray[np.float64]:
        """Return the share of the training rows that pass each node's test in the first tree, which stands for all."""
        tree = self.trees[0]
        rows = np.zeros(len(tree.nodes))
        rows[tree.leaves()] = tree.leaf_rows / tree.leaf_rows.sum()
        return sum_subtrees(tree.parents(), rows) * ~tree.is_leaf()

    @cached_property
    def _has_chains(self) -> bool:
        """Say whether rows would pass many tests as sets."""
        shares = self._shares[self.trees[0].has_threshold()]
        return bool(shares[shares >= FEWEST_IN_A_SET / BLOCK].sum() >= _MIN_STEPS_FOR_CHAINS)

    @cached_property
    def _rows_by_depth(self) -> NDArray[Any]:
        """Return the share of the rows that pass a test at each depth."""
        depths = sum_paths(self.trees[0].parents(), np.ones(len(self._shares))) - 1
        return np.bincount(depths.astype(np.int64), self._shares)

    def _tops_pay(self, n_trees: int) -> bool:
        """Say whether perfect tops save time when each row crosses so many trees."""
        return len(self._is_nominal) <= min(_COLUMNS_A_TOP * n_trees, MOST_COLUMNS) and len(self.trees) <= _MOST_TOPS

    def _add_tops(self, traversal: Traversal, cross: Any) -> None:
        """Give a traversal the perfect tops, which are built on first use, and the stages that cross them."""
        if traversal.votes not in self._tops:
            self._tops[traversal.votes] = make_tops(traversal, self._rows_by_depth, min(self._n_bytes, _MOST_TOP_BYTES))
        traversal.tops = self._tops[traversal.votes]
        traversal.make_keys, traversal.cross_top = address_of_stage(make_keys), address_of_stage(cross)


def _run_on_threads(
    traversal: Traversal, kernel: Any, make_scratch: Callable[[], Any], n_rows: int, n_jobs: int | None
) -> None:
    """Run a kernel over equal stretches of the rows, and stop every thread if the caller is interrupted."""
    n_threads, n_paths = count_threads(n_jobs), n_rows * (traversal.stop_tree - traversal.first_tree)
    n_tasks = n_threads * -(-n_paths // (n_threads * _PATHS_A_CALL))
    step = -(-n_rows // n_tasks)

    def traverse_from(start: int) -> None:
        """Traverse one stretch of rows, in scratch space of its own."""
        kernel(make_scratch(), start, min(start + step, n_rows))

    try:
        list(map_in_order(traverse_from, range(0, n_rows, step), n_threads))
    finally:
        traversal.cancelled = True
