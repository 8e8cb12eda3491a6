"""The `starts` option: a list of reset options, or a text file with an opening on each line."""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from grid_envs.core.game import Game
from grid_envs.support import checks, files
from grid_envs.support.plain import plain

_MOST_STARTS = 1_000_000
_COMMENT = re.compile(r"(^|\s)//.*|#.*")
_BETWEEN = re.compile(r"""(?:[\s,;"'“”‘’()\[\]]|(?<!\w)\d{1,3}[.):](?!\d))*""")  # noqa: RUF001
_LONGEST_NAME = 40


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
    """Each line's place and moves. A `#` begins a comment."""
    text = unicodedata.normalize("NFKC", files.decode(files.read_bytes(path)))
    names = {game.action_name(action).lower(): action for action in range(game.action_count())}
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        try:
            if moves := _moves(_COMMENT.sub("", line), game, names):
                yield f"{path}, line {number}", moves
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}") from None


def _moves(line: str, game: Game, names: Mapping[str, int]) -> list[int]:
    """Read moves by their names, taking the longest that fits.

    They may be run together, as in `h8i9`, unless numbers would run into each other.
    """
    moves: list[int] = []
    joins = not any(name.isdecimal() and len(name) > 1 for name in names)
    rest = _BETWEEN.sub("", line, count=1)
    while rest:
        for length in range(min(len(rest), _LONGEST_NAME), 0, -1):
            name, after = rest[:length], rest[length:]
            splits_a_number = name[-1].isdecimal() and after[:1].isdecimal()
            if name.lower() in names and not (splits_a_number and not (joins and name.isdecimal())):
                break
        else:
            first, *_, last = [*map(game.action_name, range(game.action_count()))] * 2
            raise ValueError(
                f"move {len(moves) + 1} is {checks.brief(re.split('[ ,;]', rest)[0])}, and the "
                f"moves of this game go from {first} to {last}"
            )
        moves.append(game.parse_action(name))
        rest = _BETWEEN.sub("", after, count=1)
    return moves
