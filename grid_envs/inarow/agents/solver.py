"""Exact values of small two-player games, on boards held as a bit for each cell.

Renju's fouls need two lines or six cells in one, so no board this small has any.
"""

import functools
from typing import NamedTuple

import numpy as np

from grid_envs.compiled.interrupts import allow_interrupt
from grid_envs.compiled.jit import inline, kernel
from grid_envs.core.rules.game import NO_MOVE
from grid_envs.inarow.game import MAX_PERFECT_CELLS, InARow
from grid_envs.inarow.kernels.rules import EMPTY, window_table
from grid_envs.support.arrays import Bools, Bytes, Ints

LOSS, DRAW, WIN = -1, 0, 1
NOT_A_MOVE = -2

_POWERS = 3 ** np.arange(MAX_PERFECT_CELLS, dtype=np.int64)  # A key is a board read in base 3.
# A position's byte of memory has two bits for each goal: first for a DRAW, then for a WIN.
_ASKED, _SECURED = 1, 2
_POSITIONS_PER_INTERRUPT = 4096


class Memory(NamedTuple):
    """What is known of one game."""

    cells: int
    winning: Bools  # By one seat's stones: whether they hold a winning row.
    known: Bytes  # By key. Only the pages that get used take up space.


class _Position(NamedTuple):
    own: int  # The stones of the seat to move,
    rivals: int  # and the other's.
    mark: int  # The mover's.
    key: int


@functools.lru_cache(maxsize=4)
def memory(game: InARow) -> Memory:
    stones = np.arange(2**game.cells)
    winning = np.zeros(len(stones), np.bool_)
    for before, *cells, after in window_table(game.lines).tolist():
        row = sum(1 << cell for cell in cells)
        ends = 1 << before | 1 << after if game.rule == "exact" else 0  # No stone is on the wall.
        winning |= stones & (row | ends) == row
    return Memory(game.cells, winning, np.zeros(3**game.cells, np.int8))


@kernel
def move_values(memory: Memory, boards: Bytes, seats: Ints, values: Bytes) -> None:
    """Fill `values[i, cell]` with each move's outcome under best play, for the seat to move."""
    for i in range(len(boards)):
        mark, own, rivals, key = seats[i] + 1, 0, 0, 0
        for cell in range(memory.cells):
            own |= (boards[i, cell] == mark) << cell
            rivals |= (boards[i, cell] == 3 - mark) << cell
            key += boards[i, cell] * _POWERS[cell]
        for cell in range(memory.cells):
            values[i, cell] = NOT_A_MOVE
            if boards[i, cell] == EMPTY:
                values[i, cell] = _value(memory, _after(_Position(own, rivals, mark, key), cell))


@inline
def _after(now: _Position, cell: int) -> _Position:
    return _Position(
        now.rivals, now.own | 1 << cell, 3 - now.mark, now.key + now.mark * _POWERS[cell]
    )


@inline
def _value(memory: Memory, now: _Position) -> int:
    """The outcome for the seat that has just moved."""
    value = WIN
    for goal in range(DRAW, WIN + 1):
        if memory.winning[now.rivals] or not _secures(memory, now, goal):
            break
        value = -goal
    return value


@kernel
def _secures(memory: Memory, now: _Position, goal: int) -> bool:
    """Whether the seat to move can force at least `goal`, a DRAW or a WIN."""
    answer = memory.known[now.key] >> (2 * goal)
    if answer & _ASKED:
        return bool(answer & _SECURED)
    if now.key % _POSITIONS_PER_INTERRUPT == 0:
        allow_interrupt()  # Memory holds only finished answers, so it stays right.

    free = (1 << memory.cells) - 1 - now.own - now.rivals
    secured, block = free == 0 and goal == DRAW, NO_MOVE
    for cell in range(memory.cells):
        if free >> cell & 1:
            secured |= memory.winning[now.own | 1 << cell]
            block = cell if memory.winning[now.rivals | 1 << cell] else block

    # With a win to block, every other move loses at once.
    worth_trying = free if block == NO_MOVE else 1 << block
    for cell in range(memory.cells):
        if worth_trying >> cell & 1 and not secured:
            # To draw, the rival must be kept from winning. To win, it must be kept from drawing.
            secured = not _secures(memory, _after(now, cell), WIN - goal)
    memory.known[now.key] |= (_ASKED | _SECURED if secured else _ASKED) << (2 * goal)
    return secured
