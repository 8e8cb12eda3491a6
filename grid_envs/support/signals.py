"""Handling a signal for a while, in a process whose C code may have handlers of its own.

The `signal` module can't see a C handler, such as `faulthandler`'s, and would not put it back.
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
    get_handler = prototype(("PyOS_getsig", ctypes.pythonapi))
    return get_handler(number) is None  # `SIG_DFL` is the null pointer.


@contextmanager
def handling(numbers: Iterable[int], handler: Callable[[int, object], None]) -> Iterator[None]:
    """Give signals to `handler` within the block. Off the main thread, this does nothing."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    with ExitStack() as restore:
        for number in numbers:
            if sys.platform != "win32":
                sigaction = ctypes.CDLL(None).sigaction
                c_handler = ctypes.create_string_buffer(_SIGACTION_BYTES)
                sigaction(number, None, c_handler)
                restore.callback(sigaction, number, c_handler, None)
            python_handler = signal.signal(number, handler) or signal.SIG_DFL
            restore.callback(signal.signal, number, python_handler)
        yield
