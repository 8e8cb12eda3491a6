"""Moves and spawns on a board of any size: the packed path for 4×4, else the general rule."""

import numpy as np

from grid_envs.core.arrays import Bytes, Record, Words
from grid_envs.core.jit import inline
from grid_envs.core.streams import below
from grid_envs.game2048 import packed
from grid_envs.game2048 import rules as general
from grid_envs.game2048.rules import DIRECTIONS, EMPTY

ALL_DIRECTIONS = (1 << DIRECTIONS) - 1


@inline
def copy(rules: Record, board: Bytes, out: Bytes) -> None:
    if rules.packed:
        upper, lower = packed.load(board)
        packed.store(out, upper, lower)
    else:
        for cell in range(len(board)):
            out[cell] = board[cell]


@inline
def top_exponent(board: Bytes) -> int:
    top = 0
    for cell in range(len(board)):
        top = max(top, board[cell])
    return top


@inline
def slide(rules: Record, table: Words, board: Bytes, direction: int, out: Bytes) -> tuple[int, int]:
    """Write a move's afterstate to `out`, which may be `board`. Return score and top exponent."""
    if rules.packed:
        upper, lower = packed.load(board)
        upper, lower, gain, top = packed.slide(table, upper, lower, direction)
        packed.store(out, upper, lower)
        return gain, top
    copy(rules, board, out)
    gain = general.slide(rules, out, direction)
    return gain, top_exponent(out)


@inline
def empty_cells(rules: Record, board: Bytes) -> int:
    if rules.packed:
        upper, lower = packed.load(board)
        return packed.empty_cells(upper, lower)
    count = 0
    for cell in range(len(board)):
        count += board[cell] == EMPTY
    return count


@inline
def scatter(rules: Record, board: Bytes, word: np.uint64, piece: int) -> None:
    """Put a piece on a uniformly chosen empty cell."""
    nth = below(word, empty_cells(rules, board))
    if rules.packed:
        upper, lower = packed.load(board)
        upper, lower = packed.fill(upper, lower, nth, piece)
        packed.store(board, upper, lower)
        return
    for cell in range(len(board)):
        if board[cell] == EMPTY:
            if nth == 0:
                board[cell] = piece
                return
            nth -= 1


@inline
def spawn(rules: Record, board: Bytes, word: np.uint64) -> int:
    """Add a 2 or a 4, and return its exponent. The word's two halves pick the tile and cell."""
    exponent = 1 + int(np.int64(word & np.uint64(0xFFFFFFFF)) < rules.four_threshold)
    scatter(rules, board, word, exponent)
    return exponent


@inline
def legal_directions(rules: Record, table: Words, board: Bytes) -> int:
    """A bit for each legal direction. With none, the game is lost."""
    if rules.spawn_on_noop | rules.end_when_full:
        if empty_cells(rules, board) == 0:
            if rules.end_when_full:
                return 0
        elif rules.spawn_on_noop:
            return ALL_DIRECTIONS
    if rules.packed:
        upper, lower = packed.load(board)
        return packed.shifts(table, upper, lower)
    return general.shifts(rules, board)
