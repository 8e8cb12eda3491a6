"""Zobrist hashes of positions, for transposition tables."""

import numpy as np

from grid_envs.compiled.jit import inline, kernel
from grid_envs.compiled.memory import stack_array
from grid_envs.core.rules.options import MAX_PLAYERS
from grid_envs.core.rules.position import PHASE, TO_RESOLVE, TURN
from grid_envs.core.rules.prng import random_bits
from grid_envs.support.arrays import Bytes, Ints, Words


@kernel
def fill_keys(boards: Ints, positions: Bytes, cell_orders: Ints, keys: Words) -> None:
    """Set each of `keys` to the least hash of a flat board under the symmetries in `cell_orders`.

    A hash is the sum of 64 random bits for each occupied cell, and 64 more for the seat to move.
    The bits are fixed, so a position has the same key in every process.
    """
    for i in range(len(boards)):
        turn = np.int64(positions[i, TURN])
        if positions[i, PHASE] == TO_RESOLVE:
            turn += MAX_PLAYERS  # An afterstate differs from the same board with a seat to move.
        keys[i] = ~np.uint64(0)
        for order in cell_orders:
            key = _zobrist_bits(len(order), turn)  # The seat counts as one more cell.
            for cell in range(len(order)):
                piece = boards[i, order[cell]]
                if piece != 0:
                    key += _zobrist_bits(cell, piece)
            keys[i] = min(keys[i], key)


@inline
def _zobrist_bits(cell: int, piece: np.int64) -> np.uint64:
    rng_state = stack_array(1, np.uint64)
    rng_state[0] = cell
    rng_state[0] = random_bits(rng_state, 0) + np.uint64(piece)
    return random_bits(rng_state, 0)
