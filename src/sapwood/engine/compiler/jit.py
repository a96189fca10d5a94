"""Compile functions with Numba, and cache their machine code on disk.

Python calls a `@kernel`. Only compiled code calls a `@routine` or an `@inline` function. A kernel that takes one struct
and returns nothing can also serve as a *stage*: `prepare` gives its address, and `structs.run` calls it.
"""

import contextlib
import gc
import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba

from sapwood.engine.compiler import compat
from sapwood.engine.compiler.compat import FunctionCache, types, unliteral
from sapwood.runtime.progress import is_watched

Function = TypeVar("Function", bound=Callable[..., Any])

# No fast maths: sums keep their written order, so a result does not depend on the processor.
# No runtime: kernels allocate nothing, and so count no references.
_OPTIONS = {"error_model": "numpy", **compat.WITHOUT_RUNTIME}
_ADDRESSES: dict[Any, int] = {}
_NUMBERS = {int: types.int64, float: types.float64}


@cache
def _engine_digest() -> str:
    """Hash all that the machine code depends on but the processor: Numba, and the engine's files in every subfolder."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return hashlib.sha256(b"".join([*sources, numba.__version__.encode()])).hexdigest()[:16]


@cache
def _announce_compilation() -> None:
    """Tell someone who is watching, once in a process, why the first call is slow."""
    if is_watched():
        print("Sapwood is compiling for this machine. That takes some seconds, and is kept.", file=sys.stderr)


@cache
def _remove_older_engines(folder: str) -> None:
    """Delete the cache files that other versions of the engine left in a folder."""
    for path in Path(folder).glob("*.nb[ci]"):
        if _engine_digest() not in path.name:
            path.unlink(missing_ok=True)


class _EngineCache(FunctionCache):
    """This cache puts the whole engine's digest in each file's name, since Numba watches only a kernel's own file.

    An index is written before its code, so after a failed write it could otherwise point at an older engine's code.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        """Name the files by the digest, and keep code with bounds checks apart from code without."""
        super().__init__(function)
        compat.rename_cache_files(self, f".{_engine_digest()}{'.checked' if compat.config.BOUNDSCHECK else ''}")

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Load a kernel's machine code, or return None if it must be compiled."""
        try:
            compiled = super().load_overload(sig, target_context)
        except (EOFError, pickle.UnpicklingError):  # a file that was cut short
            compiled = None
            with contextlib.suppress(OSError):
                self.flush()
        if compiled is None:
            _announce_compilation()
        return compiled

    def save_overload(self, sig: Any, data: Any) -> None:
        """Save a kernel's machine code if the disk allows, and delete that of older engines."""
        with contextlib.suppress(OSError):  # a full disk costs the next run a compilation, not this one its fit
            _remove_older_engines(self.cache_path)
            super().save_overload(sig, data)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = _compiled(function, nogil=True)
    with contextlib.suppress(RuntimeError):  # no writable folder anywhere: compile in each process
        compat.install_cache(dispatcher, _EngineCache(function))
    return dispatcher


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Pause garbage collection, which takes a tenth of the compiler's time among its millions of objects."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def prepare(dispatcher: Any) -> int:
    """Compile or load a kernel for its annotated arguments, and return its address.

    Call this before handing a kernel to other threads: Ctrl-C can interrupt a compilation only in the main one.
    """
    if dispatcher in _ADDRESSES:
        return _ADDRESSES[dispatcher]
    if not dispatcher.overloads:
        hints = (hint for name, hint in dispatcher.py_func.__annotations__.items() if name != "return")
        with _collector_paused():
            dispatcher.compile(tuple(_NUMBERS.get(hint) or hint._numba_type_ for hint in hints))
    (compiled,) = dispatcher.overloads.values()
    return _ADDRESSES.setdefault(dispatcher, compat.address_of_code(compiled))


@cache
def entry_of(dispatcher: Any) -> Callable[..., Any]:
    """Return a kernel's direct entry point, which checks no types.

    It skips Numba's choice among signatures, which takes as long as a small job.
    """
    prepare(dispatcher)
    return next(iter(dispatcher.overloads.values())).entry_point


def compile_timer(seconds: list[float]) -> Any:
    """Return a context that, on leaving, appends to `seconds` the time spent compiling and loading kernels."""
    return compat.install_timer("numba:compiler_lock", seconds.append)


def _widened(kind: Any) -> Any:
    """Map any integer type to int64, and any other literal to its plain type."""
    return types.int64 if isinstance(kind, types.Integer) else unliteral(kind)


def _compiled(function: Callable[..., Any], **options: bool) -> Any:
    """Wrap a function in a Numba dispatcher with the engine's options. Nothing is compiled until it is needed."""
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    # Numba would otherwise compile a copy for each constant argument and each width of integer.
    compat.map_argument_types(dispatcher, _widened)
    return dispatcher


def routine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    # Unless `forceinline` is given, Numba takes it from the first caller.
    return _compiled(function, no_cpython_wrapper=True, forceinline=False)


def inline(function: Function) -> Function:
    """Compile a small function into each of its callers."""
    return _compiled(function, no_cpython_wrapper=True, forceinline=True)
