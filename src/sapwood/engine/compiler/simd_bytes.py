"""Pick several ranks out of a row in one instruction, on processors that can (x86 with AVX-512 VBMI)."""

from typing import Any

from numba.extending import intrinsic

from sapwood.engine.compiler.compat import cgutils, has_feature, ir, types
from sapwood.engine.compiler.simd import VectorType, shuffle
from sapwood.engine.compiler.structs import SpanType, item_pointer

WIDEST = 64  # bytes of the widest window, which is one AVX-512 register


def _is_able(context: Any) -> bool:
    """Say whether the processor that is being compiled for can permute bytes across two registers."""
    return has_feature(context, "avx512vbmi")


@intrinsic
def can_pick(typing: Any) -> Any:
    """Say whether `pick_bytes` works here. The answer is a constant, so LLVM drops the branch that is not taken."""
    return types.boolean(), lambda context, *_: context.get_constant(types.boolean, _is_able(context))


@intrinsic
def pick_bytes(typing: Any, span: SpanType, second: Any, window: VectorType, indices: VectorType) -> Any:
    """Return the bytes that the bytes of `indices` name, in two windows of a span laid end to end.

    The windows start at 0 and at `second`. Each has a byte for each lane of `window`, which has 32 or 64. Unless
    `can_pick()`, the result means nothing.
    """
    width = window.width

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not _is_able(context):
            return args[3]
        kind, n_bytes = ir.VectorType(ir.IntType(8), width), 4 * indices.width
        starts = (item_pointer(context, builder, args[0], at, width) for at in (args[1].type(0), args[1]))
        low, high = (builder.load(builder.bitcast(start, kind.as_pointer()), align=1) for start in starts)
        wanted = builder.bitcast(args[3], ir.VectorType(kind.element, n_bytes))
        name = f"llvm.x86.avx512.vpermi2var.qi.{8 * width}"
        permute = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind] * 3), name)
        picked = builder.call(permute, [low, shuffle(builder, wanted, [i % n_bytes for i in range(width)]), high])
        return builder.bitcast(shuffle(builder, picked, list(range(n_bytes))), args[3].type)

    return indices(span, types.int64, window, indices), emit
