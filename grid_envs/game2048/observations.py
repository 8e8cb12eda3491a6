"""The three encodings of a 2048 board."""

import numpy as np
from gymnasium import spaces

from grid_envs.compiled.jit import inline
from grid_envs.core.episode import span
from grid_envs.game2048 import moves
from grid_envs.game2048.moves import Table
from grid_envs.game2048.options import Options2048
from grid_envs.game2048.rules import BLOCKER, DIRECTIONS, EMPTY
from grid_envs.support.arrays import Bytes, Struct

PLANES, EXPONENTS, AFTERSTATES = range(3)


def box(options: Options2048, observation: str) -> spaces.Box:
    if observation == "planes":
        planes = options.top_exponent + 1 + (options.blockers > 0)
        return spaces.Box(0, 1, (planes, *options.size), np.int8)
    shape = options.size if observation == "exponents" else (1 + DIRECTIONS, *options.size)
    return spaces.Box(BLOCKER if options.blockers else EMPTY, options.top_exponent, shape, np.int8)


@inline
def observe(rules: Struct, table: Table, boards: Bytes, out: Bytes, first: int, last: int) -> None:
    """Write each board's observation to its row of `out`."""
    cells = moves.cell_count(table, boards)
    if rules.observation == PLANES:
        for entry in span(first * out.shape[1], last * out.shape[1]):
            out.flat[entry] = 0
        for i in span(first, last):
            for cell in range(cells):
                # Read as unsigned, a blocker is above every tile: it gets the last plane.
                plane = min(np.uint8(boards[i, cell]), np.uint8(cells + 2))
                out[i, np.uint64(plane * cells + cell)] = 1
    elif rules.observation == EXPONENTS:
        for i in span(first, last):
            moves.copy(table, boards, i, out, i)
    else:
        for i in span(first, last):
            for direction in range(DIRECTIONS):
                place = np.int64(i) * (1 + DIRECTIONS) + 1 + direction
                moves.afterstate(rules, table, boards, i, direction, out, place)  # type: ignore[arg-type]
            moves.copy(table, boards, i, out, np.int64(i) * (1 + DIRECTIONS))  # type: ignore[arg-type]
