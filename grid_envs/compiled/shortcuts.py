"""Work that Numba's pipeline does and kernels don't need. It would lengthen every first start."""

import functools
import operator
from collections import Counter

from numba import types
from numba.core import ir, ir_utils
from numba.core.analysis import compute_cfg_from_blocks, compute_use_defs, must_use_alloca
from numba.core.compiler import StateDict
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import IRLegalization, NativeLowering
from numba.core.untyped_passes import InlineInlinables

from grid_envs.compiled.intrinsics import Context, NumbaType, Signature

_SIMPLE_TYPES = (types.Number, types.Boolean, types.Array, types.BaseTuple)


def take_shortcuts(pipeline: PassManager, state: StateDict) -> None:
    """Change one of Numba's pipelines, for a function that counts no references."""
    state.typingctx = _remembering(state.typingctx)
    pipeline.add_pass_after(_SettleNoneTests, InlineInlinables)
    pipeline.passes = [
        (_LeanLowering if step is NativeLowering else step, description)
        for step, description in pipeline.passes
        if step is not IRLegalization  # It has each variable cleared after its last use.
    ]
    pipeline.finalize()


class _RememberingContext:
    """A typing context that works out what `int64 + int64` and the like give only once."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._resolve = functools.cache(lambda *call: context.resolve_function_type(*call, {}))

    def __getattr__(self, name: str) -> object:
        return getattr(self._context, name)

    def resolve_function_type(
        self, function: NumbaType, arguments: tuple[NumbaType, ...], keywords: dict[str, NumbaType]
    ) -> Signature:
        simple = not keywords and all(isinstance(each, _SIMPLE_TYPES) for each in arguments)
        if simple and isinstance(function, types.Function):
            return self._resolve(function, tuple(arguments))
        return self._context.resolve_function_type(function, arguments, keywords)


_remembering = functools.cache(_RememberingContext)


@register_pass(mutates_CFG=False, analysis_only=False)
class _SettleNoneTests(FunctionPass):  # type: ignore[misc]
    """Replace `argument is None` by its answer, so that only one branch is compiled.

    Numba does so only where the argument is None.
    """

    _name = "grid_envs_none_tests"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: StateDict) -> bool:
        function, changed = state.func_ir, False
        function._definitions = ir_utils.build_definitions(function.blocks)
        for block in function.blocks.values():
            for statement in block.find_insts(ir.Assign):
                test = statement.value
                if isinstance(test, ir.Expr) and _compares_something_with_none(state, test):
                    statement.value = ir.Const(test.fn is operator.is_not, test.loc)
                    changed = True
        if changed:
            function._definitions = ir_utils.build_definitions(function.blocks)
        return changed


def _compares_something_with_none(state: StateDict, test: ir.Expr) -> bool:
    if test.op != "binop" or test.fn not in (operator.is_, operator.is_not):
        return False
    left, right = (
        ir_utils.guard(ir_utils.get_definition, state.func_ir, side)
        for side in (test.lhs, test.rhs)
    )
    if not (isinstance(left, ir.Arg) and isinstance(right, ir.Const) and right.value is None):
        return False
    return isinstance(state.args[left.index], _SIMPLE_TYPES)


class _LeanLower(Lower):  # type: ignore[misc]
    """Numba keeps most variables in memory, and LLVM is slow to undo that for a large tuple."""

    def _find_singly_assigned_variable(self) -> None:
        """Choose the variables that need no memory: those set once, ahead of every use."""
        blocks = self.func_ir.blocks
        assignments = [
            (statement.target.name, label)
            for label, block in blocks.items()
            for statement in block.find_insts(ir.Assign)
        ]
        counts, home = Counter(name for name, _ in assignments), dict(assignments)
        chosen = {name for name, count in counts.items() if count == 1} - must_use_alloca(blocks)
        dominators = compute_cfg_from_blocks(blocks).dominators()
        for label, inherited in compute_use_defs(blocks).usemap.items():
            # Blocks are lowered in the order of their labels.
            ahead = {earlier for earlier in dominators.get(label, ()) if earlier < label}
            chosen -= {name for name in inherited if home.get(name) not in ahead}
        self._singly_assigned_vars = chosen
        self._blk_local_varmap: dict[str, object] = {}


@register_pass(mutates_CFG=True, analysis_only=False)
class _LeanLowering(NativeLowering):  # type: ignore[misc]
    _name = "grid_envs_lowering"
    lowering_class = _LeanLower
