"""Boards smaller than 4×4 take the packed path too, as copies in the corner of a 4×4 board.

`padded` is None for any other size. Numba settles `padded is None` while compiling, so the
kernels of those sizes hold none of this.
"""

from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, int64, unsigned
from grid_envs.core.episode import span
from grid_envs.game2048.moves import Table
from grid_envs.game2048.packed import CELLS, OUTSIDE, SIDE
from grid_envs.game2048.rules import DIRECTIONS
from grid_envs.support.arrays import Bytes, Struct, Words


class Padded(NamedTuple):
    """Scratch for a batch of `n` small boards."""

    table: Words
    boards: Bytes  # (n, 16)
    afterstates: Bytes  # (5 n, 16), for that observation


def fits(size: tuple[int, int]) -> bool:
    """Whether a board is smaller than 4×4, and nowhere larger."""
    return max(size) <= SIDE and min(size) < SIDE


def new_padded(table: Words, games: int) -> Padded:
    boards = np.full((games, CELLS), OUTSIDE, np.int8)
    return Padded(table, boards, np.empty((games * (1 + DIRECTIONS), CELLS), np.int8))


@inline
def quickest(table: Table, boards: Bytes, padded: Padded | None) -> tuple[Table, Bytes]:
    """The table and boards to work on: the padded ones, if there are any."""
    if padded is None:
        return table, boards
    return padded.table, padded.boards


@inline
def pad(rules: Struct, boards: Bytes, padded: Padded | None, first: int, last: int) -> None:
    """Bring the padded copies up to date."""
    if padded is not None:
        for row in range(rules.rows):
            for col in range(rules.cols):
                cell, place = unsigned(row * rules.cols + col), unsigned(row * SIDE + col)
                for i in span(first, last):
                    padded.boards[i, place] = boards[i, cell]


@inline
def unpad(rules: Struct, boards: Bytes, padded: Padded | None, first: int, last: int) -> None:
    """Bring the boards up to date with their padded copies."""
    if padded is not None:
        trim(rules, padded.boards, boards, first, last)


@inline
def trim(rules: Struct, wide: Bytes, out: Bytes, first: int, last: int) -> None:
    """Copy 4×4 boards without their padding to `out`, whose rows hold one or more boards."""
    cells = rules.rows * rules.cols
    for row in range(rules.rows):
        for col in range(rules.cols):
            cell, place = row * rules.cols + col, unsigned(row * SIDE + col)
            for i in span(first, last):
                out.flat[int64(i) * cells + cell] = wide[i, place]
