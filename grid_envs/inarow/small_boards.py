"""Quicker ways with boards of at most 16 cells, such as tic-tac-toe's.

On so few cells, setting a loop up takes longer than running it. But two 64-bit words hold such a
board, a byte for each cell: its first eight cells, and its last eight, which may overlap them.
"""

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel
from grid_envs.compiled.memory import load_word_at, store_word_at
from grid_envs.core.streams import below
from grid_envs.inarow.rules import EMPTY, WALL, Lines, wins
from grid_envs.support.arrays import Bools, Bytes, Struct

MAX_CELLS = 16

_ONES = np.uint64(0x0101010101010101)
_TOP_BITS = np.uint64(0x8080808080808080)
_GATHER = np.uint64(0x0102040810204080)  # Bytes of 0 and 1 times this are the top byte's bits.
_TO_TOP_BIT, _TO_TOP_BYTE = np.uint64(7), np.uint64(56)


@inline
def is_small(cells: int) -> bool:
    return cells <= MAX_CELLS


@inline
def fill(row: Bytes, cells: int, value: int) -> None:
    """`row[:cells] = value`."""
    _store(row, 0, cells, _in_every_byte(value), _in_every_byte(value))


@inline
def write_planes(board: Bytes, cells: int, players: int, viewer: int, out: Bytes) -> None:
    """Write the `"planes"` observation."""
    head, tail = _load(board, cells)
    mark, start = viewer + 1, 0
    while start < players * cells:  # The compiler would unroll a `for`, at a loss.
        _store(out, start, cells, _equal(head, mark), _equal(tail, mark))
        mark, start = 1 if mark == players else mark + 1, start + cells
    _store(out, start, cells, _equal(head, EMPTY), _equal(tail, EMPTY))


@inline
def write_mask(legal: Bytes, terminated: bool, out: Bytes) -> None:
    """`out[:] = legal | terminated`."""
    (head, tail), opened = _load(legal, len(legal)), _in_every_byte(terminated)
    _store(out, 0, len(legal), head | opened, tail | opened)


@inline
def stone_bits(board: Bytes, cells: int, mark: int) -> int:
    """A number with bit `cell` set for each stone of `mark`."""
    head, tail = _load(board, cells)
    return _bits(_equal(head, mark)) | _bits(_equal(tail, mark)) << (cells - 8)


@inline
def wins_by_table(winning: Bools, stones: int, cell: int) -> bool:
    """Whether a seat with these `stone_bits` wins on `cell`, by the `win_table`."""
    return bool(winning[np.uint64(stones | 1 << cell)])


@inline
def pick(legal: Bytes, word: np.uint64) -> int:
    """`streams.pick`, with the same result."""
    head, tail = _load(legal, len(legal))
    overlap = np.uint64(8 * (MAX_CELLS - len(legal)))
    # Times `_ONES`, each byte holds how many legal cells there are up to and including its own.
    counts_in_head = head * _ONES
    counts_in_rest = ((tail >> overlap) + (counts_in_head >> _TO_TOP_BYTE)) * _ONES
    skipped = below(word, int64(counts_in_rest >> _TO_TOP_BYTE))
    cells_before = _at_most(counts_in_head, skipped) + _at_most(counts_in_rest, skipped)
    return int64((cells_before * _ONES) >> _TO_TOP_BYTE)


def win_table(rules: Struct, lines: Lines) -> Bools:
    """Whether one seat's stones hold a winning row, by `stone_bits`. Empty for a larger board.

    No row here is long enough for Renju to treat the seats differently.
    """
    cells = len(lines)
    table = np.zeros(2**cells if is_small(cells) else 0, np.bool_)
    if len(table):
        _fill_win_table(rules, lines, np.full(cells + 1, WALL, np.int8), table)
    return table


@kernel
def _fill_win_table(rules: Struct, lines: Lines, board: Bytes, table: Bools) -> None:
    for stones in range(len(table)):
        for cell in range(len(lines)):
            board[cell] = (stones >> cell) & 1
        for cell in range(len(lines)):
            if board[cell] != EMPTY and wins(rules, lines, board, cell, 1):
                table[stones] = True
                break


@inline
def _load(row: Bytes, cells: int) -> tuple[np.uint64, np.uint64]:
    return load_word_at(row, 0), load_word_at(row, cells - 8)


@inline
def _store(row: Bytes, start: int, cells: int, head: np.uint64, tail: np.uint64) -> None:
    store_word_at(row, start, head)
    store_word_at(row, start + cells - 8, tail)


@inline
def _equal(word: np.uint64, piece: int) -> np.uint64:
    """1 in each byte that holds `piece`, else 0."""
    return _at_most(word ^ _in_every_byte(piece), 0)


@inline
def _at_most(word: np.uint64, limit: int) -> np.uint64:
    """1 in each byte that is at most `limit`, else 0: taking more away clears the top bit."""
    return (((_TOP_BITS | _in_every_byte(limit)) - word) >> _TO_TOP_BIT) & _ONES


@inline
def _in_every_byte(value: int) -> np.uint64:
    return np.uint64(value) * _ONES


@inline
def _bits(word: np.uint64) -> int:
    return int64((word * _GATHER) >> _TO_TOP_BYTE)
