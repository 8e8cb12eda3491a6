"""Exact values of small two-player games, by negamax on bitboards.

Each search asks a yes-or-no question, as null-window alpha-beta does: can the seat to move force
at least a draw, and can it force a win? A transposition table keeps every answer.

Renju's fouls need two lines or six cells in one, so no board this small has any.
"""

import functools
from typing import NamedTuple

import numpy as np

from grid_envs.compiled.interrupts import allow_interrupt
from grid_envs.compiled.jit import inline, int64, kernel
from grid_envs.core.rules.game import NO_MOVE
from grid_envs.inarow.game import MAX_PERFECT_CELLS, InARow
from grid_envs.inarow.kernels.rules import EMPTY, window_table
from grid_envs.support.arrays import Bools, Bytes, Ints

# The values of a move for the seat that makes it.
LOSS = -1
DRAW = 0
WIN = 1
NOT_A_MOVE = -2

_POWERS = 3 ** np.arange(MAX_PERFECT_CELLS, dtype=np.int64)  # A key is a board read in base 3.
_POSITIONS_PER_INTERRUPT = 4096

# A position's byte in the transposition table holds two answers, of two bits each: whether the
# seat to move can force a draw, and whether it can force a win.
_DRAW_SHIFT = 0
_WIN_SHIFT = 2
_IS_KNOWN = 1
_IS_FORCED = 2


class Tables(NamedTuple):
    """What is known of one game."""

    cells: int
    winning: Bools  # Indexed by one seat's bitboard: whether its stones hold a winning row.
    transpositions: Bytes  # Indexed by key. Only the pages that get used take up memory.


class _Position(NamedTuple):
    own: int  # The bitboard of the seat to move.
    other: int  # The bitboard of the other seat.
    mark: int  # The mover's stone on a board: 1 or 2.
    key: int


@functools.lru_cache(maxsize=4)
def tables_for(game: InARow) -> Tables:
    """The tables of a game, which all its agents and metrics share."""
    bitboards = np.arange(2**game.cells)
    winning = np.zeros(len(bitboards), np.bool_)
    for before, *cells, after in window_table(game.lines).tolist():
        row = sum(1 << cell for cell in cells)
        # Under the exact rule, a stone just beyond either end spoils a row. The wall has none.
        beyond = (1 << before) | (1 << after) if game.rule == "exact" else 0
        winning |= (bitboards & (row | beyond)) == row
    return Tables(game.cells, winning, np.zeros(3**game.cells, np.int8))


@kernel
def move_values(tables: Tables, boards: Bytes, seats: Ints, values: Bytes) -> None:
    """Fill `values[i, cell]` with each move's outcome under best play, for the seat to move."""
    for i in range(len(boards)):
        position = _position_of(boards[i], seats[i])
        for cell in range(tables.cells):
            if boards[i, cell] == EMPTY:
                values[i, cell] = _value_for_last_mover(tables, _after(position, cell))
            else:
                values[i, cell] = NOT_A_MOVE


@inline
def _position_of(board: Bytes, seat: int) -> _Position:
    mark = seat + 1
    own = 0
    other = 0
    key = 0
    for cell in range(len(board)):
        if board[cell] == mark:
            own |= 1 << cell
        elif board[cell] != EMPTY:
            other |= 1 << cell
        key += board[cell] * _POWERS[cell]
    return _Position(own, other, mark, key)


@inline
def _after(position: _Position, cell: int) -> _Position:
    """The position after a move, in which the other seat is to move."""
    with_stone = position.own | (1 << cell)
    key = position.key + position.mark * _POWERS[cell]
    return _Position(position.other, with_stone, 3 - position.mark, key)


@inline
def _value_for_last_mover(tables: Tables, position: _Position) -> int:
    if tables.winning[position.other] or not _can_force(tables, position, int64(DRAW)):
        return WIN
    return LOSS if _can_force(tables, position, int64(WIN)) else DRAW


@kernel
def _can_force(tables: Tables, position: _Position, goal: int) -> bool:
    """Whether the seat to move can force at least `goal`, which is `DRAW` or `WIN`."""
    shift = _WIN_SHIFT if goal == WIN else _DRAW_SHIFT
    answer = tables.transpositions[position.key] >> shift
    if answer & _IS_KNOWN:
        return bool(answer & _IS_FORCED)
    if position.key % _POSITIONS_PER_INTERRUPT == 0:
        allow_interrupt()  # The table holds only finished answers, so it stays right.

    empty = (1 << tables.cells) - 1 - position.own - position.other
    is_forced = empty == 0 and goal == DRAW
    block = NO_MOVE
    for cell in range(tables.cells):
        if (empty >> cell) & 1:
            is_forced |= tables.winning[position.own | (1 << cell)]
            if tables.winning[position.other | (1 << cell)]:
                block = cell

    # With a win to block, every other move loses at once.
    candidates = empty if block == NO_MOVE else 1 << block
    # To draw, the other seat must be kept from winning. To win, it must be kept from drawing.
    other_goal = WIN if goal == DRAW else DRAW
    for cell in range(tables.cells):
        if (candidates >> cell) & 1 and not is_forced:
            is_forced = not _can_force(tables, _after(position, cell), other_goal)
    answer = _IS_KNOWN | _IS_FORCED if is_forced else _IS_KNOWN
    tables.transpositions[position.key] |= answer << shift
    return is_forced
