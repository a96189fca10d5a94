"""Machine code is built for a few levels of processor. Every level gives the same results, to the bit."""

import os
from functools import cache
from typing import NamedTuple

from llvmlite import binding as llvm


class Level(NamedTuple):
    """A level has the instructions of LLVM's processor `cpu`, which with any others make its `features`."""

    name: str
    cpu: str
    features: frozenset[str] = frozenset()
    absent: frozenset[str] = frozenset()  # features that `cpu` would imply, and the system does not offer


# These are levels 1, 3 and 4 of the x86-64 psABI. VBMI picks a row's ranks in one instruction.
_V2 = frozenset({"cx16", "sahf", "popcnt", "sse3", "ssse3", "sse4.1", "sse4.2"})
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}
_OF_X86 = (
    Level("avx512", "x86-64-v4", _V4 | {"avx512vbmi"}),
    Level("avx2", "x86-64-v3", _V3),
    Level("baseline", "x86-64"),
)


def portable_levels() -> tuple[Level, ...]:
    """List the levels of this machine's architecture, the fastest first. The last runs on all its processors."""
    return _OF_X86 if llvm.get_process_triple().startswith("x86_64") else (Level("baseline", "generic"),)


@cache
def native_level() -> Level:
    """Describe this very processor, with only the features that the operating system lets programs use."""
    try:
        found = llvm.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot ask on every system
        found = {}
    present = frozenset(name for name in found if found[name])
    return Level("native", llvm.get_host_cpu_name(), present, frozenset(found) - present)


def level_named(name: str) -> Level:
    """Return the level of this name, whether or not this processor has it."""
    return {level.name: level for level in (*portable_levels(), native_level())}[name]


def usable_levels() -> list[Level]:
    """List the levels that may run here, the fastest first; or only the one that `SAPWOOD_LEVEL` names."""
    levels = [level for level in portable_levels() if level.features <= native_level().features]
    if not (asked := os.environ.get("SAPWOOD_LEVEL")):
        return levels
    if asked not in (names := [*(level.name for level in levels), "native"]):
        raise RuntimeError(
            f"SAPWOOD_LEVEL is {asked!r}. On this processor, unset it or choose from {', '.join(names)}."
        )
    return [level_named(asked)]


def target_machine(level: Level) -> llvm.TargetMachine:
    """Make LLVM's code generator for a level, with the settings that code needs to be linked in memory."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    features = ",".join(
        [*(f"+{name}" for name in sorted(level.features)), *(f"-{name}" for name in sorted(level.absent))]
    )
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(level.cpu, features, opt=3, reloc=relocation, codemodel="jitdefault", jit=True)
