"""How kernels are compiled and cached.

Kernels check no bounds and count no references, so they can't allocate: callers validate the
input and pass in every array, scratch space included. `NUMBA_BOUNDSCHECK=1` turns checks on.
"""

import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.compiler import Compiler
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

int64 = cast(Callable[[object], int], np.int64)
"""In a kernel, a cast to the type of a plain `int`. Numba's `int()` keeps a narrow type narrow."""

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (grid_envs[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: F) -> F:
    """Compile a function on first use, without the GIL, and cache it on disk if possible."""
    return _compile(function)


def brief_kernel(function: F) -> F:
    """Like `kernel`, but keep the GIL: releasing it would take longer than the work."""
    return _compile(function, nogil=False)


def inline(function: F) -> F:
    """Mark a function that only kernels call, and that is merged into them."""
    options = {"_nrt": False, "error_model": "numpy", "forceinline": True}
    return cast(F, register_jitable(no_cfunc_wrapper=True, **options)(function))


def section(function: F) -> F:
    """Like `inline`, but never optimised by itself, only as part of its caller.

    That compiles sooner if there is one caller, and lets constant arguments shape its loops.
    """
    return cast(F, numba.njit(inline="always")(function))


def vectorised(function: F) -> F:
    """Like `kernel`, with a promise that no two array arguments overlap.

    Without it, a loop that looks up a table and writes to several arrays can't use SIMD.
    """
    return _compile(function, pipeline_class=_NoAliasCompiler)


class _NoAliasCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        self.state.flags.noalias = True
        return super().define_pipelines()


def specialise(function: F, *example: Any) -> F:
    """Return a kernel's machine code for arguments typed like `example`.

    Calling it skips Numba's type dispatch, which costs more than a whole step of one game.
    Nothing checks the argument types any more, so only pass arrays that the package made.
    """
    signature = tuple(numba.typeof(argument) for argument in example)
    return cast(F, cast(Any, function).compile(signature))


def _compile(function: F, **extra: Any) -> F:
    # Numba names cache files after the function and watches only that function's own file.
    # A digest in the name makes an edit to anything that the file imports miss the cache too.
    function.__qualname__ += f"_{_digest(function.__module__)}"
    options = {
        "nogil": True,
        "_nrt": False,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        **extra,
    }
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Numba found no writable cache folder.
        return cast(F, numba.njit(**options)(function))


@functools.cache
def _digest(module: str) -> str:
    """Hash a module's source with that of every package module it imports, at any depth."""
    seen, pending = {module}, [module]
    while pending:
        for parent, names in _IMPORT.findall(_source(pending.pop())):
            found = {parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))} - seen
            seen |= found
            pending += found
    text = "".join(_source(name) for name in sorted(seen)) + str(numba.config.BOUNDSCHECK)
    return hashlib.sha256(text.encode()).hexdigest()[:10]


@functools.cache
def _source(module: str) -> str:
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_text(encoding="utf-8") if path.is_file() else ""
