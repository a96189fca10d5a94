"""Recognise a model's training rows in any order, from a summary that holds none of them."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.engine import load_engine
from sapwood.learn.dataset import Dataset
from sapwood.learn.hashes import Hashes
from sapwood.model.provenance import FINGERPRINT_BINS, Fingerprint
from sapwood.runtime.threads import count_threads, meanwhile

_MOST_ROWS, _BITS_A_ROW = 2**13, 8  # one new row in thirty then passes for a training row, so no single one is proved
_BRIEF = 2**17  # values: a thread would cost as much as hashing fewer
_SHIFTS = np.array([0, 13, 26], np.uint64)[:, None]  # the parts of a hash that each set a bit
_BIN_SHIFT = np.uint64(65 - FINGERPRINT_BINS.bit_length())
_FEWEST_COPIED, _MOST_COPIES = 30, 3
_CHANCE, _LEAST_SHARE = 0.005, 0.05


class Sketch(NamedTuple):
    """What a fingerprint is made from. Those of a table's parts can be joined."""

    hashes: Hashes  # sorted: those of all the rows whose hash is at most `limit`
    limit: int
    histogram: NDArray[np.float64]  # the weight in each of a few bins, by a hash of the inputs and the target


def sketch(rows: Dataset) -> Sketch:
    hashes, weights = rows.hashes, rows.sample_weights
    bins = ((hashes + rows.target_hashes) >> _BIN_SHIFT).view(np.int64)
    histogram = np.bincount(bins, weights, FINGERPRINT_BINS).astype(np.float64)
    if rows.weights is not None:
        hashes = hashes[rows.weights > 0]
    limit = (2**64 - 1) * min(_MOST_ROWS, len(hashes)) // max(len(hashes), 1)
    return Sketch(np.sort(hashes[hashes <= limit] if len(hashes) > _MOST_ROWS else hashes), limit, histogram)


def join(parts: Sequence[Sketch], n_rows: int) -> Sketch:
    limit = (2**64 - 1) * min(_MOST_ROWS, n_rows) // n_rows
    hashes = np.concatenate([part.hashes[part.hashes <= limit] for part in parts])
    return Sketch(np.sort(hashes), limit, np.sum([part.histogram for part in parts], axis=0))


def fingerprint_of(rows: Sketch) -> Fingerprint:
    hashes, chance = rows.hashes, 0.0
    if (is_repeat := hashes[1:] == hashes[:-1]).any():
        starts = np.flatnonzero(np.concatenate([[True], ~is_repeat, [True]]))
        sizes = starts[1:] - starts[:-1]
        # If every row is there twice, a pair is as rare as a single row would be.
        copies = sizes.min() if len(sizes) >= _FEWEST_COPIED and sizes.min() <= _MOST_COPIES else 1
        hashes, chance = hashes[starts[:-1]], sizes[sizes >= 2 * copies].sum() / len(hashes)
    bits = np.zeros(_BITS_A_ROW * max(len(hashes), 16), bool)
    bits[_bit_indices(hashes, len(bits))] = True
    return Fingerprint(np.packbits(bits), rows.limit, float(chance), rows.histogram)


def share_recognised(fingerprint: Fingerprint, rows: Dataset) -> float | None:
    """About what share of these rows the model learned from, beyond those that chance repeats; None if unsure."""
    from scipy.special import bdtrc

    if _histograms_agree(fingerprint.histogram, sketch(rows).histogram):
        return 1.0
    hashes, bits = rows.hashes[rows.row_weights > 0], np.unpackbits(fingerprint.bits).astype(bool)
    hashes = np.unique(hashes[hashes <= fingerprint.limit])
    n_found, n_rows = int(bits[_bit_indices(hashes, len(bits))].all(axis=0).sum()), len(hashes)
    unsure = 3 * np.sqrt(2 * fingerprint.chance * (1 - fingerprint.chance) / len(fingerprint.bits))
    chance = min(fingerprint.chance + unsure, 1.0)
    usual = chance + (1 - chance) * bits.mean() ** len(_SHIFTS)
    if n_found > n_rows * usual and bdtrc(n_found - 1, n_rows, usual) < _CHANCE:
        share = (n_found / n_rows - usual) / (1 - usual)
        return float(share) if share >= _LEAST_SHARE else 0.0
    return None if n_found == n_rows and chance < 0.5 else 0.0


def _histograms_agree(fitted: NDArray[np.float64], histogram: NDArray[np.float64]) -> bool:
    """In a table of few categories every new row is like an old one, but two samples differ in their counts."""
    with np.errstate(over="ignore", invalid="ignore"):
        gap, by_chance = abs(histogram - fitted).sum(), np.sqrt(histogram + fitted).sum()
        return bool(gap <= min(0.1 * by_chance, 0.05 * fitted.sum()))


class Deferred:
    """Stands for a small table's fingerprint, which would take a third of its fit. It is never stored as it is."""

    def __init__(self, rows: Dataset) -> None:
        self._rows = Dataset(rows.schema, None, rows.task, rows.targets, rows.weights, None, rows.sample_weights)
        vars(self._rows)["hashes"] = rows.hashes

    def made(self) -> Fingerprint:
        return fingerprint_of(sketch(self._rows))

    def __reduce__(self) -> tuple[Any, ...]:
        return Fingerprint, tuple(self.made())


def take_fingerprint(training: Dataset) -> Fingerprint | Deferred:
    return Deferred(training) if len(training.matrix) <= _MOST_ROWS else fingerprint_of(sketch(training))


def taking_fingerprint(
    training: Dataset, n_jobs: int | None
) -> AbstractContextManager[Callable[[], Fingerprint | Deferred]]:
    """Take a large table's fingerprint while its trees grow, if there are threads to spare."""
    is_apart = training.matrix.size > _BRIEF and len(training.matrix) > _MOST_ROWS and count_threads(n_jobs) > 1
    load_engine()  # here, where Ctrl-C can stop a compiler
    return meanwhile(partial(take_fingerprint, training), is_apart)


def _bit_indices(hashes: Hashes, n_bits: int) -> NDArray[np.int64]:
    return ((hashes >> _SHIFTS) % np.uint64(n_bits)).view(np.int64)
