"""Saving a run as it goes, in such a way that a failure costs as little as it can."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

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


def insist(write: Callable[[], None], folder: Path) -> None:
    """Write the last checkpoint. A `ValueError` means an unfit model, so it is not tried again."""
    for seconds in RETRY_SECONDS:
        with warning_on_failure(
            f"saving failed, and will be tried again in {seconds} s", ValueError
        ):
            return write()
        time.sleep(seconds)
    try:
        write()
    except OSError as error:
        raise OSError(
            f"the run could not be saved, so {folder} keeps its last checkpoint, "
            f"if it has one: {error}"
        ) from None
