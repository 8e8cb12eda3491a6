"""How Gymnasium's `np_random` and `np_random_seed` reach the games' own random streams."""

import secrets

import numpy as np

from grid_envs.support.arrays import Words
from grid_envs.support.checks import brief

UNKNOWN_SEED = -1  # Gymnasium's `np_random_seed` when no one seed would replay the games.
_DRAWN = 1 << 61  # A bit that every drawn seed has, far above any seed that people choose.


def fresh_seed() -> int:
    """The seed of an env that is given none. It leaves room to add a game's index in 64 bits."""
    return _DRAWN | secrets.randbits(61)


def is_chosen(seed: int) -> bool:
    """Whether an env's `np_random_seed` was given to it, and not drawn."""
    return 0 <= seed < _DRAWN


def sampled_rng_states(generator: object, count: int) -> Words:
    """Start streams from a user's generator, with one draw each."""
    if not isinstance(generator, np.random.Generator):
        raise TypeError(f"np_random must be a numpy.random.Generator, not {brief(generator)}")
    return generator.integers(2**64, size=count, dtype=np.uint64)
