"""Parts: functions that are compiled only as far as LLVM bitcode, to be merged into kernels.

Numba would optimize each small function and make machine code of it, though nothing calls that
code. It would also vectorize the function's loops before their bounds are known.
"""

from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from weakref import WeakValueDictionary

from llvmlite import binding as llvm
from numba import types
from numba.core.codegen import JITCodeLibrary, RuntimeLinker
from numba.core.compiler_machinery import PassManager
from numba.core.errors import TypingError
from numba.core.registry import CPUDispatcher

from grid_envs.compiled.folding import FoldingCompiler
from grid_envs.compiled.intrinsics import Module, NumbaType

_BY_SYMBOL: WeakValueDictionary[str, "_Library"] = WeakValueDictionary()


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """Holds a part's bitcode with that of its callees, and never reaches the JIT engine."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_functions(self, module: Module) -> None:
        """Like Numba's method, but skip the costly set-up for functions that are only declared."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def finalize(self) -> None:
        module = self._final_module
        for function in module.functions:
            if not function.is_declaration:
                _BY_SYMBOL[function.name] = self
        for callee in dict.fromkeys(self._linking_libraries):
            module.link_in(callee._get_module_for_linking(), preserve=True)
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class PartCompiler(FoldingCompiler):
    """The pipeline that ends in bitcode."""

    def define_pipelines(self) -> list[PassManager]:
        self.state.library = _Library(self.state.targetctx.codegen(), self.state.func_id.func_name)
        return super().define_pipelines()


class Part(CPUDispatcher):  # type: ignore[misc]
    """The dispatcher of a part. Compiled code can call a part, but Python can't."""

    def __init__(
        self,
        function: Callable[..., object],
        options: Mapping[str, object],
        pipeline: type[PartCompiler] = PartCompiler,
        local_types: Mapping[str, NumbaType] | None = None,
    ) -> None:
        options = {**options, "nopython": True, "no_cpython_wrapper": True}
        super().__init__(function, dict(local_types or {}), options, pipeline)

    def get_call_template(
        self, arguments: Sequence[NumbaType], keywords: Mapping[str, NumbaType]
    ) -> object:
        """One variant serves every literal argument, unless the function needs the value."""
        plain = tuple(map(types.unliteral, arguments))
        try:
            return super().get_call_template(plain, keywords)
        except TypingError:
            if plain == tuple(arguments):
                raise
        return super().get_call_template(arguments, keywords)


def resolve_recursion(module: Module) -> None:
    """Link functions that call each other. Numba leaves a pointer for the JIT engine to fill."""
    while name := _unresolved_pointer(module):
        callee = name.removeprefix(RuntimeLinker.PREFIX)
        pointer = llvm.parse_assembly(
            f'declare void @"{callee}"()\n'
            f'@"{name}" = linkonce_odr constant i8* bitcast (void ()* @"{callee}" to i8*)'
        )
        pointer.triple = module.triple
        pointer.data_layout = module.data_layout
        module.link_in(pointer)
        module.link_in(_BY_SYMBOL[callee]._get_module_for_linking(), preserve=True)


def _unresolved_pointer(module: Module) -> str | None:
    """The name of a pointer to a recursive function that the module declares but lacks."""
    for variable in module.global_variables:
        if variable.is_declaration and variable.name.startswith(RuntimeLinker.PREFIX):
            return str(variable.name)
    return None
