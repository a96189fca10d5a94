"""Every name of Numba and llvmlite that is outside their public interfaces is taken from here.

Such a name can go in any release. Each is checked on import, so that its loss is one clear error and never a wrong
result. `pyproject.toml` caps Numba at the latest minor version that has passed the tests.
"""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

import numba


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


ir = _private("llvmlite.ir")
types = _private("numba.core.types")
cgutils = _private("numba.core.cgutils")
config = _private("numba.core.config")
CPointer = _private("numba.core.types.misc:CPointer")
unliteral = _private("numba.core.types.misc:unliteral")
install_timer = _private("numba.core.event:install_timer")
lower_getattr_generic = _private("numba.core.imputils:lower_getattr_generic")
lower_setattr_generic = _private("numba.core.imputils:lower_setattr_generic")
AttributeTemplate = _private("numba.core.typing.templates:AttributeTemplate")
infer_getattr = _private("numba.core.typing.templates:infer_getattr")
FunctionCache = _private("numba.core.caching:FunctionCache")
_CacheFile = _private("numba.core.caching:IndexDataCacheFile")
WITHOUT_RUNTIME = {"_nrt": False, "no_cfunc_wrapper": True}  # Numba itself refuses an option that it does not know

for _name in (
    "numba.core.caching:FunctionCache.load_overload",
    "numba.core.caching:FunctionCache.save_overload",
    "numba.core.config:BOUNDSCHECK",
    "numba.core.cgutils:do_boundscheck",
    "numba.core.codegen:JITCPUCodegen.magic_tuple",
    "numba.core.callconv:CPUCallConv.call_function",
    "numba.core.callconv:CPUCallConv.return_status_propagate",
):
    _private(_name)


def rename_cache_files(cache: Any, suffix: str) -> None:
    """Add a suffix to the names of a `FunctionCache`'s files."""
    _require(cache, "_impl", "_cache_file")
    cache._cache_file = _CacheFile(
        cache.cache_path, cache._impl.filename_base + suffix, cache._impl.locator.get_source_stamp()
    )


def install_cache(dispatcher: Any, cache: Any) -> None:
    """Make a compiled function load and save its machine code through this cache."""
    _require(dispatcher, "_cache")
    dispatcher._cache = cache


def map_argument_types(dispatcher: Any, change: Callable[[Any], Any]) -> None:
    """Make a compiled function see each argument's type as `change` gives it, when another kernel calls it."""
    _require(dispatcher, "get_call_template")
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, keywords: template(tuple(map(change, args)), keywords)


def address_of_code(compiled: Any) -> int:
    """Return the address of one signature's machine code."""
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def has_feature(context: Any, feature: str) -> bool:
    """Say whether the processor that is being compiled for has a feature, by LLVM's name for it."""
    return f"+{feature}" in context.codegen().magic_tuple()[2].split(",")


def emit_call(context: Any, builder: Any, address: Any, kind: Any, argument: Any) -> Any:
    """Emit a call to the kernel at `address`, which takes one argument of this `kind`, and pass on any error."""
    convention = context.call_conv
    callee = builder.inttoptr(address, convention.get_function_type(types.none, [kind]).as_pointer())
    callee.args = [ir.Constant(each, None) for each in callee.type.pointee.args]
    status, result = convention.call_function(builder, callee, types.none, [kind], [argument])
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result
