"""Exact values of small two-player games.

`winning` is `small_boards.win_table()`, and `known` the game's `memory`.
Renju's fouls need two lines or six cells in one, so no board this small has any.
"""

import functools

import numpy as np

from grid_envs.compiled.interrupts import allow_interrupt
from grid_envs.compiled.jit import inline, kernel
from grid_envs.inarow.options import MAX_PERFECT_CELLS
from grid_envs.inarow.rules import EMPTY, NO_CELL
from grid_envs.inarow.small_boards import stone_bits, wins_by_table
from grid_envs.support.arrays import Bools, Bytes, Ints

LOSS, DRAW, WIN = -1, 0, 1
NOT_A_MOVE = -2

_POWERS = 3 ** np.arange(MAX_PERFECT_CELLS, dtype=np.int64)  # A key is a board read in base 3.
# A position's byte of memory has two bits for each goal: first for a DRAW, then for a WIN.
_ASKED, _SECURED = 1, 2
_POSITIONS_PER_INTERRUPT = 4096


@functools.lru_cache(maxsize=4)
def memory(size: tuple[int, int], k: int, rule: str) -> Bytes:
    """What is known of each position of one game. Only the pages that get used take up space."""
    return np.zeros(3 ** (size[0] * size[1]), np.int8)


@kernel
def move_values(winning: Bools, known: Bytes, boards: Bytes, seats: Ints, values: Bytes) -> None:
    """Fill `values[i, cell]` with each move's outcome under best play, for the seat to move."""
    cells = values.shape[1]
    for i in range(len(boards)):
        board, key = boards[i], 0
        for cell in range(cells):
            key += board[cell] * _POWERS[cell]
        for cell in range(cells):
            values[i, cell] = _move_value(winning, known, board, key, seats[i] + 1, cell)


@inline
def _move_value(winning: Bools, known: Bytes, board: Bytes, key: int, mark: int, cell: int) -> int:
    if board[cell] != EMPTY:
        return NOT_A_MOVE
    if wins_by_table(winning, stone_bits(board, len(board) - 1, mark), cell):
        return WIN
    board[cell] = mark
    after, value = key + mark * _POWERS[cell], WIN
    for rivals_goal in range(DRAW, WIN + 1):
        if not _secures(winning, known, board, after, _rival(mark), rivals_goal):
            break
        value = -rivals_goal
    board[cell] = EMPTY
    return value


@kernel
def _secures(winning: Bools, known: Bytes, board: Bytes, key: int, mark: int, goal: int) -> bool:
    """Whether `mark`, to move, can force at least `goal`, a DRAW or a WIN."""
    answer = known[key] >> (2 * goal)
    if answer & _ASKED:
        return bool(answer & _SECURED)
    if key % _POSITIONS_PER_INTERRUPT == 0:
        allow_interrupt()  # Memory holds only finished answers, so it stays right.

    cells = len(board) - 1
    own, rivals = stone_bits(board, cells, mark), stone_bits(board, cells, _rival(mark))
    full, can_win, block = True, False, NO_CELL
    for cell in range(cells):
        if board[cell] == EMPTY:
            full = False
            can_win |= wins_by_table(winning, own, cell)
            if wins_by_table(winning, rivals, cell):
                block = cell
    secured = can_win or (full and goal == DRAW)

    # To draw, the rival must be kept from winning. To win, it must be kept from drawing.
    rivals_goal = WIN - goal
    # With a win to block, every other move loses at once.
    first, last = (0, cells) if block == NO_CELL else (block, block + 1)
    for cell in range(first, last):
        if board[cell] == EMPTY and not secured:
            board[cell] = mark
            after = key + mark * _POWERS[cell]
            secured = not _secures(winning, known, board, after, _rival(mark), rivals_goal)
            board[cell] = EMPTY
    known[key] |= (_ASKED | _SECURED if secured else _ASKED) << (2 * goal)
    return secured


@inline
def _rival(mark: int) -> int:
    return 3 - mark
