"""Sharing a job out among threads.

These are plain Python threads around kernels that release the GIL, started for each job. Numba's
own pools would hang or abort a forked process, and Python's refuses work once the main thread ends.
"""

import os
import threading
from collections.abc import Callable

from grid_envs.compiled.interrupts import stopped_by

MAX_THREADS = 1024


def usable_cores() -> int:
    """How many cores this process may use, given its affinity and its container's CPU quota."""
    try:
        import joblib  # Slow to import, and most programs never ask.
    except RuntimeError:  # Python refuses that import once the main thread has ended.
        return os.cpu_count() or 1
    return int(joblib.cpu_count())


def run_in_slices(function: Callable[[int, int], object], items: int, threads: int) -> None:
    """Call `function(first, last)` on even slices of `range(items)`, each on its own thread.

    The caller's thread takes the first slice. If that slice raises, as on Ctrl-C, the others stop
    at their next `allow_interrupt()`. No slice is still running when this returns or raises.
    """
    threads = max(min(threads, items), 1)
    stop = threading.Event()
    errors: list[BaseException] = []

    def run_slice(thread: int) -> None:
        try:
            with stopped_by(stop):
                function(items * thread // threads, items * (thread + 1) // threads)
        except BaseException as error:
            errors.append(error)

    workers = [threading.Thread(target=run_slice, args=[thread]) for thread in range(1, threads)]
    try:
        for worker in workers:
            worker.start()
        function(0, items // threads)
        for worker in workers:
            worker.join()
    finally:
        stop.set()
        for worker in filter(threading.Thread.is_alive, workers):
            worker.join()
    if errors:
        raise errors[0]
