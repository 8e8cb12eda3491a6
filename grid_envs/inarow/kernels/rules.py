"""The rules of k in a row as kernels read them: the lines through each cell, and what wins.

A board is a flat int8 array. An empty cell holds 0, and a stone holds its *mark*, which is
`seat + 1`. One extra cell at the end holds `WALL`, and every step off the board leads to that
cell, so no walk along a line needs to test for the edge.
"""

import functools
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from grid_envs.compiled.jit import inline, int64, unsigned
from grid_envs.support.arrays import Bytes

RULES = ("freestyle", "exact", "renju")
MIN_SIDE = 3
MAX_SIDE = 26
MAX_CELLS = MAX_SIDE**2

EMPTY = 0
WALL = -1
FREESTYLE, EXACT, RENJU = range(3)
BLACK = 1  # Seat 0's mark.
AXES = 4  # Across, down and the two diagonals.

Lines: TypeAlias = NDArray[np.uint16]
"""`lines[cell, axis, k + j]` is the cell `j` steps away along an axis, for `j` from -k to k.

An index into one line is a *place*, so a cell is at place k of its own lines.
"""


class Rules(NamedTuple):
    rows: int
    cols: int
    k: int
    players: int
    rule: int  # An index into `RULES`.


@functools.lru_cache(maxsize=32)
def line_table(rows: int, cols: int, k: int) -> Lines:
    """The `Lines` of a board."""
    row, col = np.divmod(np.arange(rows * cols)[:, None, None], cols)
    steps = np.arange(-k, k + 1)
    row = row + np.array([0, 1, 1, 1])[:, None] * steps
    col = col + np.array([1, 0, 1, -1])[:, None] * steps
    inside = (row >= 0) & (row < rows) & (col >= 0) & (col < cols)
    return np.where(inside, row * cols + col, rows * cols).astype(np.uint16)


def window_table(lines: Lines) -> Lines:
    """A row for each window of k cells in a line, with the cell or wall beyond each of its ends."""
    k = lines.shape[2] // 2
    onward = lines[:, :, k - 1 :]
    windows: Lines = onward[onward[:, :, k] != len(lines)]
    return windows


@inline
def piece_at(board: Bytes, line: Lines, place: int) -> int:
    """What is at a place on a line: a mark, `EMPTY` or `WALL`."""
    return int64(board[line[unsigned(place)]])


@inline
def run_length(board: Bytes, line: Lines, start: int, step: int, limit: int, mark: int) -> int:
    """How many of `mark`'s stones follow place `start` on a line, up to `limit`."""
    length = 0
    unbroken = True
    for j in range(1, limit + 1):  # Never leaving early is faster than a mispredicted exit.
        unbroken &= piece_at(board, line, start + j * step) == mark
        length += unbroken
    return length


@inline
def needs_exact(rules: Rules, mark: int) -> bool:
    """Whether a line longer than k is no win for `mark`."""
    return (rules.rule == EXACT) | ((rules.rule == RENJU) & (mark == BLACK))


@inline
def wins_along(rules: Rules, board: Bytes, line: Lines, mark: int) -> bool:
    """Whether a stone at the line's centre makes a winning row along it."""
    k = rules.k
    exact = needs_exact(rules, mark)
    limit = k - 1 + exact  # One step more shows an overline. Adding the flag avoids a branch.
    length = 1 + run_length(board, line, k, -1, limit, mark)
    length += run_length(board, line, k, 1, limit, mark)
    return (length == k) | ((length > k) & (not exact))


@inline
def wins(rules: Rules, lines: Lines, board: Bytes, cell: int, mark: int) -> bool:
    """Whether a stone of `mark` on `cell` wins. It need not have been placed yet."""
    won = False
    for axis in range(AXES):
        line = lines[cell, axis]
        # For three in a row, the quick test costs as much as the full one.
        if rules.k == 3 or _may_win_along(rules, board, line, mark):
            won |= wins_along(rules, board, line, mark)
    return won


@inline
def _may_win_along(rules: Rules, board: Bytes, line: Lines, mark: int) -> bool:
    """A quick test that most lines fail: a row of k reaches k // 2 places to one side."""
    k = rules.k
    half = rules.k // 2
    below = (piece_at(board, line, k - 1) == mark) & (piece_at(board, line, k - half) == mark)
    above = (piece_at(board, line, k + 1) == mark) & (piece_at(board, line, k + half) == mark)
    return below | above


@inline
def next_seat(rules: Rules, seat: int) -> int:
    return 0 if seat + 1 == rules.players else seat + 1


@inline
def seats_after(rules: Rules, first: int, seat: int) -> int:
    """How many turns after `first` it is `seat`'s turn."""
    return seat - first + rules.players * (seat < first)  # A modulo, without a slow division.


def winning_row(rules: Rules, lines: Lines, board: Bytes, cell: int) -> list[int]:
    """The cells of a row that the stone on `cell` won with."""
    k = rules.k
    mark = int(board[cell])
    line = next(line for line in lines[cell] if wins_along(rules, board, line, mark))
    before = run_length(board, line, k, -1, k, mark)
    after = run_length(board, line, k, 1, k, mark)
    row: list[int] = line[k - before : k + after + 1].tolist()
    return row
