"""The notice that tells the user when a long wait is due to compiling."""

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
    """Shows the message once in each long wait for the compiler, but never in a worker process."""

    def __init__(self) -> None:
        self._began = -math.inf
        self._last_seen = -math.inf
        self._is_shown = False
        self._show: Callable[[str], None] = _print_notice

    @contextmanager
    def shown_by(self, show: Callable[[str], None]) -> Iterator[None]:
        """Show the message through `show`, where a printed line would spoil a full screen."""
        before = self._show
        self._show = show
        try:
            yield
        finally:
            self._show = before

    def forget(self) -> None:
        """Note that the message is no longer in view, so that more compiling shows it again."""
        self._last_seen = -math.inf

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Time the compiler's passes within the block."""
        with event.install_listener("numba:run_pass", self):
            yield

    def on_start(self, _: event.Event | None = None) -> None:
        """A step of compiling begins."""
        now = time.monotonic()
        if now - self._last_seen > _PAUSE:
            self._began = now
            self._is_shown = False
        self.on_end()

    def on_end(self, _: event.Event | None = None) -> None:
        """A step of compiling ends."""
        self._last_seen = time.monotonic()
        if self._last_seen - self._began > PATIENCE and not self._is_shown:
            self._is_shown = True
            if multiprocessing.parent_process() is None:
                self._show(MESSAGE)


def _print_notice(message: str) -> None:
    from grid_envs.support.console import tell  # It loads Rich, which is slow.

    tell(message)


NOTICE = Notice()
