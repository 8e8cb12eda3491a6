"""A weight for each of the named reward and shaping terms."""

from grid_envs.game2048.game import Game2048

# No weight is a simple multiple of another, so one term can't pass for another.
REWARD = dict(zip(Game2048.REWARDS, (0.01, 0.7, 0.13, 17, 5, -11, 1.9), strict=True))
SHAPING = dict(zip(Game2048.SHAPING, (8.3, 1.7, 2.9, 0.6), strict=True))


def weighted(weights, terms):
    return sum(weight * terms[name] for name, weight in weights.items())
