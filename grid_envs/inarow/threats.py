"""Counts of open windows, kept up to date stone by stone.

A window is k cells in a row. It is open while it holds the stones of at most one seat. For each
cell, plane 0 counts the empty windows through it, and `plane(seat, j)` the open ones that hold
j of that seat's stones, for j from 1 to k - 1.
"""

import numpy as np

from grid_envs.compiled.jit import inline, kernel
from grid_envs.core.episode import span
from grid_envs.inarow.rules import AXES, EMPTY, Lines, wins
from grid_envs.support.arrays import Bytes, Struct


def plane_count(players: int, k: int) -> int:
    return 1 + players * (k - 1)


@inline
def plane(rules: Struct, seat: int, stones: int) -> int:
    index: int = seat * (rules.k - 1) + stones
    return index


def empty_windows(lines: Lines) -> Bytes:
    """Plane 0 of an empty board."""
    inside, k = lines != len(lines), lines.shape[2] // 2
    return np.asarray((inside[:, :, 1 : k + 1] & inside[:, :, k:-1]).sum((1, 2)), np.int8)


@inline
def clear(blank: Bytes, threats: Bytes) -> None:
    """Set the counts to those of an empty board, whose plane 0 is `blank`."""
    for entry in range(threats.size):
        threats.flat[entry] = 0
    for cell in range(len(blank)):
        threats[0, cell] = blank[cell]


@kernel
def update(
    rules: Struct, lines: Lines, board: Bytes, threats: Bytes, cell: int, mark: int, sign: int
) -> None:
    """Count a stone in (`sign` 1) or out (-1). Its cell must be empty during the call."""
    k = rules.k
    for axis in range(AXES):
        line = lines[cell, axis]
        pieces = EMPTY
        for place in span(1, 2 * k):
            pieces |= board[line[place]]
        if pieces == EMPTY:  # The commonest case on a large board.
            _shift(threats, line, 0, plane(rules, mark - 1, 1), 1, 2 * k, k, sign)
            continue
        # A window is open if it holds no wall and no two different marks: `start` is the first
        # place that a window ending at `end` can begin at.
        start, stones, owner, latest, source, target, first = 1, 0, EMPTY, 0, -1, -1, 0
        for end in range(1, 2 * k + 1):
            piece = int(np.int64(board[line[np.uint64(end)]]))
            taken = piece != EMPTY
            start = latest + 1 if taken & (piece != owner) else start
            owner, latest = piece if taken else owner, end if taken else latest
            stones += taken
            if end < k:
                continue
            is_open = (end < 2 * k) & (end - k + 1 >= start) & ((owner > 0) | (stones == 0))
            now = plane(rules, owner - 1, stones) * (stones > 0) if is_open else -1
            if now != source:
                # The windows that ended from `first` up to here all move between the same planes.
                if source >= 0:
                    _shift(threats, line, source, target, first - k + 1, end, end - first, sign)
                grows = ((stones == 0) | (owner == mark)) & (stones + 1 < k)
                source, target, first = (
                    now,
                    plane(rules, mark - 1, stones + 1) if grows else -1,
                    end,
                )
            stones -= board[line[np.uint64(end - k + 1)]] != EMPTY


@inline
def _shift(
    threats: Bytes, line: Lines, source: int, target: int, low: int, high: int, most: int, sign: int
) -> None:
    """Move a run of `most` windows, over places `low` to `high`, to plane `target`, if any."""
    before, after, gain = threats[source], threats[max(target, 0)], sign * (target >= 0)
    for place in range(low, high):
        cell, windows = line[np.uint64(place)], min(place - low + 1, high - place, most)
        before[cell] -= sign * windows
        after[cell] += gain * windows


@inline
def completes(
    rules: Struct, lines: Lines, board: Bytes, threats: Bytes, cell: int, seat: int
) -> bool:
    """Whether `seat` could win on `cell`: the counts rule out nearly every cell at once."""
    if threats[plane(rules, seat, rules.k - 1), cell] == 0 or board[cell] != EMPTY:
        return False
    return wins(rules, lines, board, cell, seat + 1)
