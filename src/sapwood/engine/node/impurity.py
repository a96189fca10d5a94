"""Compute the impurity of class shares, with the functions that score splits."""

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import kernel
from sapwood.engine.compiler.structs import Floats, Struct, size
from sapwood.engine.node.criteria import impurity_of, one_term


class _Shares(Struct):
    """This struct passes rows × classes of shares to `_measure`, and takes back an impurity for each row."""

    shares: Floats
    impurities: Floats


@kernel
def _measure(table: _Shares, criterion: int) -> None:
    """Write the impurity of each row of shares."""
    width = size(table.shares) // size(table.impurities)
    for row in range(size(table.impurities)):
        terms = most = 0.0
        for at in range(row * width, (row + 1) * width):
            share = table.shares[at]
            terms, most = terms + (one_term(criterion, share) if share else 0.0), max(most, share)
        table.impurities[row] = max(0.0, impurity_of(criterion, terms, most))


def impurities(shares: NDArray[np.float64], criterion: int) -> NDArray[np.float64]:
    """Return Gini, entropy in bits or classification error, for each row of rows × classes."""
    table = _Shares(shares=np.ascontiguousarray(shares), impurities=np.empty(len(shares)))
    if len(shares):
        _measure(table, criterion)
    return table.impurities
