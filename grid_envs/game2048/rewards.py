"""What a move pays, and the named shaping potentials."""

import math

import numpy as np

from grid_envs.compiled.jit import inline
from grid_envs.core.episode import span
from grid_envs.game2048.rules import EMPTY
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints, Struct

SCORE, LOG_SCORE, SURVIVAL, WIN = range(4)


@inline
def pay(
    rules: Struct, moved: Bools, gains: Ints, wins: Bools, rewards: Floats, first: int, last: int
) -> None:
    """Set the reward of each game that moved. A move `wins` if it first reaches the goal."""
    if rules.reward == LOG_SCORE:  # Apart, because a logarithm keeps a loop from vectorising.
        for i in span(first, last):
            if moved[i]:
                rewards[i] = math.log2(1.0 + gains[i])
    else:
        for i in span(first, last):
            if moved[i]:
                point = (rules.reward == SURVIVAL) | wins[i]
                rewards[i] = gains[i] if rules.reward == SCORE else point


def _empty(boards: Bytes) -> Array:
    """The share of cells that are empty."""
    return np.asarray((boards == EMPTY).mean((1, 2)))


def _monotonic(boards: Bytes) -> Array:
    """Minus how far the lines are from sorted, per cell: the lesser of each one's ups and downs."""
    tiles = np.maximum(boards, 0)
    disorder = np.zeros(len(boards))
    for axis in (1, 2):
        steps = np.diff(tiles, axis=axis)
        disorder += np.minimum(steps.clip(min=0).sum(axis), -steps.clip(max=0).sum(axis)).sum(1)
    return np.asarray(-disorder / boards[0].size)


def _corner(boards: Bytes) -> Array:
    """1 if a largest tile is in a corner."""
    corners = boards[:, [0, 0, -1, -1], [0, -1, 0, -1]]
    return np.asarray(corners.max(1) == boards.max((1, 2)), np.float64)


def _smooth(boards: Bytes) -> Array:
    """Minus the exponent gaps between touching tiles, per cell."""
    gaps = np.zeros(len(boards))
    for a, b in ((boards[:, 1:], boards[:, :-1]), (boards[:, :, 1:], boards[:, :, :-1])):
        gaps += (np.abs(a - b) * ((a > 0) & (b > 0))).sum((1, 2))
    return np.asarray(-gaps / boards[0].size)


POTENTIALS = {"empty": _empty, "monotonic": _monotonic, "corner": _corner, "smooth": _smooth}
"""Each maps exponent boards `(n, rows, cols)` to `(n,)`."""
