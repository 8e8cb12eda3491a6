"""The package's named errors, and the advice that it adds to other people's."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

MEMORY_ADVICE = "To need less memory, lower "
# PyTorch has no error class for the CPU's memory, so its words are all that there is to go by.
_TORCH_WORDS = ("can't allocate memory", "not enough memory", "out of memory", "bad_alloc")


class IllegalMoveError(ValueError):
    """A move that the rules don't allow in this position. The game is as it was."""


class OpponentError(IllegalMoveError):
    """An opponent or agent did not answer with a legal move. The game is as it was."""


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
            f'In your grid_envs checkout, run: pip install ".[{extra}]"'
        ) from error


def is_out_of_memory(error: BaseException) -> bool:
    """Whether this is how Python, NumPy, Numba, PyTorch or the system refuses an allocation."""
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    if isinstance(error, RuntimeError):
        return any(words in str(error) for words in _TORCH_WORDS)
    return isinstance(error, MemoryError)


@contextmanager
def needs_memory(settings: str) -> Iterator[None]:
    """Wrap large allocations, so that a failure names the `settings` to lower, in a note.

    The innermost of nested uses knows best, so it alone speaks.
    """
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error) and memory_advice(error) is None:
            error.add_note(f"{MEMORY_ADVICE}{settings}.")
        raise


def memory_advice(error: BaseException) -> str | None:
    """The note that `needs_memory` added to an error."""
    notes: list[str] = getattr(error, "__notes__", [])
    return next((note for note in notes if note.startswith(MEMORY_ADVICE)), None)
