"""Exact values of small two-player games."""

import functools

import numpy as np

from grid_envs.compiled.jit import kernel
from grid_envs.inarow.rules import EMPTY, Lines, wins
from grid_envs.support.arrays import Bytes, Ints, Struct

LOSS, DRAW, WIN = -1, 0, 1
NOT_A_MOVE = -2

_POWERS = 3 ** np.arange(17)  # A position's key is its board read in base 3.


@functools.lru_cache(maxsize=4)
def memory(size: tuple[int, int], k: int, rule: str) -> Bytes:
    """What is known of each position of one game. Only the pages that get used take up space."""
    return np.zeros(3 ** (size[0] * size[1]), np.int8)


@kernel
def _secures(
    rules: Struct, lines: Lines, known: Bytes, board: Bytes, key: int, mark: int, goal: int
) -> bool:
    """Whether `mark`, to move, can force at least `goal`, a DRAW or a WIN.

    Renju's fouls need two lines or six cells in one, so no board this small has any.
    """
    shift = 2 * goal  # Two bits a goal: whether the answer is known, and the answer.
    if (known[key] >> shift) & 1:
        return bool((known[key] >> shift) & 2)
    first, last, empty, secured = 0, len(lines), 0, False
    for cell in range(len(lines)):
        if board[cell] == EMPTY:
            empty += 1
            secured |= wins(rules, lines, board, cell, mark)
            if wins(rules, lines, board, cell, 3 - mark):
                first, last = cell, cell + 1  # Any other move loses at once.
    secured |= empty == 0 and goal == DRAW
    for cell in range(first, last):
        if board[cell] == EMPTY and not secured:
            board[cell] = mark
            after = key + mark * _POWERS[cell]
            secured = not _secures(rules, lines, known, board, after, 3 - mark, 1 - goal)
            board[cell] = EMPTY
    known[key] |= (1 + 2 * secured) << shift
    return secured


@kernel
def move_values(
    rules: Struct, lines: Lines, known: Bytes, boards: Bytes, seats: Ints, values: Bytes
) -> None:
    """Fill `values[i, cell]` with each move's outcome under best play, for the seat to move."""
    for i in range(len(boards)):
        board, mark, key = boards[i], seats[i] + 1, 0
        for cell in range(len(lines)):
            key += board[cell] * _POWERS[cell]
        for cell in range(len(lines)):
            values[i, cell] = WIN if board[cell] == EMPTY else NOT_A_MOVE
            if board[cell] == EMPTY and not wins(rules, lines, board, cell, mark):
                board[cell] = mark
                after = key + mark * _POWERS[cell]
                for goal in range(DRAW, WIN + 1):
                    if not _secures(rules, lines, known, board, after, 3 - mark, goal):
                        break
                    values[i, cell] -= 1
                board[cell] = EMPTY
