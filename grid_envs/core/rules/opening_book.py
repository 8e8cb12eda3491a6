"""The `starts` option: a list of reset options, or a text file with an opening on each line."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from grid_envs.core.rules.game import Game
from grid_envs.core.rules.notation import Notation
from grid_envs.support import checks, files
from grid_envs.support.plain import plain

_MOST_STARTS = 1_000_000


class StartList(tuple[dict[str, Any], ...]):
    """Reset options in plain form. Whether they can be played is for an engine to find."""

    labels: list[str]  # Where each came from, if that was a file.

    @contextmanager
    def naming(self, number: int) -> Iterator[None]:
        """Say which start a refusal is about."""
        try:
            yield
        except (TypeError, ValueError) as error:
            error.args = (
                f"{self.labels[number] if self.labels else f'starts[{number}]'}: {error}",
            )
            raise

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


def checked_starts(given: object, game: Game) -> StartList | None:
    if given is None or isinstance(given, StartList):
        return given
    labels: list[str] = []
    if isinstance(given, str | os.PathLike):
        openings = dict(_read_openings(Path(given).expanduser(), game))
        labels, given = list(openings), [{"moves": moves} for moves in openings.values()]
    if not (isinstance(given, list | tuple) and all(isinstance(each, Mapping) for each in given)):
        raise TypeError(
            "starts must be the path of a file of openings, or a list of reset options such as "
            f"{{'moves': [3, 3]}}, not {checks.brief(given)}"
        )
    if not 1 <= len(given) <= _MOST_STARTS:
        raise ValueError(f"starts must hold 1 to {_MOST_STARTS:,} starts, not {len(given):,}")
    starts = StartList(plain(each, _listed) for each in given)
    starts.labels = labels
    return starts


def _listed(value: object) -> object:
    return list(value) if isinstance(value, range) else value


def _read_openings(path: Path, game: Game) -> Iterator[tuple[str, list[int]]]:
    """The place and the moves of each line that has any."""
    lines = re.split(r"\r\n?|\n", files.decode(files.read_bytes(path)))
    if sum(map(bool, lines)) > _MOST_STARTS:
        raise ValueError(f"{path} has over {_MOST_STARTS:,} lines, which is too many starts")
    notation = Notation(game)
    for number, line in enumerate(lines, 1):
        try:
            if line and (moves := notation.read(line)):
                yield f"{path}, line {number}", notation.with_passes(moves)
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
