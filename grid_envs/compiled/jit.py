"""The decorators that turn Python functions into kernels.

Kernels check no bounds and count no references, so they can't allocate: callers validate the
input and pass in every array, scratch space included. `NUMBA_BOUNDSCHECK=1` turns checks on.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from grid_envs.compiled.dispatchers import Kernel, NoAliasKernel, Part

F = TypeVar("F", bound=Callable[..., Any])

if numba.config.DISABLE_JIT:
    raise RuntimeError(
        "grid_envs can't run with NUMBA_DISABLE_JIT set, because parts of its kernels exist only "
        "as machine code. Unset it; NUMBA_BOUNDSCHECK=1 helps to debug a kernel"
    )

int64 = cast(Callable[[object], int], np.int64)
"""In a kernel, a cast to the type of a plain `int`. Numba's `int()` keeps a narrow type narrow."""

unsigned = cast(Callable[[int], int], np.uint64)
"""In a kernel, a cast that spares an index the test for a negative one."""

_OPTIONS = {
    "nopython": True,
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Numba would take these from whichever caller came first.
    "forceinline": False,
    "fastmath": False,
}


def kernel(function: F) -> F:
    """Compile a function on first use, run it without the GIL, and cache it on disk if possible."""
    return cast(F, Kernel(function, {}, _OPTIONS | {"nogil": True}))


def brief_kernel(function: F) -> F:
    """Like `kernel`, but keep the GIL: releasing it would take longer than the work."""
    return cast(F, Kernel(function, {}, _OPTIONS | {"nogil": False}))


def vectorised(function: F) -> F:
    """Like `kernel`, with a promise that no two array arguments overlap.

    Without it, a loop that looks up a table and writes to several arrays can't use SIMD.
    """
    return cast(F, NoAliasKernel(function, {}, _OPTIONS | {"nogil": True}))


def inline(function: F) -> F:
    """Mark a function that is merged into the kernels that call it. Python runs it uncompiled."""
    return cast(F, Part(function, {}, _OPTIONS | {"forceinline": True}))


def section(function: F) -> F:
    """Like `inline`, but merged into its caller before types are inferred.

    That compiles sooner if it has one caller and takes many arrays.
    """
    return cast(F, Part(function, {}, _OPTIONS | {"forceinline": True, "inline": "always"}))


def specialise(function: F, *example: object) -> F:
    """Return a kernel's machine code for arguments typed like `example`.

    Calling it skips Numba's search for the right variant, which costs more than a whole step of
    one game. An array of another dtype or layout raises `TypeError`.
    """
    signature = tuple(numba.typeof(argument) for argument in example)
    return cast(F, cast(Kernel, function).compile(signature))
