"""Deciding tests by the types of a part's arguments, so that dead branches are not compiled."""

import operator

from numba import types
from numba.core import ir, ir_utils
from numba.core.compiler_machinery import FunctionPass, register_pass

from grid_envs.compiled.intrinsics import NumbaType, State
from grid_envs.compiled.scopes import ScopeType


@register_pass(mutates_CFG=False, analysis_only=False)
class FoldTests(FunctionPass):  # type: ignore[misc]
    """Puts True or False in place of `scope.flag` and of `array is None`. Numba then prunes."""

    _name = "grid_envs_fold_tests"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: State) -> bool:
        changed = False
        for block in state.func_ir.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                value = _known_value(state, assignment.value)
                if value is not None:
                    assignment.value = ir.Const(value, assignment.loc)
                    changed = True
        if changed:
            state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        return changed


def _known_value(state: State, expression: object) -> bool | None:
    if not isinstance(expression, ir.Expr):
        return None
    if expression.op == "getattr":
        owner = _argument_type(state, expression.value)
        return owner.flags.get(expression.attr) if isinstance(owner, ScopeType) else None
    if expression.op == "binop" and expression.fn in (operator.is_, operator.is_not):
        right = _definition(state, expression.rhs)
        is_test_for_none = isinstance(right, ir.Const) and right.value is None
        if is_test_for_none and isinstance(_argument_type(state, expression.lhs), types.Array):
            return expression.fn is operator.is_not
    return None


def _argument_type(state: State, variable: ir.Var) -> NumbaType:
    """The type of the argument that a variable holds throughout, or else None."""
    definition = _definition(state, variable)
    return state.args[definition.index] if isinstance(definition, ir.Arg) else None


def _definition(state: State, variable: ir.Var) -> object:
    return ir_utils.guard(ir_utils.get_definition, state.func_ir, variable)
