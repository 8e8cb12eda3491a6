"""What an outcome pays, and the named shaping potentials."""

import numpy as np

from grid_envs.compiled.jit import inline
from grid_envs.core.turns import NOBODY
from grid_envs.support.arrays import Array, Bytes, Ints


@inline
def payoff(players: int, winner: int, seat: int) -> float:
    """A win pays 1, and the losers share -1."""
    if winner == NOBODY:
        return 0.0
    return 1.0 if winner == seat else -1.0 / (players - 1)


def outcome_rewards(players: int, winner: int, forfeited: bool) -> list[float]:
    """What the end of a game pays each seat but the one that moved. They share a forfeit's +1."""
    return [1 / (players - 1) if forfeited else payoff(players, winner, s) for s in range(players)]


def threat_worth(threats: Bytes, players: int, k: int) -> Array:
    """Each seat's open windows, `(n, players)`: each missing stone divides one's worth by 4."""
    windows = threats[:, 1:].sum(2).reshape(len(threats), players, k - 1) / k
    return np.asarray((windows * 4.0 ** np.arange(1 - k, 0)).sum(2))


def central_worth(boards: Bytes, players: int) -> Array:
    """Each seat's stones, `(n, players)`: 1 at the centre, falling to 0 in the corners."""
    rows, cols = (np.abs(np.linspace(-1, 1, side)) for side in boards.shape[1:])
    closeness = 1 - (rows[:, None] + cols) / 2
    return np.stack([((boards == seat + 1) * closeness).sum((1, 2)) for seat in range(players)], 1)


def advantage(worth: Array, seats: Ints) -> Array:
    """Each given seat's worth less the mean of the others'. Over all seats it sums to zero."""
    own = worth[np.arange(len(seats)), seats]
    return np.asarray(own - (worth.sum(1) - own) / (worth.shape[1] - 1))
