"""The heuristic value of a 2048 board, as a sum over its rows and columns.

The terms and their weights follow those that Robert Xiao and Petr Morávek published for their
2048 expectimax player: empty cells and merges are good, unsorted lines and many big tiles bad.
"""

import functools

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel
from grid_envs.game2048.kernels import packed
from grid_envs.game2048.kernels.rules import BLOCKER, EMPTY
from grid_envs.support.arrays import Array, Bytes, Struct

TERMINAL_VALUE = 1.6e6
"""The penalty for losing, and the value of reaching the target."""

_EMPTY_CELL_BONUS = 270.0
_MERGE_BONUS = 700.0
_DISORDER_PENALTY = 47.0  # For how far a line is from monotonic.
_TILE_PENALTIES = 11.0 * np.arange(67.0) ** 3.5  # Indexed by a tile's exponent.


@functools.cache
def row_values() -> Array:
    """`_line_value` of every row of a 4×4 board, indexed by `packed.row_keys`."""
    rows = packed.every_row()
    values = np.empty(len(rows), np.float32)
    _tabulate(rows, values)
    return values


@kernel
def _line_value(board: Bytes, first: int, step: int, length: int) -> float:
    """The heuristic value of the line of `length` cells from `first` on, `step` apart."""
    value = 0.0
    rising = 0.0
    falling = 0.0
    previous_height = 0.0
    previous_tile = EMPTY
    repeats = 0
    for j in range(length):
        piece = board[first + j * step]
        exponent = max(piece, 0)  # A blocker counts as 0.
        height = float(exponent) ** 4
        if j > 0:
            rising += max(height - previous_height, 0.0)
            falling += max(previous_height - height, 0.0)
        previous_height = height
        if piece == EMPTY:
            value += _EMPTY_CELL_BONUS
            continue
        repeats = repeats + 1 if piece == previous_tile and piece != BLOCKER else 0
        # Every tile in a run of equal ones counts, so the second counts for the first too.
        mergeable = 2 if repeats == 1 else min(repeats, 1)
        value += _MERGE_BONUS * mergeable - _TILE_PENALTIES[exponent]
        previous_tile = piece
    return value - _DISORDER_PENALTY * min(rising, falling)


@kernel
def _tabulate(rows: Bytes, values: Array) -> None:
    for key in range(len(rows)):
        values[key] = _line_value(rows[key], int64(0), int64(1), rows.shape[1])


@inline
def board_value(rules: Struct, tabulated: Array | None, boards: Bytes, i: int) -> float:
    """Board `i`'s heuristic value. `tabulated` is `row_values()` on a 4×4 board, else None."""
    value = 0.0
    if tabulated is None:
        for row in range(rules.rows):
            value += _line_value(boards[i], row * rules.cols, int64(1), rules.cols)
        for col in range(rules.cols):
            value += _line_value(boards[i], col, rules.cols, rules.rows)
    else:
        upper, lower = packed.load(boards, i)
        left, right = packed.transpose(upper, lower)
        for rows in (upper, lower, left, right):
            first, second = packed.halves(packed.row_keys(rows))
            value += tabulated[first] + tabulated[second]
    return value
