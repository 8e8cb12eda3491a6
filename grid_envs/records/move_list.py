"""Five in a row as a bare list of cells, such as `h8i9j10`, which players and programs paste."""

import re
import unicodedata
import warnings

from grid_envs.inarow.rules import MAX_SIDE
from grid_envs.records import gomoku
from grid_envs.records.record import Record
from grid_envs.support.checks import brief

_CELL = r"(?P<col>[a-z])(?P<row>[0-9]{1,2})(?![0-9])"
_BETWEEN = r"""(?:[\s,;"'“”‘’()\[\]–—-]|[0-9]{1,3}[.):])*+"""  # noqa: RUF001 (such as ` 2. `)
_FIRST_CELL = re.compile(_BETWEEN + _CELL)
_PART = re.compile(rf"{_BETWEEN}(?:{_CELL}|(?P<other>\S{{1,12}})|\Z)")
_USUAL_SIDE, _LARGE_SIDE = 15, 20


def begins(text: str) -> bool:
    """Whether a text begins as a move list does."""
    return _FIRST_CELL.match(_plain(text[:100])) is not None


def loads(text: str, rule: str | None = None) -> Record:
    points: list[gomoku.Point] = []
    for part in _PART.finditer(_plain(text)):
        if part["other"]:
            raise ValueError(
                f"move {len(points) + 1} is no cell such as h8: {brief(part['other'])}"
            )
        if len(points) > MAX_SIDE**2:
            raise ValueError("it has more moves than a game can")
        if part["col"]:
            points.append((int(part["row"]) - 1, ord(part["col"]) - ord("a")))
    side = _USUAL_SIDE if max(map(max, points)) < _USUAL_SIDE else _LARGE_SIDE
    record = gomoku.five_in_a_row((side, side), rule, points)
    if side != _USUAL_SIDE:
        warnings.warn(f"the moves don't fit 15x15, so the board is {side}x{side}", stacklevel=1)
    return record


def _plain(text: str) -> str:
    """In lower case, with ordinary characters for the wide ones of East Asian keyboards."""
    return unicodedata.normalize("NFKC", text).lower()
