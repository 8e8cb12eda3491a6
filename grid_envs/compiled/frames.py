"""Calling machine code by its address, on arguments that are kept in a frame of memory.

A frame's first word is the address of the code. The second is set to 1 when that code raises.
The arguments follow in native form, so an array is there only as its shape and its address.
"""

import numpy as np
from numba import types

from grid_envs.compiled.intrinsics import (
    Builder,
    Context,
    Definition,
    NumbaType,
    Signature,
    Value,
    intrinsic,
)
from grid_envs.compiled.jit import Kernel, brief_kernel

Arguments = tuple[object, ...]

_CODE, _RAISED, _ARGUMENTS = range(3)
_WORDS = 1024  # Room for about a hundred arrays.


class Frame:
    """A kernel's variant for `signature`, and `arguments` that are kept for it."""

    def __init__(self, code: Kernel, signature: tuple[NumbaType, ...], arguments: Arguments):
        if signature not in code.overloads:
            code.compile(signature)
        compiled = code.overloads[signature]
        self._words = np.zeros(_WORDS, np.int64)
        self._words[_CODE] = compiled.library.get_pointer_to_function(
            compiled.fndesc.llvm_func_name
        )
        self._held = code, arguments  # The frame has only their addresses.
        self.address: int = self._words.ctypes.data
        fill(self.address, arguments)

    def raised(self) -> bool:
        """Whether the code has raised since this was last asked."""
        raised, self._words[_RAISED] = bool(self._words[_RAISED]), 0
        return raised


def _slot(builder: Builder, frame: Value, word: int, kind: NumbaType) -> Value:
    return builder.inttoptr(builder.add(frame, frame.type(8 * word)), kind.as_pointer())


@intrinsic
def _store(typing_context: Context, frame: NumbaType, arguments: NumbaType) -> Definition:
    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        address, native = values
        if context.get_abi_sizeof(native.type) > 8 * (_WORDS - _ARGUMENTS):
            raise ValueError("too many values for one frame: put them in an array")
        builder.store(native, _slot(builder, address, _ARGUMENTS, native.type), align=8)
        return context.get_dummy_value()

    return types.none(types.int64, arguments), generate


@brief_kernel
def fill(frame: int, arguments: Arguments) -> None:
    """Write a frame's arguments, or only its first few."""
    _store(frame, arguments)


@intrinsic
def load(typing_context: Context, frame: NumbaType, kind: NumbaType) -> Definition:
    """A frame's arguments, as a tuple of the type `kind`."""

    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        native = context.get_value_type(kind.instance_type)
        return builder.load(_slot(builder, values[0], _ARGUMENTS, native), align=8)

    return kind.instance_type(types.int64, kind), generate


@intrinsic
def call(
    typing_context: Context, frame: NumbaType, arguments: NumbaType, result: NumbaType
) -> Definition:
    """Call a frame's code on a tuple of arguments, for a result of the type `result`."""

    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        address, convention, kinds = values[0], context.call_conv, arguments.types
        prototype = convention.get_function_type(result.instance_type, kinds)
        code = builder.load(_slot(builder, address, _CODE, prototype.as_pointer()))
        given = [builder.extract_value(values[1], place) for place in range(len(kinds))]
        status, value = convention.call_function(builder, code, result.instance_type, kinds, given)
        with builder.if_then(status.is_error, likely=False):
            builder.store(address.type(1), _slot(builder, address, _RAISED, address.type))
            convention.return_status_propagate(builder, status)
        return value

    return result.instance_type(types.int64, arguments, result), generate
