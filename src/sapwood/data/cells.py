"""One column of any origin in one form, and the two ways to read it: as numbers and as categories."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from sapwood.data.scalars import interpret, plain_number
from sapwood.data.schema import Holds

Array = NDArray[Any]

EXACT_INTEGERS = 2.0**53  # float64 holds every integer up to here
_HOLDS_OF_DTYPE = {"b": Holds.BOOLEANS, "M": Holds.DATES, "m": Holds.DURATIONS} | dict.fromkeys("iuf", Holds.NUMBERS)
_TEMPORAL = (Holds.DATES, Holds.ZONED_DATES, Holds.DURATIONS, Holds.TIMES)


class OrderedArray(np.ndarray[Any, Any]):
    """An array of categories that carries their order, as a column of a `Table`."""

    levels: list[Any]

    @classmethod
    def of(cls, values: Sequence[Any], levels: list[Any]) -> OrderedArray:
        array = np.fromiter(values, object, len(values)).view(cls)
        array.levels = levels
        return array

    def __array_finalize__(self, source: Any) -> None:
        self.levels = getattr(source, "levels", [])

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)  # what is computed from it has no levels

    def __reduce__(self) -> tuple[Any, ...]:
        return OrderedArray.of, (self.tolist(), self.levels)


@dataclass
class Cells:
    """Row `i` holds `values[index[i]]`, or is missing where `index[i]` is -1. With no index, it holds `values[i]`.

    The only missing value that `values` may hold is a float's NaN. Work on text is done once a distinct value.
    """

    label: str  # how errors name the column
    holds: Holds
    values: Array
    index: Array | None = None
    families: Sequence[Holds] = ()  # of each value, in a mixed column
    categorical: bool = False  # by its dtype; `values` is then the declared levels, used or not
    ordered: bool = False

    def __len__(self) -> int:
        return len(self.values if self.index is None else self.index)

    def expand(self, results: Array) -> Array:
        """Turn a result for each value into one for each row, NaN where it is missing."""
        return results if self.index is None else np.append(results, np.float32("nan"))[self.index]

    def numbers(self) -> Array:
        """Each value as a number."""
        match self.values.dtype.kind:
            case "M":
                return self.values.astype("M8[us]").astype(np.float64)
            case "m":
                return self.values / np.timedelta64(1, "s")
            case "O":
                return self.values.astype(np.float64)
        return self.values

    def distinct(self) -> Cells:
        """The same rows with an index, over only the values that occur."""
        if self.categorical:
            assert self.index is not None
            used = np.bincount(self.index + 1, minlength=len(self.values) + 1)[1:] > 0
            return replace(self, values=self.values[used], index=follow(self.index, positions(used)))
        if self.values.dtype == object:
            return self
        values, inverse = np.unique(self.values, return_inverse=True)
        present = values == values
        return replace(self, values=values[present], index=follow(self.index, positions(present)[inverse]))

    def levels(self) -> list[Any]:
        """Each value as the plain Python value by which categories are matched."""
        kind = self.values.dtype.kind
        if kind in "Mm":
            return self.values.astype(f"{kind}8[us]").tolist()
        return [plain_number(value) for value in self.values.tolist()] if kind == "f" else self.values.tolist()

    def example(self, unlike: Holds = Holds.NOTHING) -> str:
        """Name the first row whose value does not belong among `unlike`, or else the first that has a value."""
        odd = [not unlike.accepts(family) for family in self.families] if self.families else self.values == self.values
        row = int(np.argmax(self.expand(np.array(odd)) == 1))
        value = self.values[row if self.index is None else self.index[row]]
        return f"row {row} is {value!r}" if isinstance(value, str) else f"row {row} is {value}"

    def describe_mixture(self) -> str:
        """Say what most rows of a mixed column hold, and point to one that differs."""
        assert self.index is not None
        usual = Counter(self.families[i] for i in self.index if i >= 0).most_common(1)[0][0]
        return f"{self.label} holds mostly {usual}, but {self.example(unlike=usual)}"


def positions(kept: Array) -> Array:
    """Where each item lands once only the `kept` remain; -1 for the others."""
    return np.where(kept, np.cumsum(kept) - 1, -1)


def follow(index: Array | None, moved: Array) -> Array:
    """Update an index after its values have `moved`."""
    return moved if index is None else np.append(moved, -1)[index]


def from_array(array: Array, label: str, index: Array | None = None) -> Cells:
    """Read a 1-D array; with an `index`, the array is the values that it points to."""
    kind = array.dtype.kind
    if kind not in _HOLDS_OF_DTYPE:
        return from_objects(array.tolist(), label)
    if isinstance(array, np.ma.MaskedArray):
        return from_array(array.compressed(), label, positions(~np.ma.getmaskarray(array)))
    if kind == "m" and np.datetime_data(array.dtype)[0] in ("Y", "M"):
        raise ValueError(f"{label} holds durations in months or years, which have no fixed length. Pass their number.")
    if kind in "Mm" and not (present := ~np.isnat(array)).all():
        return from_array(array[present], label, follow(index, positions(present)))
    empty = not len(array) or (kind == "f" and np.isnan(array[0]) and np.isnan(array).all())
    return Cells(label, Holds.NOTHING if empty else _HOLDS_OF_DTYPE[kind], array, index)


def from_objects(objects: Sequence[Any], label: str) -> Cells:
    """Read Python objects, one a row."""
    types = set(map(type, objects))
    if len(types) == 1 and isinstance(objects[0], float | int | np.bool_ | np.integer | np.floating):
        array = np.array(objects)
        if array.dtype.kind != "O" and (types != {int} or array.dtype.kind != "f"):  # else too large for NumPy
            return from_array(array, label)
    if type(np.ma.masked) in types:
        objects = [None if value is np.ma.masked else value for value in objects]
    try:
        position = {value: i for i, value in enumerate(dict.fromkeys(objects))}
    except TypeError:
        _refuse(objects, label)
    return from_distinct(list(position), np.fromiter(map(position.__getitem__, objects), np.intp, len(objects)), label)


def from_distinct(objects: list[Any], index: Array, label: str) -> Cells:
    """Read distinct Python objects, given the position of each row's among them."""
    if not (index >= 0).any():
        return Cells(label, Holds.NOTHING, np.empty(0, np.float32), index)
    if set(map(type, objects)) == {str}:
        return Cells(label, Holds.TEXT, np.array(objects, dtype=object), index)
    try:
        families, values = zip(*map(interpret, objects), strict=True)
    except TypeError:
        _refuse([objects[i] if i >= 0 else None for i in index], label)
    present = np.array([value is not None for value in values])
    if not present.all():
        kept = [value for value, keep in zip(objects, present, strict=True) if keep]
        return from_distinct(kept, follow(index, positions(present)), label)
    found = set(families)
    if found == {Holds.NUMBERS, Holds.BOOLEANS}:
        found = {Holds.NUMBERS}
    if len(found) > 1:
        return Cells(label, Holds.MIXED, np.array(values, dtype=object), index, families)
    holds = found.pop()
    if holds in _TEMPORAL:
        unit = f"{values[0].dtype.kind}8[us]"
        coarse = np.array(values, unit)  # one value in nanoseconds would make distant ones overflow
        fits_nanoseconds = (abs(coarse.view(np.int64)) < 2**63 // 1000).all()
        return Cells(label, holds, np.array(values) if fits_nanoseconds else coarse, index)
    # Numbers stay objects: NumPy would round large integers that stand beside fractions.
    return Cells(label, holds, np.array(values, dtype=None if holds is Holds.BOOLEANS else object), index)


def _refuse(objects: Sequence[Any], label: str) -> NoReturn:
    """Raise for the first object that cannot be a cell."""
    for row, value in enumerate(objects):
        if isinstance(value, complex | np.complexfloating):
            raise ValueError(f"Complex data not supported: {label} holds {value}. Pass its real and imaginary parts.")
        try:
            hash(value)
            interpret(value)
        except TypeError:
            raise TypeError(
                f"{label} holds a {type(value).__name__} in row {row}, but each cell of the argument must be a string, "
                "a number, a boolean or a date. Unpack it into columns of single values, or leave it out."
            ) from None
    raise TypeError(f"{label} holds values that cannot be compared. Convert them to one type.")
