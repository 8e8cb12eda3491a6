"""Boards as users give and read them: tile values, 0 for empty and -1 for a blocker."""

import numpy as np

from grid_envs.game2048.kernels.rules import BLOCKER, EMPTY
from grid_envs.support.arrays import Array, Bytes, Ints

MAX_EXPONENT = 56
"""Tiles and their sum stay below 2**56, so that scores fit 64 bits on any board."""

# The tile for each exponent. A blocker's exponent, -1, indexes the last entry.
_TILES = np.array([EMPTY, *(2**exponent for exponent in range(1, 63)), BLOCKER], np.int64)


def to_tiles(exponents: Bytes) -> Ints:
    """The tile values of an array of exponents, of any shape."""
    return _TILES.take(exponents)


def to_exponents(tiles: Array, blockers: tuple[int, ...], top_exponent: int) -> Bytes:
    """The exponents of users' boards, `(..., cells)`. A board that no game can hold is refused.

    :param blockers: The numbers of blockers that a board may have.
    """
    has_one_bit = (tiles & (tiles - 1)) == 0
    is_tile = (tiles >= 2) & has_one_bit
    is_piece = is_tile | (tiles == EMPTY) | (tiles == BLOCKER)
    if not is_piece.all():
        raise ValueError(
            "board cells must be integers: 0 (empty), -1 (a blocker) or a power of two from 2 up, "
            f"not {tiles[~is_piece][0]}"
        )
    counts = np.atleast_1d((tiles == BLOCKER).sum(-1))
    wrong = counts[~np.isin(counts, blockers)]
    if len(wrong):
        allowed = " or ".join(map(str, sorted(set(blockers))))
        raise ValueError(f"board holds {wrong[0]} blockers (-1), but blockers={allowed}")
    if not is_tile.any(-1).all():
        raise ValueError("board must hold at least one tile")
    # A spawn adds 2 or 4 to the sum of the tiles, so reaching the limit means passing through the
    # limit less 2 or less 4. Either sum needs a different tile in every cell, which ends the game.
    # So a smaller sum never reaches the limit, and no tile outgrows the observation space.
    limit = 2 ** min(top_exponent + 1, MAX_EXPONENT)
    values = np.where(is_tile, tiles, 0).astype(np.float64)  # A sum of floats can't overflow.
    if (values.sum(-1) >= limit).any():
        raise ValueError(
            f"board could outgrow the observation space: its tiles must sum to under {limit}"
        )
    exponents = np.frexp(values)[1] - 1
    return np.where(is_tile, exponents, tiles).astype(np.int8)
