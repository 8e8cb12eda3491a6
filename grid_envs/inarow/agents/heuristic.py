"""The one-move look-ahead that scores each cell by the open windows through it."""

import numpy as np

from grid_envs.compiled.jit import inline, kernel, section
from grid_envs.core.streams import below
from grid_envs.inarow.rules import Lines, next_seat, seats_after
from grid_envs.inarow.threats import completes, plane
from grid_envs.support.arrays import Array, Bytes, Struct

_GROWTH = 4.5  # Each stone multiplies a window's worth by this.
_DEFENCE = 0.5625  # Spoiling another seat's window, relative to adding to an equal one of our own.


@inline
def _any(counts: Bytes) -> bool:
    bits = np.int8(0)
    for cell in range(len(counts)):
        bits = np.int8(bits | counts[cell])
    return bool(bits)


@inline
def score_cells(rules: Struct, threats: Bytes, seat: int, scores: Array) -> None:
    """Fill float32 `scores` with every cell's worth to `seat`, for attack and defence."""
    cells = threats.shape[1]
    for cell in range(cells):
        scores[cell] = threats[0, cell]
    for owner in range(rules.players):
        # Seats that move sooner matter more.
        turns = seats_after(rules, seat, owner)
        weight = np.float32(1.0 if turns == 0 else _DEFENCE / turns)
        for stones in range(1, rules.k):
            weight *= np.float32(_GROWTH)
            counts = threats[plane(rules, owner, stones)]
            for cell in range(cells if _any(counts) else 0):
                scores[cell] += weight * np.float32(counts[cell])


@section
def _keep_urgent(
    rules: Struct,
    lines: Lines,
    board: Bytes,
    threats: Bytes,
    legal: Bytes,
    seat: int,
    scores: Array,
) -> None:
    """If anyone can win at once, rule out every cell but those of the soonest such win."""
    for _ in range(rules.players):
        near = _any(threats[plane(rules, seat, rules.k - 1)])
        for cell in range(len(legal) if near else 0):
            if legal[cell] and completes(rules, lines, board, threats, cell, seat):
                for other in range(len(legal)):
                    if not completes(rules, lines, board, threats, other, seat):
                        scores[other] = -1
                return
        seat = next_seat(rules, seat)


@kernel
def greedy_move(
    rules: Struct,
    lines: Lines,
    board: Bytes,
    threats: Bytes,
    legal: Bytes,
    seat: int,
    word: np.uint64,
    scores: Array,
) -> int:
    """Win, else block the soonest win, else take the best cell. `word` breaks ties."""
    score_cells(rules, threats, seat, scores)
    _keep_urgent(rules, lines, board, threats, legal, seat, scores)
    # Non-negative floats order as their bits do, and integer loops vectorise.
    ranks = scores.view(np.int32)
    best = ties = np.int32(0)
    for cell in range(len(legal)):
        ranks[cell] = ranks[cell] if legal[cell] else -1
        best = max(best, ranks[cell])
    first = np.int32(len(legal))
    for cell in range(len(legal)):
        ties = np.int32(ties + (ranks[cell] == best))
        first = min(first, np.int32(cell if ranks[cell] == best else len(legal)))
    nth = below(word, ties)  # type: ignore[arg-type]
    for cell in range(first, len(legal)):
        nth -= ranks[cell] == best
        if nth < 0:
            return cell
    return -1
