"""Helper threads for a step kernel, which is over too soon to wait for a sleeping thread.

Each thread owns a few pieces of the batch, and takes others' pieces once its own are done. So the
caller never waits for a helper to wake, and finishes alone if none does. Between steps a helper
stays in compiled code, without the GIL, and looks for more work for a moment before it sleeps.
"""

import threading
from concurrent.futures import Future

import numpy as np
from numba import types

from grid_envs.compiled import pinning
from grid_envs.compiled.intrinsics import NumbaType
from grid_envs.compiled.jit import inline, kernel
from grid_envs.compiled.memory import atomic_add, atomic_read, atomic_swap
from grid_envs.compiled.pinning import Arguments, StepKernel
from grid_envs.compiled.threads import pool, usable_cores
from grid_envs.support.arrays import Ints

_PIECES = 8  # Per thread.
_PATIENCE = 100_000  # Looks for work before a helper sleeps: a few tenths of a millisecond.
_LINE = 16  # A counter is the first of a row this long, so that no two share a cache line.
_UNFINISHED, _RESULT, _FAILURE, _UNCLAIMED = range(4)  # From the last on, there is one per thread.


class StepThreads:
    """Runs `function(*arguments, first, last)` over all games, on arguments like `example`."""

    def __init__(self, function: StepKernel, example: Arguments, games: int, threads: int) -> None:
        self._helpers = min(threads, games, usable_cores()) - 1
        self._games = games
        self._counters = np.zeros((_UNCLAIMED + 1 + self._helpers, _LINE), np.int64)
        target, job = pinning.locate(function, example), (types.int64[:, ::1], types.int64)
        self._lead = target.bind(_lead, *job, target.kind)
        self._help = target.bind(_help, *job, types.int64)
        self._pool = pool()
        self._shifts: dict[int, Future[int]] = {}
        self._running = threading.Lock()

    def run(self, *arguments: object) -> int:
        """Return the sum of the kernel's results, or raise what it raised on any thread."""
        if self._running.locked():
            raise RuntimeError(
                "two threads are using this env at once: give each its own env, or hold a lock"
            )
        with self._running:
            self._wake_helpers()
            return self._lead(self._counters, self._games, arguments)

    def _wake_helpers(self) -> None:
        if self._pool is not pool():  # This is a forked process, in which no shift will ever end.
            self._pool, self._shifts = pool(), {}
        for helper in range(1, 1 + self._helpers):
            if helper not in self._shifts or self._shifts[helper].done():
                shift = self._pool.submit(self._help, self._counters, self._games, helper)
                self._shifts[helper] = shift


@inline
def _work(kind: NumbaType, code: int, frame: int, counters: Ints, games: int, thread: int) -> bool:
    """Do every piece that can be claimed, and say whether there was any."""
    threads, worked = len(counters) - _UNCLAIMED, False
    for other in range(thread, thread + threads):
        owner = other if other < threads else other - threads
        unclaimed = counters[_UNCLAIMED + owner]
        while atomic_read(unclaimed) > 0:
            left = atomic_add(unclaimed, -1)
            if left <= 0:  # Another thread was quicker.
                break
            piece, pieces = (owner + 1) * _PIECES - left, threads * _PIECES
            first, last = games * piece // pieces, games * (piece + 1) // pieces
            if first < last:
                result, failure = pinning.attempt(kind, code, frame, first, last)
                if failure:
                    atomic_swap(counters[_FAILURE], failure)
                else:
                    atomic_add(counters[_RESULT], result)
            atomic_add(counters[_UNFINISHED], -1)
            worked = True
    return worked


@kernel
def _lead(
    kind: NumbaType, code: int, frame: int, counters: Ints, games: int, arguments: Arguments
) -> int:
    pinning.store(frame, arguments)
    threads = len(counters) - _UNCLAIMED
    atomic_swap(counters[_UNFINISHED], threads * _PIECES)
    for thread in range(threads):
        atomic_swap(counters[_UNCLAIMED + thread], _PIECES)
    _work(kind, code, frame, counters, games, 0)
    while atomic_read(counters[_UNFINISHED]):
        pass
    total = atomic_swap(counters[_RESULT], 0)
    pinning.raise_if(atomic_swap(counters[_FAILURE], 0))
    return total


@kernel
def _help(kind: NumbaType, code: int, frame: int, counters: Ints, games: int, thread: int) -> None:
    looks = 0
    while looks < _PATIENCE:
        looks = 0 if _work(kind, code, frame, counters, games, thread) else looks + 1
