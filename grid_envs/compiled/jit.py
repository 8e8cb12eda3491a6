"""The decorators that turn Python functions into kernels.

Kernels check no bounds and count no references, so they can't allocate: callers validate the
input and pass in every array, scratch space included. `NUMBA_BOUNDSCHECK=1` turns checks on.
"""

import gc
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import typed_passes, untyped_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager
from numba.core.registry import CPUDispatcher
from numba.core.typing.templates import infer_global

from grid_envs.compiled import digest
from grid_envs.compiled.cache import KernelCache
from grid_envs.compiled.folding import FoldingCompiler
from grid_envs.compiled.interrupts import signals_between_passes
from grid_envs.compiled.intrinsics import NumbaType
from grid_envs.compiled.notice import NOTICE
from grid_envs.compiled.parts import Part, PartCompiler

F = TypeVar("F", bound=Callable[..., Any])

if numba.config.DISABLE_JIT:
    raise RuntimeError(
        "grid_envs can't run with NUMBA_DISABLE_JIT set, because parts of its kernels exist only "
        "as machine code. Unset it: grid_envs.check plays a game's rules as plain Python"
    )

int64 = cast(Callable[[object], int], np.int64)
"""In a kernel, a cast to the type of a plain `int`. Numba's `int()` keeps a narrow type narrow."""

unsigned = cast(Callable[[int], int], np.uint64)
"""In a kernel, a cast that spares an index the test for a negative one."""

OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Numba would take these from whichever caller came first.
    "forceinline": False,
    "fastmath": False,
}

_PROCESS = secrets.token_hex(6)
_PARTS: dict[Callable[..., object], Part] = {}


@contextmanager
def compiling() -> Iterator[None]:
    """A block that may compile. It holds Numba's lock, is safe to interrupt, and shows a notice."""
    with global_compiler_lock, signals_between_passes(), NOTICE.watching(), _no_collection():
        yield


@contextmanager
def _no_collection() -> Iterator[None]:
    """Pause the garbage collector, which makes compiling a sixth slower and frees little."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """Numba's own dispatcher, with our cache, and safe to interrupt while it compiles."""

    def __init__(self, *arguments: object) -> None:
        super().__init__(*arguments)
        self._cache = KernelCache(self)

    def compile(self, signature: tuple[NumbaType, ...]) -> Callable[..., Any]:
        with compiling():
            entry_point: Callable[..., Any] = super().compile(signature)
        return entry_point


class _NoAlias(FoldingCompiler):
    """A pipeline that sets LLVM's `noalias` flag, which Numba's decorators have no option for."""

    def define_pipelines(self) -> list[PassManager]:
        self.state.flags.noalias = True
        return super().define_pipelines()


class _InternalPart(PartCompiler):
    """A pipeline without the passes for what this package's parts never use, such as closures."""

    _UNUSED = (
        untyped_passes.WithLifting,
        untyped_passes.InlineClosureLikes,
        untyped_passes.MakeFunctionToJitFunction,
        untyped_passes.FindLiterallyCalls,
        untyped_passes.LiteralUnroll,
        untyped_passes.LiteralPropagationSubPipelinePass,
        typed_passes.NopythonRewrites,
    )

    def define_pipelines(self) -> list[PassManager]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes[:] = [
            (step, description) for step, description in pipeline.passes if step not in self._UNUSED
        ]
        return [pipeline]


class _NoAliasPart(_NoAlias, _InternalPart):
    """The pipeline of parts, with the `noalias` flag."""


def kernel(function: F) -> F:
    """Compile a function on first use, run it without the GIL, and cache it on disk if possible."""
    return _kernel(function, nogil=True)


def brief_kernel(function: F) -> F:
    """Like `kernel`, but keep the GIL: releasing it would take longer than the work."""
    return _kernel(function, nogil=False)


def vectorised(function: F) -> F:
    """Like `kernel`, with a promise that no two array arguments overlap.

    Without it, a loop that looks up a table and writes to several arrays can't use SIMD.
    """
    return _kernel(function, nogil=True, pipeline=_NoAlias)


def vectorised_part(function: F) -> F:
    """Like `subroutine`, with the promise of `vectorised`."""
    return _part(function, forceinline=False, pipeline=_NoAliasPart)


def inline(function: F) -> F:
    """Mark a function that is merged into the kernels that call it. Python runs it uncompiled."""
    return _part(function, forceinline=True)


def subroutine(function: F) -> F:
    """Like `inline`, for a long function: the compiler may keep one copy and call that."""
    return _part(function, forceinline=False)


def part_of(function: Callable[..., object]) -> Part:
    """The dispatcher of a function marked as `inline`, `subroutine` or `vectorised_part`."""
    return _PARTS[function]


def section(function: F) -> F:
    """Like `inline`, but merged into its caller before types are inferred.

    A section compiles sooner if it has one caller and takes many arrays. It is also the only kind
    of function that can return a view, since kernels count no references.
    """
    return cast(F, digest.mark_internal(numba.njit(inline="always")(function)))


def with_unique_symbol(function: F) -> F:
    """Put this process's mark in the name that Numba gives a function's machine code.

    Numba numbers functions and struct types from 1 in every process. So code that two processes
    had cached could bear one name, and a third would call the wrong one.
    """
    function.__qualname__ += f"_{_PROCESS}"
    return function


def _kernel(function: F, nogil: bool, pipeline: type[FoldingCompiler] = FoldingCompiler) -> F:
    options = OPTIONS | {"nopython": True, "nogil": nogil}
    return cast(
        F, digest.mark_internal(Kernel(with_unique_symbol(function), {}, options, pipeline))
    )


def _part(function: F, forceinline: bool, pipeline: type[_InternalPart] = _InternalPart) -> F:
    options = OPTIONS | {"forceinline": forceinline}
    _PARTS[function] = Part(with_unique_symbol(function), options, pipeline)
    infer_global(function, numba.types.Dispatcher(_PARTS[function]))
    return digest.mark_internal(function)


@inline
def span(first: int, last: int) -> Iterable[int]:
    """`range(first, last)`, unsigned: indexing then skips the test for a negative index."""
    return range(unsigned(first), unsigned(last))
