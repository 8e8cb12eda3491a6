"""A cache of a network's latest answers, since a search revisits much of the last move's tree."""

import numpy as np

from grid_envs.core.players.evaluator import Evaluate
from grid_envs.support.arrays import Array, Bools, Ints


class EvaluationCache:
    """A hash table in which each new answer replaces the one that had its slot.

    The hash only chooses the slot. An answer is reused for the very same observation and mask.

    :param observations: With `masks`, any small batch. It tells the shapes of keys and answers.
    """

    def __init__(self, evaluate: Evaluate, slots: int, observations: Array, masks: Bools) -> None:
        self._evaluate = evaluate
        key_length = _keys(observations, masks).shape[1]
        self._keys = np.zeros((slots, key_length), np.uint32)
        self._is_filled = np.zeros(slots, np.bool_)
        rng = np.random.default_rng(0)
        self._multipliers = rng.integers(2**64, size=key_length, dtype=np.uint64)
        logits, values = evaluate(observations, masks)
        self._logits = np.zeros((slots, *np.shape(logits)[1:]), np.float32)
        self._values = np.zeros((slots, *np.shape(values)[1:]), np.float32)

    def __call__(self, observations: Array, masks: Bools) -> tuple[Array, Array]:
        keys = _keys(observations, masks)
        slots = self._slots(keys)
        is_hit = self._is_filled[slots] & (self._keys.take(slots, 0) == keys).all(1)
        logits = self._logits.take(slots, 0)
        values = self._values.take(slots, 0)
        misses = np.flatnonzero(~is_hit)
        if len(misses):
            answer = self._evaluate(observations.take(misses, 0), masks[misses])
            logits[misses], values[misses] = answer
            # NumPy doesn't promise which of two writes to one slot lasts, so each slot gets one.
            new_slots, firsts = np.unique(slots[misses], return_index=True)
            rows = misses[firsts]
            self._is_filled[new_slots] = True
            self._keys[new_slots] = keys.take(rows, 0)
            self._logits[new_slots] = logits.take(rows, 0)
            self._values[new_slots] = values.take(rows, 0)
        return logits, values

    def _slots(self, keys: Array) -> Ints:
        """Multiply-shift hashing."""
        hashes = np.einsum("nw,w->n", keys, self._multipliers) >> np.uint64(32)
        slots: Ints = hashes.astype(np.int64) % len(self._keys)
        return slots


def _keys(observations: Array, masks: Bools) -> Array:
    """The bytes of each observation and its mask, as a row of uint32."""
    parts = [
        np.ascontiguousarray(part).reshape(len(masks), -1).view(np.uint8)
        for part in (observations, masks)
    ]
    length = sum(part.shape[1] for part in parts)
    padding = np.zeros((len(masks), -length % 4), np.uint8)
    return np.hstack([*parts, padding]).view(np.uint32)
