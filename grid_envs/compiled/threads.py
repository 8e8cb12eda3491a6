"""The process's one pool of helper threads, and sharing a long job out among them.

These are plain Python threads around kernels that release the GIL. Numba's own thread pools
would hang or abort a process forked after their first use.
"""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from grid_envs.compiled.interrupts import stopped_by

MAX_THREADS = 1024


def usable_cores() -> int:
    """How many cores this process may use, given its affinity and its container's CPU quota."""
    import joblib  # Slow to import, and most programs never ask.

    return int(joblib.cpu_count())


@functools.cache
def pool() -> ThreadPoolExecutor:
    """It starts a thread only when none is idle, so no job ever waits for another."""
    return ThreadPoolExecutor(MAX_THREADS, "grid_envs")


if hasattr(os, "register_at_fork"):  # A forked process inherits the pool, but not its threads.
    os.register_at_fork(after_in_child=pool.cache_clear)


def run_in_slices(function: Callable[[int, int], object], items: int, threads: int) -> None:
    """Call `function(first, last)` on even slices of `range(items)`, each on its own thread.

    The caller's thread takes the first slice. If that raises, as on Ctrl-C, the others stop at
    their next `allow_interrupt()`. No slice is still running when this returns or raises.
    """
    threads = min(threads, items)
    if threads <= 1:
        function(0, items)
        return
    stop = threading.Event()

    def run_slice(thread: int) -> None:
        with stopped_by(stop):
            function(items * thread // threads, items * (thread + 1) // threads)

    others = [pool().submit(run_slice, thread) for thread in range(1, threads)]
    try:
        run_slice(0)
        for other in others:
            other.result()
    finally:
        stop.set()
        wait(others)
