"""What an outcome pays, and the named shaping potentials. `turns.pay` has the named rewards."""

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel
from grid_envs.core.episode import span
from grid_envs.core.turns import NOBODY
from grid_envs.inarow.rules import EMPTY
from grid_envs.inarow.threats import plane, total
from grid_envs.support.arrays import Bytes, Floats, Ints, Struct

THREATS, CENTER = range(2)  # Places in `rules.shaping_weights`.


@inline
def payoff(players: int, winner: int, seat: int) -> float:
    """A finished game's outcome, whatever the `reward` option: a win is 1, and losers share -1."""
    if winner == NOBODY:
        return 0.0
    return 1.0 if winner == seat else -1.0 / (players - 1)


@kernel
def potential(rules: Struct, board: Bytes, threats: Bytes | None, i: int, seat: int) -> float:
    """The weighted sum of the named potentials of a game in progress, as `seat` sees it.

    The game's counts are `threats[i]`, which may be None unless the `threats` term has a weight.
    """
    weights, value = rules.shaping_weights, 0.0
    if threats is not None and weights[THREATS] != 0:
        value += weights[THREATS] * _lead_in_threats(rules, threats[i], seat)
    if weights[CENTER] != 0:
        value += weights[CENTER] * _lead_in_the_centre(rules, board, seat)
    return value


@kernel
def potentials(
    rules: Struct, boards: Bytes, threats: Bytes | None, seats: Ints, out: Floats
) -> None:
    """Fill `out` with each game's `potential`."""
    for i in range(len(boards)):
        out[i] = potential(rules, boards[i], threats, i, seats[i])


@inline
def _lead_in_threats(rules: Struct, threats: Bytes, seat: int) -> float:
    """Seats own their open windows, and each missing stone divides a window's worth by 4."""
    own = everyones = 0.0
    for owner in range(rules.players):
        worth = 0.0
        for stones in range(1, rules.k):
            worth = (worth + total(threats, plane(rules, owner, stones))) / 4
        everyones += worth
        own += worth * (owner == seat)
    return float(_lead(rules, own, everyones) / rules.k)


@inline
def _lead_in_the_centre(rules: Struct, board: Bytes, seat: int) -> float:
    """Seats own their stones, each worth from 1 at the centre to 0 in a corner."""
    own = everyones = np.int32(0)  # Narrow sums vectorise best.
    mark = np.int8(seat + 1)
    for cell in span(0, len(board) - 1):
        closeness = rules.closeness[cell]
        own = np.int32(own + closeness * (board[cell] == mark))
        everyones = np.int32(everyones + closeness * (board[cell] != EMPTY))
    return float(_lead(rules, int64(own), int64(everyones)) / rules.full_closeness)


@inline
def _lead(rules: Struct, own: float, everyones: float) -> float:
    """A seat's worth less the mean of the others'. Over all the seats, it sums to zero."""
    return float(own - (everyones - own) / (rules.players - 1))
