"""Hashes of positions, for transposition tables."""

import numpy as np

from grid_envs.compiled.jit import kernel
from grid_envs.core.options import MAX_PLAYERS
from grid_envs.core.position import PHASE, TO_RESOLVE, TURN
from grid_envs.core.streams import draw, seeded_streams
from grid_envs.core.symmetry import Symmetry
from grid_envs.support.arrays import Array, Bytes, Ints, Words


class Hasher:
    """Sums a scrambled word for each occupied cell and one for the seat, as Zobrist hashing does.

    The words are fixed, so a position has the same key in every process.
    """

    def __init__(self, symmetries: list[Symmetry]) -> None:
        cells = symmetries[0].cell_order.size
        salts = seeded_streams(list(range(cells + 1)))
        self._seat_salt = salts[cells]
        # For each symmetry, the salt of the place that it moves each cell to.
        self._salts = np.array([salts[np.argsort(each.cell_order.ravel())] for each in symmetries])

    def keys(self, boards: Array, positions: Bytes, symmetric: bool) -> Words:
        """With `symmetric`, a key is the least of those of the board's turned forms."""
        salts = self._salts if symmetric else self._salts[:1]
        flat = np.ascontiguousarray(boards, np.int64).reshape(len(boards), salts.shape[1])
        # An afterstate differs from the same board with a seat to move.
        turns = positions[:, TURN] + MAX_PLAYERS * (positions[:, PHASE] == TO_RESOLVE)
        keys: Words = turns.astype(np.uint64) + self._seat_salt
        _hash(flat, salts, np.empty(1, np.uint64), keys)
        return keys


@kernel
def _hash(boards: Ints, salts: Words, scratch: Words, keys: Words) -> None:
    """Turn each of `keys` from the seat's salted word into the position's key."""
    for i in range(len(boards)):
        of_seat, least = draw(keys, i), ~np.uint64(0)
        for symmetry in range(len(salts)):
            key = of_seat
            for cell in range(boards.shape[1]):
                if boards[i, cell] != 0:
                    scratch[0] = salts[symmetry, cell] + np.uint64(boards[i, cell])
                    key += draw(scratch, 0)
            least = min(least, key)
        keys[i] = least
