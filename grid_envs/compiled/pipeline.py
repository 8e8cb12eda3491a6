"""How a kernel becomes machine code.

Numba optimises every function and generates its machine code, and then does so again in each
caller. Here the functions that a kernel calls stay as plain LLVM code, and that work is done once.
"""

import secrets
from typing import Any

import numba
from llvmlite import binding as llvm
from numba.core import event
from numba.core.codegen import JITCodeLibrary, RuntimeLinker
from numba.core.compiler import Compiler

from grid_envs.compiled.array_checks import CheckingContext
from grid_envs.compiled.interrupts import LLVM_PASS
from grid_envs.compiled.intrinsics import Module
from grid_envs.compiled.shortcuts import take_shortcuts


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Module) -> None:
        """The passes over the whole kernel include these."""
        module.data_layout = self._codegen._data_layout


class _PartLibrary(_Library):
    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Module:
        """The part with all that it calls, for a function that is not a kernel of ours."""
        whole = self._final_module.clone()
        _link_callees(self, whole)
        for function in whole.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = llvm.Linkage.linkonce_odr
        return whole


def _link_callees(caller: _Library, module: Module) -> None:
    """Copy into `module` each function that `caller` reaches, once."""
    libraries = list(dict.fromkeys(caller._linking_libraries))
    for library in libraries:  # The list grows meanwhile.
        if isinstance(library, _PartLibrary):
            callees = dict.fromkeys(library._linking_libraries)
            libraries += [callee for callee in callees if callee not in libraries]
    parts = [library for library in libraries if isinstance(library, _PartLibrary)]
    for part in parts:
        module.link_in(part._final_module, preserve=True)
    for library in libraries:  # LLVM takes from these only what is called by now.
        if library not in parts:
            module.link_in(library._get_module_for_linking(), preserve=True)


class _KernelLibrary(_Library):
    def finalize(self) -> None:
        module = self._final_module
        own = {function.name for function in module.functions if not function.is_declaration}
        _link_callees(self, module)
        self._linking_libraries: list[JITCodeLibrary] = []
        for function in module.functions:
            if not function.is_declaration and function.name not in own:
                # So it can be dropped once merged, and another kernel can't replace it by name.
                function.linkage = llvm.Linkage.internal
        super().finalize()

    def _optimize_final_module(self) -> None:
        module = self._final_module
        if any(each.name.startswith(RuntimeLinker.PREFIX) for each in module.global_variables):
            # Numba links such calls by address, which crashes the process that loads them later.
            raise TypeError(
                f"{self.name} can't be compiled: a kernel may call itself, but only directly and "
                "with arguments of the same types"
            )
        with event.trigger_event(LLVM_PASS):
            self._run_passes()

    def _run_passes(self) -> None:
        """Leave out Numba's preliminary round, which only prunes reference counting."""
        if numba.version_info.short < (0, 62):  # Its older LLVM runs passes another way.
            super()._optimize_final_module()
            return
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)

    def _finalize_final_module(self) -> None:
        with event.trigger_event(LLVM_PASS):
            super()._finalize_final_module()


class _Compiler(Compiler):  # type: ignore[misc]
    LIBRARY: type[_Library]

    def __init__(self, *arguments: object, no_alias: bool) -> None:
        super().__init__(*arguments)
        self.state.flags.noalias = no_alias

    def define_pipelines(self) -> Any:
        state = self.state
        # This is a part of each symbol's name. Numba counts from 1 in every process, so code that
        # two processes had cached could bear one name, and a third would call the wrong one.
        state.func_id.unique_id = secrets.randbits(63)
        state.library = self.LIBRARY(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        (pipeline,) = super().define_pipelines()
        if not state.func_id.is_generator:
            take_shortcuts(pipeline, state)
        return [pipeline]


class PartCompiler(_Compiler):
    LIBRARY = _PartLibrary

    def define_pipelines(self) -> Any:
        self.state.flags.no_compile = self.state.flags.no_cpython_wrapper = True
        return super().define_pipelines()


class KernelCompiler(_Compiler):
    LIBRARY = _KernelLibrary

    def define_pipelines(self) -> Any:
        self.state.targetctx.__class__ = CheckingContext  # The object is this compiler's own copy.
        return super().define_pipelines()
