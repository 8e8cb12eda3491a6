"""Calling a step kernel by address, on arguments that are kept in a frame of memory.

Numba converts every array argument from Python at each call. For the two dozen arrays of a step
kernel that takes several times longer than stepping one game, and it needs the GIL.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from grid_envs.compiled.jit import brief_kernel, inline, kernel
from grid_envs.support.arrays import Words

FAILED = -(2**40)  # Far enough below zero that a sum of results shows it.
_FRAME_WORDS = 1024  # Room for about a hundred arrays.
_RANGE = (types.int64, types.int64)


def pin(function: Any, *arguments: Any, games: int = 1) -> Callable[[], int]:
    """Return a quick `lambda: function(*arguments, 0, games)`."""
    kind, code = locate(function, arguments)
    frame = new_frame()
    _fill_frame(frame.ctypes.data, arguments)
    call = _call_on_one.compile((kind, *[types.intp] * 3))  # type: ignore[attr-defined]
    pinned: Any = functools.partial(call, None, code, frame.ctypes.data, games)
    pinned.keeps_alive = frame, arguments
    return pinned  # type: ignore[no-any-return]


def locate(function: Any, arguments: tuple[Any, ...]) -> tuple[Any, int]:
    """The `kind` and `code` with which `call` runs `function(*arguments, first, last) -> int`."""
    kind = numba.typeof(arguments)
    function.compile(kind.types + _RANGE)
    compiled = function.overloads[kind.types + _RANGE]
    code = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    return types.TypeRef(kind), code


def new_frame() -> Words:
    return np.zeros(_FRAME_WORDS, np.uint64)


@intrinsic  # type: ignore[untyped-decorator]
def store(typing_context: Any, frame: Any, value: Any) -> Any:
    """Write a tuple of arguments to the frame at an address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, native = arguments
        if context.get_abi_sizeof(native.type) > 8 * _FRAME_WORDS:
            raise ValueError("too many arguments to pin")
        builder.store(native, builder.inttoptr(address, native.type.as_pointer()), align=8)
        return context.get_dummy_value()

    return types.none(types.intp, value), generate


@intrinsic  # type: ignore[untyped-decorator]
def call(typing_context: Any, kind: Any, code: Any, frame: Any, first: Any, last: Any) -> Any:
    """Run a kernel on the frame's arguments. If it raises, as a bounds check may, give FAILED."""
    parameters = kind.instance_type

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.inttoptr(arguments[2], context.get_value_type(parameters).as_pointer())
        stored = builder.load(pointer, align=8)
        values = [builder.extract_value(stored, place) for place in range(len(parameters))]
        convention, kinds = context.call_conv, parameters.types + _RANGE
        prototype = convention.get_function_type(types.int64, kinds)
        callee = builder.inttoptr(arguments[1], prototype.as_pointer())
        status, result = convention.call_function(
            builder, callee, types.int64, kinds, [*values, *arguments[3:]]
        )
        return builder.select(status.is_error, result.type(FAILED), result)

    return types.int64(kind, types.intp, types.intp, *_RANGE), generate


@inline
def checked(result: int) -> int:
    if result < 0:
        raise RuntimeError("the step kernel failed: a vector env with one thread shows why")
    return result


@kernel
def _fill_frame(frame: int, arguments: tuple[Any, ...]) -> None:
    store(frame, arguments)


@brief_kernel
def _call_on_one(kind: Any, code: int, frame: int, games: int) -> int:
    return checked(call(kind, code, frame, 0, games))
