"""The impurity of class counts."""

from collections.abc import ValuesView
from typing import Any

import numpy as np

from sapwood.engine import ENTROPY, ERROR, GINI, impurities


def gini(counts: Any) -> Any:
    """The Gini impurity of class counts: 1 − Σp², for their shares p.

    `counts` is a list or a dict, or else a table, which gives an array with a number for each row.

    >>> round(gini([0, 49, 5]), 3), gini([[5, 5], [4, 0]]).tolist()
    (0.168, [0.5, 0.0])
    """
    return _measure(counts, GINI)


def entropy(counts: Any) -> Any:
    """The entropy of class counts in bits: −Σp log₂p. Takes what `gini` takes.

    >>> round(entropy([9, 5]), 3), entropy({"heads": 1, "tails": 1})
    (0.94, 1.0)
    """
    return _measure(counts, ENTROPY)


def classification_error(counts: Any) -> Any:
    """The share of class counts outside the largest class: 1 − max p. Takes what `gini` takes.

    >>> classification_error([1, 3])
    0.25
    """
    return _measure(counts, ERROR)


def _measure(counts: Any, criterion: int) -> Any:
    remedy = "Pass the number of rows in each class, such as [9, 5]; collections.Counter(y) counts labels."
    if isinstance(counts, dict):
        counts = counts.values()
    try:
        table = np.asarray(list(counts) if isinstance(counts, ValuesView) else counts, dtype=np.float64)
    except TypeError, ValueError:
        raise ValueError(f"counts must be numbers. {remedy}") from None
    if table.ndim not in (1, 2) or not table.shape[-1]:
        raise ValueError(f"counts must be a list or a table, but has shape {table.shape}. {remedy}")
    if (wrong := ~np.isfinite(table) | (table < 0)).any():
        raise ValueError(f"counts must be finite, and 0 or more, but holds {table[wrong][0]}. {remedy}")
    rows = np.atleast_2d(table)
    rows = np.ldexp(rows, -np.frexp(rows.max(axis=1, keepdims=True))[1])  # so that their sum is in range
    totals = rows.sum(axis=1, keepdims=True)
    found = impurities(rows / np.where(totals > 0, totals, 1), criterion) * (totals[:, 0] > 0)  # no rows, no impurity
    return found if table.ndim == 2 else float(found[0])
