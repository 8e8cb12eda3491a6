"""Black's forbidden moves in Renju."""

import numpy as np

from grid_envs.core.arrays import Bytes
from grid_envs.core.jit import inline, kernel
from grid_envs.inarow.rules import AXES, BLACK, EMPTY, Lines

ALLOWED, FIVE, DOUBLE_THREE, DOUBLE_FOUR, OVERLINE = range(
    5
)  # A five wins, whatever else it makes.
FOUL_NAMES = {DOUBLE_THREE: "a double three", DOUBLE_FOUR: "a double four", OVERLINE: "an overline"}

_FIVE = 5
_CENTRE = _FIVE  # A cell's own place on its lines.


@inline
def _row_end(board: Bytes, line: Lines, start: int, step: int) -> int:
    """The first place past `start` that isn't Black's, or one past the end of the line."""
    place = start + step
    while 0 <= place <= 2 * _CENTRE and board[line[np.uint64(place)]] == BLACK:
        place += step
    return place


@inline
def _filled(board: Bytes, line: Lines, gap: int, step: int) -> int:
    """Where a row that stops at `gap` would stop with a stone there; -9 if it can't be filled."""
    if gap < 0 or gap > 2 * _CENTRE or board[line[gap]] != EMPTY:
        return -9
    return _row_end(board, line, gap, step)


@inline
def _fives(board: Bytes, line: Lines, low: int, high: int) -> int:
    """How many of the two ends of the row between `low` and `high` make exactly five."""
    return int(high - _filled(board, line, low, -1) - 1 == _FIVE) + int(
        _filled(board, line, high, 1) - low - 1 == _FIVE
    )


@kernel
def foul(lines: Lines, board: Bytes, cell: int) -> int:
    """What a black stone on the empty `cell` would make. The board ends up unchanged."""
    busy = count = 0  # The axes with two or more black stones in reach: a bit each, and how many.
    for axis in range(AXES):
        stones = 0
        for place in range(1, 2 * _CENTRE):
            stones += board[lines[cell, axis, place]] == BLACK
        busy |= (stones >= 2) << axis
        count += (stones >= 2) + (stones >= 4)  # One crowded axis can foul by itself.
    if count < 2:
        return ALLOWED
    fours, overline = 0, False
    for axis in range(AXES):
        if (busy >> axis) & 1:
            line = lines[cell, axis]
            low, high = _row_end(board, line, _CENTRE, -1), _row_end(board, line, _CENTRE, 1)
            length, fives = high - low - 1, _fives(board, line, low, high)
            if length == _FIVE:
                return FIVE
            overline |= length > _FIVE
            fours += min(fives, 1) if length == 4 else fives  # A straight four is one four.
    if overline or fours >= 2:
        return OVERLINE if overline else DOUBLE_FOUR
    board[cell] = BLACK
    threes = 0
    for axis in range(AXES):
        # Stop once the answer is certain: a first three on the last busy axis can't matter.
        if threes == 2 or not (busy >> axis) & 1 or (threes == 0 and busy >> axis == 1):
            continue
        line = lines[cell, axis]
        low, high = _row_end(board, line, _CENTRE, -1), _row_end(board, line, _CENTRE, 1)
        for side in range(2):
            gap = np.int64(line[high if side else low])
            start = low if side else _filled(board, line, low, -1)
            stop = _filled(board, line, high, 1) if side else high
            if (
                stop - start - 1 == 4
                and _fives(board, line, start, stop) == 2
                and foul(lines, board, gap) == ALLOWED  # type: ignore[arg-type]
            ):
                threes += 1
                break
    board[cell] = EMPTY
    return DOUBLE_THREE if threes == 2 else ALLOWED


@inline
def forbidden(lines: Lines, board: Bytes, threats: Bytes, cell: int) -> bool:
    """`foul`, after a quick test of Black's open windows through the empty `cell`.

    Two fours or an overline need two windows with three or more stones. Two threes need four
    windows with two or more.
    """
    strong = threats[3, cell] + threats[4, cell]
    if strong < 2 and strong + threats[2, cell] < 4:
        return False
    return foul(lines, board, np.int64(cell)) > FIVE  # type: ignore[arg-type]
