"""Black's forbidden moves in Renju.

What a stone makes along one line depends on the five cells to each side, so a table holds the
answer for every such pattern. Only double threes need more: a three counts only if a stone that
is itself allowed can make it a straight four.
"""

import functools

import numpy as np

from grid_envs.compiled.jit import inline, kernel, vectorised
from grid_envs.compiled.memory import load_word
from grid_envs.inarow.rules import AXES, BLACK, EMPTY, Lines
from grid_envs.support.arrays import Array, Bytes, Ints

# What a black stone would make. A five wins, whatever else it makes, and all after it are fouls.
ALLOWED, FIVE, DOUBLE_THREE, DOUBLE_FOUR, OVERLINE = range(5)
FOUL_NAMES = {DOUBLE_THREE: "a double three", DOUBLE_FOUR: "a double four", OVERLINE: "an overline"}

_CENTRE, _PLACES = 5, 11  # A cell's own place on its lines, and their length.
_BLOCKED = 2  # A pattern's digit for White or the edge, beside EMPTY and BLACK.
_DIGITS = 3 ** np.insert(np.arange(_PLACES - 1), _CENTRE, 0) * (np.arange(_PLACES) != _CENTRE)
_TWOS = np.uint64(0x0202020202020202)

# A shape has a byte for each of these. Adding four lines' shapes adds up each count.
# `_LOW` and `_HIGH` hold the places where a further stone makes a straight four, or 0.
_FIVES, _OVERLINES, _FOURS, _THREES, _LOW, _HIGH = range(0, 48, 8)


@functools.cache
def shape_table() -> Ints:
    """What a black stone in the centre makes, for every pattern of a line read in base 3."""
    codes = np.arange(3 ** (_PLACES - 1))
    digits = np.where(_DIGITS, codes[:, None] // _DIGITS.clip(min=1) % 3, BLACK)
    lines = np.pad(digits, ((0, 0), (_PLACES, _PLACES)), constant_values=_BLOCKED)

    def at(places: Array) -> Array:
        return np.asarray(lines[codes, places + _PLACES])

    def row_end(places: Array, step: int) -> Array:
        """The first place beyond `places` that isn't Black's."""
        places = places + step
        while (going := at(places) == BLACK).any():
            places = places + step * going
        return places

    def ways_to_five(low: Array, high: Array) -> Array:
        """How many of a row's two ends would make it exactly five."""
        at_low = (at(low) == EMPTY) & (high - row_end(low, -1) - 1 == 5)
        return np.asarray(at_low * 1 + ((at(high) == EMPTY) & (row_end(high, 1) - low - 1 == 5)))

    def is_straight_four(low: Array, high: Array) -> Array:
        return np.asarray((high - low - 1 == 4) & (ways_to_five(low, high) == 2))

    low, high = (row_end(np.full(len(codes), _CENTRE), step) for step in (-1, 1))
    by_low = (at(low) == EMPTY) & is_straight_four(row_end(low, -1), high)
    by_high = (at(high) == EMPTY) & is_straight_four(low, row_end(high, 1))
    fields = {
        _FIVES: high - low - 1 == 5,
        _OVERLINES: high - low - 1 > 5,
        _FOURS: ways_to_five(low, high) - is_straight_four(low, high),  # That is only one four.
        _THREES: by_low | by_high,
        _LOW: low * by_low,
        _HIGH: high * by_high,
    }
    return np.asarray(sum(values.astype(np.int64) << shift for shift, values in fields.items()))


@inline
def _shape(shapes: Ints, board: Bytes, line: Lines) -> int:
    code = 0
    for place in range(_PLACES):  # Read as unsigned, the wall is above every mark.
        code += min(np.uint8(board[line[place]]), np.uint8(_BLOCKED)) * _DIGITS[place]
    return int(shapes[code])


@inline
def _field(shape: int, shift: int) -> int:
    return (shape >> shift) & 0xFF


@kernel
def foul(lines: Lines, shapes: Ints, board: Bytes, cell: int) -> int:
    """What a black stone on the empty `cell` would make. The board ends up unchanged."""
    made = 0
    for axis in range(AXES):
        made += _shape(shapes, board, lines[cell, axis])
    if _field(made, _FIVES):
        return FIVE
    if _field(made, _OVERLINES):
        return OVERLINE
    if _field(made, _FOURS) >= 2:
        return DOUBLE_FOUR
    if _field(made, _THREES) < 2:
        return ALLOWED
    board[cell] = BLACK
    threes = 0
    for axis in range(AXES):
        shape = _shape(shapes, board, lines[cell, axis]) if threes < 2 else 0
        for place in (_field(shape, _LOW), _field(shape, _HIGH)):
            if place and foul(lines, shapes, board, np.int64(lines[cell, axis, place])) == ALLOWED:  # type: ignore[arg-type]
                threes += 1
                break
    board[cell] = EMPTY
    return DOUBLE_THREE if threes == 2 else ALLOWED


@inline
def _suspect(threats: Bytes, cell: int) -> bool:
    """Whether Black's open windows through a cell are enough for a foul.

    Two threes take four windows with two stones. Two fours take two windows with three, and an
    overline two with four.
    """
    enough: bool = (threats[2, cell] >= 4) | (threats[3, cell] >= 2) | (threats[4, cell] >= 2)
    return enough


@inline
def forbidden(lines: Lines, shapes: Ints | None, board: Bytes, threats: Bytes, cell: int) -> bool:
    """Whether Black may not play the empty `cell`. `shapes` is None under other rules."""
    if shapes is None:
        return False
    return _suspect(threats, cell) and foul(lines, shapes, board, np.int64(cell)) > FIVE  # type: ignore[arg-type]


@vectorised
def mark_legal(
    lines: Lines, shapes: Ints, board: Bytes, threats: Bytes, seat: int, legal: Bytes
) -> bool:
    """Fill in the mask for `seat`, and say whether it has a move."""
    cells = len(legal)
    if seat != 0:
        for cell in range(cells):
            legal[cell] = board[cell] == EMPTY
    else:
        for cell in range(cells):  # This pass vectorises. It leaves 2 on the few to look into.
            empty = board[cell] == EMPTY
            legal[cell] = np.int8(empty) + np.int8(empty & _suspect(threats, cell))
        for start in range(0, cells, 8):
            if start + 8 > cells or load_word(legal, start // 8) & _TWOS:
                for cell in range(start, min(start + 8, cells)):
                    if legal[cell] == 2:
                        legal[cell] = foul(lines, shapes, board, cell) <= FIVE
    for cell in range(cells):  # noqa: SIM110 (Numba has no generator expressions)
        if legal[cell]:
            return True
    return False
