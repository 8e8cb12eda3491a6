"""What commands and training scripts share on the terminal: one-line errors, and progress bars."""

import errno
import importlib
import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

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

from grid_envs import errors

MISTAKE = 2
INTERRUPTED = 130
_CONTROL_CODE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")  # All but the line break.
_PACKAGE = f"{Path(errors.__file__).parent}{os.sep}"
_LIBRARIES = ("<frozen ", sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
_GENERAL_ADVICE = (
    f"{errors.MEMORY_ADVICE}the number of games at once (n_envs), the steps that are kept "
    "(n_steps, buffer_size), or the size of the board, network or search."
)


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


def import_games(modules: Iterable[str]) -> None:
    """Import what `--import` names: modules of the current folder or installed ones, or files."""
    for path in map(Path, modules):
        sys.path.append(str(path.parent.resolve()))
        try:
            importlib.import_module(path.name.removesuffix(".py"))
        except ModuleNotFoundError as error:
            raise ValueError(f"--import {path}: {error}") from None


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
        if (message := _refusal(error)) is None:
            raise
        tell(f"error: {printable(message)}")
        raise SystemExit(MISTAKE) from None
    except KeyboardInterrupt:
        raise SystemExit(INTERRUPTED) from None


def _refusal(error: Exception) -> str | None:
    """The line that says all there is to say about an error, or None if it is a bug.

    Both may be a plain `ValueError`. They differ in whose code raised them, and whether on purpose.
    """
    frames = traceback.extract_tb(error.__traceback__)[1:]  # The first is `reporting_mistakes`.
    files = [frame.filename for frame in frames]
    is_ours, by_the_script = files[-1].startswith(_PACKAGE), len(set(files)) == 1
    on_purpose = (is_ours or by_the_script) and (frames[-1].line or "").startswith("raise ")
    if errors.is_out_of_memory(error) and not (is_ours and on_purpose):
        shortage = f" ({error})" if str(error) else ""
        return f"out of memory{shortage}. {errors.memory_advice(error) or _GENERAL_ADVICE}"
    if isinstance(error, OSError) and error.errno is not None:  # The system's, on whose behalf?
        callers = [
            file for file in files if file.startswith(_PACKAGE) or not file.startswith(_LIBRARIES)
        ]
        told = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return (
            told
            if error.errno != errno.EPIPE and (callers or files)[-1].startswith(_PACKAGE)
            else None
        )
    blames_the_rules = isinstance(error, errors.RulesError) and error.__cause__ is not None
    kinds = ValueError | TypeError | OSError | MemoryError | errors.MissingExtraError
    return str(error) if on_purpose and isinstance(error, kinds) and not blames_the_rules else None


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
