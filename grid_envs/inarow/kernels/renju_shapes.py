"""What a black stone makes along one line, under Renju, for every pattern of that line.

A pattern is the five places to each side of the stone, read as a number in base 3. Its *shape*
is an integer with a byte for each thing made, so adding four lines' shapes adds up each count.
"""

import functools

import numpy as np

from grid_envs.compiled.jit import inline
from grid_envs.inarow.kernels.rules import BLACK, EMPTY, Lines
from grid_envs.support.arrays import Array, Bools, Bytes, Ints

# Where each byte of a shape begins. The last two hold no count, but the place below and above the
# stone where one more would make a straight four, or 0.
FIVES, OVERLINES, FOURS, THREES, LOW_PLACE, HIGH_PLACE = range(0, 48, 8)

_CENTRE, _PLACES = 5, 11  # The stone's own place on its lines, and their length.
_BLOCKED = 2  # The digit for White or the edge, beside EMPTY and BLACK.
_PATTERNS = 3 ** (_PLACES - 1)
_PLACE_VALUES = np.insert(3 ** np.arange(_PLACES - 1, dtype=np.int64), _CENTRE, 0)


@inline
def shape_along(shapes: Ints, board: Bytes, line: Lines) -> int:
    """The shape that a black stone at the line's centre makes along it."""
    pattern = 0
    for place in range(_PLACES):  # Read as unsigned, the wall is above every mark.
        pattern += min(np.uint8(board[line[place]]), np.uint8(_BLOCKED)) * _PLACE_VALUES[place]
    return int(shapes[pattern])


@inline
def field(shape: int, shift: int) -> int:
    """One byte of a shape, such as `FOURS`."""
    return (shape >> shift) & 0xFF


@functools.cache
def shape_table() -> Ints:
    """Every pattern's shape."""
    every = _EveryPattern()
    centre = np.full(_PATTERNS, _CENTRE, np.int64)
    low, high = every.row_end(centre, -1), every.row_end(centre, 1)
    length = high - low - 1
    three_by_low = every.is_empty(low) & every.is_straight_four(every.row_end(low, -1), high)
    three_by_high = every.is_empty(high) & every.is_straight_four(low, every.row_end(high, 1))
    fields: dict[int, Array] = {
        FIVES: length == 5,
        OVERLINES: length > 5,
        # A straight four has two ways to five, but is only one four.
        FOURS: every.ways_to_five(low, high) - every.is_straight_four(low, high),
        THREES: three_by_low | three_by_high,
        LOW_PLACE: np.where(three_by_low, low, 0),
        HIGH_PLACE: np.where(three_by_high, high, 0),
    }
    shapes = np.zeros(_PATTERNS, np.int64)
    for shift, values in fields.items():
        shapes |= values.astype(np.int64) << shift
    return shapes


class _EveryPattern:
    """All the patterns side by side. Arguments and results have an entry for each.

    A row of black stones is given by `low` and `high`, the places just beyond its two ends.
    """

    def __init__(self) -> None:
        self._patterns = np.arange(_PATTERNS, dtype=np.int64)
        sides = self._patterns[:, None] // np.delete(_PLACE_VALUES, _CENTRE) % 3
        digits = np.insert(sides, _CENTRE, BLACK, axis=1)
        self._padded = np.pad(digits, ((0, 0), (_PLACES, _PLACES)), constant_values=_BLOCKED)

    def is_empty(self, places: Ints) -> Bools:
        return self._holds(EMPTY, places)

    def row_end(self, places: Ints, step: int) -> Ints:
        """The first place beyond `places`, going by `step`, that isn't Black's."""
        places = places + step
        while (black := self._holds(BLACK, places)).any():
            places = np.where(black, places + step, places)
        return places

    def ways_to_five(self, low: Ints, high: Ints) -> Ints:
        """At how many of a row's two ends a stone would make it exactly five."""
        at_low = self.is_empty(low) & (high - self.row_end(low, -1) - 1 == 5)
        at_high = self.is_empty(high) & (self.row_end(high, 1) - low - 1 == 5)
        return np.asarray(at_low.astype(np.int64) + at_high)

    def is_straight_four(self, low: Ints, high: Ints) -> Bools:
        return np.asarray((high - low - 1 == 4) & (self.ways_to_five(low, high) == 2))

    def _holds(self, digit: int, places: Ints) -> Bools:
        return np.asarray(self._padded[self._patterns, places + _PLACES] == digit)
