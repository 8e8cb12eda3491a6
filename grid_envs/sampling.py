"""Random legal actions for a whole batch at once."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from grid_envs.compiled.jit import vectorised
from grid_envs.core.rules.prng import pick_each
from grid_envs.pickling import Stored
from grid_envs.support import checks
from grid_envs.support.arrays import Bytes, Ints, Words

__all__ = ["LegalSampler"]

_ALL_LEGAL = -1


class LegalSampler(Stored):
    """Samples a uniformly random legal action for each row of a batch of masks.

    It does what `envs.action_space.sample(mask=...)` does, in one compiled call:
    `sample = LegalSampler(seed=0)`, and then `envs.step(sample(info["action_mask"]))`.

    :param seed: Fixes the actions. Without a seed, they differ from run to run.
    """

    STORED: ClassVar = {"generator": "_rng", "rng_states": "_rng_states"}

    def __init__(self, seed: int | None = None) -> None:
        if seed is not None:
            seed = checks.integer("seed", seed, 0)
        self._rng = np.random.default_rng(seed)
        self._rng_states = np.empty(0, np.uint64)

    def __call__(self, masks: ArrayLike) -> Ints:
        """Take `(n, actions)` zeros and ones, or bools, and return `n` actions as int64."""
        rows = np.ascontiguousarray(masks, np.int8)
        if rows.ndim != 2:
            raise ValueError(f"masks must have the shape (n, actions), not {rows.shape}")
        count = len(rows)
        if count > len(self._rng_states):
            self._rng_states = self._rng.integers(2**64, size=count, dtype=np.uint64)
        actions = np.empty(count, np.int64)
        row = _sample(rows, self._rng_states, actions)
        if row != _ALL_LEGAL:
            raise ValueError(
                f"mask {row} must be zeros and at least one 1, not {checks.brief(rows[row])}"
            )
        return actions


@vectorised
def _sample(masks: Bytes, rng_states: Words, actions: Ints) -> int:
    """Fill `actions`, and return the first row that has no legal action, or `_ALL_LEGAL`."""
    pick_each(masks, rng_states, actions)
    for row in range(len(masks)):
        if actions[row] >= masks.shape[1] or masks[row, actions[row]] != 1:
            return row
    return _ALL_LEGAL
