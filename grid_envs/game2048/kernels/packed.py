"""The fast path for 4×4 boards: two 64-bit words a board, and one table look-up a row.

A word holds two rows, a byte to a cell with the first cell lowest. `upper` is rows 0 and 1, and
`lower` rows 2 and 3. Arithmetic on a word works on its eight cells at once.

The table is built by the general rule. It covers blockers and every tile that the board can
hold, so this path never has to hand over.
"""

import functools

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel
from grid_envs.compiled.memory import load_word, store_word
from grid_envs.game2048.kernels.rules import BLOCKER, DOWN, LEFT, RIGHT, UP, slide_line
from grid_envs.support.arrays import Bytes, Words

Word = np.uint64

SIDE = 4
CELLS = SIDE * SIDE

_TOP_EXPONENT = CELLS + 1
_KINDS = _TOP_EXPONENT + 2  # The tiles, the empty cell and the blocker.
ROWS = _KINDS**SIDE  # How many different rows there are.
MOVES = 2 * ROWS  # The entries of `row_table`.

LOW_HALF = Word(0xFFFFFFFF)
_HALF = Word(32)
_ONES = Word(0x0101010101010101)  # A 1 in every byte.
_TOP_BITS = Word(0x8080808080808080)

# A table entry is the row after the move (32 bits), its score (24) and its top exponent (8).
_SCORE_SHIFT, _SCORE_BITS, _TOP_SHIFT = Word(32), Word(0xFFFFFF), Word(56)


@functools.cache
def row_table(merge: int, fixed: bool) -> Words:
    """Every row's move toward its first cell, then every row's move toward its last."""
    before = every_row()
    rows = np.concatenate([before, before[:, ::-1]])
    gains = np.empty(MOVES, np.uint64)
    _slide_rows(rows, gains, merge, fixed)
    rows[ROWS:] = rows[ROWS:, ::-1]
    tops = functools.reduce(np.maximum, rows.T).clip(min=0).astype(np.uint64)
    table: Words = rows.view(np.uint32)[:, 0] | gains << _SCORE_SHIFT | tops << _TOP_SHIFT
    return table


def every_row() -> Bytes:
    """All the rows that a board can hold, `(ROWS, 4)`, in the order of `row_keys`."""
    digits = np.indices((_KINDS,) * SIDE, np.int8).reshape(SIDE, ROWS)
    return np.ascontiguousarray(digits[::-1].T + BLOCKER, np.int8)


@kernel
def _slide_rows(rows: Bytes, gains: Words, merge: int, fixed: bool) -> None:
    for row in range(len(rows)):
        gains[row] = slide_line(rows[row], 0, 1, rows.shape[1], merge, fixed)


@inline
def load(boards: Bytes, i: int) -> tuple[Word, Word]:
    """The upper two rows and the lower two of the `i`th board in an array."""
    return load_word(boards, 2 * int64(i)), load_word(boards, 2 * int64(i) + 1)


@inline
def store(boards: Bytes, i: int, upper: Word, lower: Word) -> None:
    store_word(boards, 2 * int64(i), upper)
    store_word(boards, 2 * int64(i) + 1, lower)


@inline
def halves(word: Word) -> tuple[Word, Word]:
    return word & LOW_HALF, word >> _HALF


@inline
def row_keys(rows: Word) -> Word:
    """Turn each half of a word into its row's place in `every_row`: the cells are its digits."""
    five_bits = Word(0x1F) * _ONES  # Enough for every kind, and no sum spills into the next byte.
    digits = ((rows & five_bits) + Word(-BLOCKER) * _ONES) & five_bits
    even = Word(0x00FF00FF00FF00FF)
    pairs = (digits & even) + ((digits >> Word(8)) & even) * Word(_KINDS)
    even = Word(0x0000FFFF0000FFFF)
    return (pairs & even) + ((pairs >> Word(16)) & even) * Word(_KINDS * _KINDS)


@inline
def transpose(upper: Word, lower: Word) -> tuple[Word, Word]:
    """Swap the cells across each 2×2 block's diagonal, then the two off-diagonal blocks."""
    swap = (upper ^ (upper >> Word(24))) & Word(0x00000000FF00FF00)
    upper ^= swap | (swap << Word(24))
    swap = (lower ^ (lower >> Word(24))) & Word(0x00000000FF00FF00)
    lower ^= swap | (swap << Word(24))
    swap = ((upper >> Word(16)) ^ lower) & Word(0x0000FFFF0000FFFF)
    return upper ^ (swap << Word(16)), lower ^ swap


@inline
def _ones_if(condition: bool) -> Word:
    """All 64 bits or none: a mask that chooses with no branch to mispredict."""
    return Word(0) - Word(condition)


@inline
def _along(direction: int, upper: Word, lower: Word) -> tuple[Word, Word]:
    """Transpose if the direction is vertical, so that the lines that move are rows."""
    vertical = _ones_if((direction == UP) | (direction == DOWN))
    left, right = transpose(upper, lower)
    return upper ^ ((upper ^ left) & vertical), lower ^ ((lower ^ right) & vertical)


@inline
def _move_two(table: Words, keys: Word) -> tuple[Word, int, int]:
    """Two lines after their move, their score and their top exponent."""
    first_key, second_key = halves(keys)
    first, second = table[first_key], table[second_key]
    gain = int64(((first >> _SCORE_SHIFT) + (second >> _SCORE_SHIFT)) & _SCORE_BITS)
    top = max(int64(first), int64(second)) >> int64(_TOP_SHIFT)
    return (first & LOW_HALF) | (second << _HALF), gain, top


@inline
def slide(table: Words, upper: Word, lower: Word, direction: int) -> tuple[Word, Word, int, int]:
    """The board after a move, the move's score and the board's top exponent."""
    toward_last = Word(ROWS | ROWS << 32) & _ones_if((direction == RIGHT) | (direction == DOWN))
    upper, lower = _along(direction, upper, lower)
    upper, upper_gain, upper_top = _move_two(table, row_keys(upper) + toward_last)
    lower, lower_gain, lower_top = _move_two(table, row_keys(lower) + toward_last)
    upper, lower = _along(direction, upper, lower)
    return upper, lower, upper_gain + lower_gain, max(upper_top, lower_top)


@inline
def _taken(rows: Word) -> Word:
    """The top bit of each byte says whether it isn't zero. The other bits mean nothing."""
    return (rows & ~_TOP_BITS) + ~_TOP_BITS


@inline
def _empty_flags(rows: Word) -> Word:
    """A 1 in each byte that is zero."""
    return (~_taken(rows) >> Word(7)) & _ONES


@inline
def _movable(rows: Word, sliding: Word) -> Word:
    """A top bit for each tile, and for each blocker, whose own top bit is set, if `sliding`."""
    return _taken(rows) & (~rows | sliding)


@inline
def _give_way(first: Word, second: Word, sliding: Word) -> tuple[Word, Word]:
    """For eight pairs of cells, a top bit if the second can move onto the first, and vice versa."""
    merge = ~_taken(first ^ second) & _taken(first) & ~first
    return (
        merge | (~_taken(first) & _movable(second, sliding)),
        merge | (~_taken(second) & _movable(first, sliding)),
    )


@inline
def shifts(upper: Word, lower: Word, fixed: bool) -> int:
    """A bit for each direction in which `slide` would change the board."""
    sliding = _ones_if(not fixed)
    upper_left, upper_right = _give_way(upper, upper >> Word(8), sliding)
    lower_left, lower_right = _give_way(lower, lower >> Word(8), sliding)
    middle = (upper >> _HALF) | (lower << _HALF)  # Rows 1 and 2.
    upper_up, upper_down = _give_way(upper, middle, sliding)
    lower_up, lower_down = _give_way(middle, lower, sliding)
    inner = Word(0x0080808000808080)  # The last column has no right neighbour.
    left, right = (upper_left | lower_left) & inner, (upper_right | lower_right) & inner
    up, down = (upper_up | lower_up) & _TOP_BITS, (upper_down | lower_down) & _TOP_BITS
    return int64(
        (left != 0) << LEFT | (right != 0) << RIGHT | (up != 0) << UP | (down != 0) << DOWN
    )


@inline
def _running_sums(counts: Word) -> Word:
    """Each byte plus all the bytes before it."""
    return counts * _ONES


@inline
def _last_byte(word: Word) -> Word:
    return word >> Word(56)


@inline
def empty_cells(upper: Word, lower: Word) -> int:
    return int64(_last_byte(_running_sums(_empty_flags(upper) + _empty_flags(lower))))


@inline
def fill(upper: Word, lower: Word, nth: int, piece: int) -> tuple[Word, Word]:
    """Put a piece on the `nth` empty cell, counting from 0."""
    upper_flags, lower_flags = _empty_flags(upper), _empty_flags(lower)
    upper_counts = _running_sums(upper_flags)
    lower_counts = _running_sums(lower_flags + _last_byte(upper_counts))
    # The cell is the empty one at which the count of empty cells reaches `nth + 1`.
    wanted, byte = Word(nth + 1) * _ONES, Word(piece & 0xFF)
    upper |= (_empty_flags(upper_counts ^ wanted) & upper_flags) * byte
    lower |= (_empty_flags(lower_counts ^ wanted) & lower_flags) * byte
    return upper, lower
