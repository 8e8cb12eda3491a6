"""Threads that each take a slice of a long job, such as learning.

These are plain Python threads around kernels that release the GIL. Numba's own thread pools
would hang or abort a process forked after their first use.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any


class Workers:
    """Splits `range(games)` evenly over threads, the caller's included."""

    def __init__(self, games: int, threads: int) -> None:
        threads = min(threads, games)
        self._slices = [(games * t // threads, games * (t + 1) // threads) for t in range(threads)]
        self._pool: ThreadPoolExecutor | None = None
        self._process = 0

    def run(self, function: Callable[..., int], *arguments: Any) -> int:
        """Sum `function(*arguments, first, last)` over the slices."""
        if len(self._slices) == 1:
            return function(*arguments, *self._slices[0])
        if self._pool is None or self._process != os.getpid():  # A fork inherits no threads.
            self._pool = ThreadPoolExecutor(len(self._slices) - 1, "grid_envs")
            self._process = os.getpid()
        others = [self._pool.submit(function, *arguments, *part) for part in self._slices[1:]]
        try:
            return function(*arguments, *self._slices[0]) + sum(job.result() for job in others)
        except BaseException:
            wait(others)
            raise

    def close(self) -> None:
        if self._pool is not None and self._process == os.getpid():
            self._pool.shutdown()
        self._pool = None
