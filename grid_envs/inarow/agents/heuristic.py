"""The `greedy` agent's move, which scores each cell by the open windows through it.

A window is k cells in a line. It is open for a seat if it holds no other seat's stone.
"""

import numpy as np

from grid_envs.compiled.jit import inline, kernel, section
from grid_envs.compiled.memory import stack_array
from grid_envs.core.rules.game import NO_MOVE
from grid_envs.core.rules.prng import below
from grid_envs.inarow.kernels.rules import MAX_CELLS, Lines, Rules, next_seat, seats_after
from grid_envs.inarow.kernels.threats import EMPTY_PLANE, completes, plane
from grid_envs.support.arrays import Array, Bools, Bytes

_GROWTH = 4.5  # Each stone multiplies a window's value by this.
_DEFENCE = 0.5625  # The value of spoiling another seat's window, relative to extending one's own.
_RULED_OUT = -1  # In place of a score, none of which is negative.


@kernel
def greedy_move(
    rules: Rules,
    lines: Lines,
    board: Bytes,
    threats: Bytes,
    legal: Bools,
    seat: int,
    bits: np.uint64,
) -> int:
    """Win, else block the soonest win, else take the best cell. The random `bits` break ties."""
    scores = stack_array(MAX_CELLS, np.float32)[: len(legal)]
    score_cells(rules, threats, seat, scores)
    for _ in range(rules.players):  # The mover comes first, and then the others in turn.
        if _wins_on_a_legal_cell(rules, lines, board, threats, legal, seat):
            for cell in range(len(legal)):
                if not completes(rules, lines, board, threats, cell, seat):
                    scores[cell] = _RULED_OUT
            break
        seat = next_seat(rules, seat)
    return _best_legal_cell(scores, legal, bits)


@inline
def score_cells(rules: Rules, threats: Bytes, seat: int, scores: Array) -> None:
    """Fill float32 `scores` with every cell's value to `seat`, for attack and defence."""
    cells = len(scores)
    for cell in range(cells):
        scores[cell] = threats[EMPTY_PLANE, cell]
    for owner in range(rules.players):
        # Seats that move sooner matter more.
        turns = seats_after(rules, seat, owner)
        weight = np.float32(1.0 if turns == 0 else _DEFENCE / turns)
        for stones in range(1, rules.k):
            weight *= np.float32(_GROWTH)
            counts = threats[plane(rules, owner, stones)]
            if _any(counts):  # Most planes are all zero, and testing is quicker than adding.
                for cell in range(cells):
                    scores[cell] += weight * np.float32(counts[cell])


@inline
def _any(counts: Bytes) -> bool:
    """Whether any count is not 0. With no early exit, the loop vectorises."""
    union = np.int8(0)
    for cell in range(len(counts)):
        union = np.int8(union | counts[cell])
    return bool(union)


@section
def _wins_on_a_legal_cell(
    rules: Rules, lines: Lines, board: Bytes, threats: Bytes, legal: Bools, seat: int
) -> bool:
    if _any(threats[plane(rules, seat, rules.k - 1)]):
        for cell in range(len(legal)):
            if legal[cell] and completes(rules, lines, board, threats, cell, seat):
                return True
    return False


@section
def _best_legal_cell(scores: Array, legal: Bools, bits: np.uint64) -> int:
    """A uniform choice among the legal cells with the top score."""
    # Floats from zero up are in the same order as their bits, and loops over int32 vectorise.
    # For the same reason, the loops below add booleans instead of branching on them.
    ranks = scores.view(np.int32)
    cells = len(legal)
    top = np.int32(0)
    for cell in range(cells):
        ranks[cell] = ranks[cell] if legal[cell] else _RULED_OUT
        top = max(top, ranks[cell])

    ties = np.int32(0)
    first_tie = np.int32(cells)
    for cell in range(cells):
        tied = ranks[cell] == top
        ties = np.int32(ties + tied)
        first_tie = min(first_tie, np.int32(cell if tied else cells))

    ties_to_skip = below(bits, int(ties))
    for cell in range(first_tie, cells):
        ties_to_skip -= ranks[cell] == top
        if ties_to_skip < 0:
            return cell
    return NO_MOVE
