"""The two decorators that make a kernel: `compiled` for its entry point, and `inlined` for all it calls."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import register_jitable

from powersim.compiler.cache import Entry, KernelCache
from powersim.compiler.fingerprints import fingerprint
from powersim.compiler.pipeline import Pipeline, Whole
from powersim.compiler.shortcuts import shorten_indexing

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "pipeline_class": Pipeline}


def inlined(function: Function) -> Function:
    """Make a function part of each kernel that calls it. It may not allocate, and Python can still call it.

    A real call would copy every field of its tuples, and count references to its arrays. It is translated
    for each mix of types, and optimised at each call. Slices, `in`, `**` and complex numbers compile slowly.
    """
    register_jitable(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)
    return function


def compiled(
    title: str, *, reorder_sums: bool = False, allocates: bool = False
) -> Callable[[Function], Function]:
    """Compile a function at its first call, or load it from the cache. It releases the GIL.

    `title` is shown while it compiles. `reorder_sums` lets scalar loops become vectors, in inlined functions
    too; NaN keeps its meaning. Values that a closure captures, such as a width, are constants.
    """
    fastmath = {"reassoc", "contract"} if reorder_sums else False
    options = _OPTIONS | {"nogil": True, "_nrt": allocates, "fastmath": fastmath}

    def decorate(function: Function) -> Function:
        if function.__closure__:  # loaded code is found by name, so two closures must not share one
            function.__qualname__ += fingerprint(*(cell.cell_contents for cell in function.__closure__))
        dispatcher = numba.njit(**options)(function)
        dispatcher._cache = KernelCache(title, allocates, function, options, inlined, shorten_indexing)
        return cast(Function, dispatcher)

    return decorate


def entry_point(kernel: Any, *examples: Any) -> Callable[..., Any]:
    """The kernel for arguments of exactly these types, which it then no longer checks."""
    entry: Callable[..., Any] = kernel.compile(tuple(map(numba.typeof, examples)))
    return entry


def compiled_address(title: str, define: Callable[[ir.Module, str], None]) -> int:
    """The address of the LLVM function that `define(module, name)` writes, compiled or from the cache."""
    with global_compiler_lock:
        codegen = cpu_target.target_context.codegen()
        entry = Entry(title, define, Whole, codegen.magic_tuple())
        name = entry.path.stem
        if code := entry.load():
            library = codegen.unserialize_library(code)
        else:
            library = Whole(codegen, name)
            library.enable_object_caching()
            module = library.create_ir_module(name)
            define(module, name)
            library.add_ir_module(module)
            entry.save(library.serialize_using_object_code())
        return int(library.get_pointer_to_function(name))
