"""How Gymnasium's `np_random` and `np_random_seed` reach the games' own RNG states."""

import secrets

import numpy as np

from grid_envs.support.arrays import Words
from grid_envs.support.checks import brief

UNKNOWN_SEED = -1  # Gymnasium's `np_random_seed` when no one seed would replay the games.
_FRESH_BIT = 1 << 61  # Every fresh seed has this bit, far above any seed that people choose.


def fresh_seed() -> int:
    """Return a seed for an env that is given none, with room to add a game's index in 64 bits."""
    return _FRESH_BIT | secrets.randbits(61)


def is_chosen(seed: int) -> bool:
    """Whether an env's `np_random_seed` came from its caller, and not from `fresh_seed`."""
    return 0 <= seed < _FRESH_BIT


def sampled_rng_states(generator: object, count: int) -> Words:
    """Sample an RNG state for each of `count` games from a user's generator."""
    if not isinstance(generator, np.random.Generator):
        raise TypeError(f"np_random must be a numpy.random.Generator, not {brief(generator)}")
    return generator.integers(2**64, size=count, dtype=np.uint64)
