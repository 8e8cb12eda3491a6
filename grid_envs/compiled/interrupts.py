"""Ctrl-C while a kernel compiles or runs. Python handles signals only in its own code."""

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from numba import types
from numba.core import cgutils, event

from grid_envs.compiled.intrinsics import Builder, Context, Definition, Signature, Value, intrinsic
from grid_envs.support.signals import handling

_stop: ContextVar[threading.Event | None] = ContextVar("stop", default=None)


@contextmanager
def stopped_by(stop: threading.Event) -> Iterator[None]:
    """Make `allow_interrupt` raise once `stop` is set, on a thread that signals never reach."""
    token = _stop.set(stop)
    try:
        yield
    finally:
        _stop.reset(token)


def _visit_python() -> None:
    """Python runs the handlers of pending signals whenever it enters a function like this one."""
    stop = _stop.get()
    if stop is not None and stop.is_set():
        raise CancelledError


def _allow_interrupt(typing_context: Context) -> Definition:
    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        function = python.unserialize(python.serialize_object(_visit_python))
        result = python.call_function_objargs(function, ())
        python.decref(function)
        python.decref(result)
        python.gil_release(gil)
        with builder.if_then(cgutils.is_null(builder, result), likely=False):
            context.call_conv.return_exc(builder)
        return context.get_dummy_value()

    return types.none(), generate


allow_interrupt: Callable[[], None] = intrinsic(_allow_interrupt)
"""In a kernel, let Python handle signals. What a handler raises leaves through every kernel.

It takes the GIL for about a microsecond, so call it once in every 1 to 100 ms of work.
"""


@contextmanager
def signals_between_passes() -> Iterator[None]:
    """Hold Ctrl-C and SIGTERM back until the compiler is between two passes.

    Anywhere else, what their handlers raise may be lost in a destructor or a callback from LLVM,
    or leave Numba half set up.
    """
    held = _HeldSignals()
    with event.install_listener("numba:run_pass", held):
        held.hold()
        try:
            yield
        finally:
            held.release()


class _HeldSignals(event.Listener):  # type: ignore[misc]
    """Collects signals during a compiler pass, and raises them again when the next pass starts."""

    def __init__(self) -> None:
        self._holding = ExitStack()
        self._arrived: list[int] = []

    def hold(self) -> None:
        signals = (signal.SIGINT, signal.SIGTERM)
        handled = [number for number in signals if callable(signal.getsignal(number))]
        self._holding.enter_context(
            handling(handled, lambda number, _: self._arrived.append(number))
        )

    def release(self) -> None:
        self._holding.close()
        while self._arrived:
            signal.raise_signal(self._arrived.pop(0))

    def on_start(self, _: event.Event) -> None:
        if self._arrived:
            self.release()
            self.hold()

    def on_end(self, _: event.Event) -> None:
        pass
