"""Remembering a network's latest answers, since a search meets much of the one before it again."""

import numpy as np

from grid_envs.core.players.evaluator import Evaluate
from grid_envs.support.arrays import Array, Bools


class Cache:
    """A table in which each new answer replaces whichever had its slot.

    A hash only chooses the slot. An answer is reused for the very same observation and mask.
    """

    def __init__(self, evaluate: Evaluate, slots: int, sample: Array, masks: Bools) -> None:
        self._evaluate = evaluate
        words = _keys(sample, masks).shape[1]
        self._keys = np.zeros((slots, words), np.uint32)
        self._is_filled = np.zeros(slots, np.bool_)
        self._multipliers = np.random.default_rng(0).integers(2**64, size=words, dtype=np.uint64)
        self._answers = [
            np.zeros((slots, *np.shape(part)[1:]), np.float32) for part in evaluate(sample, masks)
        ]

    def __call__(self, observations: Array, masks: Bools) -> tuple[Array, Array]:
        keys = _keys(observations, masks)
        hashes = np.einsum("nw,w->n", keys, self._multipliers) >> np.uint64(32)  # Multiply-shift.
        slots = hashes.astype(np.int64) % len(self._keys)
        is_known = self._is_filled[slots] & (self._keys.take(slots, 0) == keys).all(1)
        logits, values = (table.take(slots, 0) for table in self._answers)
        if len(new := np.flatnonzero(~is_known)):
            logits[new], values[new] = self._evaluate(observations.take(new, 0), masks[new])
            # NumPy doesn't promise which of two writes to one slot lasts.
            taken, first = np.unique(slots[new], return_index=True)
            self._is_filled[taken] = True
            for table, rows in zip(
                (self._keys, *self._answers), (keys, logits, values), strict=True
            ):
                table[taken] = rows.take(new[first], 0)
        return logits, values


def _keys(observations: Array, masks: Bools) -> Array:
    """The bytes of each observation and mask, as a row of words."""
    parts = [np.ascontiguousarray(each).reshape(len(masks), -1) for each in (observations, masks)]
    padding = np.zeros((len(masks), -sum(part[0].nbytes for part in parts) % 4), np.uint8)
    return np.hstack([*(part.view(np.uint8) for part in parts), padding]).view(np.uint32)
