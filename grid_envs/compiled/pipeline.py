"""How a kernel becomes machine code.

Numba optimises every function and generates its machine code, and then does so again in each
caller. Here the functions that a kernel calls stay as plain LLVM code, and that work is done once.
"""

import secrets
from typing import Any

from llvmlite import binding as llvm
from numba.core import event
from numba.core.codegen import JITCodeLibrary, RuntimeLinker
from numba.core.compiler import Compiler

from grid_envs.compiled.array_checks import CheckingContext
from grid_envs.compiled.interrupts import LLVM_PASS
from grid_envs.compiled.intrinsics import Module


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Module) -> None:
        """The passes over the whole kernel include these."""
        module.data_layout = self._codegen._data_layout


class _PartLibrary(_Library):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelLibrary(_Library):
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
        for function in module.functions:
            # Else a function of the same name in another cached kernel could be called instead.
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal

    def _run_passes(self) -> None:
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
        return super().define_pipelines()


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
