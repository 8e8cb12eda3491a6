"""What commands and training scripts share on the terminal: one-line errors, and progress bars."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from grid_envs.errors import MissingExtraError

MISTAKE = 2
INTERRUPTED = 130


def printable(text: str) -> str:
    """Make text from a file or another program safe to print: one line, no control codes."""
    return "".join(c if c.isprintable() else "?" for c in " ".join(text.split()))


@contextmanager
def reporting_mistakes() -> Iterator[None]:
    """Turn a user's mistake into one line and exit status 2, and Ctrl-C into status 130."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (ValueError, TypeError, OSError, MissingExtraError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename and error.strerror:
            message = f"{error.filename}: {error.strerror}"
        print(f"error: {printable(message)}", file=sys.stderr)
        raise SystemExit(MISTAKE) from None
    except KeyboardInterrupt:
        raise SystemExit(INTERRUPTED) from None


def progress_bar(show: bool = True) -> Progress:
    """A bar on standard error that draws only on a terminal and leaves nothing behind."""
    console = Console(stderr=True)
    columns = (BarColumn(24), TaskProgressColumn(), TimeRemainingColumn())
    return Progress(
        *columns,
        TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        refresh_per_second=2,
        disable=not (show and console.is_terminal),
    )
