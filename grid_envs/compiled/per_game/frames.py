"""Calling machine code by its address, on arguments that are kept in a frame of memory.

A frame is an array of 64-bit words, which the constants below index.
"""

from collections.abc import Sequence

from numba import types
from numba.core import cgutils

from grid_envs.compiled.intrinsics import (
    Builder,
    Context,
    Definition,
    NumbaType,
    Signature,
    Value,
    intrinsic,
)
from grid_envs.compiled.jit import brief_kernel, kernel
from grid_envs.support.arrays import Ints

CODE = 0  # The address of the machine code.
RAISED = 1  # Set to 1 when that code raises.
TABLE = 2  # The address of a table of the arguments that never change.
CHANGING = 3  # The other arguments begin here. An array is held as its shape and its address.


def slot(builder: Builder, frame: Value, word: int, kind: NumbaType) -> Value:
    """A pointer to one of a frame's words, as a value of the LLVM type `kind`."""
    address = builder.gep(frame, [cgutils.intp_t(8 * word)], inbounds=True)
    return builder.bitcast(address, kind.as_pointer())


def call(
    context: Context,
    builder: Builder,
    address: Value,
    signature: Signature,
    arguments: Sequence[Value],
) -> Value:
    """Generate a call of the frame at an integer address. Its code takes the frame first."""
    convention = context.call_conv
    frame = builder.inttoptr(address, cgutils.voidptr_t)
    kinds = (types.voidptr, *signature.args)
    prototype = convention.get_function_type(signature.return_type, kinds)
    code = builder.load(slot(builder, frame, CODE, prototype.as_pointer()))
    status, result = convention.call_function(
        builder, code, signature.return_type, kinds, [frame, *arguments]
    )
    with builder.if_then(status.is_error, likely=False):
        convention.return_status_propagate(builder, status)
    return result


@intrinsic
def _store(typing_context: Context, address: NumbaType, arguments: NumbaType) -> Definition:
    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        frame = builder.inttoptr(values[0], cgutils.voidptr_t)
        builder.store(values[1], slot(builder, frame, CHANGING, values[1].type), align=8)
        return context.get_dummy_value()

    return types.none(types.int64, arguments), generate


@brief_kernel
def fill(address: int, arguments: tuple[object, ...]) -> None:
    """Write a frame's changing arguments."""
    _store(address, arguments)


STEP = types.none(types.int64, types.int64)
"""What a step kernel takes after the arguments in its frame: `first` and `last`."""


@intrinsic
def _step(typing_context: Context, address: NumbaType, first: int, last: int) -> Definition:
    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        return call(context, builder, values[0], STEP, values[1:])

    return types.none(types.int64, *STEP.args), generate


@kernel
def step_span(address: int, first: int, last: int) -> None:
    """Call a step kernel for the games from `first` up to `last`, without the GIL."""
    _step(address, first, last)


@brief_kernel
def step_first(address: int) -> None:
    """Call a step kernel for the first game."""
    _step(address, 0, 1)


@brief_kernel
def step_each(address: int, games: Ints) -> None:
    """Call a step kernel for the listed games."""
    for game in games:
        _step(address, game, game + 1)
