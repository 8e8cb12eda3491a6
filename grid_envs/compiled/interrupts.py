"""Ctrl-C while a kernel runs. Python handles a signal only when it next runs its own code."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar

from numba import types
from numba.core import cgutils

from grid_envs.compiled.intrinsics import Builder, Context, Definition, Signature, Value, intrinsic

_stop: ContextVar[threading.Event | None] = ContextVar("stop", default=None)


@contextmanager
def stopped_by(event: threading.Event) -> Iterator[None]:
    """Make `allow_interrupt` raise on this thread once `event` is set. Signals never reach it."""
    token = _stop.set(event)
    try:
        yield
    finally:
        _stop.reset(token)


def _visit_python() -> None:
    """Merely being called runs the handlers of any signals that have arrived."""
    event = _stop.get()
    if event is not None and event.is_set():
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
