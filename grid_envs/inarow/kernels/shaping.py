"""The named shaping potentials. Each is a seat's value less the mean of the other seats' values.

Conditions are multiplied as 0 or 1, so that the loops have no branches and vectorise.
"""

import numpy as np

from grid_envs.compiled.jit import inline, int64, span
from grid_envs.inarow.kernels.rules import EMPTY, Rules
from grid_envs.inarow.kernels.threats import plane, total
from grid_envs.support.arrays import Array, Bytes


@inline
def lead_in_threats(rules: Rules, threats: Bytes, seat: int) -> float:
    """The `threats` potential. An open window has the value 4 ** -(its missing stones)."""
    own = 0.0
    all_seats = 0.0
    for owner in range(rules.players):
        value = 0.0
        for stones in range(1, rules.k):  # Horner's rule, from the emptiest windows on.
            value = (value + total(threats, plane(rules, owner, stones))) / 4
        all_seats += value
        own += value * (owner == seat)
    return _lead(rules, own, all_seats) / rules.k  # A plane counts each window in k cells.


def closeness(rows: int, cols: int) -> Array:
    """How central each cell is: 0 in a corner, and `2 * (rows - 1) * (cols - 1)` at the centre."""
    down = np.abs(2 * np.arange(rows) - (rows - 1)) * (cols - 1)
    across = np.abs(2 * np.arange(cols) - (cols - 1)) * (rows - 1)
    return np.array(2 * (rows - 1) * (cols - 1) - down[:, None] - across, np.int16).ravel()


@inline
def lead_in_the_centre(rules: Rules, closeness: Array, board: Bytes, seat: int) -> float:
    """The `center` potential. A stone's value goes from 1 at the centre to 0 in a corner."""
    own = np.int32(0)  # Narrow sums vectorise best.
    all_seats = np.int32(0)
    mark = np.int8(seat + 1)
    for cell in span(0, len(closeness)):
        own = np.int32(own + closeness[cell] * (board[cell] == mark))
        all_seats = np.int32(all_seats + closeness[cell] * (board[cell] != EMPTY))
    return _lead(rules, int64(own), int64(all_seats)) / (2 * (rules.rows - 1) * (rules.cols - 1))


@inline
def _lead(rules: Rules, own: float, all_seats: float) -> float:
    return own - (all_seats - own) / (rules.players - 1)
