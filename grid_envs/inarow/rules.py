"""The rules as kernels read them, and lines and wins.

A board is a flat int8 array: 0 is empty and `seat + 1` is a stone, its mark. One extra cell at
the end holds `WALL`, and every step off the board leads to it, so no walk needs an edge test.
"""

import functools
import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from grid_envs.compiled.jit import inline, int64, kernel, unsigned
from grid_envs.core.engine import rule_struct
from grid_envs.core.turns import TURN_FIELDS
from grid_envs.inarow.options import MAX_SIDE, RULES, InARowOptions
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

_FIELDS = [
    ("k", "i8"),
    ("rule", "i8"),
    ("opening", "i8"),
    ("opening_reach", "i8"),  # How many cells from the centre an opening's stones may fall.
    *TURN_FIELDS,
    ("closeness", "i2", (MAX_SIDE**2,)),  # Each cell's to the centre: 0 in a corner.
    ("full_closeness", "i8"),  # That of the very centre.
]


def compile_rules(options: InARowOptions) -> Struct:
    """The options as the struct that every kernel takes as `rules`."""
    rows, cols = options.size
    # Each distance runs from 0 at the centre to (rows - 1) * (cols - 1) at the edge.
    down = np.abs(2 * np.arange(rows) - (rows - 1)) * (cols - 1)
    across = np.abs(2 * np.arange(cols) - (cols - 1)) * (rows - 1)
    full_closeness = 2 * (rows - 1) * (cols - 1)
    closeness = (full_closeness - down[:, None] - across).ravel()
    return rule_struct(
        options,
        _FIELDS,
        **options.turn_rules(),
        k=options.k,
        rule=RULES.index(options.rule),
        opening=options.opening,
        # Openings fall in a central square: at least 5×5, with room for twice their stones.
        opening_reach=max(2, math.ceil((math.sqrt(2 * options.opening) - 1) / 2)),
        closeness=np.pad(closeness, (0, MAX_SIDE**2 - options.cells)),
        full_closeness=full_closeness,
    )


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
    return int64(board[line[unsigned(place)]])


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
        line = lines[cell, axis]
        if _may_win_along(rules, board, line, mark):
            won |= wins_along(rules, board, line, mark)
    return won


@inline
def _may_win_along(rules: Struct, board: Bytes, line: Lines, mark: int) -> bool:
    """A quick test that most lines fail: a row of k reaches k // 2 places to one side."""
    k, half = rules.k, rules.k // 2
    below = (piece_at(board, line, k - 1) == mark) & (piece_at(board, line, k - half) == mark)
    above = (piece_at(board, line, k + 1) == mark) & (piece_at(board, line, k + half) == mark)
    return below | above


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
    k, mark = rules.k, int64(board[cell])
    for axis in range(AXES):
        line = lines[cell, axis]
        if wins_along(rules, board, line, mark):
            first = k - run_length(board, line, k, -1, k, mark)
            length: int = k + 1 + run_length(board, line, k, 1, k, mark) - first
            for j in range(length):
                out[j] = line[first + j]
            return length
    return 0
