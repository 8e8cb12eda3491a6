"""Writing a function in LLVM's own instructions. None of Numba's or LLVM's objects are typed."""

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
