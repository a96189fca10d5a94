"""A struct groups arrays and numbers that Python and the kernels share, and is passed as one pointer.

A tuple of arrays costs seven words an array at every call, which makes kernels slow to compile and slow to enter.
Inside a kernel an array field is a *span*: flat, indexed from 0, and checked only under `NUMBA_BOUNDSCHECK=1`.
"""

import ctypes
import inspect
import mmap
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, cast, get_args

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import C_TYPES, Intrinsic, intrinsic

Bytes = Annotated[NDArray[Any], np.dtype(np.uint8)]
Shorts = Annotated[NDArray[Any], np.dtype(np.int16)]
UnsignedShorts = Annotated[NDArray[Any], np.dtype(np.uint16)]
Ints = Annotated[NDArray[Any], np.dtype(np.int32)]
Longs = Annotated[NDArray[Any], np.dtype(np.int64)]
Singles = Annotated[NDArray[Any], np.dtype(np.float32)]
Floats = Annotated[NDArray[Any], np.dtype(np.float64)]
Opaque = Any  # a struct that another module defines, and reads through `own_field`

_CACHE_LINE = 64
# From these sizes on, `zeroed` and `uncleared` map fresh pages. That costs a system call and page faults, but pages
# that are never touched take no memory. The second is the size of a huge page on x86.
_MAPPED_BYTES, _HUGE_BYTES = 2**17, 2**21


def record(**fields: Any) -> np.dtype[Any]:
    """Return the dtype of a record with these fields, aligned as in C."""
    return np.dtype(list(fields.items()), align=True)


def address_of(array: NDArray[Any]) -> int:
    """Return `array.ctypes.data`, which itself would take most of a small fit. NumPy keeps it first in an array."""
    return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value


def _check_addresses() -> None:
    """Refuse to import if `address_of` misreads this NumPy's arrays."""
    if address_of(probe := np.zeros(3)[1:]) != probe.ctypes.data:
        raise ImportError(
            f"NumPy {np.__version__} lays out its arrays in a way that Sapwood does not know. Use CPython and NumPy 2."
        )


_check_addresses()


def uncleared(length: int, dtype: Any, is_filled: bool = False) -> NDArray[Any]:
    """Allocate an aligned array with any contents, so that it can reuse freed memory. A fresh page is slow to get.

    If it `is_filled`, and not only used here and there, NumPy may give a large one huge pages.
    """
    if (n_bytes := length * np.dtype(dtype).itemsize) >= _HUGE_BYTES and not is_filled:
        return zeroed(length, dtype)
    memory = np.empty(n_bytes + _CACHE_LINE, np.uint8)
    return np.ndarray(length, dtype, memory, -address_of(memory) % _CACHE_LINE)


def zeroed(length: int, dtype: Any) -> NDArray[Any]:
    """Allocate zeros that start on a cache line, so that no vector straddles two.

    A large array takes memory only where it is used.
    """
    n_bytes = length * np.dtype(dtype).itemsize
    if n_bytes >= _MAPPED_BYTES:  # NumPy would clear it all, or ask for huge pages
        return np.frombuffer(mmap.mmap(-1, n_bytes, access=mmap.ACCESS_COPY), dtype)
    memory = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
    return np.ndarray(length, dtype, memory, -address_of(memory) % _CACHE_LINE)


def zeroed_fields(dtype: Any, length: int, *names: str) -> dict[str, NDArray[Any]]:
    """Make a `zeroed` array for each of some fields of a struct."""
    return {name: zeroed(length, dtype) for name in names}


class Struct:
    """A subclass declares, by its annotations, the fields that Python and kernels share.

    A field is a number, a struct, an array as `Annotated[..., dtype]`, or a list of structs as `Annotated[list[S], S]`.
    Kernels may assign to numbers. Only Python assigns to the other fields, and never while a kernel uses them.
    """

    layout: ClassVar[type[ctypes.Structure]]
    _held: ClassVar[dict[str, Any]]  # the item of each array, and None for each struct
    _memory: ctypes.Structure
    address: int

    def __init_subclass__(cls) -> None:
        """Lay the annotated fields out as a C struct. An array is its address and its length."""
        members, cls._held = list[tuple[str, Any]](), {}
        for name, hint in inspect.get_annotations(cls).items():
            if hint in C_TYPES:
                setattr(cls, name, property(operator.attrgetter(f"_memory.{name}")))
                members.append((name, C_TYPES[hint]))
            else:
                cls._held[name] = item = get_args(hint)[1] if hasattr(hint, "__metadata__") else None
                members.append((name, ctypes.c_uint64 if item is None else ctypes.c_uint64 * 2))
        # With no slots, ctypes would take a misspelt field for a new attribute, which no kernel sees.
        cls.layout = type(cls.__name__, (ctypes.Structure,), {"_fields_": members, "__slots__": ()})

    def __init__(self, **fields: Any) -> None:
        """Allocate the struct and set the given fields. Other numbers are 0, and other arrays empty."""
        memory, own, held = self.layout(), self.__dict__, self._held
        own["_memory"], own["address"] = memory, ctypes.addressof(memory)
        own["_as_parameter_"] = ctypes.byref(memory)  # what ctypes passes to a kernel
        for name, value in fields.items():
            setattr(memory, name, self._hold(name, value) if name in held else value)

    def _hold(self, name: str, value: Any) -> Any:
        """Keep an array or a struct alive, and return what the kernels see of it."""
        self.__dict__[name], item = value, self._held[name]
        if item is None:
            return value.address
        if not isinstance(item, np.dtype):
            self.__dict__[f"_{name}"] = value = np.array([struct.address for struct in value], np.uint64)
        elif (value.dtype is not item and value.dtype != item) or not ((flags := value.flags).forc and flags.aligned):
            raise TypeError(f"{type(self).__name__}.{name} takes a contiguous array of {item}")
        return address_of(value), value.size

    if not TYPE_CHECKING:  # so that mypy reports a misspelt field

        def __setattr__(self, name, value):
            """Write a field into the memory that kernels read."""
            setattr(self._memory, name, self._hold(name, value) if name in self._held else value)


def own_field[Held: Struct](name: str, struct: type[Held]) -> Callable[[Struct], Held]:
    """Make the function by which kernels read an `Opaque` field as the struct that it holds."""
    return cast(Callable[[Struct], Held], Intrinsic("own_field", (name, struct)))


@intrinsic
def size(span: Any) -> Any:
    """Return the number of items in a span."""


@intrinsic
def tail(span: Any, start: int) -> Any:
    """Return `span[start:]`, sharing its memory."""


@intrinsic
def doubles_of(span: Any) -> Any:
    """View a span of records or int64 as float64, so that vectors can load them."""


@intrinsic
def run(address: int, struct: Struct) -> None:
    """Call a stage by its `address_of_stage`. It is no part of its caller, so it is compiled only once."""
