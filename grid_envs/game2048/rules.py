"""The rules of sliding and merging, for any board size.

A board is a flat int8 array of exponents: 0 is empty, e is the tile 2**e, -1 is a blocker.
"""

import numpy as np

from grid_envs.compiled.jit import inline, kernel
from grid_envs.support.arrays import Bytes, Struct

EMPTY = 0
BLOCKER = -1

UP, RIGHT, DOWN, LEFT, UNDO = range(5)
DIRECTIONS = 4
ACTION_NAMES = ("up", "right", "down", "left", "undo")

CLASSIC, CASCADE, FAR_FIRST = range(3)


@inline
def top_exponent(board: Bytes) -> int:
    top = np.int8(0)
    for cell in range(len(board)):
        top = max(top, board[cell])
    return np.int64(top)  # type: ignore[return-value]


@inline
def _close_gaps(board: Bytes, wall: int, step: int, length: int, fixed: bool) -> bool:
    """Slide a line's pieces toward cell `wall`, and say whether any moved."""
    moved, free = False, wall
    for j in range(length):
        cell = wall + j * step
        piece = board[cell]
        if fixed and piece == BLOCKER:
            free = cell + step
        elif piece != EMPTY:
            board[cell] = EMPTY
            board[free] = piece
            moved |= free != cell
            free += step
    return moved


@inline
def _merge_pairs(board: Bytes, first: int, step: int, length: int) -> int:
    """Merge touching equal tiles, each once, from cell `first` on. Return the score."""
    gain = 0
    for j in range(length - 1):
        cell = first + j * step
        if board[cell] > 0 and board[cell] == board[cell + step]:
            board[cell] += 1
            board[cell + step] = EMPTY
            gain += 1 << board[cell]
    return gain


@kernel
def slide_line(board: Bytes, wall: int, step: int, length: int, merge: int, fixed: bool) -> int:
    """Move the line `wall, wall + step, ...` toward `wall`, in place. Return the score."""
    if merge == CASCADE:
        gain = 0
        while True:
            merged = _merge_pairs(board, wall, step, length)
            gain += merged
            if not merged and not _close_gaps(board, wall, step, length, fixed):
                return gain
    _close_gaps(board, wall, step, length, fixed)
    if merge == FAR_FIRST:
        gain = _merge_pairs(board, wall + (length - 1) * step, -step, length)
    else:
        gain = _merge_pairs(board, wall, step, length)
    if gain:
        _close_gaps(board, wall, step, length, fixed)
    return gain


@kernel
def slide(rules: Struct, board: Bytes, direction: int) -> int:
    """Move the whole board in place, without a spawn. Return the score."""
    rows, cols = rules.rows, rules.cols
    if direction == UP or direction == DOWN:  # noqa: SIM109 (Numba compiles `in` to a loop)
        lines, length, step, spacing = cols, rows, cols, 1
    else:
        lines, length, step, spacing = rows, cols, 1, cols
    wall = 0
    if direction == DOWN or direction == RIGHT:  # noqa: SIM109
        wall, step = (length - 1) * step, -step
    gain = 0
    for line in range(lines):
        gain += slide_line(board, wall + line * spacing, step, length, rules.merge, rules.fixed)
    return gain


@inline
def _gives_way(ahead: int, behind: int, fixed: bool) -> bool:
    """Whether the piece `behind` can move onto its neighbour `ahead`."""
    movable = (behind > 0) | ((behind == BLOCKER) & (not fixed))
    return ((ahead == EMPTY) & movable) | ((ahead == behind) & (behind > 0))


@kernel
def shifts(rules: Struct, board: Bytes) -> int:
    """A bit for each direction in which `slide` would change the board."""
    bits, cols = 0, rules.cols
    for row in range(rules.rows):
        for cell in range(row * cols, (row + 1) * cols - 1):
            bits |= _gives_way(board[cell], board[cell + 1], rules.fixed) << LEFT
            bits |= _gives_way(board[cell + 1], board[cell], rules.fixed) << RIGHT
    for cell in range(len(board) - cols):
        bits |= _gives_way(board[cell], board[cell + cols], rules.fixed) << UP
        bits |= _gives_way(board[cell + cols], board[cell], rules.fixed) << DOWN
    return bits
