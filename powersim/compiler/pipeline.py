"""A short way through numba and LLVM, since the user waits for it at first use.

numba optimises each function and makes its machine code, then does so again within every caller. Here a
kernel and all that it calls are joined first, and optimised once. Of numba's passes, only those run that
loops over numbers, arrays and tuples need: a kernel has no inner function, `with` or comprehension, and
every branch must compile.
"""

import copy
import functools
import gc
from typing import Any

from llvmlite import binding
from numba import _dynfunc, types
from numba.core import codegen, compiler, typed_passes, untyped_passes
from numba.core.compiler_machinery import LoweringPass, PassManager, register_pass
from numba.extending import models, register_model

from powersim.compiler.shortcuts import shorten_built_ins, shorten_indexing


class _Part(codegen.JITCodeLibrary):  # type: ignore[misc]
    """An inlined function's LLVM code, as numba wrote it."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True


class Whole(_Part):
    """A kernel's code, with all of its parts."""

    def finalize(self) -> None:
        parts = self._linking_libraries
        for part in parts:
            if isinstance(part, _Part):
                parts += [inner for inner in part._linking_libraries if inner not in parts]
        codegen.JITCodeLibrary.finalize(self)

    def _optimize_final_module(self) -> None:
        joining = binding.create_new_module_pass_manager()
        joining.add_sroa_pass()
        joining.add_simplify_cfg_pass()
        joining.add_always_inliner_pass()
        joining.add_global_dead_code_eliminate_pass()
        joining.run(self._final_module, self._codegen._pass_builder())
        # Unrolling loops of unknown length takes a fifth of LLVM's time here, and gains nothing.
        # LLVM has this switch only for the whole process.
        binding.set_option("", "-unroll-runtime=false")
        optimising, builder = self._codegen._module_pass_manager()
        optimising.run(self._final_module, builder)


class _ResolvedOnce(types.Function):  # type: ignore[misc]
    """A function that remembers its signatures. numba tries dozens of overloads at each use of `+`."""

    def __init__(self, templates: Any, options: str) -> None:
        super().__init__(templates)
        self._options, self._signatures = options, dict[object, Any]()

    @property
    def key(self) -> Any:
        return *self.templates, self._options

    def get_call_type(self, context: Any, args: Any, keywords: Any) -> Any:
        if (key := (*args, *dict(keywords).items())) not in self._signatures:
            self._signatures[key] = super().get_call_type(context, args, keywords)
        return self._signatures[key]


register_model(_ResolvedOnce)(models.OpaqueModel)
_resolved_once = functools.cache(_ResolvedOnce)


def _resolve_once(state: Any) -> None:
    typing, options = state.typingctx, f"{state.flags.nrt} {state.flags.fastmath}"

    def look_up(value: object) -> Any:
        kind = typing._lookup_global(value)
        return _resolved_once(kind.templates, options) if type(kind) is types.Function else kind

    state.typingctx = state.targetctx.typing_context = copy.copy(typing)
    state.typingctx._lookup_global = look_up


def _run(state: Any, *steps: Any) -> None:
    for step in steps:
        step().run_pass(state)


def _lower(state: Any) -> None:
    is_part = state.flags.no_compile = state.flags.no_cpython_wrapper
    state.library = (_Part if is_part else Whole)(state.targetctx.codegen(), state.func_id.func_qualname)
    state.library.enable_object_caching()
    _run(state, typed_passes.NativeLowering)
    if is_part:  # callers find a function's code by its Python entry, which here is never called
        own = state.cr.fndesc
        entry = _dynfunc.make_function(own.lookup_module(), own.qualname, "", 0, state.cr.env, ())
        state.targetctx.insert_user_function(entry, own, [state.library])
        state.cr = state.cr._replace(cfunc=entry)
    _run(state, typed_passes.NoPythonBackend)


@register_pass(mutates_CFG=False, analysis_only=False)
class _Translation(LoweringPass):  # type: ignore[misc]
    """All steps as one pass, since numba analyses the function afresh after each of its passes."""

    _name = "powersim_translation"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        _run(state, untyped_passes.TranslateByteCode, untyped_passes.FixupArgs, untyped_passes.IRProcessing)
        shorten_built_ins(state.func_ir)
        _resolve_once(state)
        _run(state, untyped_passes.GenericRewrites, untyped_passes.ReconstructSSA)
        _run(state, typed_passes.NopythonTypeInference, typed_passes.PreLowerStripPhis)
        if state.flags.nrt:  # NumPy's functions may be called, and each array must be released
            _run(state, typed_passes.InlineOverloads, typed_passes.IRLegalization)
        elif not state.targetctx.enable_boundscheck:
            shorten_indexing(state.targetctx)
        _lower(state)
        return True


class Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        manager = PassManager("kernel")
        manager.add_pass(_Translation)
        manager.finalize()
        return [manager]

    def compile_extra(self, function: Any) -> Any:
        was_collecting = gc.isenabled()
        gc.disable()  # it would search millions of new objects, all still in use
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()
