"""Teach Numba to read and write a `Struct` and its spans."""

import inspect
import operator
from functools import cache
from typing import Annotated, Any, get_args, get_origin

import numba
import numpy as np
from llvmlite import ir
from numba.extending import lower_builtin, models, register_model, type_callable

from sapwood.engine.compiler.codegen.compat import (
    AttributeTemplate,
    CPointer,
    cgutils,
    emit_call,
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    types,
)
from sapwood.engine.compiler.codegen.intrinsics import emitter
from sapwood.engine.compiler.structs import Opaque, Struct

_WORD = ir.IntType(64)
_PLAIN = {int: types.int64, float: types.float64, bool: types.boolean, None: types.none}


class StructType(types.Type):
    """Numba sees a `Struct` as this type, whose value is the struct's address."""

    def __init__(self, struct: type[Struct]) -> None:
        """Name the type after its class."""
        self.struct: Any = struct
        super().__init__(f"{struct.__module__}.{struct.__qualname__}")

    @property
    def key(self) -> Any:
        """Tell types apart by their classes, so that two of one name do not collide."""
        return self.struct


class SpanType(types.Type):
    """Numba sees an array field as this type, whose value is an address and a length."""

    def __init__(self, item: Any) -> None:
        """Name the type after its items, since Numba tells types apart by name."""
        self.item = item
        super().__init__(f"Span[{item}]")


def type_of(hint: Any) -> Any:
    """Return the Numba type of a field, an argument or a result that is annotated so."""
    if get_origin(hint) is Annotated:
        item = get_args(hint)[1]
        return SpanType(numba.from_dtype(item) if isinstance(item, np.dtype) else StructType(item))
    return _PLAIN.get(hint) or StructType(Struct if hint is Opaque else hint)


@cache
def _fields_of(struct: type) -> dict[str, Any]:
    """Return the Numba type of each field of a struct."""
    hints = {} if struct is Struct else inspect.get_annotations(struct)
    return {name: type_of(hint) for name, hint in hints.items()}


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


@infer_getattr
class _StructFields(AttributeTemplate):
    """Numba's type inference looks up a struct's fields here."""

    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        """Return the Numba type of a field, or None if the struct has no such field."""
        return _fields_of(struct.struct).get(name)


def _field(context: Any, builder: Any, struct: StructType, address: Any, name: str) -> tuple[Any, Any]:
    """Emit the address of a field, and return its type and that address."""
    kind, offset = _fields_of(struct.struct)[name], getattr(struct.struct.layout, name).offset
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


@emitter
def own_field(name: str, struct: type[Struct], typing: Any, owner: StructType) -> Any:
    """Type an opaque field as `struct`, and emit a plain read of it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _read_field(context, builder, owner, args[0], name)

    return StructType(struct)(owner), emit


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


@emitter
def size(typing: Any, span: SpanType) -> Any:
    """Emit a read of the span's length."""
    return types.int64(span), lambda context, builder, signature, args: builder.extract_value(args[0], 1)


@emitter
def tail(typing: Any, span: SpanType, start: Any) -> Any:
    """Emit a span with a later start and a shorter length."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        moved = builder.insert_value(args[0], item_pointer(context, builder, args[0], args[1], 0), 0)
        return builder.insert_value(moved, builder.sub(builder.extract_value(args[0], 1), args[1]), 1)

    return span(span, types.int64), emit


@emitter
def doubles_of(typing: Any, span: SpanType) -> Any:
    """Emit a span of float64 over the same bytes."""
    kind = SpanType(types.float64)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = builder.bitcast(builder.extract_value(args[0], 0), ir.DoubleType().as_pointer())
        length = builder.mul(
            builder.extract_value(args[0], 1), _WORD(context.get_abi_sizeof(context.get_data_type(span.item)) // 8)
        )
        return cgutils.make_anonymous_struct(builder, [data, length])

    return kind(span), emit


@emitter
def run(typing: Any, address: Any, struct: StructType) -> Any:
    """Emit a call through an address."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit_call(context, builder, args[0], struct, args[1])

    return types.none(types.int64, struct), emit
