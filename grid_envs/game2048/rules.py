"""The rules of sliding and merging, for any board size.

A board is a flat int8 array of exponents: 0 is empty, e is the tile 2**e, -1 is a blocker.
Where the cells would send a branch either way at random, the loops use arithmetic instead, which
the processor can't mispredict.
"""

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel
from grid_envs.support.arrays import Bytes, Struct

EMPTY = 0
BLOCKER = -1

UP, RIGHT, DOWN, LEFT, UNDO = range(5)
DIRECTIONS = 4
ALL_DIRECTIONS = (1 << DIRECTIONS) - 1  # A bit for each.
ACTION_NAMES = ("up", "right", "down", "left", "undo")

CLASSIC, CASCADE, FAR_FIRST = range(3)

Index = np.uint64  # An unsigned index spares a kernel the test for a negative one.


@inline
def top_exponent(board: Bytes) -> int:
    top = np.int8(0)
    for cell in range(len(board)):
        top = max(top, board[cell])
    return int64(top)


@inline
def _close_gaps(board: Bytes, wall: int, step: int, length: int, fixed: bool) -> bool:
    """Slide a line's pieces toward cell `wall`, and say whether any moved."""
    moved, free = False, wall
    for j in range(length):
        cell = wall + j * step
        piece = board[Index(cell)]
        if fixed and piece == BLOCKER:
            free = cell
        board[Index(cell)] = EMPTY
        board[Index(free)] = piece
        moved |= (piece != EMPTY) & (free != cell)
        free += step * (piece != EMPTY)
    return moved


@inline
def _merge_pairs(board: Bytes, first: int, step: int, length: int) -> int:
    """Merge touching equal tiles, each once, from cell `first` on. Return the score."""
    gain = 0
    for j in range(length - 1):
        cell, neighbour = Index(first + j * step), Index(first + (j + 1) * step)
        if (board[cell] > 0) & (board[cell] == board[neighbour]):
            board[cell] += 1
            board[neighbour] = EMPTY
            gain += 1 << board[cell]
    return gain


@inline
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
    bits, cols, fixed = 0, rules.cols, rules.fixed
    for row in range(rules.rows):
        start = row * cols
        for cell in range(start + 1, start + cols):
            left, right = board[Index(cell - 1)], board[Index(cell)]
            bits |= _gives_way(left, right, fixed) << LEFT | _gives_way(right, left, fixed) << RIGHT
        if row > 0:
            for cell in range(start, start + cols):
                above, below = board[Index(cell - cols)], board[Index(cell)]
                bits |= _gives_way(above, below, fixed) << UP
                bits |= _gives_way(below, above, fixed) << DOWN
        if bits == ALL_DIRECTIONS:
            break
    return bits
