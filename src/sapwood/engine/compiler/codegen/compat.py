"""Every name of Numba that is outside its public interface is taken from here.

Such a name can go in any release. Each is checked on import, so that its loss is one clear error and never a wrong
result. `pyproject.toml` caps Numba at the latest minor version that has passed the tests.
"""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

import numba
from llvmlite import ir


def _private(name: str) -> Any:
    """Import a private name, or raise an `ImportError` that says what to do."""
    try:
        return resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ImportError(
            f"Sapwood needs {name}, which Numba {numba.__version__} lacks. Install Sapwood again, so that pip picks "
            "a Numba that it supports."
        ) from error


def _require(owner: Any, *names: str) -> None:
    """Raise unless an object has these attributes. Setting one that Numba no longer reads would pass in silence."""
    if absent := [name for name in names if not hasattr(owner, name)]:
        _private(f"{type(owner).__module__}:{type(owner).__qualname__}.{absent[0]}")


types = _private("numba.core.types")
cgutils = _private("numba.core.cgutils")
CPointer = _private("numba.core.types.misc:CPointer")
unliteral = _private("numba.core.types.misc:unliteral")
lower_getattr_generic = _private("numba.core.imputils:lower_getattr_generic")
lower_setattr_generic = _private("numba.core.imputils:lower_setattr_generic")
AttributeTemplate = _private("numba.core.typing.templates:AttributeTemplate")
infer_getattr = _private("numba.core.typing.templates:infer_getattr")
_Codegen = _private("numba.core.codegen:JITCPUCodegen")
_target = _private("numba.core.registry:cpu_target")
_UNUSED_PASSES = (
    _private("numba.core.typed_passes:NopythonRewrites"),
    _private("numba.core.untyped_passes:InlineClosureLikes"),
)
# Kernels allocate nothing, and Python calls them by address. Numba itself refuses an option that it does not know.
BARE = {"_nrt": False, "no_cfunc_wrapper": True, "no_cpython_wrapper": True}

for _name in (
    "numba.core.cgutils:do_boundscheck",
    "numba.core.callconv:CPUCallConv.call_function",
    "numba.core.callconv:CPUCallConv.return_status_propagate",
):
    _private(_name)


def _replace(owner: type, **methods: Callable[..., Any]) -> None:
    """Replace some methods of one of Numba's classes."""
    for name, method in methods.items():
        _private(f"{owner.__module__}:{owner.__qualname__}.{name}")
        setattr(owner, name, method)


def stop_at_ir() -> None:
    """Have Numba neither optimise a function nor make its machine code, which it would do again for each caller.

    Nothing that it compiles in this process can then be run.
    """
    _target.target_context.refresh()  # Numba's own runtime is still made in full
    _replace(_Codegen, set_env=lambda *_: None)
    _replace(
        _Codegen._library_class,
        _optimize_functions=lambda library, module: setattr(module, "data_layout", str(library.codegen.target_data)),
        _optimize_final_module=lambda _: None,
        _finalize_final_module=lambda library: setattr(library, "_finalized", True),
        get_pointer_to_function=lambda library, _: library._ensure_finalized() or 0,
    )


def skip_unused_passes() -> None:
    """Have Numba leave out its passes for array expressions and closures, which no kernel has. They take an eighth."""
    for kind in _UNUSED_PASSES:
        _replace(kind, run_pass=lambda *_: False)


def remember_signatures() -> None:
    """Have Numba type a call once for each set of argument types, not on every pass at every site."""
    typed, known = types.Function.get_call_type, dict[Any, Any]()

    def get_call_type(function: Any, context: Any, args: Any, keywords: Any) -> Any:
        if (key := (function, *args, *keywords.items())) not in known:
            known[key] = typed(function, context, args, keywords)
        return known[key]

    _replace(types.Function, get_call_type=get_call_type)


def type_of_global(value: Any) -> Any:
    """Return the type of something that has just been registered with Numba."""
    _target.typing_context.refresh()
    return _target.typing_context.resolve_value_type(value)


def module_of(compiled: Any) -> tuple[Any, str]:
    """Return a copy of the IR of one signature, with all that it calls, and the name of its function."""
    return compiled.library._final_module.clone(), compiled.fndesc.llvm_func_name


def map_argument_types(dispatcher: Any, change: Callable[[Any], Any]) -> None:
    """Make a compiled function see each argument's type as `change` gives it, when another kernel calls it."""
    _require(dispatcher, "get_call_template")
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, keywords: template(tuple(map(change, args)), keywords)


def emit_call(context: Any, builder: Any, address: Any, kind: Any, argument: Any) -> Any:
    """Emit a call to the kernel at `address`, which takes one argument of this `kind`, and pass on any error."""
    convention = context.call_conv
    callee = builder.inttoptr(address, convention.get_function_type(types.none, [kind]).as_pointer())
    callee.args = [ir.Constant(each, None) for each in callee.type.pointee.args]
    status, result = convention.call_function(builder, callee, types.none, [kind], [argument])
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result
