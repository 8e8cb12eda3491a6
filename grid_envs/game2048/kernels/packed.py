"""The fast path for 4×4 boards: two 64-bit words a board, and one table look-up a row.

A word holds two rows, with a byte for each cell and the first cell in the lowest byte. So a packed
board is the same 16 bytes as any other board, read as two words:

    upper:  bytes 0 1 2 3  (row 0)        lower:  bytes 0 1 2 3  (row 2)
                  4 5 6 7  (row 1)                      4 5 6 7  (row 3)

Arithmetic on a word then works on eight cells at once ("SIMD within a register"), as long as no
byte carries into the next. A byte is 0 for an empty cell, 1 to 17 for a tile and 0xFF for a
blocker, so only a blocker has its top bit set. A *top-bit mask* answers a question for each of the
eight cells in the top bit of that cell's byte. Its other bits mean nothing.

The table is built by `rules.slide_line`. It covers blockers and every tile that the board can
hold, so this path never has to fall back on the general one.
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
MOVES = 2 * ROWS  # How many entries `row_table` has.

# Shifts.
_ONE_CELL = Word(8)
_TWO_CELLS = Word(16)
_THREE_CELLS = Word(24)
_ONE_ROW = Word(32)

# Masks.
LOW_HALF = Word(0xFFFFFFFF)  # A word's first row.
_ONES = Word(0x0101010101010101)  # A 1 in every byte. Multiplying a byte by it fills a word.
_TOP_BITS = Word(0x8080808080808080)
_LOW_SEVEN_BITS = Word(0x7F7F7F7F7F7F7F7F)
_LOW_FIVE_BITS = Word(0x1F1F1F1F1F1F1F1F)
_EVEN_COLUMNS = Word(0x00FF00FF00FF00FF)
_LEFT_COLUMNS = Word(0x0000FFFF0000FFFF)  # Columns 0 and 1.
_ODD_COLUMNS_OF_FIRST_ROW = Word(0x00000000FF00FF00)
_TOP_BITS_BUT_LAST_COLUMN = Word(0x0080808000808080)  # The last column has no right neighbour.

# A table entry is the row after the move (32 bits), its score (24) and its top exponent (8).
_SCORE_SHIFT = Word(32)
_SCORE_BITS = Word(0xFFFFFF)
_TOP_SHIFT = Word(56)

# Added to two row keys, this leads to the table's second half.
_TOWARD_LAST_CELL = Word(ROWS | ROWS << 32)


@functools.cache
def row_table(merge: int, fixed: bool) -> Words:
    """An entry for every row's move toward its first cell, then for every move toward its last."""
    before = every_row()
    rows = np.concatenate([before, before[:, ::-1]])
    gains = np.empty(MOVES, np.uint64)
    _slide_rows(rows, gains, merge, fixed)
    rows[ROWS:] = rows[ROWS:, ::-1]
    tops = functools.reduce(np.maximum, rows.T).clip(min=0).astype(np.uint64)
    table: Words = rows.view(np.uint32)[:, 0] | (gains << _SCORE_SHIFT) | (tops << _TOP_SHIFT)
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
    """The upper two rows and the lower two rows of the `i`th board in an array."""
    return load_word(boards, 2 * int64(i)), load_word(boards, 2 * int64(i) + 1)


@inline
def store(boards: Bytes, i: int, upper: Word, lower: Word) -> None:
    store_word(boards, 2 * int64(i), upper)
    store_word(boards, 2 * int64(i) + 1, lower)


@inline
def halves(word: Word) -> tuple[Word, Word]:
    """A word's low 32 bits and its high 32 bits."""
    return word & LOW_HALF, word >> _ONE_ROW


@inline
def row_keys(rows: Word) -> Word:
    """Turn each of a word's two rows into its index in `every_row`, in the same half of the word.

    The index is the row read as a number in base `_KINDS`, with the first cell as the lowest digit.
    """
    # A cell's digit is its value plus 1. In five bits, a blocker's 0xFF is 31 and wraps to 0
    # without a carry into the next byte.
    digits = ((rows & _LOW_FIVE_BITS) + Word(-BLOCKER) * _ONES) & _LOW_FIVE_BITS
    # Join neighbouring digits into numbers of two digits, and then join neighbouring numbers.
    low_digits = digits & _EVEN_COLUMNS
    high_digits = (digits >> _ONE_CELL) & _EVEN_COLUMNS
    pairs = low_digits + high_digits * Word(_KINDS)
    low_pairs = pairs & _LEFT_COLUMNS
    high_pairs = (pairs >> _TWO_CELLS) & _LEFT_COLUMNS
    return low_pairs + high_pairs * Word(_KINDS * _KINDS)


@inline
def transpose(upper: Word, lower: Word) -> tuple[Word, Word]:
    """Transpose each 2×2 block, then swap the top right block with the bottom left one.

    Each swap is an XOR swap: with `difference = a ^ b`, `a ^ difference` is b, and `b ^ difference`
    is a. Masking the difference limits the swap to some cells.
    """
    upper = _transpose_blocks(upper)
    lower = _transpose_blocks(lower)
    difference = ((upper >> _TWO_CELLS) ^ lower) & _LEFT_COLUMNS
    return upper ^ (difference << _TWO_CELLS), lower ^ difference


@inline
def _transpose_blocks(rows: Word) -> Word:
    """Swap byte 1 with byte 4, and byte 3 with byte 6."""
    difference = (rows ^ (rows >> _THREE_CELLS)) & _ODD_COLUMNS_OF_FIRST_ROW
    return rows ^ (difference | (difference << _THREE_CELLS))


@inline
def _ones_if(condition: bool) -> Word:
    """All 64 bits or none: a mask that chooses with no branch to mispredict."""
    return Word(0) - Word(condition)


@inline
def _select(mask: Word, where_set: Word, elsewhere: Word) -> Word:
    """The bits of `where_set` under the mask, and the bits of `elsewhere` outside it."""
    return elsewhere ^ ((elsewhere ^ where_set) & mask)


@inline
def _transpose_if_vertical(direction: int, upper: Word, lower: Word) -> tuple[Word, Word]:
    """Make rows of the lines that move in this direction. A second call turns the board back."""
    vertical = _ones_if((direction == UP) | (direction == DOWN))
    left, right = transpose(upper, lower)
    return _select(vertical, left, upper), _select(vertical, right, lower)


@inline
def _move_two(table: Words, keys: Word) -> tuple[Word, int, int]:
    """Look up two rows. Return them after their move, their score and their top exponent."""
    first_key, second_key = halves(keys)
    first = table[first_key]
    second = table[second_key]
    gain = int64(((first >> _SCORE_SHIFT) + (second >> _SCORE_SHIFT)) & _SCORE_BITS)
    # The top exponent is an entry's highest field, so the larger entry has the larger one.
    top = max(int64(first), int64(second)) >> int64(_TOP_SHIFT)
    return (first & LOW_HALF) | (second << _ONE_ROW), gain, top


@inline
def slide(table: Words, upper: Word, lower: Word, direction: int) -> tuple[Word, Word, int, int]:
    """The board after a move, the move's score and the board's top exponent."""
    key_offsets = _TOWARD_LAST_CELL & _ones_if((direction == RIGHT) | (direction == DOWN))
    upper, lower = _transpose_if_vertical(direction, upper, lower)
    upper, upper_gain, upper_top = _move_two(table, row_keys(upper) + key_offsets)
    lower, lower_gain, lower_top = _move_two(table, row_keys(lower) + key_offsets)
    upper, lower = _transpose_if_vertical(direction, upper, lower)
    return upper, lower, upper_gain + lower_gain, max(upper_top, lower_top)


@inline
def _nonzero(rows: Word) -> Word:
    """A top-bit mask of the bytes that have any of their low seven bits set.

    Adding 0x7F to those seven bits carries into the top bit unless all of them are 0.
    """
    return (rows & _LOW_SEVEN_BITS) + _LOW_SEVEN_BITS


@inline
def _zero_flags(rows: Word) -> Word:
    """A 1 in each byte that is zero, and a 0 in the others."""
    return (~_nonzero(rows) >> Word(7)) & _ONES


@inline
def _movable(rows: Word, blockers_slide: Word) -> Word:
    """A top-bit mask of the tiles, and of the blockers too if `blockers_slide` is all ones."""
    no_blocker = ~rows  # Only a blocker has its top bit set.
    return _nonzero(rows) & (no_blocker | blockers_slide)


@inline
def _can_move(first: Word, second: Word, blockers_slide: Word) -> tuple[Word, Word]:
    """Compare eight pairs of neighbours: each byte of `first` with that byte of `second`.

    Return top-bit masks of where the second can move onto the first, and the first onto the second.
    """
    equal = ~_nonzero(first ^ second)
    no_blocker = ~first
    merges = equal & _nonzero(first) & no_blocker
    slides_onto_first = ~_nonzero(first) & _movable(second, blockers_slide)
    slides_onto_second = ~_nonzero(second) & _movable(first, blockers_slide)
    return merges | slides_onto_first, merges | slides_onto_second


@inline
def shifts(upper: Word, lower: Word, fixed: bool) -> int:
    """A bit for each direction in which `slide` would change the board."""
    blockers_slide = _ones_if(not fixed)
    # Shifting by one cell lines each cell up with its right neighbour.
    upper_left, upper_right = _can_move(upper, upper >> _ONE_CELL, blockers_slide)
    lower_left, lower_right = _can_move(lower, lower >> _ONE_CELL, blockers_slide)
    # Rows 1 and 2 lie below the rows of `upper`, and above the rows of `lower`.
    middle = (upper >> _ONE_ROW) | (lower << _ONE_ROW)
    upper_up, upper_down = _can_move(upper, middle, blockers_slide)
    lower_up, lower_down = _can_move(middle, lower, blockers_slide)

    left = (upper_left | lower_left) & _TOP_BITS_BUT_LAST_COLUMN
    right = (upper_right | lower_right) & _TOP_BITS_BUT_LAST_COLUMN
    up = (upper_up | lower_up) & _TOP_BITS
    down = (upper_down | lower_down) & _TOP_BITS
    return int64(
        (left != 0) << LEFT | (right != 0) << RIGHT | (up != 0) << UP | (down != 0) << DOWN
    )


@inline
def _running_sums(counts: Word) -> Word:
    """Each byte plus all the bytes before it.

    Multiplying by `_ONES` adds up the word shifted by 0 to 7 bytes. No sum here reaches 256.
    """
    return counts * _ONES


@inline
def _last_byte(word: Word) -> Word:
    return word >> Word(56)


@inline
def empty_cells(upper: Word, lower: Word) -> int:
    """How many cells are empty. The last of the running sums is the total."""
    return int64(_last_byte(_running_sums(_zero_flags(upper) + _zero_flags(lower))))


@inline
def fill(upper: Word, lower: Word, nth: int, piece: int) -> tuple[Word, Word]:
    """Put a piece on the `nth` empty cell, counting from 0."""
    upper_empty = _zero_flags(upper)
    lower_empty = _zero_flags(lower)
    # Each byte of the counts is the number of empty cells up to and including that cell.
    upper_counts = _running_sums(upper_empty)
    lower_counts = _running_sums(lower_empty + _last_byte(upper_counts))
    # The chosen cell is the empty one whose count is `nth + 1`. XOR makes a zero of such a count.
    wanted = Word(nth + 1) * _ONES
    upper_chosen = _zero_flags(upper_counts ^ wanted) & upper_empty
    lower_chosen = _zero_flags(lower_counts ^ wanted) & lower_empty
    byte = Word(piece & 0xFF)
    return upper | (upper_chosen * byte), lower | (lower_chosen * byte)
