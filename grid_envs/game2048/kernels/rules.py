"""The rules of sliding and merging, for any board size.

A board is a flat int8 array of exponents: 0 is empty, e is the tile 2**e, and -1 is a blocker.

A line's pieces move toward its cell `wall`. From there, `step` leads to the line's next cell, and
`end` is one step past its last. Lines are walked with `while`, because the compiler unrolls a
`for`, which slows so short a loop.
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
    gain = 0
    cell = wall
    free = wall  # Where the next piece comes to rest.
    ahead = EMPTY  # The tile that the next piece may merge with.
    while cell != end:
        piece = int64(board[unsigned(cell)])
        merges = int64(merging & (piece > 0) & (piece == ahead))  # 1 or 0.
        # A fixed blocker stays in its cell, and a merging tile goes one step further.
        free = cell if fixed & (piece == BLOCKER) else free - step * merges
        board[unsigned(cell)] = EMPTY
        board[unsigned(free)] = piece + merges
        gain += merges << (piece + 1)
        free += step * (piece != EMPTY)
        # A merge leaves nothing to merge with, and an empty cell leaves `ahead` as it was.
        ahead = piece * (1 - merges) + ahead * (piece == EMPTY)
        cell += step
    return gain


@inline
def _merge_touching(board: Bytes, wall: int, step: int, end: int) -> int:
    """Merge touching equal tiles, each once, from the wall on. Return the score."""
    gain = 0
    cell = wall
    ahead = EMPTY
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
    gain = 0
    has_slid = False
    while True:
        merged = _merge_touching(board, wall, step, end)
        if merged:
            gain += merged
            has_slid = False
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
    # For `far_first`, merge in a move the other way, and then slide back without merging.
    gain = _sweep(board, end - step, -step, wall - step, fixed, True)
    _sweep(board, wall, step, end, fixed, False)
    return gain


@kernel
def slide(rules: Struct, board: Bytes, direction: int) -> int:
    """Move the whole board in place, without a spawn. Return the score."""
    rows = rules.rows
    cols = rules.cols
    if direction == UP or direction == DOWN:  # noqa: SIM109 (Numba compiles `in` to a loop)
        lines = cols
        length = rows
        step = cols
        spacing = 1  # From one line's wall to the next line's.
    else:
        lines = rows
        length = cols
        step = 1
        spacing = cols
    wall = 0
    if direction == DOWN or direction == RIGHT:  # noqa: SIM109
        wall = (length - 1) * step
        step = -step
    gain = 0
    for line in range(lines):
        gain += slide_line(board, wall + line * spacing, step, length, rules.merge, rules.fixed)
    return gain


def _can_move(ahead: Bytes, behind: Bytes, fixed: bool) -> Bools:
    """Whether each piece `behind` can move onto its neighbour `ahead`."""
    movable = (behind > 0) if fixed else (behind != EMPTY)
    slides = (ahead == EMPTY) & movable
    merges = (ahead == behind) & (behind > 0)
    return np.asarray(slides | merges)


def _shifts_of_neighbours(fixed: bool) -> Bytes:
    """The bits of the directions that any two neighbours allow, as `[axis, first, second]`."""
    first, second = np.indices((_KINDS, _KINDS), np.int8) + BLOCKER
    backward = _can_move(first, second, fixed)
    forward = _can_move(second, first, fixed)
    in_a_row = (backward << LEFT) | (forward << RIGHT)
    in_a_column = (backward << UP) | (forward << DOWN)
    return np.array([in_a_row, in_a_column], np.int8)


_KINDS = 67  # The blocker, the empty cell, and every tile that 64 cells can hold.
_IN_A_ROW, _IN_A_COLUMN = range(2)
_NEIGHBOURS = np.array([_shifts_of_neighbours(False), _shifts_of_neighbours(True)])


@kernel
def shifts(rules: Struct, board: Bytes) -> int:
    """A bit for each direction in which `slide` would change the board."""
    bits = 0
    cols = rules.cols
    fixed = unsigned(rules.fixed)  # The index of the table for sliding or for fixed blockers.
    for row in range(rules.rows):
        start = row * cols
        for cell in range(start + 1, start + cols):
            bits |= _NEIGHBOURS[fixed, _IN_A_ROW, _kind(board, cell - 1), _kind(board, cell)]
        if row > 0:
            for cell in range(start, start + cols):
                above = _kind(board, cell - cols)
                bits |= _NEIGHBOURS[fixed, _IN_A_COLUMN, above, _kind(board, cell)]
        if bits == ALL_DIRECTIONS:
            break
    return bits


@inline
def _kind(board: Bytes, cell: int) -> int:
    """A cell's piece as an index from 0, into `_NEIGHBOURS`."""
    return unsigned(board[unsigned(cell)] - BLOCKER)
