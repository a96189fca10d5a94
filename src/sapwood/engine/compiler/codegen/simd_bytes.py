"""Emit `pick_bytes` and `shuffle_bytes`, each of which is one instruction on some levels of x86.

One IR serves every level of processor, so it asks one of the `QUESTIONS`, which are answered only when a level has been
chosen. LLVM then drops the branch that is not taken, before it would have to find instructions for it.
"""

from typing import Any

from llvmlite import ir

from sapwood.engine.compiler.codegen.compat import cgutils, types
from sapwood.engine.compiler.codegen.intrinsics import emitter
from sapwood.engine.compiler.codegen.simd import VectorType, shuffle
from sapwood.engine.compiler.codegen.structs import SpanType, item_pointer

_CAN_PICK, _CAN_SHUFFLE = "sapwood.can_pick", "sapwood.can_shuffle"
QUESTIONS = {_CAN_PICK: "avx512vbmi", _CAN_SHUFFLE: "avx2"}  # and the feature that each asks for


def _ask(builder: Any, question: str) -> Any:
    """Emit a call to one of the `QUESTIONS`."""
    kind = ir.FunctionType(ir.IntType(1), [])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, question), [])


@emitter
def can_pick(typing: Any) -> Any:
    return types.boolean(), lambda context, builder, *_: _ask(builder, _CAN_PICK)


@emitter
def can_shuffle(typing: Any) -> Any:
    return types.boolean(), lambda context, builder, *_: _ask(builder, _CAN_SHUFFLE)


@emitter
def shuffle_bytes(typing: Any, span: SpanType, start: Any, indices: VectorType) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = cgutils.alloca_once_value(builder, args[2])
        with builder.if_then(_ask(builder, _CAN_SHUFFLE)):
            window, kind = (ir.VectorType(ir.IntType(8), count) for count in (16, 4 * indices.width))
            first = builder.bitcast(item_pointer(context, builder, args[0], args[1], 16), window.as_pointer())
            source = shuffle(builder, builder.load(first, align=1), [i % 16 for i in range(kind.count)])
            name = {16: "llvm.x86.ssse3.pshuf.b.128", 32: "llvm.x86.avx2.pshuf.b"}[kind.count]
            permute = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind] * 2), name)
            picked = builder.call(permute, [source, builder.bitcast(args[2], kind)])
            builder.store(builder.bitcast(picked, args[2].type), result)
        return builder.load(result)

    return indices(span, types.int64, indices), emit


@emitter
def pick_bytes(typing: Any, span: SpanType, second: Any, window: VectorType, indices: VectorType) -> Any:
    width = window.width

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = cgutils.alloca_once_value(builder, args[3])
        with builder.if_then(_ask(builder, _CAN_PICK)):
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
