"""The named shaping potentials. Each is a seat's worth less the mean of the others'."""

import numpy as np

from grid_envs.compiled.jit import inline, int64, span
from grid_envs.inarow.kernels.rules import EMPTY, Rules
from grid_envs.inarow.kernels.threats import plane, total
from grid_envs.support.arrays import Array, Bytes


@inline
def lead_in_threats(rules: Rules, threats: Bytes, seat: int) -> float:
    """Seats own their open windows, and each missing stone divides a window's worth by 4."""
    own = everyones = 0.0
    for owner in range(rules.players):
        worth = 0.0
        for stones in range(1, rules.k):
            worth = (worth + total(threats, plane(rules, owner, stones))) / 4
        everyones += worth
        own += worth * (owner == seat)
    return _lead(rules, own, everyones) / rules.k


def closeness(rows: int, cols: int) -> Array:
    """Each cell's to the centre: 0 in a corner, and `2 * (rows - 1) * (cols - 1)` at the centre."""
    down = np.abs(2 * np.arange(rows) - (rows - 1)) * (cols - 1)
    across = np.abs(2 * np.arange(cols) - (cols - 1)) * (rows - 1)
    return np.array(2 * (rows - 1) * (cols - 1) - down[:, None] - across, np.int16).ravel()


@inline
def lead_in_the_centre(rules: Rules, closeness: Array, board: Bytes, seat: int) -> float:
    """Seats own their stones, each worth from 1 at the centre to 0 in a corner."""
    own = everyones = np.int32(0)  # Narrow sums vectorise best.
    mark = np.int8(seat + 1)
    for cell in span(0, len(closeness)):
        own = np.int32(own + closeness[cell] * (board[cell] == mark))
        everyones = np.int32(everyones + closeness[cell] * (board[cell] != EMPTY))
    return _lead(rules, int64(own), int64(everyones)) / (2 * (rules.rows - 1) * (rules.cols - 1))


@inline
def _lead(rules: Rules, own: float, everyones: float) -> float:
    return own - (everyones - own) / (rules.players - 1)
