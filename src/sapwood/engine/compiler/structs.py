"""A struct groups arrays and numbers that Python and the kernels share, and is passed as one pointer.

A tuple of arrays costs seven words an array at every call, which makes kernels slow to compile and slow to enter.
Inside a kernel an array field is a *span*: flat, indexed from 0, and checked only under `NUMBA_BOUNDSCHECK=1`.
"""

import ctypes
import mmap
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeVar, get_args

import numba
import numpy as np
from numba.extending import NativeValue, intrinsic, lower_builtin, models, register_model, type_callable, unbox
from numpy.typing import NDArray

from sapwood.engine.compiler.compat import (
    AttributeTemplate,
    CPointer,
    cgutils,
    emit_call,
    infer_getattr,
    ir,
    lower_getattr_generic,
    lower_setattr_generic,
    types,
)

Bytes = Annotated[NDArray[Any], np.dtype(np.uint8)]
Shorts = Annotated[NDArray[Any], np.dtype(np.int16)]
Ints = Annotated[NDArray[Any], np.dtype(np.int32)]
Longs = Annotated[NDArray[Any], np.dtype(np.int64)]
Singles = Annotated[NDArray[Any], np.dtype(np.float32)]
Floats = Annotated[NDArray[Any], np.dtype(np.float64)]
Opaque = Any  # a struct that another module defines, and reads through `own_field`

_CACHE_LINE = 64
# From these sizes on, `zeroed` and `uncleared` map fresh pages. That costs a system call and page faults, but pages
# that are never touched take no memory. The second is the size of a huge page on x86.
_MAPPED_BYTES, _HUGE_BYTES = 2**17, 2**21
_WORD = ir.IntType(64)
_SCALARS = {
    int: (types.int64, ctypes.c_int64),
    float: (types.float64, ctypes.c_double),
    bool: (types.boolean, ctypes.c_bool),
}
_FIELDS: dict[str, dict[str, tuple[Any, int]]] = {}  # struct's full name → field's name → Numba type, byte offset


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


def uncleared(length: int, dtype: Any) -> NDArray[Any]:
    """Allocate an aligned array with any contents, so that it can reuse freed memory. A fresh page is slow to get."""
    if (n_bytes := length * np.dtype(dtype).itemsize) >= _HUGE_BYTES:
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


class StructType(types.Type):
    """Numba sees a `Struct` as this type, whose value is the struct's address."""


_OPAQUE = StructType("opaque")


class SpanType(types.Type):
    """Numba sees an array field as this type, whose value is an address and a length."""

    def __init__(self, item: Any) -> None:
        """Name the type after its items, since Numba tells types apart by name."""
        self.item = item
        super().__init__(f"Span[{item}]")


class Struct:
    """A subclass declares, by its annotations, the fields that Python and kernels share.

    A field is a number, a struct, an array as `Annotated[..., dtype]`, or a list of structs as `Annotated[list[S], S]`.
    Kernels may assign to numbers. Only Python assigns to the other fields, and never while a kernel uses them.
    """

    _numba_type_: ClassVar[StructType]
    _layout: ClassVar[type[ctypes.Structure]]
    _held: ClassVar[dict[str, Any]]  # the item of each array, and None for each struct
    _memory: ctypes.Structure
    address: int

    def __init_subclass__(cls) -> None:
        """Lay the annotated fields out as a C struct, and register their types and offsets for Numba."""
        # Cached machine code knows a struct only by its name, so two must never share one.
        if (full_name := f"{cls.__module__}.{cls.__qualname__}") in _FIELDS:
            raise TypeError(f"There is a struct named {full_name} already.")
        kinds, members, cls._held = dict[str, Any](), list[tuple[str, Any]](), {}
        for name, hint in cls.__annotations__.items():
            if hasattr(hint, "__metadata__"):
                cls._held[name] = item = get_args(hint)[1]
                kinds[name] = SpanType(numba.from_dtype(item) if isinstance(item, np.dtype) else item._numba_type_)
                members.append((name, ctypes.c_uint64 * 2))
            else:
                kinds[name], member = _SCALARS.get(hint) or (
                    _OPAQUE if hint is Opaque else hint._numba_type_,
                    ctypes.c_uint64,
                )
                members.append((name, member))
                if hint in _SCALARS:
                    setattr(cls, name, property(operator.attrgetter(f"_memory.{name}")))
                else:
                    cls._held[name] = None
        # With no slots, ctypes would take a misspelt field for a new attribute, which no kernel sees.
        cls._layout = type(cls.__name__, (ctypes.Structure,), {"_fields_": members, "__slots__": ()})
        cls._numba_type_ = StructType(full_name)
        _FIELDS[full_name] = {name: (kind, getattr(cls._layout, name).offset) for name, kind in kinds.items()}

    def __init__(self, **fields: Any) -> None:
        """Allocate the struct and set the given fields. Other numbers are 0, and other arrays empty."""
        memory, own, held = self._layout(), self.__dict__, self._held
        own["_memory"], own["address"] = memory, ctypes.addressof(memory)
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


Held = TypeVar("Held", bound=Struct)


@register_model(StructType)
class _StructModel(models.PrimitiveModel):
    """LLVM holds a struct as an untyped pointer."""

    def __init__(self, manager: Any, kind: StructType) -> None:
        """Declare the pointer to Numba."""
        super().__init__(manager, kind, cgutils.voidptr_t)


@register_model(SpanType)
class _SpanModel(models.StructModel):
    """LLVM holds a span as a pointer to its first item, and a length."""

    def __init__(self, manager: Any, kind: SpanType) -> None:
        """Declare the two members to Numba."""
        super().__init__(manager, kind, [("data", CPointer(kind.item)), ("size", types.int64)])


@unbox(StructType)
def _unbox_struct(kind: StructType, struct: Any, boxing: Any) -> Any:
    """Emit the conversion of a Python `Struct` to its address, on entry to a kernel."""
    address = boxing.pyapi.object_getattr_string(struct, "address")
    pointer = boxing.pyapi.long_as_voidptr(address)
    boxing.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _StructFields(AttributeTemplate):
    """Numba's type inference looks up a struct's fields here."""

    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        """Return the Numba type of a field, or None if the struct has no such field."""
        return _FIELDS[struct.name].get(name, [None])[0]


def _field(context: Any, builder: Any, struct: StructType, address: Any, name: str) -> tuple[Any, Any]:
    """Emit the address of a field, and return its type and that address."""
    kind, offset = _FIELDS[struct.name][name]
    return kind, builder.bitcast(builder.gep(address, [_WORD(offset)]), context.get_data_type(kind).as_pointer())


@lower_getattr_generic(StructType)
def _read_field(context: Any, builder: Any, struct: StructType, address: Any, name: str) -> Any:
    """Emit `struct.name`. Arrays and structs are marked invariant, since no kernel assigns to them."""
    kind, pointer = _field(context, builder, struct, address, name)
    if not isinstance(kind, StructType | SpanType):
        return context.unpack_value(builder, kind, pointer)
    value = builder.load(pointer)
    value.set_metadata("invariant.load", builder.module.add_metadata([]))  # lets LLVM lift it out of loops
    return value


def own_field(name: str, struct: type[Held]) -> Callable[[Struct], Held]:
    """Make the function by which kernels read an `Opaque` field as the struct that it holds."""

    def read(typing: Any, owner: StructType) -> Any:
        """Type the field as `struct`, and emit a plain read of it."""

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _read_field(context, builder, owner, args[0], name)

        return struct._numba_type_(owner), emit

    return intrinsic(read)


@lower_setattr_generic(StructType)
def _write_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    """Emit `struct.name = value`, with a cast to the field's type."""
    kind, pointer = _field(context, builder, signature.args[0], args[0], name)
    context.pack_value(builder, kind, context.cast(builder, args[1], signature.args[1], kind), pointer)


def item_pointer(context: Any, builder: Any, span: Any, index: Any, count: int = 1) -> Any:
    """Emit the address of `span[index]`, where `count` items are to be read or written."""
    if context.enable_boundscheck:
        starts = builder.sub(builder.extract_value(span, 1), _WORD(count - 1))
        cgutils.do_boundscheck(context, builder, index, starts)
    return builder.gep(builder.extract_value(span, 0), [index], inbounds=True)


@type_callable(operator.getitem)
def _type_getitem(context: Any) -> Any:
    """Give `span[index]` the type of the span's items."""
    return lambda span, index: span.item(span, types.int64) if isinstance(span, SpanType) else None


@lower_builtin(operator.getitem, SpanType, types.int64)
def _getitem(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Emit `span[index]`. A record comes as a reference into the span, not as a copy."""
    return context.unpack_value(builder, signature.return_type, item_pointer(context, builder, *args))


@type_callable(operator.setitem)
def _type_setitem(context: Any) -> Any:
    """Type `span[index] = item`, so that the item is cast to the span's type."""
    return lambda span, index, item: types.none(span, types.int64, span.item) if isinstance(span, SpanType) else None


@lower_builtin(operator.setitem, SpanType, types.int64, types.Any)
def _setitem(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Emit `span[index] = item`."""
    kind, pointer = signature.args[2], item_pointer(context, builder, *args[:2])
    if isinstance(kind, types.Record):  # Numba would copy it byte by byte
        cgutils.raw_memmove(builder, pointer, args[2], _WORD(kind.size), 1)
    else:
        context.pack_value(builder, kind, args[2], pointer)
    return context.get_dummy_value()


@intrinsic
def size(typing: Any, span: SpanType) -> Any:
    """Return the number of items in a span."""
    return types.int64(span), lambda context, builder, signature, args: builder.extract_value(args[0], 1)


@intrinsic
def tail(typing: Any, span: SpanType, start: Any) -> Any:
    """Return `span[start:]`, sharing its memory."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        moved = builder.insert_value(args[0], item_pointer(context, builder, args[0], args[1], 0), 0)
        return builder.insert_value(moved, builder.sub(builder.extract_value(args[0], 1), args[1]), 1)

    return span(span, types.int64), emit


@intrinsic
def doubles_of(typing: Any, span: SpanType) -> Any:
    """View a span of records as float64, so that vectors can load them."""
    kind = SpanType(types.float64)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = builder.bitcast(builder.extract_value(args[0], 0), ir.DoubleType().as_pointer())
        length = builder.mul(builder.extract_value(args[0], 1), _WORD(span.item.size // 8))
        return cgutils.make_anonymous_struct(builder, [data, length])

    return kind(span), emit


@intrinsic
def run(typing: Any, address: Any, struct: StructType) -> Any:
    """Call a kernel that takes one struct and returns nothing, by the address that `jit.prepare` gave.

    Such a stage is no part of its caller, so only the fits that need it pay for its compilation.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit_call(context, builder, args[0], struct, args[1])

    return types.none(types.int64, struct), emit
