"""Black's forbidden moves in Renju.

The table of `renju_shapes` says what a stone makes along each line. Only double threes need more:
a three counts only if a stone that is itself allowed can make it a straight four.
"""

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel, vectorised
from grid_envs.compiled.memory import load_word
from grid_envs.inarow.renju_shapes import (
    FIVES,
    FOURS,
    HIGH_PLACE,
    LOW_PLACE,
    OVERLINES,
    THREES,
    field,
    shape_along,
    shape_table,
)
from grid_envs.inarow.rules import AXES, BLACK, EMPTY, Lines
from grid_envs.support.arrays import Bytes, Ints

__all__ = ["FOUL_NAMES", "forbidden", "foul", "is_foul", "mark_legal", "shape_table"]

# What a black stone would make. A five wins, whatever else it makes, and all after it are fouls.
ALLOWED, FIVE, DOUBLE_THREE, DOUBLE_FOUR, OVERLINE = range(5)
FOUL_NAMES = {DOUBLE_THREE: "a double three", DOUBLE_FOUR: "a double four", OVERLINE: "an overline"}

_BLACK_SEAT = BLACK - 1
_TWO_STONES, _THREE_STONES, _FOUR_STONES = 2, 3, 4  # Black's planes of the threat counts.
_IN_DOUBT = 2  # While a mask is being filled in: beside 0 and 1, a cell that may be forbidden.
_ANY_IN_DOUBT = np.uint64(_IN_DOUBT * 0x0101010101010101)  # The same for eight cells at once.


@kernel
def foul(lines: Lines, shapes: Ints, board: Bytes, cell: int) -> int:
    """What a black stone on the empty `cell` would make. The board ends up unchanged."""
    made = 0
    for axis in range(AXES):
        made += shape_along(shapes, board, lines[cell, axis])
    if field(made, FIVES):
        return FIVE
    if field(made, OVERLINES):
        return OVERLINE
    if field(made, FOURS) >= 2:
        return DOUBLE_FOUR
    if field(made, THREES) < 2:
        return ALLOWED

    board[cell] = BLACK
    real_threes = 0
    for axis in range(AXES):
        line = lines[cell, axis]
        shape = shape_along(shapes, board, line)
        for place in (field(shape, LOW_PLACE), field(shape, HIGH_PLACE)):
            if place and foul(lines, shapes, board, int64(line[place])) == ALLOWED:
                real_threes += 1
                break
        if real_threes == 2:
            break
    board[cell] = EMPTY
    return DOUBLE_THREE if real_threes == 2 else ALLOWED


@inline
def is_foul(lines: Lines, shapes: Ints, board: Bytes, cell: int) -> bool:
    """Whether Black may not play the empty `cell`."""
    return foul(lines, shapes, board, cell) > FIVE


@inline
def forbidden(lines: Lines, shapes: Ints | None, board: Bytes, threats: Bytes, cell: int) -> bool:
    """`is_foul`, made quicker by the threat counts. `shapes` is None under other rules."""
    if shapes is None:
        return False
    return _may_be_foul(threats, cell) and is_foul(lines, shapes, board, cell)


@inline
def _may_be_foul(threats: Bytes, cell: int) -> bool:
    """Whether Black's open windows through a cell are enough for a foul."""
    two_threes: bool = threats[_TWO_STONES, cell] >= 4
    two_fours: bool = threats[_THREE_STONES, cell] >= 2
    overline: bool = threats[_FOUR_STONES, cell] >= 2
    return two_threes | two_fours | overline


@vectorised
def mark_legal(
    lines: Lines, shapes: Ints, board: Bytes, threats: Bytes, seat: int, legal: Bytes
) -> bool:
    """Fill in the mask for `seat`, and say whether it has a move."""
    if seat == _BLACK_SEAT:
        _mark_for_black(lines, shapes, board, threats, legal)
    else:
        for cell in range(len(legal)):
            legal[cell] = board[cell] == EMPTY
    for cell in range(len(legal)):  # noqa: SIM110 (Numba has no generator expressions)
        if legal[cell]:
            return True
    return False


@inline
def _mark_for_black(lines: Lines, shapes: Ints, board: Bytes, threats: Bytes, legal: Bytes) -> None:
    """A first pass, which vectorises, leaves a few cells in doubt. The second settles those."""
    cells = len(legal)
    for cell in range(cells):
        free = np.int8(_IN_DOUBT) if _may_be_foul(threats, cell) else np.int8(1)
        legal[cell] = free if board[cell] == EMPTY else np.int8(0)
    for start in range(0, cells, 8):
        whole_word = start + 8 <= cells
        if whole_word and not load_word(legal, start // 8) & _ANY_IN_DOUBT:
            continue
        for cell in range(start, min(start + 8, cells)):
            if legal[cell] == _IN_DOUBT:
                legal[cell] = not is_foul(lines, shapes, board, cell)
