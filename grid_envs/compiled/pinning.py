"""Calling a step kernel by address, on arguments that are kept in a frame of memory.

Numba converts every array argument from Python at each call. For the two dozen arrays of a step
kernel that takes several times longer than stepping one game, and it needs the GIL.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple, cast

import numba
import numpy as np
from numba import types
from numba.core import callconv, cgutils

from grid_envs.compiled.dispatchers import Kernel
from grid_envs.compiled.intrinsics import (
    Builder,
    Context,
    Definition,
    NumbaType,
    Signature,
    Value,
    intrinsic,
)
from grid_envs.compiled.jit import brief_kernel, int64, kernel
from grid_envs.support.arrays import Ints, Words

StepKernel = Callable[..., int]
"""A kernel `function(*arguments, first, last)` that works on the games from `first` to `last`."""

Arguments = tuple[object, ...]

_FRAME_WORDS = 1024  # Room for about a hundred arrays.
_RANGE = (types.int64, types.int64)
_PYTHON_ERROR = -1  # A failure is this, or else the address of a kernel's own exception.


class Target(NamedTuple):
    """One variant of a step kernel, and a frame for its arguments."""

    kind: NumbaType  # The type of the tuple of arguments.
    code: int  # The address of the machine code.
    frame: Words

    def bind(self, caller: Callable[..., object], *rest: NumbaType) -> Callable[..., int]:
        """Compile `caller(kind, code, frame, *rest)`, and give it its first three arguments."""
        signature = (types.TypeRef(self.kind), types.int64, types.int64, *rest)
        compiled = cast(Kernel, caller).compile(signature)
        # Only the type of the first argument matters. Its value keeps the frame alive.
        return functools.partial(compiled, self, self.code, self.frame.ctypes.data)


def locate(function: StepKernel, example: Arguments) -> Target:
    """Compile a step kernel for arguments typed like `example`."""
    kind, step = numba.typeof(example), cast(Kernel, function)
    step.compile(kind.types + _RANGE)
    compiled = step.overloads[kind.types + _RANGE]
    if types.unliteral(compiled.signature.return_type) != types.int64:
        raise TypeError(f"the step kernel {function.__name__} must return an int")
    code = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    return Target(kind, code, np.zeros(_FRAME_WORDS, np.uint64))


def pin(function: StepKernel, *arguments: object, games: int = 1) -> Callable[[], int]:
    """Return a quick `lambda: function(*arguments, 0, games)`, which keeps the GIL."""
    target = locate(function, arguments)
    _fill_frame(target.frame.ctypes.data, arguments)
    pinned = functools.partial(target.bind(_call_on_all, types.int64), games)
    vars(pinned)["arguments"] = arguments  # The frame holds only their addresses.
    return pinned


class PartlyPinned:
    """Calls a step kernel whose first arguments stay the same, for one thread at a time.

    Each call gives the `rest`, a tuple typed like `example`, and converts only those.
    """

    def __init__(self, function: StepKernel, fixed: Arguments, example: Arguments) -> None:
        self._arguments = fixed + example  # The frame holds only their addresses.
        self._target = locate(function, self._arguments)
        self._rest = numba.typeof(example)
        _fill_frame(self._target.frame.ctypes.data, self._arguments)

    def on_first(self, games: int) -> Callable[[Arguments], int]:
        """Return `run(rest)`, which is `function(*fixed, *rest, 0, games)`."""
        return functools.partial(self._target.bind(_call_rest, types.int64, self._rest), games)

    def on_each(self) -> Callable[[Arguments, Ints], int]:
        """Return `run(rest, games)`: the sum of `function(*fixed, *rest, g, g + 1)` over them."""
        return self._target.bind(_call_rest_on_each, self._rest, types.int64[::1])


@intrinsic
def _store_rest(
    typing_context: Context, kind: NumbaType, frame: NumbaType, rest: NumbaType
) -> Definition:
    """Write over the last arguments in a frame."""
    stored_type = kind.instance_type

    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        _, address, native = values
        pointer = builder.inttoptr(address, context.get_value_type(stored_type).as_pointer())
        for place in range(len(rest)):
            slot = cgutils.gep_inbounds(builder, pointer, 0, len(stored_type) - len(rest) + place)
            builder.store(builder.extract_value(native, place), slot, align=8)
        return context.get_dummy_value()

    return types.none(kind, types.int64, rest), generate


@intrinsic
def store(typing_context: Context, frame: NumbaType, arguments: NumbaType) -> Definition:
    """Write a tuple of arguments to the frame at an address."""

    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        address, native = values
        if context.get_abi_sizeof(native.type) > 8 * _FRAME_WORDS:
            raise ValueError("too many arguments to pin")
        builder.store(native, builder.inttoptr(address, native.type.as_pointer()), align=8)
        return context.get_dummy_value()

    return types.none(types.int64, arguments), generate


@intrinsic
def attempt(
    typing_context: Context,
    kind: NumbaType,
    code: NumbaType,
    frame: NumbaType,
    first: NumbaType,
    last: NumbaType,
) -> Definition:
    """Run a kernel on the frame's arguments. Gives its result, and a failure or else 0."""
    stored_type, pair = kind.instance_type, types.UniTuple(types.int64, 2)

    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        _, code, frame, first, last = values
        pointer = builder.inttoptr(frame, context.get_value_type(stored_type).as_pointer())
        stored = builder.load(pointer, align=8)
        arguments = [builder.extract_value(stored, place) for place in range(len(stored_type))]
        convention, kinds = context.call_conv, stored_type.types + _RANGE
        prototype = convention.get_function_type(types.int64, kinds)
        callee = builder.inttoptr(code, prototype.as_pointer())
        status, result = convention.call_function(
            builder, callee, types.int64, kinds, [*arguments, first, last]
        )
        word = result.type
        exception = builder.ptrtoint(status.excinfoptr, word)
        error = builder.select(status.is_user_exc, exception, word(_PYTHON_ERROR))
        failure = builder.select(status.is_error, error, word(0))
        return context.make_tuple(builder, pair, [result, failure])

    return pair(kind, types.int64, types.int64, *_RANGE), generate


@intrinsic
def raise_if(typing_context: Context, failure: NumbaType) -> Definition:
    """Raise the error that `attempt` caught, on whichever thread, unless `failure` is 0."""

    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        (failure,), convention = values, context.call_conv
        with builder.if_then(builder.icmp_signed("==", failure, failure.type(_PYTHON_ERROR))):
            convention.return_exc(builder)
        with builder.if_then(builder.icmp_signed("!=", failure, failure.type(0)), likely=False):
            exception = builder.inttoptr(failure, callconv.excinfo_ptr_t)
            status = convention._get_return_status(builder, callconv.RETCODE_USEREXC, exception)
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.none(types.int64), generate


@kernel
def _fill_frame(frame: int, arguments: Arguments) -> None:
    store(frame, arguments)


@brief_kernel
def _call_on_all(kind: NumbaType, code: int, frame: int, games: int) -> int:
    result, failure = attempt(kind, code, frame, 0, games)
    raise_if(failure)
    return int64(result)


@kernel
def _call_rest(kind: NumbaType, code: int, frame: int, games: int, rest: Arguments) -> int:
    _store_rest(kind, frame, rest)
    result, failure = attempt(kind, code, frame, 0, games)
    raise_if(failure)
    return int64(result)


@brief_kernel
def _call_rest_on_each(kind: NumbaType, code: int, frame: int, rest: Arguments, games: Ints) -> int:
    _store_rest(kind, frame, rest)
    total = 0
    for j in range(len(games)):
        result, failure = attempt(kind, code, frame, games[j], games[j] + 1)
        raise_if(failure)
        total += result
    return total
