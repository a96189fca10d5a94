"""Make short vectors into Numba values, so that one line of a kernel works on several columns at once.

They are LLVM's portable vectors: each processor gets its own instructions and the same results. Arithmetic,
comparisons and the functions here work lane by lane, and a number stands for itself in every lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from sapwood.engine.compiler.compat import cgutils, ir, types, unliteral
from sapwood.engine.compiler.structs import SpanType, item_pointer

Vector = Any  # a vector, or for a function that works lane by lane, a number too

_INT = ir.IntType(32)
_intrinsic = intrinsic(prefer_literal=True)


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


@intrinsic
def where(typing: Any, test: Any, yes: Any, no: Any) -> Any:
    """Return `yes if test else no`, with no branch, for vectors or plain numbers."""
    kind = _common(yes, no) or typing.unify_types(unliteral(yes), unliteral(no))
    if not isinstance(kind, VectorType) and not isinstance(test, VectorType):
        return kind(types.boolean, kind, kind), _emit_choice
    kind = VectorType(getattr(kind, "item", kind), test.width) if isinstance(test, VectorType) else kind

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(
            args[0], *(_broadcast(context, builder, args[i], signature.args[i], kind) for i in (1, 2))
        )

    return kind(test, yes, no), emit


@intrinsic
def rarely(typing: Any, test: Any) -> Any:
    """Return the test, with a hint that it is nearly always false and best left a branch."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _llvm(builder, "expect", args[0].type, args[0], cgutils.false_bit)

    return types.boolean(types.boolean), emit


def _define_extreme(sign: str) -> Any:
    """Make the lane-by-lane maximum or minimum, given its comparison. If either is NaN, it gives the second."""

    def extreme(typing: Any, a: Any, b: Any) -> Any:
        """Return, in each lane, the operand that wins the comparison."""
        kind = _common(a, b)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            x, y = (_broadcast(context, builder, *given, kind) for given in zip(args, signature.args, strict=True))
            return builder.select(_compare(builder, kind, sign, x, y), x, y)

        return kind(a, b), emit

    return intrinsic(extreme)


maximum = _define_extreme(">")
minimum = _define_extreme("<")


@_intrinsic
def full(typing: Any, value: Any, width: Any) -> Any:
    """Return a vector filled with one number (an integer as int32), or with a narrower vector repeated."""
    item = value.item if isinstance(value, VectorType) else types.int32 if isinstance(value, types.Integer) else value
    kind = VectorType(item, _width(width))
    return kind(value, width), lambda context, builder, signature, args: _broadcast(
        context, builder, args[0], value, kind
    )


@_intrinsic
def lane_numbers(typing: Any, width: Any) -> Any:
    """Return the vector 0, 1, 2, … of this width."""
    count = width.literal_value
    return VectorType(types.int32, count)(width), lambda *_: ir.Constant(ir.VectorType(_INT, count), list(range(count)))


@intrinsic
def vector_of(typing: Any, items: Any) -> Any:
    """Return a tuple's items as a vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _assemble(builder, cgutils.unpack_tuple(builder, args[0]))

    return VectorType(items.dtype, items.count)(items), emit


@intrinsic
def lane(typing: Any, vector: VectorType, index: Any) -> Any:
    """Return one lane of a vector."""
    return vector.item(vector, types.int64), lambda context, builder, signature, args: builder.extract_element(*args)


@_intrinsic
def every(typing: Any, vector: VectorType, step: Any, start: Any) -> Any:
    """Return `vector[start::step]`, for a constant start and step."""
    lanes = list(range(start.literal_value, vector.width, step.literal_value))
    kind = VectorType(vector.item, len(lanes))
    return kind(vector, step, start), lambda context, builder, signature, args: shuffle(builder, args[0], lanes)


@_intrinsic
def head(typing: Any, vector: VectorType, width: Any) -> Any:
    """Return `vector[:width]`, for a constant width."""
    lanes = list(range(width.literal_value))
    kind = VectorType(vector.item, len(lanes))
    return kind(vector, width), lambda context, builder, signature, args: shuffle(builder, args[0], lanes)


@_intrinsic
def swap(typing: Any, vector: VectorType, distance: Any) -> Any:
    """Exchange each lane with the one whose number differs by the bit `distance`."""
    lanes = [i ^ distance.literal_value for i in range(vector.width)]
    return vector(vector, distance), lambda context, builder, signature, args: shuffle(builder, args[0], lanes)


@intrinsic
def as_floats(typing: Any, vector: VectorType) -> Any:
    """Convert a vector of integers to float64."""
    kind = VectorType(types.float64, vector.width)
    return kind(vector), lambda context, builder, signature, args: builder.sitofp(args[0], context.get_value_type(kind))


@intrinsic
def absolute(typing: Any, vector: VectorType) -> Any:
    """Return the absolute values of a vector of float64."""
    return vector(vector), lambda context, builder, signature, args: _llvm(builder, "fabs", args[0].type, args[0])


@intrinsic
def as_ints(typing: Any, vector: VectorType) -> Any:
    """Truncate a vector of float64 to int32."""
    kind = VectorType(types.int32, vector.width)
    return kind(vector), lambda context, builder, signature, args: builder.fptosi(args[0], context.get_value_type(kind))


@intrinsic
def as_longs(typing: Any, value: Any) -> Any:
    """Truncate a float64, or a vector of them, to int64. What is out of range becomes some other number."""
    kind = VectorType(types.int64, value.width) if isinstance(value, VectorType) else types.int64

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fptosi(args[0], context.get_value_type(kind))

    return kind(value), emit


def _vector_pointer(context: Any, builder: Any, span: Any, index: Any, kind: VectorType) -> Any:
    """Emit the address of `span[index]` as a pointer to a vector."""
    first = item_pointer(context, builder, span, index, kind.width)
    return builder.bitcast(first, context.get_value_type(kind).as_pointer())


@_intrinsic
def load(typing: Any, span: SpanType, index: Any, width: Any) -> Any:
    """Return `span[index : index + width]` as a vector."""
    kind = VectorType(span.item, _width(width))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_vector_pointer(context, builder, args[0], args[1], kind), align=1)

    return kind(span, types.int64, width), emit


@intrinsic
def store(typing: Any, span: SpanType, index: Any, vector: VectorType) -> Any:
    """Write a vector to `span[index : index + width]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _vector_pointer(context, builder, args[0], args[1], vector), align=1)

    return types.none(span, types.int64, VectorType(span.item, vector.width)), emit


@intrinsic
def int32_at(typing: Any, span: SpanType, offset: Any) -> Any:
    """Read the little-endian int32 that starts at a byte's offset, or one for each of a vector of offsets."""
    many = isinstance(offset, VectorType)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def read(at: Any) -> Any:
            first = item_pointer(context, builder, args[0], builder.zext(at, ir.IntType(64)), 4)
            return builder.load(builder.bitcast(first, _INT.as_pointer()), align=1)

        if many:  # single loads: gather instructions are slower on many processors
            return _assemble(builder, [read(builder.extract_element(args[1], _INT(i))) for i in range(offset.width)])
        return read(args[1])

    return (offset(span, offset) if many else types.int32(span, types.int64)), emit


@intrinsic
def prefetch(typing: Any, span: SpanType, index: Any) -> Any:
    """Start to bring `span[index]` into the cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(builder.gep(builder.extract_value(args[0], 0), [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        reading, keep, data = _INT(0), _INT(3), _INT(1)
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, reading, keep, data]
        )

    return types.none(span, types.int64), emit


@intrinsic
def bits(typing: Any, tests: VectorType) -> Any:
    """Return an integer with a bit set for each true lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(tests.width)), ir.IntType(64))

    return types.int64(tests), emit


@_intrinsic
def from_bits(typing: Any, number: Any, width: Any) -> Any:
    """Return a vector whose lanes are true where a number's bits are set, which undoes `bits`."""
    kind = VectorType(types.boolean, _width(width))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.trunc(args[0], ir.IntType(kind.width)), context.get_value_type(kind))

    return kind(types.int64, width), emit


def _define_reduction(combine: Callable[..., Any]) -> Any:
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

    return intrinsic(reduction)


highest = _define_reduction(lambda builder, kind, a, b: builder.select(_compare(builder, kind, ">", a, b), a, b))
add_lanes = _define_reduction(lambda builder, kind, a, b: builder.fadd(a, b))


@intrinsic
def first_bit(typing: Any, number: Any) -> Any:
    """Return the position of the lowest set bit, or 64 for 0."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.cttz(args[0], cgutils.false_bit)


@intrinsic
def bit_length(typing: Any, number: Any) -> Any:
    """Return `int.bit_length` of a number, or of each lane. A negative number has the full width of its type."""
    kind, width = (number, number.item.bitwidth) if isinstance(number, VectorType) else (types.int64, 64)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zeros = _llvm(builder, "ctlz", args[0].type, args[0], cgutils.false_bit)
        return builder.sub(ir.Constant(zeros.type, width), zeros)

    return kind(kind), emit


@intrinsic
def reinterpret(typing: Any, value: Any) -> Any:
    """Read the bits of float64 as int64, or of int64 as float64."""
    item = value.item if isinstance(value, VectorType) else value
    other = types.int64 if item == types.float64 else types.float64
    kind = VectorType(other, value.width) if isinstance(value, VectorType) else other
    return kind(value), lambda context, builder, signature, args: builder.bitcast(args[0], context.get_value_type(kind))
