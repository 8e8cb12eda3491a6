"""The package's named errors, and the advice that it adds to libraries' errors."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

MEMORY_ADVICE = "To need less memory, lower "
# PyTorch has no error class for the CPU's memory, so only the message can tell.
_TORCH_MESSAGES = ("can't allocate memory", "not enough memory", "out of memory", "bad_alloc")


class IllegalMoveError(ValueError):
    """A move that the rules don't allow in this position. The game is unchanged."""


class OpponentError(IllegalMoveError):
    """An opponent or agent did not answer with a legal move. The game is unchanged."""


class EngineError(OpponentError):
    """An outside Gomocup brain hung, died or played illegally. Its process has been ended."""


class RulesError(ValueError):
    """A `Game`'s own rules are at fault. The message names the method."""


class MissingExtraError(ImportError):
    """A feature needs optional dependencies that are not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional dependency, so that a failure says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed: it comes with the '{extra}' extra. "
            f'Run: pip install "grid-envs[{extra}]"'
        ) from error


def is_out_of_memory(error: BaseException) -> bool:
    """Whether the error means that Python, NumPy, Numba, PyTorch or the system lacks memory."""
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    if isinstance(error, RuntimeError):
        return any(message in str(error) for message in _TORCH_MESSAGES)
    return isinstance(error, MemoryError)


@contextmanager
def needs_memory(settings: str) -> Iterator[None]:
    """Wrap large allocations, so that a failure names the `settings` to lower, in a note.

    Of nested blocks, only the innermost adds a note, since its settings are the most specific.
    """
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error) and memory_advice(error) is None:
            error.add_note(f"{MEMORY_ADVICE}{settings}.")
        raise


def memory_advice(error: BaseException) -> str | None:
    """Return the note that `needs_memory` added to an error, if any."""
    notes: list[str] = getattr(error, "__notes__", [])
    return next((note for note in notes if note.startswith(MEMORY_ADVICE)), None)


@contextmanager
def prefixed(label: str) -> Iterator[None]:
    """Begin the message of a `TypeError` or `ValueError` from the block with `label`."""
    try:
        yield
    except (TypeError, ValueError) as error:
        error.args = (f"{label}: {error}",)
        raise
