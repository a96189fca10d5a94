"""Python values as JSON. Whatever JSON lacks is an object with one key, which names its type; none is code."""

import base64
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NoReturn
from uuid import UUID

import numpy as np

from sapwood.data.table import Table
from sapwood.model.file.container import Reader, Writer, require

_PLAIN = {str, int, bool, type(None)}
_MAX_TEXT_BYTES = 2**31  # of an array of text, whose width is only declared
# For each type, in the order in which they are tried: its name, and the way there and back.
_SIMPLE: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, repr, float),
    "decimal": (Decimal, str, Decimal),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "microseconds": (timedelta, lambda span: span // timedelta.resolution, lambda count: timedelta(0, 0, count)),
    "bytes": (bytes, lambda raw: base64.b64encode(raw).decode(), base64.b64decode),
    "uuid": (UUID, str, UUID),
}


@dataclass(frozen=True, repr=False)
class Unsaved:
    """Stands for a parameter that was code, such as a splitter or a function."""

    parameter: str
    text: str

    def __repr__(self) -> str:
        return self.text

    def __call__(self, *args: Any, **keywords: Any) -> NoReturn:
        raise ValueError(
            f"{self.parameter}={self.text} is code, which a model file does not hold. "
            f"Set it again, with set_params({self.parameter}=...)."
        )

    split = __call__


class ValueWriter:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._arrays = writer, dict[int, tuple[Any, Any]]()

    def __call__(self, value: Any) -> Any:
        """Raises a TypeError for what is not data."""
        if type(value) in _PLAIN or (type(value) is float and math.isfinite(value)):
            return value
        if isinstance(value, np.str_ | np.bytes_):
            return self(value.item())
        if isinstance(value, np.generic):
            return {"scalar": self._array(value)}
        if isinstance(value, list | range):
            return [item if type(item) is str else self(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self(list(value))}
        if isinstance(value, Mapping):
            return {"table" if isinstance(value, Table) else "dict": [self([key, value[key]]) for key in value]}
        if isinstance(value, np.random.RandomState):
            return {"random_state": self(value.get_state())}
        if isinstance(value, Unsaved):
            return {"unsaved": [value.parameter, value.text]}
        for name, (kind, there, _) in _SIMPLE.items():
            if isinstance(value, kind):
                return {name: there(value)}
        if hasattr(value, "__array__"):
            return self._array(value)
        raise TypeError(f"{value!r:.60} is a {type(value).__name__}")

    def _array(self, value: Any) -> dict[str, Any]:
        """The trees of a forest share their arrays, which are stored once."""
        if id(value) not in self._arrays:
            array = np.asarray(value)
            if array.dtype.kind in "biufmM":
                stored: dict[str, Any] = {"array": self._writer.add(array)}
            else:
                kind = array.dtype.str if array.dtype.kind in "US" else "O"
                stored = {"objects": {"type": kind, "shape": array.shape, "items": self(array.ravel().tolist())}}
            self._arrays[id(value)] = value, stored
        return self._arrays[id(value)][1]


class ValueReader:
    def __init__(self, reader: Reader) -> None:
        self._reader, self._arrays = reader, dict[str, Any]()

    def __call__(self, stored: Any) -> Any:
        if isinstance(stored, list):
            return [item if type(item) is str else self(item) for item in stored]
        if not isinstance(stored, dict):
            return stored
        ((name, content),) = stored.items()
        match name:
            case "array":
                if (key := repr(content)) not in self._arrays:
                    self._arrays[key] = self._reader.array(content)
                return self._arrays[key]
            case "objects":
                kind, items = np.dtype(str(content["type"])), self(content["items"])
                require(kind.kind in "USO" and kind.itemsize * len(items) < _MAX_TEXT_BYTES, "an array is too wide")
                return np.fromiter(items, object, len(items)).astype(kind).reshape(content["shape"])
            case "scalar":
                return self(content)[()]
            case "tuple":
                return tuple(self(content))
            case "dict":
                return dict(self(content))
            case "table":
                return Table(dict(self(content)))
            case "random_state":
                generator, state = np.random.RandomState(), self(content)
                require(0 <= state[2] <= len(state[1]), "random_state is out of range")  # NumPy does not check it
                generator.set_state(tuple(state))
                return generator
            case "unsaved":
                return Unsaved(*map(str, content))
        return _SIMPLE[name][2](content)
