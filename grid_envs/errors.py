"""The package's named errors."""

from collections.abc import Iterator
from contextlib import contextmanager


class IllegalMoveError(ValueError):
    """A move that the rules don't allow in this position. The game is as it was."""


class OpponentError(IllegalMoveError):
    """An opponent or agent did not answer with a legal move. The game is as it was."""


class EngineError(OpponentError):
    """An outside engine hung, died or played illegally. Its process has been ended."""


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
