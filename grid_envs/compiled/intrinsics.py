"""Intrinsics: functions that are written in LLVM's instructions, and names for Numba's objects.

Numba and llvmlite have no type annotations, so each of these names stands for `Any`.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from numba import extending

NumbaType: TypeAlias = Any
Signature: TypeAlias = Any
State: TypeAlias = Any  # What the passes of Numba's pipeline share.
Context: TypeAlias = Any
Builder: TypeAlias = Any
Module: TypeAlias = Any  # An LLVM module.
Value: TypeAlias = Any  # An LLVM value.

Generator: TypeAlias = Callable[[Context, Builder, Signature, list[Value]], Value]
Definition: TypeAlias = tuple[Signature, Generator]


def intrinsic(define: Callable[..., Definition]) -> Callable[..., Any]:
    """Make a function for kernels from `define(typing_context, *argument_types)`."""
    function: Callable[..., Any] = extending.intrinsic(define)
    return function
