"""Which rows each tree of a forest left out, for rows that are given again after the fit."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.learn.dataset import Dataset
from sapwood.learn.sampling import Bootstrap
from sapwood.model.ensemble import Ensemble
from sapwood.model.tree import Tree

Rows = NDArray[np.int64]
LeftOut = Iterator[tuple[Tree, Rows]]  # each tree with the rows that it did not draw
_TREES_CHECKED = 3
_ALWAYS_ORDERED = 2**16


class Draws(NamedTuple):
    """What a tree grew on. With its seed, the bootstrap gives its rows; with none, it had them all."""

    n_rows: int
    bootstrap: Bootstrap | None
    digest: int  # of the targets, in their order

    @classmethod
    def of(cls, training: Dataset, bootstrap: Bootstrap | None) -> "Draws":
        return cls(len(training.matrix), bootstrap, _digest(training.targets))

    def counts(self, seed: int) -> NDArray[np.float64]:
        return self.bootstrap.counts(seed) if self.bootstrap else np.ones(self.n_rows)

    def has_units_of(self, other: "Draws") -> bool:
        """Whether both keep the same rows together, and give them the same weights."""
        if not (self.bootstrap and other.bootstrap):
            return True
        one, two = self.bootstrap.design, other.bootstrap.design
        return all(map(np.array_equal, one[:3], two[:3]))  # type: ignore[arg-type]


def _digest(values: NDArray[Any]) -> int:
    return zlib.crc32(np.ascontiguousarray(values).data)


def draws_of(trees: list[Any]) -> list[Draws] | None:
    """None if some tree does not know its own, as after a conversion or a fit on a cluster."""
    found = [vars(tree).get("_draws") for tree in trees]
    return None if None in found else found


def order_of(rows: Dataset) -> Rows:
    """An order of the rows that depends only on their values."""
    return np.argsort(rows.hashes + rows.target_hashes)


def keep_order(training: Dataset, trees: Sequence[Tree]) -> NDArray[np.uint32] | None:
    """With this, the rows can be given again in any order. A small forest of a large table does without."""
    n_rows = len(training.matrix)
    is_cheap = n_rows <= _ALWAYS_ORDERED or n_rows <= sum(len(tree.arrays.leaf_rows) for tree in trees)
    return order_of(training).astype(np.uint32) if is_cheap else None


def left_out_rows(trees: list[Any], indices: Rows | None = None) -> LeftOut:
    """`indices` has the number that each row had in the fit, if that differs."""
    for tree in trees:
        counts = tree._draws.counts(tree.random_state)
        yield tree.tree_._tree, np.flatnonzero((counts if indices is None else counts[indices]) == 0)


def find_indices(trees: list[Any], rows: Dataset, order: NDArray[Any] | None) -> Rows | None:
    """The number that each row had in the fit; None unless these are the rows that all the trees drew from."""
    if (draws := draws_of(trees)) is None or any(each.n_rows != len(rows.matrix) for each in draws):
        return None
    indices = np.arange(len(rows.matrix))
    if _give_the_leaves(trees, rows, indices):
        return indices
    if order is None or len(order) != len(indices):
        return None
    indices[order_of(rows)] = order
    return indices if _give_the_leaves(trees, rows, indices) else None


def _give_the_leaves(trees: list[Any], rows: Dataset, indices: Rows) -> bool:
    """Whether the targets are those of each fit, and the rows that its first trees drew fill their leaves."""
    targets, by_fit = np.empty_like(rows.targets), dict[int, list[Any]]()
    targets[indices] = rows.targets
    for tree in trees:
        by_fit.setdefault(id(tree._draws), []).append(tree)
    if {own[0]._draws.digest for own in by_fit.values()} != {_digest(targets)}:
        return False
    for each in (each for own in by_fit.values() for each in own[:_TREES_CHECKED] if each._draws.bootstrap):
        tree, drawn = each.tree_._tree, np.flatnonzero(each._draws.counts(each.random_state)[indices])
        reached = np.bincount(Ensemble([tree]).leaves_of(rows.matrix, drawn, None), minlength=len(tree.arrays.nodes))
        if not np.array_equal(reached[tree.arrays.leaves()], tree.arrays.leaf_rows):
            return False
    return True
