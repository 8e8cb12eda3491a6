"""Requests to stop, held back until the training can be saved."""

import signal
import time
from contextlib import AbstractContextManager

from grid_envs.support import signals

# A closed terminal and Ctrl-Break send these, as do schedulers before they kill a job.
_OTHER_SIGNALS = ("SIGHUP", "SIGUSR1", "SIGUSR2", "SIGXCPU", "SIGBREAK")
# Launchers pass on a Ctrl-C that the terminal has already sent, so one key press may come twice.
ECHO_SECONDS = 1.0


class StopRequests:
    """Notes signals in place of acting on them. Only a second press of Ctrl-C acts at once.

    :ivar received: Whether any signal has asked for a stop.
    :ivar is_abandoned: Whether Ctrl-C was pressed again, so that nothing is to be saved.
    """

    def __init__(self) -> None:
        self.received = False
        self.is_abandoned = False
        self._first_ctrl_c: float | None = None

    def listening(self) -> AbstractContextManager[None]:
        """Return a context within which the signals are noted."""
        others = [getattr(signal, name) for name in _OTHER_SIGNALS if hasattr(signal, name)]
        # A signal that `nohup` ignores, or that a job library handles, keeps its handler.
        fatal = filter(signals.is_default, others)
        return signals.handling([signal.SIGINT, signal.SIGTERM, *fatal], self._note)

    def _note(self, number: int, _: object) -> None:
        self.received = True
        if number == signal.SIGINT:
            if self._first_ctrl_c is None:
                self._first_ctrl_c = time.monotonic()
            elif time.monotonic() - self._first_ctrl_c >= ECHO_SECONDS:
                self.is_abandoned = True
                raise KeyboardInterrupt
