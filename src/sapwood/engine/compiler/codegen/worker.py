"""Compile a module's kernels, with other such processes, into a file for each kernel and level."""

import gc
import os
import sys
from importlib import import_module
from itertools import product
from pathlib import Path

from sapwood.engine.compiler.archives import ENGINE, engine_modules
from sapwood.engine.compiler.codegen import compat
from sapwood.engine.compiler.codegen.functions import lower
from sapwood.engine.compiler.codegen.objects import emit_object, isolate
from sapwood.engine.compiler.kernels import Kernel
from sapwood.engine.compiler.levels import level_named
from sapwood.engine.compiler.loader import source_of


def kernels_of(module: str) -> list[Kernel]:
    """Import a module, or every module of the engine, and list the kernels that it defines."""
    names = [name for name in engine_modules() if not name.endswith("__init__")] if module == ENGINE else [module]
    found = ((name, value) for name in names for value in vars(import_module(name)).values())
    return [value for name, value in found if isinstance(value, Kernel) and value.function.__module__ == name]


class _Worker:
    """Processes share the work through a folder. Whichever first creates a job's mark there does that job."""

    def __init__(self, folder: Path, levels: tuple[str, ...]) -> None:
        """Take the folder, and the names of the levels to emit."""
        self._folder, self._levels = folder, levels

    def _claims(self, job: str) -> bool:
        """Mark a job as begun, and say whether this process was the first to."""
        try:
            (self._folder / f"{job}.begun").touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def lower(self, kernel: Kernel) -> None:
        """Write a kernel's IR."""
        if self._claims(kernel.name):
            module, name = lower(kernel)
            isolate(module, name, kernel.name)
            (draft := self._folder / f"{kernel.name}.draft").write_bytes(module.as_bitcode())
            draft.replace(draft.with_suffix(".ir"))

    def emit_all(self) -> None:
        """Write the object code of every kernel whose IR is ready."""
        for path, level in product(self._folder.glob("*.ir"), self._levels):
            if self._claims(f"{path.stem}.{level}"):
                path.with_suffix(f".{level}").write_bytes(emit_object(path.read_bytes(), level_named(level)))


def main(module: str, digest: str, folder: str, index: str, count: str, *levels: str) -> None:
    """Lower one of `count` stretches of the kernels, and then help with whatever is left.

    Neighbours share routines, which each process must lower for itself. So a helper emits rather than lowers if it can.
    """
    gc.disable()  # it would take a tenth of the time, among the compiler's millions of objects
    kernels, worker = kernels_of(module), _Worker(Path(folder), levels)
    if source_of(module).digest != digest:
        sys.exit("The source has changed since it was imported. Start Python again.")
    compat.stop_at_ir()
    compat.skip_unused_passes()
    compat.remember_signatures()
    first, stop = ((int(index) + step) * len(kernels) // int(count) for step in (0, 1))
    for kernel in kernels[first:stop]:
        worker.lower(kernel)
    for kernel in reversed(kernels):
        worker.emit_all()
        worker.lower(kernel)
    worker.emit_all()
    os._exit(0)  # freeing those objects would take seconds
