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

# Exit statuses.
MISTAKE = 2
INTERRUPTED = 130

_CONTROL_CODE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")  # All but the line break.
_PACKAGE = f"{Path(errors.__file__).parent}{os.sep}"
_LIBRARIES = ("<frozen ", sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
_REFUSAL_TYPES = (ValueError, TypeError, OSError, MemoryError, errors.MissingExtraError)
_GENERAL_ADVICE = (
    f"{errors.MEMORY_ADVICE}the number of games at once (n_envs), the steps that are kept "
    "(n_steps, buffer_size), or the size of the board, network or search."
)


def printable(text: str) -> str:
    """Make text from a file or another program safe to print: one line, no control codes."""
    line = " ".join(text.split())
    return "".join(character if character.isprintable() else "?" for character in line)


def is_terminal(stream: object) -> bool:
    """Whether a standard stream is a terminal. It may be None, or a stand-in that only writes."""
    isatty = getattr(stream, "isatty", None)
    return isatty is not None and bool(isatty())


def show(text: str) -> None:
    """Print to standard output, with `?` for any character that its encoding lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding))


def tell(message: str) -> None:
    """Print to standard error, without control codes. A closed stream is no error."""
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
        message = _refusal(error)
        if message is None:
            raise
        tell(f"error: {printable(message)}")
        raise SystemExit(MISTAKE) from None
    except KeyboardInterrupt:
        raise SystemExit(INTERRUPTED) from None


def _refusal(error: Exception) -> str | None:
    """The one line that explains an error, or None if the error is a bug.

    A refusal and a bug may both be a plain `ValueError`. A refusal comes from a `raise` statement,
    in this package or in the script itself.
    """
    frames = traceback.extract_tb(error.__traceback__)[1:]  # The first is `reporting_mistakes`.
    files = [frame.filename for frame in frames]
    is_raise_statement = (frames[-1].line or "").startswith("raise ")
    is_raised_by_package = is_raise_statement and files[-1].startswith(_PACKAGE)
    is_raised_by_script = is_raise_statement and len(set(files)) == 1

    if errors.is_out_of_memory(error) and not is_raised_by_package:
        shortage = f" ({error})" if str(error) else ""
        return f"out of memory{shortage}. {errors.memory_advice(error) or _GENERAL_ADVICE}"
    if isinstance(error, OSError) and error.errno is not None:
        return _system_refusal(error, files)
    if isinstance(error, errors.RulesError) and error.__cause__ is not None:
        return None  # A game's own code has failed, and its author needs the traceback.
    if (is_raised_by_package or is_raised_by_script) and isinstance(error, _REFUSAL_TYPES):
        return str(error)
    return None


def _system_refusal(error: OSError, files: list[str]) -> str | None:
    """The line for an error of the operating system, if this package made the call that failed.

    :param files: The file of each frame in the traceback, the innermost last.
    """
    # A library acts for whoever called it. This package may be installed among the libraries.
    callers = [
        file for file in files if file.startswith(_PACKAGE) or not file.startswith(_LIBRARIES)
    ]
    is_our_call = bool(callers) and callers[-1].startswith(_PACKAGE)
    if not is_our_call or error.errno == errno.EPIPE:
        return None
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)


class _Description(ProgressColumn):
    """A task's description, which may hold a name or path, as plain text."""

    def render(self, task: Task) -> Text:
        return Text(_CONTROL_CODE.sub("?", task.description), no_wrap=True)


def progress_bar(show: bool = True) -> Progress:
    """A bar on standard error that shows only on a terminal and leaves nothing behind."""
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
