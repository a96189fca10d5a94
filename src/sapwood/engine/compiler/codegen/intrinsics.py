"""An *emitter* gives the types of a declared intrinsic, and the instructions that stand in for a call to it."""

from collections.abc import Callable
from functools import cache, partial, update_wrapper
from inspect import signature
from typing import Any

from numba.extending import intrinsic

from sapwood.engine.compiler.kernels import Intrinsic

_EMITTERS: dict[str, tuple[Callable[..., Any], bool]] = {}


def emitter(function: Callable[..., Any], name: str = "") -> None:
    """Register the emitter of the intrinsic of its own name, or of `name`."""
    _EMITTERS[name or function.__name__] = function, False


def emitter_of_constants(function: Callable[..., Any]) -> None:
    """Register an emitter that sees the values of its constant arguments."""
    _EMITTERS[function.__name__] = function, True


@cache
def numba_intrinsic(declared: Intrinsic) -> Any:
    """Return what Numba calls in place of a declared intrinsic."""
    function, sees_constants = _EMITTERS[declared.name]
    bound: Any = partial(function, *declared.constants)
    bound.__signature__ = signature(bound)
    return intrinsic(prefer_literal=sees_constants)(update_wrapper(bound, function))
