"""Compiling an object's plain methods, for kernels that know nothing of the object.

Inside a compiled method, `self` is a scope of the object's attributes. A kernel calls the method
with `invoke`, in either of two ways. Given the address of the method's frame, it is compiled once
and serves every object. Given a `Choice`, it is linked with the method, which is then inlined.
"""

import enum
import operator
from collections.abc import Callable, Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.datamodel import models
from numba.extending import lower_builtin, register_model, type_callable

from grid_envs.compiled import digest
from grid_envs.compiled.digest import Function
from grid_envs.compiled.intrinsics import (
    Builder,
    Context,
    Definition,
    NumbaType,
    Signature,
    Value,
    intrinsic,
)
from grid_envs.compiled.jit import brief_kernel, inline, int64
from grid_envs.compiled.memory import array_at, data_of
from grid_envs.compiled.per_game import failures, frames
from grid_envs.compiled.per_game.attributes import discard, scope_for
from grid_envs.compiled.per_game.layouts import BoundMethod, Linkable, Table, load_word
from grid_envs.compiled.per_game.linking import Linked
from grid_envs.errors import RulesError
from grid_envs.support.arrays import Array, Bytes, Floats

NO_INTEGER = np.iinfo(np.int64).min
"""What `invoke` gives if a method returns something other than a whole number."""

# What `invoke` passes: the address of the board, the seat, a number, and the address of an array.
_CALL = types.int64(types.voidptr, types.int64, types.int64, types.voidptr)
_SWITCH_ARGUMENTS = (types.voidptr, types.int64, *_CALL.args)


@inline
def _fills(
    rule: Function, like: Array, out_like: Array, board: int, seat: int, _: int, out: int
) -> int:
    filled = array_at(out, out_like)
    _refuse_other(rule(array_at(board, like), seat, filled), filled)
    return 0


@inline
def _rates(
    rule: Function, like: Array, out_like: Floats, board: int, seat: int, _: int, out: int
) -> int:
    array_at(out, out_like)[0] = _as_float(rule(array_at(board, like), seat))
    return 0


@inline
def _moves(
    rule: Function, like: Array, out_like: Array, board: int, seat: int, number: int, out: int
) -> int:
    return _as_integer(rule(array_at(board, like), seat, number, array_at(out, out_like)))


@inline
def _picks(
    rule: Function, like: Array, out_like: Array, board: int, seat: int, bits: int, out: int
) -> int:
    return _as_integer(rule(array_at(board, like), seat, np.uint64(bits), array_at(out, out_like)))


@inline
def _refuse_other(returned: Array | None, filled: Array) -> None:
    if returned is not None and returned.ctypes.data != filled.ctypes.data:
        raise ValueError("it must fill the array that it is given, not return another")


@inline
def _as_float(returned: float | None) -> float:
    return np.nan if returned is None else returned * 1.0  # The product converts any number.


@inline
def _as_integer(returned: float | None) -> int:
    if returned is None:
        return NO_INTEGER
    whole = int64(returned * 1)  # The product turns a boolean into a number.
    return whole if whole == returned else NO_INTEGER


class MethodKind(enum.Enum):
    """A kind of method: the part that calls it, and what it takes and returns."""

    FILLS = _fills, "(self, board, seat, array), and return nothing"
    RATES = _rates, "(self, board, seat), and return a number"  # `invoke` puts it in `out[0]`.
    MOVES = _moves, "(self, board, seat, choice, rewards), and return an integer"
    PICKS = _picks, "(self, board, seat, word, mask), and return an integer"


class Method(Linked):
    """An object's method, for arrays like `board` and `out`. It is compiled on first use.

    :param checked: Whether the method may allocate, and has its indices checked.
    """

    def __init__(
        self, owner: object, name: str, kind: MethodKind, board: Array, out: Array, checked: bool
    ) -> None:
        self.title = f"{type(owner).__name__}.{name}"
        caller, self._usage = kind.value
        self._scope = scope_for(owner, name, checked)
        if name not in self._scope.kind.methods:
            raise failures.not_a_method(self.title, getattr(owner, name))
        self._code = getattr(owner, name).__code__
        self._failure: str | None = None
        super().__init__(caller, _CALL, (BoundMethod(self._scope, name), board, out))

    def fingerprint(self) -> str:
        """A digest of the method's code, and of every value that the code reads."""
        return digest.digest(self.name, digest.of_values(self._scope.table.values))

    def fill(self, board: Array, seat: int, out: Array) -> None:
        """Call a method of the kind `FILLS`, on arrays like those that it was made for."""
        _invoke_once(self.address, board.ravel().view(np.int8), seat, out.ravel().view(np.int8))

    def bitcode(self) -> bytes:
        if self._failure is not None:
            raise RulesError(self._failure)
        try:
            with failures.explaining(self.title, self._code, self._usage):
                return super().bitcode()
        except RulesError as error:
            self._failure = str(error)
            discard(self._scope)
            raise


class _ChoiceType(types.Type):  # type: ignore[misc]
    def __init__(self, label: str) -> None:
        super().__init__(f"choice.{label}")


class _ChosenType(types.Type):  # type: ignore[misc]
    """One method of a choice, as the choice's table and an index into it."""

    def __init__(self, choice: _ChoiceType) -> None:
        self.choice = choice
        super().__init__(f"{choice}[]")


@register_model(_ChosenType)
class _ChosenModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: object, kind: _ChosenType) -> None:
        super().__init__(manager, kind, [("table", types.voidptr), ("index", types.int64)])


register_model(_ChoiceType)(models.OpaqueModel)


class Choice(Linkable):
    """Methods to be linked into a kernel. `invoke` takes `choice[n]`, or `choice` for the first.

    :param label: Tells this choice from the other choices in the kernel.
    """

    def __init__(self, label: str, methods: Sequence[Method]) -> None:
        self.kind = _ChoiceType(label)
        self._methods = methods
        self._table = Table({str(n): method.frame for n, method in enumerate(methods)})

    @property
    def table(self) -> Table:
        return self._table

    def constants(self) -> object:
        return [method.name for method in self._methods]

    def define(self, context: Context, module: ir.Module) -> list[bytes]:
        needed = [code for method in self._methods for code in method.define(context, module)]
        function = _dispatcher(context, module, self.kind)
        function.attributes.add("alwaysinline")
        result, error, table, index, *arguments = function.args
        builder = ir.IRBuilder(function.append_basic_block())
        for n, method in enumerate(self._methods):
            with builder.if_then(builder.icmp_signed("==", index, index.type(n))):
                frame = load_word(builder, table, n, cgutils.voidptr_t)
                callee = module.globals[method.name]
                builder.ret(builder.call(callee, [result, error, frame, *arguments]))
        builder.unreachable()
        return needed


def _dispatcher(context: Context, module: ir.Module, choice: _ChoiceType) -> ir.Function:
    """The function that calls the method at a given index of a choice."""
    prototype = context.call_conv.get_function_type(_CALL.return_type, _SWITCH_ARGUMENTS)
    return cgutils.get_or_insert_function(module, prototype, choice.name)


@type_callable(operator.getitem)  # type: ignore[untyped-decorator]
def _type_choosing(context: Context) -> Callable[[NumbaType, NumbaType], NumbaType]:
    return lambda choice, index: _ChosenType(choice) if isinstance(choice, _ChoiceType) else None


@lower_builtin(operator.getitem, _ChoiceType, types.Integer)  # type: ignore[untyped-decorator]
def _choose(context: Context, builder: Builder, signature: Signature, values: list[Value]) -> Value:
    index = context.cast(builder, values[1], signature.args[1], types.int64)
    return cgutils.pack_struct(builder, [values[0], index])


@intrinsic
def invoke(
    typing_context: Context,
    method: NumbaType,
    row: NumbaType,
    board_at: NumbaType,
    seat: NumbaType,
    number: NumbaType,
    out: NumbaType,
) -> Definition:
    """Call a method on the board that begins at byte `board_at` of `row`, and on `out`."""

    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        board = builder.gep(data_of(context, builder, row, values[1]), [values[2]], inbounds=True)
        arguments = [board, values[3], values[4], data_of(context, builder, out, values[5])]
        if isinstance(method, _ChoiceType):
            choice = method
            chosen = [values[0], cgutils.intp_t(0)]
        elif isinstance(method, _ChosenType):
            choice = method.choice
            chosen = cgutils.unpack_tuple(builder, values[0], 2)
        else:
            return frames.call(context, builder, values[0], _CALL, arguments)
        switch = _dispatcher(context, builder.module, choice)
        status, result = context.call_conv.call_function(
            builder, switch, _CALL.return_type, _SWITCH_ARGUMENTS, [*chosen, *arguments]
        )
        with builder.if_then(status.is_error, likely=False):
            context.call_conv.return_status_propagate(builder, status)
        return result

    return types.int64(method, row, types.int64, types.int64, types.int64, out), generate


@brief_kernel
def _invoke_once(method: int, board: Bytes, seat: int, out: Bytes) -> None:
    invoke(method, board, 0, seat, 0, out)
