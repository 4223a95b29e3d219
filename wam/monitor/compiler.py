"""Compiler machinery: the options of the monitor's kernel, and its loading from the cache."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

from numba import types
from numba.experimental import structref
from numba.extending import register_jitable

from powersim.support.kernels import load_kernels

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
_OWN_SOURCES = ("compiler", "forecasting", "kernel", "state", "tracking", "watching", "weights")
_SOURCES = [
    *(_PACKAGE / f"{name}.py" for name in _OWN_SOURCES),
    *(_PACKAGE.parent / "srn" / name for name in ("compiler.py", "sample.py")),
]


def inlined(function: Function) -> Function:
    """For code that allocates nothing. Sums may be reordered into vectors, and NaN keeps its meaning."""
    options = {"error_model": "numpy", "forceinline": True, "fastmath": {"reassoc", "contract"}}
    return cast(Function, register_jitable(**options, _nrt=False, no_cfunc_wrapper=True)(function))


class BoxType(types.StructRef):  # type: ignore[misc]
    """Holds a kernel's fifty arrays as one pointer. Passing them one by one would take longer than a step."""


class Box(structref.StructRefProxy):  # type: ignore[misc]
    pass


structref.register(BoxType)
structref.define_proxy(Box, BoxType, ["parts"])

_MODULE = """\
from numba import njit
from wam.monitor.compiler import Box
from wam.monitor.kernel import run

@njit(cache=True, no_cfunc_wrapper=True)
def box(parts):
    return Box(parts)

@njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
def kernel(boxed, samples, rows, mode):
    run(boxed.parts, samples, rows, mode)
"""


@cache
def kernels() -> ModuleType:
    """`box(parts)` and `kernel(boxed, samples, rows, mode)`. One compilation serves models of every size."""
    return load_kernels("monitor_kernel", _MODULE, _SOURCES)
