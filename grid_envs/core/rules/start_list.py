"""The `starts` option: a list of reset options, or a text file with an opening on each line."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from grid_envs.core.rules.game import Game
from grid_envs.core.rules.notation import Notation
from grid_envs.errors import prefixed
from grid_envs.support import checks, files
from grid_envs.support.plain import plain

_MAX_STARTS = 1_000_000


class StartList(tuple[dict[str, object], ...]):
    """Reset options as plain data. An engine checks whether they can be played."""

    labels: list[str]  # The file and line of each start, if they came from a file.

    def naming(self, index: int) -> AbstractContextManager[None]:
        """Begin the message of a refusal with the start that it is about."""
        return prefixed(self.labels[index] if self.labels else f"starts[{index}]")

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle as a plain tuple, which `checked_starts` reads again."""
        return tuple, (tuple(self),)


def checked_starts(given: object, game: Game) -> StartList | None:
    """Check the `starts` option, and read its file if it is a path."""
    if given is None or isinstance(given, StartList):
        return given
    if isinstance(given, str | os.PathLike):
        openings = _read_openings(Path(given).expanduser(), game)
        return _start_list([{"moves": moves} for moves in openings.values()], list(openings))
    if isinstance(given, list | tuple) and all(isinstance(start, Mapping) for start in given):
        return _start_list(given, labels=[])
    raise TypeError(
        "starts must be the path of a file of openings, or a list of reset options such as "
        f"{{'moves': [3, 3]}}, not {checks.brief(given)}"
    )


def _start_list(given: Sequence[Mapping[str, object]], labels: list[str]) -> StartList:
    if not 1 <= len(given) <= _MAX_STARTS:
        raise ValueError(f"starts must hold 1 to {_MAX_STARTS:,} starts, not {len(given):,}")
    starts = StartList(plain(start, _range_as_list) for start in given)
    starts.labels = labels
    return starts


def _range_as_list(value: object) -> object:
    return list(value) if isinstance(value, range) else value


def _read_openings(path: Path, game: Game) -> dict[str, list[int]]:
    """The moves of each line that has any, under a label with the file and the line's number."""
    lines = re.split(r"\r\n?|\n", files.decode(files.read_bytes(path)))
    if len(lines) - lines.count("") > _MAX_STARTS:
        raise ValueError(f"{path} has over {_MAX_STARTS:,} lines, which is too many starts")
    notation = Notation(game)
    openings = {}
    for number, line in enumerate(lines, 1):
        if not line:
            continue
        label = f"{path}, line {number}"
        try:
            moves = notation.read(line)
            if moves:
                openings[label] = notation.with_passes(moves)
        except ValueError as error:
            raise ValueError(f"{label}: {error}") from None
    return openings
