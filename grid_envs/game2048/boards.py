"""Boards as users give and read them: tile values, 0 for empty and -1 for a blocker."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from grid_envs.compiled.jit import int64, kernel
from grid_envs.game2048.options import MAX_EXPONENT, Options2048
from grid_envs.game2048.rules import BLOCKER, EMPTY
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bytes, Ints

_CELLS = "board cells must be integers: 0 (empty), -1 (a blocker) or a power of two from 2 up"


def to_tiles(exponents: Bytes) -> Ints:
    """The tile values of an array of exponents, of any shape."""
    tiles = np.empty(exponents.shape, np.int64)
    _fill_tiles(np.ascontiguousarray(exponents, np.int8).reshape(-1), tiles.reshape(-1))
    return tiles


@kernel
def _fill_tiles(exponents: Bytes, tiles: Ints) -> None:
    for cell in range(len(tiles)):
        exponent = int64(exponents[cell])
        tiles[cell] = 1 << exponent if exponent > 0 else exponent


def to_exponents(board: object, options: Options2048) -> Bytes:
    """Check a user's board and return it as flat exponents."""
    exponents: Bytes = _checked(_flat_tiles(board, *options.size), options)
    return exponents


def to_exponents_at_once(boards: Sequence[object] | Array, options: Options2048) -> Bytes | None:
    """`to_exponents` of many boards, or None if they have to be checked one by one.

    That is so if one of them is bad, or if they make no array of plain integers.
    """
    try:
        tiles = np.asarray(boards)
        is_plain = tiles.dtype.kind in "iu" and np.can_cast(tiles.dtype, np.int64)
        if is_plain and tiles.shape[1:] == options.size:
            return _checked(tiles.reshape(-1, options.cells).astype(np.int64), options)
    except ValueError:
        pass
    return None


def _flat_tiles(board: Any, rows: int, cols: int) -> Array:
    """One board's cells as Python integers, which may be of any size."""
    if not (_has_length(board, rows) and all(_has_length(row, cols) for row in board)):
        raise ValueError(f"board must be {rows} rows of {cols} tiles, not {checks.brief(board)}")
    tiles = [tile for row in board for tile in row]
    for tile in tiles:
        if not checks.is_integer(tile):
            raise ValueError(f"{_CELLS}, not {checks.brief(tile)}")
    return np.array([int(tile) for tile in tiles], object)


def _has_length(value: object, length: int) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0 and len(value) == length
    return isinstance(value, list | tuple) and len(value) == length


def _checked(tiles: Array, options: Options2048) -> Bytes:
    """The exponents of integer boards, `(..., cells)`, if a game can go on from each."""
    is_tile = (tiles >= 2) & (tiles & (tiles - 1) == 0)
    is_piece = is_tile | (tiles == EMPTY) | (tiles == BLOCKER)
    if not is_piece.all():
        raise ValueError(f"{_CELLS}, not {checks.brief(tiles[~is_piece].item(0))}")
    blockers = np.atleast_1d((tiles == BLOCKER).sum(-1))
    if len(wrong := blockers[blockers != options.blockers]):
        raise ValueError(f"board holds {wrong[0]} blockers (-1), but blockers={options.blockers}")
    if not is_tile.any(-1).all():
        raise ValueError("board must hold at least one tile")
    # Spawns add 2 or 4, and the last two sums below this limit need at least one distinct tile
    # in every cell. So a smaller sum can never reach it, nor any tile outgrow the observation.
    limit = 2 ** min(options.top_exponent + 1, MAX_EXPONENT)
    values = np.where(is_tile, np.minimum(tiles, limit), 0).astype(np.int64)
    if (values.sum(-1) >= limit).any():
        raise ValueError(
            f"board could outgrow the observation space: its tiles must sum to under {limit}"
        )
    exponents = np.frexp(values)[1] - 1
    return np.where(is_tile, exponents, tiles).astype(np.int8)
