"""Which rows each tree of a forest left out, for rows that are given again after the fit."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.learn.dataset import Dataset
from sapwood.model.draws import Bootstrap, Draws
from sapwood.model.ensemble import Ensemble
from sapwood.model.tree import Tree

Rows = NDArray[np.int64]
LeftOut = Iterator[tuple[Tree, Rows]]  # each tree with the rows that it did not draw
_TREES_CHECKED = 3
_ALWAYS_ORDERED = 2**16


def describe_draws(training: Dataset, bootstrap: Bootstrap | None) -> Draws:
    """Return what each tree of a fit keeps, to tell its rows again."""
    return Draws(len(training.matrix), bootstrap, _digest(training.targets))


def _digest(values: NDArray[Any]) -> int:
    return zlib.crc32(np.ascontiguousarray(values).data)


def draws_of(trees: Sequence[Tree]) -> list[Draws] | None:
    """Return each tree's draws; or None if some tree does not know its own."""
    found = [tree.draws for tree in trees if tree.draws]
    return found if len(found) == len(trees) else None


def order_of(rows: Dataset) -> Rows:
    """An order of the rows that depends only on their values."""
    return np.argsort(rows.hashes + rows.target_hashes)


def keep_order(training: Dataset, trees: Sequence[Tree]) -> NDArray[np.uint32] | None:
    """With this, the rows can be given again in any order. A small forest of a large table does without."""
    n_rows = len(training.matrix)
    is_cheap = n_rows <= _ALWAYS_ORDERED or n_rows <= sum(len(tree.arrays.leaf_rows) for tree in trees)
    return order_of(training).astype(np.uint32) if is_cheap else None


def left_out_rows(trees: Sequence[Tree], indices: Rows | None = None) -> LeftOut:
    """Yield each tree with the rows that it did not draw. `indices` has each row's number in the fit."""
    for tree, draws in zip(trees, draws_of(trees) or (), strict=True):
        counts = draws.counts(tree.seed)
        yield tree, np.flatnonzero((counts if indices is None else counts[indices]) == 0)


def find_indices(trees: Sequence[Tree], rows: Dataset, order: NDArray[Any] | None) -> Rows | None:
    """Return the number that each row had in the fit; None unless these are the rows that all the trees drew from."""
    if (draws := draws_of(trees)) is None or any(each.n_rows != len(rows.matrix) for each in draws):
        return None
    indices, drawn = np.arange(len(rows.matrix)), list(zip(trees, draws, strict=True))
    if _give_the_leaves(drawn, rows, indices):
        return indices
    if order is None or len(order) != len(indices):
        return None
    indices[order_of(rows)] = order
    return indices if _give_the_leaves(drawn, rows, indices) else None


def grew_on(trees: Sequence[Tree], training: Dataset, draws: Draws) -> bool:
    """Tell whether the trees grew on these rows, in this order, and with these weights and groups."""
    earlier = {id(each): each for each in draws_of(trees) or ()}
    return find_indices(trees, training, None) is not None and all(map(draws.has_units_of, earlier.values()))


def _give_the_leaves(trees: list[tuple[Tree, Draws]], rows: Dataset, indices: Rows) -> bool:
    """Tell whether the targets are those of each fit, and the rows that its first trees drew fill their leaves."""
    targets, by_fit = np.empty_like(rows.targets), dict[int, list[tuple[Tree, Draws]]]()
    targets[indices] = rows.targets
    for tree, draws in trees:
        by_fit.setdefault(id(draws), []).append((tree, draws))
    if {draws.digest for _, draws in trees} != {_digest(targets)}:
        return False
    for tree, draws in (each for own in by_fit.values() for each in own[:_TREES_CHECKED] if each[1].bootstrap):
        drawn = np.flatnonzero(draws.counts(tree.seed)[indices])
        reached = np.bincount(Ensemble([tree]).leaves_of(rows.matrix, drawn, None), minlength=len(tree.arrays.nodes))
        if not np.array_equal(reached[tree.arrays.leaves()], tree.arrays.leaf_rows):
            return False
    return True
