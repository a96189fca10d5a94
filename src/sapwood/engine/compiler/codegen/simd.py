"""Emit the instructions of the vectors and functions that `compiler/simd.py` declares and describes."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.extending import lower_builtin, models, register_model, type_callable

from sapwood.engine.compiler.codegen.compat import cgutils, types, unliteral
from sapwood.engine.compiler.codegen.intrinsics import emitter, emitter_of_constants
from sapwood.engine.compiler.codegen.structs import SpanType, item_pointer

_INT = ir.IntType(32)


class VectorType(types.Type):
    """Numba sees a vector of `width` items as this type."""

    def __init__(self, item: Any, width: int) -> None:
        """Name the type after its items and width, since Numba tells types apart by name."""
        self.item, self.width = item, width
        super().__init__(f"Vector[{item}, {width}]")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    """LLVM holds a vector as a value of its own vector type."""

    def __init__(self, manager: Any, kind: VectorType) -> None:
        """Declare the LLVM type to Numba."""
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.item).get_value_type(), kind.width))


def shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    """Emit a vector of the given lanes of another, in that order."""
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT, len(lanes)), lanes))


def _width(given: Any) -> int:
    """Return a width that is given as a constant, or as a vector that has it."""
    return given.width if isinstance(given, VectorType) else given.literal_value


def _assemble(builder: Any, items: list[Any]) -> Any:
    """Emit a vector of some separate values."""
    vector = ir.Constant(ir.VectorType(items[0].type, len(items)), None)
    for lane, item in enumerate(items):
        vector = builder.insert_element(vector, item, _INT(lane))
    return vector


def _broadcast(context: Any, builder: Any, value: Any, given: Any, wanted: VectorType) -> Any:
    """Repeat a number, or a narrower vector, to fill a vector."""
    if not isinstance(given, VectorType):
        return shuffle(
            builder, _assemble(builder, [context.cast(builder, value, given, wanted.item)]), [0] * wanted.width
        )
    return value if given == wanted else shuffle(builder, value, [i % given.width for i in range(wanted.width)])


def _common(*kinds: Any) -> Any:
    """Return the widest of the vector types among `kinds`, or None if there is none or their items differ."""
    vectors = [kind for kind in kinds if isinstance(kind, VectorType)]
    return max(vectors, key=lambda kind: kind.width) if len({kind.item for kind in vectors}) == 1 else None


def _llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Emit a call to the LLVM intrinsic with this name, in its version for the first argument's type."""
    first = args[0].type
    item = first.element if isinstance(first, ir.VectorType) else first
    suffix = (f"v{first.count}" if item is not first else "") + item.intrinsic_name
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}"), args)


def _compare(builder: Any, kind: VectorType, sign: str, a: Any, b: Any) -> Any:
    """Emit a comparison of two vectors: signed for integers, and false for NaN even under `!=`."""
    return (builder.fcmp_ordered if kind.item == types.float64 else builder.icmp_signed)(sign, a, b)


def _define_operator(function: Callable[..., Any], for_ints: str, for_floats: str = "") -> None:
    """Define an operator on vectors, given its LLVM instructions, or for a comparison its sign."""
    compares = not for_ints.isidentifier()

    def result(a: Any, b: Any) -> Any:
        """Return the result's type, or None unless the operands are vectors that fit together."""
        kind = _common(a, b)
        return VectorType(types.boolean, kind.width) if kind and compares else kind

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = _common(*signature.args)
        a, b = (_broadcast(context, builder, *given, kind) for given in zip(args, signature.args, strict=True))
        if compares:
            return _compare(builder, kind, for_ints, a, b)
        return getattr(builder, for_floats if kind.item == types.float64 else for_ints)(a, b)

    for form in [function] if compares else [function, getattr(operator, f"i{function.__name__.rstrip('_')}")]:
        type_callable(form)(lambda context: result)
        for operands in (VectorType, VectorType), (VectorType, types.Any), (types.Any, VectorType):
            lower_builtin(form, *operands)(emit)


_define_operator(operator.add, "add", "fadd")
_define_operator(operator.sub, "sub", "fsub")
_define_operator(operator.mul, "mul", "fmul")
_define_operator(operator.truediv, "sdiv", "fdiv")
_define_operator(operator.and_, "and_")
_define_operator(operator.or_, "or_")
_define_operator(operator.xor, "xor")
_define_operator(operator.lshift, "shl")
_define_operator(operator.rshift, "ashr")
_define_operator(operator.lt, "<")
_define_operator(operator.le, "<=")
_define_operator(operator.gt, ">")
_define_operator(operator.ge, ">=")
_define_operator(operator.eq, "==")
_define_operator(operator.ne, "!=")


def _emit_choice(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Emit a choice between two plain numbers that stays free of branches."""
    choice = builder.select(*args)
    choice.set_metadata("unpredictable", builder.module.add_metadata([]))  # or LLVM turns it back into a branch
    return choice


@emitter
def where(typing: Any, test: Any, yes: Any, no: Any) -> Any:
    kind = _common(yes, no) or typing.unify_types(unliteral(yes), unliteral(no))
    if not isinstance(kind, VectorType) and not isinstance(test, VectorType):
        return kind(types.boolean, kind, kind), _emit_choice
    kind = VectorType(getattr(kind, "item", kind), test.width) if isinstance(test, VectorType) else kind

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(
            args[0], *(_broadcast(context, builder, args[i], signature.args[i], kind) for i in (1, 2))
        )

    return kind(test, yes, no), emit


@emitter
def rarely(typing: Any, test: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _llvm(builder, "expect", args[0].type, args[0], cgutils.false_bit)

    return types.boolean(types.boolean), emit


def _define_extreme(name: str, sign: str) -> None:
    """Make the lane-by-lane maximum or minimum, given its comparison. If either is NaN, it gives the second."""

    def extreme(typing: Any, a: Any, b: Any) -> Any:
        """Return, in each lane, the operand that wins the comparison."""
        kind = _common(a, b)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            x, y = (_broadcast(context, builder, *given, kind) for given in zip(args, signature.args, strict=True))
            return builder.select(_compare(builder, kind, sign, x, y), x, y)

        return kind(a, b), emit

    emitter(extreme, name)


_define_extreme("maximum", ">")
_define_extreme("minimum", "<")


@emitter_of_constants
def full(typing: Any, value: Any, width: Any) -> Any:
    item = value.item if isinstance(value, VectorType) else types.int32 if isinstance(value, types.Integer) else value
    kind = VectorType(item, _width(width))
    return kind(value, width), lambda context, builder, signature, args: _broadcast(
        context, builder, args[0], value, kind
    )


@emitter_of_constants
def lane_numbers(typing: Any, width: Any) -> Any:
    count = _width(width)
    return VectorType(types.int32, count)(width), lambda *_: ir.Constant(ir.VectorType(_INT, count), list(range(count)))


@emitter
def count_lanes(typing: Any, vector: VectorType) -> Any:
    return types.int64(vector), lambda *_: ir.IntType(64)(vector.width)


@emitter_of_constants
def wider(typing: Any, vector: VectorType, times: Any) -> Any:
    kind = VectorType(vector.item, vector.width * times.literal_value)
    return kind(vector, times), lambda context, *_: ir.Constant(context.get_value_type(kind), None)


@emitter
def vector_of(typing: Any, items: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _assemble(builder, cgutils.unpack_tuple(builder, args[0]))

    return VectorType(items.dtype, items.count)(items), emit


@emitter
def lane(typing: Any, vector: VectorType, index: Any) -> Any:
    return vector.item(vector, types.int64), lambda context, builder, signature, args: builder.extract_element(*args)


@emitter_of_constants
def every(typing: Any, vector: VectorType, step: Any, start: Any) -> Any:
    lanes = list(range(start.literal_value, vector.width, step.literal_value))
    kind = VectorType(vector.item, len(lanes))
    return kind(vector, step, start), lambda context, builder, signature, args: shuffle(builder, args[0], lanes)


@emitter_of_constants
def head(typing: Any, vector: VectorType, width: Any) -> Any:
    lanes = list(range(width.literal_value))
    kind = VectorType(vector.item, len(lanes))
    return kind(vector, width), lambda context, builder, signature, args: shuffle(builder, args[0], lanes)


@emitter_of_constants
def swap(typing: Any, vector: VectorType, distance: Any) -> Any:
    lanes = [i ^ distance.literal_value for i in range(vector.width)]
    return vector(vector, distance), lambda context, builder, signature, args: shuffle(builder, args[0], lanes)


@emitter
def as_floats(typing: Any, vector: VectorType) -> Any:
    kind = VectorType(types.float64, vector.width)
    return kind(vector), lambda context, builder, signature, args: builder.sitofp(args[0], context.get_value_type(kind))


@emitter
def absolute(typing: Any, vector: VectorType) -> Any:
    return vector(vector), lambda context, builder, signature, args: _llvm(builder, "fabs", args[0].type, args[0])


@emitter
def as_ints(typing: Any, vector: VectorType) -> Any:
    kind = VectorType(types.int32, vector.width)
    return kind(vector), lambda context, builder, signature, args: builder.fptosi(args[0], context.get_value_type(kind))


@emitter
def as_longs(typing: Any, value: Any) -> Any:
    kind = VectorType(types.int64, value.width) if isinstance(value, VectorType) else types.int64

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fptosi(args[0], context.get_value_type(kind))

    return kind(value), emit


def _vector_pointer(context: Any, builder: Any, span: Any, index: Any, kind: VectorType) -> Any:
    """Emit the address of `span[index]` as a pointer to a vector."""
    first = item_pointer(context, builder, span, index, kind.width)
    return builder.bitcast(first, context.get_value_type(kind).as_pointer())


@emitter_of_constants
def load(typing: Any, span: SpanType, index: Any, width: Any) -> Any:
    kind = VectorType(span.item, _width(width))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_vector_pointer(context, builder, args[0], args[1], kind), align=1)

    return kind(span, types.int64, width), emit


@emitter
def store(typing: Any, span: SpanType, index: Any, vector: VectorType) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _vector_pointer(context, builder, args[0], args[1], vector), align=1)

    return types.none(span, types.int64, VectorType(span.item, vector.width)), emit


@emitter
def int32_at(typing: Any, span: SpanType, offset: Any) -> Any:
    many = isinstance(offset, VectorType)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def read(at: Any) -> Any:
            first = item_pointer(context, builder, args[0], builder.zext(at, ir.IntType(64)), 4)
            return builder.load(builder.bitcast(first, _INT.as_pointer()), align=1)

        if many:  # single loads: gather instructions are slower on many processors
            return _assemble(builder, [read(builder.extract_element(args[1], _INT(i))) for i in range(offset.width)])
        return read(args[1])

    return (offset(span, offset) if many else types.int32(span, types.int64)), emit


@emitter
def prefetch(typing: Any, span: SpanType, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(builder.gep(builder.extract_value(args[0], 0), [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        reading, keep, data = _INT(0), _INT(3), _INT(1)
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, reading, keep, data]
        )

    return types.none(span, types.int64), emit


@emitter
def bits(typing: Any, tests: VectorType) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(tests.width)), ir.IntType(64))

    return types.int64(tests), emit


@emitter_of_constants
def from_bits(typing: Any, number: Any, width: Any) -> Any:
    kind = VectorType(types.boolean, _width(width))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.trunc(args[0], ir.IntType(kind.width)), context.get_value_type(kind))

    return kind(types.int64, width), emit


def _define_reduction(name: str, combine: Callable[..., Any]) -> None:
    """Make a function that folds a vector into one number. It halves the lanes in the same order on any processor."""

    def reduction(typing: Any, vector: VectorType) -> Any:
        """Combine all the lanes of a vector into one number."""

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            found, half = args[0], vector.width // 2
            while half:
                other = shuffle(builder, found, [i ^ half for i in range(vector.width)])
                found, half = combine(builder, vector, found, other), half // 2
            return builder.extract_element(found, _INT(0))

        return vector.item(vector), emit

    emitter(reduction, name)


_define_reduction("highest", lambda builder, kind, a, b: builder.select(_compare(builder, kind, ">", a, b), a, b))
_define_reduction("add_lanes", lambda builder, kind, a, b: builder.fadd(a, b))


@emitter
def first_bit(typing: Any, number: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.cttz(args[0], cgutils.false_bit)


@emitter
def count_bits(typing: Any, number: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@emitter
def bit_length(typing: Any, number: Any) -> Any:
    kind, width = (number, number.item.bitwidth) if isinstance(number, VectorType) else (types.int64, 64)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zeros = _llvm(builder, "ctlz", args[0].type, args[0], cgutils.false_bit)
        return builder.sub(ir.Constant(zeros.type, width), zeros)

    return kind(kind), emit


@emitter
def reinterpret(typing: Any, value: Any) -> Any:
    item = value.item if isinstance(value, VectorType) else value
    other = types.int64 if item == types.float64 else types.float64
    kind = VectorType(other, value.width) if isinstance(value, VectorType) else other
    return kind(value), lambda context, builder, signature, args: builder.bitcast(args[0], context.get_value_type(kind))
