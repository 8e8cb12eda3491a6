"""Five in a row as a bare list of cells, such as `h8i9j10`, which players and programs paste."""

import re
import warnings

from grid_envs.inarow.options import MAX_SIDE
from grid_envs.records import gomoku
from grid_envs.records.record import Record
from grid_envs.support.checks import brief

_CELL = re.compile(r"(?P<col>[a-z])(?P<row>[0-9]{1,2})(?![0-9])")
_BETWEEN = re.compile(r"""(?:[\s,;"'-]|[0-9]{1,3}[.):])*+""")  # Such as `, ` or ` 2. `.
_USUAL_SIDE, _LARGE_SIDE = 15, 20


def begins(text: str) -> bool:
    """Whether a text begins as a move list does."""
    start = text[:100].lower()
    return _CELL.match(start, _skip(start, 0)) is not None


def loads(text: str, rule: str | None = None) -> Record:
    points = _points(text.lower())
    side = _USUAL_SIDE if max(map(max, points)) < _USUAL_SIDE else _LARGE_SIDE
    record = gomoku.five_in_a_row((side, side), rule or "freestyle", points)
    if side != _USUAL_SIDE:
        warnings.warn(f"the moves don't fit 15x15, so the board is {side}x{side}", stacklevel=1)
    return record


def _points(text: str) -> list[gomoku.Point]:
    points: list[gomoku.Point] = []
    place = _skip(text, 0)
    while place < len(text):
        cell = _CELL.match(text, place)
        if cell is None:
            found = brief(text[place : place + 12].split()[0])
            raise ValueError(f"move {len(points) + 1} is no cell such as h8: {found}")
        if len(points) == MAX_SIDE**2:
            raise ValueError("it has more moves than a game can")
        points.append((int(cell["row"]) - 1, ord(cell["col"]) - ord("a")))
        place = _skip(text, cell.end())
    return points


def _skip(text: str, place: int) -> int:
    between = _BETWEEN.match(text, place)
    return between.end() if between else place
