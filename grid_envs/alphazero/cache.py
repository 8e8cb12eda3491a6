"""Remembering a network's latest answers, since a search meets much of the one before it again."""

import numpy as np

from grid_envs.core.evaluator import Evaluate
from grid_envs.support.arrays import Array, Bools


class Cache:
    """A table in which each new answer replaces whichever had its slot."""

    def __init__(self, evaluate: Evaluate, slots: int, sample: Array, masks: Bools) -> None:
        self._evaluate, self._keys = evaluate, np.full(slots, np.nan)
        # A key is a sum of whole numbers if the observation holds such, and so it is exact.
        self._weights = np.random.default_rng(0).integers(2**40, size=sample[0].size).astype(float)
        self._answers = [
            np.empty((slots, *np.shape(part)[1:]), np.float32) for part in evaluate(sample, masks)
        ]

    def forget(self) -> None:
        """Call when the weights have changed."""
        self._keys[:] = np.nan

    def __call__(self, observations: Array, masks: Bools) -> tuple[Array, Array]:
        keys = np.einsum("nf,f->n", observations.reshape(len(masks), -1), self._weights)
        slots = (keys % len(self._keys)).astype(np.int64)
        logits, values = (table.take(slots, 0) for table in self._answers)
        if len(new := np.flatnonzero(self._keys[slots] != keys)):
            logits[new], values[new] = self._evaluate(observations.take(new, 0), masks[new])
            self._keys[slots[new]] = keys[new]
            for table, answer in zip(self._answers, (logits, values), strict=True):
                table[slots[new]] = answer[new]
        return logits, values
