"""Hashes of positions, for transposition tables."""

import numpy as np

from grid_envs.compiled.jit import inline, kernel
from grid_envs.compiled.memory import stack_array
from grid_envs.core.rules.options import MAX_PLAYERS
from grid_envs.core.rules.position import PHASE, TO_RESOLVE, TURN
from grid_envs.core.rules.prng import random_bits
from grid_envs.support.arrays import Bytes, Ints, Words


@kernel
def fill_keys(boards: Ints, positions: Bytes, cell_orders: Ints, keys: Words) -> None:
    """Lower each of `keys` to the least hash of a flat board's turned forms.

    A hash sums a scrambled word for each occupied cell and one for the seat, as Zobrist hashing
    does. The words are fixed, so a position has the same key in every process.
    """
    for i in range(len(boards)):
        # An afterstate differs from the same board with a seat to move.
        turn = positions[i, TURN] + MAX_PLAYERS * (positions[i, PHASE] == TO_RESOLVE)
        for order in cell_orders:
            key = _word(len(order), turn)
            for cell in range(len(order)):
                if boards[i, order[cell]] != 0:
                    key += _word(cell, boards[i, order[cell]])
            keys[i] = min(keys[i], key)


@inline
def _word(place: int, value: int) -> np.uint64:
    stream = stack_array(1, np.uint64)
    stream[0] = place
    stream[0] = random_bits(stream, 0) + np.uint64(value)
    return random_bits(stream, 0)
