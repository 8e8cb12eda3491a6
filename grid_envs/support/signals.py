"""Handling a signal for a while, in a process whose C code may have handlers of its own.

The `signal` module knows nothing of those, such as `faulthandler`'s, and would not put them back.
"""

import ctypes
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

_SIGACTION_BYTES = 512  # More than any system's `struct sigaction` takes.


def is_default(number: int) -> bool:
    """Whether nothing in this process handles or ignores the signal."""
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)
    return not prototype(("PyOS_getsig", ctypes.pythonapi))(number)


@contextmanager
def handling(numbers: Iterable[int], handler: Callable[[int, object], None]) -> Iterator[None]:
    """Give signals to `handler` within the block. Off the main thread, this does nothing."""
    with ExitStack() as restore:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            if sys.platform != "win32":
                sigaction = ctypes.CDLL(None).sigaction
                saved = ctypes.create_string_buffer(_SIGACTION_BYTES)
                sigaction(number, None, saved)
                restore.callback(sigaction, number, saved, None)
            restore.callback(
                signal.signal, number, signal.signal(number, handler) or signal.SIG_DFL
            )
        yield
