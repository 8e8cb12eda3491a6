"""The one-move look-ahead that scores each cell by the open windows through it."""

import numpy as np

from grid_envs.compiled.jit import inline, kernel, section
from grid_envs.compiled.memory import stack_array
from grid_envs.core.rules.game import NO_MOVE
from grid_envs.core.rules.prng import below
from grid_envs.inarow.kernels.rules import MAX_CELLS, Lines, Rules, next_seat, seats_after
from grid_envs.inarow.kernels.threats import EMPTY_PLANE, completes, plane
from grid_envs.support.arrays import Array, Bools, Bytes

_GROWTH = 4.5  # Each stone multiplies a window's worth by this.
_DEFENCE = 0.5625  # Spoiling another seat's window, relative to adding to an equal one of our own.
_RULED_OUT = -1  # In place of a score, none of which is negative.


@kernel
def greedy_move(
    rules: Rules,
    lines: Lines,
    board: Bytes,
    threats: Bytes,
    legal: Bools,
    seat: int,
    word: np.uint64,
) -> int:
    """Win, else block the soonest win, else take the best cell. The random `word` breaks ties."""
    scores = stack_array(MAX_CELLS, np.float32)[: len(legal)]
    score_cells(rules, threats, seat, scores)
    for _ in range(rules.players):
        if _wins_on_a_legal_cell(rules, lines, board, threats, legal, seat):
            for cell in range(len(legal)):
                if not completes(rules, lines, board, threats, cell, seat):
                    scores[cell] = _RULED_OUT
            break
        seat = next_seat(rules, seat)
    return _best_legal_cell(scores, legal, word)


@inline
def score_cells(rules: Rules, threats: Bytes, seat: int, scores: Array) -> None:
    """Fill float32 `scores` with every cell's worth to `seat`, for attack and defence."""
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
            if _any(counts):  # Most planes are all zero, and looking is quicker than adding.
                for cell in range(cells):
                    scores[cell] += weight * np.float32(counts[cell])


@inline
def _any(counts: Bytes) -> bool:
    bits = np.int8(0)
    for cell in range(len(counts)):
        bits = np.int8(bits | counts[cell])
    return bool(bits)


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
def _best_legal_cell(scores: Array, legal: Bools, word: np.uint64) -> int:
    """A uniform choice among the legal cells with the top score."""
    # Floats from zero up are in the same order as their bits, and loops over int32 vectorise.
    ranks, cells = scores.view(np.int32), len(legal)
    top = np.int32(0)
    for cell in range(cells):
        ranks[cell] = ranks[cell] if legal[cell] else _RULED_OUT
        top = max(top, ranks[cell])

    ties, first_tie = np.int32(0), np.int32(cells)
    for cell in range(cells):
        tied = ranks[cell] == top
        ties = np.int32(ties + tied)
        first_tie = min(first_tie, np.int32(cell if tied else cells))

    ties_to_skip = below(word, int(ties))
    for cell in range(first_tie, cells):
        ties_to_skip -= ranks[cell] == top
        if ties_to_skip < 0:
            return cell
    return NO_MOVE
