"""An archive is a ZIP file of object code, one member for each kernel. Its name says exactly what it was built from."""

import hashlib
import json
import os
import subprocess
import sys
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from llvmlite import binding as llvm

from sapwood.engine.compiler.levels import Level

ENGINE, ENGINE_FOLDER = "sapwood.engine", Path(__file__).parents[1]
_MOST_PROCESSES = 8  # each repeats the routines that kernels share, and takes about 500 MB
_WORKER = f"""
import json, sys
sys.path[:] = json.loads(sys.argv[1])
from {__package__}.codegen.worker import main
main(*sys.argv[2:])
"""


def engine_modules() -> dict[str, Path]:
    """Find the engine's files in every subfolder, by their modules' names. An editor's stray copies are no modules."""
    found = ((path.relative_to(ENGINE_FOLDER).with_suffix("").parts, path) for path in ENGINE_FOLDER.rglob("*.py"))
    return {".".join([ENGINE, *parts]): path for parts, path in sorted(found) if all(map(str.isidentifier, parts))}


def digest_of(*more: Path) -> str:
    """Hash every source file of the engine, and any others."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in [*engine_modules().values(), *more])).hexdigest()[:16]


class Source(NamedTuple):
    """This is what is compiled together: the whole engine, or one module outside it, such as a test."""

    module: str
    digest: str
    checks_bounds: bool = False

    def archive_name(self, level: Level) -> str:
        """Name the archive of this source for a level. Machines of several kinds may share one folder."""
        architecture, _, system = llvm.get_process_triple().split("-")[:3]
        kind = level.name
        if kind == "native":
            kind += hashlib.sha256(repr((level.cpu, sorted(level.features))).encode()).hexdigest()[:8]
        system = system.rstrip("0123456789.")  # the version of macOS makes no difference
        return f"{self.module}-{self.digest}-{architecture}-{system}-{kind}{'-checked' * self.checks_bounds}.zip"


def compile_kernels(source: Source, levels: Sequence[Level], n_cores: int) -> list[dict[str, bytes]]:
    """Return, for each level, the object code of each kernel by its name.

    Numba runs in processes of its own, so that this one never imports it, and its users' settings do not reach it.
    """
    variables = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    variables |= {"NUMBA_BOUNDSCHECK": str(int(source.checks_bounds))}
    paths = [str(ENGINE_FOLDER.parents[1]), *map(str, filter(None, sys.path))]
    n_processes = min(n_cores, _MOST_PROCESSES) if source.module == ENGINE else 1
    with TemporaryDirectory(prefix="sapwood-") as folder, ExitStack() as stack:
        command = [sys.executable, "-P", "-c", _WORKER, json.dumps(paths), source.module, source.digest, folder]
        started = []
        for index in range(n_processes):
            log = stack.enter_context(TemporaryFile("w+", errors="replace"))
            arguments = [*command, str(index), str(n_processes), *(level.name for level in levels)]
            process = stack.enter_context(
                subprocess.Popen(arguments, env=variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            )
            stack.callback(process.kill)
            started.append((process, log))
        for process, log in started:
            if process.wait():
                log.seek(0)
                raise RuntimeError(f"Sapwood could not compile {source.module}.\n{log.read()}")
        return [
            {path.stem: path.read_bytes() for path in sorted(Path(folder).glob(f"*.{level.name}"))} for level in levels
        ]


def write_archive(path: Path, objects: dict[str, bytes]) -> None:
    """Write an archive, which appears only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as folder:
        with ZipFile(draft := Path(folder, path.name), "w") as archive:
            for name, code in objects.items():
                archive.writestr(ZipInfo(name), code, ZIP_DEFLATED)
        draft.replace(path)


def read_archive(path: Path) -> dict[str, bytes] | None:
    """Return the object code of each kernel, or None if there is no such archive or it is damaged."""
    try:
        with ZipFile(path) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
    except OSError, EOFError, BadZipFile, zlib.error:
        return None
