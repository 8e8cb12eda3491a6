"""Compiling copies of a user's functions, so that every helper gets the options of its caller.

Numba doesn't pass bounds checking on to the functions that a function calls. And it keeps a
function as it first saw it, though a notebook may have redefined what that function reads.
"""

from collections.abc import Mapping, Sequence
from types import CellType, FunctionType, ModuleType

import numpy as np
from numba import types
from numba.core import ir, typed_passes, untyped_passes
from numba.core.compiler import CompileResult
from numba.core.compiler_machinery import AnalysisPass, FunctionPass, PassManager, register_pass
from numba.core.dispatcher import Dispatcher
from numba.core.errors import TypingError
from numba.extending import overload_attribute
from numpy.lib.stride_tricks import as_strided

from grid_envs.compiled import digest
from grid_envs.compiled.digest import Function
from grid_envs.compiled.intrinsics import NumbaType, Signature, State
from grid_envs.compiled.jit import OPTIONS, with_unique_symbol
from grid_envs.compiled.parts import Part, PartCompiler
from grid_envs.compiled.per_game import failures
from grid_envs.compiled.per_game.recursion import AllowRecursion

_UNCHECKED = OPTIONS | {"forceinline": True}
_CHECKED = _UNCHECKED | {"_nrt": True, "boundscheck": True, "error_model": "python"}
_FLAT_VIEW = "flat, checked"  # An attribute that no code can name.


class Cloner:
    """Makes one compiled copy of each function that it meets.

    :param checked: Whether the copies may allocate, and check every index.
    """

    def __init__(self, checked: bool) -> None:
        self._options = _CHECKED if checked else _UNCHECKED
        self._clones: dict[Function, Part] = {}

    def clone(self, function: Function) -> Function:
        """Copy a user's function and all that it reads. An internal function needs no copy."""
        plain = digest.python_function(function)
        if plain is None or digest.is_internal(function):
            return function
        if function in self._clones:
            return self._clones[function]

        names: dict[str, object] = {"__name__": __name__}
        cells = tuple(CellType() for _ in plain.__closure__ or ())
        copy = FunctionType(plain.__code__, names, None, None, cells)
        attributes = digest.attributes(plain.__code__)
        defaults = plain.__defaults__ or ()
        copy.__defaults__ = tuple(self._copy(value, attributes) for value in defaults)
        keywords = (plain.__kwdefaults__ or {}).items()
        copy.__kwdefaults__ = {name: self._copy(value, attributes) for name, value in keywords}
        # The clone is registered before its globals are copied, since it may call itself.
        self._clones[function] = _Clone(
            with_unique_symbol(copy),
            self._options,
            getattr(function, "locals", {}),
            digest.declared_signatures(function),
        )
        for name, value in digest.globals_of(plain).items():
            names[name] = self._copy(value, attributes)
        for cell, value in zip(cells, digest.closure_of(plain), strict=True):
            cell.cell_contents = self._copy(value, attributes)
        return self._clones[function]

    def _copy(self, value: object, attributes: list[str]) -> object:
        """A value as it is now. Of a module, only the `attributes` are copied."""
        if isinstance(value, FunctionType | Dispatcher):
            return self.clone(value)
        if isinstance(value, ModuleType) and not digest.is_toolchain(value):
            module = ModuleType(value.__name__)
            for name in vars(value).keys() & attributes:
                # Each name is followed once, since modules may import each other.
                remaining = [other for other in attributes if other != name]
                setattr(module, name, self._copy(vars(value)[name], remaining))
            return module
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(self._copy(item, attributes) for item in value)
        if type(value) is np.ndarray:
            return value.copy(order="K")
        if isinstance(getattr(value, "class_type", None), types.ClassType):
            return failures.JitClass()
        return value


class _Clone(Part):
    """A copy of a user's function. It keeps the signatures that `numba.njit` was given."""

    def __init__(
        self,
        function: Function,
        options: dict[str, object],
        local_types: dict[str, NumbaType],
        signatures: list[Signature],
    ) -> None:
        super().__init__(function, options, _CloneCompiler, local_types)
        self._signatures = list(signatures)

    def get_call_template(
        self, arguments: Sequence[NumbaType], keywords: Mapping[str, NumbaType]
    ) -> object:
        while self._signatures:
            self.compile(self._signatures.pop())
            self.disable_compile(not self._signatures)
        return super().get_call_template(arguments, keywords)


class _CloneCompiler(PartCompiler):
    def define_pipelines(self) -> list[PassManager]:
        (passes,) = super().define_pipelines()
        passes.add_pass_after(AllowRecursion, untyped_passes.InlineInlinables)
        passes.add_pass_after(_RefuseOverrides, typed_passes.NopythonTypeInference)
        if self.state.flags.boundscheck:
            passes.add_pass_after(_CheckFlat, untyped_passes.LiteralPropagationSubPipelinePass)
        passes.finalize()
        return [passes]

    def compile_extra(self, function: FunctionType) -> CompileResult:
        with failures.noting(function):
            return super().compile_extra(function)


@register_pass(mutates_CFG=False, analysis_only=True)
class _RefuseOverrides(AnalysisPass):  # type: ignore[misc]
    """Refuses a named tuple or enum with special methods of its own, which Numba would ignore."""

    _name = "grid_envs_refuse_overrides"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: State) -> bool:
        for kind in state.typemap.values():
            is_constructor = isinstance(kind, types.NamedTupleClass)
            is_instance = isinstance(kind, types.BaseNamedTuple | types.EnumMember)
            if not (is_constructor or is_instance):
                continue
            for name in digest.special_methods(kind.instance_class):
                if is_constructor or name != "__new__":
                    method = f"{kind.instance_class.__name__}.{name}"
                    raise TypingError(f"compiled code would ignore {method}: use a plain function")
        return False


@register_pass(mutates_CFG=False, analysis_only=False)
class _CheckFlat(FunctionPass):  # type: ignore[misc]
    """Replaces `array.flat` with a flat view, since Numba never checks an index into `flat`."""

    _name = "grid_envs_check_flat"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: State) -> bool:
        blocks = state.func_ir.blocks.values()
        reads: list[ir.Expr] = [
            read for block in blocks for read in block.find_exprs("getattr") if read.attr == "flat"
        ]
        if reads:
            kinds = typed_passes.type_inference_stage(
                state.typingctx, state.targetctx, state.func_ir, state.args, None, state.locals
            ).typemap
            for read in reads:
                if isinstance(kinds[read.value.name], types.Array):
                    read.attr = _FLAT_VIEW
        return bool(reads)


@overload_attribute(types.Array, _FLAT_VIEW, strict=False)  # type: ignore[untyped-decorator]
def _flat_view(array: NumbaType) -> Function:
    if array.layout != "C":
        raise TypingError("flat needs a contiguous array: index this one by its axes")
    return lambda array: as_strided(array, (array.size,), (array.itemsize,))
