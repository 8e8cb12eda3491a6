"""Checking a board that a user starts from, and finding moves that lead to it."""

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel
from grid_envs.inarow.kernels import renju
from grid_envs.inarow.kernels.moves import WINNER
from grid_envs.inarow.kernels.rules import AXES, BLACK, EMPTY, RULES, Lines, Rules, wins
from grid_envs.inarow.notation import marks
from grid_envs.support.arrays import Bytes, Ints

_ATTEMPTS = 300  # How many orders are tried before a board is taken to be out of reach.


def seat_to_move(cells: Bytes, players: int) -> int:
    """The seat to move, from the number of stones that each seat has."""
    counts = np.bincount(cells.ravel(), minlength=players + 1)[1:].tolist()
    made: int = sum(counts)
    expected = [len(range(seat, made, players)) for seat in range(players)]
    if counts != expected:
        raise ValueError(
            f"board: the seats have {counts} stones, which doesn't fit the turn order: "
            f"after {made} moves they have {expected}"
        )
    return made % players


def moves_to(rules: Rules, lines: Lines, shapes: Ints | None, board: Bytes) -> list[int]:
    """Legal moves that lead to a flat board of stones. The same board always gives the same moves.

    The search works backwards, and takes stones off in one order of preference after another. Under
    the freestyle rule the first order will do. Under the other rules, an order may pass through a
    winning row on its way to a longer one, or place a black stone where it is forbidden.
    """
    cells = board[: len(lines)]
    seat_to_move(cells, rules.players)  # This checks the numbers of stones.
    if board[WINNER] != EMPTY:
        winner = marks(rules.players)[board[WINNER] - 1]
        raise ValueError(f"board: the game is already decided: {winner} has won")
    stones = np.flatnonzero(cells).astype(np.int64)
    moves = np.empty_like(stones)
    order = stones[::-1].copy()
    priority = np.zeros(len(stones))
    rng = np.random.default_rng(0)
    for _ in range(1 + _ATTEMPTS):
        remaining = board.copy()
        if _take_back_all(rules, lines, shapes, remaining, order, moves):
            return list(moves.tolist())
        # Stones that got stuck are tried earlier next time, and random noise breaks the ties.
        stuck = np.where(remaining[stones] != EMPTY, 1.0, 0.0)
        priority = priority / 2 + stuck + rng.random(len(stones))
        order = stones[np.argsort(-priority)]
    raise ValueError(
        f"board: found no order of legal moves that leads to it under rule={RULES[rules.rule]!r}"
    )


@kernel
def _take_back_all(
    rules: Rules, lines: Lines, shapes: Ints | None, board: Bytes, stones: Ints, moves: Ints
) -> bool:
    """Empty the board from the last move to the first, list the `moves`, and say if that worked.

    Each step takes off the first of `stones` that can have been the last move.
    """
    for made in range(len(moves) - 1, -1, -1):
        mark = made % rules.players + 1
        for cell in stones:
            if board[cell] == mark and _take_back(rules, lines, shapes, board, cell, mark):
                moves[made] = cell
                break
        else:
            return False
    return True


@inline
def _take_back(
    rules: Rules, lines: Lines, shapes: Ints | None, board: Bytes, cell: int, mark: int
) -> bool:
    """Take a stone off if it can have been the last move: a legal one, in a game not yet won."""
    board[cell] = EMPTY
    possible = True
    for axis in range(AXES):
        for place in (rules.k - 1, rules.k + 1):
            beside = int64(lines[cell, axis, place])
            if board[beside] == mark and wins(rules, lines, board, beside, mark):
                possible = False
    if shapes is not None and mark == BLACK and renju.is_foul(lines, shapes, board, cell):
        possible = False
    if not possible:
        board[cell] = mark
    return possible
