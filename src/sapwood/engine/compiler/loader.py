"""Find the machine code of the engine, or compile it, and link each kernel into this process on first use.

A wheel carries archives in `engine/compiled/`. Without one that suits this source and this processor, the kernels are
compiled, and the archive is kept in a cache. Either way llvmlite links the object code in memory.
"""

import contextlib
import os
import sys
import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from llvmlite import binding as llvm

from sapwood.engine.compiler.archives import (
    ENGINE,
    ENGINE_FOLDER,
    Source,
    compile_kernels,
    digest_of,
    read_archive,
    write_archive,
)
from sapwood.engine.compiler.levels import portable_levels, target_machine, usable_levels
from sapwood.runtime.progress import is_watched
from sapwood.runtime.threads import count_threads

SHIPPED = ENGINE_FOLDER / "compiled"
_BESIDE_SOURCE = ENGINE_FOLDER / "__pycache__"
DIGEST = digest_of()  # taken on import, since the files may change while the modules in memory do not
_LOCK = threading.RLock()
_ADDRESSES: dict[str, int] = {}

if hasattr(os, "register_at_fork"):  # a child must not inherit a linker that another thread is using
    os.register_at_fork(before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release)


def source_of(module: str) -> Source:
    """Return what a module's kernels are compiled with."""
    checks_bounds = os.environ.get("NUMBA_BOUNDSCHECK", "0") not in ("", "0")
    if f"{module}.".startswith(f"{ENGINE}."):
        return Source(ENGINE, DIGEST, checks_bounds)
    return Source(module, digest_of(Path(str(sys.modules[module].__file__))), checks_bounds)


def _caches() -> list[Path]:
    """List the folders that may keep an archive, in order of choice."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "sapwood")]
    users = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    return [_BESIDE_SOURCE, *([Path(users, "sapwood")] if os.path.isabs(users) else [])]


def _compile(source: Source) -> dict[str, bytes]:
    """Compile for the best level that may run here, and keep the result if some folder will take it."""
    if find_spec("numba") is None:
        settings = [
            name for name in ("NUMBA_BOUNDSCHECK", "SAPWOOD_LEVEL") if os.environ.get(name, "0") not in ("", "0")
        ]
        remedy = f"Unset {' and '.join(settings)}" if settings else "Install Sapwood again on this machine"
        raise RuntimeError(
            "Sapwood has no machine code for this source, processor and settings, and to compile it takes Numba. "
            f"{remedy}, or add the extra `compile`."
        )
    if is_watched():
        print("Sapwood is compiling for this machine. That takes some seconds, and is kept.", file=sys.stderr)
    level = usable_levels()[0]
    (objects,) = compile_kernels(source, [level], count_threads(-1))
    for folder in _caches():
        with contextlib.suppress(OSError):  # a full disk costs the next run a compilation, not this one its fit
            write_archive(folder / source.archive_name(level), objects)
            for older in folder.glob(f"{source.module}-*.zip") if folder == _BESIDE_SOURCE else ():
                if source.digest not in older.name:
                    older.unlink()
            break
    return objects


@cache
def _objects(source: Source) -> dict[str, bytes]:
    """Return each kernel's object code. A cache counts only for the best level, which is the one that is compiled."""
    names = [source.archive_name(level) for level in usable_levels()]
    paths = [*(SHIPPED / name for name in names), *(folder / names[0] for folder in _caches())]
    return next(filter(None, map(read_archive, paths)), None) or _compile(source)


@cache
def _linker() -> llvm.ExecutionEngine:
    """Start LLVM's linker, which owns the memory of the code."""
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine(portable_levels()[-1]))


def load_engine() -> None:
    """Have the engine's machine code at hand. Call this before starting threads, so that Ctrl-C can stop a compiler."""
    if not _ADDRESSES:
        with _LOCK:
            _objects(source_of(ENGINE))


def link(name: str) -> int:
    """Return the address of the kernel of this full name, which is linked into the process on first use."""
    if name not in _ADDRESSES:
        with _LOCK:
            if name not in _ADDRESSES:
                code = _objects(source_of(name.rpartition(".")[0]))[name]
                _linker().add_object_file(llvm.ObjectFileRef.from_data(code))
                _linker().finalize_object()
                _ADDRESSES[name] = _linker().get_function_address(name)
    return _ADDRESSES[name]
