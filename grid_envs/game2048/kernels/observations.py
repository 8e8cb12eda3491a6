"""The observations of a 2048 board: planes, exponents and afterstates."""

import numpy as np
from gymnasium import spaces

from grid_envs.compiled.jit import inline, int64, kernel, span, unsigned
from grid_envs.compiled.memory import clear_bytes, copy_row, if_dtype
from grid_envs.game2048.kernels import features, moves
from grid_envs.game2048.kernels.moves import Table
from grid_envs.game2048.kernels.rules import DIRECTIONS
from grid_envs.support.arrays import Array, Bytes, Struct

NAMES = ("planes", "exponents", "afterstates", "features")
PLANES, EXPONENTS, AFTERSTATES, FEATURES = range(len(NAMES))

_BOARDS = 1 + DIRECTIONS  # An `afterstates` observation holds this many boards.


def box(observation: int, size: tuple[int, int], lowest: int, top: int) -> spaces.Box:
    """The space of an observation of boards whose exponents go from `lowest` to `top`."""
    if observation == FEATURES:
        return features.box(size[0] * size[1], lowest, top)
    if observation == PLANES:
        plane_count = top - lowest + 1
        return spaces.Box(0, 1, (plane_count, *size), np.int8)
    shape = size if observation == EXPONENTS else (_BOARDS, *size)
    return spaces.Box(lowest, top, shape, np.int8)


@kernel
def observe_all(rules: Struct, table: Table, boards: Bytes, out: Array) -> None:
    """Write each board's observation to its row of `out`, which has the dtype of its `box`."""
    # The call that doesn't suit the dtype gets None for its array, and compiles to nothing.
    _encode(rules, table, boards, if_dtype(out, np.int8))
    features.describe(rules, table, boards, if_dtype(out, np.float32), 0, len(boards))


@inline
def _encode(rules: Struct, table: Table, boards: Bytes, out: Bytes | None) -> None:
    if out is None:
        return
    if rules.observation == PLANES:
        planes(table, boards, out, 0, len(boards))
    elif rules.observation == EXPONENTS:
        exponents(table, boards, out, 0, len(boards))
    else:
        afterstates(rules, table, boards, out, 0, len(boards))


@inline
def planes(table: Table, boards: Bytes, out: Bytes, first: int, last: int) -> None:
    """Write a one-hot plane for each exponent, for the games from `first` up to `last`."""
    cells = moves.cell_count(table, boards)
    clear_bytes(out[first], (last - first) * out.shape[1])
    for i in span(first, last):
        for cell in range(cells):
            # Read as unsigned, a blocker is above every tile: it gets the last plane.
            plane = min(int64(np.uint8(boards[i, cell])), cells + 2)
            out[i, unsigned(plane * cells + cell)] = 1


@inline
def exponents(table: Table, boards: Bytes, out: Bytes, first: int, last: int) -> None:
    copy_row(out[first], boards[first], (last - first) * moves.cell_count(table, boards))


@inline
def afterstates(
    rules: Struct, table: Table, boards: Bytes, out: Bytes, first: int, last: int
) -> None:
    """Write each board, followed by its afterstate in each direction."""
    for i in span(first, last):
        place = int64(i) * _BOARDS
        for direction in range(DIRECTIONS):
            after = unsigned(place + 1 + direction)
            moves.afterstate(rules, table, boards, i, direction, out, after)
        moves.copy(table, boards, i, out, unsigned(place))
