"""The fast path for 4×4 boards: two 64-bit words a board, and one table look-up a row.

The table is built by the general rule. It covers blockers and every tile that the board can
hold, so this path never has to hand over.
"""

import functools

import numpy as np

from grid_envs.compiled.jit import inline, kernel
from grid_envs.compiled.memory import load_word, store_word
from grid_envs.game2048.rules import BLOCKER, DOWN, LEFT, RIGHT, UP, slide_line, top_exponent
from grid_envs.support.arrays import Bytes, Words

U = np.uint64
Word = np.uint64

SIDE = 4
_TOP_EXPONENT = SIDE * SIDE + 1
_KINDS = _TOP_EXPONENT + 2  # Tiles, the empty cell and the blocker.
_ROWS = _KINDS**SIDE

# A table entry: the row after the move (32 bits), its score (24) and its top exponent (8).
_SCORE, _TOP = U(32), U(56)
_LOW_HALF = U(0xFFFFFFFF)
_BYTES = U(0x0101010101010101)


@functools.cache
def row_table(merge: int, fixed: bool) -> Words:
    """Every row's move toward its first cell, then every row's move toward its last."""
    table = np.zeros(2 * _ROWS, np.uint64)
    _fill_table(table, every_row(), np.zeros(2 * SIDE, np.int8), merge, fixed)
    return table


def every_row() -> Bytes:
    """All the rows that a board can hold, `(rows, 4)`, in the order of `row_keys`."""
    return (np.indices((_KINDS,) * SIDE, np.int8).reshape(SIDE, -1)[::-1].T + BLOCKER).copy()


@inline
def load(boards: Bytes, i: int) -> tuple[Word, Word]:
    """The upper two rows and the lower two of the `i`th board in an array."""
    return load_word(boards, 2 * np.int64(i)), load_word(boards, 2 * np.int64(i) + 1)


@inline
def store(boards: Bytes, i: int, upper: Word, lower: Word) -> None:
    store_word(boards, 2 * np.int64(i), upper)
    store_word(boards, 2 * np.int64(i) + 1, lower)


@inline
def _key_pair(rows: Word) -> Word:
    """Read each half of a word as a number in base `_KINDS`, with blockers as digit 0."""
    rows = ((rows & U(0x1F1F1F1F1F1F1F1F)) + _BYTES) & U(0x1F1F1F1F1F1F1F1F)
    rows = (rows & U(0x001F001F001F001F)) + ((rows >> U(8)) & U(0x001F001F001F001F)) * U(_KINDS)
    return (rows & U(0x0000FFFF0000FFFF)) + ((rows >> U(16)) & U(0x0000FFFF0000FFFF)) * U(_KINDS**2)


@inline
def row_keys(rows: Word) -> tuple[Word, Word]:
    """The place in `every_row` of each of a word's two rows."""
    keys = _key_pair(rows)
    return keys & _LOW_HALF, keys >> U(32)


@inline
def transpose(upper: Word, lower: Word) -> tuple[Word, Word]:
    """Swap the cells across each 2×2 block's diagonal, then the two off-diagonal blocks."""
    swap = (upper ^ (upper >> U(24))) & U(0x00000000FF00FF00)
    upper ^= swap | (swap << U(24))
    swap = (lower ^ (lower >> U(24))) & U(0x00000000FF00FF00)
    lower ^= swap | (swap << U(24))
    swap = ((upper >> U(16)) ^ lower) & U(0x0000FFFF0000FFFF)
    return upper ^ (swap << U(16)), lower ^ swap


@inline
def _along(direction: int, upper: Word, lower: Word) -> tuple[Word, Word]:
    """Transpose if the direction is vertical, with no branch to mispredict."""
    ones = U(0) - U((direction == UP) | (direction == DOWN))
    left, right = transpose(upper, lower)
    return upper ^ ((upper ^ left) & ones), lower ^ ((lower ^ right) & ones)


@inline
def move_keys(upper: Word, lower: Word, direction: int) -> tuple[Word, Word]:
    """The table entries of a move's four lines, two to a word."""
    half = U(_ROWS | _ROWS << 32) * U((direction == RIGHT) | (direction == DOWN))
    upper, lower = _along(direction, upper, lower)
    return _key_pair(upper) + half, _key_pair(lower) + half


@inline
def slide(table: Words, keys: tuple[Word, Word], direction: int) -> tuple[Word, Word, int, int]:
    """The board after the move that has these keys, its score and the board's top exponent."""
    a, b = table[keys[0] & _LOW_HALF], table[keys[0] >> U(32)]
    c, d = table[keys[1] & _LOW_HALF], table[keys[1] >> U(32)]
    upper, lower = (a & _LOW_HALF) | (b << U(32)), (c & _LOW_HALF) | (d << U(32))
    upper, lower = _along(direction, upper, lower)
    gain = ((a >> _SCORE) + (b >> _SCORE) + (c >> _SCORE) + (d >> _SCORE)) & U(0xFFFFFF)
    top = max(max(a, b), max(c, d)) >> _TOP
    return upper, lower, int(np.int64(gain)), int(np.int64(top))


@inline
def _taken(rows: Word) -> Word:
    """The top bit of each byte says whether it isn't zero. The other bits mean nothing."""
    return (rows & U(0x7F7F7F7F7F7F7F7F)) + U(0x7F7F7F7F7F7F7F7F)


@inline
def _empty_flags(rows: Word) -> Word:
    """A 1 in each byte that is zero."""
    return (~_taken(rows) >> U(7)) & _BYTES


@inline
def _give_way(first: Word, second: Word, sliding: Word) -> tuple[Word, Word]:
    """For eight pairs of cells, a top bit if the second can move onto the first, and vice versa.

    A cell's own top bit marks a blocker.
    """
    merge = ~_taken(first ^ second) & _taken(first) & ~first
    return (
        merge | (~_taken(first) & _taken(second) & (~second | sliding)),
        merge | (~_taken(second) & _taken(first) & (~first | sliding)),
    )


@inline
def shifts(upper: Word, lower: Word, fixed: bool) -> int:
    """A bit for each direction in which `slide` would change the board."""
    sliding, tops = U(0) - U(not fixed), _BYTES << U(7)
    upper_left, upper_right = _give_way(upper, upper >> U(8), sliding)
    lower_left, lower_right = _give_way(lower, lower >> U(8), sliding)
    middle = (upper >> U(32)) | (lower << U(32))
    upper_up, upper_down = _give_way(upper, middle, sliding)
    lower_up, lower_down = _give_way(middle, lower, sliding)
    inner = U(0x0080808000808080)  # The last column has no right neighbour.
    left, right = (upper_left | lower_left) & inner, (upper_right | lower_right) & inner
    up, down = (upper_up | lower_up) & tops, (upper_down | lower_down) & tops
    return int((left != 0) << LEFT | (right != 0) << RIGHT | (up != 0) << UP | (down != 0) << DOWN)


@inline
def empty_cells(upper: Word, lower: Word) -> int:
    return int(np.int64(((_empty_flags(upper) + _empty_flags(lower)) * _BYTES) >> U(56)))


@inline
def put(upper: Word, lower: Word, cell: int, exponent: int) -> tuple[Word, Word]:
    """Put a tile on an empty cell."""
    tile = U(exponent) << U(8 * (cell % 8))
    return (upper | tile, lower) if cell < 8 else (upper, lower | tile)


@inline
def fill(upper: Word, lower: Word, nth: int, piece: int) -> tuple[Word, Word]:
    """Put a piece on the `nth` empty cell, counting from 0."""
    upper_flags, lower_flags = _empty_flags(upper), _empty_flags(lower)
    # Multiplying by a 1 in every byte gives each byte the running count of empty cells.
    upper_counts = upper_flags * _BYTES
    lower_counts = (lower_flags + (upper_counts >> U(56))) * _BYTES
    wanted, byte = U(nth + 1) * _BYTES, U(piece & 0xFF)
    upper |= (_empty_flags(upper_counts ^ wanted) & upper_flags) * byte
    lower |= (_empty_flags(lower_counts ^ wanted) & lower_flags) * byte
    return upper, lower


@kernel
def _fill_table(table: Words, rows: Bytes, line: Bytes, merge: int, fixed: bool) -> None:
    for entry in range(len(table)):
        half, key = divmod(entry, _ROWS)
        for cell in range(SIDE):
            line[cell] = rows[key, cell]
        gain = slide_line(line, half * (SIDE - 1), 1 - 2 * half, rows.shape[1], merge, fixed)
        table[entry] = load_word(line, 0) | U(gain) << _SCORE | U(top_exponent(line)) << _TOP
