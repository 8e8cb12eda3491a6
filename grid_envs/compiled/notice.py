"""Telling the user that a wait is the compiler's."""

import math
import multiprocessing
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event

MESSAGE = "grid_envs: compiling, which takes some seconds the first time"
PATIENCE = 1.0  # Seconds of compiling that pass in silence.
_PAUSE = 2.0  # After so many seconds with no compiling, any more is a new wait.


class Notice(event.Listener):  # type: ignore[misc]
    """Says once in each long wait that the compiler is at work. Worker processes say nothing."""

    def __init__(self) -> None:
        self._began = -math.inf
        self._last_seen = -math.inf
        self._is_told = False
        self._show: Callable[[str], None] = _tell

    @contextmanager
    def shown_by(self, show: Callable[[str], None]) -> Iterator[None]:
        """Around code that has taken over the terminal, where a line would spoil the screen."""
        before = self._show
        self._show = show
        try:
            yield
        finally:
            self._show = before

    def forget(self) -> None:
        """The line is no longer in view, so any more compiling is a new wait."""
        self._last_seen = -math.inf

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Around code that may compile."""
        with event.install_listener("numba:run_pass", self):
            yield

    def on_start(self, _: event.Event | None = None) -> None:
        """A step of compiling begins."""
        now = time.monotonic()
        if now - self._last_seen > _PAUSE:
            self._began = now
            self._is_told = False
        self.on_end()

    def on_end(self, _: event.Event | None = None) -> None:
        self._last_seen = time.monotonic()
        if self._last_seen - self._began > PATIENCE and not self._is_told:
            self._is_told = True
            if multiprocessing.parent_process() is None:
                self._show(MESSAGE)


def _tell(message: str) -> None:
    from grid_envs.support.console import tell  # It loads Rich, which is slow.

    tell(message)


NOTICE = Notice()
