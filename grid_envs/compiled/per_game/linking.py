"""Building machine code for one game, from parts that were compiled for any game.

A step kernel, a game's methods and the values that they read are merged into one LLVM module, as a
C compiler does at link time. Only then is the code optimized, with the methods inlined and the
board's size a constant. So an edit compiles one part again, and another size compiles none.
"""

import functools
import pickle
from collections.abc import Callable

import numpy as np
from llvmlite import binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.environment import lookup_environment
from numba.core.registry import cpu_target

from grid_envs.compiled import cache, digest, jit
from grid_envs.compiled.intrinsics import Builder, Context, Module, NumbaType, Signature, Value
from grid_envs.compiled.notice import NOTICE
from grid_envs.compiled.parts import resolve_recursion
from grid_envs.compiled.per_game import frames, layouts

_LINKED = "linked_"
_ENVIRONMENT = "_ZN08NumbaEnv"  # The prefix of a variable that points to a function's constants.

_BITCODE: dict[str, bytes] = {}  # By the name of the part's variant.
_LOADED: dict[str, int] = {}  # The address of machine code, by its name.


class Linked:
    """The part `function(*changing, *fixed, *passed)`, as machine code with a frame.

    `name` is the same for two `Linked` objects only if their machine code is the same.

    :param passed: The types of the arguments that each call passes, and of the result.
    :param fixed: Values that never change. `layouts.py` says which of them become constants.
    :param changing: The types of the arguments that `frames.fill` writes.
    :param free_axes: The `Table` parameter, for the arrays in `fixed`.
    """

    def __init__(
        self,
        function: Callable[..., object],
        passed: Signature,
        fixed: tuple[object, ...],
        changing: tuple[NumbaType, ...] = (),
        free_axes: int = 0,
    ) -> None:
        self._function = function
        self._passed = passed
        self._changing = types.Tuple(changing)
        self._table = layouts.Table({"fixed": fixed}, free_axes)
        self._fixed = self._table.layouts["fixed"]
        self._signature = passed.return_type(*changing, *self._fixed.kind, *passed.args)
        kinds = list(map(digest.of_type, self._signature.args))
        self._variant = f"part_{digest.digest(digest.of_function(function), kinds)}"
        self.name = f"{_LINKED}{digest.digest(self._variant, self._table.constants())}"

        context = cpu_target.target_context
        size = context.get_abi_sizeof(context.get_value_type(self._changing))
        self.frame = np.zeros(frames.CHANGING + size // 8 + 1, np.uint64)
        self.frame[frames.TABLE] = self._table.address

    @functools.cached_property
    def address(self) -> int:
        """The address of the frame. The first use loads or compiles the machine code."""
        if self.name not in _LOADED:
            with jit.compiling():
                _LOADED[self.name] = _LOADED.get(self.name) or self._load()
        self.frame[frames.CODE] = _LOADED[self.name]
        address: int = self.frame.ctypes.data
        return address

    def raised(self) -> bool:
        """Whether the code has raised since this was last asked."""
        has_raised = bool(self.frame[frames.RAISED])
        self.frame[frames.RAISED] = 0
        return has_raised

    def bitcode(self) -> bytes:
        """The part, compiled for these types. It defines one function, named for the variant."""
        if self._variant not in _BITCODE:
            stored = cache.read(self._function.__name__, self._variant)
            _BITCODE[self._variant] = stored or self._compile()
        return _BITCODE[self._variant]

    def define(self, context: Context, module: ir.Module) -> list[bytes]:
        """Add the function `name(frame, *passed)`, and return the bitcode that it needs."""
        if self.name in module.globals:
            return []
        convention = context.call_conv
        needed = [*self._table.define(context, module), self.bitcode()]
        result = self._passed.return_type
        kinds = (types.voidptr, *self._passed.args)
        function = ir.Function(module, convention.get_function_type(result, kinds), self.name)
        argument_names = [str(index) for index in range(len(kinds))]
        convention.decorate_function(function, argument_names, kinds, noalias=True)
        builder = ir.IRBuilder(function.append_basic_block())
        frame, *passed = convention.decode_arguments(builder, kinds, function)

        part_kinds = self._signature.args
        prototype = convention.get_function_type(result, part_kinds)
        part = cgutils.get_or_insert_function(module, prototype, self._variant)
        arguments = [*self._frame_arguments(context, builder, frame), *passed]
        status, value = convention.call_function(builder, part, result, part_kinds, arguments)
        with builder.if_then(status.is_error, likely=False):
            flag = frames.slot(builder, frame, frames.RAISED, cgutils.intp_t)
            builder.store(cgutils.intp_t(1), flag)
            convention.return_status_propagate(builder, status)
        convention.return_value(builder, context.get_return_value(builder, result, value))
        return needed

    def _frame_arguments(self, context: Context, builder: Builder, frame: Value) -> list[Value]:
        """Generate the code that loads the changing and the fixed arguments from the frame."""
        native = context.get_value_type(self._changing)
        changing = builder.load(frames.slot(builder, frame, frames.CHANGING, native), align=8)
        table = layouts.load_word(builder, frame, frames.TABLE, cgutils.voidptr_t)
        fixed = self._fixed.load(context, builder, table)
        return [*cgutils.unpack_tuple(builder, changing), *cgutils.unpack_tuple(builder, fixed)]

    def _compile(self) -> bytes:
        part = jit.part_of(self._function)
        with jit.compiling():
            part.compile(self._signature)
        compiled = part.overloads[self._signature.args]
        module = compiled.library._final_module.clone()
        resolve_recursion(module)
        module.get_function(compiled.fndesc.llvm_func_name).name = self._variant
        module = _with_one_export(module, self._variant)
        bitcode: bytes = module.as_bitcode()
        if _suits_any_process(module):
            cache.write(self._function.__name__, self._variant, bitcode)
        return bitcode

    def _load(self) -> int:
        """Put the machine code in memory, and return its address."""
        codegen = cpu_target.target_context.codegen()
        stored = cache.read(self._function.__name__, self.name)
        symbols, environments, code = pickle.loads(stored) if stored else self._link()
        cache.provide(symbols)
        engine = codegen._engine._ee
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        for name in environments:
            codegen.set_env(name, lookup_environment(name))
        address: int = engine.get_function_address(self.name)
        return address

    def _link(self) -> tuple[list[str], list[str], bytes]:
        """The symbols that the machine code needs, its environments, and the code."""
        context = cpu_target.target_context
        context.refresh()
        codegen = context.codegen()
        library = codegen.create_library(self.name)
        definitions = library.create_ir_module(self.name)
        with context.push_code_library(library):
            needed = self.define(context, definitions)
        NOTICE.on_start()
        module = library._final_module
        for code in dict.fromkeys(needed):
            module.link_in(llvm.parse_bitcode(code))
        module.link_in(llvm.parse_assembly(cgutils.normalize_ir_text(str(definitions))))
        for callee in library._linking_libraries:
            module.link_in(callee._get_module_for_linking(), preserve=True)
        module = _with_one_export(module, self.name)
        module.verify()
        _optimize(module)
        names = [variable.name for variable in module.global_variables]
        environments = [name for name in names if name.startswith(_ENVIRONMENT)]
        linked = cache.outside_symbols(module), environments, codegen._tm.emit_object(module)
        NOTICE.on_end()
        if _suits_any_process(module):
            cache.write(self._function.__name__, self.name, pickle.dumps(linked))
        return linked


def _with_one_export(module: Module, name: str) -> Module:
    """A module with one public function, and what that function uses. The given module is used up.

    The other functions get private linkage, since other modules have functions of the same names.
    Internal linkage won't do: the JIT engine lets later code call internal functions, although the
    optimizer may have changed their parameters.
    """
    for function in module.functions:
        # Numba's pass that removes reference counting knows its own functions by name.
        if not (function.is_declaration or function.name.startswith("NRT_")):
            function.linkage = "external" if function.name == name else "private"
    for variable in module.global_variables:
        if variable.name.startswith(_ENVIRONMENT):
            variable.linkage = "linkonce_odr"
    used = cpu_target.target_context.codegen().create_library(name)._final_module
    used.link_in(module)  # This leaves out whatever nothing refers to.
    return used


def _optimize(module: Module) -> None:
    """Numba's two rounds of passes, with the vectorizer for unrolled loops switched on.

    Each part has been simplified already, so a level above 1 takes longer and gains nothing.
    """
    codegen = cpu_target.target_context.codegen()
    passes, builder = codegen._module_pass_manager(opt=0, loop_vectorize=False, cost="cheap")
    passes.run(module, builder)
    # A method is inlined only now that its own helpers are. Inlining it sooner would lose the
    # promise that its arrays don't overlap.
    for function in module.functions:
        if function.name.startswith(_LINKED):
            function.add_function_attribute("alwaysinline")
    passes, builder = codegen._module_pass_manager(opt=1, slp_vectorize=True)
    passes.run(module, builder)


def _suits_any_process(module: Module) -> bool:
    """Whether code can be cached on disk. It can't if it holds addresses or Python objects.

    Such objects, which `print` needs for example, live in a Numba environment.
    """
    names = (variable.name for variable in module.global_variables)
    has_environment = any(name.startswith(_ENVIRONMENT) for name in names)
    return not has_environment and not cache.holds_addresses(module)
