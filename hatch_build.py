"""Compile the engine into the wheel. That takes Numba, and no C compiler."""

import os
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class EngineHook(BuildHookInterface):
    """With `SAPWOOD_RELEASE=1` the wheel gets every level of processor, and otherwise those that this one uses."""

    def dependencies(self):
        """The engine imports these, and no other library."""
        return [*self._compiler(), *(each for each in self.metadata.core.dependencies if each.startswith("joblib"))]

    def _compiler(self):
        return self.metadata.core.optional_dependencies["compile"]

    def initialize(self, version, build_data):
        if version == "editable":  # its source will change, so it compiles on first use
            build_data["dependencies"] += self._compiler()
            return
        sys.path.insert(0, str(Path(self.root, "src")))
        from sapwood.engine.compiler.archives import ENGINE, Source, compile_kernels, write_archive
        from sapwood.engine.compiler.levels import portable_levels, usable_levels
        from sapwood.engine.compiler.loader import DIGEST, SHIPPED
        from sapwood.runtime.threads import count_threads

        is_release, source = os.environ.get("SAPWOOD_RELEASE") == "1", Source(ENGINE, DIGEST)
        # An image that is built on AVX-512 is often run on AVX2, but hardly ever on less.
        levels = portable_levels() if is_release else usable_levels()[:-1] or usable_levels()
        self._folder = TemporaryDirectory()
        for level, objects in zip(levels, compile_kernels(source, levels, count_threads(-1)), strict=True):
            write_archive(path := Path(self._folder.name, source.archive_name(level)), objects)
            build_data["force_include"][str(path)] = f"sapwood/engine/{SHIPPED.name}/{path.name}"
        build_data["pure_python"], build_data["tag"] = False, f"py3-none-{platform_tag(is_release)}"

    def finalize(self, version, build_data, artifact_path):
        if version != "editable":
            self._folder.cleanup()


def platform_tag(is_release):
    """The code calls nothing of Python, and of the C library only a few functions that have always been there."""
    system, _, machine = sysconfig.get_platform().rpartition("-")
    if system.startswith("macosx"):
        system, machine = "macosx_11_0", os.uname().machine  # a universal Python builds only for the one that runs
    elif system == "linux" and is_release:
        system = "manylinux_2_17"
    return f"{system}_{machine}"
