"""Lines and wins.

A board is a flat int8 array: 0 is empty and `seat + 1` is a stone, its mark. One extra cell at
the end holds `WALL`, and every step off the board leads to it, so no walk needs an edge test.
"""

import functools
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from grid_envs.compiled.jit import inline, kernel
from grid_envs.support.arrays import Bytes, Ints, Struct

EMPTY = 0
WALL = -1
FREESTYLE, EXACT, RENJU = range(3)
BLACK = 1  # Seat 0's mark.
AXES = 4  # Across, down and the two diagonals.
NO_CELL = -1

Lines: TypeAlias = NDArray[np.uint16]
"""`lines[cell, axis, k + j]` is the cell `j` steps away along an axis, for `j` from -k to k.

An index into one line is a *place*, so a cell is at place k of its own lines.
"""


@functools.lru_cache(maxsize=32)
def line_table(rows: int, cols: int, k: int) -> Lines:
    row, col = np.divmod(np.arange(rows * cols)[:, None, None], cols)
    steps = np.arange(-k, k + 1)
    row = row + np.array([0, 1, 1, 1])[:, None] * steps
    col = col + np.array([1, 0, 1, -1])[:, None] * steps
    inside = (row >= 0) & (row < rows) & (col >= 0) & (col < cols)
    return np.where(inside, row * cols + col, rows * cols).astype(np.uint16)


@inline
def piece_at(board: Bytes, line: Lines, place: int) -> int:
    """What is at a place on a line: a mark, `EMPTY` or `WALL`."""
    return int(np.int64(board[line[np.uint64(place)]]))  # Unsigned skips a test for place < 0.


@inline
def run_length(board: Bytes, line: Lines, start: int, step: int, limit: int, mark: int) -> int:
    """How many of `mark`'s stones follow place `start` on a line, up to `limit`."""
    length, unbroken = 0, True
    for j in range(1, limit + 1):  # Never leaving early is faster than a mispredicted exit.
        unbroken &= piece_at(board, line, start + j * step) == mark
        length += unbroken
    return length


@inline
def needs_exact(rules: Struct, mark: int) -> bool:
    """Whether a line longer than k is no win for `mark`."""
    exact: bool = (rules.rule == EXACT) | ((rules.rule == RENJU) & (mark == BLACK))
    return exact


@inline
def wins_along(rules: Struct, board: Bytes, line: Lines, mark: int) -> bool:
    """Whether a stone at the line's centre makes a winning row along it."""
    k, exact = rules.k, needs_exact(rules, mark)
    limit = k - 1 + exact
    length = 1 + run_length(board, line, k, -1, limit, mark)
    length += run_length(board, line, k, 1, limit, mark)
    won: bool = (length == k) | ((length > k) & (not exact))
    return won


@inline
def wins(rules: Struct, lines: Lines, board: Bytes, cell: int, mark: int) -> bool:
    """Whether a stone of `mark` on `cell` wins. It need not have been placed yet."""
    won = False
    for axis in range(AXES):
        won |= wins_along(rules, board, lines[cell, axis], mark)
    return won


@inline
def next_seat(rules: Struct, seat: int) -> int:
    return 0 if seat + 1 == rules.players else seat + 1


@inline
def seats_after(rules: Struct, first: int, seat: int) -> int:
    """How many turns after `first` it is `seat`'s turn."""
    turns: int = seat - first + rules.players * (seat < first)
    return turns


@kernel
def winning_row(rules: Struct, lines: Lines, board: Bytes, cell: int, out: Ints) -> int:
    """List in `out` the cells of a row that the stone on `cell` won with. Return how many."""
    k, mark = rules.k, int(np.int64(board[cell]))
    for axis in range(AXES):
        line = lines[cell, axis]
        if wins_along(rules, board, line, mark):
            first = k - run_length(board, line, k, -1, k, mark)
            length: int = k + 1 + run_length(board, line, k, 1, k, mark) - first
            for j in range(length):
                out[j] = line[first + j]
            return length
    return 0
