"""Helper threads for a step kernel, which is over too soon to wait for a sleeping thread.

Each thread owns a few pieces of the batch, and takes others' pieces once its own are done. So the
caller never waits for a helper to wake, and finishes alone if none does. Between steps a helper
stays in compiled code, without the GIL, and looks for more work for a moment before it sleeps.
"""

import threading
from concurrent.futures import Future
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from grid_envs.compiled import pinning
from grid_envs.compiled.jit import inline, kernel
from grid_envs.compiled.threads import pool, usable_cores
from grid_envs.support.arrays import Ints

_PIECES = 8  # Per thread.
_PATIENCE = 100_000  # Looks for work before a helper sleeps: a few tenths of a millisecond.
_LINE = 16  # Counters lie this many integers apart, so that none shares a cache line.
_UNFINISHED, _RESULT, _UNCLAIMED = range(3)  # Counters. The last is the first of one per thread.


class StepThreads:
    """Runs `function(*arguments, first, last)` over all games, on arguments like `example`."""

    def __init__(self, function: Any, example: tuple[Any, ...], games: int, threads: int) -> None:
        self._helpers = min(threads, games, usable_cores()) - 1
        kind, code = pinning.locate(function, example)
        self._frame = pinning.new_frame()
        counters = np.zeros((_UNCLAIMED + 1 + self._helpers, _LINE), np.int64)
        self._job = (None, code, self._frame.ctypes.data, counters, games)
        job = (kind, *map(numba.typeof, self._job[1:]))
        self._lead = _lead.compile((*job, kind.instance_type))  # type: ignore[attr-defined]
        self._help = _help.compile((*job, types.int64))  # type: ignore[attr-defined]
        self._shifts: dict[int, Future[None]] = {}
        self._pool = pool()
        self._running = threading.Lock()

    def run(self, *arguments: Any) -> int:
        """Return the sum of the kernel's results."""
        if not self._running.acquire(blocking=False):
            raise RuntimeError(
                "two threads are using this env at once: give each its own env, or hold a lock"
            )
        try:
            self._wake_helpers()
            result: int = self._lead(*self._job, arguments)
        finally:
            self._running.release()
        return result

    def _wake_helpers(self) -> None:
        if self._pool is not pool():  # This is a forked process, in which no shift will ever end.
            self._pool, self._shifts = pool(), {}
        for helper in range(1, 1 + self._helpers):
            if helper not in self._shifts or self._shifts[helper].done():
                self._shifts[helper] = self._pool.submit(self._help, *self._job, helper)


def _counter(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [builder.mul(arguments[1], ir.IntType(64)(_LINE))])


@intrinsic  # type: ignore[untyped-decorator]
def _read(typing_context: Any, counters: Any, which: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, arguments), "acquire", 8)

    return types.int64(counters, types.int64), generate


def _atomic(operation: str) -> Any:
    """A function `(counters, which, value)` that changes a counter and returns what it held."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        counter = _counter(context, builder, signature, arguments)
        return builder.atomic_rmw(operation, counter, arguments[2], "seq_cst")

    def change(typing_context: Any, counters: Any, which: Any, value: Any) -> Any:
        return types.int64(counters, types.int64, types.int64), generate

    return intrinsic(change)


_add, _swap = _atomic("add"), _atomic("xchg")


@inline
def _work(kind: Any, code: int, frame: int, counters: Ints, games: int, thread: int) -> bool:
    """Do every piece that can be claimed, and say whether there was any."""
    threads, worked = len(counters) - _UNCLAIMED, False
    for other in range(thread, thread + threads):
        owner = other if other < threads else other - threads
        while _read(counters, _UNCLAIMED + owner) > 0:
            left = _add(counters, _UNCLAIMED + owner, -1)
            if left > 0:  # Else another thread was quicker.
                piece, pieces = (owner + 1) * _PIECES - left, threads * _PIECES
                first, last = games * piece // pieces, games * (piece + 1) // pieces
                if first < last:
                    _add(counters, _RESULT, pinning.call(kind, code, frame, first, last))
                _add(counters, _UNFINISHED, -1)
                worked = True
    return worked


@kernel
def _lead(
    kind: Any, code: int, frame: int, counters: Ints, games: int, arguments: tuple[Any, ...]
) -> int:
    pinning.store(frame, arguments)
    _swap(counters, _UNFINISHED, (len(counters) - _UNCLAIMED) * _PIECES)
    for unclaimed in range(_UNCLAIMED, len(counters)):
        _swap(counters, unclaimed, _PIECES)
    _work(kind, code, frame, counters, games, 0)
    while _read(counters, _UNFINISHED):
        pass
    return pinning.checked(_swap(counters, _RESULT, 0))


@kernel
def _help(kind: Any, code: int, frame: int, counters: Ints, games: int, thread: int) -> None:
    looks = 0
    while looks < _PATIENCE:
        looks = 0 if _work(kind, code, frame, counters, games, thread) else looks + 1
