"""Mark the functions that are compiled, and call their machine code. Nothing here imports Numba.

Python calls a `@kernel`. Only compiled code calls a `@routine`, an `@inline` function or an `@intrinsic`. A kernel that
takes one struct and returns nothing can also serve as a *stage*: `structs.run` calls it by its `address_of_stage`.
"""

import ctypes
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

from sapwood.engine.compiler.loader import link

C_TYPES: dict[Any, Any] = {int: ctypes.c_int64, float: ctypes.c_double, bool: ctypes.c_bool}


class _Raised(ctypes.Structure):
    """Numba's code reports an error by pointing at this: a pickle of its class, arguments and location."""

    _fields_ = (("pickle", ctypes.c_void_p), ("size", ctypes.c_int32))


# All threads share these. Nothing reads the result of a kernel with none, and an error is a constant's address.
_RAISED = ctypes.POINTER(_Raised)()
_NO_RESULT, _TO_RAISED = ctypes.byref(ctypes.c_int64()), ctypes.byref(_RAISED)


@dataclass(eq=False)
class Routine:
    """This stands for a function that Numba compiles into the kernels that call it."""

    function: Callable[..., Any]
    is_inline: bool = False


@dataclass(eq=False)
class Intrinsic:
    """This stands for a function whose instructions `codegen/` emits. `constants` go to its emitter first."""

    name: str
    constants: tuple[Any, ...] = ()


class Kernel(Routine):
    """A kernel has one signature, given by its annotations. A call releases the GIL."""

    def __init__(self, function: Callable[..., Any]) -> None:
        """Note the signature. The machine code is linked when it is first needed."""
        super().__init__(function)
        self.name, hints = f"{function.__module__}.{function.__name__}", dict(function.__annotations__)
        self.returns, self.parameters = hints.pop("return"), list(hints.values())
        self._result = self.returns and C_TYPES[self.returns]
        self._call: Callable[..., int] = self._link_and_call

    def _link_and_call(self, result: Any, raised: Any, *arguments: Any) -> int:
        """Make the first call, which alone checks the structs' types: ctypes would take a microsecond for each."""
        for hint, argument in zip(self.parameters, arguments, strict=True):
            if hint not in C_TYPES and not isinstance(argument, hint):
                raise TypeError(f"{self.name} takes a {hint.__name__}, not a {type(argument).__name__}")
        call = ctypes.CFUNCTYPE(ctypes.c_int)(link(self.name))
        kinds = [C_TYPES.get(hint, ctypes.c_void_p) for hint in (None, None, *self.parameters)]
        call.argtypes = None if set(kinds) == {ctypes.c_void_p} else kinds  # type: ignore[assignment]
        self._call = call
        return call(result, raised, *arguments)

    def __call__(self, *arguments: Any) -> Any:
        """Run the kernel, by Numba's convention: `status = f(&result, &error, *arguments)`."""
        result = self._result and self._result()
        if self._call(ctypes.byref(result) if self._result else _NO_RESULT, _TO_RAISED, *arguments) > 0:
            kind, details, _ = pickle.loads(ctypes.string_at(_RAISED.contents.pickle, _RAISED.contents.size))
            raise kind(*details)  # as bounds checks do
        return result.value if self._result else None


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function that Python calls. It takes structs and numbers, and returns a number or nothing."""
    return cast(Function, Kernel(function))


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function that only kernels call."""
    return cast(Function, Routine(function))


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a small function that is compiled into each of its callers."""
    return cast(Function, Routine(function, is_inline=True))


def intrinsic(declaration: Callable[..., Any]) -> Callable[..., Any]:
    """Declare a function that has no body, since the emitter of its name in `codegen/` gives its instructions."""
    return cast(Callable[..., Any], Intrinsic(declaration.__name__))


def address_of_stage(stage: Callable[[Any], None]) -> int:
    """Return the address by which `structs.run` calls a kernel."""
    return link(cast(Kernel, stage).name)
