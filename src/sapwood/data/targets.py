"""Check and encode what comes beside the table: classes, numeric targets and weights."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.cells import Array, Cells, positions
from sapwood.data.schema import Holds
from sapwood.data.series import read_column
from sapwood.data.source import open_table

_MOST_NUMBERED_CLASSES = 20
_MOST_COUNTED = 2**12  # classes below this are found by counting, not by sorting


def encode_classes(y: Any, n_rows: int) -> tuple[list[Array], NDArray[np.int32]]:
    """The sorted classes of each output, and each row's codes as rows by outputs.

    >>> classes, codes = encode_classes(["c", "a", "c"], 3)
    >>> classes[0].tolist(), codes.tolist()
    (['a', 'c'], [[1], [0], [1]])
    """
    # As in scikit-learn, text from a list or a string array gives a string array, and any other gives objects.
    as_strings = isinstance(y, Sequence) or (isinstance(y, np.ndarray) and y.dtype.kind == "U")
    classes, codes = zip(*(_classes(cells, as_strings) for cells in _read(y, "y", n_rows)), strict=True)
    return list(classes), np.stack(codes, axis=1, dtype=np.int32, casting="unsafe")


def encode_numbers(y: Any, n_rows: int) -> NDArray[np.float64]:
    """Finite regression targets as rows by outputs, in C order."""
    remedy = "Convert it to numbers, or use a classifier."
    return np.stack([_finite(cells, remedy) for cells in _read(y, "y", n_rows)], axis=1)


def output_names(y: Any) -> list[str] | None:
    """The names of a table of several outputs."""
    names = open_table(y, "y", allow_1d=True).names or []
    return list(names) if len(names) > 1 and all(isinstance(name, str) for name in names) else None


def encode_groups(groups: Any, n_rows: int) -> Array:
    """A code for each row's group."""
    cells, *others = _read(groups, "groups", n_rows)
    if others:
        raise ValueError(f"groups has {len(others) + 1} columns. Pass one group a row.")
    cells = cells.distinct()
    keys = cells.numbers() if cells.holds is Holds.NUMBERS else np.array(cells.levels(), str)
    order = np.argsort(np.argsort(keys, kind="stable"))  # the same whichever library holds them
    return _require_finite(cells.expand(order), "groups")


def _has_fractions(y: Any) -> bool:
    """Whether `y` holds numbers with fractions, which cannot be classes."""
    columns = _read(y, "y", open_table(y, "y", allow_1d=True).shape[0])
    return any(cells.holds.numeric and (abs(np.modf(cells.numbers())[0]) > 0).any() for cells in columns)


def guess_task(y: Any) -> str:
    """Regression for fractions and for many different numbers; else classification."""
    if y is not None:
        cells = _read(y, "y", open_table(y, "y", allow_1d=True).shape[0])[0]
        is_plain = cells.holds is Holds.NUMBERS and not cells.categorical
        if _has_fractions(y) or (is_plain and len(cells.distinct().values) > _MOST_NUMBERED_CLASSES):
            return "regression"
    return "classification"


def check_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64] | None:
    """As `read_weights`, and some row must have one."""
    if (weights := read_weights(sample_weight, n_rows)) is not None and not weights.any():
        raise ValueError("Every sample_weight is zero. Give at least one row a positive weight.")
    return weights


def read_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64] | None:
    """A fresh array of one weight a row, or None if there are no weights."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    cells, *others = _read(sample_weight, "sample_weight", n_rows)
    if others:
        raise ValueError(f"sample_weight has {len(others) + 1} columns. Pass one weight a row.")
    weights = _finite(cells, "Convert it to numbers.").copy()
    if weights[row := weights.argmin()] < 0:
        raise ValueError(f"Negative values in sample_weight: row {row} is {weights[row]}. Use 0 to leave a row out.")
    return weights


def _read(data: Any, what: str, n_rows: int) -> list[Cells]:
    if data is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None. Call fit(X, y).")
    source = open_table(data, what, allow_1d=True)
    rows, width = source.shape
    if rows != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, but {what} has {rows}. Pass one value a row."
        )
    if not width:
        raise ValueError(f"{what} has no columns. Pass one value a row.")
    labels = [what] if width == 1 else [f"Column {name!r} of {what}" for name in source.names or range(width)]
    return [read_column(source.column(i), label) for i, label in enumerate(labels)]


def _finite(cells: Cells, remedy: str) -> NDArray[np.float64]:
    if not cells.holds.numeric:
        raise ValueError(f"{cells.label} must be numbers, but {cells.example(unlike=Holds.NUMBERS)}. {remedy}")
    return _require_finite(cells.expand(cells.numbers()).astype(np.float64, copy=False), cells.label)


def _require_finite(numbers: Array, label: str) -> Array:
    if not (finite := np.isfinite(numbers)).all():
        row = finite.argmin()
        found = "NaN or a missing value" if np.isnan(numbers[row]) else "infinity"
        raise ValueError(f"Input {label} contains {found} in row {row}. Drop such rows, or fill them in.")
    return numbers


def _whole_classes(values: Array) -> tuple[Array, Array]:
    if values.min() < 0 or values.max() >= _MOST_COUNTED:
        return np.unique(values, return_inverse=True)
    numbers = values.astype(np.intp, copy=False)
    is_present = np.bincount(numbers) > 0
    classes = is_present.nonzero()[0].astype(values.dtype)
    return classes, numbers if len(classes) == len(is_present) else positions(is_present).take(numbers)


def _classes(cells: Cells, as_strings: bool) -> tuple[Array, Array]:
    if cells.holds is Holds.MIXED:
        raise ValueError(f"Unknown label type: {cells.describe_mixture()}. Convert the labels to one type.")
    if cells.index is None and cells.values.dtype.kind in "biu":  # nothing can be missing, or a fraction
        return _whole_classes(cells.values)
    if cells.holds.numeric and (fractions := (numbers := _finite(cells, "")) != np.floor(numbers)).any():
        row = fractions.argmax()
        raise ValueError(
            f"Unknown label type: continuous. {cells.label} is {numbers[row]} in row {row}, and a class cannot be "
            "a fraction. Use a regressor, or convert the labels to text."
        )
    cells = cells.distinct()
    values = cells.values
    if values.dtype == object and (as_strings or cells.holds is not Holds.TEXT):
        values = np.array(values.tolist())
    classes, codes = np.unique(values, return_inverse=True)
    return classes, _require_finite(cells.expand(codes), cells.label)
