"""Have Numba turn a kernel, and all that it calls, into one module of LLVM's IR."""

from functools import cache
from typing import Any

import numba
from numba.extending import typeof_impl

from sapwood.engine.compiler.codegen import compat, simd_bytes  # noqa: F401 (it and `simd` register their emitters)
from sapwood.engine.compiler.codegen.compat import types, unliteral
from sapwood.engine.compiler.codegen.intrinsics import numba_intrinsic
from sapwood.engine.compiler.codegen.structs import type_of
from sapwood.engine.compiler.kernels import Intrinsic, Kernel, Routine


def _widened(kind: Any) -> Any:
    """Map any integer type to int64, and any other literal to its plain type."""
    return types.int64 if isinstance(kind, types.Integer) else unliteral(kind)


@cache
def _dispatcher(routine: Routine) -> Any:
    """Wrap a function for Numba. There is no fast maths, so sums keep their written order on every processor."""
    # Unless `forceinline` is given, Numba takes it from the first caller.
    dispatcher = numba.njit(error_model="numpy", forceinline=routine.is_inline, **compat.BARE)(routine.function)
    # Numba would otherwise compile a copy for each constant argument and each width of integer.
    compat.map_argument_types(dispatcher, _widened)
    return dispatcher


@typeof_impl.register(Routine)
def _type_routine(routine: Routine, context: Any) -> Any:
    """Let a kernel call a routine."""
    return numba.typeof(_dispatcher(routine))


@typeof_impl.register(Intrinsic)
@cache
def _type_intrinsic(declared: Intrinsic, context: Any) -> Any:
    """Let a kernel call an intrinsic."""
    return compat.type_of_global(numba_intrinsic(declared))


def lower(kernel: Kernel) -> tuple[Any, str]:
    """Return a kernel's module of IR, not yet optimised, and the name of its function there."""
    dispatcher, arguments = _dispatcher(kernel), tuple(map(type_of, kernel.parameters))
    dispatcher.compile(type_of(kernel.returns)(*arguments))
    return compat.module_of(dispatcher.overloads[arguments])
