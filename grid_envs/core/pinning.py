"""Calling a kernel on arguments that never change, without converting them each time.

Numba converts every array argument from Python at each call. For the two dozen arrays of a step
kernel that takes several times longer than stepping one game.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from grid_envs.core.jit import brief_kernel, kernel

_FRAME_WORDS = 1024  # Room for about a hundred arrays.


def pin(function: Any, *arguments: Any) -> Callable[[], int]:
    """Return a quick `lambda: function(*arguments)`, for a kernel that returns an int."""
    kind = numba.typeof(arguments)
    function.compile(kind.types)
    compiled = function.overloads[kind.types]
    code = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    frame = np.zeros(_FRAME_WORDS, np.uint64)
    _fill_frame(frame.ctypes.data, arguments)
    call = _call_with_frame.compile((types.TypeRef(kind), types.intp, types.intp))  # type: ignore[attr-defined]
    pinned: Any = functools.partial(call, None, code, frame.ctypes.data)
    pinned.keeps_alive = frame, arguments
    return pinned  # type: ignore[no-any-return]


@intrinsic  # type: ignore[untyped-decorator]
def _store(typing_context: Any, frame: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, native = arguments
        if context.get_abi_sizeof(native.type) > 8 * _FRAME_WORDS:
            raise ValueError("too many arguments to pin")
        builder.store(native, builder.inttoptr(address, native.type.as_pointer()), align=8)
        return context.get_dummy_value()

    return types.none(types.intp, value), generate


@intrinsic  # type: ignore[untyped-decorator]
def _call(typing_context: Any, kind: Any, code: Any, frame: Any) -> Any:
    parameters = kind.instance_type

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.inttoptr(arguments[2], context.get_value_type(parameters).as_pointer())
        stored = builder.load(pointer, align=8)
        values = [builder.extract_value(stored, place) for place in range(len(parameters))]
        convention = context.call_conv
        prototype = convention.get_function_type(types.int64, parameters.types)
        callee = builder.inttoptr(arguments[1], prototype.as_pointer())
        status, result = convention.call_function(
            builder, callee, types.int64, parameters.types, values
        )
        with builder.if_then(status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return types.int64(kind, types.intp, types.intp), generate


@kernel
def _fill_frame(frame: int, arguments: tuple[Any, ...]) -> None:
    _store(frame, arguments)


@brief_kernel
def _call_with_frame(kind: Any, code: int, frame: int) -> int:
    result: int = _call(kind, code, frame)
    return result
