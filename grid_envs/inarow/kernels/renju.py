"""Black's forbidden moves in Renju.

The table of `renju_shapes` says what a stone makes along each line. Only double threes need more:
a three counts only if a stone that is itself allowed can make it a straight four.
"""

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel, span
from grid_envs.compiled.memory import load_word, stack_array
from grid_envs.inarow.kernels.renju_shapes import (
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
from grid_envs.inarow.kernels.rules import AXES, BLACK, EMPTY, MAX_CELLS, Lines
from grid_envs.support.arrays import Bools, Bytes, Ints

__all__ = ["FOUL_NAMES", "forbidden", "foul", "is_foul", "shape_table", "strike_fouls"]

# What a black stone would make. A five wins, whatever else the stone makes. The values above
# `FIVE` are the fouls.
ALLOWED, FIVE, DOUBLE_THREE, DOUBLE_FOUR, OVERLINE = range(5)
FOUL_NAMES = {DOUBLE_THREE: "a double three", DOUBLE_FOUR: "a double four", OVERLINE: "an overline"}

# The planes of the threat counts for Black's windows with two, three and four stones.
_TWO_STONES = 2
_THREE_STONES = 3
_FOUR_STONES = 4
_WORD_BYTES = 8
_PADDED_CELLS = MAX_CELLS + _WORD_BYTES  # Room to read a byte for each cell in whole words.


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

    # Count the threes that an allowed stone can make into a straight four.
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
    """A quick test that most cells fail: whether Black has enough open windows there for a foul."""
    two_threes: bool = threats[_TWO_STONES, cell] >= 4
    two_fours: bool = threats[_THREE_STONES, cell] >= 2
    overline: bool = threats[_FOUR_STONES, cell] >= 2
    return two_threes | two_fours | overline


@kernel
def strike_fouls(
    lines: Lines, shapes: Ints | None, board: Bytes, threats: Bytes, legal: Bools
) -> None:
    """Take the forbidden cells out of Black's mask. `shapes` is None under other rules."""
    if shapes is None:
        return
    in_doubt = stack_array(_PADDED_CELLS, np.bool_)
    for cell in span(0, len(legal)):  # This pass vectorises, and leaves few cells.
        in_doubt[cell] = legal[cell] & _may_be_foul(threats, cell)
    for start in range(0, len(legal), _WORD_BYTES):
        if load_word(in_doubt, start // _WORD_BYTES):  # This tests eight cells at once.
            for cell in range(start, min(start + _WORD_BYTES, len(legal))):
                if in_doubt[cell]:
                    legal[cell] = not is_foul(lines, shapes, board, cell)
