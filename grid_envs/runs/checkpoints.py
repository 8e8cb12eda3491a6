"""Saving a run as it goes, in such a way that a failure costs as little as it can."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from grid_envs.runs.folder import RunInfo, write_run
from grid_envs.support.console import printable, tell

CHECKPOINT_SECONDS = 240
RETRY_SECONDS = (1, 3, 6)  # The waits between tries of the last checkpoint.


@contextmanager
def warning_on_failure(what: str, *fatal: type[Exception]) -> Iterator[None]:
    """Wrap a write that the run can do without. Only the `fatal` errors pass."""
    try:
        yield
    except fatal:
        raise
    except Exception as error:  # PyTorch reports a full disk as a RuntimeError, for one.
        tell(f"warning: {what}: {printable(str(error) or type(error).__name__)}")


class Checkpoints:
    """Writes the model, by `save`, and then `run.json`, which thus never runs ahead of it.

    A `ValueError` from `save` says that the model is unfit, which trying again can't mend.
    """

    def __init__(
        self, folder: Path, info: RunInfo, save: Callable[[], None], draw: Callable[[], None]
    ) -> None:
        self._folder, self._info, self._save, self._draw = folder, info, save, draw
        self._tried_at = time.monotonic()

    def write_if_due(self) -> None:
        if time.monotonic() - self._tried_at >= CHECKPOINT_SECONDS:
            with warning_on_failure("a checkpoint failed, and training goes on", ValueError):
                self._write()
            self._tried_at = time.monotonic()

    def write_last(self) -> None:
        for seconds in RETRY_SECONDS:
            with warning_on_failure(
                f"saving failed, and will be tried again in {seconds} s", ValueError
            ):
                self._write()
                return
            time.sleep(seconds)
        try:
            self._write()
        except OSError as error:
            raise OSError(
                f"the run could not be saved, so {self._folder} keeps its last checkpoint, "
                f"if it has one: {error}"
            ) from None

    def _write(self) -> None:
        self._save()
        write_run(self._folder, self._info)
        with warning_on_failure("the curve's picture was not saved"):
            self._draw()
