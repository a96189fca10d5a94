"""A model keeps a few facts about the rows that it was fitted on, and none of the rows."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

FINGERPRINT_BINS = 64


class Fingerprint(NamedTuple):
    """This summary recognises the training rows in any order. `learn/fingerprint.py` takes and compares it."""

    bits: NDArray[np.uint8]  # a Bloom filter of the inputs of the rows whose hash is at most `limit`
    limit: int
    chance: float  # that a new row has the inputs of some training row
    histogram: NDArray[np.float64]  # the weight in each of a few bins, by a hash of the inputs and the target

    def made(self) -> Fingerprint:
        return self


class FingerprintMaker(Protocol):
    """A small table's fingerprint is made only when it is asked for."""

    def made(self) -> Fingerprint: ...


class Provenance(NamedTuple):
    """None stands for what a model does not know, or has no need of."""

    is_float32: bool = False  # whether X was an array of float32
    fingerprint: FingerprintMaker | None = None
    n_rows: int = 0  # of a forest's table
    order: NDArray[np.uint32] | None = None  # of a forest's rows, by their hashes
    optimal_leaves: int | None = None  # after a search: how many the tree had when it was proved optimal, or 0
    earlier: tuple[FingerprintMaker, ...] = ()  # after `refit`: of the rows that may have chosen the tests
