"""The rules of sliding and merging, for any board size.

A board is a flat int8 array of exponents: 0 is empty, e is the tile 2**e, -1 is a blocker.

Lines are walked with `while`, because the compiler unrolls a `for`, which slows so short a loop.
"""

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel, unsigned
from grid_envs.support.arrays import Bools, Bytes, Struct

MAX_SIDE = 8
EMPTY = 0
BLOCKER = -1

UP, RIGHT, DOWN, LEFT, UNDO = range(5)
DIRECTIONS = 4
ALL_DIRECTIONS = (1 << DIRECTIONS) - 1  # A bit for each.
ACTION_NAMES = ("up", "right", "down", "left", "undo")

MERGES = ("classic", "cascade", "far_first")
CLASSIC, CASCADE, FAR_FIRST = range(len(MERGES))


@inline
def top_exponent(board: Bytes) -> int:
    top = np.int8(0)
    for cell in range(len(board)):
        top = max(top, board[cell])
    return int64(top)


@inline
def _sweep(board: Bytes, wall: int, step: int, end: int, fixed: bool, merging: bool) -> int:
    """Slide a line's pieces toward cell `wall`, and return the score.

    If `merging`, a tile joins an equal one that it runs into, unless that one has just merged.
    Multiplying by a test takes the place of a branch, which the processor would often mispredict.
    """
    gain, cell = 0, wall
    free, ahead = wall, EMPTY  # Where the next piece comes to rest, and the tile that it may join.
    while cell != end:
        piece = int64(board[unsigned(cell)])
        merges = int64(merging & (piece > 0) & (piece == ahead))
        free = cell if fixed & (piece == BLOCKER) else free - step * merges
        board[unsigned(cell)] = EMPTY
        board[unsigned(free)] = piece + merges
        gain += merges << (piece + 1)
        free += step * (piece != EMPTY)
        ahead = piece * (1 - merges) + ahead * (piece == EMPTY)
        cell += step
    return gain


@inline
def _merge_touching(board: Bytes, wall: int, step: int, end: int) -> int:
    """Merge touching equal tiles, each once, from the wall on. Return the score."""
    gain, cell, ahead = 0, wall, EMPTY
    while cell != end:
        if (ahead > 0) & (board[unsigned(cell)] == ahead):
            board[unsigned(cell - step)] = ahead + 1
            board[unsigned(cell)] = EMPTY
            gain += 2 << ahead
        ahead = board[unsigned(cell)]
        cell += step
    return gain


@inline
def _cascade(board: Bytes, wall: int, step: int, end: int, fixed: bool) -> int:
    """Merge until no equal tiles touch, slide, and repeat while a slide brings more together."""
    gain, has_slid = 0, False
    while True:
        merged = _merge_touching(board, wall, step, end)
        if merged:
            gain, has_slid = gain + merged, False
        elif has_slid:
            return gain
        else:
            _sweep(board, wall, step, end, fixed, False)
            has_slid = True


@inline
def slide_line(board: Bytes, wall: int, step: int, length: int, merge: int, fixed: bool) -> int:
    """Move the line `wall, wall + step, ...` toward `wall`, in place. Return the score."""
    end = wall + length * step  # One step past the line.
    if merge == CLASSIC:
        return _sweep(board, wall, step, end, fixed, True)
    if merge == CASCADE:
        return _cascade(board, wall, step, end, fixed)
    # Pairs form from the far end in a move the other way.
    gain = _sweep(board, end - step, -step, wall - step, fixed, True)
    _sweep(board, wall, step, end, fixed, False)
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


def _gives_way(ahead: Bytes, behind: Bytes, fixed: bool) -> Bools:
    """Whether each piece `behind` can move onto its neighbour `ahead`."""
    movable = (behind > 0) if fixed else (behind != EMPTY)
    return np.asarray(((ahead == EMPTY) & movable) | ((ahead == behind) & (behind > 0)))


def _shifts_of_neighbours(fixed: bool) -> Bytes:
    """The directions that two pieces allow: as left and right, and as upper and lower."""
    first, second = np.indices((_KINDS, _KINDS), np.int8) + BLOCKER
    back, forth = _gives_way(first, second, fixed), _gives_way(second, first, fixed)
    return np.array([back << LEFT | forth << RIGHT, back << UP | forth << DOWN], np.int8)


_KINDS = 67  # The blocker, the empty cell, and every tile that 64 cells can hold.
_NEIGHBOURS = np.array([_shifts_of_neighbours(False), _shifts_of_neighbours(True)])


@kernel
def shifts(rules: Struct, board: Bytes) -> int:
    """A bit for each direction in which `slide` would change the board."""
    bits, cols, fixed = 0, rules.cols, unsigned(rules.fixed)
    for row in range(rules.rows):
        start = row * cols
        for cell in range(start + 1, start + cols):
            bits |= _NEIGHBOURS[fixed, 0, _kind(board, cell - 1), _kind(board, cell)]
        if row > 0:
            for cell in range(start, start + cols):
                bits |= _NEIGHBOURS[fixed, 1, _kind(board, cell - cols), _kind(board, cell)]
        if bits == ALL_DIRECTIONS:
            break
    return bits


@inline
def _kind(board: Bytes, cell: int) -> int:
    return unsigned(board[unsigned(cell)] - BLOCKER)
