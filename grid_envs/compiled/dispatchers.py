"""What the decorators return: objects that hold a function's compiled variants, one per types."""

import functools
import gc
import multiprocessing
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import ForceLiteralArg, TypingError
from numba.core.registry import CPUDispatcher

from grid_envs.compiled.cache import KernelCache
from grid_envs.compiled.interrupts import signals_between_passes
from grid_envs.compiled.intrinsics import CompileResult, NumbaType
from grid_envs.compiled.pipeline import KernelCompiler, PartCompiler

Options = dict[str, object]


class Part(CPUDispatcher):  # type: ignore[misc]
    """A function as kernels call it. It becomes machine code only as a part of each of them."""

    NO_ALIAS = False

    def __init__(self, function: Callable[..., object], local_types: Options, options: Options):
        compiler = functools.partial(PartCompiler, no_alias=self.NO_ALIAS)
        super().__init__(function, local_types, options, compiler)

    def __call__(self, *arguments: object, **keywords: object) -> object:
        return self.py_func(*arguments, **keywords)

    def get_call_template(self, arguments: tuple[NumbaType, ...], keywords: Options) -> Any:
        """Let `f(1)` and `f(2)` share a variant, unless the function needs the constant itself."""
        try:
            return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)
        except (TypingError, ForceLiteralArg):
            return super().get_call_template(arguments, keywords)

    def add_overload(self, compiled: CompileResult) -> None:
        stand_in = object()  # Numba finds a callee by its entry point, and a part has none.
        self.targetctx.insert_user_function(stand_in, compiled.fndesc, [compiled.library])
        self.overloads[tuple(compiled.signature.args)] = compiled._replace(entry_point=stand_in)


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """A function that Python calls. Other kernels call its twin, a `Part`."""

    TWIN = Part

    def __init__(self, function: Callable[..., object], local_types: Options, options: Options):
        compiler = functools.partial(KernelCompiler, no_alias=self.TWIN.NO_ALIAS)
        super().__init__(function, local_types, options, compiler)
        self._twin = self.TWIN(function, local_types, options)
        self._cache = KernelCache(self, on_miss=_announce)

    @property
    def _numba_type_(self) -> NumbaType:
        return types.Dispatcher(self if self.is_compiling else self._twin)

    def compile(self, signature: tuple[NumbaType, ...]) -> Callable[..., Any]:
        with global_compiler_lock, signals_between_passes(), _no_garbage_collection():
            entry_point: Callable[..., Any] = super().compile(signature)
        return entry_point


class NoAliasPart(Part):
    NO_ALIAS = True


class NoAliasKernel(Kernel):
    """A kernel whose array arguments never overlap."""

    TWIN = NoAliasPart


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Compiling makes so many objects that looking them over would add a tenth to its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@functools.cache  # Once is enough.
def _announce() -> None:
    on_terminal = all(stream is not None and stream.isatty() for stream in (sys.stdout, sys.stderr))
    if on_terminal and multiprocessing.parent_process() is None:
        print("grid_envs: compiling, which takes a few seconds the first time", file=sys.stderr)
