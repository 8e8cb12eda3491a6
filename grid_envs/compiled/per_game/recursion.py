"""Support for a user's functions and methods that call themselves, directly or through others.

Numba sees recursion only in a call of a global name. And it sets no limit, so a function that
never stops calling itself would overflow the stack and end the process.
"""

import ctypes

from llvmlite import binding as llvm
from llvmlite import ir as llvm_ir
from numba import types
from numba.core import cgutils, ir, ir_utils
from numba.core.compiler_machinery import FunctionPass, register_pass

from grid_envs.compiled.folding import argument_type, definition
from grid_envs.compiled.intrinsics import (
    Builder,
    Context,
    Definition,
    Signature,
    State,
    Value,
    intrinsic,
)
from grid_envs.compiled.parts import Part
from grid_envs.compiled.scopes import ScopeType

_MOST_STACK_BYTES = 2**22  # Half of what a thread usually has.
_TOO_DEEP = "maximum recursion depth exceeded"

# Under this key of Python's thread-specific storage, each thread keeps the top of its stack.
_TOP = "grid_envs_stack_top"
_key = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_tss_alloc", ctypes.pythonapi))()
ctypes.pythonapi.PyThread_tss_create(ctypes.c_void_p(_key))
llvm.add_symbol(_TOP, _key)


@register_pass(mutates_CFG=False, analysis_only=False)
class AllowRecursion(FunctionPass):  # type: ignore[misc]
    """Calls methods by global names, and guards the stack if a callee is still being compiled."""

    _name = "grid_envs_allow_recursion"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: State) -> bool:
        blocks = state.func_ir.blocks
        for block in blocks.values():
            for assignment in list(block.find_insts(ir.Assign)):
                if isinstance(assignment.value, ir.Expr) and assignment.value.op == "call":
                    _call_by_name(state, block, assignment)
        if state.flags.boundscheck and any(map(_is_recursive, blocks.values())):
            _guard_stack(blocks[min(blocks)])
        state.func_ir._definitions = ir_utils.build_definitions(blocks)
        return True


def _is_recursive(block: ir.Block) -> bool:
    """Whether a block names a function that is itself still being compiled."""
    sources = (assignment.value for assignment in block.find_insts(ir.Assign))
    named = (source.value for source in sources if isinstance(source, ir.Global | ir.FreeVar))
    return any(isinstance(value, Part) and value.is_compiling for value in named)


def _guard_stack(entry: ir.Block) -> None:
    """Begin a function's entry block with a call of `_require_stack`."""
    first = entry.body[0]
    call = ir.Expr.call(_named(entry, first, _require_stack), (), (), first.loc)
    result = entry.scope.redefine("$nothing", first.loc)
    _insert(entry, first, ir.Assign(call, result, first.loc))


def _call_by_name(state: State, block: ir.Block, assignment: ir.Assign) -> None:
    """Turn `self.method(...)` into `method(self, ...)`."""
    call = assignment.value
    read = definition(state, call.func)
    if not (isinstance(read, ir.Expr) and read.op == "getattr"):
        return
    scope = argument_type(state, read.value)
    if isinstance(scope, ScopeType) and read.attr in scope.methods:
        call.func = _named(block, assignment, scope.methods[read.attr])
        call.args = [read.value, *call.args]
    elif isinstance(scope, ScopeType) and read.attr in scope.functions:
        call.func = _named(block, assignment, scope.functions[read.attr])


def _named(block: ir.Block, user: ir.Stmt, function: object) -> ir.Var:
    """A new variable that holds a function as if it were a global, for one statement to use."""
    variable = block.scope.redefine("$callee", user.loc)
    _insert(block, user, ir.Assign(ir.Global("callee", function, user.loc), variable, user.loc))
    return variable


def _insert(block: ir.Block, before: ir.Stmt, statement: ir.Stmt) -> None:
    index = next(index for index, present in enumerate(block.body) if present is before)
    block.body.insert(index, statement)


@intrinsic
def _require_stack(typing_context: Context) -> Definition:
    """Raise `RecursionError` far below the highest address at which this thread has called it."""

    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        module = builder.module
        address = cgutils.intp_t
        key = module.globals.get(_TOP) or llvm_ir.GlobalVariable(module, cgutils.int8_t, _TOP)
        getter = llvm_ir.FunctionType(address, [key.type])
        setter = llvm_ir.FunctionType(cgutils.int32_t, [key.type, address])
        get = cgutils.get_or_insert_function(module, getter, "PyThread_tss_get")
        put = cgutils.get_or_insert_function(module, setter, "PyThread_tss_set")

        here = builder.ptrtoint(cgutils.alloca_once(builder, cgutils.int8_t), address)
        depth = builder.sub(builder.call(get, [key]), here)
        with builder.if_then(builder.icmp_signed("<", depth, address(0)), likely=False):
            builder.call(put, [key, here])
        is_too_deep = builder.icmp_signed(">", depth, address(_MOST_STACK_BYTES))
        with builder.if_then(is_too_deep, likely=False):
            context.call_conv.return_user_exc(builder, RecursionError, (_TOO_DEEP,))
        return context.get_dummy_value()

    return types.none(), generate
