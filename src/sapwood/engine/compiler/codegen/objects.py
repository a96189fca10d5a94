"""Optimise a kernel's IR for a level of processor, and emit it as object code."""

from functools import cache
from typing import Any

from llvmlite import binding as llvm

from sapwood.engine.compiler.codegen.simd_bytes import QUESTIONS
from sapwood.engine.compiler.levels import Level, target_machine

# Every C library has these. The linker would end the process on a name that it cannot find.
_OF_C = {"ceil", "cos", "exp", "expm1", "log", "log1p", "log2", "pow", "sqrt"}
_machine = cache(target_machine)


def isolate(module: Any, name: str, new_name: str) -> None:
    """Rename one function, and hide all else that a module defines, so that LLVM may inline it or drop it."""
    for value in *module.functions, *module.global_variables:
        if not value.is_declaration:
            value.linkage = "external" if value.name == name else "internal"
    module.get_function(name).name = new_name


def emit_object(bitcode: bytes, level: Level) -> bytes:
    """Return the object code of an isolated kernel."""
    module, machine = llvm.parse_bitcode(bitcode), _machine(level)
    for question, feature in QUESTIONS.items():
        body = f"ret i1 {int(feature in level.features)}"
        module.link_in(llvm.parse_assembly(f"define linkonce_odr i1 @{question}() alwaysinline {{ {body} }}"))
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization, options.slp_vectorization = True, False  # as Numba has them
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    values = *module.functions, *module.global_variables
    needed = {value.name for value in values if value.is_declaration and not value.name.startswith("llvm.")}
    if foreign := needed - _OF_C | {value.name for value in values if value.name.startswith("numba.dynamic")}:
        raise TypeError(f"A kernel must stand alone, but this one needs {', '.join(sorted(foreign))}.")
    return machine.emit_object(module)
