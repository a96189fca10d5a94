"""Emit `pick_bytes`, which is one instruction on x86 with AVX-512 VBMI.

One IR serves every level of processor, so it asks `CAN_PICK`, which is defined only when a level has been chosen. LLVM
then drops the branch that is not taken, before it would have to find instructions for it.
"""

from typing import Any

from llvmlite import ir

from sapwood.engine.compiler.codegen.compat import cgutils, types
from sapwood.engine.compiler.codegen.intrinsics import emitter
from sapwood.engine.compiler.codegen.simd import VectorType, shuffle
from sapwood.engine.compiler.codegen.structs import SpanType, item_pointer

CAN_PICK, FEATURE = "sapwood.can_pick", "avx512vbmi"


def _ask(builder: Any) -> Any:
    """Emit a call to `CAN_PICK`."""
    return builder.call(
        cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.IntType(1), []), CAN_PICK), []
    )


@emitter
def can_pick(typing: Any) -> Any:
    return types.boolean(), lambda context, builder, *_: _ask(builder)


@emitter
def pick_bytes(typing: Any, span: SpanType, second: Any, window: VectorType, indices: VectorType) -> Any:
    width = window.width

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = cgutils.alloca_once_value(builder, args[3])
        with builder.if_then(_ask(builder)):
            kind, n_bytes = ir.VectorType(ir.IntType(8), width), 4 * indices.width
            starts = (item_pointer(context, builder, args[0], at, width) for at in (args[1].type(0), args[1]))
            low, high = (builder.load(builder.bitcast(start, kind.as_pointer()), align=1) for start in starts)
            wanted = builder.bitcast(args[3], ir.VectorType(kind.element, n_bytes))
            name = f"llvm.x86.avx512.vpermi2var.qi.{8 * width}"
            permute = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind] * 3), name)
            picked = builder.call(permute, [low, shuffle(builder, wanted, [i % n_bytes for i in range(width)]), high])
            builder.store(builder.bitcast(shuffle(builder, picked, list(range(n_bytes))), args[3].type), result)
        return builder.load(result)

    return indices(span, types.int64, window, indices), emit
