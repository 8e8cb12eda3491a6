"""Requests to stop, held back until the training can be saved."""

import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Self

# What a closed terminal sends, and the warnings that schedulers give before they kill a job.
_OTHER_SIGNALS = ("SIGHUP", "SIGUSR1", "SIGUSR2", "SIGXCPU")
# Launchers pass on a Ctrl-C that the terminal has already sent, so one key press may come twice.
ECHO_SECONDS = 1.0


class StopRequests:
    """Notes signals in place of acting on them. Only a second press of Ctrl-C acts at once.

    :param in_use: Says whether anyone still looks at `received`. If not, the signal does what it
        did before.
    """

    def __init__(self, in_use: Callable[[], bool] | None) -> None:
        self.received = False
        self._in_use = in_use
        self._first_ctrl_c: float | None = None
        self._restore = ExitStack()

    def __enter__(self) -> Self:
        others = [getattr(signal, name) for name in _OTHER_SIGNALS if hasattr(signal, name)]
        # A signal that `nohup` ignores, or that a job library handles, is left to them.
        deadly = [number for number in others if signal.getsignal(number) == signal.SIG_DFL]
        for number in (signal.SIGINT, signal.SIGTERM, *deadly):
            with suppress(ValueError):  # Only the main thread may handle signals.
                self._restore.callback(signal.signal, number, signal.signal(number, self._note))
        return self

    def __exit__(self, *_: object) -> None:
        self._restore.close()

    def _note(self, number: int, _: object) -> None:
        if self._in_use is not None and not self._in_use():
            self._restore.close()
            signal.raise_signal(number)
            return
        self.received = True
        if number == signal.SIGINT:
            if self._first_ctrl_c is None:
                self._first_ctrl_c = time.monotonic()
            elif time.monotonic() - self._first_ctrl_c >= ECHO_SECONDS:
                self.received = False  # Nothing is to be saved.
                raise KeyboardInterrupt
