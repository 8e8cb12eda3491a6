"""A compiler pass that decides tests from argument types, so dead branches are not compiled."""

import operator

from numba import types
from numba.core import ir, ir_utils, untyped_passes
from numba.core.compiler import Compiler, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass

from grid_envs.compiled.intrinsics import NumbaType, State
from grid_envs.compiled.scopes import ScopeType


class FoldingCompiler(Compiler):  # type: ignore[misc]
    """Numba's pipeline, with `FoldTests` before each pruning of branches."""

    def define_pipelines(self) -> list[PassManager]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(FoldTests, untyped_passes.RewriteSemanticConstants)
        passes.add_pass_after(FoldTests, untyped_passes.InlineInlinables)
        passes.finalize()
        return [passes]


@register_pass(mutates_CFG=False, analysis_only=False)
class FoldTests(FunctionPass):  # type: ignore[misc]
    """Replaces expressions that the types decide with constants, by which Numba prunes branches.

    The expressions are a scope's flag, a None field of a scope or named tuple, and `array is None`.
    """

    _name = "grid_envs_fold_tests"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: State) -> bool:
        changed = False
        for block in state.func_ir.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                if constant := _constant_for(state, assignment.value):
                    assignment.value = constant
                    changed = True
        if changed:
            state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        return changed


def _constant_for(state: State, expression: object) -> ir.Const | None:
    if not isinstance(expression, ir.Expr):
        return None
    if expression.op == "getattr":
        owner = argument_type(state, expression.value)
        if isinstance(owner, ScopeType) and expression.attr in owner.flags:
            return ir.Const(owner.flags[expression.attr], expression.loc)
        if isinstance(owner, ScopeType) and owner.fields.get(expression.attr) == types.none:
            return ir.Const(None, expression.loc)
        is_field = isinstance(owner, types.BaseNamedTuple) and expression.attr in owner.fields
        if is_field and owner[owner.fields.index(expression.attr)] == types.none:
            return ir.Const(None, expression.loc)
    if expression.op == "binop" and expression.fn in (operator.is_, operator.is_not):
        right = definition(state, expression.rhs)
        is_test_for_none = isinstance(right, ir.Const) and right.value is None
        if is_test_for_none and isinstance(argument_type(state, expression.lhs), types.Array):
            return ir.Const(expression.fn is operator.is_not, expression.loc)
    return None


def argument_type(state: State, variable: ir.Var) -> NumbaType:
    """The type of the argument that a variable holds throughout, or else None."""
    source = definition(state, variable)
    return state.args[source.index] if isinstance(source, ir.Arg) else None


def definition(state: State, variable: ir.Var) -> object:
    """What is assigned to a variable, or None if more than one thing is."""
    return ir_utils.guard(ir_utils.get_definition, state.func_ir, variable)
