"""Turn what the trees learn into the entries that a root starts from."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.runtime.numerics import safe_scale

MAX_ENTRIES = 2**30 - 1  # rows × outputs: node numbers are 32 bits


class Targets(NamedTuple):
    """A table has an entry for each row and output. Those of one slot lie together, in the order of the rows."""

    rows: NDArray[np.int32]  # by entry
    slots: NDArray[np.int32]  # by entry
    values: NDArray[np.float64]  # by entry: a regression's targets, divided by `scale`; empty for classes
    scale: float
    outputs: NDArray[np.int32]  # by slot
    n_outputs: int

    @classmethod
    def of_classes(cls, slots: NDArray[Any], outputs: NDArray[np.int32]) -> Targets:
        """Make the entries from a rows × outputs array of slots, given the output that each slot belongs to."""
        n_outputs = slots.shape[1]
        flat = slots.ravel().astype(np.min_scalar_type(len(outputs)))  # NumPy sorts narrow integers in linear time
        order = np.argsort(flat, kind="stable")
        rows = (order // n_outputs).astype(np.int32)
        return cls(rows, flat[order].astype(np.int32), np.empty(0), 1.0, np.array(outputs), n_outputs)

    @classmethod
    def of_numbers(cls, numbers: NDArray[np.float64]) -> Targets:
        """Make the entries from a rows × outputs array of numbers. Each output is one slot."""
        (n_rows, n_outputs), scale = numbers.shape, safe_scale(numbers)
        outputs, rows = np.arange(n_outputs, dtype=np.int32), np.tile(np.arange(n_rows, dtype=np.int32), n_outputs)
        return cls(rows, outputs.repeat(n_rows), numbers.T.ravel() / scale, scale, outputs, n_outputs)
