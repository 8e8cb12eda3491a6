"""What a black stone makes along one line, under Renju, for every pattern of that line.

A pattern is the five places to each side of the stone, read as a number in base 3. Its *shape*
is an integer with a byte for each thing made, so adding four lines' shapes adds up each count.
"""

import functools

import numpy as np

from grid_envs.compiled.jit import inline
from grid_envs.inarow.kernels.rules import BLACK, EMPTY, Lines
from grid_envs.support.arrays import Array, Bools, Bytes, Ints

# The bit at which each byte of a shape begins. The first four bytes are counts. The last two hold
# the places below and above the stone where another stone would make a straight four, or 0.
FIVES, OVERLINES, FOURS, THREES, LOW_PLACE, HIGH_PLACE = range(0, 48, 8)

_PLACES = 11  # The length of a line.
_CENTRE = 5  # The stone's own place on its lines.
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
    patterns = _EveryPattern()
    centre = np.full(_PATTERNS, _CENTRE, np.int64)
    low = patterns.row_end(centre, -1)
    high = patterns.row_end(centre, 1)
    length = high - low - 1
    # The row is a three if a stone at one of its ends makes it a straight four.
    beyond_low = patterns.row_end(low, -1)
    beyond_high = patterns.row_end(high, 1)
    three_by_low = patterns.is_empty(low) & patterns.is_straight_four(beyond_low, high)
    three_by_high = patterns.is_empty(high) & patterns.is_straight_four(low, beyond_high)
    fields: dict[int, Array] = {
        FIVES: length == 5,
        OVERLINES: length > 5,
        # A straight four has two ways to five, but is only one four.
        FOURS: patterns.ways_to_five(low, high) - patterns.is_straight_four(low, high),
        THREES: three_by_low | three_by_high,
        LOW_PLACE: np.where(three_by_low, low, 0),
        HIGH_PLACE: np.where(three_by_high, high, 0),
    }
    shapes = np.zeros(_PATTERNS, np.int64)
    for shift, values in fields.items():
        shapes |= values.astype(np.int64) << shift
    return shapes


class _EveryPattern:
    """All the patterns side by side. Every argument and result has an entry for each pattern.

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
        while True:
            is_black = self._holds(BLACK, places)
            if not is_black.any():
                return places
            places = np.where(is_black, places + step, places)

    def ways_to_five(self, low: Ints, high: Ints) -> Ints:
        """At how many of a row's two ends a stone would make it exactly five."""
        at_low = self.is_empty(low) & (high - self.row_end(low, -1) - 1 == 5)
        at_high = self.is_empty(high) & (self.row_end(high, 1) - low - 1 == 5)
        return np.asarray(at_low.astype(np.int64) + at_high)

    def is_straight_four(self, low: Ints, high: Ints) -> Bools:
        return np.asarray((high - low - 1 == 4) & (self.ways_to_five(low, high) == 2))

    def _holds(self, digit: int, places: Ints) -> Bools:
        return np.asarray(self._padded[self._patterns, places + _PLACES] == digit)
