"""Boards as users give and read them: tile values, 0 for empty and -1 for a blocker."""

from typing import Any

import numpy as np

from grid_envs.game2048.options import MAX_EXPONENT, Options2048
from grid_envs.game2048.rules import BLOCKER, EMPTY
from grid_envs.support import checks
from grid_envs.support.arrays import Bytes, Ints


def to_tiles(exponents: Bytes) -> Ints:
    wide = exponents.astype(np.int64)
    return np.where(wide > 0, 1 << wide.clip(min=0), wide)


def to_exponents(board: Any, options: Options2048) -> Bytes:
    """Check a user's board and return it as flat exponents."""
    tiles = _flat_tiles(board, *options.size)
    if tiles.count(BLOCKER) != options.blockers:
        raise ValueError(
            f"board holds {tiles.count(BLOCKER)} blockers (-1), but blockers={options.blockers}"
        )
    if max(tiles) <= 0:
        raise ValueError("board must hold at least one tile")
    # Spawns add 2 or 4, and the last two sums below this limit need at least one distinct tile
    # in every cell. So a smaller sum can never reach it, nor any tile outgrow the observation.
    limit = min(options.top_exponent + 1, MAX_EXPONENT)
    if sum(tile for tile in tiles if tile > 0) >= 2**limit:
        raise ValueError(
            f"board could outgrow the observation space: its tiles must sum to under {2**limit}"
        )
    return np.array([tile.bit_length() - 1 if tile > 0 else tile for tile in tiles], np.int8)


def _flat_tiles(board: Any, rows: int, cols: int) -> list[int]:
    def has_length(value: Any, length: int) -> bool:
        sized = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim)
        return bool(sized) and len(value) == length

    if not (has_length(board, rows) and all(has_length(row, cols) for row in board)):
        raise ValueError(f"board must be {rows} rows of {cols} tiles, not {checks.brief(board)}")
    tiles = [tile for row in board for tile in row]
    for tile in tiles:
        if not checks.is_integer(tile) or not (
            tile in (EMPTY, BLOCKER) or (tile >= 2 and int(tile).bit_count() == 1)
        ):
            raise ValueError(
                "board cells must be integers: 0 (empty), -1 (a blocker) or a power of two "
                f"from 2 up, not {checks.brief(tile)}"
            )
    return [int(tile) for tile in tiles]
