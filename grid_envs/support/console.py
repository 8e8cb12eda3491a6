"""What commands and training scripts share on the terminal: one-line errors, and progress bars."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    ProgressColumn,
    Task,
    TaskProgressColumn,
    TimeRemainingColumn,
)
from rich.text import Text

from grid_envs.support.refusals import refusal

MISTAKE = 2
INTERRUPTED = 130
_CONTROL_CODE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")  # All but the line break.


def printable(text: str) -> str:
    """Make text from a file or another program safe to print: one line, no control codes."""
    return "".join(c if c.isprintable() else "?" for c in " ".join(text.split()))


def is_terminal(stream: object) -> bool:
    """Whether a standard stream is a terminal. It may be None, or a stand-in that only writes."""
    isatty = getattr(stream, "isatty", None)
    return isatty is not None and bool(isatty())


def show(text: str) -> None:
    """Print to standard output, with `?` for any character that its encoding lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding))


def tell(message: str) -> None:
    """Print to standard error, without control codes. A stream that has gone stops no work."""
    if sys.stderr is not None:
        with suppress(OSError):
            print(_CONTROL_CODE.sub("?", message), file=sys.stderr, flush=True)


@contextmanager
def reporting_mistakes() -> Iterator[None]:
    """Turn a refusal into one line and exit status 2, and Ctrl-C into status 130.

    Refusals are the errors that grid_envs raises about its input, a file that it can't use,
    running out of memory, and a `raise ValueError(...)` in the script itself. Any other error is
    a bug, in the user's code or in ours, and keeps its traceback.
    """
    try:
        yield
    except Exception as error:
        message = refusal(error)
        if message is None:
            raise
        tell(f"error: {printable(message)}")
        raise SystemExit(MISTAKE) from None
    except KeyboardInterrupt:
        raise SystemExit(INTERRUPTED) from None


class _Description(ProgressColumn):
    """A task's description, which may hold a name or path, as plain text."""

    def render(self, task: Task) -> Text:
        return Text(_CONTROL_CODE.sub("?", task.description), no_wrap=True)


def progress_bar(show: bool = True) -> Progress:
    """A bar on standard error that draws only on a terminal and leaves nothing behind."""
    console = Console(stderr=True)
    return Progress(
        BarColumn(24),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        _Description(),
        console=console,
        transient=True,
        refresh_per_second=2,
        disable=not (show and console.is_terminal),
    )
